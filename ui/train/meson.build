widget_sources += files(
  'hr-trained-list.c',
  'hr-training-card.c',
  'hr-training-marks.c',
)
