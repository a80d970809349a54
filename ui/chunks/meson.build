draw_sources += files(
  'hr-strip-paint.c',
  'hr-strip.c',
)

widget_sources += files('hr-chunk-view.c')
