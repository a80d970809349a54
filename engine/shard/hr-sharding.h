/* Where every tensor lies and every op runs: a plan's pins, and all that follows from them. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-shard-plan.h"
#include "engine/shard/hr-spread.h"

typedef struct _HrSharding HrSharding;

typedef enum
{
  HR_PINNED_MESH = 1 << 0,
  HR_PINNED_PLACEMENT = 1 << 1,
  HR_PINNED_MAPPING = 1 << 2,
  HR_PINNED_SIZES = 1 << 3,
} HrPinned;

/* How a tensor lies, or how an op wants or makes one. */
typedef struct
{
  HrSpread spread;
  HrPinned pinned; /* the other fields are inferred */
} HrPlacing;

/* @graph is a whole one. Fails, naming the tensor, if a pin is wrong. */
HrSharding *hr_sharding_new (HrGraph *graph, const HrShardPlan *plan, GError **error);
HrSharding *hr_sharding_ref (HrSharding *self);
void hr_sharding_unref (HrSharding *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrSharding, hr_sharding_unref)

/* Nodes and tensors below are this graph's. */
HrGraph *hr_sharding_get_graph (const HrSharding *self);
guint hr_sharding_get_n_devices (const HrSharding *self);
/* Counts the placements before @site's; -1 if the sharding has only one. */
int hr_sharding_get_stage (const HrSharding *self, const HrSite *site);
/* Whether some axis has shards of different sizes. */
gboolean hr_sharding_is_uneven (const HrSharding *self);
const HrPlacing *hr_sharding_get_tensor (const HrSharding *self, guint tensor);
/* One for each input and then each output, all on the op's site. NULL for a node that does not run.
 */
const HrPlacing *hr_sharding_get_operands (const HrSharding *self, guint node);

/* The tensor of an operand that is read or made, else HR_NONE. Inputs come before outputs. */
static inline guint
hr_node_get_operand (const HrNode *node, guint operand)
{
  return operand >= node->n_inputs       ? node->outputs[operand - node->n_inputs]
         : hr_node_reads (node, operand) ? node->inputs[operand]
                                         : HR_NONE;
}

/* One way to split an op along a mesh axis. */
typedef struct
{
  guint operand; /* the first that it splits, inputs before outputs, */
  int axis;      /* and the axis of that */
  gboolean sums; /* it leaves each device with a part of a sum */
  gboolean chosen;
} HrStrategy;

/* The HrStrategy that the op's axis rule allows. If none is chosen, the devices all do the same
 * work. */
GArray *hr_sharding_list_strategies (const HrSharding *self, guint node, int mesh_axis);
/* Pins the op to @strategy, or with NULL to not being split, along @mesh_axis. */
void hr_sharding_pin_strategy (const HrSharding *self, guint node, int mesh_axis,
                               const HrStrategy *strategy, HrShardPlan *plan);

/* For each device, the lowest one whose graph has the same ops and shapes. */
guint *hr_sharding_dup_likenesses (const HrSharding *self);

/* The graph that one device runs, with its shards' shapes and the exchanges between devices.
 * A tensor of the whole graph keeps its id; a node does not. */
HrGraph *hr_sharding_dup_device_graph (HrSharding *self, guint device);

/* The graph of @plan's chosen device, or @graph itself if there is no mesh. */
HrGraph *hr_shard (HrGraph *graph, const HrShardPlan *plan, GError **error);

/* From a device's graph to the whole one, and back. Any other graph's ids stay as they are, and so
 * does HR_NONE. An exchange stands for the op that it serves. */
guint hr_graph_get_whole_node (const HrGraph *graph, guint node);
guint hr_graph_get_whole_tensor (const HrGraph *graph, guint tensor);
guint hr_graph_find_own_node (const HrGraph *graph, guint whole_node);
/* Whether it is dead here only because another device runs it. */
gboolean hr_node_runs_elsewhere (const HrNode *self, const HrGraph *graph);

/* What a device's graph knows of itself. */
struct _HrDeviceShare
{
  HrSharding *sharding;
  guint device;
  const guint *whole_nodes;       /* by node: the whole graph's that it is, or exchanges for */
  const guint *own_nodes;         /* by node of the whole graph */
  const guint *whole_tensors;     /* by tensor: the whole graph's that it is a shard of */
  const HrSpread *const *spreads; /* by tensor; NULL if the device does not have it */
  const guint *outputs;           /* by output of the whole graph: its tensor here, or HR_NONE */
  guint n_exchanges;
  guint64 sent_bytes; /* in one run */
};

/* The name by which the model knows a tensor of any graph. */
static inline const char *
hr_graph_get_whole_name (const HrGraph *graph, guint tensor)
{
  return hr_graph_get_tensor (graph, hr_graph_get_whole_tensor (graph, tensor))->name;
}

/* The whole graph that a device's graph is a part of; any other graph itself. */
static inline HrGraph *
hr_graph_get_whole (HrGraph *graph)
{
  return hr_graph_get_share (graph) != NULL
             ? hr_sharding_get_graph (hr_graph_get_share (graph)->sharding)
             : graph;
}
