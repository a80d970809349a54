/* A group of regions as a row: its title and switch, and its loops as a tree. Each has a cost. */
#pragma once

#include "ui/plan/hr-loop-tree.h"

#include <gtk/gtk.h>

#define HR_TYPE_REGION_ROW (hr_region_row_get_type ())
G_DECLARE_FINAL_TYPE (HrRegionRow, hr_region_row, HR, REGION_ROW, GtkListBoxRow)

GtkCheckButton *hr_region_row_get_switch (HrRegionRow *self);
/* The costs are unknown again. */
void hr_region_row_show (HrRegionRow *self, const HrRegionGroup *group);
/* The group's cost comes first, and then each line's. */
void hr_region_row_show_costs (HrRegionRow *self, const GPtrArray *costs);
