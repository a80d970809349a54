/* Saving a plan, and the care that every export takes of the model's own files. */
#include "engine/base/hr-error.h"
#include "engine/base/hr-file.h"
#include "engine/base/hr-stop.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/search/hr-regions.h"
#include "engine/write/hr-export-private.h"

/* Also true of a file that is not there yet. */
static gboolean
is_same_place (const char *a, const char *b)
{
  g_autofree char *folder_a = g_path_get_dirname (a), *folder_b = g_path_get_dirname (b);
  g_autofree char *name_a = g_path_get_basename (a), *name_b = g_path_get_basename (b);

  return hr_file_is_same (a, b) ||
         (g_str_equal (name_a, name_b) && hr_file_is_same (folder_a, folder_b));
}

gboolean
hr_export_check_target (const HrModel *model, const char *path, GError **error)
{
  if (hr_model_get_path (model) != NULL && is_same_place (path, hr_model_get_path (model)))
    return hr_fail (
        error, HR_ERROR_INVALID,
        _ ("“%s” is the source model itself, which is never replaced; choose another name"), path);
  for (const char *const *side_file = hr_model_get_side_files (model); *side_file != NULL;
       side_file++)
    if (is_same_place (path, *side_file))
      return hr_fail (error, HR_ERROR_INVALID,
                      _ ("“%s” holds the source model’s weights, which are never replaced; choose "
                         "another name"),
                      path);
  return TRUE;
}

gboolean
hr_export_refuse_side_file (const char *path, const char *side_path, GError **error)
{
  return hr_fail (
      error, HR_ERROR_INVALID,
      _ ("The weights of “%s” belong in “%s”, but that file is there already and is not "
         "what an earlier export of that name left; move it, or choose another name"),
      path, side_path);
}

gboolean
hr_export_write_bytes (const HrModel *model, const char *path, GBytes *bytes, GError **error)
{
  return hr_export_check_target (model, path, error) &&
         hr_file_write (path, g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes), error);
}

gboolean
hr_export_write_text (const HrModel *model, const char *path, const char *text, GError **error)
{
  return hr_export_check_target (model, path, error) &&
         hr_file_write (path, text, strlen (text), error);
}

static void
label_clear (gpointer data)
{
  HrRegionLabel *label = data;

  g_free (label->module);
  g_free (label->axis_name);
}

GArray *
hr_plan_label_regions (const HrPlan *plan, HrGraph *graph)
{
  GArray *labels = g_array_new (FALSE, FALSE, sizeof (HrRegionLabel));
  g_autoptr (HrAxisNamer) namer = hr_axis_namer_new (graph);

  g_array_set_clear_func (labels, label_clear);
  for (guint i = 0; i < plan->regions->len; i++)
    {
      HrRegionLabel label = { hr_region_dup_module (graph, hr_plan_get_region (plan, i)) };

      label.axis_name = hr_axis_namer_dup_name (namer, hr_plan_get_region (plan, i), &label.extent);
      g_array_append_val (labels, label);
    }
  return labels;
}

HrPlan *
hr_plan_dup_with_dims (const HrPlan *plan, const HrGraph *graph)
{
  HrPlan *copy = plan != NULL ? hr_plan_dup (plan) : hr_plan_new ();
  guint count;
  const HrDim *dims = hr_graph_get_dims (graph, &count);

  for (guint i = 0; i < count; i++)
    if (!dims[i].is_unknown)
      hr_plan_set_dim (copy, dims[i].name, dims[i].size);
  return copy;
}

gboolean
hr_export_plan (HrGraph *graph, const HrPlan *plan, const char *path, GError **error)
{
  g_autoptr (HrPlan) complete = hr_plan_dup_with_dims (plan, graph);
  g_autoptr (GArray) labels = hr_plan_label_regions (complete, graph);
  g_autofree char *real = realpath (path, NULL);
  g_autofree char *folder = g_path_get_dirname (real != NULL ? real : path);
  g_autofree char *text = hr_plan_to_text (complete, hr_graph_get_model (graph), folder,
                                           (const HrRegionLabel *) (gpointer) labels->data);

  return !hr_should_stop (error) &&
         hr_export_write_text (hr_graph_get_model (graph), path, text, error);
}
