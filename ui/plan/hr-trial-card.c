#include "ui/plan/hr-trial-card.h"

#include "engine/base/hr-units.h"
#include "engine/targets/hr-runtime.h"
#include "ui/document/hr-budget-check.h"
#include "ui/memory/hr-labels.h"
#include "ui/widgets/hr-glossary.h"

struct _HrTrialCard
{
  HrPane pane;
  GtkWidget *heading, *notes, *predicted, *measured, *difference;
  GtkWidget *predicted_before, *predicted_after, *measured_before, *measured_after;
  GtkWidget *time_before, *time_after, *difference_after;
};

G_DEFINE_FINAL_TYPE (HrTrialCard, hr_trial_card, HR_TYPE_PANE)

/* Without a @run, the time is the estimate. */
static void
show_run (GtkWidget *measured, GtkWidget *time, const HrRunResult *run, const HrProgram *program,
          gboolean was_tried)
{
  g_autofree char *seconds =
      hr_label_seconds (run != NULL ? run->seconds : hr_program_get_seconds (program));

  hr_text_label_take (measured, run != NULL ? hr_format_bytes (run->measured_peak_bytes)
                                            : g_strdup (was_tried ? _ ("too large") : "–"));
  hr_text_label_take (time, g_strconcat (run != NULL ? "" : "≈ ", seconds, NULL));
}

typedef enum
{
  VERDICT_CONFIRMED,
  VERDICT_NOT_CONFIRMED,
  VERDICT_OVER_BUDGET, /* and otherwise confirmed */
} Verdict;

static char *
dup_heading (const HrTrial *trial, Verdict verdict)
{
  const char *device = trial->confirmation->planned->device;
  guint n_ranks = trial->confirmation->planned->ranks->len;
  /* Translators: a runtime follows, such as “ONNX Runtime”. */
  const char *const in_runtime[] = { _ ("Confirmed in %s"), _ ("Not Confirmed in %s"),
                                     _ ("Over the Budget in %s") };
  const char *const on_ranks[] = {
    ngettext ("Confirmed on %u Rank", "Confirmed on %u Ranks", n_ranks),
    ngettext ("Not Confirmed on %u Rank", "Not Confirmed on %u Ranks", n_ranks),
    ngettext ("Over the Budget on %u Rank", "Over the Budget on %u Ranks", n_ranks),
  };
  const char *const on_device[] = { _ ("Confirmed on %s"), _ ("Not Confirmed on %s"),
                                    _ ("Over the Budget on %s") };

  if (trial->runtime != HR_RUNTIME_ENGINE)
    return g_strdup_printf (in_runtime[verdict], hr_runtime_get_title (trial->runtime));
  if (n_ranks > 0)
    return g_strdup_printf (on_ranks[verdict], n_ranks);
  return g_strdup_printf (on_device[verdict], g_str_equal (device, "cpu") ? _ ("CPU") : device);
}

static GString *
begin_note (GString *notes)
{
  return g_string_append (notes, notes->len > 0 ? " " : "");
}

static char *
dup_notes (const HrTrial *trial, Verdict verdict, guint64 excess)
{
  const HrConfirmation *result = trial->confirmation;
  gboolean is_plain = verdict == VERDICT_CONFIRMED && result->baseline != NULL &&
                      result->planned->ranks->len == 0 && trial->runtime == trial->plan->runtime;
  GString *notes = g_string_new (is_plain ? NULL : result->summary);
  g_autofree char *size = hr_format_bytes (excess);

  if (excess > 0)
    g_string_append_printf (begin_note (notes), _ ("The run took %s more than the budget."), size);
  if (trial->random_weights)
    g_string_append (begin_note (notes), _ ("Random weights stood in for the missing ones."));
  return g_string_free (notes, notes->len == 0);
}

static void
update (HrPane *pane)
{
  HrTrialCard *self = HR_TRIAL_CARD (pane);
  const HrTrial *trial = hr_document_get_trial (pane->document);
  HrBudgetCheck check = hr_document_check_budget (pane->document);
  guint64 excess = check.outcome == HR_BUDGET_MISSED_BY_RUN
                       ? check.bytes - hr_document_get_budget (pane->document).bytes
                       : 0;
  const HrSnapshot *snapshot = hr_pane_get_snapshot (pane);
  const HrProgram *program = hr_snapshot_get_program (snapshot);
  const HrConfirmation *result = trial != NULL ? trial->confirmation : NULL;
  Verdict verdict = result == NULL || !result->confirmed ? VERDICT_NOT_CONFIRMED
                    : excess > 0                         ? VERDICT_OVER_BUDGET
                                                         : VERDICT_CONFIRMED;
  g_autofree char *source = result != NULL ? g_strdup_printf (_ ("Measured by %s, without weights"),
                                                              result->planned->measured_by)
                                           : NULL;

  if (trial != NULL && !gtk_widget_get_visible (self->heading))
    hr_scroll_to (gtk_widget_get_parent (GTK_WIDGET (self)), GTK_WIDGET (self));
  gtk_widget_set_visible (GTK_WIDGET (self), trial != NULL || snapshot->planned != NULL);
  hr_text_label_take (self->heading, trial != NULL ? dup_heading (trial, verdict) : NULL);
  hr_set_class (self->heading, "success", verdict == VERDICT_CONFIRMED);
  hr_set_class (self->heading, "error", verdict != VERDICT_CONFIRMED);
  hr_text_label_take (self->predicted_before,
                      hr_format_bytes (result != NULL
                                           ? result->baseline_arena_bytes
                                           : hr_program_get_arena_bytes (snapshot->original)));
  hr_text_label_take (self->predicted_after,
                      hr_format_bytes (result != NULL ? result->planned->arena_bytes
                                                      : hr_program_get_arena_bytes (program)));
  show_run (self->measured_before, self->time_before, result != NULL ? result->baseline : NULL,
            snapshot->original, result != NULL);
  show_run (self->measured_after, self->time_after, result != NULL ? result->planned : NULL,
            program, result != NULL);
  hr_text_label_take (self->difference_after, result != NULL
                                                  ? g_strdup_printf ("%.2g", result->max_abs_error)
                                                  : g_strdup ("–"));
  gtk_widget_set_tooltip_text (self->measured,
                               source != NULL ? source : hr_term_get_meaning (HR_TERM_MEASURED));
  hr_text_label_take (self->notes, trial != NULL ? dup_notes (trial, verdict, excess) : NULL);
}

static void
build (HrPane *pane)
{
  hr_explain (HR_TRIAL_CARD (pane)->predicted, HR_TERM_PREDICTED);
  hr_explain (HR_TRIAL_CARD (pane)->difference, HR_TERM_DIFFERENCE);
}

static void
hr_trial_card_class_init (HrTrialCardClass *klass)
{
  static const HrChildName children[] = { HR_CHILD_NAME (HrTrialCard, heading),
                                          HR_CHILD_NAME (HrTrialCard, notes),
                                          HR_CHILD_NAME (HrTrialCard, predicted),
                                          HR_CHILD_NAME (HrTrialCard, measured),
                                          HR_CHILD_NAME (HrTrialCard, difference),
                                          HR_CHILD_NAME (HrTrialCard, predicted_before),
                                          HR_CHILD_NAME (HrTrialCard, predicted_after),
                                          HR_CHILD_NAME (HrTrialCard, measured_before),
                                          HR_CHILD_NAME (HrTrialCard, measured_after),
                                          HR_CHILD_NAME (HrTrialCard, time_before),
                                          HR_CHILD_NAME (HrTrialCard, time_after),
                                          HR_CHILD_NAME (HrTrialCard, difference_after),
                                          { NULL } };

  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  hr_class_set_template (klass, "plan/hr-trial-card.ui", children);
}

static void
hr_trial_card_init (HrTrialCard *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
