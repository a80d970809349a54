#include "app/cli/hr-cli.h"

#include "engine/plan/hr-plan-file.h"

#include <math.h>

static gboolean
is_over_budget (const HrCli *cli, const HrConfirmation *self)
{
  return hr_cli_get_plan_budget (cli) > 0 &&
         !hr_measurement_fits (self->planned->measured_peak_bytes, hr_cli_get_plan_budget (cli));
}

static void
print_json (const HrCli *cli, const HrConfirmation *self, gboolean is_earlier)
{
  json_t *object = json_pack (
      "{s:b, s:o, s:o, s:o, s:o, s:b, s:b, s:o, s:o}", "confirmed", self->confirmed, "dims",
      hr_report_dims_json (cli->graph), "baseline",
      self->baseline != NULL ? hr_report_run_json (self->baseline) : json_null (), "planned",
      hr_report_run_json (self->planned), "max_abs_error", hr_json_real (self->max_abs_error),
      "outputs_agree", self->outputs_agree, "memory_fell", self->memory_fell, "max_magnitude",
      hr_json_real (self->max_magnitude), "summary", hr_json_text (self->summary));

  hr_report_add_target (object, cli);
  if (is_earlier)
    json_object_set_new (json_object_get (object, "planned"), "arena_bytes", json_null ());
  if (hr_cli_get_plan_budget (cli) > 0)
    json_object_set_new (object, "fits", json_boolean (!is_over_budget (cli, self)));
  hr_print_json (object);
}

static void
print_report (const HrCli *cli, const HrConfirmation *self, gboolean is_earlier)
{
  gboolean in_engine = cli->plan->runtime == HR_RUNTIME_ENGINE;
  const HrRunResult *before = self->baseline, *after = self->planned;
  HrTable *table = hr_table_new ("lrrr");

  hr_report_title (cli);
  hr_table_add (table, "", in_engine ? _ ("Without the plan") : _ ("The original"),
                in_engine ? _ ("With the plan") : _ ("The export"), "");
  hr_table_add (table, _ ("Predicted"), hr_text_bytes (self->baseline_arena_bytes),
                is_earlier ? "" : hr_text_bytes (after->arena_bytes),
                is_earlier ? ""
                           : hr_report_change ((double) self->baseline_arena_bytes,
                                               (double) after->arena_bytes));
  hr_table_add (table, _ ("Measured"),
                before != NULL ? hr_text_bytes (before->measured_peak_bytes) : _ ("does not fit"),
                hr_text_bytes (after->measured_peak_bytes),
                before != NULL ? hr_report_change ((double) before->measured_peak_bytes,
                                                   (double) after->measured_peak_bytes)
                               : "");
  hr_table_add (table, _ ("Time"), before != NULL ? hr_text_seconds (before->seconds) : "",
                hr_text_seconds (after->seconds),
                before != NULL ? hr_text ("%.2f×", after->seconds / before->seconds) : "");
  hr_table_print (table, TRUE);
  hr_print_gap ();
  if (isfinite (self->max_abs_error))
    hr_print_line (_ ("The largest difference is %.2g, among values of up to %.3g."),
                   self->max_abs_error, self->max_magnitude);
  /* Translators: a device, then a source such as “the driver’s figures”. */
  hr_print_line (_ ("Measured on %s from %s, without weights."), after->device, after->measured_by);
  hr_print_gap ();
  if (self->confirmed && is_over_budget (cli, self))
    hr_print_heading (_ ("Over the plan’s budget of %s"), hr_text_bytes (cli->plan->budget));
  else
    hr_print_heading ("%s", self->confirmed ? _ ("Confirmed") : _ ("Not confirmed"));
  hr_print_paragraph (self->summary);
  if (self->probes != NULL)
    {
      g_auto (GStrv) lines = g_strsplit (self->probes, "\n", -1);

      for (guint i = 0; lines[i] != NULL; i++)
        hr_print_line ("%s", lines[i]);
    }
}

/* The plan keeps the runtime that it was made for, until it has been exported. */
static gboolean
choose_runtime (HrCli *cli, const char *against, const HrExportOptions *options, HrRuntime *runtime,
                GError **error)
{
  HrExportFormat format =
      against != NULL ? hr_export_format_from_path (against) : HR_EXPORT_UNKNOWN;

  *runtime = against != NULL ? hr_export_get_runtime (format) : cli->plan->runtime;
  cli->plan->runtime = cli->planned_for;
  if (against != NULL && format != HR_EXPORT_ONNX && format != HR_EXPORT_PYTORCH)
    return hr_option_fail (error, _ ("--against takes an exported .onnx or .py file"));
  if (against != NULL && cli->typed.runtime != NULL &&
      !g_str_equal (cli->typed.runtime, hr_runtime_names[*runtime]))
    return hr_option_fail (error, _ ("That file runs only with --runtime %s"),
                           hr_runtime_names[*runtime]);
  return ((*runtime != HR_RUNTIME_ENGINE || !options->all_regions) &&
          (*runtime == HR_RUNTIME_ONNXRUNTIME || !options->unroll)) ||
         hr_option_fail (error, _ ("--all-regions and --unroll need --runtime onnxruntime"));
}

static HrExit
confirm (HrCli *cli, GError **error)
{
  g_autofree char *against = NULL;
  g_autoptr (HrConfirmation) result = NULL;
  HrExportOptions options = { 0 };
  const GOptionEntry entries[] = {
    { "against", 0, 0, G_OPTION_ARG_FILENAME, &against,
      N_ ("Compare the model with an export that was saved earlier"), N_ ("FILE") },
    { "all-regions", 0, 0, G_OPTION_ARG_NONE, &options.all_regions,
      N_ ("Keep the plan as it is, even if it was made for another runtime") },
    { "unroll", 0, 0, G_OPTION_ARG_NONE, &options.unroll,
      N_ ("In ONNX Runtime, run the export without Loop nodes") },
    G_OPTION_ENTRY_NULL,
  };
  HrRuntime runtime;

  if (!hr_cli_parse (cli, entries, error) ||
      (cli->plan_path == NULL && against == NULL && !hr_plan_file_sniff (cli->model_path) &&
       !hr_option_fail (error, _ ("“confirm” needs --plan FILE, which “plan -o FILE” writes"))) ||
      !hr_cli_open (cli, error) || !choose_runtime (cli, against, &options, &runtime, error) ||
      !hr_cli_bind (cli, error))
    return HR_EXIT_FAILED;
  cli->plan->budget = hr_cli_get_plan_budget (cli);
  if (runtime == HR_RUNTIME_ENGINE)
    result = hr_confirm (cli->model, cli->plan, &cli->run, hr_console_start_progress (), error);
  else
    result = hr_confirm_export (cli->model, cli->plan, runtime, against, &cli->run, &options,
                                hr_console_start_progress (), error);
  if (result == NULL)
    return HR_EXIT_FAILED;
  cli->plan->runtime = runtime;
  if (runtime != HR_RUNTIME_ENGINE)
    g_clear_pointer (&cli->plan->device, g_free);
  (cli->json ? print_json : print_report) (cli, result, against != NULL);
  return result->confirmed && !is_over_budget (cli, result) ? HR_EXIT_DONE : HR_EXIT_NOT_MET;
}

const HrCommand hr_command_confirm = {
  "confirm", N_ ("Run with and without a plan, and compare results, memory and time"),
  HR_TAKES_MODEL | HR_TAKES_RUN_OPTIONS | HR_TAKES_RUNTIME, confirm
};
