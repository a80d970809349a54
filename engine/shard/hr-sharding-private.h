#pragma once

#include "engine/chunk/hr-cut.h"
#include "engine/shard/hr-sharding.h"

struct _HrSharding
{
  HrGraph *graph;
  HrPool *pool;
  GPtrArray *sites;
  GHashTable *partitions; /* by their own bytes */
  gboolean is_uneven;
  HrPlacing *tensors;
  HrPlacing **operands; /* by node */
  guint n_devices;
};

const HrSite *hr_sharding_intern_site (HrSharding *self, const HrShape *mesh, guint first);
/* Of @count shards with these sizes, or, with NULL, as even as @length allows. */
const HrPartition *hr_sharding_intern_partition (HrSharding *self, gint64 length, guint count,
                                                 const gint64 *sizes);

static inline gboolean
hr_node_runs (const HrNode *node)
{
  return node->role == HR_NODE_DATA || node->role == HR_NODE_WEIGHTS;
}

/* Whether it comes from outside the program, so that any device can load any part of it. */
static inline gboolean
hr_tensor_is_source (const HrTensor *tensor)
{
  return tensor->kind != HR_TENSOR_ACTIVATION && tensor->kind != HR_TENSOR_DERIVED;
}

/* Fills @cuts, one for each operand, with how they are split if an axis of one is split into @units
 * equal parts. FALSE if the op's rule does not allow it. */
gboolean hr_node_split (const HrGraph *graph, const HrNode *node, guint operand, int axis,
                        gint64 units, HrCut *cuts, HrCombiner *combiner);
/* The combiner of the sum that @operands split. */
HrCombiner hr_node_get_split_combiner (const HrNode *node, const HrPlacing *operands);

/* The steps of hr_sharding_new(). */
gboolean hr_sharding_place (HrSharding *sharding, const HrShardPlan *plan, GError **error);
gboolean hr_sharding_propagate (HrSharding *self, gboolean only_pinned, GError **error);
