#include "engine/passes/hr-rebuild.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/graph/hr-graph-builder.h"
#include "engine/passes/hr-names.h"
#include "engine/train/hr-backward.h"

/* Copies allowed for each node of the graph, and for any graph. */
#define COPIES_PER_NODE 8
#define SPARE_COPIES 10000

typedef struct
{
  const HrGraph *base;
  HrGraph *graph;
  guint8 *rebuilt; /* by node */
  guint *reader;   /* by node: one more than the reader that it was last copied for */
  guint *copy;     /* by node: the output of that copy */
  GArray *chain;
} Rebuilder;

gboolean
hr_rebuild_check (const HrGraph *graph, const HrTensor *tensor, GError **error)
{
  const HrNode *node;

  if (tensor->kind != HR_TENSOR_ACTIVATION || tensor->producer == HR_NONE ||
      hr_graph_get_node (graph, tensor->producer)->role != HR_NODE_DATA)
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                    _ ("“%s” cannot be rebuilt, since no step of the program computes it."),
                    tensor->name);
  if (hr_node_is_backward (hr_graph_get_node (graph, tensor->producer), graph))
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                    _ ("“%s” cannot be rebuilt, since it belongs to the backward pass."),
                    tensor->name);
  if (tensor->is_output)
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                    _ ("“%s” cannot be rebuilt, since it is an output."), tensor->name);
  node = hr_graph_get_node (graph, tensor->producer);
  if (node->n_outputs != 1)
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                    _ ("“%s” cannot be rebuilt, since %s makes several tensors at once."),
                    tensor->name, node->op_type);
  if (node->rule == NULL)
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                    _ ("“%s” cannot be rebuilt, since %s is never computed in chunks."),
                    tensor->name, node->op_type);
  return TRUE;
}

/* The rebuilt node that makes input @index, or HR_NONE. */
static guint
get_rebuilt_producer (const Rebuilder *self, const HrNode *node, guint index)
{
  guint producer = hr_node_reads (node, index)
                       ? hr_graph_get_tensor (self->base, node->inputs[index])->producer
                       : HR_NONE;

  return producer != HR_NONE && self->rebuilt[producer] ? producer : HR_NONE;
}

/* Lists the rebuilt nodes behind @reader, in order. */
static void
find_chain (Rebuilder *self, const HrNode *reader)
{
  g_array_set_size (self->chain, 0);
  for (guint at = 0; at <= self->chain->len; at++)
    {
      const HrNode *node =
          at == 0 ? reader
                  : hr_graph_get_node (self->base, g_array_index (self->chain, guint, at - 1));

      for (guint i = 0; i < node->n_inputs; i++)
        {
          guint producer = get_rebuilt_producer (self, node, i);

          if (producer == HR_NONE || self->reader[producer] == reader->id + 1)
            continue;
          self->reader[producer] = reader->id + 1;
          g_array_append_val (self->chain, producer);
        }
    }
  g_array_sort (self->chain, hr_compare_ids);
}

static HrNode *
add_node (Rebuilder *self, const HrNode *original, guint position)
{
  HrNode *node = hr_graph_add_node (self->graph);
  guint id = node->id;
  guint *inputs;

  *node = *original;
  node->id = id;
  node->position = position;
  if (self->chain->len == 0)
    return node;

  inputs = hr_pool_dup (hr_graph_get_pool (self->graph), original->inputs, original->n_inputs,
                        sizeof (guint));
  for (guint i = 0; i < original->n_inputs; i++)
    {
      guint producer = get_rebuilt_producer (self, original, i);

      if (producer != HR_NONE)
        inputs[i] = self->copy[producer];
    }
  node->inputs = inputs;
  return node;
}

static void
add_copy (Rebuilder *self, const HrNode *original, guint reader)
{
  const HrTensor *output = hr_graph_get_tensor (self->base, original->outputs[0]);
  HrTensor *tensor = hr_graph_add_tensor (self->graph, output->name);
  HrNode *node = add_node (self, original, reader);

  self->copy[original->id] = tensor->id;
  *tensor = *output;
  tensor->id = self->copy[original->id];
  node->outputs = &tensor->id;
}

HrGraph *
hr_rebuild (HrGraph *graph, const GPtrArray *names, GError **error)
{
  guint n_nodes = hr_graph_get_n_nodes (graph);
  g_autofree guint8 *rebuilt = g_new0 (guint8, n_nodes + 1);
  g_autofree guint *scratch = g_new0 (guint, 2 * (gsize) n_nodes + 1);
  g_autoptr (GArray) chain = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autoptr (HrGraph) result = NULL;
  Rebuilder self = { graph, NULL, rebuilt, scratch, scratch + n_nodes, chain };
  gboolean any = FALSE;

  for (guint i = 0; i < names->len; i++)
    {
      const HrTensor *tensor = hr_graph_find_tensor (graph, names->pdata[i]);

      if (hr_graph_lacks_gradient (graph, names->pdata[i]) ||
          hr_graph_skips_tensor (graph, names->pdata[i]))
        continue;
      if (tensor == NULL)
        {
          hr_fail (error, HR_ERROR_ILLEGAL_REGION, _ ("The model has no tensor “%s” to rebuild."),
                   (const char *) names->pdata[i]);
          return NULL;
        }
      if (hr_rebuild_check (graph, tensor, NULL))
        any = rebuilt[tensor->producer] = TRUE;
    }
  if (!any)
    return hr_graph_ref (graph);

  self.graph = result = hr_graph_new_derived (graph);
  for (guint id = 0; id < n_nodes; id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      if (hr_should_stop (error))
        return NULL;
      if (rebuilt[id])
        continue;
      g_array_set_size (chain, 0);
      if (node->role == HR_NODE_DATA)
        find_chain (&self, node);
      for (guint i = 0; i < chain->len; i++)
        add_copy (&self, hr_graph_get_node (graph, g_array_index (chain, guint, i)), id);
      add_node (&self, node, id);

      if (hr_graph_get_n_nodes (result) > COPIES_PER_NODE * n_nodes + SPARE_COPIES)
        {
          hr_fail (error, HR_ERROR_LIMIT,
                   _ ("Rebuilding these tensors for each of their readers would repeat too much of "
                      "the model."));
          return NULL;
        }
    }
  hr_graph_finish (result);
  return g_steal_pointer (&result);
}
