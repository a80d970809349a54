/* Marking answers and plans. Judging and solving build programs, so are not for the main thread. */
#pragma once

#include "engine/lesson/hr-lesson.h"

/* Reads a typed number. A size with no unit is in the question's. */
gboolean hr_question_parse (const HrQuestion *self, const char *text, double *value,
                            GError **error);
gboolean hr_question_accepts (const HrQuestion *self, double answer, double given);
/* A number, or the index of a choice, for a person. */
char *hr_question_format (const HrQuestion *self, double answer);

typedef struct
{
  gboolean reached;
  char *objection; /* why the plan does not count, in a sentence; or NULL */
  GArray *values;  /* double, for each requirement; empty if the plan cannot be built */
  double arena_bytes, time_ratio; /* if it can */
} HrVerdict;

/* @step has a goal. */
HrVerdict *hr_lesson_step_judge (const HrLessonStep *step, const HrAttempt *attempt);
void hr_verdict_free (HrVerdict *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrVerdict, hr_verdict_free)

static inline gboolean
hr_requirement_is_met (const HrRequirement *self, double value)
{
  return value >= self->least && value <= self->most;
}

/* Works through the lesson: every start must build and not yet reach its goal, and every solution
 * must reach it. One that asks for a run or an export gets it. Gives a text for each step: the
 * answer, the solution's figures, or "". An error names the step. */
GPtrArray *hr_lesson_solve (const HrLesson *self, HrModel *model, const HrProgress *progress,
                            GError **error);
