#include "app/cli/hr-model-options.h"
#include "engine/bind/hr-bind.h"
#include "engine/platform/hr-folders.h"
#include "engine/step/hr-serve.h"
#include "ui/window/hr-application.h"
#include "ui/window/hr-settings.h"

/* Training and sharding apply to a plan's file too, and --parallel needs the model. */
static gboolean
complete_plan (gconstpointer data, HrModel *model, HrPlan *plan, GError **error)
{
  const HrModelOptions *options = data;
  g_autoptr (HrGraph) whole = NULL;
  HrProgramOptions program = { 0 };
  HrBudget budget;

  if (!hr_model_options_apply (options, plan, &program, error) ||
      !hr_model_options_get_budget (options, &budget, error))
    return FALSE;
  if (!hr_mesh_options_need_model (&options->mesh))
    return options->mesh.shards == NULL || hr_mesh_options_check (plan, error);
  whole = hr_bind (model, plan, NULL, error);
  return whole != NULL &&
         hr_mesh_options_resolve (&options->mesh, whole, plan, &program,
                                  budget.kind == HR_BUDGET_TOTAL ? budget.bytes : 0, NULL, error);
}

static gboolean
fill_request (HrOpenRequest *request, const HrModelOptions *options, GError **error)
{
  HrBudget budget;

  if (!hr_model_options_apply (options, request->start, &request->options, error) ||
      !hr_model_options_get_budget (options, &budget, error))
    return FALSE;
  request->complete = complete_plan;
  request->data = options;
  if (budget.kind == HR_BUDGET_MINIMUM)
    return hr_option_fail (error, _ ("The window’s budget is a size or a percentage"));
  if (budget.kind == HR_BUDGET_SHARE)
    request->budget_share = budget.share;
  else if (budget.kind != HR_BUDGET_NONE)
    request->budget = (HrBudgetSetting){ budget.bytes, budget.kind == HR_BUDGET_TOTAL };
  return TRUE;
}

/* @request stays NULL if no file is named. */
static gboolean
parse_arguments (int argc, char **argv, HrModelOptions *options, HrOpenRequest **request,
                 gboolean *version, GError **error)
{
  g_auto (GStrv) paths = NULL;
  g_autofree char *trace = NULL;
  const GOptionEntry own[] = {
    { "version", 0, 0, G_OPTION_ARG_NONE, version, N_ ("Show the version") },
    { "trace", 0, 0, G_OPTION_ARG_FILENAME, &trace,
      N_ ("A profile from ONNX Runtime or PyTorch, to lay over the curve"), N_ ("FILE") },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &paths, NULL,
      N_ ("[MODEL | PLAN | LESSON]") },
    { NULL },
  };
  g_autofree GOptionEntry *entries = hr_model_options_dup_entries (
      options, HR_OPTIONS_PRECISION | HR_OPTIONS_BUDGET | HR_OPTIONS_RUNTIME);
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);

  g_option_context_set_summary (
      context,
      _ ("See where a neural network’s memory goes, make it fit, and confirm that it worked."));
  g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
  g_option_context_add_main_entries (context, own, GETTEXT_PACKAGE);
  if (!g_option_context_parse (context, &argc, &argv, error))
    return FALSE;
  if (paths == NULL)
    return TRUE;
  if (paths[1] != NULL)
    return hr_option_fail (error, _ ("Name one model or plan, not several"));
  *request = hr_open_request_new (paths[0]);
  (*request)->profile = g_steal_pointer (&trace);
  (*request)->keeps_runtime = options->runtime != NULL;
  return fill_request (*request, options, error);
}

int
main (int argc, char **argv)
{
  g_auto (HrModelOptions) options = { 0 };
  g_autoptr (HrOpenRequest) request = NULL;
  g_autoptr (AdwApplication) application = NULL;
  g_autoptr (GError) error = NULL;
  gboolean version = FALSE;

  hr_serve_if_child (argc, argv);
  hr_application_prepare ();
  hr_use_translations ();
  if (!parse_arguments (argc, argv, &options, &request, &version, &error))
    {
      g_printerr ("headroom: %s\n", error->message);
      return 2;
    }
  if (version)
    {
      g_print ("headroom %s\n", HR_VERSION);
      return 0;
    }
  g_set_prgname (HR_APP_ID);
  g_set_application_name (_ ("Headroom"));
  if (hr_settings_get () == NULL)
    {
      g_printerr ("headroom: %s\n",
                  _ ("Headroom’s settings schema is missing; install Headroom again"));
      return 1;
    }
  if (!gtk_init_check ())
    {
      g_printerr ("headroom: %s\n",
                  _ ("There is no display to open a window on; headroom-cli works without one"));
      return 1;
    }
  application = hr_application_new (g_steal_pointer (&request));
  return g_application_run (G_APPLICATION (application), 0, NULL);
}
