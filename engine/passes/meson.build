engine_sources += files(
  'hr-bind.c',
  'hr-bind-sizes.c',
)

engine_sources += files(
  'hr-cut.c',
  'hr-nest.c',
  'hr-rebuild.c',
  'hr-trace.c',
)
