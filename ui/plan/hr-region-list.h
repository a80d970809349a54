/* The plan's regions, a row for each with all its repeats. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_REGION_LIST (hr_region_list_get_type ())
G_DECLARE_FINAL_TYPE (HrRegionList, hr_region_list, HR, REGION_LIST, HrPane)

/* Does nothing if no region is selected. */
void hr_region_list_remove_selected (HrRegionList *self);
