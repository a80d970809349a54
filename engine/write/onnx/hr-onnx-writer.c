#include "engine/write/onnx/hr-onnx-writer.h"

#include "engine/base/hr-scalar.h"
#include "engine/ops/hr-composite.h"
#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/read/onnx/hr-tensor-file.h"

static const char *
keep (HrOnnxWriter *self, char *text)
{
  return hr_pool_adopt (self->pool, text, g_free);
}

const char *
hr_onnx_new_name (HrOnnxWriter *self, const char *hint)
{
  return keep (self,
               g_strdup_printf ("%s%u/%s", self->prefix, self->n_names++, hint + (hint[0] == '/')));
}

const char *
hr_onnx_remember (HrOnnxWriter *self, gconstpointer key, const char *name)
{
  g_hash_table_insert (self->names, (gpointer) key, (gpointer) name);
  if (self->arm_names != NULL)
    g_ptr_array_add (self->arm_names, (gpointer) key);
  return name;
}

/* @wanted, if no node has it yet. */
static const char *
take_node_name (HrOnnxWriter *self, const char *wanted, const char *op_type)
{
  const char *name = keep (self, g_strdup (wanted));

  while (name[0] == '\0' || g_hash_table_contains (self->node_names, name))
    name = keep (self,
                 g_strdup_printf ("%s_%u", wanted[0] != '\0' ? wanted : op_type, self->n_names++));
  g_hash_table_add (self->node_names, (gpointer) name);
  return name;
}

GByteArray *
hr_onnx_begin_node (HrOnnxWriter *self, const char *op_type, const char *name,
                    const char *const *inputs, const char *const *outputs)
{
  GByteArray *node = g_byte_array_new ();

  for (; *inputs != NULL; inputs++)
    hr_wire_put_string (node, HR_NODE_PROTO_INPUT, *inputs);
  for (; *outputs != NULL; outputs++)
    hr_wire_put_string (node, HR_NODE_PROTO_OUTPUT, *outputs);
  /* With the prefix, it leaves the source's own names free for the nodes that pass through. */
  hr_wire_put_string (node, HR_NODE_PROTO_NAME,
                      name[0] != '\0' ? keep (self, g_strdup_printf ("%s_%s%u", name, self->prefix,
                                                                     self->n_names++))
                                      : hr_onnx_new_name (self, op_type));
  hr_wire_put_string (node, HR_NODE_PROTO_OP_TYPE, op_type);
  return node;
}

static void
end_node (HrOnnxWriter *self, guint depth, GByteArray *node)
{
  hr_wire_put_message (hr_rope_get_end (self->graphs[depth]), HR_GRAPH_NODE, node);
}

const char *
hr_onnx_add_simple (HrOnnxWriter *self, guint depth, const char *op_type, const HrAttr *attr,
                    const char *const *inputs, const char *output)
{
  GByteArray *node;

  output = output != NULL ? output : hr_onnx_new_name (self, "size");
  node = hr_onnx_begin_node (self, op_type, "", inputs, HR_NAMES (output));
  if (attr != NULL)
    hr_wire_put_message (node, HR_NODE_PROTO_ATTRIBUTE, hr_onnx_encode_attr (attr));
  end_node (self, depth, node);
  return output;
}

static const char *
add_literal (HrOnnxWriter *self, const HrArray *array)
{
  const char *name = hr_onnx_new_name (self, "constant");
  GByteArray *node = hr_onnx_begin_node (self, "Constant", "", HR_NAMES (NULL), HR_NAMES (name));
  GByteArray *attr = hr_onnx_encode_attr (&(HrAttr){ "value", HR_ATTR_TENSOR });

  hr_wire_put_message (attr, HR_ATTRIBUTE_TENSOR, hr_tensor_proto_encode ("", array));
  hr_wire_put_message (node, HR_NODE_PROTO_ATTRIBUTE, attr);
  end_node (self, 0, node);
  return name;
}

/* Before opset 9 a Constant holds only floats. */
const char *
hr_onnx_add_constant (HrOnnxWriter *self, const HrArray *array)
{
  g_autoptr (HrArray) reals = NULL;

  if (self->opset >= 9 || hr_dtype_is_float (array->dtype))
    return add_literal (self, array);
  reals = hr_array_new (HR_F64, &array->shape, NULL);
  hr_scalar_convert (array->dtype, array->data, HR_F64, reals->data,
                     hr_shape_get_count (&array->shape));
  return hr_onnx_cast (self, 0, add_literal (self, reals), array->dtype);
}

const char *
hr_onnx_name_list (HrOnnxWriter *self, const HrSize *const *sizes, guint count, int rank)
{
  g_autoptr (GString) key = g_string_new (rank == 0 ? "scalar" : "list");
  g_autofree const char **parts = g_new0 (const char *, count + 1);
  g_autoptr (HrArray) array = hr_array_new (HR_I64, &(HrShape){ rank, { count } }, NULL);
  gboolean is_constant = TRUE;
  const char *name;
  guint depth = 0;

  for (guint i = 0; i < count; i++)
    {
      g_string_append_printf (key, " %p", (gconstpointer) sizes[i]);
      ((gint64 *) array->data)[i] = sizes[i]->number;
      is_constant &= sizes[i]->op == HR_SIZE_NUMBER;
      depth = MAX (depth, sizes[i]->depth);
    }
  if ((name = g_hash_table_lookup (self->lists, key->str)) != NULL)
    return name;
  for (guint i = 0; i < count && !is_constant; i++)
    parts[i] = hr_onnx_name_size (self, sizes[i]);
  if (is_constant)
    name = hr_onnx_add_constant (self, array);
  else if (rank == 0)
    name = hr_onnx_add_simple (self, depth, "Reshape", NULL,
                               HR_NAMES (parts[0], hr_onnx_name_list (self, NULL, 0, 1)), NULL);
  else
    name = count == 1 ? parts[0]
                      : hr_onnx_add_simple (self, depth, "Concat", &(HrAttr) HR_INT ("axis", 0),
                                            parts, NULL);
  g_hash_table_insert (self->lists, g_strdup (key->str), (gpointer) name);
  if (self->arm_lists != NULL)
    g_ptr_array_add (self->arm_lists, (gpointer) keep (self, g_strdup (key->str)));
  return name;
}

static const char *
name_number (HrOnnxWriter *self, gint64 number)
{
  const HrSize *size = hr_size_number (self->script->shapes->algebra, number);

  return hr_onnx_name_list (self, &size, 1, 1);
}

const char *
hr_onnx_cast (HrOnnxWriter *self, guint depth, const char *name, HrDtype dtype)
{
  return hr_onnx_add_simple (self, depth, "Cast", &(HrAttr) HR_INT ("to", dtype), HR_NAMES (name),
                             NULL);
}

/* OpenVINO takes an output that a subgraph reads for an output of that subgraph too. So the
 * subgraph reads it under another name. */
static const char *
refer (HrOnnxWriter *self, const char *name)
{
  HrOnnxWriter *owner = self;
  const char *alias;

  while (owner != NULL && !g_hash_table_contains (owner->defined, name))
    owner = owner->outer;
  if (owner != NULL && !g_str_equal (name, g_hash_table_lookup (owner->defined, name)))
    return g_hash_table_lookup (owner->defined, name);
  if (owner == NULL || (owner == self && self->graphs[1] == NULL) ||
      !g_hash_table_lookup_extended (owner->aliases, name, NULL, (gpointer *) &alias))
    return name;
  if (alias != NULL)
    return alias;
  alias = hr_onnx_new_name (self, name);
  end_node (owner, 0, hr_onnx_begin_node (self, "Identity", "", HR_NAMES (name), HR_NAMES (alias)));
  g_hash_table_insert (owner->aliases, (gpointer) name, (gpointer) alias);
  return alias;
}

/* A guard may read past a tensor's rank or its end, where an earlier guard fails. */
static const char *
read_size (HrOnnxWriter *self, const HrSize *size)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->script->reference, size->tensor);
  const char *list = size->op != HR_SIZE_ELEMENT ? g_hash_table_lookup (self->names, tensor) : NULL;
  const HrSize *ones[HR_MAX_RANK];

  if (size->op == HR_SIZE_ELEMENT)
    {
      list = hr_onnx_cast (
          self, 0,
          hr_onnx_add_simple (self, 0, "Reshape", NULL,
                              HR_NAMES (refer (self, tensor->name), name_number (self, -1)), NULL),
          HR_I64);
      list = hr_onnx_add_simple (
          self, 0, "Slice", NULL,
          HR_NAMES (list, name_number (self, size->number), name_number (self, size->number + 1)),
          NULL);
    }
  else if (list == NULL)
    list = hr_onnx_remember (
        self, tensor,
        hr_onnx_add_simple (self, 0, "Shape", NULL, HR_NAMES (refer (self, tensor->name)), NULL));
  if (size->op == HR_SIZE_RANK)
    return hr_onnx_add_simple (self, 0, "Shape", NULL, HR_NAMES (list), NULL);
  for (int i = 0; i < HR_MAX_RANK; i++)
    ones[i] = hr_size_number (size->algebra, 1);
  if (size->op == HR_SIZE_ELEMENT || !hr_shapes_know_rank (self->script->shapes, tensor))
    list =
        hr_onnx_add_simple (self, 0, "Concat", &(HrAttr) HR_INT ("axis", 0),
                            HR_NAMES (list, hr_onnx_name_list (self, ones, HR_MAX_RANK, 1)), NULL);
  return hr_onnx_add_simple (
      self, 0, "Gather", NULL,
      HR_NAMES (list, name_number (self, size->op == HR_SIZE_DIM ? size->number : 0)), NULL);
}

static const char *
reckon (HrOnnxWriter *self, const HrSize *size)
{
  static const char *const op_types[] = {
    [HR_SIZE_ADD] = "Add",    [HR_SIZE_SUBTRACT] = "Sub", [HR_SIZE_MULTIPLY] = "Mul",
    [HR_SIZE_DIVIDE] = "Div", [HR_SIZE_MODULO] = "Mod",   [HR_SIZE_MIN] = "Min",
    [HR_SIZE_MAX] = "Max",    [HR_SIZE_LESS] = "Less",    [HR_SIZE_EQUAL] = "Equal",
    [HR_SIZE_AND] = "Mul",
  };
  const char *a = hr_onnx_name_size (self, size->a), *b = hr_onnx_name_size (self, size->b),
             *result;
  guint depth = size->depth;

  if (size->op == HR_SIZE_CHOOSE)
    {
      result = hr_onnx_name_size (self, size->c);
      return hr_onnx_add_simple (self, depth, "Where", NULL,
                                 HR_NAMES (hr_onnx_cast (self, depth, a, HR_BOOL), b, result),
                                 NULL);
    }
  /* Min and Max take integers from opset 12. */
  if ((size->op == HR_SIZE_MIN || size->op == HR_SIZE_MAX) && self->opset < 12)
    return hr_onnx_add_simple (
        self, depth, "Where", NULL,
        HR_NAMES (hr_onnx_add_simple (self, depth, size->op == HR_SIZE_MIN ? "Less" : "Greater",
                                      NULL, HR_NAMES (a, b), NULL),
                  a, b),
        NULL);
  /* Div rounds towards zero. */
  if (size->op == HR_SIZE_DIVIDE && size->a->low < 0)
    a = hr_onnx_add_simple (
        self, depth, "Sub", NULL,
        HR_NAMES (a, hr_onnx_add_simple (self, depth, "Mod", NULL, HR_NAMES (a, b), NULL)), NULL);
  result = hr_onnx_add_simple (self, depth, op_types[size->op], NULL, HR_NAMES (a, b), NULL);
  return size->op == HR_SIZE_LESS || size->op == HR_SIZE_EQUAL
             ? hr_onnx_cast (self, depth, result, HR_I64)
             : result;
}

const char *
hr_onnx_name_size (HrOnnxWriter *self, const HrSize *size)
{
  const char *name = g_hash_table_lookup (self->names, size);

  if (name != NULL || size->op == HR_SIZE_NUMBER)
    return name != NULL ? name : name_number (self, size->number);
  return hr_onnx_remember (
      self, size, hr_size_is_reading (size) ? read_size (self, size) : reckon (self, size));
}

static const char *
get_own_name (HrOnnxWriter *self, const HrOperand *operand)
{
  const char *name = g_hash_table_lookup (self->names, operand);

  if (operand == NULL || name != NULL)
    return name != NULL ? name : "";
  if (operand->kind == HR_OPERAND_SIZES)
    return hr_onnx_name_list (self, operand->sizes.items, operand->sizes.count, operand->rank);
  if (operand->kind == HR_OPERAND_ARRAY)
    name = hr_onnx_add_constant (self, operand->array);
  else
    name = operand->is_whole
               ? operand->tensor->name
               : hr_onnx_new_name (self, operand->tensor != NULL ? operand->tensor->name : "value");
  return hr_onnx_remember (self, operand, name);
}

const char *
hr_onnx_name_operand (HrOnnxWriter *self, const HrOperand *operand)
{
  return refer (self, get_own_name (self, operand));
}

/* An arm may compute a rebuilt tensor that the main graph makes later. A runtime is free to run
 * that first, so the arm's gets another name. */
static const char *
define_tensor (HrOnnxWriter *self, const char *name, const HrTensor *described)
{
  const char *own = self->outer != NULL && g_hash_table_contains (self->main_names, name)
                        ? hr_onnx_new_name (self, name)
                        : name;

  g_hash_table_insert (self->defined, (gpointer) name, (gpointer) own);
  if (described != NULL && own == name)
    g_ptr_array_add (self->assembled, (gpointer) described);
  return own;
}

const char *
hr_onnx_define (HrOnnxWriter *self, const HrOperand *operand)
{
  return operand != NULL && operand->is_whole
             ? define_tensor (self, operand->tensor->name, operand->tensor)
             : get_own_name (self, operand);
}

static GByteArray *
encode_list_as_attr (HrOnnxWriter *self, const char *name, const HrOperand *operand)
{
  const HrSizeList *list = operand->kind == HR_OPERAND_SIZES
                               ? &operand->sizes
                               : hr_shapes_get_elements (self->script->shapes, operand->tensor);
  guint count = list != NULL ? list->count : 0;
  g_autofree gint64 *numbers = g_new (gint64, count + 1);

  for (guint i = 0; i < count; i++)
    {
      numbers[i] = list->items[i]->value;
      if (list->items[i]->op != HR_SIZE_NUMBER)
        list = NULL;
      if (list == NULL)
        break;
    }
  if (list != NULL)
    return hr_onnx_encode_attr (&(HrAttr) HR_INTS_N (name, numbers, count));
  hr_wire_reader_fail (hr_copier_get_reader (self->copier),
                       g_error_new (HR_ERROR, HR_ERROR_UNSUPPORTED,
                                    _ ("The plan needs “%s” to depend on the sizes, which opset %d "
                                       "does not allow; convert the model to a later opset"),
                                    name, self->opset));
  return g_byte_array_new ();
}

static const char *
name_attr_as_list (HrOnnxWriter *self, HrInts ints)
{
  HrSizeList list = hr_shapes_new_list (self->script->shapes, ints.count);

  for (guint i = 0; i < ints.count; i++)
    list.items[i] = hr_size_number (self->script->shapes->algebra, ints.values[i]);
  return hr_onnx_name_list (self, list.items, list.count, 1);
}

static gboolean
is_too_new (const HrOnnxWriter *self, const HrAttr *attr)
{
  return attr->type == HR_ATTR_OTHER ||
         (g_str_equal (attr->name, "allowzero") && self->opset < 14) ||
         (g_str_equal (attr->name, "num_outputs") && self->opset < 18);
}

static void
add_ports (GArray *ports, const HrOperand *const *operands, const char *const *names, guint count,
           gboolean is_output)
{
  for (guint i = 0; i < count && names[i] != NULL; i++)
    if (operands[i] != NULL && operands[i]->tensor != NULL && names[i][0] != '\0' &&
        operands[i]->rank == operands[i]->tensor->shape.rank)
      g_array_append_vals (ports, &(HrOnnxPort){ names[i], operands[i]->tensor->name, is_output },
                           1);
}

/* The slices and joins of a loop are no ops of the model, and are left to the runtime. */
static void
annotate_op (HrOnnxWriter *self, const HrStatement *statement, const char *const *inputs,
             const char *const *outputs, GByteArray *message)
{
  g_autoptr (GArray) ports = g_array_new (FALSE, FALSE, sizeof (HrOnnxPort));

  if (self->sharding == NULL || statement->node->source == NULL)
    return;
  add_ports (ports, statement->inputs, inputs, statement->n_inputs, FALSE);
  add_ports (ports, statement->outputs, outputs, statement->n_outputs, TRUE);
  hr_onnx_annotate_node (message, self->sharding, ports, NULL);
}

static const char *
add_step (HrOnnxWriter *self, guint depth, const char *op_type, const char *a, const char *b)
{
  return hr_onnx_add_simple (self, depth, op_type, NULL, HR_NAMES (a, b), NULL);
}

static const char *
add_mean (HrOnnxWriter *self, guint depth, const char *value, HrInts axes)
{
  const HrAttr attr = HR_INTS_N ("axes", axes.values, axes.count);

  return self->opset < 18
             ? hr_onnx_add_simple (self, depth, "ReduceMean", &attr, HR_NAMES (value), NULL)
             : add_step (self, depth, "ReduceMean", value, name_attr_as_list (self, axes));
}

static void
spell_out_norm (HrOnnxWriter *self, const HrStatement *statement, guint depth)
{
  const HrNode *node = statement->node;
  const HrTensor *input = hr_node_get_input (self->script->reference, node, 0);
  gint64 first = hr_node_get_int (node, "axis", -1), axes[HR_MAX_RANK];
  HrInts last = { TRUE, (guint) (first < 0 ? -first : input->shape.rank - first), axes };
  HrDtype wide = hr_dtype_widen (input->dtype);
  g_autoptr (HrArray) epsilon = hr_array_new (wide, &(HrShape){ 0 }, NULL);
  const char *value = hr_onnx_cast (self, depth, hr_onnx_name_operand (self, statement->inputs[0]),
                                    wide),
             *spread;

  for (guint i = 0; i < last.count; i++)
    axes[i] = input->shape.rank - last.count + i;
  hr_scalar_set_real (wide, epsilon->data, 0, hr_node_get_float (node, "epsilon", 1e-5F));
  if (g_str_equal (node->op_type, "LayerNormalization"))
    value = add_step (self, depth, "Sub", value, add_mean (self, depth, value, last));
  spread = add_mean (self, depth, add_step (self, depth, "Mul", value, value), last);
  spread = add_step (self, depth, "Add", spread, hr_onnx_add_constant (self, epsilon));
  value = add_step (self, depth, "Div", value, add_step (self, depth, "Sqrt", spread, NULL));
  value = hr_onnx_cast (self, depth, value, input->dtype);
  for (guint i = 1; i < statement->n_inputs; i++)
    if (statement->inputs[i] != NULL)
      value = add_step (self, depth, i == 1 ? "Mul" : "Add", value,
                        hr_onnx_name_operand (self, statement->inputs[i]));
  hr_onnx_add_simple (self, depth, "Identity", NULL, HR_NAMES (value),
                      hr_onnx_define (self, statement->outputs[0]));
}

/* Each list goes where the model's opset wants it: among the inputs, or among the attributes. */
static void
add_op (HrOnnxWriter *self, const HrStatement *statement, guint depth)
{
  const HrNode *node = statement->node;
  const char *runtime_op =
      hr_onnx_find_runtime_op (hr_graph_get_model (self->script->reference), node);
  const char *domain = runtime_op != NULL ? HR_RUNTIME
                       : node->expanded || node->source == NULL || node->source->domain[0] != '\0'
                           ? node->def->domain
                           : NULL;
  guint n_inputs = MAX (statement->n_inputs, 4);
  g_autofree const char **inputs = g_new0 (const char *, n_inputs + 1),
                        **outputs = g_new0 (const char *, statement->n_outputs + 1);
  g_autoptr (GByteArray) attrs = g_byte_array_new ();
  g_autoptr (GPtrArray) moved = g_ptr_array_new ();
  GByteArray *message;

  for (guint i = 0; i < n_inputs; i++)
    {
      const HrOperand *operand = i < statement->n_inputs ? statement->inputs[i] : NULL;
      const char *attr;
      gboolean as_attr = hr_onnx_takes_attribute (node->op_type, i, self->opset, &attr);

      inputs[i] = hr_onnx_name_operand (self, as_attr ? NULL : operand);
      if (as_attr && operand != NULL)
        hr_wire_put_message (attrs, HR_NODE_PROTO_ATTRIBUTE,
                             encode_list_as_attr (self, attr, operand));
      else if (!as_attr && attr != NULL && hr_node_get_ints (node, attr).given)
        {
          inputs[i] = name_attr_as_list (self, hr_node_get_ints (node, attr));
          g_ptr_array_add (moved, (gpointer) attr);
        }
    }
  hr_onnx_move_attributes (self, node->op_type, node->attrs, node->n_attrs, inputs);
  while (n_inputs > 0 && inputs[n_inputs - 1][0] == '\0')
    inputs[--n_inputs] = NULL;
  for (guint i = 0; i < statement->n_outputs; i++)
    outputs[i] = hr_onnx_define (self, statement->outputs[i]);
  for (guint i = 0; runtime_op == NULL && i < node->n_attrs; i++)
    if (!is_too_new (self, &node->attrs[i]) &&
        !hr_onnx_moves_attribute (self, node->op_type, node->attrs[i].name) &&
        !g_ptr_array_find_with_equal_func (moved, node->attrs[i].name, g_str_equal, NULL))
      hr_wire_put_message (attrs, HR_NODE_PROTO_ATTRIBUTE, hr_onnx_encode_attr (&node->attrs[i]));
  message = hr_onnx_begin_node (self, runtime_op != NULL ? runtime_op : node->op_type, node->name,
                                inputs, outputs);
  if (attrs->len > 0)
    g_byte_array_append (message, attrs->data, attrs->len);
  if (domain != NULL)
    hr_wire_put_string (message, HR_NODE_PROTO_DOMAIN, domain);
  annotate_op (self, statement, inputs, outputs, message);
  end_node (self, depth, message);
}

gboolean
hr_onnx_is_own_configuration (HrCopier *copier, const HrWireField *field)
{
  HrWireField name_field = hr_copier_find (copier, field->body, HR_CONFIGURATION_NAME);
  g_autofree char *name = hr_wire_dup_string (hr_copier_get_reader (copier), &name_field);

  return g_str_equal (name, HR_ONNX_CONFIGURATION);
}

static const char *
define_output (HrOnnxWriter *self, const char *name)
{
  const HrTensor *tensor = hr_graph_find_tensor (self->script->reference, name);

  return define_tensor (self, name,
                        tensor != NULL && hr_onnx_needs_describing (self, tensor) ? tensor : NULL);
}

/* A subgraph of the source is copied as it is, and reads by the source's names. */
static void
restore_captures (HrOnnxWriter *self, const HrSourceNode *source)
{
  for (const HrAttr *attr = source->attrs; attr < source->attrs + source->n_attrs; attr++)
    for (guint i = 0; attr->graph != NULL && i < attr->graph->n_captures; i++)
      {
        const char *name = attr->graph->captures[i],
                   *own = g_hash_table_lookup (self->defined, name);

        if (own == NULL || g_str_equal (own, name))
          continue;
        hr_onnx_add_simple (self, 0, "Identity", NULL, HR_NAMES (own), name);
        g_hash_table_add (self->defined, (gpointer) name);
      }
}

static gboolean
is_moved (HrOnnxWriter *self, const HrSourceNode *source, const HrWireField *field)
{
  HrWireField name_field = field->number == HR_NODE_PROTO_ATTRIBUTE
                               ? hr_copier_find (self->copier, field->body, HR_ATTRIBUTE_NAME)
                               : (HrWireField){ 0 };
  g_autofree char *name = hr_wire_dup_string (hr_copier_get_reader (self->copier), &name_field);

  return source->domain[0] == '\0' && hr_onnx_moves_attribute (self, source->op_type, name);
}

/* Every op with attributes to move had one input. */
static void
add_moved (HrOnnxWriter *self, const HrSourceNode *source, HrRope *node)
{
  const char *inputs[] = { "", "", "", "" };
  guint count = G_N_ELEMENTS (inputs);

  if (source->domain[0] == '\0')
    hr_onnx_move_attributes (self, source->op_type, source->attrs, source->n_attrs, inputs);
  while (count > 1 && inputs[count - 1][0] == '\0')
    count--;
  for (guint i = 1; i < count; i++)
    hr_wire_put_string (hr_rope_get_end (node), HR_NODE_PROTO_INPUT, inputs[i]);
}

/* Appends a node of the source under a name that no other has. */
static void
copy_node (HrOnnxWriter *self, const HrSourceNode *source, guint depth)
{
  const HrWireField *field = &g_array_index (self->source_nodes, HrWireField, source->file_index);
  HrWireReader *reader = hr_copier_get_reader (self->copier);
  HrWireField name_field = hr_copier_find (self->copier, field->body, HR_NODE_PROTO_NAME),
              type_field = hr_copier_find (self->copier, field->body, HR_NODE_PROTO_OP_TYPE), inner;
  g_autofree char *own = hr_wire_dup_string (reader, &name_field),
                  *op_type = hr_wire_dup_string (reader, &type_field);
  const char *name = take_node_name (self, own, op_type);
  gboolean renames = !g_str_equal (name, own);
  g_autoptr (GArray) ports = g_array_new (FALSE, FALSE, sizeof (HrOnnxPort));
  HrRope *node = hr_rope_new ();
  guint n_inputs = 0, n_outputs = 0;

  restore_captures (self, source);
  for (HrWireSpan rest = field->body; hr_wire_next (reader, &rest, &inner);)
    {
      gboolean is_output = inner.number == HR_NODE_PROTO_OUTPUT;
      /* A slice or an alias may have been put before or after it. */
      const char *port = is_output && n_outputs < source->n_outputs ? source->outputs[n_outputs++]
                         : inner.number == HR_NODE_PROTO_INPUT && n_inputs < source->n_inputs
                             ? refer (self, source->inputs[n_inputs++])
                             : NULL;

      if (is_output && port != NULL && depth == 0)
        port = define_output (self, port);
      if (port != NULL)
        g_array_append_vals (ports, &(HrOnnxPort){ port, port, is_output }, 1);
      if (self->sharding != NULL && inner.number == HR_NODE_PROTO_DEVICES &&
          hr_onnx_is_own_configuration (self->copier, &inner))
        continue;
      if (port != NULL &&
          (self->script->plan->slices->len > 0 || g_str_has_prefix (port, self->prefix)))
        hr_wire_put_string (hr_rope_get_end (node), inner.number, port);
      else if ((inner.number != HR_NODE_PROTO_NAME || !renames) && !is_moved (self, source, &inner))
        hr_copier_copy (self->copier, HR_MESSAGE_NODE, &inner, node);
    }
  add_moved (self, source, node);
  if (renames)
    hr_wire_put_string (hr_rope_get_end (node), HR_NODE_PROTO_NAME, name);
  if (self->sharding != NULL)
    hr_onnx_annotate_node (hr_rope_get_end (node), self->sharding, ports, self->script->guarded);
  hr_rope_add_message (self->graphs[depth], HR_GRAPH_NODE, node);
}

void
hr_onnx_writer_add_block (HrOnnxWriter *self, const GPtrArray *statements, guint depth)
{
  for (guint i = 0; i < statements->len; i++)
    {
      const HrStatement *statement = statements->pdata[i];

      if (statement->loop != NULL)
        hr_onnx_add_loop (self, statement->loop, depth);
      else if (statement->fork != NULL)
        hr_onnx_add_fork (self, statement->fork);
      else if (!statement->is_verbatim)
        (hr_onnx_spells_out (statement->node, self->opset) ? spell_out_norm
                                                           : add_op) (self, statement, depth);
      else if (statement->node->source->file_index < self->source_nodes->len)
        copy_node (self, statement->node->source, depth);
    }
}

/* An export may be exported again, so the prefix is one that no name has yet. */
static const char *
choose_prefix (HrOnnxWriter *self)
{
  const HrGraph *graph = self->script->shapes->graph;
  GString *prefix = g_string_new ("chunked_");

  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    while (strstr (hr_graph_get_tensor (graph, id)->name, prefix->str) != NULL)
      g_string_append_c (prefix, '_');
  return keep (self, g_string_free (prefix, FALSE));
}

GHashTable *
hr_onnx_list_outputs (HrOnnxWriter *self, const GPtrArray *operands)
{
  GHashTable *names = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < operands->len; i++)
    {
      const HrOperand *operand = operands->pdata[i];

      if (operand->is_whole)
        g_hash_table_insert (names, (gpointer) operand->tensor->name, NULL);
    }
  return hr_pool_adopt (self->pool, names, (GDestroyNotify) g_hash_table_unref);
}

static GHashTable *
list_main_names (HrOnnxWriter *self)
{
  GHashTable *names = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < self->script->body->len; i++)
    {
      const HrStatement *statement = self->script->body->pdata[i];

      for (guint k = 0; k < statement->n_outputs; k++)
        if (statement->outputs[k] != NULL && statement->outputs[k]->is_whole)
          g_hash_table_add (names, (gpointer) statement->outputs[k]->tensor->name);
    }
  return hr_pool_adopt (self->pool, names, (GDestroyNotify) g_hash_table_unref);
}

void
hr_onnx_writer_init (HrOnnxWriter *self, const HrScript *script, HrCopier *copier, HrWireSpan graph)
{
  HrWireField field;

  *self = (HrOnnxWriter){ script,
                          copier,
                          hr_model_get_opset (hr_graph_get_model (script->shapes->graph), ""),
                          NULL,
                          g_array_new (FALSE, FALSE, sizeof (HrWireField)),
                          { hr_rope_new () },
                          g_hash_table_new (NULL, NULL),
                          g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
                          NULL,
                          NULL,
                          g_hash_table_new (g_str_hash, g_str_equal),
                          g_hash_table_new (g_str_hash, g_str_equal),
                          g_ptr_array_new (),
                          hr_pool_new () };
  self->prefix = choose_prefix (self);
  self->main_names = list_main_names (self);
  self->aliases = hr_onnx_list_outputs (self, script->outputs);
  for (guint id = 0; id < hr_graph_get_n_tensors (script->reference); id++)
    if (hr_graph_get_tensor (script->reference, id)->is_output)
      g_hash_table_insert (self->aliases,
                           (gpointer) hr_graph_get_tensor (script->reference, id)->name, NULL);
  self->targets = hr_pool_adopt (self->pool, g_hash_table_new (NULL, NULL),
                                 (GDestroyNotify) g_hash_table_unref);
  for (guint id = 0; id < hr_graph_get_n_nodes (script->reference); id++)
    {
      const HrNode *node = hr_graph_get_node (script->reference, id);

      if (node->def->chunking == HR_CHUNKED_BY_RESAMPLING)
        g_hash_table_add (self->targets, (gpointer) hr_node_get_input (script->reference, node, 3));
    }
  while (hr_wire_next (hr_copier_get_reader (copier), &graph, &field))
    if (field.number == HR_GRAPH_NODE)
      g_array_append_val (self->source_nodes, field);
}

void
hr_onnx_writer_clear (HrOnnxWriter *self)
{
  g_clear_pointer (&self->graphs[0], hr_rope_free);
  g_array_unref (self->source_nodes);
  g_hash_table_unref (self->names);
  g_hash_table_unref (self->lists);
  g_hash_table_unref (self->node_names);
  g_hash_table_unref (self->defined);
  g_ptr_array_unref (self->assembled);
  hr_pool_free (self->pool);
}
