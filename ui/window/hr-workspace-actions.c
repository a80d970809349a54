/* The actions that act at once, and the one place where all are enabled. */
#include "ui/document/hr-plan-compare.h"
#include "ui/graph/hr-module-list.h"
#include "ui/plan/hr-plan-change.h"
#include "ui/window/hr-workspace-private.h"

/* The one that was picked, or else what the last selected op makes. NULL unless it is computed. */
static const HrTensor *
get_selected_tensor (HrWorkspace *self)
{
  const HrGraph *graph = hr_pane_get_snapshot (&self->pane)->graph;
  guint count, id = hr_selection_get_tensor (self->pane.selection);
  const guint *nodes = hr_selection_get_nodes (self->pane.selection, &count);

  if (id == HR_NONE && count > 0 && hr_graph_get_node (graph, nodes[count - 1])->n_outputs > 0)
    id = hr_graph_get_node (graph, nodes[count - 1])->outputs[0];
  return id != HR_NONE && hr_graph_get_tensor (graph, id)->kind == HR_TENSOR_ACTIVATION
             ? hr_graph_get_tensor (graph, id)
             : NULL;
}

void
hr_workspace_update_actions (HrWorkspace *self)
{
  HrDocument *document = self->pane.document;
  const HrPlan *plan = hr_document_get_plan (document);
  gboolean free = !hr_job_bar_is_busy (self->jobs) && hr_document_get_problem (document) == NULL;
  gboolean usable = free && hr_pane_get_snapshot (&self->pane)->refusal == NULL;
  guint n_selected, n_dims;

  hr_selection_get_nodes (self->pane.selection, &n_selected);
  hr_graph_get_dims (hr_pane_get_snapshot (&self->pane)->graph, &n_dims);

  const struct
  {
    const char *name;
    gboolean enabled;
  } states[] = {
    { "undo", hr_document_can_undo (document) },
    { "redo", hr_document_can_redo (document) },
    { "accept", hr_document_has_preview (document) },
    { "discard", hr_document_has_preview (document) },
    { "new-region", n_selected > 0 },
    { "remove-region", hr_selection_get_region (self->pane.selection) != HR_NONE },
    { "rebuild", get_selected_tensor (self) != NULL },
    { "only-output", get_selected_tensor (self) != NULL },
    { "remove-comparison", hr_document_get_comparison (document, NULL) != NULL },
    { "stream", hr_plan_can_stream (plan) },
    { "find-plan", free },
    { "find-smallest", free },
    { "fit", free && n_dims > 0 },
    { "compare", free },
    { "confirm", usable },
    { "confirm-onnxruntime", usable && !hr_plan_is_baseline (plan) },
    { "export", usable },
    { "copy-graph", usable },
  };

  g_simple_action_set_state (
      G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self->actions), "gather")),
      g_variant_new_boolean (plan->gathers));
  g_simple_action_set_state (
      G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self->actions), "stream")),
      g_variant_new_boolean (hr_plan_streams (plan)));
  for (guint i = 0; i < G_N_ELEMENTS (states); i++)
    g_simple_action_set_enabled (
        G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self->actions), states[i].name)),
        states[i].enabled);
}

static HrDocument *
get_document (gpointer self)
{
  return ((HrPane *) self)->document;
}

static void
undo (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_document_undo (get_document (self));
}

static void
redo (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_document_redo (get_document (self));
}

static void
accept_preview (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_document_accept_preview (get_document (self));
}

static void
discard_preview (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_document_discard_preview (get_document (self));
}

static void
escape (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrWorkspace *self = data;

  if (hr_job_bar_is_busy (self->jobs))
    hr_job_bar_cancel (self->jobs);
  else
    hr_selection_clear (self->pane.selection);
}

static void
new_region (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrWorkspace *self = data;

  gtk_stack_set_visible_child_name (self->pages, "plan");
  hr_region_picker_start (self->picker);
}

static void
remove_region (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_region_list_remove_selected (HR_WORKSPACE (self)->regions);
}

static void
toggle_rebuilt (HrWorkspace *self, const char *name)
{
  g_autoptr (HrPlan) plan = hr_pane_dup_plan (&self->pane);
  HrGraph *graph = hr_pane_get_snapshot (&self->pane)->graph;
  gboolean rebuilt = !g_ptr_array_find_with_equal_func (plan->rebuilt, name, g_str_equal, NULL);
  g_autoptr (GError) error = NULL;

  if (!rebuilt && hr_graph_find_tensor (graph, name) == NULL)
    hr_plan_set_rebuilt (plan, name, FALSE);
  else if (!hr_plan_rebuild_chain (plan, graph, name, rebuilt, &error))
    {
      hr_show_error (GTK_WIDGET (self), _ ("Cannot Rebuild This Tensor"), error);
      return;
    }
  hr_show_toast (GTK_WIDGET (self),
                 rebuilt ? _ ("It is now computed again wherever it is read")
                         : _ ("It is now kept until its last reader"),
                 _ ("_Undo"), "doc.undo");
  hr_document_edit (self->pane.document, g_steal_pointer (&plan), NULL);
}

static void
rebuild (GSimpleAction *action, GVariant *unused, gpointer self)
{
  toggle_rebuilt (self, get_selected_tensor (self)->name);
}

static void
rebuild_tensor (GSimpleAction *action, GVariant *name, gpointer self)
{
  toggle_rebuilt (self, g_variant_get_string (name, NULL));
}

static void
compute_only (HrWorkspace *self, const char *name)
{
  HrPlan *plan = hr_pane_dup_plan (&self->pane);

  hr_plan_reset_outputs (plan);
  if (name != NULL)
    g_ptr_array_add (plan->outputs, g_strdup (name));
  hr_pane_change_plan (&self->pane, plan, 0, NULL);
}

static void
only_output (GSimpleAction *action, GVariant *unused, gpointer self)
{
  compute_only (self, hr_graph_get_whole_name (hr_pane_get_snapshot (self)->graph,
                                               get_selected_tensor (self)->id));
}

static void
all_outputs (GSimpleAction *action, GVariant *unused, gpointer self)
{
  compute_only (self, NULL);
}

static void
change_form (GSimpleAction *action, GVariant *state, gpointer self)
{
  HrPlan *plan = hr_pane_dup_plan (self);

  *(g_str_equal (g_action_get_name (G_ACTION (action)), "gather") ? &plan->gathers
                                                                  : &plan->streams) =
      g_variant_get_boolean (state);
  hr_pane_change_plan (self, plan, 0, NULL);
}

static void
show_mesh (GSimpleAction *action, GVariant *state, gpointer self)
{
  g_simple_action_set_state (action, state);
  gtk_stack_set_visible_child_name (HR_WORKSPACE (self)->pages,
                                    g_variant_get_boolean (state) ? "mesh" : "plan");
}

static void
focus_view (GSimpleAction *action, GVariant *unused, gpointer self)
{
  gtk_widget_child_focus (gtk_stack_get_visible_child (HR_WORKSPACE (self)->views),
                          GTK_DIR_TAB_FORWARD);
}

static void
show_peak (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrWorkspace *self = data;

  gtk_stack_set_visible_child_name (self->views, "graph");
  hr_graph_view_show_peak (self->graph);
}

static void
search (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrWorkspace *self = data;

  adw_flap_set_reveal_flap (self->flap, TRUE);
  gtk_stack_set_visible_child_name (self->views, "graph");
  gtk_stack_set_visible_child_name (self->left_pages, "model");
  hr_module_list_start_search (HR_MODULE_LIST (self->modules));
}

static void
edit_sizes (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrWorkspace *self = data;

  gtk_menu_button_popup (GTK_MENU_BUTTON (self->sizes_button));
  hr_sizes_panel_edit (self->sizes);
}

static void
edit_budget (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrWorkspace *self = data;

  gtk_stack_set_visible_child_name (self->pages, "plan");
  hr_summary_card_edit_budget (self->summary);
}

static void
focus_graph (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrWorkspace *self = data;

  gtk_stack_set_visible_child_name (self->views, "graph");
  if (!gtk_widget_grab_focus (GTK_WIDGET (self->graph)))
    gtk_widget_child_focus (GTK_WIDGET (self->graph), GTK_DIR_TAB_FORWARD);
}

static void
focus_curve (GSimpleAction *action, GVariant *unused, gpointer self)
{
  gtk_widget_grab_focus (GTK_WIDGET (HR_WORKSPACE (self)->chart));
}

static void
keep_comparison (GSimpleAction *action, GVariant *unused, gpointer self)
{
  const HrSnapshot *snapshot = hr_pane_get_snapshot (self);

  hr_document_set_comparison (get_document (self), hr_snapshot_get_program (snapshot),
                              snapshot->planned != NULL ? _ ("kept plan") : _ ("kept curve"));
}

static void
remove_comparison (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_document_set_comparison (get_document (self), NULL, NULL);
}

void
hr_workspace_add_edit_actions (HrWorkspace *self)
{
  static const GActionEntry entries[] = {
    { "undo", undo },
    { "redo", redo },
    { "accept", accept_preview },
    { "discard", discard_preview },
    { "escape", escape },
    { "new-region", new_region },
    { "remove-region", remove_region },
    { "rebuild", rebuild },
    { "rebuild-tensor", rebuild_tensor, "s" },
    { "only-output", only_output },
    { "all-outputs", all_outputs },
    { "gather", NULL, NULL, "false", change_form },
    { "stream", NULL, NULL, "false", change_form },
    { "show-training", NULL, NULL, "false" },
    { "show-counting", NULL, NULL, "false" },
    { "show-mesh", NULL, NULL, "false", show_mesh },
    { "focus-view", focus_view },
    { "show-peak", show_peak },
    { "search", search },
    { "edit-sizes", edit_sizes },
    { "edit-budget", edit_budget },
    { "focus-graph", focus_graph },
    { "focus-curve", focus_curve },
    { "keep-comparison", keep_comparison },
    { "remove-comparison", remove_comparison },
  };
  g_autoptr (GPropertyAction) page =
      g_property_action_new ("page", self->pages, "visible-child-name");
  g_autoptr (GPropertyAction) sidebar =
      g_property_action_new ("sidebar", self->flap, "reveal-flap");
  g_autoptr (GPropertyAction) view =
      g_property_action_new ("view", self->views, "visible-child-name");

  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
  g_action_map_add_action (G_ACTION_MAP (self->actions), G_ACTION (page));
  g_action_map_add_action (G_ACTION_MAP (self->actions), G_ACTION (sidebar));
  g_action_map_add_action (G_ACTION_MAP (self->actions), G_ACTION (view));
}
