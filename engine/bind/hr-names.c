#include "engine/bind/hr-names.h"

#include "engine/base/hr-limits.h"
#include "engine/bind/hr-bind.h"

static gboolean is_skipped_in (const HrGraph *graph, const HrSourceGraph *body, const char *name,
                               const char *rest, guint depth);

/* What follows "@owner#" in @name, or NULL. */
static const char *
skip_owner (const char *name, const char *owner)
{
  return *owner != '\0' && g_str_has_prefix (name, owner) && name[strlen (owner)] == '#'
             ? name + strlen (owner) + 1
             : NULL;
}

/* @rest is a name in @node's function, or in one of its graphs after "then/", "else/" or "TURN/".
 */
static gboolean
is_skipped_under (const HrGraph *graph, const HrSourceNode *node, const char *name,
                  const char *rest, guint depth)
{
  const HrFunction *function =
      hr_model_find_function (hr_graph_get_model (graph), node->domain, node->op_type);
  gsize length = strcspn (rest, "/");
  g_autofree char *key = length > 0 && strspn (rest, "0123456789") == length
                             ? g_strdup ("body")
                             : g_strdup_printf ("%.*s_branch", (int) length, rest);

  for (guint i = 0; rest[length] == '/' && i < node->n_attrs; i++)
    if (node->attrs[i].graph != NULL && g_str_equal (node->attrs[i].name, key))
      return is_skipped_in (graph, node->attrs[i].graph, name, rest + length + 1, depth + 1);
  return function != NULL && is_skipped_in (graph, &function->body, name, rest, depth + 1);
}

/* @rest is the end of @name, and a name in @body. */
static gboolean
is_skipped_in (const HrGraph *graph, const HrSourceGraph *body, const char *name, const char *rest,
               guint depth)
{
  for (const HrSourceNode *node = body->nodes;
       depth <= HR_MAX_NESTING && node < body->nodes + body->n_nodes; node++)
    for (guint i = 0; i < node->n_outputs; i++)
      {
        const char *inner = skip_owner (rest, node->outputs[i]);
        g_autofree char *owner = NULL;

        if (inner == NULL && (*rest == '\0' || !g_str_equal (rest, node->outputs[i])))
          continue;
        owner = g_strndup (name, (gsize) (rest - name) + strlen (node->outputs[i]));
        if (hr_graph_find_tensor (graph, owner) == NULL && depth > 0)
          return TRUE;
        if (inner != NULL)
          return is_skipped_under (graph, node, name, inner, depth);
      }
  return FALSE;
}

gboolean
hr_graph_skips_tensor (const HrGraph *graph, const char *name)
{
  return name != NULL && hr_graph_find_tensor (graph, name) == NULL &&
         is_skipped_in (graph, hr_graph_get_source (graph), name, name, 0);
}

gboolean
hr_graph_skips_range (const HrGraph *graph, const char *from, const char *to)
{
  int n_missing =
      (hr_graph_find_tensor (graph, from) == NULL) + (hr_graph_find_tensor (graph, to) == NULL);

  return n_missing > 0 &&
         hr_graph_skips_tensor (graph, from) + hr_graph_skips_tensor (graph, to) == n_missing;
}

/* A part's own parts and gradients have its name before a "#". NULL if @name is none of these. */
static char *
dup_new_name (GHashTable *parts, const char *name)
{
  g_autofree char *owner = g_strdup (name);

  for (char *end = owner + strlen (owner); end != NULL; end = strrchr (owner, '#'))
    {
      *end = '\0';
      if (g_hash_table_contains (parts, owner))
        return g_strconcat (g_hash_table_lookup (parts, owner), name + (end - owner), NULL);
    }
  return NULL;
}

HrPlan *
hr_plan_file_dup_plan (const HrPlanFile *file, HrModel *model)
{
  HrPlan *plan = hr_plan_dup (hr_plan_file_get_plan (file));
  g_autoptr (GPtrArray) names = hr_plan_list_inner_names (plan);
  g_autoptr (GHashTable) parts = names->len > 0 && !hr_plan_file_has_stable_parts (file)
                                     ? hr_bind_former_names (model, plan)
                                     : NULL;

  for (guint i = 0; parts != NULL && i < names->len; i++)
    {
      char **name = names->pdata[i];
      char *renamed = dup_new_name (parts, *name);

      if (renamed != NULL)
        {
          g_free (*name);
          *name = renamed;
        }
    }
  return plan;
}
