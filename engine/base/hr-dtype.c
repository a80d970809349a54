#include "engine/base/hr-dtype.h"

static const struct
{
  const char *name;
  guint8 bits;
  guint8 is_float;
  guint8 is_signed;
} dtypes[HR_N_DTYPES] = {
  [HR_DTYPE_UNKNOWN] = { "unknown", 0, 0, 0 },
  [HR_F32] = { "float32", 32, 1, 1 },
  [HR_U8] = { "uint8", 8, 0, 0 },
  [HR_I8] = { "int8", 8, 0, 1 },
  [HR_U16] = { "uint16", 16, 0, 0 },
  [HR_I16] = { "int16", 16, 0, 1 },
  [HR_I32] = { "int32", 32, 0, 1 },
  [HR_I64] = { "int64", 64, 0, 1 },
  [HR_STRING] = { "string", 0, 0, 0 },
  [HR_BOOL] = { "bool", 8, 0, 0 },
  [HR_F16] = { "float16", 16, 1, 1 },
  [HR_F64] = { "float64", 64, 1, 1 },
  [HR_U32] = { "uint32", 32, 0, 0 },
  [HR_U64] = { "uint64", 64, 0, 0 },
  [HR_C64] = { "complex64", 64, 0, 1 },
  [HR_C128] = { "complex128", 128, 0, 1 },
  [HR_BF16] = { "bfloat16", 16, 1, 1 },
  [HR_F8E4M3FN] = { "float8_e4m3fn", 8, 1, 1 },
  [HR_F8E4M3FNUZ] = { "float8_e4m3fnuz", 8, 1, 1 },
  [HR_F8E5M2] = { "float8_e5m2", 8, 1, 1 },
  [HR_F8E5M2FNUZ] = { "float8_e5m2fnuz", 8, 1, 1 },
  [HR_U4] = { "uint4", 4, 0, 0 },
  [HR_I4] = { "int4", 4, 0, 1 },
  [HR_F4E2M1] = { "float4_e2m1fn", 4, 1, 1 },
  [HR_F8E8M0] = { "float8_e8m0fnu", 8, 1, 0 },
  [HR_U2] = { "uint2", 2, 0, 0 },
  [HR_I2] = { "int2", 2, 0, 1 },
};

static guint
known (HrDtype dtype)
{
  return (guint) dtype < HR_N_DTYPES ? dtype : HR_DTYPE_UNKNOWN;
}

const char *
hr_dtype_get_name (HrDtype dtype)
{
  return dtypes[known (dtype)].name;
}

HrDtype
hr_dtype_from_name (const char *name)
{
  for (guint i = 0; i < HR_N_DTYPES; i++)
    if (g_str_equal (dtypes[i].name, name))
      return (HrDtype) i;
  return HR_DTYPE_UNKNOWN;
}

guint
hr_dtype_get_bits (HrDtype dtype)
{
  return dtypes[known (dtype)].bits;
}

gboolean
hr_dtype_is_float (HrDtype dtype)
{
  return dtypes[known (dtype)].is_float;
}

gboolean
hr_dtype_is_signed (HrDtype dtype)
{
  return dtypes[known (dtype)].is_signed;
}

guint64
hr_dtype_get_bytes (HrDtype dtype, gint64 count)
{
  return ((guint64) count * hr_dtype_get_bits (dtype) + 7) / 8;
}
