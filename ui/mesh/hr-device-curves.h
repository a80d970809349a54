/* Each device's memory over a run, on top of its weights. Picking one shows it in the whole window.
 */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_DEVICE_CURVES (hr_device_curves_get_type ())
G_DECLARE_FINAL_TYPE (HrDeviceCurves, hr_device_curves, HR, DEVICE_CURVES, HrPane)
