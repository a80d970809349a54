engine_sources += files(
  'hr-graph.c',
  'hr-model.c',
  'hr-source-modules.c',
  'hr-source-order.c',
  'hr-unknown-sizes.c',
)
