#include "engine/run/hr-calibrate.h"

#include "engine/base/hr-error.h"
#include "engine/platform/hr-machine.h"
#include "engine/program/hr-cost.h"

#define BLOCK_FLOATS ((gint64) 16 << 20)
#define SAMPLE_SECONDS 0.02
#define N_SAMPLES 5
#define N_STAGES 14.0
/* One kernel repeated finds its data in the right core's cache, as kernels in a row do not. */
#define LEAST_SYNC_SECONDS 30e-6

/* Three blocks of floats on a device: two to read, and one to write. */
typedef struct
{
  HrDevice *device;
  gpointer blocks[3];
  const HrProgress *progress;
  guint stage;
  GError *error; /* the first failure; later timings are skipped */
} Bench;

static HrView
view_block (const Bench *self, guint block, HrShape shape)
{
  HrView view;

  hr_view_init (&view, self->blocks[block], 0, HR_F32, &shape);
  return view;
}

static double
time_launches (Bench *self, const HrKernel *kernel, guint count)
{
  gint64 start = g_get_monotonic_time ();

  /* Launches that the device could fuse would time its fusion. */
  for (guint i = 0; i < count && self->error == NULL; i++)
    if (hr_device_launch (self->device, kernel, &self->error) &&
        (hr_device_get_target (self->device)->is_cpu || i + 1 == count))
      hr_device_finish (self->device, &self->error);
  return (double) MAX (g_get_monotonic_time () - start, 1) / G_USEC_PER_SEC / count;
}

/* The fastest of a few samples, after one that warms the kernel up. */
static double
time_kernel (Bench *self, const HrKernel *kernel)
{
  double best;

  hr_progress_report (self->progress, self->stage++ / N_STAGES, _ ("Timing kernels"));
  if (self->error == NULL)
    hr_progress_is_cancelled (self->progress, &self->error);
  time_launches (self, kernel, 1);
  best = time_launches (self, kernel, 1);
  for (guint i = 0; i < (best < 10 * SAMPLE_SECONDS ? N_SAMPLES : 1); i++)
    {
      double seconds = time_launches (self, kernel, (guint) CLAMP (SAMPLE_SECONDS / best, 1, 1000));

      best = i == 0 ? seconds : MIN (best, seconds);
    }
  return best;
}

static void
open_bench (Bench *self, const HrTarget *target)
{
  self->device = self->error == NULL ? hr_device_new (target, &self->error) : NULL;
  for (guint i = 0; i < G_N_ELEMENTS (self->blocks); i++)
    {
      HrKernel fill = { .kind = HR_KERNEL_MAP, .n_outputs = 1 };

      self->blocks[i] =
          self->error == NULL
              ? hr_device_alloc (self->device, BLOCK_FLOATS * sizeof (float), &self->error)
              : NULL;
      fill.out[0] = view_block (self, i, (HrShape){ 1, { BLOCK_FLOATS } });
      hr_map_add (&fill.map, (HrMapInstruction){ HR_MAP_CONSTANT, HR_F32, .real = 0.01 });
      time_launches (self, &fill, 1);
    }
}

static void
close_bench (Bench *self)
{
  for (guint i = 0; i < G_N_ELEMENTS (self->blocks); i++)
    if (self->blocks[i] != NULL)
      hr_device_release (self->device, self->blocks[i]);
  g_clear_pointer (&self->device, hr_device_free);
}

/* Kernels that want scratch find it in the second half of the output's block. */
static double
time_with_scratch (Bench *self, HrKernel *kernel)
{
  HrShape shape = { 1, { BLOCK_FLOATS * 2 } };

  hr_view_init (&kernel->scratch, self->blocks[2], BLOCK_FLOATS * 2, HR_U8, &shape);
  return time_kernel (self, kernel);
}

static double
time_product (Bench *self, gint64 m, gint64 k, gint64 n)
{
  HrKernel kernel = { .kind = HR_KERNEL_MATMUL, .n_inputs = 2, .n_outputs = 1, .matmul = { 1, 0 } };

  kernel.in[0] = view_block (self, 0, (HrShape){ 2, { m, k } });
  kernel.in[1] = view_block (self, 1, (HrShape){ 2, { k, n } });
  kernel.out[0] = view_block (self, 2, (HrShape){ 2, { m, n } });
  return time_with_scratch (self, &kernel);
}

static double
time_convolution (Bench *self, gint64 channels, gint64 side)
{
  static const guint8 channels_last[] = { 0, 2, 3, 1 };
  HrKernel kernel = { .kind = HR_KERNEL_CONV,
                      .n_inputs = 2,
                      .n_outputs = 1,
                      .conv = { { { 3, 3 }, { 1, 1 }, { 1, 1 }, { 1, 1 } }, 1 } };

  kernel.in[0] = view_block (self, 0, (HrShape){ 4, { 1, channels, side, side } });
  kernel.in[1] = view_block (self, 1, (HrShape){ 4, { channels, channels, 3, 3 } });
  hr_view_set_order (&kernel.in[1], channels_last);
  kernel.out[0] = view_block (self, 2, kernel.in[0].shape);
  hr_view_set_order (&kernel.in[0], channels_last);
  hr_view_set_order (&kernel.out[0], channels_last);
  return time_with_scratch (self, &kernel);
}

/* Of an addition, a softmax or a normalisation over rows of up to 1,024. */
static double
time_rows (Bench *self, HrKernelKind kind, gint64 count)
{
  HrKernel kernel = { .kind = kind, .n_inputs = kind == HR_KERNEL_MAP ? 2 : 1, .n_outputs = 1 };
  HrShape shape = { 2, { MAX (count / 1024, 1), MIN (count, 1024) } };

  for (guint i = 0; i < kernel.n_inputs; i++)
    kernel.in[i] = view_block (self, i, shape);
  kernel.out[0] = view_block (self, 2, shape);
  if (kind == HR_KERNEL_SOFTMAX)
    kernel.softmax.axes = 2;
  else if (kind == HR_KERNEL_NORMALISE)
    {
      kernel.normalise.axes = 2;
      kernel.normalise.epsilon = 1e-5;
    }
  else
    {
      hr_map_add (&kernel.map, (HrMapInstruction){ HR_MAP_INPUT, HR_F32, 0 });
      hr_map_add (&kernel.map, (HrMapInstruction){ HR_MAP_INPUT, HR_F32, 1 });
      hr_map_add (&kernel.map, (HrMapInstruction){ HR_MAP_ADD, HR_F32, 0, 1 });
    }
  return time_kernel (self, &kernel);
}

/* The rate of what @seconds took beyond @other, which noise cannot make endless. */
static double
get_rate (double amount, double seconds, double other)
{
  return amount / MAX (seconds - other, 0.05 * seconds);
}

static void
measure_products (Bench *self, HrCalibration *result, gint64 side)
{
  double square = time_product (self, side, side, side),
         thin = time_product (self, 64, 2 * side, 2 * side);
  double flops = 2.0 * (double) side * (double) side * (double) side,
         bytes = 4.0 * (double) side * (double) side;

  result->pack_bytes =
      get_rate (4 * bytes, thin, 0.9 * square * 256 / (double) side + result->launch_seconds);
  result->product_flops = flops / MAX (square - bytes / result->pack_bytes, 0.7 * square);
  result->conv_flops = 2.0 * 9 * 128 * 128 * (double) side * (double) side / 256 /
                       time_convolution (self, 128, side / 16);
}

static void
measure_rows (Bench *self, HrCalibration *result, gint64 count)
{
  HrWork work = { 0 };
  double small = time_rows (self, HR_KERNEL_MAP, count),
         large = time_rows (self, HR_KERNEL_MAP, BLOCK_FLOATS);

  result->map_elements = get_rate ((double) count, small, result->launch_seconds);
  result->softmax_elements =
      get_rate ((double) count, time_rows (self, HR_KERNEL_SOFTMAX, count), result->launch_seconds);
  result->normalise_elements = get_rate (
      (double) count, time_rows (self, HR_KERNEL_NORMALISE, count), result->launch_seconds);
  for (guint i = 0; i < 3; i++)
    hr_work_add_operand (&work, result, BLOCK_FLOATS, 4.0 * BLOCK_FLOATS, i == 2);
  result->memory_bytes =
      get_rate (MAX (work.cold_bytes, 1), large, BLOCK_FLOATS / result->map_elements);
}

/* What further threads add, and what keeping them in step costs. */
static void
measure_threads (Bench *self, const HrTarget *target, HrCalibration *result)
{
  double alone = time_product (self, 1024, 1024, 1024),
         small_alone = time_product (self, 128, 64, 1024), speed_up;

  close_bench (self);
  open_bench (self, target);
  speed_up = alone / time_product (self, 1024, 1024, 1024);
  result->scaling = CLAMP ((speed_up - 1) / (target->threads - 1), 0.05, 1);
  result->sync_seconds =
      MAX (time_product (self, 128, 64, 1024) - small_alone / speed_up, LEAST_SYNC_SECONDS);
}

gboolean
hr_calibrate (const HrTarget *target, HrCalibration *result, const HrProgress *progress,
              GError **error)
{
  HrTarget single = *target;
  Bench self = { .progress = progress };
  guint64 cache_size = hr_machine_get_cache_bytes ();

  hr_calibration_init (result, target);
  single.threads = 1;
  /* An op's operands share the last level with each other, and with other cores. */
  if (!target->is_gpu && cache_size > 0)
    result->cache_size = CLAMP ((double) cache_size / 4, 1e6, 16e6);
  /* A GPU's multiprocessor keeps about 2,000 threads in flight, each on a few elements. */
  if (target->is_gpu)
    result->full_elements = 8192.0 * MAX (target->compute_units, 1);

  open_bench (&self, &single);
  result->launch_seconds = time_rows (&self, HR_KERNEL_MAP, 16) + 1e-6; /* and lowering it */
  measure_products (&self, result, target->is_gpu ? 2048 : target->is_cpu ? 1024 : 512);
  measure_rows (&self, result, target->is_gpu ? 1 << 21 : 1 << 18);
  if (target->is_cpu && target->threads > 1)
    measure_threads (&self, target, result);
  close_bench (&self);

  if (self.error != NULL)
    g_propagate_error (error, self.error);
  return self.error == NULL;
}
