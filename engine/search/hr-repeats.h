/* Recognising the repeats of a block. */
#pragma once

#include "engine/graph/hr-graph.h"

static inline guint64
hr_hash_mix (guint64 hash, guint64 value)
{
  hash = (hash ^ value) * G_GUINT64_CONSTANT (0x9e3779b97f4a7c15);
  return hash ^ hash >> 29;
}

/* Equal for nodes with the same op, shapes and axis rule. */
guint64 hr_node_hash_kind (const HrGraph *graph, const HrNode *node);
