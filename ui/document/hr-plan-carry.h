/* Carrying a plan over a change to what is computed: training, the loss, the outputs, the mesh. */
#pragma once

#include "engine/base/hr-progress.h"
#include "ui/document/hr-snapshot.h"

/* Whether it has anything that such a change could leave behind. */
gboolean hr_plan_has_parts (const HrPlan *self);

/* Slow. A copy of @plan with those of its parts that apply under its own settings, or NULL if
 * cancelled. If any is left out, @reason says why the first was. @snapshot is any of the model's.
 */
HrPlan *hr_plan_carry (const HrPlan *plan, const HrSnapshot *snapshot, char **reason,
                       const HrProgress *progress, GError **error);
