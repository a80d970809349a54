/* Ops that place their inputs within a larger output. */
#include "engine/ops/hr-families.h"

/* Narrows both views, along one axis, to where they overlap when the whole of @in starts at @shift
 * in the whole of @out. */
static void
overlap (HrView *in, HrView *out, int axis, gint64 shift)
{
  gint64 in_start = in->origin[axis] + shift;
  gint64 start = MAX (in_start, out->origin[axis]);
  gint64 size =
      MIN (in_start + in->shape.dims[axis], out->origin[axis] + out->shape.dims[axis]) - start;

  hr_view_narrow (in, axis, size > 0 ? start - in_start : 0, MAX (size, 0));
  hr_view_narrow (out, axis, size > 0 ? start - out->origin[axis] : 0, MAX (size, 0));
}

static gboolean
concat_infer (HrInfer *infer, GError **error)
{
  HrShape shape = hr_infer_input (infer, 0)->shape;
  int *axis = hr_infer_new_params (infer, int);
  gint64 total = 0;

  if (!hr_resolve_axis (hr_node_get_int (infer->node, "axis", 1), shape.rank, axis, error) ||
      !hr_infer_check_types (infer, 1, G_MAXUINT, error))
    return FALSE;
  for (guint i = 0; i < infer->node->n_inputs; i++)
    {
      const HrTensor *input = hr_infer_input (infer, i);

      if (input == NULL)
        return hr_fail (error, HR_ERROR_INVALID, _ ("input %u is missing"), i);
      shape.dims[*axis] = input->shape.dims[*axis];
      if (!hr_shape_equal (&shape, &input->shape))
        return hr_fail (error, HR_ERROR_INVALID, _ ("their shapes may differ only along axis %d"),
                        *axis);
      total = MIN (total + shape.dims[*axis], 2 * HR_MAX_ELEMENTS);
    }
  shape.dims[*axis] = total;
  if (hr_dtype_get_bits (hr_infer_input (infer, 0)->dtype) < 8)
    hr_infer_refuse (infer);
  return hr_infer_set_output (infer, 0, hr_infer_input (infer, 0)->dtype, &shape);
}

static const HrSize *
concat_size (HrSizer *sizer)
{
  const HrSize *sum = hr_sizer_dim (sizer, 0, sizer->axis);

  for (guint i = 1; i < sizer->node->n_inputs && sizer->axis == *(const int *) sizer->node->params;
       i++)
    sum = hr_size_add (sum, hr_sizer_dim (sizer, i, sizer->axis));
  return sum;
}

static void
concat_axes (HrRuleBuilder *rule)
{
  int axis = *(const int *) rule->node->params;
  gint64 start = 0;

  hr_rule_elementwise (rule);
  rule->rule->factors[axis].kind = HR_FACTOR_WINDOW;
  for (guint i = 0; i < rule->node->n_inputs; i++)
    {
      hr_rule_set_window (rule, i, axis, axis, (HrWindow){ 1, -start, -start, 1 });
      start += hr_rule_input_shape (rule, i)->dims[axis];
    }
}

static void
concat_lower (HrLowering *lowering)
{
  int axis = *(const int *) lowering->node->params;
  gint64 start = 0;

  for (guint i = 0; i < lowering->node->n_inputs; i++)
    {
      HrView in = lowering->in[i];
      HrView out = lowering->out[0];

      overlap (&in, &out, axis, start);
      /* A cache's past may be there already. */
      if (out.shape.dims[axis] > 0 &&
          (in.memory == NULL || in.memory != out.memory || in.offset != out.offset))
        hr_lowering_copy (lowering, &in, &out);
      start += hr_node_get_input (lowering->graph, lowering->node, i)->shape.dims[axis];
    }
}

typedef enum
{
  PAD_CONSTANT,
  PAD_REFLECT,
  PAD_EDGE,
  PAD_WRAP,
} PadMode;

typedef struct
{
  int mode;
  guint32 padded; /* the axes that change */
  gint64 before[HR_MAX_RANK], after[HR_MAX_RANK];
} Pad;

static gboolean
pad_infer (HrInfer *infer, GError **error)
{
  static const char *const modes[] = { "constant", "reflect", "edge", "wrap", NULL };
  const HrTensor *input = hr_infer_input (infer, 0);
  const HrTensor *value = hr_infer_input (infer, 2);
  Pad *pad = hr_infer_new_params (infer, Pad);
  HrShape shape = input->shape;
  HrInts pads, listed;
  int axes[HR_MAX_RANK] = { 0 };
  guint32 mask;
  guint count;

  hr_infer_assume (infer, 0, input->dtype, &shape, HR_SIZE_UNKNOWN);
  if (!hr_node_get_choice (infer->node, "mode", modes, &pad->mode, error) ||
      !hr_infer_get_ints (infer, 1, "pads", &pads, error) ||
      !hr_infer_get_ints (infer, 3, NULL, &listed, error) ||
      !hr_resolve_axes (&listed, shape.rank, axes, &mask, error))
    return FALSE;
  count = listed.given ? listed.count : (guint) shape.rank;
  if (pads.count != 2 * count)
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must have two values for each axis"), "pads");
  if (value != NULL && (pad->mode != PAD_CONSTANT || hr_shape_get_count (&value->shape) != 1))
    hr_infer_skip_input (infer, 2);
  for (guint i = 0; i < count; i++)
    {
      int axis = listed.given ? axes[i] : (int) i;
      gint64 before = pad->before[axis] =
          CLAMP (pads.values[i], -2 * HR_MAX_ELEMENTS, 2 * HR_MAX_ELEMENTS);
      gint64 after = pad->after[axis] =
          CLAMP (pads.values[count + i], -2 * HR_MAX_ELEMENTS, 2 * HR_MAX_ELEMENTS);

      if (pad->mode != PAD_CONSTANT && MAX (before, after) > 0 &&
          shape.dims[axis] + MIN (before, 0) + MIN (after, 0) <= 0)
        return hr_fail (error, HR_ERROR_INVALID, _ ("axis %d is empty"), axis);
      pad->padded |= (guint32) (before != 0 || after != 0) << axis;
      shape.dims[axis] += before + after;
    }
  if (hr_dtype_get_bits (input->dtype) < 8 ||
      (pad->mode != PAD_CONSTANT && __builtin_popcount (pad->padded) >= HR_KERNEL_MAX_INPUTS))
    hr_infer_refuse (infer);
  return hr_infer_set_output (infer, 0, input->dtype, &shape);
}

gboolean
hr_sizer_get_padding (HrSizer *self, const HrSize **before, const HrSize **after)
{
  int place = hr_sizer_find_axis (self, NULL, 3);
  HrSizeList pads = hr_sizer_list (self, "pads", 1);

  if (pads.items == NULL || self->guard == NULL)
    return FALSE;
  *before = place >= 0 ? pads.items[place] : hr_sizer_number (self, 0);
  *after = place >= 0 ? pads.items[pads.count / 2 + place] : *before;
  return TRUE;
}

static const HrSize *
pad_size (HrSizer *sizer)
{
  const HrSize *before, *after;

  return hr_sizer_get_padding (sizer, &before, &after)
             ? hr_size_add (hr_sizer_dim (sizer, 0, sizer->axis), hr_size_add (before, after))
             : NULL;
}

static void
pad_axes (HrRuleBuilder *rule)
{
  const Pad *pad = rule->node->params;
  const HrShape *in = hr_rule_input_shape (rule, 0);

  hr_rule_add_outputs (rule, pad->mode == PAD_WRAP ? pad->padded : 0,
                       N_ ("%s wraps around the ends of this axis."));
  for (int i = 0; i < in->rank; i++)
    {
      /* A mirrored position reads at most twice the pad away from where it would otherwise. */
      gint64 reach = pad->mode == PAD_CONSTANT ? 0 : pad->mode == PAD_REFLECT ? 2 : 1;
      gint64 first = -pad->before[i] - reach * MAX (pad->after[i], 0);
      gint64 last = -pad->before[i] + reach * MAX (pad->before[i], 0);

      hr_rule_set_input (rule, 0, i, i);
      if (!(pad->padded >> i & 1) || pad->mode == PAD_WRAP)
        continue;
      if (pad->mode == PAD_REFLECT &&
          MAX (pad->before[i], pad->after[i]) >=
              in->dims[i] + MIN (pad->before[i], 0) + MIN (pad->after[i], 0))
        {
          rule->rule->factors[i] =
              (HrFactor){ HR_FACTOR_WHOLE, .why = N_ ("%s mirrors the whole of this axis.") };
          continue;
        }
      rule->rule->factors[i].kind = HR_FACTOR_WINDOW;
      hr_rule_set_window (rule, 0, i, i, (HrWindow){ 1, first, last, 1 });
    }
}

static void
fill_pad (HrLowering *lowering, const HrView *part, int axis, gint64 start, gint64 size)
{
  HrView border = hr_view_part (part, axis, start, size);
  HrView value;

  if (hr_shape_get_count (&border.shape) == 0)
    return;
  if (hr_lowering_input (lowering, 2) == NULL)
    {
      hr_lowering_fill (lowering, &border, hr_node_get_float (lowering->node, "value", 0));
      return;
    }
  value = lowering->in[2];
  value.shape.rank = 0;
  hr_lowering_copy (lowering, &value, &border);
}

static void
pad_with_constant (HrLowering *lowering, const Pad *pad)
{
  HrView in = lowering->in[0];
  HrView out = lowering->out[0];

  for (int axis = 0; axis < out.shape.rank; axis++)
    {
      HrView part = out;
      gint64 start;

      if (!(pad->padded >> axis & 1))
        continue;
      overlap (&in, &out, axis, pad->before[axis]);
      start = out.origin[axis] - part.origin[axis];
      fill_pad (lowering, &part, axis, 0, start);
      fill_pad (lowering, &part, axis, start + out.shape.dims[axis],
                part.shape.dims[axis] - start - out.shape.dims[axis]);
    }
  hr_lowering_copy (lowering, &in, &out);
}

/* The position in the whole input that each position of the output reads. A negative pad crops
 * before the other side is padded. */
static HrTerm
padded_position (HrKernel *k, const HrLowering *lowering, int axis)
{
  const Pad *pad = lowering->node->params;
  gint64 cropped = MAX (-pad->before[axis], 0);
  gint64 size = hr_node_get_input (lowering->graph, lowering->node, 0)->shape.dims[axis] - cropped +
                MIN (pad->after[axis], 0);
  double last = (double) size - 1;
  HrTerm at = hr_expr_index (k, 0, lowering->out[0].origin[axis] - pad->before[axis] - cropped);

  if (pad->mode == PAD_WRAP)
    at = hr_expr_with (k, HR_MAP_MOD, at, last + 1);
  else if (pad->mode == PAD_EDGE || size == 1)
    at = hr_expr_with (k, HR_MAP_MIN, hr_expr_with (k, HR_MAP_MAX, at, 0), last);
  else
    {
      at = hr_expr_with (k, HR_MAP_MOD, hr_expr_with (k, HR_MAP_ADD, at, last), 2 * last);
      at = hr_expr_unary (k, HR_MAP_ABS, hr_expr_with (k, HR_MAP_SUB, at, last));
    }
  return hr_expr_with (k, HR_MAP_ADD, at, (double) cropped);
}

static void
pad_lower (HrLowering *lowering)
{
  const Pad *pad = lowering->node->params;

  if (pad->mode == PAD_CONSTANT)
    pad_with_constant (lowering, pad);
  else
    hr_lowering_gather_axes (lowering, pad->padded, padded_position);
}

static gboolean
tile_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  guint32 *repeated = hr_infer_new_params (infer, guint32);
  HrShape shape = { 0 };
  int rank = input->shape.rank;

  hr_infer_assume (infer, 0, input->dtype, &input->shape, HR_SIZE_UNKNOWN);
  if (!hr_infer_get_shape (infer, 1, NULL, &shape, error))
    return FALSE;
  if (shape.rank != rank)
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must have a value for each axis"), "repeats");
  for (int i = 0; i < shape.rank; i++)
    {
      if (shape.dims[i] != 1 && input->shape.dims[i] != 1)
        {
          *repeated |= 1U << i;
          rank++;
        }
      if (__builtin_mul_overflow (shape.dims[i], input->shape.dims[i], &shape.dims[i]))
        shape.dims[i] = G_MAXINT64;
    }
  if (rank > HR_MAX_RANK)
    hr_infer_refuse (infer);
  return hr_infer_set_output (infer, 0, input->dtype, &shape);
}

static const HrSize *
tile_size (HrSizer *sizer)
{
  return hr_size_multiply (hr_sizer_dim (sizer, 0, sizer->axis),
                           hr_sizer_item (sizer, NULL, 1, (guint) sizer->axis));
}

static void
tile_axes (HrRuleBuilder *rule)
{
  hr_rule_broadcast (rule, *(const guint32 *) rule->node->params,
                     N_ ("%s repeats the whole of this axis."));
}

static gboolean
tile_view (const HrGraph *graph, const HrNode *node, guint output, const HrView *in, HrView *out)
{
  return *(const guint32 *) node->params == 0 && hr_view_of_input (graph, node, output, in, out);
}

static void
tile_lower (HrLowering *lowering)
{
  guint32 repeated = *(const guint32 *) lowering->node->params;
  HrView in = lowering->in[0];
  HrView out = lowering->out[0];

  if (hr_shape_get_count (&out.shape) == 0)
    return;
  for (int axis = out.shape.rank - 1; axis >= 0; axis--)
    if (repeated >> axis & 1)
      {
        gint64 size = in.shape.dims[axis];

        hr_view_insert_axis (&in, axis, 1);
        hr_view_insert_axis (&out, axis, out.shape.dims[axis] / size);
        out.shape.dims[axis + 1] = size;
        out.strides[axis] = out.strides[axis + 1] * size;
      }
  hr_lowering_copy (lowering, &in, &out);
}

static guint
pad_gradient (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  gboolean is_constant =
      g_str_equal (hr_node_get_string (self->node, "mode", "constant"), "constant");
  guint all;

  /* Picking positions would pad them with the constant. */
  if (is_constant && self->node->rule == NULL)
    return hr_gradient_refuse (self);
  if (input == 0)
    return hr_gradient_shift (self, 0);
  if (!is_constant)
    return hr_emit_like (x, self->gradients[0], 0);
  all = hr_emit_fit (x, self->gradients[0], &(HrShape){ 0 });
  return hr_emit (x, "Sub", all, hr_emit_fit (x, hr_gradient_shift (self, 0), &(HrShape){ 0 }));
}

static guint
tile_gradient (HrGradient *self, guint input)
{
  const HrShape *in = hr_gradient_input_shape (self, 0),
                *out = hr_gradient_shape (self, self->gradients[0]);
  HrShape parted = { 0 };
  guint g = self->gradients[0];
  guint32 repeats = 0;

  if (2 * in->rank > HR_MAX_RANK || hr_shape_get_count (in) == 0)
    return hr_gradient_pick (self, input);
  for (int axis = 0; axis < in->rank; axis++)
    {
      repeats |= 1U << parted.rank;
      parted.dims[parted.rank++] = out->dims[axis] / in->dims[axis];
      parted.dims[parted.rank++] = in->dims[axis];
    }
  g = hr_emit_reduce (self->x, "ReduceSum", hr_emit_reshape (self->x, g, &parted), repeats, TRUE);
  return hr_emit_reshape (self->x, g, in);
}

static guint
concat_gradient (HrGradient *self, guint input)
{
  int axis = hr_gradient_read_axis (self, 1);
  gint64 start = 0;

  for (guint i = 0; i < input; i++)
    start += hr_gradient_input_shape (self, i)->dims[axis];
  return hr_emit_slice (self->x, self->gradients[0], axis, start,
                        start + hr_gradient_input_shape (self, input)->dims[axis]);
}

#define JOIN(op_name, inputs, prefix)                                                              \
  .name = (op_name), .op_class = HR_OP_CLASS_MOVE, .flags = HR_OP_CHEAP,                           \
  .layout = HR_LAYOUT_LIKE_INPUT, .min_inputs = (inputs), .infer = prefix##_infer,                 \
  .axes = prefix##_axes, .size = prefix##_size, .lower = prefix##_lower

const HrOpDef hr_ops_join[] = {
  { JOIN ("Concat", 1, concat), .chunking = HR_CHUNKED_BY_JOINING, .elements = hr_sizer_move_all,
    HR_GRADIENT ("dxi = own", concat_gradient), .torch = "torch.cat([{inputs}], {axis=1})",
    HR_EXAMPLES ("a: f32[3, 4]; b: f32[3, 1]; e = Exp(a); y = Concat(e, b, a, axis=1)") },
  { JOIN ("Pad", 1, pad), .chunking = HR_CHUNKED_BY_PADDING, .size_inputs = 1 << 1,
    HR_GRADIENT ("dx0 = own; dx2 = own", pad_gradient),
    HR_EXAMPLES ("x: f32[2, 5, 6]; e = Exp(x); y = Pad(e, [0, 3, -1, 0, 1, 2], 0.5)",
                 "x: f32[2, 7, 6]; e = Exp(x); y = Pad(e, [0, 3, -1, 0, 2, 2], mode='reflect')",
                 "x: f32[2, 5, 6]; e = Exp(x); y = Pad(e, [0, 3, 0, 0, 2, 4], mode='edge')",
                 "x: f32[3, 5]; y = Pad(x, [0, 2, 0, 1], mode='wrap')") },
  { JOIN ("Tile", 2, tile), .chunking = HR_CHUNKED_BY_REPEATS, .size_inputs = 1 << 1,
    .view = tile_view, HR_GRADIENT ("dx0 = own", tile_gradient),
    HR_EXAMPLES ("x: f32[3, 1, 4]; y = Tile(x, [1, 3, 2])", "x: f32[3, 1]; y = Tile(x, [1, 4])") },
  { NULL },
};
