widget_sources += files(
  'hr-theme.c',
)
