/* The sizes of a model's inputs: what the caller chose, and defaults for the rest. */
#pragma once

#include "engine/binder/hr-scope.h"
#include "engine/plan/hr-plan.h"

/* How many sets of defaults there are to try, until the model accepts one. */
#define HR_N_DEFAULT_SETS 7

/* Adds the graph's inputs and dimensions. @guessed says whether another set of defaults would give
 * other sizes. */
gboolean hr_bind_inputs (HrBinder *binder, HrScope *scope, const HrPlan *plan, guint default_set,
                         gboolean *guessed, GError **error);
/* Once the graph is finished: fails if a shape was given for a tensor that needs none. */
gboolean hr_bind_check_bounds (HrBinder *binder, GError **error);
