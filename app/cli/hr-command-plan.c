#include "app/cli/hr-cli.h"

#include "engine/base/hr-stop.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/search/hr-marks.h"
#include "engine/search/hr-recipes.h"
#include "engine/search/hr-regions.h"

typedef struct
{
  const HrCli *cli;
  const HrSearchResult *search; /* NULL for a plan made by hand */
  HrChoice choice;
  guint64 baseline_arena_bytes;
  gboolean fits;
  const char *unknown;
  const char *path;   /* where it was saved, or NULL */
  GPtrArray *devices; /* HrProgram, on a mesh */
} Outcome;

static json_t *
frontier_to_json (const GArray *frontier)
{
  json_t *list = json_array ();

  for (guint i = 0; i < frontier->len; i++)
    {
      const HrChoice *choice = &g_array_index (frontier, HrChoice, i);

      json_array_append_new (
          list, json_pack ("{s:o, s:o, s:o}", "arena_bytes", hr_json_count (choice->arena_bytes),
                           "peak_bytes", hr_json_count (choice->peak_bytes), "estimated_time_ratio",
                           hr_json_real (choice->time_ratio)));
    }
  return list;
}

static void
print_json (const Outcome *self)
{
  const HrSearchResult *search = self->search;
  const HrChoice *choice = &self->choice;
  json_t *object = json_pack ("{s:b, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:b}", "fits",
                              self->fits, "dims", hr_report_dims_json (self->cli->graph),
                              "baseline_arena_bytes", hr_json_count (self->baseline_arena_bytes),
                              "peak_bytes", hr_json_count (choice->peak_bytes), "arena_bytes",
                              hr_json_count (choice->arena_bytes), "estimated_time_ratio",
                              hr_json_real (choice->time_ratio), "regions",
                              hr_report_regions_json (self->cli->graph, choice->plan), "rebuilt",
                              hr_json_texts (choice->plan->rebuilt), "advice",
                              hr_json_text (search != NULL ? search->advice : NULL), "cancelled",
                              search != NULL && search->cancelled);

  hr_report_add_target (object, self->cli);
  json_object_set_new (object, "recipes",
                       json_integer (hr_plan_count_recipes (choice->plan, self->cli->graph)));
  json_object_set_new (object, "gather_statistics", json_boolean (choice->plan->gathers));
  json_object_set_new (object, "stream_weights", json_boolean (hr_plan_streams (choice->plan)));
  json_object_set_new (object, "held_by", hr_json_text (search != NULL ? search->holder : NULL));
  if (search != NULL && self->devices->len == 0)
    json_object_set_new (object, "total_bytes",
                         hr_json_count (choice->arena_bytes + search->resting_bytes));
  json_object_set_new (object, "unknown", hr_json_text (self->unknown));
  if (search != NULL && search->frontier->len > 0)
    json_object_set_new (object, "frontier", frontier_to_json (search->frontier));
  if (choice->plan->training.enabled)
    json_object_set_new (object, "recompute", hr_plan_recomputed_to_json (choice->plan));
  if (self->devices->len > 0)
    hr_report_add_devices_json (self->cli, self->devices, object);
  hr_print_json (object);
}

static void
print_frontier (const Outcome *self)
{
  HrTable *table = hr_table_new ("rrl");

  hr_print_gap ();
  hr_print_heading (_ ("Memory against time"));
  hr_table_add (table, _ ("Activations"), _ ("Time"), "");
  for (guint i = 0; i < self->search->frontier->len; i++)
    {
      const HrChoice *choice = &g_array_index (self->search->frontier, HrChoice, i);

      hr_table_add (table, hr_text_bytes (choice->arena_bytes),
                    hr_text ("%.2f×", choice->time_ratio),
                    choice->arena_bytes == self->choice.arena_bytes ? _ ("← this plan") : "");
    }
  hr_table_print (table, TRUE);
}

static void
print_advice (const HrSearchResult *search)
{
  hr_print_gap ();
  hr_print_paragraph (search->advice);
  if (search->slice_instead != NULL)
    hr_print_line (_ ("For that, add --slice %s"),
                   hr_text_take (g_shell_quote (search->slice_instead)));
  if (search->output_instead != NULL)
    hr_print_line (_ ("To stop before that output, add --output %s"),
                   hr_text_take (g_shell_quote (search->output_instead)));
}

static void
print_report (const Outcome *self)
{
  const HrCli *cli = self->cli;
  const HrChoice *choice = &self->choice;
  HrTable *table = hr_table_new ("lrl");

  hr_report_title (cli);
  hr_table_add (table, _ ("Without a plan"), hr_text_bytes (self->baseline_arena_bytes), "");
  hr_table_add (
      table, _ ("With this plan"), hr_text_bytes (choice->arena_bytes),
      hr_report_change ((double) self->baseline_arena_bytes, (double) choice->arena_bytes));
  if (choice->held_bytes > 0)
    hr_table_add (table, _ ("Held inputs"), hr_text_bytes (choice->held_bytes),
                  _ ("more, since a caller keeps them"));
  if (cli->budget.kind > HR_BUDGET_MINIMUM)
    hr_table_add (
        table, cli->budget.kind == HR_BUDGET_TOTAL ? _ ("Budget, less the weights") : _ ("Budget"),
        hr_text_bytes (cli->plan->budget),
        self->fits           ? _ ("met")
        : self->search->fits ? _ ("not known to be met")
                             : _ ("not met"));
  hr_table_add (table, _ ("Time"), hr_text ("%.2f×", choice->time_ratio), _ ("estimated"));
  hr_table_print (table, FALSE);
  if (self->unknown != NULL)
    {
      hr_print_gap ();
      hr_print_paragraph (self->unknown);
    }
  if (self->devices->len > 0)
    hr_report_devices (cli, self->devices);
  if (hr_plan_has_own_form (choice->plan))
    hr_print_gap ();
  if (choice->plan->gathers)
    hr_print_paragraph (
        _ ("Normalisations gather their statistics in one pass, and apply them in the next."));
  if (hr_plan_streams (choice->plan))
    hr_print_paragraph (
        _ ("The weights are read as they are needed, and the plan’s figure includes them."));
  hr_report_regions (cli->graph, choice->plan);
  if (self->search != NULL && self->search->holder != NULL && self->search->fits)
    {
      hr_print_gap ();
      hr_print_paragraph (self->search->holder);
    }
  if (self->search != NULL && self->search->frontier->len > 0)
    print_frontier (self);
  if (self->search != NULL && self->search->advice != NULL)
    print_advice (self->search);
  hr_print_gap ();
  if (self->search != NULL && self->search->cancelled)
    hr_print_line (_ ("The search was interrupted; this is the best plan until then."));
  if (self->path != NULL)
    hr_print_line (_ ("Saved as %s; “confirm” measures it and “export” takes it elsewhere."),
                   self->path);
  else
    hr_print_line (_ ("Add -o FILE to save the plan."));
}

static gboolean
edit_plan (HrCli *cli, GStrv chunks, GStrv rebuilt, GStrv recomputed, GError **error)
{
  for (guint i = 0; recomputed != NULL && recomputed[i] != NULL; i++)
    if (!hr_plan_recompute_named (cli->plan, cli->graph, recomputed[i], error))
      return FALSE;
  for (guint i = 0; chunks != NULL && chunks[i] != NULL; i++)
    if (!hr_cli_add_chunk (cli, chunks[i], error))
      return FALSE;
  for (guint i = 0; rebuilt != NULL && rebuilt[i] != NULL; i++)
    if (!hr_plan_rebuild_chain (cli->plan, cli->graph, rebuilt[i], TRUE, error))
      return FALSE;
  return TRUE;
}

static gboolean
weigh_plan (HrCli *cli, Outcome *outcome, GError **error)
{
  g_autoptr (HrProgram) program = hr_program_new (cli->graph, cli->plan, &cli->program, error);
  g_autoptr (HrProgram) baseline = program != NULL ? hr_cli_build_original (cli, error) : NULL;

  if (baseline == NULL)
    return FALSE;
  outcome->choice =
      (HrChoice){ cli->plan, hr_program_get_peak_bytes (program),
                  hr_program_get_arena_bytes (program),
                  hr_program_get_seconds (baseline) > 0
                      ? hr_program_get_seconds (program) / hr_program_get_seconds (baseline)
                      : 1 };
  outcome->baseline_arena_bytes = hr_program_get_arena_bytes (baseline);
  outcome->fits = TRUE;
  return TRUE;
}

static HrExit
plan (HrCli *cli, GError **error)
{
  g_auto (GStrv) chunks = NULL, rebuilt = NULL, recomputed = NULL;
  g_autofree char *path = NULL;
  g_autoptr (HrSearchResult) search = NULL;
  g_autoptr (GPtrArray) devices_before = NULL, devices = NULL;
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED = NULL;
  gboolean frontier = FALSE, by_hand;
  const GOptionEntry entries[] = {
    { "out", 'o', 0, G_OPTION_ARG_FILENAME, &path, N_ ("Save the plan"), N_ ("FILE") },
    { "chunk", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &chunks,
      N_ ("A region; AXIS is an axis of TO, or sum; may be repeated"), N_ ("FROM..TO:AXIS:SIZE") },
    { "rebuild", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &rebuilt,
      N_ ("Compute a tensor again for each reader, instead of keeping it"), N_ ("TENSOR") },
    { "recompute", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &recomputed,
      N_ ("In training, recompute a module, the op that makes a tensor, or FROM..TO"),
      N_ ("NAME") },
    { "frontier", 0, 0, G_OPTION_ARG_NONE, &frontier,
      N_ ("List every trade of memory against time") },
    G_OPTION_ENTRY_NULL,
  };
  Outcome outcome = { cli };

  if (!hr_cli_parse (cli, entries, error))
    return HR_EXIT_FAILED;
  by_hand = (chunks != NULL || rebuilt != NULL || recomputed != NULL) &&
            cli->budget.kind == HR_BUDGET_NONE;
  if ((by_hand && frontier &&
       !hr_option_fail (error, _ ("With --chunk or --rebuild, --frontier needs a budget, since "
                                  "nothing is searched without one"))) ||
      !hr_cli_open (cli, error) || !hr_cli_bind (cli, error) ||
      !edit_plan (cli, chunks, rebuilt, recomputed, error) ||
      (devices_before = hr_cli_turn_to_device (cli, cli->plan, error)) == NULL ||
      (by_hand ? !weigh_plan (cli, &outcome, error)
               : (search = hr_cli_search (cli, frontier, error)) == NULL))
    return HR_EXIT_FAILED;
  if (search != NULL)
    {
      outcome = (Outcome){ cli, search, search->best, search->baseline_arena_bytes, search->fits };
      scope = hr_stop_scope_new (hr_search_get_stopper (cli->graph, hr_console_start_progress ()));
    }
  outcome.unknown = hr_cli_explain_unknown (cli);
  outcome.fits &= outcome.unknown == NULL || cli->budget.kind <= HR_BUDGET_MINIMUM;
  outcome.path = path;
  if (hr_should_stop (error) ||
      (outcome.devices = devices = hr_cli_turn_to_device (cli, outcome.choice.plan, error)) == NULL)
    return HR_EXIT_FAILED;
  if (path != NULL && !hr_export_plan (cli->graph, outcome.choice.plan, path, error))
    return HR_EXIT_FAILED;
  if (cli->json)
    print_json (&outcome);
  else
    print_report (&outcome);
  return outcome.fits ? HR_EXIT_DONE : HR_EXIT_NOT_MET;
}

const HrCommand hr_command_plan = {
  "plan", N_ ("Find regions to compute in chunks, or take them by hand"),
  HR_TAKES_MODEL | HR_TAKES_PRECISION | HR_TAKES_BUDGET | HR_TAKES_RUNTIME, plan
};
