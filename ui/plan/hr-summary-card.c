#include "ui/plan/hr-summary-card.h"

#include "engine/base/hr-units.h"
#include "engine/devices/hr-cards.h"
#include "engine/targets/hr-runtime.h"
#include "ui/document/hr-budget-check.h"
#include "ui/memory/hr-labels.h"
#include "ui/plan/hr-trial-card.h"
#include "ui/widgets/hr-glossary.h"

#include <math.h>

struct _HrSummaryCard
{
  HrPane pane;
  GtkWidget *figure, *saving, *target, *profile;
  GtkWidget *entry, *counts_weights, *icon, *verdict, *unknown;
  HrBudgetSetting shown; /* in the entry, */
  char *shown_text;      /* as this text */
};

G_DEFINE_FINAL_TYPE (HrSummaryCard, hr_summary_card, HR_TYPE_PANE)

/* Streamed weights lie in the arena, so the others are then counted too. */
static guint64
count_bytes (const HrSnapshot *snapshot, const HrProgram *program)
{
  return hr_plan_streams (snapshot->plan) ? hr_program_get_total_bytes (program)
                                          : hr_program_get_arena_bytes (program);
}

/* "868 → 58 MiB". */
static char *
format_change (const HrSnapshot *snapshot)
{
  g_autofree char *from = hr_format_bytes (count_bytes (snapshot, snapshot->original)),
                  *to =
                      hr_label_bytes (snapshot->planned, count_bytes (snapshot, snapshot->planned));
  char *unit = strrchr (from, ' ');

  if (unit != NULL && g_str_has_suffix (to, unit))
    *unit = '\0';
  return g_strdup_printf ("%s → %s", from, to);
}

static char *
describe_saving (const HrSnapshot *snapshot)
{
  double memory = (double) count_bytes (snapshot, snapshot->planned) /
                  fmax ((double) count_bytes (snapshot, snapshot->original), 1);
  double time = hr_program_get_seconds (snapshot->planned) /
                fmax (hr_program_get_seconds (snapshot->original), 1e-12);
  GString *text = g_string_new (NULL);

  if (fabs (memory - 1) < 0.005)
    g_string_append (text, _ ("No saving"));
  else
    g_string_printf (text, memory < 1 ? _ ("%.0f%% less") : _ ("%.0f%% more"),
                     memory < 1 ? fmin (100 - 100 * memory, 99) : 100 * memory - 100);
  g_string_append (text, " · ");
  if (fabs (time - 1) < 0.035)
    g_string_append (text, _ ("about the same time"));
  else if (time >= 2)
    g_string_append_printf (text, _ ("about %.1f times as slow"), time);
  else
    g_string_append_printf (text,
                            time < 1 ? _ ("about %.0f%% less time") : _ ("about %.0f%% more time"),
                            fabs (100 * time - 100));
  if (hr_plan_streams (snapshot->plan))
    g_string_append_printf (text, "\n%s", _ ("That counts the weights, which are streamed"));
  return g_string_free (text, FALSE);
}

/* NULL for the engine on a device of this machine. */
static char *
describe_target (const HrProgram *program)
{
  const char *device = hr_program_get_target (program)->name,
             *runtime = hr_runtime_get_title (hr_program_get_runtime (program));

  if (hr_device_is_card (device))
    /* Translators: a runtime, and the name of a GPU. */
    return g_strdup_printf (_ ("Predicted for %s on %s, which is not here"), runtime,
                            device + strlen (HR_CARD_PREFIX));
  return hr_program_get_runtime (program) != HR_RUNTIME_ENGINE
             ? g_strdup_printf (_ ("Predicted for %s"), runtime)
             : NULL;
}

static void
update_profile (HrSummaryCard *self, const HrProgram *program)
{
  const HrProfile *profile = hr_document_get_profile (self->pane.document);
  g_autoptr (HrProfileFit) fit =
      profile != NULL ? hr_profile_lay_over (profile, program, NULL) : NULL;

  hr_text_label_set (self->profile, fit != NULL ? fit->summary : NULL);
}

static void
update_figures (HrSummaryCard *self, const HrSnapshot *snapshot)
{
  const HrProgram *program = hr_snapshot_get_program (snapshot);
  g_autofree char *figure = snapshot->planned != NULL
                                ? format_change (snapshot)
                                : hr_label_bytes (program, hr_program_get_arena_bytes (program));
  g_autofree char *saving = snapshot->planned != NULL
                                ? describe_saving (snapshot)
                                : g_strdup (_ ("Working memory, with no plan"));

  hr_text_label_set (self->figure, figure);
  hr_text_label_set (self->saving, saving);
  hr_text_label_take (self->target, describe_target (program));
  update_profile (self, program);
  hr_text_label_set (self->unknown, snapshot->unknown_sizes);
}

static void
show_verdict (HrSummaryCard *self, const char *text, const char *icon, const char *style)
{
  gtk_widget_set_css_classes (
      gtk_widget_get_parent (self->verdict),
      (const char *[]){ style, icon != NULL ? "heading" : "caption", NULL });
  gtk_image_set_from_icon_name (GTK_IMAGE (self->icon), icon);
  gtk_widget_set_visible (self->icon, icon != NULL);
  hr_text_label_set (self->verdict, text);
}

static char *
describe_check (const HrBudgetCheck *check, HrBudgetSetting budget, gboolean has_mesh)
{
  g_autofree char *limit = hr_format_bytes (budget.bytes),
                  *need = hr_label_bound (check->size_kind, check->bytes);

  switch (check->outcome)
    {
    case HR_BUDGET_NONE:
      return g_strdup_printf (has_mesh ? _ ("With its weights the fullest device needs %s")
                                       : _ ("With its weights and inputs it needs %s"),
                              need);
    case HR_BUDGET_MET:
      return g_strdup_printf (budget.counts_weights ? _ ("Fits in %s: %s with weights")
                                                    : _ ("Fits in %s: needs %s"),
                              limit, need);
    case HR_BUDGET_MISSED:
      return g_strdup_printf (budget.counts_weights ? _ ("Does not fit in %s: %s with weights")
                                                    : _ ("Does not fit in %s: needs %s"),
                              limit, need);
    case HR_BUDGET_MISSED_BY_RUN:
      return g_strdup_printf (budget.counts_weights
                                  ? _ ("Does not fit in %s: a run took %s with weights")
                                  : _ ("Does not fit in %s: a run took %s"),
                              limit, need);
    default:
      return g_strdup_printf (_ ("Cannot tell whether %s is enough: needs %s"), limit, need);
    }
}

static void
update_verdict (HrSummaryCard *self, HrBudgetSetting budget)
{
  static const struct
  {
    const char *icon, *style;
  } looks[] = {
    [HR_BUDGET_NONE] = { NULL, "dim-label" },
    [HR_BUDGET_MET] = { "emblem-ok-symbolic", "success" },
    [HR_BUDGET_MISSED] = { "dialog-warning-symbolic", "error" },
    [HR_BUDGET_MISSED_BY_RUN] = { "dialog-warning-symbolic", "error" },
    [HR_BUDGET_UNSURE] = { "dialog-warning-symbolic", "warning" },
  };
  HrBudgetCheck check = hr_document_check_budget (self->pane.document);
  g_autofree char *text =
      describe_check (&check, budget, hr_pane_get_snapshot (&self->pane)->devices != NULL);

  /* The snapshot is then of other sizes than those that were asked for. */
  if (hr_document_get_problem (self->pane.document) != NULL)
    show_verdict (self, _ ("These figures are for the last settings that worked"),
                  looks[HR_BUDGET_UNSURE].icon, looks[HR_BUDGET_UNSURE].style);
  else
    show_verdict (self, text, looks[check.outcome].icon, looks[check.outcome].style);
}

static void
set_shown_text (HrSummaryCard *self, const char *text)
{
  g_free (self->shown_text);
  self->shown_text = g_strdup (text);
}

static void
update (HrPane *pane)
{
  HrSummaryCard *self = HR_SUMMARY_CARD (pane);
  const HrSnapshot *snapshot = hr_pane_get_snapshot (pane);
  HrBudgetSetting budget = hr_document_get_budget (pane->document);

  update_figures (self, snapshot);
  if (budget.bytes != self->shown.bytes || self->shown_text == NULL)
    {
      g_autofree char *text = budget.bytes > 0 ? hr_format_bytes (budget.bytes) : g_strdup ("");

      set_shown_text (self, text);
      gtk_editable_set_text (GTK_EDITABLE (self->entry), text);
      gtk_widget_remove_css_class (self->entry, "error");
    }
  self->shown = budget;
  gtk_check_button_set_active (GTK_CHECK_BUTTON (self->counts_weights), budget.counts_weights);
  if (!gtk_widget_has_css_class (self->entry, "error"))
    update_verdict (self, budget);
}

/* A size, or a percentage of the baseline's arena. */
static gboolean
parse_budget (HrSummaryCard *self, char *text, HrBudgetSetting *budget, GError **error)
{
  char *end;
  double percent;

  budget->bytes = 0;
  if (g_regex_match_simple ("^[1-9]\\d{0,4}$", text, 0, 0))
    return hr_fail (error, HR_ERROR_INVALID, _ ("Add a unit, such as %s MiB."), text);
  if (!g_str_has_suffix (text, "%"))
    return *text == '\0' || hr_parse_bytes (text, &budget->bytes, error);
  percent = g_ascii_strtod (g_strdelimit (text, ",", '.'), &end);
  if (!g_str_equal (g_strchug (end), "%") || !(percent > 0 && percent <= 100))
    return hr_fail (error, HR_ERROR_INVALID, _ ("Give a percentage above 0 and up to 100."));
  budget->bytes = (guint64) fmax (
      1, percent / 100 *
             (double) hr_program_get_arena_bytes (hr_pane_get_snapshot (&self->pane)->original));
  budget->counts_weights = FALSE;
  return TRUE;
}

void
hr_summary_card_commit (HrSummaryCard *self)
{
  const char *typed = gtk_editable_get_text (GTK_EDITABLE (self->entry));
  g_autofree char *text = g_strstrip (g_strdup (typed));
  HrBudgetSetting budget = self->shown;
  g_autoptr (GError) error = NULL;

  if (self->pane.updating)
    return;
  gtk_widget_remove_css_class (self->entry, "error");
  if (g_str_equal (typed, self->shown_text))
    hr_pane_update (&self->pane);
  else if (parse_budget (self, text, &budget, &error))
    {
      set_shown_text (self, NULL);
      hr_document_set_budget (self->pane.document, budget, NULL);
    }
  else
    {
      gtk_widget_add_css_class (self->entry, "error");
      show_verdict (self, error->message, "dialog-warning-symbolic", "error");
    }
}

void
hr_summary_card_edit_budget (HrSummaryCard *self)
{
  gtk_widget_grab_focus (self->entry);
}

static void
on_weights_toggled (HrSummaryCard *self, GtkCheckButton *button)
{
  if (!self->pane.updating)
    hr_document_set_budget (
        self->pane.document,
        (HrBudgetSetting){ self->shown.bytes, gtk_check_button_get_active (button) }, NULL);
}

static void
build (HrPane *pane)
{
  hr_explain (HR_SUMMARY_CARD (pane)->figure, HR_TERM_ARENA);
  hr_explain (HR_SUMMARY_CARD (pane)->verdict, HR_TERM_BUDGET);
  hr_explain (HR_SUMMARY_CARD (pane)->target, HR_TERM_TARGET);
}

static void
hr_summary_card_dispose (GObject *object)
{
  HrSummaryCard *self = HR_SUMMARY_CARD (object);

  g_clear_pointer (&self->shown_text, g_free);
  G_OBJECT_CLASS (hr_summary_card_parent_class)->dispose (object);
}

static void
hr_summary_card_class_init (HrSummaryCardClass *klass)
{
  static const HrChildName children[] = {
    HR_CHILD_NAME (HrSummaryCard, figure),  HR_CHILD_NAME (HrSummaryCard, saving),
    HR_CHILD_NAME (HrSummaryCard, target),  HR_CHILD_NAME (HrSummaryCard, profile),
    HR_CHILD_NAME (HrSummaryCard, entry),   HR_CHILD_NAME (HrSummaryCard, counts_weights),
    HR_CHILD_NAME (HrSummaryCard, icon),    HR_CHILD_NAME (HrSummaryCard, verdict),
    HR_CHILD_NAME (HrSummaryCard, unknown), { NULL }
  };

  G_OBJECT_CLASS (klass)->dispose = hr_summary_card_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  g_type_ensure (HR_TYPE_TRIAL_CARD);
  hr_class_set_template (klass, "plan/hr-summary-card.ui", children);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), hr_summary_card_commit);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), on_weights_toggled);
}

static void
hr_summary_card_init (HrSummaryCard *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
