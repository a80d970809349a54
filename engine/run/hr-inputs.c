#include "engine/run/hr-inputs.h"

#include "engine/base/hr-error.h"
#include "engine/onnx/hr-tensor-file.h"
#include "engine/train/hr-loss.h"

#include <errno.h>
#include <unistd.h>

static char *
find_input_file (const char *folder, guint index, const char *name, GError **error)
{
  g_autofree char *as_named = g_strconcat (name, ".npy", NULL);
  g_autofree char *flattened = g_strdelimit (g_strdup (as_named), "/\\:", '_');
  g_autofree char *proto = g_strdup_printf ("input_%u.pb", index);
  g_autofree char *numbered = g_strdup_printf ("input_%u.npy", index);
  const char *candidates[] = { proto, strchr (name, '/') == NULL ? as_named : flattened, flattened,
                               numbered };

  for (gsize i = 0; i < G_N_ELEMENTS (candidates); i++)
    {
      g_autofree char *path = g_build_filename (folder, candidates[i], NULL);

      if (g_file_test (path, G_FILE_TEST_EXISTS))
        return g_steal_pointer (&path);
    }
  hr_fail (error, HR_ERROR_INVALID, _ ("“%s” has no file for the input “%s”: expected %s or %s"),
           folder, name, proto, candidates[1]);
  return NULL;
}

/* Cross-entropy's labels, which are no input of the model's own. */
static gboolean
read_labels (const char *folder, GHashTable *values, GError **error)
{
  g_autofree char *path = g_build_filename (folder, HR_LABELS_NAME ".npy", NULL);
  HrArray *array;

  if (g_hash_table_contains (values, HR_LABELS_NAME) || !g_file_test (path, G_FILE_TEST_EXISTS))
    return TRUE;
  array = hr_tensor_file_read (path, NULL, error);
  return array != NULL && g_hash_table_insert (values, g_strdup (HR_LABELS_NAME), array);
}

GHashTable *
hr_inputs_read (const HrModel *model, const char *folder, GError **error)
{
  const HrSourceGraph *source = hr_model_get_graph (model);
  g_autoptr (GHashTable) values =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) hr_array_unref);

  if (!g_file_test (folder, G_FILE_TEST_IS_DIR))
    {
      hr_fail (error, HR_ERROR_INVALID, _ ("Cannot read inputs from “%s”: it is not a folder"),
               folder);
      return NULL;
    }
  for (guint i = 0; i < source->n_inputs; i++)
    {
      const HrValueInfo *input = &source->inputs[i];
      g_autofree char *path = NULL;
      HrArray *array;

      if (input->dtype == HR_DTYPE_UNKNOWN)
        {
          hr_fail (error, HR_ERROR_UNSUPPORTED,
                   _ ("The input “%s” is a sequence, a map or an optional, and only tensors can be "
                      "given"),
                   input->name);
          return NULL;
        }
      path = find_input_file (folder, i, input->name, error);
      array = path != NULL ? hr_tensor_file_read (path, NULL, error) : NULL;
      if (array == NULL)
        return NULL;
      g_hash_table_insert (values, g_strdup (input->name), array);
      if (array->dtype != input->dtype)
        {
          hr_fail (error, HR_ERROR_INVALID, _ ("“%s” holds %s, but the input “%s” is %s"), path,
                   hr_dtype_get_name (array->dtype), input->name, hr_dtype_get_name (input->dtype));
          return NULL;
        }
    }
  return read_labels (folder, values, error) ? g_steal_pointer (&values) : NULL;
}

GPtrArray *
hr_inputs_collect (const HrGraph *graph, GHashTable *given, HrStandIns *stand_ins, GError **error)
{
  g_autoptr (GPtrArray) arrays = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_array_unref);
  guint count;
  const guint *inputs = hr_graph_get_inputs (graph, &count);

  for (guint i = 0; i < count; i++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, inputs[i]);
      HrArray *array = given != NULL ? g_hash_table_lookup (given, tensor->name) : NULL;

      array = array != NULL ? hr_array_ref (array) : hr_stand_ins_make (stand_ins, tensor, error);
      if (array == NULL)
        return NULL;
      g_ptr_array_add (arrays, array);
    }
  return g_steal_pointer (&arrays);
}

gboolean
hr_outputs_prepare_folder (const char *folder, GError **error)
{
  if (g_mkdir_with_parents (folder, 0777) == 0 && access (folder, W_OK) == 0)
    return TRUE;
  return hr_fail (error, HR_ERROR_INVALID, _ ("Cannot save outputs in “%s”: %s"), folder,
                  g_strerror (errno));
}

gboolean
hr_outputs_save (const char *folder, const HrGraph *graph, guint index, const HrArray *array,
                 GError **error)
{
  g_autofree char *path = hr_graph_get_training (graph) != NULL && index > 0
                              ? g_strdup_printf ("%s/gradient_%u.npy", folder, index - 1)
                              : g_strdup_printf ("%s/output_%u.npy", folder, index);

  return hr_tensor_file_write_npy (path, array, error);
}
