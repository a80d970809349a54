engine_sources += files(
  'hr-bind-sizes.c',
  'hr-bind.c',
  'hr-names.c',
  'hr-weight-inputs.c',
)
