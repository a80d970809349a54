/* Fusion, by the CPU's rules. A map that writes over the result of the one before, or is the last
 * to read it, joins its expression. A run of maps, reductions, softmaxes and normalisations over
 * the same rows is one launch. */
#include "engine/devices/gpu/hr-gpu-private.h"
#include "engine/devices/hr-fusion.h"

/* Launches the longest chain that the waiting kernels begin with. */
static gboolean
launch_first (HrGpu *self, GError **error)
{
  guint count = self->n_waiting;
  HrGpuChain chain;
  gboolean done;

  while (count > 1 && !hr_gpu_chain_init (&chain, self->waiting, count))
    count--;
  done =
      count > 1 ? hr_gpu_run_chain (self, &chain, error) : hr_gpu_run (self, self->waiting, error);
  self->n_waiting = done ? self->n_waiting - count : 0;
  memmove (self->waiting, self->waiting + count, self->n_waiting * sizeof *self->waiting);
  return done;
}

gboolean
hr_gpu_flush (HrGpu *self, GError **error)
{
  while (self->n_waiting > 0)
    if (!launch_first (self, error))
      return FALSE;
  return TRUE;
}

static gboolean
merge (const HrGpu *self, HrKernel *first, const HrKernel *next,
       gboolean (*rule) (HrKernel *, const HrKernel *))
{
  HrKernel merged = *first;

  if (!rule (&merged, next) || !hr_gpu_has_kernel (&merged, &self->parent.target))
    return FALSE;
  *first = merged;
  return TRUE;
}

gboolean
hr_gpu_push (HrGpu *self, const HrKernel *kernel, GError **error)
{
  HrKernel *last = self->n_waiting > 0 ? &self->waiting[self->n_waiting - 1] : NULL;

  if (!hr_gpu_has_kernel (kernel, &self->parent.target))
    return hr_gpu_flush (self, error) && hr_gpu_run_on_host (self, kernel, error);
  if (!hr_kernel_goes_by_rows (kernel))
    return hr_gpu_flush (self, error) && hr_gpu_run (self, kernel, error);
  if (last != NULL && merge (self, last, kernel, hr_maps_merge_in_place))
    return TRUE;
  if (self->n_waiting == HR_GPU_MAX_STAGES && !launch_first (self, error))
    return FALSE;
  self->waiting[self->n_waiting++] = *kernel;
  return TRUE;
}

void
hr_gpu_discard (HrDevice *device, gpointer memory, guint64 offset, guint64 bytes)
{
  HrGpu *self = (HrGpu *) device;
  HrKernel *maker = self->n_waiting >= 2 ? &self->waiting[self->n_waiting - 2] : NULL;

  if (maker == NULL || !hr_kernel_writes_within (maker, memory, offset, bytes) ||
      !merge (self, maker, maker + 1, hr_maps_merge))
    return;
  self->n_waiting--;
  if (self->n_waiting >= 2 && merge (self, maker - 1, maker, hr_maps_merge_in_place))
    self->n_waiting--;
}
