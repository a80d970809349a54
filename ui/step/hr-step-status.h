/* What the last order came to, or the progress of a long one with a button to pause it. */
#pragma once

#include "ui/step/hr-step-pane.h"

#define HR_TYPE_STEP_STATUS (hr_step_status_get_type ())
G_DECLARE_FINAL_TYPE (HrStepStatus, hr_step_status, HR, STEP_STATUS, HrStepPane)
