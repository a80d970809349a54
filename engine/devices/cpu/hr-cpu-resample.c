/* Resamples one output position at a time, with a block's lanes on another axis. */
#include "engine/devices/cpu/hr-cpu.h"
#include "engine/devices/hr-resample.h"

enum
{
  OUT,
  IN,
  N_OPERANDS
};

typedef struct
{
  const HrKernel *kernel;
  HrWalk outer;
  gint64 lanes, blocks, length;
  gint64 lane_strides[N_OPERANDS];
} Job;

static void
resample_block (const Job *job, const HrResampler *resampler, const gint64 *offsets, gint64 n)
{
  const HrKernel *kernel = job->kernel;
  const HrView *in = &kernel->in[0], *out = &kernel->out[0];
  HrDtype held = hr_dtype_get_held_real (in->dtype);
  gint64 stride = in->strides[kernel->resample.axis], position;
  HrValueBlock results, values, weights;

  if (resampler->count == 1 && in->dtype == out->dtype)
    {
      hr_resampler_get_tap (resampler, 0, &position);
      hr_values_move (out, offsets[OUT], job->lane_strides[OUT], in,
                      offsets[IN] + position * stride, job->lane_strides[IN], n);
      return;
    }
  hr_values_fill (&results, held, resampler->count == 0 ? kernel->resample.fill : 0, 0, n);
  for (gint64 tap = 0; tap < resampler->count; tap++)
    {
      double weight = hr_resampler_get_tap (resampler, tap, &position);

      if (weight == 0)
        continue;
      hr_values_fill (&weights, held, weight, 0, n);
      hr_values_combine (HR_MAP_MUL, held, &weights,
                         hr_values_peek (&values, held, in, offsets[IN] + position * stride,
                                         job->lane_strides[IN], n),
                         n);
      hr_values_combine (HR_MAP_ADD, held, &results, &weights, n);
    }
  hr_values_store (&results, held, out, offsets[OUT], job->lane_strides[OUT], n);
}

static void
resample_blocks (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const Job *job = data;

  for (gint64 index = begin; index < end; index++)
    {
      gint64 position = index % job->length, lane = index / job->length % job->blocks * HR_BLOCK;
      gint64 offsets[N_OPERANDS];
      HrResampler resampler;

      hr_resampler_init (&resampler, job->kernel, position);
      hr_walk_locate (&job->outer, index / job->length / job->blocks, offsets);
      offsets[IN] += lane * job->lane_strides[IN];
      offsets[OUT] += lane * job->lane_strides[OUT] +
                      position * job->kernel->out[0].strides[job->kernel->resample.axis];
      resample_block (job, &resampler, offsets, MIN (HR_BLOCK, job->lanes - lane));
    }
}

void
hr_cpu_resample (const HrCpu *cpu, const HrKernel *kernel)
{
  const HrView *out = &kernel->out[0];
  const gint64 *strides[] = { out->strides, kernel->in[0].strides };
  Job job = { .kernel = kernel, .length = out->shape.dims[kernel->resample.axis] };

  hr_walk_init (&job.outer, &out->shape, ~(1U << kernel->resample.axis), strides, N_OPERANDS,
                HR_WALK_MEMORY_ORDER);
  job.lanes = hr_walk_take_axis (&job.outer, job.outer.rank - 1, job.lane_strides);
  job.blocks = hr_divide_up (job.lanes, HR_BLOCK);
  hr_cpu_share (cpu, job.outer.count * job.blocks * job.length, 2 * MIN (job.lanes, HR_BLOCK),
                resample_blocks, &job);
}
