#include "engine/read/onnx/hr-wire.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-limits.h"
#include "engine/base/hr-scalar.h"
#include "engine/base/hr-units.h"

#define WINDOW_BYTES ((gsize) 32 * 1024)
#define MAX_VARINT_BYTES 10

struct _HrWireReader
{
  HrBlob *blob;
  guint64 size;
  GError *failure;
  HrWireSpan held; /* what the window holds */
  guint8 *window;
};

HrWireReader *
hr_wire_reader_new (HrBlob *blob)
{
  HrWireReader *self = g_new0 (HrWireReader, 1);

  self->blob = hr_blob_ref (blob);
  self->size = hr_blob_get_size (blob);
  self->window = g_malloc (MIN (self->size, WINDOW_BYTES));
  return self;
}

void
hr_wire_reader_free (HrWireReader *self)
{
  hr_blob_unref (self->blob);
  g_clear_error (&self->failure);
  g_free (self->window);
  g_free (self);
}

HrWireSpan
hr_wire_reader_get_span (const HrWireReader *self)
{
  return (HrWireSpan){ 0, self->size };
}

gboolean
hr_wire_reader_check (const HrWireReader *self, GError **error)
{
  if (self->failure != NULL && error != NULL)
    g_propagate_error (error, g_error_copy (self->failure));
  return self->failure == NULL;
}

gboolean
hr_wire_reader_fail (HrWireReader *self, GError *error)
{
  if (self->failure == NULL)
    self->failure = error;
  else
    g_error_free (error);
  return FALSE;
}

static gboolean
fail_damaged (HrWireReader *self, guint64 offset)
{
  return hr_wire_reader_fail (self, g_error_new (HR_ERROR, HR_ERROR_INVALID,
                                                 _ ("The file is damaged at byte %llu"),
                                                 (unsigned long long) offset));
}

/* Something in @rest runs @missing bytes past its end. */
static gboolean
fail_overrun (HrWireReader *self, const HrWireSpan *rest, guint64 missing)
{
  g_autofree char *present = NULL;
  g_autofree char *absent = NULL;

  if (rest->end < self->size || missing > G_MAXUINT32)
    return fail_damaged (self, rest->start);
  present = hr_format_bytes (self->size);
  absent = hr_format_bytes (missing);
  return hr_wire_reader_fail (self,
                              g_error_new (HR_ERROR, HR_ERROR_INVALID,
                                           _ ("The file is truncated: it ends after %s, at least "
                                              "%s too soon. Download or copy it again."),
                                           present, absent));
}

/* The first @size bytes of the blob from @offset, or NULL. They last until the next call. */
static const guint8 *
peek (HrWireReader *self, guint64 offset, gsize size)
{
  if (self->failure != NULL)
    return NULL;
  if (offset < self->held.start || offset + size > self->held.end)
    {
      gsize wanted = MAX (size, MIN (WINDOW_BYTES, self->size - offset));

      if (!hr_blob_read (self->blob, offset, self->window, wanted, &self->failure))
        return NULL;
      self->held = (HrWireSpan){ offset, offset + wanted };
    }
  return self->window + (offset - self->held.start);
}

static gboolean
take_number (HrWireReader *self, HrWireSpan *rest, HrWireType type, guint64 *value)
{
  gsize longest = type == HR_WIRE_VARINT ? MAX_VARINT_BYTES : type == HR_WIRE_FIXED32 ? 4 : 8;
  gsize available = MIN (longest, hr_wire_span_get_size (*rest));
  const guint8 *bytes = available > 0 ? peek (self, rest->start, available) : NULL;

  *value = 0;
  for (gsize i = 0; bytes != NULL && i < available; i++)
    {
      *value |= type == HR_WIRE_VARINT ? (guint64) (bytes[i] & 0x7f) << (7 * i)
                                       : (guint64) bytes[i] << (8 * i);
      if (type == HR_WIRE_VARINT ? bytes[i] < 0x80 : i + 1 == longest)
        {
          rest->start += i + 1;
          return TRUE;
        }
    }
  return available < longest ? fail_overrun (self, rest, 1) : fail_damaged (self, rest->start);
}

gboolean
hr_wire_next (HrWireReader *self, HrWireSpan *rest, HrWireField *field)
{
  guint64 start = rest->start;
  guint64 tag, value;
  guint type;

  if (start >= rest->end || !take_number (self, rest, HR_WIRE_VARINT, &tag))
    return FALSE;
  type = tag & 7;
  if (tag < 8 || tag > G_MAXUINT32 || (type > HR_WIRE_BYTES && type != HR_WIRE_FIXED32))
    return fail_damaged (self, start);
  if (!take_number (self, rest, type == HR_WIRE_BYTES ? HR_WIRE_VARINT : (HrWireType) type, &value))
    return FALSE;

  *field = (HrWireField){ .number = (guint32) (tag >> 3), .type = (HrWireType) type };
  if (type != HR_WIRE_BYTES)
    field->value = value;
  else if (value > hr_wire_span_get_size (*rest))
    return fail_overrun (self, rest, value - hr_wire_span_get_size (*rest));
  else
    {
      field->body = (HrWireSpan){ rest->start, rest->start + value };
      rest->start += value;
    }
  field->whole = (HrWireSpan){ start, rest->start };
  return TRUE;
}

gboolean
hr_wire_next_number (HrWireReader *self, HrWireField *field, HrWireType type, guint64 *value)
{
  if (field->type == HR_WIRE_BYTES)
    return field->body.start < field->body.end && take_number (self, &field->body, type, value);
  if (field->type != type)
    return fail_damaged (self, field->whole.start);
  *value = field->value;
  field->type = HR_WIRE_BYTES; /* what is left is an empty packed list */
  return TRUE;
}

gboolean
hr_wire_read (HrWireReader *self, HrWireSpan span, gpointer buffer)
{
  gsize size = hr_wire_span_get_size (span);
  const guint8 *bytes;

  if (self->failure != NULL || size == 0)
    return self->failure == NULL;
  if (size > WINDOW_BYTES)
    return hr_blob_read (self->blob, span.start, buffer, size, &self->failure);
  bytes = peek (self, span.start, size);
  if (bytes != NULL)
    memcpy (buffer, bytes, size);
  return bytes != NULL;
}

static char *
escape_invalid (const char *bytes, gsize size)
{
  GString *text = g_string_sized_new (size);
  const char *end = bytes + size;
  const char *stop;

  while (!g_utf8_validate_len (bytes, end - bytes, &stop))
    {
      g_string_append_len (text, bytes, stop - bytes);
      g_string_append (text, "\\x");
      g_string_append_c (text, "0123456789abcdef"[(guint8) *stop >> 4]);
      g_string_append_c (text, "0123456789abcdef"[*stop & 15]);
      bytes = stop + 1;
    }
  return g_string_free (g_string_append_len (text, bytes, end - bytes), FALSE);
}

char *
hr_wire_dup_bytes (HrWireReader *self, const HrWireField *field)
{
  guint64 size = hr_wire_span_get_size (field->body);
  g_autofree char *text = NULL;

  if (size > HR_MAX_STRING_BYTES)
    {
      g_autofree char *limit = hr_format_bytes (HR_MAX_STRING_BYTES);

      hr_wire_reader_fail (
          self,
          g_error_new (HR_ERROR, HR_ERROR_LIMIT,
                       _ ("The file holds a name or a text that is longer than the limit of %s"),
                       limit));
      return g_strdup ("");
    }
  text = g_malloc0 (size + 1);
  return hr_wire_read (self, field->body, text) ? g_steal_pointer (&text) : g_strdup ("");
}

char *
hr_wire_dup_string (HrWireReader *self, const HrWireField *field)
{
  g_autofree char *text = hr_wire_dup_bytes (self, field);
  guint64 size = hr_wire_reader_check (self, NULL) ? hr_wire_span_get_size (field->body) : 0;

  return g_utf8_validate_len (text, size, NULL) ? g_steal_pointer (&text)
                                                : escape_invalid (text, size);
}

static void
put_varint (GByteArray *out, guint64 value)
{
  guint8 bytes[MAX_VARINT_BYTES];
  guint length = 0;

  for (; value >= 0x80; value >>= 7)
    bytes[length++] = (guint8) (value | 0x80);
  bytes[length++] = (guint8) value;
  g_byte_array_append (out, bytes, length);
}

void
hr_wire_put_int (GByteArray *out, guint32 number, gint64 value)
{
  put_varint (out, (guint64) number << 3 | HR_WIRE_VARINT);
  put_varint (out, (guint64) value);
}

void
hr_wire_put_float (GByteArray *out, guint32 number, float value)
{
  guint32 bits = GUINT32_TO_LE (hr_f32_to_bits (value));

  put_varint (out, (guint64) number << 3 | HR_WIRE_FIXED32);
  g_byte_array_append (out, (const guint8 *) &bits, sizeof bits);
}

void
hr_wire_put_header (GByteArray *out, guint32 number, guint64 size)
{
  put_varint (out, (guint64) number << 3 | HR_WIRE_BYTES);
  put_varint (out, size);
}

void
hr_wire_put_bytes (GByteArray *out, guint32 number, gconstpointer data, gsize size)
{
  g_assert (size <= G_MAXINT32);
  hr_wire_put_header (out, number, size);
  if (size > 0)
    g_byte_array_append (out, data, (guint) size);
}

void
hr_wire_put_string (GByteArray *out, guint32 number, const char *text)
{
  hr_wire_put_bytes (out, number, text, strlen (text));
}

void
hr_wire_put_message (GByteArray *out, guint32 number, GByteArray *message)
{
  hr_wire_put_bytes (out, number, message->data, message->len);
  g_byte_array_unref (message);
}
