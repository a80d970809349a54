#include "ui/step/hr-mark-lists.h"

#include "engine/base/hr-units.h"

#define MAX_ROWS 12
#define INPUTS HR_N_MARKS
#define N_LISTS (HR_N_MARKS + 1)

struct _HrMarkLists
{
  HrStepPane base;
  GtkWidget *sections[N_LISTS], *lists[N_LISTS];
  char *
      contents[N_LISTS]; /* what each list shows, so that it is made again only when that changes */
};

G_DEFINE_FINAL_TYPE (HrMarkLists, hr_mark_lists, HR_TYPE_STEP_PANE)

static const HrGraph *
get_graph (HrMarkLists *self)
{
  return hr_pane_get_snapshot (&self->base.pane)->graph;
}

static GArray *
list_tensors (HrMarkLists *self, guint list)
{
  GArray *tensors = g_array_new (FALSE, FALSE, sizeof (guint));
  const GPtrArray *names = list != INPUTS ? hr_stepper_get_marked (self->base.stepper, list) : NULL;
  guint count;
  const guint *inputs = hr_graph_get_inputs (get_graph (self), &count);

  if (names == NULL)
    return g_array_append_vals (tensors, inputs, MIN (count, MAX_ROWS));
  for (guint i = 0; i < names->len; i++)
    {
      const HrTensor *tensor = hr_graph_find_tensor (get_graph (self), names->pdata[i]);

      if (tensor != NULL)
        g_array_append_vals (tensors, &tensor->id, 1);
    }
  return tensors;
}

static char *
describe (HrMarkLists *self, guint id)
{
  const HrOutcome *outcome = hr_stepper_get_outcome (self->base.stepper);
  const HrTensor *tensor = hr_graph_get_tensor (get_graph (self), id);
  g_autofree char *shape = hr_shape_to_string (&tensor->shape),
                  *size = hr_format_bytes (hr_tensor_get_bytes (tensor));

  if (outcome != NULL && g_array_index (outcome->tensors, HrTensorStatus, id).is_replaced)
    return g_strdup_printf (_ ("%s · %s · replaced"), shape, size);
  return g_strdup_printf ("%s · %s", shape, size);
}

static void
on_activated (HrMarkLists *self, GtkListBoxRow *row)
{
  const HrTensor *tensor = hr_graph_get_tensor (get_graph (self), hr_get_index (row));

  hr_selection_select (self->base.pane.selection, &tensor->producer, tensor->producer != HR_NONE,
                       tensor->id);
  hr_selection_reveal (self->base.pane.selection);
}

static void
on_removed (HrMarkLists *self, GtkWidget *button)
{
  guint tensor = hr_get_index (gtk_widget_get_ancestor (button, GTK_TYPE_LIST_BOX_ROW));

  hr_stepper_set_marked (self->base.stepper, hr_get_index (button),
                         hr_graph_get_tensor (get_graph (self), tensor)->name, FALSE);
}

static void
add_row (HrMarkLists *self, guint list, guint tensor)
{
  g_autofree char *subtitle = describe (self, tensor);
  GtkWidget *row = hr_row_new (hr_graph_get_tensor (get_graph (self), tensor)->name, subtitle),
            *remove;

  hr_set_index (row, tensor);
  gtk_list_box_row_set_activatable (GTK_LIST_BOX_ROW (row), TRUE);
  gtk_list_box_append (GTK_LIST_BOX (self->lists[list]), row);
  if (list == INPUTS)
    return;
  remove =
      hr_icon_button_new ("window-close-symbolic",
                          list == HR_MARK_PINNED ? _ ("Unpin") : _ ("Withdraw the Request"), NULL);
  gtk_widget_set_valign (remove, GTK_ALIGN_CENTER);
  hr_set_index (remove, list);
  g_signal_connect_swapped (remove, "clicked", G_CALLBACK (on_removed), self);
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), remove);
}

static void
update (HrPane *pane)
{
  HrMarkLists *self = HR_MARK_LISTS (pane);

  for (guint list = 0; list < N_LISTS; list++)
    {
      g_autoptr (GArray) tensors = list_tensors (self, list);
      g_autoptr (GString) contents = g_string_new (NULL);

      for (guint i = 0; i < tensors->len; i++)
        {
          guint id = g_array_index (tensors, guint, i);
          g_autofree char *subtitle = describe (self, id);

          g_string_append_printf (contents, "%u %s %s\n", id,
                                  hr_graph_get_tensor (get_graph (self), id)->name, subtitle);
        }
      gtk_widget_set_visible (self->sections[list], tensors->len > 0);
      if (g_strcmp0 (contents->str, self->contents[list]) == 0)
        continue;
      g_free (self->contents[list]);
      self->contents[list] = g_strdup (contents->str);
      hr_list_box_clear (self->lists[list]);
      for (guint i = 0; i < tensors->len; i++)
        add_row (self, list, g_array_index (tensors, guint, i));
    }
}

static void
build (HrPane *pane)
{
  HrMarkLists *self = HR_MARK_LISTS (pane);
  const char *const titles[N_LISTS] = {
    [HR_MARK_PINNED] = _ ("Pinned"), [HR_MARK_REQUESTED] = _ ("Requested"), [INPUTS] = _ ("Inputs")
  };

  gtk_box_set_spacing (GTK_BOX (self), 14);
  for (guint list = 0; list < N_LISTS; list++)
    {
      self->sections[list] = hr_append (self, gtk_box_new (GTK_ORIENTATION_VERTICAL, 6));
      hr_append (self->sections[list], hr_line_label_new (titles[list], "heading"));
      self->lists[list] = hr_append (self->sections[list], hr_boxed_list_new ());
      g_signal_connect_swapped (self->lists[list], "row-activated", G_CALLBACK (on_activated),
                                self);
    }
  hr_button_row_add (self->sections[HR_MARK_REQUESTED], _ ("Compute Together"),
                     _ ("Run each op that they depend on, once"), G_CALLBACK (hr_stepper_flush),
                     self->base.stepper);
}

static void
hr_mark_lists_finalize (GObject *object)
{
  for (guint list = 0; list < N_LISTS; list++)
    g_free (HR_MARK_LISTS (object)->contents[list]);
  G_OBJECT_CLASS (hr_mark_lists_parent_class)->finalize (object);
}

static void
hr_mark_lists_class_init (HrMarkListsClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_mark_lists_finalize;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_mark_lists_init (HrMarkLists *self)
{
}
