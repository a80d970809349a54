#include "app/cli/hr-cli.h"

#include "engine/bind/hr-bind.h"
#include "engine/search/hr-fit.h"

static const char *
describe_size (const HrFit *fit, const char *names, gint64 size)
{
  if (fit->is_unknown)
    return _ ("unknown");
  return size > 0 ? hr_text ("%s=%lld", names, (long long) size) : _ ("nothing fits");
}

static void
print_context (const HrFit *fit)
{
  HrTable *table = hr_table_new ("lrr");
  const HrFit *parts[] = { fit, fit->step };
  const char *cells[4];

  for (guint i = 0; i < G_N_ELEMENTS (cells); i++)
    {
      gint64 size = i < 2 ? parts[i]->baseline_size : parts[i - 2]->planned_size;

      cells[i] = size > 0 ? hr_text (ngettext ("%lld token", "%lld tokens", size), (long long) size)
                          : describe_size (parts[i % 2], "", 0);
    }
  hr_table_add (table, "", _ ("Prompt"), _ ("Context while decoding"));
  hr_table_add (table, _ ("Without a plan"), cells[0], cells[1]);
  hr_table_add (table, _ ("With a plan"), cells[2], cells[3]);
  hr_table_print (table, FALSE);
}

static void
print_sizes (const HrCli *cli, const HrFitOptions *options, const HrFit *fit)
{
  const char *names = hr_text_take (g_strjoinv ("=", (GStrv) options->dims));
  HrTable *table = hr_table_new ("lll");
  guint count;
  const HrDim *dims = hr_graph_get_dims (cli->graph, &count);

  hr_table_add (table, _ ("Without a plan"), describe_size (fit, names, fit->baseline_size), "");
  hr_table_add (table, _ ("With a plan"), describe_size (fit, names, fit->planned_size),
                fit->input_ratio > 0 ? hr_text (_ ("%.1f× the input"), fit->input_ratio) : "");
  for (guint i = 0; i < count; i++)
    /* One such as “past + seq” follows the others. */
    if (!g_strv_contains (options->dims, dims[i].name) && strchr (dims[i].name, '+') == NULL)
      /* Translators: a dimension that does not grow follows, such as batch=1. */
      hr_table_add (table, _ ("Held at"),
                    hr_text ("%s=%lld", dims[i].name, (long long) dims[i].size),
                    dims[i].is_default ? _ ("a default; --dim sets it") : "");
  hr_table_print (table, FALSE);
}

static void
print_report (const HrCli *cli, const HrFitOptions *options, const HrFit *fit, const char *path)
{
  hr_print_heading (options->counts_weights ? _ ("%s within %s, weights included")
                                            : _ ("%s within %s of activations"),
                    hr_text_take (g_filename_display_basename (cli->model_path)),
                    hr_text_bytes (options->budget));
  hr_report_target (cli);
  hr_print_gap ();
  if (fit->step != NULL)
    print_context (fit);
  else
    print_sizes (cli, options, fit);
  if (fit->limit != NULL)
    {
      hr_print_gap ();
      hr_print_paragraph (fit->limit);
    }
  if (path != NULL && fit->plan != NULL)
    {
      hr_print_gap ();
      hr_print_line (_ ("Saved the plan as %s."), path);
    }
}

static gboolean
check_budget (const HrCli *cli, GError **error)
{
  return cli->budget.kind == HR_BUDGET_ARENA || cli->budget.kind == HR_BUDGET_TOTAL ||
         hr_option_fail (error,
                         _ ("“fit” needs --budget or --total-budget with a size, such as 1GiB"));
}

static HrFit *
find_fit (const HrCli *cli, const HrFitOptions *options, GError **error)
{
  if (options->dims[0] == NULL && hr_graph_is_decoder (cli->graph))
    return hr_fit_context (cli->graph, cli->plan, options, hr_console_start_progress (), error);
  if (options->dims[0] != NULL && !g_strv_contains (options->dims, ""))
    return hr_fit (cli->model, cli->plan, options, hr_console_start_progress (), error);
  hr_option_fail (
      error, _ ("“fit” needs --grow with the dimensions to grow, such as --grow height,width"));
  return NULL;
}

static json_t *
write_sizes (const HrFit *fit)
{
  return json_pack ("{s:I, s:I, s:o}", "baseline_size", (json_int_t) fit->baseline_size,
                    "planned_size", (json_int_t) fit->planned_size, "limit",
                    hr_json_text (fit->limit));
}

static gboolean
save_plan (HrModel *model, const HrPlan *plan, const char *path, GError **error)
{
  g_autoptr (HrGraph) graph = hr_bind (model, plan, NULL, error);

  return graph != NULL && hr_export_plan (graph, plan, path, error);
}

static HrExit
fit (HrCli *cli, GError **error)
{
  g_auto (GStrv) lists = NULL, dims = NULL;
  g_autofree char *path = NULL, *joined = NULL;
  g_autoptr (HrFit) result = NULL;
  const GOptionEntry entries[] = {
    { "grow", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &lists,
      N_ ("The dimensions to grow, together; a decoder needs none"), N_ ("DIM[,DIM]") },
    { "out", 'o', 0, G_OPTION_ARG_FILENAME, &path, N_ ("Save the plan for the largest size"),
      N_ ("FILE") },
    G_OPTION_ENTRY_NULL,
  };
  HrFitOptions options;

  if (!hr_cli_parse (cli, entries, error))
    return HR_EXIT_FAILED;
  joined = lists != NULL ? g_strjoinv (",", lists) : g_strdup ("");
  dims = g_strsplit (joined, ",", -1);
  for (guint i = 0; dims[i] != NULL; i++)
    g_strstrip (dims[i]);
  options = (HrFitOptions){ (const char *const *) dims, cli->budget.bytes,
                            cli->budget.kind == HR_BUDGET_TOTAL, cli->program };
  if (!check_budget (cli, error) || !hr_cli_open (cli, error) || !hr_cli_bind (cli, error) ||
      (result = find_fit (cli, &options, error)) == NULL ||
      (path != NULL && result->plan != NULL && !save_plan (cli->model, result->plan, path, error)))
    return HR_EXIT_FAILED;
  if (cli->json)
    {
      json_t *object = write_sizes (result);

      if (result->step != NULL)
        json_object_set_new (object, "decoding", write_sizes (result->step));
      hr_report_add_target (object, cli);
      hr_print_json (object);
    }
  else
    print_report (cli, &options, result, path);
  return result->planned_size > 0 ? HR_EXIT_DONE : HR_EXIT_NOT_MET;
}

const HrCommand hr_command_fit = {
  "fit", N_ ("Find the largest size that fits a budget, with and without a plan"),
  HR_TAKES_MODEL | HR_TAKES_PRECISION | HR_TAKES_BUDGET | HR_TAKES_RUNTIME, fit
};
