/* Why a split needs care: one op of a kind, on small seeded data, computed whole, in chunks as a
 * plan does it, and in chunks that each pretend to be the whole. */
#pragma once

#include <glib.h>

#define HR_TRIAL_SIDE 12
#define HR_TRIAL_CHUNKS 3

typedef enum
{
  HR_MISTAKE_NONE,    /* the ops treat each element alone, so every split is right */
  HR_MISTAKE_SUM,     /* a sum is cut, and each part overwrites the last */
  HR_MISTAKE_NORM,    /* each chunk is normalised by its own statistics */
  HR_MISTAKE_HALO,    /* a convolution's chunk does not see its neighbours */
  HR_MISTAKE_SOFTMAX, /* each chunk of keys gets a softmax of its own */
} HrMistake;

typedef struct
{
  double at[HR_TRIAL_SIDE][HR_TRIAL_SIDE];
} HrSquare;

typedef struct
{
  HrSquare whole, right, wrong;
  double right_error, wrong_error; /* the largest difference from the whole */
} HrWrongSplit;

void hr_wrong_split_compute (HrWrongSplit *self, HrMistake mistake);
/* Translated: a button's label, and what goes wrong. */
const char *hr_mistake_get_offer (HrMistake self);
const char *hr_mistake_get_lesson (HrMistake self);
