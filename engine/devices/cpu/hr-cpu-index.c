/* Gather and scatter. */
#include "engine/devices/cpu/hr-cpu.h"

/* The walk's operands are the output, the input, and then the indices. */
#define FIRST_INDEX 2

typedef struct
{
  const HrKernel *kernel;
  HrWalk outer;
  gint64 columns, blocks;
  gint64 strides[HR_WALK_MAX_OPERANDS];
  gboolean whole_rows; /* no index changes along the columns */
  int failed;
  gint64 bad_index, bad_size;
} Job;

static void
job_init (Job *job, const HrKernel *kernel)
{
  const gint64 *strides[HR_WALK_MAX_OPERANDS] = { kernel->out[0].strides };
  gboolean gathers = kernel->kind == HR_KERNEL_GATHER;

  for (guint i = 0; i < kernel->n_inputs; i++)
    strides[1 + i] = kernel->in[i].strides;
  job->kernel = kernel;
  job->failed = FALSE;
  hr_walk_init (&job->outer, gathers ? &kernel->out[0].shape : &kernel->in[0].shape, HR_ALL_AXES,
                strides, 1 + kernel->n_inputs, gathers ? HR_WALK_MEMORY_ORDER : HR_WALK_ROW_MAJOR);
  job->columns = hr_walk_take_axis (&job->outer, job->outer.rank - 1, job->strides);
  job->blocks = hr_divide_up (job->columns, HR_BLOCK);
  job->whole_rows = job->strides[0] != 0;
  for (guint j = FIRST_INDEX; j < job->outer.n_operands; j++)
    job->whole_rows &= job->strides[j] == 0;
}

/* Sets how far each of @n elements is moved. FALSE for an index out of range. */
static gboolean
find_moves (Job *job, const gint64 *offsets, gint64 n, gint64 *moves)
{
  const HrKernel *kernel = job->kernel;
  HrValueBlock spare;

  memset (moves, 0, (gsize) n * sizeof *moves);
  for (guint j = 0; j + 1 < kernel->n_inputs; j++)
    {
      const gint64 *indices =
          hr_values_peek (&spare, HR_I64, &kernel->in[1 + j], offsets[FIRST_INDEX + j],
                          job->strides[FIRST_INDEX + j], n);
      gint64 size = kernel->index.sizes[j];

      for (gint64 i = 0; i < n; i++)
        {
          if (indices[i] >= -size && indices[i] < size)
            {
              moves[i] +=
                  (indices[i] < 0 ? indices[i] + size : indices[i]) * kernel->index.strides[j];
              continue;
            }
          if (g_atomic_int_compare_and_exchange (&job->failed, FALSE, TRUE))
            {
              job->bad_index = indices[i];
              job->bad_size = size;
            }
          return FALSE;
        }
    }
  return TRUE;
}

static void
transfer (const Job *job, gint64 to, gint64 from, gint64 move, gint64 n)
{
  const HrKernel *kernel = job->kernel;
  const HrView *out = &kernel->out[0], *in = &kernel->in[0];
  HrDtype held;
  HrValueBlock values, spare;

  if (kernel->kind == HR_KERNEL_GATHER)
    from += move;
  else
    to += move;
  if (kernel->kind == HR_KERNEL_GATHER || !kernel->index.combines)
    {
      hr_values_move (out, to, job->strides[0], in, from, job->strides[1], n);
      return;
    }
  held = hr_dtype_get_held (out->dtype);
  hr_values_load (&values, held, out, to, job->strides[0], n);
  hr_values_combine (kernel->index.op, held, &values,
                     hr_values_peek (&spare, held, in, from, job->strides[1], n), n);
  hr_values_store (&values, held, out, to, job->strides[0], n);
}

static void
transfer_blocks (gpointer data, gint64 begin, gint64 end, guint thread)
{
  Job *job = data;

  for (gint64 index = begin; index < end; index++)
    {
      gint64 column = index % job->blocks * HR_BLOCK, n = MIN (HR_BLOCK, job->columns - column);
      gint64 n_moves = job->whole_rows ? 1 : n;
      gint64 offsets[HR_WALK_MAX_OPERANDS], moves[HR_BLOCK];

      hr_walk_locate (&job->outer, index / job->blocks, offsets);
      for (guint j = 0; j < job->outer.n_operands; j++)
        offsets[j] += column * job->strides[j];
      if (!find_moves (job, offsets, n_moves, moves))
        return;
      for (gint64 i = 0; i < n_moves; i++)
        transfer (job, offsets[0] + i * job->strides[0], offsets[1] + i * job->strides[1], moves[i],
                  job->whole_rows ? n : 1);
    }
}

gboolean
hr_cpu_index (const HrCpu *cpu, const HrKernel *kernel, GError **error)
{
  Job job;

  job_init (&job, kernel);
  hr_cpu_share (cpu, job.outer.count * job.blocks, MIN (job.columns, HR_BLOCK), transfer_blocks,
                &job);
  return !job.failed || hr_fail_index (error, job.bad_index, job.bad_size);
}
