widget_sources += files(
  'hr-training-card.c',
  'hr-training-marks.c',
)
