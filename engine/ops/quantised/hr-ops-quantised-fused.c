/* Ops that read or write quantised tensors, with the scales and zero points as further inputs. */
#include "engine/ops/hr-composite.h"

#define INPUT(index) hr_expansion_input (x, (index))

/* Input @first, whose scale and zero point follow it. */
static guint
dequantise_input (HrExpansion *x, guint first)
{
  return hr_emit (x, "DequantizeLinear", INPUT (first), INPUT (first + 1), INPUT (first + 2));
}

/* The scale is input @scale, and the zero point follows it. Without one, the type is @like's. */
static gboolean
quantise_output (HrExpansion *x, guint value, guint scale, guint like)
{
  guint zero = INPUT (scale + 1) != HR_NONE ? INPUT (scale + 1) : hr_emit_like (x, like, 0);

  return hr_expansion_set_output (x, 0, hr_emit (x, "QuantizeLinear", value, INPUT (scale), zero));
}

/* A vector has a scale for each row. */
static guint
emit_product_scale (HrExpansion *x, guint left_scale, guint right_scale)
{
  left_scale = hr_emit_cast (x, left_scale, HR_F32);
  if (hr_expansion_rank (x, left_scale) == 1 && !hr_composite_is_single (x, left_scale))
    left_scale = hr_emit_along (x, left_scale, 0, 2);
  return hr_emit (x, "Mul", left_scale, hr_emit_cast (x, right_scale, HR_F32));
}

/* From int32 sums in units of @scale to the output, whose scale is input @index. The two scales are
 * divided first, which rounds as ONNX Runtime does. */
static gboolean
requantise_output (HrExpansion *x, guint sums, guint scale, guint index)
{
  guint ratio = hr_emit (x, "Div", scale, hr_emit_cast (x, INPUT (index), HR_F32));
  guint value = hr_emit (x, "Mul", hr_emit_cast (x, sums, HR_F32), ratio);

  return hr_expansion_set_output (
      x, 0, hr_emit (x, "QuantizeLinear", value, hr_emit_like (x, value, 1), INPUT (index + 1)));
}

static gboolean
to_float_expand (HrExpansion *x, GError **error)
{
  enum
  {
    LEFT,
    RIGHT,
    LEFT_SCALE,
    RIGHT_SCALE,
    LEFT_ZERO,
    RIGHT_ZERO,
    BIAS
  };
  guint scale = emit_product_scale (x, INPUT (LEFT_SCALE), INPUT (RIGHT_SCALE));
  guint sums = hr_emit (x, "MatMulInteger", INPUT (LEFT), INPUT (RIGHT), INPUT (LEFT_ZERO),
                        INPUT (RIGHT_ZERO));
  guint value = hr_emit_cast (x, hr_emit (x, "Mul", hr_emit_cast (x, sums, HR_F32), scale),
                              hr_expansion_dtype (x, INPUT (LEFT_SCALE)));

  return hr_expansion_set_output (x, 0, hr_emit_optional (x, "Add", value, INPUT (BIAS)));
}

static gboolean
dynamic_matmul_expand (HrExpansion *x, GError **error)
{
  enum
  {
    LEFT,
    RIGHT,
    RIGHT_SCALE,
    RIGHT_ZERO,
    BIAS
  };
  guint left[3];

  hr_emit_many (x, "DynamicQuantizeLinear", NULL, left, 3, INPUT (LEFT));
  return hr_expansion_set_output (x, 0,
                                  hr_emit (x, HR_RUNTIME ":MatMulIntegerToFloat", left[0],
                                           INPUT (RIGHT), left[1], INPUT (RIGHT_SCALE), left[2],
                                           INPUT (RIGHT_ZERO), INPUT (BIAS)));
}

/* The inputs of QLinearMatMul and QLinearConv. QGemm has its bias before the output's scale. */
enum
{
  Q_LEFT,
  Q_LEFT_SCALE,
  Q_LEFT_ZERO,
  Q_RIGHT,
  Q_RIGHT_SCALE,
  Q_RIGHT_ZERO,
  Q_OUT_SCALE,
  Q_OUT_ZERO,
  Q_BIAS,
};

static gboolean
matmul_expand (HrExpansion *x, GError **error)
{
  guint sums;

  if (hr_dtype_is_float (hr_expansion_dtype (x, INPUT (Q_LEFT))) ||
      hr_dtype_is_float (hr_expansion_dtype (x, INPUT (Q_RIGHT))))
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("only int8 and uint8 are supported"));
  sums = hr_emit (x, "MatMulInteger", INPUT (Q_LEFT), INPUT (Q_RIGHT), INPUT (Q_LEFT_ZERO),
                  INPUT (Q_RIGHT_ZERO));
  return requantise_output (
      x, sums, emit_product_scale (x, INPUT (Q_LEFT_SCALE), INPUT (Q_RIGHT_SCALE)), Q_OUT_SCALE);
}

static guint
transpose_if (HrExpansion *x, guint value, const char *attr)
{
  return hr_node_get_int (x->node, attr, 0) != 0 ? hr_emit_transpose (x, value, 1, 0) : value;
}

static gboolean
gemm_expand (HrExpansion *x, GError **error)
{
  enum
  {
    BIAS = Q_OUT_SCALE,
    OUT_SCALE
  };
  guint left = transpose_if (x, INPUT (Q_LEFT), "transA");
  guint right = transpose_if (x, INPUT (Q_RIGHT), "transB");
  guint scale = emit_product_scale (
      x, hr_emit_by (x, "Mul", INPUT (Q_LEFT_SCALE), hr_node_get_float (x->node, "alpha", 1)),
      INPUT (Q_RIGHT_SCALE));
  guint sums = hr_emit_optional (
      x, "Add",
      hr_emit (x, "MatMulInteger", left, right, INPUT (Q_LEFT_ZERO), INPUT (Q_RIGHT_ZERO)),
      INPUT (BIAS));

  if (INPUT (OUT_SCALE) != HR_NONE)
    return requantise_output (x, sums, scale, OUT_SCALE);
  return hr_expansion_set_output (x, 0, hr_emit (x, "Mul", hr_emit_cast (x, sums, HR_F32), scale));
}

static gboolean
conv_expand (HrExpansion *x, GError **error)
{
  int rank = hr_expansion_rank (x, INPUT (Q_LEFT));
  guint scale =
      hr_emit_along (x, hr_emit (x, "Mul", INPUT (Q_LEFT_SCALE), INPUT (Q_RIGHT_SCALE)), 1, rank);
  guint sums = hr_emit_as (x, "ConvInteger", INPUT (Q_LEFT), INPUT (Q_RIGHT), INPUT (Q_LEFT_ZERO),
                           INPUT (Q_RIGHT_ZERO));

  return requantise_output (
      x, hr_emit_optional (x, "Add", sums, hr_emit_along (x, INPUT (Q_BIAS), 1, rank)), scale,
      Q_OUT_SCALE);
}

/* In these, HrOpDef.data names the op on real values. */
static gboolean
unary_expand (HrExpansion *x, GError **error)
{
  int channels =
      hr_node_get_int (x->node, "channels_last", 0) != 0 ? hr_expansion_rank (x, INPUT (0)) - 1 : 1;
  guint value = hr_emit_as (x, x->node->def->data,
                            hr_emit_move_axis (x, dequantise_input (x, 0), channels, 1));

  return quantise_output (x, hr_emit_move_axis (x, value, 1, channels), 3, INPUT (0));
}

static gboolean
binary_expand (HrExpansion *x, GError **error)
{
  guint left = dequantise_input (x, Q_LEFT);

  return quantise_output (x, hr_emit (x, x->node->def->data, left, dequantise_input (x, Q_RIGHT)),
                          Q_OUT_SCALE, INPUT (0));
}

static gboolean
concat_expand (HrExpansion *x, GError **error)
{
  guint count = (x->node->n_inputs - 2) / 3;
  g_autofree guint *parts = g_new (guint, count);

  for (guint i = 0; i < count; i++)
    parts[i] = dequantise_input (x, 2 + 3 * i);
  return quantise_output (x, hr_emit_with_own_attrs (x, "Concat", parts, count), 0, INPUT (2));
}

const HrOpDef hr_ops_quantised_fused[] = {
  { HR_COMPOSITE ("QLinearConv", 8, conv_expand) },
  { HR_COMPOSITE ("QLinearMatMul", 8, matmul_expand),
    HR_EXAMPLES ("a: u8[2, 5, 4]; b: u8[2, 4, 3]; y = QLinearMatMul(a, 0.5, u8(3), "
                 "b, 0.5, u8(2), 0.3, u8(9))") },
  { HR_RUNTIME_COMPOSITE ("MatMulIntegerToFloat", 4, to_float_expand) },
  { HR_RUNTIME_COMPOSITE ("DynamicQuantizeMatMul", 3, dynamic_matmul_expand),
    HR_EXAMPLES ("a: f32[2, 5, 4]; b: weight i8[4, 3]; y = "
                 "com.microsoft.DynamicQuantizeMatMul(a, b, 0.01)") },
  { HR_RUNTIME_COMPOSITE ("QGemm", 6, gemm_expand) },
  { HR_RUNTIME_COMPOSITE ("QLinearAdd", 2, binary_expand), .data = "Add" },
  { HR_RUNTIME_COMPOSITE ("QLinearMul", 2, binary_expand), .data = "Mul" },
  { HR_RUNTIME_COMPOSITE ("QLinearSigmoid", 2, unary_expand), .data = "Sigmoid" },
  { HR_RUNTIME_COMPOSITE ("QLinearLeakyRelu", 2, unary_expand), .data = "LeakyRelu" },
  { HR_RUNTIME_COMPOSITE ("QLinearAveragePool", 2, unary_expand), .data = "AveragePool" },
  { HR_RUNTIME_COMPOSITE ("QLinearGlobalAveragePool", 2, unary_expand),
    .data = "GlobalAveragePool" },
  { HR_RUNTIME_COMPOSITE ("QLinearConcat", 5, concat_expand) },
  { NULL },
};
