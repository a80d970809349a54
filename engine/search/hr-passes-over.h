/* A normalisation over a whole picture needs a pass over its input before any of it can go on. If
 * that input is too large to keep, each pass computes it again from a smaller tensor upstream. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* Rebuilds as little as it can, so that the pictures that are kept at one time take at most @bytes.
 * FALSE if that needs nothing rebuilt. */
gboolean hr_plan_rebuild_for_passes (HrPlan *plan, const HrGraph *graph, guint64 bytes);
