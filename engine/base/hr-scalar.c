#include "engine/base/hr-scalar.h"

#include <math.h>

#define NO_CODE (-1)

/* Codes are of magnitudes, without the sign bit. */
typedef struct
{
  int sign_bit, mantissa_bits, bias;
  int largest, infinity, nan;
  gboolean unsigned_zero; /* the code of -0 is the only NaN */
} Minifloat;

static const Minifloat *
get_format (HrDtype dtype)
{
  static const Minifloat formats[HR_N_DTYPES] = {
    [HR_F8E4M3FN] = { 0x80, 3, 7, 0x7e, NO_CODE, 0x7f, FALSE },
    [HR_F8E4M3FNUZ] = { 0x80, 3, 8, 0x7f, NO_CODE, 0x80, TRUE },
    [HR_F8E5M2] = { 0x80, 2, 15, 0x7b, 0x7c, 0x7e, FALSE },
    [HR_F8E5M2FNUZ] = { 0x80, 2, 16, 0x7f, NO_CODE, 0x80, TRUE },
    [HR_F4E2M1] = { 0x8, 1, 1, 0x7, NO_CODE, NO_CODE, FALSE },
  };

  return &formats[dtype];
}

double
hr_minifloat_decode (HrDtype dtype, guint8 bits)
{
  const Minifloat *format = get_format (dtype);
  int code = bits & (format->sign_bit - 1);
  int exponent = code >> format->mantissa_bits;
  int unit = 1 << format->mantissa_bits;
  double magnitude;

  if (dtype == HR_F8E8M0)
    return bits == 0xff ? NAN : ldexp (1, bits - 127);
  if (format->unsigned_zero && bits == format->nan)
    return NAN;
  if (code > format->largest)
    magnitude = code == format->infinity ? INFINITY : NAN;
  else
    magnitude = ldexp (code % unit + (exponent > 0 ? unit : 0),
                       MAX (exponent, 1) - format->bias - format->mantissa_bits);
  return bits & format->sign_bit ? -magnitude : magnitude;
}

/* A power of two, rounded up as ONNX's Cast does by default. */
static guint8
encode_exponent (double value, gboolean saturate)
{
  int exponent = 0;
  double mantissa = frexp (fabs (value), &exponent);
  int code = isinf (value) ? 0xff : value == 0 ? -1 : exponent + 127 - (mantissa == 0.5);

  if (isnan (value) || (!saturate && (code < 0 || code > 0xfe)))
    return 0xff;
  return (guint8) CLAMP (code, 0, 0xfe);
}

guint8
hr_minifloat_encode (HrDtype dtype, double value, gboolean saturate)
{
  const Minifloat *format = get_format (dtype);
  int sign = signbit (value) ? format->sign_bit : 0;
  double magnitude = MIN (fabs (value), 0x1p30);
  int exponent, code;

  if (dtype == HR_F8E8M0)
    return encode_exponent (value, saturate);
  if (isnan (value))
    return (guint8) (format->nan == NO_CODE ? format->sign_bit : sign | format->nan);

  /* A mantissa that rounds up to the next power of two carries into the exponent. */
  exponent = MAX (magnitude > 0 ? ilogb (magnitude) + format->bias : 0, 1);
  code = ((exponent - 1) << format->mantissa_bits) +
         (int) nearbyint (ldexp (magnitude, format->bias + format->mantissa_bits - exponent));
  if (code > format->largest && (saturate || format->nan == NO_CODE))
    code = format->largest;
  else if (code > format->largest)
    code = format->infinity != NO_CODE ? format->infinity : format->nan;
  return (guint8) (code == 0 && format->unsigned_zero ? 0 : sign | code);
}

static guint8
get_packed (HrDtype dtype, const guint8 *data, gint64 index)
{
  guint bits = hr_dtype_get_bits (dtype);
  gint64 position = index * bits;

  return bits == 0 ? 0 : data[position >> 3] >> (position & 7) & ((1u << bits) - 1);
}

static void
set_packed (HrDtype dtype, guint8 *data, gint64 index, guint code)
{
  guint bits = hr_dtype_get_bits (dtype);
  gint64 position = index * bits;
  guint mask = ((1u << bits) - 1) << (position & 7);

  if (bits > 0)
    data[position >> 3] = (data[position >> 3] & ~mask) | (code << (position & 7) & mask);
}

static gboolean
holds_reals (HrDtype dtype)
{
  return hr_dtype_is_float (dtype) || dtype == HR_C64 || dtype == HR_C128;
}

static gint64
truncate_real (double value)
{
  if (isnan (value))
    return 0;
  if (value >= 0x1p63)
    return G_MAXINT64;
  return value <= -0x1p63 ? G_MININT64 : (gint64) value;
}

static double
get_real (HrDtype dtype, gconstpointer data, gint64 index)
{
  switch (dtype)
    {
    case HR_F32:
      return ((const float *) data)[index];
    case HR_F64:
      return ((const double *) data)[index];
    case HR_C64:
      return ((const float *) data)[2 * index];
    case HR_C128:
      return ((const double *) data)[2 * index];
    case HR_F16:
      return hr_f16_to_f32 (((const guint16 *) data)[index]);
    case HR_BF16:
      return hr_bf16_to_f32 (((const guint16 *) data)[index]);
    default:
      return hr_minifloat_decode (dtype, get_packed (dtype, data, index));
    }
}

static gint64
get_int (HrDtype dtype, gconstpointer data, gint64 index)
{
  switch (dtype)
    {
    case HR_BOOL:
      return ((const guint8 *) data)[index] != 0;
    case HR_U8:
      return ((const guint8 *) data)[index];
    case HR_I8:
      return ((const gint8 *) data)[index];
    case HR_U16:
      return ((const guint16 *) data)[index];
    case HR_I16:
      return ((const gint16 *) data)[index];
    case HR_U32:
      return ((const guint32 *) data)[index];
    case HR_I32:
      return ((const gint32 *) data)[index];
    case HR_U64:
    case HR_I64:
      return ((const gint64 *) data)[index];
    case HR_I4:
      return (get_packed (dtype, data, index) ^ 8) - 8;
    case HR_I2:
      return (get_packed (dtype, data, index) ^ 2) - 2;
    default:
      return get_packed (dtype, data, index);
    }
}

static void
set_real (HrDtype dtype, gpointer data, gint64 index, double value)
{
  switch (dtype)
    {
    case HR_F32:
      ((float *) data)[index] = (float) value;
      break;
    case HR_F64:
      ((double *) data)[index] = value;
      break;
    case HR_C64:
      ((float *) data)[2 * index] = (float) value;
      ((float *) data)[2 * index + 1] = 0;
      break;
    case HR_C128:
      ((double *) data)[2 * index] = value;
      ((double *) data)[2 * index + 1] = 0;
      break;
    case HR_F16:
      ((guint16 *) data)[index] = hr_f16_from_f32 ((float) value);
      break;
    case HR_BF16:
      ((guint16 *) data)[index] = hr_bf16_from_f32 ((float) value);
      break;
    default:
      set_packed (dtype, data, index, hr_minifloat_encode (dtype, value, TRUE));
      break;
    }
}

static void
set_int (HrDtype dtype, gpointer data, gint64 index, gint64 value)
{
  switch (hr_dtype_get_bits (dtype))
    {
    case 64:
      ((gint64 *) data)[index] = value;
      break;
    case 32:
      ((guint32 *) data)[index] = (guint32) value;
      break;
    case 16:
      ((guint16 *) data)[index] = (guint16) value;
      break;
    case 8:
      ((guint8 *) data)[index] = dtype == HR_BOOL ? value != 0 : (guint8) value;
      break;
    default:
      set_packed (dtype, data, index, (guint) value);
      break;
    }
}

double
hr_scalar_get_real (HrDtype dtype, gconstpointer data, gint64 index)
{
  if (holds_reals (dtype))
    return get_real (dtype, data, index);
  return dtype == HR_U64 ? (double) ((const guint64 *) data)[index]
                         : (double) get_int (dtype, data, index);
}

gint64
hr_scalar_get_int (HrDtype dtype, gconstpointer data, gint64 index)
{
  return holds_reals (dtype) ? truncate_real (get_real (dtype, data, index))
                             : get_int (dtype, data, index);
}

void
hr_scalar_set_real (HrDtype dtype, gpointer data, gint64 index, double value)
{
  if (holds_reals (dtype))
    set_real (dtype, data, index, value);
  else if (dtype == HR_U64 && value >= 0x1p63)
    ((guint64 *) data)[index] = value >= 0x1p64 ? G_MAXUINT64 : (guint64) value;
  else
    set_int (dtype, data, index, dtype == HR_BOOL ? value != 0 : truncate_real (value));
}

void
hr_scalar_set_int (HrDtype dtype, gpointer data, gint64 index, gint64 value)
{
  if (holds_reals (dtype))
    set_real (dtype, data, index, (double) value);
  else
    set_int (dtype, data, index, value);
}

void
hr_scalar_convert (HrDtype from_dtype, gconstpointer from, HrDtype to_dtype, gpointer to,
                   gint64 count)
{
  if (holds_reals (from_dtype) || holds_reals (to_dtype))
    for (gint64 i = 0; i < count; i++)
      hr_scalar_set_real (to_dtype, to, i, hr_scalar_get_real (from_dtype, from, i));
  else
    for (gint64 i = 0; i < count; i++)
      set_int (to_dtype, to, i, get_int (from_dtype, from, i));
}
