#include "engine/explain/hr-growth.h"

#include "engine/bind/hr-bind.h"
#include "engine/rules/hr-shapes.h"

#include <math.h>

#define MAX_DIMS 16
#define MAX_TERMS 32
#define MAX_HEIGHT 2000 /* of an expression; reading it recurses so deep */

typedef struct
{
  guint8 powers[MAX_DIMS];
  double factor;
} Term;

typedef struct
{
  gboolean is_unknown;
  guint count;
  Term terms[MAX_TERMS];
} Polynomial;

struct _HrGrowth
{
  const HrGraph *graph;
  HrGraph *reference; /* NULL if the model has no dimensions */
  HrShapes *shapes;
  const HrDim *dims;
  guint n_dims;
  GHashTable *known; /* HrSize → Polynomial */
};

HrGrowth *
hr_growth_new (const HrGraph *graph, const HrPlan *plan)
{
  HrGrowth *self = g_new0 (HrGrowth, 1);
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (plan);

  self->graph = graph;
  self->dims = hr_graph_get_dims (graph, &self->n_dims);
  self->known = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  for (guint i = 0; i < self->n_dims; i++)
    hr_plan_set_dim (sizes, self->dims[i].name, self->dims[i].size);
  sizes->training.enabled = FALSE;
  if (self->n_dims > 0)
    self->reference = hr_bind_for_export (hr_graph_get_model (graph), sizes, NULL, NULL);
  if (self->reference != NULL)
    self->shapes = hr_shapes_new (self->reference, NULL);
  return self;
}

void
hr_growth_free (HrGrowth *self)
{
  g_hash_table_unref (self->known);
  g_clear_pointer (&self->shapes, hr_shapes_free);
  g_clear_pointer (&self->reference, hr_graph_unref);
  g_free (self);
}

static void
add_term (Polynomial *self, Term term)
{
  guint i = 0;

  while (i < self->count && memcmp (self->terms[i].powers, term.powers, MAX_DIMS) != 0)
    i++;
  if (i == MAX_TERMS)
    self->is_unknown = TRUE;
  else if (i == self->count)
    self->terms[self->count++] = term;
  else
    self->terms[i].factor += term.factor;
  if (i < self->count && self->terms[i].factor == 0)
    self->terms[i] = self->terms[--self->count];
}

/* Adds @other times @by. */
static void
add_multiple (Polynomial *self, const Polynomial *other, Term by)
{
  self->is_unknown |= other->is_unknown;
  for (guint i = 0; i < other->count; i++)
    {
      Term term = { .factor = other->terms[i].factor * by.factor };

      for (guint k = 0; k < MAX_DIMS; k++)
        term.powers[k] = MIN (other->terms[i].powers[k] + by.powers[k], G_MAXUINT8);
      add_term (self, term);
    }
}

static void
add_product (Polynomial *self, const Polynomial *a, const Polynomial *b)
{
  self->is_unknown |= b->is_unknown;
  for (guint i = 0; i < b->count; i++)
    add_multiple (self, a, b->terms[i]);
}

static double
evaluate (const HrGrowth *self, const Term *term)
{
  double value = term->factor;

  for (guint k = 0; k < MIN (self->n_dims, MAX_DIMS); k++)
    value *= pow ((double) self->dims[k].size, term->powers[k]);
  return value;
}

static void
read_dimension (const HrGrowth *self, const HrSize *size, Polynomial *result)
{
  const HrSourceGraph *source = hr_graph_get_source (self->graph);
  const HrTensor *tensor = hr_graph_get_tensor (self->reference, size->tensor);
  g_autofree char *name = NULL;
  Term term = { .factor = 1 };
  guint k = 0;

  for (guint i = 0; i < source->n_inputs && name == NULL; i++)
    if (g_str_equal (source->inputs[i].name, tensor->name))
      name = hr_dup_dim_name (&source->inputs[i], (int) size->number);
  while (k < self->n_dims && g_strcmp0 (self->dims[k].name, name) != 0)
    k++;
  result->is_unknown = name == NULL || (k >= MAX_DIMS && k < self->n_dims);
  if (k < MIN (self->n_dims, MAX_DIMS))
    term.powers[k] = 1;
  else
    term.factor = (double) size->value;
  add_term (result, term);
}

static const Polynomial *
read_size (HrGrowth *self, const HrSize *size)
{
  Polynomial *result = g_hash_table_lookup (self->known, size);
  const HrSize *same = size->op == HR_SIZE_CHOOSE ? (size->a->value ? size->b : size->c)
                       : size->op != HR_SIZE_MIN && size->op != HR_SIZE_MAX             ? NULL
                       : size->a->value == size->value && size->a->op != HR_SIZE_NUMBER ? size->a
                       : size->b->value == size->value                                  ? size->b
                                                                                        : size->a;
  double rest = (double) size->value;

  if (result != NULL || (same != NULL && size->height <= MAX_HEIGHT))
    return result != NULL ? result : read_size (self, same);
  g_hash_table_insert (self->known, (gpointer) size, result = g_new0 (Polynomial, 1));
  if (size->height > MAX_HEIGHT || size->op == HR_SIZE_ELEMENT)
    result->is_unknown = TRUE;
  else if (size->op == HR_SIZE_DIM)
    read_dimension (self, size, result);
  else if (size->op == HR_SIZE_MULTIPLY)
    add_product (result, read_size (self, size->a), read_size (self, size->b));
  else if (size->op == HR_SIZE_ADD || size->op == HR_SIZE_SUBTRACT)
    {
      *result = *read_size (self, size->a);
      add_multiple (result, read_size (self, size->b),
                    (Term){ .factor = size->op == HR_SIZE_ADD ? 1 : -1 });
    }
  else if (size->op == HR_SIZE_DIVIDE)
    {
      const Polynomial *divisor = read_size (self, size->b);

      add_multiple (result, read_size (self, size->a),
                    (Term){ .factor = 1.0 / (double) MAX (size->b->value, 1) });
      /* A reshape's open axis is a quotient of products. */
      for (guint i = 0; i < result->count && divisor->count > 0; i++)
        for (guint k = 0; k < MIN (self->n_dims, MAX_DIMS); k++)
          {
            guint8 power = divisor->terms[0].powers[k];

            result->is_unknown |= divisor->count > 1 || power > result->terms[i].powers[k];
            result->terms[i].powers[k] -= MIN (power, result->terms[i].powers[k]);
            result->terms[i].factor *= pow ((double) self->dims[k].size, power);
          }
    }
  /* This takes up the rounding. */
  for (guint i = 0; i < result->count; i++)
    rest -= evaluate (self, &result->terms[i]);
  add_term (result, (Term){ .factor = rest });
  for (guint i = result->count; i-- > 0;)
    if (fabs (result->terms[i].factor) < 1e-9 && fabs (evaluate (self, &result->terms[i])) < 1e-6)
      result->terms[i] = result->terms[--result->count];
  return result;
}

/* The highest degree first. */
static int
compare_terms (gconstpointer a, gconstpointer b)
{
  int difference = 0;

  for (guint k = 0; k < MAX_DIMS; k++)
    difference += ((const Term *) b)->powers[k] - ((const Term *) a)->powers[k];
  return difference != 0 ? difference : memcmp (b, a, MAX_DIMS);
}

/* An axis that a loop cuts has its chunk's length at every size. */
static Polynomial
read_stay (HrGrowth *self, const HrStay *stay)
{
  const HrTensor *own = hr_graph_get_tensor (self->graph, stay->tensor),
                 *tensor = self->shapes != NULL ? hr_graph_find_tensor (self->reference, own->name)
                                                : NULL;
  Polynomial result = { FALSE, 1, { { .factor = (double) stay->bytes } } };

  if (self->n_dims == 0 || stay->bytes == 0)
    return result;
  if (tensor == NULL || !hr_shape_equal (&tensor->shape, &own->shape) ||
      stay->shape.rank != own->shape.rank || own->size_kind != HR_SIZE_EXACT)
    return (Polynomial){ TRUE };
  for (int axis = 0; axis < own->shape.rank; axis++)
    if (stay->shape.dims[axis] == own->shape.dims[axis])
      {
        Polynomial before = result;

        for (guint i = 0; i < before.count; i++)
          before.terms[i].factor /= (double) own->shape.dims[axis];
        result.count = 0;
        add_product (&result, &before,
                     read_size (self, hr_shapes_get_dims (self->shapes, tensor)[axis]));
      }
  qsort (result.terms, result.count, sizeof (Term), compare_terms);
  return result;
}

/* A name such as "past + seq" gets brackets. */
static void
append_name (GString *text, const char *name)
{
  g_string_append_printf (text, strpbrk (name, "+-*/ ") != NULL ? "(%s)" : "%s", name);
}

static guint
find_highest_power (const Term *term)
{
  guint highest = 0;

  for (guint k = 0; k < MAX_DIMS; k++)
    highest = MAX (highest, term->powers[k]);
  return highest;
}

char *
hr_growth_dup_formula (HrGrowth *self, const HrStay *stay)
{
  Polynomial bytes = read_stay (self, stay);
  GString *text = g_string_new (NULL);

  for (const Term *term = bytes.terms; term < bytes.terms + bytes.count; term++)
    {
      char number[G_ASCII_DTOSTR_BUF_SIZE];

      g_string_append (text, term == bytes.terms ? (term->factor < 0 ? "-" : "")
                             : term->factor < 0  ? " - "
                                                 : " + ");
      g_string_append (text, g_ascii_formatd (number, sizeof number, "%.13g", fabs (term->factor)));
      for (guint power = find_highest_power (term); power > 0; power--)
        for (guint k = 0; k < MAX_DIMS; k++)
          if (term->powers[k] == power)
            {
              append_name (g_string_append_c (text, '*'), self->dims[k].name);
              if (power > 1)
                g_string_append_printf (text, "^%u", power);
            }
    }
  return g_string_free (text, bytes.is_unknown);
}

char *
hr_growth_dup_words (HrGrowth *self, const HrStay *stay)
{
  Polynomial bytes = read_stay (self, stay);
  GString *text = g_string_new (NULL);
  Term top = { 0 };

  for (guint i = 0; i < bytes.count; i++)
    if (evaluate (self, &bytes.terms[i]) > evaluate (self, &top))
      top = bytes.terms[i];
  for (guint power = find_highest_power (&top); power > 0; power--)
    {
      g_autoptr (GString) names = g_string_new (NULL);
      guint count = 0;

      for (guint k = 0; k < MAX_DIMS; k++)
        if (top.powers[k] == power && self->dims[k].size > 1)
          append_name (g_string_append (names, count++ > 0 ? " × " : ""), self->dims[k].name);
      if (count == 0)
        continue;
      g_string_append (text, text->len > 0 ? " × " : "");
      g_string_append_printf (text, count > 1 && power > 1 ? "(%s)" : "%s", names->str);
      if (power > 3)
        g_string_append_printf (text, "^%u", power);
      else
        g_string_append (text, power == 3 ? "³" : power == 2 ? "²" : "");
    }
  return g_string_free (text, bytes.is_unknown || text->len == 0);
}
