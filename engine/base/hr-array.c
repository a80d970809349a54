#include "engine/base/hr-array.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"

HrArray *
hr_array_new (HrDtype dtype, const HrShape *shape, GError **error)
{
  guint64 size = hr_dtype_get_bytes (dtype, hr_shape_get_count (shape));
  gpointer data = g_try_malloc0 (MAX (size, 1));
  g_autoptr (GBytes) bytes = NULL;

  if (data == NULL)
    {
      g_autofree char *text = hr_format_bytes (size);

      hr_fail (error, HR_ERROR_NO_MEMORY, _ ("There is not enough memory for a tensor of %s"),
               text);
      return NULL;
    }
  bytes = g_bytes_new_take (data, size);
  return hr_array_new_for_bytes (dtype, shape, bytes);
}

HrArray *
hr_array_new_for_bytes (HrDtype dtype, const HrShape *shape, GBytes *bytes)
{
  HrArray *self = g_atomic_rc_box_new0 (HrArray);

  self->dtype = dtype;
  self->shape = *shape;
  self->owner = g_bytes_ref (bytes);
  self->data = (gpointer) g_bytes_get_data (bytes, &self->size);
  return self;
}

HrArray *
hr_array_ref (HrArray *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
array_clear (gpointer data)
{
  g_bytes_unref (((HrArray *) data)->owner);
}

void
hr_array_unref (HrArray *self)
{
  g_atomic_rc_box_release_full (self, array_clear);
}

HrView
hr_array_get_view (const HrArray *self)
{
  HrView view;

  hr_view_init (&view, self->data, 0, self->dtype, &self->shape);
  return view;
}
