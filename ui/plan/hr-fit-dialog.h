/* Finds the largest size that fits a budget, with and without a plan. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_FIT_DIALOG (hr_fit_dialog_get_type ())
G_DECLARE_FINAL_TYPE (HrFitDialog, hr_fit_dialog, HR, FIT_DIALOG, HrPane)

void hr_fit_dialog_show (GtkWidget *parent, HrDocument *document);
