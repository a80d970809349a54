/* Enlarges its child in presentation mode: up to the theme's magnification, counting any magnifier
 * around it, and only as far as the child still fits. */
#pragma once

#include "ui/widgets/hr-widgets.h"

#define HR_TYPE_MAGNIFIER (hr_magnifier_get_type ())
G_DECLARE_FINAL_TYPE (HrMagnifier, hr_magnifier, HR, MAGNIFIER, AdwBin)

GtkWidget *hr_magnifier_new (GtkWidget *child);
/* How much @widget is enlarged by all the magnifiers around it. */
double hr_widget_get_magnification (GtkWidget *widget);
