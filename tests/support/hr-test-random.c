#include "tests/support/hr-test-random.h"

#include "engine/chunk/hr-trace.h"
#include "tests/support/hr-test-graph.h"

#define MAX_ELEMENTS 3000

typedef struct
{
  GRand *rand;
  GString *text;
  GPtrArray *names; /* of the float tensors that ops may read */
  HrGraph *graph;   /* of the text so far */
  guint n_names;
  const char *x; /* the tensor that the next op reads, */
  HrShape shape; /* and its shape */
} Maker;

static int
pick (Maker *self, gint64 low, gint64 high)
{
  return g_rand_int_range (self->rand, (int) low, (int) high + 1);
}

static const char *
pick_word (Maker *self, const char *const *words)
{
  return words[pick (self, 0, g_strv_length ((char **) words) - 1)];
}

#define PICK(self, ...) pick_word (self, (const char *const[]){ __VA_ARGS__, NULL })

static const char *
new_name (Maker *self)
{
  g_autofree char *name = g_strdup_printf ("t%u", self->n_names++);

  return g_intern_string (name);
}

static const char *
list (const gint64 *values, int count)
{
  g_autoptr (GString) text = g_string_new ("[");

  for (int i = 0; i < count; i++)
    g_string_append_printf (text, "%s%" G_GINT64_FORMAT, i > 0 ? ", " : "", values[i]);
  return g_intern_string (g_string_append_c (text, ']')->str);
}

static const char *add (Maker *self, const char *format, ...) G_GNUC_PRINTF (2, 3);

static const char *
add (Maker *self, const char *format, ...)
{
  const char *name = new_name (self);
  va_list args;

  g_string_append_printf (self->text, "%s = ", name);
  va_start (args, format);
  g_string_append_vprintf (self->text, format, args);
  va_end (args);
  g_string_append (self->text, "; ");
  return name;
}

static const char *
declare (Maker *self, const char *kind, const gint64 *dims, int rank)
{
  const char *name = new_name (self);

  g_string_append_printf (self->text, "%s: %s%s; ", name, kind, list (dims, rank));
  return name;
}

/* An earlier tensor of the same shape, which may be x itself. */
static const char *
pick_twin (Maker *self)
{
  const char *twin = self->x;

  for (guint i = 0; i < self->names->len; i++)
    if (hr_shape_equal (&hr_graph_find_tensor (self->graph, self->names->pdata[i])->shape,
                        &self->shape) &&
        g_rand_boolean (self->rand))
      twin = self->names->pdata[i];
  return twin;
}

static int
pick_axis (Maker *self)
{
  return pick (self, 0, self->shape.rank - 1);
}

static const char *
add_unary (Maker *self)
{
  return add (self, "%s(%s)", PICK (self, "Relu", "Tanh", "Sigmoid", "Neg", "Identity"), self->x);
}

static const char *
add_binary (Maker *self)
{
  const char *op = PICK (self, "Add", "Mul", "Sub", "Max");

  return add (self, "%s(%s, %s)", op, self->x, pick_twin (self));
}

static const char *
add_broadcast (Maker *self)
{
  HrShape shape = self->shape;
  int skipped = pick_axis (self);

  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = g_rand_boolean (self->rand) ? 1 : shape.dims[axis];
  return add (
      self, "Add(%s, %s)",
      declare (self, PICK (self, "f32", "weight f32"), shape.dims + skipped, shape.rank - skipped),
      self->x);
}

static const char *
add_transposed (Maker *self, const char *x, int a, int b)
{
  gint64 perm[HR_MAX_RANK];

  for (int axis = 0; axis < self->shape.rank; axis++)
    perm[axis] = axis == a ? b : axis == b ? a : axis;
  return add (self, "Transpose(%s, perm=%s)", x, list (perm, self->shape.rank));
}

static const char *
add_transpose (Maker *self)
{
  int a = pick_axis (self);

  return add_transposed (self, self->x, a, pick_axis (self));
}

/* Merges two axes, or parts one. */
static const char *
add_reshape (Maker *self)
{
  HrShape shape = self->shape;
  int axis = pick_axis (self);
  gint64 factor = shape.dims[axis] % 2 == 0 ? 2 : shape.dims[axis] % 3 == 0 ? 3 : 1;

  if (axis + 1 < shape.rank && shape.rank > 2 &&
      (factor == 1 || shape.rank > 4 || g_rand_boolean (self->rand)))
    {
      shape.dims[axis + 1] *= shape.dims[axis];
      memmove (shape.dims + axis, shape.dims + axis + 1, (--shape.rank - axis) * sizeof (gint64));
    }
  else if (shape.rank < 5)
    {
      memmove (shape.dims + axis + 1, shape.dims + axis, (shape.rank++ - axis) * sizeof (gint64));
      shape.dims[axis] = factor;
      shape.dims[axis + 1] /= factor;
    }
  return add (self, "Reshape(%s, %s)", self->x, list (shape.dims, shape.rank));
}

static const char *
add_linear (Maker *self)
{
  gint64 inner = self->shape.dims[self->shape.rank - 1];
  gint64 dims[] = { inner,
                    g_rand_boolean (self->rand) ? inner : pick (self, 2, 3 * MIN (inner, 4)) };
  const char *weight = declare (self, "weight f32", dims, 2);

  if (self->shape.rank == 2)
    return add (self, "Gemm(%s, %s, %s, alpha=0.5)", self->x, weight,
                declare (self, "weight f32", dims + 1, 1));
  return add (self, "MatMul(%s, %s)", self->x, weight);
}

/* x against itself, half the time through a softmax, which may be masked to −∞ by positions. */
static const char *
add_attention (Maker *self)
{
  int rank = self->shape.rank;
  const char *scores = add (self, "MatMul(%s, %s)", self->x,
                            add_transposed (self, pick_twin (self), rank - 1, rank - 2));

  if (g_rand_boolean (self->rand))
    {
      const char *columns = add (self, "Range(0, %d, 1)", (int) self->shape.dims[rank - 2]);
      const char *allowed = add (self, "%s(%s, %s)", PICK (self, "LessOrEqual", "GreaterOrEqual"),
                                 columns, add (self, "Unsqueeze(%s, [1])", columns));

      scores = add (self, "Where(%s, %s, %s)", allowed, scores, add (self, "Log(0.0)"));
      scores = add (self, "Softmax(%s, axis=-1)", scores);
    }
  return add (self, "MatMul(%s, %s)", scores, pick_twin (self));
}

static const char *
add_normalise (Maker *self)
{
  if (g_rand_boolean (self->rand))
    return add (self, "Softmax(%s, axis=%d)", self->x, pick_axis (self));
  return add (self, "LayerNormalization(%s, %s, epsilon=0.1)", self->x,
              declare (self, "weight f32", self->shape.dims + self->shape.rank - 1, 1));
}

static const char *
add_reduce (Maker *self)
{
  const char *op = PICK (self, "ReduceSum", "ReduceMean", "ReduceMax");
  const char *reduced = add (self, "%s(%s, [%d])", op, self->x, pick_axis (self));

  return g_rand_boolean (self->rand) ? reduced : add (self, "Sub(%s, %s)", self->x, reduced);
}

static const char *
add_slice (Maker *self)
{
  int axis = pick_axis (self), start = pick (self, 0, self->shape.dims[axis] / 3);

  return add (self, "Slice(%s, [%d], [1000], [%d], [%d])", self->x, start, axis, pick (self, 1, 2));
}

static const char *
add_concat (Maker *self)
{
  const char *twin = pick_twin (self);

  return add (self, "Concat(%s, %s, axis=%d)", twin, self->x, pick_axis (self));
}

static const char *
add_split (Maker *self)
{
  int axis = pick_axis (self);
  const char *a = new_name (self), *b = new_name (self);

  if (self->shape.dims[axis] % 2 != 0)
    return add (self, "CumSum(%s, %d)", self->x, axis);
  g_string_append_printf (self->text, "%s, %s = Split(%s, axis=%d, num_outputs=2); ", a, b, self->x,
                          axis);
  return add (self, "Mul(%s, %s)", a, add (self, "Tanh(%s)", b));
}

/* A convolution, a pool or a resize over whatever lies past the first two axes. */
static const char *
add_window (Maker *self)
{
  int spatial = self->shape.rank - 2, choice = pick (self, 0, 4);
  gint64 dims[HR_MAX_RANK] = { self->shape.dims[1], self->shape.dims[1] }, sizes[HR_MAX_RANK],
         strides[3], dilations[3], pads[6];

  if (spatial == 0)
    return add_linear (self);
  memcpy (sizes, self->shape.dims, sizeof sizes);
  for (int i = 0; i < spatial; i++)
    {
      dims[2 + i] = pick (self, 1, MIN (self->shape.dims[2 + i], 3));
      strides[i] = choice == 0 ? 1 : pick (self, 1, 2);
      dilations[i] = choice == 1 && self->shape.dims[2 + i] > 4 ? pick (self, 1, 2) : 1;
      pads[i] = pick (self, 0, dims[2 + i] - 1);
      pads[spatial + i] = choice == 0 ? dims[2 + i] - 1 - pads[i] : pick (self, 0, dims[2 + i] - 1);
      sizes[2 + i] = pick (self, 2, sizes[2 + i] * 2);
    }
  if (choice == 4)
    {
      const char *mode = PICK (self, "nearest", "linear", "cubic");

      return add (self, "Resize(%s, _, _, %s, mode='%s', coordinate_transformation_mode='%s')",
                  self->x, list (sizes, self->shape.rank), mode,
                  PICK (self, "half_pixel", "asymmetric", "align_corners"));
    }
  if (choice == 3)
    return add (self, "MaxPool(%s, kernel_shape=%s, strides=%s, pads=%s)", self->x,
                list (dims + 2, spatial), list (strides, spatial), list (pads, 2 * spatial));
  return add (self, "Conv(%s, %s, strides=%s, dilations=%s, pads=%s)", self->x,
              declare (self, "weight f32", dims, self->shape.rank), list (strides, spatial),
              list (dilations, spatial), list (pads, 2 * spatial));
}

char *
hr_test_random_graph (guint32 seed, guint n_ops, int scale)
{
  static const char *(*const makers[]) (Maker *) = {
    add_unary,   add_binary, add_binary, add_broadcast, add_transpose, add_reshape,
    add_reshape, add_linear, add_linear, add_attention, add_normalise, add_reduce,
    add_slice,   add_concat, add_split,  add_window,    add_window,    add_window,
  };
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  g_autoptr (GPtrArray) names = g_ptr_array_new ();
  Maker self = { rand, g_string_new (NULL), names };
  guint n_nodes = 0;

  self.shape.rank = pick (&self, 2, 4);
  for (int axis = 0; axis < self.shape.rank; axis++)
    self.shape.dims[axis] =
        (gint64) pick (&self, 2, axis < 2 ? 4 : 7) * (axis + 2 >= self.shape.rank ? scale : 1);
  g_ptr_array_add (
      names,
      (gpointer) add (&self, "Tanh(%s)", declare (&self, "f32", self.shape.dims, self.shape.rank)));

  while (n_nodes < n_ops)
    {
      g_autoptr (HrGraph) graph = self.graph = hr_test_graph (self.text->str);
      int back = pick (&self, 0, 3) == 0 ? pick (&self, 0, names->len - 1) : 0;

      n_nodes = hr_graph_get_n_nodes (graph) + 1;
      self.x = names->pdata[names->len - 1 - back];
      self.shape = hr_graph_find_tensor (graph, self.x)->shape;
      g_ptr_array_add (
          names,
          (gpointer) (hr_shape_get_count (&self.shape) > (gint64) MAX_ELEMENTS * scale * scale
                          ? add_slice
                          : makers[pick (&self, 0, G_N_ELEMENTS (makers) - 1)]) (&self));
    }
  return g_string_free (g_string_truncate (self.text, self.text->len - 2), FALSE);
}

GArray *
hr_test_list_regions (const HrGraph *graph)
{
  GArray *regions = g_array_new (FALSE, FALSE, sizeof (HrRegion));

  for (guint last = 0; last < hr_graph_get_n_nodes (graph); last++)
    for (guint first = 0; first <= last; first++)
      {
        const HrNode *from = hr_graph_get_node (graph, first),
                     *to = hr_graph_get_node (graph, last);
        HrSeed seed;

        if (from->role != HR_NODE_DATA || to->role != HR_NODE_DATA || from->outputs[0] == HR_NONE ||
            to->outputs[0] == HR_NONE)
          continue;
        for (gboolean accumulate = FALSE; accumulate <= TRUE; accumulate++)
          for (int axis = 0; hr_seed_init (&seed, graph, to, 0, axis, accumulate); axis++)
            {
              HrRegion region = { (char *) hr_graph_get_tensor (graph, from->outputs[0])->name,
                                  (char *) hr_graph_get_tensor (graph, to->outputs[0])->name, axis,
                                  1, accumulate };

              if (seed.cut.extent > 1)
                g_array_append_val (regions, region);
            }
      }
  return regions;
}

gint64
hr_test_get_extent (const HrGraph *graph, const HrRegion *region)
{
  const HrTensor *to = hr_graph_find_tensor (graph, region->to);

  return (region->accumulate
              ? hr_graph_get_tensor (graph, hr_graph_get_node (graph, to->producer)->inputs[0])
              : to)
      ->shape.dims[region->axis];
}
