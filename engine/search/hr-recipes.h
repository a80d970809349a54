/* A recipe is the set of regions that one repeat of a model's most repeated block gets. */
#pragma once

#include "engine/program/hr-program.h"

/* How many different ones the plan has. 0 for a model with no repeats. */
guint hr_plan_count_recipes (const HrPlan *plan, const HrGraph *graph);
