#include "ui/plan/hr-trial-card.h"

#include "engine/base/hr-units.h"
#include "engine/targets/hr-runtime.h"
#include "ui/document/hr-budget-check.h"
#include "ui/memory/hr-labels.h"

enum
{
  ROW_HEADER,
  ROW_PREDICTED,
  ROW_MEASURED,
  ROW_TIME,
  ROW_DIFFERENCE,
  N_ROWS
};

struct _HrTrialCard
{
  HrPane pane;
  GtkWidget *heading, *notes;
  GtkWidget *cells[N_ROWS][3]; /* the row's name, then without and with the plan */
};

G_DEFINE_FINAL_TYPE (HrTrialCard, hr_trial_card, HR_TYPE_PANE)

/* Takes @text. */
static void
set_cell (HrTrialCard *self, int row, int column, char *text)
{
  gtk_label_set_label (GTK_LABEL (self->cells[row][column]), text);
  g_free (text);
}

static void
show_run (HrTrialCard *self, int column, const HrRunResult *run, guint64 predicted)
{
  set_cell (self, ROW_PREDICTED, column, hr_format_bytes (predicted));
  set_cell (self, ROW_MEASURED, column,
            run != NULL ? hr_format_bytes (run->measured_peak_bytes) : g_strdup (_ ("too large")));
  set_cell (self, ROW_TIME, column, run != NULL ? hr_label_seconds (run->seconds) : g_strdup ("–"));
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
  g_autofree char *source = NULL;
  const HrConfirmation *result;
  Verdict verdict;

  if (trial != NULL && !gtk_widget_get_visible (GTK_WIDGET (self)))
    hr_scroll_to (GTK_WIDGET (self), GTK_WIDGET (self));
  gtk_widget_set_visible (GTK_WIDGET (self), trial != NULL);
  if (trial == NULL)
    return;
  result = trial->confirmation;
  verdict = !result->confirmed ? VERDICT_NOT_CONFIRMED
            : excess > 0       ? VERDICT_OVER_BUDGET
                               : VERDICT_CONFIRMED;
  hr_text_label_take (self->heading, dup_heading (trial, verdict));
  hr_set_class (self->heading, "success", verdict == VERDICT_CONFIRMED);
  hr_set_class (self->heading, "error", verdict != VERDICT_CONFIRMED);
  show_run (self, 1, result->baseline, result->baseline_arena_bytes);
  show_run (self, 2, result->planned, result->planned->arena_bytes);
  set_cell (self, ROW_DIFFERENCE, 2, g_strdup_printf ("%.2g", result->max_abs_error));
  source = g_strdup_printf (_ ("Measured by %s, without weights"), result->planned->measured_by);
  gtk_widget_set_tooltip_text (self->cells[ROW_MEASURED][0], source);
  hr_text_label_take (self->notes, dup_notes (trial, verdict, excess));
}

static void
build (HrPane *pane)
{
  HrTrialCard *self = HR_TRIAL_CARD (pane);
  const char *names[N_ROWS] = { "", _ ("Predicted"), _ ("Measured"), _ ("Time"),
                                _ ("Largest difference") };
  const char *styles[3] = { "dim-label", "numeric", "numeric heading" };
  GtkWidget *card, *grid;

  self->heading = hr_append (self, hr_text_label_new ("", "heading"));
  card = hr_append (self, hr_card_new ());
  grid =
      hr_append (card, g_object_new (GTK_TYPE_GRID, "row-spacing", 3, "column-spacing", 16, NULL));
  self->notes = hr_append (card, hr_text_label_new ("", "caption dim-label"));
  for (int row = 0; row < N_ROWS; row++)
    for (int column = 0; column < 3; column++)
      {
        gboolean wide = row == ROW_DIFFERENCE && column == 0;
        GtkWidget *cell;

        if (row == ROW_DIFFERENCE && column == 1)
          continue;
        cell = g_object_new (GTK_TYPE_LABEL, "label", names[row], "xalign", column > 0 ? 1.0 : 0.0,
                             "hexpand", column == 0, NULL);
        hr_add_classes (cell, row == ROW_HEADER ? "caption dim-label" : styles[column]);
        gtk_grid_attach (GTK_GRID (grid), cell, column, row, wide ? 2 : 1, 1);
        self->cells[row][column] = cell;
      }
  gtk_label_set_label (GTK_LABEL (self->cells[ROW_HEADER][1]), _ ("no plan"));
  gtk_label_set_label (GTK_LABEL (self->cells[ROW_HEADER][2]), _ ("with plan"));
}

static void
hr_trial_card_class_init (HrTrialCardClass *klass)
{
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_trial_card_init (HrTrialCard *self)
{
}
