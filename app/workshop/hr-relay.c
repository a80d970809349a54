/* Carries VNC between a browser's WebSocket and a seat's socket. VNC sends a picture only when the
 * last was taken, so nothing piles up here. */
#include "app/workshop/hr-workshop.h"

#define RETRY_MS 100
#define MAX_TRIES 600
#define PIECE_BYTES 65536
#define KEEPALIVE_S 20

typedef struct
{
  SoupWebsocketConnection *browser;
  HrSeat *seat;
  GSocketConnection *screen;
  guint source, tries;
} Relay;

static gboolean
is_open (Relay *self)
{
  return soup_websocket_connection_get_state (self->browser) == SOUP_WEBSOCKET_STATE_OPEN;
}

static void
hang_up (Relay *self)
{
  g_clear_handle_id (&self->source, g_source_remove);
  if (is_open (self))
    soup_websocket_connection_close (self->browser, SOUP_WEBSOCKET_CLOSE_NORMAL, NULL);
}

static gboolean
on_screen_ready (GSocket *socket, GIOCondition condition, gpointer data)
{
  Relay *self = data;
  char piece[PIECE_BYTES];
  gssize size = g_socket_receive (socket, piece, sizeof piece, NULL, NULL);

  if (size > 0 && is_open (self))
    soup_websocket_connection_send_binary (self->browser, piece, (gsize) size);
  else
    hang_up (self);
  return G_SOURCE_CONTINUE;
}

static gboolean
try_screen (gpointer data)
{
  Relay *self = data;
  g_autoptr (GSource) source = NULL;

  self->screen = hr_seat_connect (self->seat);
  if (self->screen == NULL)
    {
      if (++self->tries == MAX_TRIES || self->seat->sandbox == NULL)
        hang_up (self);
      return G_SOURCE_CONTINUE;
    }
  source = g_socket_create_source (g_socket_connection_get_socket (self->screen), G_IO_IN, NULL);
  g_source_set_callback (source, G_SOURCE_FUNC (on_screen_ready), self, NULL);
  self->source = g_source_attach (source, NULL);
  return G_SOURCE_REMOVE;
}

/* A screen that takes no more is not waited for. The page then connects again. */
static void
on_message (Relay *self, int type, GBytes *bytes)
{
  gsize size;
  const char *data = g_bytes_get_data (bytes, &size);

  if (size > 0 &&
      (self->screen == NULL || g_socket_send (g_socket_connection_get_socket (self->screen), data,
                                              size, NULL, NULL) != (gssize) size))
    hang_up (self);
}

static void
on_closed (Relay *self)
{
  self->seat->n_viewers--;
  g_clear_handle_id (&self->source, g_source_remove);
  g_clear_object (&self->screen);
  g_signal_handlers_disconnect_by_data (self->browser, self);
  g_object_unref (self->browser);
  g_free (self);
}

void
hr_relay_start (SoupWebsocketConnection *browser, HrSeat *seat)
{
  Relay *self = g_new (Relay, 1);

  *self = (Relay){ g_object_ref (browser), seat };
  seat->n_viewers++;
  hr_seat_start (seat);
  self->source = g_timeout_add (RETRY_MS, try_screen, self);
  soup_websocket_connection_set_keepalive_interval (browser, KEEPALIVE_S);
  g_signal_connect_swapped (browser, "message", G_CALLBACK (on_message), self);
  g_signal_connect_swapped (browser, "closed", G_CALLBACK (on_closed), self);
}
