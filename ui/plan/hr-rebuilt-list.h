/* The tensors that the plan rebuilds, and what keeping them all would cost. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_REBUILT_LIST (hr_rebuilt_list_get_type ())
G_DECLARE_FINAL_TYPE (HrRebuiltList, hr_rebuilt_list, HR, REBUILT_LIST, HrPane)
