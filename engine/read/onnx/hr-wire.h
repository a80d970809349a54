/* The protocol buffers wire format. Reading costs nothing for the fields that are skipped:
 *
 *   for (HrWireSpan rest = message; hr_wire_next (reader, &rest, &field);)
 *     if (field.number == 3) name = hr_wire_dup_string (reader, &field);
 *   if (!hr_wire_reader_check (reader, error)) ...
 */
#pragma once

#include "engine/base/hr-blob.h"

typedef enum
{
  HR_WIRE_VARINT = 0,
  HR_WIRE_FIXED64 = 1,
  HR_WIRE_BYTES = 2, /* a string, a message or packed numbers */
  HR_WIRE_FIXED32 = 5,
} HrWireType;

/* Byte offsets in the blob; @end is left out. */
typedef struct
{
  guint64 start, end;
} HrWireSpan;

typedef struct
{
  guint32 number;
  HrWireType type;
  guint64 value;    /* a number's bits; 0 for HR_WIRE_BYTES */
  HrWireSpan body;  /* the content of HR_WIRE_BYTES; otherwise empty */
  HrWireSpan whole; /* with its tag, for copying it untouched */
} HrWireField;

/* For one thread. Its first failure sticks, and ends every loop over fields. */
typedef struct _HrWireReader HrWireReader;

HrWireReader *hr_wire_reader_new (HrBlob *blob);
void hr_wire_reader_free (HrWireReader *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrWireReader, hr_wire_reader_free)

/* The whole blob, as a message. */
HrWireSpan hr_wire_reader_get_span (const HrWireReader *self);
/* FALSE once anything has failed. */
gboolean hr_wire_reader_check (const HrWireReader *self, GError **error);
/* Takes @error as the reader's failure, unless it has one. Returns FALSE. */
gboolean hr_wire_reader_fail (HrWireReader *self, GError *error);

/* Takes the first field off @rest. FALSE at its end, or on failure. */
gboolean hr_wire_next (HrWireReader *self, HrWireSpan *rest, HrWireField *field);
/* Takes the first number of @type off a repeated @field, packed or not. */
gboolean hr_wire_next_number (HrWireReader *self, HrWireField *field, HrWireType type,
                              guint64 *value);
/* Never NULL. For the name of a file, which need not be text. */
char *hr_wire_dup_bytes (HrWireReader *self, const HrWireField *field);
/* Never NULL. Bytes that are not UTF-8 become "\xNN", so distinct names stay distinct. */
char *hr_wire_dup_string (HrWireReader *self, const HrWireField *field);
gboolean hr_wire_read (HrWireReader *self, HrWireSpan span, gpointer buffer);

static inline guint64
hr_wire_span_get_size (HrWireSpan span)
{
  return span.end - span.start;
}

/* These append one field. */
void hr_wire_put_int (GByteArray *out, guint32 number, gint64 value);
void hr_wire_put_float (GByteArray *out, guint32 number, float value);
void hr_wire_put_bytes (GByteArray *out, guint32 number, gconstpointer data, gsize size);
void hr_wire_put_string (GByteArray *out, guint32 number, const char *text);
/* Frees @message. */
void hr_wire_put_message (GByteArray *out, guint32 number, GByteArray *message);
/* Only the tag and length of a field, whose @size bytes the caller streams after it. */
void hr_wire_put_header (GByteArray *out, guint32 number, guint64 size);
