/* An op's gradient rule. It is written in ordinary ops, so it runs on every device, and it keeps
 * alive only the tensors that those ops read. */
#pragma once

#include "engine/binder/hr-expansion.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

/* One forward node being differentiated. */
struct _HrGradient
{
  HrExpansion *x; /* where the backward ops go */
  const HrNode *node;
  const guint *gradients; /* by output; HR_NONE for one that the loss does not depend on */
  guint so_far;           /* for HR_RULE_ADDS: input 0's gradient from later ops, or HR_NONE */
};

/* NULL if the op has none. A composite needs none, since its parts have. */
static inline const HrGradientRule *
hr_gradient_find (const HrOpDef *def)
{
  return def->gradient.formula != NULL ? &def->gradient : NULL;
}

/* The same, or its guarded form. */
const HrGradientRule *hr_gradient_choose (const HrGraph *graph, const HrNode *node);

static inline const HrShape *
hr_gradient_shape (const HrGradient *self, guint tensor)
{
  return hr_expansion_shape (self->x, tensor);
}

#define hr_gradient_input_shape(self, input) hr_gradient_shape (self, (self)->node->inputs[input])

/* The attribute "axis", as one of input 0's. */
int hr_gradient_read_axis (const HrGradient *self, gint64 fallback);
/* Input 0's axes that the op reduces or keeps whole, by its axis rule. */
guint32 hr_gradient_get_axes (const HrGradient *self);
/* The forward op again, with @value as input 0. Gives output @output. */
guint hr_gradient_repeat (HrGradient *self, guint value, guint output);
/* Fails the expansion, saying that this use of the op has no gradient. Returns HR_NONE. */
guint hr_gradient_refuse (HrGradient *self);

/* @so_far, or zeroes. */
guint hr_gradient_get_sum_so_far (HrGradient *self);
/* That, with the gradient added at @indices. */
guint hr_gradient_scatter_along (HrGradient *self, int axis, guint indices);

/* For HrGradientRule.own, where the op's own file does not hold it. */
guint hr_gradient_pick (HrGradient *self, guint input);
guint hr_gradient_shift (HrGradient *self, guint input);

/* These add nothing where they would change nothing. */
guint hr_emit_reduce (HrExpansion *x, const char *op, guint value, guint32 axes, gboolean keeps);
/* Undoes a broadcast from @shape, or makes one to it. */
guint hr_emit_fit (HrExpansion *x, guint value, const HrShape *shape);
guint hr_emit_swap (HrExpansion *x, guint value, int a, int b);
/* Zeroes of @shape, with each element of @values added at its row-major position in @positions. */
guint hr_emit_scatter_flat (HrExpansion *x, guint values, guint positions, const HrShape *shape);
