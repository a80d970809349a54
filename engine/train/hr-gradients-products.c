/* The gradients of products, convolutions, pools and resizing. */
#include "engine/train/hr-gradient.h"

#include "engine/ops/hr-binder.h"
#include "engine/ops/hr-families.h"
#include "engine/ops/hr-rule-builder.h"

static guint
swap_last (HrExpansion *x, guint value)
{
  int rank = hr_expansion_shape (x, value)->rank;

  return hr_emit_swap (x, value, rank - 2, rank - 1);
}

static guint
as_rows (HrExpansion *x, guint value)
{
  const HrShape *shape = hr_expansion_shape (x, value);

  return hr_emit_reshape (
      x, value,
      HR_SHAPE (hr_shape_get_product (shape, 0, shape->rank - 1), hr_expansion_dim (x, value, -1)));
}

static guint
matmul (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  guint g = self->gradients[0], other = self->node->inputs[!input], result;
  gboolean is_row = hr_gradient_shape (self, self->node->inputs[0])->rank == 1;
  int b_rank = hr_gradient_shape (self, self->node->inputs[1])->rank;

  if (b_rank == 1)
    g = hr_emit_unsqueeze (x, g, -1);
  if (is_row)
    g = hr_emit_unsqueeze (x, g, -2);
  if (input == 0)
    return hr_emit (x, "MatMul", g,
                    b_rank == 1 ? hr_emit_unsqueeze (x, other, 0) : swap_last (x, other));
  if (b_rank > 2)
    return hr_emit (x, "MatMul", is_row ? hr_emit_unsqueeze (x, other, 1) : swap_last (x, other),
                    g);
  /* One product over every row, and not one for each of a batch. */
  other = as_rows (x, other);
  result = hr_emit_with (x, "Gemm", HR_ATTRS (HR_INT ("transA", 1)), other, as_rows (x, g));
  return hr_emit_reshape (x, result, hr_gradient_shape (self, self->node->inputs[1]));
}

static guint
gemm (HrGradient *self, guint input)
{
  const HrNode *node = self->node;
  gboolean turned[] = { hr_node_get_int (node, "transA", 0) != 0,
                        hr_node_get_int (node, "transB", 0) != 0 };
  double beta = hr_node_get_float (node, "beta", 1);
  guint g = self->gradients[0], other;
  gboolean g_first;

  if (input == 2)
    {
      g = hr_emit_fit (self->x, g, hr_gradient_shape (self, node->inputs[2]));
      return beta == 1 ? g : hr_emit (self->x, "Mul", g, hr_emit_like (self->x, g, beta));
    }
  other = node->inputs[!input];
  g_first = turned[input] == (gboolean) input;
  return hr_emit_with (
      self->x, "Gemm",
      HR_ATTRS (HR_FLOAT ("alpha", hr_node_get_float (node, "alpha", 1)),
                HR_INT (g_first ? "transA" : "transB", turned[input]),
                HR_INT (g_first ? "transB" : "transA", turned[!input] == turned[input])),
      g_first ? g : other, g_first ? other : g);
}

/* Names each axis by its factor. An axis with none has size 1, and is dropped. */
static guint
label (HrGradient *self, guint value, const HrOperandAxes *axes, GString *text)
{
  const HrShape *shape = hr_gradient_shape (self, value);
  HrShape kept = { 0 };

  for (int axis = 0; axis < shape->rank; axis++)
    if (axes->factors[axis] != HR_NO_FACTOR)
      {
        kept.dims[kept.rank++] = shape->dims[axis];
        g_string_append_c (text, (char) ('a' + axes->factors[axis]));
      }
  return hr_emit_reshape (self->x, value, &kept);
}

static guint
einsum (HrGradient *self, guint input)
{
  const HrNode *node = self->node;
  const HrAxisRule *rule =
      node->rule != NULL ? node->rule : hr_rule_build (self->x->graph, node, self->x->binder->pool);
  g_autoptr (GString) equation = g_string_new (NULL);
  g_autoptr (GString) result = g_string_new ("->");
  HrShape shape = *hr_gradient_shape (self, node->inputs[input]);
  guint operands[2] = { label (self, self->gradients[0], &rule->outputs[0], equation) };
  guint32 seen = 0;

  if (node->n_inputs == 2)
    operands[1] = label (self, node->inputs[!input], &rule->inputs[!input],
                         g_string_append_c (equation, ','));
  for (int axis = 0; axis < shape.rank; axis++)
    {
      int factor = (int) rule->inputs[input].factors[axis];

      if (factor == HR_NO_FACTOR ? shape.dims[axis] != 1 : seen >> factor & 1)
        return hr_gradient_refuse (self); /* a diagonal */
      seen |= factor != HR_NO_FACTOR ? 1U << factor : 0;
      /* Along an axis that this operand alone has, the gradient is constant. */
      if (factor != HR_NO_FACTOR && strchr (equation->str, 'a' + factor) != NULL)
        g_string_append_c (result, (char) ('a' + factor));
      else
        shape.dims[axis] = 1;
    }
  g_string_append (equation, result->str);
  return hr_emit_reshape (self->x,
                          hr_expansion_add (self->x, "Einsum",
                                            HR_ATTRS (HR_TEXT ("equation", equation->str)),
                                            operands, node->n_inputs, NULL, 1),
                          &shape);
}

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

static guint
conv (HrGradient *self, guint input)
{
  return convolution (self, input, FALSE);
}

static guint
conv_transpose (HrGradient *self, guint input)
{
  return convolution (self, input, TRUE);
}

/* The positions are found again, since they would take more room than the input that is kept. */
static guint
max_pool (HrGradient *self, guint input)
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
static guint
average_pool (HrGradient *self, guint input)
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

static guint
lp_pool (HrGradient *self, guint input)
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

/* Resizing is linear along each axis, so its matrix there is what it makes of the identity. */
static guint
resize (HrGradient *self, guint input)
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

      if (!hr_node_resizes (self->node, axis))
        continue;
      range = hr_emit_range (x, in->dims[axis]);
      identity = hr_emit_cast (x, hr_emit (x, "Equal", hr_emit_unsqueeze (x, range, 1), range),
                               hr_expansion_dtype (x, g));
      matrix = hr_emit_resized_rows (x, self->node, axis, identity);
      g = hr_emit_swap (x, hr_emit (x, "MatMul", hr_emit_swap (x, g, axis, in->rank - 1), matrix),
                        axis, in->rank - 1);
    }
  return g;
}

const HrGradientRule hr_gradients_products[] = {
  { "MatMul", "dxi = own", matmul },
  { "Gemm", "dxi = own", gemm },
  { "Einsum", "dxi = own", einsum },
  { "Conv", "dx0 = own; dx1 = own; dx2 = by_channel(g)", conv },
  { "ConvTranspose", "dx0 = own; dx1 = own; dx2 = by_channel(g)", conv_transpose },
  { "MaxPool", "dx0 = own", max_pool },
  { "AveragePool", "dx0 = own", average_pool },
  { "LpPool", "dx0 = own", lp_pool, HR_RULE_WIDE },
  { "Resize", "dx0 = own", resize },
  { "Upsample", "dx0 = own", resize },
  { NULL },
};
