/* The normal form of comparisons. They are brought as near to a reading as they can be, so that the
 * many conditions of a graph fall together into a few. */
#include "engine/sizes/hr-size-private.h"

/* Numbers past this stand for no limit, and take no part in arithmetic. */
#define LARGEST ((gint64) 1 << 60)

static gboolean
is_condition (const HrSize *self)
{
  return self->low >= 0 && self->high <= 1;
}

static const HrSize *
get_truth (const HrSize *any, gboolean holds)
{
  return hr_size_number (any->algebra, holds);
}

/* Whether @a is at most @b, at every size. */
static gboolean
is_at_most (const HrSize *a, const HrSize *b)
{
  if (a == b || a->high <= b->low || (a->op == HR_SIZE_MIN && (a->a == b || a->b == b)) ||
      (b->op == HR_SIZE_MAX && (b->a == a || b->b == a)))
    return TRUE;
  return a->op != HR_SIZE_NUMBER && b->op != HR_SIZE_NUMBER && hr_size_subtract (b, a)->low >= 0;
}

static const HrSize *
exceeds (const HrSize *size, gint64 bound)
{
  const HrSize *number = hr_size_number (size->algebra, bound);
  gint64 scaled;

  if (size->op == HR_SIZE_DIVIDE && size->b->op == HR_SIZE_NUMBER &&
      !__builtin_mul_overflow (bound + 1, size->b->number, &scaled))
    return hr_size_reaches (size->a, scaled);
  if (size->op == HR_SIZE_MIN ||
      (size->op == HR_SIZE_MULTIPLY && bound == 0 && size->a->low >= 0 && size->b->low >= 0))
    return hr_size_and (hr_size_less (number, size->a), hr_size_less (number, size->b));
  if (size->op == HR_SIZE_MAX && size->b->high <= bound)
    return hr_size_less (number, size->a);
  return hr_size_make (HR_SIZE_LESS, number, size, NULL);
}

/* Writes "0 < @b - @a" or "0 = @b - @a" with nothing negative on either side. */
static const HrSize *
relate (HrSizeOp op, const HrSize *a, const HrSize *b)
{
  HrSum sum = { 0 }, sides[2] = { { 0 } };
  const HrSize *difference;
  gint64 factor;

  if (!hr_sum_add (&sum, b, 1) || !hr_sum_add (&sum, a, -1) || ABS (sum.number) > LARGEST)
    return NULL;
  difference = hr_sum_to_size (&sum, a->algebra);
  if (difference->low > 0 || difference->high < (op == HR_SIZE_LESS) || sum.count == 0)
    return get_truth (a, op == HR_SIZE_LESS ? difference->low > 0 : hr_size_is (difference, 0));
  factor = sum.terms[0].factor;
  if (sum.count == 1 && op == HR_SIZE_EQUAL)
    return sum.number % factor != 0
               ? get_truth (a, FALSE)
               : hr_size_make (op, sum.terms[0].size,
                               hr_size_number (a->algebra, -sum.number / factor), NULL);
  if (sum.count == 1)
    return factor > 0
               ? exceeds (sum.terms[0].size, hr_divide_down (-sum.number, factor))
               : hr_size_make (op, sum.terms[0].size,
                               hr_size_number (a->algebra, -hr_divide_down (-sum.number, -factor)),
                               NULL);
  for (guint i = 0; i < sum.count; i++)
    hr_sum_add (&sides[sum.terms[i].factor > 0], sum.terms[i].size, ABS (sum.terms[i].factor));
  sides[sum.number > 0].number = ABS (sum.number);
  a = hr_sum_to_size (&sides[op == HR_SIZE_EQUAL && factor > 0], a->algebra);
  b = hr_sum_to_size (&sides[op != HR_SIZE_EQUAL || factor < 0], a->algebra);
  return hr_size_make (op, a, b, NULL);
}

static const HrSize *
equal (const HrSize *a, const HrSize *b)
{
  if (hr_size_is (b, 1) && is_condition (a))
    return a;
  if (hr_size_is (b, 0) && a->op == HR_SIZE_LESS && a->a->high < G_MAXINT64)
    return hr_size_less (a->b, hr_size_plus (a->a, 1));
  if (hr_size_is (b, 0) && a->op == HR_SIZE_LESS && a->b->low > G_MININT64)
    return hr_size_less (hr_size_plus (a->b, -1), a->a);
  if (hr_size_is (b, 0) && a->op == HR_SIZE_EQUAL && hr_size_is (a->b, 0) && is_condition (a->a))
    return a->a;
  return relate (HR_SIZE_EQUAL, a, b);
}

/* Of two conditions that are no conjunctions. */
static gboolean
implies (const HrSize *a, const HrSize *b)
{
  if (a == b || b->op != HR_SIZE_LESS)
    return a == b;
  if (a->op == HR_SIZE_EQUAL && a->b->op == HR_SIZE_NUMBER)
    return (b->b == a->a && b->a->high < a->b->number) ||
           (b->a == a->a && a->b->number < b->b->low);
  return a->op == HR_SIZE_LESS &&
         ((a->b == b->b && b->a->high <= a->a->low) || (a->a == b->a && a->b->high <= b->b->low));
}

static int
compare_ids (gconstpointer a, gconstpointer b)
{
  return (int) (*(const HrSize *const *) a)->id - (int) (*(const HrSize *const *) b)->id;
}

static void
add_conjuncts (GPtrArray *all, const HrSize *rest)
{
  for (; rest != NULL; rest = rest->op == HR_SIZE_AND ? rest->b : NULL)
    {
      const HrSize *next = rest->op == HR_SIZE_AND ? rest->a : rest;
      gboolean is_new = TRUE;

      for (guint i = all->len; is_new && i-- > 0;)
        if (implies (all->pdata[i], next))
          is_new = FALSE;
        else if (implies (next, all->pdata[i]))
          g_ptr_array_remove_index_fast (all, i);
      if (is_new)
        g_ptr_array_add (all, (gpointer) next);
    }
}

static const HrSize *
conjoin (const HrSize *a, const HrSize *b)
{
  g_autoptr (GPtrArray) all = NULL;
  const HrSize *result;

  if (a == b || b->op == HR_SIZE_NUMBER)
    return hr_size_is (b, 0) ? b : a;
  all = g_ptr_array_new ();
  add_conjuncts (all, a);
  add_conjuncts (all, b);
  g_ptr_array_sort (all, compare_ids);
  result = all->pdata[all->len - 1];
  for (guint i = all->len - 1; i-- > 0;)
    result = hr_size_make (HR_SIZE_AND, all->pdata[i], result, NULL);
  return result;
}

const HrSize *
hr_size_compare (HrSizeOp op, const HrSize *a, const HrSize *b)
{
  if (op == HR_SIZE_LESS)
    return is_at_most (b, a) ? get_truth (a, FALSE) : relate (op, a, b);
  /* The others are symmetric. A number goes last. */
  if (a->op == HR_SIZE_NUMBER || (b->op != HR_SIZE_NUMBER && a->id > b->id))
    return hr_size_apply (op, b, a);
  if (op == HR_SIZE_EQUAL)
    return equal (a, b);
  if (op == HR_SIZE_AND)
    return conjoin (a, b);
  if (is_at_most (a, b) || is_at_most (b, a))
    return is_at_most (a, b) == (op == HR_SIZE_MIN) ? a : b;
  if (a->op == op && a->b->op == HR_SIZE_NUMBER && b->op == HR_SIZE_NUMBER)
    return hr_size_apply (op, a->a, hr_size_apply (op, a->b, b));
  return NULL;
}
