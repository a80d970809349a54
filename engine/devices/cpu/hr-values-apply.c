/* A map's ops, on every type. What matters for speed is in hr-simd.c. */
#include "engine/devices/cpu/hr-simd.h"
#include "engine/devices/cpu/hr-values.h"
#include "engine/devices/hr-device-private.h"

#include <math.h>

static double
apply_real (HrMapOp op, double x, double y)
{
  static double (*const functions[HR_N_MAP_OPS]) (double) = {
    [HR_MAP_ABS] = fabs,        [HR_MAP_FLOOR] = floor, [HR_MAP_CEIL] = ceil,
    [HR_MAP_ROUND] = nearbyint, [HR_MAP_SQRT] = sqrt,   [HR_MAP_EXP] = exp,
    [HR_MAP_LOG] = log,         [HR_MAP_LOG1P] = log1p, [HR_MAP_SIN] = sin,
    [HR_MAP_COS] = cos,         [HR_MAP_TAN] = tan,     [HR_MAP_ASIN] = asin,
    [HR_MAP_ACOS] = acos,       [HR_MAP_ATAN] = atan,   [HR_MAP_SINH] = sinh,
    [HR_MAP_COSH] = cosh,       [HR_MAP_TANH] = tanh,   [HR_MAP_ASINH] = asinh,
    [HR_MAP_ACOSH] = acosh,     [HR_MAP_ATANH] = atanh, [HR_MAP_ERF] = erf,
  };

  switch (op)
    {
    case HR_MAP_NEG:
      return -x;
    case HR_MAP_SIGN:
      return x > 0 ? 1 : x < 0 ? -1 : x;
    case HR_MAP_SIGMOID:
      return 1 / (1 + exp (-x));
    case HR_MAP_ADD:
      return x + y;
    case HR_MAP_SUB:
      return x - y;
    case HR_MAP_MUL:
      return x * y;
    case HR_MAP_DIV:
      return x / y;
    case HR_MAP_POW:
      return pow (x, y);
    case HR_MAP_MIN:
      return x < y || isnan (x) ? x : y;
    case HR_MAP_MAX:
      return x > y || isnan (x) ? x : y;
    case HR_MAP_FMOD:
      return fmod (x, y);
    case HR_MAP_MOD:
      x = fmod (x, y);
      return x != 0 && (x < 0) != (y < 0) ? x + y : x;
    case HR_MAP_EQUAL:
      return x == y;
    case HR_MAP_LESS:
      return x < y;
    case HR_MAP_LESS_EQUAL:
      return x <= y;
    default:
      return functions[op] != NULL ? functions[op](x) : NAN;
    }
}

static guint64
raise_integer (guint64 base, guint64 exponent, gboolean is_signed)
{
  guint64 result = 1;

  if (is_signed && (gint64) exponent < 0 && base != 1 && base != G_MAXUINT64)
    return 0;
  for (; exponent > 0; exponent >>= 1, base *= base)
    if (exponent & 1)
      result *= base;
  return result;
}

static guint64
divide_integer (HrMapOp op, guint64 x, guint64 y, gboolean is_signed)
{
  gint64 rest;

  if (y == 0)
    return 0;
  if (!is_signed)
    return op == HR_MAP_DIV ? x / y : x % y;
  if ((gint64) y == -1) /* the lowest integer would trap */
    return op == HR_MAP_DIV ? -x : 0;
  if (op == HR_MAP_DIV)
    return (guint64) ((gint64) x / (gint64) y);
  rest = (gint64) x % (gint64) y;
  return op == HR_MAP_MOD && rest != 0 && (rest < 0) != ((gint64) y < 0) ? (guint64) rest + y
                                                                         : (guint64) rest;
}

/* Unsigned, so that overflow wraps. */
static guint64
apply_integer (HrMapOp op, guint64 x, guint64 y, gboolean is_signed)
{
  gboolean negative = is_signed && (gint64) x < 0;
  gboolean less = is_signed ? (gint64) x < (gint64) y : x < y;
  double real;

  switch (op)
    {
    case HR_MAP_NEG:
      return -x;
    case HR_MAP_ABS:
      return negative ? -x : x;
    case HR_MAP_SIGN:
      return negative ? G_MAXUINT64 : x != 0;
    case HR_MAP_FLOOR:
    case HR_MAP_CEIL:
    case HR_MAP_ROUND:
      return x;
    case HR_MAP_NOT:
      return ~x;
    case HR_MAP_ADD:
      return x + y;
    case HR_MAP_SUB:
      return x - y;
    case HR_MAP_MUL:
      return x * y;
    case HR_MAP_DIV:
    case HR_MAP_MOD:
    case HR_MAP_FMOD:
      return divide_integer (op, x, y, is_signed);
    case HR_MAP_POW:
      return raise_integer (x, y, is_signed);
    case HR_MAP_MIN:
      return less ? x : y;
    case HR_MAP_MAX:
      return less ? y : x;
    case HR_MAP_AND:
      return x & y;
    case HR_MAP_OR:
      return x | y;
    case HR_MAP_XOR:
      return x ^ y;
    case HR_MAP_SHIFT_LEFT:
      return y < 64 ? x << y : 0;
    case HR_MAP_SHIFT_RIGHT:
      return negative ? ~(~x >> MIN (y, 63)) : y < 64 ? x >> y : 0;
    case HR_MAP_EQUAL:
      return x == y;
    case HR_MAP_LESS:
      return less;
    case HR_MAP_LESS_EQUAL:
      return less || x == y;
    default:
      real = apply_real (op, is_signed ? (double) (gint64) x : (double) x, 0);
      return fabs (real) < 0x1p63 ? (guint64) (gint64) real : 0;
    }
}

static void
apply_each (HrMapOp op, HrDtype held, gpointer to, gconstpointer a, gconstpointer b, gint64 n)
{
  gboolean gives_bool = hr_map_op_compares (op) || held == HR_BOOL;

  for (gint64 i = 0; i < n; i++)
    {
      double real = 0;
      guint64 integer = 0;

      if (held == HR_F32)
        real = apply_real (op, ((const float *) a)[i], ((const float *) b)[i]);
      else if (held == HR_F64)
        real = apply_real (op, ((const double *) a)[i], ((const double *) b)[i]);
      else if (held == HR_BOOL)
        integer =
            apply_integer (op, ((const guint8 *) a)[i] != 0, ((const guint8 *) b)[i] != 0, FALSE);
      else
        integer =
            apply_integer (op, ((const guint64 *) a)[i], ((const guint64 *) b)[i], held == HR_I64);

      if (gives_bool)
        ((guint8 *) to)[i] = real != 0 || integer != 0;
      else if (held == HR_F32)
        ((float *) to)[i] = (float) real;
      else if (held == HR_F64)
        ((double *) to)[i] = real;
      else
        ((guint64 *) to)[i] = integer;
    }
}

void
hr_values_apply (HrMapOp op, HrDtype dtype, gpointer to, gconstpointer a, gconstpointer b,
                 gconstpointer c, gint64 n)
{
  HrDtype held = hr_dtype_get_held (dtype);

  if (hr_map_op_get_arity (op) < 2)
    b = a;
  if (!hr_simd_get ()->apply (op, held, to, a, b, c, n))
    apply_each (op, held, to, a, b, n);
  if (held == HR_I64 && op < HR_MAP_EQUAL)
    hr_values_narrow (to, dtype, n);
}
