/* Following one axis through a run of nodes, to find which of them can form a loop. */
#pragma once

#include "engine/chunk/hr-cut.h"

typedef enum
{
  HR_PLACE_BEFORE, /* the loop needs it whole */
  HR_PLACE_INSIDE,
  HR_PLACE_AFTER,
} HrPlace;

typedef struct
{
  /* For each of the nodes. A member's cuts are set only inside the loop. */
  guint8 *places; /* HrPlace */
  HrMember *members;
  /* For a node before the loop: the op at or after it that stopped the axis, or NULL if none did.
   */
  const HrRefusal **stops;

  guint n_spans, n_outputs;
  HrSpan *spans;
  HrLoopOutput *outputs;
  guint accumulator, softmax; /* as in HrLoop */
  gint8 softmax_axes[HR_MAX_RANK];
} HrTrace;

/* Working memory for any number of traces over one graph, on one thread. */
typedef struct _HrTracer HrTracer;

HrTracer *hr_tracer_new (const HrGraph *graph);
void hr_tracer_free (HrTracer *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrTracer, hr_tracer_free)

/* Where a trace starts: a cut of one of the last node's outputs, or, to accumulate, of its first
 * input. */
typedef struct
{
  guint output;
  gboolean accumulate;
  HrCut cut;
  gboolean carries; /* not with @accumulate */
} HrSeed;

/* The seed that cuts the whole of an axis. FALSE if there is no such axis. */
gboolean hr_seed_init (HrSeed *self, const HrGraph *graph, const HrNode *node, guint output,
                       int axis, gboolean accumulate);

/* @nodes are in dependency order. The result lives in @pool. FALSE if the last node itself refuses.
 */
gboolean hr_tracer_run (HrTracer *self, const guint *nodes, guint n_nodes, const HrSeed *seed,
                        HrPool *pool, HrTrace *trace, HrRefusal *refusal);
