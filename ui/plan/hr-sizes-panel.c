#include "ui/plan/hr-sizes-panel.h"

#include "engine/base/hr-units.h"
#include "engine/bind/hr-bind.h"
#include "engine/graph/hr-unknown-sizes.h"
#include "ui/document/hr-worker.h"
#include "ui/plan/hr-sweep-plot.h"

#include <math.h>

#define MAX_ROWS 64
#define MAX_SIZE 1e9
#define MAX_PROBES 48

struct _HrSizesPanel
{
  HrPane pane;
  GtkWidget *heading, *list, *problem;
  HrSweepPlot *sweep;
  HrWorker *worker; /* looks for the next size that the model takes */
  /* Spin buttons and then entries. Each keeps its dimension's or tensor's name as "key". */
  GPtrArray *fields;
  char *keys; /* all those names */
};

G_DEFINE_FINAL_TYPE (HrSizesPanel, hr_sizes_panel, HR_TYPE_PANE)

static const char *
get_key (gpointer field)
{
  return g_object_get_data (field, "key");
}

typedef struct
{
  HrModel *model;
  HrPlan *plan;
  char *name;
  gint64 from, to;
} Probe;

static void
probe_free (gpointer data)
{
  Probe *self = data;

  hr_model_unref (self->model);
  hr_plan_free (self->plan);
  g_free (self->name);
  g_free (self);
}

/* Goes on in such steps to a size that the model takes, trying the multiples of the old size on the
 * way. If there is none, the size stays as it was. */
static gpointer
probe_sizes (gpointer input, const HrProgress *progress, GError **error)
{
  Probe *self = input;
  gint64 step = self->to - self->from, size = self->to;

  for (guint i = 0; i < MAX_PROBES && size > 0 && !hr_progress_is_cancelled (progress, NULL); i++)
    {
      g_autoptr (HrGraph) graph = NULL;
      gint64 multiple = step > 0                ? (size / self->from + 1) * self->from
                        : size > self->from / 2 ? self->from / 2
                                                : 0;

      hr_plan_set_dim (self->plan, self->name, self->to = size);
      if ((graph = hr_bind (self->model, self->plan, NULL, NULL)) != NULL)
        return self;
      size = step > 0 ? MIN (size + step, multiple) : MAX (size + step, multiple);
    }
  self->to = self->from;
  return self;
}

static void
set_size (HrSizesPanel *self, const char *name, gint64 size)
{
  HrPlan *plan = hr_pane_dup_plan (&self->pane);

  hr_plan_set_dim (plan, name, size);
  hr_document_edit (self->pane.document, plan, NULL);
}

static void
take_probed (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrSizesPanel *self = owner;
  const Probe *probe = input;

  if (probe->to != probe->from)
    set_size (self, probe->name, probe->to);
  else
    hr_pane_update (&self->pane);
}

static void
on_size_changed (HrSizesPanel *self, GtkSpinButton *spin)
{
  static const HrWorkFuncs work = { probe_sizes, take_probed, probe_free };
  gint64 size = (gint64) gtk_spin_button_get_value (spin), from = (gint64) hr_get_index (spin);
  gboolean was_typed = hr_count_spin_was_typed (spin);

  hr_set_index (spin, (guint) size);
  if (self->pane.updating)
    return;
  hr_worker_abandon (self->worker);
  if (was_typed || from == 0 || from == size ||
      hr_document_get_problem (self->pane.document) != NULL)
    set_size (self, get_key (spin), size);
  else
    hr_worker_submit (
        self->worker, &work,
        g_memdup2 (&(Probe){ hr_model_ref (hr_document_get_model (self->pane.document)),
                             hr_pane_dup_plan (&self->pane), g_strdup (get_key (spin)), from,
                             size },
                   sizeof (Probe)));
}

/* Enter takes the size, and closes the panel. */
static void
close_popover (GtkWidget *self)
{
  gtk_popover_popdown (GTK_POPOVER (gtk_widget_get_ancestor (self, GTK_TYPE_POPOVER)));
}

static void
on_size_focused (HrSizesPanel *self, GtkEventController *focus)
{
  hr_sweep_plot_set_dimension (self->sweep, get_key (gtk_event_controller_get_widget (focus)));
}

static gboolean
parse_shape (const char *text, HrShape *shape)
{
  g_auto (GStrv) parts = g_regex_split_simple ("[x×*, ]+", text, G_REGEX_CASELESS, 0);

  *shape = (HrShape){ 0 };
  for (; parts[shape->rank] != NULL; shape->rank++)
    if (shape->rank == HR_MAX_RANK ||
        !hr_parse_count (parts[shape->rank], 0, HR_MAX_ELEMENTS, &shape->dims[shape->rank]))
      return FALSE;
  return shape->rank > 0 && hr_shape_is_valid (shape);
}

static void
on_shape_entered (HrSizesPanel *self, GtkEditable *entry)
{
  g_autofree char *text = g_strstrip (g_strdup (gtk_editable_get_text (entry)));
  HrShape shape;
  HrPlan *plan;

  if (!parse_shape (text, &shape))
    {
      hr_text_label_set (self->problem, _ ("Write a shape as 1x3x224x224."));
      return;
    }
  plan = hr_pane_dup_plan (&self->pane);
  hr_plan_set_shape (plan, get_key (entry), &shape);
  hr_document_edit (self->pane.document, plan, NULL);
  close_popover (GTK_WIDGET (self));
}

static void
add_field (HrSizesPanel *self, const char *key, gboolean is_dimension)
{
  GtkWidget *box = gtk_box_new (
                is_dimension ? GTK_ORIENTATION_HORIZONTAL : GTK_ORIENTATION_VERTICAL, 4),
            *field;

  gtk_widget_set_tooltip_text (hr_append (box, hr_line_label_new (key, NULL)), key);
  field = hr_append (box, is_dimension ? hr_count_spin_new (0, MAX_SIZE) : gtk_entry_new ());
  g_object_set (field, "width-chars", 5, "max-width-chars", 5, "xalign", is_dimension ? 1.0 : 0.0,
                NULL);
  g_object_set_data_full (G_OBJECT (field), "key", g_strdup (key), g_free);
  hr_set_name (field, key);
  if (is_dimension)
    {
      GtkEventController *focus = gtk_event_controller_focus_new ();

      g_signal_connect_swapped (focus, "enter", G_CALLBACK (on_size_focused), self);
      gtk_widget_add_controller (field, focus);
      g_signal_connect_object (gtk_editable_get_delegate (GTK_EDITABLE (field)), "activate",
                               G_CALLBACK (close_popover), self,
                               G_CONNECT_SWAPPED | G_CONNECT_AFTER);
    }
  hr_add_classes (box, "size-row");
  g_signal_connect_swapped (
      field, is_dimension ? "value-changed" : "activate",
      is_dimension ? G_CALLBACK (on_size_changed) : G_CALLBACK (on_shape_entered), self);
  gtk_list_box_append (GTK_LIST_BOX (self->list),
                       g_object_new (GTK_TYPE_LIST_BOX_ROW, "child", box, "activatable", FALSE,
                                     "focusable", FALSE, NULL));
  g_ptr_array_add (self->fields, field);
}

/* The tensors whose shapes a person gives: those that nothing else sizes, and without dimensions
 * every input. */
static GPtrArray *
list_shaped (const HrSnapshot *snapshot, guint n_dims)
{
  const HrGraph *graph = hr_graph_get_whole (snapshot->graph);
  g_autoptr (GArray) ids = snapshot->unknown_sizes != NULL
                               ? hr_graph_list_unknown_shapes (graph)
                               : g_array_new (FALSE, FALSE, sizeof (guint));
  GPtrArray *tensors = g_ptr_array_new ();
  guint n_inputs;
  const guint *inputs = hr_graph_get_inputs (graph, &n_inputs);

  g_array_append_vals (ids, inputs, n_dims == 0 ? n_inputs : 0);
  for (guint i = 0; i < snapshot->plan->shapes->len; i++)
    {
      const HrTensor *given = hr_graph_find_tensor (
          graph, g_array_index (snapshot->plan->shapes, HrPlanShape, i).input);

      if (given != NULL)
        g_array_append_vals (ids, &given->id, 1);
    }
  g_array_sort (ids, hr_compare_ids);
  for (guint i = 0; i < ids->len; i++)
    if (i == 0 || g_array_index (ids, guint, i) != g_array_index (ids, guint, i - 1))
      g_ptr_array_add (tensors,
                       (gpointer) hr_graph_get_tensor (graph, g_array_index (ids, guint, i)));
  return tensors;
}

static void
make_fields (HrSizesPanel *self, const HrDim *dims, guint n_dims, const GPtrArray *shaped)
{
  guint count = MIN (n_dims + shaped->len, MAX_ROWS);
  g_autofree const char **names = g_new0 (const char *, count + 1);
  g_autofree char *old_keys = self->keys;

  for (guint i = 0; i < count; i++)
    names[i] = i < n_dims ? dims[i].name : ((const HrTensor *) shaped->pdata[i - n_dims])->name;
  self->keys = g_strjoinv ("\n", (char **) names);
  if (g_strcmp0 (self->keys, old_keys) == 0)
    return;
  g_ptr_array_set_size (self->fields, 0);
  hr_list_box_clear (self->list);
  for (guint i = 0; i < count; i++)
    add_field (self, names[i], i < n_dims);
  gtk_label_set_label (GTK_LABEL (self->heading),
                       n_dims > 0 ? _ ("Dimensions") : _ ("Input Shapes"));
}

static void
show_dimension (GtkSpinButton *spin, const HrDim *dim, const HrPlan *plan)
{
  double size = (double) dim->size;
  gboolean chosen = FALSE;

  for (guint i = 0; i < plan->dims->len; i++)
    if (g_str_equal (g_array_index (plan->dims, HrPlanDim, i).name, dim->name))
      {
        size = (double) g_array_index (plan->dims, HrPlanDim, i).size;
        chosen = TRUE;
      }
  gtk_spin_button_set_range (spin, fmin (size, 1), fmax (size, MAX_SIZE));
  /* Setting the same value again would wipe out what is being typed. */
  if (gtk_spin_button_get_value (spin) != size)
    gtk_spin_button_set_value (spin, size);
  /* Steps that are worth a click, and keep a round size round. */
  gtk_spin_button_set_increments (spin, exp2 (fmax (floor (log2 (fmax (size, 1))) - 2, 0)), size);
  hr_set_class (gtk_widget_get_parent (GTK_WIDGET (spin)), "warning", !chosen);
  gtk_widget_set_tooltip_text (GTK_WIDGET (spin),
                               chosen ? NULL : _ ("A default: the model leaves this size open"));
}

static void
show_shape (GtkWidget *entry, const HrTensor *tensor, gboolean is_settled)
{
  g_autofree char *text = hr_shape_to_string (&tensor->shape);
  gboolean is_known = tensor->size_kind != HR_SIZE_UNKNOWN;

  gtk_entry_set_placeholder_text (GTK_ENTRY (entry), is_known ? NULL : _ ("its largest shape"));
  if (is_settled)
    gtk_editable_set_text (GTK_EDITABLE (entry), is_known ? text : "");
}

static void
update (HrPane *pane)
{
  HrSizesPanel *self = HR_SIZES_PANEL (pane);
  const HrPlan *plan = hr_document_get_plan (pane->document);
  guint n_dims;
  const HrDim *dims = hr_graph_get_dims (hr_pane_get_snapshot (pane)->graph, &n_dims);
  g_autoptr (GPtrArray) shaped = list_shaped (hr_pane_get_snapshot (pane), n_dims);

  make_fields (self, dims, n_dims, shaped);
  for (guint i = 0; i < self->fields->len; i++)
    if (i < n_dims)
      show_dimension (self->fields->pdata[i], &dims[i], plan);
    else
      show_shape (self->fields->pdata[i], shaped->pdata[i - n_dims],
                  hr_document_is_current (pane->document));
  hr_text_label_set (self->problem, hr_document_get_problem (pane->document));
}

void
hr_sizes_panel_edit (HrSizesPanel *self)
{
  if (self->fields->len > 0)
    gtk_widget_grab_focus (self->fields->pdata[0]);
}

static void
build (HrPane *pane)
{
  HrSizesPanel *self = HR_SIZES_PANEL (pane);
  GtkWidget *scroller;

  self->fields = g_ptr_array_new ();
  self->worker = hr_worker_new (self);
  hr_add_classes (GTK_WIDGET (self), "sizes");
  self->heading = hr_append (self, hr_line_label_new ("", "heading"));
  self->list = hr_boxed_list_new ();
  scroller = hr_append (self, hr_scroller_new (self->list));
  g_object_set (scroller, "vexpand", FALSE, "propagate-natural-height", TRUE, "max-content-height",
                190, NULL);
  g_object_set (self->list, "valign", GTK_ALIGN_START, "margin-start", 2, "margin-end", 2,
                "margin-top", 1, "margin-bottom", 4, NULL);
  self->problem = hr_append (self, hr_text_label_new ("", "caption error"));
  self->sweep = HR_SWEEP_PLOT (hr_append (self, hr_pane_new (HR_TYPE_SWEEP_PLOT, pane->document)));
}

static void
hr_sizes_panel_dispose (GObject *object)
{
  HrSizesPanel *self = HR_SIZES_PANEL (object);

  g_clear_pointer (&self->fields, g_ptr_array_unref);
  g_clear_pointer (&self->keys, g_free);
  g_clear_pointer (&self->worker, hr_worker_free);
  G_OBJECT_CLASS (hr_sizes_panel_parent_class)->dispose (object);
}

static void
hr_sizes_panel_class_init (HrSizesPanelClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_sizes_panel_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_sizes_panel_init (HrSizesPanel *self)
{
}
