/* How two plans differ, so that only what an edit touches is computed again. */
#pragma once

#include "engine/program/hr-program.h"

/* Dimensions, shapes, outputs, form and sharding: the same graph on each device. */
gboolean hr_plan_same_sizes (const HrPlan *a, const HrPlan *b);
/* Those, the device and the threads: the same baseline. */
gboolean hr_plan_same_baseline (const HrPlan *a, const HrPlan *b);
/* Likewise, but their forms may differ: a search answers both. */
gboolean hr_plan_same_problem (const HrPlan *a, const HrPlan *b);
/* Those, the regions and what is rebuilt: the same program. */
gboolean hr_plan_same_program (const HrPlan *a, const HrPlan *b);
/* Those, and which regions are pinned. The budget may differ. */
gboolean hr_plan_same_regions (const HrPlan *a, const HrPlan *b);

/* Whether it has no region that is switched on, and rebuilds nothing. */
gboolean hr_plan_is_baseline (const HrPlan *self);
/* The region with the same ends and axis, whatever its size, or HR_NONE. */
guint hr_plan_find_region (const HrPlan *self, const HrRegion *region);

gboolean hr_program_options_equal (const HrProgramOptions *a, const HrProgramOptions *b);
