/* A gradient rule without shapes: its formula, read and simplified once for the whole process.
 *
 *   t = g * y; dx0 = t - y * sum(t)
 *
 * x0, x1… are the op's inputs, y its first output and g that output's gradient. dxN is input N's
 * gradient; a statement that names dxi stands for one for each input, with xi that input. $NAME(1)
 * is a float attribute and its default, and `count` the number of inputs. A capitalised call is an
 * ordinary op. `own` runs the rule's function, and the other calls are those of HrTermKind. */
#pragma once

#include "engine/ops/hr-gradient.h"

#define HR_TERM_MAX_OPERANDS 3

typedef enum
{
  HR_TERM_INPUT,
  HR_TERM_OUTPUT,
  HR_TERM_GRADIENT,
  HR_TERM_NUMBER,
  HR_TERM_ATTRIBUTE,
  HR_TERM_OP,
  HR_TERM_OWN,
  HR_TERM_SUM,        /* sum(a): over the axes that the op keeps whole or reduces, which stay */
  HR_TERM_MEAN,       /* mean(a): likewise */
  HR_TERM_SPREAD,     /* spread(a): a result of a reduction, with the reduced axes put back as 1 */
  HR_TERM_SHARE,      /* share(a): divided by the number of elements in each reduction */
  HR_TERM_FIT,        /* fit(a, b): summed or broadcast to b's shape, which is all it reads of b */
  HR_TERM_CHANNEL,    /* channel(a): a vector as axis 1 of input 0 */
  HR_TERM_BY_CHANNEL, /* by_channel(a): summed over every axis but 1 */
  HR_TERM_REAL,       /* real(a): in the gradient's type */
  HR_TERM_SAME,       /* same(a): the op itself, on a in place of input 0 */
} HrTermKind;

typedef struct
{
  HrTermKind kind;
  guint index;      /* of an input */
  double number;    /* or an attribute's default */
  const char *name; /* of an op or an attribute; interned */
  guint n_operands;
  guint operands[HR_TERM_MAX_OPERANDS]; /* earlier terms */
} HrFormulaTerm;

typedef struct
{
  GArray *terms;  /* HrFormulaTerm, each once */
  guint *results; /* by input: its term, or HR_NONE if no gradient flows there */
} HrFormula;

/* It lives for ever, and any thread may ask. @cached, which may be NULL, says whether it was there
 * already. */
const HrFormula *hr_formula_get (const HrGradientRule *rule, const HrNode *node, gboolean *cached);
