#include "ui/plan/hr-proposal.h"

#include "engine/base/hr-error.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/plan/hr-region-groups.h"

#define MAX_NAMED 4

static char *
describe (const HrProposal *self, const HrGraph *graph, const guint *nodes, guint n_nodes)
{
  g_autoptr (GString) names = g_string_new (NULL);
  GString *text = g_string_new (NULL);
  guint n_ops = 0, n_added = 0, next = 0;

  for (guint id = self->first; id <= self->last; id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      while (next < n_nodes && nodes[next] < id)
        next++;
      if (node->role != HR_NODE_DATA)
        continue;
      n_ops++;
      if (next < n_nodes && nodes[next] == id)
        continue;
      if (++n_added <= MAX_NAMED + 1)
        g_string_append_printf (names, "%s%s", n_added > 1 ? ", " : "",
                                n_added <= MAX_NAMED ? node->op_type : "…");
    }
  g_string_printf (text, ngettext ("%u op, from %s to %s.", "%u ops, from %s to %s.", n_ops), n_ops,
                   hr_graph_get_node (graph, self->first)->op_type,
                   hr_graph_get_node (graph, self->last)->op_type);
  if (n_added > 0)
    {
      g_string_append_c (text, ' ');
      g_string_append_printf (text,
                              ngettext ("Added %u op to your selection: %s",
                                        "Added %u ops to your selection: %s", n_added),
                              n_added, names->str);
    }
  return g_string_free (text, FALSE);
}

static gint64
weigh (const HrProposal *self, const HrSnapshot *snapshot, guint choice, gboolean with_repeats)
{
  g_autoptr (HrPlan) plan = hr_plan_dup (snapshot->plan);
  gint64 growth;

  hr_proposal_apply (self, choice, with_repeats, plan);
  return hr_snapshot_weigh_plan (snapshot, plan, &growth) ? -growth : 0;
}

static void
weigh_choices (HrProposal *self, const HrSnapshot *snapshot, const HrProgress *progress)
{
  self->savings = g_malloc0_n (self->choices->len, sizeof *self->savings);
  for (guint i = 0; i < self->choices->len && !hr_progress_is_cancelled (progress, NULL); i++)
    if (g_array_index (self->choices, HrAxisChoice, i).refusal == NULL)
      {
        self->savings[i][FALSE] = weigh (self, snapshot, i, FALSE);
        self->savings[i][TRUE] = ((GArray *) self->repeats->pdata[i])->len > 0
                                     ? weigh (self, snapshot, i, TRUE)
                                     : self->savings[i][FALSE];
      }
}

HrProposal *
hr_proposal_new (const HrSnapshot *snapshot, const guint *nodes, guint n_nodes, guint region,
                 const HrProgress *progress, GError **error)
{
  HrGraph *graph = snapshot->graph;
  guint first, last;
  HrProposal *self;

  if (region != HR_NONE && snapshot->regions[region].first != HR_NONE)
    {
      first = snapshot->regions[region].first;
      last = snapshot->regions[region].last;
    }
  else if (!hr_region_snap (graph, nodes, n_nodes, &first, &last, error))
    return NULL;
  if (hr_progress_is_cancelled (progress, error))
    return NULL;
  self = g_new (HrProposal, 1);
  *self = (HrProposal){ first, last,
                        .choices = hr_region_list_axes (graph, snapshot->plan, &snapshot->options,
                                                        first, last) };
  self->description = describe (self, graph, nodes, n_nodes);
  self->traces = g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref);
  self->repeats = g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref);
  for (guint i = 0; i < self->choices->len; i++)
    {
      const HrAxisChoice *choice = &g_array_index (self->choices, HrAxisChoice, i);

      g_ptr_array_add (self->traces, hr_region_trace (graph, &choice->region));
      g_ptr_array_add (self->repeats, choice->refusal == NULL
                                          ? hr_region_find_repeats (graph, &choice->region)
                                          : g_array_new (FALSE, FALSE, sizeof (HrRegion)));
    }
  weigh_choices (self, snapshot, progress);
  return self;
}

void
hr_proposal_free (HrProposal *self)
{
  g_free (self->description);
  g_array_unref (self->choices);
  g_ptr_array_unref (self->traces);
  g_ptr_array_unref (self->repeats);
  g_free (self->savings);
  g_free (self);
}

void
hr_proposal_apply (const HrProposal *self, guint choice, gboolean with_repeats, HrPlan *plan)
{
  const HrAxisChoice *axis = &g_array_index (self->choices, HrAxisChoice, choice);

  if (hr_plan_find_region (plan, &axis->region) == HR_NONE)
    hr_plan_add_region (plan, &axis->region);
  if (with_repeats)
    hr_plan_add_missing_regions (plan, self->repeats->pdata[choice]);
  for (guint i = 0; axis->rebuilt != NULL && i < axis->rebuilt->len; i++)
    hr_plan_set_rebuilt (plan, axis->rebuilt->pdata[i], TRUE);
}
