#include "engine/search/hr-marks.h"

#include "engine/base/hr-error.h"
#include "engine/chunk/hr-recompute.h"
#include "engine/rules/hr-op.h"

guint
hr_node_get_first_output (const HrNode *self)
{
  guint output = 0;

  while (self->outputs[output] == HR_NONE)
    output++;
  return output;
}

const char *
hr_node_get_plan_name (const HrNode *self, const HrGraph *graph)
{
  return hr_graph_get_tensor (graph, self->outputs[hr_node_get_first_output (self)])->name;
}

static gboolean
can_end_range (const HrNode *node)
{
  return node->role == HR_NODE_DATA && !(node->def->flags & HR_OP_EXCHANGE);
}

guint
hr_graph_skip_exchanges (const HrGraph *graph, guint first, guint last)
{
  while (first < last && !can_end_range (hr_graph_get_node (graph, first)))
    first++;
  return first;
}

void
hr_plan_add_range (HrPlan *plan, const HrGraph *graph, guint first, guint last, gboolean pinned)
{
  first = hr_graph_skip_exchanges (graph, first, last);
  if (!can_end_range (hr_graph_get_node (graph, first)))
    return;
  while (!can_end_range (hr_graph_get_node (graph, last)))
    last--;
  hr_plan_add_recompute (
      plan, &(HrRecompute){
                (char *) hr_node_get_plan_name (hr_graph_get_node (graph, first), graph),
                (char *) hr_node_get_plan_name (hr_graph_get_node (graph, last), graph), pinned });
}

/* Adds a range for each run of steps with one label. @labels are by node, and 0 is none. */
static guint
add_runs (HrPlan *plan, const HrGraph *graph, const guint *labels)
{
  guint end = hr_graph_get_training (graph)->first_backward, before = plan->recomputed->len;
  guint first = HR_NONE, last = 0;

  for (guint id = 0; id <= end; id++)
    {
      if (id < end && hr_graph_get_node (graph, id)->role != HR_NODE_DATA)
        continue;
      if (first != HR_NONE && (id == end || labels[id] != labels[first]))
        {
          hr_plan_add_range (plan, graph, first, last, TRUE);
          first = HR_NONE;
        }
      if (first == HR_NONE && id < end && labels[id] != 0)
        first = id;
      last = id;
    }
  return plan->recomputed->len - before;
}

gboolean
hr_recompute_holds_any (const HrRecompute *range, const HrGraph *graph, const guint *nodes,
                        guint n_nodes)
{
  guint first, last;

  if (!hr_graph_find_range (graph, range->from, range->to, &first, &last, NULL))
    return FALSE;
  for (guint i = 0; i < n_nodes; i++)
    if (nodes[i] >= first && nodes[i] <= last &&
        hr_graph_get_node (graph, nodes[i])->role == HR_NODE_DATA)
      return TRUE;
  return FALSE;
}

gboolean
hr_plan_recomputes (const HrPlan *plan, const HrGraph *graph, const guint *nodes, guint n_nodes)
{
  for (guint i = 0; i < plan->recomputed->len; i++)
    if (hr_recompute_holds_any (hr_plan_get_recompute (plan, i), graph, nodes, n_nodes))
      return TRUE;
  return FALSE;
}

guint
hr_plan_set_recomputed (HrPlan *plan, const HrGraph *graph, const guint *nodes, guint n_nodes,
                        gboolean recomputed)
{
  g_autofree guint *labels = g_new0 (guint, hr_graph_get_n_nodes (graph) + 1);
  guint before = plan->recomputed->len;

  for (guint i = 0; i < n_nodes; i++)
    labels[nodes[i]] = 1;
  if (recomputed)
    return hr_graph_get_training (graph) != NULL ? add_runs (plan, graph, labels) : 0;
  for (guint i = before; i-- > 0;)
    if (hr_recompute_holds_any (hr_plan_get_recompute (plan, i), graph, nodes, n_nodes))
      g_array_remove_index (plan->recomputed, i);
  return before - plan->recomputed->len;
}

static guint
add_modules (HrPlan *plan, const HrGraph *graph, const char *pattern)
{
  g_autofree guint *labels = g_new0 (guint, hr_graph_get_n_nodes (graph) + 1);
  g_autoptr (GHashTable) numbers = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GPatternSpec) spec = g_pattern_spec_new (pattern);
  guint depth = 1;

  for (const char *at = pattern; *at != '\0'; at++)
    depth += *at == '/';
  for (guint id = 0; id < hr_graph_get_training (graph)->first_loss; id++)
    {
      const char *module = hr_graph_get_node (graph, id)->module, *end = module;
      g_autofree char *start = NULL;

      for (guint level = 0; *end != '\0' && (level += *end == '/') < depth;)
        end++;
      start = g_strndup (module, (gsize) (end - module));
      if (!g_pattern_spec_match_string (spec, start))
        continue;
      if (!g_hash_table_contains (numbers, start))
        g_hash_table_insert (numbers, g_strdup (start),
                             GUINT_TO_POINTER (g_hash_table_size (numbers) + 1));
      labels[id] = GPOINTER_TO_UINT (g_hash_table_lookup (numbers, start));
    }
  return add_runs (plan, graph, labels);
}

gboolean
hr_plan_recompute_named (HrPlan *plan, const HrGraph *graph, const char *name, GError **error)
{
  g_autofree char *from = g_strdup (name);
  const char *to = name;
  guint first, last;

  if (hr_graph_get_training (graph) == NULL)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("Only training has a backward pass to recompute “%s” in"), name);
  /* A name may hold dots of its own. */
  for (const char *dots = name;
       hr_graph_find_tensor (graph, to) == NULL || hr_graph_find_tensor (graph, from) == NULL;
       dots++)
    {
      dots = strstr (dots, "..");
      if (dots == NULL)
        return add_modules (plan, graph, name) > 0 ||
               hr_fail (error, HR_ERROR_INVALID,
                        _ ("The model has no tensor, range or module “%s” to recompute"), name);
      g_free (from);
      from = g_strndup (name, (gsize) (dots - name));
      to = dots + 2;
    }
  if (!hr_graph_find_range (graph, from, to, &first, &last, error))
    return FALSE;
  hr_plan_add_range (plan, graph, first, last, TRUE);
  return TRUE;
}
