/* Which kernels a GPU has, and how the CPU runs the rest. */
#include "engine/base/hr-error.h"
#include "engine/devices/cpu/hr-cpu.h"
#include "engine/devices/gpu/hr-gpu-private.h"
#include "engine/devices/hr-fusion.h"
#include "engine/devices/hr-resample.h"

/* The sort takes time with the square of a line's length. */
#define MAX_SORT_LENGTH 65536

static gboolean
has_few_axes (const HrKernel *kernel)
{
  const HrShape *shape = kernel->kind == HR_KERNEL_GATHER || kernel->kind == HR_KERNEL_MATMUL ||
                                 kernel->kind == HR_KERNEL_MAP || kernel->kind == HR_KERNEL_RESAMPLE
                             ? &kernel->out[0].shape
                             : &kernel->in[0].shape;
  int count = 0;

  for (int axis = 0; axis < shape->rank; axis++)
    count += shape->dims[axis] != 1;
  return count <= HR_GPU_RANK + (kernel->kind == HR_KERNEL_MAP);
}

static gboolean
has_map (const HrKernel *kernel)
{
  HrGpuChain chain;

  for (guint i = 0; i < kernel->n_inputs + 1; i++)
    if (hr_view_is_present (hr_kernel_get_operand (kernel, i)) &&
        !hr_gpu_has_dtype (hr_kernel_get_operand (kernel, i)->dtype))
      return FALSE;
  return hr_gpu_chain_init (&chain, kernel, 1) && hr_gpu_can_write_map (kernel);
}

static gboolean
holds_positions (const HrKernel *kernel, const HrView *view)
{
  switch (kernel->kind)
    {
    case HR_KERNEL_REDUCE:
      return view == &kernel->out[0] && kernel->reduce.op >= HR_REDUCE_ARG_MAX;
    case HR_KERNEL_POOL:
    case HR_KERNEL_SORT:
      return view == &kernel->out[1];
    case HR_KERNEL_GATHER:
    case HR_KERNEL_SCATTER:
      return view != &kernel->in[0] && view != &kernel->out[0];
    default:
      return FALSE;
    }
}

/* A kernel computes in float32 or in int64, not in both. */
static gboolean
has_dtypes (const HrKernel *kernel)
{
  gboolean is_real = hr_dtype_is_float (kernel->in[0].dtype);

  for (guint i = 0; i < kernel->n_inputs + kernel->n_outputs; i++)
    {
      const HrView *view = hr_kernel_get_operand (kernel, i);

      if (hr_view_is_present (view) && !holds_positions (kernel, view) &&
          (!hr_gpu_has_dtype (view->dtype) || view->dtype == HR_U64 ||
           hr_dtype_is_float (view->dtype) != is_real))
        return FALSE;
    }
  if (is_real)
    return TRUE;
  /* The extremes of no integers are those of their own type. */
  if (kernel->kind == HR_KERNEL_REDUCE)
    return kernel->reduce.op != HR_REDUCE_LOG_SUM_EXP &&
           hr_shape_get_count (&kernel->in[0].shape) > 0;
  return kernel->kind != HR_KERNEL_SOFTMAX && kernel->kind != HR_KERNEL_NORMALISE &&
         kernel->kind != HR_KERNEL_RESAMPLE;
}

/* No fewer than the elements that go into one result. */
static gint64
count_terms (const HrKernel *kernel)
{
  const HrShape *in = &kernel->in[0].shape;
  gint64 count = 1;

  switch (kernel->kind)
    {
    case HR_KERNEL_MAP:
    case HR_KERNEL_GATHER:
      return 1;
    case HR_KERNEL_MATMUL:
      return in->dims[in->rank - 1];
    case HR_KERNEL_CONV:
      return in->dims[1] * hr_shape_get_product (&kernel->in[1].shape, 2, in->rank);
    case HR_KERNEL_POOL:
      for (int i = 0; 2 + i < in->rank; i++)
        count *= kernel->pool.window.size[i];
      return count;
    case HR_KERNEL_SCATTER:
      return hr_shape_get_count (in);
    case HR_KERNEL_RESAMPLE:
      return hr_resampler_get_max_taps (kernel);
    case HR_KERNEL_SCAN:
      return in->dims[kernel->scan.axis];
    case HR_KERNEL_SORT:
      return in->dims[kernel->sort.axis];
    default:
      for (int axis = 0; axis < in->rank; axis++)
        count *= hr_kernel_get_whole_axes (kernel) >> axis & 1 ? in->dims[axis] : 1;
      return count;
    }
}

gboolean
hr_gpu_has_kernel (const HrKernel *kernel, const HrTarget *target)
{
  guint bits = hr_dtype_get_bits (kernel->out[0].dtype);

  if (!has_few_axes (kernel) || (target->max_terms > 0 && count_terms (kernel) > target->max_terms))
    return FALSE;
  if ((kernel->kind == HR_KERNEL_GATHER || kernel->kind == HR_KERNEL_SCATTER) &&
      kernel->n_inputs - 1 > HR_GPU_INDICES)
    return FALSE;
  if (kernel->kind == HR_KERNEL_SORT && count_terms (kernel) > MAX_SORT_LENGTH)
    return FALSE;
  if (hr_kernel_only_moves (kernel))
    return bits >= 8 && bits <= 64;
  return kernel->kind == HR_KERNEL_MAP ? has_map (kernel) : has_dtypes (kernel);
}

typedef struct
{
  const HrView *view; /* on the device */
  gint64 start, end;
} Transfer;

static gpointer
take_host_memory (GPtrArray *blocks, guint64 bytes, GError **error)
{
  gpointer block = g_try_malloc (MAX (bytes, 1));

  if (block == NULL)
    hr_fail (error, HR_ERROR_NO_MEMORY,
             _ ("There is not enough memory on the CPU for an op that the device lacks"));
  g_ptr_array_add (blocks, block);
  return block;
}

gboolean
hr_gpu_run_on_host (HrGpu *self, const HrKernel *kernel, GError **error)
{
  const HrCpu cpu = { .threads = MAX (self->parent.target.threads, 1) };
  g_autoptr (GPtrArray) blocks = g_ptr_array_new_with_free_func (g_free);
  Transfer transfers[HR_KERNEL_MAX_INPUTS + HR_KERNEL_MAX_OUTPUTS] = { 0 };
  guint n_operands = kernel->n_inputs + kernel->n_outputs;
  HrKernel local = *kernel;

  /* Outputs come too, as what lies between their elements must survive. */
  for (guint i = 0; i < n_operands; i++)
    {
      Transfer *transfer = &transfers[i];
      HrView *view = (HrView *) hr_kernel_get_operand (&local, i);

      transfer->view = hr_kernel_get_operand (kernel, i);
      if (hr_view_is_present (view) && hr_shape_get_count (&view->shape) > 0 &&
          view->memory != NULL)
        hr_kernel_get_span (kernel, transfer->view, &transfer->start, &transfer->end);
      view->offset -= transfer->start;
      view->memory = take_host_memory (blocks, transfer->end - transfer->start, error);
      if (view->memory == NULL ||
          !hr_device_read (&self->parent, transfer->view->memory, transfer->start, view->memory,
                           transfer->end - transfer->start, error))
        return FALSE;
      self->parent.usage.transfer_bytes +=
          (transfer->end - transfer->start) * (i < kernel->n_inputs ? 1 : 2);
    }
  local.scratch = (HrView){ .memory = take_host_memory (
                                blocks, hr_cpu_get_scratch_bytes (kernel, cpu.threads), error) };
  if (local.scratch.memory == NULL || !hr_cpu_run (&cpu, &local, error))
    return FALSE;
  self->parent.usage.host_kernels++;
  for (guint i = kernel->n_inputs; i < n_operands; i++)
    if (!hr_device_write (&self->parent, transfers[i].view->memory, transfers[i].start,
                          blocks->pdata[i], transfers[i].end - transfers[i].start, error))
      return FALSE;
  return TRUE;
}
