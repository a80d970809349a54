/* Telling of a run in the terms of its planned program, which is the one that a window shows. The
 * program that really runs is another where shapes or branches were worked out from the data. */
#pragma once

#include "engine/step/hr-debugger.h"

/* The first real step that stands for a planned one, or for one after it. */
guint hr_run_find_real_step (const HrRun *run, guint planned_step);
/* The tensor itself, or else the first that the same node of the file makes. HR_NONE stays. */
guint hr_run_find_planned_tensor (const HrRun *run, guint real_tensor);

/* Fills in the cursor, its step, the curve and the tensors' states. */
void hr_outcome_describe (HrOutcome *self, const HrRun *run, gboolean has_failed);
