/* headroom-cli: finds the command, and turns its outcome into an exit status. */
#include "app/cli/hr-cli.h"
#include "engine/platform/hr-folders.h"
#include "engine/platform/hr-process.h"
#include "engine/run/ranks/hr-ranks.h"
#include "engine/step/hr-serve.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>

static const HrCommand *const commands[] = {
  &hr_command_inspect, &hr_command_plan,      &hr_command_fit,
  &hr_command_run,     &hr_command_confirm,   &hr_command_export,
  &hr_command_devices, &hr_command_calibrate, &hr_command_lesson,
};

static void
print_help (void)
{
  HrTable *table = hr_table_new ("ll");

  hr_print_line (_ ("Usage: headroom-cli COMMAND [MODEL] [OPTION…]"));
  hr_print_gap ();
  hr_print_line (_ ("See where an ONNX model’s memory goes, make it fit, and confirm the saving."));
  hr_print_gap ();
  for (gsize i = 0; i < G_N_ELEMENTS (commands); i++)
    hr_table_add (table, commands[i]->name, _ (commands[i]->summary));
  hr_table_print (table, FALSE);
  hr_print_gap ();
  hr_print_line (_ ("“headroom-cli COMMAND --help” lists a command’s options."));
}

static HrExit
dispatch (HrCli *cli, char **arguments, GError **error)
{
  const char *name = arguments[0];

  if (name != NULL && g_strv_contains ((const char *const[]){ "--help", "-h", "help", NULL }, name))
    {
      print_help ();
      return HR_EXIT_DONE;
    }
  if (g_strcmp0 (name, "--version") == 0)
    {
      hr_print_line ("headroom-cli %s", HR_VERSION);
      return HR_EXIT_DONE;
    }
  for (gsize i = 0; i < G_N_ELEMENTS (commands); i++)
    if (g_strcmp0 (name, commands[i]->name) == 0)
      {
        cli->command = commands[i];
        cli->arguments = g_strdupv (arguments);
        g_set_prgname (hr_text ("headroom-cli %s", name));
        return cli->command->run (cli, error);
      }
  if (name == NULL)
    hr_option_fail (error, _ ("No command was given"));
  else
    hr_option_fail (error, _ ("There is no command “%s”"), name);
  return HR_EXIT_FAILED;
}

static const char *
describe_failure (const HrCli *cli, const GError *error)
{
  if (error->domain == G_OPTION_ERROR)
    return hr_text (_ ("%s (see “%s --help”)"), error->message,
                    cli->command != NULL ? g_get_prgname () : "headroom-cli");
  if (g_error_matches (error, HR_ERROR, HR_ERROR_MISSING_WEIGHTS) &&
      cli->command->flags & HR_TAKES_RUN_OPTIONS && !cli->run.random_weights)
    return hr_text (_ ("%s (--random-weights runs the model with stand-ins)"), error->message);
  return g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED) ? _ ("Cancelled")
                                                                   : error->message;
}

static HrExit
report_failure (const HrCli *cli, gboolean json, const GError *error)
{
  const char *message = describe_failure (cli, error);

  hr_print_error (message);
  if (json)
    hr_print_json (json_pack ("{s:o}", "error", hr_json_text (message)));
  return error->domain == G_OPTION_ERROR ? HR_EXIT_USAGE : HR_EXIT_FAILED;
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  HrCli cli = { 0 };
  /* Known here, since the failure may be that the options cannot be read. */
  gboolean json = g_strv_contains ((const char *const *) argv, "--json");
  HrExit status;

  hr_serve_if_child (argc, argv);
  /* What scripts read is the same in every language. Child processes inherit this. */
  if (json)
    g_setenv ("LANGUAGE", "C", TRUE);
  hr_use_translations ();
  if (json)
    setlocale (LC_NUMERIC, "C");
  hr_process_survive_file_limit ();

  /* Under mpirun, “run” is one rank of several, and only the first reports. */
  status = argc > 1 && g_strv_contains ((const char *const[]){ "run", "confirm", NULL }, argv[1]) &&
                   !hr_ranks_join (&error)
               ? HR_EXIT_FAILED
               : dispatch (&cli, argv + MIN (argc, 1), &error);
  if (!hr_ranks_leave (&error))
    status = HR_EXIT_DONE;
  else if (error != NULL)
    status = report_failure (&cli, json, error);
  hr_cli_clear (&cli);
  if (fflush (stdout) != 0 || ferror (stdout))
    {
      hr_print_error (hr_text (_ ("Cannot write the report: %s"), g_strerror (errno)));
      return HR_EXIT_FAILED;
    }
  if (error != NULL)
    hr_process_pass_on_interruption ();
  return (int) status;
}
