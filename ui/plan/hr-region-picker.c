#include "ui/plan/hr-region-picker.h"

#include "engine/base/hr-units.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/document/hr-worker.h"
#include "ui/plan/hr-proposal.h"

struct _HrRegionPicker
{
  HrPane pane;
  GtkWidget *description, *spinner, *list, *with_repeats;
  HrWorker *worker;
  HrSnapshot *asked;    /* what the proposal is for; NULL while hidden */
  HrProposal *proposal; /* NULL until it is ready */
  gboolean wants_focus, snapping;
  HrPlan *added; /* holds the new region until a snapshot has it, and it can be selected */
};

G_DEFINE_FINAL_TYPE (HrRegionPicker, hr_region_picker, HR_TYPE_PANE)

typedef struct
{
  HrSnapshot *snapshot;
  guint *nodes;
  guint n_nodes, region;
} Query;

static void
query_free (gpointer data)
{
  Query *self = data;

  hr_snapshot_unref (self->snapshot);
  g_free (self->nodes);
  g_free (self);
}

static const HrAxisChoice *
get_choice (HrRegionPicker *self, guint index)
{
  return &g_array_index (self->proposal->choices, HrAxisChoice, index);
}

static void
end_trace (HrRegionPicker *self)
{
  hr_selection_set_trace (self->pane.selection, NULL, HR_NONE);
}

static void
trace (GtkEventController *controller)
{
  GtkWidget *row = gtk_event_controller_get_widget (controller);
  HrRegionPicker *self = HR_REGION_PICKER (gtk_widget_get_ancestor (row, HR_TYPE_REGION_PICKER));
  guint index = hr_get_index (row);

  if (self != NULL && self->proposal != NULL)
    hr_selection_set_trace (self->pane.selection, self->proposal->traces->pdata[index],
                            get_choice (self, index)->blocker);
}

static void
forget (HrRegionPicker *self)
{
  hr_worker_abandon (self->worker);
  if (self->proposal != NULL)
    end_trace (self);
  g_clear_pointer (&self->proposal, hr_proposal_free);
  g_clear_pointer (&self->asked, hr_snapshot_unref);
  hr_list_box_clear (self->list);
  gtk_widget_set_visible (self->list, FALSE);
  gtk_widget_set_visible (self->with_repeats, FALSE);
}

static void
dismiss (HrRegionPicker *self)
{
  forget (self);
  self->wants_focus = FALSE;
  gtk_widget_set_visible (GTK_WIDGET (self), FALSE);
}

static char *
describe_saving (HrRegionPicker *self, guint index)
{
  const HrAxisChoice *choice = get_choice (self, index);
  gint64 saving =
      self->proposal
          ->savings[index][gtk_check_button_get_active (GTK_CHECK_BUTTON (self->with_repeats))];
  g_autofree char *before = hr_format_bytes (choice->bytes_before),
                  *after = hr_format_bytes (choice->bytes_after);
  g_autofree char *saved = NULL;

  if (saving == 0 && choice->bytes_after > choice->bytes_before)
    return g_strdup_printf (_ ("Takes more here: %s → %s"), before, after);
  if (saving == 0)
    return g_strdup_printf (_ ("Saves nothing overall: %s → %s here"), before, after);
  saved = hr_format_bytes ((guint64) ABS (saving));
  return g_strdup_printf (saving > 0 ? _ ("Saves %s overall: %s → %s here")
                                     : _ ("Costs %s more overall: %s → %s here"),
                          saved, before, after);
}

static void
update_savings (HrRegionPicker *self)
{
  GtkListBoxRow *row;

  for (int i = 0; (row = gtk_list_box_get_row_at_index (GTK_LIST_BOX (self->list), i)) != NULL; i++)
    if (gtk_list_box_row_get_activatable (row))
      {
        g_autofree char *saving = describe_saving (self, i);

        hr_row_set_subtitle (GTK_WIDGET (row), saving);
      }
}

static GtkWidget *
create_row (HrRegionPicker *self, guint index)
{
  const HrAxisChoice *choice = get_choice (self, index);
  gboolean present = hr_plan_find_region (self->asked->plan, &choice->region) != HR_NONE;
  gboolean usable = choice->refusal == NULL && !present;
  g_autofree char *title =
      g_strdup_printf (choice->region.accumulate ? _ ("%s (%lld), accumulated") : "%s (%lld)",
                       choice->name, (long long) choice->extent);
  g_autofree char *saving = describe_saving (self, index);
  GtkWidget *row = hr_row_new (title, present  ? _ ("The plan already splits this axis.")
                                      : usable ? saving
                                               : choice->refusal);
  GtkWidget *icon = gtk_image_new_from_icon_name (usable    ? "list-add-symbolic"
                                                  : present ? "object-select-symbolic"
                                                            : "action-unavailable-symbolic");
  GtkEventController *watchers[] = { gtk_event_controller_motion_new (),
                                     gtk_event_controller_focus_new () };

  hr_add_classes (icon, usable ? "accent" : "dim-label");
  hr_set_class (row, "strong", usable);
  adw_action_row_add_suffix (ADW_ACTION_ROW (row), icon);
  gtk_list_box_row_set_activatable (GTK_LIST_BOX_ROW (row), usable);
  hr_set_index (row, index);
  for (guint i = 0; i < G_N_ELEMENTS (watchers); i++)
    {
      g_signal_connect (watchers[i], "enter", G_CALLBACK (trace), NULL);
      g_signal_connect_swapped (watchers[i], "leave", G_CALLBACK (end_trace), self);
      gtk_widget_add_controller (row, watchers[i]);
    }
  return row;
}

static void
snap_selection (HrRegionPicker *self)
{
  GtkWidget *focus = gtk_root_get_focus (gtk_widget_get_root (GTK_WIDGET (self)));

  /* Someone walking through a list of modules would lose their place. */
  if (focus != NULL && !self->wants_focus &&
      gtk_widget_get_ancestor (focus, GTK_TYPE_LIST_VIEW) != NULL)
    return;
  /* In training the selection is also what Recompute, Freeze and Probe act on. */
  if (hr_document_get_plan (self->pane.document)->training.enabled && !self->wants_focus)
    return;
  self->snapping = TRUE;
  hr_document_select_range (self->pane.document, self->proposal->first, self->proposal->last);
  self->snapping = FALSE;
}

static gpointer
propose (gpointer input, const HrProgress *progress, GError **error)
{
  Query *query = input;

  return hr_proposal_new (query->snapshot, query->nodes, query->n_nodes, query->region, progress,
                          error);
}

static void
show_proposal (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrRegionPicker *self = owner;
  g_autofree char *label = NULL;
  guint n_repeats = 0;

  gtk_widget_set_visible (self->spinner, FALSE);
  self->proposal = result;
  hr_text_label_set (self->description,
                     result != NULL ? self->proposal->description : error->message);
  if (result == NULL)
    return;
  for (guint i = 0; i < self->proposal->choices->len; i++)
    {
      gtk_list_box_append (GTK_LIST_BOX (self->list), create_row (self, i));
      n_repeats = MAX (n_repeats, ((GArray *) self->proposal->repeats->pdata[i])->len);
    }
  label = g_strdup_printf (ngettext ("Also in its %u repeat", "Also in its %u repeats", n_repeats),
                           n_repeats);
  gtk_check_button_set_label (GTK_CHECK_BUTTON (self->with_repeats), label);
  gtk_widget_set_visible (self->with_repeats, n_repeats > 0);
  gtk_widget_set_visible (self->list, self->proposal->choices->len > 0);
  if (((Query *) input)->region == HR_NONE)
    snap_selection (self);
  if (self->wants_focus && self->proposal->choices->len > 0)
    gtk_widget_grab_focus (gtk_widget_get_first_child (self->list));
  self->wants_focus = FALSE;
  hr_scroll_to (GTK_WIDGET (self), GTK_WIDGET (self));
}

static void
ask (HrRegionPicker *self)
{
  static const HrWorkFuncs work = { propose, show_proposal, query_free,
                                    (GDestroyNotify) hr_proposal_free };
  guint count;
  const guint *nodes = hr_selection_get_nodes (self->pane.selection, &count);
  Query *query;

  if (count == 0)
    {
      dismiss (self);
      return;
    }
  query = g_new (Query, 1);
  *query = (Query){ hr_snapshot_ref (hr_pane_get_snapshot (&self->pane)),
                    g_memdup2 (nodes, count * sizeof (guint)), count,
                    hr_selection_get_region (self->pane.selection) };
  forget (self);
  self->asked = hr_snapshot_ref (query->snapshot);
  hr_text_label_set (self->description, _ ("Looking for axes to split…"));
  gtk_widget_set_visible (self->spinner, TRUE);
  gtk_widget_set_visible (GTK_WIDGET (self), TRUE);
  hr_worker_submit (self->worker, &work, query);
}

void
hr_region_picker_start (HrRegionPicker *self)
{
  self->wants_focus = TRUE;
  ask (self);
}

static void
on_row_activated (HrRegionPicker *self, GtkListBoxRow *row)
{
  HrPlan *plan = hr_pane_dup_plan (&self->pane);
  guint index = hr_get_index (row);

  hr_proposal_apply (self->proposal, index,
                     gtk_check_button_get_active (GTK_CHECK_BUTTON (self->with_repeats)), plan);
  g_clear_pointer (&self->added, hr_plan_free);
  self->added = hr_plan_new ();
  hr_plan_add_region (self->added, &get_choice (self, index)->region);
  dismiss (self);
  hr_document_edit (self->pane.document, plan, NULL);
}

static void
update (HrPane *pane)
{
  HrRegionPicker *self = HR_REGION_PICKER (pane);
  HrSnapshot *snapshot = hr_pane_get_snapshot (pane);

  if (self->added != NULL && hr_document_is_current (pane->document))
    {
      g_autoptr (HrPlan) added = g_steal_pointer (&self->added);

      hr_selection_set_region (pane->selection,
                               hr_plan_find_region (snapshot->plan, hr_plan_get_region (added, 0)));
    }
  if (self->asked == NULL || self->asked == snapshot)
    return;
  /* New sizes change what each axis saves; new regions mean that the person has moved on. */
  if (self->asked->plan->regions->len == snapshot->plan->regions->len)
    ask (self);
  else
    dismiss (self);
}

static gboolean
has_loose_range (HrRegionPicker *self)
{
  guint count;

  hr_selection_get_nodes (self->pane.selection, &count);
  return count > 1 && hr_selection_get_region (self->pane.selection) == HR_NONE;
}

void
hr_region_picker_catch_up (HrRegionPicker *self)
{
  if (self->asked == NULL && has_loose_range (self))
    ask (self);
}

static void
selection_changed (HrPane *pane, guint parts)
{
  HrRegionPicker *self = HR_REGION_PICKER (pane);

  if (self->snapping || !(parts & (HR_SELECTION_NODES | HR_SELECTION_REGION)))
    return;
  if ((parts & HR_SELECTION_NODES) && has_loose_range (self) &&
      gtk_widget_get_mapped (gtk_widget_get_parent (GTK_WIDGET (self))))
    ask (self);
  else
    dismiss (self);
}

static void
build (HrPane *pane)
{
  HrRegionPicker *self = HR_REGION_PICKER (pane);
  GtkWidget *header = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6)), *close;

  self->worker = hr_worker_new (self);
  hr_append (header, hr_line_label_new (_ ("New Region"), "heading accent"));
  self->spinner = hr_append (header, g_object_new (GTK_TYPE_SPINNER, "spinning", TRUE, NULL));
  close =
      hr_append (header, hr_icon_button_new ("window-close-symbolic", _ ("Make No Region"), NULL));
  hr_add_classes (close, "small");
  self->description = hr_append (self, hr_text_label_new ("", "caption"));
  self->with_repeats = hr_append (self, g_object_new (GTK_TYPE_CHECK_BUTTON, "active", TRUE, NULL));
  self->list = hr_append (self, hr_boxed_list_new ());
  hr_set_name (self->list, _ ("Axes to split"));
  g_signal_connect_swapped (close, "clicked", G_CALLBACK (dismiss), self);
  g_signal_connect_swapped (self->with_repeats, "toggled", G_CALLBACK (update_savings), self);
  g_signal_connect_swapped (self->list, "row-activated", G_CALLBACK (on_row_activated), self);
  dismiss (self);
}

static void
hr_region_picker_dispose (GObject *object)
{
  HrRegionPicker *self = HR_REGION_PICKER (object);

  g_clear_pointer (&self->worker, hr_worker_free);
  g_clear_pointer (&self->proposal, hr_proposal_free);
  g_clear_pointer (&self->asked, hr_snapshot_unref);
  g_clear_pointer (&self->added, hr_plan_free);
  G_OBJECT_CLASS (hr_region_picker_parent_class)->dispose (object);
}

static void
hr_region_picker_class_init (HrRegionPickerClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_region_picker_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
}

static void
hr_region_picker_init (HrRegionPicker *self)
{
}
