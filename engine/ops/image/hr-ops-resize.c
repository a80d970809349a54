/* Resize, one axis after another. */
#include "engine/ops/hr-families.h"

#include "engine/binder/hr-binder.h"
#include "engine/graph/hr-graph-builder.h"

#include <math.h>

/* Up to this length, an axis has a window whose arithmetic fits. */
#define MAX_WINDOWED ((gint64) 1 << 24)
#define MAX_SCALE_DIVISOR 128

typedef enum
{
  HALF_PIXEL,
  HALF_PIXEL_SYMMETRIC,
  PYTORCH_HALF_PIXEL,
  ALIGN_CORNERS,
  ASYMMETRIC,
  TF_HALF_PIXEL,
  TF_CROP,
} Transform;

typedef enum
{
  STRETCH,
  NOT_LARGER,
  NOT_SMALLER,
} Policy;

/* Output position p lies at (p + before) × numerator / denominator + after in the input. */
typedef struct
{
  double before, numerator, denominator, after;
  double stretch;
  HrRounding rounding;
} Line;

typedef struct
{
  int mode, transform;
  guint32 resized;
  Line lines[HR_MAX_RANK];
  double scales[HR_MAX_RANK]; /* 0 where a size is given instead */
} Resize;

typedef struct
{
  gint64 in, out;
  double scale;
  gboolean exact;    /* the scale is out / in */
  double start, end; /* of the region of interest */
} Axis;

static Line
get_line (Transform transform, const Axis *axis, int opset)
{
  double in = (double) axis->in;
  double out = (double) axis->out;
  double width = axis->exact ? out : axis->scale * in;
  Line line = { 0.5, axis->exact ? in : 1, axis->exact ? out : axis->scale, -0.5 };

  switch (transform)
    {
    case HALF_PIXEL_SYMMETRIC:
      line.after += in / 2 * (1 - out / width);
      return line;
    case PYTORCH_HALF_PIXEL:
      return axis->out > 1 ? line : (Line){ 0, 0, 1, 0 };
    case ALIGN_CORNERS:
      /* From opset 19, the output's width may be a fraction. */
      return axis->out > 1 ? (Line){ 0, in - 1, (opset >= 19 ? width : out) - 1, 0 }
                           : (Line){ 0, 0, 1, 0 };
    case ASYMMETRIC:
      return (Line){ 0, line.numerator, line.denominator, 0 };
    case TF_HALF_PIXEL:
      return (Line){ 0.5, line.numerator, line.denominator, 0 };
    case TF_CROP:
      if (axis->out > 1)
        return (Line){ 0, (axis->end - axis->start) * (in - 1), out - 1, axis->start * (in - 1) };
      return (Line){ 0, 0, 1, (axis->start + axis->end) / 2 * (in - 1) };
    default:
      return line;
    }
}

static gint64
to_size (double value)
{
  return value >= 0 ? (gint64) MIN (value, 0x1p62) : -1;
}

static void
apply_sizes (Axis *axes, const int *listed, const HrInts *sizes, Policy policy)
{
  double common = policy == NOT_LARGER ? INFINITY : 0;

  for (guint i = 0; i < sizes->count; i++)
    {
      Axis *axis = &axes[listed[i]];

      axis->out = sizes->values[i];
      axis->scale = (double) axis->out / (double) MAX (axis->in, 1);
      common = policy == NOT_LARGER ? MIN (common, axis->scale) : MAX (common, axis->scale);
    }
  for (guint i = 0; policy != STRETCH && i < sizes->count; i++)
    {
      Axis *axis = &axes[listed[i]];

      axis->scale = common;
      axis->out = to_size (floor (common * (double) axis->in + 0.5));
      axis->exact = FALSE;
    }
}

/* Before opset 11 the scales are input 1 or an attribute, and there is nothing else. */
static gboolean
read_axes (HrInfer *infer, gboolean legacy, gboolean crops, Axis *axes, GError **error)
{
  static const char *const policies[] = { "stretch", "not_larger", "not_smaller", NULL };
  const HrShape *in = &hr_infer_input (infer, 0)->shape;
  HrInts named = hr_node_get_ints (infer->node, "axes");
  guint count = named.count > 0 ? named.count : (guint) in->rank;
  HrReals scales;
  HrReals region = { FALSE };
  HrInts sizes;
  int listed[HR_MAX_RANK];
  int policy;
  guint32 mask;

  for (int i = 0; i < HR_MAX_RANK; i++)
    {
      listed[i] = i;
      axes[i] = (Axis){ in->dims[i], in->dims[i], 1, TRUE, 0, 1 };
    }
  hr_infer_skip_input (infer, 1);
  if (!hr_resolve_axes (&named, in->rank, listed, &mask, error) ||
      !hr_node_get_choice (infer->node, "keep_aspect_ratio_policy", policies, &policy, error) ||
      !hr_infer_get_reals (infer, legacy ? 1 : 2, "scales", &scales, error) ||
      !hr_infer_get_ints (infer, 3, NULL, &sizes, error) ||
      (crops && !hr_infer_get_reals (infer, 1, NULL, &region, error)))
    return FALSE;
  if ((sizes.count > 0 ? sizes.count : scales.count) != count)
    return hr_fail (error, HR_ERROR_INVALID, _ ("it must have a scale or a size for each axis"));
  if (region.count != 0 && region.count != 2 * count)
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must have two values for each axis"), "roi");
  for (guint i = 0; i < count; i++)
    {
      Axis *axis = &axes[listed[i]];

      if (region.count > 0)
        {
          axis->start = region.values[i];
          axis->end = region.values[count + i];
        }
      if (!isfinite (axis->start) || !isfinite (axis->end) ||
          (sizes.count == 0 && !(scales.values[i] > 0)))
        return hr_fail (error, HR_ERROR_INVALID,
                        _ ("the scale of axis %d is not a positive number"), listed[i]);
      if (sizes.count > 0)
        continue;
      axis->scale = scales.values[i];
      axis->exact = FALSE;
      /* In single precision, as the scales are: 0.7 of 10 is 7. */
      axis->out =
          to_size (axis->scale == floor (axis->scale) ? axis->scale * (double) axis->in
                                                      : (float) axis->scale * (float) axis->in);
    }
  apply_sizes (axes, listed, &sizes, policy);
  return TRUE;
}

static gboolean
resize_infer (HrInfer *infer, GError **error)
{
  static const char *const modes[] = { "nearest", "linear", "cubic", "bilinear", NULL };
  static const char *const roundings[] = { "round_prefer_floor", "round_prefer_ceil", "floor",
                                           "ceil", NULL };
  static const char *const transforms[] = { "half_pixel",         "half_pixel_symmetric",
                                            "pytorch_half_pixel", "align_corners",
                                            "asymmetric",         "tf_half_pixel_for_nn",
                                            "tf_crop_and_resize", NULL };
  const HrTensor *input = hr_infer_input (infer, 0);
  const HrNode *node = infer->node;
  gboolean legacy = node->opset < 11 || node->def->data != NULL;
  Resize *self = hr_infer_new_params (infer, Resize);
  HrShape shape = input->shape;
  Axis axes[HR_MAX_RANK];
  int rounding;

  hr_infer_assume (infer, 0, input->dtype, &shape, HR_SIZE_UNKNOWN);
  if (!hr_node_get_choice (node, "mode", modes, &self->mode, error) ||
      !hr_node_get_choice (node, "nearest_mode", roundings, &rounding, error) ||
      !hr_node_get_choice (node, "coordinate_transformation_mode", transforms, &self->transform,
                           error) ||
      !read_axes (infer, legacy, self->transform == TF_CROP, axes, error))
    return FALSE;
  if (self->mode > HR_RESAMPLE_CUBIC)
    self->mode = HR_RESAMPLE_LINEAR;
  if (legacy)
    self->transform = ASYMMETRIC;
  for (int i = 0; i < shape.rank; i++)
    {
      const Axis *axis = &axes[i];

      shape.dims[i] = axis->out;
      self->scales[i] = axis->exact ? 0 : axis->scale;
      if (axis->in == 0 && axis->out != 0)
        return hr_fail (error, HR_ERROR_INVALID, _ ("axis %d is empty"), i);
      if (axis->out == axis->in && axis->scale == 1 && axis->start == 0 && axis->end == 1)
        continue;
      self->resized |= 1U << i;
      self->lines[i] =
          axis->out > 0 ? get_line (self->transform, axis, node->opset) : (Line){ 0, 0, 1, 0 };
      self->lines[i].stretch = self->mode != HR_RESAMPLE_NEAREST && axis->out > 0 &&
                                       hr_node_get_int (node, "antialias", 0) != 0
                                   ? MAX (1 / axis->scale, 1)
                                   : 1;
      self->lines[i].rounding = !legacy           ? rounding
                                : axis->scale < 1 ? HR_ROUND_CEIL
                                                  : HR_ROUND_FLOOR;
    }
  if (__builtin_popcount (self->resized) >= HR_KERNEL_MAX_INPUTS)
    hr_infer_refuse (infer);
  return hr_infer_set_output (infer, 0, input->dtype, &shape);
}

/* A scale is a small fraction, or near one. Where that gives a whole number, rounding decides. */
static const HrSize *
resize_size (HrSizer *sizer)
{
  double scale = hr_node_get_scale (sizer->node, sizer->axis);
  const HrSize *size = hr_sizer_dim (sizer, 0, sizer->axis);
  int place = hr_sizer_find_axis (sizer, "axes", G_MAXUINT);

  if (!g_str_equal (hr_node_get_string (sizer->node, "keep_aspect_ratio_policy", "stretch"),
                    "stretch"))
    return NULL;
  if (scale == 0)
    return place >= 0 ? hr_sizer_item (sizer, NULL, 3, (guint) place) : size;
  for (gint64 below = 1; below <= MAX_SCALE_DIVISOR && scale < MAX_WINDOWED; below++)
    {
      double above = round (scale * (double) below);
      const HrSize *scaled = hr_size_times (size, (gint64) above);

      if ((float) (above / (double) below) != (float) scale)
        continue;
      if (below > 1)
        hr_sizer_assume (sizer, hr_size_is_under (scaled, MAX_WINDOWED / 8));
      if (above != scale * (double) below && scaled->value % below == 0)
        return hr_sizer_fix (sizer, size) > 0 ? hr_sizer_get_fixed (sizer) : NULL;
      if (above != scale * (double) below)
        hr_sizer_assume (sizer,
                         hr_size_reaches (hr_size_apply_number (HR_SIZE_MODULO, scaled, below), 1));
      return hr_size_over (scaled, below);
    }
  return NULL;
}

/* The slope as a fraction: exact if a small divisor serves, and else close, with the reach widened.
 */
static HrWindow
get_window (const Resize *self, const Line *line, gint64 out)
{
  const gint64 divisors[] = { 1, 2, 4, 8, 16, out, MAX (out - 1, 1), MAX_WINDOWED };
  double slope = line->numerator / line->denominator;
  double offset = line->before * slope + line->after;
  double radius =
      self->mode == HR_RESAMPLE_NEAREST
          ? 1
          : ceil ((self->mode == HR_RESAMPLE_CUBIC ? 2 : 1) * line->stretch) + (line->stretch > 1);
  gboolean floors =
      self->mode == HR_RESAMPLE_NEAREST && line->rounding == HR_ROUND_FLOOR && offset >= 0;
  double divisor = 1;
  double step = 1;
  double slack = 0;

  for (guint i = 0; i < G_N_ELEMENTS (divisors); i++)
    {
      divisor = (double) divisors[i];
      step = MAX (round (slope * divisor), 1);
      slack = fabs (step / divisor - slope) * (double) out;
      if (slack < 1e-6)
        break;
    }
  /* Rounding may put a position a little to either side of a whole number. */
  if (slack > 0 || divisor > 16)
    slack += 1e-6;
  return (HrWindow){ (gint64) step, (gint64) floor ((offset - slack - radius + 1) * divisor),
                     (gint64) ceil ((offset + slack + (floors ? 0 : radius)) * divisor),
                     (gint64) divisor };
}

static void
resize_axes (HrRuleBuilder *rule)
{
  const Resize *self = rule->node->params;
  const HrShape *in = hr_rule_input_shape (rule, 0);

  for (int i = 0; i < in->rank; i++)
    {
      const char *name =
          in->rank >= 3 && (self->resized & 3) == 0 ? hr_image_axis_name (in->rank, i) : NULL;
      gint64 out = hr_rule_output_shape (rule, 0)->dims[i];
      int factor;

      if (!(self->resized >> i & 1))
        hr_rule_link (rule, i, i, hr_rule_add (rule, HR_FACTOR_FREE, name));
      else if (self->transform == TF_CROP || self->transform == TF_HALF_PIXEL || out < 2 ||
               MAX (in->dims[i], out) > MAX_WINDOWED)
        hr_rule_link (
            rule, i, i,
            hr_rule_add_whole (rule, N_ ("%s may reach any position of this axis."), name));
      else
        {
          factor = hr_rule_add (rule, HR_FACTOR_WINDOW, name);
          hr_rule_set_output (rule, 0, i, factor);
          hr_rule_set_window (rule, 0, i, factor, get_window (self, &self->lines[i], out));
        }
    }
}

static HrTerm
nearest_position (HrKernel *k, const HrLowering *lowering, int axis)
{
  const Resize *self = lowering->node->params;
  const Line *line = &self->lines[axis];
  gint64 extent = hr_node_get_input (lowering->graph, lowering->node, 0)->shape.dims[axis];
  gboolean up = line->rounding == HR_ROUND_HALF_DOWN || line->rounding == HR_ROUND_CEIL;
  double half = line->rounding == HR_ROUND_HALF_DOWN ? -0.5
                : line->rounding == HR_ROUND_HALF_UP ? 0.5
                                                     : 0;
  HrTerm at = hr_expr_cast (k, hr_expr_index (k, 0, lowering->out[0].origin[axis]), HR_F64);

  at =
      hr_expr_with (k, HR_MAP_MUL, hr_expr_with (k, HR_MAP_ADD, at, line->before), line->numerator);
  at = hr_expr_with (k, HR_MAP_DIV, at, line->denominator);
  /* Rounding to single precision undoes the error of a scale that is stored in it. */
  if (line->numerator == 1 && extent < (1 << 20))
    at = hr_expr_cast (k, hr_expr_cast (k, at, HR_F32), HR_F64);
  at = hr_expr_unary (k, up ? HR_MAP_CEIL : HR_MAP_FLOOR,
                      hr_expr_with (k, HR_MAP_ADD, at, line->after + half));
  return hr_expr_with (k, HR_MAP_MIN, hr_expr_with (k, HR_MAP_MAX, at, 0), (double) extent - 1);
}

static void
emit_resample (HrLowering *lowering, int axis, const HrView *from, const HrView *to)
{
  const HrNode *node = lowering->node;
  const Resize *self = node->params;
  const Line *line = &self->lines[axis];
  HrKernel kernel = { HR_KERNEL (HR_KERNEL_RESAMPLE, *from, *to),
                      .resample = {
                          axis,
                          self->mode,
                          line->rounding,
                          line->before,
                          line->numerator,
                          line->denominator,
                          line->after,
                          .extent = hr_node_get_input (lowering->graph, node, 0)->shape.dims[axis],
                          .in_origin = lowering->in[0].origin[axis],
                          .out_origin = lowering->out[0].origin[axis],
                          .cubic_a = hr_node_get_float (node, "cubic_coeff_a", -0.75),
                          .stretch = line->stretch,
                          .exclude_outside = hr_node_get_int (node, "exclude_outside", 0) != 0,
                          .extrapolates = self->transform == TF_CROP,
                          .fill = hr_node_get_float (node, "extrapolation_value", 0),
                      } };

  hr_lowering_emit (lowering, &kernel);
}

static void
resize_lower (HrLowering *lowering)
{
  const Resize *self = lowering->node->params;
  const HrView *out = &lowering->out[0];
  HrView from = lowering->in[0];
  guint8 order[HR_MAX_RANK] = { 0 };

  if (self->resized == 0 || (self->mode == HR_RESAMPLE_NEAREST && self->transform != TF_CROP))
    {
      hr_lowering_gather_axes (lowering, self->resized, nearest_position);
      return;
    }
  if (hr_shape_get_count (&out->shape) == 0)
    return;
  hr_view_get_order (out, order);
  for (int axis = out->shape.rank - 1; axis >= 0; axis--)
    {
      HrView to = *out;

      if (!(self->resized >> axis & 1))
        continue;
      if (self->resized & hr_axis_range (0, axis))
        {
          HrShape shape = from.shape;

          shape.dims[axis] = out->shape.dims[axis];
          to = hr_lowering_take_scratch (lowering, out->dtype, &shape);
          hr_view_set_order (&to, order);
        }
      emit_resample (lowering, axis, &from, &to);
      from = to;
    }
}

double
hr_node_get_scale (const HrNode *node, int axis)
{
  return ((const Resize *) node->params)->scales[axis];
}

/* Resizes axis 0 of a matrix as @node resizes its @axis. No attributes say all that a line holds,
 * so the new node is sized as a stretch and then given the line. */
static guint
emit_resized_rows (HrExpansion *x, const HrNode *node, int axis, guint matrix)
{
  const Resize *model = node->params;
  HrBinder *binder = x->binder;
  guint sizes = HR_LIST (x, hr_expansion_dim (x, node->outputs[0], axis),
                         hr_expansion_dim (x, matrix, 1)),
        result;
  HrNode *added;

  /* It must not be folded before it has the line. */
  hr_binder_get_facts (binder, matrix != HR_NONE ? matrix : 0)->known = HR_KNOWN_NEVER;
  result = hr_emit (x, "Resize", matrix, HR_NONE, HR_NONE, sizes);
  if (result == HR_NONE)
    return HR_NONE;
  added = hr_graph_edit_node (binder->graph, hr_graph_get_tensor (x->graph, result)->producer);
  *(Resize *) added->params = (Resize){ model->mode, model->transform, 1, { model->lines[axis] } };
  added->attrs = node->attrs;
  added->n_attrs = node->n_attrs;
  added->rule = hr_rule_build (x->graph, added, binder->pool);
  return result;
}

/* Resizing is linear along each axis, so its matrix there is what it makes of the identity. */
static guint
resize_gradient (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  const HrShape *in = hr_gradient_shape (self, self->node->inputs[0]);
  guint g = self->gradients[0];

  if (g_str_equal (hr_node_get_string (self->node, "coordinate_transformation_mode", ""),
                   "tf_crop_and_resize"))
    return hr_gradient_refuse (self);
  for (int axis = 0; axis < in->rank; axis++)
    {
      guint range, identity, matrix;

      if (!(((const Resize *) self->node->params)->resized >> axis & 1))
        continue;
      range = hr_emit_range (x, in->dims[axis]);
      identity = hr_emit_cast (x, hr_emit (x, "Equal", hr_emit_unsqueeze (x, range, 1), range),
                               hr_expansion_dtype (x, g));
      matrix = emit_resized_rows (x, self->node, axis, identity);
      g = hr_emit_swap (x, hr_emit (x, "MatMul", hr_emit_swap (x, g, axis, in->rank - 1), matrix),
                        axis, in->rank - 1);
    }
  return g;
}

#define RESIZE(op_name)                                                                            \
  .name = (op_name), .op_class = HR_OP_CLASS_MOVE, .flags = HR_OP_CHEAP,                           \
  .layout = HR_LAYOUT_LIKE_INPUT, .min_inputs = 1, .infer = resize_infer, .axes = resize_axes,     \
  .size = resize_size, .chunking = HR_CHUNKED_BY_RESAMPLING, .size_inputs = 1 << 3,                \
  .lower = resize_lower

const HrOpDef hr_ops_resize[] = {
  { RESIZE ("Resize"), HR_GRADIENT ("dx0 = own", resize_gradient),
    HR_EXAMPLES ("x: f32[2, 2, 5, 4]; e = Exp(x); y = Resize(e, _, [1.0, 1.0, 2.0, 3.0], "
                 "coordinate_transformation_mode='asymmetric', nearest_mode='floor')",
                 "x: f32[1, 2, 7, 9]; e = Exp(x); y = Resize(e, _, [1.0, 1.0, 1.7, 0.6])",
                 "x: f32[1, 2, 5, 9]; e = Exp(x); y = Resize(e, _, _, [1, 2, 12, 4], "
                 "mode='linear', coordinate_transformation_mode='align_corners')",
                 "x: f32[1, 2, 6, 13]; e = Exp(x); y = Resize(e, _, _, [1, 2, 11, 5], "
                 "mode='cubic', antialias=1)") },
  { RESIZE ("Upsample"), .data = &(const gboolean){ TRUE },
    HR_GRADIENT ("dx0 = own", resize_gradient),
    HR_EXAMPLES ("opset 9; x: f32[1, 2, 4, 3]; e = Exp(x); y = Upsample(e, [1.0, 1.0, "
                 "2.0, 2.0], mode='linear')") },
  { NULL },
};
