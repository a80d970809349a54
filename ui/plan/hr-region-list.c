#include "ui/plan/hr-region-list.h"

#include "ui/document/hr-worker.h"
#include "ui/memory/hr-labels.h"
#include "ui/plan/hr-region-editor.h"
#include "ui/plan/hr-region-groups.h"

/* Rows are made this many at a time, so that a huge plan does not hold the window up. */
#define PAGE_ROWS 16

struct _HrRegionList
{
  HrPane pane;
  GtkWidget *hint, *list, *more;
  GtkWidget *rebuilt_box, *rebuilt_list, *rebuilt_more;
  HrSnapshot *snapshot;
  GPtrArray *groups;
  GPtrArray *rows;    /* for the first groups; each keeps its switch as "switch" */
  GPtrArray *savings; /* texts, for the first rows */
  HrWorker *worker;   /* works out the next of those */
  char *structure;    /* the rows last as long as this stays the same */
  char *rebuilt_names;
  guint limit, rebuilt_limit;
  GtkWidget *editor; /* or NULL */
  guint edited;      /* its group */
};

G_DEFINE_FINAL_TYPE (HrRegionList, hr_region_list, HR_TYPE_PANE)

static void
on_switched (HrRegionList *self, GParamSpec *property, GtkSwitch *toggle)
{
  HrPlan *plan;

  if (self->pane.updating)
    return;
  plan = hr_pane_dup_plan (&self->pane);
  hr_region_group_switch_in (self->groups->pdata[hr_get_index (toggle)], plan,
                             gtk_switch_get_active (toggle));
  hr_document_edit (self->pane.document, plan, NULL);
}

static void
on_row_activated (HrRegionList *self, GtkListBoxRow *row)
{
  guint index = hr_get_index (row);

  if (self->editor != NULL && index == self->edited)
    hr_selection_select (self->pane.selection, NULL, 0, HR_NONE);
  else
    hr_document_select_region (self->pane.document,
                               hr_region_group_get_region (self->groups->pdata[index], 0, 0));
}

static void
on_row_entered (HrRegionList *self, double x, double y, GtkEventController *motion)
{
  const HrRegionGroup *group = self->groups->pdata[hr_get_index (motion)];
  g_autoptr (GArray) nodes = g_array_new (FALSE, FALSE, sizeof (guint));

  for (guint repeat = 0; repeat < hr_region_group_get_n_repeats (group); repeat++)
    {
      const HrRegionInfo *info =
          &self->snapshot->regions[hr_region_group_get_region (group, repeat, 0)];

      for (guint node = info->first; node != HR_NONE && node <= info->last; node++)
        g_array_append_val (nodes, node);
    }
  hr_selection_hover (self->pane.selection, (guint *) (gpointer) nodes->data, nodes->len, HR_NONE);
}

static void
on_row_left (HrRegionList *self)
{
  hr_selection_hover (self->pane.selection, NULL, 0, HR_NONE);
}

static void
add_row (HrRegionList *self)
{
  GtkWidget *row = hr_row_new ("", NULL),
            *toggle = g_object_new (GTK_TYPE_SWITCH, "valign", GTK_ALIGN_CENTER, NULL);
  GtkEventController *motion = gtk_event_controller_motion_new ();

  hr_set_index (row, self->rows->len);
  hr_set_index (toggle, self->rows->len);
  hr_set_index (motion, self->rows->len);
  g_object_set_data (G_OBJECT (row), "switch", toggle);
  hr_add_classes (row, "strong");
  gtk_list_box_row_set_activatable (GTK_LIST_BOX_ROW (row), TRUE);
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), toggle);
  g_signal_connect_swapped (toggle, "notify::active", G_CALLBACK (on_switched), self);
  g_signal_connect_swapped (motion, "enter", G_CALLBACK (on_row_entered), self);
  g_signal_connect_swapped (motion, "leave", G_CALLBACK (on_row_left), self);
  gtk_widget_add_controller (row, motion);
  gtk_list_box_append (GTK_LIST_BOX (self->list), row);
  g_ptr_array_add (self->rows, row);
}

static void
update_row (HrRegionList *self, guint index)
{
  const HrRegionGroup *group = self->groups->pdata[index];
  GtkWidget *row = self->rows->pdata[index], *toggle = g_object_get_data (G_OBJECT (row), "switch");
  const char *saving = index < self->savings->len ? self->savings->pdata[index] : _ ("weighing…");
  g_autofree char *title = hr_region_group_dup_title (group),
                  *splits = hr_region_group_dup_subtitle (group);
  g_autofree char *subtitle = g_strjoin (" · ", splits, *saving != '\0' ? saving : NULL, NULL);
  g_autofree char *name = g_strdup_printf (_ ("Use %s"), title);

  adw_preferences_row_set_title (ADW_PREFERENCES_ROW (row), title);
  hr_row_set_subtitle (row, subtitle);
  hr_describe (toggle, name);
}

typedef struct
{
  GPtrArray *groups;
  guint index;
} Weighing;

static void
weighing_free (gpointer data)
{
  g_ptr_array_unref (((Weighing *) data)->groups);
  g_free (data);
}

static gpointer
weigh (gpointer input, const HrProgress *progress, GError **error)
{
  const Weighing *weighing = input;

  return hr_region_group_dup_saving (weighing->groups->pdata[weighing->index]);
}

static void weigh_next (HrRegionList *self);

static void
show_saving (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrRegionList *self = owner;
  const Weighing *weighing = input;
  g_autofree char *saving = result;

  if (weighing->groups == self->groups)
    {
      g_ptr_array_add (self->savings, g_steal_pointer (&saving));
      update_row (self, weighing->index);
    }
  weigh_next (self);
}

/* Each row takes a program of its own, so they are done one at a time, from the top. */
static void
weigh_next (HrRegionList *self)
{
  static const HrWorkFuncs work = { weigh, show_saving, weighing_free, g_free };
  Weighing weighing = { self->groups, self->savings->len };

  if (hr_worker_is_busy (self->worker) || weighing.index >= self->rows->len)
    return;
  g_ptr_array_ref (weighing.groups);
  hr_worker_submit (self->worker, &work, g_memdup2 (&weighing, sizeof weighing));
}

/* Only for a new row or snapshot: the switch of an edit that is on its way stays as it was put. */
static void
reset_row (HrRegionList *self, guint index)
{
  update_row (self, index);
  gtk_switch_set_active (g_object_get_data (self->rows->pdata[index], "switch"),
                         hr_region_group_is_enabled (self->groups->pdata[index]));
}

static void
show_more_button (GtkWidget *button, guint shown, guint count)
{
  g_autofree char *label =
      g_strdup_printf (ngettext ("%u More…", "%u More…", count - shown), count - shown);

  gtk_button_set_label (GTK_BUTTON (button), label);
  gtk_widget_set_visible (button, count > shown);
}

static void
place_editor (HrRegionList *self)
{
  guint index =
      hr_region_groups_find (self->groups, hr_selection_get_region (self->pane.selection), NULL);
  GtkWidget *row;

  while (self->rows->len < self->groups->len &&
         (self->rows->len < self->limit || (index != HR_NONE && self->rows->len <= index)))
    {
      add_row (self);
      reset_row (self, self->rows->len - 1);
    }
  weigh_next (self);
  show_more_button (self->more, self->rows->len, self->groups->len);
  if (self->editor != NULL && index != self->edited)
    {
      gtk_widget_remove_css_class (self->rows->pdata[self->edited], "lit");
      gtk_list_box_remove (GTK_LIST_BOX (self->list),
                           gtk_widget_get_parent (g_steal_pointer (&self->editor)));
    }
  if (self->editor != NULL || index == HR_NONE)
    return;
  self->edited = index;
  self->editor = hr_pane_new (HR_TYPE_REGION_EDITOR, self->pane.document);
  row = g_object_new (GTK_TYPE_LIST_BOX_ROW, "child", self->editor, "activatable", FALSE,
                      "focusable", FALSE, NULL);
  gtk_list_box_insert (GTK_LIST_BOX (self->list), row, (int) index + 1);
  gtk_widget_add_css_class (self->rows->pdata[index], "lit");
  hr_scroll_to (self->rows->pdata[index], row);
}

static char *
dup_structure (const GPtrArray *groups)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < groups->len; i++)
    {
      const HrRegionGroup *group = groups->pdata[i];

      g_string_append_printf (
          text, "%u %s\n", group->n_levels,
          hr_plan_get_region (group->snapshot->plan, hr_region_group_get_region (group, 0, 0))->to);
    }
  return g_string_free (text, FALSE);
}

static void
add_rebuilt_row (HrRegionList *self, const char *name)
{
  const HrTensor *tensor = hr_graph_find_tensor (self->snapshot->graph, name);
  gboolean is_made = tensor != NULL && tensor->producer != HR_NONE;
  g_autofree char *title =
      is_made ? hr_label_node (self->snapshot->graph, tensor->producer) : g_strdup (name);
  g_autofree char *shape = is_made ? hr_shape_to_string (&tensor->shape) : NULL;
  GtkWidget *row = hr_row_new (title, shape),
            *button = hr_icon_button_new ("window-close-symbolic", _ ("Keep Instead of Rebuilding"),
                                          NULL);

  gtk_widget_set_tooltip_text (row, name);
  gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "s", name);
  gtk_actionable_set_action_name (GTK_ACTIONABLE (button), "doc.rebuild-tensor");
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), button);
  gtk_list_box_append (GTK_LIST_BOX (self->rebuilt_list), row);
}

/* The rebuilt tensors, but for those that only feed other rebuilt ones. */
static GPtrArray *
list_chain_ends (const HrSnapshot *snapshot)
{
  const GPtrArray *all = snapshot->plan->rebuilt;
  g_autoptr (GHashTable) rebuilt = g_hash_table_new (g_str_hash, g_str_equal);
  GPtrArray *ends = g_ptr_array_new ();

  for (guint i = 0; i < all->len; i++)
    g_hash_table_add (rebuilt, all->pdata[i]);
  for (guint i = 0; i < all->len; i++)
    {
      const HrTensor *tensor = hr_graph_find_tensor (snapshot->graph, all->pdata[i]);
      gboolean is_end = tensor == NULL || tensor->n_readers == 0;

      for (guint j = 0; !is_end && j < tensor->n_readers; j++)
        {
          const HrNode *reader = hr_graph_get_node (snapshot->graph, tensor->readers[j]);

          is_end = reader->n_outputs != 1 || reader->outputs[0] == HR_NONE ||
                   !g_hash_table_contains (
                       rebuilt, hr_graph_get_tensor (snapshot->graph, reader->outputs[0])->name);
        }
      if (is_end)
        g_ptr_array_add (ends, all->pdata[i]);
    }
  return ends;
}

static void
update_rebuilt (HrRegionList *self)
{
  g_autoptr (GPtrArray) names = list_chain_ends (self->snapshot);
  guint shown = MIN (names->len, self->rebuilt_limit);
  g_autoptr (GString) joined = g_string_new (NULL);

  for (guint i = 0; i < shown; i++)
    g_string_append_printf (joined, "%s\n", (char *) names->pdata[i]);
  gtk_widget_set_visible (self->rebuilt_box, names->len > 0);
  show_more_button (self->rebuilt_more, shown, names->len);
  if (g_strcmp0 (joined->str, self->rebuilt_names) == 0)
    return;
  g_free (self->rebuilt_names);
  self->rebuilt_names = g_strdup (joined->str);
  hr_list_box_clear (self->rebuilt_list);
  for (guint i = 0; i < shown; i++)
    add_rebuilt_row (self, names->pdata[i]);
}

static void
update (HrPane *pane)
{
  HrRegionList *self = HR_REGION_LIST (pane);

  if (self->snapshot != hr_pane_get_snapshot (pane))
    {
      g_autofree char *old_structure = self->structure;

      /* Those rows show shapes. */
      if (self->snapshot != NULL && self->snapshot->graph != hr_pane_get_snapshot (pane)->graph)
        g_clear_pointer (&self->rebuilt_names, g_free);
      g_clear_pointer (&self->snapshot, hr_snapshot_unref);
      g_clear_pointer (&self->groups, g_ptr_array_unref);
      self->snapshot = hr_snapshot_ref (hr_pane_get_snapshot (pane));
      self->groups = hr_region_groups_new (self->snapshot);
      self->structure = dup_structure (self->groups);
      if (g_strcmp0 (self->structure, old_structure) != 0)
        {
          self->editor = NULL;
          g_ptr_array_set_size (self->rows, 0);
          hr_list_box_clear (self->list);
        }
      g_ptr_array_set_size (self->savings, 0);
      for (guint i = 0; i < self->rows->len; i++)
        reset_row (self, i);
    }
  gtk_widget_set_visible (self->hint, self->groups->len == 0);
  gtk_widget_set_visible (self->list, self->groups->len > 0);
  place_editor (self);
  update_rebuilt (self);
}

static void
selection_changed (HrPane *pane, guint parts)
{
  if (parts & HR_SELECTION_REGION)
    update (pane);
}

static void
on_more (HrRegionList *self, GtkWidget *button)
{
  if (button == self->more)
    self->limit = self->rows->len + PAGE_ROWS;
  else
    self->rebuilt_limit += PAGE_ROWS;
  hr_pane_update (&self->pane);
}

void
hr_region_list_remove_selected (HrRegionList *self)
{
  if (self->editor != NULL)
    hr_region_editor_remove (HR_REGION_EDITOR (self->editor));
}

static void
build (HrPane *pane)
{
  HrRegionList *self = HR_REGION_LIST (pane);
  GtkWidget *header = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));

  self->rows = g_ptr_array_new ();
  self->savings = g_ptr_array_new_with_free_func (g_free);
  self->worker = hr_worker_new (self);
  self->limit = PAGE_ROWS;
  self->rebuilt_limit = 3;
  hr_append (header, hr_line_label_new (_ ("Regions"), "heading"));
  hr_append (header,
             hr_text_button_new (_ ("From Selection"), "doc.new-region", "flat accent small"));
  self->hint =
      hr_append (self, hr_text_label_new (_ ("A region is computed a chunk at a time. Drag over a "
                                             "peak of the curve to make one, or press Find Plan."),
                                          "dim-label"));
  self->list = hr_append (self, hr_boxed_list_new ());
  self->more = hr_append (self, hr_text_button_new ("", NULL, "flat small"));
  self->rebuilt_box = hr_append (self, gtk_box_new (GTK_ORIENTATION_VERTICAL, 8));
  hr_append (self->rebuilt_box, hr_line_label_new (_ ("Rebuilt Instead of Kept"), "heading"));
  self->rebuilt_list = hr_append (self->rebuilt_box, hr_boxed_list_new ());
  self->rebuilt_more = hr_append (self->rebuilt_box, hr_text_button_new ("", NULL, "flat small"));
  gtk_widget_set_margin_top (self->rebuilt_box, 6);
  hr_set_name (self->list, _ ("Regions"));
  hr_set_name (self->rebuilt_list, _ ("Rebuilt tensors"));
  g_signal_connect_swapped (self->list, "row-activated", G_CALLBACK (on_row_activated), self);
  g_signal_connect_swapped (self->more, "clicked", G_CALLBACK (on_more), self);
  g_signal_connect_swapped (self->rebuilt_more, "clicked", G_CALLBACK (on_more), self);
}

static void
hr_region_list_dispose (GObject *object)
{
  HrRegionList *self = HR_REGION_LIST (object);

  g_clear_pointer (&self->snapshot, hr_snapshot_unref);
  g_clear_pointer (&self->groups, g_ptr_array_unref);
  g_clear_pointer (&self->rows, g_ptr_array_unref);
  g_clear_pointer (&self->savings, g_ptr_array_unref);
  g_clear_pointer (&self->worker, hr_worker_free);
  g_clear_pointer (&self->structure, g_free);
  g_clear_pointer (&self->rebuilt_names, g_free);
  G_OBJECT_CLASS (hr_region_list_parent_class)->dispose (object);
}

static void
hr_region_list_class_init (HrRegionListClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_region_list_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
}

static void
hr_region_list_init (HrRegionList *self)
{
}
