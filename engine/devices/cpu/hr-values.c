/* Loading, storing and converting. */
#include "engine/devices/cpu/hr-values.h"

#include "engine/base/hr-scalar.h"
#include "engine/devices/cpu/hr-simd.h"

#include <math.h>

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define MOVE(To, to_stride, From, from_stride, convert)                                            \
  for (gint64 i = 0; i < n; i++)                                                                   \
  ((To *) to)[i * (to_stride)] = (To) convert (((const From *) from)[i * (from_stride)])
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct
{
  guint64 low, high;
} Wide;

#define MOVE_BITS(Type)                                                                            \
  if (from_stride == 0 && to_stride == 1)                                                          \
    {                                                                                              \
      Type value = *(const Type *) from;                                                           \
      for (gint64 i = 0; i < n; i++)                                                               \
        ((Type *) to)[i] = value;                                                                  \
    }                                                                                              \
  else                                                                                             \
    for (gint64 i = 0; i < n; i++)                                                                 \
    ((Type *) to)[i * to_stride] = ((const Type *) from)[i * from_stride]

static void
move_bits (gpointer to, gint64 to_stride, gconstpointer from, gint64 from_stride, gint64 size,
           gint64 n)
{
  if (to_stride == 1 && from_stride == 1)
    memmove (to, from, (gsize) (n * size));
  else if (size == 4)
    {
      MOVE_BITS (guint32);
    }
  else if (size == 8)
    {
      MOVE_BITS (guint64);
    }
  else if (size == 1)
    {
      MOVE_BITS (guint8);
    }
  else if (size == 2)
    {
      MOVE_BITS (guint16);
    }
  else
    {
      MOVE_BITS (Wide);
    }
}

static gpointer
get_element (const HrView *view, gint64 index)
{
  return (guint8 *) hr_view_get_data (view) + index * (hr_dtype_get_bits (view->dtype) / 8);
}

void
hr_values_move (const HrView *to, gint64 to_index, gint64 to_stride, const HrView *from,
                gint64 from_index, gint64 from_stride, gint64 n)
{
  guint bits = hr_dtype_get_bits (to->dtype);
  HrDtype code = bits == 4 ? HR_U4 : HR_U2;

  if (bits >= 8)
    move_bits (get_element (to, to_index), to_stride, get_element (from, from_index), from_stride,
               bits / 8, n);
  else
    for (gint64 i = 0; i < n; i++)
      hr_scalar_set_int (
          code, hr_view_get_data (to), to_index + i * to_stride,
          hr_scalar_get_int (code, hr_view_get_data (from), from_index + i * from_stride));
}

/* Loads into the type that holds @dtype. */
static void
widen (gpointer to, HrDtype dtype, gconstpointer data, gint64 index, gint64 stride, gint64 n)
{
  gint64 size = hr_dtype_get_bits (dtype) / 8;
  gconstpointer from = (const guint8 *) data + index * size;

  switch (dtype)
    {
    case HR_F32:
    case HR_F64:
    case HR_I64:
    case HR_U64:
    case HR_BOOL:
      move_bits (to, 1, from, stride, size, n);
      break;
    case HR_F16:
    case HR_BF16:
      hr_simd_get ()->widen_halves (to, from, stride, dtype == HR_BF16, n);
      break;
    case HR_U8:
      MOVE (gint64, 1, guint8, stride, +);
      break;
    case HR_I8:
      MOVE (gint64, 1, gint8, stride, +);
      break;
    case HR_I32:
      MOVE (gint64, 1, gint32, stride, +);
      break;
    default:
      for (gint64 i = 0; i < n; i++)
        if (hr_dtype_is_float (dtype))
          ((float *) to)[i] = (float) hr_scalar_get_real (dtype, data, index + i * stride);
        else
          ((gint64 *) to)[i] = hr_scalar_get_int (dtype, data, index + i * stride);
    }
}

/* Stores from the type that holds @dtype. */
static void
narrow (gconstpointer from, HrDtype dtype, gpointer data, gint64 index, gint64 stride, gint64 n)
{
  gint64 size = hr_dtype_get_bits (dtype) / 8;
  gpointer to = (guint8 *) data + index * size;

  switch (dtype)
    {
    case HR_F32:
    case HR_F64:
    case HR_I64:
    case HR_U64:
    case HR_BOOL:
      move_bits (to, stride, from, 1, size, n);
      break;
    case HR_F16:
    case HR_BF16:
      hr_simd_get ()->narrow_halves (to, stride, from, dtype == HR_BF16, n);
      break;
    case HR_U8:
    case HR_I8:
      MOVE (guint8, stride, gint64, 1, +);
      break;
    case HR_U32:
    case HR_I32:
      MOVE (guint32, stride, gint64, 1, +);
      break;
    default:
      for (gint64 i = 0; i < n; i++)
        if (hr_dtype_is_float (dtype))
          hr_scalar_set_real (dtype, data, index + i * stride, ((const float *) from)[i]);
        else
          hr_scalar_set_int (dtype, data, index + i * stride, ((const gint64 *) from)[i]);
    }
}

#define IS_SET(x) ((x) != 0)
#define PAIR(from, to) ((from) *HR_N_DTYPES + (to))

static void
convert (gpointer to, HrDtype to_held, gconstpointer from, HrDtype from_held, gint64 n)
{
  if (to_held == from_held)
    {
      memmove (to, from, (gsize) (n * hr_held_get_size (to_held)));
      return;
    }
  switch (PAIR (from_held, to_held))
    {
    case PAIR (HR_F32, HR_F64):
      MOVE (double, 1, float, 1, +);
      break;
    case PAIR (HR_F64, HR_F32):
      MOVE (float, 1, double, 1, +);
      break;
    case PAIR (HR_I64, HR_F32):
      MOVE (float, 1, gint64, 1, +);
      break;
    case PAIR (HR_BOOL, HR_F32):
      MOVE (float, 1, guint8, 1, IS_SET);
      break;
    case PAIR (HR_BOOL, HR_I64):
      MOVE (gint64, 1, guint8, 1, IS_SET);
      break;
    case PAIR (HR_F32, HR_BOOL):
      MOVE (guint8, 1, float, 1, IS_SET);
      break;
    case PAIR (HR_I64, HR_BOOL):
      MOVE (guint8, 1, gint64, 1, IS_SET);
      break;
    case PAIR (HR_F32, HR_I64):
      for (gint64 i = 0; i < n; i++)
        {
          float x = ((const float *) from)[i];

          ((gint64 *) to)[i] =
              fabsf (x) < 0x1p63F ? (gint64) x : hr_scalar_get_int (HR_F32, from, i);
        }
      break;
    default:
      hr_scalar_convert (from_held, from, to_held, to, n);
    }
}

void
hr_values_load (gpointer to, HrDtype held, const HrView *view, gint64 index, gint64 stride,
                gint64 n)
{
  HrDtype own = hr_dtype_get_held (view->dtype);
  HrValueBlock spare;

  if (held == own)
    widen (to, view->dtype, hr_view_get_data (view), index, stride, n);
  else
    convert (to, held, hr_values_peek (&spare, own, view, index, stride, n), own, n);
}

gconstpointer
hr_values_peek (gpointer spare, HrDtype held, const HrView *view, gint64 index, gint64 stride,
                gint64 n)
{
  if (view->dtype == held && (stride == 1 || n == 1))
    return (const guint8 *) hr_view_get_data (view) + index * hr_held_get_size (held);
  hr_values_load (spare, held, view, index, stride, n);
  return spare;
}

void
hr_values_store (gconstpointer from, HrDtype held, const HrView *view, gint64 index, gint64 stride,
                 gint64 n)
{
  HrDtype own = hr_dtype_get_held (view->dtype);
  HrValueBlock spare;

  if (held != own)
    convert (&spare, own, from, held, n);
  narrow (held != own ? &spare : from, view->dtype, hr_view_get_data (view), index, stride, n);
}

void
hr_values_narrow (gpointer values, HrDtype dtype, gint64 n)
{
  HrValueBlock stored;

  if (dtype == hr_dtype_get_held (dtype))
    return;
  if (hr_dtype_get_bits (dtype) < 8)
    memset (&stored, 0, (gsize) n);
  narrow (values, dtype, &stored, 0, 1, n);
  widen (values, dtype, &stored, 0, 1, n);
}

void
hr_values_cast (gpointer to, HrDtype dtype, gconstpointer from, HrDtype from_held, gint64 n)
{
  convert (to, hr_dtype_get_held (dtype), from, from_held, n);
  hr_values_narrow (to, dtype, n);
}

void
hr_values_fill (gpointer to, HrDtype held, double real, gint64 integer, gint64 n)
{
  if (held == HR_BOOL)
    memset (to, integer != 0, (gsize) n);
  else if (held == HR_F32)
    move_bits (to, 1, &(guint32){ hr_f32_to_bits ((float) real) }, 0, 4, n);
  else
    move_bits (to, 1, held == HR_F64 ? (gconstpointer) &real : &integer, 0, 8, n);
}

void
hr_values_fill_neutral (gpointer to, HrDtype dtype, HrMapOp op, gint64 n)
{
  gboolean is_signed = hr_dtype_is_signed (dtype);
  gint64 largest = (gint64) (G_MAXUINT64 >> (64 - hr_dtype_get_bits (dtype) + is_signed));
  HrDtype held = hr_dtype_get_held (dtype);

  if (op == HR_MAP_MIN)
    hr_values_fill (to, held, INFINITY, largest, n);
  else if (op == HR_MAP_MAX)
    hr_values_fill (to, held, -INFINITY, is_signed ? ~largest : 0, n);
  else
    hr_values_fill (to, held, op == HR_MAP_MUL, op == HR_MAP_MUL, n);
}

#define ORDER(Type)                                                                                \
  ((((const Type *) a)[i] > ((const Type *) b)[j]) -                                               \
   (((const Type *) a)[i] < ((const Type *) b)[j]))
#define ORDER_NAN(Type) (!!isnan (((const Type *) a)[i]) - !!isnan (((const Type *) b)[j]))

int
hr_values_compare (HrDtype held, gconstpointer a, gint64 i, gconstpointer b, gint64 j)
{
  switch (held)
    {
    case HR_F32:
      return ORDER (float) + ORDER_NAN (float);
    case HR_F64:
      return ORDER (double) + ORDER_NAN (double);
    case HR_I64:
      return ORDER (gint64);
    case HR_U64:
      return ORDER (guint64);
    default:
      return ORDER (guint8);
    }
}
