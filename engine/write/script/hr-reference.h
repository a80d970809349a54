/* The graph that an export is written from. A size of 0 or 1 hides which axes go together, so it is
 * bound with none where the model allows. Nothing rests on that choice but how often the guards
 * hold. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* @plan names every dimension of @graph. A size that the file fixes stays as the file has it. */
HrGraph *hr_bind_planned (const HrGraph *graph, const HrPlan *plan, GError **error);
/* @planned again, but with its sizes under 2 raised. NULL if there are none that can be. */
HrGraph *hr_bind_general (const HrGraph *planned, const HrPlan *plan);

/* The value in @other of a size of @graph. FALSE if it reads what @other does not know. */
gboolean hr_size_evaluate (const HrSize *size, const HrGraph *graph, const HrGraph *other,
                           gint64 *value);
