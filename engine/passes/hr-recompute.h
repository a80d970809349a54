/* Running forward ops again in the backward pass, instead of keeping what they made. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* The nodes that make two tensors. Fails unless both are of the forward pass, in that order. */
gboolean hr_graph_find_range (const HrGraph *graph, const char *from, const char *to, guint *first,
                              guint *last, GError **error);

/* A graph in which the backward pass reads copies of what @plan's ranges and regions make. A copy
 * comes just before its first reader, and there is none of an op that no backward op needs. @graph
 * is @bound, or that with its rebuilt copies. */
HrGraph *hr_recompute (HrGraph *graph, const HrGraph *bound, const HrPlan *plan, GError **error);
