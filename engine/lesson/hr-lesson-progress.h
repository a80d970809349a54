/* How far a person has come, kept in headroom/lessons.ini in the state folder. Each call reads the
 * file afresh, since several windows may be running. A damaged file counts as no progress. */
#pragma once

#include "engine/lesson/hr-lesson.h"

#define HR_PROGRESS_FILE "lessons.ini"
#define HR_MAX_WRONG_ANSWERS 16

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
  /* For a question: each answer that was tried, once. If it is solved, the last is the right one.
   */
  guint n_answers;
  double answers[HR_MAX_WRONG_ANSWERS + 1];
  /* For a goal: the last plan that reached it, or else the last that was tried; or NULL. */
  char *plan;
  HrProgramOptions options;
  double arena_bytes, time_ratio;
} HrLessonRecord;

typedef struct
{
  guint current;
  char *own_model; /* the path of the one that the learner brought, or NULL */
  guint n_steps;
  HrLessonRecord steps[];
} HrLessonProgress;

/* The text of the file. */
char *hr_progress_dup_text (void);
/* The name of the lesson that was worked on last, or NULL. */
char *hr_progress_dup_last_lesson (GKeyFile *file);

/* A step that was rewritten since is open again, unless it has an id. */
HrLessonProgress *hr_lesson_progress_read (GKeyFile *file, const HrLesson *lesson);
HrLessonProgress *hr_lesson_progress_load (const HrLesson *lesson);
gboolean hr_lesson_progress_save (const HrLessonProgress *self, const HrLesson *lesson,
                                  GError **error);
void hr_lesson_progress_free (HrLessonProgress *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrLessonProgress, hr_lesson_progress_free)
/* The steps that are no longer open. */
guint hr_lesson_progress_count (const HrLessonProgress *self);

void hr_lesson_record_clear (HrLessonRecord *self);
void hr_lesson_record_add_answer (HrLessonRecord *self, double given, gboolean is_right);
guint hr_lesson_record_count_wrong (const HrLessonRecord *self);
