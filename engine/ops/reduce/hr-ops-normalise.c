/* Softmax and the normalisations. */
#include "engine/ops/hr-composite.h"

/* The params of all but BatchNormalization are the mask of the normalised axes. */
static guint32
get_axes (const HrNode *node)
{
  return *(const guint32 *) node->params;
}

static gboolean
keep_shape (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);

  return hr_infer_check_float (infer, 0, error) &&
         hr_infer_set_output (infer, 0, input->dtype, &input->shape);
}

/* Before opset 13, every later axis is normalised together with the named one. */
static gboolean
get_softmax_axes (const HrNode *node, int rank, int *first, int *end, GError **error)
{
  if (!hr_resolve_axis (hr_node_get_int (node, "axis", node->opset >= 13 || rank == 1 ? -1 : 1),
                        rank, first, error))
    return FALSE;
  *end = node->opset >= 13 ? *first + 1 : rank;
  return TRUE;
}

static gboolean
softmax_infer (HrInfer *infer, GError **error)
{
  int first, end;

  if (!get_softmax_axes (infer->node, hr_infer_input (infer, 0)->shape.rank, &first, &end, error))
    return FALSE;
  *hr_infer_new_params (infer, guint32) = hr_axis_range (first, end);
  return keep_shape (infer, error);
}

static void
normalise_axes (HrRuleBuilder *rule)
{
  hr_rule_broadcast (rule, get_axes (rule->node),
                     N_ ("%s normalises over the whole of this axis."));
}

static void
softmax_axes (HrRuleBuilder *rule)
{
  guint32 axes = get_axes (rule->node);

  normalise_axes (rule);
  if ((axes & (axes - 1)) == 0)
    rule->rule->factors[g_bit_nth_lsf (axes, -1)].combiner = HR_COMBINE_SOFTMAX;
}

/* An op with HrOpDef.data gives the logarithm. */
static void
softmax_lower (HrLowering *lowering)
{
  HrKernel kernel = { HR_KERNEL (HR_KERNEL_SOFTMAX, lowering->in[0], lowering->out[0]),
                      .softmax = { get_axes (lowering->node), lowering->node->def->data != NULL } };

  for (; lowering->statistics != NULL && kernel.n_outputs < 3; kernel.n_outputs++)
    kernel.out[kernel.n_outputs] = lowering->statistics[kernel.n_outputs - 1];
  hr_lowering_emit (lowering, &kernel);
}

static gboolean
hardmax_expand (HrExpansion *x, GError **error)
{
  guint input = hr_expansion_input (x, 0);
  HrExtents shape = hr_expansion_extents (x, input);
  const HrSize *size;
  gboolean has_form;
  int first, end;
  guint best, hot;

  if (!get_softmax_axes (x->node, shape.rank, &first, &end, error))
    return FALSE;
  size = hr_expansion_product (x, input, first, end);
  has_form = shape.rank == 3 && first == 1 && end == 2;
  if (!has_form)
    input = hr_emit_reshape_to (x, input,
                                HR_EXTENTS (hr_expansion_product (x, input, 0, first), size,
                                            hr_expansion_product (x, input, end, shape.rank)));
  best = hr_emit_on_axis (x, "ArgMax", 1, input);
  hot = hr_emit (x, "Equal", best, hr_emit_unsqueeze (x, hr_emit_range_to (x, size), 1));
  hot = hr_emit_cast (x, hot, hr_expansion_dtype (x, input));
  return hr_expansion_set_output (x, 0, has_form ? hot : hr_emit_reshape_to (x, hot, &shape));
}

/* About five for each element: a maximum or a mean, a sum, and the result. */
static double
normalise_flops (const HrGraph *graph, const HrNode *node)
{
  return 5 * (double) hr_shape_get_count (&hr_node_get_output (graph, node, 0)->shape);
}

static gboolean
layer_infer (HrInfer *infer, GError **error)
{
  const HrShape *in = &hr_infer_input (infer, 0)->shape;
  HrShape statistics = *in;
  HrDtype stash = HR_F32;
  int axis;

  if (!hr_resolve_axis (hr_node_get_int (infer->node, "axis", -1), in->rank, &axis, error) ||
      !hr_node_get_dtype (infer->node, "stash_type", HR_F32, &stash, error))
    return FALSE;
  for (guint i = 1; i <= 2; i++)
    if (hr_infer_input (infer, i) != NULL &&
        !hr_check_broadcast (&hr_infer_input (infer, i)->shape, in, error))
      return FALSE;
  *hr_infer_new_params (infer, guint32) = hr_axis_range (axis, in->rank);
  for (int i = axis; i < in->rank; i++)
    statistics.dims[i] = 1;
  hr_infer_set_output (infer, 1, stash, &statistics);
  hr_infer_set_output (infer, 2, stash, &statistics);
  return keep_shape (infer, error);
}

/* It shares LayerNormalization's rules, but its result has the scale's type. */
static gboolean
rms_expand (HrExpansion *x, GError **error)
{
  guint input = hr_expansion_input (x, 0);
  guint scale = hr_expansion_input (x, 1);
  HrDtype dtype = hr_expansion_dtype (x, input);
  guint result;

  if (x->node->n_inputs == 2 && x->node->n_outputs == 1 && hr_expansion_dtype (x, scale) == dtype)
    return hr_expansion_keep (x);
  result = hr_emit_as (x, "RMSNormalization", input, hr_emit_cast (x, scale, dtype));
  return hr_expansion_set_output (x, 0, hr_emit_cast (x, result, hr_expansion_dtype (x, scale)));
}

static gboolean
check_channels (HrInfer *infer, guint end, GError **error)
{
  if (!hr_infer_check_rank (infer, 0, 2, HR_MAX_RANK, error))
    return FALSE;
  for (guint i = 1; i < end; i++)
    if (!hr_shape_equal (&hr_infer_input (infer, i)->shape,
                         HR_SHAPE (hr_infer_input (infer, 0)->shape.dims[1])))
      return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must have a value for each channel"),
                      hr_infer_input (infer, i)->name);
  return keep_shape (infer, error);
}

static gboolean
instance_infer (HrInfer *infer, GError **error)
{
  *hr_infer_new_params (infer, guint32) = hr_axis_range (2, hr_infer_input (infer, 0)->shape.rank);
  return check_channels (infer, 3, error);
}

static void
channel_axes (HrRuleBuilder *rule)
{
  int rank = hr_rule_output_shape (rule, 0)->rank;

  hr_rule_add_outputs (rule, rule->node->params != NULL ? get_axes (rule->node) : 0,
                       N_ ("%s normalises over the whole of this axis."));
  hr_rule_follow_output (rule, 0);
  for (int i = 0; i < rank; i++)
    rule->rule->factors[i].name = hr_image_axis_name (rank, i);
  for (guint i = 1; i < rule->node->n_inputs; i++)
    hr_rule_set_input (rule, i, 0, 1);
}

/* An op with HrOpDef.data takes the mean as 0. */
static void
normalise_lower (HrLowering *lowering)
{
  gboolean by_channel = lowering->node->def->axes == channel_axes;
  const HrView *in = &lowering->in[0];
  HrKernel kernel = { HR_KERNEL (HR_KERNEL_NORMALISE, *in, lowering->out[0]),
                      .normalise = { get_axes (lowering->node),
                                     hr_node_get_float (lowering->node, "epsilon", 1e-5F),
                                     lowering->node->def->data != NULL } };

  kernel.n_inputs = kernel.n_outputs = 3;
  for (guint i = 1; i <= 2; i++)
    {
      if (hr_lowering_output (lowering, i) != NULL)
        kernel.out[i] = lowering->out[i];
      if (hr_lowering_input (lowering, i) == NULL)
        continue;
      kernel.in[i] =
          by_channel ? hr_view_along (&lowering->in[i], 1, in->shape.rank) : lowering->in[i];
      hr_view_broadcast (&kernel.in[i], &in->shape);
    }
  hr_lowering_emit (lowering, &kernel);
}

/* In training, the statistics are the batch's own. */
static gboolean
batch_expand (HrExpansion *x, GError **error)
{
  double momentum = hr_node_get_float (x->node, "momentum", 0.9F);
  gint64 axes[HR_MAX_RANK] = { 0 };
  guint n_axes = 1;
  guint list, centred, inputs[5], statistics[2], outputs[3];

  if (hr_node_get_int (x->node, "training_mode", 0) == 0 && !hr_expansion_has_output (x, 1))
    return hr_expansion_keep (x);
  for (guint i = 0; i < G_N_ELEMENTS (inputs); i++)
    inputs[i] = hr_emit_widen (x, hr_expansion_input (x, i));
  for (int i = 2; i < hr_expansion_rank (x, inputs[0]); i++)
    axes[n_axes++] = i;
  list = hr_emit_list (x, axes, n_axes);
  statistics[0] = hr_emit (x, "ReduceMean", inputs[0], list);
  centred = hr_emit (x, "Sub", inputs[0], statistics[0]);
  statistics[1] = hr_emit (x, "ReduceMean", hr_emit (x, "Mul", centred, centred), list);
  for (guint i = 0; i < 2; i++)
    {
      guint old = inputs[3 + i];
      guint faded = hr_emit_by (x, "Mul", old, momentum);

      statistics[i] = hr_emit_cast (x, hr_emit_reshape (x, statistics[i], HR_SHAPE (-1)),
                                    hr_expansion_dtype (x, old));
      outputs[1 + i] =
          hr_emit (x, "Add", faded, hr_emit_by (x, "Mul", statistics[i], 1 - momentum));
    }
  outputs[0] =
      hr_emit_with (x, "BatchNormalization",
                    HR_ATTRS (HR_FLOAT ("epsilon", hr_node_get_float (x->node, "epsilon", 1e-5F))),
                    inputs[0], inputs[1], inputs[2], statistics[0], statistics[1]);
  for (guint i = 1; i <= 2; i++)
    hr_expansion_set_output (
        x, i, hr_emit_cast (x, outputs[i], hr_expansion_dtype (x, hr_expansion_input (x, 2 + i))));
  return hr_composite_set_narrowed (x, outputs[0]);
}

static gboolean
batch_infer (HrInfer *infer, GError **error)
{
  if (hr_node_get_int (infer->node, "spatial", 1) == 0)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("its statistics are not by channel"));
  return check_channels (infer, 5, error);
}

static void
batch_lower (HrLowering *lowering)
{
  const HrView *in = lowering->in;
  int rank = in[0].shape.rank;
  HrDtype dtype = in[0].dtype == HR_F64 ? HR_F64 : HR_F32;
  HrView gain = hr_lowering_take_scratch (lowering, dtype, &in[1].shape);
  const HrView steps[] = { hr_view_along (&in[3], 1, rank), hr_view_along (&gain, 1, rank),
                           hr_view_along (&in[2], 1, rank) };
  const HrMapOp ops[] = { HR_MAP_SUB, HR_MAP_MUL, HR_MAP_ADD };
  HrKernel k = hr_expr_start (&gain);
  HrTerm value = hr_expr_with (&k, HR_MAP_ADD, hr_expr_input (&k, &in[4], dtype),
                               hr_node_get_float (lowering->node, "epsilon", 1e-5F));

  value = hr_expr_unary (&k, HR_MAP_SQRT, value);
  hr_expr_binary (&k, HR_MAP_DIV, hr_expr_input (&k, &in[1], dtype), value);
  hr_lowering_emit (lowering, &k);

  k = hr_expr_start (&lowering->out[0]);
  value = hr_expr_input (&k, &in[0], dtype);
  for (guint i = 0; i < G_N_ELEMENTS (steps); i++)
    value = hr_expr_binary (&k, ops[i], value, hr_expr_input (&k, &steps[i], dtype));
  hr_lowering_emit (lowering, &k);
}

#define NORMALISE(op_name, kind, inputs, infer_rule, axis_rule, lower_rule)                        \
  .name = (op_name), .op_class = (kind), .layout = HR_LAYOUT_LIKE_INPUT, .min_inputs = (inputs),   \
  .flags = HR_OP_IN_PLACE_FIRST | ((kind) != HR_OP_CLASS_SOFTMAX ? HR_OP_CHEAP : 0),               \
  .infer = (infer_rule), .axes = (axis_rule), .lower = (lower_rule)

/* The gradients are written so that every large step can be in place. Of n, a tensor divided by its
 * root mean square 1 / r, where h is n's gradient. */
#define NORMALISED "r = 1 / Sqrt(mean(c * c) + $epsilon(0.00001)); n = c * r; "
#define CENTRED "c = x0 - mean(x0); " NORMALISED

const HrOpDef hr_ops_normalise[] = {
  { NORMALISE ("Softmax", HR_OP_CLASS_SOFTMAX, 1, softmax_infer, softmax_axes, softmax_lower),
    .flops = normalise_flops,
    HR_GRADIENT ("t = g * y; dx0 = t - y * sum(t)",
                 .guarded =
                     &(const HrGradientRule){
                         "p = Where(IsNaN(y), 0, y); t = g * p; dx0 = t - p * sum(t)" }),
    .torch = "{one_axis}$0.softmax({axis=-1})",
    HR_EXAMPLES ("x: f32[2, 4, 7]; v: f32[2, 7, 3]; p = Softmax(x); y = MatMul(p, v)",
                 "x: f32[3, 4, 5]; y = Softmax(x, axis=1)",
                 "opset 11; x: f32[3, 4, 5]; y = Softmax(x, axis=1)") },
  { NORMALISE ("LogSoftmax", HR_OP_CLASS_SOFTMAX, 1, softmax_infer, normalise_axes, softmax_lower),
    .data = "log", .flops = normalise_flops, HR_GRADIENT ("dx0 = g - Exp(y) * sum(g)"),
    HR_EXAMPLES ("x: f32[3, 4, 5]; y = LogSoftmax(x, axis=1)") },
  { HR_COMPOSITE ("Hardmax", 1, hardmax_expand) },
  { NORMALISE ("LayerNormalization", HR_OP_CLASS_NORMALISE, 1, layer_infer, normalise_axes,
               normalise_lower),
    .flops = normalise_flops,
    HR_GRADIENT (CENTRED
                 "h = g * x1; dx0 = (h - mean(h) - n * mean(h * n)) * r; dx1 = g * n; dx2 = g",
                 .flags = HR_RULE_WIDE),
    HR_EXAMPLES ("x: f32[3, 4, 5]; s: weight f32[5]; b: weight f32[5]; y, m, d = "
                 "LayerNormalization(x, s, b)") },
  { NORMALISE ("RMSNormalization", HR_OP_CLASS_NORMALISE, 2, layer_infer, normalise_axes,
               normalise_lower),
    .expand = rms_expand, .flops = normalise_flops, .data = "rms",
    HR_GRADIENT ("c = x0; " NORMALISED
                 "h = real(g * real(x1)); dx0 = (h - n * mean(h * n)) * r; dx1 = g * n",
                 .flags = HR_RULE_WIDE),
    HR_EXAMPLES ("opset 23; x: f32[3, 4, 5]; s: weight f32[5]; y = RMSNormalization(x, s)") },
  { NORMALISE ("InstanceNormalization", HR_OP_CLASS_NORMALISE, 3, instance_infer, channel_axes,
               normalise_lower),
    .flops = normalise_flops,
    HR_GRADIENT (CENTRED "dx0 = (g - mean(g) - n * mean(g * n)) * (r * real(channel(x1))); "
                         "dx1 = by_channel(g * n); dx2 = by_channel(g)",
                 .flags = HR_RULE_WIDE),
    HR_EXAMPLES ("x: f32[2, 3, 4, 5]; s: weight f32[3]; b: weight f32[3]; y = "
                 "InstanceNormalization(x, s, b)") },
  { NORMALISE ("BatchNormalization", HR_OP_CLASS_MAP, 5, batch_infer, channel_axes, batch_lower),
    .expand = batch_expand,
    HR_GRADIENT ("r = 1 / Sqrt(real(x4) + $epsilon(0.00001)); k = r * real(x1); "
                 "s = by_channel(g * (x0 - channel(real(x3)))); dx0 = g * channel(k); dx1 = s * r; "
                 "dx2 = by_channel(g); dx3 = -by_channel(g) * k; dx4 = s * k * r * r * -0.5",
                 .flags = HR_RULE_STATISTICS | HR_RULE_WIDE),
    HR_NEEDS ([1] = HR_NEED_SCALE, HR_NEED_OFFSET, HR_NEED_OFFSET, HR_NEED_POSITIVE),
    HR_EXAMPLES ("x: f32[2, 3, 4, 5]; s: weight f32[3]; b: weight f32[3]; v = Exp(s); "
                 "y = BatchNormalization(x, s, b, b, v)") },
  { NULL },
};
