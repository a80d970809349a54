/* The pieces of a node, and how they differ between opsets. */
#include "engine/write/onnx/hr-onnx-writer.h"

#include "engine/base/hr-error.h"
#include "engine/ops/hr-composite.h"
#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/read/onnx/hr-tensor-file.h"

/* Lists that became inputs. The first entry that matches counts. */
static const struct
{
  const char *op_prefix;
  guint index;
  const char *attr;
  int since;
} lists[] = {
  { "Pad", 1, "pads", 11 },       { "ReduceSumSquare", 1, "axes", 18 },
  { "ReduceSum", 1, "axes", 13 }, { "Reduce", 1, "axes", 18 },
  { "Slice", 1, "starts", 10 },   { "Slice", 2, "ends", 10 },
  { "Slice", 3, "axes", 10 },     { "Split", 1, "split", 13 },
  { "Squeeze", 1, "axes", 13 },   { "Unsqueeze", 1, "axes", 13 },
};

/* Ops that mean from an opset on what they mean in the newest, but for the lists above. */
static const struct
{
  int since;
  const char *op_types;
} stable_ops[] = {
  { 7, " Abs Add And Cast Ceil Concat Conv Cos Div Exp Flatten Floor Gather Identity "
       "InstanceNormalization Log MatMul Mul Neg Not Or Pow Reciprocal ReduceL2 ReduceMax "
       "ReduceMean ReduceMin ReduceSum ReduceSumSquare Relu Reshape Sigmoid Sin Softplus Split "
       "Sqrt Squeeze Sub Tanh Tile Transpose Unsqueeze " },
  { 9, " ConstantOfShape Erf Expand Greater IsNaN Less Sum Where " },
  { 11, " AveragePool CumSum Equal GatherElements Gemm Mod Pad Range Round Slice " },
  { 12, " ArgMax Clip Einsum GatherND GreaterOrEqual LessOrEqual Max Min " },
  { 13, " LogSoftmax Softmax " },
  { 14, " HardSwish Trilu " },
  { 15, " CastLike " },
  { 17, " LayerNormalization " },
  { 20, " Gelu " },
  { 23, " RMSNormalization " },
};

gboolean
hr_onnx_takes_attribute (const char *op_type, guint index, int opset, const char **attr)
{
  for (gsize i = 0; i < G_N_ELEMENTS (lists); i++)
    if (lists[i].index == index && g_str_has_prefix (op_type, lists[i].op_prefix))
      {
        *attr = lists[i].attr;
        return opset < lists[i].since;
      }
  *attr = NULL;
  return FALSE;
}

/* Before opset 13 a softmax takes every axis from its own on. */
static gboolean
is_softmax_of_last_axis (const HrGraph *graph, const HrNode *node)
{
  gint64 axis = hr_node_get_int (node, "axis", G_MAXINT64);

  return g_str_equal (node->op_type, "Softmax") &&
         (axis == -1 || axis == hr_node_get_input (graph, node, 0)->shape.rank - 1);
}

const char *
hr_onnx_find_runtime_op (const HrModel *model, const HrNode *node)
{
  if (!node->expanded || !g_str_equal (node->op_type, "Gelu") ||
      hr_model_get_opset (model, "") >= 20 || hr_model_get_opset (model, HR_RUNTIME) <= 0)
    return NULL;
  return g_str_equal (hr_node_get_string (node, "approximate", "none"), "tanh") ? "FastGelu"
                                                                                : "Gelu";
}

gboolean
hr_onnx_spells_out (const HrNode *node, int opset)
{
  return node->expanded && node->n_outputs == 1 && opset >= 7 &&
         ((opset < 17 && g_str_equal (node->op_type, "LayerNormalization")) ||
          (opset < 23 && g_str_equal (node->op_type, "RMSNormalization")));
}

gboolean
hr_onnx_check_node (const HrGraph *graph, const HrNode *node, GError **error)
{
  int opset = hr_model_get_opset (hr_graph_get_model (graph),
                                  node->def->domain != NULL ? node->def->domain : "");
  g_autofree char *word = g_strconcat (" ", node->op_type, " ", NULL);
  gboolean exists = node->opset == opset || is_softmax_of_last_axis (graph, node);
  const char *attr;

  if (!node->expanded || hr_onnx_spells_out (node, opset) ||
      hr_onnx_find_runtime_op (hr_graph_get_model (graph), node) != NULL)
    return TRUE;
  for (gsize i = 0; i < G_N_ELEMENTS (stable_ops); i++)
    exists |= node->def->domain == NULL && stable_ops[i].since <= opset &&
              strstr (stable_ops[i].op_types, word) != NULL;
  for (guint i = 0; i < node->n_inputs; i++)
    if (node->inputs[i] != HR_NONE && hr_onnx_takes_attribute (node->op_type, i, opset, &attr))
      exists &= !hr_node_get_input (graph, node, i)->from_inputs;
  return (exists && node->def != &hr_op_opaque) ||
         hr_fail (error, HR_ERROR_UNSUPPORTED,
                  _ ("Taking %s apart needs %s, which Headroom cannot write in the model’s opset."),
                  node->source->op_type, node->op_type);
}

static GByteArray *
wrap (guint32 number, GByteArray *message)
{
  GByteArray *outer = g_byte_array_new ();

  hr_wire_put_message (outer, number, message);
  return outer;
}

GByteArray *
hr_onnx_encode_info (const HrValueInfo *info)
{
  GByteArray *message = g_byte_array_new (), *tensor = g_byte_array_new ();
  GByteArray *shape = info->rank >= 0 ? g_byte_array_new () : NULL;

  for (int axis = 0; axis < info->rank; axis++)
    {
      GByteArray *dim = g_byte_array_new ();

      if (info->dims[axis] >= 0)
        hr_wire_put_int (dim, HR_DIM_VALUE, info->dims[axis]);
      else if (info->dim_names != NULL && info->dim_names[axis] != NULL)
        hr_wire_put_string (dim, HR_DIM_NAME, info->dim_names[axis]);
      hr_wire_put_message (shape, HR_SHAPE_DIM, dim);
    }
  hr_wire_put_int (tensor, HR_TYPE_ELEMENT, info->dtype);
  if (shape != NULL)
    hr_wire_put_message (tensor, HR_TYPE_SHAPE, shape);
  hr_wire_put_string (message, HR_VALUE_NAME, info->name);
  hr_wire_put_message (message, HR_VALUE_TYPE, wrap (HR_TYPE_TENSOR, tensor));
  return message;
}

GByteArray *
hr_onnx_encode_attr (const HrAttr *attr)
{
  g_autoptr (HrArray) tensor = attr->type == HR_ATTR_TENSOR && attr->tensor != NULL
                                   ? hr_stored_load (attr->tensor, NULL)
                                   : NULL;
  GByteArray *message = g_byte_array_new ();
  guint32 number = attr->type + 1;

  hr_wire_put_string (message, HR_ATTRIBUTE_NAME, attr->name);
  if (tensor != NULL)
    hr_wire_put_message (message, number, hr_tensor_proto_encode ("", tensor));
  for (guint i = 0; i < attr->count; i++)
    if (attr->type == HR_ATTR_FLOAT || attr->type == HR_ATTR_FLOATS)
      hr_wire_put_float (message, number, attr->floats[i]);
    else if (attr->type == HR_ATTR_INT || attr->type == HR_ATTR_INTS)
      hr_wire_put_int (message, number, attr->ints[i]);
    else if (attr->type == HR_ATTR_STRING || attr->type == HR_ATTR_STRINGS)
      hr_wire_put_string (message, number, attr->strings[i]);
  hr_wire_put_int (message, HR_ATTRIBUTE_TYPE, attr->type);
  return message;
}
