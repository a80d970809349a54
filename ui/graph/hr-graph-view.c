#include "ui/graph/hr-graph-view.h"

#include "engine/base/hr-error.h"
#include "ui/graph/hr-facts.h"
#include "ui/graph/hr-minimap.h"
#include "ui/widgets/hr-widgets.h"

struct _HrGraphView
{
  GtkWidget parent_instance;
  HrGraphCanvas *canvas;
  HrNavigator *navigator;
  GtkWidget *crumbs;
  HrOutline *crumb_outline; /* what the crumbs lead to */
  guint crumb_entry;
  gboolean everything;
};

G_DEFINE_FINAL_TYPE (HrGraphView, hr_graph_view, GTK_TYPE_WIDGET)

enum
{
  PROP_SETTLED = 1,
  PROP_EVERYTHING,
  N_PROPS,
};

static GParamSpec *properties[N_PROPS];

static void
crumb_clicked (HrGraphView *self, GtkWidget *button)
{
  guint entry = GPOINTER_TO_UINT (g_object_get_data (G_OBJECT (button), "entry"));

  gtk_widget_grab_focus (GTK_WIDGET (self->canvas));
  if (entry == 0)
    {
      hr_graph_canvas_set_open (self->canvas, 0, FALSE, TRUE);
      return;
    }
  hr_navigator_select (self->navigator, entry);
  hr_selection_reveal (hr_graph_canvas_get_paint (self->canvas).selection);
}

static void
prepend_crumb (HrGraphView *self, guint entry)
{
  const char *name =
      entry != 0 ? hr_outline_get_entry (self->crumb_outline, entry)->label : _ ("Model");
  GtkWidget *label =
      g_object_new (GTK_TYPE_LABEL, "label", name, "ellipsize", PANGO_ELLIPSIZE_MIDDLE,
                    "single-line-mode", TRUE, "max-width-chars", 28, NULL);
  GtkWidget *button = g_object_new (GTK_TYPE_BUTTON, "child", label, "has-frame", FALSE,
                                    "focus-on-click", FALSE, NULL);
  g_autoptr (PangoAttrList) attributes = pango_attr_list_new ();

  if (entry != self->crumb_entry)
    {
      gtk_box_prepend (GTK_BOX (self->crumbs),
                       g_object_new (GTK_TYPE_LABEL, "label", "›", "opacity", 0.55,
                                     "accessible-role", GTK_ACCESSIBLE_ROLE_PRESENTATION, NULL));
      pango_attr_list_insert (attributes, pango_attr_weight_new (PANGO_WEIGHT_NORMAL));
      gtk_label_set_attributes (GTK_LABEL (label), attributes);
    }
  gtk_widget_add_css_class (button, "crumb");
  g_object_set_data (G_OBJECT (button), "entry", GUINT_TO_POINTER (entry));
  g_signal_connect_swapped (button, "clicked", G_CALLBACK (crumb_clicked), self);
  gtk_box_prepend (GTK_BOX (self->crumbs), button);
}

/* The crumbs lead to the selection while that is in sight, and else to the middle of the view. */
static void
update_crumbs (HrGraphView *self)
{
  HrPaint paint = hr_graph_canvas_get_paint (self->canvas);
  const HrScene *scene;
  guint box, entry;

  if (paint.diagram == NULL || paint.diagram != hr_navigator_get_diagram (self->navigator))
    return;
  scene = paint.diagram->scene;
  box = hr_scene_find_entry (scene, hr_navigator_get_selected (self->navigator, NULL));
  if (box == HR_NONE || !hr_rect_intersects (&hr_scene_get_box (scene, box)->rect, &paint.viewport))
    box = hr_scene_pick_box (scene, (HrPoint){ paint.viewport.x + paint.viewport.width / 2,
                                               paint.viewport.y + paint.viewport.height / 2 });
  if (!hr_scene_get_box (scene, box)->is_open)
    box = hr_scene_get_box (scene, box)->parent;
  entry = hr_scene_get_box (scene, box)->entry;
  if (entry == self->crumb_entry && hr_scene_get_outline (scene) == self->crumb_outline)
    return;
  g_clear_pointer (&self->crumb_outline, hr_outline_unref);
  self->crumb_outline = hr_outline_ref (hr_scene_get_outline (scene));
  self->crumb_entry = entry;
  while (gtk_widget_get_first_child (self->crumbs) != NULL)
    gtk_box_remove (GTK_BOX (self->crumbs), gtk_widget_get_first_child (self->crumbs));
  for (guint i = entry; i != HR_NONE; i = hr_outline_get_entry (self->crumb_outline, i)->parent)
    if (i == entry || hr_outline_get_entry (self->crumb_outline, i)->kind != HR_ENTRY_REPEATS)
      prepend_crumb (self, i);
}

/* A screen reader hears what the keys have stepped to. */
static void
marks_changed (HrGraphView *self)
{
  guint entry = hr_navigator_get_selected (self->navigator, NULL);
  g_autofree char *text =
      entry != HR_NONE
          ? hr_facts_summarise_entry (hr_navigator_get_diagram (self->navigator)->figures, entry)
          : NULL;

  gtk_accessible_update_property (GTK_ACCESSIBLE (self->canvas),
                                  GTK_ACCESSIBLE_PROPERTY_DESCRIPTION, text != NULL ? text : "",
                                  -1);
  update_crumbs (self);
}

static void
notify_settled (HrGraphView *self)
{
  g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_SETTLED]);
}

static void
forward_action (GtkWidget *widget, const char *action, GVariant *parameter)
{
  gtk_widget_activate_action (GTK_WIDGET (HR_GRAPH_VIEW (widget)->canvas), action, NULL);
}

static GtkWidget *
add_tool (GtkWidget *bar, GType type, const char *icon, const char *action, const char *name)
{
  GtkWidget *button =
      g_object_new (type, "icon-name", icon, "has-frame", FALSE, "focus-on-click", FALSE, NULL);

  hr_describe (button, name);
  if (action != NULL)
    gtk_actionable_set_action_name (GTK_ACTIONABLE (button), action);
  return hr_append (bar, button);
}

static GtkWidget *
new_bar (HrGraphView *self)
{
  GtkWidget *bar = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 0);
  GtkWidget *peak = g_object_new (GTK_TYPE_BUTTON, "label", _ ("Peak"), "has-frame", FALSE,
                                  "focus-on-click", FALSE, "action-name", "graph.peak",
                                  "tooltip-text", _ ("Go to the Peak (P)"), NULL);
  g_autoptr (GMenu) menu = g_menu_new ();

  self->crumbs = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 0);
  gtk_box_append (GTK_BOX (bar),
                  g_object_new (GTK_TYPE_SCROLLED_WINDOW, "child", self->crumbs, "hexpand", TRUE,
                                "hscrollbar-policy", GTK_POLICY_EXTERNAL, "vscrollbar-policy",
                                GTK_POLICY_NEVER, NULL));
  gtk_box_append (GTK_BOX (bar), peak);
  g_object_bind_property (add_tool (bar, GTK_TYPE_TOGGLE_BUTTON, "edit-select-all-symbolic", NULL,
                                    _ ("Select by Dragging (Hold Shift)")),
                          "active", self->canvas, "selects", G_BINDING_DEFAULT);
  add_tool (bar, GTK_TYPE_BUTTON, "zoom-out-symbolic", "graph.zoom-out", _ ("Zoom Out (−)"));
  add_tool (bar, GTK_TYPE_BUTTON, "zoom-in-symbolic", "graph.zoom-in", _ ("Zoom In (+)"));
  add_tool (bar, GTK_TYPE_BUTTON, "zoom-fit-best-symbolic", "graph.fit", _ ("Fit the Graph (F)"));
  g_menu_append (menu, _ ("_Open All Groups"), "graph.open-all");
  g_menu_append (menu, _ ("_Close All Groups"), "graph.close-all");
  g_menu_append (menu, _ ("Show _Shape Arithmetic and Constants"), "graph.everything");
  gtk_menu_button_set_menu_model (
      GTK_MENU_BUTTON (
          add_tool (bar, GTK_TYPE_MENU_BUTTON, "view-more-symbolic", NULL, _ ("Graph Options"))),
      G_MENU_MODEL (menu));
  gtk_widget_add_css_class (bar, "graph-bar");
  return bar;
}

static void
hr_graph_view_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  HrGraphView *self = HR_GRAPH_VIEW (object);

  g_value_set_boolean (value,
                       id == PROP_SETTLED ? hr_graph_view_get_settled (self) : self->everything);
}

static void
hr_graph_view_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  HrGraphView *self = HR_GRAPH_VIEW (object);

  self->everything = g_value_get_boolean (value);
  hr_navigator_set_everything (self->navigator, self->everything);
}

static gboolean
hr_graph_view_grab_focus (GtkWidget *widget)
{
  return gtk_widget_grab_focus (GTK_WIDGET (HR_GRAPH_VIEW (widget)->canvas));
}

static void
hr_graph_view_dispose (GObject *object)
{
  HrGraphView *self = HR_GRAPH_VIEW (object);

  if (self->navigator != NULL)
    g_signal_handlers_disconnect_by_data (g_steal_pointer (&self->navigator), self);
  if (self->canvas != NULL)
    g_signal_handlers_disconnect_by_data (g_steal_pointer (&self->canvas), self);
  while (gtk_widget_get_first_child (GTK_WIDGET (self)) != NULL)
    gtk_widget_unparent (gtk_widget_get_first_child (GTK_WIDGET (self)));
  g_clear_pointer (&self->crumb_outline, hr_outline_unref);
  G_OBJECT_CLASS (hr_graph_view_parent_class)->dispose (object);
}

static void
hr_graph_view_class_init (HrGraphViewClass *klass)
{
  static const char *const forwarded[] = { "graph.zoom-in", "graph.zoom-out", "graph.fit",
                                           "graph.peak",    "graph.open-all", "graph.close-all" };
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  object_class->get_property = hr_graph_view_get_property;
  object_class->set_property = hr_graph_view_set_property;
  object_class->dispose = hr_graph_view_dispose;
  widget_class->grab_focus = hr_graph_view_grab_focus;
  properties[PROP_SETTLED] = g_param_spec_boolean ("settled", NULL, NULL, FALSE,
                                                   G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
  properties[PROP_EVERYTHING] = g_param_spec_boolean ("everything", NULL, NULL, FALSE,
                                                      G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS);
  g_object_class_install_properties (object_class, N_PROPS, properties);
  for (guint i = 0; i < G_N_ELEMENTS (forwarded); i++)
    gtk_widget_class_install_action (widget_class, forwarded[i], NULL, forward_action);
  gtk_widget_class_install_property_action (widget_class, "graph.everything", "everything");
  gtk_widget_class_set_layout_manager_type (widget_class, GTK_TYPE_BOX_LAYOUT);
  gtk_widget_class_set_accessible_role (widget_class, GTK_ACCESSIBLE_ROLE_GROUP);
}

static void
hr_graph_view_init (HrGraphView *self)
{
  gtk_orientable_set_orientation (
      GTK_ORIENTABLE (gtk_widget_get_layout_manager (GTK_WIDGET (self))), GTK_ORIENTATION_VERTICAL);
  gtk_widget_add_css_class (GTK_WIDGET (self), "view");
}

GtkWidget *
hr_graph_view_new (HrDocument *document)
{
  HrGraphView *self = g_object_new (HR_TYPE_GRAPH_VIEW, NULL);
  GtkWidget *overlay = gtk_overlay_new ();

  self->canvas = HR_GRAPH_CANVAS (hr_graph_canvas_new (document));
  self->navigator = hr_navigator_get (document);
  gtk_overlay_set_child (GTK_OVERLAY (overlay), GTK_WIDGET (self->canvas));
  gtk_overlay_add_overlay (GTK_OVERLAY (overlay), hr_minimap_new (self->canvas));
  gtk_widget_set_parent (new_bar (self), GTK_WIDGET (self));
  gtk_widget_set_parent (overlay, GTK_WIDGET (self));
  g_signal_connect_swapped (self->canvas, "moved", G_CALLBACK (update_crumbs), self);
  g_signal_connect_swapped (self->canvas, "notify::settled", G_CALLBACK (notify_settled), self);
  g_signal_connect_swapped (self->navigator, "marks-changed", G_CALLBACK (marks_changed), self);
  return GTK_WIDGET (self);
}

void
hr_graph_view_show_peak (HrGraphView *self)
{
  hr_graph_canvas_show_peak (self->canvas);
}

gboolean
hr_graph_view_get_settled (HrGraphView *self)
{
  return hr_graph_canvas_get_settled (self->canvas);
}

HrScene *
hr_graph_view_get_scene (HrGraphView *self)
{
  const HrDiagram *diagram = hr_navigator_get_diagram (self->navigator);

  return diagram != NULL ? diagram->scene : NULL;
}
