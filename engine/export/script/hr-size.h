/* Sizes as expressions, for an exported model to work out as it runs. Equal expressions are one
 * object, so pointers compare. Each also knows its value in every probe. */
#pragma once

#include "engine/export/script/hr-probes.h"

typedef struct _HrAlgebra HrAlgebra;
typedef struct _HrSize HrSize;

typedef enum
{
  HR_SIZE_NUMBER,
  HR_SIZE_DIM,     /* axis @number of @tensor */
  HR_SIZE_ELEMENT, /* element @number of @tensor */
  HR_SIZE_INDEX,   /* of a loop's chunk */
  HR_SIZE_ADD,
  HR_SIZE_SUBTRACT,
  HR_SIZE_MULTIPLY,
  HR_SIZE_DIVIDE, /* rounding down; neither side is negative */
  HR_SIZE_MIN,
  HR_SIZE_MAX,
} HrSizeOp;

struct _HrSize
{
  HrSizeOp op;
  const HrSize *a, *b;
  gint64 number;
  const HrTensor *tensor;
  guint depth;                  /* of the innermost loop whose index it reads, from 1; 0 for none */
  guint height;                 /* of the expression */
  gint64 values[HR_MAX_PROBES]; /* meaningless inside a loop */
  HrAlgebra *algebra;
};

typedef struct
{
  guint count;
  const HrSize **items;
} HrSizeList;

/* It owns the sizes made from it. */
HrAlgebra *hr_algebra_new (guint n_probes);
void hr_algebra_free (HrAlgebra *self);

const HrSize *hr_size_number (HrAlgebra *algebra, gint64 number);
const HrSize *hr_size_read (HrAlgebra *algebra, HrSizeOp op, const HrTensor *tensor, gint64 number,
                            const gint64 *values);
/* A new one for each call. */
const HrSize *hr_size_index (HrAlgebra *algebra, guint depth);
/* NULL if either side is. */
const HrSize *hr_size_apply (HrSizeOp op, const HrSize *a, const HrSize *b);
const HrSize *hr_size_apply_number (HrSizeOp op, const HrSize *a, gint64 b);
/* For a division with no remainder: cancels common factors. */
const HrSize *hr_size_cancel (const HrSize *a, const HrSize *b);
/* The product of @count sizes. */
const HrSize *hr_size_product (HrAlgebra *algebra, const HrSize *const *sizes, int count);

#define hr_size_add(a, b) hr_size_apply (HR_SIZE_ADD, a, b)
#define hr_size_subtract(a, b) hr_size_apply (HR_SIZE_SUBTRACT, a, b)
#define hr_size_multiply(a, b) hr_size_apply (HR_SIZE_MULTIPLY, a, b)
#define hr_size_divide(a, b) hr_size_apply (HR_SIZE_DIVIDE, a, b)
#define hr_size_min(a, b) hr_size_apply (HR_SIZE_MIN, a, b)
#define hr_size_max(a, b) hr_size_apply (HR_SIZE_MAX, a, b)
#define hr_size_plus(a, number) hr_size_apply_number (HR_SIZE_ADD, a, number)
#define hr_size_times(a, number) hr_size_apply_number (HR_SIZE_MULTIPLY, a, number)
#define hr_size_over(a, number) hr_size_apply_number (HR_SIZE_DIVIDE, a, number)
#define hr_size_at_least(a, number) hr_size_apply_number (HR_SIZE_MAX, a, number)

static inline gboolean
hr_size_is (const HrSize *self, gint64 number)
{
  return self->op == HR_SIZE_NUMBER && self->number == number;
}

/* Whether it has these values, one for each probe. FALSE for NULL. */
gboolean hr_size_has_values (const HrSize *self, const gint64 *values);
/* Whether the two are equal in every probe. FALSE if either is NULL. */
gboolean hr_size_matches (const HrSize *a, const HrSize *b);
