/* The one way to change what is computed: it keeps the parts of the plan that still apply, and asks
 * before dropping the rest. One undo takes back both. */
#pragma once

#include "ui/widgets/hr-pane.h"

typedef void (*HrChangeDone) (HrPane *pane, gboolean was_made);

/* Takes @plan, which is the document's with other settings, and in which @n_pins_replaced of the
 * person's pins have given way. @done may be NULL. It is not called if the pane starts another
 * change first. */
void hr_pane_change_plan (HrPane *self, HrPlan *plan, guint n_pins_replaced, HrChangeDone done);
