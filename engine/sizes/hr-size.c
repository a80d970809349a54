/* Making sizes, with their intervals and values. */
#include "engine/base/hr-shape.h"
#include "engine/sizes/hr-size-private.h"

__extension__ typedef __int128 Wide;

struct _HrAlgebra
{
  GHashTable *sizes;
};

static guint
hash_size (gconstpointer data)
{
  const HrSize *self = data;
  guint hash = self->op * 31 + self->tensor * 7919 + g_int64_hash (&self->number) * 131;

  for (guint i = 0; i < 3; i++)
    hash = hash * 31 + g_direct_hash (i == 0 ? self->a : i == 1 ? self->b : self->c);
  return hash;
}

static gboolean
equal_sizes (gconstpointer first, gconstpointer second)
{
  const HrSize *a = first, *b = second;

  return a->op == b->op && a->a == b->a && a->b == b->b && a->c == b->c && a->tensor == b->tensor &&
         a->number == b->number;
}

HrAlgebra *
hr_algebra_new (void)
{
  HrAlgebra *self = g_new (HrAlgebra, 1);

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
      size->id = g_hash_table_size (algebra->sizes);
      size->algebra = algebra;
      g_hash_table_add (algebra->sizes, size);
    }
  return size;
}

const HrSize *
hr_size_number (HrAlgebra *algebra, gint64 number)
{
  return intern (algebra, &(HrSize){ HR_SIZE_NUMBER, .number = number, .low = number,
                                     .high = number, .value = number });
}

const HrSize *
hr_size_read (HrAlgebra *algebra, HrSizeOp op, guint tensor, gint64 number, gint64 value)
{
  gboolean is_free = op == HR_SIZE_ELEMENT;

  return intern (algebra,
                 &(HrSize){ op, .number = number, .tensor = tensor, .low = is_free ? G_MININT64 : 0,
                            .high = is_free ? G_MAXINT64 : HR_MAX_ELEMENTS, .value = value,
                            .height = 1 });
}

const HrSize *
hr_size_variable (HrAlgebra *algebra, guint depth)
{
  return intern (algebra, &(HrSize){ HR_SIZE_VARIABLE, .number = g_hash_table_size (algebra->sizes),
                                     .high = HR_MAX_ELEMENTS, .depth = depth, .height = 1 });
}

gint64
hr_divide_down (gint64 a, gint64 b)
{
  return a / b - (a % b < 0);
}

/* It stops at the ends of 64 bits, which no tensor's size comes near. */
static gint64
evaluate (HrSizeOp op, gint64 a, gint64 b)
{
  Wide result;

  switch (op)
    {
    case HR_SIZE_ADD:
      result = (Wide) a + b;
      break;
    case HR_SIZE_SUBTRACT:
      result = (Wide) a - b;
      break;
    case HR_SIZE_MULTIPLY:
    case HR_SIZE_AND:
      result = (Wide) a * b;
      break;
    case HR_SIZE_DIVIDE:
      return hr_divide_down (a, b);
    case HR_SIZE_MODULO:
      return a % b + (a % b < 0 ? b : 0);
    case HR_SIZE_MIN:
      return MIN (a, b);
    case HR_SIZE_MAX:
      return MAX (a, b);
    default:
      return op == HR_SIZE_LESS ? a < b : a == b;
    }
  return (gint64) CLAMP (result, G_MININT64, G_MAXINT64);
}

static void
find_interval (HrSize *self)
{
  const HrSize *a = self->a, *b = self->b;

  if (self->op == HR_SIZE_CHOOSE)
    {
      self->low = MIN (b->low, self->c->low);
      self->high = MAX (b->high, self->c->high);
    }
  else if (self->op == HR_SIZE_MODULO)
    self->high = a->low >= 0 ? MIN (a->high, b->high - 1) : b->high - 1;
  else if (self->op == HR_SIZE_EQUAL)
    self->high = a->low <= b->high && b->low <= a->high;
  else
    {
      /* The rest rise or fall with each operand, so their extremes lie at the corners. */
      self->low = G_MAXINT64;
      self->high = G_MININT64;
      for (int corner = 0; corner < 4; corner++)
        {
          gint64 value =
              evaluate (self->op, corner & 1 ? a->high : a->low, corner & 2 ? b->high : b->low);

          self->low = MIN (self->low, value);
          self->high = MAX (self->high, value);
        }
    }
}

const HrSize *
hr_size_make (HrSizeOp op, const HrSize *a, const HrSize *b, const HrSize *c)
{
  HrSize draft = { op, a, b, c };

  find_interval (&draft);
  if (draft.low == draft.high)
    return hr_size_number (a->algebra, draft.low);
  draft.value = c != NULL ? (a->value ? b : c)->value : evaluate (op, a->value, b->value);
  draft.depth = MAX (MAX (a->depth, b->depth), c != NULL ? c->depth : 0);
  draft.height = MAX (MAX (a->height, b->height), c != NULL ? c->height : 0) + 1;
  return intern (a->algebra, &draft);
}

const HrSize *
hr_size_apply (HrSizeOp op, const HrSize *a, const HrSize *b)
{
  gboolean divides = op == HR_SIZE_DIVIDE || op == HR_SIZE_MODULO;
  const HrSize *normal;

  if (a == NULL || b == NULL)
    return NULL;
  if (a->op == HR_SIZE_NUMBER && b->op == HR_SIZE_NUMBER)
    return hr_size_number (a->algebra,
                           evaluate (op, a->number, divides ? MAX (b->number, 1) : b->number));
  normal = op <= HR_SIZE_MODULO ? hr_size_reckon (op, a, b) : hr_size_compare (op, a, b);
  return normal != NULL ? normal
                        : hr_size_make (op, a, divides ? hr_size_at_least (b, 1) : b, NULL);
}

const HrSize *
hr_size_apply_number (HrSizeOp op, const HrSize *a, gint64 b)
{
  return a != NULL ? hr_size_apply (op, a, hr_size_number (a->algebra, b)) : NULL;
}

const HrSize *
hr_size_choose (const HrSize *condition, const HrSize *a, const HrSize *b)
{
  if (condition == NULL || a == NULL || b == NULL)
    return NULL;
  if (condition->op == HR_SIZE_NUMBER || a == b)
    return condition->value ? a : b;
  /* Where the two are equal, either will do. */
  if (condition == hr_size_equal (a, b))
    return b;
  return hr_size_make (HR_SIZE_CHOOSE, condition, a, b);
}

const HrSize *
hr_size_product (HrAlgebra *algebra, const HrSize *const *sizes, int count)
{
  const HrSize *product = hr_size_number (algebra, 1);

  for (int i = 0; i < count; i++)
    product = hr_size_multiply (product, sizes[i]);
  return product;
}

static const HrSize *
replace_in (const HrSize *self, HrReadingFunc replace, gpointer user_data, GHashTable *done)
{
  const HrSize *result, *a, *b;

  if (self == NULL || self->a == NULL)
    return self != NULL && hr_size_is_reading (self) ? replace (self, user_data) : self;
  if (g_hash_table_lookup_extended (done, self, NULL, (gpointer *) &result))
    return result;
  a = replace_in (self->a, replace, user_data, done);
  b = replace_in (self->b, replace, user_data, done);
  result = self->op == HR_SIZE_CHOOSE
               ? hr_size_choose (a, b, replace_in (self->c, replace, user_data, done))
               : hr_size_apply (self->op, a, b);
  g_hash_table_insert (done, (gpointer) self, (gpointer) result);
  return result;
}

const HrSize *
hr_size_replace (const HrSize *self, HrReadingFunc replace, gpointer user_data)
{
  g_autoptr (GHashTable) done =
      self != NULL && self->a != NULL ? g_hash_table_new (NULL, NULL) : NULL;

  return replace_in (self, replace, user_data, done);
}
