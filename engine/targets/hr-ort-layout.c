/* On x86-64, ONNX Runtime runs convolutions with their channels in blocks. It copies a tensor into
 * that layout and back wherever a neighbour needs the other. It does not in a loop, whose filters
 * belong to the graph outside. */
#include "engine/targets/hr-runtime-private.h"

/* Channels that a copy into blocks takes at a time. */
#define CHANNEL_GROUP 4

gboolean
hr_study_is_blocked (const HrStudy *self, const HrNode *node, guint input)
{
  return node->inputs[input] != HR_NONE && hr_study_is_adjacent (self, node, input) &&
         self->habits->nodes[hr_node_get_input (self->graph, node, input)->producer].is_blocked;
}

static void
study_conv (HrStudy *self, const HrNode *node, HrHabit *habit)
{
  const HrTensor *filter = hr_node_get_input (self->graph, node, 1);
  gint64 groups = hr_node_get_int (node, "group", 1), outputs = filter->shape.dims[0],
         inputs = filter->shape.dims[1];
  gboolean reads_plain = groups == 1 && inputs < HR_ORT_CHANNEL_BLOCK;

  if (groups == 1)
    habit->is_blocked = reads_plain || inputs % CHANNEL_GROUP == 0;
  else if (inputs == 1 && outputs == groups)
    habit->is_blocked = outputs % CHANNEL_GROUP == 0;
  else
    habit->is_blocked =
        inputs % HR_ORT_CHANNEL_BLOCK == 0 && outputs / groups % HR_ORT_CHANNEL_BLOCK == 0;
  habit->is_blocked &= !filter->from_inputs;
  habit->reads_blocks = habit->is_blocked && !reads_plain;
}

/* A convolution adds its result to the other operand. */
static void
fuse_sum (HrStudy *self, const HrNode *node)
{
  for (guint i = 0; i < 2; i++)
    {
      const HrTensor *made = hr_node_get_input (self->graph, node, i),
                     *other = hr_node_get_input (self->graph, node, 1 - i);

      if (g_str_equal (self->seats[made->producer].kernel, "Conv") && made->n_readers == 1 &&
          !made->is_output && made != other && hr_shape_equal (&made->shape, &other->shape))
        {
          hr_study_fuse (self, hr_graph_get_node (self->graph, made->producer), node);
          self->seats[node->id].kernel = "Conv";
          return;
        }
    }
}

void
hr_study_layout (HrStudy *self, const HrNode *node)
{
  HrHabit *habit = &self->habits->nodes[node->id];
  const HrTensor *output = hr_node_get_output (self->graph, node, 0),
                 *input = hr_node_get_input (self->graph, node, 0);
  gboolean has_blocks, all_blocked = node->n_inputs <= 8;

  if (output == NULL || input == NULL || output->shape.rank != 4 || input->shape.rank != 4 ||
      (output->dtype != HR_F32 && output->dtype != HR_F16))
    return;
  has_blocks = input->shape.dims[1] % HR_ORT_CHANNEL_BLOCK == 0;
  for (guint i = 0; i < node->n_inputs; i++)
    all_blocked = all_blocked && hr_study_is_blocked (self, node, i);

  if (g_str_equal (node->op_type, "Conv"))
    study_conv (self, node, habit);
  else if (hr_is_listed (" MaxPool AveragePool ", node->op_type))
    habit->is_blocked = habit->reads_blocks = has_blocks && node->n_outputs == 1;
  else if (hr_is_listed (" Conv FusedConv ", self->seats[node->id].kernel))
    for (guint i = 0; i < MIN (node->n_inputs, 2); i++)
      habit->is_blocked |= hr_study_is_blocked (self, node, i);
  else if (hr_is_listed (" Relu Sigmoid Tanh HardSigmoid BatchNormalization GlobalAveragePool "
                         "GlobalMaxPool Resize Upsample ",
                         node->op_type))
    habit->is_blocked = habit->reads_blocks = hr_study_is_blocked (self, node, 0);
  else if (all_blocked && (hr_is_listed (" Add Sum Mul ", node->op_type) ||
                           (has_blocks && g_str_equal (node->op_type, "Concat") &&
                            hr_node_get_int (node, "axis", 0) == 1)))
    {
      habit->is_blocked = TRUE;
      habit->reads_blocks = G_MAXUINT8;
      if (node->n_inputs == 2 && hr_is_listed (" Add Sum ", node->op_type))
        fuse_sum (self, node);
    }
}
