engine_sources += files(
  'hr-condition.c',
  'hr-size.c',
  'hr-sum.c',
)
