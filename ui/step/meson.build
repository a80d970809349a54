widget_sources += files(
  'hr-cursor-card.c',
  'hr-errand.c',
  'hr-mark-lists.c',
  'hr-passes-dialog.c',
  'hr-slice-view.c',
  'hr-step-page.c',
  'hr-step-pane.c',
  'hr-step-status.c',
  'hr-stepper.c',
  'hr-tensor-card.c',
)
