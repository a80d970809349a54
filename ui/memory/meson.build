draw_sources += files(
  'hr-buffer-map.c',
  'hr-chart-layout.c',
  'hr-chart.c',
  'hr-labels.c',
  'hr-timeline.c',
)
