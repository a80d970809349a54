/* Each op as a PyTorch expression: from its entry's template, or as a call to a function in
 * helpers/. */
#include "engine/write/torch/hr-torch-writer.h"

#include "engine/base/hr-error.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

/* Attributes that change nothing here, or that only repeat what the operands say. */
static const char *const ignored_attrs[] = {
  "accuracy_level", "axis",         "block_size", "dtype",         "hidden_size", "kernel_shape",
  "num_outputs",    "output_dtype", "precision",  "saturate",      "seed",        "sorted",
  "spatial",        "momentum",     "stash_type", "storage_order", NULL
};

static const char *
write_attr (HrTorchWriter *self, const HrAttr *attr)
{
  g_autoptr (HrArray) value =
      attr->type == HR_ATTR_TENSOR ? hr_stored_load (attr->tensor, NULL) : NULL;
  const char *text = "";

  if (attr->type == HR_ATTR_TENSOR)
    return value != NULL && value->size > 0 ? hr_torch_element (self, value, 0) : "0";
  for (guint i = 0; i < attr->count; i++)
    {
      const char *item =
          attr->type == HR_ATTR_INT || attr->type == HR_ATTR_INTS
              ? hr_torch_format (self, "%" G_GINT64_FORMAT, attr->ints[i])
          : attr->type == HR_ATTR_FLOAT || attr->type == HR_ATTR_FLOATS
              ? hr_torch_real (self, HR_F32, attr->floats[i])
          : attr->type == HR_ATTR_STRING
              ? hr_torch_format (self, "\"%s\"", hr_torch_defuse (self, attr->strings[i]))
              : "None";

      text = hr_torch_format (self, "%s%s%s", text, i > 0 ? ", " : "", item);
    }
  return attr->type >= HR_ATTR_FLOATS ? hr_torch_format (self, "[%s]", text)
         : attr->count > 0            ? text
                                      : "None";
}

static const char *
get_result_dtype (HrTorchWriter *self, const HrStatement *statement)
{
  for (guint i = 0; i < statement->n_outputs; i++)
    if (statement->outputs[i] != NULL)
      return hr_torch_dtype (self, statement->outputs[i]->dtype);
  return "None";
}

/* The attribute @attr or else input @index, where its elements are known. */
static HrSizeList
get_sizes (HrTorchWriter *self, const HrStatement *statement, const char *attr, guint index)
{
  const HrOperand *input = index < statement->n_inputs ? statement->inputs[index] : NULL;

  if (input != NULL)
    return input->kind == HR_OPERAND_SIZES ? input->sizes : (HrSizeList){ 0 };
  return hr_shapes_get_list (self->script->shapes, NULL, statement->node, attr, G_MAXUINT);
}

static const char *
write_slices (HrTorchWriter *self, const HrStatement *statement)
{
  HrSizeList lists[] = { get_sizes (self, statement, "starts", 1),
                         get_sizes (self, statement, "ends", 2),
                         get_sizes (self, statement, "axes", 3),
                         get_sizes (self, statement, "steps", 4) };
  const char *ranges[HR_MAX_RANK] = { NULL }, *text = "";
  gint64 axis, last = -1;

  for (guint k = 0; k < G_N_ELEMENTS (lists); k++)
    if (lists[k].count != lists[0].count &&
        (k < 2 || (k + 1 < statement->n_inputs && statement->inputs[k + 1] != NULL)))
      return NULL;
  for (guint i = 0; i < lists[0].count; i++)
    {
      const HrSize *start = lists[0].items[i], *end = lists[1].items[i],
                   *step = i < lists[3].count ? lists[3].items[i] : NULL;
      const char *from = hr_size_is (start, 0) ? "" : hr_torch_size (self, start);

      if ((step != NULL && (step->op != HR_SIZE_NUMBER || step->number < 1)) ||
          (i < lists[2].count && lists[2].items[i]->op != HR_SIZE_NUMBER) ||
          (axis = i < lists[2].count ? lists[2].items[i]->number : i) < 0 || axis >= HR_MAX_RANK)
        return NULL;
      ranges[axis] = hr_torch_format (
          self, "%s:%s", from,
          end->op == HR_SIZE_NUMBER && end->number >= G_MAXINT32 ? "" : hr_torch_size (self, end));
      if (step != NULL && step->number > 1)
        ranges[axis] = hr_torch_format (self, "%s:%s", ranges[axis], hr_torch_size (self, step));
      last = MAX (last, axis);
    }
  for (axis = 0; axis <= last; axis++)
    text = hr_torch_format (self, "%s%s%s", text, axis > 0 ? ", " : "",
                            ranges[axis] != NULL ? ranges[axis] : ":");
  return last >= 0 ? text : NULL;
}

static const char *
write_index (HrTorchWriter *self, const HrStatement *statement)
{
  gint64 axis = hr_node_get_int (statement->node, "axis", 0);
  const char *text = hr_torch_literal (self, statement->inputs[1]);

  text = hr_torch_format (self, "%s%s", axis < 0 ? "..., " : "",
                          text != NULL ? text : hr_torch_tensor (self, statement->inputs[1]));
  for (gint64 i = 0; i < MIN (axis < 0 ? -1 - axis : axis, HR_MAX_RANK); i++)
    text = hr_torch_format (self, axis < 0 ? "%s, :" : ":, %s", text);
  return text;
}

static const char *
write_inputs (HrTorchWriter *self, const HrStatement *statement)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < statement->n_inputs; i++)
    g_string_append_printf (text, "%s%s", i > 0 ? ", " : "",
                            hr_torch_tensor (self, statement->inputs[i]));
  return hr_pool_adopt (self->pool, g_string_free (text, FALSE), g_free);
}

static const char *
require_real (HrTorchWriter *self, const HrStatement *statement)
{
  HrDtype dtype = statement->inputs[0]->dtype;

  return hr_dtype_is_float (dtype) && dtype == statement->inputs[1]->dtype ? "" : NULL;
}

static const char *
require_one_axis (HrTorchWriter *self, const HrStatement *statement)
{
  const HrNode *node = statement->node;

  return node->opset >= 13 || hr_node_get_int (node, "axis", 1) == -1 ? "" : NULL;
}

static const char *
require_defaults (HrTorchWriter *self, const HrStatement *statement)
{
  return statement->node->n_attrs == 0 ? "" : NULL;
}

/* In a template, $N is input N, and #N the same or else a Python number. {NAME} and {NAME=DEFAULT}
 * are attributes, unless they are listed here. Each gives NULL where the template does not fit. */
static const struct
{
  const char *name;
  const char *(*write) (HrTorchWriter *self, const HrStatement *statement);
  gboolean takes_inputs; /* it stands for every input that the template does not name */
} holes[] = {
  { "dtype", get_result_dtype },    { "inputs", write_inputs, TRUE },
  { "index", write_index, TRUE },   /* input 1, as a subscript along the attribute's axis */
  { "slices", write_slices, TRUE }, /* inputs 1 to 4, as subscripts */
  { "real", require_real },         /* nothing, if both inputs are floats of one type */
  { "plain", require_defaults },    /* nothing, if the node has no attributes */
  { "one_axis", require_one_axis }, /* nothing, unless an old opset joins the later axes to it */
};

static const char *
fill_hole (HrTorchWriter *self, const HrStatement *statement, const char *hole, guint *n_taken)
{
  const HrNode *node = statement->node;
  const char *name = hr_pool_strndup (self->pool, hole, strcspn (hole, "=}")),
             *rest = hole + strlen (name);

  for (gsize i = 0; i < G_N_ELEMENTS (holes); i++)
    if (g_str_equal (holes[i].name, name))
      {
        *n_taken = holes[i].takes_inputs ? statement->n_inputs : *n_taken;
        return holes[i].write (self, statement);
      }
  for (guint i = 0; i < node->n_attrs; i++)
    if (g_str_equal (node->attrs[i].name, name) && node->attrs[i].count > 0)
      return write_attr (self, &node->attrs[i]);
  return *rest == '=' ? hr_pool_strndup (self->pool, rest + 1, strcspn (rest + 1, "}")) : NULL;
}

/* NULL if it does not fit. One operand stays a tensor, which gives the result its type and device.
 */
static const char *
fill_template (HrTorchWriter *self, const HrStatement *statement, const char *template)
{
  g_autoptr (GString) text = g_string_new (NULL);
  gboolean has_literal = FALSE;
  guint n_taken = 0;

  for (const char *at = template; *at != '\0'; at++)
    if (*at == '$' || *at == '#')
      {
        guint index = (guint) (at[1] - '0');
        const char *literal;

        if (index >= statement->n_inputs)
          return NULL;
        literal =
            *at++ == '#' && !has_literal ? hr_torch_literal (self, statement->inputs[index]) : NULL;
        has_literal |= literal != NULL;
        n_taken = MAX (n_taken, index + 1);
        g_string_append (text, literal != NULL ? literal
                                               : hr_torch_tensor (self, statement->inputs[index]));
      }
    else if (*at == '{')
      {
        const char *filling = fill_hole (self, statement, at + 1, &n_taken);

        if (filling == NULL)
          return NULL;
        g_string_append (text, filling);
        at = strchr (at, '}');
      }
    else
      g_string_append_c (text, *at);
  return n_taken == statement->n_inputs ? hr_pool_strdup (self->pool, text->str) : NULL;
}

static const char *
write_argument (HrTorchWriter *self, const HrOperand *input, const char *type)
{
  if (input == NULL)
    return "None";
  if (g_str_equal (type, "Ints") || g_str_equal (type, "Floats"))
    return hr_torch_list (self, input);
  return g_str_equal (type, "Tensor") || g_str_has_prefix (type, "list")
             ? hr_torch_tensor (self, input)
             : hr_torch_number (self, input);
}

static const char *
call_helper (HrTorchWriter *self, const HrStatement *statement, const HrHelper *helper)
{
  const HrNode *node = statement->node;
  g_autoptr (GPtrArray) arguments = g_ptr_array_new_null_terminated (8, NULL, TRUE);
  guint n_inputs = statement->n_inputs;
  g_autofree char *list = NULL;

  while (n_inputs > 0 && statement->inputs[n_inputs - 1] == NULL)
    n_inputs--;
  for (guint i = 0; i < n_inputs; i++)
    g_ptr_array_add (arguments,
                     (gpointer) write_argument (
                         self, statement->inputs[i],
                         helper->is_variadic
                             ? "Tensor"
                             : g_array_index (helper->parameters, HrHelperParameter, i).type));
  for (guint i = 0; i < node->n_attrs; i++)
    {
      g_autofree char *name = hr_to_snake_case (node->attrs[i].name);

      if (hr_helper_find_parameter (helper, name) != NULL && !g_str_equal (name, "dtype"))
        g_ptr_array_add (arguments, (gpointer) hr_torch_format (
                                        self, "%s=%s", name, write_attr (self, &node->attrs[i])));
    }
  if (hr_helper_find_parameter (helper, "opset") != NULL)
    g_ptr_array_add (arguments, (gpointer) hr_torch_format (self, "opset=%d", node->opset));
  if (hr_helper_find_parameter (helper, "n_outputs") != NULL)
    g_ptr_array_add (arguments,
                     (gpointer) hr_torch_format (self, "n_outputs=%u", statement->n_outputs));
  if (hr_helper_find_parameter (helper, "dtype") != NULL)
    g_ptr_array_add (arguments, (gpointer) hr_torch_format (self, "dtype=%s",
                                                            get_result_dtype (self, statement)));
  if (hr_helper_find_parameter (helper, "device") != NULL)
    g_ptr_array_add (arguments, (gpointer) "device=device");
  g_hash_table_add (self->helpers, (gpointer) helper);
  list = g_strjoinv (", ", (GStrv) arguments->pdata);
  return hr_torch_format (self, "%s(%s)", helper->name, list);
}

static const HrHelper *
find_helper (const char *op_type, guint n_outputs)
{
  g_autofree char *name = g_strconcat (op_type, "Outputs", NULL);
  const HrHelper *helper = n_outputs > 1 ? hr_helper_find (name) : NULL;

  return helper != NULL ? helper : hr_helper_find (op_type);
}

/* PyTorch only stores and converts unsigned types of more than 8 bits, so they go through int64. */
static gboolean
is_lifted (HrDtype operand, HrDtype result)
{
  return (operand == HR_U16 || operand == HR_U32 || operand == HR_U64) &&
         !hr_dtype_is_float (result);
}

/* Whether the op gives the same bits for signed operands. */
static gboolean
wraps (const HrOpDef *def)
{
  return def->op_class == HR_OP_CLASS_MOVE || def->meaning >= HR_MEANS_MODULAR;
}

static const char *
write_known_op (HrTorchWriter *self, const HrStatement *statement, gboolean *gives_several)
{
  const HrOpDef *def = hr_op_find (NULL, statement->node->op_type);
  const HrHelper *helper =
      find_helper (statement->helper != NULL ? statement->helper : def->name, statement->n_outputs);
  HrDtype result = statement->outputs[0] != NULL ? statement->outputs[0]->dtype : HR_I64;
  g_autofree const HrOperand **inputs =
      g_memdup2 (statement->inputs, statement->n_inputs * sizeof (gpointer));
  const char *shift = NULL, *text;
  HrStatement lifted = *statement;

  lifted.inputs = inputs;
  for (guint i = 0;
       statement->n_outputs == 1 && def->meaning != HR_MEANS_CONVERSION && i < statement->n_inputs;
       i++)
    if (inputs[i] != NULL && is_lifted (inputs[i]->dtype, result))
      {
        HrOperand *copy = hr_pool_new0 (self->pool, HrOperand, 1);

        /* With its top bit turned, a uint64 has its order as an int64. */
        shift = inputs[i]->dtype == HR_U64 && !wraps (def) ? " ^ -(2**63)" : "";
        text = hr_torch_format (self, *shift != '\0' ? "(%s.long()%s)" : "%s.long()%s",
                                hr_torch_tensor (self, inputs[i]), shift);
        *copy = (HrOperand){ HR_OPERAND_COMPUTED, HR_I64 };
        g_hash_table_insert (self->names, copy, (gpointer) text);
        inputs[i] = copy;
      }
  text = def->torch != NULL && statement->helper == NULL ? fill_template (self, &lifted, def->torch)
                                                         : NULL;
  *gives_several = text == NULL && helper->returns_several;
  if (text == NULL)
    text = call_helper (self, &lifted, helper);
  return shift == NULL || *gives_several || !is_lifted (result, result)
             ? text
             : hr_torch_format (self, "(%s%s).to(%s)", text, shift, hr_torch_dtype (self, result));
}

static gboolean
is_foreign (const HrNode *node)
{
  return node->entry != NULL && node->entry->flags & HR_OP_FOREIGN;
}

const char *
hr_torch_op (HrTorchWriter *self, const HrStatement *statement, gboolean *gives_several)
{
  const HrSourceNode *source = statement->node->source;
  const char *text = (is_foreign (statement->node) ? hr_torch_call : write_known_op) (
      self, statement, gives_several);

  return source != NULL && source->is_detached && !*gives_several
             ? hr_torch_format (self, "%s.detach()", text)
             : text;
}

/* Whether the attribute is there only to state the default. */
static gboolean
is_idle (const HrAttr *attr)
{
  return g_strv_contains (ignored_attrs, attr->name) ||
         (attr->type == HR_ATTR_INT && attr->ints[0] == 0);
}

static gboolean
helper_takes (const HrHelper *helper, const HrNode *node)
{
  for (guint i = 0; i < node->n_inputs && !helper->is_variadic; i++)
    {
      const HrHelperParameter *parameter =
          i < helper->parameters->len ? &g_array_index (helper->parameters, HrHelperParameter, i)
                                      : NULL;

      if (node->inputs[i] != HR_NONE &&
          (parameter == NULL || !parameter->is_input || g_str_equal (parameter->type, "None")))
        return FALSE;
    }
  for (guint i = 0; i < node->n_attrs; i++)
    {
      g_autofree char *name = hr_to_snake_case (node->attrs[i].name);

      if (hr_helper_find_parameter (helper, name) == NULL && !is_idle (&node->attrs[i]))
        return FALSE;
    }
  return TRUE;
}

/* An int64 serves for a uint64 only where the op wraps or compares. */
static gboolean
lifts_exactly (const HrGraph *graph, const HrNode *node)
{
  HrOpMeaning meaning = node->entry->meaning;

  for (guint i = 0; node->n_outputs == 1 && i < node->n_inputs; i++)
    if (node->inputs[i] != HR_NONE && hr_node_get_input (graph, node, i)->dtype == HR_U64)
      return wraps (node->entry) || meaning == HR_MEANS_CONVERSION || meaning == HR_MEANS_ORDER;
  return TRUE;
}

static gboolean
can_write (const HrGraph *graph, const HrNode *node)
{
  /* A node is also opaque while it waits for a value, and its op is then a known one. */
  const HrOpDef *def = node->entry;
  const HrHelper *helper = find_helper (node->op_type, node->n_outputs);
  /* An op whose template may not fit has a helper too. */
  gboolean can = def != NULL && lifts_exactly (graph, node) &&
                 (def == node->def || ((def->expand == NULL || def->infer == NULL) &&
                                       node->n_inputs >= def->min_inputs)) &&
                 (helper != NULL ? helper_takes (helper, node)
                                 : def->torch != NULL && (node->n_inputs == def->min_inputs ||
                                                          strstr (def->torch, "{inputs}") != NULL));

  for (guint i = 0; i < node->n_inputs; i++)
    can &= node->inputs[i] != HR_NONE
               ? hr_torch_get_stored_dtype (hr_node_get_input (graph, node, i)->dtype) !=
                     HR_DTYPE_UNKNOWN
               : helper != NULL && !helper->is_variadic;
  for (guint i = 0; i < node->n_outputs; i++)
    {
      const HrTensor *output = hr_node_get_output (graph, node, i);

      if (output != NULL && i > 0 && (helper == NULL || !helper->returns_several))
        can &= output->n_readers == 0 && !output->is_output;
      /* A narrow type is held in a wider one, which would not round as it does. */
      else if (output != NULL && hr_torch_get_stored_dtype (output->dtype) != output->dtype)
        can &= node->def->op_class == HR_OP_CLASS_MOVE && node->n_inputs > 0 &&
               node->inputs[0] != HR_NONE &&
               hr_node_get_input (graph, node, 0)->dtype == output->dtype;
    }
  return can;
}

gboolean
hr_torch_check_node (const HrGraph *graph, const HrNode *node, GError **error)
{
  if (is_foreign (node))
    return hr_torch_can_call (node) ||
           hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("The call to %s that makes “%s” cannot be exported."), node->op_type,
                    node->name);
  return can_write (graph, node) ||
         hr_fail (error, HR_ERROR_UNSUPPORTED,
                  _ ("The %s that makes “%s” cannot be written in PyTorch; export the model "
                     "as .onnx instead."),
                  node->source->op_type,
                  node->source->n_outputs > 0 ? node->source->outputs[0] : node->name);
}
