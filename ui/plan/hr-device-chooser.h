/* The devices that a plan can be made for and run on, each with its memory to take as a budget.
 * Drivers are loaded only when it first shows. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_DEVICE_CHOOSER (hr_device_chooser_get_type ())
G_DECLARE_FINAL_TYPE (HrDeviceChooser, hr_device_chooser, HR, DEVICE_CHOOSER, HrPane)
