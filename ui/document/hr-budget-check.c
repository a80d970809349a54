#include "ui/document/hr-budget-check.h"

static guint64
get_measured (const HrRunResult *run, guint device)
{
  return device < run->ranks->len
             ? g_array_index (run->ranks, HrRankFigures, device).measured_peak_bytes
             : run->measured_peak_bytes;
}

HrBudgetCheck
hr_document_check_budget (HrDocument *self)
{
  const HrSnapshot *snapshot = hr_document_get_snapshot (self);
  const HrTrial *trial = hr_document_get_trial (self);
  HrBudgetSetting budget = hr_document_get_budget (self);
  HrBudgetCheck check = { .size_kind = hr_snapshot_get_size_kind (snapshot) };
  guint64 measured = 0;
  gboolean is_within;

  for (guint i = 0; i < hr_snapshot_get_n_devices (snapshot); i++)
    {
      const HrProgram *program = hr_snapshot_get_device (snapshot, i);
      guint64 weights =
          budget.counts_weights || budget.bytes == 0 ? hr_program_get_resting_bytes (program) : 0;
      guint64 held = budget.counts_weights || budget.bytes == 0
                         ? hr_program_get_held_input_bytes (program)
                         : 0;

      check.bytes = MAX (check.bytes, hr_program_get_arena_bytes (program) + held + weights);
      if (trial != NULL)
        measured = MAX (measured, get_measured (trial->confirmation->planned, i) + weights);
    }
  if (budget.bytes == 0)
    return check;
  if (!hr_measurement_fits (measured, budget.bytes))
    return (HrBudgetCheck){ HR_BUDGET_MISSED_BY_RUN, measured, HR_SIZE_EXACT };
  is_within = check.bytes <= budget.bytes;
  check.outcome = check.size_kind == (is_within ? HR_SIZE_UNKNOWN : HR_SIZE_AT_MOST)
                      ? HR_BUDGET_UNSURE
                  : is_within ? HR_BUDGET_MET
                              : HR_BUDGET_MISSED;
  return check;
}
