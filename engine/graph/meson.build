engine_sources += files(
  'hr-graph.c',
)
