#include "ui/widgets/hr-theme.h"

#define MAGNIFICATION 1.5

GAction *
hr_theme_get_presenting_action (void)
{
  static GSimpleAction *action;

  if (action == NULL)
    action = g_simple_action_new_stateful ("present", NULL, g_variant_new_boolean (FALSE));
  return G_ACTION (action);
}

gboolean
hr_theme_is_presenting (void)
{
  g_autoptr (GVariant) state = g_action_get_state (hr_theme_get_presenting_action ());

  return g_variant_get_boolean (state);
}

double
hr_theme_get_magnification (void)
{
  return hr_theme_is_presenting () ? MAGNIFICATION : 1;
}

const HrPalette *
hr_theme_get_palette (void)
{
  AdwStyleManager *styles = adw_style_manager_get_default ();
  gboolean is_strong = hr_theme_is_presenting () || adw_style_manager_get_high_contrast (styles);

  return (is_strong ? hr_palette_get_strong : hr_palette_get) (adw_style_manager_get_dark (styles));
}

void
hr_theme_watch (GtkWidget *widget, void (*changed) (GtkWidget *widget))
{
  g_signal_connect_object (adw_style_manager_get_default (), "notify::dark", G_CALLBACK (changed),
                           widget, G_CONNECT_SWAPPED);
  g_signal_connect_object (adw_style_manager_get_default (), "notify::high-contrast",
                           G_CALLBACK (changed), widget, G_CONNECT_SWAPPED);
  g_signal_connect_object (hr_theme_get_presenting_action (), "notify::state", G_CALLBACK (changed),
                           widget, G_CONNECT_SWAPPED);
}

void
hr_theme_follow (GtkWidget *widget)
{
  hr_theme_watch (widget, gtk_widget_queue_draw);
}
