#include "engine/write/onnx/hr-copier.h"

#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/read/onnx/hr-side-file.h"

/* Protocol buffers end at 2 GiB, and the loops need some of that. */
#define MAX_INLINE_MODEL_BYTES ((guint64) 1900 << 20)
#define MAX_SMALL_TENSOR_BYTES 1024
#define DATA_ALIGNMENT 4096 /* so that a runtime can map it */
#define EXTERNAL 1

/* A list of tensors, which the reader has no use for. */
#define ATTRIBUTE_TENSORS 10

struct _HrCopier
{
  const HrModel *model;
  HrWireReader *reader;
  HrPool *pool;
  GHashTable *side_files; /* HrSideFile, by location */
  gboolean is_beside_source, spills;
  char *data_path, *data_name;
  HrRope *data;
};

static const struct
{
  HrMessageKind parent;
  guint32 number;
  HrMessageKind child;
} children[] = {
  { HR_MESSAGE_MODEL, HR_MODEL_FUNCTION, HR_MESSAGE_FUNCTION },
  { HR_MESSAGE_FUNCTION, HR_FUNCTION_NODE, HR_MESSAGE_NODE },
  { HR_MESSAGE_FUNCTION, HR_FUNCTION_DEFAULT, HR_MESSAGE_ATTRIBUTE },
  { HR_MESSAGE_GRAPH, HR_GRAPH_NODE, HR_MESSAGE_NODE },
  { HR_MESSAGE_GRAPH, HR_GRAPH_INITIALIZER, HR_MESSAGE_TENSOR },
  { HR_MESSAGE_GRAPH, HR_GRAPH_SPARSE_INITIALIZER, HR_MESSAGE_SPARSE_TENSOR },
  { HR_MESSAGE_NODE, HR_NODE_PROTO_ATTRIBUTE, HR_MESSAGE_ATTRIBUTE },
  { HR_MESSAGE_ATTRIBUTE, HR_ATTRIBUTE_TENSOR, HR_MESSAGE_TENSOR },
  { HR_MESSAGE_ATTRIBUTE, ATTRIBUTE_TENSORS, HR_MESSAGE_TENSOR },
  { HR_MESSAGE_ATTRIBUTE, HR_ATTRIBUTE_GRAPH, HR_MESSAGE_GRAPH },
  { HR_MESSAGE_ATTRIBUTE, HR_ATTRIBUTE_SPARSE_TENSOR, HR_MESSAGE_SPARSE_TENSOR },
  { HR_MESSAGE_SPARSE_TENSOR, HR_SPARSE_VALUES, HR_MESSAGE_TENSOR },
  { HR_MESSAGE_SPARSE_TENSOR, HR_SPARSE_INDICES, HR_MESSAGE_TENSOR },
};

HrCopier *
hr_copier_new (const HrModel *model, const char *path)
{
  HrCopier *self = g_new (HrCopier, 1);
  const char *source = hr_model_get_path (model);
  g_autofree char *name = g_path_get_basename (path), *spelled = NULL;
  g_autofree char *folder = g_path_get_dirname (path),
                  *source_folder = source != NULL ? g_path_get_dirname (source) : NULL;

  *self = (HrCopier){
    model, hr_wire_reader_new (hr_model_get_blob (model)), hr_pool_new (),
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
    /* A link's side files may lie beside its target, where the export would not look. */
    source != NULL && hr_file_is_same (folder, source_folder) &&
        !g_file_test (source, G_FILE_TEST_IS_SYMLINK) && hr_model_get_archive (model) == NULL,
    hr_blob_get_size (hr_model_get_blob (model)) > MAX_INLINE_MODEL_BYTES, NULL, NULL,
    hr_rope_new ()
  };
  /* ONNX holds the side file's name as UTF-8, so other bytes are spelled out. */
  spelled =
      g_utf8_validate (name, -1, NULL) ? g_strdup (name) : g_uri_escape_string (name, NULL, TRUE);
  self->data_name = g_strconcat (spelled, ".data", NULL);
  self->data_path =
      g_strdup_printf ("%.*s%s", (int) (strlen (path) - strlen (name)), path, self->data_name);
  return self;
}

void
hr_copier_free (HrCopier *self)
{
  hr_rope_free (self->data);
  hr_wire_reader_free (self->reader);
  hr_pool_free (self->pool);
  g_hash_table_unref (self->side_files);
  g_free (self->data_path);
  g_free (self->data_name);
  g_free (self);
}

HrWireReader *
hr_copier_get_reader (HrCopier *self)
{
  return self->reader;
}

const HrRope *
hr_copier_get_data (const HrCopier *self, const char **path)
{
  *path = self->data_path;
  return self->data;
}

HrWireField
hr_copier_find (HrCopier *self, HrWireSpan message, guint32 number)
{
  HrWireField field, found = { 0 };

  while (hr_wire_next (self->reader, &message, &field))
    if (field.number == number)
      found = field;
  return found;
}

/* Where an external tensor's data is; NULL if its file is missing. */
static const HrBlob *
find_external (HrCopier *self, HrWireSpan tensor, HrWireSpan *span)
{
  g_autofree char *location = NULL;
  const HrSideFile *file;
  HrDtype dtype = HR_DTYPE_UNKNOWN;
  guint64 count = 1, size;
  HrWireField field;
  HrBlob *blob;

  for (span->start = 0; hr_wire_next (self->reader, &tensor, &field);)
    if (field.number == HR_TENSOR_PROTO_DIMS)
      while (hr_wire_next_number (self->reader, &field, HR_WIRE_VARINT, &size))
        count *= size;
    else if (field.number == HR_TENSOR_PROTO_TYPE && field.value < HR_N_DTYPES)
      dtype = (HrDtype) field.value;
    else if (field.number == HR_TENSOR_PROTO_EXTERNAL)
      {
        HrWireField key_field = hr_copier_find (self, field.body, HR_ENTRY_KEY),
                    value_field = hr_copier_find (self, field.body, HR_ENTRY_VALUE);
        g_autofree char *key = hr_wire_dup_string (self->reader, &key_field),
                        *value = hr_wire_dup_bytes (self->reader, &value_field);

        if (g_str_equal (key, "offset"))
          span->start = MIN (g_ascii_strtoull (value, NULL, 10), G_MAXINT64);
        else if (g_str_equal (key, "location") && location == NULL)
          location = g_steal_pointer (&value);
      }
  if (location == NULL || count > HR_MAX_ELEMENTS)
    return NULL;
  span->end = span->start + hr_dtype_get_bytes (dtype, (gint64) count);
  if (hr_model_get_archive (self->model) != NULL)
    return hr_model_get_archive (self->model);
  file = g_hash_table_lookup (self->side_files, location);
  if (file == NULL && (file = hr_side_file_new (self->pool, hr_model_get_path (self->model),
                                                location, NULL)) != NULL)
    g_hash_table_insert (self->side_files, g_steal_pointer (&location), (gpointer) file);
  blob = file != NULL ? hr_side_file_open (file, span->end, NULL) : NULL;
  return blob != NULL ? hr_pool_adopt (self->pool, blob, (GDestroyNotify) hr_blob_unref) : NULL;
}

static void
put_entry (GByteArray *out, const char *key, const char *value)
{
  GByteArray *entry = g_byte_array_new ();

  hr_wire_put_string (entry, HR_ENTRY_KEY, key);
  hr_wire_put_string (entry, HR_ENTRY_VALUE, value);
  hr_wire_put_message (out, HR_TENSOR_PROTO_EXTERNAL, entry);
}

static void
put_data (HrCopier *self, const HrBlob *blob, HrWireSpan span, HrRope *tensor)
{
  static const guint8 zeroes[DATA_ALIGNMENT];
  guint64 size = hr_wire_span_get_size (span);
  char number[24];

  if (size <= MAX_SMALL_TENSOR_BYTES)
    {
      hr_wire_put_header (hr_rope_get_end (tensor), HR_TENSOR_PROTO_RAW, size);
      hr_rope_add_span (tensor, blob, span);
      return;
    }
  size = -hr_rope_get_size (self->data) % DATA_ALIGNMENT;
  g_byte_array_append (hr_rope_get_end (self->data), zeroes, (guint) size);
  put_entry (hr_rope_get_end (tensor), "location", self->data_name);
  g_snprintf (number, sizeof number, "%" G_GUINT64_FORMAT, hr_rope_get_size (self->data));
  put_entry (hr_rope_get_end (tensor), "offset", number);
  g_snprintf (number, sizeof number, "%" G_GUINT64_FORMAT, hr_wire_span_get_size (span));
  put_entry (hr_rope_get_end (tensor), "length", number);
  hr_wire_put_int (hr_rope_get_end (tensor), HR_TENSOR_PROTO_LOCATION, EXTERNAL);
  hr_rope_add_span (self->data, blob, span);
}

/* The file that holds the tensor's data, if that has to move. */
static const HrBlob *
find_moving_data (HrCopier *self, HrWireSpan tensor, HrWireSpan *span)
{
  const HrBlob *blob;

  if (hr_copier_find (self, tensor, HR_TENSOR_PROTO_LOCATION).value != EXTERNAL)
    {
      *span = hr_copier_find (self, tensor, HR_TENSOR_PROTO_RAW).body;
      return self->spills && hr_wire_span_get_size (*span) > MAX_SMALL_TENSOR_BYTES
                 ? hr_model_get_blob (self->model)
                 : NULL;
    }
  blob = find_external (self, tensor, span);
  return blob != NULL && (!self->is_beside_source ||
                          hr_wire_span_get_size (*span) <= MAX_SMALL_TENSOR_BYTES)
             ? blob
             : NULL;
}

void
hr_copier_copy (HrCopier *self, HrMessageKind parent, const HrWireField *field, HrRope *out)
{
  HrMessageKind kind = HR_MESSAGE_OTHER;
  HrWireSpan rest = field->body, data;
  const HrBlob *blob = NULL;
  HrWireField inner;
  HrRope *copy;

  for (gsize i = 0;
       i < G_N_ELEMENTS (children) && (self->spills || hr_model_get_archive (self->model) != NULL ||
                                       hr_model_get_side_files (self->model)[0] != NULL);
       i++)
    if (children[i].parent == parent && children[i].number == field->number &&
        field->type == HR_WIRE_BYTES)
      kind = children[i].child;
  if (kind == HR_MESSAGE_OTHER ||
      (kind == HR_MESSAGE_TENSOR && (blob = find_moving_data (self, field->body, &data)) == NULL))
    {
      hr_rope_add_span (out, hr_model_get_blob (self->model), field->whole);
      return;
    }
  copy = hr_rope_new ();
  while (hr_wire_next (self->reader, &rest, &inner))
    if (blob == NULL ||
        (inner.number != HR_TENSOR_PROTO_RAW && inner.number != HR_TENSOR_PROTO_EXTERNAL &&
         inner.number != HR_TENSOR_PROTO_LOCATION))
      hr_copier_copy (self, kind, &inner, copy);
  if (blob != NULL)
    put_data (self, blob, data, copy);
  hr_rope_add_message (out, field->number, copy);
}
