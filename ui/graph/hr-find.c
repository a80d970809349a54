#include "ui/graph/hr-find.h"

static gboolean
matches (GRegex *const *patterns, const char *text)
{
  return (patterns[0] != NULL && g_regex_match (patterns[0], text, 0, NULL)) ||
         (patterns[1] != NULL && g_regex_match (patterns[1], text, 0, NULL));
}

static gboolean
node_matches (GRegex *const *patterns, const HrGraph *graph, const HrNode *node)
{
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE &&
        matches (patterns, hr_graph_get_tensor (graph, node->outputs[i])->name))
      return TRUE;
  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *input =
          node->inputs[i] != HR_NONE ? hr_graph_get_tensor (graph, node->inputs[i]) : NULL;

      if (input != NULL && input->producer == HR_NONE && matches (patterns, input->name))
        return TRUE;
    }
  return matches (patterns, node->name);
}

GArray *
hr_outline_search (const HrOutline *outline, const HrGraph *graph, const char *query,
                   const HrProgress *progress)
{
  GArray *found = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autofree char *escaped = g_regex_escape_string (query, -1);
  g_autoptr (GRegex) literal = g_regex_new (escaped, G_REGEX_CASELESS, 0, NULL);
  g_autoptr (GRegex) pattern =
      g_str_equal (escaped, query) ? NULL : g_regex_new (query, G_REGEX_CASELESS, 0, NULL);
  GRegex *const patterns[] = { literal, pattern };

  for (guint i = 1;
       i < hr_outline_get_n_entries (outline) && !hr_progress_is_cancelled (progress, NULL); i++)
    {
      const HrOutlineEntry *entry = hr_outline_get_entry (outline, i);

      if (matches (patterns, entry->label) ||
          (entry->kind == HR_ENTRY_OP &&
           ((entry->caption != NULL && matches (patterns, entry->caption)) ||
            node_matches (patterns, graph, hr_graph_get_node (graph, entry->id)))))
        g_array_append_val (found, i);
    }
  return found;
}
