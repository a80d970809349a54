#include "engine/base/hr-scalar.h"

#include <math.h>

static double
round_trip (HrDtype dtype, double value)
{
  double element[2] = { 0 };

  hr_scalar_set_real (dtype, element, 0, value);
  return hr_scalar_get_real (dtype, element, 0);
}

static void
test_every_code_survives (void)
{
  for (HrDtype dtype = HR_F32; dtype < HR_N_DTYPES; dtype++)
    for (guint code = 0; hr_dtype_is_float (dtype) && hr_dtype_get_bits (dtype) <= 16 &&
                         code < 1u << hr_dtype_get_bits (dtype);
         code++)
      {
        guint16 bits = (guint16) code, again = 0;
        double value = hr_scalar_get_real (dtype, &bits, 0);

        hr_scalar_set_real (dtype, &again, 0, value);
        if (isnan (value))
          g_assert_true (isnan (hr_scalar_get_real (dtype, &again, 0)));
        else if (isfinite (value))
          g_assert_cmpuint (again, ==, code);
      }
}

static void
test_rounding_and_range (void)
{
  static const struct
  {
    HrDtype dtype;
    double value, expected;
  } cases[] = {
    { HR_F16, 2049, 2048 },
    { HR_F16, 2051, 2052 },
    { HR_F16, 65519, 65504 },
    { HR_F16, 65520, INFINITY },
    { HR_F16, 0x1p-25, 0 },
    { HR_F16, 0x1.8p-24, 0x1p-23 },
    { HR_BF16, 257, 256 },
    { HR_BF16, 259, 260 },
    { HR_F8E4M3FN, 17, 16 },
    { HR_F8E4M3FN, 1e9, 448 },
    { HR_F8E4M3FN, 0x1p-9, 0x1p-9 },
    { HR_F8E4M3FNUZ, -1e9, -240 },
    { HR_F8E5M2, 1e9, 57344 },
    { HR_F8E5M2FNUZ, 0x1p-17, 0x1p-17 },
    { HR_F4E2M1, 5, 4 },
    { HR_F4E2M1, -100, -6 },
    { HR_F8E8M0, 3, 4 },
    { HR_I8, -2.9, -2 },
    { HR_U8, 257, 1 },
    { HR_I32, NAN, 0 },
    { HR_BOOL, 0.1, 1 },
    { HR_U64, 0x1p63, 0x1p63 },
    { HR_I4, -8, -8 },
    { HR_U2, 3, 3 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    g_assert_cmpfloat (round_trip (cases[i].dtype, cases[i].value), ==, cases[i].expected);
  g_assert_cmpuint (hr_minifloat_encode (HR_F8E5M2, -1e9, FALSE), ==, 0xfc);
  g_assert_cmpuint (hr_minifloat_encode (HR_F8E4M3FN, 1e9, FALSE), ==, 0x7f);
  g_assert_cmpuint (hr_minifloat_encode (HR_F8E4M3FNUZ, -0.0, TRUE), ==, 0);
}

static void
test_packed_low_bits_first (void)
{
  static const gint64 values[] = { 1, -2, 7 };
  guint8 packed[2] = { 0 };
  gint64 again[3];

  hr_scalar_convert (HR_I64, values, HR_I4, packed, 3);
  g_assert_cmpmem (packed, 2, "\xe1\x07", 2);
  hr_scalar_convert (HR_I4, packed, HR_I64, again, 3);
  g_assert_cmpmem (again, sizeof again, values, sizeof values);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/scalar/every-code-survives", test_every_code_survives);
  g_test_add_func ("/scalar/rounding-and-range", test_rounding_and_range);
  g_test_add_func ("/scalar/packed-low-bits-first", test_packed_low_bits_first);
  return g_test_run ();
}
