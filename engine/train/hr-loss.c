#include "engine/train/hr-loss.h"

#include "engine/base/hr-error.h"
#include "engine/binder/hr-binder.h"
#include "engine/graph/hr-graph-builder.h"
#include "engine/rules/hr-node.h"

static gboolean
is_scalar (const HrTensor *tensor)
{
  return hr_dtype_is_float (tensor->dtype) && tensor->shape.rank <= 1 &&
         hr_shape_get_count (&tensor->shape) == 1;
}

const HrTensor *
hr_loss_find_source (const HrGraph *graph, HrLoss loss, GError **error)
{
  guint count;
  const guint *outputs = hr_graph_get_outputs (graph, &count);
  const HrTensor *first = count > 0 ? hr_graph_get_tensor (graph, outputs[0]) : NULL;

  for (guint i = 0; loss == HR_LOSS_AUTOMATIC && i < count; i++)
    if (is_scalar (hr_graph_get_tensor (graph, outputs[i])) &&
        hr_graph_get_tensor (graph, outputs[i])->producer != HR_NONE)
      return hr_graph_get_tensor (graph, outputs[i]);
  if (first == NULL || first->producer == HR_NONE)
    hr_fail (error, HR_ERROR_INVALID, _ ("The model computes no output to take a loss from"));
  else if (!hr_dtype_is_float (first->dtype))
    hr_fail (error, HR_ERROR_INVALID,
             _ ("No loss can be taken from “%s”, which is %s; choose a floating-point tensor as "
                "the output"),
             first->name, hr_dtype_get_name (first->dtype));
  else if (loss == HR_LOSS_CROSS_ENTROPY && first->shape.rank == 0)
    hr_fail (error, HR_ERROR_INVALID, _ ("Cross-entropy needs logits, but “%s” is a scalar"),
             first->name);
  else
    return first;
  return NULL;
}

static guint
get_labels (HrExpansion *x, const HrShape *shape)
{
  const HrTensor *labels = hr_graph_find_tensor (x->graph, HR_LABELS_NAME);
  g_autofree char *text = hr_shape_to_string (shape);

  if (labels == NULL)
    {
      labels = hr_binder_add_input (x->binder, HR_LABELS_NAME, HR_I64, shape);
      hr_graph_add_input (x->binder->graph, labels->id);
    }
  else if (x->error == NULL &&
           (hr_dtype_is_float (labels->dtype) || !hr_shape_equal (&labels->shape, shape)))
    hr_fail (&x->error, HR_ERROR_INVALID,
             _ ("Cross-entropy needs “%s” to hold whole numbers in the shape %s"), HR_LABELS_NAME,
             text);
  return labels->id;
}

/* The classes are the last axis, or the channels of an image. */
static guint
emit_cross_entropy (HrExpansion *x, guint logits)
{
  const HrShape *shape = hr_expansion_shape (x, logits);
  int axis = shape->rank >= 4 ? 1 : shape->rank - 1;
  HrShape rows = { 0 };
  guint labels;

  for (int i = 0; i < shape->rank; i++)
    if (i != axis)
      rows.dims[rows.rank++] = shape->dims[i];
  logits = hr_emit_on_axis (x, "LogSoftmax", axis, logits);
  labels = hr_emit_unsqueeze (x, get_labels (x, &rows), axis);
  return hr_emit_on_axis (x, "GatherElements", axis, logits, labels);
}

guint
hr_emit_loss (HrExpansion *x, HrLoss loss, guint source)
{
  gboolean is_entropy = loss == HR_LOSS_CROSS_ENTROPY;
  guint terms, sum;

  if (loss == HR_LOSS_AUTOMATIC && is_scalar (hr_graph_get_tensor (x->graph, source)))
    return source;
  /* A sum over every element would overflow a narrower type. */
  terms = hr_emit_cast (x, source, hr_expansion_dtype (x, source) == HR_F64 ? HR_F64 : HR_F32);
  if (is_entropy)
    terms = emit_cross_entropy (x, terms);
  sum = hr_emit_total (x, is_entropy ? "ReduceSum" : "ReduceSumSquare", terms);
  return hr_emit (
      x, "Mul", sum,
      hr_emit_like (x, sum,
                    (is_entropy ? -1 : 1) /
                        (double) MAX (hr_shape_get_count (hr_expansion_shape (x, terms)), 1)));
}
