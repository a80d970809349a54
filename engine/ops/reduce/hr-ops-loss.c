/* Classification losses. */
#include "engine/ops/hr-composite.h"

enum
{
  REDUCE_MEAN,
  REDUCE_SUM,
  REDUCE_NONE,
};

/* @log_probabilities are (batch, classes, …). */
static gboolean
expand_loss (HrExpansion *x, guint log_probabilities, GError **error)
{
  static const char *const reductions[] = { "mean", "sum", "none", NULL };
  const HrAttr *ignore = hr_node_find_attr (x->node, "ignore_index", HR_ATTR_INT);
  guint labels = hr_emit_cast (x, hr_expansion_input (x, 1), HR_I64);
  guint weights = hr_expansion_input (x, 2);
  guint zero = hr_emit_scalar (x, hr_dtype_widen (hr_expansion_dtype (x, log_probabilities)), 0);
  guint ignored = HR_NONE;
  guint loss;
  int reduction;

  if (!hr_node_get_choice (x->node, "reduction", reductions, &reduction, error) ||
      !hr_composite_check_rank (x, 2, 1, 1, error))
    return FALSE;
  if (ignore != NULL)
    {
      ignored = hr_emit_by (x, "Equal", labels, (double) ignore->ints[0]);
      labels = hr_emit (x, "Where", ignored, hr_emit_like (x, labels, 0), labels);
    }
  loss =
      hr_emit_on_axis (x, "GatherElements", 1, log_probabilities, hr_emit_unsqueeze (x, labels, 1));
  loss = hr_emit (x, "Neg", hr_emit (x, "Squeeze", hr_emit_widen (x, loss), HR_LIST (x, 1)));
  if (weights != HR_NONE)
    weights = hr_emit_widen (x, hr_emit (x, "Gather", weights, labels));
  loss = hr_emit_optional (x, "Mul", loss, weights);
  if (ignored != HR_NONE)
    {
      loss = hr_emit (x, "Where", ignored, zero, loss);
      weights = hr_emit (x, "Where", ignored, zero,
                         weights != HR_NONE ? weights : hr_emit_like (x, loss, 1));
    }

  if (reduction == REDUCE_MEAN && weights == HR_NONE)
    return hr_composite_set_narrowed (x, hr_emit_total (x, "ReduceMean", loss));
  if (reduction != REDUCE_NONE)
    loss = hr_emit_total (x, "ReduceSum", loss);
  if (reduction == REDUCE_MEAN)
    loss = hr_emit (x, "Div", loss, hr_emit_total (x, "ReduceSum", weights));
  return hr_composite_set_narrowed (x, loss);
}

static gboolean
likelihood_expand (HrExpansion *x, GError **error)
{
  return expand_loss (x, hr_expansion_input (x, 0), error);
}

static gboolean
cross_entropy_expand (HrExpansion *x, GError **error)
{
  guint log_probabilities = hr_emit_on_axis (x, "LogSoftmax", 1, hr_expansion_input (x, 0));

  hr_expansion_set_output (x, 1, log_probabilities);
  return expand_loss (x, log_probabilities, error);
}

const HrOpDef hr_ops_loss[] = {
  { HR_COMPOSITE ("NegativeLogLikelihoodLoss", 2, likelihood_expand),
    HR_EXAMPLES ("x: f32[5, 3, 4]; t: i64[5, 4]; w: weight f32[3]; "
                 "y = NegativeLogLikelihoodLoss(x, t, w, ignore_index=1, reduction='none')") },
  { HR_COMPOSITE ("SoftmaxCrossEntropyLoss", 2, cross_entropy_expand),
    HR_EXAMPLES ("x: f32[5, 3]; t: i64[5]; y = SoftmaxCrossEntropyLoss(x, t)") },
  { NULL },
};
