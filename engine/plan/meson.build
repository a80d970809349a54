engine_sources += files(
  'hr-plan.c',
)
