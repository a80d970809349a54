/* Computing tensors again instead of keeping them: for each reader, which is rebuilding, or once
 * for the backward pass. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* FALSE, with a sentence in @error, if @tensor has to be kept. */
gboolean hr_rebuild_check (const HrGraph *graph, const HrTensor *tensor, GError **error);
/* The nodes that make two tensors. Fails unless both are of the forward pass, in that order. */
gboolean hr_graph_find_range (const HrGraph *graph, const char *from, const char *to, guint *first,
                              guint *last, GError **error);

/* A graph in which every reader of @plan's rebuilt tensors has copies of its own, and the backward
 * pass reads copies of what its ranges and regions make. A copy comes just before its first reader.
 * A tensor that cannot be rebuilt at these sizes, or with these outputs, stays as it is. */
HrGraph *hr_recompute (HrGraph *bound, const HrPlan *plan, GError **error);

static inline gboolean
hr_node_is_rebuilt (const HrNode *self)
{
  return self->position != self->original;
}
