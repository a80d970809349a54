draw_sources += files(
  'hr-buffer-map.c',
  'hr-chart-lanes.c',
  'hr-chart-layout.c',
  'hr-chart-stack.c',
  'hr-chart.c',
  'hr-labels.c',
  'hr-timeline.c',
)
widget_sources += files(
  'hr-alive-list.c',
  'hr-chart-area.c',
  'hr-chart-cursor.c',
  'hr-chart-input.c',
  'hr-chart-overlay.c',
  'hr-memory-view.c',
)
