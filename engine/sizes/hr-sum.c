/* The normal form of arithmetic: a sum of multiples of products, each in the order of making. A
 * product of sums is not multiplied out. */
#include "engine/sizes/hr-size-private.h"

#define MAX_FACTORS 32

/* A number times sizes that are neither products nor multiples, by rising id. */
typedef struct
{
  gint64 number;
  guint count;
  const HrSize *factors[MAX_FACTORS];
} Product;

static gint64
get_common_divisor (gint64 a, gint64 b)
{
  return b == 0 ? ABS (a) : get_common_divisor (b, a % b);
}

/* Leaves room to negate the result. */
static gboolean
add_product (gint64 *total, gint64 a, gint64 b)
{
  return !__builtin_mul_overflow (a, b, &a) && !__builtin_add_overflow (*total, a, total) &&
         *total != G_MININT64;
}

gboolean
hr_sum_add (HrSum *self, const HrSize *size, gint64 factor)
{
  gint64 scaled = 0;
  guint at = 0;

  if (size->op == HR_SIZE_NUMBER)
    return add_product (&self->number, size->number, factor);
  if (size->op == HR_SIZE_ADD || size->op == HR_SIZE_SUBTRACT)
    return hr_sum_add (self, size->a, factor) &&
           hr_sum_add (self, size->b, size->op == HR_SIZE_ADD ? factor : -factor);
  if (size->op == HR_SIZE_MULTIPLY && size->b->op == HR_SIZE_NUMBER)
    return add_product (&scaled, size->b->number, factor) && hr_sum_add (self, size->a, scaled);

  while (at < self->count && self->terms[at].size->id < size->id)
    at++;
  if (at == self->count || self->terms[at].size != size)
    {
      if (self->count == HR_MAX_TERMS)
        return FALSE;
      memmove (self->terms + at + 1, self->terms + at, (self->count++ - at) * sizeof *self->terms);
      self->terms[at].size = size;
      self->terms[at].factor = 0;
    }
  if (!add_product (&self->terms[at].factor, factor, 1))
    return FALSE;
  if (self->terms[at].factor == 0)
    memmove (self->terms + at, self->terms + at + 1, (--self->count - at) * sizeof *self->terms);
  return TRUE;
}

static const HrSize *
scale (const HrSize *size, gint64 factor)
{
  return factor == 1
             ? size
             : hr_size_make (HR_SIZE_MULTIPLY, size, hr_size_number (size->algebra, factor), NULL);
}

/* What is added comes before what is taken away. */
const HrSize *
hr_sum_to_size (const HrSum *self, HrAlgebra *algebra)
{
  const HrSize *total = NULL;
  gint64 number = self->number;

  for (guint i = 0; i < self->count; i++)
    if (self->terms[i].factor > 0)
      {
        const HrSize *term = scale (self->terms[i].size, self->terms[i].factor);

        total = total != NULL ? hr_size_make (HR_SIZE_ADD, total, term, NULL) : term;
      }
  if (total == NULL)
    {
      total = hr_size_number (algebra, number);
      number = 0;
    }
  for (guint i = 0; i < self->count; i++)
    if (self->terms[i].factor < 0)
      total = hr_size_make (HR_SIZE_SUBTRACT, total,
                            scale (self->terms[i].size, -self->terms[i].factor), NULL);
  return number == 0 ? total
                     : hr_size_make (number > 0 ? HR_SIZE_ADD : HR_SIZE_SUBTRACT, total,
                                     hr_size_number (algebra, ABS (number)), NULL);
}

static const HrSize *
combine (const HrSize *a, gint64 factor_a, const HrSize *b, gint64 factor_b)
{
  HrSum sum = { 0 };

  return hr_sum_add (&sum, a, factor_a) && (b == NULL || hr_sum_add (&sum, b, factor_b))
             ? hr_sum_to_size (&sum, a->algebra)
             : NULL;
}

/* Takes the largest number that divides every term out of @self, and returns it. */
static gint64
take_content (HrSum *self)
{
  gint64 content = self->number;

  for (guint i = 0; i < self->count; i++)
    content = get_common_divisor (content, self->terms[i].factor);
  for (guint i = 0; i < self->count; i++)
    self->terms[i].factor /= content;
  self->number = content != 0 ? self->number / content : 0;
  return content;
}

static gboolean
multiply_by (Product *self, const HrSize *size)
{
  HrSum sum = { 0 };
  gint64 number = 0;
  guint at = self->count;

  if (size->op == HR_SIZE_MULTIPLY && size->b->op != HR_SIZE_NUMBER)
    return multiply_by (self, size->a) && multiply_by (self, size->b);
  if (!hr_sum_add (&sum, size, 1) ||
      !add_product (&number, self->number, sum.count > 0 ? take_content (&sum) : sum.number))
    return FALSE;
  self->number = number;
  if (sum.count == 0)
    return TRUE;
  size = hr_sum_to_size (&sum, size->algebra);
  if (size->op == HR_SIZE_MULTIPLY)
    return multiply_by (self, size);
  if (self->count == MAX_FACTORS)
    return FALSE;
  for (self->count++; at > 0 && self->factors[at - 1]->id > size->id; at--)
    self->factors[at] = self->factors[at - 1];
  self->factors[at] = size;
  return TRUE;
}

static const HrSize *
multiply_out (const Product *self, HrAlgebra *algebra)
{
  const HrSize *product = NULL;

  for (guint i = 0; i < self->count; i++)
    if (self->factors[i] != NULL)
      product = product != NULL ? hr_size_make (HR_SIZE_MULTIPLY, product, self->factors[i], NULL)
                                : self->factors[i];
  return product != NULL ? combine (product, self->number, NULL, 0)
                         : hr_size_number (algebra, self->number);
}

/* Whole multiples of @divisor come out of the division, and so its numerator is seldom negative. */
static const HrSize *
divide_by_number (HrSizeOp op, const HrSize *a, gint64 divisor)
{
  HrSum sum = { 0 }, whole = { 0 }, rest = { 0 };
  const HrSize *above, *quotient;
  gint64 common = divisor, joint = 0;

  if (!hr_sum_add (&sum, a, 1))
    return NULL;
  whole.number = hr_divide_down (sum.number, divisor);
  rest.number = sum.number % divisor + (sum.number % divisor < 0 ? divisor : 0);
  for (guint i = 0; i < sum.count; i++)
    if (sum.terms[i].factor % divisor == 0)
      hr_sum_add (&whole, sum.terms[i].size, sum.terms[i].factor / divisor);
    else
      {
        rest.terms[rest.count++] = sum.terms[i];
        common = get_common_divisor (common, sum.terms[i].factor);
      }
  if (op == HR_SIZE_MODULO)
    {
      above = hr_sum_to_size (&rest, a->algebra);
      return above->low >= 0 && above->high < divisor
                 ? above
                 : hr_size_make (op, above, hr_size_number (a->algebra, divisor), NULL);
    }
  for (guint i = 0; i < rest.count; i++)
    rest.terms[i].factor /= common;
  rest.number /= common;
  divisor /= common;
  above = hr_sum_to_size (&rest, a->algebra);
  /* Two divisions in a row are one. */
  if (rest.count == 1 && rest.terms[0].factor == 1 && rest.terms[0].size->op == HR_SIZE_DIVIDE &&
      rest.terms[0].size->b->op == HR_SIZE_NUMBER &&
      add_product (&joint, rest.terms[0].size->b->number, divisor))
    quotient = hr_size_over (
        hr_size_plus (rest.terms[0].size->a, rest.number * rest.terms[0].size->b->number), joint);
  else
    quotient = hr_size_make (op, above, hr_size_number (a->algebra, divisor), NULL);
  return hr_sum_add (&whole, quotient, 1) ? hr_sum_to_size (&whole, a->algebra) : NULL;
}

/* Common factors cancel, unless they may be negative. Where one is 0, there is no right answer. */
static const HrSize *
divide (HrSizeOp op, const HrSize *a, const HrSize *b)
{
  Product above = { 1 }, below = { 1 };
  gboolean cancels = FALSE;

  if (b->op == HR_SIZE_NUMBER)
    return divide_by_number (op, a, MAX (b->number, 1));
  if (!multiply_by (&above, a) || !multiply_by (&below, b))
    return NULL;
  for (guint i = 0; i < above.count; i++)
    for (guint k = 0; k < below.count && above.factors[i] != NULL; k++)
      if (above.factors[i] == below.factors[k] && above.factors[i]->low >= 0)
        {
          above.factors[i] = below.factors[k] = NULL;
          cancels = TRUE;
        }
  if (!cancels)
    return NULL;
  a = hr_size_apply (op, multiply_out (&above, b->algebra), multiply_out (&below, b->algebra));
  return op == HR_SIZE_DIVIDE || hr_size_is (a, 0) ? a : NULL;
}

const HrSize *
hr_size_reckon (HrSizeOp op, const HrSize *a, const HrSize *b)
{
  Product product = { 1 };

  if (op == HR_SIZE_ADD || op == HR_SIZE_SUBTRACT)
    return combine (a, 1, b, op == HR_SIZE_ADD ? 1 : -1);
  if (op != HR_SIZE_MULTIPLY)
    return divide (op, a, b);
  return multiply_by (&product, a) && multiply_by (&product, b)
             ? multiply_out (&product, a->algebra)
             : NULL;
}
