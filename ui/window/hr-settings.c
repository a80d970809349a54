#include "ui/window/hr-settings.h"

#include <glib/gstdio.h>

#define GROUP "window"
#define MAX_RECENT 8

static GKeyFile *
load (void)
{
  g_autofree char *path =
      g_build_filename (g_get_user_state_dir (), "headroom", "window.ini", NULL);
  GKeyFile *keys = g_key_file_new ();

  g_key_file_load_from_file (keys, path, G_KEY_FILE_NONE, NULL);
  return keys;
}

/* Atomic, but does not wait for the disk: this is on the main thread, and little is at stake. */
static void
save (GKeyFile *keys)
{
  g_autofree char *folder = g_build_filename (g_get_user_state_dir (), "headroom", NULL);
  g_autofree char *path = g_build_filename (folder, "window.ini", NULL);
  g_autofree char *draft = g_strdup_printf ("%s.%d", path, getpid ());
  g_autofree char *text = g_key_file_to_data (keys, NULL, NULL);

  if (g_mkdir_with_parents (folder, 0700) != 0 ||
      !g_file_set_contents_full (draft, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL) ||
      g_rename (draft, path) != 0)
    g_unlink (draft);
}

GStrv
hr_settings_dup_recent (void)
{
  g_autoptr (GKeyFile) keys = load ();
  g_auto (GStrv) uris = g_key_file_get_string_list (keys, GROUP, "recent", NULL, NULL);
  g_autoptr (GStrvBuilder) paths = g_strv_builder_new ();

  for (guint i = 0; uris != NULL && uris[i] != NULL; i++)
    {
      g_autofree char *path = g_filename_from_uri (uris[i], NULL, NULL);

      if (path != NULL)
        g_strv_builder_add (paths, path);
    }
  return g_strv_builder_end (paths);
}

void
hr_settings_add_recent (const char *path)
{
  g_autoptr (GKeyFile) keys = load ();
  g_auto (GStrv) old = hr_settings_dup_recent ();
  g_autoptr (GPtrArray) uris = g_ptr_array_new_with_free_func (g_free);

  /* As URIs, since a path need not be UTF-8. */
  g_ptr_array_add (uris, g_filename_to_uri (path, NULL, NULL));
  for (guint i = 0; old[i] != NULL && uris->len < MAX_RECENT; i++)
    if (!g_str_equal (old[i], path))
      g_ptr_array_add (uris, g_filename_to_uri (old[i], NULL, NULL));
  g_key_file_set_string_list (keys, GROUP, "recent", (const char *const *) uris->pdata, uris->len);
  save (keys);
}

int
hr_settings_get_int (const char *key, int fallback)
{
  g_autoptr (GKeyFile) keys = load ();
  g_autoptr (GError) error = NULL;
  int value = g_key_file_get_integer (keys, GROUP, key, &error);

  return error == NULL ? value : fallback;
}

void
hr_settings_set_int (const char *key, int value)
{
  g_autoptr (GKeyFile) keys = load ();

  g_key_file_set_integer (keys, GROUP, key, value);
  save (keys);
}
