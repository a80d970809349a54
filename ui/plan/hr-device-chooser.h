/* The devices that a plan can be made for and run on, each with its memory to take as a budget. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_DEVICE_CHOOSER (hr_device_chooser_get_type ())
G_DECLARE_FINAL_TYPE (HrDeviceChooser, hr_device_chooser, HR, DEVICE_CHOOSER, HrPane)

/* Drivers are loaded only when it first opens. @footer, which may be NULL, goes under the list. */
GtkWidget *hr_device_chooser_new_popover (HrDocument *document, GtkWidget *footer);
