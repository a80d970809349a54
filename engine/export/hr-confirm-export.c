/* Confirming an export where it is meant to run. */
#include "engine/base/hr-error.h"
#include "engine/export/hr-export-private.h"
#include "engine/run/hr-job.h"
#include "engine/run/hr-onnxruntime.h"
#include "engine/run/hr-stage.h"

#include <glib/gstdio.h>

#define EXPORT_SHARE 0.05 /* of the progress */

/* A temporary folder, removed with its files. */
typedef char Scratch;

static void
scratch_free (Scratch *folder)
{
  g_autoptr (GDir) listing = g_dir_open (folder, 0, NULL);

  for (const char *name; listing != NULL && (name = g_dir_read_name (listing)) != NULL;)
    {
      g_autofree char *path = g_build_filename (folder, name, NULL);

      g_unlink (path);
    }
  g_rmdir (folder);
  g_free (folder);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Scratch, scratch_free)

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
  g_autoptr (Scratch) folder = graph != NULL ? g_dir_make_tmp ("headroom-XXXXXX", error) : NULL;
  g_autoptr (HrPlan) alone = hr_plan_dup (plan), sizes = hr_plan_dup_sizes (plan);
  g_autoptr (HrExportResult) chunked = NULL, whole = NULL;
  g_autofree char *library = NULL, *chunked_path = NULL, *whole_path = NULL;
  HrJob baseline = { model, sizes, *options, TRUE, NULL, hr_model_get_path (model) }, planned;
  HrConfirmation *confirmation;
  HrStage stage;

  if (folder == NULL)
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
