/* Measures time and memory step by step, as an executor's HrStepFunc. */
#pragma once

#include "engine/run/hr-executor.h"
#include "engine/run/hr-run.h"

typedef struct _HrStepSampler HrStepSampler;

/* Borrows all three, and fills @samples with HrStepSample. */
HrStepSampler *hr_step_sampler_new (HrProgram *program, HrExecutor *executor, GArray *samples);
void hr_step_sampler_free (HrStepSampler *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrStepSampler, hr_step_sampler_free)

/* Makes the next run give the samples their times. */
void hr_step_sampler_time (HrStepSampler *self);
/* Makes the next run, on the CPU and in a new arena, give them their memory above @resting_bytes.
 * That run is slow: it returns pages to the system as they fall out of use, since the resident set
 * would otherwise only rise. */
void hr_step_sampler_weigh (HrStepSampler *self, guint64 resting_bytes);
