/* ONNX Runtime plans its buffers before it knows the sizes. So it reuses one, and keeps it until
 * then, only where shape inference has found two tensors to have the same numbers and names. */
#include "engine/targets/hr-runtime-private.h"

/* For a tensor's open axes, which are bits: inference has lost the length of one. */
#define LOST G_MAXUINT32

typedef struct
{
  HrStudy *study;
  GHashTable *infos;  /* HrValueInfo, by name */
  GHashTable *dims;   /* the names of the inputs' dimensions */
  guint32 *open_axes; /* by tensor */
} Inferrer;

static guint32
read_open_axes (const HrValueInfo *info, const HrTensor *tensor)
{
  guint32 axes = info != NULL && info->rank == tensor->shape.rank ? 0 : LOST;

  for (int axis = 0; axes != LOST && axis < info->rank; axis++)
    if (info->dims[axis] < 0)
      axes |= info->dim_names != NULL && info->dim_names[axis] != NULL ? 1U << axis : LOST;
  return axes;
}

/* Where the open axes of @from are in @to, if each is there at its own length. */
static guint32
carry_over (const HrTensor *from, guint32 open, const HrTensor *to)
{
  guint32 axes = 0;

  for (int axis = 0, at = 0; axis < from->shape.rank && open != LOST; axis++)
    if (open >> axis & 1)
      {
        while (at < to->shape.rank && to->shape.dims[at] != from->shape.dims[axis])
          at++;
        if (at == to->shape.rank)
          return LOST;
        axes |= 1U << at++;
      }
  return open != LOST ? axes : LOST;
}

static guint32
follow_rule (const Inferrer *self, const HrNode *node, guint output)
{
  const HrGraph *graph = self->study->graph;
  const HrTensor *made = hr_node_get_output (graph, node, output);
  guint32 axes = 0;

  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *input = hr_node_get_input (graph, node, i);
      guint32 open = input != NULL ? self->open_axes[input->id] : 0;

      if (open == LOST)
        return LOST;
      if (open != 0 && (node->rule == NULL || node->rule->regroups))
        axes |= carry_over (input, open, made);
      for (int from = 0;
           open != 0 && node->rule != NULL && !node->rule->regroups && from < input->shape.rank;
           from++)
        for (int axis = 0; open >> from & 1 && axis < made->shape.rank; axis++)
          if (node->rule->outputs[output].factors[axis] == node->rule->inputs[i].factors[from] &&
              node->rule->inputs[i].factors[from] != HR_NO_FACTOR)
            axes |=
                node->rule->factors[node->rule->inputs[i].factors[from]].kind != HR_FACTOR_WINDOW
                    ? 1U << axis
                    : LOST;
    }
  return axes;
}

static guint32
infer (const Inferrer *self, const HrTensor *tensor)
{
  const HrGraph *graph = self->study->graph;
  const HrNode *node =
      tensor->kind == HR_TENSOR_ACTIVATION ? hr_graph_get_node (graph, tensor->producer) : NULL;
  guint32 axes = read_open_axes (g_hash_table_lookup (self->infos, tensor->name), tensor);
  const HrTensor *first;
  guint output = 0;

  if (node != NULL && self->study->seats[node->id].depth > 0 && g_hash_table_size (self->dims) > 0)
    return LOST;
  if (axes != LOST || g_hash_table_size (self->dims) == 0 || !tensor->from_inputs)
    return axes != LOST ? axes : 0;
  if (node == NULL)
    return LOST;
  if (self->study->habits->nodes[node->id].is_whole)
    return (first = hr_graph_find_tensor (graph, node->source->inputs[0])) != NULL
               ? carry_over (first, self->open_axes[first->id], tensor)
               : LOST;
  while (node->outputs[output] != tensor->id)
    output++;
  return follow_rule (self, node, output);
}

/* A name that an input has stands for its size, and any other only for itself. */
static guint64
hash_shape (const Inferrer *self, const HrTensor *tensor)
{
  const HrValueInfo *info = g_hash_table_lookup (self->infos, tensor->name);
  guint64 hash = hr_dtype_get_bits (tensor->dtype);

  for (int axis = 0; axis < tensor->shape.rank; axis++)
    {
      const char *name = info != NULL && axis < info->rank && info->dim_names != NULL
                             ? info->dim_names[axis]
                             : NULL;

      hash = hash * 1000003 + (guint64) tensor->shape.dims[axis];
      hash = hash * 1000003 + (name != NULL && !g_hash_table_contains (self->dims, name)
                                   ? g_str_hash (name)
                                   : self->open_axes[tensor->id] >> axis & 1);
    }
  return hash | 1;
}

void
hr_study_likenesses (HrStudy *study)
{
  const HrGraph *graph = study->graph;
  const HrSourceGraph *source = hr_graph_get_source (graph);
  g_autoptr (GHashTable) infos = g_hash_table_new (g_str_hash, g_str_equal),
                         names = g_hash_table_new (g_str_hash, g_str_equal);
  g_autofree guint32 *open_axes = g_new0 (guint32, hr_graph_get_n_tensors (graph) + 1);
  Inferrer self = { study, infos, names, open_axes };
  guint n_dims;
  const HrDim *dims = hr_graph_get_dims (graph, &n_dims);

  for (guint i = 0; i < n_dims; i++)
    g_hash_table_add (names, (gpointer) dims[i].name);
  /* An export with loops names no dimension of an inner tensor. */
  for (guint i = 0; i < source->n_inputs + (study->has_loops ? 0 : source->n_infos); i++)
    {
      const HrValueInfo *info =
          i < source->n_inputs ? &source->inputs[i] : &source->infos[i - source->n_inputs];

      g_hash_table_insert (infos, (gpointer) info->name, (gpointer) info);
    }
  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    if (hr_graph_get_tensor (graph, id)->kind != HR_TENSOR_ACTIVATION)
      open_axes[id] = infer (&self, hr_graph_get_tensor (graph, id));
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    for (guint i = 0;
         study->seats[id].kernel != NULL && i < hr_graph_get_node (graph, id)->n_outputs; i++)
      {
        const HrTensor *tensor = hr_node_get_output (graph, hr_graph_get_node (graph, id), i);

        if (tensor != NULL && (open_axes[tensor->id] = infer (&self, tensor)) != LOST)
          study->habits->likenesses[tensor->id] = hash_shape (&self, tensor);
      }
}
