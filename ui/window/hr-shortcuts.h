/* The keyboard shortcuts, listed once for the application and for the window that shows them. */
#pragma once

#include "ui/widgets/hr-widgets.h"

void hr_shortcuts_install (GtkApplicationWindow *window);
/* GTK keeps the window's keys from a popover. */
void hr_shortcuts_extend_to (GtkPopover *popover);
void hr_shortcuts_show (GtkWindow *parent);
