/* Runs the table of cases, in every layout, on the device that HEADROOM_TEST_DEVICE names. For an
 * interpreter, HEADROOM_TEST_BRIEFLY leaves one layout of all but the largest. */
#include "tests/engine/devices/kernel-cases.h"

#define MAX_BRIEF_WORK 300000

static HrTarget target;
static HrDevice *device;

static void
run_on_device (const HrKernel *kernel, GByteArray *block)
{
  g_autoptr (GError) error = NULL;
  gpointer memory = hr_device_alloc (device, block->len, &error);
  HrKernel placed = kernel_place (kernel, memory);
  guint64 host_kernels = hr_device_get_usage (device).host_kernels;

  g_assert_no_error (error);
  placed.scratch.memory =
      hr_device_alloc (device, hr_kernel_get_scratch_bytes (kernel, &target), &error);
  g_assert_no_error (error);
  hr_device_write (device, memory, 0, block->data, block->len, &error);
  g_assert_no_error (error);
  hr_device_launch (device, &placed, &error);
  g_assert_no_error (error);
  hr_device_read (device, memory, 0, block->data, block->len, &error);
  g_assert_no_error (error);
  g_assert_cmpuint (hr_device_get_usage (device).host_kernels - host_kernels, ==,
                    !hr_kernel_is_native (kernel, &target));
  hr_device_release (device, placed.scratch.memory);
  hr_device_release (device, memory);
}

static void
run_on_host (const HrKernel *kernel, GByteArray *block)
{
  g_autoptr (GError) error = NULL;
  HrKernel placed = kernel_place (kernel, block->data);

  hr_kernel_run_on_host (&placed, &error);
  g_assert_no_error (error);
}

static void
check (const KernelCase *self, Layout layout, GByteArray *expected,
       void (*run) (const HrKernel *, GByteArray *))
{
  HrKernel kernel;
  g_autoptr (GByteArray) actual = kernel_case_lay_out (self, layout, &kernel);

  run (&kernel, actual);
  kernel_assert_same (&kernel, actual, expected);
}

static gint64
estimate_work (const KernelCase *self)
{
  HrKernel kernel;
  g_autoptr (GByteArray) block = kernel_case_lay_out (self, LAYOUT_ROW_MAJOR, &kernel);
  const HrShape *second = &kernel.in[1].shape;

  if (kernel.kind != HR_KERNEL_MATMUL && kernel.kind != HR_KERNEL_CONV)
    return block->len;
  return hr_shape_get_count (&kernel.out[0].shape) *
         (kernel.kind == HR_KERNEL_CONV ? hr_shape_get_product (second, 1, second->rank)
                                        : second->dims[second->rank - 2]);
}

static void
test_briefly (gconstpointer data)
{
  HrKernel kernel;
  g_autoptr (GByteArray) expected = kernel_case_lay_out (data, LAYOUT_SLICED, &kernel);

  kernel = kernel_place (&kernel, expected->data);
  kernel_run_reference (&kernel);
  check (data, LAYOUT_SLICED, expected, run_on_device);
}

static void
test_case (gconstpointer data)
{
  for (Layout layout = 0; layout < N_LAYOUTS; layout++)
    {
      HrKernel kernel;
      g_autoptr (GByteArray) expected = kernel_case_lay_out (data, layout, &kernel);

      kernel = kernel_place (&kernel, expected->data);
      kernel_run_reference (&kernel);
      check (data, layout, expected, run_on_device);
      if (target.is_cpu)
        check (data, layout, expected, run_on_host);
    }
}

int
main (int argc, char **argv)
{
  int status;

  g_test_init (&argc, &argv, NULL);
  if ((device = open_test_device (&target)) == NULL)
    return g_test_run ();
  for (guint i = 0; i < n_kernel_cases; i++)
    {
      g_autofree char *path = g_strconcat ("/kernels/", kernel_cases[i].name, NULL);

      if (g_getenv ("HEADROOM_TEST_BRIEFLY") == NULL)
        g_test_add_data_func (path, &kernel_cases[i], test_case);
      else if (estimate_work (&kernel_cases[i]) <= MAX_BRIEF_WORK)
        g_test_add_data_func (path, &kernel_cases[i], test_briefly);
    }
  status = g_test_run ();
  hr_device_free (device);
  return status;
}
