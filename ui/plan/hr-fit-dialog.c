#include "ui/plan/hr-fit-dialog.h"

#include "engine/base/hr-units.h"
#include "engine/search/hr-fit.h"
#include "ui/widgets/hr-job-bar.h"

#define MAX_DIMENSIONS 12

struct _HrFitDialog
{
  HrPane pane;
  GtkWidget *form, *budget, *counts_weights, *context, *dimensions;
  GtkWidget *results, *without_plan, *with_plan, *message, *use;
  HrJobBar *jobs;
  HrFit *fit;
  HrBudgetSetting fitted; /* the budget that @fit is for */
};

G_DEFINE_FINAL_TYPE (HrFitDialog, hr_fit_dialog, HR_TYPE_PANE)

typedef struct
{
  HrGraph *graph;
  HrPlan *plan;
  GStrv dims;
  HrFitOptions options;
} Query;

static void
query_free (gpointer data)
{
  Query *self = data;

  hr_graph_unref (self->graph);
  hr_plan_free (self->plan);
  g_strfreev (self->dims);
  g_free (self);
}

static gpointer
fit_work (gpointer input, const HrProgress *progress, GError **error)
{
  Query *query = input;

  if (query->dims[0] == NULL)
    return hr_fit_context (query->graph, query->plan, &query->options, progress, error);
  return hr_fit (hr_graph_get_model (query->graph), query->plan, &query->options, progress, error);
}

static char *
describe_size (const HrFit *fit, gboolean with_plan)
{
  gint64 size = with_plan ? fit->planned_size : fit->baseline_size;

  return size > 0 ? g_strdup_printf ("%lld", (long long) size)
                  : g_strdup (fit->is_unknown ? _ ("cannot tell") : _ ("nothing fits"));
}

static void
show_size (GtkWidget *label, const HrFit *fit, gboolean with_plan)
{
  g_autofree char *size = describe_size (fit, with_plan),
                  *step = fit->step != NULL ? describe_size (fit->step, with_plan) : NULL,
                  /* Translators: each is a number of tokens. */
                      *both = step != NULL
                                  ? g_strdup_printf (_ ("prompt %s, decoding %s"), size, step)
                                  : NULL;

  gtk_label_set_label (GTK_LABEL (label), both != NULL ? both : size);
}

static void
fit_done (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrFitDialog *self = owner;

  self->fit = result;
  if (result == NULL)
    {
      hr_text_label_set (self->message, g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED)
                                            ? ""
                                            : error->message);
      return;
    }
  show_size (self->without_plan, self->fit, FALSE);
  show_size (self->with_plan, self->fit, TRUE);
  hr_text_label_set (self->message, self->fit->limit != NULL ? self->fit->limit : "");
  gtk_widget_set_sensitive (self->use, self->fit->plan != NULL);
}

static void
clear_results (HrFitDialog *self)
{
  g_clear_pointer (&self->fit, hr_fit_free);
  gtk_label_set_label (GTK_LABEL (self->without_plan), "–");
  gtk_label_set_label (GTK_LABEL (self->with_plan), "–");
  gtk_label_set_label (GTK_LABEL (self->message), "");
  gtk_widget_set_sensitive (self->use, FALSE);
}

static GStrv
dup_grown (HrFitDialog *self)
{
  g_autoptr (GStrvBuilder) names = g_strv_builder_new ();

  for (GtkWidget *check = gtk_widget_get_first_child (self->dimensions); check != NULL;
       check = gtk_widget_get_next_sibling (check))
    if (gtk_check_button_get_active (GTK_CHECK_BUTTON (check)))
      g_strv_builder_add (names, gtk_check_button_get_label (GTK_CHECK_BUTTON (check)));
  return g_strv_builder_end (names);
}

static void
start (HrFitDialog *self)
{
  static const HrWorkFuncs work = { fit_work, fit_done, query_free, (GDestroyNotify) hr_fit_free };
  HrDocument *document = self->pane.document;
  gboolean wants_context = gtk_check_button_get_active (GTK_CHECK_BUTTON (self->context));
  g_auto (GStrv) dims = wants_context ? g_new0 (char *, 1) : dup_grown (self);
  g_autoptr (GError) error = NULL;
  Query *query;

  clear_results (self);
  self->fitted.counts_weights =
      gtk_check_button_get_active (GTK_CHECK_BUTTON (self->counts_weights));
  if (!hr_parse_bytes (gtk_editable_get_text (GTK_EDITABLE (self->budget)), &self->fitted.bytes,
                       &error) ||
      (dims[0] == NULL && !wants_context))
    {
      hr_text_label_set (self->message,
                         error != NULL ? error->message : _ ("Choose a dimension to grow."));
      return;
    }

  query = g_new (Query, 1);
  *query = (Query){ hr_graph_ref (hr_pane_get_snapshot (&self->pane)->graph),
                    hr_pane_dup_plan (&self->pane), g_steal_pointer (&dims) };
  query->options =
      (HrFitOptions){ (const char *const *) query->dims, self->fitted.bytes,
                      self->fitted.counts_weights, *hr_document_get_options (document) };
  hr_job_bar_start (self->jobs, _ ("Trying Sizes"), &work, query);
}

static void
use_result (HrFitDialog *self)
{
  hr_document_set_budget (self->pane.document, self->fitted, NULL);
  hr_document_preview (self->pane.document, hr_plan_dup (self->fit->plan));
  gtk_window_close (GTK_WINDOW (gtk_widget_get_root (GTK_WIDGET (self))));
}

static GtkWidget *
add_result_row (HrFitDialog *self, const char *title, const char *classes)
{
  GtkWidget *row = hr_row_new (title, NULL), *label = gtk_label_new ("");

  hr_add_classes (label, classes);
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), label);
  gtk_list_box_append (GTK_LIST_BOX (self->results), row);
  return label;
}

static void
add_dimensions (HrFitDialog *self)
{
  guint count;
  const HrDim *dims = hr_graph_get_dims (hr_pane_get_snapshot (&self->pane)->graph, &count);
  gint64 largest = 0;

  for (guint i = 0; i < count; i++)
    largest = MAX (largest, dims[i].size);
  for (guint i = 0; i < MIN (count, MAX_DIMENSIONS); i++)
    hr_append (self->dimensions, g_object_new (GTK_TYPE_CHECK_BUTTON, "label", dims[i].name,
                                               "active", dims[i].size == largest, NULL));
}

static void
build (HrPane *pane)
{
  HrFitDialog *self = HR_FIT_DIALOG (pane);
  HrBudgetSetting budget = hr_document_get_budget (pane->document);
  g_autofree char *size = hr_format_bytes (budget.bytes > 0 ? budget.bytes : (guint64) 1 << 30);
  gboolean is_decoder = hr_graph_is_decoder (hr_pane_get_snapshot (pane)->graph);
  GtkWidget *line, *find, *status;

  g_object_set (self, "spacing", 12, "margin-start", 24, "margin-end", 24, "margin-top", 6,
                "margin-bottom", 24, NULL);
  self->form = hr_append (self, gtk_box_new (GTK_ORIENTATION_VERTICAL, 8));
  hr_append (self->form, hr_line_label_new (_ ("Budget"), "heading"));
  line = hr_append (self->form, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));
  self->budget =
      hr_append (line, g_object_new (GTK_TYPE_ENTRY, "text", size, "hexpand", TRUE, NULL));
  self->counts_weights =
      hr_append (line, g_object_new (GTK_TYPE_CHECK_BUTTON, "label", _ ("With weights"), "active",
                                     budget.counts_weights, NULL));
  hr_set_name (self->budget, _ ("Budget to fit"));
  hr_append (self->form, hr_line_label_new (_ ("Dimensions to Grow Together"), "heading"));
  self->context =
      hr_append (self->form, g_object_new (GTK_TYPE_CHECK_BUTTON, "label",
                                           _ ("The context, for a prompt and while decoding"),
                                           "active", is_decoder, "visible", is_decoder, NULL));
  self->dimensions = hr_append (self->form, gtk_box_new (GTK_ORIENTATION_VERTICAL, 0));
  g_object_bind_property (self->context, "active", self->dimensions, "sensitive",
                          G_BINDING_INVERT_BOOLEAN | G_BINDING_SYNC_CREATE);
  add_dimensions (self);
  find = hr_append (self->form, hr_text_button_new (_ ("Find the _Size"), NULL, NULL));

  self->jobs = hr_job_bar_new (self);

  self->results = hr_append (self, hr_boxed_list_new ());
  self->without_plan = add_result_row (self, _ ("Without a plan"), "numeric");
  self->with_plan = add_result_row (self, _ ("With a plan"), "numeric title-3 accent");
  /* The progress and the message take turns in one place, so the dialog keeps its size. */
  status = hr_append (self, g_object_new (GTK_TYPE_BOX, "orientation", GTK_ORIENTATION_VERTICAL,
                                          "height-request", 76, NULL));
  hr_append (status, GTK_WIDGET (self->jobs));
  self->message = hr_append (status, hr_text_label_new ("", "caption"));
  g_object_bind_property (self->jobs, "visible", self->message, "visible",
                          G_BINDING_INVERT_BOOLEAN);
  self->use = hr_append (
      self, hr_text_button_new (_ ("_Use This Size and Plan"), NULL, "suggested-action"));
  gtk_label_set_max_width_chars (GTK_LABEL (self->message), 40);
  clear_results (self);
  g_object_bind_property (self->jobs, "visible", self->form, "sensitive", G_BINDING_INVERT_BOOLEAN);
  g_signal_connect_swapped (find, "clicked", G_CALLBACK (start), self);
  g_signal_connect_swapped (self->budget, "activate", G_CALLBACK (start), self);
  g_signal_connect_swapped (self->use, "clicked", G_CALLBACK (use_result), self);
}

void
hr_fit_dialog_show (GtkWidget *parent, HrDocument *document)
{
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0);
  GtkWidget *window =
      g_object_new (ADW_TYPE_WINDOW, "title", _ ("Largest Size That Fits"), "transient-for",
                    gtk_widget_get_root (parent), "modal", TRUE, "destroy-with-parent", TRUE,
                    "resizable", FALSE, "width-request", 400, "content", box, NULL);
  GtkEventController *keys = gtk_shortcut_controller_new ();

  hr_add_classes (hr_append (box, adw_header_bar_new ()), "flat");
  gtk_window_set_focus (
      GTK_WINDOW (window),
      HR_FIT_DIALOG (hr_append (box, hr_pane_new (HR_TYPE_FIT_DIALOG, document)))->budget);
  gtk_shortcut_controller_add_shortcut (
      GTK_SHORTCUT_CONTROLLER (keys), gtk_shortcut_new (gtk_keyval_trigger_new (GDK_KEY_Escape, 0),
                                                        gtk_named_action_new ("window.close")));
  gtk_widget_add_controller (window, keys);
  gtk_window_present (GTK_WINDOW (window));
}

static void
hr_fit_dialog_dispose (GObject *object)
{
  HrFitDialog *self = HR_FIT_DIALOG (object);

  g_clear_pointer (&self->fit, hr_fit_free);
  G_OBJECT_CLASS (hr_fit_dialog_parent_class)->dispose (object);
}

static void
hr_fit_dialog_class_init (HrFitDialogClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_fit_dialog_dispose;
  HR_PANE_CLASS (klass)->build = build;
}

static void
hr_fit_dialog_init (HrFitDialog *self)
{
}
