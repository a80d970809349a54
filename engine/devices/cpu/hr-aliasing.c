#include "engine/devices/cpu/hr-aliasing.h"

#include "engine/devices/hr-device-private.h"

gboolean
hr_views_overlap (const HrKernel *first, const HrView *a, const HrKernel *second, const HrView *b)
{
  gint64 a_start, a_end, b_start, b_end;
  gint64 distance = (gint64) ((guintptr) b->memory - (guintptr) a->memory);

  if (!hr_view_is_present (a) || !hr_view_is_present (b))
    return FALSE;
  hr_kernel_get_span (first, a, &a_start, &a_end);
  hr_kernel_get_span (second, b, &b_start, &b_end);
  return a_start < b_end + distance && b_start + distance < a_end;
}

gboolean
hr_view_lies_within (const HrView *view, const HrView *output, guint32 inner)
{
  if (hr_view_get_data (view) != hr_view_get_data (output) || view->dtype != output->dtype ||
      view->shape.rank != output->shape.rank)
    return FALSE;
  for (int axis = 0; axis < view->shape.rank; axis++)
    {
      gint64 size = view->shape.dims[axis];
      gboolean same = size == output->shape.dims[axis] &&
                      (size == 1 || view->strides[axis] == output->strides[axis]);

      if (!same && !(inner >> axis & 1 && (size == 1 || view->strides[axis] == 0)))
        return FALSE;
    }
  return TRUE;
}

gboolean
hr_kernel_writes_within (const HrKernel *kernel, gconstpointer start, guint64 bytes)
{
  gint64 first, end, base = (gint64) ((guintptr) start - (guintptr) kernel->out[0].memory);

  hr_kernel_get_span (kernel, &kernel->out[0], &first, &end);
  return first >= base && end <= base + (gint64) bytes;
}
