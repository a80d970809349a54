/* One search under way. It lives for one call of hr_search(). */
#pragma once

#include "engine/search/hr-search.h"
#include "engine/search/hr-solve.h"

#define DEFAULT_TIME_RATIO 1.05
/* Loops cost more in another runtime, and still more time is worth a plan so much smaller again. */
#define EXPORT_TIME_RATIO 1.08
#define GENEROUS_TIME_RATIO 1.2
#define GENEROUS_SHARE 0.75

/* A point of a front. */
typedef struct
{
  HrFrontPoint estimate; /* first, so that options sort as points do */
  const HrPlan *start;   /* what its decisions are added to: pinned regions and rebuilt tensors */
  gboolean tried;
  HrChoice built;           /* with no plan if that failed */
  guint64 inner_peak_bytes; /* of its curve without the outputs */
} HrSearchOption;

typedef struct
{
  HrGraph *graph;
  const HrSearchOptions *options;
  const HrProgress *progress;
  HrPool *pool;
  HrPlan *start;
  double baseline_seconds;
  GArray *built; /* HrSearchOption, for another runtime: those of the worlds that are done */
  GArray *found; /* HrSearchOption, by rising estimated bytes */
  HrSearchOption plain;
  const HrEffort *effort; /* that the last set of rebuilt tensors could be searched with */
  guint grace;            /* nodes */
  gboolean takes_apart, counts_pieces; /* in the worlds being searched */
  gboolean is_for_gpu;
} HrSearch;

static inline HrSearchOption *
hr_search_get_option (const HrSearch *self, guint index)
{
  return &g_array_index (self->found, HrSearchOption, index);
}

HrProgram *hr_search_build (HrSearch *self, const HrPlan *plan, const HrProgramOptions *options,
                            GError **error);
/* Takes @plan. */
void hr_search_note_built (HrSearch *self, HrSearchOption *option, HrPlan *plan,
                           const HrProgram *program);
/* Builds the option's program, once. FALSE if the compiler refuses it, or is stopped. */
gboolean hr_search_try_option (HrSearch *self, HrSearchOption *option, GError **error);
/* The variant likeliest to be best comes first, in case the search is cancelled. */
void hr_search_variants (HrSearch *self);
/* Leaves the options that no other beats in its estimates. */
void hr_search_keep_front (HrSearch *self);
/* Built first and in the same way for every goal, so that all goals agree on what the minimum is.
 */
const HrSearchOption *hr_search_find_minimum (HrSearch *self);
/* Most of the trade lies near the small end. */
void hr_search_sample_frontier (HrSearch *self, const HrSearchOption *minimum);
const HrSearchOption *hr_search_choose (HrSearch *self, const HrSearchOption *minimum);
/* Equal blocks get equal plans, unless the goal is then missed. */
HrSearchOption hr_search_make_uniform (HrSearch *self, const HrSearchOption *chosen);
/* Builds the options of one world that a choice could fall on. */
void hr_search_build_likely (HrSearch *self);
/* The estimates for another runtime are rough, and differ with how they count. So each world is
 * solved apart, and only built programs are compared. */
void hr_search_for_runtime (HrSearch *self);
