#include "engine/run/hr-inputs.h"

#include "engine/base/hr-error.h"
#include "engine/bind/hr-weight-inputs.h"
#include "engine/read/onnx/hr-tensor-file.h"
#include "engine/run/hr-launcher.h"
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

static HrArray *
read_input (const char *folder, const HrSourceGraph *source, guint index, GError **error)
{
  const HrValueInfo *input = &source->inputs[index];
  g_autofree char *path = NULL;
  g_autoptr (HrArray) array = NULL;

  if (input->dtype == HR_DTYPE_UNKNOWN)
    hr_fail (error, HR_ERROR_UNSUPPORTED,
             _ ("The input “%s” is a sequence, a map or an optional, and only tensors can be "
                "given"),
             input->name);
  else if ((path = find_input_file (folder, index, input->name, error)) != NULL)
    array = hr_tensor_file_read (path, NULL, error);
  if (array == NULL || array->dtype == input->dtype)
    return g_steal_pointer (&array);
  hr_fail (error, HR_ERROR_INVALID, _ ("“%s” holds %s, but the input “%s” is %s"), path,
           hr_dtype_get_name (array->dtype), input->name, hr_dtype_get_name (input->dtype));
  return NULL;
}

static gboolean
has_file (const char *folder, const HrSourceGraph *source, guint index)
{
  g_autofree char *path = find_input_file (folder, index, source->inputs[index].name, NULL);

  return path != NULL;
}

/* Cross-entropy's labels, which are no input of the model's own. NULL if they are not given. */
static char *
find_labels (const char *folder)
{
  g_autofree char *path = g_build_filename (folder, HR_LABELS_NAME ".npy", NULL);

  return g_file_test (path, G_FILE_TEST_EXISTS) ? g_steal_pointer (&path) : NULL;
}

GHashTable *
hr_inputs_read (const HrModel *model, const HrPlan *plan, const char *folder,
                gboolean random_weights, GError **error)
{
  const HrSourceGraph *source = hr_model_get_graph (model);
  g_autoptr (GHashTable) values =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) hr_array_unref);
  g_autofree char *labels = find_labels (folder);
  g_autofree guint8 *marks = hr_model_mark_inputs (model, plan, error);
  HrArray *array;

  if (marks == NULL)
    return NULL;
  if (!g_file_test (folder, G_FILE_TEST_IS_DIR))
    {
      hr_fail (error, HR_ERROR_INVALID, _ ("Cannot read inputs from “%s”: it is not a folder"),
               folder);
      return NULL;
    }
  for (guint i = 0; i < source->n_inputs; i++)
    {
      if (marks[i] && random_weights && !has_file (folder, source, i))
        continue;
      if ((array = read_input (folder, source, i, error)) == NULL)
        return NULL;
      g_hash_table_insert (values, g_strdup (source->inputs[i].name), array);
    }
  if (labels == NULL || g_hash_table_contains (values, HR_LABELS_NAME))
    return g_steal_pointer (&values);
  if ((array = hr_tensor_file_read (labels, NULL, error)) == NULL)
    return NULL;
  g_hash_table_insert (values, g_strdup (HR_LABELS_NAME), array);
  return g_steal_pointer (&values);
}

HrArray *
hr_array_dup_part (HrArray *whole, const gint64 *start, const HrShape *shape, GError **error)
{
  HrView view = hr_array_get_view (whole);

  if (hr_shape_equal (shape, &whole->shape))
    return hr_array_ref (whole);
  for (int axis = 0; axis < shape->rank; axis++)
    hr_view_narrow (&view, axis, start[axis], shape->dims[axis]);
  return hr_view_dup_array (&view, NULL, error);
}

gboolean
hr_inputs_crop (GHashTable *values, const HrGraph *graph, GError **error)
{
  GHashTableIter iter;
  gpointer name, array;

  for (g_hash_table_iter_init (&iter, values); g_hash_table_iter_next (&iter, &name, &array);)
    {
      const HrTensor *tensor = hr_graph_find_tensor (graph, name);
      HrShape shape = ((HrArray *) array)->shape;
      HrArray *part;

      for (int axis = 0; tensor != NULL && axis < MIN (shape.rank, tensor->shape.rank); axis++)
        shape.dims[axis] = MIN (shape.dims[axis], tensor->shape.dims[axis]);
      if ((part = hr_array_dup_part (array, (gint64[HR_MAX_RANK]){ 0 }, &shape, error)) == NULL)
        return FALSE;
      g_hash_table_iter_replace (&iter, part);
    }
  return TRUE;
}

HrArray *
hr_inputs_load (const HrTensor *tensor, gpointer data, GError **error)
{
  const HrInputs *self = data;
  const HrSourceGraph *source = self->folder != NULL ? hr_model_get_graph (self->model) : NULL;
  HrArray *array = self->given != NULL ? g_hash_table_lookup (self->given, tensor->name) : NULL;
  g_autofree char *labels = NULL;

  if (tensor->stored != NULL)
    return self->random_weights ? hr_stand_ins_load_weight (tensor, self->stand_ins, error)
                                : hr_stored_load (tensor->stored, error);
  if (array != NULL)
    return hr_array_ref (array);
  for (guint i = 0; source != NULL && i < source->n_inputs; i++)
    if (g_str_equal (source->inputs[i].name, tensor->name))
      return tensor->is_marked && !has_file (self->folder, source, i)
                 ? hr_stand_ins_make (self->stand_ins, tensor, error)
                 : read_input (self->folder, source, i, error);
  labels = source != NULL ? find_labels (self->folder) : NULL;
  return labels != NULL ? hr_tensor_file_read (labels, NULL, error)
                        : hr_stand_ins_make (self->stand_ins, tensor, error);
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
