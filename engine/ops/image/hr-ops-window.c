/* Convolutions and pools: ops that slide a window over the spatial axes of (n, c, spatial…). */
#include "engine/ops/hr-families.h"

/* Of a stride, a dilation, a pad or a window, so that their products with sizes fit. */
#define MAX_STEP ((gint64) 1 << 19)
/* float32 holds every integer up to this. */
#define EXACT_LIMIT ((gint64) 1 << 24)

typedef enum
{
  PADS_GIVEN,
  PADS_SAME_UPPER,
  PADS_SAME_LOWER,
  PADS_NONE,
} Padding;

/* For the whole tensors. */
typedef struct
{
  int n_spatial;
  HrKernelWindow window;
  gint64 pad_end[HR_MAX_SPATIAL];
  int padding;
  gboolean transposed;
  gint64 groups;
  gboolean depthwise;
} Sliding;

static gboolean
read_list (const HrNode *node, const char *name, int count, gint64 least, gint64 *values,
           GError **error)
{
  HrInts list = hr_node_get_ints (node, name);

  if (list.count == 0)
    return TRUE;
  if ((int) list.count != count)
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” does not match the spatial axes"), name);
  for (int i = 0; i < count; i++)
    {
      values[i] = list.values[i];
      if (values[i] < least || values[i] > MAX_STEP)
        return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” cannot be %lld"), name,
                        (long long) values[i]);
    }
  return TRUE;
}

/* A convolution's window is its weights'. */
static Sliding *
read_sliding (HrInfer *infer, const HrShape *weights, GError **error)
{
  static const char *const paddings[] = { "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL };
  const HrNode *node = infer->node;
  Sliding *self = hr_infer_new_params (infer, Sliding);
  HrKernelWindow *window = &self->window;
  gint64 pads[2 * HR_MAX_SPATIAL] = { 0 };
  int n = self->n_spatial = hr_infer_input (infer, 0)->shape.rank - 2;

  if (!hr_infer_check_rank (infer, 0, 3, HR_MAX_RANK, error))
    return NULL;
  if (n > HR_MAX_SPATIAL)
    {
      hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("it has more than three spatial axes"));
      return NULL;
    }
  for (int i = 0; i < HR_MAX_SPATIAL; i++)
    window->stride[i] = window->dilation[i] = 1;
  if (!read_list (node, "kernel_shape", n, 1, window->size, error) ||
      !read_list (node, "strides", n, 1, window->stride, error) ||
      !read_list (node, "dilations", n, 1, window->dilation, error) ||
      !read_list (node, "pads", 2 * n, -MAX_STEP, pads, error) ||
      !hr_node_get_choice (node, "auto_pad", paddings, &self->padding, error))
    return NULL;
  for (int i = 0; i < n; i++)
    {
      if (weights != NULL)
        window->size[i] = weights->dims[2 + i];
      if (window->size[i] < 1 || window->size[i] > MAX_STEP)
        {
          hr_fail (error, HR_ERROR_INVALID, _ ("“%s” cannot be %lld"), "kernel_shape",
                   (long long) window->size[i]);
          return NULL;
        }
      window->pad[i] = self->padding == PADS_GIVEN ? pads[i] : 0;
      self->pad_end[i] = self->padding == PADS_GIVEN ? pads[n + i] : 0;
    }
  return self;
}

/* From the window's first position to its last. */
static gint64
get_reach (const Sliding *self, int i)
{
  return (self->window.size[i] - 1) * self->window.dilation[i];
}

static gboolean
is_same (const Sliding *self)
{
  return self->padding == PADS_SAME_UPPER || self->padding == PADS_SAME_LOWER;
}

static void
share_padding (Sliding *self, int i, gint64 total)
{
  self->window.pad[i] = self->padding == PADS_SAME_UPPER ? total / 2 : total - total / 2;
  self->pad_end[i] = total - self->window.pad[i];
}

/* Turns the input's spatial sizes into the output's. Those can come to 0 from 0, or with
 * @may_vanish. */
static gboolean
slide (Sliding *self, gboolean ceil_mode, gboolean may_vanish, HrShape *shape, GError **error)
{
  for (int i = 0; i < self->n_spatial; i++)
    {
      gint64 size = shape->dims[2 + i];
      gint64 stride = self->window.stride[i];
      gint64 room, count;

      if (is_same (self))
        share_padding (
            self, i,
            MAX (((size + stride - 1) / stride - 1) * stride + get_reach (self, i) + 1 - size, 0));
      room = size + self->window.pad[i] + self->pad_end[i] - get_reach (self, i) - 1;
      if (ceil_mode && !is_same (self))
        room += stride - 1;
      if (room < (may_vanish || size == 0 ? -stride : 0))
        return hr_fail (error, HR_ERROR_INVALID, _ ("axis %d is shorter than the window"), 2 + i);
      count = (room + stride) / stride;
      /* The last window must start before the padding at the end. */
      shape->dims[2 + i] =
          count - (ceil_mode && count > 0 && (count - 1) * stride >= size + self->window.pad[i]);
    }
  return TRUE;
}

static gboolean
slide_transposed (Sliding *self, const HrNode *node, HrShape *shape, GError **error)
{
  HrInts wanted = hr_node_get_ints (node, "output_shape");
  gint64 extra[HR_MAX_SPATIAL] = { 0 };

  if (!read_list (node, "output_padding", self->n_spatial, 0, extra, error))
    return FALSE;
  if (wanted.count > 0 && (int) wanted.count < self->n_spatial)
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” does not match the spatial axes"),
                    "output_shape");
  for (int i = 0; i < self->n_spatial; i++)
    {
      gint64 *size = &shape->dims[2 + i];
      gint64 full = (*size - 1) * self->window.stride[i] + get_reach (self, i) + 1 + extra[i];

      if (wanted.count == 0 && !is_same (self))
        {
          *size = full - self->window.pad[i] - self->pad_end[i];
          continue;
        }
      *size = wanted.count > 0 ? wanted.values[wanted.count - self->n_spatial + i]
                               : *size * self->window.stride[i];
      share_padding (self, i, MAX (full - MAX (*size, 0), 0));
    }
  return TRUE;
}

/* @bias is any operand with a value for each channel made, or NULL. */
static gboolean
size_conv (HrInfer *infer, const HrTensor *bias, HrDtype dtype, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  const HrShape *weights = &hr_infer_input (infer, 1)->shape;
  gboolean transposed = infer->node->def->data != NULL;
  gint64 groups = hr_node_get_int (infer->node, "group", 1);
  HrShape shape = input->shape;
  Sliding *self;

  if (!hr_infer_check_rank (infer, 1, shape.rank, shape.rank, error))
    return FALSE;
  self = read_sliding (infer, weights, error);
  if (self == NULL)
    return FALSE;
  if (groups < 1 || groups > MAX (shape.dims[1], 1) || shape.dims[1] % groups != 0 ||
      weights->dims[0] % groups != 0 ||
      (transposed ? weights->dims[0] != shape.dims[1] : weights->dims[1] != shape.dims[1] / groups))
    return hr_fail (error, HR_ERROR_INVALID, _ ("the weights do not match the channels"));
  shape.dims[1] = transposed ? weights->dims[1] * groups : weights->dims[0];
  if (bias != NULL && !hr_shape_equal (&bias->shape, HR_SHAPE (shape.dims[1])))
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must have a value for each channel"),
                    bias->name);
  self->transposed = transposed;
  self->groups = groups;
  self->depthwise = groups > 1 && groups == input->shape.dims[1] && groups == shape.dims[1];
  return (transposed ? slide_transposed (self, infer->node, &shape, error)
                     : slide (self, FALSE, FALSE, &shape, error)) &&
         hr_infer_set_output (infer, 0, dtype, &shape);
}

static gboolean
conv_infer (HrInfer *infer, GError **error)
{
  return hr_infer_check_types (infer, 1, 3, error) &&
         size_conv (infer, hr_infer_input (infer, 2), hr_infer_input (infer, 0)->dtype, error);
}

static const HrSize *
sliding_size (HrSizer *sizer)
{
  const Sliding *self = sizer->node->params;
  const HrSize *size = hr_sizer_dim (sizer, 0, sizer->axis), *room, *count;
  int i = sizer->axis - 2;
  gint64 stride = i >= 0 ? self->window.stride[i] : 1;

  for (int axis = 0; axis < hr_sizer_rank (sizer, 1); axis++)
    hr_sizer_fix (sizer, hr_sizer_dim (sizer, 1, axis));
  if (i < 0)
    return sizer->axis == 1 && sizer->node->def->op_class == HR_OP_CLASS_CONV
               ? hr_sizer_get_fixed (sizer)
               : size;
  /* Runtimes differ on empty axes, and on SAME padding that is dilated or would be negative. */
  hr_sizer_assume (sizer, hr_size_reaches (size, 1));
  if (is_same (self) &&
      (self->transposed ? get_reach (self, i) + 1 < stride : self->window.dilation[i] > 1))
    return NULL;
  if (self->transposed && hr_node_get_ints (sizer->node, "output_shape").count > 0)
    return hr_sizer_get_fixed (sizer);
  if (self->transposed)
    return hr_size_add (hr_size_times (hr_size_plus (size, -size->value), stride),
                        hr_sizer_get_fixed (sizer));
  if (is_same (self))
    return hr_size_over (hr_size_plus (size, stride - 1), stride);
  room = hr_size_plus (size, self->window.pad[i] + self->pad_end[i] - get_reach (self, i) - 1);
  hr_sizer_assume (sizer, hr_size_reaches (room, 0));
  if (hr_node_get_int (sizer->node, "ceil_mode", 0) == 0)
    return hr_size_plus (hr_size_over (room, stride), 1);
  count = hr_size_over (hr_size_plus (room, stride - 1), stride);
  return hr_size_add (count, hr_size_less (hr_size_times (count, stride),
                                           hr_size_plus (size, self->window.pad[i])));
}

/* The batch and the spatial axes. */
static void
add_sliding_axes (HrRuleBuilder *rule)
{
  const Sliding *self = rule->node->params;
  const HrShape *in = hr_rule_input_shape (rule, 0);

  hr_rule_link (rule, 0, 0, hr_rule_add (rule, HR_FACTOR_FREE, hr_image_axis_name (in->rank, 0)));
  for (int i = 0; i < self->n_spatial; i++)
    {
      gint64 stride = self->window.stride[i];
      gint64 pad = self->window.pad[i];
      gint64 reach = get_reach (self, i);
      int factor = hr_rule_add (rule, HR_FACTOR_WINDOW, hr_image_axis_name (in->rank, 2 + i));
      HrWindow forward = { stride, -pad, reach - pad, 1 };
      HrWindow transposed = { 1, MIN (pad - reach + stride - 1, pad), pad, stride };

      hr_rule_link (rule, 2 + i, 2 + i, factor);
      if (reach == 0 && stride == 1 && pad == 0 &&
          in->dims[2 + i] == hr_rule_output_shape (rule, 0)->dims[2 + i])
        rule->rule->factors[factor].kind = HR_FACTOR_FREE;
      else
        hr_rule_set_window (rule, 0, 2 + i, factor, self->transposed ? transposed : forward);
    }
}

/* Returns the factor of the channels made. */
static int
add_conv_axes (HrRuleBuilder *rule)
{
  const Sliding *self = rule->node->params;
  const char *name = N_ ("channels");
  int made, read;

  add_sliding_axes (rule);
  made = read = self->groups == 1 || self->depthwise
                    ? hr_rule_add (rule, HR_FACTOR_FREE, name)
                    : hr_rule_add_whole (rule, N_ ("%s mixes these channels in groups."), name);
  if (self->groups == 1)
    {
      read = hr_rule_add_reduced (rule, HR_COMBINE_SUM, name);
      hr_rule_set_input (rule, 1, 1, self->transposed ? made : read);
    }
  hr_rule_set_input (rule, 0, 1, read);
  hr_rule_set_input (rule, 1, 0, self->transposed ? read : made);
  hr_rule_set_output (rule, 0, 1, made);
  return made;
}

static void
conv_axes (HrRuleBuilder *rule)
{
  hr_rule_set_input (rule, 2, 0, add_conv_axes (rule));
  if (((const Sliding *) rule->node->params)->groups == 1)
    {
      rule->rule->linear = TRUE;
      rule->rule->addends = 1U << 2;
    }
}

static double
conv_flops (const HrGraph *graph, const HrNode *node)
{
  const HrShape *weights = &hr_node_get_input (graph, node, 1)->shape;
  const HrTensor *dense = ((const Sliding *) node->params)->transposed
                              ? hr_node_get_input (graph, node, 0)
                              : hr_node_get_output (graph, node, 0);

  return 2 * (double) hr_shape_get_count (&dense->shape) *
         (double) hr_shape_get_product (weights, 1, weights->rank);
}

/* The window between the chunks that the lowering is given. */
static HrKernelWindow
get_chunk_window (const HrLowering *lowering)
{
  const Sliding *self = lowering->node->params;
  const gint64 *dense = self->transposed ? lowering->out[0].origin : lowering->in[0].origin;
  const gint64 *strided = self->transposed ? lowering->in[0].origin : lowering->out[0].origin;
  HrKernelWindow window = self->window;

  for (int i = 0; i < self->n_spatial; i++)
    window.pad[i] += dense[2 + i] - strided[2 + i] * window.stride[i];
  return window;
}

static HrKernel
make_conv (HrLowering *lowering, const HrView *image, const HrView *filter, const HrView *out)
{
  const Sliding *self = lowering->node->params;
  gint64 groups = self->depthwise ? MAX (image->shape.dims[1], 1) : self->groups;

  return (HrKernel){
    HR_KERNEL_CONV,      2,        1,
    { *image, *filter }, { *out }, .conv = { get_chunk_window (lowering), groups, self->transposed }
  };
}

static void
conv_lower (HrLowering *lowering)
{
  HrKernel kernel = make_conv (lowering, &lowering->in[0], &lowering->in[1], lowering->out);

  if (hr_lowering_input (lowering, 2) != NULL)
    kernel.in[kernel.n_inputs++] = lowering->in[2];
  hr_lowering_emit (lowering, &kernel);
}

/* ConvInteger's inputs 2 and 3 are the zero points of inputs 0 and 1. NULL if the filter has only
 * one. */
static const HrTensor *
get_channel_zeros (const HrGraph *graph, const HrNode *node)
{
  const HrTensor *zeros = hr_node_get_input (graph, node, 3);

  return zeros != NULL && hr_shape_get_count (&zeros->shape) != 1 ? zeros : NULL;
}

static gboolean
integer_infer (HrInfer *infer, GError **error)
{
  const HrTensor *zeros = get_channel_zeros (infer->graph, infer->node);

  for (guint i = 0; i < 4; i++)
    {
      const HrTensor *input = hr_infer_input (infer, i);

      if (input != NULL && input->dtype != HR_U8 && input->dtype != HR_I8)
        return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must be int8 or uint8"), input->name);
      if (input != NULL && (i == 2 || (i == 3 && zeros == NULL)) &&
          !hr_check_broadcast (&input->shape, HR_SHAPE (1), error))
        return FALSE;
    }
  return size_conv (infer, zeros, HR_I32, error);
}

static void
integer_axes (HrRuleBuilder *rule)
{
  int made = add_conv_axes (rule);

  if (get_channel_zeros (rule->graph, rule->node) != NULL)
    hr_rule_set_input (rule, 3, 0, made);
}

/* Input @index less its zero point. */
static HrTerm
read_centred (HrKernel *k, HrLowering *lowering, guint index)
{
  const HrView *zero = hr_lowering_input (lowering, 2 + index);
  HrTerm value = hr_expr_input (k, &lowering->in[index], HR_I32);
  HrView along;

  if (zero == NULL)
    return value;
  along = hr_view_along (zero, 0, lowering->in[index].shape.rank);
  return hr_expr_binary (k, HR_MAP_SUB, value, hr_expr_input (k, &along, HR_I32));
}

static HrView
take_channels_last (HrLowering *lowering, const HrShape *shape)
{
  HrView view = hr_lowering_take_scratch (lowering, HR_F32, shape);
  guint8 order[HR_MAX_RANK] = { 0 };

  for (int i = 1; i < shape->rank; i++)
    order[i] = (guint8) (i + 1 < shape->rank ? i + 1 : 1);
  hr_view_set_order (&view, order);
  return view;
}

/* Convolves in float32. To keep the sums exact, a large filter is taken a few bits at a time. */
static void
integer_lower (HrLowering *lowering)
{
  const HrShape *shape = &lowering->in[1].shape;
  gint64 largest_digit =
      EXACT_LIMIT / G_MAXUINT8 / MAX (hr_shape_get_product (shape, 1, shape->rank), 1);
  int digit_bits = CLAMP ((int) g_bit_storage (largest_digit + 1) - 1, 1, 8);
  HrView image = take_channels_last (lowering, &lowering->in[0].shape);
  HrView filter = hr_lowering_take_scratch (lowering, HR_F32, shape);
  HrView part = take_channels_last (lowering, &lowering->out->shape);
  HrKernel k = hr_expr_start (&image);
  HrTerm value;

  read_centred (&k, lowering, 0);
  hr_lowering_emit (lowering, &k);
  for (int shift = 0; shift < 8; shift += digit_bits)
    {
      k = hr_expr_start (&filter);
      value = hr_expr_with (&k, HR_MAP_DIV, read_centred (&k, lowering, 1), 1 << shift);
      if (shift + digit_bits < 8)
        hr_expr_with (&k, HR_MAP_FMOD, value, 1 << digit_bits);
      hr_lowering_emit (lowering, &k);

      k = make_conv (lowering, &image, &filter, &part);
      hr_lowering_emit (lowering, &k);

      k = hr_expr_start (lowering->out);
      value = hr_expr_with (&k, HR_MAP_MUL, hr_expr_input (&k, &part, HR_I32), 1 << shift);
      if (shift > 0)
        hr_expr_binary (&k, HR_MAP_ADD, value, hr_expr_input (&k, lowering->out, HR_I32));
      hr_lowering_emit (lowering, &k);
    }
}

static gboolean
pool_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  HrShape shape = input->shape;
  Sliding *self = read_sliding (infer, NULL, error);

  if (self == NULL ||
      !slide (self, hr_node_get_int (infer->node, "ceil_mode", 0) != 0, TRUE, &shape, error))
    return FALSE;
  if (*(const HrReduceOp *) infer->node->def->data == HR_REDUCE_MAX)
    hr_infer_set_output (infer, 1, HR_I64, &shape);
  else if (!hr_infer_check_float (infer, 0, error))
    return FALSE;
  return hr_infer_set_output (infer, 0, input->dtype, &shape);
}

static void
pool_axes (HrRuleBuilder *rule)
{
  if (hr_node_get_output (rule->graph, rule->node, 1) != NULL)
    {
      hr_rule_broadcast (rule, G_MAXUINT32, N_ ("%s numbers the positions in its whole input."));
      return;
    }
  add_sliding_axes (rule);
  hr_rule_link (rule, 1, 1, hr_rule_add (rule, HR_FACTOR_FREE, N_ ("channels")));
}

static double
pool_flops (const HrGraph *graph, const HrNode *node)
{
  const Sliding *self = node->params;
  double flops = (double) hr_shape_get_count (&hr_node_get_output (graph, node, 0)->shape);

  for (int i = 0; i < self->n_spatial; i++)
    flops *= (double) self->window.size[i];
  return flops;
}

static void
emit_pool (HrLowering *lowering, const HrView *in, const HrView *out)
{
  const HrNode *node = lowering->node;
  const Sliding *self = node->params;
  const HrShape *whole = &hr_node_get_input (lowering->graph, node, 0)->shape;
  HrKernel kernel = { HR_KERNEL (HR_KERNEL_POOL, *in, *out),
                      .pool = { get_chunk_window (lowering), *(const HrReduceOp *) node->def->data,
                                hr_node_get_int (node, "count_include_pad", 0) != 0,
                                .column_major = hr_node_get_int (node, "storage_order", 0) != 0 } };

  for (int i = 0; i < self->n_spatial; i++)
    kernel.pool.pad_end[i] = whole->dims[2 + i] + self->pad_end[i] - lowering->in[0].origin[2 + i] -
                             in->shape.dims[2 + i];
  if (hr_lowering_output (lowering, 1) != NULL)
    kernel.out[kernel.n_outputs++] = lowering->out[1];
  hr_lowering_emit (lowering, &kernel);
}

static void
pool_lower (HrLowering *lowering)
{
  emit_pool (lowering, &lowering->in[0], &lowering->out[0]);
}

static void
emit_power (HrLowering *lowering, const HrView *from, const HrView *to, double exponent)
{
  HrKernel k = hr_expr_start (to);

  hr_expr_with (
      &k, HR_MAP_POW,
      hr_expr_unary (&k, HR_MAP_ABS, hr_expr_input (&k, from, hr_dtype_widen (from->dtype))),
      exponent);
  hr_lowering_emit (lowering, &k);
}

static void
lp_pool_lower (HrLowering *lowering)
{
  double p = hr_node_get_float (lowering->node, "p", 2);
  const HrView *out = &lowering->out[0];
  HrDtype wide = hr_dtype_widen (out->dtype);
  HrView powers = hr_lowering_take_scratch (lowering, wide, &lowering->in[0].shape);
  HrView sums = wide != out->dtype ? hr_lowering_take_scratch (lowering, wide, &out->shape) : *out;

  emit_power (lowering, &lowering->in[0], &powers, p);
  emit_pool (lowering, &powers, &sums);
  emit_power (lowering, &sums, out, 1 / p);
}

const HrKernelWindow *
hr_node_get_window (const HrNode *node)
{
  return &((const Sliding *) node->params)->window;
}

/* The node's window, padded to take an image of shape @dense to exactly one of shape @strided. */
static Sliding
fit_window (const HrGradient *self, const HrShape *dense, const HrShape *strided)
{
  Sliding fitted = *(const Sliding *) self->node->params;

  fitted.groups = MAX (fitted.groups, 1);
  for (int i = 0; i < fitted.n_spatial; i++)
    fitted.pad_end[i] = (strided->dims[2 + i] - 1) * fitted.window.stride[i] +
                        get_reach (&fitted, i) + 1 - dense->dims[2 + i] - fitted.window.pad[i];
  return fitted;
}

static guint
convolve (HrExpansion *x, const char *op, const Sliding *fit, guint image, guint weights)
{
  gint64 pads[2 * HR_MAX_SPATIAL];

  for (int i = 0; i < fit->n_spatial; i++)
    {
      pads[i] = fit->window.pad[i];
      pads[fit->n_spatial + i] = fit->pad_end[i];
    }
  return hr_emit_with (x, op,
                       HR_ATTRS (HR_INTS_N ("strides", fit->window.stride, fit->n_spatial),
                                 HR_INTS_N ("dilations", fit->window.dilation, fit->n_spatial),
                                 HR_INTS_N ("pads", pads, 2 * fit->n_spatial),
                                 HR_INT ("group", fit->groups)),
                       image, weights);
}

/* Exchanges the batch with the channels of each group. */
static guint
exchange (HrExpansion *x, guint image, gint64 groups)
{
  HrShape shape = *hr_expansion_shape (x, image);
  gint64 batch = shape.dims[0], channels = shape.dims[1] / groups;

  if (groups == 1)
    return hr_emit_swap (x, image, 0, 1);
  image = hr_emit_reshape (
      x, image, HR_SHAPE (batch, groups, channels, hr_shape_get_product (&shape, 2, shape.rank)));
  shape.dims[0] = channels;
  shape.dims[1] = groups * batch;
  return hr_emit_reshape (x, hr_emit_swap (x, image, 0, 2), &shape);
}

/* The strided image slides over the dense one, with the batch as their channels. */
static guint
correlate (HrExpansion *x, const Sliding *fit, guint dense, guint strided)
{
  Sliding across = *fit;

  memcpy (across.window.stride, fit->window.dilation, sizeof across.window.stride);
  memcpy (across.window.dilation, fit->window.stride, sizeof across.window.stride);
  dense = exchange (x, dense, fit->groups);
  return hr_emit_swap (x, convolve (x, "Conv", &across, dense, hr_emit_swap (x, strided, 0, 1)), 0,
                       1);
}

static guint
conv_gradient (HrGradient *self, guint input)
{
  gboolean transposed = ((const Sliding *) self->node->params)->transposed;
  guint g = self->gradients[0], image = self->node->inputs[0];
  guint dense = transposed ? g : image, strided = transposed ? image : g;
  Sliding fit =
      fit_window (self, hr_gradient_shape (self, dense), hr_gradient_shape (self, strided));

  if (input == 0)
    return convolve (self->x, transposed ? "Conv" : "ConvTranspose", &fit, g,
                     self->node->inputs[1]);
  return correlate (self->x, &fit, dense, strided);
}

/* The positions are found again, since they would take more room than the input that is kept. */
static guint
max_pool_gradient (HrGradient *self, guint input)
{
  guint image = self->node->inputs[0];

  return hr_emit_scatter_flat (self->x, self->gradients[0], hr_gradient_repeat (self, image, 1),
                               hr_gradient_shape (self, image));
}

/* Ones that give every channel of @channels the sum of its window. */
static guint
emit_box (HrGradient *self, const Sliding *fit, gint64 channels)
{
  HrShape shape = { 2 + fit->n_spatial, { channels, 1 } };

  memcpy (shape.dims + 2, fit->window.size, fit->n_spatial * sizeof (gint64));
  return hr_emit_full (self->x, hr_expansion_dtype (self->x, self->gradients[0]), &shape, 1);
}

/* Adds each value to every position of its window. */
static guint
unpool (HrGradient *self, guint value)
{
  const HrShape *in = hr_gradient_shape (self, self->node->inputs[0]);
  Sliding fit = fit_window (self, in, hr_gradient_shape (self, self->gradients[0]));

  fit.groups = in->dims[1];
  return convolve (self->x, "ConvTranspose", &fit, value, emit_box (self, &fit, fit.groups));
}

/* A window's divisor, whatever it counts, is the sum of ones there over their average. */
static guint
average_pool_gradient (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  HrShape plane = *hr_gradient_shape (self, self->node->inputs[0]);
  Sliding fit = fit_window (self, &plane, hr_gradient_shape (self, self->gradients[0]));
  guint ones, sums;

  plane.dims[0] = plane.dims[1] = 1;
  ones = hr_emit_full (x, hr_expansion_dtype (x, self->gradients[0]), &plane, 1);
  sums = hr_emit (x, "Max", convolve (x, "Conv", &fit, ones, emit_box (self, &fit, 1)),
                  hr_emit_like (x, ones, 1));
  return unpool (self, hr_emit (x, "Mul", self->gradients[0],
                                hr_emit (x, "Div", hr_gradient_repeat (self, ones, 0), sums)));
}

static guint
lp_pool_gradient (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  guint g = self->gradients[0], image = self->node->inputs[0], y = self->node->outputs[0];
  guint exponent = hr_emit_like (x, g, (double) hr_node_get_int (self->node, "p", 2) - 1),
        zero = hr_emit_like (x, g, 0);
  guint scaled = hr_emit (x, "Div", g, hr_emit (x, "Pow", y, exponent));
  guint spread = unpool (self, hr_emit (x, "Where", hr_emit (x, "Greater", y, zero), scaled, zero));

  spread = hr_emit (x, "Mul", spread, hr_emit (x, "Sign", image));
  return hr_emit (x, "Mul", spread, hr_emit (x, "Pow", hr_emit (x, "Abs", image), exponent));
}

#define CONV(op_name)                                                                              \
  .name = (op_name), .op_class = HR_OP_CLASS_CONV, .layout = HR_LAYOUT_CHANNELS_LAST,              \
  .min_inputs = 2, .infer = conv_infer, .axes = conv_axes, .size = sliding_size,                   \
  .flops = conv_flops, .lower = conv_lower,                                                        \
  HR_GRADIENT ("dx0 = own; dx1 = own; dx2 = by_channel(g)", conv_gradient)
#define POOL(op_name, op, lower_rule)                                                              \
  .name = (op_name), .op_class = HR_OP_CLASS_REDUCE, .layout = HR_LAYOUT_CHANNELS_LAST,            \
  .min_inputs = 1, .infer = pool_infer, .axes = pool_axes, .size = sliding_size,                   \
  .flops = pool_flops, .chunking = HR_CHUNKED_BY_SLIDING, .lower = (lower_rule),                   \
  .data = &(const HrReduceOp)                                                                      \
  {                                                                                                \
    op                                                                                             \
  }

const HrOpDef hr_ops_window[] = {
  { CONV ("Conv"), .chunking = HR_CHUNKED_BY_SLIDING,
    HR_EXAMPLES (
        "x: f32[2, 3, 9, 8]; w: weight f32[4, 3, 3, 2]; b: weight f32[4]; e = Exp(x); y = Conv(e, "
        "w, b, strides=[2, 1], dilations=[1, 2], pads=[1, 3, 2, 0])",
        "x: f32[1, 4, 7, 6]; w: weight f32[4, 1, 3, 1]; b: weight f32[4]; e = Exp(x); y = Conv(e, "
        "w, b, group=4, auto_pad='SAME_LOWER')",
        "x: f32[2, 4, 9]; w: weight f32[6, 2, 2]; y = Conv(x, w, group=2, strides=[3])") },
  { .name = "ConvInteger",
    .chunking = HR_CHUNKED_BY_SLIDING,
    .op_class = HR_OP_CLASS_CONV,
    .layout = HR_LAYOUT_CHANNELS_LAST,
    .min_inputs = 2,
    .infer = integer_infer,
    .axes = integer_axes,
    .size = sliding_size,
    .flops = conv_flops,
    .lower = integer_lower,
    HR_EXAMPLES ("x: u8[2, 2, 5, 4]; w: weight u8[3, 2, 3, 3]; z: weight u8[3]; y = "
                 "ConvInteger(x, w, u8(5), z, pads=[1, 1, 1, 1])") },
  { CONV ("ConvTranspose"), .chunking = HR_CHUNKED_BY_SPREADING, .data = &(const gboolean){ TRUE },
    HR_EXAMPLES (
        "x: f32[2, 3, 5, 4]; w: weight f32[3, 2, 4, 2]; b: weight f32[2]; e = Exp(x); y = "
        "ConvTranspose(e, w, b, strides=[2, 3], pads=[1, 0, 1, 0], output_padding=[1, 2])",
        "x: f32[1, 3, 6]; w: weight f32[3, 1, 3]; e = Exp(x); y = ConvTranspose(e, w, group=3, "
        "strides=[2], dilations=[2])") },
  { POOL ("MaxPool", HR_REDUCE_MAX, pool_lower), HR_GRADIENT ("dx0 = own", max_pool_gradient),
    HR_EXAMPLES ("x: f32[2, 3, 9, 8]; e = Neg(x); y = MaxPool(e, kernel_shape=[3, 2], "
                 "strides=[2, 2], pads=[1, 0, 1, 1], ceil_mode=1)",
                 "x: f32[2, 3, 8]; y, i = MaxPool(x, kernel_shape=[2], strides=[2])") },
  { POOL ("AveragePool", HR_REDUCE_MEAN, pool_lower),
    HR_GRADIENT ("dx0 = own", average_pool_gradient),
    HR_EXAMPLES ("x: f32[2, 3, 8, 7]; e = Exp(x); y = AveragePool(e, kernel_shape=[3, 3], "
                 "strides=[2, 1], pads=[1, 2, 1, 1], ceil_mode=1, count_include_pad=1)",
                 "x: f32[1, 2, 9]; e = Exp(x); y = AveragePool(e, kernel_shape=[3], "
                 "dilations=[2], pads=[2, 2])") },
  { POOL ("LpPool", HR_REDUCE_SUM, lp_pool_lower),
    HR_GRADIENT ("dx0 = own", lp_pool_gradient, HR_RULE_WIDE),
    HR_EXAMPLES ("x: f32[2, 3, 9]; e = Exp(x); y = LpPool(e, kernel_shape=[3], "
                 "strides=[2], pads=[1, 1], p=3)") },
  { NULL },
};
