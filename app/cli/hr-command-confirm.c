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
print_json (const HrCli *cli, const HrConfirmation *self)
{
  json_t *object = json_pack (
      "{s:b, s:o, s:o, s:o, s:o, s:b, s:b, s:o, s:o}", "confirmed", self->confirmed, "dims",
      hr_report_dims_json (cli->graph), "baseline",
      self->baseline != NULL ? hr_report_run_json (self->baseline) : json_null (), "planned",
      hr_report_run_json (self->planned), "max_abs_error", hr_json_real (self->max_abs_error),
      "outputs_agree", self->outputs_agree, "memory_fell", self->memory_fell, "max_magnitude",
      hr_json_real (self->max_magnitude), "summary", hr_json_text (self->summary));

  if (hr_cli_get_plan_budget (cli) > 0)
    json_object_set_new (object, "fits", json_boolean (!is_over_budget (cli, self)));
  hr_print_json (object);
}

static void
print_report (const HrCli *cli, const HrConfirmation *self, gboolean in_engine)
{
  const HrRunResult *before = self->baseline, *after = self->planned;
  HrTable *table = hr_table_new ("lrrr");

  hr_report_title (cli);
  hr_table_add (table, "", in_engine ? _ ("Without the plan") : _ ("The original"),
                in_engine ? _ ("With the plan") : _ ("The export"), "");
  if (in_engine)
    hr_table_add (
        table, _ ("Predicted"), hr_text_bytes (self->baseline_arena_bytes),
        hr_text_bytes (after->arena_bytes),
        hr_report_change ((double) self->baseline_arena_bytes, (double) after->arena_bytes));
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

static gboolean
check_runtime (const char *runtime, const HrExportOptions *options, gboolean *in_engine,
               GError **error)
{
  *in_engine = runtime == NULL || g_str_equal (runtime, "engine");
  if (!*in_engine && !g_str_equal (runtime, "onnxruntime"))
    return hr_option_fail (error, _ ("--runtime takes engine or onnxruntime, not “%s”"), runtime);
  return !*in_engine || !(options->all_regions || options->unroll) ||
         hr_option_fail (error, _ ("--all-regions and --unroll need --runtime onnxruntime"));
}

static HrExit
confirm (HrCli *cli, GError **error)
{
  g_autofree char *runtime = NULL;
  g_autoptr (HrConfirmation) result = NULL;
  HrExportOptions options = { 0 };
  const GOptionEntry entries[] = {
    { "runtime", 0, 0, G_OPTION_ARG_FILENAME, &runtime,
      N_ ("engine, or onnxruntime to run the model and its export there"), N_ ("RUNTIME") },
    { "all-regions", 0, 0, G_OPTION_ARG_NONE, &options.all_regions,
      N_ ("In ONNX Runtime, keep every region as planned") },
    { "unroll", 0, 0, G_OPTION_ARG_NONE, &options.unroll,
      N_ ("In ONNX Runtime, run the export without Loop nodes") },
    G_OPTION_ENTRY_NULL,
  };
  gboolean in_engine;

  if (!hr_cli_parse (cli, entries, error) ||
      !check_runtime (runtime, &options, &in_engine, error) ||
      (cli->plan_path == NULL && !hr_plan_file_sniff (cli->model_path) &&
       !hr_option_fail (error, _ ("“confirm” needs --plan FILE, which “plan -o FILE” writes"))) ||
      !hr_cli_open (cli, error) || !hr_cli_bind (cli, error))
    return HR_EXIT_FAILED;
  if (in_engine)
    result = hr_confirm (cli->model, cli->plan, &cli->run, hr_console_start_progress (), error);
  else
    result = hr_confirm_in_onnxruntime (cli->model, cli->plan, &cli->run, &options,
                                        hr_console_start_progress (), error);
  if (result == NULL)
    return HR_EXIT_FAILED;
  if (cli->json)
    print_json (cli, result);
  else
    print_report (cli, result, in_engine);
  return result->confirmed && !is_over_budget (cli, result) ? HR_EXIT_DONE : HR_EXIT_NOT_MET;
}

const HrCommand hr_command_confirm = {
  "confirm", N_ ("Run with and without a plan, and compare results, memory and time"),
  HR_TAKES_MODEL | HR_TAKES_RUN_OPTIONS, confirm
};
