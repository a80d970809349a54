/* A training plan's loss as nodes of the source, which an export can write for every size. The ops
 * that a region can take in are those of hr-loss.c. */
#include "engine/bind/hr-rewrite.h"

#include "engine/binder/hr-expansion.h"
#include "engine/train/hr-loss.h"

#define FIRST_OPSET_WITH_ONE_AXIS 13

static const char *
add (HrRewriter *self, const char *op_type, const char *a, const char *b, const char *attr,
     gint64 value)
{
  HrAttr one = hr_rewriter_make_list (self, attr, &value, 1);
  HrSourceNode node;

  one.type = g_strcmp0 (attr, "axes") == 0 ? HR_ATTR_INTS : HR_ATTR_INT;
  node = hr_rewriter_make_node (self, "", op_type, (const char *[]){ a, b }, b != NULL ? 2 : 1,
                                hr_rewriter_take_name (self, HR_SPELT_LOSS_PREFIX, op_type), &one,
                                attr != NULL);
  g_array_append_val (self->nodes, node);
  return node.name;
}

static void
add_labels (HrRewriter *self, HrSourceGraph *graph, int rank)
{
  static const gint64 open[HR_MAX_RANK] = { -1, -1, -1, -1, -1, -1, -1, -1 };
  GArray *inputs = hr_pool_new_array (self->pool, sizeof (HrValueInfo));

  g_array_append_vals (inputs, graph->inputs, graph->n_inputs);
  g_array_append_vals (inputs,
                       &(HrValueInfo){ HR_LABELS_NAME, HR_I64, rank, open,
                                       hr_pool_new0 (self->pool, const char *, HR_MAX_RANK),
                                       HR_ORIGIN_ARGUMENT },
                       1);
  graph->inputs = (const HrValueInfo *) (gpointer) inputs->data;
  graph->n_inputs++;
}

gboolean
hr_rewriter_add_loss (HrRewriter *self, HrSourceGraph *graph, GError **error)
{
  const HrTensor *source = hr_graph_find_tensor (self->whole, self->plan->spelt_loss);
  gboolean is_entropy = self->plan->training.loss == HR_LOSS_CROSS_ENTROPY;
  int rank = source->shape.rank, axis = rank >= 4 ? 1 : rank - 1;
  HrDtype dtype = source->dtype == HR_F64 ? HR_F64 : HR_F32;
  const char *terms = source->name, *sum, *count;
  HrSourceNode last;

  if (is_entropy && axis != rank - 1 &&
      hr_model_get_opset (hr_graph_get_model (self->whole), "") < FIRST_OPSET_WITH_ONE_AXIS)
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("Merging its chunks needs a later opset; convert the model to that first."));
  if (source->dtype != dtype)
    terms = add (self, "Cast", terms, NULL, "to", dtype);
  if (is_entropy)
    {
      if (hr_graph_find_tensor (self->whole, HR_LABELS_NAME) == NULL)
        add_labels (self, graph, rank - 1);
      terms = add (self, "LogSoftmax", terms, NULL, "axis", axis);
      terms = add (self, "GatherElements", terms,
                   add (self, "Unsqueeze", HR_LABELS_NAME, NULL, "axes", axis), "axis", axis);
    }
  sum = add (self, is_entropy ? "ReduceSum" : "ReduceSumSquare", terms, NULL, "keepdims", 0);
  count = add (self, "Cast", add (self, "Size", terms, NULL, NULL, 0), NULL, "to", dtype);
  sum = add (self, "Div", sum, count, NULL, 0);
  last = hr_rewriter_make_node (self, "", is_entropy ? "Neg" : "Identity", &sum, 1,
                                HR_SPELT_LOSS_PREFIX "value", NULL, 0);
  g_array_append_val (self->nodes, last);
  return TRUE;
}
