#include "engine/read/onnx/hr-tensor-file.h"

#include "engine/base/hr-file.h"
#include "engine/base/hr-scalar.h"
#include "engine/read/onnx/hr-parser.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPY_MAGIC_BYTES 6
#define NPY_ALIGNMENT 64
#define NPY_MAX_HEADER_BYTES 65535
/* Elements widened at a time. It is a whole number of bytes for every type. */
#define WIDEN_COUNT 4096

static const char *const npy_codes[HR_N_DTYPES] = {
  [HR_BOOL] = "b1", [HR_U8] = "u1",  [HR_I8] = "i1",  [HR_U16] = "u2",   [HR_I16] = "i2",
  [HR_U32] = "u4",  [HR_I32] = "i4", [HR_U64] = "u8", [HR_I64] = "i8",   [HR_F16] = "f2",
  [HR_F32] = "f4",  [HR_F64] = "f8", [HR_C64] = "c8", [HR_C128] = "c16",
};

typedef struct
{
  HrDtype dtype;
  HrShape shape;
  gboolean big_endian, column_major;
  guint64 data_offset;
} NpyHeader;

static gboolean
fail_header (GError **error)
{
  return hr_fail (error, HR_ERROR_INVALID, _ ("The .npy file’s header is damaged or truncated"));
}

/* The header is a Python dictionary. Gives the text from @key's value on, or "". */
static const char *
find_value (const char *header, const char *key)
{
  const char *found = strstr (header, key);

  if (found == NULL)
    return "";
  found += strlen (key);
  found += *found == '\'' || *found == '"';
  return found + strspn (found, ": ");
}

static gboolean
parse_type (const char *text, NpyHeader *header, GError **error)
{
  g_autofree char *name = NULL;
  const char *code;

  if (*text == '[')
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("The array holds records, not plain numbers"));
  if (*text != '\'' && *text != '"')
    return fail_header (error);
  name = g_utf8_make_valid (text + 1, (gssize) strcspn (text + 1, "'\""));
  code = name + strspn (name, "<>|=");
  header->big_endian = *name == '>';
  for (guint dtype = 0; dtype < HR_N_DTYPES; dtype++)
    if (g_strcmp0 (npy_codes[dtype], code) == 0)
      {
        header->dtype = (HrDtype) dtype;
        return TRUE;
      }
  return hr_fail (
      error, HR_ERROR_UNSUPPORTED,
      _ ("The array has the NumPy type “%s”. Convert it to plain numbers with astype()."), name);
}

static gboolean
parse_shape (const char *text, HrShape *shape, GError **error)
{
  char *end;

  if (*text != '(')
    return fail_header (error);
  for (text += 1 + strspn (text + 1, " "); g_ascii_isdigit (*text);
       text = end + strspn (end, "L, "))
    {
      if (shape->rank == HR_MAX_RANK)
        return hr_fail (error, HR_ERROR_LIMIT, _ ("The array has more axes than the limit of %d"),
                        HR_MAX_RANK);
      shape->dims[shape->rank++] = g_ascii_strtoll (text, &end, 10);
    }
  if (*text != ')')
    return fail_header (error);
  return hr_shape_is_valid (shape) ||
         hr_fail (error, HR_ERROR_LIMIT, _ ("The array has more elements than the limit of %lld"),
                  (long long) HR_MAX_ELEMENTS);
}

static gboolean
read_npy_header (const HrBlob *blob, NpyHeader *header, GError **error)
{
  guint8 version[2];
  guint32 length = 0;
  gsize length_bytes;
  g_autofree char *text = NULL;

  if (!hr_blob_read (blob, NPY_MAGIC_BYTES, version, sizeof version, NULL) || version[0] < 1 ||
      version[0] > 3)
    return fail_header (error);
  length_bytes = version[0] == 1 ? 2 : 4;
  if (!hr_blob_read (blob, NPY_MAGIC_BYTES + sizeof version, &length, length_bytes, NULL) ||
      length > NPY_MAX_HEADER_BYTES)
    return fail_header (error);
  text = g_malloc0 (length + 1);
  header->data_offset = NPY_MAGIC_BYTES + sizeof version + length_bytes + length;
  if (!hr_blob_read (blob, header->data_offset - length, text, length, NULL))
    return fail_header (error);
  header->column_major = g_str_has_prefix (find_value (text, "fortran_order"), "True");
  return parse_type (find_value (text, "descr"), header, error) &&
         parse_shape (find_value (text, "shape"), &header->shape, error);
}

static void
swap_bytes (HrArray *array)
{
  gboolean is_complex = array->dtype == HR_C64 || array->dtype == HR_C128;
  gsize width = hr_dtype_get_bits (array->dtype) / (is_complex ? 16 : 8);
  guint8 *data = array->data;

  for (gsize start = 0; start < array->size; start += width)
    for (gsize low = start, high = start + width - 1; low < high; low++, high--)
      {
        guint8 byte = data[low];

        data[low] = data[high];
        data[high] = byte;
      }
}

static HrArray *
make_row_major (const HrArray *array, GError **error)
{
  HrArray *result = hr_array_new (array->dtype, &array->shape, error);
  gsize width = hr_dtype_get_bits (array->dtype) / 8;

  for (gsize from = 0; result != NULL && from < array->size / width; from++)
    {
      gsize rest = from, to = 0;

      for (int axis = 0; axis < array->shape.rank; axis++)
        {
          to = to * array->shape.dims[axis] + rest % array->shape.dims[axis];
          rest /= array->shape.dims[axis];
        }
      memcpy ((guint8 *) result->data + to * width, (const guint8 *) array->data + from * width,
              width);
    }
  return result;
}

static HrArray *
read_npy (const HrBlob *blob, GError **error)
{
  NpyHeader header = { 0 };
  g_autoptr (HrArray) array = NULL;

  if (!read_npy_header (blob, &header, error))
    return NULL;
  if (hr_dtype_get_bytes (header.dtype, hr_shape_get_count (&header.shape)) >
      hr_blob_get_size (blob) - header.data_offset)
    {
      hr_fail (error, HR_ERROR_INVALID, _ ("The file is truncated"));
      return NULL;
    }
  array = hr_array_new (header.dtype, &header.shape, error);
  if (array == NULL || !hr_blob_read (blob, header.data_offset, array->data, array->size, error))
    return NULL;
  if (header.big_endian)
    swap_bytes (array);
  if (header.dtype == HR_BOOL)
    hr_scalar_convert (HR_U8, array->data, HR_BOOL, array->data, (gint64) array->size);
  return header.column_major ? make_row_major (array, error) : g_steal_pointer (&array);
}

static HrArray *
read_proto (HrBlob *blob, const char *path, char **name, GError **error)
{
  g_autoptr (HrModel) holder = hr_model_new (blob, path);
  g_auto (HrParser) parser = { 0 };
  HrStored stored;
  HrArray *array;

  hr_parser_init (&parser, holder);
  hr_parser_read_tensor (&parser, hr_wire_reader_get_span (parser.wire), &stored);
  if (stored.dtype == HR_DTYPE_UNKNOWN)
    {
      hr_fail (error, HR_ERROR_INVALID,
               _ ("This is neither a NumPy .npy file nor a whole ONNX tensor"));
      return NULL;
    }
  array = hr_wire_reader_check (parser.wire, error) ? hr_stored_load (&stored, error) : NULL;
  if (array != NULL && name != NULL)
    *name = g_strdup (stored.name);
  return array;
}

static HrArray *
read_blob (HrBlob *blob, const char *path, char **name, GError **error)
{
  char magic[NPY_MAGIC_BYTES];
  HrArray *array;

  if (!hr_blob_read (blob, 0, magic, sizeof magic, NULL) ||
      memcmp (magic, NPY_MAGIC, sizeof magic) != 0)
    return read_proto (blob, path, name, error);
  array = read_npy (blob, error);
  if (array != NULL && name != NULL)
    *name = g_strdup ("");
  return array;
}

HrArray *
hr_tensor_file_read (const char *path, char **name, GError **error)
{
  g_autoptr (HrBlob) blob = hr_blob_open (path, error);
  g_autofree char *absolute = g_canonicalize_filename (path, NULL);
  g_autofree char *display_name = g_filename_display_name (path);
  HrArray *array = blob != NULL ? read_blob (blob, absolute, name, error) : NULL;

  if (blob != NULL && array == NULL)
    g_prefix_error (error, _ ("Cannot open “%s”: "), display_name);
  return array;
}

HrArray *
hr_tensor_file_read_bytes (GBytes *bytes, char **name, GError **error)
{
  g_autoptr (HrBlob) blob = hr_blob_new_for_bytes (bytes);

  return read_blob (blob, NULL, name, error);
}

static gboolean
write_npy_header (HrFileWriter *writer, HrDtype dtype, const HrShape *shape, GError **error)
{
  static const char preamble[] = NPY_MAGIC "\1\0";
  g_autoptr (GString) text = g_string_new (NULL);
  guint16 length;

  g_string_printf (text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   hr_dtype_get_bits (dtype) == 8 ? '|' : '<', npy_codes[dtype]);
  for (int i = 0; i < shape->rank; i++)
    g_string_append_printf (text, "%s%" G_GINT64_FORMAT, i > 0 ? ", " : "", shape->dims[i]);
  g_string_append (text, shape->rank == 1 ? ",), }" : "), }");
  while ((sizeof preamble - 1 + sizeof length + text->len + 1) % NPY_ALIGNMENT != 0)
    g_string_append_c (text, ' ');
  g_string_append_c (text, '\n');
  length = (guint16) text->len;
  return hr_file_writer_write (writer, preamble, sizeof preamble - 1, error) &&
         hr_file_writer_write (writer, &length, sizeof length, error) &&
         hr_file_writer_write (writer, text->str, text->len, error);
}

static gboolean
write_npy_data (HrFileWriter *writer, HrDtype dtype, const HrArray *array, GError **error)
{
  gint64 count = hr_shape_get_count (&array->shape);
  float block[WIDEN_COUNT];

  if (dtype == array->dtype)
    return hr_file_writer_write (writer, array->data, array->size, error);
  for (gint64 start = 0; start < count; start += WIDEN_COUNT)
    {
      gint64 size = MIN (count - start, WIDEN_COUNT);

      hr_scalar_convert (array->dtype,
                         (const guint8 *) array->data + hr_dtype_get_bytes (array->dtype, start),
                         dtype, block, size);
      if (!hr_file_writer_write (writer, block, hr_dtype_get_bytes (dtype, size), error))
        return FALSE;
    }
  return TRUE;
}

gboolean
hr_tensor_file_write_npy (const char *path, const HrArray *array, GError **error)
{
  g_autoptr (HrFileWriter) writer = hr_file_writer_new (path, error);
  HrDtype dtype = array->dtype;

  if (npy_codes[dtype] == NULL && hr_dtype_is_float (dtype))
    dtype = HR_F32;
  else if (npy_codes[dtype] == NULL)
    dtype = hr_dtype_is_signed (dtype) ? HR_I8 : HR_U8;
  return writer != NULL && write_npy_header (writer, dtype, &array->shape, error) &&
         write_npy_data (writer, dtype, array, error) && hr_file_writer_commit (writer, error);
}

GByteArray *
hr_tensor_proto_encode (const char *name, const HrArray *array)
{
  GByteArray *message = g_byte_array_new ();

  for (int i = 0; i < array->shape.rank; i++)
    hr_wire_put_int (message, HR_TENSOR_PROTO_DIMS, array->shape.dims[i]);
  hr_wire_put_int (message, HR_TENSOR_PROTO_TYPE, array->dtype);
  hr_wire_put_string (message, HR_TENSOR_PROTO_NAME, name);
  hr_wire_put_bytes (message, HR_TENSOR_PROTO_RAW, array->data, array->size);
  return message;
}
