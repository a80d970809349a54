/* Which tensors are worth computing again instead of keeping. */
#pragma once

#include "engine/program/hr-program.h"

/* Large tensors made cheaply from small ones: masks, position biases, expanded constants. */
void hr_plan_rebuild_expanded (HrPlan *plan, const HrProgram *baseline);
/* Tensors with several readers, made cheaply from one that is alive anyway: a normalisation. */
void hr_plan_rebuild_shadows (HrPlan *plan, const HrProgram *baseline);
