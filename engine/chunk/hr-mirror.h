/* A region's loop in the backward pass: its recomputed ops and their backward ops, cut along the
 * same axis. Every sum along that axis is accumulated. */
#pragma once

#include "engine/chunk/hr-trace.h"

/* The first and last steps of the backward pass that differentiate the nodes from @first to @last.
 * FALSE if there are none. */
gboolean hr_mirror_find_range (const HrGraph *graph, guint first, guint last, guint *backward_first,
                               guint *backward_last);

/* NULL if the backward pass can follow @forward, and otherwise a sentence that says why not. */
const char *hr_mirror_check (const HrLoop *forward);

/* Places @nodes, which are in dependency order. @forward only suggests cuts: each member's comes
 * from its own axis rule, and a node that cannot take its chunks runs after the loop. FALSE if no
 * node is inside. */
gboolean hr_mirror_trace (const HrGraph *graph, const HrLoop *forward, const guint *nodes,
                          guint n_nodes, HrPool *pool, HrTrace *trace);
