/* A graph with a plan's regions turned into nested loops. Nothing is unrolled. */
#pragma once

#include "engine/chunk/hr-span.h"
#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

#define HR_MAX_DEPTH 4

/* How a loop cuts a tensor. The axis is outer × extent × inner positions long, in row-major order;
 * a chunk has a range of the extent, and all of the other two. */
typedef struct
{
  int axis;   /* -1 if every chunk has the whole tensor */
  guint span; /* which of the loop's spans gives the range */
  gint64 outer, extent, inner;
} HrCut;

/* What a node does with positions that its chunk has but does not need. See hr_nest_keep_edges().
 */
typedef enum
{
  HR_EDGES_CROPPED,
  HR_EDGES_KEPT,  /* it reads what it needs, and gives as many positions as it read */
  HR_EDGES_TAKEN, /* likewise, but it reads all that its inputs have */
} HrEdges;

/* A node in a loop, at any depth, and how that loop cuts its operands. */
typedef struct
{
  guint node;
  HrCut *inputs;
  HrCut *outputs;
  HrEdges edges;
  /* If it carries its last rows: the HR_SPAN_HELD that its readers see, of which it makes only the
   * HR_SPAN_FRESH before that. The HR_SPAN_PASSED comes next. Otherwise 0. */
  guint held;
} HrMember;

/* A tensor that is made in a loop and needed after it. */
typedef struct
{
  guint tensor;
  HrCut cut;           /* the part that each chunk writes; whole for an accumulated one */
  HrCombiner combiner; /* HR_COMBINE_NONE unless it is accumulated */
} HrLoopOutput;

typedef struct _HrLoop HrLoop;

/* A node or a loop. */
typedef struct
{
  guint node;
  HrLoop *loop;
} HrItem;

typedef struct
{
  guint n_items;
  HrItem *items;
} HrBlock;

struct _HrLoop
{
  guint region; /* its index in the plan */
  guint depth;  /* 0 for an outermost loop */
  gint64 extent, size;
  guint lanes;
  guint n_spans, n_members, n_outputs;
  HrSpan *spans;
  HrMember *members; /* by rising node */
  HrLoopOutput *outputs;
  guint accumulator; /* the node whose sum is split, or HR_NONE */
  guint softmax;     /* the node that runs as a running softmax, or HR_NONE */
  /* For a running softmax: the axis of the accumulated output that each of its axes becomes, or -1.
   */
  gint8 softmax_axes[HR_MAX_RANK];
  HrBlock body;
};

typedef struct _HrNest HrNest;

/* Fails with HR_ERROR_ILLEGAL_REGION and a sentence that says why. A region whose chunk holds the
 * whole axis makes no loop. */
HrNest *hr_nest_new (HrGraph *graph, const HrPlan *plan, GError **error);
void hr_nest_free (HrNest *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrNest, hr_nest_free)

/* The graph that the items name: the given one, or one derived from it that has rebuilt copies. */
HrGraph *hr_nest_get_graph (const HrNest *self);
/* Every HR_NODE_DATA node of that graph, once. */
HrBlock *hr_nest_get_block (const HrNest *self);

/* For a runtime in which cropping a chunk means copying it. A convolution that keeps its input's
 * length is then given a range of it, and gives that range, in which the edges are wrong but never
 * needed. Later ops pass them on, until they have grown too wide. This nest cannot be run. */
void hr_nest_keep_edges (HrNest *self);
/* NULL if @node is not in the loop. */
const HrMember *hr_loop_find_member (const HrLoop *self, guint node);

static inline gint64
hr_loop_get_n_chunks (const HrLoop *self)
{
  return hr_spans_count_chunks (self->spans, self->size);
}
