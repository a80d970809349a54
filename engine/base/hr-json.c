#include "engine/base/hr-json.h"

#include <locale.h>
#include <math.h>

json_t *
hr_json_count (guint64 count)
{
  return json_integer ((json_int_t) MIN (count, G_MAXINT64));
}

json_t *
hr_json_real (double value)
{
  return isfinite (value) ? json_real (value) : json_null ();
}

json_t *
hr_json_text (const char *text)
{
  g_autofree char *valid = text != NULL ? g_utf8_make_valid (text, -1) : NULL;

  return valid != NULL ? json_string (valid) : json_null ();
}

json_t *
hr_json_texts (const GPtrArray *texts)
{
  json_t *list = json_array ();

  for (guint i = 0; i < texts->len; i++)
    json_array_append_new (list, hr_json_text (texts->pdata[i]));
  return list;
}

json_t *
hr_json_shape (const HrShape *shape)
{
  json_t *list = json_array ();

  for (int axis = 0; axis < shape->rank; axis++)
    json_array_append_new (list, json_integer (shape->dims[axis]));
  return list;
}

gboolean
hr_json_get_integer (const json_t *value, gint64 *number)
{
  double real = json_real_value (value);

  if (json_is_integer (value))
    *number = json_integer_value (value);
  else if (json_is_real (value) && fabs (real) < 0x1p62 && real == floor (real))
    *number = (gint64) real;
  else
    return FALSE;
  return TRUE;
}

gboolean
hr_json_get_shape (const json_t *value, HrShape *shape)
{
  if (!json_is_array (value) || json_array_size (value) > HR_MAX_RANK)
    return FALSE;
  *shape = (HrShape){ (int) json_array_size (value) };
  for (int axis = 0; axis < shape->rank; axis++)
    if (!hr_json_get_integer (json_array_get (value, axis), &shape->dims[axis]))
      return FALSE;
  return hr_shape_is_valid (shape);
}

static int
append_text (const char *buffer, size_t size, void *text)
{
  g_string_append_len (text, buffer, (gssize) size);
  return 0;
}

void
hr_json_append (GString *text, const json_t *value, size_t flags)
{
  /* jansson mends a decimal comma itself, but not a separator of several bytes. */
  locale_t plain = newlocale (LC_ALL_MASK, "C", NULL);
  locale_t own = uselocale (plain);

  json_dump_callback (value, append_text, text, flags | JSON_ENCODE_ANY);
  uselocale (own);
  freelocale (plain);
}
