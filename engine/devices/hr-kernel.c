/* What every device asks about a kernel. */
#include "engine/base/hr-error.h"
#include "engine/devices/hr-device-private.h"

gboolean
hr_kernel_is_empty (const HrKernel *kernel)
{
  if (kernel->kind == HR_KERNEL_SCATTER)
    return hr_shape_get_count (&kernel->in[0].shape) == 0;
  for (guint i = 0; i < kernel->n_outputs; i++)
    if (hr_view_is_present (&kernel->out[i]) && hr_shape_get_count (&kernel->out[i].shape) > 0)
      return FALSE;
  return TRUE;
}

gboolean
hr_kernel_is_copy (const HrKernel *kernel)
{
  const HrMapInstruction *first = &kernel->map.code[0];

  return kernel->kind == HR_KERNEL_MAP && kernel->map.length == 1 && first->op == HR_MAP_INPUT &&
         first->dtype == kernel->out[0].dtype && first->dtype == kernel->in[first->a].dtype;
}

gboolean
hr_kernel_only_moves (const HrKernel *kernel)
{
  return hr_kernel_is_copy (kernel) || kernel->kind == HR_KERNEL_GATHER ||
         (kernel->kind == HR_KERNEL_SCATTER && !kernel->index.combines);
}

/* In elements, on each side of the first. */
typedef struct
{
  gint64 before, after;
} Reach;

static Reach
extend_reach (Reach reach, int rank, const gint64 *sizes, const gint64 *strides)
{
  for (int axis = 0; axis < rank; axis++)
    {
      gint64 distance = MAX (sizes[axis] - 1, 0) * strides[axis];

      reach.before += MAX (-distance, 0);
      reach.after += MAX (distance, 0);
    }
  return reach;
}

void
hr_kernel_get_span (const HrKernel *kernel, const HrView *view, gint64 *start, gint64 *end)
{
  Reach reach = extend_reach ((Reach){ 0 }, view->shape.rank, view->shape.dims, view->strides);

  if ((kernel->kind == HR_KERNEL_GATHER && view == &kernel->in[0]) ||
      (kernel->kind == HR_KERNEL_SCATTER && view == &kernel->out[0]))
    reach = extend_reach (reach, (int) kernel->n_inputs - 1, kernel->index.sizes,
                          kernel->index.strides);
  *start = view->offset - (gint64) hr_dtype_get_bytes (view->dtype, reach.before);
  *end = view->offset + (gint64) hr_dtype_get_bytes (view->dtype, reach.after + 1);
}

void
hr_kernel_init_copy (HrKernel *self, const HrView *from, const HrView *to)
{
  *self = (HrKernel){
    .kind = HR_KERNEL_MAP, .n_inputs = 1, .n_outputs = 1, .in = { *from }, .out = { *to }
  };
  hr_map_add (&self->map, (HrMapInstruction){ .op = HR_MAP_INPUT, .dtype = to->dtype });
}

gboolean
hr_fail_index (GError **error, gint64 index, gint64 size)
{
  return hr_fail (error, HR_ERROR_INVALID,
                  _ ("The index %lld is out of range for an axis of size %lld"), (long long) index,
                  (long long) size);
}
