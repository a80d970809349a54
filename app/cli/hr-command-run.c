#include "app/cli/hr-cli.h"

#include "engine/run/ranks/hr-ranks.h"

static json_t *
curve_to_json (const GArray *samples)
{
  json_t *curve = json_array ();

  for (guint i = 0; i < samples->len; i++)
    json_array_append_new (curve, hr_json_count (g_array_index (samples, HrStepSample, i).bytes));
  return curve;
}

static void
print_curve (const HrRunResult *result)
{
  g_autofree guint64 *curve = g_new (guint64, result->steps->len);

  for (guint i = 0; i < result->steps->len; i++)
    curve[i] = g_array_index (result->steps, HrStepSample, i).bytes;
  hr_print_gap ();
  hr_print_chart (curve, result->steps->len, hr_text_bytes (result->measured_peak_bytes));
}

static void
print_report (const HrCli *cli, const HrRunResult *result)
{
  HrTable *table = hr_table_new ("lrl");

  hr_report_title (cli);
  hr_table_add (table, _ ("Predicted"), hr_text_bytes (result->arena_bytes),
                hr_cli_has_plan (cli) ? _ ("activations, with the plan")
                                      : _ ("activations, without a plan"));
  hr_table_add (table, _ ("Measured"), hr_text_bytes (result->measured_peak_bytes),
                hr_text (hr_plan_streams (cli->plan) ? _ ("from %s, with the streamed weights")
                                                     : _ ("from %s, without weights"),
                         result->measured_by));
  hr_table_add (table, _ ("Time"), hr_text_seconds (result->seconds),
                hr_text (_ ("warm, on %s"), result->device));
  hr_table_add (table, _ ("Ops run"), hr_text ("%" G_GUINT64_FORMAT, result->ops_run), "");
  if (result->host_kernels > 0)
    hr_table_add (table, _ ("Kernels on the CPU"),
                  hr_text ("%" G_GUINT64_FORMAT, result->host_kernels),
                  hr_text (_ ("which the device lacks; %s copied for them"),
                           hr_text_bytes (result->transfer_bytes)));
  hr_table_print (table, FALSE);
  if (cli->run.eager && result->steps->len > 0)
    print_curve (result);
  if (result->ranks->len > 0)
    hr_report_ranks (result);
  if (cli->save_folder != NULL)
    {
      hr_print_gap ();
      hr_print_line (_ ("Saved the outputs in %s."), cli->save_folder);
    }
}

static HrExit
run (HrCli *cli, GError **error)
{
  const GOptionEntry entries[] = {
    { "eager", 0, 0, G_OPTION_ARG_NONE, &cli->run.eager,
      N_ ("Allocate and free each tensor, and count the bytes at each step") },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (HrRunResult) result = NULL;

  if (!hr_cli_parse (cli, entries, error) || !hr_cli_open (cli, error) ||
      !hr_cli_bind (cli, error) ||
      (result = hr_run (cli->model, cli->plan, &cli->run, hr_console_start_progress (), error)) ==
          NULL)
    return HR_EXIT_FAILED;
  if (hr_ranks_get () != NULL && hr_ranks_get ()->transport.device > 0)
    return HR_EXIT_DONE;
  if (cli->json)
    {
      json_t *object = hr_report_run_json (result);

      json_object_set_new (object, "dims", hr_report_dims_json (cli->graph));
      if (cli->run.eager)
        json_object_set_new (object, "measured_curve", curve_to_json (result->steps));
      hr_report_add_gradient_names (object, cli->graph);
      hr_print_json (object);
    }
  else
    print_report (cli, result);
  return HR_EXIT_DONE;
}

const HrCommand hr_command_run = { "run", N_ ("Run the model, and measure its memory and time"),
                                   HR_TAKES_MODEL | HR_TAKES_RUN_OPTIONS, run };
