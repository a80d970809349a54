/* The passes, with a switch for each optional one and the program after each; and the caches. */
#pragma once

#include "ui/step/hr-step-pane.h"

/* It belongs to the window that @widget is in. */
void hr_passes_dialog_show (GtkWidget *widget, HrStepper *stepper);
