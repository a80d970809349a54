#include "engine/chunk/hr-cut.h"

#include "engine/base/hr-error.h"

/* Of positions that a halo is widened to. */
#define MAX_BLOCK 32

char *
hr_refusal_dup_text (const HrRefusal *self, const HrGraph *graph)
{
  const HrNode *node = hr_graph_get_node (graph, self->node);
  const char *format = _ ("%s needs the whole of this axis at once.");

  switch (self->kind)
    {
    case HR_REFUSAL_NO_RULE:
      format = _ ("Nothing says how the parts of %s relate, so it is never computed in chunks.");
      break;
    case HR_REFUSAL_REGROUP:
      format = _ ("%s regroups the elements, so a chunk of this axis is not a chunk of any one "
                  "axis before it.");
      break;
    case HR_REFUSAL_MERGED:
      format = _ ("%s depends on positions along this axis, which is merged with another there.");
      break;
    case HR_REFUSAL_PACKED:
      format = _ ("%s works on elements that are not whole bytes, so they cannot be cut apart.");
      break;
    case HR_REFUSAL_UNSIZED:
      format = _ ("The sizes around %s are not known before the model runs.");
      break;
    case HR_REFUSAL_NO_SUM:
      format = _ ("%s does not add up along this axis, so there is nothing to accumulate.");
      break;
    case HR_REFUSAL_ROUNDING:
      format = _ ("A running total of %s would be rounded at every chunk in this type, which "
                  "changes the result.");
      break;
    case HR_REFUSAL_WHOLE:
      if (self->factor != HR_NO_FACTOR && node->rule->factors[self->factor].why != NULL)
        format = _ (node->rule->factors[self->factor].why);
      break;
    case HR_REFUSAL_NONE:
      break;
    }
  return g_strdup_printf (format, node->op_type);
}

gboolean
hr_cuts_are_independent (const HrCut *a, const HrCut *b)
{
  return a->axis < 0 || a->axis != b->axis || b->outer % (a->outer * a->extent) == 0 ||
         a->outer % (b->outer * b->extent) == 0;
}

static gboolean
refuse (HrRefusal *refusal, HrRefusalKind kind, const HrNode *node, int factor)
{
  *refusal = (HrRefusal){ kind, node->id, factor, 0 };
  return FALSE;
}

/* Leaves every operand whole, and refuses a node that no cut can cross. */
static gboolean
begin (const HrGraph *graph, const HrNode *node, HrMember *member, HrRefusal *refusal)
{
  for (guint i = 0; i < node->n_inputs + node->n_outputs; i++)
    {
      gboolean is_input = i < node->n_inputs;
      guint tensor = is_input ? node->inputs[i] : node->outputs[i - node->n_inputs];

      *(is_input ? &member->inputs[i] : &member->outputs[i - node->n_inputs]) = HR_CUT_WHOLE;
      if (tensor != HR_NONE && hr_graph_get_tensor (graph, tensor)->size_kind != HR_SIZE_EXACT)
        return refuse (refusal, HR_REFUSAL_UNSIZED, node, HR_NO_FACTOR);
    }
  return node->rule != NULL || refuse (refusal, HR_REFUSAL_NO_RULE, node, HR_NO_FACTOR);
}

/* Finds the same elements in the other shape of a reshape. */
static gboolean
regroup (const HrNode *node, const HrTensor *from, const HrCut *cut, const HrTensor *to,
         HrCut *result, HrRefusal *refusal)
{
  gint64 low = cut->inner; /* elements from one position to the next */
  gint64 below = 1;

  if (hr_dtype_get_bits (from->dtype) < 8)
    return refuse (refusal, HR_REFUSAL_PACKED, node, HR_NO_FACTOR);
  refuse (refusal, HR_REFUSAL_REGROUP, node, HR_NO_FACTOR);
  if (hr_shape_get_count (&from->shape) == 0)
    return FALSE;
  for (int i = cut->axis + 1; i < from->shape.rank; i++)
    low *= from->shape.dims[i];

  for (int axis = to->shape.rank - 1; axis >= 0 && low % below == 0; axis--)
    {
      gint64 above = below * to->shape.dims[axis];

      if (above % (low * cut->extent) == 0)
        {
          *result =
              (HrCut){ axis, cut->span, above / (low * cut->extent), cut->extent, low / below };
          return TRUE;
        }
      if (above > low && above % low == 0 && cut->extent % (above / low) == 0)
        {
          refusal->straddle = above / low;
          return FALSE;
        }
      below = above;
    }
  return FALSE;
}

/* The axis that has @factor, -1 for none, or -2 for several (a diagonal). */
static int
find_axis (const HrOperandAxes *axes, int rank, int factor)
{
  int found = -1;

  for (int axis = 0; axis < rank; axis++)
    if (axes->factors[axis] == factor)
      found = found == -1 ? axis : -2;
  return found;
}

static gboolean
cut_through_window (const HrWindow *window, gint64 extent, GArray *spans, HrCut *cut)
{
  gint64 length = cut->extent * cut->inner;
  HrSpan positions = { HR_SPAN_WINDOW, length, cut->span, 0, { cut->inner, 0, cut->inner - 1, 1 } };
  HrSpan span = { HR_SPAN_WINDOW, extent, cut->span, 0, *window };

  if (window->step == window->divisor && window->first >= 0 && window->last < window->divisor &&
      extent == length)
    return TRUE;
  if (MAX (window->step, window->divisor) > HR_WINDOW_LIMIT ||
      MAX (extent, length) > HR_WINDOW_LIMIT ||
      window->first < -HR_WINDOW_LIMIT * HR_WINDOW_LIMIT ||
      window->last > HR_WINDOW_LIMIT * HR_WINDOW_LIMIT)
    return FALSE;
  /* A window counts single positions, where the cut may count groups of them. */
  if (cut->inner > 1)
    span.a = hr_spans_add (spans, &positions);
  *cut = (HrCut){ cut->axis, hr_spans_add (spans, &span), 1, extent, 1 };
  return TRUE;
}

/* Gives every operand that has @factor the cut. @spans is needed for a window. */
static gboolean
spread (const HrGraph *graph, const HrNode *node, HrMember *member, int factor, const HrCut *cut,
        GArray *spans, HrRefusal *refusal)
{
  HrFactorKind kind = node->rule->factors[factor].kind;
  gint64 length = cut->outer * cut->extent * cut->inner;

  if ((kind == HR_FACTOR_POSITIONAL || kind == HR_FACTOR_WINDOW) && cut->outer != 1)
    return refuse (refusal, HR_REFUSAL_MERGED, node, factor);

  for (guint i = 0; i < node->n_inputs + node->n_outputs; i++)
    {
      gboolean is_input = i < node->n_inputs;
      guint index = is_input ? i : i - node->n_inputs;
      const HrOperandAxes *axes =
          is_input ? &node->rule->inputs[index] : &node->rule->outputs[index];
      HrCut *result = is_input ? &member->inputs[index] : &member->outputs[index];
      const HrTensor *tensor;
      int axis;

      if (is_input ? !hr_node_reads (node, index) : node->outputs[index] == HR_NONE)
        continue;
      tensor = hr_graph_get_tensor (graph, is_input ? node->inputs[index] : node->outputs[index]);
      axis = find_axis (axes, tensor->shape.rank, factor);
      if (axis == -1 && (is_input || kind == HR_FACTOR_REDUCED))
        continue;
      if (axis < 0)
        return refuse (refusal, HR_REFUSAL_WHOLE, node, HR_NO_FACTOR);
      if (hr_dtype_get_bits (tensor->dtype) < 8)
        return refuse (refusal, HR_REFUSAL_PACKED, node, factor);

      *result = *cut;
      result->axis = axis;
      if (is_input && kind == HR_FACTOR_WINDOW)
        {
          /* An empty operand, as a cache is at first, has nothing to cut. */
          if (tensor->shape.dims[axis] == 0)
            *result = HR_CUT_WHOLE;
          else if (!cut_through_window (&axes->windows[axis], tensor->shape.dims[axis], spans,
                                        result))
            return refuse (refusal, HR_REFUSAL_WHOLE, node, HR_NO_FACTOR);
        }
      else if (tensor->shape.dims[axis] != length)
        {
          if (!is_input || tensor->shape.dims[axis] != 1)
            return refuse (refusal, HR_REFUSAL_WHOLE, node, HR_NO_FACTOR);
          *result = HR_CUT_WHOLE;
        }
    }
  return TRUE;
}

/* A halo need not start on a block of a merged axis, such as DepthToSpace makes. So the reshape
 * gives the whole blocks around it. */
static gboolean
regroup_backward (const HrGraph *graph, const HrNode *node, HrMember *member, const HrCut *cut,
                  GArray *spans, HrRefusal *refusal)
{
  const HrTensor *output = hr_graph_get_tensor (graph, node->outputs[0]),
                 *input = hr_graph_get_tensor (graph, node->inputs[0]);
  HrCut blocks = *cut;
  gint64 block;

  member->outputs[0] = *cut;
  if (regroup (node, output, cut, input, &member->inputs[0], refusal))
    return TRUE;
  if ((block = refusal->straddle) == 0 || cut->span == 0)
    return FALSE;
  refusal->straddle = 0;
  if (block > MAX_BLOCK || cut->extent > HR_WINDOW_LIMIT)
    return FALSE;
  blocks.extent /= block;
  blocks.inner *= block;
  blocks.span = hr_spans_add (
      spans, &(HrSpan){ HR_SPAN_WINDOW, blocks.extent, cut->span, 0, { 1, 0, 0, block } });
  member->outputs[0].span = hr_spans_add (
      spans, &(HrSpan){ HR_SPAN_WINDOW, cut->extent, blocks.span, 0, { block, 0, block - 1, 1 } });
  if (regroup (node, output, &blocks, input, &member->inputs[0], refusal))
    return TRUE;
  refusal->straddle = 0;
  return FALSE;
}

gboolean
hr_cut_backward (const HrGraph *graph, HrMember *member, guint output, const HrCut *cut,
                 GArray *spans, HrRefusal *refusal)
{
  const HrNode *node = hr_graph_get_node (graph, member->node);
  int factor;

  if (!begin (graph, node, member, refusal))
    return FALSE;
  if (node->rule->regroups)
    return regroup_backward (graph, node, member, cut, spans, refusal);
  factor = (int) node->rule->outputs[output].factors[cut->axis];
  if (factor == HR_NO_FACTOR || node->rule->factors[factor].kind >= HR_FACTOR_REDUCED)
    return refuse (refusal, HR_REFUSAL_WHOLE, node, factor);
  return spread (graph, node, member, factor, cut, spans, refusal);
}

gboolean
hr_cut_forward (const HrGraph *graph, HrMember *member, guint input, const HrCut *cut,
                HrRefusal *refusal)
{
  const HrNode *node = hr_graph_get_node (graph, member->node);
  int factor;

  if (!begin (graph, node, member, refusal))
    return FALSE;
  if (node->rule->regroups)
    {
      member->inputs[0] = *cut;
      return regroup (node, hr_graph_get_tensor (graph, node->inputs[0]), cut,
                      hr_graph_get_tensor (graph, node->outputs[0]), &member->outputs[0], refusal);
    }
  factor = (int) node->rule->inputs[input].factors[cut->axis];
  if (factor == HR_NO_FACTOR || node->rule->factors[factor].kind >= HR_FACTOR_WINDOW)
    return refuse (refusal, HR_REFUSAL_WHOLE, node, factor);
  return spread (graph, node, member, factor, cut, NULL, refusal);
}

gboolean
hr_cut_factor (const HrGraph *graph, HrMember *member, int factor, const HrCut *cut,
               HrRefusal *refusal)
{
  const HrNode *node = hr_graph_get_node (graph, member->node);

  return begin (graph, node, member, refusal) &&
         spread (graph, node, member, factor, cut, NULL, refusal);
}

const HrCut *
hr_member_get_work_cut (const HrMember *self, const HrNode *node)
{
  for (guint i = 0; i < node->n_outputs; i++)
    if (self->outputs[i].axis >= 0)
      return &self->outputs[i];
  return &self->inputs[0];
}

gboolean
hr_node_can_accumulate (const HrGraph *graph, const HrNode *node, HrCombiner combiner)
{
  HrDtype dtype = node->n_outputs == 1 ? hr_graph_get_tensor (graph, node->outputs[0])->dtype
                                       : HR_DTYPE_UNKNOWN;

  if (combiner == HR_COMBINE_NONE || hr_dtype_get_bits (dtype) < 8)
    return FALSE;
  return combiner == HR_COMBINE_MAX || combiner == HR_COMBINE_MIN ||
         (hr_dtype_is_float (dtype) ? hr_dtype_get_bits (dtype) >= 32
                                    : combiner != HR_COMBINE_MEAN);
}
