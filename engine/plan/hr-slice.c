#include "engine/plan/hr-slice.h"

#include "engine/base/hr-error.h"

/* An empty text leaves @bound as it is. */
static gboolean
parse_bound (char *text, gint64 *bound)
{
  return *g_strstrip (text) == '\0' ||
         g_ascii_string_to_signed (text, 10, -G_MAXINT32, G_MAXINT32 - 1, bound, NULL);
}

static gboolean
parse_range (const char *text, HrSliceRange *range)
{
  g_auto (GStrv) parts = g_strsplit (text, ":", 3);
  guint count = g_strv_length (parts);
  gint64 step = 1;

  range->start = 0;
  range->end = G_MAXINT64;
  range->is_index = count == 1;
  if (count == 0 || !parse_bound (parts[0], &range->start) ||
      (count > 1 && !parse_bound (parts[1], &range->end)) ||
      (count > 2 && !parse_bound (parts[2], &step)))
    return FALSE;
  if (range->is_index && range->start != -1)
    range->end = range->start + 1;
  return step == 1;
}

gboolean
hr_slice_parse (HrOutputSlice *self, const char *text, GError **error)
{
  g_autofree char *own = g_strstrip (g_strdup (text));
  char *open = strrchr (own, '[');
  g_auto (GStrv) items = NULL;
  gboolean is_valid = open != NULL && open > own && g_str_has_suffix (own, "]");
  int count, shift = 0;

  *self = (HrOutputSlice){ NULL };
  if (is_valid)
    {
      own[strlen (own) - 1] = '\0';
      *open = '\0';
    }
  items = g_strsplit (is_valid ? open + 1 : "", ",", -1);
  count = (int) g_strv_length (items);
  if (count > 1 && *g_strstrip (items[count - 1]) == '\0')
    count--;
  for (int i = 0; i < count && is_valid; i++)
    {
      HrSliceRange range = { i + shift };

      if (shift == 0 && (g_str_equal (g_strstrip (items[i]), "...") || g_str_equal (items[i], "…")))
        {
          shift = -count;
          continue;
        }
      is_valid = self->n_axes++ < HR_MAX_RANK && parse_range (g_strstrip (items[i]), &range);
      if (is_valid && (range.is_index || range.start != 0 || range.end != G_MAXINT64))
        self->ranges[self->n_ranges++] = range;
    }
  if (!is_valid || count == 0)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("“%s” is not a slice. Write an output and a range for each axis, without "
                       "steps, as in logits[:, -1:]"),
                    text);
  self->tensor = g_strdup (g_strchomp (own));
  return TRUE;
}

void
hr_slice_clear (HrOutputSlice *self)
{
  g_clear_pointer (&self->tensor, g_free);
}

gboolean
hr_slices_set (GPtrArray *slices, const char *text, GError **error)
{
  g_auto (HrOutputSlice) slice;

  if (!hr_slice_parse (&slice, text, error))
    return FALSE;
  for (guint i = slices->len; i-- > 0;)
    {
      g_auto (HrOutputSlice) old;

      if (hr_slice_parse (&old, slices->pdata[i], NULL) && g_str_equal (old.tensor, slice.tensor))
        g_ptr_array_remove_index (slices, i);
    }
  g_ptr_array_add (slices, g_strdup (text));
  return TRUE;
}

char *
hr_slice_dup_last (const char *tensor, int axis)
{
  GString *text = g_string_new (tensor);

  g_string_append_c (text, '[');
  for (int i = 0; i < axis; i++)
    g_string_append (text, ":, ");
  return g_string_free (g_string_append (text, "-1:]"), FALSE);
}
