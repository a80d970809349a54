engine_sources += files(
  'hr-confirm-export.c',
  'hr-export-plan.c',
  'hr-export.c',
  'hr-timeline.c',
)
