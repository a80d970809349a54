/* Ops that keep their input's elements, under another shape, order or type. */
#include "engine/binder/hr-binder.h"
#include "engine/ops/hr-families.h"

gboolean
hr_view_take_place (HrView *out, const HrView *view)
{
  out->memory = view->memory;
  out->offset = view->offset;
  memcpy (out->strides, view->strides, sizeof out->strides);
  return TRUE;
}

gboolean
hr_view_of_input (const HrGraph *graph, const HrNode *node, guint output, const HrView *in,
                  HrView *out)
{
  HrView view = *in;

  hr_view_broadcast (&view, &out->shape);
  return in->dtype == out->dtype && hr_view_take_place (out, &view);
}

static gboolean
regroup_view (const HrGraph *graph, const HrNode *node, guint output, const HrView *in, HrView *out)
{
  HrView view = *in;

  return hr_view_reshape (&view, &out->shape) && hr_view_take_place (out, &view);
}

static void
regroup_lower (HrLowering *lowering)
{
  hr_lowering_copy_flat (lowering, &lowering->in[0], &lowering->out[0]);
}

static gboolean
keep_type (HrInfer *infer, const HrShape *shape)
{
  return hr_infer_set_output (infer, 0, hr_infer_input (infer, 0)->dtype, shape);
}

static gboolean
reshape_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  gboolean allow_zero = hr_node_get_int (infer->node, "allowzero", 0) != 0;
  gint64 count = hr_shape_get_count (&input->shape);
  g_autofree char *text = NULL;
  HrShape target = { 0 };
  HrShape shape;
  int open = -1;

  hr_infer_assume (infer, 0, input->dtype, &input->shape, HR_SIZE_UNKNOWN);
  if (!hr_infer_get_shape (infer, 1, "shape", &target, error))
    return FALSE;
  shape = target;
  for (int i = 0; i < shape.rank; i++)
    if (shape.dims[i] == 0 && !allow_zero && i < input->shape.rank)
      shape.dims[i] = input->shape.dims[i];
    else if (shape.dims[i] == -1 && open < 0)
      shape.dims[open = i] = 1;
  if (hr_shape_is_valid (&shape))
    {
      if (open >= 0 && hr_shape_get_count (&shape) > 0)
        shape.dims[open] = count / hr_shape_get_count (&shape);
      else if (open >= 0)
        {
          /* Among empty tensors, the open size follows from the sizes that are not zero. */
          gint64 rest = 1;

          for (int i = 0; i < shape.rank; i++)
            rest *= MAX (shape.dims[i], 1);
          for (int i = 0; i < input->shape.rank; i++)
            shape.dims[open] *= MAX (input->shape.dims[i], 1);
          shape.dims[open] /= rest;
        }
      if (hr_shape_get_count (&shape) == count)
        return keep_type (infer, &shape);
    }
  text = hr_shape_to_string (&target);
  return hr_fail (error, HR_ERROR_INVALID, _ ("its elements do not fill the shape %s"), text);
}

/* Of an axis that is not the one of -1. */
static const HrSize *
get_target (HrSizer *sizer, int axis)
{
  const HrSize *target = hr_sizer_item (sizer, "shape", 1, (guint) axis);
  gboolean copies =
      hr_node_get_int (sizer->node, "allowzero", 0) == 0 && axis < hr_sizer_rank (sizer, 0);

  if (target == NULL || target->low > 0)
    return target;
  if (copies &&
      (target->value == 0
           ? hr_sizer_fix (sizer, target) == 0
           : target == hr_shapes_get_dims (sizer->shapes,
                                           hr_node_get_input (sizer->graph, sizer->node, 0))[axis]))
    return hr_sizer_dim (sizer, 0, axis);
  hr_sizer_assume (sizer, hr_size_reaches (target, copies));
  return target;
}

static const HrSize *
reshape_size (HrSizer *sizer)
{
  const HrSize *own = hr_sizer_item (sizer, "shape", 1, (guint) sizer->axis),
               *others = hr_sizer_number (sizer, 1);

  if (own == NULL || own->value >= 0)
    return get_target (sizer, sizer->axis);
  hr_sizer_fix (sizer, own);
  for (int axis = 0; axis < hr_node_get_output (sizer->graph, sizer->node, 0)->shape.rank; axis++)
    if (axis != sizer->axis)
      others = hr_size_multiply (others, get_target (sizer, axis));
  hr_sizer_assume (sizer, hr_size_reaches (others, 1));
  return hr_size_divide (hr_sizer_product (sizer, 0, 0, hr_sizer_rank (sizer, 0)), others);
}

static const HrSize *
flatten_size (HrSizer *sizer)
{
  int rank = hr_sizer_rank (sizer, 0), axis = (int) hr_node_get_int (sizer->node, "axis", 1);

  axis += axis < 0 ? rank : 0;
  return sizer->axis == 0 ? hr_sizer_product (sizer, 0, 0, axis)
                          : hr_sizer_product (sizer, 0, axis, rank);
}

static gboolean
flatten_infer (HrInfer *infer, GError **error)
{
  const HrShape *in = &hr_infer_input (infer, 0)->shape;
  gint64 given = hr_node_get_int (infer->node, "axis", 1);
  int axis = in->rank;

  return (given == in->rank || hr_resolve_axis (given, in->rank, &axis, error)) &&
         keep_type (infer, HR_SHAPE (hr_shape_get_product (in, 0, axis),
                                     hr_shape_get_product (in, axis, in->rank)));
}

typedef struct
{
  int axes[HR_MAX_RANK]; /* the input's that each of the output's is, or -1 */
} Permutation;

static const HrSize *
permuted_size (HrSizer *sizer)
{
  int origin = ((const Permutation *) sizer->node->params)->axes[sizer->axis];

  return origin >= 0 ? hr_sizer_dim (sizer, 0, origin) : hr_sizer_number (sizer, 1);
}

static void
squeeze_rank (HrSizer *sizer)
{
  for (int axis = 0; hr_sizer_list (sizer, "axes", 1).count == 0 && axis < hr_sizer_rank (sizer, 0);
       axis++)
    hr_sizer_fix (sizer, hr_size_equals (hr_sizer_dim (sizer, 0, axis), 1));
}

static gboolean
squeeze_infer (HrInfer *infer, GError **error)
{
  const HrShape *in = &hr_infer_input (infer, 0)->shape;
  int *origins = hr_infer_new_params (infer, Permutation)->axes;
  HrShape shape = { 0 };
  HrInts axes;
  guint32 mask;

  if (!hr_infer_get_ints (infer, 1, "axes", &axes, error) ||
      !hr_resolve_axes (&axes, in->rank, NULL, &mask, error))
    return FALSE;
  for (int i = 0; i < in->rank; i++)
    if (axes.count > 0 ? !(mask >> i & 1) : in->dims[i] != 1)
      {
        origins[shape.rank] = i;
        shape.dims[shape.rank++] = in->dims[i];
      }
    else if (in->dims[i] != 1)
      return hr_fail (error, HR_ERROR_INVALID, _ ("axis %d is not of size 1"), i);
  return keep_type (infer, &shape);
}

static gboolean
unsqueeze_infer (HrInfer *infer, GError **error)
{
  const HrShape *in = &hr_infer_input (infer, 0)->shape;
  int *origins = hr_infer_new_params (infer, Permutation)->axes;
  HrShape shape = { 0 };
  HrInts axes;
  guint32 mask;

  if (!hr_infer_get_ints (infer, 1, "axes", &axes, error) ||
      !hr_check_rank ((gint64) in->rank + axes.count, error))
    return FALSE;
  shape.rank = in->rank + (int) axes.count;
  if (!hr_resolve_axes (&axes, shape.rank, NULL, &mask, error))
    return FALSE;
  for (int i = 0, from = 0; i < shape.rank; i++)
    {
      origins[i] = mask >> i & 1 ? -1 : from++;
      shape.dims[i] = origins[i] < 0 ? 1 : in->dims[origins[i]];
    }
  return keep_type (infer, &shape);
}

static gboolean
transpose_infer (HrInfer *infer, GError **error)
{
  const HrShape *in = &hr_infer_input (infer, 0)->shape;
  int *perm = hr_infer_new_params (infer, Permutation)->axes;
  HrInts given = hr_node_get_ints (infer->node, "perm");
  HrShape shape = { in->rank };
  guint32 mask;

  for (int i = 0; i < in->rank; i++)
    perm[i] = in->rank - 1 - i;
  if (given.count > 0 && (int) given.count != in->rank)
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must have a value for each axis"), "perm");
  if (!hr_resolve_axes (&given, in->rank, perm, &mask, error))
    return FALSE;
  for (int i = 0; i < in->rank; i++)
    shape.dims[i] = in->dims[perm[i]];
  return keep_type (infer, &shape);
}

static void
transpose_axes (HrRuleBuilder *rule)
{
  const Permutation *perm = rule->node->params;

  for (int i = 0; i < hr_rule_output_shape (rule, 0)->rank; i++)
    hr_rule_link (rule, perm->axes[i], i, hr_rule_add (rule, HR_FACTOR_FREE, NULL));
}

static gboolean
transpose_view (const HrGraph *graph, const HrNode *node, guint output, const HrView *in,
                HrView *out)
{
  HrView view = *in;

  hr_view_permute (&view, ((const Permutation *) node->params)->axes);
  return hr_view_take_place (out, &view);
}

static gboolean
expand_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  HrShape shape = { 0 };

  hr_infer_assume (infer, 0, input->dtype, &input->shape, HR_SIZE_UNKNOWN);
  return hr_infer_get_shape (infer, 1, NULL, &shape, error) &&
         hr_broadcast_shapes (&shape, &input->shape, error) && keep_type (infer, &shape);
}

static const HrSize *
expand_size (HrSizer *sizer)
{
  HrSizeList target = hr_sizer_list (sizer, NULL, 1);
  int back = hr_node_get_output (sizer->graph, sizer->node, 0)->shape.rank - sizer->axis,
      rank = hr_sizer_rank (sizer, 0);
  const HrSize *own =
      back <= rank ? hr_sizer_dim (sizer, 0, rank - back) : hr_sizer_number (sizer, 1);

  if (target.items == NULL)
    return NULL;
  return back <= (int) target.count
             ? hr_sizer_broadcast (sizer, own, target.items[(int) target.count - back])
             : own;
}

static gboolean
identity_expand (HrExpansion *x, GError **error)
{
  guint value = hr_expansion_input (x, 0);

  return value >= HR_LIST_BIT ? hr_expansion_set_output (x, 0, value) : hr_expansion_keep (x);
}

static gboolean
identity_infer (HrInfer *infer, GError **error)
{
  return keep_type (infer, &hr_infer_input (infer, 0)->shape);
}

static gboolean
cast_infer (HrInfer *infer, GError **error)
{
  HrDtype dtype = HR_F32;

  if (!hr_node_get_dtype (infer->node, "to", HR_DTYPE_UNKNOWN, &dtype, error))
    return FALSE;
  if (hr_dtype_is_float (dtype) && hr_dtype_get_bits (dtype) == 8 &&
      (dtype == HR_F8E8M0 || hr_node_get_int (infer->node, "saturate", 1) == 0))
    hr_infer_refuse (infer);
  return hr_infer_set_output (infer, 0, dtype, &hr_infer_input (infer, 0)->shape);
}

static gboolean
cast_elements (HrSizer *sizer, HrSizeList elements)
{
  HrDtype dtype = hr_node_get_output (sizer->graph, sizer->node, 0)->dtype;

  for (guint i = 0; i < elements.count; i++)
    {
      const HrSize *item = hr_sizer_item (sizer, NULL, 0, i);

      /* A size fits 32 bits, or the model is beyond help. Other values may not. */
      elements.items[i] =
          dtype == HR_BOOL ? hr_size_not (hr_size_equals (item, 0))
          : dtype == HR_I32 && item != NULL && (item->low == G_MININT64 || item->low > G_MAXINT32)
              ? NULL
              : item;
    }
  return TRUE;
}

static void
cast_lower (HrLowering *lowering)
{
  hr_lowering_copy (lowering, &lowering->in[0], &lowering->out[0]);
}

static gboolean
bit_cast_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  HrDtype dtype = HR_F32;

  if (!hr_node_get_dtype (infer->node, "to", HR_DTYPE_UNKNOWN, &dtype, error))
    return FALSE;
  if (hr_dtype_get_bits (dtype) != hr_dtype_get_bits (input->dtype))
    return hr_fail (error, HR_ERROR_INVALID, _ ("the types %s and %s differ in size"),
                    hr_dtype_get_name (input->dtype), hr_dtype_get_name (dtype));
  return hr_infer_set_output (infer, 0, dtype, &input->shape);
}

static void
bit_cast_lower (HrLowering *lowering)
{
  HrView bits = lowering->in[0];

  bits.dtype = lowering->out[0].dtype;
  hr_lowering_copy (lowering, &bits, &lowering->out[0]);
}

static gboolean
cast_like_expand (HrExpansion *x, GError **error)
{
  HrDtype dtype = hr_expansion_dtype (x, hr_expansion_input (x, 1));
  gint64 saturate = hr_node_get_int (x->node, "saturate", 1);

  return hr_expansion_set_output (
      x, 0,
      hr_emit_with (x, "Cast", HR_ATTRS (HR_INT ("to", dtype), HR_INT ("saturate", saturate)),
                    hr_expansion_input (x, 0)));
}

static gboolean
dropout_expand (HrExpansion *x, GError **error)
{
  guint input = hr_expansion_input (x, 0);
  gint64 training = FALSE;

  if (hr_expansion_input (x, 2) != HR_NONE &&
      !hr_expansion_get_int (x, hr_expansion_input (x, 2), &training, error))
    return FALSE;
  if (training)
    {
      guint ratio = hr_expansion_input (x, 1) != HR_NONE ? hr_expansion_input (x, 1)
                                                         : hr_emit_scalar (x, HR_F32, 0.5);
      guint noise =
          hr_emit_with (x, "RandomUniformLike", HR_ATTRS (HR_INT ("dtype", HR_F32)), input);
      guint mask = hr_emit (x, "GreaterOrEqual", noise, hr_emit_cast (x, ratio, HR_F32));
      guint kept = hr_emit (x, "Sub", hr_emit_like (x, input, 1),
                            hr_emit_cast (x, ratio, hr_expansion_dtype (x, input)));

      hr_expansion_set_output (
          x, 0,
          hr_emit (x, "Where", mask, hr_emit (x, "Div", input, kept), hr_emit_like (x, input, 0)));
      return hr_expansion_set_output (x, 1, mask);
    }
  if (hr_expansion_has_output (x, 1))
    {
      HrExtents shape = hr_expansion_extents (x, input);
      guint one =
          hr_emit_scalar (x, x->node->opset >= 10 ? HR_BOOL : hr_expansion_dtype (x, input), 1);

      hr_expansion_set_output (x, 1, hr_emit_expand_to (x, one, &shape));
    }
  return hr_expansion_set_output (x, 0, input);
}

static guint
reshape_gradient (HrGradient *self, guint input)
{
  return hr_emit_reshape (self->x, self->gradients[0], hr_gradient_input_shape (self, 0));
}

static guint
transpose_gradient (HrGradient *self, guint input)
{
  HrInts perm = hr_node_get_ints (self->node, "perm");
  gint64 inverse[HR_MAX_RANK] = { 0 };

  for (guint i = 0; i < perm.count; i++)
    inverse[(perm.values[i] + perm.count) % perm.count] = i;
  return hr_emit_with (self->x, "Transpose", HR_ATTRS (HR_INTS_N ("perm", inverse, perm.count)),
                       self->gradients[0]);
}

#define VIEW(op_name, inputs, infer_rule, axis_rule, view_rule)                                    \
  .name = (op_name), .op_class = HR_OP_CLASS_MOVE, .flags = HR_OP_CHEAP, .min_inputs = (inputs),   \
  .infer = (infer_rule), .axes = (axis_rule), .view = (view_rule), .elements = hr_sizer_move_first
#define REGROUP(name, infer)                                                                       \
  VIEW (name, 1, infer, hr_rule_regroup, regroup_view), .lower = regroup_lower

const HrOpDef hr_ops_reshape[] = {
  { REGROUP ("Reshape", reshape_infer), .chunking = HR_CHUNKED_BY_RESHAPE, .size = reshape_size,
    .size_inputs = 1 << 1, HR_GRADIENT ("dx0 = own", reshape_gradient),
    HR_EXAMPLES ("x: f32[2, 6, 4]; y = Reshape(x, [12, 2, -1])",
                 "x: f32[3, 4, 6]; t = Transpose(x, perm=[0, 2, 1]); y = Reshape(t, [0, 4, 6])") },
  { REGROUP ("Flatten", flatten_infer), .size = flatten_size,
    HR_GRADIENT ("dx0 = own", reshape_gradient),
    HR_EXAMPLES ("x: f32[2, 3, 4]; y = Flatten(x, axis=2)") },
  { REGROUP ("Squeeze", squeeze_infer), .chunking = HR_CHUNKED_BY_RESHAPE, .size = permuted_size,
    .rank = squeeze_rank, HR_GRADIENT ("dx0 = own", reshape_gradient),
    HR_EXAMPLES ("x: f32[3, 1, 4]; y = Squeeze(x, [1])") },
  { REGROUP ("Unsqueeze", unsqueeze_infer), .size = permuted_size,
    HR_GRADIENT ("dx0 = own", reshape_gradient),
    HR_EXAMPLES ("x: f32[3, 4]; y = Unsqueeze(x, [1, -1])") },
  { VIEW ("Transpose", 1, transpose_infer, transpose_axes, transpose_view), .size = permuted_size,
    HR_GRADIENT ("dx0 = own", transpose_gradient), .torch = "$0.permute({perm})",
    HR_EXAMPLES ("x: f32[2, 3, 4]; y = Transpose(x, perm=[2, 0, 1])") },
  { VIEW ("Expand", 2, expand_infer, hr_rule_elementwise, hr_view_of_input), .size = expand_size,
    .chunking = HR_CHUNKED_BY_SHAPE, .size_inputs = 1 << 1, HR_GRADIENT ("dx0 = g"),
    HR_EXAMPLES ("x: f32[3, 1]; y = Expand(x, [2, 1, 4])") },
  { VIEW ("Identity", 1, identity_infer, hr_rule_elementwise, hr_view_of_input),
    .expand = identity_expand, HR_GRADIENT ("dx0 = g"), .meaning = HR_MEANS_COPY, .torch = "$0",
    HR_EXAMPLES ("x: f32[3, 4]; y = Identity(x)") },
  {
      .name = "Cast",
      .op_class = HR_OP_CLASS_MAP,
      .flags = HR_OP_IN_PLACE | HR_OP_CHEAP,
      .layout = HR_LAYOUT_LIKE_INPUT,
      .min_inputs = 1,
      .infer = cast_infer,
      .axes = hr_rule_elementwise,
      .view = hr_view_of_input,
      .elements = cast_elements,
      .lower = cast_lower,
      HR_GRADIENT ("dx0 = g"),
      .meaning = HR_MEANS_CONVERSION,
      .torch = "$0.to({dtype})",
      HR_EXAMPLES ("x: i64[3, 4]; y = Cast(x, to=1); z = Cast(y, to=1)"),
  },
  {
      .name = "BitCast",
      .op_class = HR_OP_CLASS_MOVE,
      .flags = HR_OP_IN_PLACE | HR_OP_CHEAP,
      .layout = HR_LAYOUT_LIKE_INPUT,
      .min_inputs = 1,
      .infer = bit_cast_infer,
      .axes = hr_rule_elementwise,
      .lower = bit_cast_lower,
      .torch = "$0.view({dtype})",
      HR_EXAMPLES ("x: f32[3, 4]; y = BitCast(x, to=6)"),
  },
  { HR_COMPOSITE ("CastLike", 2, cast_like_expand), .chunking = HR_CHUNKED_AS_PARTS },
  { HR_COMPOSITE ("Dropout", 1, dropout_expand) },
  { NULL },
};
