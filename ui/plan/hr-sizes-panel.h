/* The model's open dimensions, or for a model with none its inputs' shapes. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_SIZES_PANEL (hr_sizes_panel_get_type ())
G_DECLARE_FINAL_TYPE (HrSizesPanel, hr_sizes_panel, HR, SIZES_PANEL, HrPane)

/* Moves the keyboard to the first size. */
void hr_sizes_panel_edit (HrSizesPanel *self);
