#include "engine/read/onnx/hr-parser.h"

#include "engine/base/hr-limits.h"
#include "engine/base/hr-units.h"

/* What an allocation costs beyond its size. */
#define OVERHEAD_BYTES 16

void
hr_parser_init (HrParser *self, HrModel *model)
{
  *self = (HrParser){
    .wire = hr_wire_reader_new (model->blob),
    .model = model,
    .side_files = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
  };
}

void
hr_parser_clear (HrParser *self)
{
  g_clear_pointer (&self->wire, hr_wire_reader_free);
  g_clear_pointer (&self->side_files, g_hash_table_unref);
}

void
hr_parser_fail (HrParser *self, HrError code, const char *format, ...)
{
  va_list args;

  va_start (args, format);
  hr_wire_reader_fail (self->wire, g_error_new_valist (HR_ERROR, (int) code, format, args));
  va_end (args);
}

gpointer
hr_parser_alloc (HrParser *self, guint64 count, gsize size)
{
  self->description_bytes += MIN (count, HR_MAX_DESCRIPTION_BYTES) * size + OVERHEAD_BYTES;
  if (self->description_bytes > HR_MAX_DESCRIPTION_BYTES)
    {
      g_autofree char *limit = hr_format_bytes (HR_MAX_DESCRIPTION_BYTES);

      hr_parser_fail (self, HR_ERROR_LIMIT,
                      _ ("The model’s names, attributes and shapes take more than the limit of %s"),
                      limit);
      return NULL;
    }
  return hr_pool_alloc (self->model->pool, count, size);
}

const char *
hr_parser_keep_text (HrParser *self, const char *text)
{
  gsize size = strlen (text) + 1;
  char *copy = size > 1 ? hr_parser_alloc (self, size, 1) : NULL;

  return copy != NULL ? memcpy (copy, text, size) : "";
}

const char *
hr_parser_read_text (HrParser *self, const HrWireField *field)
{
  g_autofree char *text = hr_wire_dup_string (self->wire, field);

  return hr_parser_keep_text (self, text);
}

gboolean
hr_parser_next (HrParser *self, HrWireSpan *rest, guint32 number, HrWireField *field)
{
  while (hr_wire_next (self->wire, rest, field))
    if (field->number == number)
      return TRUE;
  return FALSE;
}

HrWireField
hr_parser_find (HrParser *self, HrWireSpan message, guint32 number)
{
  HrWireField last = { 0 };
  HrWireField field;

  while (hr_parser_next (self, &message, number, &field))
    last = field;
  return last;
}

const char *
hr_parser_find_text (HrParser *self, HrWireSpan message, guint32 number)
{
  HrWireField field = hr_parser_find (self, message, number);

  return hr_parser_read_text (self, &field);
}

guint
hr_parser_count (HrParser *self, HrWireSpan message, guint32 number)
{
  HrWireField field;
  guint count = 0;

  while (hr_parser_next (self, &message, number, &field))
    if (++count > HR_MAX_NODES)
      {
        hr_parser_fail (self, HR_ERROR_LIMIT,
                        _ ("The model has more nodes, tensors or attributes than the limit of %d"),
                        HR_MAX_NODES);
        return 0;
      }
  return count;
}

HrWireField
hr_parser_find_entry (HrParser *self, HrWireSpan message, guint32 number, const char *key)
{
  HrWireField entry;

  while (hr_parser_next (self, &message, number, &entry))
    {
      HrWireField field = hr_parser_find (self, entry.body, HR_ENTRY_KEY);
      g_autofree char *found = hr_wire_dup_string (self->wire, &field);

      if (g_str_equal (found, key))
        return hr_parser_find (self, entry.body, HR_ENTRY_VALUE);
    }
  return (HrWireField){ 0 };
}

char *
hr_parser_dup_entry (HrParser *self, HrWireSpan message, guint32 number, const char *key)
{
  HrWireField value = hr_parser_find_entry (self, message, number, key);

  return value.number != 0 ? hr_wire_dup_string (self->wire, &value) : NULL;
}
