#include "ui/step/hr-passes-dialog.h"

#include "engine/base/hr-units.h"
#include "engine/program/hr-listing.h"
#include "engine/program/hr-passes.h"
#include "ui/document/hr-worker.h"
#include "ui/memory/hr-labels.h"

#define LIST_WIDTH 400
/* A text view takes too long over more. */
#define MAX_LINES 20000

/* What each pass leaves. */
typedef struct
{
  char *peaks[HR_N_PASSES], *listings[HR_N_PASSES];
} Stages;

#define HR_TYPE_PASSES_PANE (hr_passes_pane_get_type ())
G_DECLARE_FINAL_TYPE (HrPassesPane, hr_passes_pane, HR, PASSES_PANE, HrStepPane)

struct _HrPassesPane
{
  HrStepPane base;
  GtkWidget *list, *peaks[HR_N_PASSES], *switches[HR_N_PASSES], *text, *programs, *evaluators;
  HrWorker *worker;
  HrSnapshot *staged; /* what the stages are being made for */
  Stages *stages;
};

G_DEFINE_FINAL_TYPE (HrPassesPane, hr_passes_pane, HR_TYPE_STEP_PANE)

static void
stages_free (gpointer data)
{
  Stages *self = data;

  for (HrPass pass = 0; pass < HR_N_PASSES; pass++)
    {
      g_free (self->peaks[pass]);
      g_free (self->listings[pass]);
    }
  g_free (self);
}

static char *
join_listing (const HrProgram *program)
{
  g_auto (GStrv) lines = hr_program_dup_listing (program);
  GString *text = g_string_new (NULL);

  for (guint i = 0; lines[i] != NULL && i <= MAX_LINES; i++)
    g_string_append_printf (text, "%s\n", i < MAX_LINES ? lines[i] : "…");
  return g_string_free (text, FALSE);
}

static gpointer
make_stages (gpointer input, const HrProgress *progress, GError **error)
{
  const HrSnapshot *snapshot = input;
  g_autoptr (HrPlan) plan =
      snapshot->planned != NULL ? hr_plan_dup (snapshot->plan) : hr_plan_dup_sizes (snapshot->plan);
  Stages *stages = g_new0 (Stages, 1);

  for (HrPass pass = 0; pass < HR_N_PASSES && !hr_progress_is_cancelled (progress, NULL); pass++)
    {
      g_autoptr (GError) failure = NULL;
      g_autoptr (HrProgram) program =
          hr_pass_build (pass, snapshot->graph, plan, &snapshot->options, &failure);

      stages->peaks[pass] = program != NULL
                                ? hr_label_bytes (program, hr_program_get_peak_bytes (program))
                                : g_strdup ("–");
      stages->listings[pass] =
          program != NULL ? join_listing (program) : g_strdup (failure->message);
    }
  return stages;
}

static void
show_listing (HrPassesPane *self)
{
  GtkListBoxRow *row = gtk_list_box_get_selected_row (GTK_LIST_BOX (self->list));

  if (row != NULL && self->stages != NULL && !self->base.pane.updating)
    gtk_text_buffer_set_text (gtk_text_view_get_buffer (GTK_TEXT_VIEW (self->text)),
                              self->stages->listings[gtk_list_box_row_get_index (row)], -1);
}

static void
take_stages (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrPassesPane *self = owner;

  g_clear_pointer (&self->stages, stages_free);
  self->stages = result;
  for (HrPass pass = 0; pass < HR_N_PASSES; pass++)
    gtk_label_set_label (GTK_LABEL (self->peaks[pass]), self->stages->peaks[pass]);
  show_listing (self);
}

static char *
describe_counts (HrLruCounts counts)
{
  return g_strdup_printf (_ ("Kept: %u of %u · hits: %llu · misses: %llu · evicted: %llu"),
                          counts.count, counts.capacity, (unsigned long long) counts.hits,
                          (unsigned long long) counts.misses,
                          (unsigned long long) counts.evictions);
}

static void
show_caches (HrPassesPane *self)
{
  const HrSessionCounts *session = hr_stepper_get_counts (self->base.stepper);
  g_autofree char *programs = describe_counts (
      hr_program_cache_get_counts (hr_pane_get_snapshot (&self->base.pane)->cache));
  g_autofree char *evaluators = session != NULL ? describe_counts (session->evaluators) : NULL;
  g_autofree char *uploaded = session != NULL ? hr_format_bytes (session->heap.weight_bytes) : NULL;
  g_autofree char *text = session != NULL ? g_strdup_printf (_ ("%s\nWeights uploaded so far: %s"),
                                                             evaluators, uploaded)
                                          : NULL;

  hr_row_set_subtitle (self->programs, programs);
  hr_row_set_subtitle (self->evaluators, text != NULL ? text : _ ("Nothing has been run yet"));
}

static void
update (HrPane *pane)
{
  static const HrWorkFuncs work = { make_stages, take_stages, (GDestroyNotify) hr_snapshot_unref,
                                    stages_free };
  HrPassesPane *self = HR_PASSES_PANE (pane);
  const HrProgramOptions *options = hr_document_get_options (pane->document);
  HrSnapshot *snapshot = hr_pane_get_snapshot (pane);

  for (HrPass pass = 0; pass < HR_N_PASSES; pass++)
    if (self->switches[pass] != NULL)
      g_object_set (self->switches[pass], "active", hr_pass_is_enabled (pass, options), "sensitive",
                    !options->naive, NULL);
  show_caches (self);
  if (snapshot == self->staged)
    return;
  g_clear_pointer (&self->staged, hr_snapshot_unref);
  self->staged = hr_snapshot_ref (snapshot);
  hr_worker_submit (self->worker, &work, hr_snapshot_ref (snapshot));
}

static void
on_switched (HrPassesPane *self, GParamSpec *property, GtkSwitch *toggle)
{
  HrProgramOptions options = *hr_document_get_options (self->base.pane.document);

  hr_pass_set_enabled (hr_get_index (toggle), &options, gtk_switch_get_active (toggle));
  if (!self->base.pane.updating)
    hr_document_set_options (self->base.pane.document, &options);
}

static void
add_pass (HrPassesPane *self, HrPass pass)
{
  GtkWidget *row = hr_row_new (hr_pass_get_title (pass), hr_pass_get_summary (pass));
  GtkWidget *suffix = g_object_new (GTK_TYPE_BOX, "spacing", 8, "valign", GTK_ALIGN_CENTER, NULL);

  if (hr_pass_is_optional (pass))
    {
      self->switches[pass] = hr_append (suffix, gtk_switch_new ());
      hr_set_index (self->switches[pass], pass);
      hr_set_name (self->switches[pass], hr_pass_get_name (pass));
      g_signal_connect_swapped (self->switches[pass], "notify::active", G_CALLBACK (on_switched),
                                self);
    }
  self->peaks[pass] = hr_append (
      suffix, g_object_new (GTK_TYPE_LABEL, "label", "…", "width-chars", 8, "xalign", 1.0, NULL));
  hr_add_classes (self->peaks[pass], "numeric");
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), suffix);
  gtk_list_box_append (GTK_LIST_BOX (self->list), row);
  gtk_list_box_select_row (GTK_LIST_BOX (self->list), GTK_LIST_BOX_ROW (row));
}

static GtkWidget *
create_side (HrPassesPane *self)
{
  GtkWidget *side = g_object_new (GTK_TYPE_BOX, "orientation", GTK_ORIENTATION_VERTICAL, "spacing",
                                  8, NULL),
            *caches, *clear;

  hr_add_classes (side, "padded");
  hr_append (side, hr_line_label_new (_ ("The Peak After Each Pass"), "heading"));
  self->list = hr_append (side, hr_boxed_list_new ());
  gtk_list_box_set_selection_mode (GTK_LIST_BOX (self->list), GTK_SELECTION_BROWSE);
  for (HrPass pass = 0; pass < HR_N_PASSES; pass++)
    add_pass (self, pass);
  g_signal_connect_swapped (self->list, "row-selected", G_CALLBACK (show_listing), self);

  gtk_widget_set_margin_top (hr_append (side, hr_line_label_new (_ ("Cache"), "heading")), 8);
  caches = hr_append (side, hr_boxed_list_new ());
  gtk_list_box_append (GTK_LIST_BOX (caches),
                       self->programs = hr_row_new (_ ("Compiled Programs"), ""));
  gtk_list_box_append (GTK_LIST_BOX (caches),
                       self->evaluators = hr_row_new (_ ("Programs Ready to Step"), ""));
  clear = hr_append (side, hr_text_button_new (_ ("_Clear the Cache"), NULL, NULL));
  g_signal_connect_swapped (clear, "clicked", G_CALLBACK (hr_stepper_clear_cache),
                            self->base.stepper);
  side = hr_scroller_new (side);
  g_object_set (side, "width-request", LIST_WIDTH, "hexpand", FALSE, NULL);
  return side;
}

static void
build (HrPane *pane)
{
  HrPassesPane *self = HR_PASSES_PANE (pane);
  GtkWidget *body;

  self->worker = hr_worker_new (self);
  gtk_box_set_spacing (GTK_BOX (self), 0);
  hr_append (self, adw_header_bar_new ());
  body = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 0));
  hr_append (body, create_side (self));
  hr_append (body, gtk_separator_new (GTK_ORIENTATION_VERTICAL));
  self->text = g_object_new (GTK_TYPE_TEXT_VIEW, "editable", FALSE, "monospace", TRUE, "top-margin",
                             12, "left-margin", 6, NULL);
  hr_set_name (self->text, _ ("The program after the selected pass"));
  hr_add_classes (self->text, "caption");
  hr_append (body, g_object_new (GTK_TYPE_SCROLLED_WINDOW, "child", self->text, "hexpand", TRUE,
                                 "vexpand", TRUE, NULL));
}

static void
hr_passes_pane_dispose (GObject *object)
{
  HrPassesPane *self = HR_PASSES_PANE (object);

  g_clear_pointer (&self->worker, hr_worker_free);
  g_clear_pointer (&self->staged, hr_snapshot_unref);
  g_clear_pointer (&self->stages, stages_free);
  G_OBJECT_CLASS (hr_passes_pane_parent_class)->dispose (object);
}

static void
hr_passes_pane_class_init (HrPassesPaneClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_passes_pane_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_passes_pane_init (HrPassesPane *self)
{
}

void
hr_passes_dialog_show (GtkWidget *widget, HrStepper *stepper)
{
  GtkWidget *window =
      g_object_new (ADW_TYPE_WINDOW, "title", _ ("Passes and Cache"), "transient-for",
                    gtk_widget_get_root (widget), "modal", TRUE, "destroy-with-parent", TRUE,
                    "default-width", 1100, "default-height", 720, "content",
                    hr_step_pane_new (HR_TYPE_PASSES_PANE, stepper), NULL);
  GtkEventController *keys = gtk_shortcut_controller_new ();

  gtk_shortcut_controller_add_shortcut (
      GTK_SHORTCUT_CONTROLLER (keys), gtk_shortcut_new (gtk_keyval_trigger_new (GDK_KEY_Escape, 0),
                                                        gtk_named_action_new ("window.close")));
  gtk_widget_add_controller (window, keys);
  gtk_window_present (GTK_WINDOW (window));
}
