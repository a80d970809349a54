/* One model under eager evaluation, as its sizes, plan and device change. Programs and their
 * evaluators are cached, a device's weights are shared by all of them, and replaced inputs and
 * weights carry over. One thread at a time. */
#pragma once

#include "engine/program/hr-program-cache.h"
#include "engine/step/hr-evaluator.h"

#define HR_SESSION_CAPACITY 4

typedef struct _HrSession HrSession;

/* Keeps @capacity evaluators, which is at least 2. */
HrSession *hr_session_new (HrModel *model, gboolean random_weights, guint capacity);
void hr_session_free (HrSession *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrSession, hr_session_free)

typedef struct
{
  /* What the plan compiles to, and what a window shows. Where a shape or a branch depends on the
   * data, this rests on assumptions, and the evaluator has a program bound to the real values. */
  HrProgram *planned;
  HrEvaluator *evaluator;
} HrRun;

/* Makes this the current run, and releases the values of the one before. It is lent until the next
 * call that selects, replaces or clears. @plan and @options may be NULL. */
const HrRun *hr_session_select (HrSession *self, const HrPlan *plan,
                                const HrProgramOptions *options, const HrProgress *progress,
                                GError **error);
/* A run to set beside the current one, which stays. */
const HrRun *hr_session_lend_other (HrSession *self, const HrPlan *plan,
                                    const HrProgramOptions *options, const HrProgress *progress,
                                    GError **error);

/* What stands in the place of an input or a weight. */
typedef struct
{
  HrArray *array; /* used for as long as it has the tensor's shape; or NULL, for the range */
  double low, high;
} HrReplacement;

/* Takes effect at the next selection. A NULL @replacement restores the tensor's own value. The
 * tensor is looked for at @plan's sizes. */
gboolean hr_session_replace (HrSession *self, const HrPlan *plan, const char *name,
                             const HrReplacement *replacement, GError **error);

typedef struct
{
  HrLruCounts programs, evaluators;
  HrHeapCounts heap; /* of the current run's device */
} HrSessionCounts;

HrSessionCounts hr_session_get_counts (HrSession *self);
/* Drops every program, evaluator and uploaded weight. Replacements stay. */
void hr_session_clear (HrSession *self);
