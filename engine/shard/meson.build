engine_sources += files(
  'hr-device-graph.c',
  'hr-exchange.c',
  'hr-parallel.c',
  'hr-place.c',
  'hr-propagate.c',
  'hr-sharding.c',
  'hr-spread.c',
)
