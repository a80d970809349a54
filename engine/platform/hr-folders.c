#include "engine/platform/hr-folders.h"

#include "config.h"
#include "engine/platform/hr-process.h"

#include <libintl.h>
#include <locale.h>

static const struct
{
  const char *installed, *built; /* from the prefix, and from the build folder */
} folders[] = {
  [HR_FOLDER_DATA] = { HR_DATADIR "/headroom", "data" },
  [HR_FOLDER_SCHEMAS] = { HR_DATADIR "/glib-2.0/schemas", "data" },
  [HR_FOLDER_MODULES] = { HR_LIBDIR "/headroom", "engine" },
  [HR_FOLDER_LOCALE] = { HR_LOCALEDIR, "po" },
};

static gboolean
holds (const char *root, const char *name)
{
  g_autofree char *path = g_build_filename (root, name, NULL);

  return g_file_test (path, G_FILE_TEST_IS_DIR);
}

/* The nearest folder above the program that is a prefix or a build folder. */
static char *
find_root (gboolean *is_built)
{
  g_autofree char *root = hr_process_dup_program ();

  while (root != NULL && g_path_is_absolute (root) && *g_path_skip_root (root) != '\0')
    {
      g_autofree char *below = root;

      root = g_path_get_dirname (below);
      *is_built = holds (root, "meson-private");
      if (*is_built || holds (root, folders[HR_FOLDER_DATA].installed))
        return g_steal_pointer (&root);
    }
  return g_strdup (HR_PREFIX);
}

char *
hr_folder_dup_path (HrFolder folder, const char *name)
{
  gboolean is_built = FALSE;
  g_autofree char *root = find_root (&is_built);
  g_autofree char *path =
      g_canonicalize_filename (is_built ? folders[folder].built : folders[folder].installed, root);

  return g_build_filename (path, name, NULL);
}

void
hr_use_translations (void)
{
  g_autofree char *folder = hr_folder_dup_path (HR_FOLDER_LOCALE, NULL);

  setlocale (LC_ALL, "");
  bindtextdomain (GETTEXT_PACKAGE, folder);
  bind_textdomain_codeset (GETTEXT_PACKAGE, "UTF-8");
  textdomain (GETTEXT_PACKAGE);
}
