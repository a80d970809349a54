#include "engine/write/onnx/hr-rope.h"

#define BLOCK_BYTES ((guint64) 1 << 20)

typedef struct
{
  GByteArray *bytes; /* or else: */
  const HrBlob *blob;
  HrWireSpan span;
} Strand;

struct _HrRope
{
  GArray *strands;
  guint64 closed_size; /* of all but the last strand */
};

HrRope *
hr_rope_new (void)
{
  HrRope *self = g_new0 (HrRope, 1);

  self->strands = g_array_new (FALSE, FALSE, sizeof (Strand));
  return self;
}

void
hr_rope_free (HrRope *self)
{
  for (guint i = 0; i < self->strands->len; i++)
    g_clear_pointer (&g_array_index (self->strands, Strand, i).bytes, g_byte_array_unref);
  g_array_unref (self->strands);
  g_free (self);
}

static Strand *
get_last (const HrRope *self)
{
  return self->strands->len > 0 ? &g_array_index (self->strands, Strand, self->strands->len - 1)
                                : NULL;
}

guint64
hr_rope_get_size (const HrRope *self)
{
  const Strand *last = get_last (self);

  return last == NULL
             ? 0
             : self->closed_size +
                   (last->bytes != NULL ? last->bytes->len : hr_wire_span_get_size (last->span));
}

static void
add_strand (HrRope *self, Strand strand)
{
  self->closed_size = hr_rope_get_size (self);
  g_array_append_val (self->strands, strand);
}

GByteArray *
hr_rope_get_end (HrRope *self)
{
  if (get_last (self) == NULL || get_last (self)->bytes == NULL)
    add_strand (self, (Strand){ g_byte_array_new () });
  return get_last (self)->bytes;
}

void
hr_rope_add_span (HrRope *self, const HrBlob *blob, HrWireSpan span)
{
  Strand *last = get_last (self);

  if (last != NULL && last->blob == blob && last->span.end == span.start)
    last->span.end = span.end;
  else
    add_strand (self, (Strand){ NULL, blob, span });
}

void
hr_rope_add_message (HrRope *self, guint32 number, HrRope *message)
{
  hr_wire_put_header (hr_rope_get_end (self), number, hr_rope_get_size (message));
  for (guint i = 0; i < message->strands->len; i++)
    {
      const Strand *strand = &g_array_index (message->strands, Strand, i);

      if (strand->bytes == NULL)
        hr_rope_add_span (self, strand->blob, strand->span);
      else if (strand->bytes->len > 0)
        g_byte_array_append (hr_rope_get_end (self), strand->bytes->data, strand->bytes->len);
    }
  hr_rope_free (message);
}

gboolean
hr_rope_write (const HrRope *self, HrFileWriter *file, const HrProgress *progress, GError **error)
{
  g_autofree guint8 *block = g_malloc (BLOCK_BYTES);

  for (guint i = 0; i < self->strands->len; i++)
    {
      const Strand *strand = &g_array_index (self->strands, Strand, i);

      if (strand->bytes != NULL && strand->bytes->len > 0 &&
          !hr_file_writer_write (file, strand->bytes->data, strand->bytes->len, error))
        return FALSE;
      for (guint64 at = strand->span.start; at < strand->span.end; at += BLOCK_BYTES)
        {
          gsize size = MIN (BLOCK_BYTES, strand->span.end - at);

          hr_progress_report (
              progress,
              (double) hr_file_writer_get_offset (file) / (double) hr_rope_get_size (self), NULL);
          if (hr_progress_is_cancelled (progress, error) ||
              !hr_blob_read (strand->blob, at, block, size, error) ||
              !hr_file_writer_write (file, block, size, error))
            return FALSE;
        }
    }
  return !hr_progress_is_cancelled (progress, error);
}
