#include "engine/base/hr-array.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/platform/hr-pages.h"

HrArray *
hr_array_new (HrDtype dtype, const HrShape *shape, GError **error)
{
  guint64 size = hr_dtype_get_bytes (dtype, hr_shape_get_count (shape));
  gpointer data = g_try_malloc0 (MAX (size, 1));
  g_autoptr (GBytes) bytes = NULL;
  HrArray *self;

  if (data == NULL)
    {
      g_autofree char *text = hr_format_bytes (size);

      hr_fail (error, HR_ERROR_NO_MEMORY, _ ("There is not enough memory for a tensor of %s"),
               text);
      return NULL;
    }
  bytes = g_bytes_new_take (data, size);
  self = hr_array_new_for_bytes (dtype, shape, bytes);
  self->owns_data = TRUE;
  return self;
}

HrArray *
hr_array_new_for_bytes (HrDtype dtype, const HrShape *shape, GBytes *bytes)
{
  HrArray *self = g_new0 (HrArray, 1);

  g_atomic_ref_count_init (&self->references);
  self->dtype = dtype;
  self->shape = *shape;
  self->owner = g_bytes_ref (bytes);
  self->data = (gpointer) g_bytes_get_data (bytes, &self->size);
  return self;
}

HrArray *
hr_array_ref (HrArray *self)
{
  g_atomic_ref_count_inc (&self->references);
  return self;
}

void
hr_array_unref (HrArray *self)
{
  if (!g_atomic_ref_count_dec (&self->references))
    return;
  g_bytes_unref (self->owner);
  g_free (self);
}

void
hr_array_give_up (HrArray *self, gsize start, gsize end)
{
  if (self->owns_data && g_atomic_ref_count_compare (&self->references, 1))
    hr_pages_drop ((guint8 *) self->data + start, end - start);
}

HrView
hr_array_get_view (const HrArray *self)
{
  HrView view;

  hr_view_init (&view, self->data, 0, self->dtype, &self->shape);
  return view;
}
