#include "app/cli/hr-cli.h"

#include "engine/explain/hr-why.h"
#include "engine/program/hr-saved.h"

#define MAX_TENSOR_ROWS 8

typedef struct
{
  const HrCli *cli;
  HrProgram *program, *baseline;
  guint n_steps;
  guint64 *curve;
  const HrNode *peak_node;              /* NULL with no steps */
  GPtrArray *alive;                     /* HrStay, at the peak */
  gboolean has_budget, is_within, fits; /* a lower bound can be within a budget, and yet not fit */
  const char *unknown;
  guint64 budget;        /* what the arena may take */
  GPtrArray *passes;     /* HrProgram, if they are wanted */
  GPtrArray *devices;    /* HrProgram, on a mesh */
  guint64 held;          /* what the inputs add, if the caller keeps them */
  HrProfileFit *profile; /* or NULL */
  const guint8 *purposes;
  HrGrowth *growth;
  const char *why; /* NULL with no steps */
} Inspection;

static const char *
get_counted_type (const Inspection *self, const HrTensor *tensor)
{
  HrDtype precision = self->cli->program.precision;

  return hr_dtype_get_name (precision != HR_DTYPE_UNKNOWN &&
                                    (tensor->dtype == HR_F32 || tensor->dtype == HR_F64)
                                ? precision
                                : tensor->dtype);
}

static json_t *
peak_to_json (const Inspection *self)
{
  const HrNode *node = self->peak_node;
  json_t *tensors = json_array ();

  for (guint i = 0; i < self->alive->len; i++)
    {
      const HrStay *stay = self->alive->pdata[i];
      const HrTensor *tensor = hr_graph_get_tensor (self->cli->graph, stay->tensor);

      g_autofree char *growth = hr_growth_dup_formula (self->growth, stay);
      const HrSourceNode *source =
          tensor->producer != HR_NONE
              ? hr_graph_get_node (self->cli->graph, tensor->producer)->source
              : NULL;

      json_array_append_new (
          tensors,
          json_pack ("{s:s, s:o, s:s, s:o, s:s, s:o, s:o}", "name", tensor->name, "shape",
                     hr_json_shape (&stay->shape), "dtype", get_counted_type (self, tensor),
                     "bytes", hr_json_count (stay->bytes), "kind",
                     hr_purpose_get_key (hr_stay_get_purpose (stay, self->purposes)), "growth",
                     hr_json_text (growth), "source",
                     hr_json_text (source != NULL ? source->code : NULL)));
    }
  return json_pack (
      "{s:o, s:s?, s:s?, s:s?, s:o}", "step",
      node != NULL ? json_integer (hr_program_get_peak_step (self->program)) : json_null (), "op",
      node != NULL ? node->op_type : NULL, "node", node != NULL ? node->name : NULL, "module",
      node != NULL ? node->module : NULL, "tensors", tensors);
}

static json_t *
kinds_to_json (const Inspection *self)
{
  json_t *kinds = json_object ();
  HrMix mix = { 0 };

  for (guint i = 0; i < self->alive->len; i++)
    mix.bytes[hr_stay_get_purpose (self->alive->pdata[i], self->purposes)] +=
        ((const HrStay *) self->alive->pdata[i])->bytes;
  for (HrPurpose purpose = 0; purpose < HR_N_PURPOSES; purpose++)
    json_object_set_new (kinds, hr_purpose_get_key (purpose), hr_json_count (mix.bytes[purpose]));
  return kinds;
}

static void
print_json (const Inspection *self)
{
  static const char *const bounds[] = {
    [HR_SIZE_EXACT] = "exact", [HR_SIZE_AT_MOST] = "upper", [HR_SIZE_UNKNOWN] = "lower"
  };
  const HrProgram *program = self->program;
  double flops = hr_program_get_flops (program);
  guint n_dims;
  const HrDim *dims = hr_graph_get_dims (self->cli->graph, &n_dims);
  json_t *curve = json_array (), *defaults = json_array ();
  json_t *object = json_pack (
      "{s:i, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:s, s:o, s:o}", "nodes",
      (int) hr_model_get_graph (self->cli->model)->n_nodes, "dims",
      hr_report_dims_json (self->cli->graph), "default_dims", defaults, "weight_bytes",
      hr_json_count (hr_program_get_weight_bytes (program)), "flops",
      flops < 0x1p62 ? hr_json_count ((guint64) flops) : hr_json_real (flops), "peak_bytes",
      hr_json_count (hr_program_get_peak_bytes (program)), "arena_bytes",
      hr_json_count (hr_program_get_arena_bytes (program)), "floor_bytes",
      hr_json_count (hr_program_get_floor_bytes (program)), "total_bytes",
      hr_json_count (hr_program_get_total_bytes (program)), "bound",
      bounds[self->unknown != NULL ? HR_SIZE_UNKNOWN : hr_program_get_size_kind (program)], "peak",
      peak_to_json (self), "curve", curve);

  for (guint i = 0; i < n_dims; i++)
    if (dims[i].is_default)
      json_array_append_new (defaults, json_string (dims[i].name));
  for (guint i = 0; i < self->n_steps; i++)
    json_array_append_new (curve, hr_json_count (self->curve[i]));
  json_object_set_new (object, "why", hr_json_text (self->why));
  json_object_set_new (object, "kinds", kinds_to_json (self));
  json_object_set_new (object, "unknown", hr_json_text (self->unknown));
  json_object_set_new (object, "held_input_bytes", hr_json_count (self->held));
  hr_report_add_target (object, self->cli);
  if (self->profile != NULL)
    hr_report_add_profile (object, self->profile, program);
  if (self->has_budget)
    json_object_set_new (object, "fits", json_boolean (self->fits));
  if (self->passes != NULL)
    json_object_set_new (object, "passes", hr_report_passes_json (self->cli, self->passes));
  hr_report_add_weight_inputs (object, self->cli->graph);
  hr_report_add_training (object, program);
  if (self->devices->len > 0)
    hr_report_add_devices_json (self->cli, self->devices, object);
  hr_print_json (object);
}

static const char *
format_flops (double flops)
{
  static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
  guint prefix = 0;

  for (; flops >= 999.5 && prefix + 1 < G_N_ELEMENTS (prefixes); prefix++)
    flops /= 1000;
  return hr_text ("%.3g %sFLOP", flops, prefixes[prefix]);
}

static void
print_figures (const Inspection *self)
{
  const HrProgram *program = self->program;
  guint n_nodes = hr_model_get_graph (self->cli->model)->n_nodes;
  HrTable *table = hr_table_new ("lrl");

  hr_table_add (table, _ ("Activations"), hr_text_bytes (hr_program_get_arena_bytes (program)),
                program != self->baseline
                    ? hr_text (_ ("with the plan; %s without it"),
                               hr_text_bytes (hr_program_get_arena_bytes (self->baseline)))
                    : _ ("the arena, with gaps and scratch"));
  hr_table_add (table, _ ("Weights"), hr_text_bytes (hr_program_get_weight_bytes (program)),
                hr_model_check_weights (self->cli->model, NULL) ? "" : _ ("their file is absent"));
  hr_report_add_training_rows (table, program);
  hr_table_add (table, _ ("Total"), hr_text_bytes (hr_program_get_total_bytes (program)), "");
  if (self->held > 0)
    hr_table_add (table, _ ("Held inputs"), hr_text_bytes (self->held),
                  _ ("more, since a caller keeps them"));
  hr_table_add (table, _ ("Floor"), hr_text_bytes (hr_program_get_floor_bytes (program)),
                hr_program_get_runtime (program) == HR_RUNTIME_ENGINE
                    ? _ ("the inputs or the outputs; no plan goes lower")
                    : _ ("the inputs and the outputs; no plan goes lower"));
  hr_table_add (
      table,
      /* Translators: the amount of arithmetic. */
      _ ("Work"), format_flops (hr_program_get_flops (program)),
      hr_text (g_dngettext (GETTEXT_PACKAGE, "in %u node", "in %u nodes", n_nodes), n_nodes));
  hr_table_print (table, FALSE);
  if (self->unknown == NULL && hr_program_get_size_kind (program) == HR_SIZE_EXACT)
    return;
  hr_print_gap ();
  hr_print_paragraph (
      self->unknown != NULL
          ? self->unknown
          : _ ("Some sizes depend on the data, so these figures are an upper bound."));
}

static void
print_peak (const Inspection *self)
{
  const HrNode *node = self->peak_node;
  const char *bytes = hr_text_bytes (hr_program_get_peak_bytes (self->program));
  guint step = hr_program_get_peak_step (self->program), n_hidden = 0;
  HrTable *table = hr_table_new ("rlll");
  guint64 hidden_bytes = 0;

  hr_print_gap ();
  hr_print_chart (self->curve, self->n_steps, bytes);
  hr_print_gap ();
  if (node->module[0] != '\0')
    hr_print_heading (_ ("Peak: %s at step %u of %u, %s in %s"), bytes, step, self->n_steps,
                      node->op_type, node->module);
  else
    hr_print_heading (_ ("Peak: %s at step %u of %u, %s"), bytes, step, self->n_steps,
                      node->op_type);
  for (guint i = 0; i < self->alive->len; i++)
    {
      const HrStay *stay = self->alive->pdata[i];
      const HrTensor *tensor = hr_graph_get_tensor (self->cli->graph, stay->tensor);

      if (i < MAX_TENSOR_ROWS)
        hr_table_add (table, hr_text_bytes (stay->bytes),
                      hr_text_take (hr_shape_to_string (&stay->shape)),
                      get_counted_type (self, tensor), tensor->name);
      else
        {
          n_hidden++;
          hidden_bytes += stay->bytes;
        }
    }
  if (n_hidden > 0)
    hr_table_add (
        table, hr_text_bytes (hidden_bytes), "", "",
        hr_text (g_dngettext (GETTEXT_PACKAGE, "%u smaller tensor", "%u smaller tensors", n_hidden),
                 n_hidden));
  hr_table_print (table, FALSE);
}

static void
print_verdict (const Inspection *self)
{
  gboolean total = self->cli->budget.kind == HR_BUDGET_TOTAL;
  const char *needed =
      hr_text_bytes (total ? hr_program_get_total_bytes (self->program) + self->held
                           : hr_program_get_arena_bytes (self->program));
  const char *limit = hr_text_bytes (total ? self->cli->budget.bytes : self->budget);

  hr_print_gap ();
  hr_print_heading (
      self->fits ? _ ("It fits: it needs %s of the budget of %s.")
      : self->is_within
          ? _ ("Whether it fits is unknown: it needs at least %s, and the budget is %s.")
      : hr_program_get_size_kind (self->program) == HR_SIZE_AT_MOST
          ? _ ("It may not fit: it needs up to %s, and the budget is %s.")
          : _ ("It does not fit: it needs %s, and the budget is %s."),
      needed, limit);
  if (!total && self->is_within &&
      hr_program_get_arena_bytes (self->program) + self->held > self->budget)
    hr_print_line (_ ("That is the arena alone. While a caller holds the inputs, it takes %s."),
                   hr_text_bytes (hr_program_get_arena_bytes (self->program) + self->held));
}

static void
print_report (const Inspection *self)
{
  hr_report_title (self->cli);
  if (self->why != NULL)
    {
      hr_print_paragraph (self->why);
      hr_print_gap ();
    }
  print_figures (self);
  if (self->peak_node != NULL)
    print_peak (self);
  if (self->profile != NULL)
    hr_report_profile (self->profile, self->program);
  hr_report_training (self->program);
  if (self->devices->len > 0)
    hr_report_devices (self->cli, self->devices);
  hr_report_regions (self->cli->graph, self->cli->plan);
  if (self->passes != NULL)
    hr_report_passes (self->cli, self->passes);
  if (self->has_budget)
    print_verdict (self);
}

static char *
dup_why (const Inspection *self)
{
  g_autofree char *cause = hr_why_dup_cause (self->program, self->purposes);
  g_autoptr (HrOutlook) outlook = hr_outlook_new (
      self->program, self->cli->plan, &self->cli->program, self->purposes, self->growth);

  return cause != NULL ? g_strjoin (" ", cause, outlook->outlook, NULL) : NULL;
}

static HrExit
inspect (HrCli *cli, GError **error)
{
  g_autoptr (HrProgram) baseline = NULL, program = NULL;
  g_autoptr (HrProfile) profile = NULL;
  g_autoptr (HrProfileFit) laid = NULL;
  g_autoptr (HrGrowth) growth = NULL;
  g_autofree guint8 *purposes = NULL;
  g_autofree char *trace = NULL, *why = NULL;
  gboolean print_passes = FALSE;
  const GOptionEntry entries[] = {
    { "print-passes", 0, 0, G_OPTION_ARG_NONE, &print_passes,
      N_ ("Show the program and its peak after each pass") },
    { "trace", 0, 0, G_OPTION_ARG_FILENAME, &trace,
      N_ ("A profile from ONNX Runtime or PyTorch, to lay over the curve"), N_ ("FILE") },
    G_OPTION_ENTRY_NULL,
  };
  g_autoptr (GPtrArray) alive = NULL, passes = NULL, devices = NULL;
  g_autofree guint64 *curve = NULL;
  Inspection self = { cli };
  const HrStep *steps;
  guint peak;

  if (!hr_cli_parse (cli, entries, error) ||
      (cli->budget.kind == HR_BUDGET_MINIMUM &&
       !hr_option_fail (error, _ ("“inspect” checks a size; --budget min is for “plan”"))) ||
      !hr_cli_open (cli, error) ||
      (trace != NULL && (profile = hr_profile_read (trace, error)) == NULL))
    return HR_EXIT_FAILED;
  if (profile != NULL && cli->typed.runtime == NULL)
    hr_plan_aim_at (cli->plan, hr_profile_get_runtime (profile));
  if (!hr_cli_bind (cli, error) ||
      (self.devices = devices = hr_cli_turn_to_device (cli, cli->plan, error)) == NULL ||
      (baseline = hr_cli_build_baseline (cli, error)) == NULL)
    return HR_EXIT_FAILED;
  program = hr_cli_has_plan (cli) ? hr_program_new (cli->graph, cli->plan, &cli->program, error)
                                  : hr_program_ref (baseline);
  if (program == NULL ||
      (print_passes && (self.passes = passes = hr_cli_build_passes (cli, error)) == NULL))
    return HR_EXIT_FAILED;

  self.program = program;
  self.baseline = baseline;
  self.held = hr_program_get_held_input_bytes (program);
  if (profile != NULL &&
      (self.profile = laid = hr_profile_lay_over (profile, program, error)) == NULL)
    return HR_EXIT_FAILED;
  steps = hr_program_get_steps (program, &self.n_steps);
  self.curve = curve = g_new (guint64, self.n_steps + 1);
  for (guint i = 0; i < self.n_steps; i++)
    curve[i] = steps[i].live_bytes;
  peak = hr_program_get_peak_step (program);
  self.peak_node = peak != HR_NONE ? hr_graph_get_node (cli->graph, steps[peak].node) : NULL;
  self.alive = alive = peak != HR_NONE ? hr_program_list_alive (program, peak) : g_ptr_array_new ();
  self.purposes = purposes = hr_graph_dup_purposes (cli->graph);
  self.growth = growth = hr_growth_new (cli->graph, cli->plan);
  self.why = why = dup_why (&self);
  self.has_budget = cli->budget.kind != HR_BUDGET_NONE;
  self.budget = hr_budget_get_arena_bytes (&cli->budget, baseline);
  self.is_within = cli->budget.kind == HR_BUDGET_TOTAL
                       ? hr_program_get_total_bytes (program) + self.held <= cli->budget.bytes
                       : hr_program_get_arena_bytes (program) <= self.budget;
  self.unknown = hr_cli_explain_unknown (cli);
  self.fits = self.is_within && self.unknown == NULL;
  if (cli->json)
    print_json (&self);
  else
    print_report (&self);
  return self.has_budget && !self.fits ? HR_EXIT_NOT_MET : HR_EXIT_DONE;
}

const HrCommand hr_command_inspect = {
  "inspect", N_ ("Show where the memory goes, or check that it fits a budget"),
  HR_TAKES_MODEL | HR_TAKES_PRECISION | HR_TAKES_BUDGET | HR_TAKES_RUNTIME, inspect
};
