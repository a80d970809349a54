/* From a forward graph to a training graph. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* @forward's nodes and tensors under the same ids, then the loss, then the backward nodes. The
 * outputs are the loss, the weights' gradients in the weights' order, and the probes' gradients.
 * Fails, naming the op, if a gradient has to pass through one that has no rule. */
HrGraph *hr_differentiate (HrGraph *forward, const HrTraining *training, GError **error);

/* Whether @name is that of a gradient which a training graph does without. A plan may name one,
 * since freezing a weight takes its gradients away. */
gboolean hr_graph_lacks_gradient (const HrGraph *graph, const char *name);
