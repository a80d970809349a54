/* How far a person has come, kept in headroom/lessons.ini in the state folder. Each call reads the
 * file afresh, since several windows may be running. A damaged file counts as no progress. */
#pragma once

#include "engine/lesson/hr-lesson.h"

typedef enum
{
  HR_LESSON_STEP_OPEN,
  HR_LESSON_STEP_SHOWN,  /* the answer was given away */
  HR_LESSON_STEP_SOLVED, /* or, with nothing to solve, read */
} HrLessonStepState;

typedef struct
{
  HrLessonStepState state;
  guint n_hints; /* that were asked for */
} HrLessonRecord;

typedef struct
{
  guint current;
  guint n_steps;
  HrLessonRecord steps[];
} HrLessonProgress;

/* A step that was rewritten since is open again. Free it with g_free(). */
HrLessonProgress *hr_lesson_progress_load (const HrLesson *lesson);
gboolean hr_lesson_progress_save (const HrLessonProgress *self, const HrLesson *lesson,
                                  GError **error);
/* The steps that are no longer open. */
guint hr_lesson_progress_count (const HrLessonProgress *self);
