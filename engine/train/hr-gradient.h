/* An op's gradient rule. It is written in ordinary ops, so it runs on every device, and it keeps
 * alive only the tensors that those ops read. */
#pragma once

#include "engine/ops/hr-expansion.h"
#include "engine/ops/hr-node.h"
#include "engine/ops/hr-op.h"

/* One forward node being differentiated. */
typedef struct
{
  HrExpansion *x; /* where the backward ops go */
  const HrNode *node;
  const guint *gradients; /* by output; HR_NONE for one that the loss does not depend on */
  guint so_far;           /* for HR_RULE_ADDS: input 0's gradient from later ops, or HR_NONE */
} HrGradient;

typedef enum
{
  HR_RULE_ADDS = 1 << 0,         /* input 0's result includes @so_far */
  HR_RULE_MANY_OUTPUTS = 1 << 1, /* it takes the gradients of every output, not only the first */
  HR_RULE_STATISTICS = 1 << 2,   /* inputs 3 and 4 are not learnt where they are stored */
  HR_RULE_WIDE = 1 << 3,         /* it squares or sums, so narrow floats are widened for it */
  HR_RULE_WAVE = 1 << 4,         /* its input is an angle */
  HR_RULE_SCALES = 1 << 5,       /* an operand of zeroes and ones masks the other */
} HrGradientFlags;

typedef struct _HrGradientRule HrGradientRule;

struct _HrGradientRule
{
  const char *op;
  const char *formula; /* see hr-formula.h; each result is fitted to its input's shape and type */
  /* For what depends on shapes. Gives the gradient of @input. */
  guint (*own) (HrGradient *self, guint input);
  HrGradientFlags flags;
  /* For where the model selects from the output, as it does to replace the NaN of a masked row. */
  const HrGradientRule *guarded;
};

/* NULL if the op has none. A composite needs none, since its parts have. */
const HrGradientRule *hr_gradient_find (const HrOpDef *def);
/* The same, or its guarded form. */
const HrGradientRule *hr_gradient_choose (const HrGraph *graph, const HrNode *node);

/* The rules, by family. Each list ends with an entry that has no op. */
extern const HrGradientRule hr_gradients_formulas[];
extern const HrGradientRule hr_gradients_moves[];
extern const HrGradientRule hr_gradients_products[];

static inline const HrShape *
hr_gradient_shape (const HrGradient *self, guint tensor)
{
  return hr_expansion_shape (self->x, tensor);
}

/* Input 0's axes that the op reduces or keeps whole, by its axis rule. */
guint32 hr_gradient_get_axes (const HrGradient *self);
/* The forward op again, with @value as input 0. Gives output @output. */
guint hr_gradient_repeat (HrGradient *self, guint value, guint output);
/* Fails the expansion, saying that this use of the op has no gradient. Returns HR_NONE. */
guint hr_gradient_refuse (HrGradient *self);

/* These add nothing where they would change nothing. */
guint hr_emit_expand (HrExpansion *x, guint value, const HrShape *shape);
guint hr_emit_reduce (HrExpansion *x, const char *op, guint value, guint32 axes);
/* Undoes a broadcast from @shape, or makes one to it. */
guint hr_emit_fit (HrExpansion *x, guint value, const HrShape *shape);
guint hr_emit_swap (HrExpansion *x, guint value, int a, int b);
guint hr_emit_filled (HrExpansion *x, HrDtype dtype, const HrShape *shape, double value);
guint hr_emit_sum_by_channel (HrExpansion *x, guint value);
/* Zeroes of @shape, with each element of @values added at its row-major position in @positions. */
guint hr_emit_scatter_flat (HrExpansion *x, guint values, guint positions, const HrShape *shape);
