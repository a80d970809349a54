/* Finding plans. Nothing here runs the model, and every figure reported is a built program's. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/program/hr-program.h"

typedef enum
{
  HR_GOAL_DEFAULT, /* the smallest plan that costs little more time */
  HR_GOAL_BUDGET,  /* the fastest plan within a budget, or else the smallest */
  HR_GOAL_MINIMUM,
} HrGoal;

typedef struct
{
  HrGoal goal;
  guint64 budget; /* arena bytes */
  HrProgramOptions program;
  gboolean want_frontier;
  gboolean holds_inputs; /* the budget counts the inputs to the end, as a caller
                            holds them */
  double time_ratio;     /* for the default goal: it may take this long, if that is longer */
  guint64 total_budget;  /* with the weights, if @budget is what they leave of that; else 0 */
} HrSearchOptions;

typedef struct
{
  HrPlan *plan;
  guint64 peak_bytes, arena_bytes;
  double time_ratio;  /* estimated, against the baseline */
  guint64 held_bytes; /* with holds_inputs: what the inputs add to the arena */
} HrChoice;

typedef struct
{
  HrChoice best;
  gboolean fits;
  gboolean cancelled; /* @best is the best found until then */
  HrGraph *graph;     /* that @best is a plan for */
  guint64 baseline_arena_bytes;
  double baseline_seconds;
  guint64 resting_bytes; /* outside the arena */
  GArray *frontier;      /* HrChoice, by rising memory and falling time; empty unless wanted */
  /* Sentences for a person: what stands in the way of a budget, and what would help. NULL if there
   * is nothing to say. */
  char *advice;
  GArray *obstacles;    /* guint: the tensors that the advice names */
  char *output_to_drop; /* an output that makes up most of the memory left, or NULL; */
  char *output_instead; /* and a smaller tensor before it to compute instead, or NULL */
  char *slice_instead; /* or the last position of it, if it is logits, as a plan's slice; or NULL */
  char *holder; /* if the least plan is far above the floor: which op holds it there, and why */
} HrSearchResult;

/* Keeps @start's sizes, device and pinned regions; it may be NULL. Cancelling is an error only
 * if it comes before a large graph's first program is built. */
HrSearchResult *hr_search (HrGraph *graph, const HrPlan *start, const HrSearchOptions *options,
                           const HrProgress *progress, GError **error);
/* Likewise, but it may gather statistics and stream weights, so the result's graph may be another.
 * Not for a mesh. */
HrSearchResult *hr_search_forms (HrGraph *graph, const HrPlan *start,
                                 const HrSearchOptions *options, const HrProgress *progress,
                                 GError **error);
/* @progress, if work on the whole of @graph has to stop when that is cancelled. NULL if the graph
 * is small enough to finish it, and so to report the best plan until then. */
const HrProgress *hr_search_get_stopper (const HrGraph *graph, const HrProgress *progress);
void hr_search_result_free (HrSearchResult *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrSearchResult, hr_search_result_free)
