/* Ops of a PyTorch program that the table lacks. They are sized and exported, but not run or split.
 *
 * The op's type is its name under torch.ops. "types" has each output's type, and as many last
 * inputs hold their shapes. "arguments" is the call's, with $N for input N and #N for it as a
 * number. With "listed", a single result comes in a list. "work" is the operations for each element
 * of output 0.
 */
#include "engine/ops/hr-families.h"

static guint
count_operands (const HrNode *node)
{
  return node->n_inputs - node->n_outputs;
}

static gboolean
foreign_infer (HrInfer *infer, GError **error)
{
  HrInts types = hr_node_get_ints (infer->node, "types");

  if (types.count != infer->node->n_outputs || types.count > MIN (infer->node->n_inputs, 32))
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("Headroom does not know this op"));
  for (guint i = 0; i < types.count; i++)
    {
      guint index = count_operands (infer->node) + i;
      HrShape shape;

      if (hr_infer_input (infer, index) == NULL || (guint64) types.values[i] >= HR_N_DTYPES)
        return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("Headroom does not know this op"));
      if (!hr_infer_get_shape (infer, index, NULL, &shape, error))
        return FALSE;
      hr_infer_set_output (infer, i, (HrDtype) types.values[i], &shape);
    }
  return TRUE;
}

static const HrSize *
foreign_size (HrSizer *sizer)
{
  return hr_sizer_item (sizer, NULL, count_operands (sizer->node) + sizer->output,
                        (guint) sizer->axis);
}

static double
foreign_flops (const HrGraph *graph, const HrNode *node)
{
  const HrTensor *output = hr_node_get_output (graph, node, 0);

  return hr_node_get_float (node, "work", 1) *
         (output != NULL ? (double) hr_shape_get_count (&output->shape) : 0);
}

guint
hr_emit_foreign (HrExpansion *x, const char *name, const guint *operands, guint count,
                 HrDtype dtype, const HrShape *shape, double work)
{
  g_autofree char *op = g_strconcat (HR_FOREIGN_DOMAIN ":", name, NULL);
  g_autofree guint *inputs = g_new (guint, count + 1);

  memcpy (inputs, operands, count * sizeof (guint));
  inputs[count] = hr_emit_list (x, shape->dims, (guint) shape->rank);
  return hr_expansion_add (x, op, HR_ATTRS (HR_INTS ("types", dtype), HR_FLOAT ("work", work)),
                           inputs, count + 1, NULL, 1);
}

/* It is taken to save its inputs, as most ops do. Attention saves its result too. */
static guint
foreign_gradient (HrGradient *self, guint input)
{
  const HrNode *node = self->node;
  gboolean attends = g_str_equal (node->op_type, HR_FUSED_ATTENTION);
  g_autoptr (GArray) read = g_array_new (FALSE, FALSE, sizeof (guint));

  for (guint i = 0; i < node->n_outputs; i++)
    if (self->gradients[i] != HR_NONE)
      g_array_append_val (read, self->gradients[i]);
  g_array_append_vals (read, node->inputs, count_operands (node));
  g_array_append_vals (read, node->outputs, (guint) attends);
  return hr_emit_foreign (
      self->x, attends ? HR_FUSED_ATTENTION : "backward", (const guint *) read->data, read->len,
      hr_expansion_dtype (self->x, node->inputs[input]), hr_gradient_input_shape (self, input),
      hr_node_get_float (node, "work", 1));
}

#define FOREIGN                                                                                    \
  .name = "Foreign", .domain = HR_FOREIGN_DOMAIN, .flags = HR_OP_FOREIGN, .infer = foreign_infer,  \
  .size = foreign_size, .size_inputs = G_MAXUINT32, .flops = foreign_flops,                        \
  HR_GRADIENT ("dxi = own", foreign_gradient, HR_RULE_MANY_OUTPUTS)

const HrOpDef *
hr_op_find_foreign (const char *name)
{
  static const HrOpDef plain = { FOREIGN }, product = { FOREIGN, .op_class = HR_OP_CLASS_PRODUCT };

  return g_str_equal (name, HR_FUSED_ATTENTION) ? &product : &plain;
}
