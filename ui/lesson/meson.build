draw_sources += files('hr-tutor.c')
widget_sources += files(
  'hr-exercise-card.c',
  'hr-gallery.c',
  'hr-lesson-list.c',
  'hr-lesson-panel.c',
)
