draw_sources += files(
  'hr-overview-blocks.c',
  'hr-overview-paint.c',
  'hr-overview.c',
)

widget_sources += files('hr-overview-view.c')
