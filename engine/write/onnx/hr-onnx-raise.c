/* Raising an old model to the first opset that has what loops over sizes need. */
#include "engine/write/onnx/hr-onnx-writer.h"

/* Before it, ops broadcast and normalise by other rules. */
#define OLDEST_RAISED 7

/* Ops whose valid uses from that opset on mean the same in the raised one, but for the attributes
 * below. Upsample, Resize, Scatter, OneHot and Scan do not. */
static const char unchanged[] =
    " Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization "
    "Cast Ceil Clip Compress Concat Constant ConstantOfShape Conv ConvInteger ConvTranspose Cos "
    "Cosh DepthToSpace "
    "DequantizeLinear Div Dropout Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather Gemm "
    "GlobalAveragePool GlobalLpPool GlobalMaxPool Greater HardSigmoid Hardmax Identity "
    "InstanceNormalization IsInf IsNaN LRN LSTM LeakyRelu Less Log LogSoftmax LpNormalization "
    "LpPool "
    "MatMul MatMulInteger Max MaxPool Mean Min Mod Mul Neg NonMaxSuppression NonZero Not Or PRelu "
    "Pad Pow "
    "QLinearConv QLinearMatMul QuantizeLinear RNN Reciprocal ReduceL1 ReduceL2 ReduceLogSum "
    "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu "
    "Reshape RoiAlign Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign "
    "SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile TopK Transpose "
    "Unsqueeze Where Xor ";

/* Attributes that become inputs, or with an index of 0 go. */
static const struct
{
  const char *op_type, *attr;
  guint index;
} moves[] = {
  { "BatchNormalization", "spatial", 0 },
  { "Clip", "min", 1 },
  { "Clip", "max", 2 },
  { "Pad", "pads", 1 },
  { "Pad", "value", 2 },
  { "Slice", "starts", 1 },
  { "Slice", "ends", 2 },
  { "Slice", "axes", 3 },
  { "TopK", "k", 1 },
};

/* The place of its input, 0 if it goes, or HR_NONE if it stays. */
static guint
find_move (const char *op_type, const char *attr)
{
  for (gsize i = 0; i < G_N_ELEMENTS (moves); i++)
    if (g_str_equal (moves[i].op_type, op_type) && g_str_equal (moves[i].attr, attr))
      return moves[i].index;
  return HR_NONE;
}

static gboolean
can_raise (const HrGraph *graph, const HrSourceNode *node)
{
  g_autofree char *word = g_strconcat (" ", node->op_type, " ", NULL);
  const HrTensor *output =
      node->n_outputs > 0 ? hr_graph_find_tensor (graph, node->outputs[0]) : NULL;

  for (const HrAttr *attr = node->attrs; attr < node->attrs + node->n_attrs; attr++)
    {
      guint index = find_move (node->op_type, attr->name);

      if (attr->type == HR_ATTR_GRAPH ||
          (index == 0 && (attr->type != HR_ATTR_INT || attr->ints[0] != 1)) ||
          (index != HR_NONE && attr->type == HR_ATTR_FLOAT &&
           (output == NULL || output->dtype != HR_F32)))
        return FALSE;
    }
  /* A Dropout's mask changed its type. */
  if (g_str_equal (node->op_type, "Dropout") && node->n_outputs > 1)
    {
      const HrTensor *mask = hr_graph_find_tensor (graph, node->outputs[1]);
      const HrSourceGraph *source = hr_graph_get_source (graph);

      for (guint i = 0; i < source->n_nodes; i++)
        for (guint k = 0; k < source->nodes[i].n_inputs; k++)
          if (node->outputs[1][0] != '\0' &&
              g_str_equal (source->nodes[i].inputs[k], node->outputs[1]))
            return FALSE;
      for (guint i = 0; i < source->n_infos; i++)
        if (g_str_equal (source->infos[i].name, node->outputs[1]))
          return FALSE;
      return mask == NULL || !mask->is_output;
    }
  return node->domain[0] != '\0' ? hr_model_find_function (hr_graph_get_model (graph), node->domain,
                                                           node->op_type) == NULL
                                 : strstr (unchanged, word) != NULL;
}

gboolean
hr_onnx_can_raise (const HrGraph *graph, const char **obstacle)
{
  const HrSourceGraph *source = hr_graph_get_source (graph);

  *obstacle = NULL;
  for (guint i = 0; i < source->n_nodes && *obstacle == NULL; i++)
    if (!can_raise (graph, &source->nodes[i]))
      *obstacle = source->nodes[i].op_type;
  return *obstacle == NULL && hr_model_get_opset (hr_graph_get_model (graph), "") >= OLDEST_RAISED;
}

static gboolean
is_raised (const HrOnnxWriter *self)
{
  return self->opset != hr_model_get_opset (hr_graph_get_model (self->script->reference), "");
}

gboolean
hr_onnx_moves_attribute (const HrOnnxWriter *self, const char *op_type, const char *attr)
{
  return is_raised (self) && find_move (op_type, attr) != HR_NONE;
}

void
hr_onnx_move_attributes (HrOnnxWriter *self, const char *op_type, const HrAttr *attrs,
                         guint n_attrs, const char **inputs)
{
  for (const HrAttr *attr = attrs; attr < attrs + n_attrs && is_raised (self); attr++)
    {
      guint index = find_move (op_type, attr->name);
      gboolean is_real = attr->type == HR_ATTR_FLOAT;
      g_autoptr (HrArray) array = NULL;

      if (index == 0 || index == HR_NONE || inputs[index][0] != '\0' ||
          (!is_real && attr->ints == NULL))
        continue;
      array =
          hr_array_new (is_real ? HR_F32 : HR_I64, &(HrShape){ !is_real, { attr->count } }, NULL);
      memcpy (array->data, is_real ? (gconstpointer) attr->floats : attr->ints, array->size);
      inputs[index] = hr_onnx_add_constant (self, array);
    }
}
