#include "engine/export/script/hr-size.h"

#define MAX_FACTORS 32

struct _HrAlgebra
{
  guint n_probes;
  GHashTable *sizes;
  gint64 n_indices;
};

static guint
hash_size (gconstpointer data)
{
  const HrSize *self = data;

  return ((g_direct_hash (self->a) * 31 + g_direct_hash (self->b)) * 31 +
          g_direct_hash (self->tensor)) *
             31 +
         g_int64_hash (&self->number) * 16 + self->op;
}

static gboolean
equal_sizes (gconstpointer first, gconstpointer second)
{
  const HrSize *a = first, *b = second;

  return a->op == b->op && a->a == b->a && a->b == b->b && a->tensor == b->tensor &&
         a->number == b->number;
}

HrAlgebra *
hr_algebra_new (guint n_probes)
{
  HrAlgebra *self = g_new0 (HrAlgebra, 1);

  self->n_probes = n_probes;
  self->sizes = g_hash_table_new_full (hash_size, equal_sizes, g_free, NULL);
  return self;
}

void
hr_algebra_free (HrAlgebra *self)
{
  g_hash_table_unref (self->sizes);
  g_free (self);
}

static const HrSize *
intern (HrAlgebra *algebra, const HrSize *draft)
{
  HrSize *size = g_hash_table_lookup (algebra->sizes, draft);

  if (size == NULL)
    {
      size = g_memdup2 (draft, sizeof *draft);
      size->algebra = algebra;
      g_hash_table_add (algebra->sizes, size);
    }
  return size;
}

const HrSize *
hr_size_number (HrAlgebra *algebra, gint64 number)
{
  HrSize draft = { HR_SIZE_NUMBER, .number = number };

  for (guint i = 0; i < algebra->n_probes; i++)
    draft.values[i] = number;
  return intern (algebra, &draft);
}

const HrSize *
hr_size_read (HrAlgebra *algebra, HrSizeOp op, const HrTensor *tensor, gint64 number,
              const gint64 *values)
{
  HrSize draft = { op, .number = number, .tensor = tensor, .height = 1 };

  memcpy (draft.values, values, algebra->n_probes * sizeof (gint64));
  return intern (algebra, &draft);
}

const HrSize *
hr_size_index (HrAlgebra *algebra, guint depth)
{
  return intern (algebra, &(HrSize){ HR_SIZE_INDEX, .number = algebra->n_indices++, .depth = depth,
                                     .height = 1 });
}

/* Wraps round as a runtime's integers do. */
static gint64
evaluate (HrSizeOp op, gint64 a, gint64 b)
{
  switch (op)
    {
    case HR_SIZE_ADD:
      return (gint64) ((guint64) a + (guint64) b);
    case HR_SIZE_SUBTRACT:
      return (gint64) ((guint64) a - (guint64) b);
    case HR_SIZE_MULTIPLY:
      return (gint64) ((guint64) a * (guint64) b);
    case HR_SIZE_DIVIDE:
      return b > 0 ? a / b : 0;
    case HR_SIZE_MIN:
      return MIN (a, b);
    default:
      return MAX (a, b);
    }
}

/* Takes "x + 3" or "x × 3" apart. */
static const HrSize *
split_number (const HrSize *self, HrSizeOp op, gint64 *number)
{
  gboolean splits = self->op == op && self->b->op == HR_SIZE_NUMBER;

  *number = splits ? self->b->number : op == HR_SIZE_MULTIPLY;
  return splits ? self->a : self;
}

/* With a number on the right. NULL if there is no simpler form. */
static const HrSize *
simplify_with_number (HrSizeOp op, const HrSize *a, gint64 number)
{
  gint64 own;

  if (number == (op == HR_SIZE_MULTIPLY || op == HR_SIZE_DIVIDE) && op != HR_SIZE_MIN &&
      op != HR_SIZE_MAX)
    return a;
  if (op == HR_SIZE_SUBTRACT)
    return hr_size_plus (a, evaluate (HR_SIZE_SUBTRACT, 0, number));
  if (op == HR_SIZE_MULTIPLY && number == 0)
    return hr_size_number (a->algebra, 0);
  if (op == HR_SIZE_MAX && number == 0 && a->op == HR_SIZE_DIM)
    return a;
  if (op != HR_SIZE_DIVIDE && split_number (a, op, &own) != a)
    return hr_size_apply_number (op, a->a, evaluate (op, own, number));
  if (op == HR_SIZE_DIVIDE && number > 0 && split_number (a, HR_SIZE_MULTIPLY, &own) != a &&
      own % number == 0)
    return hr_size_times (a->a, own / number);
  return NULL;
}

static const HrSize *
simplify (HrSizeOp op, const HrSize *a, const HrSize *b)
{
  gint64 offset_a, offset_b;
  gboolean same_base =
      split_number (a, HR_SIZE_ADD, &offset_a) == split_number (b, HR_SIZE_ADD, &offset_b);

  if (a->op == HR_SIZE_NUMBER && b->op == HR_SIZE_NUMBER)
    return hr_size_number (a->algebra, evaluate (op, a->number, b->number));
  if (b->op == HR_SIZE_NUMBER)
    return simplify_with_number (op, a, b->number);
  if (a->op == HR_SIZE_NUMBER && op != HR_SIZE_SUBTRACT && op != HR_SIZE_DIVIDE)
    return hr_size_apply (op, b, a);
  if (same_base && op == HR_SIZE_SUBTRACT)
    return hr_size_number (a->algebra, evaluate (op, offset_a, offset_b));
  if (same_base && (op == HR_SIZE_MIN || op == HR_SIZE_MAX))
    return evaluate (op, offset_a, offset_b) == offset_a ? a : b;
  return NULL;
}

const HrSize *
hr_size_apply (HrSizeOp op, const HrSize *a, const HrSize *b)
{
  const HrSize *simpler = a != NULL && b != NULL ? simplify (op, a, b) : NULL;
  HrSize draft = { op, a, b };

  if (a == NULL || b == NULL || simpler != NULL)
    return simpler;
  draft.depth = MAX (a->depth, b->depth);
  draft.height = MAX (a->height, b->height) + 1;
  for (guint i = 0; i < a->algebra->n_probes; i++)
    draft.values[i] = evaluate (op, a->values[i], b->values[i]);
  return intern (a->algebra, &draft);
}

const HrSize *
hr_size_apply_number (HrSizeOp op, const HrSize *a, gint64 b)
{
  return a != NULL ? hr_size_apply (op, a, hr_size_number (a->algebra, b)) : NULL;
}

typedef struct
{
  gint64 number;
  guint count;
  const HrSize *factors[MAX_FACTORS];
} Monomial;

/* @room is how many factors @self may become. */
static void
collect_factors (const HrSize *self, Monomial *monomial, guint room)
{
  guint before = monomial->count;

  if (self->op == HR_SIZE_NUMBER)
    monomial->number = evaluate (HR_SIZE_MULTIPLY, monomial->number, self->number);
  else if (self->op != HR_SIZE_MULTIPLY || room < 2)
    monomial->factors[monomial->count++] = self;
  else
    {
      collect_factors (self->a, monomial, room - 1);
      collect_factors (self->b, monomial, room - (monomial->count - before));
    }
}

static const HrSize *
multiply_out (HrAlgebra *algebra, const Monomial *monomial)
{
  const HrSize *product = hr_size_number (algebra, 1);

  for (guint i = 0; i < monomial->count; i++)
    if (monomial->factors[i] != NULL)
      product = hr_size_multiply (product, monomial->factors[i]);
  return hr_size_times (product, monomial->number);
}

const HrSize *
hr_size_cancel (const HrSize *a, const HrSize *b)
{
  Monomial above = { 1 }, below = { 1 };
  gint64 common;

  if (a == NULL || b == NULL)
    return NULL;
  collect_factors (a, &above, MAX_FACTORS);
  collect_factors (b, &below, MAX_FACTORS);
  for (guint i = 0; i < above.count; i++)
    for (guint k = 0; k < below.count && above.factors[i] != NULL; k++)
      if (above.factors[i] == below.factors[k])
        above.factors[i] = below.factors[k] = NULL;
  common = above.number;
  for (gint64 rest = below.number, next; rest > 0; rest = next)
    {
      next = common % rest;
      common = rest;
    }
  if (common > 0 && above.number > 0 && below.number > 0)
    {
      above.number /= common;
      below.number /= common;
    }
  return hr_size_divide (multiply_out (a->algebra, &above), multiply_out (a->algebra, &below));
}

const HrSize *
hr_size_product (HrAlgebra *algebra, const HrSize *const *sizes, int count)
{
  const HrSize *product = hr_size_number (algebra, 1);

  for (int i = 0; i < count; i++)
    product = hr_size_multiply (product, sizes[i]);
  return product;
}

gboolean
hr_size_has_values (const HrSize *self, const gint64 *values)
{
  return self != NULL &&
         memcmp (self->values, values, self->algebra->n_probes * sizeof (gint64)) == 0;
}

gboolean
hr_size_matches (const HrSize *a, const HrSize *b)
{
  return b != NULL && hr_size_has_values (a, b->values);
}
