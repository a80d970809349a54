/* The scalar that training makes smaller. */
#pragma once

#include "engine/binder/hr-expansion.h"
#include "engine/plan/hr-plan.h"

/* The input that cross-entropy adds, unless the model has one so named: a class for each row. */
#define HR_LABELS_NAME "labels"

/* The output that the loss is, or is made from. NULL, with @error set, if none will do. */
const HrTensor *hr_loss_find_source (const HrGraph *graph, HrLoss loss, GError **error);
/* Adds the ops that make the loss from @source. A failure is left in the expansion. */
guint hr_emit_loss (HrExpansion *x, HrLoss loss, guint source);
