#include "app/workshop/hr-seat.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-file.h"
#include "engine/base/hr-units.h"
#include "engine/platform/hr-folders.h"
#include "engine/platform/hr-process.h"
#include "engine/platform/hr-sandbox.h"

#include <errno.h>

/* Of 5 bits each. */
#define TOKEN_LENGTH 20
#define MAX_FILES 1000
#define SPARED_US G_USEC_PER_SEC

static gboolean
make_folder (const char *path, GError **error)
{
  g_autofree char *shown = g_filename_display_name (path);

  return g_mkdir_with_parents (path, 0700) == 0 ||
         hr_fail (error, HR_ERROR_INVALID, _ ("Cannot make the folder “%s”: %s"), shown,
                  g_strerror (errno));
}

char *
hr_token_load (const char *folder, GError **error)
{
  static const char letters[] = "abcdefghijkmnpqrstuvwxyz23456789";
  g_autofree char *path = g_build_filename (folder, "token", NULL), *kept = NULL;
  char token[TOKEN_LENGTH + 1] = { 0 };

  if (g_file_get_contents (path, &kept, NULL, NULL) && strlen (kept) == TOKEN_LENGTH &&
      strspn (kept, letters) == TOKEN_LENGTH)
    return g_steal_pointer (&kept);
  if (!hr_random_fill (token, TOKEN_LENGTH))
    {
      hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("The system gives no random numbers"));
      return NULL;
    }
  for (int i = 0; i < TOKEN_LENGTH; i++)
    token[i] = letters[(guint8) token[i] % 32];
  return make_folder (folder, error) && hr_file_write (path, token, TOKEN_LENGTH, error)
             ? g_strdup (token)
             : NULL;
}

static char *
dup_path (const HrSeat *self, const char *part, const char *name)
{
  return g_build_filename (self->folder, part, name, NULL);
}

HrSeat *
hr_seat_new (const char *workshop, guint number, const HrSeatSettings *settings, GError **error)
{
  static const char *const parts[] = { "home", "state", "run", "tmp" };
  HrSeat *self = g_new (HrSeat, 1);
  g_autofree char *name = NULL;
  gboolean is_made;

  *self = (HrSeat){ settings, number, g_strdup_printf ("%s/seat-%u", workshop, number) };
  self->token = hr_token_load (self->folder, error);
  is_made = self->token != NULL;
  for (guint i = 0; is_made && i < G_N_ELEMENTS (parts); i++)
    {
      g_autofree char *path = dup_path (self, parts[i], NULL);

      is_made = make_folder (path, error);
    }
  name = dup_path (self, "name", NULL);
  g_file_get_contents (name, &self->name, NULL, NULL);
  if (!is_made)
    g_clear_pointer (&self, hr_seat_free);
  return self;
}

void
hr_seat_free (HrSeat *self)
{
  if (self->sandbox != NULL)
    {
      g_subprocess_force_exit (self->sandbox);
      g_subprocess_wait (self->sandbox, NULL, NULL);
      g_object_unref (self->sandbox);
    }
  g_free (self->folder);
  g_free (self->token);
  g_free (self->name);
  g_free (self->notice);
  g_free (self);
}

static guint
get_max_tasks (void)
{
  return 128 + 4 * g_get_num_processors ();
}

static GStrv
make_environment (void)
{
  static const char *const fixed[] = { "PATH=/usr/bin:/bin",
                                       "HOME=/home/learner",
                                       "USER=learner",
                                       "XDG_STATE_HOME=/state",
                                       "XDG_DATA_HOME=/shared",
                                       "XDG_RUNTIME_DIR=/run/seat",
                                       "DBUS_SESSION_BUS_ADDRESS=disabled:",
                                       "GIO_USE_VFS=local",
                                       "GIO_USE_VOLUME_MONITOR=unix",
                                       "GTK_A11Y=none",
                                       "GDK_BACKEND=x11",
                                       "OMP_WAIT_POLICY=passive",
                                       NULL };
  static const char *const passed[] = { "LANG", "LANGUAGE", "LC_ALL", "LC_MESSAGES",
                                        "ASAN_OPTIONS" };
  GStrv environment = g_strdupv ((char **) fixed);

  for (guint i = 0; i < G_N_ELEMENTS (passed); i++)
    if (g_getenv (passed[i]) != NULL)
      environment = g_environ_setenv (environment, passed[i], g_getenv (passed[i]), TRUE);
  return environment;
}

/* Headroom is laid out as if it were installed under /app, so that nothing beside it is seen. */
static GSubprocess *
run (HrSeat *self, const char *const *command, GError **error)
{
  g_autofree char *own = hr_process_dup_program (), *programs = g_path_get_dirname (own);
  g_autofree char *program = g_build_filename (programs, "headroom", NULL);
  g_autofree char *data = hr_folder_dup_path (HR_FOLDER_DATA, NULL),
                  *schemas = hr_folder_dup_path (HR_FOLDER_SCHEMAS, NULL),
                  *locale = hr_folder_dup_path (HR_FOLDER_LOCALE, NULL);
  g_autofree char *home = dup_path (self, "home", NULL), *state = dup_path (self, "state", NULL),
                  *sockets = dup_path (self, "run", NULL),
                  *temporary = dup_path (self, "tmp", NULL), *log = dup_path (self, "log", NULL);
  g_auto (GStrv) environment = make_environment ();
  const HrMount mounts[] = { { program, "/app/bin/headroom" },
                             { data, "/app/" HR_DATADIR "/headroom" },
                             { schemas, "/app/" HR_DATADIR "/glib-2.0/schemas" },
                             { locale, "/app/" HR_LOCALEDIR },
                             { self->settings->lessons, "/shared/headroom/lessons" },
                             { home, "/home/learner", TRUE },
                             { state, "/state/headroom", TRUE },
                             { sockets, "/run/seat", TRUE },
                             { temporary, "/tmp", TRUE },
                             { NULL } };

  return hr_sandbox_start (mounts, (const char *const *) environment, command, log, error);
}

static char *
dup_log (HrSeat *self)
{
  g_autofree char *path = dup_path (self, "log", NULL);
  g_autoptr (GBytes) start = hr_json_read_start (path, 1000, NULL);

  return start != NULL && g_bytes_get_size (start) > 0
             ? g_strstrip (g_utf8_make_valid (g_bytes_get_data (start, NULL),
                                              (gssize) g_bytes_get_size (start)))
             : g_strdup ("");
}

gboolean
hr_seat_try (HrSeat *self, GError **error)
{
  static const char *const needs[][2] = {
    { "bwrap", "bubblewrap" },
    { "Xtigervnc", "tigervnc-standalone-server" },
    { "matchbox-window-manager", "matchbox-window-manager" },
  };
  g_autoptr (GSubprocess) trial = NULL;
  g_autofree char *log = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (needs); i++)
    {
      g_autofree char *path = g_find_program_in_path (needs[i][0]);

      if (path == NULL)
        return hr_fail (error, HR_ERROR_UNSUPPORTED,
                        _ ("Seats need “%s”. On Debian, install the package %s."), needs[i][0],
                        needs[i][1]);
    }
  trial = run (self, (const char *const[]){ "/app/bin/headroom", "--version", NULL }, error);
  if (trial == NULL || g_subprocess_wait_check (trial, NULL, NULL))
    return trial != NULL;
  log = dup_log (self);
  return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("A seat cannot start on this machine: %s"), log);
}

/* Takes @text. */
static void
tell (HrSeat *self, char *text)
{
  g_free (self->notice);
  self->notice = text;
  self->n_notices++;
}

void
hr_seat_start (HrSeat *self)
{
  g_autofree char *memory =
                      g_strdup_printf ("%" G_GUINT64_FORMAT, self->settings->memory_bytes >> 10),
                  *tasks = g_strdup_printf ("%u", get_max_tasks ()),
                  *disk = g_strdup_printf ("%" G_GUINT64_FORMAT, self->settings->disk_bytes >> 10);
  const char *command[] = { "bash", ("/app/" HR_DATADIR "/headroom/workshop/seat"),
                            memory, tasks,
                            disk,   NULL };
  g_autoptr (GError) error = NULL;

  if (self->sandbox == NULL && (self->sandbox = run (self, command, &error)) == NULL)
    tell (self, g_strdup (error->message));
}

GSocketConnection *
hr_seat_connect (HrSeat *self)
{
  g_autofree char *path = dup_path (self, "run", "screen");

  return self->sandbox != NULL ? hr_sandbox_connect (path) : NULL;
}

void
hr_seat_watch (HrSeat *self)
{
  g_autofree char *limit = NULL;
  HrSandboxUse use;

  if (self->sandbox != NULL && g_subprocess_get_identifier (self->sandbox) == NULL)
    g_clear_object (&self->sandbox);
  if (self->sandbox == NULL)
    return;
  use = hr_sandbox_measure (self->sandbox);
  if (use.tasks >= get_max_tasks ())
    {
      g_subprocess_force_exit (self->sandbox);
      tell (self, g_strdup (_ ("This seat ran too many processes, and is started again. Your "
                               "progress and your files are kept.")));
    }
  else if (use.bytes > self->settings->memory_bytes && g_get_monotonic_time () > self->spared_until)
    {
      hr_sandbox_end_largest (&use);
      self->spared_until = g_get_monotonic_time () + SPARED_US;
      limit = hr_format_bytes (self->settings->memory_bytes);
      tell (self, g_strdup_printf (_ ("This seat passed its limit of %s of memory, so what took "
                                      "most was stopped. Your progress and your files are kept. "
                                      "Try smaller sizes."),
                                   limit));
    }
}

gboolean
hr_seat_set_name (HrSeat *self, const char *name, GError **error)
{
  g_autofree char *path = dup_path (self, "name", NULL);

  g_free (self->name);
  self->name = g_strstrip (g_utf8_make_valid (name, -1));
  return hr_file_write (path, self->name, strlen (self->name), error);
}

HrLearner *
hr_seat_dup_learner (HrSeat *self, const GPtrArray *lessons)
{
  g_autofree char *path = dup_path (self, "state", HR_PROGRESS_FILE), *text = NULL;
  g_autofree char *unnamed = g_strdup_printf (_ ("Seat %u"), self->number);
  guint64 size = 0;
  g_autoptr (GInputStream) file = hr_sandbox_read (path, &size);

  size = size <= HR_HAND_IN_MAX_BYTES ? size : 0;
  text = g_malloc0 (size + 1);
  if (file != NULL)
    g_input_stream_read_all (file, text, size, NULL, NULL, NULL);
  return hr_learner_new (lessons, self->name != NULL && *self->name != '\0' ? self->name : unnamed,
                         text);
}

char *
hr_seat_dup_file_path (HrSeat *self, const char *name)
{
  return *name != '\0' && *name != '.' && strchr (name, '/') == NULL ? dup_path (self, "home", name)
                                                                     : NULL;
}

static int
compare_names (gconstpointer a, gconstpointer b)
{
  return strcmp (g_file_info_get_name (*(GFileInfo **) a),
                 g_file_info_get_name (*(GFileInfo **) b));
}

GPtrArray *
hr_seat_list_files (HrSeat *self)
{
  g_autoptr (GFile) home = g_file_new_build_filename (self->folder, "home", NULL);
  g_autoptr (GFileEnumerator) entries =
      g_file_enumerate_children (home, "standard::name,standard::type,standard::size",
                                 G_FILE_QUERY_INFO_NOFOLLOW_SYMLINKS, NULL, NULL);
  GPtrArray *files = g_ptr_array_new_with_free_func (g_object_unref);
  GFileInfo *file;

  while (entries != NULL && files->len < MAX_FILES &&
         g_file_enumerator_iterate (entries, &file, NULL, NULL, NULL) && file != NULL)
    if (g_file_info_get_file_type (file) == G_FILE_TYPE_REGULAR &&
        *g_file_info_get_name (file) != '.')
      g_ptr_array_add (files, g_object_ref (file));
  g_ptr_array_sort (files, compare_names);
  return files;
}
