/* Running a sharded graph with a thread for each device, in place of MPI. */
#pragma once

#include "engine/plan/hr-plan.h"
#include "engine/shard/hr-sharding.h"

/* Sets the mesh, "2x2", and adds pins: "x=0,-1; w->y=-1,1". */
void hr_test_shard (HrPlan *plan, const char *mesh, const char *pins);
/* The whole graph's outputs, from every device running @plan with freed arena space poisoned. NULL
 * if a region is refused. */
GPtrArray *hr_test_run_on_mesh (HrSharding *sharding, const HrPlan *plan, const GPtrArray *inputs);
