/* Kernels in a row, and very long ones, on the device that HEADROOM_TEST_DEVICE names. */
#include "engine/devices/hr-device-private.h"
#include "tests/engine/devices/kernel-cases.h"

#include <math.h>

static HrTarget target;
static HrDevice *device;

static gpointer
upload (gconstpointer data, gsize size)
{
  gpointer memory = hr_device_alloc (device, size, NULL);

  g_assert_true (hr_device_write (device, memory, 0, data, size, NULL));
  return memory;
}

static void
download (gpointer memory, gpointer data, gsize size)
{
  g_assert_true (hr_device_read (device, memory, 0, data, size, NULL));
  hr_device_release (device, memory);
}

static void
launch (const HrKernel *kernel, gpointer memory)
{
  g_autoptr (GError) error = NULL;
  HrKernel placed = kernel_place (kernel, memory);

  hr_device_launch (device, &placed, &error);
  g_assert_no_error (error);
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

/* Gives up all that @maker wrote, and clears it in both runs. */
static void
discard_result (const HrKernel *maker, gpointer memory, float *plain)
{
  HrKernel clear = { HR_KERNEL_MAP, 0, 1, .map = { 1, { { HR_MAP_CONSTANT, HR_F32 } } } };
  gint64 start, end;

  hr_kernel_get_span (maker, &maker->out[0], &start, &end);
  hr_device_discard (device, memory, (guint64) start, (guint64) (end - start));
  hr_view_init (&clear.out[0], NULL, start, HR_F32, &(HrShape){ 1, { (end - start) / 4 } });
  launch (&clear, memory);
  memset ((guint8 *) plain + start, 0, (gsize) (end - start));
}

static void
test_fusing_changes_nothing (void)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (5);
  g_autofree float *fused = g_new (float, ARENA), *plain = g_new (float, ARENA);

  /* Other devices compile each new combination. */
  for (int round = 0; round < (target.is_cpu ? 160 : 20); round++)
    {
      HrKernel before;
      gpointer memory;

      for (int i = 0; i < ARENA; i++)
        plain[i] = (float) ((i * 37 + round) % 1009) / 500;
      memory = upload (plain, sizeof (float[ARENA]));
      for (int i = 0; i < 10; i++)
        {
          HrKernel kernel = draw_kernel (random);

          launch (&kernel, memory);
          kernel = kernel_place (&kernel, plain);
          g_assert_true (hr_kernel_run_on_host (&kernel, NULL));
          if (i > 0 && round % 2 == 1 && g_rand_int_range (random, 0, 3) == 0)
            discard_result (&before, memory, plain);
          before = kernel;
        }
      download (memory, fused, sizeof (float[ARENA]));
      for (int i = 0; i < ARENA; i++)
        g_assert_cmpfloat_with_epsilon (fused[i], plain[i], 1e-4);
    }
}

static void
test_discarded_value_is_not_stored (void)
{
  g_autofree float *values = g_new0 (float, 2 * TENSOR);
  gpointer memory = upload (values, sizeof (float[2 * TENSOR]));
  HrKernel fill = { HR_KERNEL_MAP, 0, 1, .map = { 1, { { HR_MAP_CONSTANT, HR_F32, .real = 3 } } } };
  HrKernel square = { HR_KERNEL_MAP, 1, 1,
                      .map = { 2, { { HR_MAP_INPUT, HR_F32 }, { HR_MAP_MUL, HR_F32, 0, 0 } } } };

  hr_view_init (&fill.out[0], NULL, 0, HR_F32, &(HrShape){ 1, { TENSOR } });
  square.in[0] = square.out[0] = fill.out[0];
  square.out[0].offset = sizeof (float[TENSOR]);
  launch (&fill, memory);
  launch (&square, memory);
  hr_device_discard (device, memory, 0, sizeof (float[TENSOR]));
  download (memory, values, sizeof (float[2 * TENSOR]));
  g_assert_cmpfloat (values[TENSOR - 1], ==, 0);
  g_assert_cmpfloat (values[2 * TENSOR - 1], ==, 9);
}

static void
test_fusing_keeps_rounding (void)
{
  g_autofree guint16 *halves = g_new0 (guint16, TENSOR);
  gpointer memory = upload (halves, sizeof (guint16[TENSOR]));
  HrKernel add = { HR_KERNEL_MAP, 1, 1,
                   .map = { 3,
                            { { HR_MAP_INPUT, HR_F16 },
                              { HR_MAP_CONSTANT, HR_F16, .real = 2048.75 },
                              { HR_MAP_ADD, HR_F16, 0, 1 } } } };

  hr_view_init (&add.in[0], NULL, 0, HR_F16, &(HrShape){ 1, { TENSOR } });
  add.out[0] = add.in[0];
  launch (&add, memory);
  add.map.code[1].real = -2048;
  launch (&add, memory);
  download (memory, halves, sizeof (guint16[TENSOR]));
  g_assert_cmpuint (halves[TENSOR - 1], ==, 0); /* the first sum was stored as 2048 */
}

#define TERMS ((gint64) 1 << 24)

/* Equal terms round the same way each time, which is the worst case. */
static void
test_long_sums (void)
{
  g_autofree float *terms = g_new (float, TERMS + 1);
  g_autoptr (GRand) random = g_rand_new_with_seed (3);

  for (int is_random = 0; is_random < 2; is_random++)
    {
      HrKernel sum = { HR_KERNEL_REDUCE, 1, 1, .reduce = { HR_REDUCE_SUM, 1 } };
      HrKernel pool = { HR_KERNEL_POOL, 1, 1,
                        .pool = { { { TERMS }, { 1 }, { 1 } }, HR_REDUCE_SUM } };
      const HrKernel *kernels[] = { &sum, &pool };
      double exact = 0;
      gpointer memory;

      for (gint64 i = 0; i < TERMS; i++)
        exact += terms[i] = is_random ? (float) g_rand_double (random) : 0.1F;
      memory = upload (terms, TERMS * sizeof (float) + sizeof (float));
      hr_view_init (&sum.in[0], NULL, 0, HR_F32, &(HrShape){ 1, { TERMS } });
      hr_view_init (&sum.out[0], NULL, TERMS * sizeof (float), HR_F32, &(HrShape){ 1, { 1 } });
      hr_view_init (&pool.in[0], NULL, 0, HR_F32, &(HrShape){ 3, { 1, 1, TERMS } });
      hr_view_init (&pool.out[0], NULL, TERMS * sizeof (float), HR_F32,
                    &(HrShape){ 3, { 1, 1, 1 } });
      for (guint i = 0; i < G_N_ELEMENTS (kernels); i++)
        {
          float total = 0;

          launch (kernels[i], memory);
          g_assert_true (
              hr_device_read (device, memory, TERMS * sizeof (float), &total, sizeof total, NULL));
          g_assert_cmpfloat_with_epsilon (total, exact, 1e-6 * exact);
        }
      hr_device_release (device, memory);
    }
}

/* More than a grid's second dimension takes. */
static void
test_many_batches (void)
{
  const gint64 count = 70000;
  g_autofree float *values = g_new (float, 8 * count);
  HrKernel product = { HR_KERNEL_MATMUL, 2, 1, .matmul = { 1, 0 } };
  gpointer memory;

  for (gint64 i = 0; i < 8 * count; i++)
    values[i] = (float) (i / 4 % 1000);
  memory = upload (values, 8 * count * sizeof (float));
  hr_view_init (&product.in[0], memory, 0, HR_F32, &(HrShape){ 3, { count, 2, 2 } });
  product.in[1] = product.out[0] = product.in[0];
  product.out[0].offset = 4 * count * (gint64) sizeof (float);
  product.scratch.memory =
      hr_device_alloc (device, hr_kernel_get_scratch_bytes (&product, &target), NULL);
  g_assert_true (hr_device_launch (device, &product, NULL));
  download (memory, values, 8 * count * sizeof (float));
  hr_device_release (device, product.scratch.memory);
  for (gint64 i = 0; i < 4 * count; i++)
    g_assert_cmpfloat (values[4 * count + i], ==, 2 * values[i] * values[i]);
}

static gboolean
double_value (gpointer memory, GError **error)
{
  HrKernel kernel = { HR_KERNEL_MAP, 1, 1,
                      .map = { 2, { { HR_MAP_INPUT, HR_F32 }, { HR_MAP_ADD, HR_F32, 0, 0 } } } };

  hr_view_init (&kernel.in[0], memory, 0, HR_F32, &(HrShape){ 1, { 1 } });
  kernel.out[0] = kernel.in[0];
  return hr_device_launch (device, &kernel, error);
}

static gboolean
double_and_wait (gpointer memory, GError **error)
{
  return double_value (memory, error) && hr_device_finish (device, error);
}

static void
test_recording (void)
{
  float value = 1;
  gpointer memory = upload (&value, sizeof value), recording;

  g_assert_null (hr_device_record (device, double_and_wait, memory));
  recording = hr_device_record (device, double_value, memory);
  g_assert_cmpint (recording != NULL, ==, g_str_has_prefix (target.name, "cuda"));
  for (int i = 0; i < 3; i++)
    g_assert_true (recording != NULL ? hr_device_replay (device, recording, NULL)
                                     : double_value (memory, NULL));
  download (memory, &value, sizeof value);
  hr_device_forget (device, recording);
  g_assert_cmpfloat (value, ==, 8);
}

int
main (int argc, char **argv)
{
  int status;

  g_test_init (&argc, &argv, NULL);
  if ((device = open_test_device (&target)) == NULL)
    return g_test_run ();
  g_test_add_func ("/sequences/fusing-changes-nothing", test_fusing_changes_nothing);
  g_test_add_func ("/sequences/discarded-value-is-not-stored", test_discarded_value_is_not_stored);
  g_test_add_func ("/sequences/fusing-keeps-rounding", test_fusing_keeps_rounding);
  g_test_add_func ("/sequences/recording", test_recording);
  g_test_add_func ("/long/sums", test_long_sums);
  g_test_add_func ("/long/batches", test_many_batches);
  status = g_test_run ();
  hr_device_free (device);
  return status;
}
