#include "ui/train/hr-training-marks.h"

#include "engine/base/hr-error.h"
#include "engine/search/hr-marks.h"
#include "engine/train/hr-frozen.h"
#include "ui/train/hr-trained-list.h"

typedef enum
{
  MARK_RECOMPUTE,
  MARK_FREEZE,
  MARK_PROBE,
  N_MARKS,
} Mark;

struct _HrTrainingMarks
{
  HrPane pane;
  GtkWidget *buttons[N_MARKS], *lines[N_MARKS], *counts[N_MARKS], *probed;
};

G_DEFINE_FINAL_TYPE (HrTrainingMarks, hr_training_marks, HR_TYPE_PANE)

static const HrGraph *
get_graph (HrTrainingMarks *self)
{
  return hr_pane_get_snapshot (&self->pane)->graph;
}

/* The selected steps of the forward pass. A backward op stands for the op that it differentiates.
 */
static GArray *
list_nodes (HrTrainingMarks *self)
{
  GArray *nodes = g_array_new (FALSE, FALSE, sizeof (guint));
  guint count;
  const guint *selected = hr_selection_get_nodes (self->pane.selection, &count);

  for (guint i = 0; hr_graph_get_training (get_graph (self)) != NULL && i < count; i++)
    {
      const HrNode *node = hr_graph_get_node (get_graph (self), selected[i]);

      if (node->role == HR_NODE_DATA && hr_node_is_backward (node, get_graph (self)))
        node = hr_graph_get_node (get_graph (self), node->forward);
      if (node->role == HR_NODE_DATA)
        g_array_append_val (nodes, node->id);
    }
  return nodes;
}

/* The weights that @nodes read, as names. */
static void
list_weights (const HrGraph *graph, const GArray *nodes, GPtrArray *names)
{
  g_autofree guint8 *marks = g_new0 (guint8, hr_graph_get_n_tensors (graph) + 1);

  hr_graph_mark_weights_of (graph, (const guint *) nodes->data, nodes->len, marks);
  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    if (marks[id])
      g_ptr_array_add (names, (gpointer) hr_graph_get_whole_name (graph, id));
}

/* The tensor that was picked, or else what the last of @nodes makes. */
static void
list_probe (HrTrainingMarks *self, const GArray *nodes, GPtrArray *names)
{
  const HrGraph *graph = get_graph (self);
  guint picked = hr_selection_get_tensor (self->pane.selection), last = 0;
  const HrTensor *tensor = picked != HR_NONE ? hr_graph_get_tensor (graph, picked) : NULL;

  for (guint i = 0; i < nodes->len; i++)
    last = MAX (last, g_array_index (nodes, guint, i));
  if (nodes->len > 0 && (tensor == NULL || tensor->producer != last))
    tensor = hr_graph_find_tensor (graph,
                                   hr_node_get_plan_name (hr_graph_get_node (graph, last), graph));
  if (tensor != NULL && hr_dtype_is_float (tensor->dtype) &&
      hr_graph_get_training (graph) != NULL &&
      (tensor->producer == HR_NONE || tensor->producer < hr_graph_get_training (graph)->first_loss))
    g_ptr_array_add (names, (gpointer) hr_graph_get_whole_name (graph, tensor->id));
}

static GPtrArray *
list_names (HrTrainingMarks *self, Mark mark, const GArray *nodes)
{
  GPtrArray *names = g_ptr_array_new ();

  if (mark == MARK_FREEZE)
    list_weights (get_graph (self), nodes, names);
  else
    list_probe (self, nodes, names);
  return names;
}

static GPtrArray *
get_list (const HrPlan *plan, Mark mark)
{
  return mark == MARK_FREEZE ? plan->training.frozen : plan->training.probes;
}

static void
update_buttons (HrTrainingMarks *self)
{
  const HrPlan *plan = hr_document_get_plan (self->pane.document);
  g_autoptr (GArray) nodes = list_nodes (self);
  gboolean was_updating = self->pane.updating;

  self->pane.updating = TRUE;
  gtk_widget_set_sensitive (self->buttons[MARK_RECOMPUTE], nodes->len > 0);
  gtk_toggle_button_set_active (
      GTK_TOGGLE_BUTTON (self->buttons[MARK_RECOMPUTE]),
      hr_plan_recomputes (plan, get_graph (self), (const guint *) nodes->data, nodes->len));
  for (Mark mark = MARK_FREEZE; mark < N_MARKS; mark++)
    {
      g_autoptr (GPtrArray) names = list_names (self, mark, nodes);
      gboolean all = names->len > 0;

      for (guint i = 0; all && i < names->len; i++)
        all = hr_names_have (get_list (plan, mark), names->pdata[i]);
      gtk_widget_set_sensitive (self->buttons[mark], names->len > 0);
      gtk_toggle_button_set_active (GTK_TOGGLE_BUTTON (self->buttons[mark]), all);
    }
  self->pane.updating = was_updating;
}

static void
show_count (HrTrainingMarks *self, Mark mark, const char *format, guint count)
{
  g_autofree char *text = g_strdup_printf (format, count);

  gtk_label_set_label (GTK_LABEL (self->counts[mark]), text);
  gtk_widget_set_visible (self->lines[mark], count > 0);
}

static void
update (HrPane *pane)
{
  HrTrainingMarks *self = HR_TRAINING_MARKS (pane);
  const HrPlan *plan = hr_document_get_plan (pane->document);
  const HrTrial *trial = hr_document_get_trial (pane->document);
  guint n_ranges = plan->recomputed->len, n_frozen = plan->training.frozen->len,
        n_probes = plan->training.probes->len;

  if (!plan->training.enabled)
    return;
  update_buttons (self);
  show_count (self, MARK_RECOMPUTE,
              ngettext ("%u range is recomputed", "%u ranges are recomputed", n_ranges), n_ranges);
  show_count (
      self, MARK_FREEZE,
      ngettext ("%u weight or module is frozen", "%u weights or modules are frozen", n_frozen),
      n_frozen);
  show_count (self, MARK_PROBE, ngettext ("%u tensor is probed", "%u tensors are probed", n_probes),
              n_probes);
  hr_text_label_set (self->probed,
                     n_probes == 0 ? NULL
                     : trial != NULL
                         ? trial->confirmation->probes
                         : _ ("Confirm runs the model and shows each probe’s gradient."));
}

static void
selection_changed (HrPane *pane, guint parts)
{
  if (parts & HR_SELECTION_NODES && hr_document_get_plan (pane->document)->training.enabled)
    update_buttons (HR_TRAINING_MARKS (pane));
}

static void
on_toggled (HrTrainingMarks *self, GtkToggleButton *button)
{
  gboolean wanted = gtk_toggle_button_get_active (button);
  Mark mark = hr_get_index (button);
  g_autoptr (GArray) nodes = NULL;
  g_autoptr (GPtrArray) names = NULL;
  HrPlan *plan;

  if (self->pane.updating)
    return;
  plan = hr_pane_dup_plan (&self->pane);
  nodes = list_nodes (self);
  if (mark == MARK_RECOMPUTE)
    hr_plan_set_recomputed (plan, get_graph (self), (const guint *) nodes->data, nodes->len,
                            wanted);
  else
    names = list_names (self, mark, nodes);
  for (guint i = 0; names != NULL && i < names->len; i++)
    hr_names_set (get_list (plan, mark), names->pdata[i], wanted);
  hr_document_edit (self->pane.document, plan, NULL);
}

static void
on_cleared (HrTrainingMarks *self, GtkButton *button)
{
  HrPlan *plan = hr_pane_dup_plan (&self->pane);

  if (hr_get_index (button) == MARK_RECOMPUTE)
    g_array_set_size (plan->recomputed, 0);
  else
    g_ptr_array_set_size (get_list (plan, hr_get_index (button)), 0);
  hr_document_edit (self->pane.document, plan, NULL);
}

static void
build (HrPane *pane)
{
  static const char *const texts[N_MARKS][3] = {
    { N_ ("Recompute"),
      N_ ("Run the selected ops again in the backward pass, instead of keeping what they make"),
      N_ ("Recompute Nothing") },
    { N_ ("Freeze"), N_ ("Do not train the weights of the selected ops"),
      N_ ("Train Every Weight") },
    { N_ ("Probe"), N_ ("Show the gradient of the selected tensor after a run"),
      N_ ("Remove Every Probe") },
  };
  HrTrainingMarks *self = HR_TRAINING_MARKS (pane);
  GtkWidget *box = hr_append (self, hr_button_row_new ());

  gtk_box_set_spacing (GTK_BOX (self), 2);
  for (Mark mark = 0; mark < N_MARKS; mark++)
    {
      GtkWidget *clear = hr_icon_button_new ("edit-clear-symbolic", _ (texts[mark][2]), NULL);

      self->buttons[mark] =
          hr_append (box, g_object_new (GTK_TYPE_TOGGLE_BUTTON, "label", _ (texts[mark][0]),
                                        "tooltip-text", _ (texts[mark][1]), "hexpand", TRUE, NULL));
      hr_add_classes (self->buttons[mark], "small");
      self->lines[mark] = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));
      self->counts[mark] = hr_append (self->lines[mark], hr_line_label_new ("", NULL));
      gtk_widget_set_hexpand (self->counts[mark], TRUE);
      hr_set_index (self->buttons[mark], mark);
      hr_set_index (hr_append (self->lines[mark], clear), mark);
      g_signal_connect_swapped (self->buttons[mark], "toggled", G_CALLBACK (on_toggled), self);
      g_signal_connect_swapped (clear, "clicked", G_CALLBACK (on_cleared), self);
    }
  self->probed = hr_append (self, hr_text_label_new ("", "dim-label"));
  hr_append (self, hr_pane_new (HR_TYPE_TRAINED_LIST, pane->document));
}

static void
hr_training_marks_class_init (HrTrainingMarksClass *klass)
{
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
}

static void
hr_training_marks_init (HrTrainingMarks *self)
{
}
