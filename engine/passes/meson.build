engine_sources += files(
  'hr-bind.c',
  'hr-bind-sizes.c',
)

engine_sources += files(
  'hr-carry.c',
  'hr-cut.c',
  'hr-mirror.c',
  'hr-names.c',
  'hr-nest.c',
  'hr-recompute.c',
  'hr-trace.c',
  'hr-weight-inputs.c',
)
