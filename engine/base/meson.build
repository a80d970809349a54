engine_sources += files(
  'hr-array.c',
  'hr-blob.c',
  'hr-dtype.c',
  'hr-error.c',
  'hr-file.c',
  'hr-lru.c',
  'hr-pool.c',
  'hr-scalar.c',
  'hr-shape.c',
  'hr-units.c',
  'hr-view.c',
  'hr-json.c',
)
