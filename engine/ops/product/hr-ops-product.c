/* Matrix products. */
#include "engine/ops/hr-composite.h"

static gboolean
fail_inner (gint64 a, gint64 b, GError **error)
{
  return hr_fail (error, HR_ERROR_INVALID, _ ("the inner sizes %lld and %lld differ"),
                  (long long) a, (long long) b);
}

static gboolean
matmul_infer (HrInfer *infer, GError **error)
{
  const HrShape *a = &hr_infer_input (infer, 0)->shape;
  const HrShape *b = &hr_infer_input (infer, 1)->shape;
  HrShape shape = *a;
  HrShape other = *b;

  if (!hr_infer_check_rank (infer, 0, 1, HR_MAX_RANK, error) ||
      !hr_infer_check_rank (infer, 1, 1, HR_MAX_RANK, error) ||
      !hr_infer_check_types (infer, 1, 2, error))
    return FALSE;
  shape.rank = MAX (a->rank - 2, 0);
  other.rank = MAX (b->rank - 2, 0);
  if (a->dims[a->rank - 1] != b->dims[other.rank])
    return fail_inner (a->dims[a->rank - 1], b->dims[other.rank], error);
  if (!hr_broadcast_shapes (&shape, &other, error))
    return FALSE;
  if (a->rank > 1)
    shape.dims[shape.rank++] = a->dims[a->rank - 2];
  if (b->rank > 1)
    shape.dims[shape.rank++] = b->dims[b->rank - 1];
  return hr_infer_set_output (infer, 0, hr_infer_input (infer, 0)->dtype, &shape);
}

static void
matmul_axes (HrRuleBuilder *rule)
{
  const HrShape *out = hr_rule_output_shape (rule, 0);
  const HrShape *in[] = { hr_rule_input_shape (rule, 0), hr_rule_input_shape (rule, 1) };
  int n_batch = MAX (MAX (in[0]->rank, in[1]->rank) - 2, 0);
  int inner;

  hr_rule_add_outputs (rule, 0, NULL);
  inner = hr_rule_add_reduced (rule, HR_COMBINE_SUM, NULL);
  rule->rule->linear = TRUE;
  for (guint i = 0; i < 2; i++)
    {
      int rank = in[i]->rank;
      int outer = i == 0 ? n_batch : out->rank - 1;

      for (int axis = 0; axis < rank - 2; axis++)
        if (in[i]->dims[axis] == out->dims[n_batch - (rank - 2) + axis])
          hr_rule_set_input (rule, i, axis, n_batch - (rank - 2) + axis);
      hr_rule_set_input (rule, i, i == 0 ? rank - 1 : MAX (rank - 2, 0), inner);
      if (rank == 1)
        continue;
      hr_rule_set_input (rule, i, i == 0 ? rank - 2 : rank - 1, outer);
      rule->rule->factors[outer].name = i == 0 ? N_ ("rows") : N_ ("columns");
    }
}

static double
count_products (const HrGraph *graph, const HrNode *node, int inner_axis)
{
  return 2 * (double) hr_shape_get_count (&hr_node_get_output (graph, node, 0)->shape) *
         (double) hr_node_get_input (graph, node, 0)->shape.dims[inner_axis];
}

double
hr_matmul_flops (const HrGraph *graph, const HrNode *node)
{
  return count_products (graph, node, hr_node_get_input (graph, node, 0)->shape.rank - 1);
}

static void
matmul_lower (HrLowering *lowering)
{
  hr_lowering_multiply (lowering, &lowering->in[0], &lowering->in[1], NULL, lowering->out, 1, 1);
}

/* The axis of input @index that is summed over. */
static int
gemm_inner_axis (const HrNode *node, guint index)
{
  return index == 0 ? hr_node_get_int (node, "transA", 0) == 0
                    : hr_node_get_int (node, "transB", 0) != 0;
}

/* From opset 29, the first operand may have any rank. */
static gboolean
gemm_expand (HrExpansion *x, GError **error)
{
  guint a = hr_expansion_input (x, 0);
  guint b = hr_expansion_input (x, 1);
  guint addend = hr_expansion_input (x, 2);
  int rank = hr_expansion_rank (x, a);
  double alpha = hr_node_get_float (x->node, "alpha", 1);
  double beta = hr_node_get_float (x->node, "beta", 1);
  guint result;

  if (rank == 2 || x->node->opset < 29)
    return hr_expansion_keep (x);
  if (rank > 2 && gemm_inner_axis (x->node, 0) == 0)
    a = hr_emit_move_axis (x, a, rank - 2, rank - 1);
  result = hr_emit_scaled_product (
      x, a, gemm_inner_axis (x->node, 1) == 1 ? hr_emit_transpose (x, b, 1, 0) : b, alpha);
  if (addend != HR_NONE && beta != 0)
    result = hr_emit (x, "Add", result, beta != 1 ? hr_emit_by (x, "Mul", addend, beta) : addend);
  return hr_expansion_set_output (x, 0, result);
}

static gboolean
gemm_infer (HrInfer *infer, GError **error)
{
  const gint64 *a = hr_infer_input (infer, 0)->shape.dims;
  const gint64 *b = hr_infer_input (infer, 1)->shape.dims;
  const HrTensor *addend = hr_infer_input (infer, 2);
  int a_inner = gemm_inner_axis (infer->node, 0);
  int b_inner = gemm_inner_axis (infer->node, 1);
  const HrShape shape = { 2, { a[!a_inner], b[!b_inner] } };

  if (!hr_infer_check_rank (infer, 0, 2, 2, error) ||
      !hr_infer_check_rank (infer, 1, 2, 2, error) || !hr_infer_check_types (infer, 1, 3, error))
    return FALSE;
  if (hr_node_get_float (infer->node, "beta", 1) == 0)
    hr_infer_skip_input (infer, 2);
  if (a[a_inner] != b[b_inner])
    return fail_inner (a[a_inner], b[b_inner], error);
  return (addend == NULL || hr_check_broadcast (&addend->shape, &shape, error)) &&
         hr_infer_set_output (infer, 0, hr_infer_input (infer, 0)->dtype, &shape);
}

static void
gemm_axes (HrRuleBuilder *rule)
{
  int inner;

  hr_rule_add_outputs (rule, 0, NULL);
  hr_rule_follow_output (rule, 2);
  inner = hr_rule_add_reduced (rule, HR_COMBINE_SUM, NULL);
  for (guint i = 0; i < 2; i++)
    {
      hr_rule_set_input (rule, i, gemm_inner_axis (rule->node, i), inner);
      hr_rule_set_input (rule, i, !gemm_inner_axis (rule->node, i), (int) i);
      rule->rule->factors[i].name = i == 0 ? N_ ("rows") : N_ ("columns");
    }
  rule->rule->linear = TRUE;
  rule->rule->addends = 1U << 2;
}

static double
gemm_flops (const HrGraph *graph, const HrNode *node)
{
  return count_products (graph, node, gemm_inner_axis (node, 0));
}

static void
gemm_lower (HrLowering *lowering)
{
  HrView a = lowering->in[0];
  HrView b = lowering->in[1];

  if (gemm_inner_axis (lowering->node, 0) == 0)
    hr_view_transpose (&a);
  if (gemm_inner_axis (lowering->node, 1) == 1)
    hr_view_transpose (&b);
  hr_lowering_multiply (lowering, &a, &b, hr_lowering_input (lowering, 2), lowering->out,
                        hr_node_get_float (lowering->node, "alpha", 1),
                        hr_node_get_float (lowering->node, "beta", 1));
}

static guint
swap_last (HrExpansion *x, guint value)
{
  int rank = hr_expansion_shape (x, value)->rank;

  return hr_emit_swap (x, value, rank - 2, rank - 1);
}

static guint
as_rows (HrExpansion *x, guint value)
{
  const HrShape *shape = hr_expansion_shape (x, value);

  return hr_emit_reshape (
      x, value,
      HR_SHAPE (hr_shape_get_product (shape, 0, shape->rank - 1), hr_expansion_dim (x, value, -1)));
}

static guint
matmul_gradient (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  guint g = self->gradients[0], other = self->node->inputs[!input], result;
  gboolean is_row = hr_gradient_shape (self, self->node->inputs[0])->rank == 1;
  int b_rank = hr_gradient_shape (self, self->node->inputs[1])->rank;

  if (b_rank == 1)
    g = hr_emit_unsqueeze (x, g, -1);
  if (is_row)
    g = hr_emit_unsqueeze (x, g, -2);
  if (input == 0)
    return hr_emit (x, "MatMul", g,
                    b_rank == 1 ? hr_emit_unsqueeze (x, other, 0) : swap_last (x, other));
  if (b_rank > 2)
    return hr_emit (x, "MatMul", is_row ? hr_emit_unsqueeze (x, other, 1) : swap_last (x, other),
                    g);
  /* One product over every row, and not one for each of a batch. */
  other = as_rows (x, other);
  result = hr_emit_with (x, "Gemm", HR_ATTRS (HR_INT ("transA", 1)), other, as_rows (x, g));
  return hr_emit_reshape (x, result, hr_gradient_shape (self, self->node->inputs[1]));
}

static guint
gemm_gradient (HrGradient *self, guint input)
{
  const HrNode *node = self->node;
  gboolean turned[] = { hr_node_get_int (node, "transA", 0) != 0,
                        hr_node_get_int (node, "transB", 0) != 0 };
  double beta = hr_node_get_float (node, "beta", 1);
  guint g = self->gradients[0], other;
  gboolean g_first;

  if (input == 2)
    {
      g = hr_emit_fit (self->x, g, hr_gradient_shape (self, node->inputs[2]));
      return beta == 1 ? g : hr_emit (self->x, "Mul", g, hr_emit_like (self->x, g, beta));
    }
  other = node->inputs[!input];
  g_first = turned[input] == (gboolean) input;
  return hr_emit_with (
      self->x, "Gemm",
      HR_ATTRS (HR_FLOAT ("alpha", hr_node_get_float (node, "alpha", 1)),
                HR_INT (g_first ? "transA" : "transB", turned[input]),
                HR_INT (g_first ? "transB" : "transA", turned[!input] == turned[input])),
      g_first ? g : other, g_first ? other : g);
}

#define PRODUCT(op_name, prefix)                                                                   \
  .name = (op_name), .op_class = HR_OP_CLASS_PRODUCT, .layout = HR_LAYOUT_ROWS,                    \
  .flags = HR_OP_ONE_PRODUCT, .min_inputs = 2, .infer = prefix##_infer, .axes = prefix##_axes,     \
  .lower = prefix##_lower

const HrOpDef hr_ops_product[] = {
  { PRODUCT ("MatMul", matmul), .flops = hr_matmul_flops,
    HR_GRADIENT ("dxi = own", matmul_gradient), .torch = "$0 @ $1",
    HR_EXAMPLES (
        "a: f32[2, 1, 4, 5]; b: f32[3, 5, 6]; e = Exp(a); y = MatMul(e, b)",
        "a: f32[5]; b: f32[3, 5, 4]; c: weight f32[4]; y = MatMul(a, b); z = MatMul(b, c)") },
  { PRODUCT ("Gemm", gemm), .expand = gemm_expand, .flops = gemm_flops,
    HR_GRADIENT ("dxi = own", gemm_gradient),
    HR_EXAMPLES ("a: f32[5, 4]; b: weight f32[3, 5]; c: weight f32[3]; e = Exp(a); y = "
                 "Gemm(e, b, c, transA=1, transB=1, alpha=0.5, beta=2.0)") },
  { NULL },
};
