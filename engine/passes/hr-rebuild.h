/* Computing a tensor again for each of its readers, instead of keeping it. */
#pragma once

#include "engine/graph/hr-graph.h"

/* FALSE, with a sentence in @error, if @tensor has to be kept. */
gboolean hr_rebuild_check (const HrGraph *graph, const HrTensor *tensor, GError **error);

/* A graph in which every reader of the tensors in @names has copies of its own, just before it.
 * A tensor that cannot be rebuilt at these sizes, or with these outputs, stays as it is. */
HrGraph *hr_rebuild (HrGraph *graph, const GPtrArray *names, GError **error);

static inline gboolean
hr_node_is_rebuilt (const HrNode *self)
{
  return self->position != self->original;
}
