#include "engine/train/hr-rule-cache.h"

#include "engine/binder/hr-binder.h"
#include "engine/graph/hr-graph-builder.h"
#include "engine/train/hr-formula.h"

/* A known value up to this size is a part of the key. A larger one has to be the very tensor. */
#define MAX_KEYED_BYTES 512

/* The nodes that the first op of a kind was given. */
typedef struct
{
  guint first_node, end_node;
  gsize prefix_length; /* of their names */
  guint tensors[];     /* its operands, and then its results */
} Entry;

typedef struct
{
  const HrGradientRule *rule;
  const HrFormula *formula;
  HrGradient *gradient;
  guint *values; /* by term */
  guint8 *done;
} Specialiser;

static guint evaluate (Specialiser *self, guint index);

static guint
evaluate_op (Specialiser *self, const HrFormulaTerm *term)
{
  guint operands[HR_TERM_MAX_OPERANDS] = { 0 };

  for (guint i = 0; i < term->n_operands; i++)
    operands[i] = evaluate (self, term->operands[i]);
  /* A scale that is left out is 1. */
  if (term->n_operands == 2 && operands[1] == HR_NONE)
    return operands[0];
  return hr_expansion_add (self->gradient->x, term->name, NULL, operands, term->n_operands, NULL,
                           1);
}

/* Float16 does not hold the reciprocal of a large count. */
static guint
emit_share (HrExpansion *x, guint value, double count)
{
  guint wide = hr_emit_widen (x, value);

  return hr_emit_cast (x, hr_emit (x, "Mul", wide, hr_emit_like (x, wide, 1 / MAX (count, 1))),
                       hr_expansion_dtype (x, value));
}

static guint
evaluate_call (Specialiser *self, const HrFormulaTerm *term, guint value)
{
  HrGradient *gradient = self->gradient;
  HrExpansion *x = gradient->x;
  HrShape shape = *hr_gradient_shape (gradient, gradient->node->inputs[0]);
  guint32 axes = term->kind <= HR_TERM_SHARE ? hr_gradient_get_axes (gradient) : ~2U;
  double count = 1;

  for (int axis = 0; axis < shape.rank; axis++)
    if (axes >> axis & 1)
      {
        count *= (double) shape.dims[axis];
        shape.dims[axis] = 1;
      }
  switch (term->kind)
    {
    case HR_TERM_SUM:
    case HR_TERM_MEAN:
      return hr_emit_reduce (x, term->kind == HR_TERM_SUM ? "ReduceSum" : "ReduceMean", value, axes,
                             TRUE);
    case HR_TERM_SPREAD:
    case HR_TERM_CHANNEL:
      return hr_emit_reshape (x, value, &shape);
    case HR_TERM_SHARE:
      return emit_share (x, value, count);
    case HR_TERM_FIT:
      return hr_emit_fit (x, value,
                          hr_gradient_shape (gradient, evaluate (self, term->operands[1])));
    case HR_TERM_BY_CHANNEL:
      return hr_emit_reduce (x, "ReduceSum", value, axes, FALSE);
    case HR_TERM_REAL:
      return hr_emit_cast (x, value, hr_expansion_dtype (x, gradient->gradients[0]));
    default:
      return hr_gradient_repeat (gradient, value, 0);
    }
}

static guint
evaluate_term (Specialiser *self, const HrFormulaTerm *term)
{
  HrGradient *gradient = self->gradient;

  switch (term->kind)
    {
    case HR_TERM_INPUT:
      return term->index < gradient->node->n_inputs ? gradient->node->inputs[term->index] : HR_NONE;
    case HR_TERM_OUTPUT:
      return gradient->node->outputs[0];
    case HR_TERM_GRADIENT:
      return gradient->gradients[0];
    case HR_TERM_NUMBER:
      return hr_emit_like (gradient->x, gradient->gradients[0], term->number);
    case HR_TERM_ATTRIBUTE:
      return hr_emit_like (gradient->x, gradient->gradients[0],
                           hr_node_get_float (gradient->node, term->name, term->number));
    case HR_TERM_OP:
      return evaluate_op (self, term);
    case HR_TERM_OWN:
      return self->rule->own (gradient, term->index);
    default:
      return evaluate_call (self, term, evaluate (self, term->operands[0]));
    }
}

/* Only what a wanted result needs is ever added, so nothing else is kept for it. */
static guint
evaluate (Specialiser *self, guint index)
{
  if (self->gradient->x->error != NULL)
    return HR_NONE;
  if (!self->done[index])
    self->values[index] =
        evaluate_term (self, &g_array_index (self->formula->terms, HrFormulaTerm, index));
  self->done[index] = TRUE;
  return self->values[index];
}

/* Inputs, outputs, the outputs' gradients, and the sum so far. */
static guint *
list_operands (const HrGradient *gradient, guint *count)
{
  const HrNode *node = gradient->node;
  guint *operands;

  *count = node->n_inputs + 2 * node->n_outputs + 1;
  operands = g_new (guint, *count);
  memcpy (operands, node->inputs, node->n_inputs * sizeof (guint));
  memcpy (operands + node->n_inputs, node->outputs, node->n_outputs * sizeof (guint));
  memcpy (operands + node->n_inputs + node->n_outputs, gradient->gradients,
          node->n_outputs * sizeof (guint));
  operands[*count - 1] = gradient->so_far;
  return operands;
}

static void
specialise (const HrGradientRule *rule, const HrFormula *formula, HrGradient *gradient,
            const guint8 *wanted, guint *results)
{
  HrNode node = *gradient->node;
  guint n_operands;
  g_autofree guint *operands = list_operands (gradient, &n_operands);
  HrGradient widened = { gradient->x, &node, operands + node.n_inputs + node.n_outputs,
                         gradient->so_far };
  g_autofree guint *values = g_new (guint, formula->terms->len + 1);
  g_autofree guint8 *done = g_new0 (guint8, formula->terms->len + 1);
  Specialiser self = { rule, formula, &widened, values, done };
  HrExpansion *x = gradient->x;

  node.inputs = operands;
  node.outputs = operands + node.n_inputs;
  for (guint i = 0; rule->flags & HR_RULE_WIDE && i < n_operands; i++)
    operands[i] = hr_emit_widen (x, operands[i]);
  /* Weights come last among the inputs. With their gradients first, input 0's is the last to read
   * the output's, and can take its place. */
  for (guint i = gradient->node->n_inputs; i-- > 0;)
    {
      guint input = gradient->node->inputs[i];

      results[i] = wanted[i] ? evaluate (&self, formula->results[i]) : HR_NONE;
      if (results[i] != HR_NONE)
        results[i] = hr_emit_cast (x, hr_emit_fit (x, results[i], hr_expansion_shape (x, input)),
                                   hr_expansion_dtype (x, input));
    }
}

static void
add_bytes (GByteArray *key, gconstpointer data, gsize size)
{
  guint64 length = data != NULL ? size : 0;

  g_byte_array_append (key, (const guint8 *) &length, sizeof length);
  g_byte_array_append (key, data, (guint) length);
}

static void
add_operand (GByteArray *key, const HrTensor *tensor, guint first_place)
{
  guint facts[] = { first_place, tensor->dtype, tensor->size_kind,
                    tensor->kind == HR_TENSOR_CONSTANT, hr_tensor_is_transient (tensor) };

  add_bytes (key, facts, sizeof facts);
  add_bytes (key, tensor->shape.dims, tensor->shape.rank * sizeof (gint64));
  if (tensor->value != NULL && tensor->value->size > MAX_KEYED_BYTES)
    add_bytes (key, &tensor->id, sizeof tensor->id);
  else
    add_bytes (key, tensor->value != NULL ? tensor->value->data : NULL,
               tensor->value != NULL ? tensor->value->size : 0);
}

static GBytes *
make_key (const HrFormula *formula, const HrGradient *gradient, const guint8 *wanted,
          const guint *operands, guint n_operands)
{
  g_autoptr (GHashTable) places = g_hash_table_new (NULL, NULL);
  const HrNode *node = gradient->node;
  GByteArray *key = g_byte_array_new ();

  add_bytes (key, &formula, sizeof (gpointer));
  add_bytes (key, &node->opset, sizeof node->opset);
  add_bytes (key, wanted, node->n_inputs);
  for (guint i = 0; i < n_operands; i++)
    {
      gpointer id = GUINT_TO_POINTER (operands[i]);

      if (!g_hash_table_contains (places, id))
        g_hash_table_insert (places, id, GUINT_TO_POINTER (i));
      if (operands[i] == HR_NONE)
        add_bytes (key, NULL, 0);
      else
        add_operand (key, hr_graph_get_tensor (gradient->x->graph, operands[i]),
                     GPOINTER_TO_UINT (g_hash_table_lookup (places, id)));
    }
  for (const HrAttr *attr = node->attrs; attr != NULL && attr < node->attrs + node->n_attrs; attr++)
    {
      add_bytes (key, attr->name, strlen (attr->name));
      add_bytes (key, attr->ints, attr->count * sizeof (gint64));
      add_bytes (key, attr->floats, attr->count * sizeof (float));
      for (guint i = 0; attr->strings != NULL && i < attr->count; i++)
        add_bytes (key, attr->strings[i], strlen (attr->strings[i]));
    }
  return g_byte_array_free_to_bytes (key);
}

static guint
translate (GHashTable *tensors, guint tensor)
{
  gpointer found;

  return g_hash_table_lookup_extended (tensors, GUINT_TO_POINTER (tensor), NULL, &found)
             ? GPOINTER_TO_UINT (found)
             : tensor;
}

static void
copy_node (HrExpansion *x, const HrNode *model, gsize prefix_length, GHashTable *tensors)
{
  HrBinder *binder = x->binder;
  HrNode *node = hr_graph_add_node (binder->graph, model);
  guint *operands = hr_pool_new0 (binder->pool, guint, model->n_inputs + model->n_outputs);
  gboolean from_inputs = FALSE;

  node->inputs = operands;
  node->outputs = operands + model->n_inputs;
  for (guint i = 0; i < model->n_inputs; i++)
    {
      operands[i] = translate (tensors, model->inputs[i]);
      from_inputs |=
          operands[i] != HR_NONE && hr_graph_get_tensor (binder->graph, operands[i])->from_inputs;
    }
  for (guint i = model->n_outputs; i-- > 0;)
    {
      const HrTensor *old = hr_graph_get_tensor (binder->graph, model->outputs[i]);
      g_autofree char *name = g_strconcat (x->prefix, old->name + prefix_length, NULL);
      HrTensor *tensor = hr_graph_add_tensor (binder->graph, hr_pool_strdup (binder->pool, name));

      tensor->dtype = old->dtype;
      tensor->shape = old->shape;
      tensor->size_kind = old->size_kind;
      tensor->from_inputs = from_inputs;
      tensor->producer = node->id;
      node->name = tensor->name;
      operands[model->n_inputs + i] = tensor->id;
      g_hash_table_insert (tensors, GUINT_TO_POINTER (old->id), GUINT_TO_POINTER (tensor->id));
    }
  g_array_set_size (binder->facts, hr_graph_get_n_tensors (binder->graph));
}

/* What was folded rests only on values in the key, so repeats share it. */
static void
replay (const Entry *entry, const HrGradient *gradient, const guint *operands, guint n_operands,
        guint *results)
{
  g_autoptr (GHashTable) tensors = g_hash_table_new (NULL, NULL);
  HrExpansion *x = gradient->x;

  for (guint i = 0; i < n_operands; i++)
    g_hash_table_insert (tensors, GUINT_TO_POINTER (entry->tensors[i]),
                         GUINT_TO_POINTER (operands[i]));
  hr_binder_spend (x->binder, entry->end_node - entry->first_node, &x->error);
  for (guint id = entry->first_node; id < entry->end_node; id++)
    if (hr_graph_get_node (x->graph, id)->role != HR_NODE_FOLDED)
      copy_node (x, hr_graph_get_node (x->graph, id), entry->prefix_length, tensors);
  for (guint i = 0; i < gradient->node->n_inputs; i++)
    results[i] = translate (tensors, entry->tensors[n_operands + i]);
}

gboolean
hr_rule_cache_apply (GHashTable *cache, const HrGradientRule *rule, HrGradient *gradient,
                     const guint8 *wanted, guint *results)
{
  const HrFormula *formula = hr_formula_get (rule, gradient->node, NULL);
  guint n_operands;
  g_autofree guint *operands = list_operands (gradient, &n_operands);
  g_autoptr (GBytes) key = make_key (formula, gradient, wanted, operands, n_operands);
  Entry *entry = g_hash_table_lookup (cache, key);
  guint n_results = gradient->node->n_inputs;

  if (entry != NULL)
    {
      replay (entry, gradient, operands, n_operands, results);
      return TRUE;
    }
  entry = g_malloc (sizeof *entry + (n_operands + n_results) * sizeof (guint));
  entry->prefix_length = strlen (gradient->x->prefix);
  entry->first_node = hr_graph_get_n_nodes (gradient->x->graph);
  specialise (rule, formula, gradient, wanted, results);
  entry->end_node = hr_graph_get_n_nodes (gradient->x->graph);
  memcpy (entry->tensors, operands, n_operands * sizeof (guint));
  memcpy (entry->tensors + n_operands, results, n_results * sizeof (guint));
  g_hash_table_insert (cache, g_steal_pointer (&key), entry);
  return FALSE;
}

GHashTable *
hr_rule_cache_new (void)
{
  return g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref,
                                g_free);
}
