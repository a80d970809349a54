#include "engine/export/script/hr-shapes.h"

#include "engine/base/hr-scalar.h"
#include "engine/ops/hr-node.h"
#include "engine/ops/hr-op.h"

#define MAX_ELEMENTS 64
/* Past this, a size is read from its tensor, which keeps recursion over expressions shallow. */
#define MAX_HEIGHT 96

/* One axis of one output, and what it is in each probe. */
typedef struct
{
  const HrShapes *shapes;
  const HrNode *node;
  guint output;
  int axis;
  gint64 values[HR_MAX_PROBES];
} Question;

HrSizeList
hr_shapes_new_list (const HrShapes *self, guint count)
{
  return (HrSizeList){ count, hr_pool_new0 (self->pool, const HrSize *, count) };
}

const HrSizeList *
hr_shapes_get_elements (const HrShapes *self, const HrTensor *tensor)
{
  return tensor != NULL && self->elements[tensor->original].items != NULL
             ? &self->elements[tensor->original]
             : NULL;
}

HrSizeList
hr_shapes_get_list (const HrShapes *self, const HrGraph *graph, const HrNode *node,
                    const char *attr, guint index)
{
  HrInts ints = attr != NULL ? hr_node_get_ints (node, attr) : (HrInts){ FALSE };
  const HrSizeList *elements =
      hr_shapes_get_elements (self, hr_node_get_input (graph, node, index));
  HrSizeList list;

  if (!ints.given)
    return elements != NULL ? *elements : (HrSizeList){ 0 };
  list = hr_shapes_new_list (self, ints.count);
  for (guint i = 0; i < ints.count; i++)
    list.items[i] = hr_size_number (self->algebra, ints.values[i]);
  return list;
}

gboolean
hr_shapes_get_slice (const HrShapes *self, const HrGraph *graph, const HrNode *node,
                     HrSliceAxis *axes)
{
  int rank = hr_node_get_input (graph, node, 0)->shape.rank, axis;
  HrSizeList starts = hr_shapes_get_list (self, graph, node, "starts", 1),
             ends = hr_shapes_get_list (self, graph, node, "ends", 2);
  HrSizeList listed = hr_shapes_get_list (self, graph, node, "axes", 3),
             steps = hr_shapes_get_list (self, graph, node, "steps", 4);

  memset (axes, 0, rank * sizeof *axes);
  if (starts.items == NULL || ends.count != starts.count ||
      (listed.count != starts.count && hr_node_get_input (graph, node, 3) != NULL) ||
      (steps.count != starts.count && hr_node_get_input (graph, node, 4) != NULL))
    return FALSE;
  for (guint i = 0; i < starts.count; i++)
    {
      if ((i < listed.count && listed.items[i]->op != HR_SIZE_NUMBER) ||
          (i < steps.count && steps.items[i]->op != HR_SIZE_NUMBER) ||
          !hr_resolve_axis (i < listed.count ? listed.items[i]->number : i, rank, &axis, NULL))
        return FALSE;
      axes[axis] = (HrSliceAxis){ starts.items[i], ends.items[i],
                                  i < steps.count ? steps.items[i]->number : 1 };
    }
  return TRUE;
}

const HrSize *
hr_slice_resolve (const HrSize *bound, const HrSize *length)
{
  gboolean negative = FALSE, positive = FALSE;

  if (bound->op == HR_SIZE_NUMBER && (bound->number == 0 || bound->number >= G_MAXINT32))
    return bound->number == 0 ? bound : length;
  for (guint i = 0; i < HR_MAX_PROBES; i++)
    {
      negative |= bound->values[i] < 0;
      positive |= bound->values[i] > 0;
    }
  if (negative && positive)
    return NULL;
  return negative ? hr_size_at_least (hr_size_add (length, bound), 0) : hr_size_min (bound, length);
}

static const HrSize *const *
get_input_dims (const Question *question, guint index, int *rank)
{
  const HrTensor *input = hr_node_get_input (question->shapes->graph, question->node, index);

  *rank = input != NULL ? input->shape.rank : 0;
  return input != NULL ? hr_shapes_get_dims (question->shapes, input) : NULL;
}

/* The length of the same axis of an input, or NULL. */
static const HrSize *
get_input_length (const Question *question, guint index)
{
  int rank;
  const HrSize *const *dims = get_input_dims (question, index, &rank);

  return question->axis < rank ? dims[question->axis] : NULL;
}

static const HrSize *
count_steps (const HrSize *start, const HrSize *end, gint64 step)
{
  if (start == NULL || step < 1 || step > HR_MAX_ELEMENTS)
    return NULL;
  return hr_size_over (hr_size_plus (hr_size_is (start, 0)
                                         ? end
                                         : hr_size_at_least (hr_size_subtract (end, start), 0),
                                     step - 1),
                       step);
}

static const HrSize *
propose_slice (const Question *question)
{
  const HrSize *length = get_input_length (question, 0);
  HrSliceAxis axes[HR_MAX_RANK];
  const HrSliceAxis *own = &axes[question->axis];

  if (length == NULL ||
      !hr_shapes_get_slice (question->shapes, question->shapes->graph, question->node, axes))
    return NULL;
  return own->start == NULL ? length
                            : count_steps (hr_slice_resolve (own->start, length),
                                           hr_slice_resolve (own->end, length), own->step);
}

static const HrSize *
propose_range (const Question *question)
{
  const HrSize *operands[3];

  for (guint i = 0; i < 3; i++)
    {
      HrSizeList list =
          hr_shapes_get_list (question->shapes, question->shapes->graph, question->node, NULL, i);

      if (list.count != 1)
        return NULL;
      operands[i] = list.items[0];
    }
  return operands[2]->op == HR_SIZE_NUMBER
             ? count_steps (operands[0], operands[1], operands[2]->number)
             : NULL;
}

static const HrSize *
propose_concat (const Question *question)
{
  const HrSize *sum = get_input_length (question, 0);

  for (guint i = 1; i < question->node->n_inputs && sum != NULL && sum->height <= MAX_HEIGHT; i++)
    sum = hr_size_add (sum, get_input_length (question, i));
  return sum;
}

static const HrSize *
propose_flatten (const Question *question)
{
  int rank;
  const HrSize *const *dims = get_input_dims (question, 0, &rank);
  gint64 given = hr_node_get_int (question->node, "axis", 1);
  int split = (int) CLAMP (given < 0 ? given + rank : given, 0, rank);

  return question->axis == 0
             ? hr_size_product (question->shapes->algebra, dims, split)
             : hr_size_product (question->shapes->algebra, dims + split, rank - split);
}

/* Of an op that takes its output's shape as a list, aligned at the end. */
static const HrSize *
propose_target (const Question *question)
{
  const HrShapes *shapes = question->shapes;
  const HrNode *node = question->node;
  HrSizeList target = hr_shapes_get_list (shapes, shapes->graph, node, "shape", node->n_inputs - 1);
  guint from_end =
      (guint) (hr_node_get_output (shapes->graph, node, 0)->shape.rank - question->axis);
  const HrSize *size = from_end <= target.count ? target.items[target.count - from_end] : NULL;

  return size != NULL && hr_size_is (size, 0) ? get_input_length (question, 0) : size;
}

static const HrSize *
propose_tile (const Question *question)
{
  HrSizeList repeats =
      hr_shapes_get_list (question->shapes, question->shapes->graph, question->node, NULL, 1);

  return (guint) question->axis < repeats.count
             ? hr_size_multiply (get_input_length (question, 0), repeats.items[question->axis])
             : NULL;
}

static gint64
get_listed (const HrNode *node, const char *name, guint index, gint64 fallback)
{
  HrInts list = hr_node_get_ints (node, name);

  return index < list.count ? list.values[index] : fallback;
}

/* Of a convolution or a pool. */
static const HrSize *
propose_window (const Question *question)
{
  const HrNode *node = question->node;
  const HrTensor *weights = hr_node_get_input (question->shapes->graph, node, 1);
  guint n_spatial = (guint) hr_node_get_output (question->shapes->graph, node, 0)->shape.rank - 2,
        spatial = (guint) question->axis - 2;
  gint64 stride, lost;

  if (question->axis < 2)
    return NULL;
  stride = get_listed (node, "strides", spatial, 1);
  lost = get_listed (node, "dilations", spatial, 1) *
             (get_listed (node, "kernel_shape", spatial,
                          weights != NULL ? weights->shape.dims[question->axis] : 1) -
              1) -
         get_listed (node, "pads", spatial, 0) - get_listed (node, "pads", n_spatial + spatial, 0) -
         (hr_node_get_int (node, "ceil_mode", 0) != 0 ? stride - 1 : 0);
  if (g_str_has_prefix (hr_node_get_string (node, "auto_pad", ""), "SAME"))
    lost = 0;
  return hr_size_over (hr_size_plus (get_input_length (question, 0), stride - 1 - lost), stride);
}

static const struct
{
  const char *op_type;
  const HrSize *(*propose) (const Question *question);
} rules[] = {
  { "AveragePool", propose_window },
  { "Concat", propose_concat },
  { "ConstantOfShape", propose_target },
  { "Conv", propose_window },
  { "ConvInteger", propose_window },
  { "Expand", propose_target },
  { "Flatten", propose_flatten },
  { "LpPool", propose_window },
  { "MaxPool", propose_window },
  { "Range", propose_range },
  { "Reshape", propose_target },
  { "Resize", propose_target },
  { "Slice", propose_slice },
  { "Tile", propose_tile },
};

static const HrSize *
propose_by_op (const Question *question)
{
  for (gsize i = 0; i < G_N_ELEMENTS (rules); i++)
    if (g_str_equal (rules[i].op_type, question->node->op_type) &&
        question->node->def != &hr_op_opaque)
      return rules[i].propose (question);
  return NULL;
}

static gboolean
is_steady (const HrShapes *self, const gint64 *values)
{
  return hr_size_has_values (hr_size_number (self->algebra, values[0]), values);
}

/* The simplest equal size among the inputs'. One that does not move is equal by chance too easily,
 * so it has to be linked by the axis rule. */
static const HrSize *
propose_input_axis (const Question *question)
{
  const HrAxisRule *rule = question->node->rule;
  int factor = rule != NULL && !rule->regroups
                   ? rule->outputs[question->output].factors[question->axis]
                   : HR_NO_FACTOR;
  gboolean moves = !is_steady (question->shapes, question->values);
  const HrSize *best = NULL;

  for (guint i = 0; i < question->node->n_inputs; i++)
    {
      int rank;
      const HrSize *const *dims = get_input_dims (question, i, &rank);

      for (int axis = 0; axis < rank; axis++)
        if ((moves || (factor != HR_NO_FACTOR && rule->inputs[i].factors[axis] == factor)) &&
            hr_size_has_values (dims[axis], question->values) &&
            (best == NULL || dims[axis]->height < best->height))
          best = dims[axis];
    }
  return best;
}

static const HrSize *
propose_number (const Question *question)
{
  return hr_size_number (question->shapes->algebra, question->values[0]);
}

/* A multiple of the input's length plus a number, as padding and scaling give. */
static const HrSize *
propose_affine (const Question *question)
{
  const HrSize *length = get_input_length (question, 0);

  for (guint probe = 1; length != NULL && probe < question->shapes->probes->count; probe++)
    {
      gint64 rise = ABS (question->values[probe] - question->values[0]),
             run = ABS (length->values[probe] - length->values[0]);
      const HrSize *scaled;

      if (rise == 0 || run == 0)
        continue;
      scaled = rise >= run ? hr_size_times (length, rise / run) : hr_size_over (length, run / rise);
      /* Rounding could go several ways, and the probes might not tell them apart. */
      if (rise < run && !hr_size_matches (hr_size_times (scaled, run / rise), length))
        return NULL;
      return hr_size_plus (scaled, question->values[0] - scaled->values[0]);
    }
  return NULL;
}

static const HrSize *
answer (const Question *question, gboolean regroups)
{
  const HrSize *(*const proposers[]) (const Question *) = { propose_by_op, propose_input_axis,
                                                            propose_number, propose_affine };

  for (gsize i = 0; i < G_N_ELEMENTS (proposers) - (regroups != 0); i++)
    {
      const HrSize *size = proposers[i](question);

      if (hr_size_has_values (size, question->values) && size->height <= MAX_HEIGHT)
        return size;
    }
  return NULL;
}

/* FALSE if some probe lacks the tensor, or its size. */
static gboolean
read_dim (const HrShapes *self, const HrTensor *tensor, int axis, gint64 *values)
{
  gboolean known = TRUE;

  for (guint probe = 0; probe < self->probes->count; probe++)
    {
      const HrTensor *found = hr_probes_find_tensor (self->probes, probe, tensor);

      known &= found != NULL && found->size_kind == HR_SIZE_EXACT;
      values[probe] = found != NULL ? found->shape.dims[axis] : -1;
    }
  return known;
}

/* The size that a reshape works out from the others. */
static const HrSize *
propose_rest (const Question *question, const HrSizeList *dims)
{
  int rank;
  const HrSize *const *input = get_input_dims (question, 0, &rank);
  const HrSize *others = hr_size_number (question->shapes->algebra, 1);

  for (guint axis = 0; axis < dims->count; axis++)
    if ((int) axis != question->axis)
      others = hr_size_multiply (others, dims->items[axis]);
  return hr_size_cancel (hr_size_product (question->shapes->algebra, input, rank), others);
}

/* @node is NULL for an input or an initializer. */
static void
find_dims (HrShapes *self, const HrNode *node, guint output, const HrTensor *tensor)
{
  HrSizeList *dims = &self->dims[tensor->id];
  gboolean regroups = node != NULL && g_str_equal (node->op_type, "Reshape");
  Question question = { self, node, output };

  *dims = hr_shapes_new_list (self, (guint) tensor->shape.rank);
  for (question.axis = 0; question.axis < tensor->shape.rank; question.axis++)
    if (read_dim (self, tensor, question.axis, question.values))
      dims->items[question.axis] = node != NULL ? answer (&question, regroups)
                                   : is_steady (self, question.values) ? propose_number (&question)
                                                                       : NULL;
  for (question.axis = 0; question.axis < tensor->shape.rank; question.axis++)
    if (dims->items[question.axis] == NULL)
      {
        const HrSize *rest = read_dim (self, tensor, question.axis, question.values) && regroups
                                 ? propose_rest (&question, dims)
                                 : NULL;

        dims->items[question.axis] =
            hr_size_has_values (rest, question.values) && rest->height <= MAX_HEIGHT
                ? rest
                : hr_size_read (self->algebra, HR_SIZE_DIM, tensor, question.axis, question.values);
      }
}

/* Inputs that share a named dimension share its size. */
static void
share_named_dims (HrShapes *self)
{
  const HrSourceGraph *source = hr_model_get_graph (hr_graph_get_model (self->graph));
  g_autoptr (GHashTable) named = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < source->n_inputs; i++)
    {
      const HrValueInfo *info = &source->inputs[i];
      const HrTensor *tensor = hr_graph_find_tensor (self->graph, info->name);

      for (int axis = 0;
           tensor != NULL && info->dim_names != NULL && axis < MIN (info->rank, tensor->shape.rank);
           axis++)
        {
          const HrSize **own = &self->dims[tensor->id].items[axis];
          const HrSize *first = info->dim_names[axis] != NULL
                                    ? g_hash_table_lookup (named, info->dim_names[axis])
                                    : NULL;

          if (hr_size_matches (first, *own))
            *own = first;
          else if (info->dim_names[axis] != NULL)
            g_hash_table_insert (named, (gpointer) info->dim_names[axis], (gpointer) *own);
        }
    }
}

/* The value that binding found in each probe, or for a weight the stored one. */
static gboolean
read_values (const HrShapes *self, const HrTensor *tensor, const HrArray **arrays)
{
  HrArray *stored = tensor->stored != NULL ? hr_stored_load (tensor->stored, NULL) : NULL;

  if (stored != NULL)
    hr_pool_adopt (self->pool, stored, (GDestroyNotify) hr_array_unref);
  for (guint probe = 0; probe < self->probes->count; probe++)
    {
      const HrTensor *found = hr_probes_find_tensor (self->probes, probe, tensor);

      if (found == NULL || !hr_shape_equal (&found->shape, &tensor->shape) ||
          (arrays[probe] = stored != NULL ? stored : found->value) == NULL)
        return FALSE;
    }
  return TRUE;
}

static void
find_elements (HrShapes *self, const HrNode *node, const HrTensor *tensor)
{
  gint64 count = hr_shape_get_count (&tensor->shape), values[HR_MAX_PROBES] = { 0 };
  const HrArray *arrays[HR_MAX_PROBES];
  HrSizeList proposal = { 0 }, elements;

  if ((tensor->dtype != HR_I64 && tensor->dtype != HR_I32 && tensor->dtype != HR_BOOL) ||
      count > MAX_ELEMENTS || !read_values (self, tensor, arrays))
    return;
  if (node != NULL && tensor->stored == NULL)
    proposal = hr_shapes_propose_elements (self, node, tensor);
  elements = hr_shapes_new_list (self, (guint) count);
  for (guint i = 0; i < elements.count; i++)
    {
      const HrSize *size = proposal.count == count ? proposal.items[i] : NULL;

      for (guint probe = 0; probe < self->probes->count; probe++)
        values[probe] = hr_scalar_get_int (tensor->dtype, arrays[probe]->data, i);
      if (!hr_size_has_values (size, values) || size->height > MAX_HEIGHT)
        {
          if (tensor->size_kind != HR_SIZE_EXACT)
            size = NULL;
          else if (is_steady (self, values))
            size = hr_size_number (self->algebra, values[0]);
          else
            size = node != NULL && node->expanded && node->n_inputs == 0
                       ? hr_shapes_recognise (self, node, values)
                       : NULL;
        }
      elements.items[i] =
          size != NULL ? size : hr_size_read (self->algebra, HR_SIZE_ELEMENT, tensor, i, values);
    }
  self->elements[tensor->id] = elements;
}

HrShapes *
hr_shapes_new (const HrProbes *probes)
{
  HrShapes *self = g_new (HrShapes, 1);
  const HrGraph *graph = probes->graphs[0];
  guint n_tensors = hr_graph_get_n_tensors (graph);

  *self = (HrShapes){ probes, graph, hr_algebra_new (probes->count), hr_pool_new () };
  self->dims = hr_pool_new0 (self->pool, HrSizeList, n_tensors);
  self->elements = hr_pool_new0 (self->pool, HrSizeList, n_tensors);
  for (guint id = 0; id < n_tensors; id++)
    if (hr_graph_get_tensor (graph, id)->producer == HR_NONE)
      {
        find_dims (self, NULL, 0, hr_graph_get_tensor (graph, id));
        find_elements (self, NULL, hr_graph_get_tensor (graph, id));
      }
  share_named_dims (self);
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      for (guint i = 0; i < node->n_outputs; i++)
        if (node->outputs[i] != HR_NONE)
          {
            find_dims (self, node, i, hr_node_get_output (graph, node, i));
            find_elements (self, node, hr_node_get_output (graph, node, i));
          }
    }
  return self;
}

void
hr_shapes_free (HrShapes *self)
{
  hr_algebra_free (self->algebra);
  hr_pool_free (self->pool);
  g_free (self);
}
