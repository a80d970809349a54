/* The standard Attention and RotaryEmbedding. */
#include "engine/ops/attention/hr-attention.h"

#include "engine/binder/hr-binder.h"

#include <math.h>

enum
{
  IN_QUERY,
  IN_KEY,
  IN_VALUE,
  IN_MASK,
  IN_PAST_KEY,
  IN_PAST_VALUE,
  IN_LENGTHS,
};

static gboolean
take_heads (HrExpansion *x, guint index, const char *attr, guint *value, GError **error)
{
  gint64 heads;

  *value = hr_expansion_input (x, index);
  if (hr_expansion_rank (x, *value) == 4)
    return TRUE;
  if (!hr_composite_check_rank (x, index, 3, 4, error) ||
      !hr_composite_get_count (x, attr, 0, &heads, error))
    return FALSE;
  *value = hr_emit_split_heads (x, *value, heads);
  return TRUE;
}

/* A mask that is shorter than the keys hides the rest. */
static void
take_mask (HrExpansion *x, HrAttention *attention, guint mask)
{
  gboolean is_bool = hr_expansion_dtype (x, mask) == HR_BOOL;
  const HrSize *keys = hr_expansion_size (x, attention->key, 2);
  const HrSize *length = hr_expansion_size (x, mask, -1);
  const HrSize *none = hr_expansion_number (x, 0);
  const HrSize *is_short = hr_size_less (length, keys);

  /* Before opset 24, a last axis of 1 broadcasts. */
  if (x->node->opset < 24)
    is_short = hr_size_and (is_short, hr_size_not (hr_size_equals (length, 1)));
  /* Padding copies the mask, so a whole one is spared it, under a guard. */
  hr_expansion_name_steps (x, HR_SERIES_EXTRA, TRUE);
  if (is_short->value || hr_expansion_fix (x, is_short))
    mask = hr_emit (
        x, "Pad", mask,
        HR_SIZES (x, none, hr_size_choose (is_short, hr_size_subtract (keys, length), none)),
        hr_emit_like (x, mask, is_bool ? 0 : -INFINITY), HR_LIST (x, -1));
  hr_expansion_name_as_usual (x);
  if (is_bool)
    attention->allowed = mask;
  else
    attention->bias = mask;
}

static void
limit_keys (HrExpansion *x, HrAttention *attention)
{
  guint mask = hr_expansion_input (x, IN_MASK);
  guint past = hr_expansion_input (x, IN_PAST_KEY);
  guint lengths = hr_expansion_input (x, IN_LENGTHS);
  gint64 before = hr_node_get_int (x->node, "left_window_size", -1);
  gint64 after = hr_node_get_int (x->node, "is_causal", 0) != 0
                     ? 0
                     : hr_node_get_int (x->node, "right_window_size", -1);
  guint offset = HR_NONE;

  if (mask != HR_NONE)
    take_mask (x, attention, mask);
  if (past != HR_NONE)
    offset = hr_emit_size (x, hr_expansion_size (x, past, 2));
  else if (lengths != HR_NONE)
    offset = hr_emit_by_size (x, "Sub", hr_emit_per_batch (x, lengths),
                              hr_expansion_size (x, attention->query, 2));
  hr_attention_limit (x, attention, offset, before, after);
  if (lengths != HR_NONE)
    hr_attention_limit_lengths (x, attention, lengths);
  attention->zero_if_blind = mask != HR_NONE || lengths != HR_NONE || before >= 0;
}

/* PyTorch's kernel keeps no scores for its backward pass, but turns a mask into numbers. */
static gboolean
expand_fused (HrExpansion *x)
{
  guint inputs[IN_MASK + 1];
  HrShape shape = *hr_expansion_shape (x, hr_expansion_input (x, IN_QUERY));
  HrDtype dtype = hr_expansion_dtype (x, hr_expansion_input (x, IN_QUERY));

  for (guint i = 0; i <= IN_MASK; i++)
    inputs[i] = hr_expansion_input (x, i);
  if (inputs[IN_MASK] != HR_NONE)
    inputs[IN_MASK] = hr_emit_cast (x, inputs[IN_MASK], dtype);
  shape.dims[3] = hr_expansion_dim (x, inputs[IN_VALUE], 3);
  return hr_expansion_set_output (
      x, 0,
      hr_emit_foreign (x, HR_FUSED_ATTENTION, inputs, IN_MASK + 1, dtype, &shape,
                       4 * (double) hr_expansion_dim (x, inputs[IN_KEY], 2)));
}

static gboolean
attention_expand (HrExpansion *x, GError **error)
{
  HrAttention attention = HR_ATTENTION_INIT;
  gint64 stage = hr_node_get_int (x->node, "qk_matmul_output_mode", 0);
  guint result;

  if (!take_heads (x, IN_QUERY, "q_num_heads", &attention.query, error) ||
      !take_heads (x, IN_KEY, "kv_num_heads", &attention.key, error) ||
      !take_heads (x, IN_VALUE, "kv_num_heads", &attention.value, error) ||
      !hr_composite_check_rank (x, IN_MASK, 1, 4, error) ||
      !hr_node_get_dtype (x->node, "softmax_precision", hr_expansion_dtype (x, attention.query),
                          &attention.softmax_dtype, error))
    return FALSE;
  if (x->binder->trains_in_pytorch && x->binder->depth == 1 &&
      hr_source_is_plain_attention (x->node->source))
    return expand_fused (x);
  attention.key = hr_emit_after_past (x, hr_expansion_input (x, IN_PAST_KEY), attention.key);
  attention.value = hr_emit_after_past (x, hr_expansion_input (x, IN_PAST_VALUE), attention.value);
  attention.scale = hr_node_get_float (x->node, "scale", 0);
  attention.softcap = hr_node_get_float (x->node, "softcap", 0);
  limit_keys (x, &attention);
  if (!hr_attention_emit (x, &attention, &result, error))
    return FALSE;

  if (hr_expansion_rank (x, hr_expansion_input (x, IN_QUERY)) == 3)
    result = hr_emit_merge_heads (x, result);
  hr_expansion_set_output (x, 0, result);
  hr_expansion_set_output (x, 1, attention.key);
  hr_expansion_set_output (x, 2, attention.value);
  return hr_expansion_set_output (x, 3,
                                  HR_ARRAY (guint, attention.products, attention.capped,
                                            attention.masked,
                                            attention.weights)[CLAMP (stage, 0, 3)]);
}

static gboolean
rotary_expand (HrExpansion *x, GError **error)
{
  HrRotation rotation = { hr_expansion_input (x, 1), hr_expansion_input (x, 2),
                          hr_expansion_input (x, 3) };
  int rank = rotation.positions != HR_NONE ? 2 : 3;

  return hr_composite_check_rank (x, 1, rank, rank, error) &&
         hr_composite_check_rank (x, 2, rank, rank, error) &&
         hr_composite_check_rank (x, 3, 2, 2, error) &&
         hr_expand_rotation (x, &rotation, hr_node_get_int (x->node, "num_heads", 0), error);
}

const HrOpDef hr_ops_attention[] = {
  { HR_COMPOSITE ("Attention", 3, attention_expand),
    HR_EXAMPLES ("opset 23; q: f32[2, 4, 5, 3]; k: f32[2, 2, 5, 3]; v: f32[2, 2, 5, 4]; "
                 "y = Attention(q, k, v, is_causal=1)",
                 "opset 24; q: f32[2, 5, 6]; k: f32[2, 4, 6]; m: bool[5, 3]; "
                 "y = Attention(q, k, k, m, q_num_heads=2, kv_num_heads=2, softcap=2.0)") },
  { HR_COMPOSITE ("RotaryEmbedding", 3, rotary_expand),
    HR_EXAMPLES ("opset 23; x: f32[2, 3, 5, 6]; c: f32[2, 2]; s: f32[2, 2]; p: i64[2, 5]; "
                 "y = RotaryEmbedding(x, c, s, p, rotary_embedding_dim=4, interleaved=1)") },
  { NULL },
};
