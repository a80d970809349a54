/* Ops that combine, rank or accumulate along axes. */
#include "engine/ops/hr-composite.h"

typedef struct
{
  HrReduceOp op;
  HrCombiner combiner;
  HrMapOp finish; /* of the result; HR_MAP_INPUT for none */
} Reduction;

typedef struct
{
  guint32 axes;
  gboolean keeps; /* the reduced axes, with size 1 */
} Reduced;

static gboolean
set_reduced (HrInfer *infer, guint32 axes, HrDtype dtype)
{
  const HrShape *in = &hr_infer_input (infer, 0)->shape;
  Reduced *reduced = hr_infer_new_params (infer, Reduced);
  HrShape shape = { 0 };

  *reduced = (Reduced){ axes, hr_node_get_int (infer->node, "keepdims", 1) != 0 };
  for (int i = 0; i < in->rank; i++)
    if (!(axes >> i & 1) || reduced->keeps)
      shape.dims[shape.rank++] = axes >> i & 1 ? 1 : in->dims[i];
  return hr_infer_set_output (infer, 0, dtype, &shape);
}

static gboolean
reduce_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  HrInts axes;
  guint32 mask;

  if (!hr_infer_get_ints (infer, 1, "axes", &axes, error) ||
      !hr_resolve_axes (&axes, input->shape.rank, NULL, &mask, error))
    return FALSE;
  if (axes.count == 0 && hr_node_get_int (infer->node, "noop_with_empty_axes", 0) == 0)
    mask = hr_axis_range (0, input->shape.rank);
  return set_reduced (infer, mask, input->dtype);
}

static gboolean
global_pool_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);

  return hr_infer_check_rank (infer, 0, 2, HR_MAX_RANK, error) &&
         set_reduced (infer, hr_axis_range (2, input->shape.rank), input->dtype);
}

static gboolean
arg_infer (HrInfer *infer, GError **error)
{
  const HrShape *in = &hr_infer_input (infer, 0)->shape;
  int axis;

  if (!hr_resolve_axis (hr_node_get_int (infer->node, "axis", 0), in->rank, &axis, error))
    return FALSE;
  if (in->dims[axis] == 0)
    return hr_fail (error, HR_ERROR_INVALID, _ ("axis %d is empty"), axis);
  return set_reduced (infer, 1U << axis, HR_I64);
}

static gboolean
reduce_elements (HrSizer *sizer, HrSizeList elements)
{
  static const HrSizeOp ops[HR_COMBINE_SOFTMAX] = { [HR_COMBINE_SUM] = HR_SIZE_ADD,
                                                    [HR_COMBINE_MAX] = HR_SIZE_MAX,
                                                    [HR_COMBINE_MIN] = HR_SIZE_MIN,
                                                    [HR_COMBINE_PRODUCT] = HR_SIZE_MULTIPLY };
  const Reduction *reduction = sizer->node->def->data;
  HrSizeList all = hr_sizer_list (sizer, NULL, 0);

  if (elements.count != 1 || all.count == 0 || ops[reduction->combiner] == HR_SIZE_NUMBER ||
      (reduction->combiner == HR_COMBINE_SUM && reduction->op != HR_REDUCE_SUM))
    return FALSE;
  elements.items[0] = all.items[0];
  for (guint i = 1; i < all.count; i++)
    elements.items[0] = hr_size_apply (ops[reduction->combiner], elements.items[0], all.items[i]);
  return TRUE;
}

static void
reduce_axes (HrRuleBuilder *rule)
{
  const Reduction *reduction = rule->node->def->data;
  const Reduced *reduced = rule->node->params;
  const HrTensor *input = hr_node_get_input (rule->graph, rule->node, 0);
  /* The means of integers are rounded, so they do not merge exactly. */
  gboolean combines = reduction->combiner != HR_COMBINE_NONE &&
                      (reduction->combiner != HR_COMBINE_MEAN || hr_dtype_is_float (input->dtype));

  rule->rule->linear = reduction->op == HR_REDUCE_SUM && combines;
  for (int i = 0, out = 0; i < input->shape.rank; i++)
    {
      const char *name = rule->node->def->infer == global_pool_infer
                             ? hr_image_axis_name (input->shape.rank, i)
                             : NULL;

      if (!(reduced->axes >> i & 1))
        {
          hr_rule_link (rule, i, out++, hr_rule_add (rule, HR_FACTOR_FREE, name));
          continue;
        }
      hr_rule_set_input (
          rule, 0, i,
          combines ? hr_rule_add_reduced (rule, reduction->combiner, name)
                   : hr_rule_add_whole (
                         rule, N_ ("%s needs the whole of this axis for each result."), name));
      out += reduced->keeps;
    }
}

static void
reduce_lower (HrLowering *lowering)
{
  const Reduction *reduction = lowering->node->def->data;
  const Reduced *reduced = lowering->node->params;
  HrKernel kernel = { HR_KERNEL (HR_KERNEL_REDUCE, lowering->in[0], lowering->out[0]),
                      .reduce = { reduction->op, reduced->axes,
                                  hr_node_get_int (lowering->node, "select_last_index", 0) != 0 } };
  HrView *out = &kernel.out[0];
  HrKernel finish;

  for (int i = 0; !reduced->keeps && i < kernel.in[0].shape.rank; i++)
    if (reduced->axes >> i & 1)
      hr_view_insert_axis (out, i, 1);
  if (reduction->finish == HR_MAP_INPUT)
    {
      hr_lowering_emit (lowering, &kernel);
      return;
    }
  finish = hr_expr_start (out);
  if (out->dtype != HR_F32 && out->dtype != HR_F64)
    {
      /* The sum may not fit a narrow type, even where its root does. */
      HrDtype wide = hr_dtype_is_float (out->dtype) ? HR_F32 : HR_F64;

      kernel.in[0] = hr_lowering_take_scratch (lowering, wide, &lowering->in[0].shape);
      hr_lowering_copy (lowering, &lowering->in[0], &kernel.in[0]);
      *out = hr_lowering_take_scratch (lowering, wide, &out->shape);
    }
  hr_expr_unary (&finish, reduction->finish, hr_expr_input (&finish, out, out->dtype));
  hr_lowering_emit (lowering, &kernel);
  hr_lowering_emit (lowering, &finish);
}

static gboolean
global_lp_pool_expand (HrExpansion *x, GError **error)
{
  guint input = hr_emit_widen (x, hr_expansion_input (x, 0));
  double p = hr_node_get_float (x->node, "p", 2);
  guint powers = hr_emit (x, "Pow", hr_emit (x, "Abs", input), hr_emit_like (x, input, p));
  guint sum = hr_emit_by_size (x, "Mul", hr_emit (x, "GlobalAveragePool", powers),
                               hr_expansion_product (x, input, 2, HR_MAX_RANK));

  return hr_composite_set_narrowed (x, hr_emit (x, "Pow", sum, hr_emit_like (x, input, 1 / p)));
}

static gboolean
cumsum_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  gint64 axis = 0;

  hr_infer_assume (infer, 0, input->dtype, &input->shape, HR_SIZE_EXACT);
  return hr_infer_get_int (infer, 1, NULL, &axis, error) &&
         hr_resolve_axis (axis, input->shape.rank, hr_infer_new_params (infer, int), error) &&
         hr_infer_set_output (infer, 0, input->dtype, &input->shape);
}

static void
cumsum_axes (HrRuleBuilder *rule)
{
  hr_rule_broadcast (rule, 1U << *(const int *) rule->node->params,
                     N_ ("%s carries a running total along this axis."));
}

static void
cumsum_lower (HrLowering *lowering)
{
  const HrNode *node = lowering->node;
  HrKernel kernel = { HR_KERNEL (HR_KERNEL_SCAN, lowering->in[0], lowering->out[0]),
                      .scan = { *(const int *) node->params,
                                hr_node_get_int (node, "exclusive", 0) != 0,
                                hr_node_get_int (node, "reverse", 0) != 0 } };

  hr_lowering_emit (lowering, &kernel);
}

static gboolean
top_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  int *axis = hr_infer_new_params (infer, int);
  HrShape shape = input->shape;
  gint64 k = -1;

  hr_infer_assume (infer, 0, input->dtype, &shape, HR_SIZE_AT_MOST);
  hr_infer_assume (infer, 1, HR_I64, &shape, HR_SIZE_AT_MOST);
  if (!hr_resolve_axis (hr_node_get_int (infer->node, "axis", -1), shape.rank, axis, error) ||
      !hr_infer_get_int (infer, 1, "k", &k, error))
    return FALSE;
  if (k < 0 || k > shape.dims[*axis])
    return hr_fail (error, HR_ERROR_INVALID, _ ("axis %d does not have %lld values"), *axis,
                    (long long) k);
  shape.dims[*axis] = k;
  hr_infer_set_output (infer, 1, HR_I64, &shape);
  return hr_infer_set_output (infer, 0, input->dtype, &shape);
}

static const HrSize *
top_size (HrSizer *sizer)
{
  if (sizer->axis != *(const int *) sizer->node->params)
    return hr_sizer_dim (sizer, 0, sizer->axis);
  return sizer->node->n_inputs > 1 ? hr_sizer_item (sizer, NULL, 1, 0) : hr_sizer_get_fixed (sizer);
}

static void
top_axes (HrRuleBuilder *rule)
{
  hr_rule_broadcast (rule, 1U << *(const int *) rule->node->params,
                     N_ ("%s ranks the whole of this axis."));
}

static void
top_lower (HrLowering *lowering)
{
  const HrView *out = &lowering->out[0];
  HrKernel kernel = { HR_KERNEL (HR_KERNEL_SORT, lowering->in[0], *out),
                      .sort = { *(const int *) lowering->node->params,
                                hr_node_get_int (lowering->node, "largest", 1) != 0 } };

  kernel.out[kernel.n_outputs++] = hr_lowering_output (lowering, 1) != NULL
                                       ? lowering->out[1]
                                       : hr_lowering_take_scratch (lowering, HR_I64, &out->shape);
  hr_lowering_emit (lowering, &kernel);
}

static guint
cumsum_gradient (HrGradient *self, guint input)
{
  return hr_emit_with (self->x, "CumSum",
                       HR_ATTRS (HR_INT ("exclusive", hr_node_get_int (self->node, "exclusive", 0)),
                                 HR_INT ("reverse", !hr_node_get_int (self->node, "reverse", 0))),
                       self->gradients[0], self->node->inputs[1]);
}

static guint
top_gradient (HrGradient *self, guint input)
{
  guint indices = self->node->n_outputs > 1 ? self->node->outputs[1] : HR_NONE;

  return hr_gradient_scatter_along (
      self, hr_gradient_read_axis (self, -1),
      indices != HR_NONE ? indices : hr_gradient_repeat (self, self->node->inputs[0], 1));
}

#define REDUCTION(op_name, infer_rule, example, ...)                                               \
  .name = (op_name), .op_class = HR_OP_CLASS_REDUCE, .min_inputs = 1, .infer = (infer_rule),       \
  .axes = reduce_axes, .elements = reduce_elements, .lower = reduce_lower,                         \
  .data = &(const Reduction){ __VA_ARGS__ }, HR_EXAMPLES (example)
#define REDUCE(name, ...)                                                                          \
  REDUCTION (name, reduce_infer,                                                                   \
             "x: f32[3, 5, 4]; e = Exp(x); y = " name "(e, [1]); z = " name                        \
             "(e, [0, -1], keepdims=0)",                                                           \
             __VA_ARGS__)
#define GLOBAL_POOL(name, ...)                                                                     \
  REDUCTION (name, global_pool_infer, "x: f32[2, 3, 5, 4]; e = Exp(x); y = " name "(e)",           \
             __VA_ARGS__)
#define ARG(name, op)                                                                              \
  REDUCTION (name, arg_infer, "x: f32[3, 5, 4]; y = " name "(x, axis=1, keepdims=0)", op)

#define MEAN "dx0 = share(spread(g))"
#define EXTREME "m = real(Equal(x0, spread(y))); dx0 = m * (spread(g) / sum(m))"

const HrOpDef hr_ops_reduce[] = {
  { REDUCE ("ReduceSum", HR_REDUCE_SUM, HR_COMBINE_SUM), HR_GRADIENT ("dx0 = spread(g)") },
  { REDUCE ("ReduceMean", HR_REDUCE_MEAN, HR_COMBINE_MEAN), HR_GRADIENT (MEAN) },
  { REDUCE ("ReduceMax", HR_REDUCE_MAX, HR_COMBINE_MAX), HR_GRADIENT (EXTREME) },
  { REDUCE ("ReduceMin", HR_REDUCE_MIN, HR_COMBINE_MIN), HR_GRADIENT (EXTREME) },
  { REDUCE ("ReduceProd", HR_REDUCE_PRODUCT, HR_COMBINE_PRODUCT),
    HR_GRADIENT ("z = Equal(x0, 0); w = Where(z, 1, x0); others = sum(real(z)) - real(z); "
                 "dx0 = Where(others > 0, 0, spread(g * same(w)) / w)",
                 .flags = HR_RULE_WIDE) },
  { REDUCE ("ReduceL1", HR_REDUCE_SUM_ABS, HR_COMBINE_SUM),
    HR_GRADIENT ("dx0 = Sign(x0) * spread(g)") },
  { REDUCE ("ReduceSumSquare", HR_REDUCE_SUM_SQUARE, HR_COMBINE_SUM),
    HR_GRADIENT ("dx0 = x0 * spread(g * 2)") },
  { REDUCE ("ReduceL2", HR_REDUCE_SUM_SQUARE, .finish = HR_MAP_SQRT),
    HR_GRADIENT ("dx0 = x0 * spread(Where(y > 0, g / y, 0))") },
  { REDUCE ("ReduceLogSum", HR_REDUCE_SUM, .finish = HR_MAP_LOG),
    HR_GRADIENT ("dx0 = spread(g / Exp(y))", .flags = HR_RULE_WIDE) },
  { REDUCE ("ReduceLogSumExp", HR_REDUCE_LOG_SUM_EXP),
    HR_GRADIENT ("dx0 = Exp(x0 - spread(y)) * spread(g)") },
  { GLOBAL_POOL ("GlobalAveragePool", HR_REDUCE_MEAN, HR_COMBINE_MEAN), HR_GRADIENT (MEAN) },
  { GLOBAL_POOL ("GlobalMaxPool", HR_REDUCE_MAX, HR_COMBINE_MAX), HR_GRADIENT (EXTREME) },
  { HR_COMPOSITE ("GlobalLpPool", 1, global_lp_pool_expand) },
  { ARG ("ArgMax", HR_REDUCE_ARG_MAX) },
  { ARG ("ArgMin", HR_REDUCE_ARG_MIN) },
  {
      .name = "CumSum",
      .chunking = HR_CHUNKED_AS_IT_IS,
      .op_class = HR_OP_CLASS_REDUCE,
      .min_inputs = 2,
      .infer = cumsum_infer,
      .axes = cumsum_axes,
      .lower = cumsum_lower,
      HR_GRADIENT ("dx0 = own", cumsum_gradient),
      HR_EXAMPLES ("x: f32[3, 5, 4]; y = CumSum(x, 1, reverse=1)"),
  },
  {
      .name = "TopK",
      .op_class = HR_OP_CLASS_REDUCE,
      .min_inputs = 1,
      .infer = top_infer,
      .axes = top_axes,
      .size = top_size,
      .size_inputs = 1 << 1,
      .lower = top_lower,
      HR_GRADIENT ("dx0 = own", top_gradient, HR_RULE_ADDS),
      HR_EXAMPLES ("x: f32[3, 5, 4]; y, i = TopK(x, [2], axis=1)"),
  },
  { NULL },
};
