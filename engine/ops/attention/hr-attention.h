/* What the attention ops of ONNX and of ONNX Runtime share. They all expand to the same products,
 * masks and softmax that an exporter writes, so they are chunked in the same way. */
#pragma once

#include "engine/ops/hr-composite.h"

/* Keys and values may have fewer heads than queries. */
typedef struct
{
  guint query, key, value; /* (batch, heads, tokens, size) */
  double scale;            /* 0 for 1 / sqrt (size) */
  double softcap;          /* 0 for none */
  guint bias;              /* added to the scores, or HR_NONE */
  guint allowed;           /* bool: the keys that each query sees, or HR_NONE for all */
  guint sink;              /* a further score for each head, with no value, or HR_NONE */
  HrDtype softmax_dtype;   /* unknown for the queries' own */
  gboolean last_sees_all;  /* hr_attention_limit() hides no later key from the last query */
  gboolean limit_is_new, offset_is_new; /* see hr_expansion_name_steps() */
  gboolean zero_if_blind;               /* a query that sees no key gives 0, and not NaN */

  /* The scores at each stage, set by hr_attention_emit(). */
  guint products, capped, masked, weights;
} HrAttention;

#define HR_ATTENTION_INIT                                                                          \
  {                                                                                                \
    .bias = HR_NONE, .allowed = HR_NONE, .sink = HR_NONE                                           \
  }

/* The result is (batch, heads, tokens, size). */
gboolean hr_attention_emit (HrExpansion *x, HrAttention *self, guint *result, GError **error);
guint hr_attention_key_positions (HrExpansion *x, const HrAttention *self);
/* Lets a query see only the keys from @before positions before it to @after after it. A negative
 * bound is none. The first query is at @offset, which may be HR_NONE or broadcast from (batch, 1,
 * 1, 1). */
void hr_attention_limit (HrExpansion *x, HrAttention *self, guint offset, gint64 before,
                         gint64 after);
/* Lets each item of the batch see only its first @lengths keys. */
void hr_attention_limit_lengths (HrExpansion *x, HrAttention *self, guint lengths);

/* Between (batch, tokens, heads × size) and (batch, heads, tokens, size). */
guint hr_emit_split_heads (HrExpansion *x, guint value, gint64 heads);
guint hr_emit_merge_heads (HrExpansion *x, guint value);
/* @value after @past, which may be HR_NONE, along the tokens. */
guint hr_emit_after_past (HrExpansion *x, guint past, guint value);
/* A list with one integer for each item of the batch, as int64 (batch, 1, 1, 1). */
guint hr_emit_per_batch (HrExpansion *x, guint list);

/* A rotary embedding. The tables are (positions, pairs), or with no positions (batch, tokens,
 * pairs). */
typedef struct
{
  guint cosines, sines;
  guint positions; /* (batch, tokens), or HR_NONE */
  gint64 pairs;    /* how many to turn; later elements are left alone */
  gboolean interleaved;
} HrRotation;

/* @value has four axes, with its heads on @head_axis, which is 1 or 2. */
guint hr_emit_rotation (HrExpansion *x, const HrRotation *rotation, guint value, int head_axis);
/* A whole RotaryEmbedding op, from input 0 to output 0, with @heads of 0 where it does not say. */
gboolean hr_expand_rotation (HrExpansion *x, HrRotation *rotation, gint64 heads, GError **error);
/* Positions (1 or batch, @tokens) that count up from each of @starts. */
guint hr_emit_positions_from (HrExpansion *x, guint starts, const HrSize *tokens);
