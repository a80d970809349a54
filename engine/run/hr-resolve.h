/* Binding a model whose shapes or branches depend on its data. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* Like hr_bind(), but computes the tensors that the graph awaits and binds again, until it awaits
 * none. @given maps the inputs' names to their HrArray. If it points to NULL and a value is needed,
 * it gets a new table of seeded inputs, which the run must then use. */
HrGraph *hr_resolve (HrModel *model, const HrPlan *plan, GHashTable **given,
                     gboolean random_weights, const HrProgress *progress, GError **error);
