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

typedef struct _HrFit HrFit;

struct _HrFit
{
  gint64 baseline_size, planned_size; /* 0 if nothing fits */
  double input_ratio;                 /* of the growing inputs' bytes at the two; 0 if unknown */
  HrPlan *plan;                       /* for the planned size, or NULL */
  char *limit;                        /* why the model itself allows no more, or NULL */
  gboolean is_unknown;                /* no size can be known to fit, and @limit says why */
  HrFit *step;                        /* see hr_fit_context() */
};

HrFit *hr_fit (HrModel *model, const HrPlan *start, const HrFitOptions *options,
               const HrProgress *progress, GError **error);
/* Whether the graph takes new tokens and a cache of earlier ones. */
gboolean hr_graph_is_decoder (const HrGraph *graph);
/* For such a graph's model, in place of @options's dimensions: the longest prompt, with the longest
 * context at which a decoding step fits as its @step. Both count tokens. */
HrFit *hr_fit_context (const HrGraph *graph, const HrPlan *start, const HrFitOptions *options,
                       const HrProgress *progress, GError **error);
void hr_fit_free (HrFit *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrFit, hr_fit_free)
