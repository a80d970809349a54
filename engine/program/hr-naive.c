/* The reference count: the file's order, and a buffer for every tensor that depends on the inputs.
 */
#include "engine/program/hr-program-private.h"

#include "engine/program/hr-cost.h"
#include "engine/program/hr-pack.h"

static guint64
add_tensor (HrProgram *self, guint id)
{
  guint64 bytes = hr_program_get_tensor_bytes (self, id);

  hr_program_add_buffer (self, bytes, id, &hr_graph_get_tensor (self->graph, id)->shape);
  self->tensor_stays[id] = self->stays->len - 1;
  return bytes;
}

static void
add_node (HrProgram *self, const HrNode *node)
{
  HrStep step = { HR_STEP_OP, node->id, HR_NONE,
                  .backward = hr_node_is_backward (node, self->graph) };
  HrWork work = { node->def->op_class, node->flops };
  gboolean counts = FALSE;

  for (guint i = 0; i < node->n_outputs; i++)
    counts |= node->outputs[i] != HR_NONE &&
              hr_graph_get_tensor (self->graph, node->outputs[i])->from_inputs;
  if (!counts)
    return;

  for (guint i = 0; i < node->n_inputs + node->n_outputs; i++)
    {
      gboolean is_output = i >= node->n_inputs;
      guint id = is_output ? node->outputs[i - node->n_inputs] : node->inputs[i];

      if (id == HR_NONE)
        continue;
      if (is_output)
        step.output_bytes += add_tensor (self, id);
      else if (self->tensor_stays[id] != HR_NONE)
        hr_program_extend_stay (self, self->tensor_stays[id], self->steps->len, HR_ALIVE_READ,
                                node->id, id);
      if (!is_output && self->tensor_stays[id] != HR_NONE)
        hr_program_note_read (self, self->tensor_stays[id], node, FALSE);
      hr_work_add_operand (
          &work, &self->calibration,
          (double) hr_shape_get_count (&hr_graph_get_tensor (self->graph, id)->shape),
          (double) hr_program_get_tensor_bytes (self, id), is_output);
    }
  if (node->role == HR_NODE_DATA)
    step.seconds = hr_cost_get_seconds (&self->calibration, &work, self->target.threads);
  g_array_append_val (self->steps, step);
}

static void
pack (HrProgram *self)
{
  HrBuffer *buffers = (HrBuffer *) self->buffers->data;
  g_autofree HrPackItem *items = g_new (HrPackItem, self->buffers->len + 1);

  for (guint i = 0; i < self->buffers->len; i++)
    items[i] = (HrPackItem){ buffers[i].bytes, buffers[i].first_step, buffers[i].last_step };
  self->arena_bytes =
      hr_pack (items, self->buffers->len, self->target.alignment, self->target.max_allocation);
  for (guint i = 0; i < self->buffers->len; i++)
    buffers[i].offset = items[i].offset;
}

void
hr_program_compile_naive (HrProgram *self, gboolean with_dead_nodes)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  guint n_inputs, n_outputs;
  const guint *inputs = hr_graph_get_inputs (self->graph, &n_inputs);
  const guint *outputs = hr_graph_get_outputs (self->graph, &n_outputs);

  self->weight_bytes = hr_program_view_weights (
      self, self->graph, hr_pool_new0 (pool, HrView *, hr_graph_get_n_tensors (self->graph)), pool);
  for (guint i = 0; i < n_inputs; i++)
    add_tensor (self, inputs[i]);
  for (guint id = 0; id < hr_graph_get_n_nodes (self->graph); id++)
    if (with_dead_nodes || hr_graph_get_node (self->graph, id)->role != HR_NODE_DEAD)
      add_node (self, hr_graph_get_node (self->graph, id));
  for (guint i = 0; i < n_outputs; i++)
    if (self->tensor_stays[outputs[i]] != HR_NONE)
      hr_program_extend_stay (self, self->tensor_stays[outputs[i]], MAX (self->steps->len, 1) - 1,
                              HR_ALIVE_OUTPUT, HR_NONE, outputs[i]);
  hr_program_move_gradients_out (self);
  pack (self);
}
