/* A loop's rule for what it carries, as kernels. */
#include "engine/base/hr-scalar.h"
#include "engine/chunk/hr-carry.h"
#include "engine/rules/hr-expr.h"
#include "engine/run/hr-executor-private.h"

typedef struct
{
  const HrLoop *loop;
  HrCombiner combiner;
  const HrView *views;
  double share;
  guint unset; /* a bit for each operand that nothing has written yet */
  HrCarryOperand target;
  HrKernel kernel;
} Merger;

static HrTerm
add_operand (Merger *self, HrCarryOperand operand)
{
  HrDtype dtype = self->kernel.out[0].dtype;
  HrView view;
  gint64 start;

  if (operand == HR_CARRY_SHARE)
    return hr_expr_real (&self->kernel, dtype, self->share);
  if (self->unset >> operand & 1 && hr_combiner_get_start (self->combiner, operand, dtype, &start))
    return hr_dtype_is_float (dtype)
               ? hr_expr_real (&self->kernel, dtype, hr_scalar_get_real (dtype, &start, 0))
               : hr_expr_integer (&self->kernel, dtype, hr_scalar_get_int (dtype, &start, 0));
  view = self->views[operand];
  if (operand > HR_CARRY_TOTAL && self->target == HR_CARRY_TOTAL)
    {
      /* A row's figure is repeated over the output that the row weighs. */
      view.shape = self->kernel.out[0].shape;
      memset (view.strides, 0, sizeof view.strides);
      for (int axis = 0; axis < self->views[operand].shape.rank; axis++)
        if (self->loop->softmax_axes[axis] >= 0)
          view.strides[self->loop->softmax_axes[axis]] = self->views[operand].strides[axis];
    }
  return hr_expr_input (&self->kernel, &view, dtype);
}

static HrTerm
add_term (Merger *self, const HrCarryTerm *term, int *loaded)
{
  HrTerm a;

  if (term->op == HR_MAP_INPUT && loaded[term->operand] == 0)
    loaded[term->operand] = add_operand (self, term->operand) + 1;
  if (term->op == HR_MAP_INPUT)
    return (HrTerm) (loaded[term->operand] - 1);
  a = add_term (self, term->a, loaded);
  return term->b != NULL
             ? hr_expr_binary (&self->kernel, term->op, a, add_term (self, term->b, loaded))
             : hr_expr_unary (&self->kernel, term->op, a);
}

static void
update (Merger *self, HrLowering *lowering, HrCarryOperand target, const HrCarryTerm *value)
{
  self->target = target;
  self->kernel = hr_expr_start (&self->views[target]);
  add_term (self, value, (int[HR_N_CARRY_OPERANDS]){ 0 });
  hr_lowering_emit (lowering, &self->kernel);
  self->unset &= ~(1U << target);
}

void
hr_accumulate (HrLowering *lowering, const HrLoop *loop, HrCombiner combiner, const HrView *views,
               HrRange chunk)
{
  const HrCarryRule *rule = hr_combiner_get_rule (combiner);
  Merger self = { loop, combiner, views, (double) chunk.size / (double) loop->extent,
                  chunk.start == 0 ? G_MAXUINT : 0 };

  for (const HrCarryUpdate *step = rule->updates; step->value != NULL; step++)
    update (&self, lowering, step->target, step->value);
  if (rule->result != NULL && chunk.start + chunk.size == loop->extent)
    update (&self, lowering, HR_CARRY_TOTAL, rule->result);
}
