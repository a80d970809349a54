/* The usual ways to shard a model, as pins to start from. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-shard-plan.h"

typedef enum
{
  HR_PARALLEL_NONE,
  HR_PARALLEL_DATA,   /* the inputs by their first axis */
  HR_PARALLEL_TENSOR, /* pairs of products: the first one's weights by columns, and so the second's
                         by rows */
  HR_PARALLEL_SEQUENCE, /* the inputs by their longest other axis */
  HR_PARALLEL_STAGES,   /* runs of layers with about equal weights, each on devices of its own */
} HrParallel;

/* As --parallel spells them. Ends with NULL. */
extern const char *const hr_parallel_names[];

/* Replaces @plan's mesh and pins. @graph is a whole one, and @kinds has one for each axis of @mesh.
 * An axis of stages is not a part of the plan's mesh: the stages are placed one after another.
 * Fails, saying why, if the model has nothing to split in that way. */
gboolean hr_shard_plan_set_parallel (HrShardPlan *plan, const HrGraph *graph, const HrShape *mesh,
                                     const HrParallel *kinds, GError **error);
/* The other way round. FALSE, with @plan's own mesh and no kinds, if no choice gives just its pins.
 */
gboolean hr_shard_plan_find_parallel (const HrShardPlan *plan, const HrGraph *graph, HrShape *mesh,
                                      HrParallel *kinds);
