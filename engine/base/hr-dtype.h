/* Element types. */
#pragma once

#include <glib.h>

/* The values are those of ONNX's TensorProto.DataType. */
typedef enum
{
  HR_DTYPE_UNKNOWN,
  HR_F32,
  HR_U8,
  HR_I8,
  HR_U16,
  HR_I16,
  HR_I32,
  HR_I64,
  HR_STRING,
  HR_BOOL,
  HR_F16,
  HR_F64,
  HR_U32,
  HR_U64,
  HR_C64,
  HR_C128,
  HR_BF16,
  HR_F8E4M3FN,
  HR_F8E4M3FNUZ,
  HR_F8E5M2,
  HR_F8E5M2FNUZ,
  HR_U4,
  HR_I4,
  HR_F4E2M1,
  HR_F8E8M0,
  HR_U2,
  HR_I2,
  HR_N_DTYPES,
} HrDtype;

/* As NumPy spells it: "float32". */
const char *hr_dtype_get_name (HrDtype dtype);
/* HR_DTYPE_UNKNOWN if there is none. */
HrDtype hr_dtype_from_name (const char *name);
/* 0 for strings and unknown types. Types under 8 bits are packed, low bits first. */
guint hr_dtype_get_bits (HrDtype dtype);
gboolean hr_dtype_is_float (HrDtype dtype);
gboolean hr_dtype_is_signed (HrDtype dtype);
/* The bytes that @count elements take. */
guint64 hr_dtype_get_bytes (HrDtype dtype, gint64 count);

/* The type in which elements of @dtype are summed. */
static inline HrDtype
hr_dtype_widen (HrDtype dtype)
{
  return hr_dtype_is_float (dtype) && hr_dtype_get_bits (dtype) < 32 ? HR_F32 : dtype;
}
