#include "ui/window/hr-settings.h"

#include "config.h"
#include "engine/platform/hr-folders.h"

#define MAX_RECENT 8

static gboolean
has_session_bus (void)
{
  const char *address = g_getenv ("DBUS_SESSION_BUS_ADDRESS"),
             *runtime = g_getenv ("XDG_RUNTIME_DIR");
  g_autofree char *socket = runtime != NULL ? g_build_filename (runtime, "bus", NULL) : NULL;

  if (address != NULL)
    return g_dbus_is_supported_address (address, NULL);
  return socket != NULL && g_file_test (socket, G_FILE_TEST_EXISTS);
}

/* Without a bus, as over SSH or in WSL, dconf saves nothing and warns of each change. */
void
hr_settings_choose_backend (void)
{
  if (!has_session_bus ())
    g_setenv ("GSETTINGS_BACKEND", "keyfile", FALSE);
}

/* The schema beside the program comes first, since the system's may be of another version. */
static GSettingsSchema *
find_schema (void)
{
  g_autofree char *folder = hr_folder_dup_path (HR_FOLDER_SCHEMAS, NULL);
  GSettingsSchemaSource *usual = g_settings_schema_source_get_default ();
  g_autoptr (GSettingsSchemaSource) own =
      g_settings_schema_source_new_from_directory (folder, usual, FALSE, NULL);
  GSettingsSchemaSource *source = own != NULL ? own : usual;

  return source != NULL ? g_settings_schema_source_lookup (source, HR_APP_ID, TRUE) : NULL;
}

GSettings *
hr_settings_get (void)
{
  static GSettings *settings;
  g_autoptr (GSettingsSchema) schema = settings == NULL ? find_schema () : NULL;

  if (schema != NULL)
    settings = g_settings_new_full (schema, NULL, NULL);
  return settings;
}

GStrv
hr_settings_dup_recent (void)
{
  g_auto (GStrv) uris = g_settings_get_strv (hr_settings_get (), "recent-files");
  g_autoptr (GStrvBuilder) paths = g_strv_builder_new ();

  for (guint i = 0; uris[i] != NULL; i++)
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
  g_auto (GStrv) old = g_settings_get_strv (hr_settings_get (), "recent-files");
  /* As a URI, since a path need not be UTF-8. */
  g_autofree char *uri = g_filename_to_uri (path, NULL, NULL);
  const char *uris[MAX_RECENT + 1] = { uri };
  guint count = uri != NULL;

  for (guint i = 0; old[i] != NULL && count < MAX_RECENT; i++)
    if (g_strcmp0 (old[i], uri) != 0)
      uris[count++] = old[i];
  g_settings_set_strv (hr_settings_get (), "recent-files", uris);
}
