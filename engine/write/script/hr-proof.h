/* A loop of the reference's nest, stated for every size at which its guard holds. */
#pragma once

#include "engine/chunk/hr-nest.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-shapes.h"

/* An HrCut whose sizes are expressions. */
typedef struct
{
  int axis; /* -1 if every chunk has the whole tensor */
  const HrSize *extent, *inner;
  gint64 outer; /* in the reference; if it is 1 there, it always is */
} HrOpenCut;

/* How the positions that an op makes relate to those that it reads. */
typedef enum
{
  HR_REACH_SAME,
  /* Moving the input by the window's step moves the output by its divisor. So the op, unchanged,
   * gives the right values on an aligned part of the input, except near that part's cut edges. */
  HR_REACH_SLIDING,
  HR_REACH_SLICE,
  HR_REACH_PAD,
  HR_REACH_CONCAT,
  HR_REACH_BLOCKS,  /* a reshape that makes @output_period positions of each that it reads */
  HR_REACH_STRETCH, /* a resize whose scale changes with the sizes */
} HrReach;

typedef struct
{
  const HrNode *node;
  HrOpenCut *cuts; /* the inputs', and then the outputs' */
  HrReach reach;
  gboolean cuts_groups; /* of a convolution, whose count is an attribute: chunks must be alike */
  /* For a sliding op: input 0's window, and the least move that keeps it aligned. */
  HrWindow window;
  gint64 input_period, output_period;
  gboolean aligns_end; /* the op also depends on the input's length, modulo its period */
  const HrSize
      *offset; /* where a slice starts, whose step is the window's; or a pad's amount before */
  const HrSize *margin; /* what a pad or a stretch reads on each side of a position's own */
  HrInts pads;          /* for a transposed convolution, in place of its output shape */
} HrProvenMember;

typedef struct
{
  const HrSize *extent, *guard;
  HrProvenMember *members; /* one for each of the loop's */
} HrProof;

/* @graph is the nest's. The proof lives in @shapes's pool. Fails with HR_ERROR_UNSUPPORTED, a
 * sentence and the node in the way, if no guard can make the loop right. */
const HrProof *hr_prove_loop (const HrShapes *shapes, const HrGraph *graph, const HrLoop *loop,
                              guint *obstacle, GError **error);
