#include "engine/bind/hr-rewrite.h"

const char *
hr_rewriter_take_name (HrRewriter *self, const char *stem, const char *ending)
{
  g_autoptr (GString) name = g_string_new (stem);
  char *kept;

  g_string_append (name, ending);
  while (hr_graph_find_tensor (self->whole, name->str) != NULL ||
         g_hash_table_contains (self->added, name->str))
    g_string_append_c (name, '_');
  kept = hr_pool_strdup (self->pool, name->str);
  g_hash_table_add (self->added, kept);
  return kept;
}

HrAttr
hr_rewriter_make_list (HrRewriter *self, const char *name, const gint64 *values, guint count)
{
  return (HrAttr){ name, HR_ATTR_INTS, count,
                   .ints = hr_pool_dup (self->pool, values, count, sizeof (gint64)) };
}

HrSourceNode
hr_rewriter_make_node (HrRewriter *self, const char *module, const char *op_type,
                       const char *const *inputs, guint n_inputs, const char *output,
                       const HrAttr *attrs, guint n_attrs)
{
  return (HrSourceNode){ .name = output,
                         .op_type = op_type,
                         .domain = "",
                         .module = module,
                         .n_inputs = n_inputs,
                         .n_outputs = 1,
                         .n_attrs = n_attrs,
                         .inputs = hr_pool_dup (self->pool, inputs, n_inputs, sizeof *inputs),
                         .outputs = hr_pool_dup (self->pool, &output, 1, sizeof output),
                         .attrs = hr_pool_dup (self->pool, attrs, n_attrs, sizeof *attrs),
                         .file_index = HR_NOT_IN_FILE };
}

const HrSourceGraph *
hr_graph_rewrite (const HrGraph *whole, const HrPlan *plan, HrPool *pool, GError **error)
{
  g_autoptr (GHashTable) added = g_hash_table_new (g_str_hash, g_str_equal),
                         narrowed = g_hash_table_new (g_str_hash, g_str_equal);
  HrSourceGraph *graph = hr_pool_dup (pool, hr_graph_get_source (whole), 1, sizeof *graph);
  HrRewriter self = { whole,
                      plan,
                      pool,
                      hr_graph_get_source (whole),
                      hr_pool_new_array (pool, sizeof (HrSourceNode)),
                      added,
                      narrowed };

  g_array_append_vals (self.nodes, graph->nodes, graph->n_nodes);
  for (guint i = 0; i < plan->slices->len; i++)
    if (!hr_rewriter_add_slice (&self, plan->slices->pdata[i], error))
      return NULL;
  if (plan->gathers)
    hr_rewriter_gather_statistics (&self);
  if (plan->spelt_loss != NULL && !hr_rewriter_add_loss (&self, graph, error))
    return NULL;
  graph->nodes = (const HrSourceNode *) self.nodes->data;
  graph->n_nodes = self.nodes->len;
  return graph;
}

char *
hr_plan_dup_rewriting_key (const HrPlan *plan)
{
  const GPtrArray *lists[] = { plan->slices, plan->outputs, plan->training.probes };
  GString *key = g_string_new (plan->gathers ? "gathers " : "");

  if (plan->spelt_loss != NULL)
    g_string_append_printf (key, "loss %d %zu %s", plan->training.loss, strlen (plan->spelt_loss),
                            plan->spelt_loss);
  for (guint i = 0; i < G_N_ELEMENTS (lists) && plan->slices->len > 0; i++)
    for (guint k = 0; k < lists[i]->len; k++)
      g_string_append_printf (key, "%u %zu %s", i, strlen (lists[i]->pdata[k]),
                              (const char *) lists[i]->pdata[k]);
  return g_string_free (key, key->len == 0);
}
