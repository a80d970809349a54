/* Pools one output pixel at a time, with a block's lanes on the channels. */
#include "engine/devices/cpu/hr-cpu.h"
#include "engine/devices/hr-window.h"

#define LONGEST_FLOAT_SUM 16

typedef struct
{
  const HrKernel *kernel;
  HrSpatialWindow window;
  HrDtype held;
} Job;

/* The taps of one output pixel that fall inside the input. */
typedef struct
{
  gint64 image;
  gint64 first[HR_MAX_SPATIAL], count[HR_MAX_SPATIAL];
  gint64 taps, divisor;
  gint64 out_offset, positions_offset;
} Patch;

/* How many taps, starting at position @start, lie before @limit. */
static gint64
count_taps_before (const HrWindowAxis *axis, gint64 start, gint64 limit)
{
  return limit <= start ? 0 : MIN (hr_divide_up (limit - start, axis->dilation), axis->size);
}

static Patch
find_patch (const Job *job, gint64 pixel)
{
  Patch patch = { .taps = 1, .divisor = 1 };

  for (int i = HR_MAX_SPATIAL - 1; i >= 0; i--)
    {
      const HrWindowAxis *axis = &job->window.axes[i];
      gint64 p = pixel % axis->out_size, start = p * axis->stride - axis->pad;
      gint64 skipped = count_taps_before (axis, start, 0);

      patch.first[i] = start + skipped * axis->dilation;
      patch.count[i] = count_taps_before (axis, start, axis->in_size) - skipped;
      patch.taps *= patch.count[i];
      patch.divisor *= job->kernel->pool.count_pad
                           ? count_taps_before (axis, start, axis->in_size + axis->pad_end)
                           : patch.count[i];
      patch.out_offset += p * axis->out_stride;
      patch.positions_offset += p * axis->second_stride;
      pixel /= axis->out_size;
    }
  patch.image = pixel;
  return patch;
}

/* Returns a tap's offset in the input, and sets @flat to its position in its image's channel. */
static gint64
find_tap (const Job *job, const Patch *patch, const gint64 *tap, gint64 *flat)
{
  gint64 offset = 0;

  *flat = 0;
  for (int step = 0; step < HR_MAX_SPATIAL; step++)
    {
      int i = job->kernel->pool.column_major ? HR_MAX_SPATIAL - 1 - step : step;
      const HrWindowAxis *axis = &job->window.axes[i];
      gint64 position = patch->first[i] + tap[i] * axis->dilation;

      offset += position * axis->in_stride;
      *flat = *flat * axis->in_size + position;
    }
  return offset;
}

static void
pool_channels (const Job *job, const Patch *patch, gint64 channel, gint64 n)
{
  const HrKernel *kernel = job->kernel;
  const HrView *in = &kernel->in[0], *out = &kernel->out[0],
               *where = hr_kernel_get_output (kernel, 1);
  HrMapOp op = kernel->pool.op == HR_REDUCE_MAX ? HR_MAP_MAX : HR_MAP_ADD;
  gint64 corner = patch->image * in->strides[0] + channel * in->strides[1];
  gint64 plane = patch->image * in->shape.dims[1] + channel;
  gint64 tap[HR_MAX_SPATIAL] = { 0 };
  HrValueBlock results, spare, positions;

  hr_values_fill_neutral (&results, op == HR_MAP_ADD ? job->held : in->dtype, op, n);
  if (where != NULL)
    hr_values_fill (&positions, HR_I64, 0, -1, n);
  for (gint64 done = 0; done < patch->taps; done++)
    {
      gint64 flat;
      gconstpointer x = hr_values_peek (
          &spare, job->held, in, corner + find_tap (job, patch, tap, &flat), in->strides[1], n);

      for (gint64 i = 0; i < n && where != NULL; i++)
        if (done == 0 || hr_values_compare (job->held, x, i, &results, i) > 0)
          positions.i64[i] = (plane + i) * job->window.in_pixels + flat;
      hr_values_combine (op, job->held, &results, x, n);
      for (int i = HR_MAX_SPATIAL - 1; i >= 0 && ++tap[i] == patch->count[i]; i--)
        tap[i] = 0;
    }
  if (kernel->pool.op == HR_REDUCE_MEAN)
    {
      hr_values_fill (&spare, job->held, (double) MAX (patch->divisor, 1), patch->divisor, n);
      hr_values_combine (HR_MAP_DIV, job->held, &results, &spare, n);
    }
  hr_values_store (&results, job->held, out,
                   patch->image * out->strides[0] + channel * out->strides[1] + patch->out_offset,
                   out->strides[1], n);
  if (where != NULL)
    hr_values_store (&positions, HR_I64, where,
                     patch->image * where->strides[0] + channel * where->strides[1] +
                         patch->positions_offset,
                     where->strides[1], n);
}

static void
pool_pixels (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const Job *job = data;
  gint64 channels = job->kernel->out[0].shape.dims[1];

  for (gint64 pixel = begin; pixel < end; pixel++)
    {
      Patch patch = find_patch (job, pixel);

      for (gint64 channel = 0; channel < channels; channel += HR_BLOCK)
        pool_channels (job, &patch, channel, MIN (HR_BLOCK, channels - channel));
    }
}

void
hr_cpu_pool (const HrCpu *cpu, const HrKernel *kernel)
{
  const HrShape *out = &kernel->out[0].shape;
  Job job = { .kernel = kernel, .held = hr_dtype_get_held (kernel->in[0].dtype) };

  hr_spatial_window_init (&job.window, kernel);
  if (job.held == HR_F32 && kernel->pool.op != HR_REDUCE_MAX && job.window.taps > LONGEST_FLOAT_SUM)
    job.held = HR_F64;
  hr_cpu_share (cpu, out->dims[0] * job.window.out_pixels,
                out->dims[1] * MIN (job.window.taps, HR_BLOCK), pool_pixels, &job);
}
