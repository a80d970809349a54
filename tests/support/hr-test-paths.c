#include "tests/support/hr-test-graph.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *temp_folder;
static pid_t temp_owner;

char *
hr_test_shared_path (const char *relative)
{
  const char *chosen = g_getenv ("HEADROOM_SHARED");
  const char *folder = chosen != NULL ? chosen : HR_SOURCE_ROOT "/../shared";
  g_autofree char *models = g_build_filename (folder, "models", NULL);

  if (g_file_test (models, G_FILE_TEST_IS_DIR))
    return g_build_filename (folder, relative, NULL);
  g_test_skip ("The sample folder ../shared is absent");
  return NULL;
}

static int
remove_entry (const char *path, const struct stat *status, int type, struct FTW *walk)
{
  return remove (path);
}

static void
remove_temp_folder (void)
{
  if (getpid () == temp_owner)
    nftw (temp_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

char *
hr_test_temp_path (const char *relative)
{
  g_autofree char *parent = NULL;
  char *path;

  if (temp_folder == NULL)
    {
      temp_folder = g_dir_make_tmp ("headroom-test-XXXXXX", NULL);
      temp_owner = getpid ();
      g_assert_nonnull (temp_folder);
      atexit (remove_temp_folder);
    }
  path = g_build_filename (temp_folder, relative, NULL);
  parent = g_path_get_dirname (path);
  g_assert_cmpint (g_mkdir_with_parents (parent, 0700), ==, 0);
  return path;
}

char *
hr_test_temp_file (const char *relative, GBytes *bytes)
{
  char *path = hr_test_temp_path (relative);
  gsize size;
  const char *data = g_bytes_get_data (bytes, &size);

  /* Without its flags, GLib 2.74 leaves the end of a longer file in place. */
  remove (path);
  g_assert_true (
      g_file_set_contents_full (path, data, (gssize) size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
  return path;
}

void
hr_test_use_empty_home (void)
{
  static const char *const homes[] = { "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME" };

  for (guint i = 0; i < G_N_ELEMENTS (homes); i++)
    {
      g_autofree char *path = hr_test_temp_path (homes[i]);

      g_mkdir_with_parents (path, 0700);
      g_setenv (homes[i], path, TRUE);
    }
}
