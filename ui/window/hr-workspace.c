#include "ui/window/hr-workspace-private.h"

#include "engine/base/hr-units.h"
#include "engine/bind/hr-streaming.h"
#include "engine/devices/hr-cards.h"
#include "engine/targets/hr-runtime.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/graph/hr-details-pane.h"
#include "ui/graph/hr-module-list.h"
#include "ui/graph/hr-op-table.h"
#include "ui/memory/hr-alive-list.h"
#include "ui/memory/hr-memory-view.h"
#include "ui/mesh/hr-mesh-page.h"
#include "ui/overview/hr-overview-view.h"
#include "ui/plan/hr-advice-card.h"
#include "ui/plan/hr-counting-panel.h"
#include "ui/plan/hr-device-chooser.h"
#include "ui/plan/hr-frontier-card.h"
#include "ui/plan/hr-rebuilt-list.h"
#include "ui/plan/hr-remainder-card.h"
#include "ui/step/hr-step-page.h"
#include "ui/train/hr-training-card.h"
#include "ui/widgets/hr-magnifier.h"
#include "ui/widgets/hr-theme.h"
#include "ui/window/hr-header.h"
#include "ui/window/hr-shortcuts.h"

#define MEMORY_SHARE 0.5
/* In a narrower window, the title leaves its room to the sizes and the target. */
#define TITLED_WIDTH 1100
/* What a presentation leaves for the views and the curve, beside a lesson. */
#define PRESENTED_WIDTH 430
#define PRESENTED_CURVE_HEIGHT 250

G_DEFINE_FINAL_TYPE (HrWorkspace, hr_workspace, HR_TYPE_PANE)

GActionGroup *
hr_workspace_get_actions (HrWorkspace *self)
{
  return G_ACTION_GROUP (self->actions);
}

void
hr_workspace_note_file_changed (HrWorkspace *self, const char *path)
{
  g_autofree char *name = g_filename_display_basename (path);
  g_autofree char *text = g_strdup_printf (_ ("“%s” has changed on disk."), name);

  gtk_label_set_label (GTK_LABEL (self->reload_label), text);
  gtk_widget_set_visible (self->reload_bar, TRUE);
}

static void
hide_reload_bar (HrWorkspace *self)
{
  gtk_widget_set_visible (self->reload_bar, FALSE);
}

static void
fill_table (HrWorkspace *self)
{
  if (adw_bin_get_child (self->table_slot) == NULL)
    adw_bin_set_child (self->table_slot, hr_op_table_new (self->pane.document));
}

static void
on_block_opened (HrWorkspace *self)
{
  g_action_group_activate_action (G_ACTION_GROUP (self->actions), "focus-graph", NULL);
  hr_selection_reveal (self->pane.selection);
}

static void
on_cursor_moved (HrWorkspace *self, const HrCursor *cursor)
{
  hr_chunk_view_follow (self->chunks, cursor);
}

static void
on_range_picked (HrWorkspace *self)
{
  g_action_group_activate_action (G_ACTION_GROUP (self->actions), "new-region", NULL);
}

/* Gives the memory view its share once the height is known; after that it is the person's. */
static void
share_height (HrWorkspace *self)
{
  int height = gtk_widget_get_height (self->split);

  if (height == 0)
    return;
  g_signal_handlers_disconnect_by_func (self->split, share_height, self);
  gtk_paned_set_position (GTK_PANED (self->split), (int) (height * (1 - MEMORY_SHARE)));
}

static gboolean
fit_title (gpointer data)
{
  HrWorkspace *self = data;

  if (gtk_widget_get_root (data) != NULL)
    gtk_widget_set_visible (self->title, gtk_widget_get_width (data) >= TITLED_WIDTH);
  return G_SOURCE_REMOVE;
}

/* Nothing may be hidden while it is being laid out. */
static void
on_resized (HrWorkspace *self)
{
  g_idle_add_full (G_PRIORITY_HIGH_IDLE, fit_title, g_object_ref (self), g_object_unref);
}

static gboolean
is_asked_for (HrWorkspace *self, const char *action)
{
  g_autoptr (GVariant) state =
      g_action_group_get_action_state (G_ACTION_GROUP (self->actions), action);

  return self->tutor != NULL || g_variant_get_boolean (state);
}

void
hr_workspace_update_extras (HrWorkspace *self)
{
  const HrPlan *plan = hr_document_get_plan (self->pane.document);
  gboolean presents_lesson = hr_theme_is_presenting () && self->tutor != NULL;
  GtkWidget *mesh = gtk_stack_get_child_by_name (self->pages, "mesh");

  gtk_widget_set_visible (GTK_WIDGET (self->training_slot),
                          is_asked_for (self, "show-training") || plan->training.enabled);
  gtk_widget_set_visible (
      GTK_WIDGET (self->counting_slot),
      is_asked_for (self, "show-counting") || plan->weight_inputs->len > 0 ||
          !hr_program_options_equal (hr_document_get_options (self->pane.document),
                                     &(HrProgramOptions){ 0 }));
  if (mesh != NULL)
    gtk_stack_page_set_visible (gtk_stack_get_page (self->pages, mesh),
                                is_asked_for (self, "show-mesh") ||
                                    hr_shard_plan_is_enabled (&plan->sharding) ||
                                    gtk_stack_get_visible_child (self->pages) == mesh);
  gtk_widget_set_size_request (GTK_WIDGET (self->chart), presents_lesson ? PRESENTED_WIDTH : 200,
                               presents_lesson ? PRESENTED_CURVE_HEIGHT : 130);
  /* The lesson must not lie over the views. */
  adw_flap_set_fold_policy (self->flap, presents_lesson ? ADW_FLAP_FOLD_POLICY_NEVER
                                                        : ADW_FLAP_FOLD_POLICY_AUTO);
}

/* Each has a turn of the main loop to itself: together they take as long to build as the rest. */
static gboolean
add_late_page (gpointer data)
{
  HrWorkspace *self = data;

  if (gtk_widget_get_root (GTK_WIDGET (self)) == NULL)
    return G_SOURCE_REMOVE;
  if (adw_bin_get_child (self->details_slot) == NULL)
    {
      adw_bin_set_child (self->details_slot, hr_details_pane_new (self->pane.document));
      adw_bin_set_child (self->counting_slot, hr_counting_panel_new_button (self->pane.document));
      return G_SOURCE_CONTINUE;
    }
  if (gtk_stack_get_child_by_name (self->pages, "step") == NULL)
    {
      gtk_stack_add_titled (
          self->pages,
          hr_step_page_new (self->pane.document, G_ACTION_MAP (self->actions), self->chart), "step",
          C_ ("page for stepping through a run", "Step"));
      return G_SOURCE_CONTINUE;
    }
  gtk_stack_add_titled (self->pages, hr_mesh_page_new (self->pane.document), "mesh", _ ("Mesh"));
  hr_workspace_update_extras (self);
  return G_SOURCE_REMOVE;
}

static void
fill_slots (HrWorkspace *self, HrDocument *document)
{
  GtkWidget *overview = hr_overview_view_new (document);

  self->graph = HR_GRAPH_VIEW (hr_graph_view_new (document));
  self->chart = hr_chart_area_new (document);
  self->jobs = hr_job_bar_new (self);
  adw_bin_set_child (self->open_slot, hr_open_button_new ());
  adw_bin_set_child (self->menu_slot, hr_main_menu_button_new ());
  adw_bin_set_child (self->modules_slot, self->modules = hr_module_list_new (document));
  adw_bin_set_child (self->training_slot,
                     hr_training_card_get_switch (HR_TRAINING_CARD (self->training)));
  adw_bin_set_child (self->overview_slot, overview);
  adw_bin_set_child (self->graph_slot, GTK_WIDGET (self->graph));
  adw_bin_set_child (self->jobs_slot, GTK_WIDGET (self->jobs));
  hr_memory_view_fill (self->memory_slot, self->chart);
  g_signal_connect_swapped (overview, "opened", G_CALLBACK (on_block_opened), self);
}

static void
build (HrPane *pane)
{
  HrWorkspace *self = HR_WORKSPACE (pane);

  self->actions = g_simple_action_group_new ();
  fill_slots (self, pane->document);
  hr_shortcuts_extend_to (gtk_menu_button_get_popover (GTK_MENU_BUTTON (self->sizes_button)));
  g_idle_add_full (G_PRIORITY_HIGH_IDLE, add_late_page, g_object_ref (self), g_object_unref);
  g_signal_connect_swapped (self->chart, "range-picked", G_CALLBACK (on_range_picked), self);
  g_signal_connect_object (self->chart, "cursor-moved", G_CALLBACK (on_cursor_moved), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->plan_page, "map", G_CALLBACK (hr_region_picker_catch_up),
                           self->picker, G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  g_signal_connect_swapped (self->jobs, "notify::visible", G_CALLBACK (hr_workspace_update_actions),
                            self);
  hr_workspace_add_edit_actions (self);
  hr_workspace_add_job_actions (self);
  hr_workspace_add_export_actions (self);
  g_signal_connect_object (self->actions, "action-state-changed",
                           G_CALLBACK (hr_workspace_update_extras), self,
                           G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  g_signal_connect_object (hr_theme_get_presenting_action (), "notify::state",
                           G_CALLBACK (hr_workspace_update_extras), self, G_CONNECT_SWAPPED);
}

static void
update_choices (HrWorkspace *self, const HrSnapshot *snapshot)
{
  const char *device = hr_program_get_target (snapshot->baseline)->name;
  g_autofree char *dims = hr_graph_describe_dims (snapshot->graph, FALSE),
                  *unchosen = hr_graph_describe_dims (snapshot->graph, TRUE);

  hr_text_label_set (self->sizes_label, dims != NULL ? dims : _ ("fixed sizes"));
  hr_set_class (self->sizes_label, "warning", unchosen != NULL || snapshot->unknown_sizes != NULL);
  /* Translators: a runtime, and a device. */
  hr_text_label_take (
      self->target_label,
      g_strdup_printf (_ ("%s on %s"),
                       hr_runtime_get_title (hr_program_get_runtime (snapshot->baseline)),
                       g_str_equal (device, "cpu")  ? _ ("CPU")
                       : hr_device_is_card (device) ? device + strlen (HR_CARD_PREFIX)
                                                    : device));
}

static void
update (HrPane *pane)
{
  HrWorkspace *self = HR_WORKSPACE (pane);
  const HrProgram *baseline = hr_pane_get_snapshot (pane)->baseline;
  const HrDeviceShare *share = hr_snapshot_get_share (hr_pane_get_snapshot (pane));
  const char *plan_path = hr_document_get_plan_path (pane->document);
  g_autofree char *name =
      g_filename_display_basename (hr_model_get_path (hr_document_get_model (pane->document)));
  g_autofree char *title =
      g_strconcat (hr_document_is_modified (pane->document) ? "• " : "", name, NULL);
  g_autofree char *weights =
      hr_format_bytes (hr_program_get_weight_bytes (baseline) +
                       hr_graph_count_streamed_bytes (hr_program_get_graph (baseline)));
  g_autofree char *plan_name = plan_path != NULL ? g_filename_display_basename (plan_path) : NULL;
  g_autoptr (GString) subtitle = g_string_new (NULL);
  guint n_ops;

  hr_program_get_steps (baseline, &n_ops);
  g_string_printf (subtitle, ngettext ("%u op · %s of weights", "%u ops · %s of weights", n_ops),
                   n_ops, weights);
  if (share != NULL)
    {
      g_string_append (subtitle, " · ");
      g_string_append_printf (subtitle, _ ("on device %u"), share->device);
    }
  if (plan_name != NULL)
    g_string_append_printf (subtitle, " · %s", plan_name);
  g_object_set (self->title, "title", title, "subtitle", subtitle->str, NULL);
  gtk_widget_set_visible (self->preview_bar, hr_document_has_preview (pane->document));
  update_choices (self, hr_pane_get_snapshot (pane));
  hr_workspace_update_extras (self);
  hr_workspace_update_actions (self);
}

/* The page that answers what was just picked. */
static const char *
choose_page (HrWorkspace *self, guint parts)
{
  HrSelection *selection = self->pane.selection;
  GtkWidget *focus = gtk_root_get_focus (gtk_widget_get_root (GTK_WIDGET (self)));
  guint count;

  hr_selection_get_nodes (selection, &count);
  if (!(parts & HR_SELECTION_NODES) ||
      g_strv_contains ((const char *const[]){ "step", "mesh", NULL },
                       gtk_stack_get_visible_child_name (self->pages)) ||
      (focus != NULL && gtk_widget_is_ancestor (focus, GTK_WIDGET (self->pages))))
    return NULL;
  if (hr_selection_get_region (selection) != HR_NONE)
    return "plan";
  if (hr_selection_get_step (selection) != HR_NONE && focus == GTK_WIDGET (self->chart))
    return "alive";
  return count == 1 || hr_selection_get_tensor (selection) != HR_NONE ? "details" : NULL;
}

static void
selection_changed (HrPane *pane, guint parts)
{
  HrWorkspace *self = HR_WORKSPACE (pane);
  const char *page = gtk_widget_get_mapped (GTK_WIDGET (self)) ? choose_page (self, parts) : NULL;

  if (page != NULL)
    gtk_stack_set_visible_child_name (self->pages, page);
  if (parts & (HR_SELECTION_NODES | HR_SELECTION_REGION))
    hr_workspace_update_actions (self);
}

static void
hr_workspace_dispose (GObject *object)
{
  HrWorkspace *self = HR_WORKSPACE (object);

  if (self->actions != NULL)
    {
      g_signal_handlers_disconnect_by_data (self->jobs, self);
      g_signal_handlers_disconnect_by_data (self->actions, self);
      g_signal_handlers_disconnect_by_data (hr_theme_get_presenting_action (), self);
    }
  g_clear_object (&self->actions);
  G_OBJECT_CLASS (hr_workspace_parent_class)->dispose (object);
}

static void
hr_workspace_class_init (HrWorkspaceClass *klass)
{
  static const HrChildName children[] = {
    HR_CHILD_NAME (HrWorkspace, training),      HR_CHILD_NAME (HrWorkspace, title),
    HR_CHILD_NAME (HrWorkspace, reload_bar),    HR_CHILD_NAME (HrWorkspace, reload_label),
    HR_CHILD_NAME (HrWorkspace, preview_bar),   HR_CHILD_NAME (HrWorkspace, sidebar),
    HR_CHILD_NAME (HrWorkspace, plan_page),     HR_CHILD_NAME (HrWorkspace, sizes_button),
    HR_CHILD_NAME (HrWorkspace, sizes_label),   HR_CHILD_NAME (HrWorkspace, target_label),
    HR_CHILD_NAME (HrWorkspace, split),         HR_CHILD_NAME (HrWorkspace, open_slot),
    HR_CHILD_NAME (HrWorkspace, menu_slot),     HR_CHILD_NAME (HrWorkspace, modules_slot),
    HR_CHILD_NAME (HrWorkspace, training_slot), HR_CHILD_NAME (HrWorkspace, counting_slot),
    HR_CHILD_NAME (HrWorkspace, overview_slot), HR_CHILD_NAME (HrWorkspace, graph_slot),
    HR_CHILD_NAME (HrWorkspace, table_slot),    HR_CHILD_NAME (HrWorkspace, memory_slot),
    HR_CHILD_NAME (HrWorkspace, details_slot),  HR_CHILD_NAME (HrWorkspace, jobs_slot),
    HR_CHILD_NAME (HrWorkspace, flap),          HR_CHILD_NAME (HrWorkspace, banner),
    HR_CHILD_NAME (HrWorkspace, chunks),        HR_CHILD_NAME (HrWorkspace, views),
    HR_CHILD_NAME (HrWorkspace, pages),         HR_CHILD_NAME (HrWorkspace, left_pages),
    HR_CHILD_NAME (HrWorkspace, left_switcher), HR_CHILD_NAME (HrWorkspace, sizes),
    HR_CHILD_NAME (HrWorkspace, summary),       HR_CHILD_NAME (HrWorkspace, picker),
    HR_CHILD_NAME (HrWorkspace, regions),       { NULL }
  };

  G_OBJECT_CLASS (klass)->dispose = hr_workspace_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
  g_type_ensure (HR_TYPE_ADVICE_CARD);
  g_type_ensure (HR_TYPE_ALIVE_LIST);
  g_type_ensure (HR_TYPE_CHUNK_VIEW);
  g_type_ensure (HR_TYPE_DEVICE_CHOOSER);
  g_type_ensure (HR_TYPE_FRONTIER_CARD);
  g_type_ensure (HR_TYPE_MAGNIFIER);
  g_type_ensure (HR_TYPE_REBUILT_LIST);
  g_type_ensure (HR_TYPE_REGION_LIST);
  g_type_ensure (HR_TYPE_REGION_PICKER);
  g_type_ensure (HR_TYPE_REMAINDER_CARD);
  g_type_ensure (HR_TYPE_SIZES_PANEL);
  g_type_ensure (HR_TYPE_SUMMARY_CARD);
  g_type_ensure (HR_TYPE_TRAINING_CARD);
  g_type_ensure (HR_TYPE_WHY_BANNER);
  hr_class_set_template (klass, "window/hr-workspace.ui", children);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), hide_reload_bar);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), fill_table);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), share_height);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), on_resized);
}

static void
hr_workspace_init (HrWorkspace *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
