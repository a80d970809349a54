/* The gradients of convolutions and pools. */
#include "engine/ops/hr-families.h"

/* A window that takes an image of shape @dense to exactly one of shape @strided. */
typedef struct
{
  int count;
  HrKernelWindow window;
  gint64 pads[2 * HR_MAX_SPATIAL];
  gint64 groups;
} Slide;

static Slide
get_slide (const HrGradient *self, const HrShape *dense, const HrShape *strided)
{
  Slide slide = { dense->rank - 2, *hr_node_get_window (self->node),
                  .groups = hr_node_get_int (self->node, "group", 1) };
  const HrKernelWindow *window = &slide.window;

  for (int i = 0; i < slide.count; i++)
    {
      slide.pads[i] = window->pad[i];
      slide.pads[slide.count + i] = (strided->dims[2 + i] - 1) * window->stride[i] +
                                    (window->size[i] - 1) * window->dilation[i] + 1 -
                                    dense->dims[2 + i] - window->pad[i];
    }
  return slide;
}

static guint
convolve (HrExpansion *x, const char *op, const Slide *slide, guint image, guint weights)
{
  return hr_emit_with (x, op,
                       HR_ATTRS (HR_INTS_N ("strides", slide->window.stride, slide->count),
                                 HR_INTS_N ("dilations", slide->window.dilation, slide->count),
                                 HR_INTS_N ("pads", slide->pads, 2 * slide->count),
                                 HR_INT ("group", slide->groups)),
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
correlate (HrExpansion *x, const Slide *slide, guint dense, guint strided)
{
  Slide across = *slide;

  memcpy (across.window.stride, slide->window.dilation, sizeof across.window.stride);
  memcpy (across.window.dilation, slide->window.stride, sizeof across.window.stride);
  dense = exchange (x, dense, slide->groups);
  return hr_emit_swap (x, convolve (x, "Conv", &across, dense, hr_emit_swap (x, strided, 0, 1)), 0,
                       1);
}

static guint
convolution (HrGradient *self, guint input, gboolean transposed)
{
  guint g = self->gradients[0], image = self->node->inputs[0];
  guint dense = transposed ? g : image, strided = transposed ? image : g;
  Slide slide =
      get_slide (self, hr_gradient_shape (self, dense), hr_gradient_shape (self, strided));

  if (input == 0)
    return convolve (self->x, transposed ? "Conv" : "ConvTranspose", &slide, g,
                     self->node->inputs[1]);
  return correlate (self->x, &slide, dense, strided);
}

guint
hr_gradient_conv (HrGradient *self, guint input)
{
  return convolution (self, input, FALSE);
}

guint
hr_gradient_conv_transpose (HrGradient *self, guint input)
{
  return convolution (self, input, TRUE);
}

/* The positions are found again, since they would take more room than the input that is kept. */
guint
hr_gradient_max_pool (HrGradient *self, guint input)
{
  guint image = self->node->inputs[0];

  return hr_emit_scatter_flat (self->x, self->gradients[0], hr_gradient_repeat (self, image, 1),
                               hr_gradient_shape (self, image));
}

/* Ones that give every channel of @channels the sum of its window. */
static guint
emit_box (HrGradient *self, const Slide *slide, gint64 channels)
{
  HrShape shape = { 2 + slide->count, { channels, 1 } };

  memcpy (shape.dims + 2, slide->window.size, slide->count * sizeof (gint64));
  return hr_emit_filled (self->x, hr_expansion_dtype (self->x, self->gradients[0]), &shape, 1);
}

/* Adds each value to every position of its window. */
static guint
unpool (HrGradient *self, guint value)
{
  const HrShape *in = hr_gradient_shape (self, self->node->inputs[0]);
  Slide slide = get_slide (self, in, hr_gradient_shape (self, self->gradients[0]));

  slide.groups = in->dims[1];
  return convolve (self->x, "ConvTranspose", &slide, value, emit_box (self, &slide, slide.groups));
}

/* A window's divisor, whatever it counts, is the sum of ones there over their average. */
guint
hr_gradient_average_pool (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  HrShape plane = *hr_gradient_shape (self, self->node->inputs[0]);
  Slide slide = get_slide (self, &plane, hr_gradient_shape (self, self->gradients[0]));
  guint ones, sums;

  plane.dims[0] = plane.dims[1] = 1;
  ones = hr_emit_filled (x, hr_expansion_dtype (x, self->gradients[0]), &plane, 1);
  sums = hr_emit (x, "Max", convolve (x, "Conv", &slide, ones, emit_box (self, &slide, 1)),
                  hr_emit_like (x, ones, 1));
  return unpool (self, hr_emit (x, "Mul", self->gradients[0],
                                hr_emit (x, "Div", hr_gradient_repeat (self, ones, 0), sums)));
}

guint
hr_gradient_lp_pool (HrGradient *self, guint input)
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
