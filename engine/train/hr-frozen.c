#include "engine/train/hr-frozen.h"

#include "engine/plan/hr-plan.h"

static gboolean
is_parameter (const HrTensor *self)
{
  return self->learning == HR_LEARNING_TRAINED || self->learning == HR_LEARNING_FROZEN;
}

static gboolean
is_within (const char *path, const char *name, char separator, gboolean is_pattern)
{
  if (is_pattern)
    return hr_name_matches (name, path);
  return g_str_has_prefix (path, name) &&
         (path[strlen (name)] == '\0' || path[strlen (name)] == separator);
}

void
hr_graph_mark_weights_of (const HrGraph *graph, const guint *nodes, guint n_nodes, guint8 *marks)
{
  g_autofree guint8 *seen = g_new0 (guint8, hr_graph_get_n_nodes (graph) + 1);
  g_autoptr (GArray) queue = g_array_new (FALSE, FALSE, sizeof (guint));

  g_array_append_vals (queue, nodes, n_nodes);
  for (guint at = 0; at < queue->len; at++)
    {
      const HrNode *node = hr_graph_get_node (graph, g_array_index (queue, guint, at));

      for (guint i = 0; i < node->n_inputs; i++)
        {
          const HrTensor *input =
              hr_node_reads (node, i) ? hr_graph_get_tensor (graph, node->inputs[i]) : NULL;

          if (input == NULL || hr_tensor_is_transient (input))
            continue;
          marks[input->id] |= (guint8) is_parameter (input);
          if (input->producer == HR_NONE || seen[input->producer])
            continue;
          seen[input->producer] = TRUE;
          g_array_append_val (queue, input->producer);
        }
    }
}

gboolean
hr_graph_mark_weights (const HrGraph *graph, const char *name, guint8 *marks)
{
  g_autoptr (GArray) steps = g_array_new (FALSE, FALSE, sizeof (guint));
  gboolean found = FALSE,
           is_pattern = strchr (name, '*') != NULL && hr_graph_find_tensor (graph, name) == NULL;

  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      if (!is_within (node->module, name, '/', is_pattern))
        continue;
      found = TRUE;
      if (node->role == HR_NODE_DATA && !hr_node_is_backward (node, graph))
        g_array_append_val (steps, id);
    }
  hr_graph_mark_weights_of (graph, (const guint *) steps->data, steps->len, marks);
  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);
      gboolean named =
          tensor->kind == HR_TENSOR_WEIGHT && is_within (tensor->name, name, '.', is_pattern);

      found |= named;
      marks[id] |= named && is_parameter (tensor);
    }
  return found;
}
