#include "engine/read/hr-read.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-file.h"
#include "engine/read/onnx/hr-onnx.h"
#include "engine/read/torch/hr-pt2.h"

#define ZIP_MAGIC "PK\3\4"

static HrModel *
read_blob (HrBlob *blob, const char *path, GError **error)
{
  char head[sizeof ZIP_MAGIC] = "";
  g_autoptr (GBytes) bytes = NULL;
  g_autoptr (HrBlob) translated = NULL;

  if (!hr_blob_read (blob, 0, head, strlen (ZIP_MAGIC), NULL) || !g_str_equal (head, ZIP_MAGIC))
    return hr_onnx_read (blob, path, NULL, error);
  if ((bytes = hr_pt2_translate (blob, error)) == NULL)
    return NULL;
  translated = hr_blob_new_for_bytes (bytes);
  return hr_onnx_read (translated, path, blob, error);
}

/* Keeps links, since side files lie beside the link, unless ".." would then mean another folder. */
static char *
make_absolute (const char *path)
{
  g_autofree char *absolute = g_canonicalize_filename (path, NULL);
  g_autofree char *folder = g_path_get_dirname (path);
  g_autofree char *name = g_path_get_basename (path);
  g_autofree char *real_folder = hr_file_is_same (path, absolute) ? NULL : realpath (folder, NULL);

  return real_folder != NULL ? g_build_filename (real_folder, name, NULL)
                             : g_steal_pointer (&absolute);
}

HrModel *
hr_model_read (const char *path, GError **error)
{
  g_autoptr (HrBlob) blob = hr_blob_open (path, error);
  g_autofree char *absolute = make_absolute (path);
  g_autofree char *name = g_filename_display_name (path);
  HrModel *model = blob != NULL ? read_blob (blob, absolute, error) : NULL;

  if (blob != NULL && model == NULL)
    g_prefix_error (error, _ ("Cannot open “%s”: "), name);
  return model;
}

HrModel *
hr_model_read_bytes (GBytes *bytes, GError **error)
{
  g_autoptr (HrBlob) blob = hr_blob_new_for_bytes (bytes);

  return read_blob (blob, NULL, error);
}
