#include "app/cli/hr-cli.h"

#include "engine/bind/hr-bind.h"
#include "engine/bind/hr-names.h"
#include "engine/graph/hr-unknown-sizes.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/read/hr-read.h"

#define MAX_REPEAT 1000000

void
hr_cli_clear (HrCli *self)
{
  g_clear_pointer (&self->graph, hr_graph_unref);
  g_clear_pointer (&self->plan, hr_plan_free);
  g_clear_pointer (&self->model, hr_model_unref);
  hr_model_options_clear (&self->typed);
  g_strfreev (self->arguments);
  g_free (self->model_path);
  g_free (self->plan_path);
  g_free (self->inputs_folder);
  g_free (self->save_folder);
  g_free (self->repeat);
}

static void
add_shared_entries (HrCli *self, GOptionContext *context)
{
  HrCommandFlags flags = self->command->flags;
  g_autofree GOptionEntry *model_entries = hr_model_options_dup_entries (
      &self->typed, (flags & HR_TAKES_PRECISION ? HR_OPTIONS_PRECISION : 0) |
                        (flags & HR_TAKES_BUDGET ? HR_OPTIONS_BUDGET : 0) |
                        (flags & HR_TAKES_RUNTIME ? HR_OPTIONS_RUNTIME : 0));
  const GOptionEntry plan_entries[] = {
    { "plan", 0, 0, G_OPTION_ARG_FILENAME, &self->plan_path, N_ ("A saved plan, with its sizes"),
      N_ ("FILE") },
    G_OPTION_ENTRY_NULL,
  };
  const GOptionEntry run_entries[] = {
    { "inputs", 0, 0, G_OPTION_ARG_FILENAME, &self->inputs_folder,
      N_ ("Folder of input_N.pb or NAME.npy; seeded inputs by default"), N_ ("DIR") },
    { "random-weights", 0, 0, G_OPTION_ARG_NONE, &self->run.random_weights,
      N_ ("Seeded stand-ins for weights that are missing") },
    { "repeat", 0, 0, G_OPTION_ARG_FILENAME, &self->repeat,
      N_ ("Timed runs, of which the fastest counts"), "N" },
    { "save", 0, 0, G_OPTION_ARG_FILENAME, &self->save_folder,
      N_ ("Write output_N.npy, and in training gradient_N.npy, to this folder"), N_ ("DIR") },
    G_OPTION_ENTRY_NULL,
  };
  const GOptionEntry json_entries[] = {
    { "json", 0, 0, G_OPTION_ARG_NONE, &self->json, N_ ("Print one JSON object, for scripts") },
    G_OPTION_ENTRY_NULL,
  };

  if (flags & HR_TAKES_MODEL)
    g_option_context_add_main_entries (context, plan_entries, GETTEXT_PACKAGE);
  if (flags & HR_TAKES_RUN_OPTIONS)
    g_option_context_add_main_entries (context, run_entries, GETTEXT_PACKAGE);
  if (flags & HR_TAKES_MODEL)
    g_option_context_add_main_entries (context, model_entries, GETTEXT_PACKAGE);
  g_option_context_add_main_entries (context, json_entries, GETTEXT_PACKAGE);
}

static gboolean
take_run_options (HrCli *self, GError **error)
{
  gint64 repeat = 1;

  if (self->repeat != NULL &&
      !hr_option_parse_number ("--repeat", self->repeat, 1, MAX_REPEAT, &repeat, error))
    return FALSE;
  /* A naive program only counts. This is the nearest one that runs. */
  if (self->program.naive)
    self->program =
        (HrProgramOptions){ .no_views = TRUE, .no_in_place = TRUE, .no_reordering = TRUE };
  self->run.repeat = (guint) repeat;
  self->run.inputs_folder = self->inputs_folder;
  self->run.save_folder = self->save_folder;
  self->run.program = self->program;
  return TRUE;
}

gboolean
hr_cli_parse (HrCli *self, const GOptionEntry *entries, GError **error)
{
  gboolean takes_model = (self->command->flags & HR_TAKES_MODEL) != 0;
  g_autoptr (GOptionContext) context = g_option_context_new (takes_model ? _ ("MODEL") : NULL);
  g_autoptr (HrPlan) trial = hr_plan_new ();
  char **rest;

  g_option_context_set_summary (context, _ (self->command->summary));
  if (entries != NULL)
    g_option_context_add_main_entries (context, entries, GETTEXT_PACKAGE);
  add_shared_entries (self, context);
  if (!g_option_context_parse_strv (context, &self->arguments, error))
    return FALSE;
  rest = self->arguments + 1 + (g_strcmp0 (self->arguments[1], "--") == 0);
  if (takes_model && rest[0] == NULL)
    return hr_option_fail (error, _ ("“%s” needs a model: an .onnx or .pt2 file"),
                           self->command->name);
  if (rest[takes_model] != NULL)
    return hr_option_fail (error, _ ("Unexpected argument “%s”"), rest[takes_model]);
  self->model_path = g_strdup (rest[0]);
  return hr_model_options_apply (&self->typed, trial, &self->program, error) &&
         hr_model_options_get_budget (&self->typed, &self->budget, error) &&
         (!(self->command->flags & HR_TAKES_RUN_OPTIONS) || take_run_options (self, error));
}

gboolean
hr_cli_open (HrCli *self, GError **error)
{
  g_autoptr (HrPlanFile) file = NULL;
  g_autoptr (HrGraph) whole = NULL;

  if (self->plan_path == NULL && hr_plan_file_sniff (self->model_path))
    self->plan_path = g_steal_pointer (&self->model_path);
  if (self->plan_path != NULL && (file = hr_plan_file_read (self->plan_path, error)) == NULL)
    return FALSE;
  if (self->model_path == NULL &&
      (self->model_path = g_strdup (hr_plan_file_get_model_path (file))) == NULL)
    return hr_fail (
        error, HR_ERROR_INVALID,
        _ ("The plan “%s” names no model; give the model first, and the plan with --plan"),
        self->plan_path);
  self->model = hr_model_read (self->model_path, error);
  if (self->model == NULL || (file != NULL && !hr_plan_file_check_model (file, self->model, error)))
    return FALSE;
  self->plan = file != NULL ? hr_plan_file_dup_plan (file, self->model) : hr_plan_new ();
  self->planned_for = self->plan->runtime;
  if (!hr_model_options_apply (&self->typed, self->plan, &(HrProgramOptions){ 0 }, error))
    return FALSE;
  if (self->typed.runtime == NULL)
    hr_plan_aim_at (self->plan, hr_mesh_options_need_model (&self->typed.mesh) ||
                                        !(self->command->flags & HR_TAKES_RUNTIME)
                                    ? HR_RUNTIME_ENGINE
                                    : self->plan->runtime);
  if (self->typed.stream &&
      (!hr_plan_can_stream (self->plan) || hr_mesh_options_need_model (&self->typed.mesh)))
    return hr_option_fail (
        error, _ ("Only Headroom’s engine streams weights, and only for inference on one device"));
  if (!hr_mesh_options_need_model (&self->typed.mesh))
    return hr_mesh_options_check (self->plan, error);
  whole = hr_bind_for_run (self->model, self->plan, &self->run, error);
  return whole != NULL &&
         hr_mesh_options_resolve (&self->typed.mesh, whole, self->plan, &self->program,
                                  self->budget.kind == HR_BUDGET_TOTAL ? self->budget.bytes : 0,
                                  &self->suggestion, error);
}

GPtrArray *
hr_cli_turn_to_device (HrCli *self, const HrPlan *plan, GError **error)
{
  g_autoptr (HrGraph) graph = hr_shard (hr_graph_get_whole (self->graph), &plan->sharding, error);
  GPtrArray *programs = graph == NULL ? NULL
                        : hr_graph_get_share (graph) == NULL
                            ? g_ptr_array_new ()
                            : hr_devices_build_programs (graph, plan, &self->program, error);
  guint fullest;

  if (programs == NULL || programs->len == 0)
    return programs;
  fullest = hr_devices_find_fullest (programs, self->budget.kind == HR_BUDGET_TOTAL);
  hr_graph_unref (self->graph);
  self->graph = hr_graph_ref (hr_program_get_graph (programs->pdata[fullest]));
  return programs;
}

gboolean
hr_cli_bind (HrCli *self, GError **error)
{
  self->graph = hr_bind_for_run (self->model, self->plan, &self->run, error);
  return self->graph != NULL;
}

HrProgram *
hr_cli_build_baseline (HrCli *self, GError **error)
{
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (self->plan);

  return hr_program_new (self->graph, sizes, &self->program, error);
}

HrProgram *
hr_cli_build_original (HrCli *self, GError **error)
{
  g_autoptr (HrPlan) sizes = hr_plan_dup_original (self->plan);
  g_autoptr (HrGraph) graph = NULL;

  if (!hr_plan_has_own_form (self->plan) || hr_graph_get_share (self->graph) != NULL)
    return hr_cli_build_baseline (self, error);
  graph = hr_bind_for_run (self->model, sizes, &self->run, error);
  return graph != NULL ? hr_program_new (graph, sizes, &self->program, error) : NULL;
}

gboolean
hr_cli_has_plan (const HrCli *self)
{
  return self->plan->regions->len + self->plan->rebuilt->len + self->plan->recomputed->len > 0 ||
         hr_plan_has_own_form (self->plan);
}

guint64
hr_cli_get_plan_budget (const HrCli *self)
{
  guint count;
  const HrDim *dims = hr_graph_get_dims (self->graph, &count);

  /* Other sizes may also come from --inputs. A mesh's budget is that of only one of its devices. */
  for (guint i = 0; i < count; i++)
    for (guint k = 0; k < self->plan->dims->len; k++)
      if (g_str_equal (g_array_index (self->plan->dims, HrPlanDim, k).name, dims[i].name) &&
          g_array_index (self->plan->dims, HrPlanDim, k).size != dims[i].size)
        return 0;
  return self->typed.dims == NULL && self->typed.shapes == NULL &&
                 !hr_shard_plan_is_enabled (&self->plan->sharding)
             ? self->plan->budget
             : 0;
}

const char *
hr_cli_explain_unknown (const HrCli *self)
{
  return hr_text_take (hr_graph_explain_unknown_sizes (hr_graph_get_whole (self->graph)));
}

HrSearchResult *
hr_cli_search (HrCli *self, gboolean want_frontier, GError **error)
{
  HrSearchOptions options = { HR_GOAL_BUDGET, self->budget.bytes, self->program, want_frontier,
                              .holds_inputs = self->budget.kind == HR_BUDGET_TOTAL };
  HrSearchResult *result;

  if (self->budget.kind == HR_BUDGET_NONE || self->budget.kind == HR_BUDGET_MINIMUM)
    options.goal = self->budget.kind == HR_BUDGET_NONE ? HR_GOAL_DEFAULT : HR_GOAL_MINIMUM;
  else if (self->budget.kind != HR_BUDGET_ARENA)
    {
      g_autoptr (HrProgram) baseline = hr_cli_build_baseline (self, error);

      if (baseline == NULL)
        return NULL;
      options.budget = hr_budget_get_arena_bytes (&self->budget, baseline);
    }
  self->plan->budget = options.budget;
  if (hr_graph_get_share (self->graph) != NULL)
    {
      options.budget = self->budget.kind == HR_BUDGET_TOTAL ? self->budget.bytes : options.budget;
      return hr_devices_search (self->graph, self->plan, &options,
                                self->budget.kind == HR_BUDGET_TOTAL, hr_console_start_progress (),
                                error);
    }
  options.total_budget = self->budget.kind == HR_BUDGET_TOTAL ? self->budget.bytes : 0;
  result = hr_search_forms (self->graph, self->plan, &options, hr_console_start_progress (), error);
  if (result == NULL)
    return NULL;
  hr_graph_unref (self->graph);
  self->graph = hr_graph_ref (result->graph);
  self->plan->budget = result->best.plan->budget;
  return result;
}
