engine_sources += files(
  'hr-array.c',
  'hr-dtype.c',
  'hr-error.c',
  'hr-pool.c',
  'hr-shape.c',
  'hr-units.c',
  'hr-view.c',
)
