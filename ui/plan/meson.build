draw_sources += files(
  'hr-proposal.c',
  'hr-region-groups.c',
)
widget_sources += files(
  'hr-advice-card.c',
  'hr-counting-panel.c',
  'hr-device-chooser.c',
  'hr-fit-dialog.c',
  'hr-frontier-card.c',
  'hr-plan-change.c',
  'hr-region-editor.c',
  'hr-region-list.c',
  'hr-region-picker.c',
  'hr-sizes-panel.c',
  'hr-summary-card.c',
  'hr-sweep-plot.c',
  'hr-trial-card.c',
  'hr-weight-inputs-pane.c',
)
