/* Ops that read or write by index. */
#include "engine/ops/hr-composite.h"

/* Of the float32 totals that a scatter of narrower floats holds at once. */
#define STRIP_ELEMENTS ((gint64) 1 << 20)

/* Two of a scatter's reductions. */
enum
{
  SCATTER_ADD = 1,
  SCATTER_MULTIPLY,
};

static void
add_index (HrKernel *kernel, const HrView *indices, const HrShape *shape, const HrView *data,
           int axis)
{
  guint j = kernel->n_inputs++ - 1;

  kernel->in[1 + j] = *indices;
  hr_view_broadcast (&kernel->in[1 + j], shape);
  kernel->index.sizes[j] = data->shape.dims[axis];
  kernel->index.strides[j] = data->strides[axis];
}

void
hr_lowering_gather_axes (HrLowering *self, guint32 axes, HrPositionFunc position)
{
  const HrView *in = &self->in[0];
  const HrView *out = &self->out[0];
  HrKernel gather = { HR_KERNEL (HR_KERNEL_GATHER, *in, *out) };

  gather.in[0].shape = out->shape;
  for (int axis = 0; axis < out->shape.rank; axis++)
    if (axes >> axis & 1)
      {
        HrView indices = hr_lowering_take_scratch (self, HR_I64, HR_SHAPE (out->shape.dims[axis]));
        HrKernel k = hr_expr_start (&indices);

        hr_expr_with (&k, HR_MAP_SUB, hr_expr_cast (&k, position (&k, self, axis), HR_I64),
                      (double) in->origin[axis]);
        hr_lowering_emit (self, &k);
        indices = hr_view_along (&indices, axis, out->shape.rank);
        add_index (&gather, &indices, &out->shape, in, axis);
        gather.in[0].strides[axis] = 0;
      }
  if (axes != 0)
    hr_lowering_emit (self, &gather);
  else
    hr_lowering_copy (self, in, out);
}

typedef struct
{
  int axis;
  gint64 position; /* of the one constant index, or −1 */
} Gather;

/* Indices that follow from the sizes alone are checked now, so that a model says where it ends. */
static gboolean
check_indices (HrInfer *infer, Gather *gather, GError **error)
{
  const HrTensor *data = hr_infer_input (infer, 0);
  const HrTensor *indices = hr_infer_input (infer, 1);
  gint64 size = data->shape.dims[gather->axis];
  gint64 count = hr_shape_get_count (&indices->shape);
  g_autoptr (HrArray) known =
      count == 1 || !data->from_inputs ? hr_infer_peek (infer, 1, HR_I64) : NULL;
  const gint64 *values = known != NULL ? known->data : NULL;

  for (gint64 i = values != NULL ? count - 1 : -1; i >= 0; i--)
    if (values[i] < -size || values[i] >= size)
      return hr_fail (error, HR_ERROR_INVALID,
                      _ ("the index %lld lies past the end of “%s”, whose size is %lld"),
                      (long long) values[i], data->name, (long long) size);
  gather->position = -1;
  if (values != NULL && count == 1 && hr_dtype_get_bits (data->dtype) >= 8 &&
      (indices->shape.rank == 0 || !indices->from_inputs))
    {
      gather->position = values[0] < 0 ? values[0] + size : values[0];
      hr_infer_skip_input (infer, 1);
    }
  return TRUE;
}

static gboolean
gather_infer (HrInfer *infer, GError **error)
{
  const HrTensor *data = hr_infer_input (infer, 0);
  const HrShape *indices = &hr_infer_input (infer, 1)->shape;
  Gather *gather = hr_infer_new_params (infer, Gather);
  HrShape shape = { 0 };

  if (!hr_resolve_axis (hr_node_get_int (infer->node, "axis", 0), data->shape.rank, &gather->axis,
                        error) ||
      !hr_infer_check_indices (infer, 1, error) ||
      !hr_check_rank (data->shape.rank - 1 + indices->rank, error) ||
      !check_indices (infer, gather, error))
    return FALSE;
  for (int i = 0; i < data->shape.rank; i++)
    if (i != gather->axis)
      shape.dims[shape.rank++] = data->shape.dims[i];
    else
      for (int k = 0; k < indices->rank; k++)
        shape.dims[shape.rank++] = indices->dims[k];
  return hr_infer_set_output (infer, 0, data->dtype, &shape);
}

static int
add_looked_up (HrRuleBuilder *rule)
{
  return hr_rule_add_whole (rule, N_ ("%s may reach any position of this axis."), NULL);
}

static void
gather_axes (HrRuleBuilder *rule)
{
  int axis = ((const Gather *) rule->node->params)->axis;
  int n_indexed = hr_rule_input_shape (rule, 1)->rank;

  hr_rule_add_outputs (rule, 0, NULL);
  for (int i = 0; i < hr_rule_input_shape (rule, 0)->rank; i++)
    hr_rule_set_input (rule, 0, i,
                       i < axis   ? i
                       : i > axis ? i + n_indexed - 1
                                  : add_looked_up (rule));
  for (int i = 0; i < n_indexed; i++)
    hr_rule_set_input (rule, 1, i, axis + i);
}

/* The data at one position of the axis, in the output's shape. */
static HrView
spread_data (const HrView *data, int axis, gint64 position, const HrShape *out)
{
  HrView view = *data;

  hr_view_select (&view, axis, position);
  for (int i = axis; view.shape.rank < out->rank; i++)
    hr_view_insert_axis (&view, i, out->dims[i]);
  return view;
}

static gboolean
gather_view (const HrGraph *graph, const HrNode *node, guint output, const HrView *in, HrView *out)
{
  const Gather *gather = node->params;
  HrView view;

  if (gather->position < 0)
    return FALSE;
  view = spread_data (in, gather->axis, gather->position, &out->shape);
  return hr_view_take_place (out, &view);
}

static void
gather_lower (HrLowering *lowering)
{
  const Gather *gather = lowering->node->params;
  const HrView *data = &lowering->in[0];
  const HrView *out = &lowering->out[0];
  HrView first = spread_data (data, gather->axis, MAX (gather->position, 0), &out->shape);
  HrKernel kernel = { HR_KERNEL (HR_KERNEL_GATHER, first, *out) };
  HrView indices;

  if (gather->position >= 0)
    {
      hr_lowering_copy (lowering, &first, out);
      return;
    }
  indices = hr_view_along (&lowering->in[1], gather->axis, data->shape.rank);
  add_index (&kernel, &indices, &out->shape, data, gather->axis);
  hr_lowering_emit (lowering, &kernel);
}

typedef struct
{
  gboolean by_tuples; /* along the indices' last axis; or else each index is one element's */
  int axis;           /* or the number of batch axes */
  int reduction;
} Indexing;

static gboolean
check_elements (HrInfer *infer, GError **error)
{
  const HrShape *data = &hr_infer_input (infer, 0)->shape;
  const HrShape *indices = &hr_infer_input (infer, 1)->shape;
  int *axis = &hr_infer_new_params (infer, Indexing)->axis;

  if (!hr_resolve_axis (hr_node_get_int (infer->node, "axis", 0), data->rank, axis, error) ||
      !hr_infer_check_indices (infer, 1, error) ||
      !hr_infer_check_rank (infer, 1, data->rank, data->rank, error))
    return FALSE;
  for (int i = 0; i < data->rank; i++)
    if (i != *axis && indices->dims[i] > data->dims[i])
      return hr_fail (error, HR_ERROR_INVALID,
                      _ ("the indices are larger than the data along axis %d"), i);
  return TRUE;
}

static gboolean
gather_elements_infer (HrInfer *infer, GError **error)
{
  return check_elements (infer, error) &&
         hr_infer_set_output (infer, 0, hr_infer_input (infer, 0)->dtype,
                              &hr_infer_input (infer, 1)->shape);
}

static void
gather_elements_axes (HrRuleBuilder *rule)
{
  int axis = ((const Indexing *) rule->node->params)->axis;
  const HrShape *data = hr_rule_input_shape (rule, 0);

  hr_rule_add_outputs (rule, 0, NULL);
  hr_rule_follow_output (rule, 1);
  for (int i = 0; i < data->rank; i++)
    if (i == axis)
      hr_rule_set_input (rule, 0, i, add_looked_up (rule));
    else if (data->dims[i] == hr_rule_output_shape (rule, 0)->dims[i])
      hr_rule_set_input (rule, 0, i, i);
    else
      {
        rule->rule->factors[i].kind = HR_FACTOR_WINDOW;
        hr_rule_set_window (rule, 0, i, i, (HrWindow){ 1, 0, 0, 1 });
        hr_rule_set_window (rule, 1, i, i, (HrWindow){ 1, 0, 0, 1 });
      }
}

/* Gives the shape of what tuples of indices pick. */
static gboolean
check_tuples (HrInfer *infer, HrShape *picked, GError **error)
{
  const HrShape *data = &hr_infer_input (infer, 0)->shape;
  const HrShape *indices = &hr_infer_input (infer, 1)->shape;
  gint64 batch = hr_node_get_int (infer->node, "batch_dims", 0);
  gint64 depth;

  if (!hr_infer_check_indices (infer, 1, error) ||
      !hr_infer_check_rank (infer, 1, 1, HR_MAX_RANK, error))
    return FALSE;
  depth = indices->dims[indices->rank - 1];
  if (batch < 0 || batch >= indices->rank || batch + depth > data->rank ||
      memcmp (data->dims, indices->dims, batch * sizeof (gint64)) != 0)
    return hr_fail (error, HR_ERROR_INVALID, _ ("the indices do not match the data’s axes"));
  if (!hr_check_rank (indices->rank - 1 + data->rank - batch - depth, error))
    return FALSE;
  if (depth >= HR_KERNEL_MAX_INPUTS)
    hr_infer_refuse (infer);
  *hr_infer_new_params (infer, Indexing) = (Indexing){ TRUE, (int) batch };
  *picked = *indices;
  picked->rank--;
  for (gint64 i = batch + depth; i < data->rank; i++)
    picked->dims[picked->rank++] = data->dims[i];
  return TRUE;
}

static gboolean
gather_tuples_infer (HrInfer *infer, GError **error)
{
  HrShape shape = { 0 };

  return check_tuples (infer, &shape, error) &&
         hr_infer_set_output (infer, 0, hr_infer_input (infer, 0)->dtype, &shape);
}

static void
gather_tuples_axes (HrRuleBuilder *rule)
{
  int batch = ((const Indexing *) rule->node->params)->axis;
  const HrShape *indices = hr_rule_input_shape (rule, 1);
  int rest = batch + (int) indices->dims[indices->rank - 1];
  int rank = hr_rule_input_shape (rule, 0)->rank;

  hr_rule_add_outputs (rule, 0, NULL);
  for (int i = 0; i < indices->rank - 1; i++)
    hr_rule_set_input (rule, 1, i, i);
  for (int i = 0; i < rank; i++)
    hr_rule_set_input (rule, 0, i,
                       i < batch  ? i
                       : i < rest ? add_looked_up (rule)
                                  : indices->rank - 1 + i - rest);
}

/* Adds the indices to @kernel, and returns @data in the shape of what they pick. */
static HrView
index_data (HrKernel *kernel, const Indexing *indexing, const HrView *data, const HrView *indices,
            const HrShape *picked)
{
  int batch = indexing->axis, last = indices->shape.rank - 1;
  HrView view = *data;

  if (!indexing->by_tuples)
    {
      add_index (kernel, indices, picked, data, indexing->axis);
      view.shape = *picked;
      view.strides[indexing->axis] = 0;
      return view;
    }
  for (int j = 0; j < (int) indices->shape.dims[last]; j++)
    {
      HrView column = *indices;

      hr_view_select (&column, last, j);
      column = hr_view_along (&column, last - 1, picked->rank);
      add_index (kernel, &column, picked, data, batch + j);
      hr_view_select (&view, batch, 0);
    }
  for (int i = batch; i < last; i++)
    hr_view_insert_axis (&view, i, picked->dims[i]);
  return view;
}

static void
pick_lower (HrLowering *lowering)
{
  const HrView *out = &lowering->out[0];
  HrKernel kernel = { HR_KERNEL_GATHER, 1, 1, .out = { *out } };

  kernel.in[0] =
      index_data (&kernel, lowering->node->params, &lowering->in[0], &lowering->in[1], &out->shape);
  hr_lowering_emit (lowering, &kernel);
}

static void
start_scatter_infer (HrInfer *infer)
{
  const HrTensor *data = hr_infer_input (infer, 0);

  hr_infer_assume (infer, 0, data->dtype, &data->shape, data->size_kind);
  infer->sized_by_first = TRUE;
}

static gboolean
finish_scatter (HrInfer *infer, const HrShape *updates, GError **error)
{
  static const char *const reductions[] = { "none", "add", "mul", "max", "min", NULL };
  const HrTensor *data = hr_infer_input (infer, 0);

  if (!hr_shape_equal (updates, &hr_infer_input (infer, 2)->shape))
    return hr_fail (error, HR_ERROR_INVALID, _ ("the updates do not match the indices"));
  return hr_infer_check_types (infer, 2, 3, error) &&
         hr_node_get_choice (infer->node, "reduction", reductions,
                             &((Indexing *) infer->node->params)->reduction, error) &&
         hr_infer_set_output (infer, 0, data->dtype, &data->shape);
}

/* Copies the data, in[0], to @out, and combines the updates into it. */
static void
scatter_into (HrLowering *lowering, const HrView *in, const HrView *out)
{
  static const HrMapOp ops[] = { HR_MAP_ADD, HR_MAP_ADD, HR_MAP_MUL, HR_MAP_MAX, HR_MAP_MIN };
  const Indexing *indexing = lowering->node->params;
  HrKernel kernel = { HR_KERNEL (HR_KERNEL_SCATTER, in[2], *out),
                      .index = { .combines = indexing->reduction > 0,
                                 .op = ops[indexing->reduction] } };

  hr_lowering_copy (lowering, &in[0], out);
  kernel.out[0] = index_data (&kernel, indexing, out, &in[1], &in[2].shape);
  hr_lowering_emit (lowering, &kernel);
}

/* The totals grow in float32. A table of embeddings is too large to widen at once, so it is taken
 * in strips of its last axis, unless the indices address that. */
static void
scatter_widely (HrLowering *lowering)
{
  const Indexing *indexing = lowering->node->params;
  const HrShape *data = &lowering->in[0].shape, *indices = &lowering->in[1].shape;
  int last = data->rank - 1;
  gboolean has_strips = indexing->by_tuples
                            ? indices->dims[indices->rank - 1] <= last
                            : indexing->axis != last && indices->dims[last] == data->dims[last];
  gint64 count = hr_shape_get_count (data), rows = hr_shape_get_product (data, 0, last);
  gint64 room = has_strips ? MIN (count, MAX (rows, STRIP_ELEMENTS)) : count;
  HrView scratch = hr_lowering_take_scratch (lowering, HR_F32, HR_SHAPE (room));

  for (gint64 start = 0; count > 0 && start < data->dims[last]; start += room / rows)
    {
      HrView views[] = { lowering->in[0], lowering->in[1], lowering->in[2], lowering->out[0] },
             totals;

      for (guint i = 0; has_strips && i < G_N_ELEMENTS (views); i++)
        if (i != 1 || !indexing->by_tuples)
          hr_view_narrow (&views[i], views[i].shape.rank - 1, start,
                          MIN (room / rows, data->dims[last] - start));
      hr_view_init (&totals, scratch.memory, scratch.offset, HR_F32, &views[3].shape);
      scatter_into (lowering, views, &totals);
      hr_lowering_copy (lowering, &totals, &views[3]);
    }
}

static void
scatter_lower (HrLowering *lowering)
{
  int reduction = ((const Indexing *) lowering->node->params)->reduction;
  const HrView *out = &lowering->out[0];

  if ((reduction == SCATTER_ADD || reduction == SCATTER_MULTIPLY) && out->shape.rank > 0 &&
      hr_dtype_widen (out->dtype) != out->dtype)
    scatter_widely (lowering);
  else
    scatter_into (lowering, lowering->in, out);
}

static gboolean
scatter_elements_infer (HrInfer *infer, GError **error)
{
  start_scatter_infer (infer);
  return check_elements (infer, error) &&
         finish_scatter (infer, &hr_infer_input (infer, 1)->shape, error);
}

static void
scatter_elements_axes (HrRuleBuilder *rule)
{
  const HrShape *data = hr_rule_input_shape (rule, 0);

  for (int i = 0; i < data->rank; i++)
    {
      gboolean is_free = i != ((const Indexing *) rule->node->params)->axis &&
                         data->dims[i] == hr_rule_input_shape (rule, 1)->dims[i];
      int factor = is_free ? hr_rule_add (rule, HR_FACTOR_FREE, NULL) : add_looked_up (rule);

      hr_rule_link (rule, i, i, factor);
      hr_rule_set_input (rule, 1, i, factor);
      hr_rule_set_input (rule, 2, i, factor);
    }
}

static gboolean
scatter_tuples_infer (HrInfer *infer, GError **error)
{
  HrShape shape = { 0 };

  start_scatter_infer (infer);
  if (hr_node_get_int (infer->node, "batch_dims", 0) != 0)
    return hr_fail (error, HR_ERROR_INVALID, _ ("the indices do not match the data’s axes"));
  return check_tuples (infer, &shape, error) && finish_scatter (infer, &shape, error);
}

static void
scatter_tuples_axes (HrRuleBuilder *rule)
{
  const HrShape *indices = hr_rule_input_shape (rule, 1);
  int depth = (int) indices->dims[indices->rank - 1];

  for (int i = 0; i < hr_rule_input_shape (rule, 0)->rank; i++)
    {
      int factor = i < depth ? add_looked_up (rule) : hr_rule_add (rule, HR_FACTOR_FREE, NULL);

      hr_rule_link (rule, i, i, factor);
      if (i >= depth)
        hr_rule_set_input (rule, 2, indices->rank - 1 + i - depth, factor);
    }
}

static guint
gather_gradient (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  int axis = hr_gradient_read_axis (self, 0);
  guint table = hr_emit_move_axis (x, hr_gradient_get_sum_so_far (self), axis, 0);
  guint rows =
      hr_emit_move_axes (x, self->gradients[0], axis, hr_gradient_input_shape (self, 1)->rank, 0);
  guint indices = hr_emit_unsqueeze (x, self->node->inputs[1], -1);

  table =
      hr_emit_with (x, "ScatterND", HR_ATTRS (HR_TEXT ("reduction", "add")), table, indices, rows);
  return hr_emit_move_axis (x, table, 0, axis);
}

static guint
gather_elements_gradient (HrGradient *self, guint input)
{
  return hr_gradient_scatter_along (self, hr_gradient_read_axis (self, 0), self->node->inputs[1]);
}

static guint
scatter_gradient (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  gboolean by_tuples = ((const Indexing *) self->node->params)->by_tuples;
  const char *reduction = hr_node_get_string (self->node, "reduction", "none");
  const HrAttr *attrs = HR_ATTRS (HR_INT ("axis", hr_gradient_read_axis (self, 0)));
  guint g = self->gradients[0], indices = self->node->inputs[1];

  if (!g_str_equal (reduction, "none") && !g_str_equal (reduction, "add"))
    return hr_gradient_refuse (self);
  if (input == 2)
    return hr_emit_with (x, by_tuples ? "GatherND" : "GatherElements", attrs, g, indices);
  if (g_str_equal (reduction, "add"))
    return g;
  return hr_emit_with (
      x, self->node->def->name, attrs, g, indices,
      hr_emit_full (x, hr_expansion_dtype (x, g), hr_gradient_input_shape (self, 2), 0));
}

#define INDEXING(op_name, prefix)                                                                  \
  .name = (op_name), .op_class = HR_OP_CLASS_MOVE, .infer = prefix##_infer, .axes = prefix##_axes
#define GATHER(name, prefix, lower_rule)                                                           \
  INDEXING (name, prefix), .flags = HR_OP_CHEAP, .min_inputs = 2, .lower = (lower_rule)
/* A scatter starts from a copy of its first input. */
#define SCATTER(name, prefix)                                                                      \
  .flags = HR_OP_CHEAP | HR_OP_IN_PLACE_FIRST, .min_inputs = 3, .lower = scatter_lower,            \
  INDEXING (name, prefix), HR_GRADIENT ("dx0 = own; dx2 = own", scatter_gradient)

const HrOpDef hr_ops_index[] = {
  { GATHER ("Gather", gather, gather_lower), .chunking = HR_CHUNKED_AS_IT_IS, .size_inputs = 1 << 1,
    .elements = hr_sizer_move_first, .view = gather_view,
    HR_GRADIENT ("dx0 = own", gather_gradient, HR_RULE_ADDS),
    HR_NEEDS (HR_NEED_TABLE, HR_NEED_INDEX), .torch = "$0[{index}]",
    HR_EXAMPLES ("x: f32[3, 4, 5]; i: i64[2, 3]; y = Gather(x, i, axis=1)",
                 "x: f32[3, 4, 5]; y = Gather(x, -2, axis=1); z = Gather(x, [1], axis=2)") },
  { GATHER ("GatherElements", gather_elements, pick_lower),
    HR_GRADIENT ("dx0 = own", gather_elements_gradient, HR_RULE_ADDS),
    HR_NEEDS ([1] = HR_NEED_INDEX),
    HR_EXAMPLES ("x: f32[3, 4, 6]; i: i64[3, 5, 4]; y = GatherElements(x, i, axis=1)") },
  { GATHER ("GatherND", gather_tuples, pick_lower), HR_GRADIENT ("dx0 = own", hr_gradient_pick),
    HR_NEEDS ([1] = HR_NEED_TUPLES),
    HR_EXAMPLES ("x: f32[3, 2, 4, 5]; i: i64[3, 4, 2]; y = GatherND(x, i, batch_dims=1)") },
  { SCATTER ("ScatterElements", scatter_elements), HR_NEEDS ([1] = HR_NEED_INDEX),
    HR_EXAMPLES ("x: f32[3, 4, 5]; i: i64[3, 2, 4]; u: f32[3, 2, 4]; y = "
                 "ScatterElements(x, i, u, axis=1, reduction='add')") },
  { SCATTER ("Scatter", scatter_elements), HR_NEEDS ([1] = HR_NEED_INDEX),
    HR_EXAMPLES (
        "opset 9; x: f32[3, 4]; i: i64[3, 1]; u: f32[3, 1]; y = Scatter(x, i, u, axis=1)") },
  { SCATTER ("ScatterND", scatter_tuples), HR_NEEDS ([1] = HR_NEED_TUPLES),
    HR_EXAMPLES (
        "x: f32[3, 4, 5]; i: i64[3, 2]; u: f32[3, 5]; y = ScatterND(x, i, u, reduction='max')") },
  { NULL },
};
