/* Seeded random graphs, and every way to split one. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* The text of a graph with about @n_ops ops. Its sizes are multiplied by @scale. */
char *hr_test_random_graph (guint32 seed, guint n_ops, int scale);

/* A region from each data node to each later one, along each axis and each sum, legal or not:
 * HrRegion with a size of 1, whose names belong to the graph. */
GArray *hr_test_list_regions (const HrGraph *graph);
/* The length of the axis that such a region splits. */
gint64 hr_test_get_extent (const HrGraph *graph, const HrRegion *region);
