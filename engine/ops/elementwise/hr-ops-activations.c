/* The activations that are not plain functions of mathematics. */
#include "engine/ops/elementwise/hr-elementwise.h"

#include <math.h>

/* x < 0 ? negative : x */
static HrTerm
below_zero (HrKernel *k, HrTerm x, HrTerm negative)
{
  return hr_expr_select (k, hr_expr_with (k, HR_MAP_LESS, x, 0), negative, x);
}

static HrTerm
scaled_expm1 (HrKernel *k, HrTerm x, double scale)
{
  return hr_expr_with (k, HR_MAP_MUL,
                       hr_expr_with (k, HR_MAP_SUB, hr_expr_unary (k, HR_MAP_EXP, x), 1), scale);
}

static HrTerm
relu (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return hr_expr_with (k, HR_MAP_MAX, x, 0);
}

static HrTerm
leaky_relu (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return below_zero (k, x, hr_expr_with (k, HR_MAP_MUL, x, params->alpha));
}

static HrTerm
elu (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return below_zero (k, x, scaled_expm1 (k, x, params->alpha));
}

static HrTerm
selu (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return hr_expr_with (k, HR_MAP_MUL, elu (k, x, params), params->beta);
}

static HrTerm
celu (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return below_zero (
      k, x, scaled_expm1 (k, hr_expr_with (k, HR_MAP_DIV, x, params->alpha), params->alpha));
}

static HrTerm
thresholded_relu (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  HrTerm above = hr_expr_binary (k, HR_MAP_LESS, hr_map_constant (k, x, params->alpha), x);

  return hr_expr_select (k, above, x, hr_map_constant (k, x, 0));
}

static HrTerm
hard_sigmoid (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  HrTerm line =
      hr_expr_with (k, HR_MAP_ADD, hr_expr_with (k, HR_MAP_MUL, x, params->alpha), params->beta);

  return hr_expr_with (k, HR_MAP_MIN, hr_expr_with (k, HR_MAP_MAX, line, 0), 1);
}

static HrTerm
hard_swish (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return hr_expr_binary (k, HR_MAP_MUL, x, hard_sigmoid (k, x, params));
}

static HrTerm
swish (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return hr_expr_binary (
      k, HR_MAP_MUL, x,
      hr_expr_unary (k, HR_MAP_SIGMOID, hr_expr_with (k, HR_MAP_MUL, x, params->alpha)));
}

/* max (x, 0) + log (1 + exp (−|x|)), which never overflows. */
static HrTerm
softplus (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  HrTerm small = hr_expr_unary (k, HR_MAP_EXP,
                                hr_expr_unary (k, HR_MAP_NEG, hr_expr_unary (k, HR_MAP_ABS, x)));
  HrTerm rest = hr_expr_unary (k, HR_MAP_LOG1P, small);

  return hr_expr_binary (k, HR_MAP_ADD, relu (k, x, params), rest);
}

static HrTerm
scaled_tanh (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  HrTerm curve = hr_expr_unary (k, HR_MAP_TANH, hr_expr_with (k, HR_MAP_MUL, x, params->beta));

  return hr_expr_with (k, HR_MAP_MUL, curve, params->alpha);
}

static HrTerm
softsign (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return hr_expr_binary (k, HR_MAP_DIV, x,
                         hr_expr_with (k, HR_MAP_ADD, hr_expr_unary (k, HR_MAP_ABS, x), 1));
}

static HrTerm
mish (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return hr_expr_binary (k, HR_MAP_MUL, x, hr_expr_unary (k, HR_MAP_TANH, softplus (k, x, params)));
}

static HrTerm
gelu (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  HrTerm curve;

  if (params->choice == 0)
    curve = hr_expr_unary (k, HR_MAP_ERF, hr_expr_with (k, HR_MAP_MUL, x, G_SQRT2 / 2));
  else
    {
      const double slope = sqrt (2 / G_PI);
      HrTerm bend =
          hr_expr_with (k, HR_MAP_MUL, hr_expr_binary (k, HR_MAP_MUL, x, x), 0.044715 * slope);

      curve = hr_expr_unary (
          k, HR_MAP_TANH,
          hr_expr_binary (k, HR_MAP_MUL, x, hr_expr_with (k, HR_MAP_ADD, bend, slope)));
    }
  return hr_expr_with (k, HR_MAP_MUL,
                       hr_expr_binary (k, HR_MAP_MUL, x, hr_expr_with (k, HR_MAP_ADD, curve, 1)),
                       0.5);
}

static gboolean
gelu_infer (HrInfer *infer, GError **error)
{
  static const char *const forms[] = { "none", "tanh", NULL };

  return hr_map_infer (infer, error) &&
         hr_node_get_choice (infer->node, "approximate", forms, &hr_map_edit_params (infer)->choice,
                             error);
}

/* Φ(x) + x φ(x), or the slope of the tanh form. */
static guint
gelu_gradient (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  guint in = self->node->inputs[0], square = hr_emit (x, "Mul", in, in), curve, slope;

  if (g_str_equal (hr_node_get_string (self->node, "approximate", "none"), "none"))
    {
      slope = hr_emit (x, "Exp", hr_emit (x, "Mul", square, hr_emit_like (x, in, -0.5)));
      slope = hr_emit (x, "Mul", slope, hr_emit_like (x, in, sqrt (2 / G_PI)));
      curve = hr_emit (x, "Erf", hr_emit (x, "Mul", in, hr_emit_like (x, in, G_SQRT2 / 2)));
    }
  else
    {
      guint one = hr_emit_like (x, in, 1), gain = hr_emit_like (x, in, sqrt (2 / G_PI));
      guint bend = hr_emit (x, "Mul", square, hr_emit_like (x, in, 0.044715 * sqrt (2 / G_PI)));

      curve = hr_emit (x, "Tanh", hr_emit (x, "Mul", hr_emit (x, "Add", bend, gain), in));
      slope = hr_emit (x, "Add", hr_emit (x, "Mul", bend, hr_emit_like (x, in, 3)), gain);
      slope = hr_emit (x, "Mul", slope, hr_emit (x, "Sub", one, hr_emit (x, "Mul", curve, curve)));
    }
  slope = hr_emit (x, "Sum", hr_emit (x, "Mul", slope, in), curve, hr_emit_like (x, in, 1));
  return hr_emit (x, "Mul", self->gradients[0],
                  hr_emit (x, "Mul", slope, hr_emit_like (x, in, 0.5)));
}

/* alpha is the threshold, and beta the bias. */
static HrTerm
shrink (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  HrTerm real = hr_expr_cast (k, x, HR_F64);
  HrTerm inside =
      hr_expr_with (k, HR_MAP_LESS_EQUAL, hr_expr_unary (k, HR_MAP_ABS, real), params->alpha);
  HrTerm moved = hr_expr_binary (
      k, HR_MAP_SUB, real,
      hr_expr_with (k, HR_MAP_MUL, hr_expr_unary (k, HR_MAP_SIGN, real), params->beta));

  return hr_expr_select (k, inside, hr_map_constant (k, real, 0), moved);
}

static gboolean
shrink_infer (HrInfer *infer, GError **error)
{
  if (!hr_map_infer (infer, error))
    return FALSE;
  hr_map_edit_params (infer)->alpha = hr_node_get_float (infer->node, "lambd", 0.5);
  return TRUE;
}

static void
prelu_lower (HrLowering *lowering)
{
  HrKernel k = hr_expr_start (&lowering->out[0]);
  HrTerm x = hr_map_read (&k, lowering, 0);

  below_zero (&k, x, hr_expr_binary (&k, HR_MAP_MUL, x, hr_map_read (&k, lowering, 1)));
  hr_lowering_emit (lowering, &k);
}

const HrOpDef hr_ops_activations[] = {
  { UNARY ("Relu", .formula = relu), HR_GRADIENT ("dx0 = g * Sign(y)"), .torch = "$0.relu()" },
  { FORMULA ("LeakyRelu", leaky_relu, .alpha = 0.01F),
    HR_GRADIENT ("dx0 = Where(x0 > 0, g, g * $alpha(0.01))"),
    .torch = "F.leaky_relu($0, {alpha=0.01})" },
  { FORMULA ("Elu", elu, .alpha = 1),
    HR_GRADIENT ("dx0 = Where(x0 > 0, g, g * Exp(x0) * $alpha(1))"),
    .torch = "F.elu($0, {alpha=1.0})" },
  { FORMULA ("Selu", selu, .alpha = 1.6732632423543772, .beta = 1.0507009873554805,
             .beta_name = "gamma"),
    HR_GRADIENT ("dx0 = Where(x0 > 0, g, g * Exp(x0) * $alpha(1.6732632423543772)) * "
                 "$gamma(1.0507009873554805)") },
  { FORMULA ("Celu", celu, .alpha = 1), HR_GRADIENT ("dx0 = g * Exp(Min(x0, 0) / $alpha(1))"),
    .torch = "F.celu($0, {alpha=1.0})" },
  { FORMULA ("ThresholdedRelu", thresholded_relu, .alpha = 1),
    HR_GRADIENT ("dx0 = Where(x0 > $alpha(1), g, 0)"), .torch = "F.threshold($0, {alpha=1.0}, 0)" },
  { FORMULA ("HardSigmoid", hard_sigmoid, .alpha = 0.2F, .beta = 0.5),
    HR_GRADIENT ("dx0 = Where(And(y > 0, y < 1), g * $alpha(0.2), 0)"),
    .torch = "($0 * {alpha=0.2} + {beta=0.5}).clamp(0, 1)" },
  { FORMULA ("HardSwish", hard_swish, .alpha = 1.0 / 6, .beta = 0.5),
    HR_GRADIENT ("dx0 = Where(x0 < -3, 0, Where(x0 > 3, g, g * (x0 / 3 + 0.5)))"),
    .torch = "F.hardswish($0)" },
  { FORMULA ("Swish", swish, .alpha = 1),
    HR_GRADIENT ("z = x0 * $alpha(1); s = Sigmoid(z); dx0 = g * s * (z * (1 - s) + 1)"),
    .torch = "{plain}F.silu($0)" },
  { FORMULA ("ScaledTanh", scaled_tanh, .alpha = 1, .beta = 1),
    HR_GRADIENT ("t = Tanh(x0 * $beta(1)); dx0 = g * (1 - t * t) * $alpha(1) * $beta(1)"),
    .torch = "($0 * {beta=1.0}).tanh() * {alpha=1.0}" },
  { FORMULA ("Softplus", softplus), HR_GRADIENT ("dx0 = g * Sigmoid(x0)"),
    .torch = "F.softplus($0)" },
  { FORMULA ("Softsign", softsign), HR_GRADIENT ("r = 1 - Abs(y); dx0 = g * r * r"),
    .torch = "F.softsign($0)" },
  { FORMULA ("Mish", mish),
    HR_GRADIENT ("t = Tanh(Softplus(x0)); dx0 = g * (t + x0 * Sigmoid(x0) * (1 - t * t))"),
    .torch = "F.mish($0)" },
  { UNARY_WITH ("Gelu", gelu_infer, "a: f32[3, 5]", .traits = NEEDS_FLOAT, .formula = gelu),
    HR_GRADIENT ("dx0 = own", gelu_gradient),
    .torch = "F.gelu($0, approximate={approximate=\"none\"})" },
  { UNARY_WITH ("Shrink", shrink_infer, "a: f32[3, 5]", .formula = shrink, .beta_name = "bias"),
    HR_GRADIENT ("dx0 = Where(Abs(x0) > $lambd(0.5), g, 0)") },
  { ELEMENTWISE ("PRelu", 2, hr_map_infer, prelu_lower,
                 "a: f32[2, 3, 5]; b: f32[3, 1]; y = PRelu(a, b)"),
    FUNCTION (0), HR_GRADIENT ("dx0 = Where(x0 > 0, g, g * x1); dx1 = g * Min(x0, 0)"),
    .torch = "torch.where($0 < 0, $0 * $1, $0)" },
  { NULL },
};
