draw_sources += files(
  'hr-budget-check.c',
  'hr-document.c',
  'hr-file-watch.c',
  'hr-loader.c',
  'hr-outlooks.c',
  'hr-plan-carry.c',
  'hr-plan-compare.c',
  'hr-recovery.c',
  'hr-selection.c',
  'hr-snapshot.c',
  'hr-worker.c',
)
