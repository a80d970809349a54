#include "ui/plan/hr-region-list.h"

#include "ui/document/hr-worker.h"
#include "ui/plan/hr-region-editor.h"
#include "ui/plan/hr-region-groups.h"
#include "ui/plan/hr-region-row.h"
#include "ui/widgets/hr-glossary.h"

/* Rows are made this many at a time, so that a huge plan does not hold the window up. */
#define PAGE_ROWS 16
/* Past so many rows, those that save nothing are folded away. */
#define FIRST_ROWS 3

struct _HrRegionList
{
  HrPane pane;
  GtkWidget *heading, *column, *hint, *list, *more, *more_label, *make;
  HrSnapshot *snapshot;
  GPtrArray *groups;
  GPtrArray *rows;  /* HrRegionRow, for the first groups */
  guint n_weighed;  /* of those */
  HrWorker *worker; /* weighs the next */
  char *structure;  /* the rows last as long as this stays the same */
  guint limit;
  gboolean shows_idle;
  GtkWidget *editor; /* or NULL */
  guint edited;      /* its group */
};

G_DEFINE_FINAL_TYPE (HrRegionList, hr_region_list, HR_TYPE_PANE)

static void
on_switched (HrRegionList *self, GParamSpec *property, GtkCheckButton *toggle)
{
  HrPlan *plan;

  if (self->pane.updating)
    return;
  plan = hr_pane_dup_plan (&self->pane);
  hr_region_group_switch_in (self->groups->pdata[hr_get_index (toggle)], plan,
                             gtk_check_button_get_active (toggle));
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
  GtkWidget *row = g_object_new (HR_TYPE_REGION_ROW, NULL);
  GtkCheckButton *toggle = hr_region_row_get_switch (HR_REGION_ROW (row));
  GtkEventController *motion = gtk_event_controller_motion_new ();

  hr_set_index (row, self->rows->len);
  hr_set_index (toggle, self->rows->len);
  hr_set_index (motion, self->rows->len);
  g_signal_connect_swapped (toggle, "notify::active", G_CALLBACK (on_switched), self);
  g_signal_connect_swapped (motion, "enter", G_CALLBACK (on_row_entered), self);
  g_signal_connect_swapped (motion, "leave", G_CALLBACK (on_row_left), self);
  gtk_widget_add_controller (row, motion);
  gtk_list_box_append (GTK_LIST_BOX (self->list), row);
  g_ptr_array_add (self->rows, row);
}

typedef struct
{
  GPtrArray *groups;
  guint index;
  gboolean is_idle; /* the arena is the same without it */
} Weighing;

static void
weighing_free (gpointer data)
{
  g_ptr_array_unref (((Weighing *) data)->groups);
  g_free (data);
}

/* A lone loop's cost is its group's. */
static gpointer
weigh (gpointer input, const HrProgress *progress, GError **error)
{
  Weighing *weighing = input;
  const HrRegionGroup *group = weighing->groups->pdata[weighing->index];
  g_autoptr (GArray) lines = hr_region_group_list_lines (group);
  GPtrArray *costs = g_ptr_array_new_with_free_func (g_free);

  for (guint i = 0; i == 0 || (lines->len > 1 && i <= lines->len && !weighing->is_idle); i++)
    {
      gint64 growth;
      gboolean is_known = hr_region_group_weigh (
          group, i > 0 ? &g_array_index (lines, HrLoopLine, i - 1) : NULL, &growth);

      g_ptr_array_add (costs, is_known ? hr_format_growth (growth) : NULL);
      weighing->is_idle |= i == 0 && is_known && growth == 0;
    }
  return costs;
}

static void
update_more (HrRegionList *self)
{
  guint n_idle = 0, n_hidden = self->groups->len - self->rows->len;

  for (guint i = 0; i < self->rows->len; i++)
    n_idle += !gtk_widget_get_visible (self->rows->pdata[i]);
  hr_text_label_take (
      self->more_label,
      n_hidden > 0
          ? g_strdup_printf (ngettext ("%u More…", "%u More…", n_idle + n_hidden),
                             n_idle + n_hidden)
          : g_strdup_printf (
                ngettext ("%u more, for speed alone", "%u more, for speed alone", n_idle), n_idle));
  gtk_widget_set_visible (self->more, n_idle + n_hidden > 0);
}

static void weigh_next (HrRegionList *self);

static void
show_costs (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrRegionList *self = owner;
  const Weighing *weighing = input;
  g_autoptr (GPtrArray) costs = result;

  if (weighing->groups == self->groups)
    {
      const HrRegionGroup *group = self->groups->pdata[self->n_weighed++];

      hr_region_row_show_costs (self->rows->pdata[weighing->index], costs);
      gtk_widget_set_visible (self->rows->pdata[weighing->index],
                              !weighing->is_idle || self->shows_idle || weighing->index == 0 ||
                                  self->groups->len <= FIRST_ROWS ||
                                  !hr_region_group_is_enabled (group) ||
                                  (self->editor != NULL && weighing->index == self->edited));
      update_more (self);
    }
  weigh_next (self);
}

/* Each line takes a program of its own, so the rows are done one at a time, from the top. */
static void
weigh_next (HrRegionList *self)
{
  static const HrWorkFuncs work = { weigh, show_costs, weighing_free,
                                    (GDestroyNotify) g_ptr_array_unref };
  Weighing weighing = { self->groups, self->n_weighed };

  if (hr_worker_is_busy (self->worker) || weighing.index >= self->rows->len)
    return;
  g_ptr_array_ref (weighing.groups);
  hr_worker_submit (self->worker, &work, g_memdup2 (&weighing, sizeof weighing));
}

/* Only for a new row or snapshot: the switch of an edit that is on its way stays as it was put. */
static void
reset_row (HrRegionList *self, guint index)
{
  hr_region_row_show (self->rows->pdata[index], self->groups->pdata[index]);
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
  if (index != HR_NONE)
    gtk_widget_set_visible (self->rows->pdata[index], TRUE);
  update_more (self);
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
update (HrPane *pane)
{
  HrRegionList *self = HR_REGION_LIST (pane);

  if (self->snapshot != hr_pane_get_snapshot (pane))
    {
      g_autofree char *old_structure = self->structure;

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
      self->n_weighed = 0;
      for (guint i = 0; i < self->rows->len; i++)
        reset_row (self, i);
    }
  gtk_widget_set_visible (self->hint, self->groups->len == 0);
  gtk_widget_set_visible (self->list, self->groups->len > 0);
  gtk_widget_set_visible (self->column, self->groups->len > 0);
  place_editor (self);
}

static void
selection_changed (HrPane *pane, guint parts)
{
  if (parts & HR_SELECTION_REGION)
    update (pane);
}

static void
on_more (HrRegionList *self)
{
  self->limit = self->rows->len + PAGE_ROWS;
  self->shows_idle = TRUE;
  for (guint i = 0; i < self->rows->len; i++)
    gtk_widget_set_visible (self->rows->pdata[i], TRUE);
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

  self->rows = g_ptr_array_new ();
  self->worker = hr_worker_new (self);
  self->limit = PAGE_ROWS;
  hr_explain (self->heading, HR_TERM_PLAN);
  hr_explain (self->make, HR_TERM_REGION);
  g_object_bind_property (self->make, "sensitive", self->make, "visible", G_BINDING_SYNC_CREATE);
}

static void
hr_region_list_dispose (GObject *object)
{
  HrRegionList *self = HR_REGION_LIST (object);

  g_clear_pointer (&self->snapshot, hr_snapshot_unref);
  g_clear_pointer (&self->groups, g_ptr_array_unref);
  g_clear_pointer (&self->rows, g_ptr_array_unref);
  g_clear_pointer (&self->worker, hr_worker_free);
  g_clear_pointer (&self->structure, g_free);
  G_OBJECT_CLASS (hr_region_list_parent_class)->dispose (object);
}

static void
hr_region_list_class_init (HrRegionListClass *klass)
{
  static const HrChildName children[] = {
    HR_CHILD_NAME (HrRegionList, heading), HR_CHILD_NAME (HrRegionList, column),
    HR_CHILD_NAME (HrRegionList, hint),    HR_CHILD_NAME (HrRegionList, list),
    HR_CHILD_NAME (HrRegionList, more),    HR_CHILD_NAME (HrRegionList, more_label),
    HR_CHILD_NAME (HrRegionList, make),    { NULL }
  };

  G_OBJECT_CLASS (klass)->dispose = hr_region_list_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
  hr_class_set_template (klass, "plan/hr-region-list.ui", children);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), on_row_activated);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), on_more);
}

static void
hr_region_list_init (HrRegionList *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
