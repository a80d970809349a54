/* The options that say how to take a model: its sizes, outputs, device and budget. Both programs
 * have them. A value that cannot be read gives a G_OPTION_ERROR. */
#pragma once

#include "app/cli/hr-mesh-options.h"

typedef enum
{
  HR_OPTIONS_PRECISION = 1 << 0,
  HR_OPTIONS_BUDGET = 1 << 1,
  HR_OPTIONS_RUNTIME = 1 << 2,
} HrOptionalOptions;

/* As they were typed. Start with all zeroes. */
typedef struct
{
  GStrv dims, shapes, outputs, dropped, slices, weight_inputs, frozen, only, probes;
  char *loss, *optimiser;
  gboolean train, gather, stream;
  char *runtime, *card, *device, *threads, *precision, *budget, *total_budget;
  gboolean naive, no_views, no_in_place, no_reorder;
  HrMeshOptions mesh;
} HrModelOptions;

void hr_model_options_clear (HrModelOptions *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (HrModelOptions, hr_model_options_clear)

/* Entries that write to @self, and end with an empty one. Free them with g_free(). */
GOptionEntry *hr_model_options_dup_entries (HrModelOptions *self, HrOptionalOptions optional);
/* Overrides what @plan and @program say. The budget is only checked. */
gboolean hr_model_options_apply (const HrModelOptions *self, HrPlan *plan,
                                 HrProgramOptions *program, GError **error);

typedef enum
{
  HR_BUDGET_NONE,
  HR_BUDGET_MINIMUM,
  HR_BUDGET_ARENA,
  HR_BUDGET_SHARE, /* of the baseline's arena */
  HR_BUDGET_TOTAL, /* weights included */
} HrBudgetKind;

typedef struct
{
  HrBudgetKind kind;
  guint64 bytes;
  double share;
} HrBudget;

gboolean hr_model_options_get_budget (const HrModelOptions *self, HrBudget *budget, GError **error);
/* What it leaves for the arena; 0 if it sets no size, or if the weights alone are over it. */
guint64 hr_budget_get_arena_bytes (const HrBudget *self, const HrProgram *baseline);

/* Reads the value of the option @name, a whole number from @least to @most. */
gboolean hr_option_parse_number (const char *name, const char *text, gint64 least, gint64 most,
                                 gint64 *number, GError **error);
/* Sets a G_OPTION_ERROR and returns FALSE. */
gboolean hr_option_fail (GError **error, const char *format, ...) G_GNUC_PRINTF (2, 3);
