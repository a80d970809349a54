/* Confirming an export where it is meant to run. */
#include "engine/base/hr-error.h"
#include "engine/platform/hr-temporary.h"
#include "engine/run/hr-job.h"
#include "engine/run/hr-onnxruntime.h"
#include "engine/run/hr-stage.h"
#include "engine/write/hr-export-private.h"

#include <errno.h>
#include <glib/gstdio.h>

#define EXPORT_SHARE 0.05 /* of the progress */

static void
append_notes (HrConfirmation *confirmation, const GPtrArray *notes)
{
  GString *summary = g_string_new (confirmation->summary);

  for (guint i = 0; i < notes->len; i++)
    g_string_append_printf (summary, " %s", (const char *) notes->pdata[i]);
  g_free (confirmation->summary);
  confirmation->summary = g_string_free (summary, FALSE);
}

HrConfirmation *
hr_confirm_in_onnxruntime (HrModel *model, const HrPlan *plan, const HrRunOptions *options,
                           const HrExportOptions *export_options, const HrProgress *progress,
                           GError **error)
{
  g_autoptr (HrGraph) graph = hr_bind_for_run (model, plan, options, error);
  g_autofree char *folder = hr_temporary_dup_name (g_get_tmp_dir ());
  g_autoptr (HrTemporary) scratch = graph != NULL ? hr_temporary_new (folder, error) : NULL;
  g_autoptr (HrPlan) alone = hr_plan_dup (plan), sizes = hr_plan_dup_sizes (plan);
  g_autoptr (HrExportResult) chunked = NULL, whole = NULL;
  g_autofree char *library = NULL, *chunked_path = NULL, *whole_path = NULL;
  HrJob baseline = { model, sizes, *options, TRUE, NULL, hr_model_get_path (model) }, planned;
  HrConfirmation *confirmation;
  HrStage stage;

  if (scratch == NULL ||
      (g_mkdir (folder, 0700) < 0 &&
       !hr_fail (error, HR_ERROR_FAILED, _ ("Cannot write “%s”: %s"), folder, g_strerror (errno))))
    return NULL;
  /* The runtime runs on one device, and an old one cannot read the annotations. */
  alone->sharding.mesh.rank = sizes->sharding.mesh.rank = 0;
  chunked_path = g_build_filename (folder, "chunked.onnx", NULL);
  whole_path = g_build_filename (folder, "whole.onnx", NULL);
  hr_stage_begin (&stage, progress, 0, EXPORT_SHARE, _ ("Exporting"));
  chunked = hr_export (graph, alone, chunked_path, export_options, &stage.progress, error);
  /* The original cannot give outputs other than its own. */
  if (chunked == NULL ||
      (plan->outputs->len > 0 &&
       (whole = hr_export (graph, sizes, whole_path, NULL, &stage.progress, error)) == NULL))
    return NULL;

  g_clear_pointer (&sizes->device, g_free);
  g_clear_pointer (&chunked->plan->device, g_free);
  baseline.onnxruntime = library = hr_ort_find_library ();
  planned = baseline;
  planned.plan = chunked->plan;
  planned.onnx_path = chunked_path;
  baseline.options.save_folder = NULL;
  if (whole != NULL)
    baseline.onnx_path = whole_path;
  confirmation =
      hr_jobs_confirm (&baseline, &planned,
                       hr_stage_begin (&stage, progress, EXPORT_SHARE, 1,
                                       _ ("Running the model and its export in ONNX Runtime")),
                       error);
  if (confirmation != NULL)
    append_notes (confirmation, chunked->notes);
  return confirmation;
}
