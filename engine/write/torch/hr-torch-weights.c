#include "engine/write/torch/hr-torch-weights.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-json.h"
#include "engine/base/hr-scalar.h"
#include "engine/run/hr-stand-ins.h"
#include "engine/write/torch/hr-torch-writer.h"

/* It has to notice a change, not withstand a forgery, and is the fastest that GLib has. */
#define CHECKSUM G_CHECKSUM_MD5
#define BLOCK_BYTES (1 << 20)

typedef struct
{
  HrFileWriter *writer;
  GChecksum *checksum;
} Output;

static gboolean
put (Output *self, gconstpointer data, gsize size, GError **error)
{
  for (gsize done = 0; done < size; done += BLOCK_BYTES)
    g_checksum_update (self->checksum, (const guchar *) data + done,
                       (gssize) MIN (size - done, BLOCK_BYTES));
  return hr_file_writer_write (self->writer, data, size, error);
}

/* "F32", "BF16", "U8". */
static char *
name_dtype (HrDtype dtype)
{
  if (dtype == HR_BOOL || dtype == HR_BF16)
    return g_strdup (dtype == HR_BOOL ? "BOOL" : "BF16");
  return g_strdup_printf ("%c%u",
                          hr_dtype_is_float (dtype)    ? 'F'
                          : hr_dtype_is_signed (dtype) ? 'I'
                                                       : 'U',
                          hr_dtype_get_bits (dtype));
}

static int
compare_widths_falling (gconstpointer a, gconstpointer b)
{
  return (int) hr_dtype_get_bits (
             hr_torch_get_stored_dtype (((const HrTorchWeight *) b)->stored->dtype)) -
         (int) hr_dtype_get_bits (
             hr_torch_get_stored_dtype (((const HrTorchWeight *) a)->stored->dtype));
}

static gboolean
write_header (const GArray *weights, Output *file, GError **error)
{
  g_autoptr (json_t) header = json_pack ("{s:{s:s}}", "__metadata__", "format", "pt");
  g_autoptr (GString) text = g_string_new (NULL);
  guint64 offset = 0, size;

  for (guint i = 0; i < weights->len; i++)
    {
      const HrTorchWeight *weight = &g_array_index (weights, HrTorchWeight, i);
      HrDtype dtype = hr_torch_get_stored_dtype (weight->stored->dtype);
      g_autofree char *type = name_dtype (dtype);

      size = hr_dtype_get_bytes (dtype, hr_shape_get_count (&weight->stored->shape));
      json_object_set_new (header, weight->key,
                           json_pack ("{s:s, s:o, s:[o, o]}", "dtype", type, "shape",
                                      hr_json_shape (&weight->stored->shape), "data_offsets",
                                      hr_json_count (offset), hr_json_count (offset + size)));
      offset += size;
    }
  hr_json_append (text, header, JSON_COMPACT);
  while (text->len % sizeof size != 0)
    g_string_append_c (text, ' ');
  size = GUINT64_TO_LE (text->len);
  return put (file, &size, sizeof size, error) && put (file, text->str, text->len, error);
}

static gboolean
write_weight (const HrStored *stored, HrArray *array, Output *file, GError **error)
{
  HrDtype dtype = hr_torch_get_stored_dtype (stored->dtype);
  g_autoptr (HrArray) wide = NULL;

  if (dtype == stored->dtype)
    return put (file, array->data, array->size, error);
  if ((wide = hr_array_new (dtype, &stored->shape, error)) == NULL)
    return FALSE;
  hr_scalar_convert (array->dtype, array->data, dtype, wide->data,
                     hr_shape_get_count (&stored->shape));
  return put (file, wide->data, wide->size, error);
}

static gboolean
check_old_file (const HrExportJob *job, const char *path, const char *new_sum, GError **error)
{
  g_autoptr (GChecksum) checksum = g_checksum_new (CHECKSUM);
  g_autofree guchar *block = g_malloc (BLOCK_BYTES);
  g_autofree char *module = NULL;
  g_autoptr (HrBlob) old = NULL;

  if (!g_file_test (path, G_FILE_TEST_EXISTS))
    return TRUE;
  if ((old = hr_blob_open (path, error)) == NULL)
    return FALSE;
  for (guint64 done = 0; done < hr_blob_get_size (old); done += BLOCK_BYTES)
    {
      gsize size = MIN (hr_blob_get_size (old) - done, BLOCK_BYTES);

      if (hr_progress_is_cancelled (job->progress, error) ||
          !hr_blob_read (old, done, block, size, error))
        return FALSE;
      g_checksum_update (checksum, block, (gssize) size);
    }
  return g_str_equal (g_checksum_get_string (checksum), new_sum) ||
         (g_file_test (job->path, G_FILE_TEST_IS_REGULAR) &&
          g_file_get_contents (job->path, &module, NULL, NULL) &&
          strstr (module, g_checksum_get_string (checksum)) != NULL) ||
         hr_export_refuse_side_file (job->path, path, error);
}

/* The widest types come first, which keeps every tensor aligned. */
HrFileWriter *
hr_torch_write_weights (const HrExportJob *job, GArray *weights, char **checksum, GError **error)
{
  g_autofree char *path = g_strdup_printf ("%.*s" HR_WEIGHTS_SUFFIX,
                                           (int) (strlen (job->path) - strlen (".py")), job->path);
  g_autoptr (HrFileWriter) file =
      hr_export_check_target (hr_graph_get_model (job->graph), path, error)
          ? hr_file_writer_new (path, error)
          : NULL;
  g_autoptr (GChecksum) sum = g_checksum_new (CHECKSUM);
  g_autoptr (HrStandIns) stand_ins =
      job->options->random_weights ? hr_stand_ins_new (job->graph) : NULL;
  Output output = { file, sum };

  g_array_sort (weights, compare_widths_falling);
  if (file == NULL || !write_header (weights, &output, error))
    return NULL;
  for (guint i = 0; i < weights->len; i++)
    {
      const HrStored *stored = g_array_index (weights, HrTorchWeight, i).stored;
      const HrTensor *tensor =
          stand_ins != NULL ? hr_graph_find_tensor (job->graph, stored->name) : NULL;
      g_autoptr (HrArray) array = tensor != NULL && tensor->stored == stored
                                      ? hr_stand_ins_load_weight (tensor, stand_ins, error)
                                      : hr_stored_load (stored, error);

      hr_progress_report (job->progress, (double) i / weights->len, _ ("Writing the weights"));
      if (array == NULL || hr_progress_is_cancelled (job->progress, error) ||
          !write_weight (stored, array, &output, error))
        return NULL;
    }
  if (!check_old_file (job, path, g_checksum_get_string (sum), error))
    return NULL;
  *checksum = g_strdup (g_checksum_get_string (sum));
  g_ptr_array_add (job->result->files, g_steal_pointer (&path));
  return g_steal_pointer (&file);
}
