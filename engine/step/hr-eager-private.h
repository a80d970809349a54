/* What a debugger and its child send each other, and what children do here. */
#pragma once

#include "engine/run/hr-job.h"
#include "engine/step/hr-debugger.h"

/* The first order to a child carries @model's fingerprint, for it to check the file. */
GVariant *hr_order_pack (const HrOrder *self, const HrModel *model, gboolean is_first);
/* Reads the model if @model points to NULL. */
HrOrder *hr_order_unpack (GVariant *message, HrModel **model, GError **error);
HrOutcome *hr_outcome_new (void);
GVariant *hr_outcome_pack (const HrOutcome *self);
HrOutcome *hr_outcome_unpack (GVariant *message);

/* Answers a debugger until that hangs up. */
G_GNUC_NORETURN void hr_debugger_serve (void);
gboolean hr_runner_run_eagerly (HrRunner *self, GError **error);
