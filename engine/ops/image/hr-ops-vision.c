/* Composite ops of image models. */
#include "engine/ops/hr-composite.h"

static guint
emit_positions (HrExpansion *x, const HrSize *count, HrDtype dtype)
{
  return hr_emit_cast (x, hr_emit_range_to (x, count), dtype);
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
  const HrSize *size = hr_expansion_size (x, hr_expansion_input (x, 0), 2 + axis);
  guint boxes = hr_emit_by (
      x, "Mul", hr_emit_unsqueeze (x, hr_emit_cast (x, hr_expansion_input (x, 1), HR_F32), 1),
      hr_node_get_float (x->node, "spatial_scale", 1));
  guint start = hr_emit_slice (x, boxes, 2, 1 - axis, 2 - axis);
  guint span = hr_emit (x, "Sub", hr_emit_slice (x, boxes, 2, 3 - axis, 4 - axis), start);
  gint64 most = hr_node_get_int (x->node, "sampling_ratio", 0);
  const HrSize *n_steps = hr_expansion_number (x, most);
  gint64 cells;
  guint cell, count, steps, at, inside, low, fraction, pair[2];

  if (!hr_composite_get_count (x, axis == 0 ? "output_height" : "output_width", 1, &cells, error))
    return FALSE;
  cell = hr_emit_by (x, "Div", centred ? span : hr_emit_by (x, "Max", span, 1), (double) cells);
  count = most > 0 ? hr_emit_scalar (x, HR_F32, (double) most) : hr_emit (x, "Ceil", cell);
  if (most <= 0 && !averages)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("“%s” cannot be %lld"), "sampling_ratio",
                    (long long) most);
  if (most <= 0 &&
      !hr_expansion_get_size (x, hr_emit_by (x, "Max", hr_emit (x, "ReduceMax", count), 1),
                              &n_steps, error))
    return FALSE;

  steps = emit_positions (x, n_steps, HR_F32);
  inside = hr_emit (x, "Less", steps, count);
  count = hr_emit_by (x, "Max", count, 1);
  at = hr_emit (x, "Div", hr_emit_by (x, "Add", steps, 0.5), count);
  at = hr_emit (
      x, "Add", at,
      hr_emit_unsqueeze (x, emit_positions (x, hr_expansion_number (x, cells), HR_F32), 1));
  at = hr_emit_by (x, "Sub", hr_emit (x, "Add", hr_emit (x, "Mul", at, cell), start),
                   centred ? 0.5 : 0);
  inside = hr_emit (x, "And", inside, hr_emit_by (x, "GreaterOrEqual", at, -1));
  inside = hr_emit_cast (
      x, hr_emit (x, "And", inside, hr_emit_by_size (x, "LessOrEqual", at, size)), HR_F32);
  at = hr_emit_by_size (x, "Min", hr_emit_by (x, "Max", at, 0), hr_size_plus (size, -1));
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
  rows = hr_emit_by_size (x, "Mul", hr_emit_along (x, hr_expansion_input (x, 2), 0, 3),
                          hr_expansion_size (x, image, 2));
  rows = hr_emit_by_size (x, "Mul", hr_emit (x, "Add", rows, down.indices),
                          hr_expansion_size (x, image, 3));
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
  HrExtents column = { 0 };
  HrSizeList size;
  guint sum;
  int n;

  if (!hr_expansion_get_sizes (x, hr_expansion_input (x, 1), &size, error))
    return FALSE;
  if (size.count != 4 && size.count != 5)
    return fail_length ("size", error);
  n = (int) size.count - 2;
  for (; column.rank < n + 2; column.rank++)
    column.dims[column.rank] =
        column.rank == 0 ? size.items[0] : hr_expansion_number (x, column.rank > n ? n : 1);
  sum = hr_emit_reshape_to (x, hr_emit_select (x, theta, 2, n), &column);
  for (int i = 0; i < n; i++)
    {
      const HrSize *count = size.items[2 + i];
      guint at = emit_positions (x, count, HR_F64);

      at = hr_emit (x, "Mul", at, hr_emit_ratio (x, at, 2, NULL, hr_size_plus (count, -corners)));
      at = hr_emit (x, "Add", at,
                    corners ? hr_emit_like (x, at, -1)
                            : hr_emit_ratio (x, at, -1, hr_size_plus (count, -1), count));
      at = hr_emit_cast (x, at, hr_expansion_dtype (x, theta));
      at = hr_emit_along (x, at, 1 + i, n + 2);
      sum = hr_emit (
          x, "Add", sum,
          hr_emit (x, "Mul", at,
                   hr_emit_reshape_to (x, hr_emit_select (x, theta, 2, n - 1 - i), &column)));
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
  HrExtents blocks = { 2 }, out = { 2, { hr_expansion_size (x, columns, 0) } };
  HrShape weights = { 2, { 1, 1 } };
  gboolean is_open[HR_MAX_SPATIAL];
  HrSizeList image, block;
  guint eye;

  if (!hr_expansion_get_sizes (x, hr_expansion_input (x, 1), &image, error) ||
      !hr_expansion_get_sizes (x, hr_expansion_input (x, 2), &block, error))
    return FALSE;
  if (image.count != block.count)
    return fail_length ("block_shape", error);
  if (image.count > HR_MAX_SPATIAL)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("it has more than three spatial axes"));
  for (guint i = 0; i < image.count; i++)
    {
      gint64 size = hr_expansion_fix (x, block.items[i]);
      const HrSize *room = out.dims[out.rank++] = hr_size_at_least (image.items[i], 0);
      const HrSize *rest;

      size = CLAMP (size, 0, HR_MAX_COUNT);
      strides[i] = get_listed (node, "strides", i, 1);
      dilations[i] = get_listed (node, "dilations", i, 1);
      for (guint k = i; k < 2 * image.count; k += image.count)
        room = hr_size_plus (room, pads[k] = get_listed (node, "pads", k, 0));
      room = hr_size_plus (room, -(size - 1) * dilations[i] - 1);
      rest = hr_size_apply_number (HR_SIZE_MODULO, room, strides[i]);
      /* An attribute cannot follow the sizes, so it is the most that they need. */
      extra[i] = rest->high;
      is_open[i] = rest->low < rest->high;
      blocks.dims[blocks.rank++] = hr_size_plus (hr_size_over (room, strides[i]), 1);
      weights.dims[weights.rank++] = size;
      weights.dims[0] *= size;
    }
  blocks.dims[1] = hr_expansion_number (x, weights.dims[0]);
  out.dims[1] = hr_size_over (hr_expansion_size (x, columns, 1), weights.dims[0]);
  blocks.dims[0] = hr_size_multiply (out.dims[0], out.dims[1]);
  eye = hr_emit (x, "EyeLike",
                 hr_emit_full (x, hr_expansion_dtype (x, columns),
                               HR_SHAPE (weights.dims[0], weights.dims[0]), 0));
  eye = hr_emit_reshape (x, eye, &weights);
  columns = hr_emit_with (x, "ConvTranspose",
                          HR_ATTRS (HR_INTS_N ("strides", strides, image.count),
                                    HR_INTS_N ("dilations", dilations, image.count),
                                    HR_INTS_N ("pads", pads, 2 * image.count),
                                    HR_INTS_N ("output_padding", extra, image.count)),
                          hr_emit_reshape_to (x, columns, &blocks), eye);
  hr_expansion_name_steps (x, HR_SERIES_EXTRA, FALSE);
  for (int i = 0; i < (int) image.count; i++)
    if (is_open[i])
      columns = hr_emit_slice_at (x, columns, 2 + i, hr_expansion_number (x, 0), out.dims[2 + i]);
  hr_expansion_name_as_usual (x);
  return hr_expansion_set_output (x, 0, hr_emit_reshape_to (x, columns, &out));
}

/* The indices count through the whole output, as in ONNX Runtime. */
static gboolean
unpool_expand (HrExpansion *x, GError **error)
{
  guint values = hr_expansion_input (x, 0);
  HrExtents shape = hr_expansion_extents (x, values);
  const HrExtents flat = { 1, { hr_expansion_number (x, -1) } };
  gboolean is_given = hr_expansion_input (x, 2) != HR_NONE;
  HrSizeList given = { 0 };
  guint zeros, indices;

  if (is_given && !hr_expansion_get_sizes (x, hr_expansion_input (x, 2), &given, error))
    return FALSE;
  if (is_given && (int) given.count != shape.rank)
    return fail_length ("output_shape", error);
  for (int i = 2; i < shape.rank; i++)
    shape.dims[i] = is_given
                        ? given.items[i]
                        : hr_size_plus (hr_size_times (hr_size_plus (shape.dims[i], -1),
                                                       get_listed (x->node, "strides", i - 2, 1)),
                                        get_listed (x->node, "kernel_shape", i - 2, 1) -
                                            get_listed (x->node, "pads", i - 2, 0) -
                                            get_listed (x->node, "pads", shape.rank + i - 4, 0));
  zeros = hr_emit_reshape_to (x, hr_emit_expand_to (x, hr_emit_like (x, values, 0), &shape), &flat);
  indices = hr_emit_reshape_to (x, hr_expansion_input (x, 1), &flat);
  values = hr_emit (x, "ScatterElements", zeros, indices, hr_emit_reshape_to (x, values, &flat));
  return hr_expansion_set_output (x, 0, hr_emit_reshape_to (x, values, &shape));
}

static gboolean
centre_expand (HrExpansion *x, GError **error)
{
  HrExtents in = hr_expansion_extents (x, hr_expansion_input (x, 0));
  HrInts named = hr_node_get_ints (x->node, "axes");
  const HrSize *pads[2 * HR_MAX_RANK];
  int axes[HR_MAX_RANK] = { 0 };
  HrSizeList sizes;
  guint32 mask;

  if (!hr_expansion_get_sizes (x, hr_expansion_input (x, 1), &sizes, error) ||
      !hr_resolve_axes (&named, in.rank, axes, &mask, error))
    return FALSE;
  if (sizes.count != (named.given ? named.count : (guint) in.rank))
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must have a value for each axis"), "shape");
  for (int i = 0; i < 2 * in.rank; i++)
    pads[i] = hr_expansion_number (x, 0);
  for (guint i = 0; i < sizes.count; i++)
    {
      int axis = named.given ? axes[i] : (int) i;
      const HrSize *size = hr_size_apply_number (HR_SIZE_MIN, hr_size_at_least (sizes.items[i], -1),
                                                 2 * HR_MAX_ELEMENTS);
      const HrSize *change = hr_size_subtract (size, in.dims[axis]);

      /* Half of it, rounded towards 0. */
      pads[axis] = hr_size_over (hr_size_add (change, hr_size_is_under (change, 0)), 2);
      pads[in.rank + axis] = hr_size_subtract (change, pads[axis]);
    }
  return hr_expansion_set_output (
      x, 0,
      hr_emit (x, "Pad", hr_expansion_input (x, 0), hr_emit_sizes (x, pads, 2 * (guint) in.rank)));
}

const HrOpDef hr_ops_vision[] = {
  { HR_COMPOSITE ("RoiAlign", 3, roi_align_expand) },
  { HR_COMPOSITE ("AffineGrid", 2, affine_grid_expand) },
  { HR_COMPOSITE ("Col2Im", 3, col2im_expand) },
  { HR_COMPOSITE ("MaxUnpool", 2, unpool_expand) },
  { HR_COMPOSITE ("CenterCropPad", 2, centre_expand) },
  { NULL },
};
