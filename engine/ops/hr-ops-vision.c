/* Composite ops of image models. */
#include "engine/ops/hr-composite.h"

static guint
emit_positions (HrExpansion *x, gint64 count, HrDtype dtype)
{
  return hr_emit_cast (x, hr_emit_range (x, count), dtype);
}

/* Where the samples of each region's cells lie along one axis of the image. Both are (regions,
 * cells, the two neighbours of each sample). */
typedef struct
{
  guint indices, weights;
} Samples;

static gboolean
sample_axis (HrExpansion *x, int axis, gboolean averages, Samples *samples, GError **error)
{
  gboolean centred = g_str_equal (hr_node_get_string (x->node, "coordinate_transformation_mode",
                                                      x->node->opset >= 16 ? "half_pixel" : ""),
                                  "half_pixel");
  double size = (double) hr_expansion_dim (x, hr_expansion_input (x, 0), 2 + axis);
  guint boxes = hr_emit_by (
      x, "Mul", hr_emit_unsqueeze (x, hr_emit_cast (x, hr_expansion_input (x, 1), HR_F32), 1),
      hr_node_get_float (x->node, "spatial_scale", 1));
  guint start = hr_emit_slice (x, boxes, 2, 1 - axis, 2 - axis);
  guint span = hr_emit (x, "Sub", hr_emit_slice (x, boxes, 2, 3 - axis, 4 - axis), start);
  gint64 most = hr_node_get_int (x->node, "sampling_ratio", 0);
  gint64 cells;
  guint cell, count, steps, at, inside, low, fraction, pair[2];

  if (!hr_composite_get_count (x, axis == 0 ? "output_height" : "output_width", 1, &cells, error))
    return FALSE;
  cell = hr_emit_by (x, "Div", centred ? span : hr_emit_by (x, "Max", span, 1), (double) cells);
  count = most > 0 ? hr_emit_scalar (x, HR_F32, (double) most) : hr_emit (x, "Ceil", cell);
  if (most <= 0 && !averages)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("“%s” cannot be %lld"), "sampling_ratio",
                    (long long) most);
  if (most <= 0 && !hr_expansion_get_int (
                       x, hr_emit_by (x, "Max", hr_emit (x, "ReduceMax", count), 1), &most, error))
    return FALSE;

  steps = emit_positions (x, most, HR_F32);
  inside = hr_emit (x, "Less", steps, count);
  count = hr_emit_by (x, "Max", count, 1);
  at = hr_emit (x, "Div", hr_emit_by (x, "Add", steps, 0.5), count);
  at = hr_emit (x, "Add", at, hr_emit_unsqueeze (x, emit_positions (x, cells, HR_F32), 1));
  at = hr_emit_by (x, "Sub", hr_emit (x, "Add", hr_emit (x, "Mul", at, cell), start),
                   centred ? 0.5 : 0);
  inside = hr_emit (x, "And", inside, hr_emit_by (x, "GreaterOrEqual", at, -1));
  inside =
      hr_emit_cast (x, hr_emit (x, "And", inside, hr_emit_by (x, "LessOrEqual", at, size)), HR_F32);
  at = hr_emit_by (x, "Min", hr_emit_by (x, "Max", at, 0), size - 1);
  low = hr_emit (x, "Floor", at);
  fraction = hr_emit (x, "Sub", at, low);
  pair[0] = low;
  pair[1] = hr_emit (x, "Ceil", at);
  samples->indices = hr_emit_cast (x, hr_emit_concat (x, 2, pair, 2), HR_I64);
  if (averages)
    inside = hr_emit (x, "Div", inside, count);
  pair[1] = hr_emit (x, "Mul", inside, fraction);
  pair[0] = hr_emit (x, "Sub", inside, pair[1]);
  samples->weights = hr_emit_concat (x, 2, pair, 2);
  return TRUE;
}

/* (regions, rows, their samples, columns, their samples) */
static guint
emit_outer (HrExpansion *x, const char *op, guint down, guint across)
{
  down = hr_emit (x, "Unsqueeze", down, HR_LIST (x, 3, 4));
  return hr_emit (x, op, down, hr_emit (x, "Unsqueeze", across, HR_LIST (x, 1, 2)));
}

static gboolean
roi_align_expand (HrExpansion *x, GError **error)
{
  static const char *const modes[] = { "avg", "max", NULL };
  guint image = hr_expansion_input (x, 0);
  Samples down = { 0 }, across = { 0 };
  guint rows, indices, weights, values;
  int takes_max;

  if (!hr_composite_check_rank (x, 0, 4, 4, error) ||
      !hr_node_get_choice (x->node, "mode", modes, &takes_max, error) ||
      !sample_axis (x, 0, !takes_max, &down, error) ||
      !sample_axis (x, 1, !takes_max, &across, error))
    return FALSE;
  rows = hr_emit_by (x, "Mul", hr_emit_along (x, hr_expansion_input (x, 2), 0, 3),
                     (double) hr_expansion_dim (x, image, 2));
  rows = hr_emit_by (x, "Mul", hr_emit (x, "Add", rows, down.indices),
                     (double) hr_expansion_dim (x, image, 3));
  indices = emit_outer (x, "Add", rows, across.indices);
  weights = hr_emit_unsqueeze (x,
                               hr_emit_cast (x, emit_outer (x, "Mul", down.weights, across.weights),
                                             hr_expansion_dtype (x, image)),
                               5);
  values = hr_emit (x, "Gather", hr_emit_merge_axes (x, hr_emit_move_axis (x, image, 1, 3), 0, 3),
                    indices);
  values = hr_emit_with (x, takes_max ? "ReduceMax" : "ReduceSum",
                         HR_ATTRS (HR_INT ("keepdims", 0), HR_INTS ("axes", 2, 4)),
                         hr_emit (x, "Mul", values, weights));
  return hr_expansion_set_output (x, 0, hr_emit_transpose (x, values, 0, 3, 1, 2));
}

static gboolean
fail_length (const char *name, GError **error)
{
  return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” does not match the spatial axes"), name);
}

/* The sum of each column of the matrix times its coordinate. */
static gboolean
affine_grid_expand (HrExpansion *x, GError **error)
{
  guint theta = hr_expansion_input (x, 0);
  gboolean corners = hr_node_get_int (x->node, "align_corners", 0) != 0;
  HrShape column = { 0 };
  HrInts size;
  guint sum;
  int n;

  if (!hr_expansion_get_ints (x, hr_expansion_input (x, 1), &size, error))
    return FALSE;
  if (size.count != 4 && size.count != 5)
    return fail_length ("size", error);
  n = (int) size.count - 2;
  for (; column.rank < n + 2; column.rank++)
    column.dims[column.rank] = column.rank == 0 ? size.values[0] : column.rank > n ? n : 1;
  sum = hr_emit_reshape (x, hr_emit_select (x, theta, 2, n), &column);
  for (int i = 0; i < n; i++)
    {
      double count = (double) size.values[2 + i];
      double step = 2 / MAX (corners ? count - 1 : count, 1);
      guint at = hr_emit_by (x, "Mul", emit_positions (x, size.values[2 + i], HR_F64), step);

      at = hr_emit_cast (x, hr_emit_by (x, "Add", at, corners ? -1 : step / 2 - 1),
                         hr_expansion_dtype (x, theta));
      at = hr_emit_along (x, at, 1 + i, n + 2);
      sum =
          hr_emit (x, "Add", sum,
                   hr_emit (x, "Mul", at,
                            hr_emit_reshape (x, hr_emit_select (x, theta, 2, n - 1 - i), &column)));
    }
  return hr_expansion_set_output (x, 0, sum);
}

static gint64
get_listed (const HrNode *node, const char *name, guint index, gint64 fallback)
{
  HrInts list = hr_node_get_ints (node, name);

  return index < list.count ? CLAMP (list.values[index], fallback, HR_MAX_COUNT) : fallback;
}

/* A transposed convolution whose weights put each channel at its place in the block. */
static gboolean
col2im_expand (HrExpansion *x, GError **error)
{
  const HrNode *node = x->node;
  guint columns = hr_expansion_input (x, 0);
  gint64 strides[HR_MAX_SPATIAL], dilations[HR_MAX_SPATIAL], extra[HR_MAX_SPATIAL],
      pads[2 * HR_MAX_SPATIAL];
  HrShape blocks = { 2, { -1, 1 } }, weights = { 2, { 1, 1 } },
          out = { 2, { hr_expansion_dim (x, columns, 0), -1 } };
  HrInts image, block;
  guint eye;

  if (!hr_expansion_get_ints (x, hr_expansion_input (x, 1), &image, error) ||
      !hr_expansion_get_ints (x, hr_expansion_input (x, 2), &block, error))
    return FALSE;
  if (image.count != block.count)
    return fail_length ("block_shape", error);
  if (image.count > HR_MAX_SPATIAL)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("it has more than three spatial axes"));
  for (guint i = 0; i < image.count; i++)
    {
      gint64 size = CLAMP (block.values[i], 0, HR_MAX_COUNT);
      gint64 room = out.dims[out.rank++] = CLAMP (image.values[i], 0, 2 * HR_MAX_ELEMENTS);

      strides[i] = get_listed (node, "strides", i, 1);
      dilations[i] = get_listed (node, "dilations", i, 1);
      for (guint k = i; k < 2 * image.count; k += image.count)
        room += pads[k] = get_listed (node, "pads", k, 0);
      room -= (size - 1) * dilations[i] + 1;
      extra[i] = room % strides[i];
      blocks.dims[blocks.rank++] = room / strides[i] + 1;
      weights.dims[weights.rank++] = size;
      blocks.dims[1] = weights.dims[0] *= size;
    }
  eye = hr_emit (x, "EyeLike",
                 hr_emit_full (x, hr_expansion_dtype (x, columns),
                               HR_SHAPE (weights.dims[0], weights.dims[0]), 0));
  eye = hr_emit_reshape (x, eye, &weights);
  columns = hr_emit_with (x, "ConvTranspose",
                          HR_ATTRS (HR_INTS_N ("strides", strides, image.count),
                                    HR_INTS_N ("dilations", dilations, image.count),
                                    HR_INTS_N ("pads", pads, 2 * image.count),
                                    HR_INTS_N ("output_padding", extra, image.count)),
                          hr_emit_reshape (x, columns, &blocks), eye);
  return hr_expansion_set_output (x, 0, hr_emit_reshape (x, columns, &out));
}

/* The indices count through the whole output, as in ONNX Runtime. */
static gboolean
unpool_expand (HrExpansion *x, GError **error)
{
  guint values = hr_expansion_input (x, 0);
  HrShape shape = *hr_expansion_shape (x, values);
  HrInts given = { FALSE };
  guint zeros, indices;

  if (hr_expansion_input (x, 2) != HR_NONE &&
      !hr_expansion_get_ints (x, hr_expansion_input (x, 2), &given, error))
    return FALSE;
  if (given.given && (int) given.count != shape.rank)
    return fail_length ("output_shape", error);
  for (int i = 2; i < shape.rank; i++)
    shape.dims[i] = given.given ? given.values[i]
                                : (shape.dims[i] - 1) * get_listed (x->node, "strides", i - 2, 1) +
                                      get_listed (x->node, "kernel_shape", i - 2, 1) -
                                      get_listed (x->node, "pads", i - 2, 0) -
                                      get_listed (x->node, "pads", shape.rank + i - 4, 0);
  zeros = hr_emit_reshape (x, hr_emit_full (x, hr_expansion_dtype (x, values), &shape, 0),
                           HR_SHAPE (-1));
  indices = hr_emit_reshape (x, hr_expansion_input (x, 1), HR_SHAPE (-1));
  return hr_expansion_set_output (
      x, 0,
      hr_emit_reshape (x,
                       hr_emit (x, "ScatterElements", zeros, indices,
                                hr_emit_reshape (x, values, HR_SHAPE (-1))),
                       &shape));
}

static gboolean
centre_expand (HrExpansion *x, GError **error)
{
  const HrShape *in = hr_expansion_shape (x, hr_expansion_input (x, 0));
  HrInts named = hr_node_get_ints (x->node, "axes");
  gint64 pads[2 * HR_MAX_RANK] = { 0 };
  int axes[HR_MAX_RANK] = { 0 };
  HrInts sizes;
  guint32 mask;

  if (!hr_expansion_get_ints (x, hr_expansion_input (x, 1), &sizes, error) ||
      !hr_resolve_axes (&named, in->rank, axes, &mask, error))
    return FALSE;
  if (sizes.count != (named.given ? named.count : (guint) in->rank))
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must have a value for each axis"), "shape");
  for (guint i = 0; i < sizes.count; i++)
    {
      int axis = named.given ? axes[i] : (int) i;
      gint64 change = CLAMP (sizes.values[i], -1, 2 * HR_MAX_ELEMENTS) - in->dims[axis];

      pads[axis] = change / 2;
      pads[in->rank + axis] = change - change / 2;
    }
  return hr_expansion_set_output (
      x, 0,
      hr_emit (x, "Pad", hr_expansion_input (x, 0), hr_emit_list (x, pads, 2 * (guint) in->rank)));
}

const HrOpDef hr_ops_vision[] = {
  { .name = "RoiAlign", .min_inputs = 3, .expand = roi_align_expand },
  { .name = "AffineGrid", .min_inputs = 2, .expand = affine_grid_expand },
  { .name = "Col2Im", .min_inputs = 3, .expand = col2im_expand },
  { .name = "MaxUnpool", .min_inputs = 2, .expand = unpool_expand },
  { .name = "CenterCropPad", .min_inputs = 2, .expand = centre_expand },
  { NULL },
};
