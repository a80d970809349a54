#include "ui/plan/hr-counting-panel.h"

#include "engine/base/hr-units.h"
#include "ui/document/hr-worker.h"
#include "ui/plan/hr-outputs-entry.h"
#include "ui/plan/hr-weight-inputs-pane.h"

static const HrDtype precisions[] = { HR_DTYPE_UNKNOWN, HR_F16, HR_BF16 };

/* Each is on while its option is FALSE. */
static const struct
{
  const char *title;
  glong option;
} savings[] = {
  { N_ ("Views"), G_STRUCT_OFFSET (HrProgramOptions, no_views) },
  { N_ ("In-Place Ops"), G_STRUCT_OFFSET (HrProgramOptions, no_in_place) },
  { N_ ("Reordering"), G_STRUCT_OFFSET (HrProgramOptions, no_reordering) },
  { N_ ("All of These, and Simplifying"), G_STRUCT_OFFSET (HrProgramOptions, naive) },
};

#define N_SAVINGS G_N_ELEMENTS (savings)
#define OPTION(options, index) G_STRUCT_MEMBER (gboolean, options, savings[index].option)

struct _HrCountingPanel
{
  HrPane pane;
  GtkWidget *button; /* the one that opens it */
  GtkWidget *toggles[G_N_ELEMENTS (precisions)], *rows[N_SAVINGS], *switches[N_SAVINGS];
  HrWorker *worker;
  HrSnapshot *weighed; /* what the rows' figures are for */
};

G_DEFINE_FINAL_TYPE (HrCountingPanel, hr_counting_panel, HR_TYPE_PANE)

/* For each saving, the bytes that the peak has without it and not with it. */
static gpointer
weigh (gpointer input, const HrProgress *progress, GError **error)
{
  const HrSnapshot *snapshot = input;
  g_autoptr (HrPlan) plan =
      snapshot->planned != NULL ? hr_plan_dup (snapshot->plan) : hr_plan_dup_sizes (snapshot->plan);
  gint64 *worth = g_new0 (gint64, N_SAVINGS),
         now = (gint64) hr_program_get_peak_bytes (hr_snapshot_get_program (snapshot));

  for (guint i = 0; i < N_SAVINGS; i++)
    {
      HrProgramOptions options = snapshot->options;
      g_autoptr (HrProgram) other = NULL;

      OPTION (&options, i) = !OPTION (&options, i);
      other = hr_program_new (snapshot->graph, plan, &options, NULL);
      if (other != NULL)
        worth[i] =
            ((gint64) hr_program_get_peak_bytes (other) - now) * (OPTION (&options, i) ? 1 : -1);
    }
  return worth;
}

static void
show_worth (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrCountingPanel *self = owner;
  g_autofree gint64 *worth = result;

  for (guint i = 0; i < N_SAVINGS; i++)
    {
      g_autofree char *size = hr_format_bytes (MAX (worth[i], 0));
      g_autofree char *text = g_strdup_printf (
          OPTION (&((HrSnapshot *) input)->options, i) ? _ ("Would save %s") : _ ("Saves %s"),
          size);

      hr_row_set_subtitle (self->rows[i], worth[i] > 0 ? text : _ ("Does not lower this peak"));
    }
}

static void
update (HrPane *pane)
{
  static const HrWorkFuncs work = { weigh, show_worth, (GDestroyNotify) hr_snapshot_unref, g_free };
  HrCountingPanel *self = HR_COUNTING_PANEL (pane);
  HrProgramOptions options = *hr_document_get_options (pane->document);
  HrSnapshot *snapshot = hr_pane_get_snapshot (pane);
  gboolean all_on = TRUE;

  for (guint i = 0; i < G_N_ELEMENTS (precisions); i++)
    gtk_toggle_button_set_active (GTK_TOGGLE_BUTTON (self->toggles[i]),
                                  options.precision == precisions[i]);
  for (guint i = 0; i < N_SAVINGS; i++)
    {
      gtk_switch_set_active (GTK_SWITCH (self->switches[i]), !OPTION (&options, i));
      gtk_widget_set_sensitive (self->rows[i], !options.naive || i + 1 == N_SAVINGS);
      all_on &= !OPTION (&options, i);
    }
  if (self->button != NULL)
    gtk_menu_button_set_label (GTK_MENU_BUTTON (self->button),
                               options.precision != HR_DTYPE_UNKNOWN
                                   ? hr_dtype_get_name (options.precision)
                               : all_on ? _ ("As Stored")
                                        : _ ("Fewer Savings"));
  if (!gtk_widget_get_mapped (GTK_WIDGET (self)) || snapshot == self->weighed)
    return;
  g_clear_pointer (&self->weighed, hr_snapshot_unref);
  self->weighed = hr_snapshot_ref (snapshot);
  hr_worker_submit (self->worker, &work, hr_snapshot_ref (snapshot));
}

static void
on_precision (HrCountingPanel *self, GtkToggleButton *toggle)
{
  HrProgramOptions options = *hr_document_get_options (self->pane.document);

  options.precision = precisions[hr_get_index (toggle)];
  if (!self->pane.updating && gtk_toggle_button_get_active (toggle))
    hr_document_set_options (self->pane.document, &options);
}

static void
on_switched (HrCountingPanel *self, GParamSpec *property, GtkSwitch *toggle)
{
  HrProgramOptions options = *hr_document_get_options (self->pane.document);

  OPTION (&options, hr_get_index (toggle)) = !gtk_switch_get_active (toggle);
  if (!self->pane.updating)
    hr_document_set_options (self->pane.document, &options);
}

static void
build (HrPane *pane)
{
  HrCountingPanel *self = HR_COUNTING_PANEL (pane);
  GtkWidget *box, *list;

  self->worker = hr_worker_new (self);
  hr_add_classes (GTK_WIDGET (self), "popover-page");
  hr_append (self, hr_line_label_new (_ ("Count Floats"), "heading"));
  box =
      hr_append (self, g_object_new (GTK_TYPE_BOX, "homogeneous", TRUE, "margin-bottom", 6, NULL));
  hr_add_classes (box, "linked");
  for (guint i = 0; i < G_N_ELEMENTS (precisions); i++)
    {
      self->toggles[i] =
          hr_append (box, g_object_new (GTK_TYPE_TOGGLE_BUTTON, "label",
                                        i > 0 ? hr_dtype_get_name (precisions[i]) : _ ("As Stored"),
                                        "group", i > 0 ? self->toggles[0] : NULL, NULL));
      hr_set_index (self->toggles[i], i);
      g_signal_connect_swapped (self->toggles[i], "toggled", G_CALLBACK (on_precision), self);
    }
  hr_append (self, hr_line_label_new (_ ("Savings That Need No Plan"), "heading"));
  list = hr_append (self, hr_boxed_list_new ());
  for (guint i = 0; i < N_SAVINGS; i++)
    {
      self->rows[i] = hr_row_new (_ (savings[i].title), "…");
      self->switches[i] = g_object_new (GTK_TYPE_SWITCH, "valign", GTK_ALIGN_CENTER, NULL);
      hr_set_index (self->switches[i], i);
      hr_set_name (self->switches[i], _ (savings[i].title));
      adw_action_row_add_suffix (ADW_ACTION_ROW (self->rows[i]), self->switches[i]);
      adw_action_row_set_activatable_widget (ADW_ACTION_ROW (self->rows[i]), self->switches[i]);
      gtk_list_box_append (GTK_LIST_BOX (list), self->rows[i]);
      g_signal_connect_swapped (self->switches[i], "notify::active", G_CALLBACK (on_switched),
                                self);
    }
  gtk_widget_set_margin_top (
      hr_append (self, hr_pane_new (HR_TYPE_WEIGHT_INPUTS_ENTRY, pane->document)), 6);
  hr_append (self, hr_pane_new (HR_TYPE_OUTPUTS_ENTRY, pane->document));
  g_signal_connect_after (self, "map", G_CALLBACK (hr_pane_update), NULL);
}

GtkWidget *
hr_counting_panel_new_button (HrDocument *document)
{
  HrCountingPanel *self = HR_COUNTING_PANEL (hr_pane_new (HR_TYPE_COUNTING_PANEL, document));

  self->button = g_object_new (GTK_TYPE_MENU_BUTTON, "popover",
                               g_object_new (GTK_TYPE_POPOVER, "child", self, NULL), NULL);
  hr_describe (self->button, _ ("How Memory Is Counted"));
  hr_pane_update (&self->pane);
  return self->button;
}

static void
hr_counting_panel_dispose (GObject *object)
{
  HrCountingPanel *self = HR_COUNTING_PANEL (object);

  g_clear_pointer (&self->worker, hr_worker_free);
  g_clear_pointer (&self->weighed, hr_snapshot_unref);
  G_OBJECT_CLASS (hr_counting_panel_parent_class)->dispose (object);
}

static void
hr_counting_panel_class_init (HrCountingPanelClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_counting_panel_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_counting_panel_init (HrCountingPanel *self)
{
}
