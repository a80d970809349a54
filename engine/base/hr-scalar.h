/* Single elements of every type, to and from C's numbers. Narrowing rounds to even. */
#pragma once

#include "engine/base/hr-dtype.h"

#include <string.h>

static inline float
hr_f32_from_bits (guint32 bits)
{
  float value;

  memcpy (&value, &bits, sizeof value);
  return value;
}

static inline guint32
hr_f32_to_bits (float value)
{
  guint32 bits;

  memcpy (&bits, &value, sizeof bits);
  return bits;
}

/* These four only select and never branch, so that loops over them vectorise. */
static inline float
hr_bf16_to_f32 (guint16 bits)
{
  return hr_f32_from_bits ((guint32) bits << 16);
}

static inline guint16
hr_bf16_from_f32 (float value)
{
  guint32 bits = hr_f32_to_bits (value);
  gboolean is_nan = (bits & 0x7fffffff) > 0x7f800000;

  return (guint16) ((is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float
hr_f16_to_f32 (guint16 bits)
{
  guint32 magnitude = bits & 0x7fffu;
  guint32 rebias = magnitude >= 0x7c00 ? (255u - 31) << 23 : (127u - 15) << 23;
  guint32 subnormal = hr_f32_to_bits ((float) (gint32) magnitude * 0x1p-24F);

  return hr_f32_from_bits ((guint32) (bits & 0x8000) << 16 |
                           (magnitude < 0x400 ? subnormal : (magnitude << 13) + rebias));
}

static inline guint16
hr_f16_from_f32 (float value)
{
  guint32 bits = hr_f32_to_bits (value);
  guint32 magnitude = bits & 0x7fffffff;
  /* Beside 0.5, a float's last bit is worth 2^-24, as a subnormal's is. */
  guint32 subnormal = hr_f32_to_bits (hr_f32_from_bits (magnitude) + 0.5F) - 0x3f000000;
  guint32 normal = (magnitude - ((127u - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  guint32 too_large = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  guint32 finite = magnitude < 0x38800000 ? subnormal : normal;

  return (guint16) ((bits >> 16 & 0x8000) | (magnitude >= 0x47800000 ? too_large : finite));
}

/* For the float types of 8 bits or fewer. With @saturate, what is out of range becomes the largest
 * finite value, and otherwise infinity or NaN, as in ONNX's Cast. */
double hr_minifloat_decode (HrDtype dtype, guint8 bits);
guint8 hr_minifloat_encode (HrDtype dtype, double value, gboolean saturate);

/* Element @index of @data, which is aligned; types under 8 bits are packed. A complex number gives
 * its real part. To an integer, a float is truncated (NaN gives 0) and then wraps like any integer
 * that is too wide; to bool, all but 0 is true. Small floats saturate. The integer functions carry
 * a uint64's bits unchanged. */
double hr_scalar_get_real (HrDtype dtype, gconstpointer data, gint64 index);
gint64 hr_scalar_get_int (HrDtype dtype, gconstpointer data, gint64 index);
void hr_scalar_set_real (HrDtype dtype, gpointer data, gint64 index, double value);
void hr_scalar_set_int (HrDtype dtype, gpointer data, gint64 index, gint64 value);

/* Converts @count elements in a row, exactly between integers. */
void hr_scalar_convert (HrDtype from_dtype, gconstpointer from, HrDtype to_dtype, gpointer to,
                        gint64 count);
