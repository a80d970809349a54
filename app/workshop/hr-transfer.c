/* Files to and from a browser. A model may be larger than the memory, so none is held whole. */
#include "app/workshop/hr-workshop.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-file.h"
#include "engine/base/hr-units.h"
#include "engine/platform/hr-sandbox.h"
#include "engine/platform/hr-temporary.h"

#include <glib/gstdio.h>

#define PIECE_BYTES (1 << 20)

void
hr_respond (SoupServerMessage *message, guint status, const char *type, const char *text)
{
  g_autofree char *whole = g_strconcat (type, "; charset=utf-8", NULL);

  soup_server_message_set_status (message, status, NULL);
  soup_server_message_set_response (message, whole, SOUP_MEMORY_COPY, text, strlen (text));
}

static void
send_piece (SoupServerMessage *message, GInputStream *file)
{
  g_autoptr (GBytes) piece = g_input_stream_read_bytes (file, PIECE_BYTES, NULL, NULL);
  SoupMessageBody *body = soup_server_message_get_response_body (message);

  if (piece != NULL && g_bytes_get_size (piece) > 0)
    soup_message_body_append_bytes (body, piece);
  else
    {
      g_signal_handlers_disconnect_by_func (message, send_piece, file);
      soup_message_body_complete (body);
    }
}

gboolean
hr_transfer_send (SoupServerMessage *message, const char *path)
{
  SoupMessageHeaders *headers = soup_server_message_get_response_headers (message);
  guint64 size;
  GInputStream *file = hr_sandbox_read (path, &size);

  if (file == NULL)
    return FALSE;
  soup_server_message_set_status (message, SOUP_STATUS_OK, NULL);
  soup_message_headers_set_content_type (headers, "application/octet-stream", NULL);
  soup_message_headers_set_content_disposition (headers, "attachment", NULL);
  soup_message_headers_set_encoding (headers, SOUP_ENCODING_CHUNKED);
  soup_message_body_set_accumulate (soup_server_message_get_response_body (message), FALSE);
  g_object_set_data_full (G_OBJECT (message), "file", file, g_object_unref);
  g_signal_connect (message, "wrote-chunk", G_CALLBACK (send_piece), file);
  send_piece (message, file);
  return TRUE;
}

typedef struct
{
  char *path;
  HrFileWriter *writer;
  guint64 room;
  GError *error;
} Upload;

static void
upload_free (gpointer data)
{
  Upload *self = data;

  g_clear_pointer (&self->writer, hr_file_writer_free);
  g_remove (self->path);
  g_free (self->path);
  g_clear_error (&self->error);
  g_free (self);
}

static void
on_piece (Upload *self, GBytes *piece)
{
  gsize size;
  gconstpointer data = g_bytes_get_data (piece, &size);
  g_autofree char *room = NULL;

  if (self->error != NULL)
    return;
  if (hr_file_writer_get_offset (self->writer) + size > self->room)
    hr_fail (&self->error, HR_ERROR_LIMIT, _ ("The file is too large: there is room for %s."),
             room = hr_format_bytes (self->room));
  else
    hr_file_writer_write (self->writer, data, size, &self->error);
}

void
hr_transfer_receive (SoupServerMessage *message, const char *folder, guint64 room)
{
  Upload *self = g_new0 (Upload, 1);

  self->path = hr_temporary_dup_name (folder);
  self->room = room;
  self->writer = hr_file_writer_new (self->path, &self->error);
  g_object_set_data_full (G_OBJECT (message), "upload", self, upload_free);
  g_signal_connect_swapped (message, "got-chunk", G_CALLBACK (on_piece), self);
}

const char *
hr_transfer_finish (SoupServerMessage *message)
{
  Upload *self = g_object_get_data (G_OBJECT (message), "upload");

  if (self->error == NULL && hr_file_writer_commit (self->writer, &self->error))
    return self->path;
  hr_respond (message, SOUP_STATUS_REQUEST_ENTITY_TOO_LARGE, "text/plain", self->error->message);
  return NULL;
}
