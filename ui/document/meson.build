draw_sources += files(
  'hr-document.c',
  'hr-plan-compare.c',
  'hr-selection.c',
  'hr-snapshot.c',
  'hr-worker.c',
)
