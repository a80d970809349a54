/* The largest size that fits a budget, with and without a plan. The inputs count to the end, as
 * a caller holds them. */
#pragma once

#include "engine/search/hr-search.h"

typedef struct
{
  const char *const *dims; /* grown together, to one value; ends with NULL */
  guint64 budget;
  gboolean counts_weights;
  HrProgramOptions program;
} HrFitOptions;

typedef struct
{
  gint64 baseline_size, planned_size; /* 0 if nothing fits */
  double input_ratio;                 /* of the growing inputs' bytes at the two; 0 if unknown */
  HrPlan *plan;                       /* for the planned size, or NULL */
  char *limit;                        /* why the model itself allows no more, or NULL */
  gboolean is_unknown;                /* no size can be known to fit, and @limit says why */
} HrFit;

HrFit *hr_fit (HrModel *model, const HrPlan *start, const HrFitOptions *options,
               const HrProgress *progress, GError **error);
void hr_fit_free (HrFit *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrFit, hr_fit_free)
