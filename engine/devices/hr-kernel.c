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

void
hr_view_get_span (const HrView *view, gint64 *start, gint64 *end)
{
  gint64 bits = hr_dtype_get_bits (view->dtype);
  gint64 before = 0, after = 1;

  for (int axis = 0; axis < view->shape.rank; axis++)
    {
      gint64 reach = (view->shape.dims[axis] - 1) * view->strides[axis];

      before += MAX (-reach, 0);
      after += MAX (reach, 0);
    }
  *start = view->offset - hr_divide_up (before * bits, 8);
  *end = view->offset + hr_divide_up (after * bits, 8);
}

gboolean
hr_fail_index (GError **error, gint64 index, gint64 size)
{
  return hr_fail (error, HR_ERROR_INVALID,
                  _("The index %lld is out of range for an axis of size %lld"), (long long) index,
                     (long long) size);
}
