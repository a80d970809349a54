#include "engine/lesson/hr-lesson.h"

#include "engine/base/hr-error.h"
#include "engine/read/hr-read.h"

#include <math.h>

HrModel *
hr_lesson_read_model (const HrLesson *self, GError **error)
{
  g_autofree char *name = g_filename_display_name (self->model_path);

  if (g_file_test (self->model_path, G_FILE_TEST_EXISTS))
    return hr_model_read (self->model_path, error);
  hr_fail (error, HR_ERROR_INVALID,
           _ ("This lesson’s model, “%s”, is not there. Copy it together with the lesson."), name);
  return NULL;
}

gboolean
hr_task_frees_a_dimension (const HrTask *self)
{
  for (guint i = 0; i < self->may_change->len; i++)
    if (g_str_has_prefix (self->may_change->pdata[i], "dims."))
      return TRUE;
  return FALSE;
}

char *
hr_requirement_dup_bounds (const HrRequirement *self)
{
  g_autofree char *least =
      hr_quantity_format (&self->quantity, isinf (self->least) ? 0 : self->least);
  g_autofree char *most = hr_quantity_format (&self->quantity, isinf (self->most) ? 0 : self->most);

  if (hr_quantity_get_unit (&self->quantity) == HR_UNIT_TRUTH)
    return NULL;
  if (isinf (self->least))
    return g_strdup_printf (_ ("at most %s"), most);
  if (isinf (self->most))
    return g_strdup_printf (_ ("at least %s"), least);
  return self->least == self->most ? g_strdup_printf (_ ("exactly %s"), least)
                                   : g_strdup_printf (_ ("from %s to %s"), least, most);
}

/* A mark with no partner stays as it is. */
static char *
replace_bold (const char *text, const char *opening, const char *closing)
{
  g_auto (GStrv) parts = g_strsplit (text, "**", -1);
  GString *result = g_string_new (NULL);

  for (guint i = 0; parts[i] != NULL; i++)
    if (i % 2 == 0)
      g_string_append (result, parts[i]);
    else if (parts[i + 1] != NULL)
      g_string_append_printf (result, "%s%s%s", opening, parts[i], closing);
    else
      g_string_append_printf (result, "**%s", parts[i]);
  return g_string_free (result, FALSE);
}

char *
hr_lesson_text_to_markup (const char *text)
{
  g_autoptr (GRegex) before_unit = g_regex_new ("(?<=\\d) (?=[KMG]i?B)", 0, 0, NULL);
  g_autofree char *joined = g_regex_replace_literal (before_unit, text, -1, 0, "\u00a0", 0, NULL);
  g_autofree char *escaped = g_markup_escape_text (joined, -1);

  return replace_bold (escaped, "<b>", "</b>");
}

char *
hr_lesson_text_to_plain (const char *text)
{
  return replace_bold (text, "", "");
}
