#include "engine/shard/hr-parallel.h"

#include "engine/base/hr-error.h"
#include "engine/rules/hr-op.h"
#include "engine/shard/hr-sharding-private.h"

/* Tensors from a product to the one that sums its columns again. */
#define MAX_PAIR_LENGTH 96

const char *const hr_parallel_names[] = { "none", "data", "tensor", "sequence", "stages", NULL };

/* FALSE if another mesh axis has that axis already. */
static gboolean
pin_axis (HrShardPlan *plan, const HrTensor *tensor, int axis, int mesh_axis)
{
  const HrShardPin *old = hr_shard_plan_find_pin (plan, tensor->name, NULL);
  HrShardPin pin = old != NULL ? *old : (HrShardPin) HR_SHARD_PIN_INIT;

  pin.tensor = (char *) tensor->name;
  for (int i = 0; pin.mapping.rank < 0 && i < tensor->shape.rank; i++)
    pin.mapping.dims[i] = -1;
  pin.mapping.rank = tensor->shape.rank;
  if (pin.mapping.dims[axis] >= 0)
    return FALSE;
  pin.mapping.dims[axis] = mesh_axis;
  hr_shard_plan_set_pin (plan, &pin);
  return TRUE;
}

/* Splits the first input, and those like it. */
static gboolean
split_inputs (HrShardPlan *plan, const HrGraph *graph, gboolean by_batch, int mesh_axis,
              GError **error)
{
  guint n_inputs;
  const guint *inputs = hr_graph_get_inputs (graph, &n_inputs);
  const HrTensor *first = n_inputs > 0 ? hr_graph_get_tensor (graph, inputs[0]) : NULL;
  int axis = by_batch ? 0 : 1;

  for (int i = 2; !by_batch && first != NULL && i < first->shape.rank; i++)
    axis =
        first->shape.dims[i] > first->shape.dims[axis] && first->shape.dims[axis] < 64 ? i : axis;
  if (first == NULL || axis >= first->shape.rank ||
      first->shape.dims[axis] < plan->mesh.dims[mesh_axis] ||
      !pin_axis (plan, first, axis, mesh_axis))
    return hr_fail (error, HR_ERROR_INVALID,
                    by_batch ? _ ("Data parallelism over %d devices needs a batch at least that "
                                  "large, in the first axis of “%s”")
                             : _ ("Sequence parallelism over %d devices needs an axis at least "
                                  "that long, after the first of “%s”"),
                    (int) plan->mesh.dims[mesh_axis], first != NULL ? first->name : "");
  for (guint i = 1; i < n_inputs; i++)
    {
      const HrTensor *input = hr_graph_get_tensor (graph, inputs[i]);

      if (axis < input->shape.rank && input->shape.dims[axis] == first->shape.dims[axis])
        pin_axis (plan, input, axis, mesh_axis);
    }
  return TRUE;
}

typedef struct
{
  guint tensor;
  int axis;
} Split;

typedef struct
{
  const HrGraph *graph;
  gint64 count;
  guint8 *claimed; /* by node: it is the second of a pair */
  GArray *splits, *cuts, *seconds;
} Pairing;

/* The product's one fixed matrix, or HR_NONE. */
static guint
find_matrix (const HrGraph *graph, const HrNode *node)
{
  for (guint i = 0; node->role == HR_NODE_DATA && node->def->op_class == HR_OP_CLASS_PRODUCT &&
                    !hr_node_is_backward (node, graph) && i < node->n_inputs;
       i++)
    {
      const HrTensor *input =
          hr_node_reads (node, i) ? hr_graph_get_tensor (graph, node->inputs[i]) : NULL;

      if (input != NULL && !hr_tensor_is_transient (input) && input->shape.rank == 2)
        return i;
    }
  return HR_NONE;
}

/* Notes the node's split outputs. FALSE if it cannot be split so, or sums in anything but a product
 * with a matrix. */
static gboolean
cross (Pairing *self, const HrNode *node, guint operand, int axis)
{
  HrCut *cuts = (HrCut *) g_array_set_size (self->cuts, node->n_inputs + node->n_outputs)->data;
  HrCombiner combiner;

  if (!hr_node_split (self->graph, node, operand, axis, self->count, cuts, &combiner))
    return FALSE;
  if (combiner != HR_COMBINE_NONE)
    g_array_append_val (self->seconds, node->id);
  for (guint i = 0; combiner == HR_COMBINE_NONE && i < node->n_outputs; i++)
    {
      Split split = { node->outputs[i], cuts[node->n_inputs + i].axis };
      gboolean seen = split.tensor == HR_NONE;

      for (guint k = 0; k < self->splits->len; k++)
        seen |= g_array_index (self->splits, Split, k).tensor == split.tensor;
      if (!seen)
        g_array_append_val (self->splits, split);
    }
  return combiner == HR_COMBINE_NONE || find_matrix (self->graph, node) != HR_NONE;
}

/* Whether the matrix's @axis stays split, with no exchange, up to products that sum it or to an
 * output. */
static gboolean
starts_pair (Pairing *self, const HrNode *first, guint matrix, int axis)
{
  g_array_set_size (self->splits, 0);
  g_array_set_size (self->seconds, 0);
  if (hr_graph_get_tensor (self->graph, first->inputs[matrix])->shape.dims[axis] % self->count !=
          0 ||
      !cross (self, first, matrix, axis) || self->seconds->len > 0)
    return FALSE;
  for (guint at = 0; at < self->splits->len; at++)
    {
      Split split = g_array_index (self->splits, Split, at);
      const HrTensor *tensor = hr_graph_get_tensor (self->graph, split.tensor);

      for (guint r = 0; r < tensor->n_readers; r++)
        {
          const HrNode *reader = hr_graph_get_node (self->graph, tensor->readers[r]);
          guint operand = 0;

          while (hr_node_get_operand (reader, operand) != tensor->id)
            operand++;
          if (hr_graph_get_training (self->graph) != NULL &&
              reader->id >= hr_graph_get_training (self->graph)->first_loss)
            continue;
          if (at > MAX_PAIR_LENGTH || !cross (self, reader, operand, split.axis))
            return FALSE;
        }
    }
  for (guint i = 0; i < self->seconds->len; i++)
    self->claimed[g_array_index (self->seconds, guint, i)] = TRUE;
  return TRUE;
}

static gboolean
split_weights (HrShardPlan *plan, const HrGraph *graph, int mesh_axis, GError **error)
{
  g_autofree guint8 *claimed = g_new0 (guint8, hr_graph_get_n_nodes (graph) + 1);
  g_autoptr (GArray) splits = g_array_new (FALSE, FALSE, sizeof (Split));
  g_autoptr (GArray) cuts = g_array_new (FALSE, FALSE, sizeof (HrCut));
  g_autoptr (GArray) seconds = g_array_new (FALSE, FALSE, sizeof (guint));
  Pairing self = { graph, plan->mesh.dims[mesh_axis], claimed, splits, cuts, seconds };
  gboolean any = FALSE;

  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      guint matrix = claimed[id] ? HR_NONE : find_matrix (graph, node);

      for (int axis = 0; matrix != HR_NONE && axis < 2; axis++)
        if (starts_pair (&self, node, matrix, axis))
          any |=
              pin_axis (plan, hr_graph_get_tensor (graph, node->inputs[matrix]), axis, mesh_axis);
    }
  return any ||
         hr_fail (
             error, HR_ERROR_INVALID,
             _ ("The model has no pair of matrix products whose weights divide among %d devices"),
             (int) self.count);
}

/* For each node: the bytes of weights read up to it, and of activations that would cross a cut
 * after it. */
static void
weigh_cuts (const HrGraph *graph, guint n_nodes, double *weights, double *crossing)
{
  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);
      double bytes = (double) hr_tensor_get_bytes (tensor);
      guint n_readers = tensor->n_readers;

      while (n_readers > 0 && tensor->readers[n_readers - 1] >= n_nodes)
        n_readers--;
      if (n_readers > 0 && !hr_tensor_is_transient (tensor))
        weights[tensor->readers[0]] += bytes;
      if (n_readers == 0 || tensor->kind != HR_TENSOR_ACTIVATION)
        continue;
      crossing[tensor->producer] += bytes;
      crossing[tensor->readers[n_readers - 1]] -= bytes;
    }
  for (guint id = 1; id < n_nodes; id++)
    {
      weights[id] += weights[id - 1];
      crossing[id] += crossing[id - 1];
    }
}

static gboolean
place_stages (HrShardPlan *plan, const HrGraph *graph, gint64 count, GError **error)
{
  guint n_nodes = hr_graph_get_training (graph) != NULL ? hr_graph_get_training (graph)->first_loss
                                                        : hr_graph_get_n_nodes (graph);
  g_autofree double *weights = g_new0 (double, 2 * (gsize) n_nodes + 2);
  double *crossing = weights + n_nodes + 1;
  int size = (int) hr_shape_get_count (&plan->mesh);
  guint start = 0;

  weigh_cuts (graph, n_nodes, weights, crossing);
  for (int stage = 1; stage < count; stage++)
    {
      HrShardPin pin = HR_SHARD_PIN_INIT;
      double least = G_MAXDOUBLE, placed = start > 0 ? weights[start - 1] : 0;
      double share =
          n_nodes > 0 ? (weights[n_nodes - 1] - placed) / (double) (count - stage + 1) : 0;
      guint best = HR_NONE;

      /* A narrow place, near an even share of the weights that are left, with some on both sides.
       * However narrow a far one is, it comes after every near one. */
      for (guint id = start; id < n_nodes && weights[id] < weights[n_nodes - 1]; id++)
        {
          const HrNode *node = hr_graph_get_node (graph, id);
          double miss = ABS (weights[id] - placed - share) / share;
          double cost =
              (crossing[id] + 1) * (1 + 16 * miss * miss) + (miss > 0.5 ? miss * 1e30 : 0);

          if (node->role != HR_NODE_DATA || node->n_outputs != 1 || weights[id] <= placed ||
              cost > least)
            continue;
          least = cost;
          best = id;
        }
      if (best == HR_NONE)
        return hr_fail (error, HR_ERROR_INVALID, _ ("The model has too few layers for %d stages"),
                        (int) count);
      start = best + 1;
      pin.tensor = pin.op =
          (char *) hr_graph_get_tensor (graph, hr_graph_get_node (graph, best)->outputs[0])->name;
      pin.placement = (stage - 1) * size;
      hr_shard_plan_set_pin (plan, &pin);
      pin.op = NULL;
      pin.placement += size;
      hr_shard_plan_set_pin (plan, &pin);
    }
  return TRUE;
}

gboolean
hr_shard_plan_set_parallel (HrShardPlan *plan, const HrGraph *graph, const HrShape *mesh,
                            const HrParallel *kinds, GError **error)
{
  HrParallel kept[HR_MAX_RANK] = { HR_PARALLEL_NONE };
  gint64 n_stages = 1;

  g_array_set_size (plan->pins, 0);
  plan->only_pinned = FALSE;
  plan->mesh = (HrShape){ 0, { 1 } };
  for (int axis = 0; axis < mesh->rank; axis++)
    if (kinds[axis] == HR_PARALLEL_STAGES)
      n_stages *= mesh->dims[axis];
    else
      {
        kept[plan->mesh.rank] = mesh->dims[axis] > 1 ? kinds[axis] : HR_PARALLEL_NONE;
        plan->mesh.dims[plan->mesh.rank++] = mesh->dims[axis];
      }
  plan->mesh.rank = MAX (plan->mesh.rank, 1);

  for (int m = 0; m < plan->mesh.rank; m++)
    if (kept[m] == HR_PARALLEL_TENSOR
            ? !split_weights (plan, graph, m, error)
            : kept[m] != HR_PARALLEL_NONE &&
                  !split_inputs (plan, graph, kept[m] == HR_PARALLEL_DATA, m, error))
      return FALSE;
  return place_stages (plan, graph, n_stages, error);
}

/* Stages lie one after another, so theirs is the first axis. */
static void
guess_parallel (const HrShardPlan *plan, const HrGraph *graph, HrShape *mesh, HrParallel *kinds)
{
  gint64 size = hr_shape_get_count (&plan->mesh), n_stages = 1;

  for (guint i = 0; i < plan->pins->len; i++)
    {
      const HrShardPin *pin = &g_array_index (plan->pins, HrShardPin, i);
      const HrTensor *tensor = hr_graph_find_tensor (graph, pin->tensor);

      n_stages = MAX (n_stages, pin->placement / size + 1);
      for (int axis = 0; tensor != NULL && axis < pin->mapping.rank; axis++)
        if (pin->mapping.dims[axis] >= 0 && pin->mapping.dims[axis] < mesh->rank)
          kinds[pin->mapping.dims[axis]] = tensor->kind != HR_TENSOR_INPUT ? HR_PARALLEL_TENSOR
                                           : axis == 0                     ? HR_PARALLEL_DATA
                                                                           : HR_PARALLEL_SEQUENCE;
    }
  if (n_stages == 1 || mesh->rank == HR_MAX_RANK)
    return;
  mesh->rank = size == 1 && mesh->rank == 1 ? 1 : mesh->rank + 1;
  for (int axis = mesh->rank - 1; axis > 0; axis--)
    {
      mesh->dims[axis] = mesh->dims[axis - 1];
      kinds[axis] = kinds[axis - 1];
    }
  mesh->dims[0] = n_stages;
  kinds[0] = HR_PARALLEL_STAGES;
}

gboolean
hr_shard_plan_find_parallel (const HrShardPlan *plan, const HrGraph *graph, HrShape *mesh,
                             HrParallel *kinds)
{
  g_auto (HrShardPlan) trial = { 0 };

  hr_shard_plan_init (&trial);
  *mesh = plan->mesh;
  memset (kinds, 0, HR_MAX_RANK * sizeof *kinds);
  guess_parallel (plan, graph, mesh, kinds);
  if (hr_shard_plan_set_parallel (&trial, graph, mesh, kinds, NULL))
    {
      trial.only_pinned = plan->only_pinned;
      if (hr_shard_plan_equal (&trial, plan))
        return TRUE;
    }
  *mesh = plan->mesh;
  memset (kinds, 0, HR_MAX_RANK * sizeof *kinds);
  return FALSE;
}
