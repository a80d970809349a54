#include "engine/train/hr-frozen.h"

gboolean
hr_tensor_is_learnable (const HrTensor *self)
{
  return self->kind == HR_TENSOR_WEIGHT && hr_dtype_is_float (self->dtype) &&
         hr_dtype_get_bits (self->dtype) >= 16 && self->shape.rank > 0;
}

static gboolean
is_within (const char *path, const char *name, char separator)
{
  return g_str_has_prefix (path, name) &&
         (path[strlen (name)] == '\0' || path[strlen (name)] == separator);
}

gboolean
hr_graph_mark_weights (const HrGraph *graph, const char *name, guint8 *marks)
{
  g_autofree guint8 *used = g_new0 (guint8, hr_graph_get_n_tensors (graph) + 1);
  guint n_nodes = hr_graph_get_training (graph) != NULL
                      ? hr_graph_get_training (graph)->first_backward
                      : hr_graph_get_n_nodes (graph);
  gboolean found = FALSE;

  /* A module's weights are those that its steps read, as they are or through what is derived from
   * them. */
  for (guint id = n_nodes; id-- > 0;)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      gboolean inside = is_within (node->module, name, '/');
      gboolean uses = inside && node->role == HR_NODE_DATA;

      found |= inside;
      for (guint i = 0; node->role != HR_NODE_DATA && i < node->n_outputs; i++)
        uses |= node->outputs[i] != HR_NONE && used[node->outputs[i]];
      for (guint i = 0; uses && i < node->n_inputs; i++)
        if (hr_node_reads (node, i))
          used[node->inputs[i]] = TRUE;
    }
  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);
      gboolean named = tensor->kind == HR_TENSOR_WEIGHT && is_within (tensor->name, name, '.');

      found |= named;
      marks[id] |= hr_tensor_is_learnable (tensor) && (named || used[id]);
    }
  return found;
}
