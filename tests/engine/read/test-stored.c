#include "engine/base/hr-error.h"
#include "engine/base/hr-file.h"
#include "engine/base/hr-scalar.h"
#include "engine/read/hr-read.h"
#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/read/onnx/hr-tensor-file.h"
#include "engine/read/onnx/hr-wire.h"
#include "tests/support/hr-test-graph.h"

#include <sys/stat.h>
#include <unistd.h>

/* A TensorProto named "w" with no data yet. */
static GByteArray *
start_vector (HrDtype dtype, gint64 length)
{
  GByteArray *tensor = g_byte_array_new ();

  hr_wire_put_int (tensor, HR_TENSOR_PROTO_DIMS, length);
  hr_wire_put_int (tensor, HR_TENSOR_PROTO_TYPE, dtype);
  hr_wire_put_string (tensor, HR_TENSOR_PROTO_NAME, "w");
  return tensor;
}

static void
put_external (GByteArray *tensor, const char *key, const char *value)
{
  GByteArray *entry = g_byte_array_new ();

  hr_wire_put_string (entry, HR_ENTRY_KEY, key);
  hr_wire_put_string (entry, HR_ENTRY_VALUE, value);
  hr_wire_put_message (tensor, HR_TENSOR_PROTO_EXTERNAL, entry);
}

/* Writes a model whose output is @tensor, which goes in the graph's field @number, and opens it. */
static HrModel *
open_holder (const char *relative, guint32 number, GByteArray *tensor, GError **error)
{
  g_autofree char *path = hr_test_temp_path (relative);
  g_autoptr (GByteArray) model = g_byte_array_new ();
  GByteArray *graph = g_byte_array_new ();

  hr_wire_put_message (graph, number, tensor);
  hr_wire_put_string (graph, HR_GRAPH_OUTPUT, "\x0a\1w");
  hr_wire_put_message (model, HR_MODEL_GRAPH, graph);
  g_assert_true (hr_file_write (path, model->data, model->len, NULL));
  return hr_model_read (path, error);
}

/* Its weight is two bytes at offset 1. */
static HrModel *
open_external (const char *relative, const char *location, GError **error)
{
  GByteArray *tensor = start_vector (HR_U8, 2);

  put_external (tensor, "location", location);
  put_external (tensor, "offset", "1");
  hr_wire_put_int (tensor, HR_TENSOR_PROTO_LOCATION, 1);
  return open_holder (relative, HR_GRAPH_INITIALIZER, tensor, error);
}

static void
write_text (const char *relative, const char *text)
{
  g_autofree char *path = hr_test_temp_path (relative);

  g_assert_true (hr_file_write (path, text, strlen (text), NULL));
}

static void
make_link (const char *relative, const char *target)
{
  g_autofree char *path = hr_test_temp_path (relative);

  g_assert_no_errno (symlink (target, path));
}

/* Frees @model. */
static void
assert_weight (HrModel *model, double first, double last)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (HrArray) array = NULL;

  g_assert_nonnull (model);
  g_assert_true (hr_model_check_weights (model, NULL));
  array = hr_stored_load (hr_model_get_graph (model)->initializers, &error);
  g_assert_no_error (error);
  g_assert_cmpfloat (hr_scalar_get_real (array->dtype, array->data, 0), ==, first);
  g_assert_cmpfloat (
      hr_scalar_get_real (array->dtype, array->data, hr_shape_get_count (&array->shape) - 1), ==,
      last);
  hr_model_unref (model);
}

/* Frees @model. */
static void
assert_load_fails (HrModel *model, HrError code, const char *words)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (hr_stored_load (hr_model_get_graph (model)->initializers, &error));
  g_assert_error (error, HR_ERROR, (int) code);
  g_assert_nonnull (strstr (error->message, words));
  g_assert_cmpint (hr_model_check_weights (model, NULL), ==, code != HR_ERROR_MISSING_WEIGHTS);
  hr_model_unref (model);
}

static void
test_numbers_in_typed_fields (void)
{
  static const struct
  {
    HrDtype dtype;
    guint32 field;
    gint64 length, n_numbers, number;
    double first, last;
  } cases[] = {
    { HR_I8, HR_TENSOR_PROTO_INT32S, 2, 2, -5, -5, -5 },
    { HR_BOOL, HR_TENSOR_PROTO_INT32S, 1, 1, 7, 1, 1 },
    { HR_BF16, HR_TENSOR_PROTO_INT32S, 2, 2, 0x4040, 3, 3 },
    { HR_I4, HR_TENSOR_PROTO_INT32S, 4, 2, 0xe1, 1, -2 },
    { HR_U32, HR_TENSOR_PROTO_UINT64S, 1, 1, 4000000000, 4e9, 4e9 },
    { HR_I64, HR_TENSOR_PROTO_INT64S, 5000, 5000, -1, -1, -1 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      GByteArray *tensor = start_vector (cases[i].dtype, cases[i].length);

      for (gint64 j = 0; j < cases[i].n_numbers; j++)
        hr_wire_put_int (tensor, cases[i].field, cases[i].number);
      assert_weight (open_holder ("typed", HR_GRAPH_INITIALIZER, tensor, NULL), cases[i].first,
                     cases[i].last);
    }
}

static void
test_data_must_fit_the_shape (void)
{
  static const gint64 lengths[] = { 1, 3, (gint64) 1 << 40 };

  for (guint i = 0; i < 2 * G_N_ELEMENTS (lengths); i++)
    {
      g_autoptr (GError) error = NULL;
      GByteArray *tensor = start_vector (HR_F32, lengths[i / 2]);

      hr_wire_put_bytes (tensor, i % 2 ? HR_TENSOR_PROTO_RAW : HR_TENSOR_PROTO_FLOATS,
                         (float[]){ 1, 2 }, 8);
      g_assert_null (open_holder ("misfit", HR_GRAPH_INITIALIZER, tensor, &error));
      g_assert_nonnull (strstr (error->message, "“w” does not match"));
    }
}

static HrModel *
open_sparse (gint64 position)
{
  GByteArray *sparse = g_byte_array_new ();
  GByteArray *values = start_vector (HR_F32, 1);
  GByteArray *indices = start_vector (HR_I64, 1);

  hr_wire_put_float (values, HR_TENSOR_PROTO_FLOATS, 2.5F);
  hr_wire_put_int (indices, HR_TENSOR_PROTO_INT64S, position);
  hr_wire_put_message (sparse, HR_SPARSE_VALUES, values);
  hr_wire_put_message (sparse, HR_SPARSE_INDICES, indices);
  hr_wire_put_int (sparse, HR_SPARSE_DIMS, 2);
  hr_wire_put_int (sparse, HR_SPARSE_DIMS, 3);
  return open_holder ("sparse", HR_GRAPH_SPARSE_INITIALIZER, sparse, NULL);
}

static void
test_sparse_loads_as_dense (void)
{
  assert_weight (open_sparse (5), 0, 2.5);
  assert_load_fails (open_sparse (6), HR_ERROR_INVALID, "out of range");
}

static void
test_missing_weights_are_explained (void)
{
  write_text ("missing/short", "ab");
  write_text ("missing/pointer", "version https://git-lfs.github.com/spec/v1\n");
  assert_load_fails (open_external ("missing/model", "absent.bin", NULL), HR_ERROR_MISSING_WEIGHTS,
                     "absent.bin");
  assert_load_fails (open_external ("missing/model", "short", NULL), HR_ERROR_MISSING_WEIGHTS,
                     "truncated");
  assert_load_fails (open_external ("missing/model", "pointer", NULL), HR_ERROR_MISSING_WEIGHTS,
                     "LFS");
  assert_load_fails (
      open_holder ("missing/model", HR_GRAPH_INITIALIZER, start_vector (HR_F32, 4), NULL),
      HR_ERROR_MISSING_WEIGHTS, "no data");
}

static void
test_download_cache_of_links (void)
{
  write_text ("cache/blobs/2", "abc");
  make_link ("cache/snapshot/model", "../blobs/1");
  make_link ("cache/snapshot/weights", "../blobs/2");
  assert_weight (open_external ("cache/snapshot/model", "weights", NULL), 'b', 'c');
  /* Beside the link's target alone. */
  assert_weight (open_external ("cache/snapshot/model", "2", NULL), 'b', 'c');
}

static void
test_data_outside_the_folder_is_refused (void)
{
  g_autofree char *absolute = hr_test_temp_path ("inside-not/data");
  const char *locations[] = { absolute, "../inside-not/data", "sub\\..\\..\\absent", "C:\\data",
                              "link",   "folder/data" };
  g_autoptr (HrModel) model = open_external ("inside/model", "late", NULL);
  g_autoptr (GError) late_error = NULL;

  write_text ("inside-not/data", "abc");
  make_link ("inside/link", absolute);
  make_link ("inside/folder", "../inside-not");
  for (guint i = 0; i < G_N_ELEMENTS (locations); i++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_null (open_external ("inside/other", locations[i], &error));
      g_assert_nonnull (strstr (error->message, "outside the model’s folder"));
    }

  make_link ("inside/late", absolute);
  g_assert_null (hr_stored_load (hr_model_get_graph (model)->initializers, &late_error));
  g_assert_nonnull (strstr (late_error->message, "outside the model’s folder"));
}

static void
test_pipe_does_not_hang (void)
{
  g_autofree char *path = hr_test_temp_path ("pipe");
  g_autoptr (GError) error = NULL;

  g_assert_no_errno (mkfifo (path, 0600));
  g_assert_null (hr_model_read (path, &error));
  g_assert_nonnull (strstr (error->message, "not a regular file"));
}

static void
test_file_cut_after_opening (void)
{
  g_autoptr (GBytes) bytes = hr_test_model_bytes ("w: weight f32[100, 100]; y = Reshape(w, [-1])");
  g_autofree char *path = hr_test_temp_file ("cut", bytes);
  HrModel *model = hr_model_read (path, NULL);
  g_autoptr (HrArray) small = NULL;

  g_assert_no_errno (truncate (path, 10));
  small = hr_stored_load (&hr_model_get_graph (model)->initializers[1], NULL);
  g_assert_cmpint (*(gint64 *) small->data, ==, -1);
  assert_load_fails (model, HR_ERROR_INVALID, "changed on disk");
}

static HrArray *
read_npy (const char *header, const char *data, gsize size, GError **error)
{
  g_autoptr (GString) file = g_string_new_len ("\x93NUMPY\1\0", 8);
  g_autoptr (GBytes) bytes = NULL;

  g_string_append_len (file, (char[]){ (char) strlen (header), 0 }, 2);
  g_string_append_len (g_string_append (file, header), data, (gssize) size);
  bytes = g_bytes_new (file->str, file->len);
  return hr_tensor_file_read_bytes (bytes, NULL, error);
}

static void
test_npy_in_any_order (void)
{
  static const char header[] = "{'shape': (2, 3), 'fortran_order': True, 'descr': '>i2'}\n";
  g_autoptr (HrArray) array = read_npy (header, "\0\1\0\4\0\2\0\5\0\3\0\6", 12, NULL);
  g_autoptr (GError) short_error = NULL;
  g_autoptr (GError) type_error = NULL;

  g_assert_cmpmem (array->data, array->size, ((gint16[]){ 1, 2, 3, 4, 5, 6 }), 12);
  g_assert_null (read_npy (header, "\0\1", 2, &short_error));
  g_assert_nonnull (strstr (short_error->message, "truncated"));
  g_assert_null (read_npy ("{'descr': '|O', 'shape': ()}", "", 0, &type_error));
  g_assert_error (type_error, HR_ERROR, HR_ERROR_UNSUPPORTED);
}

static void
test_npy_widens_what_numpy_lacks (void)
{
  g_autofree char *path = hr_test_temp_path ("wide.npy");
  g_autoptr (HrArray) array = hr_array_new (HR_BF16, &(HrShape){ 1, { 5000 } }, NULL);
  g_autoptr (HrArray) again = NULL;

  hr_scalar_set_real (HR_BF16, array->data, 4999, -1.5);
  g_assert_true (hr_tensor_file_write_npy (path, array, NULL));
  again = hr_tensor_file_read (path, NULL, NULL);
  g_assert_cmpint (again->dtype, ==, HR_F32);
  g_assert_true (hr_shape_equal (&again->shape, &array->shape));
  g_assert_cmpfloat (((float *) again->data)[4999], ==, -1.5);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/stored/numbers-in-typed-fields", test_numbers_in_typed_fields);
  g_test_add_func ("/stored/data-must-fit-the-shape", test_data_must_fit_the_shape);
  g_test_add_func ("/stored/sparse-loads-as-dense", test_sparse_loads_as_dense);
  g_test_add_func ("/stored/missing-weights-are-explained", test_missing_weights_are_explained);
  g_test_add_func ("/stored/download-cache-of-links", test_download_cache_of_links);
  g_test_add_func ("/stored/data-outside-the-folder-is-refused",
                   test_data_outside_the_folder_is_refused);
  g_test_add_func ("/stored/pipe-does-not-hang", test_pipe_does_not_hang);
  g_test_add_func ("/stored/file-cut-after-opening", test_file_cut_after_opening);
  g_test_add_func ("/stored/npy-in-any-order", test_npy_in_any_order);
  g_test_add_func ("/stored/npy-widens-what-numpy-lacks", test_npy_widens_what_numpy_lacks);
  return g_test_run ();
}
