#include "app/cli/hr-cli.h"

#include "engine/run/hr-calibrate.h"

static void
print_report (const HrCalibration *calibration, const HrTarget *target, const char *path)
{
  HrTable *table = hr_table_new ("lr");

  hr_print_heading (target->is_cpu ? _ ("%s, on one thread") : "%s", target->name);
  hr_table_add (table, _ ("Matrix products"),
                hr_text (_ ("%.0f GFLOP/s"), calibration->product_flops / 1e9));
  hr_table_add (table, _ ("Convolutions"),
                hr_text (_ ("%.0f GFLOP/s"), calibration->conv_flops / 1e9));
  hr_table_add (table, _ ("Memory"),
                hr_text (_ ("%s/s"), hr_text_bytes ((guint64) calibration->memory_bytes)));
  hr_table_add (table, _ ("Starting a kernel"),
                hr_text (_ ("%.1f µs"), calibration->launch_seconds * 1e6));
  hr_table_print (table, FALSE);
  hr_print_gap ();
  hr_print_paragraph (hr_text (_ ("Saved in “%s”. Plans for this device use it from now on; delete "
                                  "it to go back to typical figures."),
                               path));
}

static HrExit
calibrate (HrCli *cli, GError **error)
{
  const GOptionEntry entries[] = {
    { "device", 0, 0, G_OPTION_ARG_STRING, &cli->typed.device, N_ ("The device to time"),
      N_ ("DEVICE") },
    G_OPTION_ENTRY_NULL,
  };
  g_autofree char *path = NULL;
  g_autofree char *json = NULL;
  HrCalibration calibration;
  HrTarget target;

  if (!hr_cli_parse (cli, entries, error) ||
      !hr_target_init (&target, cli->typed.device, 0, error) ||
      !hr_calibrate (&target, &calibration, hr_console_start_progress (), error) ||
      !hr_calibration_save (&calibration, &target, error))
    return HR_EXIT_FAILED;
  path = hr_calibration_dup_path (&target);
  json = hr_calibration_dup_json (&calibration);
  if (cli->json)
    hr_print_json (json_pack ("{s:s, s:o, s:o}", "device", target.name, "path", hr_json_text (path),
                              "calibration", json_loads (json, 0, NULL)));
  else
    print_report (&calibration, &target, path);
  return HR_EXIT_DONE;
}

const HrCommand hr_command_calibrate = { "calibrate", N_ ("Time a device, so that plans suit it"),
                                         0, calibrate };
