/* Plain loops for the compiler to vectorise. HR_SIMD names the instruction set. */
#include "engine/devices/cpu/hr-simd.h"

#include "engine/devices/cpu/hr-simd-math.h"
#include "engine/devices/cpu/hr-simd-rows.h"
#include "engine/devices/cpu/hr-simd-strips.h"
#include "engine/devices/cpu/hr-simd-winograd.h"
#include "engine/devices/cpu/hr-simd-words.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH _Pragma ("omp simd") for (gint64 i = 0; i < n; i++)

/* A case of a switch that gives @expression of x and y. */
#define LOOP(op, Result, Operand, expression)                                                      \
  case op:                                                                                         \
    EACH                                                                                           \
    {                                                                                              \
      G_GNUC_UNUSED Operand x = ((const Operand *) a)[i], y = ((const Operand *) b)[i];            \
      ((Result *) to)[i] = (Result) (expression);                                                  \
    }                                                                                              \
    return TRUE

#define COMPARISONS(Type)                                                                          \
  LOOP (HR_MAP_EQUAL, guint8, Type, x == y);                                                       \
  LOOP (HR_MAP_LESS, guint8, Type, x < y);                                                         \
  LOOP (HR_MAP_LESS_EQUAL, guint8, Type, x <= y)

#define ARITHMETIC(Type)                                                                           \
  LOOP (HR_MAP_NEG, Type, Type, -x);                                                               \
  LOOP (HR_MAP_ADD, Type, Type, x + y);                                                            \
  LOOP (HR_MAP_SUB, Type, Type, x - y);                                                            \
  LOOP (HR_MAP_MUL, Type, Type, x *y)

#define REAL_OPS(Type)                                                                             \
  COMPARISONS (Type);                                                                              \
  ARITHMETIC (Type);                                                                               \
  LOOP (HR_MAP_DIV, Type, Type, x / y);                                                            \
  LOOP (HR_MAP_MIN, Type, Type, ((x < y) | (x != x)) ? x : y);                                     \
  LOOP (HR_MAP_MAX, Type, Type, ((x > y) | (x != x)) ? x : y)

#define SELECT(Type)                                                                               \
  EACH                                                                                             \
  {                                                                                                \
    Type x = ((const Type *) b)[i], y = ((const Type *) c)[i];                                     \
    ((Type *) to)[i] = condition[i] ? x : y;                                                       \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

/* Networks raise to little else than a fixed 2 or 3. */
static gboolean
raise_quickly (float *to, const float *x, const float *exponents, gint64 n)
{
  float exponent = exponents[0];
  int differs = 0;

  for (gint64 i = 0; i < n; i++)
    differs |= exponents[i] != exponent;
  if (differs || (exponent != 2 && exponent != 3))
    return FALSE;
  EACH to[i] = x[i] * x[i] * (exponent == 3 ? x[i] : 1);
  return TRUE;
}

static gboolean
apply_f32 (HrMapOp op, gpointer to, gconstpointer a, gconstpointer b, gint64 n)
{
  switch (op)
    {
      REAL_OPS (float);
      LOOP (HR_MAP_ABS, float, float, fabsf (x));
      LOOP (HR_MAP_FLOOR, float, float, floorf (x));
      LOOP (HR_MAP_ROUND, float, float, nearbyintf (x));
      LOOP (HR_MAP_SQRT, float, float, sqrtf (x));
      LOOP (HR_MAP_EXP, float, float, hr_exp (x));
      LOOP (HR_MAP_TANH, float, float, hr_tanh (x));
      LOOP (HR_MAP_ERF, float, float, hr_erf (x));
      LOOP (HR_MAP_SIGMOID, float, float, hr_sigmoid (x));
      LOOP (HR_MAP_LOG, float, float, logf (x));
      LOOP (HR_MAP_SIN, float, float, sinf (x));
      LOOP (HR_MAP_COS, float, float, cosf (x));
    case HR_MAP_POW:
      return raise_quickly (to, a, b, n);
    default:
      return FALSE;
    }
}

static gboolean
apply_f64 (HrMapOp op, gpointer to, gconstpointer a, gconstpointer b, gint64 n)
{
  switch (op)
    {
      REAL_OPS (double);
    default:
      return FALSE;
    }
}

static gboolean
apply_i64 (HrMapOp op, gpointer to, gconstpointer a, gconstpointer b, gint64 n)
{
  switch (op)
    {
      COMPARISONS (gint64);
      ARITHMETIC (guint64);
      LOOP (HR_MAP_MIN, gint64, gint64, MIN (x, y));
      LOOP (HR_MAP_MAX, gint64, gint64, MAX (x, y));
    default:
      return FALSE;
    }
}

static gboolean
apply_bool (HrMapOp op, gpointer to, gconstpointer a, gconstpointer b, gint64 n)
{
  switch (op)
    {
      LOOP (HR_MAP_NOT, guint8, guint8, x == 0);
      LOOP (HR_MAP_AND, guint8, guint8, (x != 0) & (y != 0));
      LOOP (HR_MAP_OR, guint8, guint8, (x | y) != 0);
    default:
      return FALSE;
    }
}

static void
select_values (HrDtype held, gpointer to, const guint8 *condition, gconstpointer b, gconstpointer c,
               gint64 n)
{
  if (held == HR_F32)
    {
      SELECT (float)
    }
  else if (held == HR_BOOL)
    {
      SELECT (guint8)
    }
  else
    {
      SELECT (guint64)
    }
}

static gboolean
apply (HrMapOp op, HrDtype held, gpointer to, gconstpointer a, gconstpointer b, gconstpointer c,
       gint64 n)
{
  if (op == HR_MAP_SELECT)
    {
      select_values (held, to, a, b, c, n);
      return TRUE;
    }
  switch (held)
    {
    case HR_F32:
      return apply_f32 (op, to, a, b, n);
    case HR_F64:
      return apply_f64 (op, to, a, b, n);
    case HR_I64:
      return apply_i64 (op, to, a, b, n);
    case HR_BOOL:
      return apply_bool (op, to, a, b, n);
    default:
      return FALSE;
    }
}

static void
widen_halves (float *to, const guint16 *from, gint64 stride, gboolean bfloat, gint64 n)
{
  if (bfloat)
    for (gint64 i = 0; i < n; i++)
      to[i] = hr_bf16_to_f32 (from[i * stride]);
  else
    for (gint64 i = 0; i < n; i++)
      to[i] = hr_f16_to_f32 (from[i * stride]);
}

static void
narrow_halves (guint16 *to, gint64 stride, const float *from, gboolean bfloat, gint64 n)
{
  if (bfloat)
    for (gint64 i = 0; i < n; i++)
      to[i * stride] = hr_bf16_from_f32 (from[i]);
  else
    for (gint64 i = 0; i < n; i++)
      to[i * stride] = hr_f16_from_f32 (from[i]);
}

static void
accumulate (double *totals, const float *x, gint64 n)
{
  EACH totals[i] += x[i];
}

static void
multiply_add (float *to, const float *x, const float *weights, gint64 n)
{
  EACH to[i] += x[i] * weights[i];
}

static gboolean
is_zero (const float *x, gint64 n)
{
  guint32 bits = 0;

  for (gint64 i = 0; i < n; i++)
    bits |= hr_f32_to_bits (x[i]);
  return bits == 0;
}

const HrSimd G_PASTE (hr_simd_, HR_SIMD) = {
  .lanes = LANES,
  .tile = TILE,
  .apply = apply,
  .widen_halves = widen_halves,
  .narrow_halves = narrow_halves,
  .accumulate = accumulate,
  .multiply_add = multiply_add,
  .sum = hr_row_sum,
  .sum_squares = hr_row_sum_squares,
  .is_zero = is_zero,
  .maximum = hr_row_maximum,
  .exp_sum = hr_row_exp_sum,
  .rescale = hr_row_rescale,
  .copy_block = hr_block_copy,
  .multiply_bundles = hr_bundles_multiply,
  .pack_panel = hr_panel_pack,
  .multiply_strip = hr_strip_multiply,
  .mix = hr_row_mix,
  .has_words = hr_words_are_native,
  .multiply_words = hr_words_multiply,
  .spread_filters = hr_winograd_spread_filters,
  .spread_inputs = hr_winograd_spread_inputs,
  .gather_outputs = hr_winograd_gather,
};
