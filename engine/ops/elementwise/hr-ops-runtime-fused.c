/* The activations and products that ONNX Runtime's optimiser fuses. */
#include "engine/ops/hr-composite.h"

#define QUICK_GELU_ALPHA 1.702F

/* HrOpDef.data is Gelu's approximation. */
static guint
emit_biased_gelu (HrExpansion *x, guint value, guint bias)
{
  return hr_emit_with (x, "Gelu", HR_ATTRS (HR_TEXT ("approximate", x->node->def->data)),
                       hr_emit_optional (x, "Add", value, bias));
}

static gboolean
gelu_expand (HrExpansion *x, GError **error)
{
  return hr_expansion_set_output (
      x, 0, emit_biased_gelu (x, hr_expansion_input (x, 0), hr_expansion_input (x, 1)));
}

static gboolean
split_gelu_expand (HrExpansion *x, GError **error)
{
  guint sum = hr_emit (x, "Add", hr_expansion_input (x, 0), hr_expansion_input (x, 1));
  gint64 size = hr_expansion_dim (x, sum, -1);
  guint gate = emit_biased_gelu (x, hr_emit_slice (x, sum, -1, size / 2, size), HR_NONE);

  return hr_composite_check_divides (size, 2, error) &&
         hr_expansion_set_output (
             x, 0, hr_emit (x, "Mul", hr_emit_slice (x, sum, -1, 0, size / 2), gate));
}

static gboolean
quick_gelu_expand (HrExpansion *x, GError **error)
{
  guint value = hr_expansion_input (x, 0);
  guint gate = hr_emit (
      x, "Sigmoid",
      hr_emit_by (x, "Mul", value, hr_node_get_float (x->node, "alpha", QUICK_GELU_ALPHA)));

  return hr_expansion_set_output (x, 0, hr_emit (x, "Mul", value, gate));
}

static gboolean
bias_add_expand (HrExpansion *x, GError **error)
{
  guint biased = hr_emit (x, "Add", hr_expansion_input (x, 0), hr_expansion_input (x, 1));

  return hr_expansion_set_output (x, 0, hr_emit (x, "Add", biased, hr_expansion_input (x, 2)));
}

static guint
turn_factor (HrExpansion *x, guint index, const char *batch_attr, const char *matrix_attr)
{
  guint value = hr_expansion_input (x, index);
  int rank = hr_expansion_rank (x, value);

  if (rank > 2 && hr_node_get_int (x->node, batch_attr, 0) != 0)
    value = hr_emit_move_axis (x, value, 0, rank - 2);
  if (rank > 1 && hr_node_get_int (x->node, matrix_attr, 0) != 0)
    value = hr_emit_move_axis (x, value, rank - 2, rank - 1);
  return value;
}

static gboolean
matmul_expand (HrExpansion *x, GError **error)
{
  double alpha = hr_node_get_float (x->node, "alpha", 1);
  guint left = turn_factor (x, 0, "transBatchA", "transA");
  guint right = turn_factor (x, 1, "transBatchB", "transB");

  return hr_expansion_set_output (x, 0, hr_emit_scaled_product (x, left, right, alpha));
}

/* Applies the op that the attribute "activation" names. Its parameters may be NULL. */
static gboolean
activate (HrExpansion *x, guint value, const float *first, const float *second, GError **error)
{
  static const char *const known[] = { "Identity",  "Clip",      "Elu",  "HardSigmoid",
                                       "HardSwish", "LeakyRelu", "Relu", "Sigmoid",
                                       "Softplus",  "Softsign",  "Tanh", "ThresholdedRelu",
                                       NULL };
  const char *name = hr_node_get_string (x->node, "activation", known[0]);
  HrAttr attrs[3] = { { NULL } };

  if (!g_strv_contains (known, name))
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("the activation “%s” is not supported"), name);
  if (first != NULL && second != NULL && g_str_equal (name, "Clip"))
    return hr_expansion_set_output (x, 0,
                                    hr_emit (x, name, value, hr_emit_like (x, value, *first),
                                             hr_emit_like (x, value, *second)));
  if (first != NULL)
    attrs[0] = (HrAttr){ "alpha", HR_ATTR_FLOAT, 1, first };
  if (second != NULL)
    attrs[first != NULL] = (HrAttr){ "beta", HR_ATTR_FLOAT, 1, second };
  return hr_expansion_set_output (x, 0, hr_emit_with (x, name, attrs, value));
}

static const float *
find_parameter (HrExpansion *x, const char *name, HrAttrType type, guint index)
{
  const HrAttr *attr = hr_node_find_attr (x->node, name, type);

  return attr != NULL && index < attr->count ? &attr->floats[index] : NULL;
}

static gboolean
conv_expand (HrExpansion *x, GError **error)
{
  guint value = hr_emit_as (x, "Conv", hr_expansion_input (x, 0), hr_expansion_input (x, 1),
                            hr_expansion_input (x, 2));

  return activate (x, hr_emit_optional (x, "Add", value, hr_expansion_input (x, 3)),
                   find_parameter (x, "activation_params", HR_ATTR_FLOATS, 0),
                   find_parameter (x, "activation_params", HR_ATTR_FLOATS, 1), error);
}

static gboolean
gemm_expand (HrExpansion *x, GError **error)
{
  guint value = hr_emit_as (x, "Gemm", hr_expansion_input (x, 0), hr_expansion_input (x, 1),
                            hr_expansion_input (x, 2));

  return activate (x, value, find_parameter (x, "activation_alpha", HR_ATTR_FLOAT, 0),
                   find_parameter (x, "activation_beta", HR_ATTR_FLOAT, 0), error);
}

const HrOpDef hr_ops_runtime_fused[] = {
  { HR_RUNTIME_COMPOSITE ("Gelu", 1, gelu_expand), .data = "none" },
  { HR_RUNTIME_COMPOSITE ("BiasGelu", 2, gelu_expand), .data = "none" },
  { HR_RUNTIME_COMPOSITE ("FastGelu", 1, gelu_expand), .data = "tanh" },
  { HR_RUNTIME_COMPOSITE ("QuickGelu", 1, quick_gelu_expand) },
  { HR_RUNTIME_COMPOSITE ("BiasSplitGelu", 2, split_gelu_expand), .data = "none",
    HR_EXAMPLES ("x: f32[2, 5, 6]; b: weight f32[6]; y = com.microsoft.BiasSplitGelu(x, b)") },
  { HR_RUNTIME_COMPOSITE ("BiasAdd", 3, bias_add_expand) },
  { HR_RUNTIME_COMPOSITE ("FusedMatMul", 2, matmul_expand),
    HR_EXAMPLES ("a: f32[5, 2, 4]; b: f32[2, 3, 4]; y = com.microsoft.FusedMatMul(a, "
                 "b, transBatchA=1, transB=1, alpha=0.5)") },
  { HR_RUNTIME_COMPOSITE ("FusedConv", 2, conv_expand) },
  { HR_RUNTIME_COMPOSITE ("FusedGemm", 2, gemm_expand) },
  { NULL },
};
