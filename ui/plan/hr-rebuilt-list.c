#include "ui/plan/hr-rebuilt-list.h"

#include "engine/base/hr-error.h"
#include "ui/document/hr-worker.h"
#include "ui/memory/hr-labels.h"
#include "ui/plan/hr-loop-tree.h"
#include "ui/widgets/hr-glossary.h"
#include "ui/widgets/hr-widgets.h"

#define FIRST_ROWS 2
#define PAGE_ROWS 16

struct _HrRebuiltList
{
  HrPane pane;
  GtkWidget *heading, *cost, *list, *more;
  HrWorker *worker;
  HrSnapshot *snapshot;
  guint limit;
};

G_DEFINE_FINAL_TYPE (HrRebuiltList, hr_rebuilt_list, HR_TYPE_PANE)

static void
add_row (HrRebuiltList *self, const char *name)
{
  const HrTensor *tensor = hr_graph_find_tensor (self->snapshot->graph, name);
  gboolean is_made = tensor != NULL && tensor->producer != HR_NONE;
  g_autofree char *title =
      is_made ? hr_label_node (self->snapshot->graph, tensor->producer) : g_strdup (name);
  g_autofree char *shape = is_made ? hr_shape_to_string (&tensor->shape) : NULL;
  g_autofree char *details =
      is_made ? g_strjoin (" · ", hr_purpose_get_name (self->snapshot->purposes[tensor->id]), shape,
                           NULL)
              : NULL;
  GtkWidget *row = hr_row_new (title, details),
            *button = hr_icon_button_new ("window-close-symbolic", _ ("Keep Instead of Rebuilding"),
                                          NULL);

  gtk_widget_set_tooltip_text (row, name);
  gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "s", name);
  gtk_actionable_set_action_name (GTK_ACTIONABLE (button), "doc.rebuild-tensor");
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), button);
  gtk_list_box_append (GTK_LIST_BOX (self->list), row);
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
fill (HrRebuiltList *self)
{
  g_autoptr (GPtrArray) names = list_chain_ends (self->snapshot);

  hr_list_box_clear (self->list);
  for (guint i = 0; i < MIN (names->len, self->limit); i++)
    add_row (self, names->pdata[i]);
  hr_more_button_set (self->more, names->len - MIN (names->len, self->limit));
  gtk_widget_set_visible (GTK_WIDGET (self), names->len > 0);
}

static gpointer
weigh (gpointer input, const HrProgress *progress, GError **error)
{
  const HrSnapshot *snapshot = input;
  g_autoptr (HrPlan) plan = hr_plan_dup (snapshot->plan);
  g_autofree char *size = NULL;
  gint64 growth;

  g_ptr_array_set_size (plan->rebuilt, 0);
  if (!hr_snapshot_weigh_plan (snapshot, plan, &growth))
    return g_strdup ("");
  size = hr_format_growth (growth);
  /* Translators: a size, or “nothing”. */
  return g_strdup_printf (_ ("saves %s"), size);
}

static void
show_cost (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  hr_text_label_take (HR_REBUILT_LIST (owner)->cost, result);
}

static void
update (HrPane *pane)
{
  static const HrWorkFuncs work = { weigh, show_cost, (GDestroyNotify) hr_snapshot_unref, g_free };
  HrRebuiltList *self = HR_REBUILT_LIST (pane);

  if (self->snapshot == hr_pane_get_snapshot (pane))
    return;
  g_clear_pointer (&self->snapshot, hr_snapshot_unref);
  self->snapshot = hr_snapshot_ref (hr_pane_get_snapshot (pane));
  fill (self);
  hr_text_label_set (self->cost, "…");
  if (self->snapshot->plan->rebuilt->len > 0)
    hr_worker_submit (self->worker, &work, hr_snapshot_ref (self->snapshot));
}

static void
on_more (HrRebuiltList *self)
{
  self->limit += PAGE_ROWS;
  fill (self);
}

static void
build (HrPane *pane)
{
  HrRebuiltList *self = HR_REBUILT_LIST (pane);

  self->worker = hr_worker_new (self);
  self->limit = FIRST_ROWS;
  hr_explain (self->heading, HR_TERM_REBUILT);
}

static void
hr_rebuilt_list_dispose (GObject *object)
{
  g_clear_pointer (&HR_REBUILT_LIST (object)->worker, hr_worker_free);
  g_clear_pointer (&HR_REBUILT_LIST (object)->snapshot, hr_snapshot_unref);
  G_OBJECT_CLASS (hr_rebuilt_list_parent_class)->dispose (object);
}

static void
hr_rebuilt_list_class_init (HrRebuiltListClass *klass)
{
  static const HrChildName children[] = { HR_CHILD_NAME (HrRebuiltList, heading),
                                          HR_CHILD_NAME (HrRebuiltList, cost),
                                          HR_CHILD_NAME (HrRebuiltList, list),
                                          HR_CHILD_NAME (HrRebuiltList, more),
                                          { NULL } };

  G_OBJECT_CLASS (klass)->dispose = hr_rebuilt_list_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  hr_class_set_template (klass, "plan/hr-rebuilt-list.ui", children);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), on_more);
}

static void
hr_rebuilt_list_init (HrRebuiltList *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
