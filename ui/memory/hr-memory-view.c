#include "ui/memory/hr-memory-view.h"

#include "ui/widgets/hr-magnifier.h"

static gboolean
is_on (GActionGroup *actions, const char *name)
{
  g_autoptr (GVariant) state = g_action_group_get_action_state (actions, name);

  return g_variant_get_boolean (state);
}

static void
apply_style (GActionGroup *actions, const char *name, GVariant *state, HrChartArea *chart)
{
  hr_chart_area_set_style (
      chart, &(HrChartStyle){ is_on (actions, "by-time"), is_on (actions, "log"),
                              is_on (actions, "weights"), is_on (actions, "buffers") });
}

static void
zoom (GSimpleAction *action, GVariant *factor, gpointer chart)
{
  hr_chart_area_zoom (chart, g_variant_get_double (factor));
}

/* Two buttons for the two states of an action. */
static GtkWidget *
create_choice (const char *action, const char *off, const char *on)
{
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 0);

  for (int state = 0; state < 2; state++)
    hr_append (box, g_object_new (GTK_TYPE_TOGGLE_BUTTON, "label", state ? on : off, "action-name",
                                  action, "action-target", g_variant_new_boolean (state), NULL));
  hr_add_classes (box, "linked");
  return box;
}

static GtkWidget *
create_zoom_button (const char *icon, const char *name, double factor)
{
  GtkWidget *button = hr_icon_button_new (icon, name, NULL);

  gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "d", factor);
  gtk_actionable_set_action_name (GTK_ACTIONABLE (button), "chart.zoom");
  return button;
}

static GtkWidget *
create_menu_button (void)
{
  g_autoptr (GMenu) menu = g_menu_new (), layers = g_menu_new (), compare = g_menu_new ();
  GtkWidget *button;

  g_menu_append (layers, _ ("Stack _Weights In"), "chart.weights");
  g_menu_append (layers, _ ("Show _Buffers"), "chart.buffers");
  g_menu_append (compare, _ ("_Keep for Comparison"), "doc.keep-comparison");
  g_menu_append (compare, _ ("Compare With a _File…"), "doc.compare");
  g_menu_append (compare, _ ("_Remove Comparison"), "doc.remove-comparison");
  g_menu_append_section (menu, NULL, G_MENU_MODEL (layers));
  g_menu_append_section (menu, NULL, G_MENU_MODEL (compare));
  button = g_object_new (GTK_TYPE_MENU_BUTTON, "icon-name", "view-more-symbolic", "menu-model",
                         menu, "has-frame", FALSE, NULL);
  hr_describe (button, _ ("Curve Options"));
  return button;
}

GtkWidget *
hr_memory_view_new (HrChartArea *chart)
{
  static const GActionEntry entries[] = {
    { "by-time", NULL, "b", "false" },
    { "log", NULL, "b", "false" },
    { "weights", NULL, NULL, "false" },
    { "buffers", NULL, NULL, "true" },
    { "zoom", zoom, "d" },
  };
  g_autoptr (GSimpleActionGroup) actions = g_simple_action_group_new ();
  GtkWidget *view = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0);
  GtkWidget *bar = hr_append (view, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));

  g_action_map_add_action_entries (G_ACTION_MAP (actions), entries, G_N_ELEMENTS (entries), chart);
  g_signal_connect_object (actions, "action-state-changed", G_CALLBACK (apply_style), chart,
                           G_CONNECT_AFTER);
  gtk_widget_insert_action_group (view, "chart", G_ACTION_GROUP (actions));
  hr_add_classes (view, "view");
  hr_add_classes (bar, "chart-bar");
  hr_append (bar, hr_line_label_new (_ ("Memory over Time"), "heading"));
  hr_append (bar, create_choice ("chart.by-time", _ ("Steps"), _ ("Time")));
  /* Translators: “Log” is short for logarithmic. */
  hr_append (bar, create_choice ("chart.log", _ ("Linear"), _ ("Log")));
  hr_append (bar, create_zoom_button ("zoom-out-symbolic", _ ("Zoom the Curve Out"), 0.5));
  hr_append (bar, create_zoom_button ("zoom-in-symbolic", _ ("Zoom the Curve In"), 2));
  hr_append (bar, create_zoom_button ("zoom-fit-best-symbolic", _ ("Show the Whole Curve"), 0));
  hr_append (bar, create_menu_button ());
  hr_append (view, hr_magnifier_new (GTK_WIDGET (chart)));
  return view;
}
