#include "engine/ops/attention/hr-attention.h"

#include "engine/binder/hr-binder.h"

#include <math.h>

guint
hr_emit_split_heads (HrExpansion *x, guint value, gint64 heads)
{
  guint split = hr_emit_split_axis (x, value, 2, heads, -1);

  return hr_emit_transpose (x, split, 0, 2, 1, 3);
}

guint
hr_emit_merge_heads (HrExpansion *x, guint value)
{
  return hr_emit_merge_axes (x, hr_emit_transpose (x, value, 0, 2, 1, 3), 2, 4);
}

guint
hr_emit_after_past (HrExpansion *x, guint past, guint value)
{
  return past == HR_NONE ? value : hr_emit_concat (x, 2, HR_ARRAY (guint, past, value), 2);
}

/* As int64, along the first of @rank axes. */
static guint
emit_column (HrExpansion *x, guint list, int rank)
{
  const HrSize *one = hr_expansion_number (x, 1);

  return hr_emit_reshape_to (x, hr_emit_cast (x, list, HR_I64),
                             &(HrExtents){ rank, { hr_expansion_count (x, list), one, one, one } });
}

guint
hr_emit_per_batch (HrExpansion *x, guint list)
{
  return emit_column (x, list, 4);
}

guint
hr_attention_key_positions (HrExpansion *x, const HrAttention *self)
{
  return hr_emit_range_to (x, hr_expansion_size (x, self->key, 2));
}

static guint
emit_query_positions (HrExpansion *x, const HrAttention *self, guint offset)
{
  const HrSize *count = hr_expansion_size (x, self->query, 2);
  guint column = hr_emit_unsqueeze (x, hr_emit_range_to (x, count), 1);

  guint positions;

  hr_expansion_name_steps (x, HR_SERIES_MAIN, !self->limit_is_new && !self->offset_is_new);
  positions = hr_emit_optional (x, "Add", column, offset);
  hr_expansion_name_steps (x, HR_SERIES_EXTRA, FALSE);
  if (self->last_sees_all)
    {
      guint is_earlier = hr_emit_by_size (x, "Less", column, hr_size_plus (count, -1));

      positions = hr_emit (x, "Where", is_earlier, positions,
                           hr_emit_size (x, hr_expansion_size (x, self->key, 2)));
    }
  hr_expansion_name_steps (x, HR_SERIES_MAIN, !self->limit_is_new);
  return positions;
}

static void
allow_only (HrExpansion *x, HrAttention *self, guint allowed)
{
  self->allowed = hr_emit_optional (x, "And", self->allowed, allowed);
}

void
hr_attention_limit (HrExpansion *x, HrAttention *self, guint offset, gint64 before, gint64 after)
{
  guint keys, queries;

  if (before < 0 && after < 0)
    return;
  hr_expansion_name_steps (x, HR_SERIES_MAIN, !self->limit_is_new);
  keys = hr_attention_key_positions (x, self);
  queries = emit_query_positions (x, self, offset);
  if (before >= 0)
    allow_only (x, self,
                hr_emit (x, "GreaterOrEqual", keys,
                         hr_emit_by (x, "Sub", queries, (double) MIN (before, HR_MAX_ELEMENTS))));
  if (after > 0)
    queries = hr_emit_by (x, "Add", queries, (double) MIN (after, HR_MAX_ELEMENTS));
  if (after >= 0)
    allow_only (x, self, hr_emit (x, "LessOrEqual", keys, queries));
  hr_expansion_name_as_usual (x);
}

void
hr_attention_limit_lengths (HrExpansion *x, HrAttention *self, guint lengths)
{
  guint keys = hr_attention_key_positions (x, self);

  allow_only (x, self, hr_emit (x, "Less", keys, hr_emit_per_batch (x, lengths)));
}

static guint
repeat_heads (HrExpansion *x, guint value, gint64 times)
{
  if (times == 1 || hr_expansion_dim (x, value, 1) == 1)
    return value;
  value = hr_emit (x, "Expand", hr_emit_unsqueeze (x, value, 2), HR_LIST (x, times, 1, 1));
  return hr_emit_merge_axes (x, value, 1, 3);
}

/* All that is added to the scores, or HR_NONE. */
static guint
emit_mask (HrExpansion *x, const HrAttention *self)
{
  guint bias = hr_emit_cast (x, self->bias, hr_expansion_dtype (x, self->query));

  if (self->allowed == HR_NONE)
    return bias;
  if (bias == HR_NONE)
    bias = hr_emit_like (x, self->query, 0);
  hr_expansion_name_steps (x, HR_SERIES_MAIN, !self->limit_is_new);
  bias = hr_emit (x, "Where", self->allowed, bias, hr_emit_like (x, self->query, -INFINITY));
  hr_expansion_name_as_usual (x);
  return bias;
}

static guint
emit_weights (HrExpansion *x, const HrAttention *self, guint scores)
{
  HrDtype dtype = hr_expansion_dtype (x, self->query);
  guint weights;

  if (self->sink != HR_NONE)
    {
      HrExtents rows = hr_expansion_extents (x, scores);
      guint column;

      rows.dims[3] = hr_expansion_number (x, 1);
      column = hr_emit_expand_to (x, hr_emit_along (x, self->sink, 1, 4), &rows);
      scores = hr_emit_concat (x, 3, HR_ARRAY (guint, scores, column), 2);
    }
  if (self->softmax_dtype != HR_DTYPE_UNKNOWN)
    scores = hr_emit_cast (x, scores, self->softmax_dtype);
  weights = hr_emit_cast (x, hr_emit_on_axis (x, "Softmax", -1, scores), dtype);
  return self->sink != HR_NONE ? hr_emit_slice (x, weights, 3, 0, -1) : weights;
}

/* The rows that may attend to no key. */
static guint
find_blind_rows (HrExpansion *x, guint mask)
{
  return hr_emit_by (x, "Equal", hr_emit (x, "ReduceMax", mask, HR_LIST (x, -1)), -INFINITY);
}

static guint
zero_rows (HrExpansion *x, guint rows, guint value)
{
  return hr_emit (x, "Where", rows, hr_emit_like (x, value, 0), value);
}

gboolean
hr_attention_emit (HrExpansion *x, HrAttention *self, guint *result, GError **error)
{
  gint64 heads = hr_expansion_dim (x, self->query, 1);
  gint64 key_heads = hr_expansion_dim (x, self->key, 1);
  double scale = self->scale != 0
                     ? self->scale
                     : 1 / sqrt ((double) MAX (hr_expansion_dim (x, self->query, 3), 1));
  guint query, key, value, mask, scores, blind;

  if (!hr_composite_check_divides (heads, key_heads, error))
    return FALSE;
  mask = emit_mask (x, self);
  query = hr_emit_by (x, "Mul", self->query, scale);
  key = hr_emit_transpose (x, repeat_heads (x, self->key, heads / key_heads), 0, 1, 3, 2);
  value = repeat_heads (x, self->value, heads / key_heads);

  self->products = self->capped = hr_emit (x, "MatMul", query, key);
  if (self->softcap > 0)
    self->capped = hr_emit_by (
        x, "Mul", hr_emit (x, "Tanh", hr_emit_by (x, "Div", self->products, self->softcap)),
        self->softcap);
  hr_expansion_name_steps (x, HR_SERIES_MAIN, !self->limit_is_new || self->bias != HR_NONE);
  scores = self->masked = hr_emit_optional (x, "Add", self->capped, mask);
  hr_expansion_name_as_usual (x);
  /* The NaN of a blind row's weights would reach every gradient. */
  if (self->zero_if_blind && mask != HR_NONE && x->binder->trains)
    scores = zero_rows (x, find_blind_rows (x, mask), scores);
  self->weights = emit_weights (x, self, scores);
  *result = hr_emit (x, "MatMul", self->weights, value);
  if (!self->zero_if_blind || mask == HR_NONE)
    return TRUE;
  blind = find_blind_rows (x, mask);
  *result = zero_rows (x, blind, *result);
  if (hr_expansion_has_output (x, 3))
    self->weights = zero_rows (x, blind, self->weights);
  return TRUE;
}

guint
hr_emit_positions_from (HrExpansion *x, guint starts, const HrSize *tokens)
{
  guint column = emit_column (x, starts, 2);

  return hr_emit (x, "Add", column, hr_emit_range_to (x, tokens));
}

static guint
look_up_turns (HrExpansion *x, const HrRotation *rotation, guint table, int head_axis)
{
  if (hr_expansion_dim (x, table, -1) > rotation->pairs)
    table = hr_emit_slice (x, table, -1, 0, rotation->pairs);
  table =
      hr_emit_unsqueeze (x, hr_emit_optional (x, "Gather", table, rotation->positions), head_axis);
  if (table != HR_NONE)
    hr_graph_edit_tensor (x->binder->graph, table)->is_wave = TRUE;
  return rotation->interleaved ? hr_emit_unsqueeze (x, table, 4) : table;
}

guint
hr_emit_rotation (HrExpansion *x, const HrRotation *rotation, guint value, int head_axis)
{
  gint64 size = hr_expansion_dim (x, value, 3);
  gint64 width = 2 * rotation->pairs;
  gint64 half = rotation->interleaved ? 1 : rotation->pairs;
  guint cosines = look_up_turns (x, rotation, rotation->cosines, head_axis);
  guint sines = look_up_turns (x, rotation, rotation->sines, head_axis);
  guint turned = width < size ? hr_emit_slice (x, value, 3, 0, width) : value;
  guint halves[2], parts[2];

  if (rotation->interleaved)
    turned = hr_emit_split_axis (x, turned, 3, rotation->pairs, 2);
  for (int i = 0; i < 2; i++)
    halves[i] = hr_emit_slice (x, turned, -1, i * half, (i + 1) * half);
  for (int i = 0; i < 2; i++)
    {
      guint kept = hr_emit (x, "Mul", halves[i], cosines);

      parts[i] =
          hr_emit (x, i == 0 ? "Sub" : "Add", kept, hr_emit (x, "Mul", halves[1 - i], sines));
    }
  parts[0] = hr_emit_merge_axes (x, hr_emit_concat (x, -1, parts, 2), 3, 5);
  if (width >= size)
    return parts[0];
  parts[1] = hr_emit_slice (x, value, 3, width, size);
  return hr_emit_concat (x, 3, parts, 2);
}

gboolean
hr_expand_rotation (HrExpansion *x, HrRotation *rotation, gint64 heads, GError **error)
{
  guint value = hr_expansion_input (x, 0);
  gboolean has_heads = hr_expansion_rank (x, value) == 4;
  gint64 size = hr_expansion_dim (x, value, -1);
  gint64 width = hr_node_get_int (x->node, "rotary_embedding_dim", 0);

  if (!hr_composite_check_rank (x, 0, 3, 4, error))
    return FALSE;
  if (!has_heads)
    {
      if (heads == 0)
        heads = size / MAX (2 * hr_expansion_dim (x, rotation->cosines, -1), 1);
      if (!hr_composite_check_divides (size, heads, error))
        return FALSE;
      size /= heads;
      value = hr_emit_split_axis (x, value, 2, heads, size);
    }
  if (width < 0 || width > size || (width != 0 ? width : size) % 2 != 0)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("the rotated size must be even, and at most a head’s size"));
  rotation->pairs = (width != 0 ? width : size) / 2;
  rotation->interleaved = hr_node_get_int (x->node, "interleaved", 0) != 0;
  value = hr_emit_rotation (x, rotation, value, has_heads ? 1 : 2);
  return hr_expansion_set_output (x, 0, has_heads ? value : hr_emit_merge_axes (x, value, 2, 4));
}
