/* Sizes as expressions. Each is kept in one normal form and made only once, so equal expressions
 * are the same pointer. Each knows the interval that it always lies in, and its value at the sizes
 * that its graph was bound at. A condition is a size that is 0 or 1.
 *
 * A function that is given NULL, for a size that cannot be expressed, gives NULL. */
#pragma once

#include <glib.h>

/* It owns the sizes made from it. One thread at a time may make them. */
typedef struct _HrAlgebra HrAlgebra;
typedef struct _HrSize HrSize;

typedef enum
{
  HR_SIZE_NUMBER,
  /* Readings, which are taken from @tensor as the model runs. */
  HR_SIZE_DIM,     /* its axis @number */
  HR_SIZE_ELEMENT, /* its element @number */
  HR_SIZE_RANK,
  HR_SIZE_VARIABLE, /* which the code sets: the start of a loop's chunk, or what a fork gives */
  HR_SIZE_ADD,
  HR_SIZE_SUBTRACT,
  HR_SIZE_MULTIPLY,
  HR_SIZE_DIVIDE, /* rounding down, by a divisor of at least 1 */
  HR_SIZE_MODULO, /* what that leaves */
  HR_SIZE_MIN,
  HR_SIZE_MAX,
  HR_SIZE_LESS,
  HR_SIZE_EQUAL,
  HR_SIZE_AND,    /* @a is no such conjunction itself */
  HR_SIZE_CHOOSE, /* @b if @a holds, and else @c */
} HrSizeOp;

struct _HrSize
{
  HrSizeOp op;
  const HrSize *a, *b, *c;
  gint64 number;
  guint tensor;
  gint64 low, high; /* both included */
  gint64 value;     /* in a loop, the first chunk's */
  guint id;         /* in the order of making */
  guint depth;      /* of the innermost loop whose start it reads, from 1; 0 for none */
  guint height;     /* of the expression */
  HrAlgebra *algebra;
};

typedef struct
{
  guint count;
  const HrSize **items;
} HrSizeList;

HrAlgebra *hr_algebra_new (void);
void hr_algebra_free (HrAlgebra *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrAlgebra, hr_algebra_free)

const HrSize *hr_size_number (HrAlgebra *algebra, gint64 number);
const HrSize *hr_size_read (HrAlgebra *algebra, HrSizeOp op, guint tensor, gint64 number,
                            gint64 value);
/* A new one for each call. */
const HrSize *hr_size_variable (HrAlgebra *algebra, guint depth);

/* Any op of two operands. A divisor under 1 counts as 1, so every expression has a value. */
const HrSize *hr_size_apply (HrSizeOp op, const HrSize *a, const HrSize *b);
const HrSize *hr_size_apply_number (HrSizeOp op, const HrSize *a, gint64 b);
const HrSize *hr_size_choose (const HrSize *condition, const HrSize *a, const HrSize *b);
const HrSize *hr_size_product (HrAlgebra *algebra, const HrSize *const *sizes, int count);

#define hr_size_add(a, b) hr_size_apply (HR_SIZE_ADD, a, b)
#define hr_size_subtract(a, b) hr_size_apply (HR_SIZE_SUBTRACT, a, b)
#define hr_size_multiply(a, b) hr_size_apply (HR_SIZE_MULTIPLY, a, b)
#define hr_size_divide(a, b) hr_size_apply (HR_SIZE_DIVIDE, a, b)
#define hr_size_min(a, b) hr_size_apply (HR_SIZE_MIN, a, b)
#define hr_size_max(a, b) hr_size_apply (HR_SIZE_MAX, a, b)
#define hr_size_less(a, b) hr_size_apply (HR_SIZE_LESS, a, b)
#define hr_size_equal(a, b) hr_size_apply (HR_SIZE_EQUAL, a, b)
#define hr_size_and(a, b) hr_size_apply (HR_SIZE_AND, a, b)
#define hr_size_plus(a, number) hr_size_apply_number (HR_SIZE_ADD, a, number)
#define hr_size_times(a, number) hr_size_apply_number (HR_SIZE_MULTIPLY, a, number)
#define hr_size_over(a, number) hr_size_apply_number (HR_SIZE_DIVIDE, a, number)
#define hr_size_at_least(a, number) hr_size_apply_number (HR_SIZE_MAX, a, number)
#define hr_size_equals(a, number) hr_size_apply_number (HR_SIZE_EQUAL, a, number)
#define hr_size_is_under(a, number) hr_size_apply_number (HR_SIZE_LESS, a, number)
#define hr_size_not(condition) hr_size_equals (condition, 0)
#define hr_size_reaches(a, number) hr_size_not (hr_size_is_under (a, number))

/* Whether it is that number at every size. */
static inline gboolean
hr_size_is (const HrSize *self, gint64 number)
{
  return self != NULL && self->op == HR_SIZE_NUMBER && self->number == number;
}

static inline gboolean
hr_size_is_reading (const HrSize *self)
{
  return self->op >= HR_SIZE_DIM && self->op <= HR_SIZE_RANK;
}

/* The same expression of what @replace gives for each reading. */
typedef const HrSize *(*HrReadingFunc) (const HrSize *reading, gpointer user_data);
const HrSize *hr_size_replace (const HrSize *self, HrReadingFunc replace, gpointer user_data);
