/* Offers to make a region of the selected ops, and lists its axes. It shows by itself when several
 * ops are selected while its page is in sight. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_REGION_PICKER (hr_region_picker_get_type ())
G_DECLARE_FINAL_TYPE (HrRegionPicker, hr_region_picker, HR, REGION_PICKER, HrPane)

/* Shows it for the selection, even of one op or of a region that is to get another axis, and gives
 * it the keyboard. */
void hr_region_picker_start (HrRegionPicker *self);
/* For when its page comes into sight: offers what was selected meanwhile. */
void hr_region_picker_catch_up (HrRegionPicker *self);
