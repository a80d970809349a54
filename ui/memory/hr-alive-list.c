#include "ui/memory/hr-alive-list.h"

#include "engine/base/hr-units.h"
#include "engine/program/hr-saved.h"
#include "ui/memory/hr-labels.h"

/* The rest are summed up in one row. */
#define MAX_ROWS 24

struct _HrAliveList
{
  HrPane pane;
  GtkWidget *heading, *place, *list;
  HrSnapshot *snapshot; /* what the rows show */
  guint step;
};

G_DEFINE_FINAL_TYPE (HrAliveList, hr_alive_list, HR_TYPE_PANE)

static char *
explain (const HrGraph *graph, const HrStay *stay)
{
  const char *reader =
      stay->last_reader != HR_NONE ? hr_graph_get_node (graph, stay->last_reader)->op_type : NULL;

  if (stay->saved_for != HR_NONE)
    {
      HrSaved saved = { stay, stay->saved_for,
                        !hr_node_is_backward (hr_graph_get_node (graph, stay->saved_for), graph) };
      g_autofree char *purpose = hr_saved_dup_reader (&saved, graph);

      /* Translators: %s is such as “the gradient of Softmax”. */
      return g_strdup_printf (_ ("Saved for %s"), purpose);
    }
  if (stay->reason == HR_ALIVE_OUTPUT)
    return g_strdup (_ ("Kept as an output"));
  if (stay->reason == HR_ALIVE_INPUT)
    return g_strdup (_ ("Held by the caller"));
  if (stay->reason == HR_ALIVE_REUSE)
    return g_strdup_printf (_ ("Kept for reuse until step %u"), stay->last_step);
  if (stay->reason == HR_ALIVE_LOOP)
    return g_strdup_printf (_ ("Kept for a loop until step %u"), stay->last_step);
  if (reader == NULL)
    return g_strdup_printf (_ ("Kept until step %u"), stay->last_step);
  return g_strdup_printf (stay->reason == HR_ALIVE_VIEW ? _ ("%s reads a view of it at step %u")
                                                        : _ ("%s reads it at step %u"),
                          reader, stay->last_step);
}

static void
on_row_entered (GtkEventController *motion, double x, double y, HrAliveList *self)
{
  guint tensor = hr_get_index (gtk_event_controller_get_widget (motion));

  hr_selection_hover (self->pane.selection,
                      &hr_graph_get_tensor (self->snapshot->graph, tensor)->producer, 1, tensor);
}

static void
on_row_left (HrAliveList *self)
{
  hr_selection_hover (self->pane.selection, NULL, 0, HR_NONE);
}

static void
on_row_activated (HrAliveList *self, GtkListBoxRow *row)
{
  HrSelection *selection = self->pane.selection;
  guint tensor = hr_get_index (row), step = self->step;

  hr_selection_freeze (selection);
  hr_selection_select (selection, &hr_graph_get_tensor (self->snapshot->graph, tensor)->producer, 1,
                       tensor);
  hr_selection_set_step (selection, step);
  hr_selection_thaw (selection);
  hr_selection_reveal (selection);
}

static GtkWidget *
create_row (HrAliveList *self, const HrStay *stay)
{
  const HrGraph *graph = self->snapshot->graph;
  const HrTensor *tensor = hr_graph_get_tensor (graph, stay->tensor);
  g_autofree char *name = hr_label_tensor (graph, stay->tensor),
                  *size = hr_format_bytes (stay->bytes);
  g_autofree char *shape = hr_shape_to_string (&stay->shape), *reason = explain (graph, stay);
  g_autofree char *details =
      g_strdup_printf ("%s %s\n%s", shape, hr_dtype_get_name (tensor->dtype), reason);
  GtkWidget *row = hr_row_new (name, details), *label = gtk_label_new (size);
  GtkEventController *motion = gtk_event_controller_motion_new ();

  hr_add_classes (label, "heading numeric");
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), label);
  if (tensor->producer != HR_NONE && !tensor->is_output)
    {
      GtkWidget *button =
          hr_icon_button_new ("view-refresh-symbolic", _ ("Rebuild Instead of Keeping"), NULL);

      gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "s", tensor->name);
      gtk_actionable_set_action_name (GTK_ACTIONABLE (button), "doc.rebuild-tensor");
      adw_action_row_add_suffix (ADW_ACTION_ROW (row), button);
    }
  gtk_list_box_row_set_activatable (GTK_LIST_BOX_ROW (row), TRUE);
  gtk_widget_set_tooltip_text (row, tensor->name);
  hr_set_index (row, stay->tensor);
  g_signal_connect (motion, "enter", G_CALLBACK (on_row_entered), self);
  g_signal_connect_swapped (motion, "leave", G_CALLBACK (on_row_left), self);
  gtk_widget_add_controller (row, motion);
  return row;
}

static void
fill (HrAliveList *self, const HrProgram *program)
{
  guint n_steps;
  const HrStep *step = &hr_program_get_steps (program, &n_steps)[self->step];
  g_autoptr (GPtrArray) alive = hr_program_list_alive (program, self->step);
  g_autofree char *size = hr_label_bytes (program, step->live_bytes),
                  *op = hr_label_node (self->snapshot->graph, step->node);
  g_autofree char *place = g_strdup_printf (self->step == hr_program_get_peak_step (program)
                                                ? _ ("Alive at step %u, the peak: %s")
                                                : _ ("Alive at step %u: %s"),
                                            self->step, op);
  guint64 rest = step->live_bytes;

  hr_text_label_set (self->heading, size);
  hr_text_label_set (self->place, place);
  for (guint i = 0; i < MIN (alive->len, MAX_ROWS); i++)
    {
      const HrStay *stay = alive->pdata[i];

      gtk_list_box_append (GTK_LIST_BOX (self->list), create_row (self, stay));
      rest -= stay->bytes;
    }
  if (alive->len > MAX_ROWS)
    {
      guint count = alive->len - MAX_ROWS;
      g_autofree char *title =
          g_strdup_printf (ngettext ("%u smaller tensor", "%u smaller tensors", count), count);
      g_autofree char *total = hr_format_bytes (rest);

      gtk_list_box_append (GTK_LIST_BOX (self->list), hr_row_new (title, total));
    }
}

static void
update (HrPane *pane)
{
  HrAliveList *self = HR_ALIVE_LIST (pane);
  HrSnapshot *snapshot = hr_pane_get_snapshot (pane);
  const HrProgram *program = hr_snapshot_get_program (snapshot);
  guint step = hr_selection_get_step (pane->selection);

  if (step == HR_NONE)
    step = hr_program_get_peak_step (program);
  if (!gtk_widget_get_mapped (GTK_WIDGET (self)) ||
      (snapshot == self->snapshot && step == self->step))
    return;
  hr_list_box_clear (self->list);
  g_clear_pointer (&self->snapshot, hr_snapshot_unref);
  self->snapshot = hr_snapshot_ref (snapshot);
  self->step = step;
  if (step != HR_NONE)
    fill (self, program);
}

static void
selection_changed (HrPane *pane, guint parts)
{
  HrAliveList *self = HR_ALIVE_LIST (pane);

  update (pane);
  for (GtkWidget *row = gtk_widget_get_first_child (self->list); row != NULL;
       row = gtk_widget_get_next_sibling (row))
    {
      guint tensor = hr_get_index (row);

      hr_set_class (row, "lit",
                    gtk_list_box_row_get_activatable (GTK_LIST_BOX_ROW (row)) &&
                        (tensor == hr_selection_get_tensor (pane->selection) ||
                         tensor == hr_selection_get_hovered_tensor (pane->selection)));
    }
}

static void
build (HrPane *pane)
{
  HrAliveList *self = HR_ALIVE_LIST (pane);

  self->heading = hr_append (self, hr_text_label_new ("", "title-2 numeric"));
  self->place =
      hr_append (self, hr_text_label_new (_ ("This model computes nothing."), "dim-label"));
  self->list = hr_append (self, hr_boxed_list_new ());
  hr_set_name (self->list, _ ("Tensors alive"));
  hr_add_classes (GTK_WIDGET (self), "sidebar-page");
  g_signal_connect_swapped (self->list, "row-activated", G_CALLBACK (on_row_activated), self);
  g_signal_connect_after (self, "map", G_CALLBACK (hr_pane_update), NULL);
}

static void
hr_alive_list_finalize (GObject *object)
{
  g_clear_pointer (&HR_ALIVE_LIST (object)->snapshot, hr_snapshot_unref);
  G_OBJECT_CLASS (hr_alive_list_parent_class)->finalize (object);
}

static void
hr_alive_list_class_init (HrAliveListClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_alive_list_finalize;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
}

static void
hr_alive_list_init (HrAliveList *self)
{
}
