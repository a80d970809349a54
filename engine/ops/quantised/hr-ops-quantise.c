/* Between real and quantised values. */
#include "engine/ops/hr-composite.h"

#include <math.h>

enum
{
  IN_VALUE,
  IN_SCALE,
  IN_ZERO,
};

static gboolean
is_quantising (const HrNode *node)
{
  return node->def->data != NULL;
}

/* Gives each position its block's parameter, by a split of the axis or else by a lookup. */
static guint
spread_blocks (HrExpansion *x, guint parameter, int axis, const HrSize *size, gint64 block,
               gboolean splits)
{
  guint blocks;

  if (parameter == HR_NONE)
    return HR_NONE;
  if (splits)
    return hr_emit_unsqueeze (x, parameter, axis + 1);
  blocks = hr_emit_by (x, "Div", hr_emit_range_to (x, size), (double) block);
  return hr_emit_on_axis (x, "Gather", axis, hr_emit_cast (x, parameter, HR_F32), blocks);
}

static gboolean
find_result_dtype (const HrGraph *graph, const HrNode *node, HrDtype *dtype, GError **error)
{
  const HrTensor *like = hr_node_get_input (graph, node, is_quantising (node) ? IN_ZERO : IN_SCALE);

  *dtype = like != NULL ? like->dtype : HR_U8;
  return hr_node_get_int (node, "output_dtype", 0) == 0 ||
         hr_node_get_dtype (node, "output_dtype", *dtype, dtype, error);
}

/* Whether a scale or a zero point lines up with the value as NumPy would broadcast it. */
static gboolean
is_aligned (HrExpansion *x, guint parameter, int axis, int rank)
{
  return hr_expansion_rank (x, parameter) != 1 || axis == rank - 1;
}

/* The rules below take a scale and a zero point that broadcast, so this reshapes them until they
 * do. */
static gboolean
linear_expand (HrExpansion *x, GError **error)
{
  guint operands[] = { hr_expansion_input (x, IN_VALUE), hr_expansion_input (x, IN_SCALE),
                       hr_expansion_input (x, IN_ZERO) };
  HrExtents shape = hr_expansion_extents (x, operands[IN_VALUE]);
  gint64 block = hr_node_get_int (x->node, "block_size", 0);
  gboolean has_blocks =
      block > 0 && shape.rank > 1 && hr_expansion_rank (x, operands[IN_SCALE]) == shape.rank;
  gboolean is_single = !has_blocks && hr_composite_is_single (x, operands[IN_SCALE]);
  gboolean splits;
  int axis = shape.rank > 0 ? shape.rank - 1 : 0;
  HrDtype dtype;
  guint result;

  if (!find_result_dtype (x->graph, x->node, &dtype, error) ||
      (!is_single && !hr_resolve_axis (hr_node_get_int (x->node, "axis", shape.rank > 1),
                                       shape.rank, &axis, error)))
    return FALSE;
  block = is_single ? 0 : block;
  if (block <= 0 && x->node->def->infer != NULL &&
      is_aligned (x, operands[IN_SCALE], axis, shape.rank) &&
      is_aligned (x, operands[IN_ZERO], axis, shape.rank))
    return hr_expansion_keep (x);

  /* The lookup holds at any size, but takes more memory. */
  splits =
      block > 0 && shape.dims[axis]->value % block == 0 &&
      hr_expansion_fix (x, hr_size_apply_number (HR_SIZE_MODULO, shape.dims[axis], block)) == 0;
  for (guint i = IN_SCALE; i <= IN_ZERO; i++)
    if (block > 0)
      operands[i] = spread_blocks (x, operands[i], axis, shape.dims[axis], block, splits);
    else if (operands[i] != HR_NONE)
      operands[i] = is_single ? hr_emit_reshape (x, operands[i], &(HrShape){ 0 })
                              : hr_emit_along (x, operands[i], axis, shape.rank);
  if (splits)
    operands[IN_VALUE] = hr_emit_split_axis (x, operands[IN_VALUE], axis, -1, block);
  result =
      hr_expansion_add (x, x->node->def->name,
                        HR_ATTRS (HR_INT ("axis", -1), HR_INT ("output_dtype", dtype),
                                  HR_INT ("saturate", hr_node_get_int (x->node, "saturate", 1))),
                        operands, 3, NULL, 1);
  return hr_expansion_set_output (x, 0, splits ? hr_emit_reshape_to (x, result, &shape) : result);
}

static gboolean
linear_infer (HrInfer *infer, GError **error)
{
  const HrShape *shape = &hr_infer_input (infer, IN_VALUE)->shape;
  HrDtype dtype;

  if (!find_result_dtype (infer->graph, infer->node, &dtype, error))
    return FALSE;
  for (guint i = IN_SCALE; i <= IN_ZERO; i++)
    if (hr_infer_input (infer, i) != NULL &&
        !hr_check_broadcast (&hr_infer_input (infer, i)->shape, shape, error))
      return FALSE;
  if (hr_dtype_is_float (dtype) && hr_dtype_get_bits (dtype) == 8 &&
      hr_node_get_int (infer->node, "saturate", 1) == 0)
    hr_infer_refuse (infer);
  return hr_infer_set_output (infer, 0, dtype, shape);
}

static HrTerm
take_operand (HrKernel *kernel, HrLowering *lowering, guint index, HrDtype dtype)
{
  const HrView *view = hr_lowering_input (lowering, index);

  return view != NULL ? hr_expr_input (kernel, view, dtype) : hr_expr_real (kernel, dtype, 0);
}

static void
quantise_lower (HrLowering *lowering)
{
  HrDtype result = lowering->out[0].dtype;
  int bits = (int) hr_dtype_get_bits (result);
  double lowest = hr_dtype_is_signed (result) ? -ldexp (1, bits - 1) : 0;
  HrDtype dtype = bits > 16 ? HR_F64 : HR_F32;
  HrKernel k = hr_expr_start (&lowering->out[0]);
  HrTerm value = take_operand (&k, lowering, IN_VALUE, dtype);

  value = hr_expr_binary (&k, HR_MAP_DIV, value, take_operand (&k, lowering, IN_SCALE, dtype));
  if (!hr_dtype_is_float (result))
    value = hr_expr_unary (&k, HR_MAP_ROUND, value);
  value = hr_expr_binary (&k, HR_MAP_ADD, value, take_operand (&k, lowering, IN_ZERO, dtype));
  /* Storing a small float saturates it. */
  if (!hr_dtype_is_float (result))
    hr_expr_with (&k, HR_MAP_MIN, hr_expr_with (&k, HR_MAP_MAX, value, lowest),
                  lowest + ldexp (1, bits) - 1);
  hr_lowering_emit (lowering, &k);
}

static void
dequantise_lower (HrLowering *lowering)
{
  HrKernel k = hr_expr_start (&lowering->out[0]);
  HrTerm value = take_operand (&k, lowering, IN_VALUE, HR_F32);

  value = hr_expr_binary (&k, HR_MAP_SUB, value, take_operand (&k, lowering, IN_ZERO, HR_F32));
  hr_expr_binary (&k, HR_MAP_MUL, value, take_operand (&k, lowering, IN_SCALE, HR_F32));
  hr_lowering_emit (lowering, &k);
}

/* The range is widened to hold 0. */
static gboolean
dynamic_expand (HrExpansion *x, GError **error)
{
  guint value = hr_expansion_input (x, 0);
  guint low = hr_emit_by (x, "Min", hr_emit_total (x, "ReduceMin", value), 0);
  guint high = hr_emit_by (x, "Max", hr_emit_total (x, "ReduceMax", value), 0);
  guint step = hr_emit_by (x, "Div", hr_emit (x, "Sub", high, low), G_MAXUINT8);
  guint scale =
      hr_emit (x, "Where", hr_emit (x, "Equal", high, low), hr_emit_like (x, value, 1), step);
  guint zero = hr_emit (x, "QuantizeLinear", hr_emit (x, "Neg", low), scale);

  hr_expansion_set_output (x, 0, hr_emit (x, "QuantizeLinear", value, scale, zero));
  hr_expansion_set_output (x, 1, scale);
  return hr_expansion_set_output (x, 2, zero);
}

/* The codes of @bits that each byte of the last axis holds, low bits first, up to @size of them. */
static guint
unpack_codes (HrExpansion *x, guint bytes, gint64 bits, gint64 size)
{
  int rank = hr_expansion_rank (x, bytes);
  guint shifts =
      hr_emit_cast (x, hr_emit_by (x, "Mul", hr_emit_range (x, 8 / bits), (double) bits), HR_U8);
  guint codes = hr_emit_with (x, "BitShift", HR_ATTRS (HR_TEXT ("direction", "RIGHT")),
                              hr_emit_unsqueeze (x, bytes, rank), shifts);

  codes = hr_emit_merge_axes (x, hr_emit_by (x, "BitwiseAnd", codes, (1 << bits) - 1), rank - 1,
                              rank + 1);
  return size < hr_expansion_dim (x, codes, -1) ? hr_emit_slice (x, codes, -1, 0, size) : codes;
}

/* Looks the rows up first, so that the table is never widened. */
static gboolean
gather_blocks_expand (HrExpansion *x, GError **error)
{
  enum
  {
    DATA,
    INDICES,
    SCALES,
    ZEROS
  };
  guint operands[] = { hr_expansion_input (x, DATA), hr_expansion_input (x, SCALES),
                       hr_expansion_input (x, ZEROS) };
  guint indices = hr_expansion_input (x, INDICES);
  int rank = hr_expansion_rank (x, operands[IN_VALUE]);
  gboolean in_bytes = hr_expansion_dtype (x, operands[IN_VALUE]) == HR_U8;
  gint64 bits = hr_node_get_int (x->node, "bits", 4);
  int gather_axis, block_axis;
  gint64 block;

  if (!hr_resolve_axis (hr_node_get_int (x->node, "gather_axis", 0), rank, &gather_axis, error) ||
      !hr_resolve_axis (hr_node_get_int (x->node, "quantize_axis", 1), rank, &block_axis, error) ||
      !hr_composite_get_count (x, "block_size", 128, &block, error))
    return FALSE;
  if (gather_axis == block_axis ||
      (in_bytes && (block_axis != rank - 1 || (bits != 2 && bits != 4 && bits != 8))))
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("this layout of the blocks is not supported"));

  for (guint i = 0; i < 3 && operands[i] != HR_NONE; i++)
    operands[i] = hr_emit_on_axis (x, "Gather", gather_axis, operands[i], indices);
  if (in_bytes && bits < 8)
    operands[IN_VALUE] = unpack_codes (x, operands[IN_VALUE], bits, G_MAXINT64);
  if (in_bytes && operands[IN_ZERO] == HR_NONE)
    operands[IN_ZERO] = hr_emit (x, "Expand", hr_emit_scalar (x, HR_U8, 1 << (bits - 1)),
                                 hr_emit (x, "Shape", operands[IN_SCALE]));
  else if (in_bytes && bits < 8)
    operands[IN_ZERO] =
        unpack_codes (x, operands[IN_ZERO], bits, hr_expansion_dim (x, operands[IN_SCALE], -1));
  block_axis += block_axis > gather_axis ? hr_expansion_rank (x, indices) - 1 : 0;
  return hr_expansion_set_output (
      x, 0,
      hr_expansion_add (x, "DequantizeLinear",
                        HR_ATTRS (HR_INT ("axis", block_axis), HR_INT ("block_size", block)),
                        operands, 3, NULL, 1));
}

#define LINEAR(op_name, lower_rule)                                                                \
  .name = (op_name), .op_class = HR_OP_CLASS_MAP, .flags = HR_OP_CHEAP,                            \
  .layout = HR_LAYOUT_LIKE_INPUT, .min_inputs = 2, .expand = linear_expand, .infer = linear_infer, \
  .axes = hr_rule_elementwise, .lower = (lower_rule)

const HrOpDef hr_ops_quantise[] = {
  {
      LINEAR ("QuantizeLinear", quantise_lower),
      .data = "quantises",
      HR_NEEDS ([1] = HR_NEED_QUANTUM),
      HR_EXAMPLES ("x: f32[3, 3, 5]; y = QuantizeLinear(x, [0.1, 0.01, 0.005], i8([1, 0, -9]))",
                   "opset 21; x: f32[5, 3]; q = QuantizeLinear(x, 0.1, i4(1)); y = "
                   "DequantizeLinear(q, 0.1)"),
  },
  {
      LINEAR ("DequantizeLinear", dequantise_lower),
      HR_NEEDS ([1] = HR_NEED_QUANTUM),
      HR_EXAMPLES ("opset 21; x: u8[5, 6]; s: f32[5, 3]; z: u8[5, 3]; y = "
                   "DequantizeLinear(x, s, z, block_size=2)"),
  },
  { HR_COMPOSITE ("DynamicQuantizeLinear", 1, dynamic_expand),
    HR_EXAMPLES ("x: f32[4, 5]; y, s, z = DynamicQuantizeLinear(x)") },
  { HR_RUNTIME_COMPOSITE ("QuantizeLinear", 2, linear_expand), .data = "quantises" },
  { HR_RUNTIME_COMPOSITE ("DequantizeLinear", 2, linear_expand) },
  { HR_RUNTIME_COMPOSITE ("GatherBlockQuantized", 3, gather_blocks_expand),
    HR_NEEDS ([1] = HR_NEED_INDEX),
    HR_EXAMPLES ("w: weight u8[3, 16]; s: weight f32[3, 2]; i: i64[2, 5]; y = "
                 "com.microsoft.GatherBlockQuantized(w, i, s, block_size=16)") },
  { NULL },
};
