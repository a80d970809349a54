/* Where two runs of one model part. */
#pragma once

#include "engine/run/hr-compare.h"
#include "engine/step/hr-evaluator.h"

typedef struct
{
  guint tensor;            /* of the subject's graph: the first that differs, or HR_NONE */
  HrComparison comparison; /* of that one; with none, of the one nearest to its allowed error */
  guint n_compared;        /* whole tensors */
} HrDivergence;

/* Steps both from the start, side by side, and compares the tensors of the same name. If a loop's
 * output differs, looks for the first chunk inside it that does. With @exact, any difference
 * counts; otherwise hr_compare()'s tolerance holds. Leaves the subject's cursor at the step that
 * differs, or at the end, and releases the reference. */
gboolean hr_find_divergence (HrEvaluator *subject, HrEvaluator *reference, gboolean exact,
                             HrDivergence *result, const HrProgress *progress, GError **error);
