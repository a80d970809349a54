/* Tensors outside the arena: weights, constants, and what is derived from them. */
#include "engine/program/hr-program-private.h"

#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

gboolean
hr_node_make_views (const HrGraph *graph, const HrNode *node, const HrView *input, HrView *outputs)
{
  if (node->def->view == NULL || !hr_view_is_present (input))
    return FALSE;
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE && !node->def->view (graph, node, i, input, &outputs[i]))
      return FALSE;
  return TRUE;
}

gboolean
hr_node_make_whole_views (const HrGraph *graph, const HrNode *node, const HrView *input,
                          HrView *outputs)
{
  for (guint i = 0; i < node->n_outputs; i++)
    {
      const HrTensor *tensor = hr_node_get_output (graph, node, i);

      if (tensor != NULL)
        hr_view_init (&outputs[i], NULL, 0, tensor->dtype, &tensor->shape);
    }
  return node->n_inputs > 0 && input != NULL && hr_node_make_views (graph, node, input, outputs);
}

static HrView *
view_whole (const HrTensor *tensor, HrPool *pool)
{
  HrView *view = hr_pool_new0 (pool, HrView, 1);

  hr_view_init (view, NULL, 0, tensor->dtype, &tensor->shape);
  return view;
}

static guint64
view_stored (const HrProgram *self, const HrTensor *tensor, HrView **views, HrPool *pool)
{
  if (views[tensor->id] != NULL || hr_tensor_is_transient (tensor))
    return 0;
  views[tensor->id] = view_whole (tensor, pool);
  return tensor->kind == HR_TENSOR_WEIGHT
             ? hr_program_count_bytes (self, tensor->dtype, hr_shape_get_count (&tensor->shape))
             : 0;
}

static guint64
view_derived (const HrProgram *self, const HrGraph *graph, const HrNode *node, HrView **views,
              HrPool *pool)
{
  HrView *outputs = hr_pool_new0 (pool, HrView, node->n_outputs);
  guint64 bytes = 0;
  const HrView *input =
      node->n_inputs > 0 && hr_node_reads (node, 0) ? views[node->inputs[0]] : NULL;
  gboolean are_views = hr_node_make_whole_views (graph, node, input, outputs);

  for (guint i = 0; i < node->n_outputs; i++)
    {
      if (node->outputs[i] == HR_NONE)
        continue;
      views[node->outputs[i]] =
          are_views ? &outputs[i]
                    : view_whole (hr_graph_get_tensor (graph, node->outputs[i]), pool);
      if (!are_views)
        bytes +=
            hr_program_count_bytes (self, outputs[i].dtype, hr_shape_get_count (&outputs[i].shape));
    }
  return bytes;
}

guint64
hr_program_view_weights (const HrProgram *self, const HrGraph *graph, HrView **views, HrPool *pool)
{
  guint n_outputs;
  const guint *outputs = hr_graph_get_outputs (graph, &n_outputs);
  guint64 bytes = 0;

  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      if (node->role != HR_NODE_DATA && node->role != HR_NODE_WEIGHTS)
        continue;
      for (guint i = 0; i < node->n_inputs; i++)
        if (hr_node_reads (node, i))
          bytes += view_stored (self, hr_graph_get_tensor (graph, node->inputs[i]), views, pool);
      if (node->role == HR_NODE_WEIGHTS)
        bytes += view_derived (self, graph, node, views, pool);
    }
  for (guint i = 0; i < n_outputs; i++)
    bytes += view_stored (self, hr_graph_get_tensor (graph, outputs[i]), views, pool);
  return bytes;
}
