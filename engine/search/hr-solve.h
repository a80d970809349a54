/* Choosing among a sequence's candidates, by dynamic programming over whole fronts. No choice is
 * made before the end, so an early one cannot rule out a budget. */
#pragma once

#include "engine/search/hr-sequence.h"

/* A stretch whose plan is given: a pinned region. */
typedef struct
{
  guint last; /* its last node's position */
  double bytes, seconds;
} HrFixedStretch;

/* Searches with the greatest effort, from the world's own (if any) down, that ends within an
 * allowance of work, and leaves the world at that effort. @fixed are in order. The front lives in
 * @pool, and needs nothing of the world. It is empty if hr_should_stop() ends it. */
HrFront hr_solve (HrWorld *world, const HrFixedStretch *fixed, guint n_fixed, HrPool *pool);
/* Adds a point's regions to @plan. @graph is the bound one. */
void hr_decision_add_regions (const HrDecision *decision, const HrGraph *graph, HrPlan *plan);
