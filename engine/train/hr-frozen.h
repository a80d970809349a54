/* The parameters of a training graph that a name or a selection stands for. */
#pragma once

#include "engine/graph/hr-graph.h"

/* Sets @marks, by tensor, for the parameters that @name stands for: a weight, the start of
 * weights' names up to a dot, or a module, with what is inside it. FALSE if it names nothing. */
gboolean hr_graph_mark_weights (const HrGraph *graph, const char *name, guint8 *marks);
/* The same for the weights that @nodes read, as they are or through what is derived from them. */
void hr_graph_mark_weights_of (const HrGraph *graph, const guint *nodes, guint n_nodes,
                               guint8 *marks);
