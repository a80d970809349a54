/* Composite ops of models that work along a series of positions. */
#include "engine/ops/hr-composite.h"

static guint
emit_expand_like (HrExpansion *x, guint value, guint like)
{
  HrExtents shape = hr_expansion_extents (x, like);

  return hr_emit_expand_to (x, value, &shape);
}

static gboolean
reverse_expand (HrExpansion *x, GError **error)
{
  guint input = hr_expansion_input (x, 0);
  int rank = hr_expansion_rank (x, input);
  int time = hr_node_get_int (x->node, "time_axis", 0) != 0;
  guint steps =
      hr_emit_along (x, hr_emit_range_to (x, hr_expansion_size (x, input, time)), time, rank);
  guint last = hr_emit_by (x, "Sub", hr_emit_along (x, hr_expansion_input (x, 1), !time, rank), 1);
  guint within = hr_emit (x, "LessOrEqual", steps, last);
  guint from = hr_emit (x, "Where", within, hr_emit (x, "Sub", last, steps), steps);

  return hr_expansion_set_output (
      x, 0, hr_emit_on_axis (x, "GatherElements", time, input, emit_expand_like (x, from, input)));
}

static gboolean
cache_update_expand (HrExpansion *x, GError **error)
{
  static const char *const modes[] = { "linear", "circular", NULL };
  guint cache = hr_expansion_input (x, 0);
  guint update = hr_expansion_input (x, 1);
  int rank = hr_expansion_rank (x, cache);
  int axis, circular;
  guint at;

  if (!hr_resolve_axis (hr_node_get_int (x->node, "axis", -2), rank, &axis, error) ||
      !hr_node_get_choice (x->node, "mode", modes, &circular, error))
    return FALSE;
  at = hr_emit_along (x, hr_emit_range_to (x, hr_expansion_size (x, update, axis)), axis, rank);
  at = hr_emit_optional (x, "Add", at, hr_emit_along (x, hr_expansion_input (x, 2), 0, rank));
  if (circular)
    at = hr_emit_by_size (x, "Mod", at, hr_expansion_size (x, cache, axis));
  return hr_expansion_set_output (x, 0,
                                  hr_emit_on_axis (x, "ScatterElements", axis, cache,
                                                   emit_expand_like (x, at, update), update));
}

static gboolean
causal_conv_expand (HrExpansion *x, GError **error)
{
  static const char *const activations[] = { "none", "silu", "swish", NULL };
  guint input = hr_expansion_input (x, 0);
  guint weights = hr_expansion_input (x, 1);
  guint past = hr_expansion_input (x, 3);
  const HrSize *length = hr_expansion_size (x, input, 2);
  gint64 dilation, history;
  guint joined, result;
  int activation;

  if (!hr_composite_check_rank (x, 0, 3, 3, error) ||
      !hr_composite_get_count (x, "dilation", 1, &dilation, error) ||
      !hr_node_get_choice (x->node, "activation", activations, &activation, error))
    return FALSE;
  history = (hr_expansion_dim (x, weights, 2) - 1) * dilation;
  joined = past != HR_NONE ? hr_emit_concat (x, 2, HR_ARRAY (guint, past, input), 2)
                           : hr_emit (x, "Pad", input, HR_LIST (x, 0, 0, history, 0, 0, 0));
  /* A convolution refuses an input that is shorter than its kernel. */
  result = hr_expansion_fix (x, hr_size_equals (length, 0))
               ? input
               : hr_emit_with (x, "Conv",
                               HR_ATTRS (HR_INT ("group", hr_expansion_dim (x, input, 1)),
                                         HR_INTS ("dilations", dilation)),
                               joined, weights, hr_expansion_input (x, 2));
  hr_expansion_set_output (x, 0, activation != 0 ? hr_emit (x, "Swish", result) : result);
  return hr_expansion_set_output (
      x, 1, hr_emit_slice_at (x, joined, 2, length, hr_size_plus (length, history)));
}

/* Each pass doubles how many factors every position holds. */
static gboolean
running_product_expand (HrExpansion *x, GError **error)
{
  guint value = hr_expansion_input (x, 0);
  gboolean reverse = hr_node_get_int (x->node, "reverse", 0) != 0;
  gint64 given = 0;
  const HrSize *size;
  int axis;

  if (!hr_expansion_get_int (x, hr_expansion_input (x, 1), &given, error) ||
      !hr_resolve_axis (given, hr_expansion_rank (x, value), &axis, error))
    return FALSE;
  size = hr_expansion_size (x, value, axis);
  /* A pass too many changes nothing, so an export has enough for any size. */
  for (gint64 span = hr_node_get_int (x->node, "exclusive", 0) == 0; span < size->high;
       span = MAX (2 * span, 1))
    {
      const HrSize *shift =
          hr_size_times (hr_size_apply_number (HR_SIZE_MIN, size, MAX (span, 1)), reverse ? -1 : 1);
      guint pads = HR_SIZES (x, shift, hr_size_times (shift, -1));
      guint one = hr_emit_like (x, value, 1);
      guint shifted = hr_emit (x, "Pad", value, pads, one, HR_LIST (x, axis));

      value = span == 0 ? shifted : hr_emit (x, "Mul", value, shifted);
    }
  return hr_expansion_set_output (x, 0, value);
}

/* Its data is the gate's activation. */
static gboolean
gated_expand (HrExpansion *x, GError **error)
{
  guint gate = hr_expansion_input (x, 0);
  HrDtype dtype = hr_expansion_dtype (x, gate);
  guint active = hr_emit_as (x, (const char *) x->node->def->data, gate);

  return hr_expansion_set_output (
      x, 0, hr_emit (x, "Mul", active, hr_emit_cast (x, hr_expansion_input (x, 1), dtype)));
}

/* (directions, inputs, gates) of codes, to (directions, gates, inputs) of numbers. */
static guint
dequantise_gates (HrExpansion *x, guint index, guint scale_index)
{
  guint codes = hr_emit_cast (x, hr_expansion_input (x, index), HR_F32);
  guint by_direction = HR_LIST (x, 0, 1, -1);
  guint zero = hr_emit_cast (
      x, hr_emit (x, "Reshape", hr_expansion_input (x, scale_index + 1), by_direction), HR_F32);
  guint scale = hr_emit (x, "Reshape", hr_expansion_input (x, scale_index), by_direction);

  return hr_emit_transpose (x, hr_emit (x, "Mul", hr_emit (x, "Sub", codes, zero), scale), 0, 2, 1);
}

static gboolean
quantised_lstm_expand (HrExpansion *x, GError **error)
{
  g_autoptr (GArray) attrs = g_array_new (TRUE, TRUE, sizeof (HrAttr));
  const HrAttr rounds = HR_INT (HR_ROUNDED_STATE, 1);
  guint inputs[8], coded[3], outputs[3];

  for (guint i = 0; i < G_N_ELEMENTS (inputs); i++)
    inputs[i] = hr_expansion_input (x, i);
  hr_emit_many (x, "DynamicQuantizeLinear", NULL, coded, 3, inputs[0]);
  inputs[0] = hr_emit (x, "DequantizeLinear", coded[0], coded[1], coded[2]);
  inputs[1] = dequantise_gates (x, 1, 8);
  inputs[2] = dequantise_gates (x, 2, 10);
  g_array_append_vals (attrs, x->node->attrs, x->node->n_attrs);
  g_array_append_val (attrs, rounds);
  hr_expansion_add (x, "LSTM", (const HrAttr *) attrs->data, inputs, G_N_ELEMENTS (inputs), outputs,
                    3);
  for (guint i = 0; i < 3; i++)
    hr_expansion_set_output (x, i, outputs[i]);
  return TRUE;
}

const HrOpDef hr_ops_series[] = {
  { HR_COMPOSITE ("ReverseSequence", 2, reverse_expand) },
  { HR_COMPOSITE ("TensorScatter", 2, cache_update_expand) },
  { HR_COMPOSITE ("CausalConvWithState", 2, causal_conv_expand) },
  { HR_COMPOSITE ("CumProd", 2, running_product_expand) },
  { HR_COMPOSITE ("GeGLU", 2, gated_expand), .data = "Gelu" },
  { HR_COMPOSITE ("SwiGLU", 2, gated_expand), .data = "Swish" },
  { HR_RUNTIME_COMPOSITE ("DynamicQuantizeLSTM", 3, quantised_lstm_expand) },
  { NULL },
};
