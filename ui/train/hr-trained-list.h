/* Which weights are trained, and why the others are not. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_TRAINED_LIST (hr_trained_list_get_type ())
G_DECLARE_FINAL_TYPE (HrTrainedList, hr_trained_list, HR, TRAINED_LIST, HrPane)
