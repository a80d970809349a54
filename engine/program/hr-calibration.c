#include "engine/program/hr-calibration.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-json.h"

#include <errno.h>
#include <jansson.h>

/* A desktop processor with AVX2, and a mid-range discrete GPU. */
#define FIELD(name, cpu, gpu)                                                                      \
  {                                                                                                \
#name, offsetof(HrCalibration, name), cpu, gpu                                                 \
  }
static const struct
{
  const char *name;
  gsize offset;
  double cpu, gpu;
} fields[] = {
  FIELD (product_flops, 88e9, 1e13),
  FIELD (conv_flops, 75e9, 4e12),
  FIELD (pack_bytes, 5.5e9, 2e12),
  FIELD (map_elements, 5e9, 2e11),
  FIELD (softmax_elements, 2.4e9, 5e10),
  FIELD (normalise_elements, 2.5e9, 5e10),
  FIELD (cache_size, 8e6, 8e6),
  FIELD (memory_bytes, 40e9, 5e11),
  FIELD (launch_seconds, 4e-6, 8e-6),
  FIELD (sync_seconds, 60e-6, 1e-9),
  FIELD (scaling, 0.92, 1),
  FIELD (full_elements, 1, 1e6),
};

static double *
get_field (const HrCalibration *self, guint index)
{
  return (double *) ((char *) self + fields[index].offset);
}

char *
hr_calibration_dup_path (const HrTarget *target)
{
  g_autofree char *name =
      g_strdelimit (g_strconcat ("calibration-", target->name, ".json", NULL), ":", '-');

  return g_build_filename (g_get_user_config_dir (), "headroom", name, NULL);
}

void
hr_calibration_init_typical (HrCalibration *self, const HrTarget *target)
{
  for (guint i = 0; i < G_N_ELEMENTS (fields); i++)
    *get_field (self, i) = target->is_gpu ? fields[i].gpu : fields[i].cpu;
}

void
hr_calibration_init (HrCalibration *self, const HrTarget *target)
{
  g_autofree char *path = hr_calibration_dup_path (target);
  g_autoptr (json_t) saved = json_load_file (path, 0, NULL);

  hr_calibration_init_typical (self, target);
  /* Estimates only choose among legal plans, so a damaged file costs no more than its figures. */
  for (guint i = 0; i < G_N_ELEMENTS (fields); i++)
    {
      double value = json_number_value (json_object_get (saved, fields[i].name));

      if (value >= 1e-12 && value <= 1e18)
        *get_field (self, i) = value;
    }
}

char *
hr_calibration_dup_json (const HrCalibration *self)
{
  g_autoptr (json_t) object = json_object ();
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < G_N_ELEMENTS (fields); i++)
    json_object_set_new (object, fields[i].name, json_real (*get_field (self, i)));
  hr_json_append (text, object, JSON_INDENT (2) | JSON_REAL_PRECISION (4));
  return g_string_free (g_string_append_c (text, '\n'), FALSE);
}

gboolean
hr_calibration_save (const HrCalibration *self, const HrTarget *target, GError **error)
{
  g_autofree char *path = hr_calibration_dup_path (target);
  g_autofree char *folder = g_path_get_dirname (path);
  g_autofree char *text = hr_calibration_dup_json (self);

  if (g_mkdir_with_parents (folder, 0700) != 0)
    return hr_fail (error, HR_ERROR_FAILED, _ ("Cannot make the folder “%s”: %s"), folder,
                    g_strerror (errno));
  return g_file_set_contents (path, text, -1, error);
}
