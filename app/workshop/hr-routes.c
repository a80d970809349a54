/* Every address starts with a token, which says whose it is: a seat's, or the teacher's. */
#include "app/workshop/hr-workshop.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-json.h"
#include "engine/platform/hr-folders.h"

#include <errno.h>
#include <glib/gstdio.h>

#define MAX_NAME_BYTES 400
#define MAX_VIEWERS 8

typedef struct
{
  HrWorkshop *workshop;
  SoupServerMessage *message;
  HrSeat *seat;     /* NULL for the teacher */
  const char *rest; /* after the route's own part */
} Request;

static void
respond (const Request *self, const char *type, char *taken)
{
  hr_respond (self->message, SOUP_STATUS_OK, type, taken);
  g_free (taken);
}

static void
refuse (SoupServerMessage *message, guint status, const char *text)
{
  hr_respond (message, status, "text/plain", text);
}

static void
send_asset (const Request *self, const char *folder)
{
  g_autofree char *path = g_build_filename (folder, self->rest, NULL), *text = NULL;

  if (g_regex_match_simple ("^([\\w-]+/)*[\\w-]+\\.(js|css)\\z", self->rest, 0, 0) &&
      g_file_get_contents (path, &text, NULL, NULL))
    respond (self, g_str_has_suffix (path, ".js") ? "text/javascript" : "text/css",
             g_steal_pointer (&text));
}

static void
get_own_asset (const Request *self)
{
  g_autofree char *folder = hr_folder_dup_path (HR_FOLDER_DATA, "workshop");

  send_asset (self, folder);
}

static void
get_viewer (const Request *self)
{
  send_asset (self, self->workshop->viewer);
}

static void
get_page (const Request *self)
{
  respond (self, "text/html",
           self->seat != NULL ? hr_page_dup_seat (self->seat) : hr_page_dup_room ());
}

static void
get_state (const Request *self)
{
  const HrSeat *seat = self->seat;
  g_autofree char *html =
      seat != NULL ? hr_page_dup_seat_files (self->seat) : hr_page_dup_room_state (self->workshop);
  g_autoptr (json_t) state = json_pack ("{s:o, s:o, s:i}", "html", hr_json_text (html), "notice",
                                        hr_json_text (seat != NULL ? seat->notice : NULL),
                                        "notices", seat != NULL ? (int) seat->n_notices : 0);
  GString *text = g_string_new (NULL);

  hr_json_append (text, state, 0);
  respond (self, "application/json", g_string_free (text, FALSE));
}

static void
get_results (const Request *self)
{
  respond (self, "text/csv", hr_workshop_dup_csv (self->workshop));
}

static void
get_file (const Request *self)
{
  g_autofree char *path = hr_seat_dup_file_path (self->seat, self->rest);

  if (path != NULL)
    hr_transfer_send (self->message, path);
}

static void
delete_file (const Request *self)
{
  g_autofree char *path = hr_seat_dup_file_path (self->seat, self->rest);

  if (path != NULL && g_unlink (path) == 0)
    respond (self, "text/plain", g_strdup (""));
}

static guint64
get_file_room (const Request *self)
{
  g_autoptr (GPtrArray) files = hr_seat_list_files (self->seat);
  guint64 room = self->workshop->settings.disk_bytes;

  for (guint i = 0; i < files->len; i++)
    room -= MIN (room, (guint64) g_file_info_get_size (files->pdata[i]));
  return room;
}

static void
put_file (const Request *self)
{
  g_autofree char *path = hr_seat_dup_file_path (self->seat, self->rest);
  const char *received = hr_transfer_finish (self->message);
  GStatBuf status;

  if (received == NULL)
    return;
  if (path == NULL)
    refuse (self->message, SOUP_STATUS_BAD_REQUEST, _ ("A file cannot have that name here."));
  else if (g_lstat (path, &status) == 0)
    refuse (self->message, SOUP_STATUS_CONFLICT,
            _ ("A file of that name is here already. Delete it first, or rename yours."));
  /* Others may have arrived meanwhile. */
  else if (g_stat (received, &status) == 0 && (guint64) status.st_size > get_file_room (self))
    refuse (self->message, SOUP_STATUS_REQUEST_ENTITY_TOO_LARGE, g_strerror (ENOSPC));
  else if (g_rename (received, path) != 0)
    refuse (self->message, SOUP_STATUS_BAD_REQUEST, g_strerror (errno));
  else
    respond (self, "text/plain", g_strdup (""));
}

static guint64
get_name_room (const Request *self)
{
  return MAX_NAME_BYTES;
}

static void
put_name (const Request *self)
{
  const char *received = hr_transfer_finish (self->message);
  g_autoptr (GError) error = NULL;
  g_autofree char *name = NULL;

  if (received == NULL)
    return;
  if (g_file_get_contents (received, &name, NULL, &error) &&
      hr_seat_set_name (self->seat, name, &error))
    respond (self, "text/plain", g_strdup (""));
  else
    refuse (self->message, SOUP_STATUS_INTERNAL_SERVER_ERROR, _ ("Your name cannot be kept."));
}

typedef struct
{
  HrWorkshop *workshop;
  GPtrArray *lessons;
  const char *path; /* the message's */
} Check;

static void
check_free (gpointer data)
{
  g_ptr_array_unref (((Check *) data)->lessons);
  g_free (data);
}

static void
check_work (GTask *task, gpointer message, gpointer data, GCancellable *cancellable)
{
  const Check *check = data;
  GError *error = NULL;
  HrLearner *learner = hr_learner_read_hand_in (check->lessons, check->path, NULL, &error);

  if (learner != NULL)
    g_task_return_pointer (task, learner, (GDestroyNotify) hr_learner_free);
  else
    g_task_return_error (task, error);
}

static void
check_done (GObject *source, GAsyncResult *task, gpointer unused)
{
  SoupServerMessage *message = SOUP_SERVER_MESSAGE (source);
  const Check *check = g_task_get_task_data (G_TASK (task));
  g_autoptr (GError) error = NULL;
  HrLearner *learner = g_task_propagate_pointer (G_TASK (task), &error);

  if (learner != NULL && hr_workshop_add_hand_in (check->workshop, learner, check->path, &error))
    hr_respond (message, SOUP_STATUS_OK, "text/plain", "");
  else
    refuse (message, SOUP_STATUS_BAD_REQUEST, error->message);
  if (g_object_get_data (source, "finished") == NULL)
    soup_server_message_unpause (message);
}

static void
on_finished (GObject *message)
{
  g_object_set_data (message, "finished", message);
}

static guint64
get_hand_in_room (const Request *self)
{
  return HR_HAND_IN_MAX_BYTES;
}

static void
put_hand_in (const Request *self)
{
  const char *received = hr_transfer_finish (self->message);
  g_autoptr (GTask) task = NULL;
  Check check = { self->workshop, self->workshop->lessons, received };

  if (received == NULL)
    return;
  g_ptr_array_ref (check.lessons);
  task = g_task_new (self->message, NULL, check_done, NULL);
  g_task_set_task_data (task, g_memdup2 (&check, sizeof check), check_free);
  g_signal_connect (self->message, "finished", G_CALLBACK (on_finished), NULL);
  soup_server_message_pause (self->message);
  g_task_run_in_thread (task, check_work);
}

enum
{
  SEAT = 1,
  TEACHER = 2
};

typedef struct
{
  const char *method;
  const char *path; /* one that ends in a slash takes more after it */
  guint users;
  void (*handle) (const Request *request);
  guint64 (*get_room) (const Request *request); /* for a body */
} Route;

static const Route routes[] = {
  { "GET", "", SEAT | TEACHER, get_page },
  { "GET", "state", SEAT | TEACHER, get_state },
  { "GET", "own/", SEAT | TEACHER, get_own_asset },
  { "GET", "novnc/", SEAT, get_viewer },
  { "GET", "screen", SEAT },
  { "GET", "files/", SEAT, get_file },
  { "PUT", "files/", SEAT, put_file, get_file_room },
  { "DELETE", "files/", SEAT, delete_file },
  { "PUT", "name", SEAT, put_name, get_name_room },
  { "GET", "results.csv", TEACHER, get_results },
  { "PUT", "hand-ins/", TEACHER, put_hand_in, get_hand_in_room },
};

/* In a time that tells nothing of where they differ. */
static gboolean
starts_with_token (const char *path, const char *token)
{
  gsize length = strlen (token);
  int difference = 0;

  if (strlen (path) <= length)
    return FALSE;
  for (gsize i = 0; i < length; i++)
    difference |= path[1 + i] ^ token[i];
  return difference == 0;
}

/* Leaves the request's rest NULL unless the token is known. */
static const Route *
find_route (Request *request, const char *path)
{
  HrWorkshop *workshop = request->workshop;

  for (guint i = 0; i < workshop->seats->len; i++)
    if (starts_with_token (path, ((HrSeat *) workshop->seats->pdata[i])->token))
      request->seat = workshop->seats->pdata[i];
  if (request->seat == NULL && !starts_with_token (path, workshop->token))
    return NULL;
  request->rest = path += 1 + strlen (workshop->token);
  for (const Route *route = routes; route < routes + G_N_ELEMENTS (routes) && *path == '/'; route++)
    if (route->users & (request->seat != NULL ? SEAT : TEACHER) &&
        g_str_equal (route->method, soup_server_message_get_method (request->message)) &&
        (g_str_has_suffix (route->path, "/") ? g_str_has_prefix (path + 1, route->path)
                                             : g_str_equal (path + 1, route->path)))
      {
        request->rest = path + 1 + strlen (route->path);
        return route;
      }
  return NULL;
}

static void
on_request_started (SoupServer *server, SoupServerMessage *message)
{
  static const char *const headers[][2] = {
    { "Content-Security-Policy",
      "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'" },
    { "Referrer-Policy", "no-referrer" },
    { "X-Content-Type-Options", "nosniff" },
    { "Cache-Control", "no-store" },
  };

  soup_message_body_set_accumulate (soup_server_message_get_request_body (message), FALSE);
  for (guint i = 0; i < G_N_ELEMENTS (headers); i++)
    soup_message_headers_replace (soup_server_message_get_response_headers (message), headers[i][0],
                                  headers[i][1]);
}

static void
on_headers (SoupServer *server, SoupServerMessage *message, const char *path, GHashTable *query,
            gpointer workshop)
{
  Request request = { workshop, message };
  const Route *route = find_route (&request, path);
  g_autofree char *slashed = g_strconcat (path, "/", NULL);

  if (request.rest == NULL)
    refuse (message, SOUP_STATUS_FORBIDDEN,
            _ ("This link opens no seat. Check each letter, or ask your teacher."));
  else if (route == NULL && *request.rest == '\0')
    soup_server_message_set_redirect (message, SOUP_STATUS_FOUND, slashed);
  else if (route == NULL)
    refuse (message, SOUP_STATUS_NOT_FOUND, _ ("There is nothing at this address."));
  else if (route->handle == NULL && request.seat->n_viewers >= MAX_VIEWERS)
    soup_server_message_set_status (message, SOUP_STATUS_SERVICE_UNAVAILABLE, NULL);
  else if (route->get_room != NULL)
    hr_transfer_receive (message, request.workshop->folder, route->get_room (&request));
}

static void
on_body (SoupServer *server, SoupServerMessage *message, const char *path, GHashTable *query,
         gpointer workshop)
{
  Request request = { workshop, message };
  const Route *route = find_route (&request, path);

  if (route != NULL && route->handle != NULL)
    route->handle (&request);
  if (soup_server_message_get_status (message) == 0 && (route == NULL || route->get_room == NULL))
    refuse (message, SOUP_STATUS_NOT_FOUND, _ ("There is nothing at this address."));
}

static void
on_screen (SoupServer *server, SoupServerMessage *message, const char *path,
           SoupWebsocketConnection *browser, gpointer seat)
{
  hr_relay_start (browser, seat);
}

void
hr_workshop_serve (HrWorkshop *self, SoupServer *server)
{
  g_signal_connect (server, "request-started", G_CALLBACK (on_request_started), NULL);
  soup_server_add_early_handler (server, NULL, on_headers, self, NULL);
  soup_server_add_handler (server, NULL, on_body, self, NULL);
  /* Pictures are compressed already. */
  soup_server_remove_websocket_extension (server, SOUP_TYPE_WEBSOCKET_EXTENSION_DEFLATE);
  for (guint i = 0; i < self->seats->len; i++)
    {
      HrSeat *seat = self->seats->pdata[i];
      g_autofree char *path = g_strdup_printf ("/%s/screen", seat->token);

      soup_server_add_early_handler (server, path, on_headers, self, NULL);
      soup_server_add_websocket_handler (server, path, NULL, NULL, on_screen, seat, NULL);
    }
}
