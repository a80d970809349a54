/* One person's work on a list of lessons, as the teacher sees it: from a seat, or handed in. */
#pragma once

#include "engine/lesson/hr-lesson-progress.h"

#define HR_HAND_IN_SUFFIX ".hand-in.json"
#define HR_HAND_IN_MAX_BYTES (8 << 20)

typedef enum
{
  HR_CHECK_NONE, /* there is nothing to check, or nothing to check it with */
  HR_CHECK_HOLDS,
  HR_CHECK_FAILS, /* the file calls the step solved, and it is open again */
} HrCheck;

typedef struct
{
  char *name;
  guint lesson;        /* that was worked on last, or HR_NONE */
  GPtrArray *progress; /* an HrLessonProgress for each lesson */
  GPtrArray *checks;   /* likewise, a byte of HrCheck for each step */
} HrLearner;

/* From the text of a progress file. A damaged one counts as no progress. */
HrLearner *hr_learner_new (const GPtrArray *lessons, const char *name, const char *progress);
/* Marks its answers and judges its plans again. Slow: not for the main thread. */
HrLearner *hr_learner_read_hand_in (const GPtrArray *lessons, const char *path,
                                    const HrProgress *progress, GError **error);
void hr_learner_free (HrLearner *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrLearner, hr_learner_free)

static inline const HrLessonRecord *
hr_learner_get_record (const HrLearner *self, guint lesson, guint step)
{
  return &((const HrLessonProgress *) self->progress->pdata[lesson])->steps[step];
}

static inline HrCheck
hr_learner_get_check (const HrLearner *self, guint lesson, guint step)
{
  return ((const guint8 *) self->checks->pdata[lesson])[step];
}

gboolean hr_learner_has_begun (const HrLearner *self, guint lesson);

/* Writes this person's own progress, under the name that the file has. */
gboolean hr_hand_in_save (const char *path, GError **error);

/* A row for each step of each lesson that one of @learners has begun. */
char *hr_learners_to_csv (const GPtrArray *learners, const GPtrArray *lessons);
