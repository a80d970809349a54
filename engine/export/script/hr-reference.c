#include "engine/export/script/hr-reference.h"

#include "engine/base/hr-scalar.h"
#include "engine/passes/hr-bind.h"

#define MAX_BINDS 64

/* Only an input of unknown rank needs its whole shape. */
static HrPlan *
dup_open_sizes (const HrPlan *plan, const HrGraph *graph)
{
  const HrSourceGraph *source = hr_model_get_graph (hr_graph_get_model (graph));
  HrPlan *sizes = hr_plan_dup_sizes (plan);

  g_array_set_size (sizes->shapes, 0);
  for (guint i = 0; i < source->n_inputs; i++)
    {
      const HrTensor *input = hr_graph_find_tensor (graph, source->inputs[i].name);

      if (source->inputs[i].rank < 0 && input != NULL)
        hr_plan_set_shape (sizes, input->name, &input->shape);
    }
  return sizes;
}

HrGraph *
hr_bind_planned (const HrGraph *graph, const HrPlan *plan, GError **error)
{
  g_autoptr (HrPlan) sizes = dup_open_sizes (plan, graph);

  return hr_bind_for_export (hr_graph_get_model (graph), sizes, error);
}

/* Raises dimension @dim to 2, and by as much each one of size @first or @second: dimensions with
 * different names may have to be equal, or one may be the sum of two others. */
static HrGraph *
bind_raised (const HrGraph *graph, const HrPlan *plan, guint dim, gint64 first, gint64 second)
{
  g_autoptr (HrPlan) sizes = dup_open_sizes (plan, graph);
  guint count;
  const HrDim *dims = hr_graph_get_dims (graph, &count);

  for (guint i = 0; i < count; i++)
    if (!dims[i].is_unknown)
      hr_plan_set_dim (sizes, dims[i].name,
                       dims[i].size + (i == dim || dims[i].size == first || dims[i].size == second
                                           ? 2 - dims[dim].size
                                           : 0));
  return hr_bind_for_export (hr_graph_get_model (graph), sizes, NULL);
}

static HrGraph *
raise_dim (const HrGraph *graph, const HrPlan *plan, guint dim, guint *n_binds)
{
  guint count;
  const HrDim *dims = hr_graph_get_dims (graph, &count);
  HrGraph *raised = NULL;

  for (guint other = 0; other <= count; other++)
    for (int twins = TRUE; twins >= FALSE && raised == NULL && ++*n_binds <= MAX_BINDS; twins--)
      raised = bind_raised (graph, plan, dim, twins ? dims[dim].size : -1,
                            other > 0 ? dims[count - other].size : -1);
  return raised;
}

HrGraph *
hr_bind_general (const HrGraph *planned, const HrPlan *plan)
{
  HrGraph *general = NULL;
  guint count, n_binds = 0;

  hr_graph_get_dims (planned, &count);
  for (guint i = 0; i < count; i++)
    {
      const HrGraph *last = general != NULL ? general : planned;
      guint n_dims;
      const HrDim *dims = hr_graph_get_dims (last, &n_dims);
      HrGraph *raised = i < n_dims && dims[i].size < 2 && !dims[i].is_unknown
                            ? raise_dim (last, plan, i, &n_binds)
                            : NULL;

      if (raised == NULL)
        continue;
      g_clear_pointer (&general, hr_graph_unref);
      general = raised;
    }
  return general;
}

static const HrSize *
read_from_other (const HrSize *reading, gpointer data)
{
  const HrGraph *const *graphs = data;
  const HrTensor *tensor =
      hr_graph_find_tensor (graphs[1], hr_graph_get_tensor (graphs[0], reading->tensor)->name);

  if (tensor != NULL && reading->op == HR_SIZE_RANK)
    return hr_size_number (reading->algebra, tensor->shape.rank);
  if (tensor != NULL && reading->op == HR_SIZE_DIM && reading->number < tensor->shape.rank)
    return hr_size_number (reading->algebra, tensor->shape.dims[reading->number]);
  if (tensor != NULL && reading->op == HR_SIZE_ELEMENT && tensor->value != NULL &&
      reading->number < hr_shape_get_count (&tensor->shape))
    return hr_size_number (reading->algebra,
                           hr_scalar_get_int (tensor->dtype, tensor->value->data, reading->number));
  return NULL;
}

gboolean
hr_size_evaluate (const HrSize *size, const HrGraph *graph, const HrGraph *other, gint64 *value)
{
  size = hr_size_replace (size, read_from_other, (const HrGraph *[]){ graph, other });
  if (size != NULL)
    *value = size->value;
  return size != NULL;
}
