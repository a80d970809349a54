#include "app/cli/hr-cli.h"

#include "ui/picture/hr-picture.h"

typedef struct
{
  char *path, *picture;
  gboolean dark;
  HrExportFormat format;
  HrExportOptions options;
} Request;

static void
request_clear (Request *self)
{
  g_free (self->path);
  g_free (self->picture);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Request, request_clear)

/* In HrPictureKind's order. */
static const char *const picture_names[] = { "overview", "graph", "curve", "report", NULL };

static gboolean
is_picture (HrExportFormat format)
{
  return format == HR_EXPORT_SVG || format == HR_EXPORT_PDF || format == HR_EXPORT_PNG;
}

static gboolean
is_program (HrExportFormat format)
{
  return format == HR_EXPORT_ONNX || format == HR_EXPORT_PYTORCH;
}

static gboolean
check_request (Request *self, GError **error)
{
  self->format = self->path != NULL ? hr_export_format_from_path (self->path) : HR_EXPORT_UNKNOWN;
  if (self->format == HR_EXPORT_UNKNOWN)
    return hr_option_fail (error, _ ("“export” needs -o FILE, with a name that ends in .onnx, .py, "
                                     ".svg, .pdf, .png, .csv or .trace.json"));
  if (self->options.unroll && self->format != HR_EXPORT_ONNX)
    return hr_option_fail (error, _ ("--unroll is for an .onnx file"));
  if ((self->picture != NULL || self->dark) && !is_picture (self->format))
    return hr_option_fail (error, _ ("--picture and --dark are for an .svg, .pdf or .png file"));
  return self->picture == NULL || g_strv_contains (picture_names, self->picture) ||
         hr_option_fail (error, _ ("--picture takes overview, graph, curve or report, not “%s”"),
                         self->picture);
}

static gboolean
save_picture (HrCli *cli, const Request *request, GError **error)
{
  g_autoptr (HrProgram) baseline = hr_cli_build_baseline (cli, error), planned = NULL;
  HrPictureKind kind = request->format == HR_EXPORT_PDF ? HR_PICTURE_REPORT : HR_PICTURE_OVERVIEW;

  if (baseline == NULL ||
      (hr_cli_has_plan (cli) &&
       (planned = hr_program_new (cli->graph, cli->plan, &cli->program, error)) == NULL))
    return FALSE;
  for (guint i = 0; picture_names[i] != NULL; i++)
    if (g_strcmp0 (request->picture, picture_names[i]) == 0)
      kind = (HrPictureKind) i;
  return hr_picture_save (&(HrPictureSource){ baseline, planned, cli->plan, .dark = request->dark,
                                              .options = &cli->program },
                          kind, request->path, error);
}

static HrExportResult *
write_files (HrCli *cli, Request *request, GError **error)
{
  HrExportResult *result;

  request->options.program = cli->program;
  if (!is_picture (request->format))
    return hr_export (cli->graph, cli->plan, request->path, &request->options,
                      hr_console_start_progress (), error);
  if (!save_picture (cli, request, error))
    return NULL;
  result = hr_export_result_new ();
  g_ptr_array_add (result->files, g_strdup (request->path));
  return result;
}

static void
print_report (const HrCli *cli, const Request *request, const HrExportResult *result)
{
  hr_report_title (cli);
  if (is_program (request->format))
    hr_print_line (g_dngettext (GETTEXT_PACKAGE, "Wrote %s with %u chunked region.",
                                "Wrote %s with %u chunked regions.", result->n_regions),
                   request->path, result->n_regions);
  else
    hr_print_line (_ ("Wrote %s."), request->path);
  for (guint i = 1; i < result->files->len; i++)
    hr_print_line (_ ("Keep %s beside it: it holds the weights."),
                   (const char *) result->files->pdata[i]);
  if (result->runtime != HR_RUNTIME_ENGINE)
    hr_print_paragraph (hr_text_take (hr_export_result_dup_forecast (result)));
  for (guint i = 0; i < result->notes->len; i++)
    hr_print_paragraph (result->notes->pdata[i]);
}

/* A sentence on why the budget is not met, or NULL if it is or there is none. */
static const char *
judge (const HrCli *cli, const HrSearchResult *search, const HrExportResult *result)
{
  gboolean is_total = cli->budget.kind == HR_BUDGET_TOTAL;
  guint64 budget = is_total ? cli->budget.bytes : cli->plan->budget;
  guint64 needed = is_total ? result->total_bytes : result->arena_bytes;

  if (cli->budget.kind <= HR_BUDGET_MINIMUM && (budget == 0 || result->plan == NULL))
    return NULL;
  if (search != NULL && !search->fits &&
      (result->plan == NULL || search->best.plan->runtime == result->runtime))
    return hr_text (_ ("The budget was not met: the smallest plan needs %s."),
                    hr_text_bytes (search->best.arena_bytes));
  if (needed > budget)
    return hr_text (
        _ ("The budget of %s was not met: with the regions that were written, the model needs %s."),
        hr_text_bytes (budget), hr_text_bytes (needed));
  return hr_cli_explain_unknown (cli);
}

static void
print_json (const HrCli *cli, const HrExportResult *result, gboolean fits)
{
  json_t *uris = json_array ();
  json_t *object = json_pack ("{s:o, s:o, s:i, s:o, s:b}", "files", hr_json_texts (result->files),
                              "uris", uris, "regions_written", (int) result->n_regions, "notes",
                              hr_json_texts (result->notes), "fits", fits);

  for (guint i = 0; i < result->files->len; i++)
    {
      g_autoptr (GFile) file = g_file_new_for_path (result->files->pdata[i]);

      json_array_append_new (uris, json_string (hr_text_take (g_file_get_uri (file))));
    }
  hr_report_add_target (object, cli);
  if (result->plan != NULL)
    json_object_update_new (
        object,
        json_pack ("{s:o, s:o, s:o}", "arena_bytes", hr_json_count (result->arena_bytes),
                   "baseline_arena_bytes", hr_json_count (result->baseline_arena_bytes),
                   "session_options",
                   result->unpatterned_bytes > 0
                       ? json_pack ("[{s:s, s:b, s:o}]", "name", "enable_mem_pattern", "value",
                                    FALSE, "arena_bytes", hr_json_count (result->unpatterned_bytes))
                       : json_array ()));
  hr_print_json (object);
}

static HrExit export(HrCli *cli, GError **error)
{
  g_auto (Request) request = { 0 };
  const GOptionEntry entries[] = {
    { "out", 'o', 0, G_OPTION_ARG_FILENAME, &request.path,
      N_ ("The file to write: .onnx, .py, .svg, .pdf, .png, .csv or .trace.json"), N_ ("FILE") },
    { "all-regions", 0, 0, G_OPTION_ARG_NONE, &request.options.all_regions,
      N_ ("Keep the plan as it is, even if it was made for another runtime") },
    { "unroll", 0, 0, G_OPTION_ARG_NONE, &request.options.unroll,
      N_ ("Write ONNX without Loop nodes") },
    { "picture", 0, 0, G_OPTION_ARG_FILENAME, &request.picture,
      N_ ("overview, graph, curve or report"), N_ ("KIND") },
    { "dark", 0, 0, G_OPTION_ARG_NONE, &request.dark, N_ ("Draw on a dark background") },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (HrSearchResult) search = NULL;
  g_autoptr (HrExportResult) result = NULL;
  g_autoptr (GPtrArray) devices = NULL;
  const char *shortfall;
  gboolean searches;

  if (!hr_cli_parse (cli, entries, error) || !check_request (&request, error) ||
      !hr_cli_open (cli, error))
    return HR_EXIT_FAILED;
  searches =
      cli->budget.kind != HR_BUDGET_NONE || (cli->plan_path == NULL && is_program (request.format));
  if (is_program (request.format) && !searches)
    cli->plan->runtime = cli->planned_for;
  else if (is_program (request.format) && cli->typed.runtime == NULL &&
           (!request.options.all_regions || cli->budget.kind > HR_BUDGET_MINIMUM))
    hr_plan_aim_at (cli->plan, hr_export_get_runtime (request.format));
  cli->program.unrolls = request.options.unroll;
  if (!hr_cli_bind (cli, error) ||
      (devices = hr_cli_turn_to_device (cli, cli->plan, error)) == NULL)
    return HR_EXIT_FAILED;
  if (searches)
    {
      search = hr_cli_search (cli, FALSE, error);
      if (search == NULL || hr_progress_is_cancelled (hr_console_start_progress (), error))
        return HR_EXIT_FAILED;
      hr_plan_free (cli->plan);
      cli->plan = hr_plan_dup (search->best.plan);
    }
  else
    cli->plan->budget = hr_cli_get_plan_budget (cli);
  result = write_files (cli, &request, error);
  if (result == NULL)
    return HR_EXIT_FAILED;
  if (result->plan != NULL)
    cli->plan->runtime = result->runtime;
  shortfall = judge (cli, search, result);
  if (shortfall != NULL)
    g_ptr_array_add (result->notes, g_strdup (shortfall));
  if (cli->json)
    print_json (cli, result, shortfall == NULL);
  else
    print_report (cli, &request, result);
  return shortfall == NULL ? HR_EXIT_DONE : HR_EXIT_NOT_MET;
}

const HrCommand hr_command_export = {
  "export", N_ ("Write a chunked .onnx, a PyTorch module, a picture or the timeline"),
  HR_TAKES_MODEL | HR_TAKES_PRECISION | HR_TAKES_BUDGET | HR_TAKES_RUNTIME, export
};
