/* What only the CPU device does: its own functions, its lanes and its packed weights. */
#include "engine/base/hr-error.h"
#include "engine/devices/cpu/hr-values.h"
#include "engine/devices/hr-device-private.h"

#include <float.h>
#include <math.h>

static HrDevice *
new_device (guint threads)
{
  HrTarget target;

  g_assert_true (hr_target_init (&target, "cpu", threads, NULL));
  return hr_device_new (&target, NULL);
}

static double
sigmoid (double x)
{
  return 1 / (1 + exp (-x));
}

static void
test_functions_are_accurate (void)
{
  static const struct
  {
    HrMapOp op;
    double (*exact) (double);
  } functions[] = {
    { HR_MAP_EXP, exp }, { HR_MAP_ERF, erf }, { HR_MAP_TANH, tanh }, { HR_MAP_SIGMOID, sigmoid }
  };
  float x[HR_BLOCK], y[HR_BLOCK];

  for (guint f = 0; f < G_N_ELEMENTS (functions); f++)
    for (int power = -40; power < 128; power++)
      {
        for (int i = 0; i < HR_BLOCK; i++)
          x[i] = ldexpf ((i % 2 ? -1 : 1) * (1 + (float) i / (HR_BLOCK + 1)), power);
        hr_values_apply (functions[f].op, HR_F32, y, x, NULL, NULL, HR_BLOCK);
        for (int i = 0; i < HR_BLOCK; i++)
          {
            double exact = functions[f].exact (x[i]);

            if (exact > FLT_MAX)
              g_assert_cmpfloat (y[i], ==, INFINITY);
            else
              g_assert_cmpfloat_with_epsilon (y[i], exact,
                                              2.5 * FLT_EPSILON * fabs (exact) + 2 * FLT_MIN);
          }
      }
}

#define TENSOR 36400
#define ARENA (4 * TENSOR)

static void
test_zero_rows_still_meet_infinity (void)
{
  enum
  {
    M = 20,
    K = 1600,
    N = 2
  };
  g_autofree float *a = g_new0 (float, (gsize) M *K);
  g_autofree float *b = g_new (float, (gsize) K *N);
  float c[M][N];
  HrKernel product = { HR_KERNEL_MATMUL, 2, 1, .matmul = { 1, 0 } };

  for (int i = 0; i < M * K; i++)
    a[i] = i % K <= i / K * 60;
  for (int i = 0; i < K * N; i++)
    b[i] = 1;
  hr_view_init (&product.in[0], a, 0, HR_F32, &(HrShape){ 2, { M, K } });
  hr_view_init (&product.in[1], b, 0, HR_F32, &(HrShape){ 2, { K, N } });
  hr_view_init (&product.out[0], c, 0, HR_F32, &(HrShape){ 2, { M, N } });
  b[K * N - 1] = INFINITY;
  g_assert_true (hr_kernel_run_on_host (&product, NULL));
  for (int row = 0; row < M; row++)
    {
      g_assert_cmpfloat (c[row][0], ==, 60 * row + 1);
      g_assert_true (isnan (c[row][1]));
    }
}

static gboolean
fill_lane (HrDevice *device, guint lane, gpointer values, GError **error)
{
  HrKernel fill = { HR_KERNEL_MAP, 0, 1,
                    .map = { 1, { { HR_MAP_CONSTANT, HR_F32, .real = lane + 1 } } } };

  hr_view_init (&fill.out[0], values, lane * (gint64) sizeof (float[TENSOR]), HR_F32,
                &(HrShape){ 1, { TENSOR } });
  return lane < 3 ? hr_device_launch (device, &fill, error)
                  : hr_fail (error, HR_ERROR_FAILED, "lane %u", lane);
}

static void
test_lanes_finish_and_report (void)
{
  g_autoptr (HrDevice) device = new_device (2);
  g_autoptr (GError) error = NULL;
  g_autofree float *values = g_new0 (float, ARENA);

  g_assert_true (hr_device_run_lanes (device, 3, fill_lane, values, &error));
  for (int lane = 0; lane < 3; lane++)
    g_assert_cmpfloat (values[(lane + 1) * TENSOR - 1], ==, lane + 1);
  g_assert_false (hr_device_run_lanes (device, 5, fill_lane, values, &error));
  g_assert_cmpstr (error->message, ==, "lane 3");
}

static gboolean
multiply_in_first_lane (HrDevice *device, guint lane, gpointer product, GError **error)
{
  return lane > 0 || hr_device_launch (device, product, error);
}

/* A row that was done twice or not at all would have the wrong sum. */
static void
test_idle_lanes_change_no_result (void)
{
  enum
  {
    M = 500,
    K = 1000,
    N = 200
  };
  g_autoptr (HrDevice) device = new_device (4);
  g_autofree float *a = g_new (float, (gsize) M *K);
  g_autofree float *b = g_new (float, (gsize) K *N);
  g_autofree float *c = g_new0 (float, (gsize) M *N);
  HrKernel product = { HR_KERNEL_MATMUL, 3, 1, .matmul = { 1, 1 } };

  for (int i = 0; i < M * K; i++)
    a[i] = (float) (i / K % 7 + 1);
  for (int i = 0; i < K * N; i++)
    b[i] = (float) (i % N);
  hr_view_init (&product.in[0], a, 0, HR_F32, &(HrShape){ 2, { M, K } });
  hr_view_init (&product.in[1], b, 0, HR_F32, &(HrShape){ 2, { K, N } });
  hr_view_init (&product.out[0], c, 0, HR_F32, &(HrShape){ 2, { M, N } });
  product.in[2] = product.out[0];
  g_assert_true (hr_device_run_lanes (device, 4, multiply_in_first_lane, &product, NULL));
  for (int i = 0; i < M * N; i++)
    g_assert_cmpint ((int) c[i], ==, (gint64) K * (i / N % 7 + 1) * (i % N));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/cpu/functions-are-accurate", test_functions_are_accurate);
  g_test_add_func ("/cpu/zero-rows-still-meet-infinity", test_zero_rows_still_meet_infinity);
  g_test_add_func ("/cpu/lanes-finish-and-report", test_lanes_finish_and_report);
  g_test_add_func ("/cpu/idle-lanes-change-no-result", test_idle_lanes_change_no_result);
  return g_test_run ();
}
