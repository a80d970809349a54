/* Group and instance normalisations in two halves, each of which can be computed in strips.
 *
 * The first gives the mean and the variance of every row. Those of a group follow exactly: its
 * variance is the mean of its rows' variances and of their means' squared distances from its own.
 * No sum of raw squares is taken, so a large mean costs no precision. The second half is a map. */
#include "engine/bind/hr-rewrite.h"

#include "engine/binder/hr-expansion.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

#define ONNX_FLOAT 1
#define MAX_STEPS_TO_WEIGHT 5

typedef struct
{
  const HrSourceNode *op, *last; /* @last gives the result its shape back, or is @op */
  const HrTensor *input;
  gint64 groups; /* 0 for one to each channel */
} Norm;

typedef struct
{
  HrRewriter *rewriter;
  Norm norm;
  const char *stem;
  GArray *nodes;
} Writer;

static const HrSourceNode *
find_maker (const HrGraph *graph, const char *name, const char *op_type)
{
  const HrTensor *tensor = hr_graph_find_tensor (graph, name);
  const HrSourceNode *maker = tensor != NULL && tensor->producer != HR_NONE
                                  ? hr_graph_get_node (graph, tensor->producer)->source
                                  : NULL;

  return maker != NULL && maker->domain[0] == '\0' && g_str_equal (maker->op_type, op_type) ? maker
                                                                                            : NULL;
}

/* Whether the Reshape's list is the same at every size, and makes (batch, @groups, the rest). */
static gboolean
makes_groups (const HrGraph *graph, const HrSourceNode *reshape, gint64 groups)
{
  const HrTensor *list =
      reshape->n_inputs == 2 ? hr_graph_find_tensor (graph, reshape->inputs[1]) : NULL;

  for (guint i = 0; i < reshape->n_attrs; i++)
    if (reshape->attrs[i].type != HR_ATTR_INT || reshape->attrs[i].ints[0] != 0)
      return FALSE;
  return list != NULL && !list->from_inputs && list->value != NULL && list->dtype == HR_I64 &&
         list->value->size == 3 * sizeof (gint64) &&
         memcmp (list->value->data, HR_ARRAY (gint64, 0, groups, -1), list->value->size) == 0;
}

static gboolean
has_open_sizes (const HrGraph *graph)
{
  const HrSourceGraph *source = hr_graph_get_source (graph);

  for (const HrValueInfo *info = source->inputs; info < source->inputs + source->n_inputs; info++)
    for (int axis = -1; axis < MAX (info->rank, 0); axis++)
      if (axis < 0 ? info->rank < 0 : info->dims[axis] < 0)
        return TRUE;
  return FALSE;
}

/* Whether the Reshape gives @input's shape, at every size. */
static gboolean
restores (const HrGraph *graph, const HrSourceNode *reshape, const HrTensor *input)
{
  const HrSourceNode *shape = find_maker (graph, reshape->inputs[1], "Shape");

  return hr_shape_equal (&hr_graph_find_tensor (graph, reshape->outputs[0])->shape,
                         &input->shape) &&
         (!has_open_sizes (graph) ||
          (shape != NULL && g_str_equal (shape->inputs[0], input->name)));
}

/* Whether a weight soon after @tensor allows it just its present number of channels. */
static gboolean
has_fixed_channels (const HrGraph *graph, const HrTensor *tensor, guint depth)
{
  for (guint r = 0; r < tensor->n_readers && depth < MAX_STEPS_TO_WEIGHT; r++)
    {
      const HrNode *node = hr_graph_get_node (graph, tensor->readers[r]);

      if (node->def->op_class == HR_OP_CLASS_CONV && node->inputs[0] == tensor->id)
        return !hr_node_get_input (graph, node, 1)->from_inputs;
      if (node->def->op_class != HR_OP_CLASS_MAP ||
          !hr_shape_equal (&hr_node_get_output (graph, node, 0)->shape, &tensor->shape))
        continue;
      for (guint i = 0; i < node->n_inputs; i++)
        {
          const HrTensor *other = hr_node_get_input (graph, node, i);
          int axis = other != NULL ? other->shape.rank - tensor->shape.rank + 1 : -1;

          if (axis >= 0 && !other->from_inputs && other->shape.dims[axis] > 1)
            return TRUE;
        }
      if (has_fixed_channels (graph, hr_node_get_output (graph, node, 0), depth + 1))
        return TRUE;
    }
  return FALSE;
}

/* PyTorch writes a group normalisation as an instance one between two reshapes. */
static gboolean
match_reshaped (const HrGraph *graph, const HrSourceNode *last, Norm *norm)
{
  const HrSourceNode *op =
      last->n_inputs == 2 ? find_maker (graph, last->inputs[0], "InstanceNormalization") : NULL;
  const HrSourceNode *first = op != NULL ? find_maker (graph, op->inputs[0], "Reshape") : NULL;
  const HrTensor *grouped = first != NULL ? hr_graph_find_tensor (graph, op->inputs[0]) : NULL;

  if (grouped == NULL || grouped->shape.rank != 3)
    return FALSE;
  *norm =
      (Norm){ op, last, hr_graph_find_tensor (graph, first->inputs[0]), grouped->shape.dims[1] };
  return norm->input != NULL && makes_groups (graph, first, norm->groups) &&
         restores (graph, last, norm->input);
}

/* Finds the normalisation that ends with @last. */
static gboolean
match (const HrGraph *graph, const HrSourceNode *last, Norm *norm)
{
  const HrTensor *output = last->n_outputs == 1 && last->domain[0] == '\0'
                               ? hr_graph_find_tensor (graph, last->outputs[0])
                               : NULL;
  HrNode attrs = { .attrs = last->attrs, .n_attrs = last->n_attrs };
  gboolean is_grouped = g_str_equal (last->op_type, "GroupNormalization");

  if (output == NULL || output->size_kind != HR_SIZE_EXACT || !output->from_inputs)
    return FALSE;
  if ((is_grouped || g_str_equal (last->op_type, "InstanceNormalization")) && last->n_inputs == 3)
    *norm = (Norm){ last, last, hr_graph_find_tensor (graph, last->inputs[0]),
                    is_grouped ? hr_node_get_int (&attrs, "num_groups", -1) : 0 };
  else if (!g_str_equal (last->op_type, "Reshape") || !match_reshaped (graph, last, norm))
    return FALSE;
  return norm->input != NULL && norm->input->shape.rank >= 3 && norm->groups >= 0 &&
         norm->input->shape.dims[1] % MAX (norm->groups, 1) == 0 &&
         hr_graph_get_node (graph, hr_graph_find_tensor (graph, norm->op->outputs[0])->producer)
                 ->refusal == NULL &&
         hr_graph_find_tensor (graph, norm->op->inputs[1]) != NULL &&
         (norm->input->dtype == HR_F32 || norm->input->dtype == HR_F16) &&
         /* The channels of a group are written as a number. */
         (norm->groups == 0 || !has_open_sizes (graph) || has_fixed_channels (graph, output, 0) ||
          hr_shape_get_count (&hr_graph_find_tensor (graph, norm->op->inputs[1])->shape) !=
              norm->groups);
}

static const char *
add (Writer *self, const char *ending, const char *op_type, const char *a, const char *b,
     const HrAttr *attrs, guint n_attrs)
{
  const char *name = hr_rewriter_take_name (self->rewriter, self->stem, ending);
  HrSourceNode node = hr_rewriter_make_node (self->rewriter, self->norm.op->module, op_type,
                                             (const char *[]){ a, b }, (a != NULL) + (b != NULL),
                                             name, attrs, n_attrs);

  node.code = self->norm.op->code;
  g_array_append_val (self->nodes, node);
  return name;
}

static const char *
add_map (Writer *self, const char *ending, const char *op_type, const char *a, const char *b)
{
  return add (self, ending, op_type, a, b, NULL, 0);
}

static const char *
add_with_int (Writer *self, const char *ending, const char *op_type, const char *a, const char *b,
              const char *attr_name, gint64 value)
{
  HrAttr attr = hr_rewriter_make_list (self->rewriter, attr_name, &value, 1);

  attr.type = HR_ATTR_INT;
  return add (self, ending, op_type, a, b, &attr, 1);
}

static const char *
add_with_list (Writer *self, const char *ending, const char *op_type, const char *a,
               const HrShape *list)
{
  HrAttr attr = hr_rewriter_make_list (self->rewriter, "value_ints", list->dims, list->rank);
  g_autofree char *own = g_strconcat (ending, "_list", NULL);

  return add_map (self, ending, op_type, a, add (self, own, "Constant", NULL, NULL, &attr, 1));
}

static const char *
add_mean (Writer *self, const char *ending, const char *value, int first, int end)
{
  gint64 axes[HR_MAX_RANK] = { 0 };
  HrAttr attr;

  for (int axis = first; axis < end; axis++)
    axes[axis - first] = axis;
  attr = hr_rewriter_make_list (self->rewriter, "axes", axes, end - first);
  return end > first ? add (self, ending, "ReduceMean", value, NULL, &attr, 1) : value;
}

static const char *
add_column (Writer *self, const char *ending, const char *rows, gint64 column, gint64 axis)
{
  const HrAttr attrs[] = { hr_rewriter_make_list (self->rewriter, "starts", &column, 1),
                           hr_rewriter_make_list (self->rewriter, "ends", &(gint64){ column + 1 },
                                                  1),
                           hr_rewriter_make_list (self->rewriter, "axes", &axis, 1) };

  return add (self, ending, "Slice", rows, NULL, attrs, G_N_ELEMENTS (attrs));
}

static const char *
widen (Writer *self, const char *ending, const char *value)
{
  return self->norm.input->dtype == HR_F32
             ? value
             : add_with_int (self, ending, "Cast", value, NULL, "to", ONNX_FLOAT);
}

/* Gives each channel its group's value, from (batch, groups, 1, 1). */
static const char *
spread (Writer *self, const char *ending, const char *value)
{
  const HrShape *shape = &self->norm.input->shape;
  HrShape by_channel = { shape->rank, { 0, shape->dims[1], 1, 1, 1, 1, 1, 1 } };
  g_autofree char *tiled = g_strconcat (ending, "_tiled", NULL);

  if (self->norm.groups == 0)
    return value;
  value = add_with_list (self, tiled, "Tile", value,
                         HR_SHAPE (1, 1, shape->dims[1] / self->norm.groups, 1));
  return add_with_list (self, ending, "Reshape", value, &by_channel);
}

/* The scale or the bias, which has a value for each channel or for each group. */
static const char *
add_affine (Writer *self, const char *ending, guint input)
{
  const char *name = self->norm.op->inputs[input];
  const HrShape *shape = &self->norm.input->shape;
  g_autofree char *wide = g_strconcat (ending, "_wide", NULL),
                  *grouped = g_strconcat (ending, "_grouped", NULL);

  if (self->norm.groups == 0 ||
      hr_shape_get_count (&hr_graph_find_tensor (self->rewriter->whole, name)->shape) ==
          shape->dims[1])
    return add_with_list (self, ending, "Reshape", widen (self, wide, name),
                          &(HrShape){ shape->rank, { 1, -1, 1, 1, 1, 1, 1, 1 } });
  return spread (
      self, ending,
      add_with_list (self, grouped, "Reshape", widen (self, wide, name), HR_SHAPE (1, -1, 1, 1)));
}

/* Each row's mean and variance side by side, so that one step ends the pass over the input. */
static const char *
add_rows (Writer *self)
{
  int rank = self->norm.input->shape.rank;
  const char *value = widen (self, "/wide", self->norm.input->name);
  const char *means = add_mean (self, "/row_means", value, rank - 1, rank);

  value = add_map (self, "/deviations", "Sub", value, means);
  value = add_map (self, "/squares", "Mul", value, value);
  value = add_mean (self, "/row_variances", value, rank - 1, rank);
  return add_with_int (self, "/rows", "Concat", means, value, "axis", rank - 1);
}

static void
add_norm (Writer *self, const char *output)
{
  HrNode op = { .attrs = self->norm.op->attrs, .n_attrs = self->norm.op->n_attrs };
  float epsilon = (float) hr_node_get_float (&op, "epsilon", 1e-5F);
  HrAttr constant = { "value_float", HR_ATTR_FLOAT, 1,
                      hr_pool_dup (self->rewriter->pool, &epsilon, 1, sizeof epsilon) };
  int last = self->norm.groups > 0 ? 3 : self->norm.input->shape.rank - 1;
  const char *rows = add_rows (self), *means, *mean, *value, *gain;
  HrSourceNode *result;

  if (self->norm.groups > 0)
    rows = add_with_list (self, "/groups", "Reshape", rows, HR_SHAPE (0, self->norm.groups, -1, 2));
  means = add_column (self, "/means", rows, 0, last);
  mean = add_mean (self, "/mean", means, 2, last);
  value = add_map (self, "/distances", "Sub", means, mean);
  value = add_map (self, "/between", "Mul", value, value);
  value = add_map (self, "/spreads", "Add", value, add_column (self, "/within", rows, 1, last));
  value = add_mean (self, "/variance", value, 2, last);
  value = add_map (self, "/guarded", "Add", value,
                   add (self, "/epsilon", "Constant", NULL, NULL, &constant, 1));
  value = spread (self, "/channel_deviation", add_map (self, "/deviation", "Sqrt", value, NULL));
  gain = add_map (self, "/gain", "Div", add_affine (self, "/scale", 1), value);
  mean = spread (self, "/channel_mean", mean);

  value =
      add_map (self, "/centred", "Sub", widen (self, "/wide_again", self->norm.input->name), mean);
  value = add_map (self, "/scaled", "Mul", value, gain);
  value = add_map (self, "/shifted", "Add", value, add_affine (self, "/bias", 2));
  if (self->norm.input->dtype != HR_F32)
    add_with_int (self, "/narrow", "Cast", value, NULL, "to", self->norm.input->dtype);
  result = &g_array_index (self->nodes, HrSourceNode, self->nodes->len - 1);
  result->outputs = hr_pool_dup (self->rewriter->pool, &output, 1, sizeof output);
}

/* An instance normalisation that is a group one's middle is left, and then nothing needs it. */
static GHashTable *
list_middles (const HrGraph *graph)
{
  const HrSourceGraph *source = hr_graph_get_source (graph);
  GHashTable *middles = g_hash_table_new (NULL, NULL);
  Norm norm;

  for (guint i = 0; i < source->n_nodes; i++)
    if (match (graph, &source->nodes[i], &norm) && norm.op != norm.last)
      g_hash_table_add (middles, (gpointer) norm.op);
  return middles;
}

/* A slice may have renamed its input or its result, or moved up through it. */
static gboolean
is_untouched (const HrRewriter *self, const Norm *norm, const HrSourceNode *node)
{
  return node->inputs == norm->last->inputs && node->outputs == norm->last->outputs &&
         !g_hash_table_contains (self->narrowed, norm->input->name);
}

void
hr_rewriter_gather_statistics (HrRewriter *self)
{
  g_autoptr (GHashTable) middles = list_middles (self->whole);
  Writer writer = { self, .nodes = hr_pool_new_array (self->pool, sizeof (HrSourceNode)) };
  const HrSourceNode *original = self->source->nodes;

  for (guint i = 0; i < self->nodes->len; i++)
    {
      const HrSourceNode *node = &g_array_index (self->nodes, HrSourceNode, i);
      gboolean is_original = node->file_index != HR_NOT_IN_FILE;

      if (is_original && !g_hash_table_contains (middles, original) &&
          match (self->whole, original, &writer.norm) && is_untouched (self, &writer.norm, node))
        add_norm (&writer, writer.stem = node->outputs[0]);
      else
        g_array_append_vals (writer.nodes, node, 1);
      original += is_original;
    }
  self->nodes = writer.nodes;
}

gboolean
hr_graph_can_gather (const HrGraph *graph)
{
  const HrSourceGraph *source = hr_graph_get_source (graph);
  Norm norm;

  for (guint i = 0; i < source->n_nodes; i++)
    if (match (graph, &source->nodes[i], &norm))
      return TRUE;
  return FALSE;
}
