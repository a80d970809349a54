#include "engine/base/hr-error.h"
#include "engine/search/hr-devices.h"
#include "engine/write/hr-export-private.h"

HrExportFormat
hr_export_format_from_path (const char *path)
{
  static const char *const endings[] = {
    [HR_EXPORT_ONNX] = ".onnx",        [HR_EXPORT_PYTORCH] = ".py", [HR_EXPORT_CSV] = ".csv",
    [HR_EXPORT_TRACE] = ".trace.json", [HR_EXPORT_SVG] = ".svg",    [HR_EXPORT_PDF] = ".pdf",
    [HR_EXPORT_PNG] = ".png"
  };
  g_autofree char *base = g_path_get_basename (path), *name = g_ascii_strdown (base, -1);

  for (gsize format = HR_EXPORT_ONNX; format < G_N_ELEMENTS (endings); format++)
    if (g_str_has_suffix (name, endings[format]))
      return (HrExportFormat) format;
  return g_str_equal (name, "trace.json") ? HR_EXPORT_TRACE : HR_EXPORT_UNKNOWN;
}

HrExportResult *
hr_export_result_new (void)
{
  HrExportResult *self = g_new0 (HrExportResult, 1);

  self->files = g_ptr_array_new_with_free_func (g_free);
  self->notes = g_ptr_array_new_with_free_func (g_free);
  return self;
}

void
hr_export_result_free (HrExportResult *self)
{
  g_clear_pointer (&self->plan, hr_plan_free);
  g_ptr_array_unref (self->files);
  g_ptr_array_unref (self->notes);
  g_free (self);
}

static gboolean
export_timeline (const HrExportJob *job, HrExportFormat format, GError **error)
{
  g_autoptr (HrProgram) program =
      hr_program_new (job->graph, job->plan, &job->options->program, error);
  g_autofree char *text = NULL;

  if (program == NULL)
    return FALSE;
  hr_program_get_loops (program, &job->result->n_regions);
  text = format == HR_EXPORT_CSV ? hr_timeline_to_csv (program)
                                 : hr_timeline_to_trace (program, job->plan);
  return !hr_progress_is_cancelled (job->progress, error) &&
         hr_export_write_text (hr_graph_get_model (job->graph), job->path, text, error);
}

/* Regions may have been left out or enlarged, so the plan's own figures do not hold. */
static gboolean
weigh_written (const HrExportJob *job, GError **error)
{
  HrExportResult *result = job->result;
  g_autoptr (HrPlan) plan = hr_plan_dup (job->plan);
  g_autoptr (HrGraph) graph = hr_shard (job->graph, &plan->sharding, error);
  g_autoptr (GPtrArray) programs = NULL;

  g_array_set_size (plan->regions, 0);
  for (guint i = 0; i < result->plan->regions->len; i++)
    {
      hr_plan_add_region (plan, hr_plan_get_region (result->plan, i));
      hr_plan_get_region (plan, i)->lanes = 1;
    }
  if (result->n_regions == 0)
    g_ptr_array_set_size (plan->rebuilt, 0);
  if (graph == NULL ||
      (programs = hr_devices_build_programs (graph, plan, &job->options->program, error)) == NULL)
    return FALSE;
  for (guint i = 0; i < programs->len; i++)
    {
      result->arena_bytes =
          MAX (result->arena_bytes, hr_program_get_arena_bytes (programs->pdata[i]));
      result->total_bytes =
          MAX (result->total_bytes, hr_program_get_total_bytes (programs->pdata[i]));
    }
  return TRUE;
}

static gboolean
export_whole (const HrExportJob *given, gboolean (*write) (const HrExportJob *, GError **),
              GError **error)
{
  g_autoptr (HrSharding) sharding = NULL;
  HrExportJob job = *given;

  job.graph = hr_graph_get_whole (job.graph);
  if (hr_shard_plan_is_enabled (&job.plan->sharding) &&
      (job.sharding = sharding = hr_sharding_new (job.graph, &job.plan->sharding, error)) == NULL)
    return FALSE;
  if (sharding != NULL && hr_sharding_is_uneven (sharding))
    g_ptr_array_add (job.result->notes,
                     g_strdup (_ ("The format gives only the number of shards, so the runtime will "
                                  "choose the uneven sizes itself.")));
  return write (&job, error) && weigh_written (&job, error);
}

static gboolean
export_as (const HrExportJob *job, HrExportFormat format, GError **error)
{
  switch (format)
    {
    case HR_EXPORT_ONNX:
      if (job->plan->training.enabled)
        return hr_fail (error, HR_ERROR_UNSUPPORTED,
                        _ ("An ONNX model has no backward pass; export a plan for training as a "
                           "PyTorch module (.py)"));
      return export_whole (job, hr_export_onnx, error);

    case HR_EXPORT_PYTORCH:
      return export_whole (job, hr_export_pytorch, error);
    case HR_EXPORT_CSV:
    case HR_EXPORT_TRACE:
      return export_timeline (job, format, error);
    default:
      return hr_fail (error, HR_ERROR_INVALID,
                      _ ("The name “%s” must end in .onnx, .py, .csv or .trace.json"), job->path);
    }
}

HrExportResult *
hr_export (HrGraph *graph, const HrPlan *plan, const char *path, const HrExportOptions *options,
           const HrProgress *progress, GError **error)
{
  g_autoptr (HrPlan) complete = hr_plan_dup_with_dims (plan, graph);
  g_autoptr (HrExportResult) result = hr_export_result_new ();
  HrExportOptions defaults = { 0 };
  HrExportJob job = {
    graph, complete, path, options != NULL ? options : &defaults, progress, result
  };

  g_ptr_array_add (result->files, g_strdup (path));
  if (!hr_export_check_target (hr_graph_get_model (graph), path, error) ||
      !export_as (&job, hr_export_format_from_path (path), error))
    return NULL;
  return g_steal_pointer (&result);
}
