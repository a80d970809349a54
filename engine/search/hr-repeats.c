#include "engine/search/hr-repeats.h"

#include "engine/search/hr-regions.h"

static guint64
hash_operand (guint64 hash, const HrTensor *tensor, const HrOperandAxes *axes)
{
  hash = hr_hash_mix (hash, tensor->dtype);
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    {
      hash = hr_hash_mix (hash, (guint64) tensor->shape.dims[axis] << 8 |
                                    (axes != NULL ? (guint8) axes->factors[axis] : 0));
      if (axes != NULL && axes->windows != NULL)
        hash = hr_hash_mix (hr_hash_mix (hash, (guint64) axes->windows[axis].first),
                            (guint64) axes->windows[axis].last);
    }
  return hash;
}

guint64
hr_node_hash_kind (const HrGraph *graph, const HrNode *node)
{
  const HrAxisRule *rule = node->rule != NULL && !node->rule->regroups ? node->rule : NULL;
  guint64 hash = g_str_hash (node->op_type);

  for (guint i = 0; i < node->n_inputs; i++)
    if (hr_node_reads (node, i))
      hash = hash_operand (hash, hr_graph_get_tensor (graph, node->inputs[i]),
                           rule != NULL ? &rule->inputs[i] : NULL);
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE)
      hash = hash_operand (hash, hr_graph_get_tensor (graph, node->outputs[i]),
                           rule != NULL ? &rule->outputs[i] : NULL);
  for (guint i = 0; rule != NULL && i < rule->n_factors; i++)
    hash = hr_hash_mix (hash, rule->factors[i].kind);
  return hash;
}

/* The kinds of a region's data nodes, in order. NULL if the graph lacks its tensors. */
static GArray *
list_kinds (const HrGraph *graph, const HrRegion *region)
{
  const HrTensor *from = hr_graph_find_tensor (graph, region->from),
                 *to = hr_graph_find_tensor (graph, region->to);
  GArray *kinds;

  if (from == NULL || to == NULL || from->producer == HR_NONE || to->producer == HR_NONE)
    return NULL;
  kinds = g_array_new (FALSE, FALSE, sizeof (guint64));
  for (guint id = from->producer; id <= to->producer; id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      guint64 kind = node->role == HR_NODE_DATA ? hr_node_hash_kind (graph, node) : 0;

      if (kind != 0)
        g_array_append_val (kinds, kind);
    }
  return kinds;
}

gboolean
hr_region_is_repeat (HrGraph *graph, const HrRegion *a, const HrRegion *b)
{
  g_autoptr (GArray) ours =
      a->axis == b->axis && a->accumulate == b->accumulate ? list_kinds (graph, a) : NULL;
  g_autoptr (GArray) theirs = ours != NULL ? list_kinds (graph, b) : NULL;

  return theirs != NULL && ours->len == theirs->len && ours->len > 0 &&
         memcmp (ours->data, theirs->data, ours->len * sizeof (guint64)) == 0;
}

static void
region_clear (gpointer data)
{
  g_free (((HrRegion *) data)->from);
  g_free (((HrRegion *) data)->to);
}

/* The name of the output of @node that stands where @like does among its own producer's. */
static char *
dup_counterpart (const HrGraph *graph, guint id, const char *like)
{
  const HrTensor *model = hr_graph_find_tensor (graph, like);
  const HrNode *node = hr_graph_get_node (graph, id),
               *other = hr_graph_get_node (graph, model->producer);
  guint output = HR_NONE;

  for (guint i = node->n_outputs; i-- > 0;)
    if (node->outputs[i] != HR_NONE &&
        (output == HR_NONE || (i < other->n_outputs && other->outputs[i] == model->id)))
      output = i;
  return g_strdup (hr_graph_get_tensor (graph, node->outputs[output])->name);
}

GArray *
hr_region_find_repeats (HrGraph *graph, const HrRegion *region)
{
  GArray *repeats = g_array_new (FALSE, FALSE, sizeof (HrRegion));
  g_autoptr (GArray) wanted = list_kinds (graph, region);
  g_autofree guint64 *kinds = g_new (guint64, hr_graph_get_n_nodes (graph) + 1);
  g_autofree guint *ids = g_new (guint, hr_graph_get_n_nodes (graph) + 1);
  guint count = 0, first, last;

  g_array_set_clear_func (repeats, region_clear);
  if (wanted == NULL || wanted->len == 0)
    return repeats;
  first = hr_graph_find_tensor (graph, region->from)->producer;
  last = hr_graph_find_tensor (graph, region->to)->producer;
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    if (hr_graph_get_node (graph, id)->role == HR_NODE_DATA)
      {
        kinds[count] = hr_node_hash_kind (graph, hr_graph_get_node (graph, id));
        ids[count++] = id;
      }

  for (guint at = 0; at + wanted->len <= count; at++)
    {
      HrRegion repeat = *region;
      guint end = at + wanted->len - 1;

      if ((ids[at] <= last && ids[end] >= first) ||
          memcmp (kinds + at, wanted->data, wanted->len * sizeof (guint64)) != 0)
        continue;
      repeat.from = dup_counterpart (graph, ids[at], region->from);
      repeat.to = dup_counterpart (graph, ids[end], region->to);
      g_array_append_val (repeats, repeat);
      at = end;
    }
  return repeats;
}
