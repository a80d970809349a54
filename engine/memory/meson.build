engine_sources += files(
  'hr-calibration.c',
  'hr-compile-loop.c',
  'hr-compile-op.c',
  'hr-compile.c',
  'hr-cost.c',
  'hr-naive.c',
  'hr-pack.c',
  'hr-part.c',
  'hr-program.c',
  'hr-schedule.c',
  'hr-weights.c',
)
