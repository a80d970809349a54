engine_sources += files(
  'hr-bind-sizes.c',
  'hr-bind.c',
  'hr-gathering.c',
  'hr-names.c',
  'hr-narrow.c',
  'hr-rewrite.c',
  'hr-spelt-loss.c',
  'hr-streaming.c',
  'hr-weight-inputs.c',
)
