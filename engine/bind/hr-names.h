/* The tensors that a plan names, where a graph has them under other names or not at all. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan-file.h"

/* Whether the model makes @name in a branch that @graph does not take, or in a turn of a loop that
 * it does not reach. */
gboolean hr_graph_skips_tensor (const HrGraph *graph, const char *name);
/* Whether it skips one end, and has or skips the other. */
gboolean hr_graph_skips_range (const HrGraph *graph, const char *from, const char *to);

/* The file's plan, with the parts of composite ops under the names that @model gives them. */
HrPlan *hr_plan_file_dup_plan (const HrPlanFile *file, HrModel *model);
