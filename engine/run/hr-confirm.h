/* Runs a model without a plan and with it, and compares results and memory. */
#pragma once

#include "engine/run/hr-run.h"

typedef struct
{
  gboolean confirmed; /* both of the next two */
  gboolean outputs_agree;
  gboolean memory_fell;
  guint64 streamed_bytes; /* of weights that the baseline keeps beside its figures, and the plan
                             does not */
  /* NULL if the baseline does not fit the device. Then, or if there was no room to keep the
   * outputs, the results were compared at a smaller size, which @summary names. */
  HrRunResult *baseline;
  HrRunResult *planned;
  guint64 baseline_arena_bytes;
  double max_abs_error; /* infinite if there is a new NaN */
  double max_magnitude; /* of the baseline's output that has that error */
  char *summary;        /* the verdict and its reason, in whole sentences */
  char *probes; /* a sentence on each probe's gradient with the plan, a line each; or NULL */
} HrConfirmation;

/* Blocks as hr_run() does. A plan that is not confirmed is no error. */
HrConfirmation *hr_confirm (HrModel *model, const HrPlan *plan, const HrRunOptions *options,
                            const HrProgress *progress, GError **error);
void hr_confirmation_free (HrConfirmation *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrConfirmation, hr_confirmation_free)

/* Whether what was measured is within @budget, as nearly as it can be measured. */
gboolean hr_measurement_fits (guint64 measured, guint64 budget);
