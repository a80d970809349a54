/* headroom-workshop: serves seats and the teacher's view until it is interrupted. */
#include "app/workshop/hr-listen.h"
#include "app/workshop/hr-workshop.h"
#include "engine/base/hr-error.h"
#include "engine/base/hr-file.h"
#include "engine/base/hr-units.h"
#include "engine/lesson/hr-shelf.h"
#include "engine/platform/hr-folders.h"
#include "engine/platform/hr-process.h"
#include "engine/platform/hr-streams.h"

#include <glib/gstdio.h>

#define MAX_SEATS 500
#define MIN_MEMORY (128 << 20)
#define WATCH_MS 200

typedef struct
{
  int n_seats;
  HrListenOptions listen;
  GStrv hand_ins;
  gboolean version;
} Options;

static gboolean
refuse (GError **error, const char *message)
{
  g_set_error_literal (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, message);
  return FALSE;
}

static gboolean
parse_size (const char *text, const char *usual, guint64 *bytes, GError **error)
{
  g_autoptr (GError) cause = NULL;

  return hr_parse_bytes (text != NULL ? text : usual, bytes, &cause) ||
         refuse (error, cause->message);
}

static gboolean
parse_arguments (int argc, char **argv, Options *options, HrWorkshop *workshop, GError **error)
{
  HrListenOptions *listen = &options->listen;
  HrSeatSettings *settings = &workshop->settings;
  g_autofree char *memory = NULL, *disk = NULL;
  const GOptionEntry entries[] = {
    { "seats", 0, 0, G_OPTION_ARG_INT, &options->n_seats,
      N_ ("How many learners can join; 20 by default"), N_ ("N") },
    { "listen", 0, 0, G_OPTION_ARG_STRING, &listen->host,
      N_ ("Serve the network at this address of the machine, with TLS"), N_ ("ADDRESS") },
    { "port", 0, 0, G_OPTION_ARG_INT, &listen->port, N_ ("The port; 8470 by default"), N_ ("N") },
    { "certificate", 0, 0, G_OPTION_ARG_FILENAME, &listen->certificate,
      N_ ("A certificate in PEM, in place of a self-signed one"), N_ ("FILE") },
    { "key", 0, 0, G_OPTION_ARG_FILENAME, &listen->key,
      N_ ("Its private key, if that is in a file of its own"), N_ ("FILE") },
    { "memory", 0, 0, G_OPTION_ARG_STRING, &memory,
      N_ ("The most memory for one seat; 1GiB by default"), N_ ("SIZE") },
    { "disk", 0, 0, G_OPTION_ARG_STRING, &disk,
      N_ ("The most that one learner can bring; 2GiB by default"), N_ ("SIZE") },
    { "lessons", 0, 0, G_OPTION_ARG_FILENAME, &settings->lessons,
      N_ ("A folder of your own lessons and models, which every seat may read"), N_ ("DIR") },
    { "folder", 0, 0, G_OPTION_ARG_FILENAME, &workshop->folder,
      N_ ("Where this class’s links, files and progress are kept"), N_ ("DIR") },
    { "novnc", 0, 0, G_OPTION_ARG_FILENAME, &workshop->viewer, N_ ("Where noVNC is installed"),
      N_ ("DIR") },
    { "version", 0, 0, G_OPTION_ARG_NONE, &options->version, N_ ("Show the version") },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->hand_ins, NULL,
      N_ ("[HAND-IN…]") },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);

  g_option_context_set_summary (
      context, _ ("Give each learner Headroom in a browser, and see how the room is doing."));
  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
  if (!g_option_context_parse (context, &argc, &argv, error) ||
      !parse_size (memory, "1GiB", &settings->memory_bytes, error) ||
      !parse_size (disk, "2GiB", &settings->disk_bytes, error))
    return FALSE;
  if (options->n_seats < 0 || options->n_seats > MAX_SEATS)
    return refuse (error, _ ("--seats takes a number from 0 to 500"));
  if (listen->port < 0 || listen->port > G_MAXUINT16)
    return refuse (error, _ ("--port takes a number from 0 to 65535"));
  if (MIN (settings->memory_bytes, settings->disk_bytes) < MIN_MEMORY)
    return refuse (error, _ ("--memory and --disk take at least 128MiB"));
  if ((listen->certificate != NULL && listen->host == NULL) ||
      (listen->key != NULL && listen->certificate == NULL))
    return refuse (error, _ ("--key needs --certificate, and that needs --listen"));
  if (settings->lessons != NULL && !g_file_test (settings->lessons, G_FILE_TEST_IS_DIR))
    return refuse (error, _ ("--lessons takes a folder"));
  if (workshop->folder == NULL)
    workshop->folder = g_build_filename (g_get_user_state_dir (), "headroom", "workshop", NULL);
  if (workshop->viewer == NULL)
    workshop->viewer = g_strdup ("/usr/share/novnc");
  return TRUE;
}

static gboolean
read_lessons (HrWorkshop *self, GError **error)
{
  g_autoptr (GPtrArray) paths = hr_shelf_list_lessons_with (self->settings.lessons);

  for (guint i = 0; i < paths->len; i++)
    {
      HrLesson *lesson = hr_lesson_read (paths->pdata[i], error);

      if (lesson == NULL)
        return FALSE;
      g_ptr_array_add (self->lessons, lesson);
    }
  return TRUE;
}

/* Seats can read that folder, and all under it. */
static gboolean
check_apart (const HrWorkshop *self, const char *shared, GError **error)
{
  g_autofree char *ours = realpath (self->folder, NULL),
                  *theirs = shared != NULL ? realpath (shared, NULL) : NULL;
  g_autoptr (GFile) inner = ours != NULL ? g_file_new_for_path (ours) : NULL,
                    outer = theirs != NULL ? g_file_new_for_path (theirs) : NULL;
  g_autofree char *shown = theirs != NULL ? g_filename_display_name (theirs) : NULL;

  return inner == NULL || outer == NULL ||
         !(g_file_equal (inner, outer) || g_file_has_prefix (inner, outer)) ||
         hr_fail (error, HR_ERROR_INVALID,
                  _ ("Every seat can read “%s”, so the workshop’s folder cannot be in it"), shown);
}

static gboolean
make_seats (HrWorkshop *self, guint count, GError **error)
{
  g_autofree char *viewer = g_build_filename (self->viewer, "core", "rfb.js", NULL);
  g_autofree char *data = hr_folder_dup_path (HR_FOLDER_DATA, NULL);

  if (count == 0)
    return TRUE;
  if (!check_apart (self, self->settings.lessons, error) || !check_apart (self, data, error) ||
      !check_apart (self, "/usr", error))
    return FALSE;
  if (!g_file_test (viewer, G_FILE_TEST_EXISTS))
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("Seats need “%s”. On Debian, install the package %s."), "noVNC", "novnc");
  for (guint i = 0; i < count; i++)
    {
      HrSeat *seat = hr_seat_new (self->folder, i + 1, &self->settings, error);

      if (seat == NULL)
        return FALSE;
      g_ptr_array_add (self->seats, seat);
    }
  return hr_seat_try (self->seats->pdata[0], error);
}

static gboolean
open_hand_in (HrWorkshop *self, const char *path, GError **error)
{
  HrLearner *learner = hr_learner_read_hand_in (self->lessons, path, NULL, error);
  g_autofree char *shown = g_filename_display_name (path);

  if (learner == NULL)
    g_prefix_error (error, "%s: ", shown);
  return learner != NULL && hr_workshop_add_hand_in (self, learner, path, error);
}

static gboolean
open_hand_ins (HrWorkshop *self, char **paths, GError **error)
{
  g_autofree char *folder = g_build_filename (self->folder, "hand-ins", NULL);
  g_autoptr (GDir) earlier = g_dir_open (folder, 0, NULL);
  const char *name;

  while (earlier != NULL && (name = g_dir_read_name (earlier)) != NULL)
    {
      g_autofree char *path = g_build_filename (folder, name, NULL);
      g_autoptr (GError) problem = NULL;

      if (!open_hand_in (self, path, &problem))
        g_printerr ("headroom-workshop: %s\n", problem->message);
    }
  for (guint i = 0; paths != NULL && paths[i] != NULL; i++)
    if (!open_hand_in (self, paths[i], error))
      return FALSE;
  return TRUE;
}

static void
print_links (const HrWorkshop *self, const char *fingerprint)
{
  g_autofree char *own = hr_workshop_dup_link (self, NULL);

  for (guint i = 0; i < self->seats->len; i++)
    {
      g_autofree char *name = g_strdup_printf (_ ("Seat %u"), i + 1),
                      *link = hr_workshop_dup_link (self, self->seats->pdata[i]);

      g_print ("%s\t%s\n", name, link);
    }
  if (fingerprint != NULL)
    g_print ("\n%s\n%s\n",
             _ ("Browsers will warn of a self-signed certificate. Its SHA-256 fingerprint is:"),
             fingerprint);
  else if (self->seats->len > 0 && g_str_has_prefix (own, "http:"))
    g_print ("\n%s\n", _ ("These work on this machine alone. For a room, add --listen and this "
                          "machine’s address."));
  g_print ("\n%s\n%s\n", _ ("Your own view, until you press Ctrl-C:"), own);
  fflush (stdout);
}

static gboolean
watch (gpointer data)
{
  GPtrArray *seats = data;

  for (guint i = 0; i < seats->len; i++)
    hr_seat_watch (seats->pdata[i]);
  return G_SOURCE_CONTINUE;
}

static gboolean
stop (gpointer loop)
{
  g_main_loop_quit (loop);
  return G_SOURCE_CONTINUE;
}

static gboolean
save_results (HrWorkshop *self, GError **error)
{
  g_autofree char *path = g_build_filename (self->folder, "results.csv", NULL),
                  *csv = hr_workshop_dup_csv (self);
  g_autofree char *shown = g_filename_display_name (path),
                  *text = g_strdup_printf (_ ("Wrote %s."), shown);

  if (!hr_file_write (path, csv, strlen (csv), error))
    return FALSE;
  g_print ("\n%s\n", text);
  return TRUE;
}

static gboolean
serve (HrWorkshop *self, const Options *options, GError **error)
{
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  g_autoptr (SoupServer) server = soup_server_new (NULL, NULL);
  g_autofree char *lock = g_build_filename (self->folder, "lock", NULL), *fingerprint = NULL;

  if ((self->token = hr_token_load (self->folder, error)) == NULL)
    return FALSE;
  if (hr_open_locked (lock, TRUE) < 0)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("Another workshop is running in this folder; --folder names a second"));
  if (!read_lessons (self, error) || !make_seats (self, (guint) options->n_seats, error) ||
      !open_hand_ins (self, options->hand_ins, error))
    return FALSE;
  hr_workshop_serve (self, server);
  self->address = hr_listen (server, &options->listen, self->folder, &fingerprint, error);
  if (self->address == NULL)
    return FALSE;
  hr_process_on_interruption (stop, loop);
  g_timeout_add (WATCH_MS, watch, self->seats);
  print_links (self, fingerprint);
  g_main_loop_run (loop);
  return save_results (self, error);
}

int
main (int argc, char **argv)
{
  /* These last until the end. */
  static Options options = { 20, { .port = 8470 } };
  static HrWorkshop workshop;
  g_autoptr (GError) error = NULL;

  hr_use_translations ();
  hr_process_survive_broken_pipe ();
  workshop.seats = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_seat_free);
  workshop.lessons = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_lesson_unref);
  workshop.hand_ins = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_learner_free);
  workshop.handed_in = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  if (parse_arguments (argc, argv, &options, &workshop, &error) && options.version)
    g_print ("headroom-workshop %s\n", HR_VERSION);
  else if (error == NULL)
    serve (&workshop, &options, &error);
  g_ptr_array_set_size (workshop.seats, 0);
  if (error == NULL)
    return 0;
  g_printerr ("headroom-workshop: %s\n", error->message);
  return error->domain == G_OPTION_ERROR ? 2 : 1;
}
