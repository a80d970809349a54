/* Ops that compute each element from the elements in the same place. */
#include "engine/ops/elementwise/hr-elementwise.h"

#include <math.h>

/* Near 0, tanh (x / 2) × (exp (x) + 1) has none of the cancellation of exp (x) − 1. */
static HrTerm
exp_less_one (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  HrTerm slope = hr_expr_unary (k, HR_MAP_TANH, hr_expr_with (k, HR_MAP_MUL, x, 0.5));

  return hr_expr_binary (k, HR_MAP_MUL, slope,
                         hr_expr_with (k, HR_MAP_ADD, hr_expr_unary (k, HR_MAP_EXP, x), 1));
}

static HrTerm
reciprocal (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return hr_expr_binary (k, HR_MAP_DIV, hr_map_constant (k, x, 1), x);
}

static HrTerm
is_nan (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return hr_expr_unary (k, HR_MAP_NOT, hr_expr_binary (k, HR_MAP_EQUAL, x, x));
}

/* alpha and beta are the infinities to detect, or NaN, which equals nothing. */
static HrTerm
is_inf (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  HrTerm negative = hr_expr_with (k, HR_MAP_EQUAL, x, params->alpha);

  return hr_expr_binary (k, HR_MAP_OR, negative, hr_expr_with (k, HR_MAP_EQUAL, x, params->beta));
}

static gboolean
infer_broadcast (HrInfer *infer, HrDtype dtype, GError **error)
{
  HrShape shape = { 0 };

  for (guint i = 0; i < infer->node->n_inputs; i++)
    if (hr_infer_input (infer, i) != NULL &&
        !hr_broadcast_shapes (&shape, &hr_infer_input (infer, i)->shape, error))
      return FALSE;
  return hr_infer_set_output (infer, 0, dtype, &shape);
}

gboolean
hr_map_infer (HrInfer *infer, GError **error)
{
  const HrMapFunction *function = infer->node->def->data;
  HrDtype dtype = hr_infer_input (infer, 0)->dtype;
  HrMapParams *params = hr_infer_new_params (infer, HrMapParams);

  params->alpha = hr_node_get_float (infer->node, "alpha", function->alpha);
  params->beta = hr_node_get_float (
      infer->node, function->beta_name != NULL ? function->beta_name : "beta", function->beta);
  if (hr_node_get_int (infer->node, "broadcast", 0) != 0 &&
      hr_node_find_attr (infer->node, "axis", HR_ATTR_INT) != NULL)
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("broadcasting along an axis ended with opset 6"));
  if (function->traits & NEEDS_INTEGER && hr_dtype_is_float (dtype))
    return hr_fail (error, HR_ERROR_INVALID, _ ("it takes no floating-point numbers"));
  return (!(function->traits & NEEDS_FLOAT) || hr_infer_check_float (infer, 0, error)) &&
         hr_infer_check_types (infer, 1, G_MAXUINT, error) &&
         infer_broadcast (infer, function->traits & GIVES_BOOL ? HR_BOOL : dtype, error);
}

void
hr_map_lower_unary (HrLowering *lowering)
{
  const HrMapFunction *function = lowering->node->def->data;
  HrKernel k = hr_expr_start (&lowering->out[0]);
  HrTerm x = hr_map_read (&k, lowering, 0);

  if (function->formula != NULL)
    function->formula (&k, x, lowering->node->params);
  else
    hr_expr_unary (&k, function->op, x);
  hr_lowering_emit (lowering, &k);
}

gboolean
hr_op_is_activation (const HrOpDef *def, guint *n_parameters)
{
  const HrMapFunction *function =
      def != NULL && def->lower == hr_map_lower_unary && def->infer == hr_map_infer ? def->data
                                                                                    : NULL;

  *n_parameters = function != NULL ? (function->alpha != 0) + (function->beta != 0) : 0;
  return function != NULL && !(function->traits & (GIVES_BOOL | NEEDS_INTEGER));
}

HrTerm
hr_expr_activate (HrKernel *kernel, const HrOpDef *def, HrTerm x, double alpha, double beta)
{
  const HrMapFunction *function = def->data;
  const HrMapParams params = { isnan (alpha) ? function->alpha : alpha,
                               isnan (beta) ? function->beta : beta };

  return function->formula != NULL ? function->formula (kernel, x, &params)
                                   : hr_expr_unary (kernel, function->op, x);
}

/* Its choice picks the op after the function's. */
static void
binary_lower (HrLowering *lowering)
{
  const HrMapFunction *function = lowering->node->def->data;
  const HrMapParams *params = lowering->node->params;
  gboolean swaps = (function->traits & SWAPS) != 0;
  HrKernel k = hr_expr_start (&lowering->out[0]);
  HrTerm a = hr_map_read (&k, lowering, swaps);

  hr_expr_binary (&k, function->op + params->choice, a, hr_map_read (&k, lowering, !swaps));
  hr_lowering_emit (lowering, &k);
}

static gboolean
variadic_infer (HrInfer *infer, GError **error)
{
  for (guint i = 0; i < infer->node->n_inputs; i++)
    if (hr_infer_input (infer, i) == NULL)
      return hr_fail (error, HR_ERROR_INVALID, _ ("input %u is missing"), i);
  return hr_map_infer (infer, error);
}

/* The formula, if there is one, finishes the result, with the number of inputs as alpha. */
static void
variadic_lower (HrLowering *lowering)
{
  const HrMapFunction *function = lowering->node->def->data;
  const HrView *out = &lowering->out[0];
  guint count = lowering->node->n_inputs;
  HrView so_far = lowering->in[0];
  HrDtype wide = function->op == HR_MAP_ADD ? hr_dtype_widen (out->dtype) : out->dtype;
  /* The output may lie over an input that a later kernel reads. */
  HrView partial =
      count > HR_KERNEL_MAX_INPUTS ? hr_lowering_take_scratch (lowering, wide, &out->shape) : *out;
  guint next = 1;

  do
    {
      guint end = MIN (count, next + HR_KERNEL_MAX_INPUTS - 1);
      HrKernel k = hr_expr_start (end == count ? out : &partial);
      HrTerm result;

      for (result = hr_expr_input (&k, &so_far, wide); next < end; next++)
        result = hr_expr_binary (&k, function->op, result,
                                 hr_expr_input (&k, &lowering->in[next], wide));
      if (end == count && function->formula != NULL)
        function->formula (&k, result, &(HrMapParams){ count });
      hr_lowering_emit (lowering, &k);
      so_far = partial;
    }
  while (next < count);
}

static HrTerm
divide (HrKernel *k, HrTerm x, const HrMapParams *params)
{
  return hr_expr_with (k, HR_MAP_DIV, x, params->alpha);
}

static gboolean
is_inf_infer (HrInfer *infer, GError **error)
{
  if (!hr_map_infer (infer, error))
    return FALSE;
  hr_map_edit_params (infer)->alpha =
      hr_node_get_int (infer->node, "detect_negative", 1) ? -INFINITY : NAN;
  hr_map_edit_params (infer)->beta =
      hr_node_get_int (infer->node, "detect_positive", 1) ? INFINITY : NAN;
  return TRUE;
}

G_STATIC_ASSERT (HR_MAP_FMOD == HR_MAP_MOD + 1 && HR_MAP_SHIFT_RIGHT == HR_MAP_SHIFT_LEFT + 1);

static gboolean
mod_infer (HrInfer *infer, GError **error)
{
  if (!hr_map_infer (infer, error))
    return FALSE;
  hr_map_edit_params (infer)->choice = hr_node_get_int (infer->node, "fmod", 0) != 0;
  return TRUE;
}

static gboolean
shift_infer (HrInfer *infer, GError **error)
{
  static const char *const directions[] = { "LEFT", "RIGHT", NULL };

  return hr_map_infer (infer, error) &&
         hr_node_get_choice (infer->node, "direction", directions,
                             &hr_map_edit_params (infer)->choice, error);
}

#define MAX_MULTIPLIED_POWER 8

/* Its params, if it has any, are a constant exponent that needs no general power. */
static gboolean
pow_infer (HrInfer *infer, GError **error)
{
  HrDtype dtype = hr_infer_input (infer, 0)->dtype;
  g_autoptr (HrArray) exponent = NULL;

  if (hr_shape_get_count (&hr_infer_input (infer, 1)->shape) == 1 &&
      !hr_infer_input (infer, 1)->from_inputs)
    exponent = hr_infer_peek (infer, 1, HR_F64);
  if (exponent != NULL)
    {
      double value = *(const double *) exponent->data;
      double size = hr_dtype_is_float (dtype) ? fabs (value) : value;

      if ((size >= 1 && size <= MAX_MULTIPLIED_POWER && size == floor (size)) ||
          (size == 0.5 && hr_dtype_is_float (dtype)))
        {
          *hr_infer_new_params (infer, double) = value;
          hr_infer_skip_input (infer, 1);
        }
    }
  return infer_broadcast (infer, dtype, error);
}

static void
pow_lower (HrLowering *lowering)
{
  const double *exponent = lowering->node->params;
  HrDtype dtype = lowering->out[0].dtype;
  HrKernel k = hr_expr_start (&lowering->out[0]);
  HrTerm x;

  if (exponent != NULL)
    {
      HrTerm power = x = hr_map_read (&k, lowering, 0);

      if (fabs (*exponent) == 0.5)
        power = hr_expr_unary (&k, HR_MAP_SQRT, x);
      for (int i = 1; i < (int) fabs (*exponent); i++)
        power = hr_expr_binary (&k, HR_MAP_MUL, power, x);
      if (*exponent < 0)
        reciprocal (&k, power, NULL);
    }
  else
    {
      if (hr_dtype_is_float (dtype))
        dtype = dtype == HR_F64 ? HR_F64 : HR_F32;
      else
        dtype = hr_dtype_is_float (lowering->in[1].dtype) ? HR_F64 : HR_I64;
      x = hr_expr_input (&k, &lowering->in[0], dtype);
      hr_expr_binary (&k, HR_MAP_POW, x, hr_expr_input (&k, &lowering->in[1], dtype));
    }
  hr_lowering_emit (lowering, &k);
}

static gboolean
clip_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);

  *hr_infer_new_params (infer, HrMapParams) =
      (HrMapParams){ hr_node_get_float (infer->node, "min", NAN),
                     hr_node_get_float (infer->node, "max", NAN) };
  return hr_infer_check_types (infer, 1, 3, error) && infer_broadcast (infer, input->dtype, error);
}

static void
clip_lower (HrLowering *lowering)
{
  const HrMapParams *params = lowering->node->params;
  HrKernel k = hr_expr_start (&lowering->out[0]);
  HrTerm x = hr_map_read (&k, lowering, 0);

  for (guint i = 1; i <= 2; i++)
    {
      HrMapOp op = i == 1 ? HR_MAP_MAX : HR_MAP_MIN;
      double bound = i == 1 ? params->alpha : params->beta;

      if (hr_lowering_input (lowering, i) != NULL)
        x = hr_expr_binary (&k, op, x, hr_map_read (&k, lowering, i));
      else if (!isnan (bound))
        x = hr_expr_with (&k, op, x, bound);
    }
  hr_lowering_emit (lowering, &k);
}

static gboolean
where_infer (HrInfer *infer, GError **error)
{
  HrDtype dtype = hr_infer_input (infer, 1)->dtype;

  if (hr_infer_input (infer, 2)->dtype != dtype)
    return hr_fail (error, HR_ERROR_INVALID, _ ("the types %s and %s differ"),
                    hr_dtype_get_name (dtype),
                    hr_dtype_get_name (hr_infer_input (infer, 2)->dtype));
  return infer_broadcast (infer, dtype, error);
}

static void
where_lower (HrLowering *lowering)
{
  HrKernel k = hr_expr_start (&lowering->out[0]);
  HrTerm condition = hr_expr_input (&k, &lowering->in[0], HR_BOOL);
  HrTerm a = hr_map_read (&k, lowering, 1);

  hr_expr_select (&k, condition, a, hr_map_read (&k, lowering, 2));
  hr_lowering_emit (lowering, &k);
}

static const HrSize *
get_operand (HrSizer *sizer, HrSizeList elements, guint input, guint index)
{
  guint count = hr_sizer_list (sizer, NULL, input).count;

  return count == 1 || count == elements.count ? hr_sizer_item (sizer, NULL, input, index) : NULL;
}

/* A number that stands for no limit takes no part in arithmetic, where it would overflow. */
static const HrSize *
apply_to_sizes (HrSizer *sizer, HrMapOp op, const HrSize *a, const HrSize *b)
{
  gboolean is_logic = hr_node_get_input (sizer->graph, sizer->node, 0)->dtype == HR_BOOL;
  gboolean is_bounded = a != NULL && b != NULL && MAX (a->low, b->low) < G_MAXINT64 / 2 &&
                        MIN (a->high, b->high) > G_MININT64 / 2;
  gboolean divides = is_bounded && b->low >= 0;

  switch (op)
    {
    case HR_MAP_ADD:
    case HR_MAP_SUB:
    case HR_MAP_MUL:
      return is_bounded ? hr_size_apply (op == HR_MAP_ADD   ? HR_SIZE_ADD
                                         : op == HR_MAP_SUB ? HR_SIZE_SUBTRACT
                                                            : HR_SIZE_MULTIPLY,
                                         a, b)
                        : NULL;
    case HR_MAP_DIV: /* towards zero */
      return divides
                 ? hr_size_choose (hr_size_is_under (a, 0),
                                   hr_size_times (hr_size_divide (hr_size_times (a, -1), b), -1),
                                   hr_size_divide (a, b))
                 : NULL;
    case HR_MAP_MOD:
      return divides && (a->low >= 0 || hr_node_get_int (sizer->node, "fmod", 0) == 0)
                 ? hr_size_apply (HR_SIZE_MODULO, a, b)
                 : NULL;
    case HR_MAP_NEG:
      return hr_size_times (a, -1);
    case HR_MAP_ABS:
      return hr_size_max (a, hr_size_times (a, -1));
    case HR_MAP_MIN:
    case HR_MAP_MAX:
      return hr_size_apply (op == HR_MAP_MIN ? HR_SIZE_MIN : HR_SIZE_MAX, a, b);
    case HR_MAP_EQUAL:
      return hr_size_equal (a, b);
    case HR_MAP_LESS:
      return hr_size_less (a, b);
    case HR_MAP_LESS_EQUAL:
      return hr_size_not (hr_size_less (b, a));
    case HR_MAP_NOT:
      return is_logic ? hr_size_not (a) : NULL;
    case HR_MAP_AND:
    case HR_MAP_OR:
      return is_logic ? hr_size_apply (op == HR_MAP_AND ? HR_SIZE_MIN : HR_SIZE_MAX, a, b) : NULL;
    default:
      return NULL;
    }
}

gboolean
hr_map_elements (HrSizer *sizer, HrSizeList elements)
{
  const HrMapFunction *function = sizer->node->def->data;
  guint first = (function->traits & SWAPS) != 0, n_inputs = sizer->node->n_inputs;

  for (guint i = 0; i < elements.count && function->formula == NULL; i++)
    {
      const HrSize *result = get_operand (sizer, elements, first, i);

      /* Of one input, a variadic op gives that input. */
      for (guint k = 1; k < MAX (n_inputs, sizer->node->def->lower == hr_map_lower_unary ? 2 : 1);
           k++)
        result = apply_to_sizes (sizer, function->op, result,
                                 get_operand (sizer, elements, k - first, i));
      elements.items[i] = result;
    }
  return function->formula == NULL;
}

static gboolean
clip_elements (HrSizer *sizer, HrSizeList elements)
{
  for (guint i = 0; i < elements.count; i++)
    {
      elements.items[i] = get_operand (sizer, elements, 0, i);
      for (guint k = 1; k < sizer->node->n_inputs; k++)
        if (sizer->node->inputs[k] != HR_NONE)
          elements.items[i] = hr_size_apply (k == 1 ? HR_SIZE_MAX : HR_SIZE_MIN, elements.items[i],
                                             get_operand (sizer, elements, k, i));
    }
  return sizer->node->n_attrs == 0;
}

static gboolean
where_elements (HrSizer *sizer, HrSizeList elements)
{
  for (guint i = 0; i < elements.count; i++)
    elements.items[i] =
        hr_size_choose (hr_size_not (hr_size_not (get_operand (sizer, elements, 0, i))),
                        get_operand (sizer, elements, 1, i), get_operand (sizer, elements, 2, i));
  return TRUE;
}

/* The first of equal inputs takes the gradient. */
static guint
extreme_gradient (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  guint g = self->gradients[0], zero = hr_emit_like (x, g, 0), y = self->node->outputs[0];

  for (guint i = 0; i < input; i++)
    g = hr_emit (x, "Where", hr_emit (x, "Equal", self->node->inputs[i], y), zero, g);
  return hr_emit (x, "Where", hr_emit (x, "Equal", self->node->inputs[input], y), g, zero);
}

#define POSITIVE(name, map_op)                                                                     \
  UNARY_WITH (name, hr_map_infer, "x: f32[3, 5]; e = Exp(x); a = Add(e, 1.0)", map_op, NEEDS_FLOAT)
#define REAL(name, map_op) UNARY (name, map_op, NEEDS_FLOAT)
#define BINARY_WITH(name, infer, type, ...) FALLING (name, 0, infer, type, __VA_ARGS__)
#define BINARY(name, type, ...) BINARY_WITH (name, hr_map_infer, type, __VA_ARGS__)
/* For an op whose result may fall as the inputs in the mask @falling rise. */
#define FALLING(name, falling, infer, type, ...)                                                   \
  ELEMENTWISE (name, 2, infer, binary_lower,                                                       \
               "a: " type "[3, 1, 5]; b: " type "[4, 5]; y = " name "(a, b)"),                     \
      FUNCTION (__VA_ARGS__), .falls_with = (falling)
#define VARIADIC(name, ...)                                                                        \
  ELEMENTWISE (name, 1, variadic_infer, variadic_lower,                                            \
               "a: f32[3, 5]; b: f32[5]; c: f32[3, 1]; y = " name "(a, b, c, b, b, c, c, b, a)"),  \
      FUNCTION (__VA_ARGS__)

const HrOpDef hr_ops_elementwise[] = {
  { UNARY ("Abs", HR_MAP_ABS), HR_GRADIENT ("dx0 = g * Sign(x0)"), .torch = "$0.abs()" },
  { ELEMENTWISE ("Neg", 1, hr_map_infer, hr_map_lower_unary, "a: f32[3, 5]; y = Neg(a)"),
    FUNCTION (HR_MAP_NEG), .falls_with = 1 << 0, HR_GRADIENT ("dx0 = -g"), .torch = "$0.neg()" },
  { UNARY ("Sign", HR_MAP_SIGN), HR_GRADIENT (""), .torch = "$0.sign()" },
  { UNARY_WITH ("Not", hr_map_infer, "a: bool[3, 5]", HR_MAP_NOT, NEEDS_INTEGER), .torch = "~$0" },
  { UNARY_WITH ("BitwiseNot", hr_map_infer, "a: i32[3, 5]", HR_MAP_NOT, NEEDS_INTEGER),
    .meaning = HR_MEANS_MODULAR, .torch = "~$0" },
  { REAL ("Floor", HR_MAP_FLOOR), HR_GRADIENT (""), .torch = "$0.floor()" },
  { REAL ("Ceil", HR_MAP_CEIL), HR_GRADIENT (""), .torch = "$0.ceil()" },
  { REAL ("Round", HR_MAP_ROUND), HR_GRADIENT (""), .torch = "$0.round()" },
  { REAL ("Exp", HR_MAP_EXP), HR_GRADIENT ("dx0 = g * y"), .torch = "$0.exp()" },
  { REAL ("Log1p", HR_MAP_LOG1P), HR_GRADIENT ("dx0 = g / (x0 + 1)"), .torch = "$0.log1p()" },
  { FORMULA ("Expm1", exp_less_one), HR_GRADIENT ("dx0 = g * (y + 1)"), .torch = "$0.expm1()" },
  { REAL ("Sin", HR_MAP_SIN), HR_GRADIENT ("dx0 = g * Cos(x0)", .flags = HR_RULE_WAVE),
    .torch = "$0.sin()" },
  { REAL ("Cos", HR_MAP_COS), HR_GRADIENT ("dx0 = -g * Sin(x0)", .flags = HR_RULE_WAVE),
    .torch = "$0.cos()" },
  { REAL ("Tan", HR_MAP_TAN), HR_GRADIENT ("dx0 = g * (y * y + 1)"), .torch = "$0.tan()" },
  { REAL ("Asin", HR_MAP_ASIN), HR_GRADIENT ("dx0 = g / Sqrt(1 - x0 * x0)"), .torch = "$0.asin()" },
  { REAL ("Acos", HR_MAP_ACOS), HR_GRADIENT ("dx0 = -g / Sqrt(1 - x0 * x0)"),
    .torch = "$0.acos()" },
  { REAL ("Atan", HR_MAP_ATAN), HR_GRADIENT ("dx0 = g / (x0 * x0 + 1)"), .torch = "$0.atan()" },
  { REAL ("Sinh", HR_MAP_SINH), HR_GRADIENT ("dx0 = g * Cosh(x0)"), .torch = "$0.sinh()" },
  { REAL ("Cosh", HR_MAP_COSH), HR_GRADIENT ("dx0 = g * Sinh(x0)"), .torch = "$0.cosh()" },
  { REAL ("Tanh", HR_MAP_TANH), HR_GRADIENT ("dx0 = g * (1 - y * y)"), .torch = "$0.tanh()" },
  { REAL ("Asinh", HR_MAP_ASINH), HR_GRADIENT ("dx0 = g / Cosh(y)"), .torch = "$0.asinh()" },
  { REAL ("Atanh", HR_MAP_ATANH), HR_GRADIENT ("dx0 = g / (1 - x0 * x0)"), .torch = "$0.atanh()" },
  { REAL ("Erf", HR_MAP_ERF), HR_GRADIENT ("dx0 = g * Exp(-(x0 * x0)) * 1.1283791670955126"),
    .torch = "$0.erf()" },
  { REAL ("Sigmoid", HR_MAP_SIGMOID), HR_GRADIENT ("dx0 = g * y * (1 - y)"),
    .torch = "$0.sigmoid()" },
  { POSITIVE ("Sqrt", HR_MAP_SQRT), HR_GRADIENT ("dx0 = g / y * 0.5"), HR_NEEDS (HR_NEED_POSITIVE),
    .torch = "$0.sqrt()" },
  { POSITIVE ("Log", HR_MAP_LOG), HR_GRADIENT ("dx0 = g / x0"), HR_NEEDS (HR_NEED_POSITIVE),
    .torch = "$0.log()" },
  { POSITIVE ("Acosh", HR_MAP_ACOSH), HR_GRADIENT ("dx0 = g / Sinh(y)"), .torch = "$0.acosh()" },
  { FORMULA ("Reciprocal", reciprocal), HR_GRADIENT ("dx0 = -g * y * y"),
    HR_NEEDS (HR_NEED_POSITIVE), .torch = "$0.reciprocal()" },
  { UNARY ("IsNaN", .traits = NEEDS_FLOAT | GIVES_BOOL, .formula = is_nan), .torch = "$0.isnan()" },
  { UNARY_WITH ("IsInf", is_inf_infer, "a: f32[3, 5]", .traits = NEEDS_FLOAT | GIVES_BOOL,
                .formula = is_inf) },

  { BINARY ("Add", "f32", HR_MAP_ADD), HR_GRADIENT ("dxi = g"),
    HR_NEEDS (HR_NEED_OFFSET, HR_NEED_OFFSET), .meaning = HR_MEANS_MODULAR, .torch = "#0 + #1" },
  { FALLING ("Sub", 1 << 1, hr_map_infer, "f32", HR_MAP_SUB),
    HR_GRADIENT ("dx0 = g; dx1 = -fit(g, x1)"), HR_NEEDS (HR_NEED_OFFSET, HR_NEED_OFFSET),
    .meaning = HR_MEANS_DIFFERENCE, .torch = "#0 - #1" },
  { BINARY ("Mul", "f32", HR_MAP_MUL), HR_GRADIENT ("dx0 = g * x1; dx1 = g * x0"),
    HR_NEEDS (HR_NEED_SCALE, HR_NEED_SCALE), .meaning = HR_MEANS_PRODUCT, .torch = "#0 * #1" },
  { FALLING ("Div", 1 << 1, hr_map_infer, "f32", HR_MAP_DIV),
    HR_GRADIENT ("dx0 = g / x1; dx1 = -fit(g * y, x1) / x1"), HR_NEEDS ([1] = HR_NEED_POSITIVE),
    .torch = "{real}#0 / #1" },
  { FALLING ("Mod", 1 << 0 | 1 << 1, mod_infer, "i32", HR_MAP_MOD),
    HR_GRADIENT ("dx0 = g; dx1 = g * Round((y - x0) / x1)") },
  { BINARY ("And", "bool", HR_MAP_AND, NEEDS_INTEGER), .torch = "#0 & #1" },
  { BINARY ("Or", "bool", HR_MAP_OR, NEEDS_INTEGER), .torch = "#0 | #1" },
  { BINARY ("Xor", "bool", HR_MAP_XOR, NEEDS_INTEGER), .torch = "#0 ^ #1" },
  { BINARY ("BitwiseAnd", "i32", HR_MAP_AND, NEEDS_INTEGER), .meaning = HR_MEANS_MODULAR,
    .torch = "#0 & #1" },
  { BINARY ("BitwiseOr", "i32", HR_MAP_OR, NEEDS_INTEGER), .meaning = HR_MEANS_MODULAR,
    .torch = "#0 | #1" },
  { BINARY ("BitwiseXor", "i32", HR_MAP_XOR, NEEDS_INTEGER), .meaning = HR_MEANS_MODULAR,
    .torch = "#0 ^ #1" },
  { BINARY_WITH ("BitShift", shift_infer, "u8", HR_MAP_SHIFT_LEFT, NEEDS_INTEGER) },
  { BINARY ("Equal", "i64", HR_MAP_EQUAL, GIVES_BOOL), .meaning = HR_MEANS_MODULAR,
    .torch = "$0 == #1" },
  { BINARY ("Less", "f32", HR_MAP_LESS, GIVES_BOOL), .meaning = HR_MEANS_ORDER,
    .torch = "$0 < #1" },
  { BINARY ("LessOrEqual", "f32", HR_MAP_LESS_EQUAL, GIVES_BOOL), .meaning = HR_MEANS_ORDER,
    .torch = "$0 <= #1" },
  { BINARY ("Greater", "f32", HR_MAP_LESS, GIVES_BOOL | SWAPS), .meaning = HR_MEANS_ORDER,
    .torch = "$0 > #1" },
  { BINARY ("GreaterOrEqual", "f32", HR_MAP_LESS_EQUAL, GIVES_BOOL | SWAPS),
    .meaning = HR_MEANS_ORDER, .torch = "$0 >= #1" },
  { VARIADIC ("Sum", HR_MAP_ADD), HR_GRADIENT ("dxi = g"), .meaning = HR_MEANS_MODULAR,
    .torch = "#0 + #1" },
  { VARIADIC ("Mean", HR_MAP_ADD, NEEDS_FLOAT, divide), HR_GRADIENT ("dxi = g / count") },
  { VARIADIC ("Max", HR_MAP_MAX), HR_GRADIENT ("dxi = own", extreme_gradient),
    .meaning = HR_MEANS_ORDER, .torch = "torch.maximum($0, $1)" },
  { VARIADIC ("Min", HR_MAP_MIN), HR_GRADIENT ("dxi = own", extreme_gradient),
    .meaning = HR_MEANS_ORDER, .torch = "torch.minimum($0, $1)" },

  { ELEMENTWISE ("Pow", 2, pow_infer, pow_lower,
                 "a: f32[3, 5]; b: f32[5]; e = Exp(a); y = Pow(e, b); z = Pow(a, 3.0)"),
    HR_GRADIENT (
        "e = real(x1); dx0 = g * e * Pow(x0, e - 1); dx1 = Where(x0 > 0, g * y * Log(x0), 0)"),
    HR_NEEDS (HR_NEED_POSITIVE), .meaning = HR_MEANS_MODULAR, .torch = "{real}$0.pow(#1)" },
  { ELEMENTWISE ("Clip", 1, clip_infer, clip_lower, "a: f32[3, 5]; y = Clip(a, _, 0.5)"),
    .elements = clip_elements,
    HR_GRADIENT (
        "dx0 = Where(Equal(x0, y), g, 0); dx1 = Where(x0 < y, g, 0); dx2 = Where(x0 > y, g, 0)"),
    .meaning = HR_MEANS_ORDER },
  { ELEMENTWISE ("Where", 3, where_infer, where_lower,
                 "c: bool[3, 1]; a: f32[3, 5]; b: f32[5]; y = Where(c, a, b)"),
    .elements = where_elements, HR_GRADIENT ("dx1 = Where(x0, g, 0); dx2 = Where(x0, 0, g)"),
    .meaning = HR_MEANS_CHOICE, .torch = "torch.where($0, #1, #2)" },
  { NULL },
};
