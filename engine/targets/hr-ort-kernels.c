/* What ONNX Runtime's kernels do with memory, besides filling their outputs. */
#include "engine/targets/hr-runtime-private.h"

#include "engine/base/hr-scalar.h"

static const char aliases[] = " Reshape Flatten Squeeze Unsqueeze Identity ";
static const char in_place[] = " Relu LeakyRelu Sigmoid Tanh HardSigmoid Elu Selu Celu Softplus "
                               "Softsign ThresholdedRelu Clip Cast Softmax LogSoftmax ";

/* Composite ops that have no kernel, and so run as their parts. */
static const char functions[] =
    " If Loop Scan SequenceMap CastLike Dropout GeGLU SwiGLU CenterCropPad Bernoulli "
    "GroupNormalization NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss "
    /* These two are one copy, whole or in parts. */
    "DepthToSpace SpaceToDepth ";
static double
get_bytes (const HrTensor *tensor)
{
  return tensor != NULL ? (double) hr_tensor_get_bytes (tensor) : 0;
}

static gboolean
has_int (const HrSourceNode *source, const char *name)
{
  return hr_node_get_int (&(HrNode){ .n_attrs = source->n_attrs, .attrs = source->attrs }, name,
                          0) != 0;
}

/* The queries, keys and values by head; the scores; their mask; and the result by head. Flash
 * attention has neither of the middle two. */
static void
find_attention_scratch (const HrStudy *self, const HrSourceNode *source, const HrTensor *scores,
                        double *scratch)
{
  const HrGraph *graph = self->graph;
  const HrTensor *query = hr_source_find_input (graph, source, 0),
                 *result = hr_graph_find_tensor (graph, source->outputs[0]);
  gboolean is_grouped = g_str_equal (source->op_type, "GroupQueryAttention");
  gboolean is_split = g_str_equal (source->op_type, "MultiHeadAttention");
  gboolean is_standard = source->domain[0] == '\0';
  gboolean is_masked = hr_source_find_input (graph, source,
                                             is_grouped ? 10
                                             : is_split ? 4
                                                        : 3) != NULL ||
                       has_int (source, "unidirectional") || has_int (source, "is_causal");
  gboolean is_flash = (is_grouped && !is_masked) ||
                      (is_split && !is_masked && hr_source_find_input (graph, source, 5) == NULL &&
                       hr_source_find_input (graph, source, 6) == NULL) ||
                      (!self->target->is_cpu && !is_masked);

  if (is_grouped || is_split)
    for (guint i = 0; i < 3; i++)
      scratch[0] += get_bytes (hr_source_find_input (graph, source, i));
  else if (!is_standard)
    scratch[0] = 3 * get_bytes (result);
  if (is_grouped && has_int (source, "do_rotary"))
    scratch[3] = get_bytes (query);
  if (is_flash)
    return;
  scratch[1] = get_bytes (scores);
  scratch[2] = is_masked && !is_grouped ? scratch[1] / (double) MAX (scores->shape.dims[1], 1) : 0;
  scratch[3] = is_standard ? 0 : get_bytes (result);
}

static gboolean
is_kernel (const HrStudy *self, const HrNode *part)
{
  const HrSourceNode *source = part->source;

  return hr_op_find (source->domain, source->op_type) != NULL &&
         !hr_is_listed (functions, source->op_type) && strstr (source->op_type, "Sequence") == NULL;
}

static void
find_composite_scratch (const HrStudy *self, const HrNode *part, double *scratch)
{
  const HrSourceNode *source = part->source;

  if (part->def->op_class == HR_OP_CLASS_SOFTMAX && g_str_has_suffix (source->op_type, "Attention"))
    find_attention_scratch (self, source, hr_node_get_output (self->graph, part, 0), scratch);
  if (hr_is_listed (" BiasGelu FastGelu ", source->op_type) &&
      hr_source_find_input (self->graph, source, 1) != NULL && self->target->is_cpu)
    scratch[0] = get_bytes (hr_source_find_input (self->graph, source, 0));
}

const HrKernels hr_ort_kernels = { is_kernel, find_composite_scratch };

static gboolean
is_number (const HrTensor *tensor, double number)
{
  g_autoptr (HrArray) value = NULL;

  if (tensor == NULL || tensor->from_inputs || hr_shape_get_count (&tensor->shape) != 1)
    return FALSE;
  value = tensor->value != NULL    ? hr_array_ref (tensor->value)
          : tensor->stored != NULL ? hr_stored_load (tensor->stored, NULL)
                                   : NULL;
  return value != NULL && hr_scalar_get_real (value->dtype, value->data, 0) == number;
}

gboolean
hr_study_is_idle (const HrStudy *self, const HrNode *node)
{
  const HrTensor *input = hr_node_get_input (self->graph, node, 0),
                 *output = hr_node_get_output (self->graph, node, 0);
  gboolean adds = hr_is_listed (" Add Sub ", node->op_type);

  if (input == NULL || output == NULL || output->is_output || input->dtype != output->dtype ||
      !hr_shape_equal (&input->shape, &output->shape))
    return FALSE;
  if (adds || hr_is_listed (" Mul Div ", node->op_type))
    return is_number (hr_node_get_input (self->graph, node, 1), !adds);
  return hr_op_means (node->def, HR_MEANS_CONVERSION) || hr_op_means (node->def, HR_MEANS_COPY);
}

/* Where selects from each side apart, and then merges the two. */
static double
get_selection_bytes (const HrStudy *self, const HrNode *node, guint side)
{
  HrShape shape = hr_node_get_input (self->graph, node, 0)->shape;
  const HrTensor *tensor = hr_node_get_input (self->graph, node, side);

  hr_broadcast_shapes (&shape, &tensor->shape, NULL);
  return (double) hr_dtype_get_bytes (tensor->dtype, hr_shape_get_count (&shape));
}

void
hr_study_kernel (HrStudy *self, const HrNode *node)
{
  HrHabit *habit = &self->habits->nodes[node->id];
  const char *op = self->seats[node->id].kernel;
  const HrTensor *input = hr_node_get_input (self->graph, node, 0),
                 *output = hr_node_get_output (self->graph, node, 0);

  if (input == NULL || output == NULL)
    return;
  habit->is_view = hr_is_listed (aliases, op) && !output->is_output;
  habit->overwrites = hr_is_listed (in_place, op) && g_str_equal (op, node->op_type) &&
                      !output->is_output && !self->habits->is_fleeting[input->id] &&
                      self->habits->likenesses[input->id] != 0 && input->original == input->id &&
                      self->seats[node->id].depth == 0;
  if (!self->target->is_cpu)
    return;
  if (g_str_equal (op, "Where"))
    for (guint side = 0; side < 2; side++)
      habit->scratch[side] = get_selection_bytes (self, node, 1 + side);
  else if (g_str_equal (op, "Einsum"))
    {
      for (guint i = 0; i < MIN (node->n_inputs, 2); i++)
        habit->scratch[i] = get_bytes (hr_node_get_input (self->graph, node, i));
      habit->scratch[2] = get_bytes (output);
    }
  else if (node->def->op_class == HR_OP_CLASS_SOFTMAX && node->opset >= 13 &&
           (hr_node_get_int (node, "axis", -1) + 1) % MAX (input->shape.rank, 1) != 0)
    habit->scratch[0] = habit->scratch[1] = get_bytes (input);
  else if (g_str_equal (op, "ConvTranspose"))
    {
      const HrShape *filter = &hr_node_get_input (self->graph, node, 1)->shape;

      /* What each position of one item's input spreads to. */
      habit->scratch[0] = get_bytes (input) /
                          (double) MAX (hr_shape_get_product (&input->shape, 0, 2), 1) *
                          (double) hr_shape_get_product (filter, 1, filter->rank);
    }
}
