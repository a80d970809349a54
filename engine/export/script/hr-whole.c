/* The statements outside every loop. Shape arithmetic is written only when something needs it. */
#include "engine/export/script/hr-scripter.h"

#define MAX_RECURSION 1000

gboolean
hr_node_is_hoisted (const HrNode *node)
{
  return g_str_equal (node->op_type, "Range");
}

HrChunk *
hr_scripter_new_chunk (HrScripter *self, const HrTensor *tensor, const HrOperand *operand,
                       guint depth)
{
  HrChunk *chunk = hr_pool_new0 (self->script->pool, HrChunk, 1);

  *chunk = (HrChunk){ tensor, operand, depth };
  for (guint level = 0; level < HR_MAX_DEPTH; level++)
    chunk->parts[level].cut.axis = -1;
  return chunk;
}

static HrOperand *
define (HrScripter *self, const HrTensor *tensor, HrOperandKind kind)
{
  HrOperand *operand =
      hr_scripter_new_operand (self, tensor->dtype, tensor->shape.rank, tensor, NULL);

  operand->kind = kind;
  operand->is_whole = TRUE;
  self->wholes[tensor->id] = hr_scripter_new_chunk (self, tensor, operand, 0);
  return operand;
}

static void
fail_for (HrScripter *self, const HrNode *node, GError *error)
{
  hr_scripter_fail (self,
                    self->depth > 0
                        ? HR_NONE
                        : GPOINTER_TO_UINT (g_hash_table_lookup (self->parted, node->source)) - 1,
                    error);
}

static void
fail_for_sizes (HrScripter *self, const HrNode *node)
{
  fail_for (
      self, node,
      g_error_new (HR_ERROR, HR_ERROR_UNSUPPORTED,
                   _ ("The parts of %s depend on the sizes in a way that cannot be exported."),
                   node->source->op_type));
}

void
hr_scripter_check_node (HrScripter *self, const HrGraph *graph, const HrNode *node)
{
  GError *error = NULL;

  if (node->expanded && !hr_prove_part (self->shapes, graph, node))
    fail_for_sizes (self, node);
  else if (!self->dialect->check_node (graph, node, &error))
    fail_for (self, node, error);
}

static gboolean
is_passed_through (const HrScripter *self, const HrNode *node)
{
  return self->dialect->keeps_source && !g_hash_table_contains (self->parted, node->source);
}

/* Its elements, if they are expressions that do not come from the tensor itself. */
static const HrSizeList *
get_independent_elements (const HrScripter *self, const HrTensor *tensor)
{
  const HrSizeList *elements = hr_shapes_get_elements (self->shapes, tensor);

  for (guint i = 0; elements != NULL && i < elements->count; i++)
    if (elements->items[i]->tensor == tensor)
      return NULL;
  return tensor->shape.rank <= 1 && tensor->dtype == HR_I64 ? elements : NULL;
}

static gboolean
define_as_sizes (HrScripter *self, const HrTensor *tensor)
{
  const HrSizeList *elements = get_independent_elements (self, tensor);
  HrOperand *list =
      elements != NULL ? hr_scripter_list (self, elements->items, elements->count) : NULL;

  if (list == NULL)
    return FALSE;
  list->rank = tensor->shape.rank;
  if (self->dialect->keeps_source)
    {
      /* Nodes that pass through find it by its name. */
      list = hr_scripter_op_at (self, 0, "Identity", NULL, list);
      list->tensor = tensor;
      list->is_whole = TRUE;
    }
  self->wholes[tensor->id] = hr_scripter_new_chunk (self, tensor, list, 0);
  return TRUE;
}

/* A constant that is not a node of the source. */
static void
define_as_array (HrScripter *self, const HrNode *node, const HrTensor *tensor)
{
  HrArray *array = tensor->stored != NULL  ? hr_stored_load (tensor->stored, NULL)
                   : tensor->value != NULL ? hr_array_ref (tensor->value)
                                           : NULL;
  gboolean is_steady = array != NULL;
  HrOperand *operand;

  for (guint probe = 1; is_steady && tensor->stored == NULL && probe < self->shapes->probes->count;
       probe++)
    {
      const HrTensor *other = hr_probes_find_tensor (self->shapes->probes, probe, tensor);

      is_steady = other != NULL && other->value != NULL &&
                  hr_shape_equal (&other->shape, &tensor->shape) &&
                  (array->size == 0 || memcmp (other->value->data, array->data, array->size) == 0);
    }
  if (array != NULL)
    hr_pool_adopt (self->script->pool, array, (GDestroyNotify) hr_array_unref);
  if (!is_steady)
    {
      fail_for_sizes (self, node);
      return;
    }
  operand = define (self, tensor, HR_OPERAND_ARRAY);
  operand->array = array;
}

static void
add_node (HrScripter *self, const HrNode *node)
{
  const HrGraph *graph = self->shapes->graph;
  g_autofree const HrOperand **inputs = g_new0 (const HrOperand *, node->n_inputs + 1);
  HrStatement *statement;

  hr_scripter_check_node (self, graph, node);
  for (guint i = 0; i < node->n_inputs; i++)
    if (node->inputs[i] != HR_NONE)
      inputs[i] = hr_scripter_need_whole (self, hr_node_get_input (graph, node, i))->operand;
  statement = hr_scripter_add (self, 0, node, inputs, node->n_inputs, node->n_outputs);
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE)
      statement->outputs[i] =
          define (self, hr_node_get_output (graph, node, i), HR_OPERAND_COMPUTED);
}

static void pass_through (HrScripter *self, const HrSourceNode *source);

/* A sequence is no tensor of the graph, but some node of the source makes it. */
void
hr_scripter_need_name (HrScripter *self, const char *name)
{
  const HrTensor *tensor =
      name[0] != '\0' ? hr_graph_find_tensor (self->shapes->graph, name) : NULL;
  const HrSourceNode *maker = g_hash_table_lookup (self->makers, name);

  if (tensor != NULL &&
      (tensor->producer == HR_NONE ||
       hr_graph_get_node (self->shapes->graph, tensor->producer)->source == maker))
    hr_scripter_need_whole (self, tensor);
  else if (maker != NULL && g_hash_table_contains (self->parted, maker))
    hr_scripter_fail (self, GPOINTER_TO_UINT (g_hash_table_lookup (self->parted, maker)) - 1,
                      g_error_new (HR_ERROR, HR_ERROR_UNSUPPORTED,
                                   _ ("It lies inside %s, which is exported only as a whole."),
                                   maker->op_type));
  else if (maker != NULL && ++self->recursion < MAX_RECURSION)
    {
      pass_through (self, maker);
      self->recursion--;
    }
  else if (maker != NULL)
    hr_scripter_fail (
        self, HR_NONE,
        g_error_new_literal (HR_ERROR, HR_ERROR_LIMIT,
                             _ ("The model’s shape arithmetic is nested too deeply.")));
}

static void
pass_through (HrScripter *self, const HrSourceNode *source)
{
  HrNode *node;

  if (!g_hash_table_add (self->passed, (gpointer) source))
    return;
  for (guint i = 0; i < source->n_inputs; i++)
    hr_scripter_need_name (self, source->inputs[i]);
  for (guint i = 0; i < source->n_attrs; i++)
    for (guint k = 0; source->attrs[i].graph != NULL && k < source->attrs[i].graph->n_captures; k++)
      hr_scripter_need_name (self, source->attrs[i].graph->captures[k]);
  node = hr_pool_new0 (self->script->pool, HrNode, 1);
  node->source = source;
  hr_scripter_add (self, 0, node, NULL, 0, 0)->is_verbatim = TRUE;
  for (guint i = 0; i < source->n_outputs; i++)
    {
      const HrTensor *output = source->outputs[i][0] != '\0'
                                   ? hr_graph_find_tensor (self->shapes->graph, source->outputs[i])
                                   : NULL;

      if (output != NULL)
        define (self, output, HR_OPERAND_COMPUTED);
    }
}

void
hr_scripter_need_source (HrScripter *self, const HrNode *node)
{
  for (guint i = 0; i < node->n_outputs; i++)
    {
      const HrTensor *output = hr_node_get_output (self->shapes->graph, node, i);

      /* A composite that passes through is written with the part that ends it. */
      if (output != NULL &&
          (!is_passed_through (self, node) || g_hash_table_contains (self->makers, output->name)))
        hr_scripter_need_whole (self, output);
    }
}

/* Whether the node wants only the shape or the type of an input that has not been made. */
static gboolean
skips_absent_input (const HrScripter *self, const HrNode *node, guint index)
{
  const HrTensor *input = hr_node_get_input (self->shapes->graph, node, index);

  return input != NULL && input->kind == HR_TENSOR_ACTIVATION && self->wholes[input->id] == NULL;
}

static void
make (HrScripter *self, const HrTensor *tensor)
{
  const HrNode *node = hr_graph_get_node (self->shapes->graph, tensor->producer);
  gboolean reads_shape =
      g_str_equal (node->op_type, "Shape") || g_str_equal (node->op_type, "Size");
  gboolean is_constant = node->n_inputs == 0 && (tensor->stored != NULL || tensor->value != NULL);
  gboolean keeps = is_passed_through (self, node);

  if ((!self->dialect->keeps_source || (is_constant && !keeps) ||
       (reads_shape && !(keeps && node->expanded) && skips_absent_input (self, node, 0))) &&
      define_as_sizes (self, tensor))
    return;
  if (self->regions[node->id] != HR_NONE)
    hr_scripter_fail (
        self, self->regions[node->id],
        g_error_new (HR_ERROR, HR_ERROR_UNSUPPORTED,
                     _ ("A size has to be read from “%s”, which is then never whole."),
                     tensor->name));
  else if (g_str_equal (node->op_type, "CastLike") && !(keeps && node->expanded) &&
           (!keeps || skips_absent_input (self, node, 1)))
    {
      const HrOperand *input =
          hr_scripter_need_whole (self, hr_node_get_input (self->shapes->graph, node, 0))->operand;
      HrOperand *output =
          hr_scripter_op_at (self, 0, "Cast", HR_ATTRS (HR_INT ("to", tensor->dtype)), input);

      *output = *define (self, tensor, HR_OPERAND_COMPUTED);
      self->wholes[tensor->id]->operand = output;
    }
  else if (keeps)
    pass_through (self, node->source);
  else if (is_constant && tensor->stored != NULL && !self->dialect->keeps_source)
    define (self, tensor, HR_OPERAND_STORED);
  else if (is_constant)
    define_as_array (self, node, tensor);
  else
    add_node (self, node);
}

HrChunk *
hr_scripter_need_whole (HrScripter *self, const HrTensor *tensor)
{
  tensor = hr_graph_get_tensor (self->shapes->graph, tensor->original);
  if (self->wholes[tensor->id] != NULL)
    return self->wholes[tensor->id];
  if (tensor->producer == HR_NONE &&
      (self->dialect->keeps_source || !define_as_sizes (self, tensor)))
    define (self, tensor, tensor->stored != NULL ? HR_OPERAND_STORED : HR_OPERAND_COMPUTED);
  else if (self->recursion >= MAX_RECURSION)
    hr_scripter_fail (
        self, HR_NONE,
        g_error_new_literal (HR_ERROR, HR_ERROR_LIMIT,
                             _ ("The model’s shape arithmetic is nested too deeply.")));
  else if (tensor->producer != HR_NONE && self->error == NULL)
    {
      self->recursion++;
      make (self, tensor);
      self->recursion--;
    }
  if (self->wholes[tensor->id] == NULL)
    {
      hr_scripter_fail (self, HR_NONE,
                        g_error_new (HR_ERROR, HR_ERROR_UNSUPPORTED,
                                     _ ("“%s” is inside a node that is exported only as a whole."),
                                     tensor->name));
      define (self, tensor, HR_OPERAND_COMPUTED);
    }
  return self->wholes[tensor->id];
}
