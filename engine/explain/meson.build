engine_sources += files(
  'hr-growth.c',
  'hr-purpose.c',
  'hr-why.c',
  'hr-wrong-split.c',
)
