#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/base/hr-units.h"
#include "engine/bind/hr-bind.h"
#include "engine/search/hr-devices.h"
#include "engine/targets/hr-runtime.h"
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

HrRuntime
hr_export_get_runtime (HrExportFormat format)
{
  return format == HR_EXPORT_ONNX ? HR_RUNTIME_ONNXRUNTIME : HR_RUNTIME_PYTORCH;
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
  g_clear_pointer (&self->program, hr_program_unref);
  g_ptr_array_unref (self->files);
  g_ptr_array_unref (self->notes);
  g_free (self);
}

char *
hr_export_result_dup_forecast (const HrExportResult *self)
{
  g_autofree char *before = hr_format_bytes (self->baseline_arena_bytes),
                  *after = hr_format_bytes (self->arena_bytes),
                  *least = hr_format_bytes (self->unpatterned_bytes);
  GString *text;

  if (self->runtime == HR_RUNTIME_ENGINE)
    return NULL;
  text = g_string_new (NULL);
  g_string_printf (text,
                   _ ("In %s, expect %s beyond the weights without the plan, and %s with it."),
                   hr_runtime_get_title (self->runtime), before, after);
  if (self->unpatterned_bytes > 0)
    g_string_append_printf (g_string_append_c (text, ' '),
                            _ ("The session option enable_mem_pattern = False brings that to %s."),
                            least);
  return g_string_free (text, FALSE);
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

static GPtrArray *
build_programs (HrGraph *whole, const HrPlan *plan, const HrProgramOptions *options, GError **error)
{
  g_autoptr (HrGraph) graph = hr_shard (whole, &plan->sharding, error);

  return graph != NULL ? hr_devices_build_programs (graph, plan, options, error) : NULL;
}

/* Regions may have been left out or enlarged, so the plan's own figures do not hold. */
gboolean
hr_export_weigh (const HrExportJob *job, const HrProgramOptions *options, GError **error)
{
  HrExportResult *result = job->result;
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED = hr_stop_scope_new (job->progress);
  g_autoptr (HrPlan) plan = hr_plan_dup (job->plan), sizes = hr_plan_dup_original (job->plan);
  g_autoptr (HrGraph) original =
      job->plan->gathers ? hr_bind_in_form (job->graph, sizes, error) : hr_graph_ref (job->graph);
  g_autoptr (GPtrArray) programs = NULL, baselines = NULL;

  g_array_set_size (plan->regions, 0);
  for (guint i = 0; i < result->plan->regions->len; i++)
    {
      hr_plan_add_region (plan, hr_plan_get_region (result->plan, i));
      hr_plan_get_region (plan, i)->lanes = 1;
    }
  if (result->n_regions == 0)
    g_ptr_array_set_size (plan->rebuilt, 0);
  if (original == NULL || (programs = build_programs (job->graph, plan, options, error)) == NULL ||
      (baselines = build_programs (original, sizes, options, error)) == NULL)
    return FALSE;
  result->runtime = hr_program_get_runtime (programs->pdata[0]);
  result->arena_bytes =
      hr_program_get_arena_bytes (programs->pdata[hr_devices_find_fullest (programs, FALSE)]);
  result->total_bytes =
      hr_program_get_total_bytes (programs->pdata[hr_devices_find_fullest (programs, TRUE)]);
  result->baseline_arena_bytes =
      hr_program_get_arena_bytes (baselines->pdata[hr_devices_find_fullest (baselines, FALSE)]);
  g_clear_pointer (&result->program, hr_program_unref);
  result->program =
      result->runtime != HR_RUNTIME_ENGINE ? hr_program_ref (programs->pdata[0]) : NULL;
  result->unpatterned_bytes = hr_program_get_unpatterned_bytes (programs->pdata[0]);
  if (result->program == NULL ||
      result->unpatterned_bytes + MAX (1 << 20, result->arena_bytes / 20) > result->arena_bytes)
    result->unpatterned_bytes = 0;
  return TRUE;
}

static gboolean
export_whole (const HrExportJob *given, gboolean (*write) (const HrExportJob *, GError **),
              GError **error)
{
  g_autoptr (HrSharding) sharding = NULL;
  g_autoptr (HrPlan) resident = hr_plan_dup (given->plan), plan = NULL;
  g_autoptr (HrGraph) start = NULL, graph = NULL;
  HrExportJob job = *given;

  resident->streams = FALSE;
  job.plan = resident;
  job.graph = hr_graph_get_whole (job.graph);
  if (hr_plan_streams (given->plan))
    {
      resident->budget = 0;
      g_ptr_array_add (job.result->notes,
                       g_strdup (_ ("The plan streams its weights, which only Headroom’s engine "
                                    "does. The export keeps them all in memory.")));
      if ((job.graph = start = hr_bind_in_form (job.graph, resident, error)) == NULL)
        return FALSE;
    }
  if ((job.plan = plan = hr_export_adapt (&job, &graph, error)) == NULL)
    return FALSE;
  job.graph = graph;
  if (hr_shard_plan_is_enabled (&job.plan->sharding) &&
      (job.sharding = sharding = hr_sharding_new (job.graph, &job.plan->sharding, error)) == NULL)
    return FALSE;
  if (sharding != NULL && hr_sharding_is_uneven (sharding))
    g_ptr_array_add (job.result->notes,
                     g_strdup (_ ("The format gives only the number of shards, so the runtime will "
                                  "choose the uneven sizes itself.")));
  return write (&job, error);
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
