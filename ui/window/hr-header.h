/* What the header bar has on every page of the window: Open, and the main menu. */
#pragma once

#include "ui/widgets/hr-widgets.h"

GtkWidget *hr_open_button_new (void);
GtkWidget *hr_main_menu_button_new (void);

/* A label and its detailed action. One with no action ends a section, and one with neither ends the
 * menu. Labels are translated here. */
typedef struct
{
  const char *label, *action;
} HrMenuItem;

GMenuModel *hr_menu_new (const HrMenuItem *items);
