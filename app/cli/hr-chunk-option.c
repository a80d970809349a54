/* --chunk FROM..TO:AXIS:SIZE[:xLANES] */
#include "app/cli/hr-cli.h"

#define MAX_LANES 1024

/* Names may hold dots, so each ".." is tried until both sides are tensors. */
static gboolean
find_ends (const HrGraph *graph, const char *text, const HrTensor **from, const HrTensor **to,
           GError **error)
{
  g_autofree char *unknown = NULL;

  for (const char *dots = strstr (text, ".."); dots != NULL; dots = strstr (dots + 1, ".."))
    {
      g_autofree char *first = g_strndup (text, dots - text);

      *from = hr_graph_find_tensor (graph, first);
      *to = hr_graph_find_tensor (graph, dots + 2);
      if (*from != NULL && *to != NULL)
        return TRUE;
      if (unknown == NULL || *from != NULL || *to != NULL)
        {
          g_free (unknown);
          unknown = g_strdup (*from == NULL ? first : dots + 2);
        }
    }
  hr_fail (error, HR_ERROR_INVALID, _ ("--chunk names “%s”, but the model has no such tensor"),
           unknown);
  return FALSE;
}

static gboolean
find_summed_axis (const HrGraph *graph, const HrTensor *to, int *axis, GError **error)
{
  const HrNode *node = to->producer != HR_NONE ? hr_graph_get_node (graph, to->producer) : NULL;

  if (node != NULL && node->rule != NULL && !node->rule->regroups && node->n_inputs > 0 &&
      hr_node_reads (node, 0))
    for (*axis = 0; *axis < hr_graph_get_tensor (graph, node->inputs[0])->shape.rank; ++*axis)
      {
        int factor = (int) node->rule->inputs[0].factors[*axis];

        if (factor != HR_NO_FACTOR && node->rule->factors[factor].kind == HR_FACTOR_REDUCED)
          return TRUE;
      }
  return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                  _ ("The op that makes “%s” sums over no axis, so there is no sum to split"),
                  to->name);
}

gboolean
hr_cli_add_chunk (HrCli *self, const char *text, GError **error)
{
  g_autoptr (GRegex) pattern = g_regex_new (
      "^(.+\\.\\..+):(sum|(?=.?[0-9]))(-?[0-9]+|):([0-9.]+[kKM]?)(?::x([0-9]+)|:(carry))?$",
      G_REGEX_DOTALL, 0, NULL);
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  g_autoptr (GMatchInfo) match = NULL;
  g_auto (GStrv) parts = NULL;
  enum
  {
    ENDS = 1,
    SUM,
    AXIS,
    SIZE,
    LANES,
    CARRY
  };
  HrRegion region = { .pinned = self->budget.kind != HR_BUDGET_NONE };
  const HrTensor *from, *to;
  gint64 axis = 0, lanes = 0;

  if (!g_regex_match (pattern, valid, 0, &match))
    return hr_option_fail (
        error, _ ("--chunk takes FROM..TO:AXIS:SIZE, such as scores..context:2:128, not “%s”"),
        text);
  parts = g_match_info_fetch_all (match);
  if ((parts[AXIS][0] != '\0' && !hr_option_parse_number (_ ("The axis of --chunk"), parts[AXIS],
                                                          -G_MAXINT, G_MAXINT, &axis, error)) ||
      !hr_option_parse_number (_ ("The size of --chunk"), parts[SIZE], 1, HR_MAX_ELEMENTS,
                               &region.size, error) ||
      (parts[LANES] != NULL && parts[LANES][0] != '\0' &&
       !hr_option_parse_number (_ ("The lane count of --chunk"), parts[LANES], 1, MAX_LANES, &lanes,
                                error)) ||
      !find_ends (self->graph, parts[ENDS], &from, &to, error))
    return FALSE;
  region.from = (char *) from->name;
  region.to = (char *) to->name;
  region.axis = (int) axis;
  region.lanes = (guint) lanes;
  region.carries = g_strv_length (parts) > CARRY;
  region.accumulate = parts[SUM][0] != '\0';
  if (parts[AXIS][0] == '\0' && !find_summed_axis (self->graph, to, &region.axis, error))
    return FALSE;
  hr_plan_add_region (self->plan, &region);
  return TRUE;
}
