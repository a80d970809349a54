#include "ui/window/hr-theme.h"

const HrPalette *
hr_theme_get_palette (void)
{
  return hr_palette_get (adw_style_manager_get_dark (adw_style_manager_get_default ()));
}

void
hr_theme_follow (GtkWidget *widget)
{
  g_signal_connect_object (adw_style_manager_get_default (), "notify::dark",
                           G_CALLBACK (gtk_widget_queue_draw), widget, G_CONNECT_SWAPPED);
}
