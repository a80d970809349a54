/* A recipe is the set of regions that one repeat of a model's most repeated block gets. */
#pragma once

#include "engine/program/hr-program.h"

/* How many different ones the plan has. 0 for a model with no repeats. */
guint hr_plan_count_recipes (const HrPlan *plan, const HrGraph *graph);
/* Plans with fewer, the fewest first. Each gives one, two or three of @plan's recipes to runs of
 * repeats. A run gets that of its last repeat, since a cache leaves that one the least room. Not
 * all need be legal. @program is @plan's. */
GPtrArray *hr_plan_list_uniform (const HrPlan *plan, const HrProgram *program);
