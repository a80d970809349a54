/* ONNX Runtime's attention ops, with the semantics of its CPU kernels. */
#include "engine/ops/attention/hr-attention.h"

#define DEFAULT_MASK_VALUE (-10000.0)

/* Which keys are not padding, from any of the forms that a padding mask takes. */
static gboolean
find_unpadded (HrExpansion *x, const HrAttention *attention, guint mask, guint *unpadded,
               GError **error)
{
  const HrSize *batch = hr_expansion_size (x, attention->query, 0);
  const HrSize *count = hr_expansion_count (x, mask);
  gboolean has_starts = count->value != batch->value;
  int rank = hr_expansion_rank (x, mask);
  guint keys;

  if (rank == 2 || rank == 3)
    {
      *unpadded = hr_emit_by (x, "Greater", mask, 0);
      for (; rank < 4; rank++)
        *unpadded = hr_emit_unsqueeze (x, *unpadded, 1);
      return TRUE;
    }
  if (rank != 1 ||
      !hr_expansion_fix (x, hr_size_equal (count, hr_size_times (batch, 1 + has_starts))))
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("this form of padding mask is not supported"));

  /* Each item's end, and then perhaps each item's start. */
  keys = hr_attention_key_positions (x, attention);
  *unpadded = hr_emit (
      x, "Less", keys,
      hr_emit_per_batch (
          x, has_starts ? hr_emit_slice_at (x, mask, 0, hr_expansion_number (x, 0), batch) : mask));
  if (has_starts)
    *unpadded =
        hr_emit (x, "And", *unpadded,
                 hr_emit (x, "GreaterOrEqual", keys,
                          hr_emit_per_batch (x, hr_emit_slice_at (x, mask, 0, batch, count))));
  return TRUE;
}

/* What Attention and MultiHeadAttention do once they have their heads. Sets output 0. */
static gboolean
attend_with_padding (HrExpansion *x, HrAttention *attention, guint mask, guint past_key,
                     guint past_value, GError **error)
{
  guint offset =
      past_key != HR_NONE ? hr_emit_size (x, hr_expansion_size (x, past_key, 2)) : HR_NONE;
  guint unpadded = HR_NONE;
  guint result;

  attention->key = hr_emit_after_past (x, past_key, attention->key);
  attention->value = hr_emit_after_past (x, past_value, attention->value);
  attention->scale = hr_node_get_float (x->node, "scale", 0);
  if (mask != HR_NONE)
    {
      guint zero = hr_emit_like (x, attention->query, 0);
      guint hidden =
          hr_emit_like (x, attention->query,
                        hr_node_get_float (x->node, "mask_filter_value", DEFAULT_MASK_VALUE));

      if (!find_unpadded (x, attention, mask, &unpadded, error))
        return FALSE;
      attention->bias = hr_emit_optional (x, "Add", attention->bias,
                                          hr_emit (x, "Where", unpadded, zero, hidden));
    }
  attention->limit_is_new = hr_expansion_size (x, attention->query, 2)->value <= 1;
  if (hr_node_get_int (x->node, "unidirectional", 0) != 0)
    hr_attention_limit (x, attention, offset, -1, 0);
  return hr_attention_emit (x, attention, &result, error) &&
         hr_expansion_set_output (x, 0, hr_emit_merge_heads (x, result));
}

/* Where the queries, keys and values start in @total merged columns, and where they end. */
static gboolean
find_columns (HrExpansion *x, gint64 total, gint64 *bounds, GError **error)
{
  HrInts sizes = hr_node_get_ints (x->node, "qkv_hidden_sizes");

  bounds[0] = 0;
  for (int i = 0; i < 3; i++)
    bounds[i + 1] = bounds[i] + (sizes.count == 3 ? CLAMP (sizes.values[i], 0, total) : total / 3);
  return bounds[3] == total ||
         hr_fail (error, HR_ERROR_INVALID,
                  _ ("the sizes of the queries, keys and values do not add up to %lld"),
                  (long long) total);
}

/* Attention and QAttention, from the merged projection on. */
static gboolean
attend_merged (HrExpansion *x, guint merged, guint mask, guint past, guint bias, GError **error)
{
  HrAttention attention = HR_ATTENTION_INIT;
  guint *parts[] = { &attention.query, &attention.key, &attention.value };
  guint halves[2] = { HR_NONE, HR_NONE };
  gint64 bounds[4], heads;

  if (!hr_composite_check_rank (x, 0, 3, 3, error) ||
      !hr_composite_get_count (x, "num_heads", 0, &heads, error) ||
      !hr_composite_refuse_attr (x, "do_rotary", error) ||
      !hr_composite_refuse_attr (x, "past_present_share_buffer", error) ||
      !find_columns (x, hr_expansion_dim (x, merged, 2), bounds, error))
    return FALSE;
  for (int i = 0; i < 3; i++)
    *parts[i] =
        hr_emit_split_heads (x, hr_emit_slice (x, merged, 2, bounds[i], bounds[i + 1]), heads);
  for (int i = 0; i < 2 && past != HR_NONE; i++)
    halves[i] = hr_emit_select (x, past, 0, i);
  attention.bias = bias;
  if (!attend_with_padding (x, &attention, mask, halves[0], halves[1], error))
    return FALSE;
  if (!hr_expansion_has_output (x, 1))
    return TRUE;
  for (int i = 0; i < 2; i++)
    halves[i] = hr_emit_unsqueeze (x, *parts[1 + i], 0);
  return hr_expansion_set_output (x, 1, hr_emit_concat (x, 0, halves, 2));
}

static gboolean
attention_expand (HrExpansion *x, GError **error)
{
  enum
  {
    INPUT,
    WEIGHTS,
    BIAS,
    MASK,
    PAST,
    SCORE_BIAS
  };
  guint product =
      hr_emit (x, "MatMul", hr_expansion_input (x, INPUT), hr_expansion_input (x, WEIGHTS));
  guint merged = hr_emit_optional (x, "Add", product, hr_expansion_input (x, BIAS));

  return attend_merged (x, merged, hr_expansion_input (x, MASK), hr_expansion_input (x, PAST),
                        hr_expansion_input (x, SCORE_BIAS), error);
}

static gboolean
quantised_attention_expand (HrExpansion *x, GError **error)
{
  enum
  {
    INPUT,
    WEIGHTS,
    BIAS,
    INPUT_SCALE,
    WEIGHT_SCALE,
    MASK,
    INPUT_ZERO,
    WEIGHT_ZERO,
    PAST
  };
  static const guint order[] = { INPUT,      WEIGHTS,     INPUT_SCALE, WEIGHT_SCALE,
                                 INPUT_ZERO, WEIGHT_ZERO, BIAS };
  guint operands[G_N_ELEMENTS (order)];
  guint merged;

  for (guint i = 0; i < G_N_ELEMENTS (order); i++)
    operands[i] = hr_expansion_input (x, order[i]);
  merged = hr_expansion_add (x, HR_RUNTIME ":MatMulIntegerToFloat", NULL, operands,
                             G_N_ELEMENTS (order), NULL, 1);
  return attend_merged (x, merged, hr_expansion_input (x, MASK), hr_expansion_input (x, PAST),
                        HR_NONE, error);
}

/* Query (0), key (1) or value (2), by head. Five axes pack it with those that follow. */
static guint
take_operand (HrExpansion *x, guint index, gint64 heads, guint bias, gint64 *bias_start)
{
  guint holder = index;
  guint value;
  gint64 start = *bias_start;

  while (holder > 0 && hr_expansion_input (x, holder) == HR_NONE)
    holder--;
  value = hr_expansion_input (x, holder);
  /* Keys and values that come by head are a cache, and have their bias already. */
  if (index > 0 && holder == index && hr_expansion_rank (x, value) == 4)
    return value;
  if (holder != index || hr_expansion_rank (x, value) == 5)
    value = hr_emit_merge_axes (x, hr_emit_select (x, value, 3, index - holder), 2, 4);
  *bias_start += hr_expansion_dim (x, value, 2);
  if (bias != HR_NONE)
    value = hr_emit (x, "Add", value, hr_emit_slice (x, bias, 0, start, *bias_start));
  return hr_emit_split_heads (x, value, heads);
}

static gboolean
multi_head_expand (HrExpansion *x, GError **error)
{
  enum
  {
    BIAS = 3,
    MASK,
    SCORE_BIAS,
    PAST_KEY,
    PAST_VALUE,
    PAST_LENGTH,
    INDIRECTION
  };
  HrAttention attention = HR_ATTENTION_INIT;
  guint *parts[] = { &attention.query, &attention.key, &attention.value };
  gint64 heads, bias_start = 0;

  if (!hr_composite_get_count (x, "num_heads", 0, &heads, error) ||
      !hr_composite_refuse_input (x, PAST_LENGTH, "past_sequence_length", error) ||
      !hr_composite_refuse_input (x, INDIRECTION, "cache_indirection", error))
    return FALSE;
  for (guint i = 0; i < 3; i++)
    *parts[i] = take_operand (x, i, heads, hr_expansion_input (x, BIAS), &bias_start);
  attention.bias = hr_expansion_input (x, SCORE_BIAS);
  attention.last_sees_all = TRUE;
  if (!attend_with_padding (x, &attention, hr_expansion_input (x, MASK),
                            hr_expansion_input (x, PAST_KEY), hr_expansion_input (x, PAST_VALUE),
                            error))
    return FALSE;
  hr_expansion_set_output (x, 1, attention.key);
  hr_expansion_set_output (x, 2, attention.value);
  return hr_expansion_set_output (x, 3, attention.masked);
}

/* GroupQueryAttention's inputs. */
enum
{
  GQA_QUERY,
  GQA_KEY,
  GQA_VALUE,
  GQA_PAST_KEY,
  GQA_PAST_VALUE,
  GQA_LAST_POSITIONS,
  GQA_TOTAL,
  GQA_COSINES,
  GQA_SINES,
  GQA_POSITIONS,
  GQA_BIAS,
  GQA_SINK,
  GQA_KEY_SCALE,
  GQA_VALUE_SCALE,
  GQA_QUERY_NORM,
  GQA_KEY_NORM,
  GQA_QUERY_LENGTHS,
};

/* Each item's cache holds its own number of tokens, and may have room for more. */
typedef struct
{
  const HrSize *tokens;   /* new ones */
  const HrSize *length;   /* of the cache afterwards */
  const HrSize *has_past; /* or else this is a prompt */
  guint lengths;          /* each item's tokens afterwards */
  guint starts;           /* (batch, 1, 1, 1): where the new ones go */
} Cache;

static const HrSize *
count_held (HrExpansion *x, guint past)
{
  return past != HR_NONE ? hr_expansion_size (x, past, 2) : hr_expansion_number (x, 0);
}

static Cache
describe_cache (HrExpansion *x)
{
  const HrSize *held = count_held (x, hr_expansion_input (x, GQA_PAST_KEY));
  Cache cache = { hr_expansion_size (x, hr_expansion_input (x, GQA_QUERY), 1) };
  /* Where only a run can tell, the cache is taken to be full, as exporters make it. */
  const HrSize *total = hr_expansion_guess_size (x, hr_expansion_input (x, GQA_TOTAL),
                                                 held->value + cache.tokens->value);

  cache.length = hr_size_max (hr_size_max (total, cache.tokens), held);
  cache.has_past = hr_size_less (cache.tokens, total);
  cache.lengths = hr_emit_by (x, "Add", hr_expansion_input (x, GQA_LAST_POSITIONS), 1);
  hr_expansion_name_steps (x, HR_SERIES_MAIN, cache.has_past->value != 0);
  cache.starts = hr_emit_by (
      x, "Max", hr_emit_by_size (x, "Sub", hr_emit_per_batch (x, cache.lengths), cache.tokens), 0);
  hr_expansion_name_as_usual (x);
  return cache;
}

/* Each item's own past, then @value, then zeros. */
static guint
update_cache (HrExpansion *x, const Cache *cache, guint past, guint value)
{
  guint all, places, among_new, is_old, sources;

  hr_expansion_name_steps (x, HR_SERIES_MAIN, cache->has_past->value != 0);
  all =
      hr_emit (x, "Pad", hr_emit_after_past (x, past, value), HR_LIST (x, 0, 0, 0, 0, 0, 0, 1, 0));
  places = hr_emit_unsqueeze (x, hr_emit_range_to (x, cache->length), 1);
  among_new = hr_emit_by_size (x, "Min", hr_emit (x, "Sub", places, cache->starts), cache->tokens);
  is_old = hr_emit_by (x, "Less", among_new, 0);
  sources = hr_emit (x, "Where", is_old, places,
                     hr_emit_by_size (x, "Add", among_new, count_held (x, past)));
  sources =
      hr_emit (x, "Expand", sources,
               HR_LIST (x, hr_expansion_dim (x, value, 1), 1, hr_expansion_dim (x, value, 3)));
  if (!cache->has_past->value && cache->length->value > cache->tokens->value)
    {
      hr_expansion_name_as_usual (x);
      x->formerly = "Pad";
    }
  all = hr_emit_on_axis (x, "GatherElements", 2, all, sources);
  hr_expansion_name_as_usual (x);
  return all;
}

static gboolean
take_grouped_heads (HrExpansion *x, HrAttention *attention, GError **error)
{
  guint *parts[] = { &attention->query, &attention->key, &attention->value };
  guint query = hr_expansion_input (x, GQA_QUERY);
  gboolean is_packed = hr_expansion_input (x, GQA_KEY) == HR_NONE;
  gint64 heads, key_heads, size, start = 0;

  if (!hr_composite_check_rank (x, GQA_QUERY, 3, 3, error) ||
      !hr_composite_get_count (x, "num_heads", 0, &heads, error) ||
      !hr_composite_get_count (x, "kv_num_heads", 0, &key_heads, error) ||
      !hr_composite_check_divides (hr_expansion_dim (x, query, 2),
                                   heads + (is_packed ? 2 * key_heads : 0), error))
    return FALSE;
  size = hr_expansion_dim (x, query, 2) / (heads + 2 * key_heads);
  for (guint i = 0; i < 3; i++)
    {
      gint64 count = i == 0 ? heads : key_heads;

      *parts[i] =
          hr_emit_split_heads (x,
                               is_packed ? hr_emit_slice (x, query, 2, start, start + count * size)
                                         : hr_expansion_input (x, i),
                               count);
      start += count * size;
    }
  return TRUE;
}

static guint
normalise_heads (HrExpansion *x, guint value, guint input, const char *attr)
{
  double epsilon =
      hr_node_get_float (x->node, attr, hr_node_get_float (x->node, "qk_norm_epsilon", 1e-6));
  guint scale = hr_expansion_input (x, input);

  return scale == HR_NONE ? value
                          : hr_emit_with (x, "RMSNormalization",
                                          HR_ATTRS (HR_FLOAT ("epsilon", epsilon)), value, scale);
}

static void
rotate_grouped_heads (HrExpansion *x, HrAttention *attention, const Cache *cache)
{
  HrRotation rotation = { hr_expansion_input (x, GQA_COSINES), hr_expansion_input (x, GQA_SINES),
                          hr_expansion_input (x, GQA_POSITIONS) };

  rotation.pairs = hr_expansion_dim (x, rotation.cosines, -1);
  rotation.interleaved = hr_node_get_int (x->node, "rotary_interleaved", 0) != 0;
  if (rotation.positions == HR_NONE)
    rotation.positions = hr_emit_positions_from (x, cache->starts, cache->tokens);
  else
    {
      guint counted;

      /* A prompt counts up from the first position that is given. */
      hr_expansion_name_steps (x, HR_SERIES_EXTRA, !cache->has_past->value);
      counted = hr_emit_merge_axes (x, rotation.positions, 0, 2);
      x->formerly = "Gather";
      counted = hr_emit_positions_from (x, hr_emit_slice (x, counted, 0, 0, 1), cache->tokens);
      hr_expansion_name_steps (x, HR_SERIES_EXTRA, FALSE);
      rotation.positions =
          hr_emit (x, "Where", hr_emit_cast (x, hr_emit_size (x, cache->has_past), HR_BOOL),
                   rotation.positions, counted);
      hr_expansion_name_as_usual (x);
    }
  attention->query = hr_emit_rotation (x, &rotation, attention->query, 1);
  attention->key = hr_emit_rotation (x, &rotation, attention->key, 1);
}

static void
limit_grouped_keys (HrExpansion *x, HrAttention *attention, const Cache *cache)
{
  gint64 window = hr_node_get_int (x->node, "local_window_size", -1);
  guint bias = hr_expansion_input (x, GQA_BIAS);
  const HrSize *none = hr_expansion_number (x, 0);

  if (bias != HR_NONE)
    attention->bias =
        hr_emit (x, "Pad", bias,
                 HR_SIZES (x, none, none, none, none, none, none, none,
                           hr_size_subtract (cache->length, hr_expansion_size (x, bias, 3))));
  attention->offset_is_new = !cache->has_past->value;
  /* The window counts the query's own position. */
  hr_attention_limit (x, attention, cache->starts, window > 0 ? window - 1 : -1,
                      hr_node_get_int (x->node, "causal", 1) != 0 ? 0 : -1);
  hr_attention_limit_lengths (x, attention, cache->lengths);
  attention->zero_if_blind = window > 0;
  attention->sink = hr_expansion_input (x, GQA_SINK);
  if (attention->sink == HR_NONE && hr_node_get_int (x->node, "smooth_softmax", 0) == 1)
    attention->sink = hr_emit_like (x, attention->query, 0);
}

static gboolean
group_query_expand (HrExpansion *x, GError **error)
{
  HrAttention attention = HR_ATTENTION_INIT;
  Cache cache;
  guint result;

  if (!hr_composite_refuse_input (x, GQA_KEY_SCALE, "k_scale", error) ||
      !hr_composite_refuse_input (x, GQA_QUERY_LENGTHS, "query_seqlens", error) ||
      !hr_composite_refuse_attr (x, "sliding_window_cache", error) ||
      !hr_composite_refuse_attr (x, "qk_output", error) ||
      !take_grouped_heads (x, &attention, error))
    return FALSE;
  if (hr_expansion_input (x, GQA_LAST_POSITIONS) == HR_NONE ||
      hr_expansion_input (x, GQA_TOTAL) == HR_NONE)
    return hr_fail (error, HR_ERROR_INVALID, _ ("the lengths of the sequences are missing"));
  if (!hr_expansion_fix (x, hr_size_equal (hr_expansion_size (x, attention.key, 2),
                                           hr_expansion_size (x, attention.query, 2))))
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("queries and keys of different lengths are not supported"));

  cache = describe_cache (x);
  attention.query = normalise_heads (x, attention.query, GQA_QUERY_NORM, "q_norm_epsilon");
  attention.key = normalise_heads (x, attention.key, GQA_KEY_NORM, "k_norm_epsilon");
  if (hr_node_get_int (x->node, "do_rotary", 0) != 0)
    rotate_grouped_heads (x, &attention, &cache);
  attention.key = update_cache (x, &cache, hr_expansion_input (x, GQA_PAST_KEY), attention.key);
  attention.value =
      update_cache (x, &cache, hr_expansion_input (x, GQA_PAST_VALUE), attention.value);
  attention.scale = hr_node_get_float (x->node, "scale", 0);
  attention.softcap = hr_node_get_float (x->node, "softcap", 0);
  limit_grouped_keys (x, &attention, &cache);
  if (!hr_attention_emit (x, &attention, &result, error))
    return FALSE;
  hr_expansion_set_output (x, 0, hr_emit_merge_heads (x, result));
  hr_expansion_set_output (x, 1, attention.key);
  return hr_expansion_set_output (x, 2, attention.value);
}

static gboolean
rotary_expand (HrExpansion *x, GError **error)
{
  HrRotation rotation = { hr_expansion_input (x, 2), hr_expansion_input (x, 3),
                          hr_expansion_input (x, 1) };

  if (!hr_composite_refuse_attr (x, "is_packed_batching", error) ||
      !hr_composite_check_rank (x, 2, 2, 2, error) || !hr_composite_check_rank (x, 3, 2, 2, error))
    return FALSE;
  /* One number is the first token's position. */
  if (hr_expansion_rank (x, rotation.positions) < 2)
    rotation.positions = hr_emit_positions_from (
        x, rotation.positions, hr_expansion_size (x, hr_expansion_input (x, 0), -2));
  return hr_expand_rotation (x, &rotation, hr_node_get_int (x->node, "num_heads", 0), error);
}

const HrOpDef hr_ops_runtime_attention[] = {
  { HR_RUNTIME_COMPOSITE ("Attention", 2, attention_expand),
    HR_EXAMPLES ("x: f32[2, 5, 4]; w: weight f32[4, 12]; b: weight f32[12]; y = "
                 "com.microsoft.Attention(x, w, b, i32([5, 3]), num_heads=2)") },
  { HR_RUNTIME_COMPOSITE ("QAttention", 5, quantised_attention_expand),
    HR_EXAMPLES ("x: u8[2, 5, 4]; w: weight i8[4, 12]; b: weight f32[12]; y = "
                 "com.microsoft.QAttention(x, w, b, 0.5, 0.01, num_heads=2)") },
  { HR_RUNTIME_COMPOSITE ("MultiHeadAttention", 1, multi_head_expand),
    HR_EXAMPLES ("q: f32[2, 5, 6]; k: f32[2, 5, 6]; v: f32[2, 5, 4]; y = "
                 "com.microsoft.MultiHeadAttention(q, k, v, num_heads=2, unidirectional=1)") },
  { HR_RUNTIME_COMPOSITE ("GroupQueryAttention", 1, group_query_expand),
    HR_EXAMPLES (
        "q: f32[2, 3, 16]; p: f32[2, 2, 4, 2]; y, k, v = com.microsoft.GroupQueryAttention(q, _, "
        "_, p, p, i32([6, 4]), i32(7), num_heads=4, kv_num_heads=2)") },
  { HR_RUNTIME_COMPOSITE ("RotaryEmbedding", 4, rotary_expand),
    HR_EXAMPLES ("x: f32[2, 5, 8]; c: f32[9, 2]; s: f32[9, 2]; y = "
                 "com.microsoft.RotaryEmbedding(x, [3], c, s)") },
  { NULL },
};
