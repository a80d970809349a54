/* Chooses how each op is split, by its axis rule, and infers the mappings that are not pinned.
 * A tensor only ever gains split axes, so sweeping both ways reaches a fixed point. */
#include "engine/base/hr-error.h"
#include "engine/shard/hr-sharding-private.h"

#include <math.h>

/* An op with more operands, such as a long Concat, is offered only its first ones' splits. */
#define MAX_OFFERS 16

static guint
count_operands (const HrNode *node)
{
  return node->n_inputs + node->n_outputs;
}

static int
get_factor (const HrNode *node, guint operand, int axis)
{
  return (operand < node->n_inputs ? &node->rule->inputs[operand]
                                   : &node->rule->outputs[operand - node->n_inputs])
      ->factors[axis];
}

/* MPI combines neither 16-bit floats nor bools, and its maximum need not pass NaN on. */
static gboolean
can_combine (const HrGraph *graph, const HrNode *node, HrCombiner combiner)
{
  return hr_node_can_accumulate (graph, node, combiner) && combiner != HR_COMBINE_MAX &&
         combiner != HR_COMBINE_MIN &&
         hr_graph_get_tensor (graph, node->outputs[0])->dtype != HR_BOOL;
}

gboolean
hr_node_split (const HrGraph *graph, const HrNode *node, guint operand, int axis, gint64 units,
               HrCut *cuts, HrCombiner *combiner)
{
  HrCut cut = { axis, 0, 1, units,
                hr_graph_get_tensor (graph, hr_node_get_operand (node, operand))->shape.dims[axis] /
                    units };
  HrMember member = { node->id, cuts, cuts + node->n_inputs };
  const HrFactor *factor = NULL;
  HrRefusal refusal;
  gboolean passed;

  *combiner = HR_COMBINE_NONE;
  if (node->rule == NULL ||
      (!node->rule->regroups && get_factor (node, operand, axis) == HR_NO_FACTOR))
    return FALSE;
  if (!node->rule->regroups)
    factor = &node->rule->factors[get_factor (node, operand, axis)];
  if (factor != NULL && factor->kind == HR_FACTOR_REDUCED &&
      can_combine (graph, node, factor->combiner))
    *combiner = factor->combiner;
  /* A shard is not told where it starts, so ops that depend on positions are not split. */
  else if (factor != NULL && factor->kind != HR_FACTOR_FREE)
    return FALSE;

  if (factor != NULL)
    passed = hr_cut_factor (graph, &member, get_factor (node, operand, axis), &cut, &refusal);
  else if (operand < node->n_inputs)
    passed = hr_cut_forward (graph, &member, operand, &cut, &refusal);
  else
    passed = hr_cut_backward (graph, &member, 0, &cut, NULL, &refusal);
  /* A shard is one block. */
  for (guint i = 0; passed && i < count_operands (node); i++)
    passed = cuts[i].axis < 0 || cuts[i].outer == 1;
  return passed;
}

HrCombiner
hr_node_get_split_combiner (const HrNode *node, const HrPlacing *operands)
{
  for (int m = 0; m < HR_MAX_RANK; m++)
    for (guint i = 0; operands[node->n_inputs].spread.partial >> m & 1 && i < node->n_inputs; i++)
      if (operands[i].spread.axes[m] >= 0)
        return node->rule->factors[get_factor (node, i, operands[i].spread.axes[m])].combiner;
  return HR_COMBINE_NONE;
}

/* An op being split along one mesh axis. */
typedef struct
{
  HrSharding *sharding;
  const HrNode *node;
  HrPlacing *operands;
  const HrPlacing *pins; /* the operands as they were pinned */
  int mesh_axis;
  HrCut *cuts;
} Choice;

static gboolean
is_on_same_mesh (const HrSpread *a, const HrSpread *b)
{
  return a->site == b->site || hr_shape_equal (&a->site->mesh, &b->site->mesh);
}

/* The bytes that would have to move for the split in self->cuts, or infinity if it cannot be had.
 */
static double
weigh (const Choice *self, const HrPartition *partition, HrCombiner combiner)
{
  int m = self->mesh_axis;
  HrCombiner other = hr_node_get_split_combiner (self->node, self->operands);
  double bytes = 0;

  if (combiner != HR_COMBINE_NONE && other != HR_COMBINE_NONE && other != combiner)
    return INFINITY;
  for (guint i = 0; i < count_operands (self->node); i++)
    {
      guint id = hr_node_get_operand (self->node, i);
      int axis = self->cuts[i].axis;
      const HrPlacing *held;
      gboolean differs;

      if (id == HR_NONE)
        continue;
      if ((axis >= 0 && hr_spread_get_mesh_axis (&self->operands[i].spread, axis) >= 0) ||
          (self->pins[i].pinned & HR_PINNED_MAPPING &&
           (self->pins[i].spread.axes[m] != axis ||
            (axis >= 0 && self->pins[i].spread.partitions[m] != partition))))
        return INFINITY;
      held = &self->sharding->tensors[id];
      differs = held->spread.axes[m] >= 0
                    ? held->spread.axes[m] != axis || held->spread.partitions[m] != partition
                    : i >= self->node->n_inputs && held->pinned & HR_PINNED_MAPPING && axis >= 0;
      if (differs || (i >= self->node->n_inputs && combiner != HR_COMBINE_NONE))
        bytes += (double) hr_tensor_get_bytes (hr_graph_get_tensor (self->sharding->graph, id));
    }
  return bytes;
}

/* The split that an operand's pin asks for, or else the one that its tensor has. */
static const HrSpread *
get_offer (const Choice *self, guint operand)
{
  guint id = hr_node_get_operand (self->node, operand);
  const HrSpread *offer = id == HR_NONE ? NULL
                          : self->pins[operand].pinned & HR_PINNED_MAPPING
                              ? &self->pins[operand].spread
                              : &self->sharding->tensors[id].spread;

  return offer != NULL && offer->axes[self->mesh_axis] >= 0 &&
                 is_on_same_mesh (offer, &self->operands[operand].spread)
             ? offer
             : NULL;
}

static gboolean
try_offer (const Choice *self, guint operand, HrCombiner *combiner)
{
  const HrSpread *offer = get_offer (self, operand);
  const HrPartition *partition = offer != NULL ? offer->partitions[self->mesh_axis] : NULL;

  return offer != NULL &&
         hr_node_split (self->sharding->graph, self->node, operand, offer->axes[self->mesh_axis],
                        partition->bounds[partition->count], self->cuts, combiner);
}

static void
choose (const Choice *self)
{
  int m = self->mesh_axis;
  guint best = HR_NONE;
  double least = INFINITY;
  HrCombiner combiner;
  const HrPartition *partition;

  for (guint i = 0; i < count_operands (self->node); i++)
    {
      gboolean offers = i < MAX_OFFERS || i >= self->node->n_inputs || self->pins[i].pinned != 0;
      double bytes = offers && try_offer (self, i, &combiner)
                         ? weigh (self, get_offer (self, i)->partitions[m], combiner)
                         : INFINITY;

      best = bytes < least ? i : best;
      least = MIN (least, bytes);
    }
  if (best == HR_NONE)
    return;

  try_offer (self, best, &combiner);
  partition = get_offer (self, best)->partitions[m];
  for (guint i = 0; i < count_operands (self->node); i++)
    {
      self->operands[i].spread.axes[m] = (gint8) self->cuts[i].axis;
      self->operands[i].spread.partitions[m] = self->cuts[i].axis >= 0 ? partition : NULL;
      if (i >= self->node->n_inputs && combiner != HR_COMBINE_NONE)
        self->operands[i].spread.partial |= 1u << m;
    }
}

/* Gives the op's tensors the splits that they lack. TRUE if any gained one. */
static gboolean
infer (HrSharding *self, const HrNode *node)
{
  gboolean changed = FALSE;

  for (guint i = 0; i < count_operands (node); i++)
    {
      guint id = hr_node_get_operand (node, i);
      const HrSpread *wanted = &self->operands[node->id][i].spread;
      HrPlacing *held = id != HR_NONE ? &self->tensors[id] : NULL;

      if (held == NULL || held->pinned & HR_PINNED_MAPPING ||
          hr_graph_get_tensor (self->graph, id)->kind == HR_TENSOR_CONSTANT ||
          !is_on_same_mesh (wanted, &held->spread))
        continue;
      for (int m = 0; m < wanted->site->mesh.rank; m++)
        {
          if (wanted->axes[m] < 0 || held->spread.axes[m] >= 0 ||
              hr_spread_get_mesh_axis (&held->spread, wanted->axes[m]) >= 0)
            continue;
          held->spread.axes[m] = wanted->axes[m];
          held->spread.partitions[m] = wanted->partitions[m];
          changed = TRUE;
        }
    }
  return changed;
}

static void
split_node (HrSharding *self, const HrNode *node, const HrPlacing *pins)
{
  g_autofree HrCut *cuts = g_new (HrCut, count_operands (node));
  Choice choice = { self, node, self->operands[node->id], pins, 0, cuts };

  for (guint i = 0; i < count_operands (node); i++)
    choice.operands[i].spread = hr_spread_whole (pins[i].spread.site);
  for (; choice.mesh_axis < pins->spread.site->mesh.rank; choice.mesh_axis++)
    choose (&choice);
}

static gboolean
check_operand_pins (const HrSharding *self, const HrNode *node, const HrPlacing *pins,
                    GError **error)
{
  for (guint i = 0; i < count_operands (node); i++)
    {
      HrSpread chosen = self->operands[node->id][i].spread;

      chosen.partial = 0;
      if (pins[i].pinned & HR_PINNED_MAPPING && !hr_spread_equal (&chosen, &pins[i].spread))
        return hr_fail (error, HR_ERROR_INVALID,
                        _ ("%s cannot work on “%s” split as it is pinned there: its axis rule or "
                           "its other pins do not allow that"),
                        node->op_type,
                        hr_graph_get_tensor (self->graph, hr_node_get_operand (node, i))->name);
    }
  return TRUE;
}

gboolean
hr_sharding_propagate (HrSharding *self, gboolean only_pinned, GError **error)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  guint n_nodes = hr_graph_get_n_nodes (self->graph);
  HrPlacing **pins = hr_pool_new0 (pool, HrPlacing *, n_nodes);
  gboolean changed = TRUE;

  for (guint id = 0; id < n_nodes; id++)
    if (self->operands[id] != NULL)
      pins[id] =
          hr_pool_dup (pool, self->operands[id],
                       count_operands (hr_graph_get_node (self->graph, id)), sizeof (HrPlacing));
  /* The last sweep changes nothing, so every op has seen its tensors as they end up. */
  for (guint sweep = 0; changed; sweep++)
    {
      changed = FALSE;
      for (guint i = 0; i < n_nodes; i++)
        {
          const HrNode *node =
              hr_graph_get_node (self->graph, sweep % 2 == 0 ? i : n_nodes - 1 - i);

          if (pins[node->id] == NULL)
            continue;
          split_node (self, node, pins[node->id]);
          changed |= !only_pinned && infer (self, node);
        }
    }
  for (guint id = 0; id < n_nodes; id++)
    if (pins[id] != NULL &&
        !check_operand_pins (self, hr_graph_get_node (self->graph, id), pins[id], error))
      return FALSE;
  return TRUE;
}

GArray *
hr_sharding_list_strategies (const HrSharding *self, guint id, int mesh_axis)
{
  const HrNode *node = hr_graph_get_node (self->graph, id);
  const HrPlacing *operands = self->operands[id];
  g_autofree HrCut *cuts = g_new (HrCut, count_operands (node));
  GArray *strategies = g_array_new (FALSE, FALSE, sizeof (HrStrategy));

  for (guint i = 0; operands != NULL && i < count_operands (node); i++)
    {
      guint operand = hr_node_get_operand (node, i);
      const HrTensor *tensor =
          operand != HR_NONE ? hr_graph_get_tensor (self->graph, operand) : NULL;
      gint64 count = operands[i].spread.site->mesh.dims[mesh_axis];

      for (int axis = 0; tensor != NULL && count > 1 && axis < tensor->shape.rank; axis++)
        {
          gint64 length = tensor->shape.dims[axis];
          HrStrategy strategy = { i, axis, FALSE, operands[i].spread.axes[mesh_axis] == axis };
          HrCombiner combiner;
          guint first = 0;

          if (length < count ||
              (!strategy.chosen && hr_spread_get_mesh_axis (&operands[i].spread, axis) >= 0) ||
              !hr_node_split (self->graph, node, i, axis, length % count == 0 ? count : length,
                              cuts, &combiner))
            continue;
          while (cuts[first].axis < 0)
            first++;
          strategy.sums = combiner != HR_COMBINE_NONE;
          if (first == i)
            g_array_append_val (strategies, strategy);
        }
    }
  return strategies;
}

void
hr_sharding_pin_strategy (const HrSharding *self, guint id, int mesh_axis,
                          const HrStrategy *strategy, HrShardPlan *plan)
{
  const HrNode *node = hr_graph_get_node (self->graph, id);
  guint output = 0;

  while (node->outputs[output] == HR_NONE)
    output++;
  for (guint i = 0; i < count_operands (node); i++)
    {
      guint operand = hr_node_get_operand (node, i);
      const HrTensor *tensor =
          operand != HR_NONE ? hr_graph_get_tensor (self->graph, operand) : NULL;
      const char *op = hr_graph_get_tensor (self->graph, node->outputs[output])->name;
      const HrShardPin *old =
          tensor != NULL ? hr_shard_plan_find_pin (plan, tensor->name, op) : NULL;
      HrShardPin pin = HR_SHARD_PIN_INIT;

      if (tensor == NULL || (strategy != NULL && i > strategy->operand &&
                             tensor->id == hr_node_get_operand (node, strategy->operand)))
        continue;
      pin = (HrShardPin){ (char *) tensor->name, (char *) op, old != NULL ? old->mesh : pin.mesh,
                          old != NULL ? old->placement : -1, pin.mapping };
      /* One operand settles a split; not splitting has to be said of them all. */
      if (strategy == NULL || strategy->operand == i)
        pin.mapping.rank = tensor->shape.rank;
      for (int axis = 0; axis < pin.mapping.rank; axis++)
        {
          int m = hr_spread_get_mesh_axis (&self->operands[id][i].spread, axis);

          pin.mapping.dims[axis] = strategy != NULL && strategy->axis == axis ? mesh_axis
                                   : m == mesh_axis                           ? -1
                                                                              : m;
        }
      hr_shard_plan_set_pin (plan, &pin);
    }
}
