#include "engine/search/hr-passes-over.h"

#include "engine/chunk/hr-recompute.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

typedef enum
{
  ROLE_NONE,
  ROLE_PICTURE,
  ROLE_ROWS, /* a statistic of each row of one */
  ROLE_STATISTIC,
} Role;

static gboolean
is_flat (const HrTensor *tensor)
{
  return hr_shape_get_product (&tensor->shape, 2, tensor->shape.rank) == 1;
}

/* The largest picture that the node reads, or NULL. */
static const HrTensor *
find_picture (const HrGraph *graph, const HrNode *node, const guint8 *roles)
{
  const HrTensor *largest = NULL;

  for (guint i = 0; i < node->n_inputs; i++)
    if (hr_node_reads (node, i) && roles[node->inputs[i]] == ROLE_PICTURE &&
        (largest == NULL ||
         hr_tensor_get_bytes (hr_node_get_input (graph, node, i)) > hr_tensor_get_bytes (largest)))
      largest = hr_node_get_input (graph, node, i);
  return largest;
}

static Role
find_role (const HrGraph *graph, const HrNode *node, const HrTensor *made, const guint8 *roles)
{
  if (find_picture (graph, node, roles) == NULL || made->shape.rank < 3)
    return node->def->op_class == HR_OP_CLASS_CONV ? ROLE_PICTURE : ROLE_STATISTIC;
  if (node->def->op_class != HR_OP_CLASS_REDUCE || made->shape.dims[made->shape.rank - 1] > 1)
    return ROLE_PICTURE;
  return is_flat (made) ? ROLE_STATISTIC : ROLE_ROWS;
}

/* Whether the node applies a statistic of the whole picture. */
static gboolean
waits_for_pass (const HrGraph *graph, const HrNode *node, const guint8 *roles)
{
  for (guint i = 0; i < node->n_inputs && node->def->op_class == HR_OP_CLASS_MAP; i++)
    if (hr_node_reads (node, i) && roles[node->inputs[i]] == ROLE_STATISTIC &&
        hr_node_get_input (graph, node, i)->shape.rank >= 3 &&
        is_flat (hr_node_get_input (graph, node, i)))
      return TRUE;
  return FALSE;
}

static guint
rebuild_between (HrPlan *plan, const HrGraph *graph, const guint8 *roles, guint first, guint end)
{
  guint count = 0;

  for (guint id = first; id < end; id++)
    {
      const HrTensor *tensor = hr_node_get_output (graph, hr_graph_get_node (graph, id), 0);

      if (tensor == NULL || (roles[tensor->id] != ROLE_PICTURE && roles[tensor->id] != ROLE_ROWS) ||
          !hr_rebuild_check (graph, tensor, NULL))
        continue;
      hr_plan_set_rebuilt (plan, tensor->name, TRUE);
      count++;
    }
  return count;
}

/* Only a waist is kept: a picture that is the only one alive. */
gboolean
hr_plan_rebuild_for_passes (HrPlan *plan, const HrGraph *graph, guint64 bytes)
{
  guint n_nodes = hr_graph_get_n_nodes (graph), n_rebuilt = 0, reach = 0;
  g_autofree guint8 *roles = g_new0 (guint8, hr_graph_get_n_tensors (graph) + 1);
  const HrTensor *kept = NULL;
  gboolean overwrites = plan->runtime == HR_RUNTIME_ENGINE; /* by strips that carry their rows */
  guint64 awaited = 0; /* the largest picture since then that waits for a pass */

  for (guint id = 0; id < n_nodes; id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      const HrTensor *made =
          node->role == HR_NODE_DATA ? hr_node_get_output (graph, node, 0) : NULL;
      const HrTensor *read = made != NULL ? find_picture (graph, node, roles) : NULL;
      gboolean is_waist = reach <= id;
      guint64 ends;

      if (made == NULL || !made->from_inputs ||
          (roles[made->id] = find_role (graph, node, made, roles)) != ROLE_PICTURE)
        continue;
      if (read != NULL && read != kept && kept != NULL && waits_for_pass (graph, node, roles) &&
          hr_graph_get_node (graph, read->producer)->def->view == NULL)
        awaited = MAX (awaited, hr_tensor_get_bytes (read));
      reach = MAX (reach, made->n_readers > 0 ? made->readers[made->n_readers - 1] : 0);
      ends = hr_tensor_get_bytes (made) +
             (kept != NULL && !(overwrites && hr_shape_equal (&kept->shape, &made->shape))
                  ? hr_tensor_get_bytes (kept)
                  : 0);
      if (!is_waist || (!made->is_output && kept != NULL &&
                        (ends > bytes || node->def->op_class == HR_OP_CLASS_MOVE ||
                         (read != NULL && node->def->op_class != HR_OP_CLASS_CONV &&
                          hr_tensor_get_bytes (made) > hr_tensor_get_bytes (read)))))
        continue;
      if (awaited > 0 && ends + awaited > bytes)
        n_rebuilt += rebuild_between (plan, graph, roles, kept->producer + 1, id);
      kept = made;
      awaited = 0;
    }
  return n_rebuilt > 0;
}
