/* Statements that become one call, as PyTorch's table in targets/ expects. */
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

static void
join_biases (HrTorchWriter *self, GPtrArray *joined)
{
  static const guint lookahead = 4; /* past what prepares the bias */

  for (guint i = joined->len; i-- > 0 && !self->joins_pieces;)
    for (guint k = i + 1; k < MIN (joined->len, i + lookahead); k++)
      {
        const HrStatement *product = joined->pdata[i], *sum = joined->pdata[k];
        int side = product->node != NULL && product->node->source != NULL && product->n_outputs == 1
                       ? find_product (self->script->reference, product, sum)
                       : -1;
        HrStatement *both;

        if (side < 0)
          continue;
        both = hr_pool_dup (self->pool, sum, 1, sizeof *sum);
        both->helper = "linear";
        both->n_inputs = 3;
        both->inputs = hr_pool_dup (
            self->pool,
            (const HrOperand *[]){ product->inputs[0], product->inputs[1], sum->inputs[1 - side] },
            3, sizeof (gpointer));
        joined->pdata[k] = both;
        g_ptr_array_remove_index (joined, i);
        break;
      }
}

static guint
find_maker (const GPtrArray *statements, const HrNode *node)
{
  for (guint i = 0; node != NULL && i < statements->len; i++)
    {
      const HrStatement *statement = statements->pdata[i];

      if (statement->n_outputs == 1 && statement->outputs[0] != NULL &&
          statement->outputs[0]->tensor != NULL &&
          statement->outputs[0]->tensor->original == node->outputs[0])
        return i;
    }
  return HR_NONE;
}

/* A cross-entropy works in the place of logits that the loop has made for it alone. */
static void
join_picks (HrTorchWriter *self, GPtrArray *joined)
{
  const HrGraph *graph = self->script->reference;

  for (guint i = 0; i < joined->len; i++)
    {
      const HrStatement *softmax = joined->pdata[i];
      const HrNode *node =
          softmax->node != NULL && softmax->node->source != NULL && softmax->node->def != NULL
              ? hr_graph_get_node (graph, softmax->node->original)
              : NULL;
      HrStatement *pick;
      guint place;

      if (node == NULL || find_maker (joined, hr_pytorch_find_logits (graph, node)) == HR_NONE)
        continue;
      node = hr_graph_get_node (graph, hr_node_get_output (graph, node, 0)->readers[0]);
      if ((place = find_maker (joined, node)) == HR_NONE ||
          ((HrStatement *) joined->pdata[place])->inputs[0] != softmax->outputs[0])
        continue;
      joined->pdata[place] = pick = hr_pool_dup (self->pool, joined->pdata[place], 1, sizeof *pick);
      pick->helper = "pick_log_softmax";
      pick->inputs =
          hr_pool_dup (self->pool, (const HrOperand *[]){ softmax->inputs[0], pick->inputs[1] }, 2,
                       sizeof (gpointer));
      g_ptr_array_remove_index (joined, i);
    }
}

GPtrArray *
hr_torch_fuse (HrTorchWriter *self, const GPtrArray *statements)
{
  GPtrArray *joined = g_ptr_array_sized_new (statements->len);

  g_ptr_array_extend (joined, (GPtrArray *) statements, NULL, NULL);
  if (self->early != NULL)
    join_picks (self, joined);
  join_biases (self, joined);
  return joined;
}
