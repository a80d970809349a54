/* A product and the bias after it, as one call that makes one tensor. */
#include "engine/write/torch/hr-torch-writer.h"

#include "engine/rules/hr-node.h"
#include "engine/targets/hr-runtime.h"

/* Which input of @sum is @product's result, with a bias for the other. -1 if neither is. */
static int
find_product (const HrGraph *graph, const HrStatement *product, const HrStatement *sum)
{
  const HrOperand *made = product->outputs[0];

  if (made->tensor == NULL || made->readings != NULL ||
      made->tensor->id != made->tensor->original ||
      made->tensor->id >= hr_graph_get_n_tensors (graph) || sum->node == NULL ||
      sum->node->source == NULL || sum->n_inputs != 2 ||
      hr_pytorch_find_bias (graph, product->node) == NULL ||
      hr_pytorch_find_bias (graph, product->node)->source != sum->node->source)
    return -1;
  return sum->inputs[0] == made ? 0 : sum->inputs[1] == made ? 1 : -1;
}

GPtrArray *
hr_torch_join_biases (HrTorchWriter *self, const GPtrArray *statements)
{
  static const guint lookahead = 4; /* past what prepares the bias */
  GPtrArray *joined = g_ptr_array_copy ((GPtrArray *) statements, NULL, NULL);

  g_ptr_array_set_free_func (joined, NULL);
  for (guint i = joined->len; i-- > 0 && !self->joins_pieces;)
    for (guint k = i + 1; k < MIN (joined->len, i + lookahead); k++)
      {
        const HrStatement *product = joined->pdata[i], *sum = joined->pdata[k];
        int side = product->node != NULL && product->node->source != NULL && product->n_outputs == 1
                       ? find_product (self->script->reference, product, sum)
                       : -1;
        HrStatement *both;
        HrNode *node;

        if (side < 0)
          continue;
        both = hr_pool_dup (self->pool, sum, 1, sizeof *sum);
        both->node = node = hr_pool_dup (self->pool, sum->node, 1, sizeof *node);
        node->op_type = "Gemm";
        both->n_inputs = 3;
        both->inputs = hr_pool_dup (
            self->pool,
            (const HrOperand *[]){ product->inputs[0], product->inputs[1], sum->inputs[1 - side] },
            3, sizeof (gpointer));
        joined->pdata[k] = both;
        g_ptr_array_remove_index (joined, i);
        break;
      }
  return joined;
}
