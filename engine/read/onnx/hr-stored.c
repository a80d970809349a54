/* Every way that ONNX stores a tensor: finding the data while parsing, and loading it later. */
#include "engine/base/hr-scalar.h"
#include "engine/read/onnx/hr-parser.h"

/* Small tensors decide shapes, so the model keeps them and outlives changes to its file. */
#define MAX_KEPT_BYTES ((guint64) 8 * 1024)
#define MAX_KEPT_TOTAL ((guint64) 32 * 1024 * 1024)

G_STATIC_ASSERT (G_BYTE_ORDER == G_LITTLE_ENDIAN);

typedef enum
{
  STORAGE_ABSENT, /* stripped from the file */
  STORAGE_KEPT,
  STORAGE_RAW,
  STORAGE_NUMBERS,
  STORAGE_SIDE_FILE,
  STORAGE_SPARSE,
} StorageKind;

struct _HrStorage
{
  StorageKind kind;
  HrBlob *blob;
  HrWireSpan span; /* the raw data here or in the side file; for numbers, the whole message */
  gconstpointer kept;
  const HrSideFile *side_file;
  const HrStored *values, *indices;
};

/* The repeated field that holds a type's values when they are not raw. */
typedef struct
{
  guint32 field;
  HrWireType type;
  guint bytes; /* of data that one number gives; packed types come a byte at a time */
} NumberFormat;

static NumberFormat
get_number_format (HrDtype dtype)
{
  guint bytes = MAX (hr_dtype_get_bits (dtype) / 8, 1);

  if (dtype == HR_F32 || dtype == HR_C64)
    return (NumberFormat){ HR_TENSOR_PROTO_FLOATS, HR_WIRE_FIXED32, 4 };
  if (dtype == HR_F64 || dtype == HR_C128)
    return (NumberFormat){ HR_TENSOR_PROTO_DOUBLES, HR_WIRE_FIXED64, 8 };
  if (dtype == HR_U32 || dtype == HR_U64)
    return (NumberFormat){ HR_TENSOR_PROTO_UINT64S, HR_WIRE_VARINT, bytes };
  return (NumberFormat){ dtype == HR_I64 ? HR_TENSOR_PROTO_INT64S : HR_TENSOR_PROTO_INT32S,
                         HR_WIRE_VARINT, bytes };
}

static guint64
get_bytes (const HrStored *self)
{
  return hr_dtype_get_bytes (self->dtype, hr_shape_get_count (&self->shape));
}

static GError *
new_size_error (const HrStored *self)
{
  g_autofree char *shape = hr_shape_to_string (&self->shape);

  return g_error_new (HR_ERROR, HR_ERROR_INVALID,
                      _ ("The data of the tensor “%s” does not match its shape, %s of %s"),
                      self->name, shape, hr_dtype_get_name (self->dtype));
}

static void
read_numbers (const HrStored *self, HrWireReader *wire, guint8 *data)
{
  NumberFormat format = get_number_format (self->dtype);
  guint64 size = get_bytes (self);
  guint64 filled = 0;
  HrWireField field;
  guint64 value;

  for (HrWireSpan rest = self->storage->span; hr_wire_next (wire, &rest, &field);)
    {
      guint64 packed = hr_wire_span_get_size (field.body);

      if (field.number != format.field)
        continue;
      if (format.type != HR_WIRE_VARINT && packed > 0 && packed <= size - MIN (filled, size))
        {
          hr_wire_read (wire, field.body, data + filled);
          filled += packed;
          continue;
        }
      for (; filled <= size && hr_wire_next_number (wire, &field, format.type, &value);
           filled += format.bytes)
        if (filled + format.bytes <= size)
          memcpy (data + filled, &value, format.bytes);
    }
  if (filled != size)
    hr_wire_reader_fail (wire, new_size_error (self));
}

static void
read_inline (const HrStored *self, HrWireReader *wire, guint8 *data)
{
  if (self->storage->kind == STORAGE_RAW)
    hr_wire_read (wire, self->storage->span, data);
  else
    read_numbers (self, wire, data);
}

static void
read_shape (HrParser *parser, HrWireSpan message, guint32 number, HrStored *self)
{
  HrShape shape = { 0 };
  HrWireField field;
  guint64 value;

  while (hr_parser_next (parser, &message, number, &field))
    while (hr_wire_next_number (parser->wire, &field, HR_WIRE_VARINT, &value))
      {
        if (shape.rank == HR_MAX_RANK)
          {
            hr_parser_fail (parser, HR_ERROR_LIMIT,
                            _ ("The tensor “%s” has more axes than the limit of %d"), self->name,
                            HR_MAX_RANK);
            return;
          }
        if ((gint64) value < 0)
          hr_parser_fail (parser, HR_ERROR_INVALID, _ ("The tensor “%s” has a negative size"),
                          self->name);
        shape.dims[shape.rank++] = (gint64) value;
      }
  if (hr_shape_is_valid (&shape))
    self->shape = shape;
  else
    hr_parser_fail (parser, HR_ERROR_LIMIT,
                    _ ("The tensor “%s” has more elements than the limit of %lld"), self->name,
                    (long long) HR_MAX_ELEMENTS);
}

static const HrSideFile *
find_side_file (HrParser *parser, const char *location)
{
  const HrSideFile *file = g_hash_table_lookup (parser->side_files, location);
  HrModel *model = parser->model;
  GError *error = NULL;

  if (file != NULL)
    return file;
  file = hr_side_file_new (model->pool, model->path, location, &error);
  if (file == NULL)
    {
      hr_wire_reader_fail (parser->wire, error);
      return NULL;
    }
  g_hash_table_insert (parser->side_files, g_strdup (location), (gpointer) file);
  g_ptr_array_add (model->side_files, (gpointer) hr_side_file_get_path (file));
  return file;
}

static gboolean
parse_offset (const char *text, guint64 *value)
{
  return text == NULL || g_ascii_string_to_unsigned (text, 10, 0, G_MAXINT64, value, NULL);
}

static void
locate_external (HrParser *parser, HrWireSpan message, const HrStored *self, HrStorage *storage)
{
  HrWireField entry = hr_parser_find_entry (parser, message, HR_TENSOR_PROTO_EXTERNAL, "location");
  g_autofree char *location = hr_wire_dup_bytes (parser->wire, &entry);
  g_autofree char *offset_text =
      hr_parser_dup_entry (parser, message, HR_TENSOR_PROTO_EXTERNAL, "offset");
  g_autofree char *length_text =
      hr_parser_dup_entry (parser, message, HR_TENSOR_PROTO_EXTERNAL, "length");
  guint64 offset = 0, length = 0;

  if (*location == '\0' || !parse_offset (offset_text, &offset) ||
      !parse_offset (length_text, &length))
    hr_parser_fail (
        parser, HR_ERROR_INVALID,
        _ ("The external data of the tensor “%s” has no valid location, offset or length"),
        self->name);
  else if (length != 0 && length != get_bytes (self))
    hr_wire_reader_fail (parser->wire, new_size_error (self));
  else if (parser->model->archive != NULL)
    *storage = (HrStorage){ STORAGE_RAW, parser->model->archive };
  else
    {
      storage->kind = STORAGE_SIDE_FILE;
      storage->side_file = find_side_file (parser, location);
    }
  storage->span = (HrWireSpan){ offset, offset + get_bytes (self) };
}

static void
locate_inline (HrParser *parser, HrWireSpan message, const HrStored *self, HrStorage *storage)
{
  NumberFormat format = get_number_format (self->dtype);
  HrWireSpan raw = hr_parser_find (parser, message, HR_TENSOR_PROTO_RAW).body;
  guint64 size = get_bytes (self);
  gboolean is_raw = raw.end > raw.start;
  HrWireSpan rest = message;
  HrWireField field;

  if (!is_raw && !hr_parser_next (parser, &rest, format.field, &field))
    return;
  storage->kind = is_raw ? STORAGE_RAW : STORAGE_NUMBERS;
  storage->span = is_raw ? raw : message;
  /* A number takes at least a byte. */
  if (is_raw ? hr_wire_span_get_size (raw) != size
             : hr_wire_span_get_size (message) < size / format.bytes)
    hr_wire_reader_fail (parser->wire, new_size_error (self));
  else if (size <= MAX_KEPT_BYTES && parser->kept_bytes < MAX_KEPT_TOTAL)
    {
      guint8 *kept = hr_pool_alloc (parser->model->pool, size, 1);

      read_inline (self, parser->wire, kept);
      parser->kept_bytes += size;
      storage->kept = kept;
      storage->kind = STORAGE_KEPT;
    }
}

void
hr_parser_read_tensor (HrParser *self, HrWireSpan message, HrStored *stored)
{
  HrStorage *storage = hr_parser_alloc (self, 1, sizeof *storage);
  guint64 dtype = hr_parser_find (self, message, HR_TENSOR_PROTO_TYPE).value;

  *stored = (HrStored){
    .name = hr_parser_find_text (self, message, HR_TENSOR_PROTO_NAME),
    .dtype = dtype < HR_N_DTYPES ? (HrDtype) dtype : HR_DTYPE_UNKNOWN,
    .storage = storage,
  };
  read_shape (self, message, HR_TENSOR_PROTO_DIMS, stored);
  if (storage == NULL || get_bytes (stored) == 0)
    return;

  if (stored->shape.rank == 0)
    {
      g_autofree char *number =
          hr_parser_dup_entry (self, message, HR_TENSOR_PROTO_METADATA, HR_UNROUNDED_KEY);

      stored->unrounded = number != NULL ? g_ascii_strtod (number, NULL) : 0;
    }
  storage->blob = self->model->blob;
  if (hr_parser_find (self, message, HR_TENSOR_PROTO_LOCATION).value == 1)
    locate_external (self, message, stored, storage);
  else
    locate_inline (self, message, stored, storage);
  /* A copy, since the caller may move its own. */
  if (storage->kind == STORAGE_ABSENT || storage->kind == STORAGE_SIDE_FILE)
    g_ptr_array_add (self->model->outside,
                     hr_pool_dup (self->model->pool, stored, 1, sizeof *stored));
}

void
hr_parser_read_sparse_tensor (HrParser *self, HrWireSpan message, HrStored *stored)
{
  HrStorage *storage = hr_parser_alloc (self, 1, sizeof *storage);
  HrStored *parts = hr_parser_alloc (self, 2, sizeof *parts);
  gint64 n_values, n_indices;

  *stored = (HrStored){ .name = "", .storage = storage };
  if (storage == NULL || parts == NULL)
    return;
  hr_parser_read_tensor (self, hr_parser_find (self, message, HR_SPARSE_VALUES).body, &parts[0]);
  hr_parser_read_tensor (self, hr_parser_find (self, message, HR_SPARSE_INDICES).body, &parts[1]);
  *storage = (HrStorage){ .kind = STORAGE_SPARSE, .values = &parts[0], .indices = &parts[1] };
  stored->name = parts[0].name;
  stored->dtype = parts[0].dtype;
  read_shape (self, message, HR_SPARSE_DIMS, stored);

  n_values = hr_shape_get_count (&parts[0].shape);
  n_indices = hr_shape_get_count (&parts[1].shape);
  if (n_values > 0 && n_indices != n_values && n_indices != n_values * stored->shape.rank)
    hr_wire_reader_fail (self->wire, new_size_error (stored));
}

/* Where value @index of a sparse tensor goes, or -1. @width is 1 for flat positions. */
static gint64
find_position (const HrShape *shape, const HrArray *indices, gint64 index, gint64 width)
{
  gint64 position = 0;

  for (gint64 axis = 0; axis < width; axis++)
    {
      gint64 size = width == 1 ? hr_shape_get_count (shape) : shape->dims[axis];
      gint64 coordinate = hr_scalar_get_int (indices->dtype, indices->data, index * width + axis);

      if (coordinate < 0 || coordinate >= size)
        return -1;
      position = position * size + coordinate;
    }
  return position;
}

static gboolean
load_sparse (const HrStored *self, guint8 *data, GError **error)
{
  gint64 count = hr_shape_get_count (&self->storage->values->shape);
  gsize bytes = hr_dtype_get_bits (self->dtype) / 8;
  g_autoptr (HrArray) values = NULL;
  g_autoptr (HrArray) indices = NULL;

  if (count == 0)
    return TRUE;
  values = hr_stored_load (self->storage->values, error);
  indices = values != NULL ? hr_stored_load (self->storage->indices, error) : NULL;
  if (indices == NULL)
    return FALSE;
  for (gint64 i = 0; i < count; i++)
    {
      gint64 position =
          find_position (&self->shape, indices, i, hr_shape_get_count (&indices->shape) / count);

      if (position < 0)
        return hr_fail (error, HR_ERROR_INVALID,
                        _ ("The sparse tensor “%s” has an index that is out of range"), self->name);
      if (bytes > 0)
        memcpy (data + position * bytes, (const guint8 *) values->data + i * bytes, bytes);
      else
        hr_scalar_set_real (self->dtype, data, position,
                            hr_scalar_get_real (self->dtype, values->data, i));
    }
  return TRUE;
}

/* For a tensor that is absent or in a side file. */
static HrBlob *
open_outside (const HrStored *self, GError **error)
{
  if (self->storage->kind == STORAGE_SIDE_FILE)
    return hr_side_file_open (self->storage->side_file, self->storage->span.end, error);
  hr_fail (error, HR_ERROR_MISSING_WEIGHTS, _ ("The file holds no data for the tensor “%s”"),
           self->name);
  return NULL;
}

/* @blob is the side file, for a tensor in one. */
static gboolean
load_data (const HrStored *self, const HrBlob *blob, guint8 *data, GError **error)
{
  const HrStorage *storage = self->storage;
  g_autoptr (HrWireReader) wire = NULL;

  if (blob != NULL)
    return hr_blob_read (blob, storage->span.start, data, get_bytes (self), error);
  if (storage->kind == STORAGE_SPARSE)
    return load_sparse (self, data, error);
  if (storage->kind == STORAGE_KEPT)
    {
      memcpy (data, storage->kept, get_bytes (self));
      return TRUE;
    }
  wire = hr_wire_reader_new (storage->blob);
  read_inline (self, wire, data);
  return hr_blob_check_unchanged (storage->blob, error) && hr_wire_reader_check (wire, error);
}

HrArray *
hr_stored_load (const HrStored *self, GError **error)
{
  g_autoptr (HrArray) array = NULL;
  g_autoptr (HrBlob) blob = NULL;

  if (hr_dtype_get_bits (self->dtype) == 0)
    {
      hr_fail (error, HR_ERROR_UNSUPPORTED,
               _ ("The tensor “%s” has the type %s, which Headroom cannot compute with"),
               self->name, hr_dtype_get_name (self->dtype));
      return NULL;
    }
  if (get_bytes (self) == 0)
    return hr_array_new (self->dtype, &self->shape, error);
  if (self->storage->kind == STORAGE_ABSENT || self->storage->kind == STORAGE_SIDE_FILE)
    {
      blob = open_outside (self, error);
      if (blob == NULL)
        return NULL;
    }

  array = hr_array_new (self->dtype, &self->shape, error);
  if (array == NULL || !load_data (self, blob, array->data, error))
    return NULL;
  /* Kernels rely on a bool being 0 or 1. */
  if (self->dtype == HR_BOOL)
    hr_scalar_convert (HR_U8, array->data, HR_BOOL, array->data, (gint64) array->size);
  return g_steal_pointer (&array);
}

gboolean
hr_model_check_weights (const HrModel *self, GError **error)
{
  /* Backwards, so that a short file is reported with the whole size that it should have. */
  for (guint i = self->outside->len; i-- > 0;)
    {
      g_autoptr (HrBlob) blob = open_outside (g_ptr_array_index (self->outside, i), error);

      if (blob == NULL)
        return FALSE;
    }
  return TRUE;
}

gboolean
hr_stored_is_raw (const HrStored *self)
{
  return hr_dtype_get_bits (self->dtype) >= 8 && self->dtype != HR_BOOL &&
         (self->storage->kind == STORAGE_RAW || self->storage->kind == STORAGE_SIDE_FILE);
}

HrBlob *
hr_stored_open (const HrStored *self, guint64 *start, GError **error)
{
  *start = self->storage->span.start;
  return self->storage->kind == STORAGE_RAW ? hr_blob_ref (self->storage->blob)
                                            : open_outside (self, error);
}

HrArray *
hr_stored_load_part (const HrStored *self, const gint64 *start, const HrShape *shape,
                     GError **error)
{
  guint64 offset;
  g_autoptr (HrBlob) blob = hr_stored_open (self, &offset, error);
  g_autoptr (HrArray) array = blob != NULL ? hr_array_new (self->dtype, shape, error) : NULL;
  gint64 element_bytes = hr_dtype_get_bits (self->dtype) / 8;
  int inner = shape->rank - 1; /* a read covers this axis and all after it */
  gsize run_bytes;
  HrView whole;

  if (array == NULL)
    return NULL;
  hr_view_init (&whole, NULL, 0, self->dtype, &self->shape);
  while (inner > 0 && shape->dims[inner] == self->shape.dims[inner])
    inner--;
  run_bytes = shape->dims[inner] * whole.strides[inner] * element_bytes;
  for (gint64 run = 0; run * run_bytes < array->size; run++)
    {
      gint64 first = start[inner] * whole.strides[inner];

      for (gint64 axis = inner - 1, rest = run; axis >= 0; rest /= shape->dims[axis--])
        first += (start[axis] + rest % shape->dims[axis]) * whole.strides[axis];
      if (!hr_blob_read (blob, offset + first * element_bytes,
                         (guint8 *) array->data + run * run_bytes, run_bytes, error))
        return NULL;
    }
  return hr_blob_check_unchanged (blob, error) ? g_steal_pointer (&array) : NULL;
}
