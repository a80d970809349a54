#include "engine/bind/hr-streaming.h"

#include "engine/graph/hr-graph-builder.h"
#include "engine/rules/hr-lowering.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-rule-builder.h"

/* Smaller weights stay. */
#define LEAST_STREAMED_BYTES (64 << 10)

typedef struct
{
  const HrGraph *whole;
  HrGraph *graph;
  guint8 *is_due; /* by tensor: it is streamed, and no node makes it yet */
  HrFileRead *last;
} Streamer;

static void
read_lower (HrLowering *lowering)
{
  if (lowering->read != NULL)
    lowering->read (lowering);
}

static void
look_up_axes (HrRuleBuilder *rule)
{
  int rank = hr_rule_input_shape (rule, 1)->rank;

  hr_rule_add_outputs (rule, hr_axis_range (rank, HR_MAX_RANK), NULL);
  for (int axis = 0; axis < rank; axis++)
    hr_rule_set_input (rule, 1, axis, axis);
}

static const HrOpDef read_op = {
  .name = "Read", .op_class = HR_OP_CLASS_MOVE, .flags = HR_OP_READS_FILE, .lower = read_lower
};
static const HrOpDef look_up_op = { .name = "Gather",
                                    .op_class = HR_OP_CLASS_MOVE,
                                    .flags = HR_OP_READS_FILE,
                                    .axes = look_up_axes,
                                    .lower = read_lower,
                                    .needs = { [1] = HR_NEED_INDEX } };

static gboolean
can_stream (const HrTensor *tensor)
{
  return tensor->kind == HR_TENSOR_WEIGHT && tensor->stored != NULL && tensor->value == NULL &&
         !tensor->is_marked && hr_stored_is_raw (tensor->stored) &&
         hr_tensor_get_bytes (tensor) >= LEAST_STREAMED_BYTES;
}

static HrFileRead *
new_reading (Streamer *self, const HrTensor *weight)
{
  return hr_pool_dup (hr_graph_get_pool (self->graph), &(HrFileRead){ weight }, 1,
                      sizeof (HrFileRead));
}

static void
add_read (Streamer *self, const HrTensor *weight, const HrNode *reader)
{
  HrFileRead *reading = new_reading (self, weight);

  if (self->last != NULL)
    self->last->next = weight->stored;
  self->last = reading;
  hr_graph_add_node (self->graph, &(HrNode){ .name = weight->name,
                                             .op_type = read_op.name,
                                             .module = reader->module,
                                             .def = &read_op,
                                             .entry = &read_op,
                                             .opset = reader->opset,
                                             .source = reader->source,
                                             .expanded = TRUE,
                                             .n_outputs = 1,
                                             .outputs = &weight->id,
                                             .params = reading,
                                             .forward = reader->forward });
}

static void
mark_streamed (Streamer *self, guint id)
{
  HrTensor *tensor = hr_graph_edit_tensor (self->graph, id);

  self->is_due[id] = FALSE;
  tensor->kind = HR_TENSOR_ACTIVATION;
  tensor->is_streamed = TRUE;
}

/* Adds a node as a step, after those that bring what it reads. */
static void
add_step (Streamer *self, const HrNode *node, const HrNode *reader)
{
  HrNode *added;

  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *input = hr_node_get_input (self->whole, node, i);

      if (!hr_node_reads (node, i) || !self->is_due[input->id])
        continue;
      if (input->kind == HR_TENSOR_DERIVED)
        add_step (self, hr_graph_get_node (self->whole, input->producer), reader);
      else
        {
          add_read (self, input, reader);
          mark_streamed (self, input->id);
        }
    }
  added = hr_graph_add_node (self->graph, node);
  added->role = HR_NODE_DATA;
  added->module = reader->module;
  for (guint i = 0; i < node->n_outputs && node != reader; i++)
    if (node->outputs[i] != HR_NONE)
      mark_streamed (self, node->outputs[i]);
}

static gboolean
is_look_up (const HrGraph *graph, const HrNode *node)
{
  return node->def == hr_op_find ("", "Gather") && hr_node_get_int (node, "axis", 0) == 0 &&
         can_stream (hr_node_get_input (graph, node, 0)) && hr_node_reads (node, 1) &&
         hr_node_get_input (graph, node, 1)->from_inputs &&
         hr_tensor_get_bytes (hr_node_get_output (graph, node, 0)) <=
             2 * hr_tensor_get_bytes (hr_node_get_input (graph, node, 0));
}

/* Its table is a tensor apart, which nothing reads: another op may need the whole of it. */
static void
add_look_up (Streamer *self, const HrNode *model)
{
  HrPool *pool = hr_graph_get_pool (self->graph);
  const HrTensor *weight = hr_node_get_input (self->whole, model, 0);
  HrTensor *table = hr_graph_add_tensor (self->graph, weight->name);
  const guint inputs[] = { table->id, model->inputs[1] };
  HrNode *node = hr_graph_add_node (self->graph, model);

  *table = *weight;
  table->id = inputs[0];
  table->is_output = FALSE;
  node->inputs = hr_pool_dup (pool, inputs, 2, sizeof (guint));
  node->def = &look_up_op;
  node->shape_inputs = 1;
  node->params = new_reading (self, weight);
  node->rule = hr_rule_build (self->graph, node, pool);
}

/* Says whether the node derives from a weight that is streamed. */
static gboolean
defer (Streamer *self, const HrNode *node)
{
  gboolean is_due = FALSE;

  for (guint i = 0; i < node->n_inputs; i++)
    is_due |= hr_node_reads (node, i) && (self->is_due[node->inputs[i]] ||
                                          hr_node_get_input (self->graph, node, i)->is_streamed);
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE)
      self->is_due[node->outputs[i]] = (guint8) is_due;
  return is_due;
}

HrGraph *
hr_graph_stream (HrGraph *whole)
{
  guint n_tensors = hr_graph_get_n_tensors (whole);
  g_autofree guint8 *is_due = g_new0 (guint8, n_tensors + 1);
  Streamer self = { whole, hr_graph_new_derived (whole), is_due };

  for (guint id = 0; id < n_tensors; id++)
    is_due[id] =
        can_stream (hr_graph_get_tensor (whole, id)) && !hr_graph_get_tensor (whole, id)->is_output;
  for (guint id = 0; id < hr_graph_get_n_nodes (whole); id++)
    {
      const HrNode *node = hr_graph_get_node (whole, id);

      if (node->role == HR_NODE_DATA && is_look_up (whole, node))
        add_look_up (&self, node);
      else if (node->role == HR_NODE_DATA)
        add_step (&self, node, node);
      else if (node->role != HR_NODE_WEIGHTS || !defer (&self, node))
        hr_graph_add_node (self.graph, node);
    }
  /* Those that are left are outputs, or lead to one. */
  for (guint id = 0; id < n_tensors; id++)
    if (is_due[id] && hr_graph_get_tensor (whole, id)->kind == HR_TENSOR_DERIVED)
      {
        HrNode maker = *hr_graph_get_node (whole, hr_graph_get_tensor (whole, id)->producer);

        add_step (&self, hr_graph_get_node (whole, maker.id), &maker);
      }
  hr_graph_finish (self.graph);
  return self.graph;
}

guint64
hr_graph_count_streamed_bytes (const HrGraph *graph)
{
  g_autoptr (GHashTable) counted = g_hash_table_new (NULL, NULL);
  guint64 bytes = 0;

  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      const HrFileRead *reading = node->def->flags & HR_OP_READS_FILE ? node->params : NULL;

      if (reading != NULL && g_hash_table_add (counted, (gpointer) reading->weight))
        bytes += hr_tensor_get_bytes (reading->weight);
    }
  return bytes;
}
