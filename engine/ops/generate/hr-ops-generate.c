/* Ops that make a tensor from sizes and positions. */
#include "engine/base/hr-scalar.h"
#include "engine/ops/hr-families.h"

#include <math.h>

static gboolean
constant_infer (HrInfer *infer, GError **error)
{
  for (guint i = 0; i < infer->node->n_attrs; i++)
    {
      const HrAttr *attr = &infer->node->attrs[i];
      gboolean is_list = attr->type >= HR_ATTR_FLOATS;
      const HrShape shape = { is_list, { attr->count } };
      gboolean is_float = attr->type == HR_ATTR_FLOAT || attr->type == HR_ATTR_FLOATS;

      if (attr->type == HR_ATTR_TENSOR && attr->tensor != NULL)
        {
          infer->outputs[0] =
              (HrInferred){ attr->tensor->dtype, attr->tensor->shape, attr->tensor };
          return TRUE;
        }
      if (is_float || attr->type == HR_ATTR_INT || attr->type == HR_ATTR_INTS)
        return hr_infer_set_constant (infer, 0, is_float ? HR_F32 : HR_I64, &shape,
                                      is_float ? (gconstpointer) attr->floats : attr->ints,
                                      error) != NULL;
    }
  return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("its value is not a tensor of numbers"));
}

static gboolean
give_sizes (HrInfer *infer, const HrShape *shape, const gint64 *sizes, GError **error)
{
  for (guint i = 0; i < infer->node->n_inputs; i++)
    hr_infer_skip_input (infer, i);
  return hr_infer_set_constant (infer, 0, HR_I64, shape, sizes, error) != NULL;
}

static gboolean
shape_infer (HrInfer *infer, GError **error)
{
  const HrShape *in = &hr_infer_input (infer, 0)->shape;
  gint64 start = hr_node_get_int (infer->node, "start", 0);
  gint64 end = hr_node_get_int (infer->node, "end", in->rank);

  start = start < 0 ? MAX (start + in->rank, 0) : MIN (start, in->rank);
  end = end < 0 ? MAX (end + in->rank, 0) : MIN (end, in->rank);
  return give_sizes (infer, HR_SHAPE (MAX (end - start, 0)), in->dims + start, error);
}

static gboolean
shape_elements (HrSizer *sizer, HrSizeList elements)
{
  gint64 start = hr_node_get_int (sizer->node, "start", 0);

  start = start < 0 ? MAX (start + hr_sizer_rank (sizer, 0), 0) : start;
  for (guint i = 0; i < elements.count; i++)
    elements.items[i] = hr_sizer_dim (sizer, 0, (int) (start + i));
  return TRUE;
}

static gboolean
size_elements (HrSizer *sizer, HrSizeList elements)
{
  elements.items[0] = hr_sizer_product (sizer, 0, 0, hr_sizer_rank (sizer, 0));
  return TRUE;
}

static const HrSize *
fill_size (HrSizer *sizer)
{
  return hr_sizer_item (sizer, NULL, 0, (guint) sizer->axis);
}

static const HrSize *
range_size (HrSizer *sizer)
{
  const HrSize *start = hr_sizer_item (sizer, NULL, 0, 0),
               *limit = hr_sizer_item (sizer, NULL, 1, 0),
               *step = hr_sizer_item (sizer, NULL, 2, 0);

  if (step == NULL || step->value < -G_MAXINT32)
    return NULL;
  return step->value > 0 ? hr_size_count_steps (start, limit, step->value)
                         : hr_size_count_steps (limit, start, -step->value);
}

static gboolean
size_infer (HrInfer *infer, GError **error)
{
  gint64 count = hr_shape_get_count (&hr_infer_input (infer, 0)->shape);

  return give_sizes (infer, &(HrShape){ 0 }, &count, error);
}

/* Of whichever kind the output's type is. */
typedef struct
{
  double real;
  gint64 integer;
} Number;

static HrTerm
number_term (HrKernel *k, HrDtype dtype, Number number)
{
  return hr_dtype_is_float (dtype) ? hr_expr_real (k, dtype, number.real)
                                   : hr_expr_integer (k, dtype, number.integer);
}

static gboolean
fill_infer (HrInfer *infer, GError **error)
{
  const HrAttr *attr = hr_node_find_attr (infer->node, "value", HR_ATTR_TENSOR);
  Number *number = hr_infer_new_params (infer, Number);
  HrDtype dtype = attr != NULL && attr->tensor != NULL ? attr->tensor->dtype : HR_F32;
  const HrTensor *sizes = hr_infer_input (infer, 0);
  HrShape shape = { (int) MIN (hr_shape_get_count (&sizes->shape), HR_MAX_RANK) };

  for (int i = 0; i < shape.rank; i++)
    shape.dims[i] = 1;
  hr_infer_assume (infer, 0, dtype, &shape, HR_SIZE_UNKNOWN);
  if (attr != NULL && attr->tensor != NULL)
    {
      g_autoptr (HrArray) value = NULL;

      if (hr_shape_get_count (&attr->tensor->shape) != 1 || hr_dtype_get_bits (dtype) == 0)
        return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must hold one value"), "value");
      value = hr_stored_load (attr->tensor, NULL);
      if (value != NULL)
        *number = (Number){ hr_scalar_get_real (dtype, value->data, 0),
                            hr_scalar_get_int (dtype, value->data, 0) };
      else
        hr_infer_refuse (infer);
    }
  return hr_infer_get_shape (infer, 0, NULL, &shape, error) &&
         hr_infer_set_output (infer, 0, dtype, &shape);
}

static void
fill_lower (HrLowering *lowering)
{
  HrKernel k = hr_expr_start (&lowering->out[0]);

  number_term (&k, lowering->out[0].dtype, *(const Number *) lowering->node->params);
  hr_lowering_emit (lowering, &k);
}

typedef struct
{
  Number start, delta;
} Range;

static gboolean
get_number (HrInfer *infer, guint index, Number *number, GError **error)
{
  if (hr_dtype_is_float (hr_infer_input (infer, 0)->dtype))
    return hr_infer_get_real (infer, index, NULL, &number->real, error);
  if (!hr_infer_get_int (infer, index, NULL, &number->integer, error))
    return FALSE;
  number->real = (double) number->integer;
  return TRUE;
}

static gboolean
range_infer (HrInfer *infer, GError **error)
{
  HrDtype dtype = hr_infer_input (infer, 0)->dtype;
  Range *range = hr_infer_new_params (infer, Range);
  Number limit = { 0 };
  gint64 span = 0;
  double count;

  if (!get_number (infer, 0, &range->start, error) || !get_number (infer, 1, &limit, error) ||
      !get_number (infer, 2, &range->delta, error))
    {
      hr_infer_assume_length (infer, dtype);
      return FALSE;
    }
  if (range->delta.real == 0)
    return hr_fail (error, HR_ERROR_INVALID, _ ("its step is zero"));
  if (hr_dtype_is_float (dtype) ||
      __builtin_sub_overflow (limit.integer, range->start.integer, &span))
    count = ceil ((limit.real - range->start.real) / range->delta.real);
  else
    count = ceil ((double) span / range->delta.real);
  return hr_infer_set_output (infer, 0, dtype,
                              HR_SHAPE (count > 0 ? (gint64) MIN (count, 0x1p62) : 0));
}

static void
range_lower (HrLowering *lowering)
{
  const Range *range = lowering->node->params;
  HrDtype dtype = hr_dtype_is_float (lowering->out[0].dtype) ? HR_F64 : HR_I64;
  HrKernel k = hr_expr_start (&lowering->out[0]);
  HrTerm value = hr_expr_cast (&k, hr_expr_index (&k, 0, lowering->out[0].origin[0]), dtype);

  value = hr_expr_binary (&k, HR_MAP_MUL, value, number_term (&k, dtype, range->delta));
  hr_expr_binary (&k, HR_MAP_ADD, value, number_term (&k, dtype, range->start));
  hr_lowering_emit (lowering, &k);
}

/* Column minus row, in the whole output. */
static HrTerm
diagonal_term (HrKernel *k, const HrView *out)
{
  int last = out->shape.rank - 1;
  HrTerm column = hr_expr_index (k, last, out->origin[last]);

  return hr_expr_binary (k, HR_MAP_SUB, column, hr_expr_index (k, last - 1, out->origin[last - 1]));
}

static gboolean
eye_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  HrDtype dtype = input->dtype;

  hr_infer_skip_input (infer, 0);
  return hr_infer_check_rank (infer, 0, 2, 2, error) &&
         hr_node_get_dtype (infer->node, "dtype", dtype, &dtype, error) &&
         hr_infer_set_output (infer, 0, dtype, &input->shape);
}

static void
eye_lower (HrLowering *lowering)
{
  HrKernel k = hr_expr_start (&lowering->out[0]);
  HrTerm diagonal = diagonal_term (&k, &lowering->out[0]);

  hr_expr_binary (&k, HR_MAP_EQUAL, diagonal,
                  hr_expr_integer (&k, HR_I64, hr_node_get_int (lowering->node, "k", 0)));
  hr_lowering_emit (lowering, &k);
}

static gboolean
triangle_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  const HrTensor *offset = hr_infer_input (infer, 1);

  return hr_infer_check_rank (infer, 0, 2, HR_MAX_RANK, error) &&
         (offset == NULL || hr_check_broadcast (&offset->shape, HR_SHAPE (1), error)) &&
         hr_infer_set_output (infer, 0, input->dtype, &input->shape);
}

static void
triangle_axes (HrRuleBuilder *rule)
{
  hr_rule_elementwise (rule);
  for (guint i = 1; i <= 2; i++)
    rule->rule->factors[rule->rule->n_factors - i].kind = HR_FACTOR_POSITIONAL;
}

static void
triangle_lower (HrLowering *lowering)
{
  const HrView *out = &lowering->out[0];
  gboolean upper = hr_node_get_int (lowering->node, "upper", 1) != 0;
  HrKernel k = hr_expr_start (out);
  HrTerm value = hr_expr_input (&k, &lowering->in[0], out->dtype);
  HrTerm diagonal = diagonal_term (&k, out);
  HrTerm offset = hr_lowering_input (lowering, 1) != NULL
                      ? hr_expr_input (&k, &lowering->in[1], HR_I64)
                      : hr_expr_integer (&k, HR_I64, 0);
  HrTerm kept =
      hr_expr_binary (&k, HR_MAP_LESS_EQUAL, upper ? offset : diagonal, upper ? diagonal : offset);

  hr_expr_select (&k, kept, value, hr_expr_real (&k, out->dtype, 0));
  hr_lowering_emit (lowering, &k);
}

static gboolean
one_hot_expand (HrExpansion *x, GError **error)
{
  guint indices = hr_emit_cast (x, hr_expansion_input (x, 0), HR_I64);
  HrExtents along = { hr_expansion_rank (x, indices) + 1 };
  const HrSize *depth;
  guint positions, hot, off;
  int axis;

  if (!hr_check_rank (along.rank, error) ||
      !hr_expansion_get_size (x, hr_expansion_input (x, 1), &depth, error) ||
      !hr_resolve_axis (hr_node_get_int (x->node, "axis", -1), along.rank, &axis, error))
    return FALSE;
  for (int i = 0; i < along.rank; i++)
    along.dims[i] = i == axis ? depth : hr_expansion_number (x, 1);
  if (x->node->opset >= 11)
    {
      guint negative = hr_emit (x, "Less", indices, hr_emit_like (x, indices, 0));

      indices = hr_emit (x, "Where", negative, hr_emit (x, "Add", indices, hr_emit_size (x, depth)),
                         indices);
    }
  positions = hr_emit_range_to (x, depth);
  if (along.rank > 1)
    positions = hr_emit_reshape_to (x, positions, &along);
  hot = hr_emit (x, "Equal", hr_emit_unsqueeze (x, indices, axis), positions);
  off = hr_emit_select (x, hr_expansion_input (x, 2), 0, 0);
  return hr_expansion_set_output (
      x, 0, hr_emit (x, "Where", hot, hr_emit_select (x, hr_expansion_input (x, 2), 0, 1), off));
}

#define GENERATOR(op_name, inputs, infer_rule, axis_rule, lower_rule)                              \
  .name = (op_name), .op_class = HR_OP_CLASS_MOVE, .min_inputs = (inputs), .infer = (infer_rule),  \
  .axes = (axis_rule), .lower = (lower_rule)

const HrOpDef hr_ops_generate[] = {
  { GENERATOR ("Constant", 0, constant_infer, NULL, NULL), .meaning = HR_MEANS_CONSTANT },
  { GENERATOR ("Shape", 1, shape_infer, NULL, NULL), .size = hr_sizer_get_fixed,
    .size_inputs = 1 << 0, .elements = shape_elements },
  { GENERATOR ("Size", 1, size_infer, NULL, NULL), .size_inputs = 1 << 0, .elements = size_elements,
    .torch = "torch.tensor($0.numel(), device=device)" },
  { GENERATOR ("ConstantOfShape", 1, fill_infer, hr_rule_elementwise, fill_lower),
    .chunking = HR_CHUNKED_BY_SHAPE, .size = fill_size, .size_inputs = 1 << 0, .flags = HR_OP_CHEAP,
    HR_EXAMPLES ("x: f32[3, 4]; s = Shape(x); z = ConstantOfShape(s); y = Add(x, z)") },
  { GENERATOR ("Range", 3, range_infer, hr_rule_positional, range_lower),
    .chunking = HR_CHUNKED_FROM_WHOLE, .flags = HR_OP_CHEAP, .size = range_size,
    .size_inputs = 1 << 0 | 1 << 1, .falls_with = 1 << 0 | 1 << 2,
    HR_EXAMPLES ("x: f32[3, 7]; r = Range(0.5, 4.0, 0.5); y = Add(x, r)") },
  { GENERATOR ("EyeLike", 1, eye_infer, hr_rule_positional, eye_lower), .flags = HR_OP_CHEAP,
    HR_EXAMPLES ("x: f32[5, 7]; e = EyeLike(x, k=1); y = Add(x, e)") },
  { GENERATOR ("Trilu", 1, triangle_infer, triangle_axes, triangle_lower),
    .chunking = HR_CHUNKED_BY_DIAGONAL, .flags = HR_OP_CHEAP | HR_OP_IN_PLACE_FIRST,
    .layout = HR_LAYOUT_LIKE_INPUT, HR_GRADIENT ("dx0 = same(g)"),
    HR_EXAMPLES ("x: f32[2, 5, 7]; y = Trilu(x, 1, upper=0)") },
  { HR_COMPOSITE ("OneHot", 3, one_hot_expand) },
  { NULL },
};
