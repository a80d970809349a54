/* A lesson on paper: its text and exercises, with pictures of its model, as A4 pages of PDF. */
#pragma once

#include "engine/lesson/hr-lesson.h"

/* Writes it atomically. @with_answers adds the answers, hints, explanations and the solutions'
 * curves. Slow: not for the main thread. */
gboolean hr_handout_save (const HrLesson *lesson, HrModel *model, gboolean with_answers,
                          const char *path, const HrProgress *progress, GError **error);
