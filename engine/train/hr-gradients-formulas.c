/* The gradients of element-wise ops, reductions and normalisations. Where a rule has the choice, it
 * reads the output, which the next op often keeps anyway. */
#include "engine/train/hr-gradient.h"

#include <math.h>

/* Φ(x) + x φ(x), or the slope of the tanh form. */
static guint
gelu (HrGradient *self, guint input)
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

/* The first of equal inputs takes the gradient. */
static guint
extreme (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  guint g = self->gradients[0], zero = hr_emit_like (x, g, 0), y = self->node->outputs[0];

  for (guint i = 0; i < input; i++)
    g = hr_emit (x, "Where", hr_emit (x, "Equal", self->node->inputs[i], y), zero, g);
  return hr_emit (x, "Where", hr_emit (x, "Equal", self->node->inputs[input], y), g, zero);
}

static guint
cumulative_sum (HrGradient *self, guint input)
{
  return hr_emit_with (self->x, "CumSum",
                       HR_ATTRS (HR_INT ("exclusive", hr_node_get_int (self->node, "exclusive", 0)),
                                 HR_INT ("reverse", !hr_node_get_int (self->node, "reverse", 0))),
                       self->gradients[0], self->node->inputs[1]);
}

#define STEP ""
#define MEAN "dx0 = share(spread(g))"
#define EXTREME "m = real(Equal(x0, spread(y))); dx0 = m * (spread(g) / sum(m))"
/* Of n, a tensor divided by its root mean square 1 / r, where h is n's gradient. */
#define NORMALISED "r = 1 / Sqrt(mean(c * c) + $epsilon(0.00001)); n = c * r; "
#define CENTRED "c = x0 - mean(x0); " NORMALISED

const HrGradientRule hr_gradients_formulas[] = {
  { "Add", "dxi = g" },
  { "Sum", "dxi = g" },
  { "Mean", "dxi = g / count" },
  { "Sub", "dx0 = g; dx1 = -fit(g, x1)" },
  { "Mul", "dx0 = g * x1; dx1 = g * x0", NULL, HR_RULE_SCALES },
  { "Div", "dx0 = g / x1; dx1 = -fit(g * y, x1) / x1" },
  { "Pow", "e = real(x1); dx0 = g * e * Pow(x0, e - 1); dx1 = Where(x0 > 0, g * y * Log(x0), 0)" },
  { "Mod", "dx0 = g; dx1 = g * Round((y - x0) / x1)" },
  { "Max", "dxi = own", extreme },
  { "Min", "dxi = own", extreme },
  { "Where", "dx1 = Where(x0, g, 0); dx2 = Where(x0, 0, g)" },
  { "Clip",
    "dx0 = Where(Equal(x0, y), g, 0); dx1 = Where(x0 < y, g, 0); dx2 = Where(x0 > y, g, 0)" },
  { "Cast", "dx0 = g" },
  { "Neg", "dx0 = -g" },
  { "Abs", "dx0 = g * Sign(x0)" },
  { "Sign", STEP },
  { "Floor", STEP },
  { "Ceil", STEP },
  { "Round", STEP },
  { "Exp", "dx0 = g * y" },
  { "Log", "dx0 = g / x0" },
  { "Expm1", "dx0 = g * (y + 1)" },
  { "Log1p", "dx0 = g / (x0 + 1)" },
  { "Sqrt", "dx0 = g / y * 0.5" },
  { "Reciprocal", "dx0 = -g * y * y" },
  { "Sin", "dx0 = g * Cos(x0)", NULL, HR_RULE_WAVE },
  { "Cos", "dx0 = -g * Sin(x0)", NULL, HR_RULE_WAVE },
  { "Tan", "dx0 = g * (y * y + 1)" },
  { "Asin", "dx0 = g / Sqrt(1 - x0 * x0)" },
  { "Acos", "dx0 = -g / Sqrt(1 - x0 * x0)" },
  { "Atan", "dx0 = g / (x0 * x0 + 1)" },
  { "Sinh", "dx0 = g * Cosh(x0)" },
  { "Cosh", "dx0 = g * Sinh(x0)" },
  { "Tanh", "dx0 = g * (1 - y * y)" },
  { "Asinh", "dx0 = g / Cosh(y)" },
  { "Acosh", "dx0 = g / Sinh(y)" },
  { "Atanh", "dx0 = g / (1 - x0 * x0)" },
  { "Erf", "dx0 = g * Exp(-(x0 * x0)) * 1.1283791670955126" },
  { "Sigmoid", "dx0 = g * y * (1 - y)" },

  { "Relu", "dx0 = g * Sign(y)" },
  { "LeakyRelu", "dx0 = Where(x0 > 0, g, g * $alpha(0.01))" },
  { "PRelu", "dx0 = Where(x0 > 0, g, g * x1); dx1 = g * Min(x0, 0)" },
  { "ThresholdedRelu", "dx0 = Where(x0 > $alpha(1), g, 0)" },
  { "Elu", "dx0 = Where(x0 > 0, g, g * Exp(x0) * $alpha(1))" },
  { "Celu", "dx0 = g * Exp(Min(x0, 0) / $alpha(1))" },
  { "Selu", "dx0 = Where(x0 > 0, g, g * Exp(x0) * $alpha(1.6732632423543772)) * "
            "$gamma(1.0507009873554805)" },
  { "HardSigmoid", "dx0 = Where(And(y > 0, y < 1), g * $alpha(0.2), 0)" },
  { "HardSwish", "dx0 = Where(x0 < -3, 0, Where(x0 > 3, g, g * (x0 / 3 + 0.5)))" },
  { "Swish", "z = x0 * $alpha(1); s = Sigmoid(z); dx0 = g * s * (z * (1 - s) + 1)" },
  { "Softplus", "dx0 = g * Sigmoid(x0)" },
  { "Softsign", "r = 1 - Abs(y); dx0 = g * r * r" },
  { "Mish", "t = Tanh(Softplus(x0)); dx0 = g * (t + x0 * Sigmoid(x0) * (1 - t * t))" },
  { "Shrink", "dx0 = Where(Abs(x0) > $lambd(0.5), g, 0)" },
  { "Gelu", "dx0 = own", gelu },

  { "ReduceSum", "dx0 = spread(g)" },
  { "ReduceMean", MEAN },
  { "GlobalAveragePool", MEAN },
  { "ReduceMax", EXTREME },
  { "ReduceMin", EXTREME },
  { "GlobalMaxPool", EXTREME },
  { "ReduceProd",
    "z = Equal(x0, 0); w = Where(z, 1, x0); others = sum(real(z)) - real(z); "
    "dx0 = Where(others > 0, 0, spread(g * same(w)) / w)",
    NULL, HR_RULE_WIDE },
  { "ReduceL1", "dx0 = Sign(x0) * spread(g)" },
  { "ReduceL2", "dx0 = x0 * spread(Where(y > 0, g / y, 0))" },
  { "ReduceSumSquare", "dx0 = x0 * spread(g * 2)" },
  { "ReduceLogSum", "dx0 = spread(g / Exp(y))", NULL, HR_RULE_WIDE },
  { "ReduceLogSumExp", "dx0 = Exp(x0 - spread(y)) * spread(g)" },
  { "CumSum", "dx0 = own", cumulative_sum },

  /* Written so that every large step can be in place. */
  { "Softmax", "t = g * y; dx0 = t - y * sum(t)",
    .guarded =
        &(const HrGradientRule){ "Softmax",
                                 "p = Where(IsNaN(y), 0, y); t = g * p; dx0 = t - p * sum(t)" } },
  { "LogSoftmax", "dx0 = g - Exp(y) * sum(g)" },
  { "LayerNormalization",
    CENTRED "h = g * x1; dx0 = (h - mean(h) - n * mean(h * n)) * r; dx1 = g * n; dx2 = g", NULL,
    HR_RULE_WIDE },
  { "RMSNormalization",
    "c = x0; " NORMALISED "h = real(g * real(x1)); dx0 = (h - n * mean(h * n)) * r; dx1 = g * n",
    NULL, HR_RULE_WIDE },
  { "InstanceNormalization",
    CENTRED "dx0 = (g - mean(g) - n * mean(g * n)) * (r * real(channel(x1))); "
            "dx1 = by_channel(g * n); dx2 = by_channel(g)",
    NULL, HR_RULE_WIDE },
  { "BatchNormalization",
    "r = 1 / Sqrt(real(x4) + $epsilon(0.00001)); k = r * real(x1); "
    "s = by_channel(g * (x0 - channel(real(x3)))); dx0 = g * channel(k); dx1 = s * r; "
    "dx2 = by_channel(g); dx3 = -by_channel(g) * k; dx4 = s * k * r * r * -0.5",
    NULL, HR_RULE_STATISTICS | HR_RULE_WIDE },
  { NULL },
};
