/* A heat map of a plane through the selected tensor, and the choice of that plane. */
#pragma once

#include "ui/step/hr-step-pane.h"

#define HR_TYPE_SLICE_VIEW (hr_slice_view_get_type ())
G_DECLARE_FINAL_TYPE (HrSliceView, hr_slice_view, HR, SLICE_VIEW, HrStepPane)
