/* What the commands of headroom-cli share. */
#pragma once

#include "app/cli/hr-console.h"
#include "app/cli/hr-model-options.h"
#include "engine/base/hr-error.h"
#include "engine/run/hr-profile.h"
#include "engine/write/hr-export.h"

typedef enum
{
  HR_EXIT_DONE = 0,
  HR_EXIT_FAILED =
      1, /* what a command returns with any error; a G_OPTION_ERROR makes it the next */
  HR_EXIT_USAGE = 2,
  HR_EXIT_NOT_MET = 3,
} HrExit;

typedef struct _HrCommand HrCommand;

typedef struct
{
  const HrCommand *command;
  GStrv arguments; /* the command's name, and what follows it */

  /* From hr_cli_parse(). */
  gboolean json;
  HrModelOptions typed;
  char *model_path, *plan_path;
  HrProgramOptions program;
  HrBudget budget;
  HrRunOptions run;
  char *inputs_folder, *save_folder, *repeat;

  /* From hr_cli_open() and hr_cli_bind(). */
  HrModel *model;
  HrPlan *plan;          /* the file's if there is one, overridden by the options */
  HrRuntime planned_for; /* as the file says */
  HrGraph *graph;
  HrMeshSuggestion suggestion; /* from --mesh auto */
} HrCli;

typedef enum
{
  HR_TAKES_MODEL = 1 << 0, /* with the model options and --plan */
  HR_TAKES_PRECISION = 1 << 1,
  HR_TAKES_BUDGET = 1 << 2,
  HR_TAKES_RUN_OPTIONS = 1 << 3,
  HR_TAKES_RUNTIME = 1 << 4,
} HrCommandFlags;

struct _HrCommand
{
  const char *name;
  const char *summary; /* marked with N_() */
  HrCommandFlags flags;
  HrExit (*run) (HrCli *cli, GError **error);
};

extern const HrCommand hr_command_inspect, hr_command_plan, hr_command_fit, hr_command_run,
    hr_command_confirm, hr_command_export, hr_command_devices, hr_command_calibrate,
    hr_command_lesson;

void hr_cli_clear (HrCli *self);

/* @entries are the command's own, and may be NULL. */
gboolean hr_cli_parse (HrCli *self, const GOptionEntry *entries, GError **error);
/* Reads the model and the plan. A plan in the model's place stands for both. */
gboolean hr_cli_open (HrCli *self, GError **error);
gboolean hr_cli_bind (HrCli *self, GError **error);
/* On a mesh, makes the graph the fullest device's under @plan, and gives every device's HrProgram.
 * Otherwise it gives none. */
GPtrArray *hr_cli_turn_to_device (HrCli *self, const HrPlan *plan, GError **error);
HrProgram *hr_cli_build_baseline (HrCli *self, GError **error);
/* Likewise in the model's own form, whose graph may be another. */
HrProgram *hr_cli_build_original (HrCli *self, GError **error);
/* Whether the plan has regions or rebuilt tensors. */
gboolean hr_cli_has_plan (const HrCli *self);
/* The arena bytes that the plan was made to fit, if it is used at its own sizes; else 0. */
guint64 hr_cli_get_plan_budget (const HrCli *self);
/* Why the figures are only a lower bound, and what to do about it; or NULL. */
const char *hr_cli_explain_unknown (const HrCli *self);
/* Searches under the budget that was typed, keeping the plan's pinned regions. */
HrSearchResult *hr_cli_search (HrCli *self, gboolean want_frontier, GError **error);

/* Adds the region of a --chunk to the plan. */
gboolean hr_cli_add_chunk (HrCli *self, const char *text, GError **error);

/* Parts of several reports. */

/* The model's name and the sizes, saying which are defaults. */
void hr_report_title (const HrCli *self);
/* The runtime and the card that the figures are for. */
void hr_report_target (const HrCli *self);
void hr_report_add_target (json_t *object, const HrCli *self);
void hr_report_profile (const HrProfileFit *fit, const HrProgram *program);
void hr_report_add_profile (json_t *object, const HrProfileFit *fit, const HrProgram *program);
void hr_report_add_weight_inputs (json_t *object, HrGraph *graph);
json_t *hr_report_dims_json (const HrGraph *graph);
/* Repeats of a region share a row. */
void hr_report_regions (HrGraph *graph, const HrPlan *plan);
json_t *hr_report_regions_json (HrGraph *graph, const HrPlan *plan);
/* The program after each HrPass, and the two reports of those. */
GPtrArray *hr_cli_build_passes (const HrCli *self, GError **error);
void hr_report_passes (const HrCli *self, const GPtrArray *programs);
json_t *hr_report_passes_json (const HrCli *self, const GPtrArray *programs);
json_t *hr_report_run_json (const HrRunResult *result);
/* "−93%". */
const char *hr_report_change (double before, double after);

/* These add nothing without training. */
void hr_report_add_gradient_names (json_t *object, const HrGraph *graph);
void hr_report_add_training (json_t *object, const HrProgram *program);
void hr_report_add_training_rows (HrTable *table, const HrProgram *program);
void hr_report_training (const HrProgram *program);

/* Of a mesh: @programs has each device's. */
void hr_report_devices (const HrCli *cli, const GPtrArray *programs);
void hr_report_add_devices_json (const HrCli *cli, const GPtrArray *programs, json_t *object);
void hr_report_ranks (const HrRunResult *result);
json_t *hr_report_ranks_json (const HrRunResult *result);
