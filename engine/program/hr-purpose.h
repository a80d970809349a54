/* What each tensor is for, found from the ops around it and never from names. */
#pragma once

#include "engine/program/hr-program.h"

/* In the order in which the curve stacks them: those that live longest first. */
typedef enum
{
  HR_PURPOSE_OTHER,
  HR_PURPOSE_WEIGHTS, /* streamed ones */
  HR_PURPOSE_CACHE,
  HR_PURPOSE_SAVED, /* for the backward pass; only a stay has it */
  HR_PURPOSE_SKIP,
  HR_PURPOSE_MASK,
  HR_PURPOSE_HIDDEN, /* what products with weights make and take */
  HR_PURPOSE_FEATURE_MAP,
  HR_PURPOSE_LOGITS,
  HR_PURPOSE_SCORES,
  HR_N_PURPOSES,
} HrPurpose;

/* As JSON spells it. */
const char *hr_purpose_get_key (HrPurpose self);
/* Translated: "attention scores", and a sentence that defines it. */
const char *hr_purpose_get_name (HrPurpose self);
const char *hr_purpose_get_meaning (HrPurpose self);
/* "2 GiB of attention scores". */
char *hr_purpose_dup_amount (HrPurpose self, guint64 bytes);

/* An HrPurpose for each tensor. */
guint8 *hr_graph_dup_purposes (const HrGraph *graph);

static inline HrPurpose
hr_stay_get_purpose (const HrStay *self, const guint8 *purposes)
{
  return self->saved_for != HR_NONE ? HR_PURPOSE_SAVED : purposes[self->tensor];
}

/* The bytes alive at one step. They add up to its live_bytes. */
typedef struct
{
  guint64 bytes[HR_N_PURPOSES];
} HrMix;

/* One for each step. */
HrMix *hr_program_dup_mixes (const HrProgram *program, const guint8 *purposes);
HrPurpose hr_mix_find_largest (const HrMix *self);

/* Whether it is a product, a convolution or a softmax that runs as a step. */
gboolean hr_node_is_costly (const HrNode *self);
