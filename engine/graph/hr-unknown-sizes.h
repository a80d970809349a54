/* Why a graph's figures are only a lower bound. */
#pragma once

#include "engine/graph/hr-graph.h"

/* Sentences that name the tensors whose sizes are unknown, and say how to supply them. NULL if
 * every size is known or has an upper bound: only then can anything be said to fit. */
char *hr_graph_explain_unknown_sizes (const HrGraph *graph);
/* The ids of those that giving a shape would size, rising. */
GArray *hr_graph_list_unknown_shapes (const HrGraph *graph);
