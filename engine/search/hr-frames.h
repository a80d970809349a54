/* Smaller chunks where a plan's are largest. */
#pragma once

#include "engine/program/hr-program.h"

/* Halves the chunks of the regions that have about the largest buffers in @program, which is
 * @plan's. Pinned ones stay. FALSE if none can be halved. */
gboolean hr_plan_thin_frames (HrPlan *plan, const HrProgram *program);
