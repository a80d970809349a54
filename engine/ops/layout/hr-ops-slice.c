/* Ops whose outputs are parts of their input. */
#include "engine/ops/hr-families.h"

typedef struct
{
  gint64 start[HR_MAX_RANK];
  gint64 step[HR_MAX_RANK];
} Slice;

/* Clamps the range as ONNX does, and returns its length. */
static gint64
clamp_range (gint64 size, gint64 *start, gint64 end, gint64 *step)
{
  gboolean forward = *step > 0;
  gint64 span;

  *step = CLAMP (*step, -size - 1, size + 1);
  /* Exporters mean "to the beginning" by the largest integer too. */
  if (!forward && (end == G_MAXINT64 || end == G_MAXINT32))
    end = G_MININT64;
  *start += *start < 0 ? size : 0;
  end += end < 0 ? size : 0;
  *start = MAX (MIN (*start, forward ? size : size - 1), 0);
  end = forward ? CLAMP (end, 0, size) : CLAMP (end, -1, size - 1);
  span = forward ? end - *start : *start - end;
  return span > 0 && size > 0 ? (span - 1) / ABS (*step) + 1 : 0;
}

static gboolean
slice_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  Slice *slice = hr_infer_new_params (infer, Slice);
  HrShape shape = input->shape;
  HrInts starts, ends, listed, steps;
  int axes[HR_MAX_RANK];
  guint32 mask;

  for (int i = 0; i < HR_MAX_RANK; i++)
    {
      axes[i] = i;
      slice->step[i] = 1;
    }
  hr_infer_assume (infer, 0, input->dtype, &shape, HR_SIZE_AT_MOST);
  if (!hr_infer_get_ints (infer, 1, "starts", &starts, error) ||
      !hr_infer_get_ints (infer, 2, "ends", &ends, error) ||
      !hr_infer_get_ints (infer, 3, "axes", &listed, error) ||
      !hr_infer_get_ints (infer, 4, NULL, &steps, error) ||
      !hr_resolve_axes (&listed, shape.rank, axes, &mask, error))
    return FALSE;
  if (starts.count > (guint) shape.rank || ends.count != starts.count ||
      (listed.given && listed.count != starts.count) ||
      (steps.given && steps.count != starts.count))
    return hr_fail (error, HR_ERROR_INVALID, _ ("its starts, ends, axes and steps do not match"));
  for (guint i = 0; i < starts.count; i++)
    {
      int axis = axes[i];

      slice->start[axis] = starts.values[i];
      slice->step[axis] = steps.given ? steps.values[i] : 1;
      if (slice->step[axis] == 0)
        return hr_fail (error, HR_ERROR_INVALID, _ ("its step is zero"));
      shape.dims[axis] =
          clamp_range (shape.dims[axis], &slice->start[axis], ends.values[i], &slice->step[axis]);
    }
  if (hr_dtype_get_bits (input->dtype) < 8)
    hr_infer_refuse (infer);
  return hr_infer_set_output (infer, 0, input->dtype, &shape);
}

gboolean
hr_sizer_get_slice (HrSizer *self, HrSliceAxis *slice)
{
  int place = hr_sizer_find_axis (self, "axes", 3);
  HrSizeList starts = hr_sizer_list (self, "starts", 1), ends = hr_sizer_list (self, "ends", 2),
             steps = hr_sizer_list (self, NULL, 4);

  *slice = (HrSliceAxis){ .step = 1 };
  if (place < 0 || (starts.items != NULL && place >= (int) starts.count))
    return self->guard != NULL;
  if (self->guard == NULL || starts.items == NULL || ends.items == NULL ||
      (steps.items == NULL && hr_node_get_input (self->graph, self->node, 4) != NULL))
    return FALSE;
  *slice = (HrSliceAxis){ starts.items[place], ends.items[place],
                          steps.count > 0 ? hr_sizer_fix (self, steps.items[place]) : 1 };
  return TRUE;
}

const HrSize *
hr_slice_resolve (const HrSize *bound, const HrSize *length)
{
  if (bound->low >= G_MAXINT32)
    return length;
  return hr_size_choose (hr_size_is_under (bound, 0),
                         hr_size_at_least (hr_size_add (length, bound), 0),
                         hr_size_min (bound, length));
}

static const HrSize *
slice_size (HrSizer *sizer)
{
  const HrSize *length = hr_sizer_dim (sizer, 0, sizer->axis), *ends[2];
  HrSliceAxis own;

  if (!hr_sizer_get_slice (sizer, &own) || own.step < -G_MAXINT32)
    return NULL;
  if (own.start == NULL)
    return length;
  if (own.step > 0)
    return hr_size_count_steps (hr_slice_resolve (own.start, length),
                                hr_slice_resolve (own.end, length), own.step);
  /* Runtimes differ on the rest. */
  hr_sizer_assume (
      sizer, hr_size_and (hr_size_reaches (length, 1), hr_size_is_under (own.end, G_MAXINT32)));
  for (int i = 0; i < 2; i++)
    {
      const HrSize *bound = i == 0 ? own.start : own.end;

      bound = hr_size_choose (hr_size_is_under (bound, 0), hr_size_add (bound, length), bound);
      ends[i] = hr_size_at_least (hr_size_min (bound, hr_size_plus (length, -1)), -i);
    }
  return hr_size_count_steps (ends[1], ends[0], -own.step);
}

static void
slice_axes (HrRuleBuilder *rule)
{
  const Slice *slice = rule->node->params;
  const HrShape *in = hr_rule_input_shape (rule, 0);

  for (int i = 0; i < in->rank; i++)
    if (slice->step[i] < 0)
      hr_rule_link (rule, i, i,
                    hr_rule_add_whole (rule, N_ ("%s reads this axis backwards."), NULL));
    else if (slice->step[i] == 1 && hr_rule_output_shape (rule, 0)->dims[i] == in->dims[i])
      hr_rule_link (rule, i, i, hr_rule_add (rule, HR_FACTOR_FREE, NULL));
    else
      {
        int factor = hr_rule_add (rule, HR_FACTOR_WINDOW, NULL);

        hr_rule_set_output (rule, 0, i, factor);
        hr_rule_set_window (rule, 0, i, factor,
                            (HrWindow){ slice->step[i], slice->start[i], slice->start[i], 1 });
      }
}

static gboolean
slice_view (const HrGraph *graph, const HrNode *node, guint output, const HrView *in, HrView *out)
{
  const Slice *slice = node->params;
  const HrShape *whole_in = &hr_node_get_input (graph, node, 0)->shape;
  const HrShape *whole_out = &hr_node_get_output (graph, node, 0)->shape;
  HrView view = *in;

  for (int i = 0; i < in->shape.rank && hr_shape_get_count (&out->shape) > 0; i++)
    {
      if (slice->step[i] == 1 && whole_in->dims[i] == whole_out->dims[i])
        continue;
      hr_view_narrow (&view, i, slice->start[i] + out->origin[i] * slice->step[i] - in->origin[i],
                      out->shape.dims[i]);
      view.strides[i] *= whole_out->dims[i] > 1 ? slice->step[i] : 1;
    }
  return hr_view_take_place (out, &view);
}

typedef struct
{
  int axis;
  gint64 *starts; /* of each output */
} Split;

static gboolean
split_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  guint count = infer->node->n_outputs;
  Split *split = hr_infer_new_params (infer, Split);
  HrShape shape = input->shape;
  HrInts sizes;
  gint64 total;
  gint64 start = 0;

  if (!hr_resolve_axis (hr_node_get_int (infer->node, "axis", 0), shape.rank, &split->axis,
                        error) ||
      !hr_infer_get_ints (infer, 1, "split", &sizes, error))
    return FALSE;
  if (sizes.count > 0 && sizes.count != count)
    return hr_fail (error, HR_ERROR_INVALID, _ ("it must have a size for each output"));
  total = shape.dims[split->axis];
  split->starts = hr_pool_new0 (infer->pool, gint64, count);
  for (guint i = 0; i < count && start >= 0; i++)
    {
      gint64 size =
          sizes.count > 0 ? sizes.values[i] : MIN ((total + count - 1) / count, total - start);

      shape.dims[split->axis] = size;
      hr_infer_set_output (infer, i, input->dtype, &shape);
      split->starts[i] = start;
      start = size >= 0 && size <= total - start ? start + size : -1;
    }
  if (hr_dtype_get_bits (input->dtype) < 8)
    hr_infer_refuse (infer);
  return start == total ||
         hr_fail (error, HR_ERROR_INVALID, _ ("its parts do not add up to the size of axis %d"),
                  split->axis);
}

static const HrSize *
split_size (HrSizer *sizer)
{
  const HrSize *total = hr_sizer_dim (sizer, 0, sizer->axis);
  const HrSize *part =
      hr_size_over (hr_size_plus (total, sizer->node->n_outputs - 1), sizer->node->n_outputs);
  HrSizeList given = hr_sizer_list (sizer, "split", 1);

  if (sizer->axis != ((const Split *) sizer->node->params)->axis)
    return total;
  if (given.count > 0 || hr_node_get_input (sizer->graph, sizer->node, 1) != NULL)
    return given.count > 0 ? given.items[sizer->output] : NULL;
  return sizer->output + 1 < sizer->node->n_outputs
             ? part
             : hr_size_subtract (total, hr_size_times (part, sizer->output));
}

static void
split_axes (HrRuleBuilder *rule)
{
  hr_rule_add_outputs (rule, 1U << ((const Split *) rule->node->params)->axis,
                       N_ ("%s divides this axis among its outputs."));
  for (int i = 0; i < hr_rule_input_shape (rule, 0)->rank; i++)
    hr_rule_set_input (rule, 0, i, i);
}

static gboolean
split_view (const HrGraph *graph, const HrNode *node, guint output, const HrView *in, HrView *out)
{
  const Split *split = node->params;
  HrView view = hr_view_part (in, split->axis, split->starts[output], out->shape.dims[split->axis]);

  return hr_view_take_place (out, &view);
}

static guint
split_gradient (HrGradient *self, guint input)
{
  const HrNode *node = self->node;
  g_autofree guint *parts = g_memdup2 (self->gradients, node->n_outputs * sizeof (guint));

  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] == HR_NONE)
      return hr_gradient_refuse (self);
    else if (parts[i] == HR_NONE)
      parts[i] = hr_emit_full (self->x, hr_expansion_dtype (self->x, node->inputs[0]),
                               hr_gradient_shape (self, node->outputs[i]), 0);
  return hr_emit_concat (self->x, hr_gradient_read_axis (self, 0), parts, node->n_outputs);
}

const HrOpDef hr_ops_slice[] = {
  {
      .name = "Slice",
      .chunking = HR_CHUNKED_BY_SLICE,
      .op_class = HR_OP_CLASS_MOVE,
      .flags = HR_OP_CHEAP,
      .falls_with = 1 << 1,
      .min_inputs = 1,
      .infer = slice_infer,
      .axes = slice_axes,
      .size = slice_size,
      .size_inputs = 1 << 1 | 1 << 2,
      .elements = hr_sizer_move_first,
      .view = slice_view,
      HR_GRADIENT ("dx0 = own", hr_gradient_shift),
      .torch = "$0[{slices}]",
      HR_EXAMPLES ("x: f32[3, 12, 7]; e = Exp(x); y = Slice(e, [1, 2], [11, 99], [1, 2], [2, 1])",
                   "x: f32[4, 6]; y = Slice(x, [-1], [-99], [1], [-2])"),
  },
  {
      .name = "Split",
      .chunking = HR_CHUNKED_AS_IT_IS,
      .op_class = HR_OP_CLASS_MOVE,
      .flags = HR_OP_CHEAP,
      .min_inputs = 1,
      .infer = split_infer,
      .axes = split_axes,
      .size = split_size,
      .size_inputs = 1 << 1,
      .elements = hr_sizer_move_first,
      .view = split_view,
      HR_GRADIENT ("dx0 = own", split_gradient, HR_RULE_MANY_OUTPUTS),
      HR_EXAMPLES ("x: f32[5, 6]; a, b = Split(x, [2, 4], axis=1)",
                   "x: f32[6, 5]; a, b = Split(x, num_outputs=2); y = Mul(a, b)"),
  },
  { NULL },
};
