engine_sources += files(
)

engine_sources += files(
  'hr-cut.c',
  'hr-nest.c',
  'hr-rebuild.c',
  'hr-trace.c',
)
