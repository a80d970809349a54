engine_sources += files(
  'hr-carry.c',
  'hr-cut.c',
  'hr-edges.c',
  'hr-mirror.c',
  'hr-nest.c',
  'hr-recompute.c',
  'hr-span.c',
  'hr-trace.c',
)
