#include "engine/write/script/hr-reference.h"

#include "engine/base/hr-scalar.h"
#include "engine/bind/hr-bind.h"
#include "engine/rules/hr-shapes.h"

#define MAX_BINDS 64
#define EVERY_SIZE_UP_TO 8192

/* Only an input of unknown rank needs its whole shape. */
static HrPlan *
dup_open_sizes (const HrPlan *plan, const HrGraph *graph)
{
  const HrSourceGraph *source = hr_graph_get_source (graph);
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

/* The sizes of @graph, but for one dimension. */
typedef struct
{
  const HrGraph *graph;
  const char *name;
  gint64 size;
} Trial;

static const HrSize *
read_from_trial (const HrSize *reading, gpointer data)
{
  const Trial *trial = data;
  const HrSourceGraph *source = hr_graph_get_source (trial->graph);
  const char *tensor = hr_graph_get_tensor (trial->graph, reading->tensor)->name;

  for (guint i = 0; i < source->n_inputs && reading->op == HR_SIZE_DIM; i++)
    if (g_str_equal (source->inputs[i].name, tensor))
      {
        g_autofree char *name = hr_dup_dim_name (&source->inputs[i], (int) reading->number);

        if (g_str_equal (name, trial->name))
          return hr_size_number (reading->algebra, trial->size);
      }
  return hr_size_number (reading->algebra, reading->value);
}

/* The model at sizes where @guard fails, or NULL. */
static HrGraph *
bind_against (const HrGraph *graph, const HrPlan *sizes, const HrSize *guard)
{
  guint count, n_binds = 0;
  const HrDim *dims = hr_graph_get_dims (graph, &count);

  for (gint64 next = 1; next < G_MAXINT32; next += next < EVERY_SIZE_UP_TO ? 1 : next)
    for (guint i = 0; i < count; i++)
      {
        /* Last, since it hides the most. */
        Trial trial = { graph, dims[i].name, 2 * next < G_MAXINT32 ? next : 0 };
        g_autoptr (HrPlan) changed = NULL;
        HrGraph *other;

        if (hr_size_replace (guard, read_from_trial, &trial)->value || ++n_binds > MAX_BINDS)
          continue;
        hr_plan_set_dim (changed = hr_plan_dup (sizes), trial.name, trial.size);
        if ((other = hr_bind_for_export (hr_graph_get_model (graph), changed, NULL, NULL)) != NULL)
          return other;
      }
  return NULL;
}

/* A branch that is not taken, and fails at these sizes, is bound at others. */
static HrGraph *
bind_with_branches (HrModel *model, const HrPlan *sizes, GError **error)
{
  g_autoptr (HrGraph) graph = hr_bind_for_export (model, sizes, NULL, error);
  g_autoptr (GHashTable) elsewhere =
      g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) hr_graph_unref),
                         tried = g_hash_table_new (NULL, NULL);
  HrShapes *shapes = NULL;

  for (guint id = 0; graph != NULL && id < hr_graph_get_n_nodes (graph); id++)
    for (const HrComposite *around = hr_graph_get_node (graph, id)->composite;
         around != NULL && hr_graph_get_node (graph, id)->refusal != NULL; around = around->parent)
      if (around->n_bodies == 2 && !around->is_undecided &&
          g_hash_table_add (tried, (gpointer) around))
        {
          HrGraph *other;

          shapes = shapes != NULL ? shapes : hr_shapes_new (graph, NULL);
          if ((other = bind_against (graph, sizes,
                                     hr_shapes_get_composite_guard (shapes, around))) != NULL)
            g_hash_table_insert (elsewhere, (gpointer) around->call.attrs, other);
        }
  g_clear_pointer (&shapes, hr_shapes_free);
  return g_hash_table_size (elsewhere) > 0 ? hr_bind_for_export (model, sizes, elsewhere, error)
                                           : g_steal_pointer (&graph);
}

HrGraph *
hr_bind_planned (const HrGraph *graph, const HrPlan *plan, GError **error)
{
  g_autoptr (HrPlan) sizes = dup_open_sizes (plan, graph);

  return bind_with_branches (hr_graph_get_model (graph), sizes, error);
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
  return bind_with_branches (hr_graph_get_model (graph), sizes, NULL);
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
