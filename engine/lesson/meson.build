engine_sources += files(
  'hr-learner.c',
  'hr-lesson-check.c',
  'hr-lesson-progress.c',
  'hr-lesson-read.c',
  'hr-lesson-replies.c',
  'hr-lesson-setup.c',
  'hr-lesson.c',
  'hr-quantity.c',
  'hr-shelf.c',
)
