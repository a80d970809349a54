/* What only the CPU device does: its own functions, its queue, its lanes and its packed weights. */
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

#define HEADS 2
#define ROWS 70
#define COLUMNS 260
#define TENSOR (HEADS * ROWS * COLUMNS)
#define ARENA (4 * TENSOR)

/* Mostly one of three tensors, as an arena's views are; now and then one that straddles two, runs
 * backwards or repeats a row. */
static HrView
draw_view (GRand *random, gboolean is_input)
{
  int kind = g_rand_int_range (random, 0, is_input ? 16 : 14);
  HrView view;

  hr_view_init (&view, NULL,
                (g_rand_int_range (random, 0, 3) * TENSOR + (kind == 12) * COLUMNS) *
                    (gint64) sizeof (float),
                HR_F32, &(HrShape){ 3, { HEADS, ROWS, COLUMNS } });
  if (kind == 13)
    {
      hr_view_narrow (&view, 1, ROWS - 1, ROWS);
      view.strides[1] = -COLUMNS;
    }
  if (kind > 13)
    view.strides[kind - 13] = 0;
  return view;
}

static gboolean
keeps_contract (const HrKernel *kernel)
{
  gint64 out_start, out_end, start, end;

  hr_kernel_get_span (kernel, &kernel->out[0], &out_start, &out_end);
  for (const HrView *in = kernel->in; in < kernel->in + kernel->n_inputs; in++)
    {
      gboolean same = kernel->kind != HR_KERNEL_REDUCE && in->offset == kernel->out[0].offset &&
                      memcmp (in->strides, kernel->out[0].strides, sizeof in->strides) == 0;

      hr_kernel_get_span (kernel, in, &start, &end);
      if (start < out_end && out_start < end && !same)
        return FALSE;
    }
  return TRUE;
}

static HrKernel
draw_kernel (GRand *random)
{
  HrKernel kernel;

  do
    {
      int kind = g_rand_int_range (random, 0, 10),
          axis = g_rand_int_range (random, 0, 6) == 0 ? 1 : 2;

      kernel = (HrKernel){ HR_KERNEL_MAP, kind < 3 ? 1 : 2, 1 };
      kernel.in[0] = draw_view (random, TRUE);
      kernel.in[1] = draw_view (random, TRUE);
      kernel.out[0] = draw_view (random, FALSE);
      if (kind == 0)
        kernel = (HrKernel){ HR_KERNEL_SOFTMAX,        1, 1, { kernel.in[0] }, { kernel.out[0] },
                             .softmax = { 1U << axis } };
      else if (kind == 1)
        kernel =
            (HrKernel){ HR_KERNEL_NORMALISE,           1, 1, { kernel.in[0] }, { kernel.out[0] },
                        .normalise = { 1U << axis, 1 } };
      else if (kind == 2)
        {
          kernel = (HrKernel){ HR_KERNEL_REDUCE,
                               1,
                               1,
                               { kernel.in[0] },
                               { kernel.out[0] },
                               .reduce = { HR_REDUCE_MAX, 1U << axis } };
          kernel.out[0].shape.dims[axis] = 1;
        }
      else
        kernel.map = (HrMap){ 5,
                              { { HR_MAP_INPUT, HR_F32, 0 },
                                { HR_MAP_INPUT, HR_F32, 1 },
                                { HR_MAP_INDEX, HR_F32, (guint8) (kind % 3), .integer = 2 },
                                { HR_MAP_DIV, HR_F32, 1, 2 },
                                { HR_MAP_SUB, HR_F32, 0, 3 } } };
    }
  while (!keeps_contract (&kernel));
  return kernel;
}

static HrKernel
place (HrKernel kernel, gpointer memory)
{
  kernel.in[0].memory = kernel.in[1].memory = kernel.out[0].memory = memory;
  return kernel;
}

/* Gives up all that @maker wrote, and clears it in both runs. */
static void
discard_result (HrDevice *device, const HrKernel *maker, float *fused, float *plain)
{
  HrKernel clear = { HR_KERNEL_MAP, 0, 1, .map = { 1, { { HR_MAP_CONSTANT, HR_F32 } } } };
  gint64 start, end;

  hr_kernel_get_span (maker, &maker->out[0], &start, &end);
  hr_device_discard (device, fused, (guint64) start, (guint64) (end - start));
  hr_view_init (&clear.out[0], fused, start, HR_F32, &(HrShape){ 1, { (end - start) / 4 } });
  g_assert_true (hr_device_launch (device, &clear, NULL));
  memset ((guint8 *) plain + start, 0, (gsize) (end - start));
}

static void
test_fusing_changes_nothing (void)
{
  g_autoptr (HrDevice) device = new_device (3);
  g_autoptr (GRand) random = g_rand_new_with_seed (5);
  g_autofree float *fused = g_new (float, ARENA);
  g_autofree float *plain = g_new (float, ARENA);

  for (int round = 0; round < 160; round++)
    {
      HrKernel before;
      for (int i = 0; i < ARENA; i++)
        fused[i] = plain[i] = (float) ((i * 37 + round) % 1009) / 500;
      for (int i = 0; i < 10; i++)
        {
          HrKernel kernel = place (draw_kernel (random), fused);

          g_assert_true (hr_device_launch (device, &kernel, NULL));
          kernel = place (kernel, plain);
          g_assert_true (hr_kernel_run_on_host (&kernel, NULL));
          if (i > 0 && round % 2 == 1 && g_rand_int_range (random, 0, 3) == 0)
            discard_result (device, &before, fused, plain);
          before = kernel;
        }
      g_assert_true (hr_device_finish (device, NULL));
      for (int i = 0; i < ARENA; i++)
        g_assert_cmpfloat_with_epsilon (fused[i], plain[i], 1e-4);
    }
}

static void
test_discarded_value_is_not_stored (void)
{
  g_autoptr (HrDevice) device = new_device (1);
  g_autofree float *values = g_new0 (float, 2 * TENSOR);
  HrKernel fill = { HR_KERNEL_MAP, 0, 1, .map = { 1, { { HR_MAP_CONSTANT, HR_F32, .real = 3 } } } };
  HrKernel square = { HR_KERNEL_MAP, 1, 1,
                      .map = { 2, { { HR_MAP_INPUT, HR_F32 }, { HR_MAP_MUL, HR_F32, 0, 0 } } } };

  hr_view_init (&fill.out[0], values, 0, HR_F32, &(HrShape){ 1, { TENSOR } });
  square.in[0] = square.out[0] = fill.out[0];
  square.out[0].offset = sizeof (float[TENSOR]);
  hr_device_launch (device, &fill, NULL);
  hr_device_launch (device, &square, NULL);
  hr_device_discard (device, values, 0, sizeof (float[TENSOR]));
  hr_device_finish (device, NULL);
  g_assert_cmpfloat (values[TENSOR - 1], ==, 0);
  g_assert_cmpfloat (values[2 * TENSOR - 1], ==, 9);
}

static void
test_fusing_keeps_rounding (void)
{
  g_autoptr (HrDevice) device = new_device (1);
  g_autofree guint16 *halves = g_new0 (guint16, TENSOR);
  HrKernel add = { HR_KERNEL_MAP, 1, 1,
                   .map = { 3,
                            { { HR_MAP_INPUT, HR_F16 },
                              { HR_MAP_CONSTANT, HR_F16, .real = 2048.75 },
                              { HR_MAP_ADD, HR_F16, 0, 1 } } } };

  hr_view_init (&add.in[0], halves, 0, HR_F16, &(HrShape){ 1, { TENSOR } });
  add.out[0] = add.in[0];
  hr_device_launch (device, &add, NULL);
  add.map.code[1].real = -2048;
  hr_device_launch (device, &add, NULL);
  hr_device_finish (device, NULL);
  g_assert_cmpuint (halves[TENSOR - 1], ==, 0); /* the first sum was stored as 2048 */
}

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
  g_test_add_func ("/cpu/fusing-changes-nothing", test_fusing_changes_nothing);
  g_test_add_func ("/cpu/discarded-value-is-not-stored", test_discarded_value_is_not_stored);
  g_test_add_func ("/cpu/fusing-keeps-rounding", test_fusing_keeps_rounding);
  g_test_add_func ("/cpu/zero-rows-still-meet-infinity", test_zero_rows_still_meet_infinity);
  g_test_add_func ("/cpu/lanes-finish-and-report", test_lanes_finish_and_report);
  g_test_add_func ("/cpu/idle-lanes-change-no-result", test_idle_lanes_change_no_result);
  return g_test_run ();
}
