/* The tensors that are alive at the selected step, or else at the peak, largest first. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_ALIVE_LIST (hr_alive_list_get_type ())
G_DECLARE_FINAL_TYPE (HrAliveList, hr_alive_list, HR, ALIVE_LIST, HrPane)
