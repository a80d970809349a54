/* Choosing recomputation and chunking together.
 *
 * The forward pass is parted into stretches, each with a few ways to run. What a stretch saves
 * waits under everything after it, so the peak from a place on is the larger of the first
 * stretch's own and its saved bytes plus the peak from its end on. That gives whole fronts by
 * dynamic programming, from the loss backwards. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/program/hr-program.h"
#include "engine/search/hr-front.h"

/* @baseline has no plan; @pinned is what the search must keep. The front lives in @pool, and
 * needs only the graph. It is empty if hr_should_stop() ends it. */
HrFront hr_solve_training (const HrProgram *baseline, const HrPlan *pinned, HrPool *pool,
                           const HrProgress *progress);
/* Adds the ranges and regions of a point of that front to @plan. */
void hr_training_point_apply (const HrFrontPoint *point, HrPlan *plan);
