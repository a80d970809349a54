/* Confirming an export where it is meant to run. */
#include "engine/base/hr-error.h"
#include "engine/platform/hr-temporary.h"
#include "engine/read/hr-read.h"
#include "engine/run/hr-job.h"
#include "engine/run/hr-onnxruntime.h"
#include "engine/run/hr-stage.h"
#include "engine/targets/hr-runtime.h"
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

static char *
find_python (void)
{
  const char *environment = g_getenv ("VIRTUAL_ENV");

  return environment != NULL ? g_build_filename (environment, "bin", "python", NULL)
                             : g_strdup ("python3");
}

/* Gives the file to run in place of an earlier export. A module gets its inputs beside it, so it is
 * run through links in @folder. */
static char *
take_earlier (const char *path, HrRuntime runtime, const char *folder, GError **error)
{
  g_autoptr (HrModel) export = NULL;
  g_autofree char *absolute = g_canonicalize_filename (path, NULL), *weights = NULL;
  g_autoptr (GFile) module = g_file_new_build_filename (folder, "chunked.py", NULL),
                    link = g_file_new_build_filename (folder, "chunked.safetensors", NULL);

  if (runtime == HR_RUNTIME_ONNXRUNTIME)
    return (export = hr_model_read (path, error)) != NULL ? g_steal_pointer (&absolute) : NULL;
  if (!g_file_test (path, G_FILE_TEST_IS_REGULAR))
    {
      hr_fail (error, HR_ERROR_INVALID, _ ("There is no file “%s”"), path);
      return NULL;
    }
  weights =
      g_strdup_printf ("%.*s.safetensors", (int) (strlen (absolute) - strlen (".py")), absolute);
  return g_file_make_symbolic_link (module, absolute, NULL, error) &&
                 g_file_make_symbolic_link (link, weights, NULL, error)
             ? g_file_get_path (module)
             : NULL;
}

HrConfirmation *
hr_confirm_export (HrModel *model, const HrPlan *plan, HrRuntime runtime, const char *against,
                   const HrRunOptions *options, const HrExportOptions *export_options,
                   const HrProgress *progress, GError **error)
{
  gboolean is_module = runtime == HR_RUNTIME_PYTORCH;
  g_autoptr (HrGraph) graph = hr_bind_for_run (model, plan, options, error), original = NULL;
  g_autofree char *folder = hr_temporary_dup_name (g_get_tmp_dir ());
  g_autoptr (HrTemporary) scratch = graph != NULL ? hr_temporary_new (folder, error) : NULL;
  g_autoptr (HrPlan) alone = hr_plan_dup (plan), sizes = NULL;
  g_autoptr (HrExportResult) chunked = NULL, whole = NULL;
  g_autofree char *host = NULL, *chunked_path = NULL;
  g_autofree char *whole_path =
      g_build_filename (folder, is_module ? "whole.py" : "whole.onnx", NULL);
  HrExportOptions chosen = *export_options;
  HrJob baseline = { model, NULL, *options, TRUE, NULL, hr_model_get_path (model) }, planned;
  HrConfirmation *confirmation;
  HrStage stage;

  if (scratch == NULL ||
      (g_mkdir (folder, 0700) < 0 && !hr_fail (error, HR_ERROR_FAILED, _ ("Cannot write “%s”: %s"),
                                               folder, g_strerror (errno))) ||
      (plan->training.enabled &&
       !hr_fail (error, HR_ERROR_UNSUPPORTED,
                 _ ("A plan for training is confirmed only in the engine"))) ||
      (is_module && !options->random_weights && !hr_model_check_weights (model, error)))
    return NULL;
  /* The runtime runs on one CPU, and an old one cannot read the annotations. */
  alone->sharding.mesh.rank = 0;
  g_clear_pointer (&alone->device, g_free);
  baseline.plan = sizes = hr_plan_dup_original (alone);
  sizes->runtime = runtime;
  sizes->budget = 0;
  chosen.random_weights = options->random_weights;
  hr_stage_begin (&stage, progress, 0, EXPORT_SHARE, _ ("Exporting"));
  chunked_path = against != NULL
                     ? take_earlier (against, runtime, folder, error)
                     : g_build_filename (folder, is_module ? "chunked.py" : "chunked.onnx", NULL);
  /* The original cannot give outputs other than its own. */
  if (chunked_path == NULL ||
      (against == NULL && (chunked = hr_export (graph, alone, chunked_path, &chosen,
                                                &stage.progress, error)) == NULL) ||
      ((is_module || hr_plan_changes_outputs (plan)) &&
       ((original = hr_bind_for_run (model, sizes, options, error)) == NULL ||
        (whole = hr_export (original, sizes, whole_path, &chosen, &stage.progress, error)) ==
            NULL)))
    return NULL;

  baseline.host = host = is_module ? find_python () : hr_ort_find_library ();
  planned = baseline;
  /* An earlier export is checked against the free memory as its plan, if that is given. */
  alone->runtime = runtime;
  planned.plan = chunked != NULL ? chunked->plan : alone;
  planned.is_unplanned = against != NULL;
  planned.export_path = chunked_path;
  baseline.options.save_folder = NULL;
  if (whole != NULL)
    baseline.export_path = whole_path;
  confirmation = hr_jobs_confirm (
      &baseline, &planned,
      hr_stage_begin (&stage, progress, EXPORT_SHARE, 1, _ ("Running the model and its export")),
      error);
  /* An earlier export may have nothing to save at these sizes. */
  if (confirmation != NULL && chunked == NULL)
    confirmation->confirmed = confirmation->outputs_agree;
  else if (confirmation != NULL)
    {
      confirmation->planned->arena_bytes = chunked->arena_bytes;
      append_notes (confirmation, chunked->notes);
    }
  return confirmation;
}
