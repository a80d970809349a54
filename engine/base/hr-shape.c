#include "engine/base/hr-shape.h"

#include "engine/base/hr-error.h"

gboolean
hr_shape_is_valid (const HrShape *self)
{
  gint64 count = 1;

  if (self->rank < 0 || self->rank > HR_MAX_RANK)
    return FALSE;
  for (int i = 0; i < self->rank; i++)
    {
      if (self->dims[i] < 0 || self->dims[i] > HR_MAX_ELEMENTS / count)
        return FALSE;
      count *= MAX (self->dims[i], 1);
    }
  return TRUE;
}

gint64
hr_shape_get_count (const HrShape *self)
{
  gint64 count = 1;

  for (int i = 0; i < self->rank; i++)
    count *= self->dims[i];
  return count;
}

gint64
hr_shape_get_product (const HrShape *self, int first, int end)
{
  gint64 product = 1;

  for (int i = first; i < end; i++)
    product *= self->dims[i];
  return product;
}

gboolean
hr_shape_equal (const HrShape *a, const HrShape *b)
{
  return a->rank == b->rank && memcmp (a->dims, b->dims, a->rank * sizeof (gint64)) == 0;
}

char *
hr_shape_to_string (const HrShape *self)
{
  GString *text = g_string_new (self->rank == 0 ? _ ("scalar") : NULL);

  for (int i = 0; i < self->rank; i++)
    g_string_append_printf (text, "%s%" G_GINT64_FORMAT, i > 0 ? "×" : "", self->dims[i]);
  return g_string_free (text, FALSE);
}
