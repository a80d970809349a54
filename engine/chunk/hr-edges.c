/* Chunks that keep their edges. */
#include "engine/chunk/hr-nest.h"

#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

/* Positions that a chunk may carry in vain, on both sides together. */
#define MAX_SLACK 12

/* What a member gives. */
typedef struct
{
  guint span;
  gint64 slack;
} Held;

/* How many more positions the node reads than it gives, or −1 if it cannot take any range for that
 * same range. Wrong values must do no harm, so they stay floats. */
static gint64
get_reach (const HrGraph *graph, const HrNode *node, const HrMember *member)
{
  const HrCut *made = member->outputs;
  gboolean slides = node->def->chunking == HR_CHUNKED_BY_SLIDING;
  HrFactorKind kind;
  const HrWindow *window;
  gboolean is_cut = FALSE;

  if (node->n_outputs != 1 || made->axis < 0 || node->rule->regroups || node->shape_inputs != 0 ||
      node->expanded ||
      (!slides && node->def->op_class != HR_OP_CLASS_MAP &&
       node->def->op_class != HR_OP_CLASS_NORMALISE &&
       node->def->chunking != HR_CHUNKED_BY_JOINING))
    return -1;
  for (guint i = 0; i <= node->n_inputs; i++)
    {
      const HrCut *cut = &member->inputs[i];

      if (cut->axis >= 0 &&
          (cut->outer * cut->inner != 1 || cut->extent != made->extent ||
           !hr_dtype_is_float (
               hr_graph_get_tensor (graph, i < node->n_inputs ? node->inputs[i] : node->outputs[0])
                   ->dtype)))
        return -1;
      is_cut |= cut->axis >= 0 && i < node->n_inputs;
    }
  kind = node->rule->factors[node->rule->outputs[0].factors[made->axis]].kind;
  if (kind == HR_FACTOR_FREE && is_cut && !slides)
    return 0;
  window = kind == HR_FACTOR_WINDOW && slides && member->inputs[0].axis >= 0
               ? &node->rule->inputs[0].windows[member->inputs[0].axis]
               : NULL;
  if (window == NULL)
    return kind == HR_FACTOR_FREE && is_cut && made->axis > 1 ? 0 : -1;
  return window->step == 1 && window->divisor == 1 && window->first <= 0 && window->last >= 0
             ? window->last - window->first
             : -1;
}

static void
keep_in_member (const HrGraph *graph, const HrLoop *loop, HrMember *member, Held *all)
{
  const HrNode *node = hr_graph_get_node (graph, member->node);
  gint64 reach = node->id != loop->accumulator && node->id != loop->softmax
                     ? get_reach (graph, node, member)
                     : -1;
  Held *own = &all[member - loop->members], taken = { HR_NONE };
  gboolean takes = TRUE;

  *own = (Held){ member->outputs[0].span };
  for (guint i = 0; i < node->n_inputs && reach >= 0; i++)
    {
      const HrMember *maker =
          member->inputs[i].axis >= 0
              ? hr_loop_find_member (loop, hr_node_get_input (graph, node, i)->producer)
              : NULL;
      Held held = maker != NULL ? all[maker - loop->members] : (Held){ member->inputs[i].span };

      if (member->inputs[i].axis < 0)
        continue;
      takes &=
          (taken.span == HR_NONE || taken.span == held.span) && held.slack + reach <= MAX_SLACK;
      taken = (Held){ held.span, MAX (taken.slack, held.slack + reach) };
    }
  if (reach < 0 || (!takes && reach == 0))
    return;
  member->edges = takes ? HR_EDGES_TAKEN : HR_EDGES_KEPT;
  *own = takes ? taken : (Held){ member->inputs[0].span, reach };
  for (guint i = 0; i <= node->n_inputs; i++)
    if (member->inputs[i].axis >= 0)
      member->inputs[i].span = own->span;
}

static void
keep_in_block (const HrGraph *graph, const HrBlock *block)
{
  for (guint i = 0; i < block->n_items; i++)
    {
      const HrLoop *loop = block->items[i].loop;
      g_autofree Held *held = loop != NULL ? g_new (Held, loop->n_members) : NULL;

      if (loop == NULL)
        continue;
      for (guint m = 0; m < loop->n_members && loop->n_spans > 1 && !hr_spans_carry (loop->spans);
           m++)
        keep_in_member (graph, loop, &loop->members[m], held);
      keep_in_block (graph, &loop->body);
    }
}

void
hr_nest_keep_edges (HrNest *self)
{
  keep_in_block (hr_nest_get_graph (self), hr_nest_get_block (self));
}
