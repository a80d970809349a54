/* The kernels that work on each line along one axis: scan and sort. */
#include "engine/devices/cpu/hr-cpu.h"

enum
{
  IN,
  OUT,
  POSITIONS,
  N_OPERANDS
};

typedef struct
{
  const HrKernel *kernel;
  HrWalk lines;
  HrDtype held;
  gint64 length;
} Job;

static void
job_init (Job *job, const HrKernel *kernel, int axis)
{
  const gint64 *strides[] = { kernel->in[0].strides,
                              hr_view_get_strides (hr_kernel_get_output (kernel, 0)),
                              hr_view_get_strides (hr_kernel_get_output (kernel, 1)) };

  job->kernel = kernel;
  job->held = hr_dtype_get_held (kernel->in[0].dtype);
  job->length = kernel->in[0].shape.dims[axis];
  hr_walk_init (&job->lines, &kernel->in[0].shape, ~(1U << axis), strides, N_OPERANDS,
                HR_WALK_MEMORY_ORDER);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define SCAN(Type)                                                                                 \
  for (gint64 i = 0; i < n; i++)                                                                   \
    {                                                                                              \
      Type *x = (Type *) values + i, before = *(Type *) total;                                     \
      *(Type *) total += *x;                                                                       \
      *x = exclusive ? before : *(Type *) total;                                                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static void
scan_block (HrDtype held, gpointer values, gpointer total, gboolean exclusive, gint64 n)
{
  if (held == HR_F64)
    {
      SCAN (double)
    }
  else
    {
      SCAN (guint64)
    }
}

static void
scan_lines (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const Job *job = data;
  const HrKernel *kernel = job->kernel;
  HrDtype held = hr_dtype_is_float (job->held) ? HR_F64 : HR_I64;
  gint64 direction = kernel->scan.reverse ? -1 : 1;
  gint64 in_stride = kernel->in[0].strides[kernel->scan.axis],
         out_stride = kernel->out[0].strides[kernel->scan.axis];

  for (gint64 line = begin; line < end; line++)
    {
      gint64 offsets[N_OPERANDS];
      HrValueBlock values, total;

      hr_walk_locate (&job->lines, line, offsets);
      hr_values_fill (&total, held, 0, 0, 1);
      for (gint64 done = 0; done < job->length; done += HR_BLOCK)
        {
          gint64 n = MIN (HR_BLOCK, job->length - done),
                 start = kernel->scan.reverse ? job->length - 1 - done : done;

          hr_values_load (&values, held, &kernel->in[0], offsets[IN] + start * in_stride,
                          direction * in_stride, n);
          scan_block (held, &values, &total, kernel->scan.exclusive, n);
          hr_values_store (&values, held, &kernel->out[0], offsets[OUT] + start * out_stride,
                           direction * out_stride, n);
        }
    }
}

void
hr_cpu_scan (const HrCpu *cpu, const HrKernel *kernel)
{
  Job job;

  job_init (&job, kernel, kernel->scan.axis);
  hr_cpu_share (cpu, job.lines.count, 4 * job.length, scan_lines, &job);
}

typedef struct
{
  guint64 value; /* a held value's bytes */
  gint64 position;
} Entry;

static gboolean
comes_after (const Job *job, const Entry *a, const Entry *b)
{
  int order = hr_values_compare (job->held, &a->value, 0, &b->value, 0);

  return order != 0 ? (order > 0) != job->kernel->sort.descending : a->position > b->position;
}

/* Puts @entry in the hole at @at of a heap whose top comes last. */
static void
sift_down (const Job *job, Entry *heap, gint64 size, gint64 at, Entry entry)
{
  for (gint64 child = 2 * at + 1; child < size; at = child, child = 2 * at + 1)
    {
      child += child + 1 < size && comes_after (job, &heap[child + 1], &heap[child]);
      if (!comes_after (job, &heap[child], &entry))
        break;
      heap[at] = heap[child];
    }
  heap[at] = entry;
}

static gint64
count_wanted (const HrKernel *kernel)
{
  return kernel->out[hr_view_is_present (&kernel->out[0]) ? 0 : 1].shape.dims[kernel->sort.axis];
}

/* Leaves the first @wanted entries of a line in @heap, in order. */
static void
select_entries (const Job *job, gint64 offset, Entry *heap, gint64 wanted)
{
  const HrView *in = &job->kernel->in[0];

  for (gint64 i = 0; i < job->length; i++)
    {
      Entry entry = { .position = i };

      hr_values_load (&entry.value, job->held, in, offset + i * in->strides[job->kernel->sort.axis],
                      1, 1);
      if (i < wanted)
        sift_down (job, heap, wanted, wanted - 1 - i, entry);
      else if (comes_after (job, &heap[0], &entry))
        sift_down (job, heap, wanted, 0, entry);
    }
  for (gint64 size = wanted - 1; size > 0; size--)
    {
      Entry last = heap[0];

      sift_down (job, heap, size, 0, heap[size]);
      heap[size] = last;
    }
}

static void
sort_lines (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const Job *job = data;
  const HrKernel *kernel = job->kernel;
  const HrView *out = hr_kernel_get_output (kernel, 0),
               *positions = hr_kernel_get_output (kernel, 1);
  int axis = kernel->sort.axis;
  gint64 wanted = count_wanted (kernel);
  Entry *heap = (Entry *) hr_view_get_data (&kernel->scratch) + thread * wanted;

  for (gint64 line = begin; line < end; line++)
    {
      gint64 offsets[N_OPERANDS];

      hr_walk_locate (&job->lines, line, offsets);
      select_entries (job, offsets[IN], heap, wanted);
      for (gint64 i = 0; i < wanted; i++)
        {
          if (out != NULL)
            hr_values_store (&heap[i].value, job->held, out, offsets[OUT] + i * out->strides[axis],
                             1, 1);
          if (positions != NULL)
            hr_values_store (&heap[i].position, HR_I64, positions,
                             offsets[POSITIONS] + i * positions->strides[axis], 1, 1);
        }
    }
}

/* Each thread needs a heap, so threads are used only where each has a line. */
static guint
count_sorting_threads (const HrKernel *kernel, guint threads)
{
  const HrShape *shape = &kernel->in[0].shape;

  return hr_shape_get_count (shape) / MAX (shape->dims[kernel->sort.axis], 1) >= threads ? threads
                                                                                         : 1;
}

guint64
hr_cpu_sort_get_scratch_bytes (const HrKernel *kernel, guint threads)
{
  return (guint64) count_wanted (kernel) * sizeof (Entry) * count_sorting_threads (kernel, threads);
}

void
hr_cpu_sort (const HrCpu *cpu, const HrKernel *kernel)
{
  HrCpu allowed = { .threads = count_sorting_threads (kernel, cpu->threads) };
  Job job;

  job_init (&job, kernel, kernel->sort.axis);
  hr_cpu_share (&allowed, job.lines.count, 32 * job.length, sort_lines, &job);
}
