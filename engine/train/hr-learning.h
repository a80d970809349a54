/* Which weights are parameters. docs/training.md gives the rule. */
#pragma once

#include "engine/graph/hr-graph.h"

/* Sets each weight's HrTensor.learning, in a graph that is being built and ends in @loss. Freezing,
 * and whether a gradient reaches a weight, are for the caller. */
void hr_graph_choose_parameters (HrGraph *graph, guint loss);

/* The weights of a training graph that are trained, or the others but for scalars, as HrTensor,
 * largest first. */
GPtrArray *hr_graph_list_learning (const HrGraph *graph, gboolean trained);

/* For scripts, such as "buffer". */
const char *hr_learning_get_name (HrLearning learning);
/* For people: why a weight is not trained, as a phrase. */
const char *hr_learning_get_reason (HrLearning learning);
