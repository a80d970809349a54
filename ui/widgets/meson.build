widget_sources += files(
  'hr-dialogs.c',
  'hr-glossary.c',
  'hr-job-bar.c',
  'hr-magnifier.c',
  'hr-mini-plot.c',
  'hr-pane.c',
  'hr-theme.c',
  'hr-warm-up.c',
  'hr-widgets.c',
)
