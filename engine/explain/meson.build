engine_sources += files(
  'hr-growth.c',
  'hr-why.c',
  'hr-wrong-split.c',
)
