/* Each op as a PyTorch expression: from a template, from a function here, or as a call to one in
 * helpers/. */
#include "engine/export/torch/hr-torch-writer.h"

#include "engine/base/hr-error.h"
#include "engine/ops/hr-node.h"
#include "engine/ops/hr-op.h"

typedef const char *(*Speller) (HrTorchWriter *self, const HrStatement *statement);

/* In a template, $N is input N, #N the same or else a Python number, and {name=default} an
 * attribute. @ is the op's name in lower case. */
static const struct
{
  const char *op_types;
  guint n_inputs;
  const char *text;
} templates[] = {
  { " Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor IsNaN Log Log1p Neg "
    "Reciprocal Relu Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh ",
    1, "$0.@()" },
  { " HardSwish Mish Softplus Softsign ", 1, "F.@($0)" },
  { " Add Sum ", 2, "#0 + #1" },
  { " Sub ", 2, "#0 - #1" },
  { " Mul ", 2, "#0 * #1" },
  { " Div ", 2, "#0 / #1" },
  { " Pow ", 2, "$0.pow(#1)" },
  { " And BitwiseAnd ", 2, "#0 & #1" },
  { " Or BitwiseOr ", 2, "#0 | #1" },
  { " Xor BitwiseXor ", 2, "#0 ^ #1" },
  { " Not BitwiseNot ", 1, "~$0" },
  { " Equal ", 2, "$0 == #1" },
  { " Less ", 2, "$0 < #1" },
  { " LessOrEqual ", 2, "$0 <= #1" },
  { " Greater ", 2, "$0 > #1" },
  { " GreaterOrEqual ", 2, "$0 >= #1" },
  { " Max ", 2, "torch.maximum($0, $1)" },
  { " Min ", 2, "torch.minimum($0, $1)" },
  { " Where ", 3, "torch.where($0, #1, #2)" },
  { " Identity ", 1, "$0" },
  { " Size ", 1, "torch.tensor($0.numel(), device=device)" },
  { " Celu Elu ", 1, "F.@($0, {alpha=1.0})" },
  { " LeakyRelu ", 1, "F.leaky_relu($0, {alpha=0.01})" },
  { " Gelu ", 1, "F.gelu($0, approximate={approximate=\"none\"})" },
  { " HardSigmoid ", 1, "($0 * {alpha=0.2} + {beta=0.5}).clamp(0, 1)" },
  { " ThresholdedRelu ", 1, "F.threshold($0, {alpha=1.0}, 0)" },
  { " Swish ", 1, "$0 * ($0 * {alpha=1.0}).sigmoid()" },
  { " PRelu ", 2, "torch.where($0 < 0, $0 * $1, $0)" },
};

/* Attributes that change nothing here, or that only repeat what the operands say. */
static const char ignored_attrs[] =
    " accuracy_level axis block_size dtype hidden_size kernel_shape "
    "num_outputs output_dtype precision saturate seed sorted spatial momentum stash_type "
    "storage_order ";

static gboolean
has_word (const char *words, const char *word)
{
  g_autofree char *spaced = g_strconcat (" ", word, " ", NULL);

  return strchr (word, ' ') == NULL && strstr (words, spaced) != NULL;
}

static const char *
write_attr (HrTorchWriter *self, const HrAttr *attr)
{
  const char *text = "";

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
fill_attr (HrTorchWriter *self, const HrNode *node, const char *hole)
{
  const char *equals = strchr (hole, '=');

  for (guint i = 0; i < node->n_attrs; i++)
    if (strlen (node->attrs[i].name) == (gsize) (equals - hole) &&
        g_str_has_prefix (hole, node->attrs[i].name))
      return write_attr (self, &node->attrs[i]);
  return hr_pool_strndup (self->pool, equals + 1, strcspn (equals + 1, "}"));
}

/* One operand stays a tensor, which gives the result its type and device. */
static const char *
fill_template (HrTorchWriter *self, const HrStatement *statement, const char *template)
{
  GString *text = g_string_new (NULL);
  gboolean has_literal = FALSE;

  for (const char *at = template; *at != '\0'; at++)
    if (*at == '$' || *at == '#')
      {
        const HrOperand *input = statement->inputs[at[1] - '0'];
        const char *literal = *at++ == '#' && !has_literal ? hr_torch_literal (self, input) : NULL;

        has_literal |= literal != NULL;
        g_string_append (text, literal != NULL ? literal : hr_torch_tensor (self, input));
      }
    else if (*at == '{')
      {
        g_string_append (text, fill_attr (self, statement->node, at + 1));
        at = strchr (at, '}');
      }
    else if (*at == '@')
      for (const char *letter = statement->node->op_type; *letter != '\0'; letter++)
        g_string_append_c (text, g_ascii_tolower (*letter));
    else
      g_string_append_c (text, *at);
  return hr_pool_adopt (self->pool, g_string_free (text, FALSE), g_free);
}

static const char *
get_first (HrTorchWriter *self, const HrStatement *statement)
{
  return hr_torch_tensor (self, statement->inputs[0]);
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

/* Each of these gives NULL where the helper is needed. */

static const char *
spell_cast (HrTorchWriter *self, const HrStatement *statement)
{
  return hr_torch_format (self, "%s.to(%s)", get_first (self, statement),
                          get_result_dtype (self, statement));
}

static const char *
spell_concat (HrTorchWriter *self, const HrStatement *statement)
{
  GString *parts = g_string_new ("torch.cat([");

  for (guint i = 0; i < statement->n_inputs; i++)
    g_string_append_printf (parts, "%s%s", i > 0 ? ", " : "",
                            hr_torch_tensor (self, statement->inputs[i]));
  g_string_append_printf (parts, "], %" G_GINT64_FORMAT ")",
                          hr_node_get_int (statement->node, "axis", 1));
  return hr_pool_adopt (self->pool, g_string_free (parts, FALSE), g_free);
}

static const char *
spell_div (HrTorchWriter *self, const HrStatement *statement)
{
  return hr_dtype_is_float (statement->inputs[0]->dtype)
             ? NULL
             : fill_template (self, statement, "$0.div(#1, rounding_mode=\"trunc\")");
}

static const char *
spell_fill (HrTorchWriter *self, const HrStatement *statement)
{
  const HrAttr *attr = hr_node_find_attr (statement->node, "value", HR_ATTR_TENSOR);
  g_autoptr (HrArray) value = attr != NULL ? hr_stored_load (attr->tensor, NULL) : NULL;

  return hr_torch_format (self, "torch.full(%s, %s, dtype=%s, device=device)",
                          hr_torch_list (self, statement->inputs[0]),
                          value != NULL && value->size > 0 ? hr_torch_element (self, value, 0)
                                                           : "0",
                          get_result_dtype (self, statement));
}

static const char *
spell_gather (HrTorchWriter *self, const HrStatement *statement)
{
  gint64 axis = hr_node_get_int (statement->node, "axis", 0);
  const char *template = axis < 0 ? "..., #1" : "#1";

  for (gint64 i = 0; i < MIN (axis < 0 ? -1 - axis : axis, HR_MAX_RANK); i++)
    template = hr_torch_format (self, axis < 0 ? "%s, :" : ":, %s", template);
  return fill_template (self, statement, hr_torch_format (self, "$0[%s]", template));
}

static const char *
spell_mat_mul (HrTorchWriter *self, const HrStatement *statement)
{
  const char *left = get_first (self, statement);

  return hr_torch_format (self, "%s @ %s", left, hr_torch_tensor (self, statement->inputs[1]));
}

static const char *
spell_pow (HrTorchWriter *self, const HrStatement *statement)
{
  HrDtype base = statement->inputs[0]->dtype, exponent = statement->inputs[1]->dtype;
  const char *power = hr_dtype_is_float (base)       ? "$0.pow(#1)"
                      : hr_dtype_is_float (exponent) ? "$0.double().pow(#1)"
                                                     : "$0.pow($1)";

  return fill_template (self, statement,
                        base == exponent ? power
                                         : hr_torch_format (self, "%s.to(%s)", power,
                                                            get_result_dtype (self, statement)));
}

static const char *
spell_reshape (HrTorchWriter *self, const HrStatement *statement)
{
  HrSizeList shape = get_sizes (self, statement, "shape", 1);

  /* A 0 stands for the input's size, and PyTorch takes no -1 beside one. */
  for (guint i = 0; i < shape.count; i++)
    if (shape.items[i]->op != HR_SIZE_NUMBER || shape.items[i]->number == 0)
      return NULL;
  return shape.count > 0 ? hr_torch_format (self, "%s.reshape(%s)", get_first (self, statement),
                                            hr_torch_sizes (self, &shape))
                         : NULL;
}

static const char *
spell_slice (HrTorchWriter *self, const HrStatement *statement)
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
  return last >= 0 ? hr_torch_format (self, "%s[%s]", get_first (self, statement), text) : NULL;
}

static const char *
spell_softmax (HrTorchWriter *self, const HrStatement *statement)
{
  const HrNode *node = statement->node;
  gint64 axis = hr_node_get_int (node, "axis", node->opset >= 13 ? -1 : 1);

  if (node->opset < 13 && axis != -1)
    return NULL;
  return hr_torch_format (self, "%s.softmax(%" G_GINT64_FORMAT ")", get_first (self, statement),
                          axis);
}

static const char *
spell_transpose (HrTorchWriter *self, const HrStatement *statement)
{
  HrSizeList order = get_sizes (self, statement, "perm", G_MAXUINT);

  return order.count > 0 ? hr_torch_format (self, "%s.permute(%s)", get_first (self, statement),
                                            hr_torch_sizes (self, &order))
                         : NULL;
}

static const char *
spell_unsqueeze (HrTorchWriter *self, const HrStatement *statement)
{
  HrSizeList axes = get_sizes (self, statement, "axes", 1);

  return axes.count == 1 ? hr_torch_format (self, "%s.unsqueeze(%s)", get_first (self, statement),
                                            hr_torch_sizes (self, &axes))
                         : NULL;
}

static const struct
{
  const char *op_type;
  Speller spell;
} spellers[] = {
  { "Cast", spell_cast },       { "Concat", spell_concat },       { "ConstantOfShape", spell_fill },
  { "Div", spell_div },         { "Gather", spell_gather },       { "MatMul", spell_mat_mul },
  { "Pow", spell_pow },         { "Reshape", spell_reshape },     { "Slice", spell_slice },
  { "Softmax", spell_softmax }, { "Transpose", spell_transpose }, { "Unsqueeze", spell_unsqueeze },
};

static Speller
find_speller (const char *op_type)
{
  for (gsize i = 0; i < G_N_ELEMENTS (spellers); i++)
    if (g_str_equal (spellers[i].op_type, op_type))
      return spellers[i].spell;
  return NULL;
}

static const char *
find_template (const char *op_type, guint n_inputs)
{
  for (gsize i = 0; i < G_N_ELEMENTS (templates); i++)
    if (templates[i].n_inputs == n_inputs && has_word (templates[i].op_types, op_type))
      return templates[i].text;
  return NULL;
}

static const char *
write_argument (HrTorchWriter *self, const HrOperand *input, const char *type)
{
  if (input == NULL)
    return "None";
  if (g_str_equal (type, "Ints") || g_str_equal (type, "Floats"))
    return hr_torch_list (self, input);
  return g_str_equal (type, "Tensor") ? hr_torch_tensor (self, input)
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

static const char *
write_op (HrTorchWriter *self, const HrStatement *statement, gboolean *gives_several)
{
  const char *op_type = statement->node->op_type,
             *template = find_template (op_type, statement->n_inputs);
  const HrHelper *helper = find_helper (op_type, statement->n_outputs);
  const char *text =
      find_speller (op_type) != NULL ? find_speller (op_type) (self, statement) : NULL;

  *gives_several = FALSE;
  if (text != NULL || template != NULL)
    return text != NULL ? text : fill_template (self, statement, template);
  *gives_several = helper->returns_several;
  return call_helper (self, statement, helper);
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
  return def->op_class == HR_OP_CLASS_MOVE ||
         has_word (" Add BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Equal Mul Pow Sub Sum Where ",
                   def->name);
}

const char *
hr_torch_op (HrTorchWriter *self, const HrStatement *statement, gboolean *gives_several)
{
  const HrOpDef *def = hr_op_find (NULL, statement->node->op_type);
  HrDtype result = statement->outputs[0] != NULL ? statement->outputs[0]->dtype : HR_I64;
  g_autofree const HrOperand **inputs =
      g_memdup2 (statement->inputs, statement->n_inputs * sizeof (gpointer));
  const char *shift = NULL, *text;
  HrStatement lifted = *statement;

  lifted.inputs = inputs;
  for (guint i = 0;
       statement->n_outputs == 1 && !g_str_equal (def->name, "Cast") && i < statement->n_inputs;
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
  text = write_op (self, &lifted, gives_several);
  return shift == NULL || *gives_several || !is_lifted (result, result)
             ? text
             : hr_torch_format (self, "(%s%s).to(%s)", text, shift, hr_torch_dtype (self, result));
}

/* Whether the attribute is there only to state the default. */
static gboolean
is_idle (const HrAttr *attr)
{
  return has_word (ignored_attrs, attr->name) || (attr->type == HR_ATTR_INT && attr->ints[0] == 0);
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

gboolean
hr_torch_check_node (const HrGraph *graph, const HrNode *node, GError **error)
{
  /* A node is also opaque while it waits for a value, and its op is then a known one. */
  const HrOpDef *def = node->entry;
  const HrHelper *helper = find_helper (node->op_type, node->n_outputs);
  gboolean is_spelled = find_template (node->op_type, node->n_inputs) != NULL ||
                        (helper == NULL && find_speller (node->op_type) != NULL);
  gboolean can = def != NULL &&
                 (def == node->def || ((def->expand == NULL || def->infer == NULL) &&
                                       node->n_inputs >= def->min_inputs)) &&
                 (is_spelled || (helper != NULL && helper_takes (helper, node)));

  for (guint i = 0; i < node->n_inputs; i++)
    can &= node->inputs[i] != HR_NONE
               ? hr_torch_get_stored_dtype (hr_node_get_input (graph, node, i)->dtype) !=
                     HR_DTYPE_UNKNOWN
               : !is_spelled;
  for (guint i = 0;
       can && node->n_outputs == 1 && i < node->n_inputs && !wraps (def) &&
       !has_word (" Cast Clip Greater GreaterOrEqual Less LessOrEqual Max Min ", def->name);
       i++)
    can = node->inputs[i] == HR_NONE || hr_node_get_input (graph, node, i)->dtype != HR_U64;
  for (guint i = 0; i < node->n_outputs; i++)
    {
      const HrTensor *output = hr_node_get_output (graph, node, i);

      if (output != NULL && i > 0 && (is_spelled || helper == NULL || !helper->returns_several))
        can &= output->n_readers == 0 && !output->is_output;
      /* A narrow type is held in a wider one, which would not round as it does. */
      else if (output != NULL && hr_torch_get_stored_dtype (output->dtype) != output->dtype)
        can &= node->def->op_class == HR_OP_CLASS_MOVE && node->n_inputs > 0 &&
               node->inputs[0] != HR_NONE &&
               hr_node_get_input (graph, node, 0)->dtype == output->dtype;
    }
  return can || hr_fail (error, HR_ERROR_UNSUPPORTED,
                         _ ("The %s that makes “%s” cannot be written in PyTorch; export the model "
                            "as .onnx instead."),
                         node->source->op_type,
                         node->source->n_outputs > 0 ? node->source->outputs[0] : node->name);
}
