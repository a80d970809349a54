engine_sources += files(
  'hr-plan.c',
  'hr-shard-plan.c',
  'hr-slice.c',
  'hr-fingerprint.c',
  'hr-plan-read.c',
  'hr-plan-write.c',
)
