#include "engine/run/hr-message.h"

#include "engine/base/hr-error.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/read/hr-read.h"

GVariant *
hr_pack_bytes (gconstpointer data, gsize size)
{
  return g_variant_new_fixed_array (G_VARIANT_TYPE_BYTE, data, size, 1);
}

void
hr_unpack_bytes (GVariant *packed, gpointer data, gsize size)
{
  if (size > 0 && g_variant_get_size (packed) == size)
    g_variant_store (packed, data);
  g_variant_unref (packed);
}

GVariant *
hr_pack_list (GArray *list)
{
  return hr_pack_bytes (list->data, (gsize) list->len * g_array_get_element_size (list));
}

void
hr_unpack_list (GVariant *packed, GArray *list)
{
  g_array_set_size (list, (guint) (g_variant_get_size (packed) / g_array_get_element_size (list)));
  hr_unpack_bytes (packed, list->data, (gsize) list->len * g_array_get_element_size (list));
}

GVariant *
hr_pack_error (const GError *error)
{
  g_autofree char *text = g_utf8_make_valid (error != NULL ? error->message : "", -1);

  return g_variant_new (HR_PACKED_ERROR, error != NULL ? g_quark_to_string (error->domain) : "",
                        error != NULL ? error->code : 0, text);
}

void
hr_unpack_error (GVariant *packed, GError **error)
{
  const char *domain, *text;
  int code;

  g_variant_get (packed, "(&si&s)", &domain, &code, &text);
  if (*domain != '\0')
    g_set_error_literal (error, g_quark_from_string (domain), code, text);
  g_variant_unref (packed);
}

GVariant *
hr_pack_plan (const HrPlan *plan, const HrModel *model, gboolean checks)
{
  g_autofree char *text = hr_plan_to_text (plan, checks ? model : NULL, "/", NULL);

  return g_variant_new ("(^ays)", hr_or_empty (hr_model_get_path (model)), text);
}

HrPlan *
hr_unpack_plan (GVariant *packed, HrModel **model, GError **error)
{
  g_autofree char *path = NULL;
  g_autoptr (GBytes) bytes = NULL;
  g_autoptr (HrPlanFile) file = NULL;
  char *text;

  g_variant_get (packed, "(^ays)", &path, &text);
  g_variant_unref (packed);
  bytes = g_bytes_new_take (text, strlen (text));
  if ((*model == NULL && (*model = hr_model_read (path, error)) == NULL) ||
      (file = hr_plan_file_read_bytes (bytes, "/", error)) == NULL)
    return NULL;
  if (hr_plan_file_check_model (file, *model, NULL))
    return hr_plan_dup (hr_plan_file_get_plan (file));
  hr_fail (error, HR_ERROR_INVALID, _ ("“%s” has changed since it was opened"), path);
  return NULL;
}
