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

/* @fixed are in order. The front lives in the world's pool. */
HrFront hr_solve (HrWorld *world, HrSequence *sequence, const HrFixedStretch *fixed, guint n_fixed,
                  double op_overhead);
/* Adds a point's regions to @plan. */
void hr_decision_add_regions (const HrDecision *decision, const HrWorld *world,
                              const HrSequence *sequence, HrPlan *plan);
