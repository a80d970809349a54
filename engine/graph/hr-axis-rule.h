/* How the axes of an op's operands relate, as in einsum: axes that share a factor are cut together.
 * Chunking, and the sentence that says why an axis cannot be split, read nothing else of an op. */
#pragma once

#include "engine/base/hr-shape.h"

/* An input axis that every chunk reads whole, as a broadcast one is; an output axis that cannot be
 * split. */
#define HR_NO_FACTOR (-1)
#define HR_MAX_FACTORS (2 * HR_MAX_RANK)

typedef enum
{
  HR_FACTOR_FREE,       /* any subset of positions can be computed alone, in the same way */
  HR_FACTOR_POSITIONAL, /* any range can, given the output's origin (Range, Trilu) */
  HR_FACTOR_WINDOW,     /* a range needs each input's HrWindow, and the origins */
  HR_FACTOR_REDUCED,    /* in inputs alone; partial results are merged by the combiner */
  HR_FACTOR_WHOLE,      /* never split, but for HR_COMBINE_SOFTMAX */
} HrFactorKind;

typedef enum
{
  HR_COMBINE_NONE,
  HR_COMBINE_SUM,
  HR_COMBINE_MEAN,
  HR_COMBINE_MAX,
  HR_COMBINE_MIN,
  HR_COMBINE_PRODUCT,
  HR_COMBINE_SOFTMAX, /* on a whole factor: it can be split when only a linear sum along it reads
                         the output */
} HrCombiner;

typedef struct
{
  HrFactorKind kind;
  HrCombiner combiner;
  /* For a whole factor: a sentence marked with N_(), whose one %s is the op's type. May be NULL. */
  const char *why;
  /* What people call it, marked with N_(): "channels". May be NULL. */
  const char *name;
} HrFactor;

/* Output position p reads the input from floor ((p × step + first) / divisor) to
 * floor ((p × step + last) / divisor), both included. Step and divisor are positive. The range is
 * clipped to the input, so a chunk's input can be empty. It may be wider than what is read. */
typedef struct
{
  gint64 step, first, last, divisor;
} HrWindow;

typedef struct
{
  gint8 factors[HR_MAX_RANK];
  HrWindow *windows; /* by axis; NULL unless a factor is a window */
} HrOperandAxes;

typedef struct
{
  /* Input 0 and output 0 hold the same elements in row-major order (Reshape). Their compound
   * factors follow from the shapes, and the rest of the rule is unused. */
  gboolean regroups;
  /* The output is linear in each input that has a summed factor (MatMul). */
  gboolean linear;
  /* Bit i: input i is added once, so only the first part of a split sum is given it (a bias). */
  guint32 addends;
  guint n_factors;
  HrFactor *factors;
  HrOperandAxes *inputs;  /* one for each of the node's */
  HrOperandAxes *outputs; /* likewise */
} HrAxisRule;
