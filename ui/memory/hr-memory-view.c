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

void
hr_memory_view_fill (AdwBin *slot, HrChartArea *chart)
{
  static const GActionEntry entries[] = {
    { "by-time", NULL, "b", "false" },
    { "log", NULL, "b", "false" },
    { "weights", NULL, NULL, "false" },
    { "buffers", NULL, NULL, "false" },
    { "zoom", zoom, "d" },
  };
  g_autoptr (GSimpleActionGroup) actions = g_simple_action_group_new ();
  g_autoptr (GtkBuilder) builder =
      gtk_builder_new_from_resource ("/headroom/memory/hr-memory-view.ui");
  GtkWidget *view = GTK_WIDGET (gtk_builder_get_object (builder, "view"));

  g_action_map_add_action_entries (G_ACTION_MAP (actions), entries, G_N_ELEMENTS (entries), chart);
  g_signal_connect_object (actions, "action-state-changed", G_CALLBACK (apply_style), chart,
                           G_CONNECT_AFTER);
  gtk_widget_insert_action_group (view, "chart", G_ACTION_GROUP (actions));
  hr_append (view, hr_magnifier_new (GTK_WIDGET (chart)));
  adw_bin_set_child (slot, view);
}
