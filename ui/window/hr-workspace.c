#include "ui/window/hr-workspace-private.h"

#include "engine/base/hr-units.h"
#include "ui/graph/hr-details-pane.h"
#include "ui/graph/hr-module-list.h"
#include "ui/memory/hr-alive-list.h"
#include "ui/memory/hr-memory-view.h"
#include "ui/mesh/hr-mesh-page.h"
#include "ui/plan/hr-advice-card.h"
#include "ui/plan/hr-counting-panel.h"
#include "ui/plan/hr-device-chooser.h"
#include "ui/plan/hr-frontier-card.h"
#include "ui/plan/hr-trial-card.h"
#include "ui/step/hr-step-page.h"
#include "ui/train/hr-training-card.h"
#include "ui/widgets/hr-magnifier.h"
#include "ui/window/hr-header.h"

#define LEFT_WIDTH 250
#define RIGHT_WIDTH 330
#define MEMORY_HEIGHT 340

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

static GtkWidget *
create_split_button (const char *label, const char *action, const char *tooltip, const char *more)
{
  return g_object_new (ADW_TYPE_SPLIT_BUTTON, "label", label, "use-underline", TRUE, "action-name",
                       action, "tooltip-text", tooltip, "dropdown-tooltip", more, NULL);
}

static GtkWidget *
create_header (HrWorkspace *self)
{
  static const HrMenuItem searches[] = { { N_ ("Find the _Smallest Plan"), "doc.find-smallest" },
                                         { N_ ("Find the _Largest Size That Fits…"), "doc.fit" },
                                         { NULL } };
  static const HrMenuItem exports[] = {
    { N_ ("Chunked _ONNX Model…"), "doc.export::onnx" },
    { N_ ("_PyTorch Module…"), "doc.export::py" },
    { N_ ("Keep _Every Region"), "doc.all-regions" },
    { N_ ("_Unroll ONNX Loops"), "doc.unroll" },
    { "" },
    { N_ ("P_icture…"), "doc.export::svg" },
    { N_ ("_Report…"), "doc.export::pdf" },
    { N_ ("Timeline as _CSV…"), "doc.export::csv" },
    { N_ ("_Trace for Perfetto…"), "doc.export::trace.json" },
    { "" },
    { N_ ("Copy the _Graph"), "doc.copy-graph" },
    { N_ ("Copy the Cur_ve"), "doc.copy-curve" },
    { NULL },
  };
  g_autoptr (GMenuModel) search_menu = hr_menu_new (searches), export_menu = hr_menu_new (exports);
  AdwHeaderBar *bar = hr_header_new ();
  GtkWidget *find = create_split_button (
      _ ("_Find Plan"), "doc.find-plan",
      _ ("The fastest plan within the budget, or else the smallest that costs almost no time"),
      _ ("Other Searches"));
  GtkWidget *confirm =
      create_split_button (_ ("_Confirm"), "doc.confirm",
                           _ ("Run without and with the plan, and compare"), _ ("Where to Run"));
  GtkWidget *table = g_object_new (GTK_TYPE_TOGGLE_BUTTON, "icon-name", "view-list-symbolic",
                                   "action-name", "doc.table", NULL);

  self->title = adw_window_title_new ("", "");
  adw_header_bar_set_title_widget (bar, self->title);
  hr_add_classes (find, "suggested-action");
  hr_describe (table, _ ("Table of Modules and Ops"));
  adw_split_button_set_menu_model (ADW_SPLIT_BUTTON (find), search_menu);
  adw_split_button_set_popover (
      ADW_SPLIT_BUTTON (confirm),
      GTK_POPOVER (hr_device_chooser_new_popover (
          self->pane.document,
          hr_text_button_new (_ ("Confirm in ONNX _Runtime"), "doc.confirm-onnxruntime", NULL))));
  adw_header_bar_pack_start (bar, hr_training_card_get_switch (HR_TRAINING_CARD (self->training)));
  adw_header_bar_pack_start (bar, hr_counting_panel_new_button (self->pane.document));
  adw_header_bar_pack_start (bar, table);
  adw_header_bar_pack_start (bar,
                             hr_icon_button_new ("edit-undo-symbolic", _ ("Undo"), "doc.undo"));
  adw_header_bar_pack_start (bar,
                             hr_icon_button_new ("edit-redo-symbolic", _ ("Redo"), "doc.redo"));
  adw_header_bar_pack_end (bar,
                           g_object_new (GTK_TYPE_MENU_BUTTON, "label", _ ("_Export"),
                                         "use-underline", TRUE, "menu-model", export_menu, NULL));
  adw_header_bar_pack_end (bar, confirm);
  adw_header_bar_pack_end (bar, find);
  return GTK_WIDGET (bar);
}

static GtkWidget *
create_reload_bar (HrWorkspace *self)
{
  GtkWidget *bar = g_object_new (GTK_TYPE_BOX, "spacing", 6, "visible", FALSE, NULL);

  hr_add_classes (bar, "notice");
  self->reload_label = hr_append (bar, hr_line_label_new ("", "heading"));
  hr_append (bar, hr_text_button_new (_ ("_Reload"), "win.reload", "small"));
  g_signal_connect_swapped (
      hr_append (bar, hr_icon_button_new ("window-close-symbolic", _ ("Keep What Is Open"), NULL)),
      "clicked", G_CALLBACK (gtk_widget_hide), bar);
  return bar;
}

static GtkWidget *
create_paned (GtkOrientation orientation, GtkWidget *start, GtkWidget *end, gboolean start_grows)
{
  return g_object_new (GTK_TYPE_PANED, "orientation", orientation, "start-child", start,
                       "end-child", end, "resize-start-child", start_grows, "resize-end-child",
                       !start_grows, "shrink-start-child", FALSE, "shrink-end-child", FALSE,
                       "vexpand", TRUE, NULL);
}

static GtkWidget *
create_left (HrWorkspace *self)
{
  GtkWidget *box = g_object_new (GTK_TYPE_BOX, "orientation", GTK_ORIENTATION_VERTICAL,
                                 "width-request", LEFT_WIDTH, NULL);
  GtkWidget *page = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0);

  self->sizes =
      HR_SIZES_PANEL (hr_append (page, hr_pane_new (HR_TYPE_SIZES_PANEL, self->pane.document)));
  self->modules = hr_append (page, hr_module_list_new (self->pane.document));
  gtk_widget_set_vexpand (self->modules, TRUE);
  self->left_pages = g_object_new (GTK_TYPE_STACK, "vhomogeneous", FALSE, NULL);
  gtk_stack_add_titled (self->left_pages, page, "model", _ ("Model"));
  self->left_switcher = hr_append (box, g_object_new (GTK_TYPE_STACK_SWITCHER, "stack",
                                                      self->left_pages, "visible", FALSE, NULL));
  hr_add_classes (self->left_switcher, "pages");
  hr_append (box, GTK_WIDGET (self->left_pages));
  return box;
}

static void
on_range_picked (HrWorkspace *self)
{
  g_action_group_activate_action (G_ACTION_GROUP (self->actions), "new-region", NULL);
}

/* Gives the memory view its share once the height is known; after that it is the person's. */
static void
share_height (GtkPaned *paned, GParamSpec *property, gpointer unused)
{
  int height = gtk_widget_get_height (GTK_WIDGET (paned));

  if (height == 0)
    return;
  g_signal_handlers_disconnect_by_func (paned, share_height, NULL);
  gtk_paned_set_position (paned, height - MIN (MEMORY_HEIGHT + height / 20, height * 48 / 100));
}

static GtkWidget *
create_middle (HrWorkspace *self)
{
  GtkWidget *paned;

  self->views = GTK_STACK (gtk_stack_new ());
  self->graph = HR_GRAPH_VIEW (hr_graph_view_new (self->pane.document));
  self->chart = hr_chart_area_new (self->pane.document);
  gtk_stack_add_named (self->views, GTK_WIDGET (self->graph), "graph");
  gtk_widget_set_size_request (GTK_WIDGET (self->views), -1, 120);
  g_signal_connect_swapped (self->chart, "range-picked", G_CALLBACK (on_range_picked), self);
  paned = create_paned (GTK_ORIENTATION_VERTICAL, hr_magnifier_new (GTK_WIDGET (self->views)),
                        hr_memory_view_new (self->chart), TRUE);
  gtk_paned_set_resize_end_child (GTK_PANED (paned), TRUE);
  g_signal_connect (paned, "notify::max-position", G_CALLBACK (share_height), NULL);
  return paned;
}

static GtkWidget *
create_plan_page (HrWorkspace *self)
{
  HrDocument *document = self->pane.document;
  GtkWidget *page = gtk_box_new (GTK_ORIENTATION_VERTICAL, 14);

  hr_add_classes (page, "sidebar-page");
  self->summary = HR_SUMMARY_CARD (hr_append (page, hr_pane_new (HR_TYPE_SUMMARY_CARD, document)));
  hr_append (page, hr_pane_new (HR_TYPE_ADVICE_CARD, document));
  self->picker = HR_REGION_PICKER (hr_append (page, hr_pane_new (HR_TYPE_REGION_PICKER, document)));
  hr_append (page, hr_pane_new (HR_TYPE_TRIAL_CARD, document));
  hr_append (page, self->training);
  hr_append (page, hr_pane_new (HR_TYPE_FRONTIER_CARD, document));
  self->regions = HR_REGION_LIST (hr_append (page, hr_pane_new (HR_TYPE_REGION_LIST, document)));
  g_signal_connect_object (page, "map", G_CALLBACK (hr_region_picker_catch_up), self->picker,
                           G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  return hr_scroller_new (page);
}

static GtkWidget *
create_preview_bar (void)
{
  GtkWidget *bar = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6);

  hr_add_classes (bar, "notice");
  gtk_widget_set_tooltip_text (
      bar, _ ("Switch off any region that you do not want, then accept the rest"));
  hr_append (bar, hr_line_label_new (_ ("Proposal"), "heading"));
  hr_append (bar, hr_text_button_new (_ ("_Discard"), "doc.discard", NULL));
  hr_append (bar, hr_text_button_new (_ ("_Accept"), "doc.accept", "suggested-action"));
  return bar;
}

/* Each has a turn of the main loop to itself: together they take as long to build as the rest. */
static gboolean
add_late_page (gpointer data)
{
  HrWorkspace *self = data;

  if (gtk_widget_get_root (GTK_WIDGET (self)) == NULL)
    return G_SOURCE_REMOVE;
  if (gtk_stack_get_child_by_name (self->pages, "step") == NULL)
    {
      gtk_stack_add_titled (
          self->pages,
          hr_step_page_new (self->pane.document, G_ACTION_MAP (self->actions), self->chart), "step",
          C_ ("page for stepping through a run", "Step"));
      return G_SOURCE_CONTINUE;
    }
  gtk_stack_add_titled (self->pages, hr_mesh_page_new (self->pane.document), "mesh", _ ("Mesh"));
  return G_SOURCE_REMOVE;
}

static GtkWidget *
create_right (HrWorkspace *self)
{
  GtkWidget *box = g_object_new (GTK_TYPE_BOX, "orientation", GTK_ORIENTATION_VERTICAL,
                                 "width-request", RIGHT_WIDTH, NULL);

  self->pages = g_object_new (GTK_TYPE_STACK, "vexpand", TRUE, NULL);
  gtk_stack_add_titled (self->pages, create_plan_page (self), "plan", _ ("Plan"));
  gtk_stack_add_titled (self->pages, hr_details_pane_new (self->pane.document), "details",
                        _ ("Details"));
  gtk_stack_add_titled (self->pages,
                        hr_scroller_new (hr_pane_new (HR_TYPE_ALIVE_LIST, self->pane.document)),
                        "alive", _ ("Alive"));
  g_idle_add_full (G_PRIORITY_HIGH_IDLE, add_late_page, g_object_ref (self), g_object_unref);
  hr_add_classes (
      hr_append (box, g_object_new (GTK_TYPE_STACK_SWITCHER, "stack", self->pages, NULL)), "pages");
  hr_append (box, GTK_WIDGET (self->pages));
  self->jobs = hr_job_bar_new (self);
  hr_append (box, GTK_WIDGET (self->jobs));
  self->preview_bar = hr_append (box, create_preview_bar ());
  g_signal_connect_swapped (self->jobs, "notify::visible", G_CALLBACK (hr_workspace_update_actions),
                            self);
  return box;
}

static void
build (HrPane *pane)
{
  HrWorkspace *self = HR_WORKSPACE (pane);
  GtkWidget *middle, *rest, *all;

  gtk_box_set_spacing (GTK_BOX (self), 0);
  self->actions = g_simple_action_group_new ();
  self->training = hr_pane_new (HR_TYPE_TRAINING_CARD, pane->document);
  hr_append (self, create_header (self));
  self->reload_bar = hr_append (self, create_reload_bar (self));
  self->sidebar = create_left (self);
  middle = create_middle (self);
  rest = create_paned (GTK_ORIENTATION_HORIZONTAL, middle, create_right (self), TRUE);
  all = hr_append (self, create_paned (GTK_ORIENTATION_HORIZONTAL, self->sidebar, rest, FALSE));
  gtk_paned_set_position (GTK_PANED (all), LEFT_WIDTH);
  hr_workspace_add_edit_actions (self);
  hr_workspace_add_job_actions (self);
  hr_workspace_add_export_actions (self);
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
  g_autofree char *weights = hr_format_bytes (hr_program_get_weight_bytes (baseline));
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
    g_signal_handlers_disconnect_by_data (self->jobs, self);
  g_clear_object (&self->actions);
  G_OBJECT_CLASS (hr_workspace_parent_class)->dispose (object);
}

static void
hr_workspace_class_init (HrWorkspaceClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_workspace_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
}

static void
hr_workspace_init (HrWorkspace *self)
{
}
