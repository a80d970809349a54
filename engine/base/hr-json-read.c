#include "engine/base/hr-json-read.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"

#include <errno.h>
#include <glib/gstdio.h>

#define MAX_ENTRIES 100000
#define MAX_SETTINGS 1000 /* the keys of an object */

HrJsonPlace
hr_json_place_enter (const HrJsonPlace *place, const char *key)
{
  return (HrJsonPlace){ NULL, g_strconcat (place->prefix, key, ".", NULL), place->error };
}

void
hr_json_place_clear (HrJsonPlace *place)
{
  g_clear_pointer (&place->prefix, g_free);
}

json_t *
hr_json_look_up (const HrJsonPlace *place, const char *key)
{
  json_t *value = json_object_get (place->object, key);

  return json_is_null (value) ? NULL : value;
}

gboolean
hr_json_refuse (const HrJsonPlace *place, const char *key, const json_t *value, const char *format)
{
  g_autofree char *where = g_strconcat (place->prefix, key, NULL);
  g_autoptr (GString) text = g_string_new (NULL);
  g_autofree char *shown = NULL;

  if (value == NULL)
    return hr_fail (place->error, HR_ERROR_INVALID, _ ("%s is missing"), where);
  hr_json_append (text, value, 0);
  shown = g_utf8_substring (text->str, 0, MIN (g_utf8_strlen (text->str, -1), 40));
  return hr_fail (place->error, HR_ERROR_INVALID, format, where, shown);
}

gboolean
hr_json_read_integer (const HrJsonPlace *place, const char *key, gboolean required, gint64 least,
                      gint64 most, gint64 *number)
{
  json_t *value = hr_json_look_up (place, key);

  if (value == NULL && !required)
    return TRUE;
  if (!hr_json_get_integer (value, number))
    return hr_json_refuse (place, key, value, _ ("%s must be a whole number, not %s"));
  if (*number < least)
    return hr_json_refuse (place, key, value,
                           least == 1 ? _ ("%s must be at least 1, not %s")
                                      : _ ("%s is too small: %s"));
  return *number <= most || hr_json_refuse (place, key, value, _ ("%s is too large: %s"));
}

gboolean
hr_json_read_text (const HrJsonPlace *place, const char *key, gboolean required, const char **text)
{
  json_t *value = hr_json_look_up (place, key);

  if (value == NULL && !required)
    return TRUE;
  *text = json_string_value (value);
  return *text != NULL ||
         hr_json_refuse (place, key, value, _ ("%s must be text in quotes, not %s"));
}

gboolean
hr_json_read_bytes (const HrJsonPlace *place, const char *key, guint64 *bytes)
{
  json_t *value = hr_json_look_up (place, key);
  gint64 number;

  if (hr_json_get_integer (value, &number) && number >= 0)
    *bytes = (guint64) number;
  else if (value != NULL &&
           (!json_is_string (value) || !hr_parse_stored_bytes (json_string_value (value), bytes)))
    return hr_json_refuse (place, key, value, _ ("%s must be a size such as \"40 MiB\", not %s"));
  return TRUE;
}

gboolean
hr_json_read_flag (const HrJsonPlace *place, const char *key, gboolean *flag)
{
  json_t *value = hr_json_look_up (place, key);

  *flag = json_is_true (value);
  return value == NULL || json_is_boolean (value) ||
         hr_json_refuse (place, key, value, _ ("%s must be true or false, not %s"));
}

gboolean
hr_json_read_object (const HrJsonPlace *place, const char *key, json_t **object)
{
  *object = hr_json_look_up (place, key);
  if (json_object_size (*object) > MAX_SETTINGS)
    return hr_json_refuse (place, key, *object, _ ("%s has too many entries: %s"));
  return *object == NULL || json_is_object (*object) ||
         hr_json_refuse (place, key, *object, _ ("%s must be an object in braces, not %s"));
}

gboolean
hr_json_read_list (const HrJsonPlace *place, const char *key, gboolean required, json_t **list)
{
  *list = hr_json_look_up (place, key);
  if (json_array_size (*list) > MAX_ENTRIES)
    return hr_json_refuse (place, key, *list, _ ("%s has too many entries: %s"));
  return (*list == NULL && !required) || json_is_array (*list) ||
         hr_json_refuse (place, key, *list, _ ("%s must be a list in brackets, not %s"));
}

gboolean
hr_json_read_names (const HrJsonPlace *root, const char *key, GPtrArray *names)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (g_str_hash, g_str_equal);
  json_t *list;

  if (!hr_json_read_list (root, key, FALSE, &list))
    return FALSE;
  for (gsize i = 0; i < json_array_size (list); i++)
    {
      const char *name = json_string_value (json_array_get (list, i));
      g_autofree char *where = g_strdup_printf ("%s[%zu]", key, i);

      if (name == NULL)
        return hr_json_refuse (root, where, json_array_get (list, i),
                               _ ("%s must be text in quotes, not %s"));
      if (g_hash_table_add (seen, (gpointer) name))
        g_ptr_array_add (names, g_strdup (name));
    }
  return TRUE;
}

gboolean
hr_json_read_objects (const HrJsonPlace *root, const char *key, gboolean required,
                      HrJsonReader read, gpointer data)
{
  json_t *list;

  if (!hr_json_read_list (root, key, required, &list))
    return FALSE;
  for (gsize i = 0; i < json_array_size (list); i++)
    {
      g_autofree char *where = g_strdup_printf ("%s[%zu]", key, i);
      g_autofree char *prefix = g_strconcat (root->prefix, where, ".", NULL);
      HrJsonPlace place = { json_array_get (list, i), prefix, root->error };

      if (!json_is_object (place.object))
        return hr_json_refuse (root, where, place.object,
                               _ ("%s must be an object in braces, not %s"));
      if (!read (&place, data))
        return FALSE;
    }
  return TRUE;
}

gboolean
hr_json_read_choice (const HrJsonPlace *place, const char *key, const char *const *choices,
                     guint *choice)
{
  const char *text = choices[0];

  if (!hr_json_read_text (place, key, FALSE, &text))
    return FALSE;
  for (*choice = 0; choices[*choice] != NULL; ++*choice)
    if (g_str_equal (text, choices[*choice]))
      return TRUE;
  return hr_json_refuse (place, key, hr_json_look_up (place, key), _ ("%s cannot be %s"));
}

gboolean
hr_json_check_keys (const HrJsonPlace *place, const char *keys)
{
  g_auto (GStrv) known = g_strsplit (keys, " ", -1);
  g_autofree char *listed = g_strjoinv (", ", known);
  const char *key;
  json_t *value;

  json_object_foreach (place->object, key, value)
  {
    if (!g_str_equal (key, "comment") && !g_strv_contains ((const char *const *) known, key))
      return hr_fail (place->error, HR_ERROR_INVALID,
                      _ ("%s%s is not a key that belongs there; these do: %s"), place->prefix, key,
                      listed);
  }
  return TRUE;
}

gboolean
hr_json_check_version (const HrJsonPlace *root, int newest)
{
  gint64 version = 0;

  if (!hr_json_read_integer (root, "version", TRUE, 1, G_MAXINT, &version))
    return FALSE;
  if (version > newest)
    return hr_fail (
        root->error, HR_ERROR_UNSUPPORTED,
        _ ("it has format version %d, and this Headroom reads up to version %d; update Headroom"),
        (int) version, newest);
  return TRUE;
}

/* NULL for UTF-8. JSON starts with ASCII, so UTF-16 shows even without its mark. */
static const char *
detect_utf16 (const guint8 *data, gsize size)
{
  if (size >= 2 && ((data[0] == 0xff && data[1] == 0xfe) || (data[0] != 0 && data[1] == 0)))
    return "UTF-16LE";
  if (size >= 2 && ((data[0] == 0xfe && data[1] == 0xff) || (data[0] == 0 && data[1] != 0)))
    return "UTF-16BE";
  return NULL;
}

json_t *
hr_json_parse (GBytes *bytes, GError **error)
{
  gsize size, converted_size = 0;
  const char *text = g_bytes_get_data (bytes, &size);
  const char *encoding = detect_utf16 ((const guint8 *) text, size);
  g_autofree char *converted = NULL;
  json_error_t problem;
  json_t *root;

  if (size == 0)
    {
      hr_fail (error, HR_ERROR_INVALID, _ ("the file is empty"));
      return NULL;
    }
  if (encoding != NULL)
    converted = g_convert (text, (gssize) size, "UTF-8", encoding, NULL, &converted_size, NULL);
  if (converted != NULL)
    {
      text = converted;
      size = converted_size;
    }
  for (; size >= 3 && memcmp (text, "\xef\xbb\xbf", 3) == 0; size -= 3)
    text += 3;
  root = json_loadb (text, size, JSON_REJECT_DUPLICATES, &problem);
  if (root == NULL)
    {
      g_autofree char *reason = g_utf8_make_valid (problem.text, -1);

      hr_fail (error, HR_ERROR_INVALID, _ ("line %d, column %d is not valid JSON: %s"),
               problem.line, problem.column, reason);
    }
  return root;
}

GBytes *
hr_json_read_start (const char *path, gsize limit, GError **error)
{
  g_autoptr (GByteArray) bytes = g_byte_array_new ();
  FILE *file = g_fopen (path, "rbe");
  int failure = file == NULL ? errno : 0;

  while (failure == 0 && bytes->len < limit && !feof (file))
    {
      guint8 block[4096];

      g_byte_array_append (bytes, block, (guint) fread (block, 1, sizeof block, file));
      failure = ferror (file) ? errno : 0;
    }
  if (file != NULL)
    fclose (file);
  if (failure == 0)
    return g_byte_array_free_to_bytes (g_steal_pointer (&bytes));
  g_set_error_literal (error, G_IO_ERROR, g_io_error_from_errno (failure), g_strerror (failure));
  return NULL;
}
