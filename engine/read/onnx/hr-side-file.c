#include "engine/read/onnx/hr-side-file.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/read/onnx/hr-sniff.h"

#include <stdlib.h>

struct _HrSideFile
{
  const char *location;
  const char *path;
  const char *folders[2]; /* the model's and its link target's, with no links; NULL in memory */
};

static gboolean
is_under (const char *path, const char *folder)
{
  gsize length = strlen (folder);

  return strncmp (path, folder, length) == 0 && (path[length] == '/' || length == 1);
}

static gboolean
is_allowed (const HrSideFile *self, const char *path)
{
  return is_under (path, self->folders[0]) || is_under (path, self->folders[1]);
}

static gboolean
fail_outside (const HrSideFile *self, GError **error)
{
  return hr_fail (error, HR_ERROR_INVALID,
                  _ ("The external data “%s” lies outside the model’s folder, so it is not read. "
                     "Put the file itself beside the model."),
                  self->location);
}

/* Where the path really leads, or NULL in @real if nowhere. */
static gboolean
follow (const HrSideFile *self, char **real, GError **error)
{
  *real = self->folders[0] != NULL ? realpath (self->path, NULL) : NULL;
  return *real == NULL || is_allowed (self, *real) || fail_outside (self, error);
}

const HrSideFile *
hr_side_file_new (HrPool *pool, const char *model_path, const char *location, GError **error)
{
  HrSideFile *self = hr_pool_new0 (pool, HrSideFile, 1);
  g_autofree char *relative = g_strdelimit (g_strdup (location), "\\", '/');
  g_autofree char *folder = NULL;
  g_autofree char *real_folder = NULL;
  g_autofree char *target = NULL;
  g_autofree char *beside_target = NULL;
  g_autofree char *real = NULL;
  gboolean has_drive = g_ascii_isalpha (relative[0]) && g_str_has_prefix (relative + 1, ":/");

  self->location = hr_pool_adopt (pool, g_filename_display_name (location), g_free);
  self->path = hr_pool_strdup (pool, location);
  if (model_path == NULL)
    return self;

  folder = g_path_get_dirname (model_path);
  real_folder = realpath (folder, NULL);
  target = realpath (model_path, NULL);
  self->folders[0] = hr_pool_strdup (pool, real_folder != NULL ? real_folder : folder);
  self->folders[1] =
      hr_pool_adopt (pool, g_path_get_dirname (target != NULL ? target : model_path), g_free);
  self->path = hr_pool_adopt (pool, g_canonicalize_filename (relative, self->folders[0]), g_free);
  if (has_drive || !is_allowed (self, self->path))
    {
      fail_outside (self, error);
      return NULL;
    }

  beside_target = g_canonicalize_filename (relative, self->folders[1]);
  if (!g_file_test (self->path, G_FILE_TEST_EXISTS) &&
      g_file_test (beside_target, G_FILE_TEST_EXISTS))
    self->path = hr_pool_strdup (pool, beside_target);
  return follow (self, &real, error) ? self : NULL;
}

const char *
hr_side_file_get_path (const HrSideFile *self)
{
  return self->path;
}

static void
fail_short (const HrBlob *blob, const char *name, guint64 size, GError **error)
{
  g_autofree char *present = hr_format_bytes (hr_blob_get_size (blob));
  g_autofree char *wanted = hr_format_bytes (size);

  hr_fail (error, HR_ERROR_MISSING_WEIGHTS,
           _ ("The weights file “%s” is truncated: it has %s, and the model needs at least %s. "
              "Download or copy it again."),
           name, present, wanted);
}

HrBlob *
hr_side_file_open (const HrSideFile *self, guint64 size, GError **error)
{
  g_autofree char *name = g_filename_display_name (self->path);
  g_autofree char *real = NULL;
  g_autoptr (HrBlob) blob = NULL;

  /* Checked again, since the file may have appeared after the model was opened. */
  if (!follow (self, &real, error))
    return NULL;
  if (real == NULL)
    {
      hr_fail (error, HR_ERROR_MISSING_WEIGHTS,
               _ ("The weights file “%s” is missing. Copy it from where the model came from."),
               name);
      return NULL;
    }
  blob = hr_blob_open (real, error);
  if (blob == NULL)
    return NULL;
  if (hr_sniff_is_lfs_pointer (blob))
    hr_fail (error, HR_ERROR_MISSING_WEIGHTS,
             _ ("The weights file “%s” is only a Git LFS pointer. Run “git lfs pull” in its "
                "repository."),
             name);
  else if (hr_blob_get_size (blob) < size)
    fail_short (blob, name, size, error);
  else
    return g_steal_pointer (&blob);
  return NULL;
}
