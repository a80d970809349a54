/* What the devices behind OpenCL and CUDA promise, beyond their kernels' results. */
#include "engine/base/hr-error.h"
#include "engine/devices/gpu/hr-gpu-private.h"
#include "engine/devices/gpu/hr-nvrtc.h"
#include "engine/devices/hr-fusion.h"
#include "engine/platform/hr-library.h"
#include "tests/engine/devices/kernel-cases.h"

#include <glib/gstdio.h>

static HrDevice *
open_opencl (void)
{
  g_autoptr (GError) error = NULL;
  HrTarget target;
  HrDevice *device;

  if (!hr_target_init (&target, "opencl", 1, &error))
    {
      g_test_skip (error->message);
      return NULL;
    }
  device = hr_device_new (&target, &error);
  g_assert_no_error (error);
  return device;
}

static void
test_names (void)
{
  static const char *const wrong[] = { "",          "tpu",     "opencl:", "opencl:-1",
                                       "opencl:99", "openclx", "cuda:x",  "cpu:0" };
  g_autoptr (GArray) devices = hr_device_list (NULL);
  gboolean has_gpu = FALSE;
  HrTarget target;

  for (guint i = 0; i < G_N_ELEMENTS (wrong); i++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_false (hr_target_init (&target, wrong[i], 0, &error));
      g_assert_nonnull (error);
    }
  g_assert_cmpstr (g_array_index (devices, HrDeviceInfo, 0).name, ==, "cpu");
  for (guint i = 0; i < devices->len; i++)
    {
      const HrDeviceInfo *info = &g_array_index (devices, HrDeviceInfo, i);

      g_assert_true (hr_target_init (&target, info->name, 0, NULL));
      g_assert_cmpstr (target.name, ==, info->name);
      g_assert_cmpuint (info->memory_bytes, >, 0);
      has_gpu |= target.is_gpu;
    }
  g_assert_cmpint (hr_target_init (&target, "gpu", 0, NULL), ==, has_gpu);
}

static void
test_counts_and_runs_out (void)
{
  g_autoptr (HrDevice) device = open_opencl ();
  g_autoptr (GError) error = NULL;
  HrDeviceUsage usage;

  if (device == NULL)
    return;
  g_assert_null (hr_device_alloc (device, device->target.max_allocation + 1, &error));
  g_assert_error (error, HR_ERROR, HR_ERROR_NO_MEMORY);
  g_assert_nonnull (strstr (error->message, device->target.name));
  hr_device_release (device, hr_device_alloc (device, 1 << 20, NULL));
  usage = hr_device_get_usage (device);
  g_assert_cmpuint (usage.peak_bytes - usage.bytes, ==, 1 << 20);
}

static void
check_bad_index (HrDevice *device)
{
  const gint64 indices[] = { 1, -4, 4, 0 };
  gpointer memory = hr_device_alloc (device, 3 * sizeof indices, NULL);
  HrKernel gather = { HR_KERNEL_GATHER, 2, 1, .index = { { 4 }, { 1 } } };
  g_autoptr (GError) error = NULL;

  hr_view_init (&gather.in[1], memory, 0, HR_I64, &(HrShape){ 1, { 4 } });
  gather.in[0] = gather.out[0] = gather.in[1];
  gather.in[0].strides[0] = 0;
  gather.out[0].offset = sizeof indices;
  g_assert_true (hr_device_write (device, memory, 0, indices, sizeof indices, NULL));
  g_assert_false (hr_device_launch (device, &gather, &error) && hr_device_finish (device, &error));
  g_assert_cmpstr (error->message, ==, "The index 4 is out of range for an axis of size 4");
  gather.in[0].shape.dims[0] = gather.in[1].shape.dims[0] = gather.out[0].shape.dims[0] = 2;
  g_assert_true (hr_device_launch (device, &gather, NULL) && hr_device_finish (device, NULL));
  hr_device_release (device, memory);
}

static void
test_bad_index (void)
{
  g_autoptr (HrDevice) cpu = hr_cpu_device_new (&(HrTarget){ .threads = 1 });
  g_autoptr (HrDevice) device = NULL;

  check_bad_index (cpu);
  if ((device = open_opencl ()) != NULL)
    check_bad_index (device);
}

static guint n_compiled;

static GBytes *
compile_and_count (HrConnection *connection, const char *source, GError **error)
{
  n_compiled++;
  return hr_driver_opencl.compile (connection, source, error);
}

static gboolean
multiply_wrongly (HrConnection *connection, const HrBlasProduct *product, GError **error)
{
  HrBlasProduct wrong = *product;

  wrong.k--;
  return hr_driver_opencl.multiply (connection, &wrong, error);
}

static void
test_faulty_driver (void)
{
  HrDriver driver = hr_driver_opencl;
  guint largest;
  g_autoptr (HrDevice) device = open_opencl ();
  g_autoptr (GError) error = NULL;

  if (device == NULL)
    return;
  g_assert_null (hr_gpu_build ((HrGpu *) device, "__kernel void run (void) { no_such_name = 1; }",
                               &largest, &error));
  g_assert_nonnull (strstr (error->message, "no_such_name"));
  g_clear_error (&error);

  g_assert_cmpuint (((HrGpu *) device)->connection->blas_dtypes, !=, 0);
  driver.multiply = multiply_wrongly;
  ((HrGpu *) device)->driver = &driver;
  g_assert_false (hr_device_test_itself (device, &error));
  g_assert_nonnull (strstr (error->message, "self-test"));
}

static void
test_cache (void)
{
  g_autofree char *mark = g_uuid_string_random ();
  g_autofree char *source =
      g_strdup_printf ("/* %s */ __kernel void run (__global int *x) { *x = 1; }", mark);
  g_autofree char *path = NULL;
  HrDriver driver = hr_driver_opencl;
  guint largest;
  g_autoptr (HrDevice) device = open_opencl ();
  HrGpu *gpu = (HrGpu *) device;

  if (device == NULL)
    return;
  driver.compile = compile_and_count;
  gpu->driver = &driver;
  g_assert_nonnull (hr_gpu_build (gpu, source, &largest, NULL));
  g_assert_nonnull (hr_gpu_build (gpu, source, &largest, NULL));
  g_assert_cmpuint (n_compiled, ==, 1);
  path = hr_gpu_dup_cache_path (gpu, source);
  g_assert_cmpint (truncate (path, 100), ==, 0);
  g_assert_nonnull (hr_gpu_build (gpu, source, &largest, NULL));
  g_assert_cmpuint (n_compiled, ==, 2);
  g_unlink (path);
}

static guint largest_launched;

static gpointer
load_with_few_registers (HrConnection *connection, GBytes *binary, guint *max_group_size,
                         GError **error)
{
  gpointer function = hr_driver_opencl.load (connection, binary, max_group_size, error);

  *max_group_size = 96;
  return function;
}

static gboolean
launch_and_note (HrConnection *connection, const HrLaunch *launch, GError **error)
{
  largest_launched = MAX (largest_launched, launch->group_size);
  return hr_driver_opencl.launch (connection, launch, error);
}

static void
test_groups_shrink_to_fit (void)
{
  HrDriver driver = hr_driver_opencl;
  g_autoptr (HrDevice) device = open_opencl ();

  if (device == NULL)
    return;
  driver.load = load_with_few_registers;
  driver.launch = launch_and_note;
  ((HrGpu *) device)->driver = &driver;
  g_hash_table_remove_all (((HrGpu *) device)->functions);
  g_assert_true (hr_device_test_itself (device, NULL));
  g_assert_cmpuint (largest_launched, ==, 64);
}

static void
compile_for_cuda (HrGpuRecipe recipe)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *source = hr_gpu_dup_source (&recipe, 256);
  g_autoptr (GBytes) binary = hr_nvrtc_compile (source, 90, &error);

  g_assert_no_error (error);
  g_assert_cmpmem (g_bytes_get_data (binary, NULL), 4, "\177ELF", 4);
}

static void
test_every_kernel_compiles_for_sm_90 (void)
{
  g_autoptr (GError) error = NULL;
  HrKernel kernel;
  HrGpuChain chain;

  if (!hr_nvrtc_load (HR_ANY_VERSION, &error))
    {
      g_test_skip (error->message);
      return;
    }
  for (HrGpuFunction function = HR_GPU_ROWS + 1; function < HR_GPU_N_FUNCTIONS; function++)
    for (HrGpuVariant variant = 0; variant < HR_GPU_N_VARIANTS; variant++)
      if (variant != HR_GPU_ANY_INTEGER || hr_gpu_function_takes_integers (function))
        compile_for_cuda ((HrGpuRecipe){ function, variant });
  for (guint i = 0; i < n_kernel_cases; i++)
    {
      g_byte_array_unref (kernel_case_lay_out (&kernel_cases[i], LAYOUT_ROW_MAJOR, &kernel));
      if (hr_kernel_goes_by_rows (&kernel) && hr_gpu_has_kernel (&kernel, &(HrTarget){ 0 }) &&
          (kernel.kind != HR_KERNEL_MAP || hr_gpu_can_write_map (&kernel)) &&
          hr_gpu_chain_init (&chain, &kernel, 1))
        compile_for_cuda ((HrGpuRecipe){
            chain.leader != NULL ? HR_GPU_ROWS : HR_GPU_MAP,
            hr_dtype_is_float (kernel.in[0].dtype) ? HR_GPU_ANY_REAL : HR_GPU_ANY_INTEGER,
            &chain });
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/gpu/every-kernel-compiles-for-sm_90", test_every_kernel_compiles_for_sm_90);
  g_test_add_func ("/gpu/names", test_names);
  g_test_add_func ("/gpu/counts-and-runs-out", test_counts_and_runs_out);
  g_test_add_func ("/gpu/bad-index", test_bad_index);
  g_test_add_func ("/gpu/faulty-driver", test_faulty_driver);
  g_test_add_func ("/gpu/groups-shrink-to-fit", test_groups_shrink_to_fit);
  g_test_add_func ("/gpu/cache", test_cache);
  return g_test_run ();
}
