/* The graph that one device runs. Every device goes through the same exchanges in the same order,
 * and leaves out those that it has no part in, so none can wait for another that waits for it. */
#include "engine/graph/hr-graph-builder.h"
#include "engine/rules/hr-node.h"
#include "engine/shard/hr-exchange.h"
#include "engine/shard/hr-sharding-private.h"

/* A tensor as it lies in one way. */
typedef struct _Copy Copy;

struct _Copy
{
  HrSpread spread;
  guint tensor; /* on this device, or HR_NONE */
  Copy *next;
};

typedef struct
{
  const HrSharding *sharding;
  const HrGraph *whole;
  HrGraph *graph;
  HrPool *pool;
  HrDeviceShare *share;
  GArray *whole_nodes, *whole_tensors, *spreads;
  Copy **copies;       /* by whole tensor; the first is how it lies between ops */
  guint *nodes;        /* by whole node */
  const HrNode *cause; /* the whole node being added */
} Builder;

static gboolean
is_here (const Builder *self, const HrSpread *spread)
{
  return hr_site_has (spread->site, self->share->device);
}

/* The first shard of a tensor on this device takes its id, and later ones a name that says how they
 * came. */
static HrTensor *
add_tensor (Builder *self, const HrTensor *whole, const HrSpread *spread, const char *suffix)
{
  HrTensor *tensor = hr_graph_edit_tensor (self->graph, whole->id);

  if (suffix != NULL || g_array_index (self->spreads, const HrSpread *, whole->id) != NULL)
    {
      char *name = g_strdup_printf ("%s#%s.%u", whole->name, suffix != NULL ? suffix : "Load",
                                    self->spreads->len - hr_graph_get_n_tensors (self->whole));

      tensor = hr_graph_add_tensor (self->graph, hr_pool_adopt (self->pool, name, g_free));
      tensor->dtype = whole->dtype;
      tensor->size_kind = whole->size_kind;
      tensor->from_inputs = whole->from_inputs;
      g_array_append_val (self->whole_tensors, whole->id);
      g_array_set_size (self->spreads, self->spreads->len + 1);
    }
  tensor->kind = HR_TENSOR_ACTIVATION;
  tensor->shape = is_here (self, spread)
                      ? hr_spread_get_box (spread, &whole->shape, self->share->device).shape
                      : (HrShape){ 0 };
  tensor->value =
      suffix == NULL && hr_shape_equal (&tensor->shape, &whole->shape) && spread->partial == 0
          ? whole->value
          : NULL;
  g_array_index (self->spreads, const HrSpread *, tensor->id) =
      hr_pool_dup (self->pool, spread, 1, sizeof *spread);
  return tensor;
}

static HrNode *
add_node (Builder *self, const HrNode *model)
{
  HrNode *node = hr_graph_add_node (self->graph, model);

  if (hr_node_is_backward (self->cause, self->whole) && self->cause->forward < self->cause->id)
    node->forward = self->nodes[self->cause->forward];
  g_array_append_val (self->whole_nodes, self->cause->id);
  return node;
}

/* Moves @copy one step, to @to. */
static void
exchange (Builder *self, const HrTensor *whole, Copy *copy, HrExchange step)
{
  guint input = copy->tensor;
  const HrOpDef *def;
  HrTensor *output;
  HrNode *node;

  step.device = self->share->device;
  step.dtype = whole->dtype;
  step.whole = whole->shape;
  step.from = copy->spread;
  *copy = (Copy){ step.to, HR_NONE };
  if (!is_here (self, &step.from) && !is_here (self, &step.to))
    return;

  /* A device that only sends makes a scalar, which nothing reads. */
  def = hr_exchange_get_def (&step);
  output = add_tensor (self, whole, &step.to, def->name);
  node = add_node (self, &(HrNode){ .name = output->name,
                                    .op_type = def->name,
                                    .module = self->cause->module,
                                    .def = def,
                                    .role = HR_NODE_DATA,
                                    .source = self->cause->source,
                                    .n_inputs = 1,
                                    .n_outputs = 1,
                                    .inputs = hr_pool_dup (self->pool, &input, 1, sizeof input),
                                    .outputs = &output->id,
                                    .params = hr_pool_dup (self->pool, &step, 1, sizeof step) });
  if (step.kind == HR_EXCHANGE_SLICE && input != HR_NONE &&
      !hr_tensor_is_transient (hr_graph_get_tensor (self->graph, input)))
    {
      node->role = HR_NODE_WEIGHTS;
      output->kind = HR_TENSOR_DERIVED;
    }
  self->share->n_exchanges += step.kind != HR_EXCHANGE_SLICE;
  self->share->sent_bytes += hr_exchange_get_sent_bytes (&step);
  copy->tensor = is_here (self, &step.to) ? output->id : HR_NONE;
}

/* @from, split along mesh axis @m as @to is, unless another mesh axis has that tensor axis for now.
 */
static HrSpread
move_axis (const HrSpread *from, const HrSpread *to, int m)
{
  HrSpread result = *from;
  int holder = to->axes[m] >= 0 ? hr_spread_get_mesh_axis (from, to->axes[m]) : -1;

  result.axes[m] = (gint8) (holder < 0 || holder == m ? to->axes[m] : -1);
  result.partitions[m] = result.axes[m] >= 0 ? to->partitions[m] : NULL;
  result.partial &= ~(1u << m);
  return result;
}

/* The share of a split mean that this device has along a mesh axis. */
static double
get_share (const Builder *self, int m)
{
  const HrPlacing *operand = self->sharding->operands[self->cause->id];
  const HrPartition *partition;
  guint shard;

  while ((partition = operand->spread.partitions[m]) == NULL)
    operand++;
  shard = is_here (self, &operand->spread)
              ? hr_site_get_coordinate (operand->spread.site, self->share->device, m)
              : 0;
  return (double) (partition->bounds[shard + 1] - partition->bounds[shard]) /
         (double) partition->bounds[partition->count];
}

/* On one site: sums first, then what has to move, and last what each device can cut for itself. */
static void
rearrange (Builder *self, const HrTensor *whole, Copy *copy, const HrSpread *to)
{
  int rank = copy->spread.site->mesh.rank;

  for (int m = 0; m < rank; m++)
    {
      HrExchange step = { .to = move_axis (&copy->spread, to, m), .mesh_axis = m };

      if (!(copy->spread.partial >> m & 1))
        continue;
      step.kind = step.to.axes[m] >= 0 ? HR_EXCHANGE_REDUCE_SCATTER : HR_EXCHANGE_ALL_REDUCE;
      step.combiner =
          hr_node_get_split_combiner (self->cause, self->sharding->operands[self->cause->id]);
      step.scale = step.combiner == HR_COMBINE_MEAN ? get_share (self, m) : 1;
      exchange (self, whole, copy, step);
    }
  for (int turn = 0; turn < 2 * rank; turn++)
    {
      int m = turn % rank;
      HrExchange step = { .to = move_axis (&copy->spread, to, m), .mesh_axis = m };

      if (hr_spread_equal (&step.to, &copy->spread) || (turn < rank && copy->spread.axes[m] < 0))
        continue;
      step.kind = copy->spread.axes[m] < 0 ? HR_EXCHANGE_SLICE
                  : step.to.axes[m] >= 0   ? HR_EXCHANGE_ALL_TO_ALL
                                           : HR_EXCHANGE_ALL_GATHER;
      exchange (self, whole, copy, step);
    }
}

static Copy
convert (Builder *self, const HrTensor *whole, Copy copy, const HrSpread *to)
{
  if (copy.spread.site != to->site)
    {
      /* Shards go as they are between meshes of one shape, and whole between others. */
      HrSpread sent = hr_shape_equal (&copy.spread.site->mesh, &to->site->mesh)
                          ? copy.spread
                          : hr_spread_whole (copy.spread.site);

      sent.partial = 0;
      rearrange (self, whole, &copy, &sent);
      sent.site = to->site;
      exchange (self, whole, &copy, (HrExchange){ .kind = HR_EXCHANGE_SEND, .to = sent });
    }
  rearrange (self, whole, &copy, to);
  return copy;
}

static Copy
load (Builder *self, const HrTensor *whole, const HrSpread *spread)
{
  HrTensor *tensor = is_here (self, spread) ? add_tensor (self, whole, spread, NULL) : NULL;

  if (tensor == NULL)
    return (Copy){ *spread, HR_NONE };
  tensor->kind = whole->kind;
  tensor->stored = whole->stored;
  tensor->learning = whole->learning;
  tensor->is_marked = whole->is_marked;
  if (whole->kind == HR_TENSOR_INPUT)
    hr_graph_add_input (self->graph, tensor->id);
  return (Copy){ *spread, tensor->id };
}

static Copy *
remember (Builder *self, const HrTensor *whole, Copy copy)
{
  Copy **end = &self->copies[whole->id];

  while (*end != NULL)
    end = &(*end)->next;
  copy.next = NULL;
  return *end = hr_pool_dup (self->pool, &copy, 1, sizeof copy);
}

/* The tensor as an op wants it. An input or a weight that is not pinned is simply loaded that way.
 */
static guint
obtain (Builder *self, guint id, const HrSpread *wanted)
{
  const HrTensor *whole = hr_graph_get_tensor (self->whole, id);
  const HrPlacing *placing = &self->sharding->tensors[id];
  HrSpread everywhere = hr_spread_whole (wanted->site);

  for (const Copy *copy = self->copies[id]; copy != NULL; copy = copy->next)
    if (hr_spread_equal (&copy->spread, wanted))
      return copy->tensor;
  if (whole->kind == HR_TENSOR_CONSTANT)
    return remember (self, whole,
                     convert (self, whole,
                              (Copy){ everywhere, is_here (self, wanted) ? id : HR_NONE }, wanted))
        ->tensor;
  if (hr_tensor_is_source (whole) && placing->pinned == 0)
    return remember (self, whole, load (self, whole, wanted))->tensor;
  if (self->copies[id] == NULL)
    remember (self, whole, load (self, whole, &placing->spread));
  /* A gathered weight is not kept from one reader to the next, or sharding it would save nothing.
   */
  if (!hr_tensor_is_transient (whole))
    return convert (self, whole, *self->copies[id], wanted).tensor;
  return remember (self, whole, convert (self, whole, *self->copies[id], wanted))->tensor;
}

/* Only the first device along a split sum adds the bias. */
static gboolean
is_added_elsewhere (const Builder *self, const HrNode *node, guint input, const HrSpread *output)
{
  for (int m = 0; input < 32 && m < output->site->mesh.rank; m++)
    if (output->partial >> m & 1 && node->rule->addends >> input & 1 && is_here (self, output) &&
        hr_site_get_coordinate (output->site, self->share->device, m) > 0)
      return TRUE;
  return FALSE;
}

static double
get_work_share (const Builder *self, const HrNode *node, const HrPlacing *operands)
{
  double share = 1;

  for (int m = 0; m < operands->spread.site->mesh.rank; m++)
    for (guint i = 0; i < node->n_inputs + node->n_outputs; i++)
      if (operands[i].spread.partitions[m] != NULL)
        {
          share *= get_share (self, m);
          break;
        }
  return share;
}

static void
add_op (Builder *self, const HrNode *whole)
{
  const HrPlacing *operands = self->sharding->operands[whole->id];
  const HrPlacing *outputs = operands + whole->n_inputs;
  guint *inputs = hr_pool_dup (self->pool, whole->inputs, whole->n_inputs, sizeof (guint));
  gboolean runs = is_here (self, &operands->spread), is_data = whole->role == HR_NODE_DATA;
  HrNode *node;

  for (guint i = 0; i < whole->n_inputs; i++)
    {
      if (!hr_node_reads (whole, i))
        continue;
      inputs[i] = obtain (self, whole->inputs[i], &operands[i].spread);
      is_data |= inputs[i] != HR_NONE &&
                 hr_tensor_is_transient (hr_graph_get_tensor (self->graph, inputs[i]));
      if (is_added_elsewhere (self, whole, i, &outputs->spread))
        inputs[i] = HR_NONE;
    }
  node = add_node (self, whole);
  self->nodes[whole->id] = node->id;
  node->role = !runs ? HR_NODE_DEAD : is_data ? HR_NODE_DATA : HR_NODE_WEIGHTS;
  node->inputs = runs ? inputs : whole->inputs;
  node->flops *= get_work_share (self, whole, operands);

  for (guint i = 0; runs && i < whole->n_outputs; i++)
    if (whole->outputs[i] != HR_NONE)
      add_tensor (self, hr_graph_get_tensor (self->whole, whole->outputs[i]), &outputs[i].spread,
                  NULL)
          ->kind = is_data ? HR_TENSOR_ACTIVATION : HR_TENSOR_DERIVED;
  for (guint i = 0; i < whole->n_outputs; i++)
    {
      const HrTensor *output = hr_node_get_output (self->whole, whole, i);
      Copy made = { outputs[i].spread, runs ? whole->outputs[i] : HR_NONE };
      const HrPlacing *placing;

      if (output == NULL)
        continue;
      placing = &self->sharding->tensors[output->id];
      /* A reader's wish is met when it comes, so that what is whole is not cut and gathered again.
       */
      if (made.spread.partial != 0 || placing->pinned != 0)
        made = convert (self, output, made, &placing->spread);
      remember (self, output, made);
    }
}

static void
add_outputs (Builder *self)
{
  guint count;
  const guint *outputs = hr_graph_get_outputs (self->whole, &count);
  guint *own = hr_pool_new0 (self->pool, guint, count);

  for (guint i = 0; i < count; i++)
    {
      const HrTensor *whole = hr_graph_get_tensor (self->whole, outputs[i]);
      HrTensor *tensor;

      own[i] = obtain (self, outputs[i], &self->sharding->tensors[outputs[i]].spread);
      if (own[i] == HR_NONE)
        continue;
      hr_graph_add_output (self->graph, own[i]);
      tensor = hr_graph_edit_tensor (self->graph, own[i]);
      tensor->gradient_of = whole->gradient_of;
      tensor->outside_arena = whole->outside_arena;
    }
  self->share->outputs = own;
}

static void
forget_whole_tensors (Builder *self)
{
  hr_graph_begin_share (self->graph, self->share);
  for (guint id = 0; id < hr_graph_get_n_tensors (self->whole); id++)
    {
      HrTensor *tensor = hr_graph_edit_tensor (self->graph, id);

      g_array_append_val (self->whole_tensors, id);
      tensor->kind = tensor->kind == HR_TENSOR_INPUT ? HR_TENSOR_ACTIVATION : tensor->kind;
      tensor->gradient_of = NULL;
      tensor->outside_arena = FALSE;
    }
  g_array_set_size (self->spreads, self->whole_tensors->len);
}

HrGraph *
hr_sharding_dup_device_graph (HrSharding *sharding, guint device)
{
  HrGraph *graph = hr_graph_new_derived (sharding->graph);
  HrPool *pool = hr_graph_get_pool (graph);
  guint n_nodes = hr_graph_get_n_nodes (sharding->graph);
  const HrTrainingInfo *training = hr_graph_get_training (sharding->graph);
  HrTrainingInfo own_training = training != NULL ? *training : (HrTrainingInfo){ 0 };
  Builder self = { sharding,
                   sharding->graph,
                   graph,
                   pool,
                   hr_pool_new0 (pool, HrDeviceShare, 1),
                   hr_pool_new_array (pool, sizeof (guint)),
                   hr_pool_new_array (pool, sizeof (guint)),
                   hr_pool_new_array (pool, sizeof (HrSpread *)),
                   hr_pool_new0 (pool, Copy *, hr_graph_get_n_tensors (graph)),
                   hr_pool_new0 (pool, guint, n_nodes),
                   &(HrNode){ .module = "" } };

  *self.share = (HrDeviceShare){
    hr_pool_adopt (pool, hr_sharding_ref (sharding), (GDestroyNotify) hr_sharding_unref), device
  };
  forget_whole_tensors (&self);
  for (guint id = 0; id < n_nodes; id++)
    {
      self.cause = hr_graph_get_node (self.whole, id);
      if (training != NULL && id == training->first_loss)
        own_training.first_loss = hr_graph_get_n_nodes (graph);
      if (training != NULL && id == training->first_backward)
        own_training.first_backward = hr_graph_get_n_nodes (graph);
      if (hr_node_runs (self.cause))
        add_op (&self, self.cause);
      else
        self.nodes[id] = add_node (&self, self.cause)->id;
    }
  add_outputs (&self);

  own_training.n_gradients = 0;
  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    own_training.n_gradients += hr_graph_get_tensor (graph, id)->outside_arena;
  if (training != NULL)
    *hr_graph_begin_training (graph) = own_training;
  self.share->whole_nodes = (const guint *) self.whole_nodes->data;
  self.share->own_nodes = self.nodes;
  self.share->whole_tensors = (const guint *) self.whole_tensors->data;
  self.share->spreads = (const HrSpread *const *) self.spreads->data;
  hr_graph_finish (graph);
  return graph;
}

guint
hr_graph_get_whole_node (const HrGraph *graph, guint node)
{
  const HrDeviceShare *share = hr_graph_get_share (graph);

  return share != NULL && node != HR_NONE ? share->whole_nodes[node] : node;
}

guint
hr_graph_get_whole_tensor (const HrGraph *graph, guint tensor)
{
  const HrDeviceShare *share = hr_graph_get_share (graph);

  return share != NULL && tensor != HR_NONE ? share->whole_tensors[tensor] : tensor;
}

guint
hr_graph_find_own_node (const HrGraph *graph, guint whole_node)
{
  const HrDeviceShare *share = hr_graph_get_share (graph);

  return share != NULL && whole_node != HR_NONE ? share->own_nodes[whole_node] : whole_node;
}

gboolean
hr_node_runs_elsewhere (const HrNode *self, const HrGraph *graph)
{
  const HrDeviceShare *share = hr_graph_get_share (graph);

  return share != NULL && self->role == HR_NODE_DEAD &&
         share->sharding->operands[share->whole_nodes[self->original]] != NULL;
}
