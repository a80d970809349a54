/* Ops whose output's size depends on the data. Until the data is known, they have an upper bound.
 */
#include "engine/base/hr-scalar.h"
#include "engine/ops/hr-families.h"

#include <math.h>

static gboolean
non_zero_infer (HrInfer *infer, GError **error)
{
  const HrShape *in = &hr_infer_input (infer, 0)->shape;
  HrShape shape = { 2, { MAX (in->rank, 1), hr_shape_get_count (in) } };
  g_autoptr (HrArray) mask = NULL;

  hr_infer_assume (infer, 0, HR_I64, &shape, HR_SIZE_AT_MOST);
  mask = hr_infer_dup_value (infer, 0, HR_BOOL, error);
  if (mask == NULL)
    return FALSE;
  shape.dims[1] = 0;
  for (gsize i = 0; i < mask->size; i++)
    shape.dims[1] += ((const guint8 *) mask->data)[i] != 0;
  return hr_infer_set_output (infer, 0, HR_I64, &shape);
}

/* Each element's place in the output, or @spare for one that is zero. */
static HrView
find_places (HrLowering *lowering, gint64 spare)
{
  const HrView *in = &lowering->in[0];
  HrView mask = hr_lowering_take_scratch (lowering, HR_I64, &in->shape);
  HrView places = hr_lowering_take_scratch (lowering, HR_I64, &in->shape);
  HrKernel k = hr_expr_start (&mask);
  HrTerm place, chosen;

  hr_expr_input (&k, in, HR_BOOL);
  hr_lowering_emit (lowering, &k);

  k = (HrKernel){ HR_KERNEL (HR_KERNEL_SCAN, mask, places), .scan = { .exclusive = TRUE } };
  hr_view_reshape (&k.in[0], HR_SHAPE (hr_shape_get_count (&in->shape)));
  hr_view_reshape (&k.out[0], &k.in[0].shape);
  hr_lowering_emit (lowering, &k);

  k = hr_expr_start (&places);
  place = hr_expr_with (&k, HR_MAP_MIN, hr_expr_input (&k, &places, HR_I64), (double) spare);
  chosen = hr_expr_input (&k, in, HR_BOOL);
  hr_expr_select (&k, chosen, place, hr_expr_integer (&k, HR_I64, spare));
  hr_lowering_emit (lowering, &k);
  return places;
}

static void
non_zero_lower (HrLowering *lowering)
{
  const HrShape *shape = &lowering->in[0].shape;
  gint64 count = lowering->out[0].shape.dims[1];
  HrView places = find_places (lowering, count);
  HrView row = hr_lowering_take_scratch (lowering, HR_I64, HR_SHAPE (count + 1));

  for (int axis = 0; axis < MAX (shape->rank, 1); axis++)
    {
      HrView out = lowering->out[0];
      HrView filled = hr_view_part (&row, 0, 0, count);

      hr_lowering_fill (lowering, &row, 0);
      if (axis < shape->rank)
        {
          HrView positions =
              hr_lowering_take_scratch (lowering, HR_I64, HR_SHAPE (shape->dims[axis]));
          HrKernel k = hr_expr_start (&positions);

          hr_expr_index (&k, 0, 0);
          hr_lowering_emit (lowering, &k);
          k = (HrKernel){ HR_KERNEL (HR_KERNEL_SCATTER,
                                     hr_view_along (&positions, axis, shape->rank), row),
                          .index = { { count + 1 }, { 1 } } };
          k.in[k.n_inputs++] = places;
          k.out[0].shape.rank = 0;
          hr_view_broadcast (&k.out[0], shape);
          hr_view_broadcast (&k.in[0], shape);
          hr_lowering_emit (lowering, &k);
        }
      hr_view_select (&out, 0, axis);
      hr_lowering_copy (lowering, &filled, &out);
    }
}

static gboolean
compress_expand (HrExpansion *x, GError **error)
{
  guint input = hr_expansion_input (x, 0);
  guint condition = hr_expansion_input (x, 1);
  const HrSize *length = hr_expansion_size (x, condition, 0);
  HrExtents shape;
  int axis;

  if (hr_node_find_attr (x->node, "axis", HR_ATTR_INT) == NULL)
    input = hr_emit_reshape_to (x, input, HR_EXTENTS (hr_expansion_number (x, -1)));
  shape = hr_expansion_extents (x, input);
  if (!hr_resolve_axis (hr_node_get_int (x->node, "axis", 0), shape.rank, &axis, error))
    return FALSE;
  shape.dims[axis] = hr_size_min (shape.dims[axis], length);
  x->bound = (HrInferred){ hr_expansion_dtype (x, input), { shape.rank } };
  for (int i = 0; i < shape.rank; i++)
    x->bound.shape.dims[i] = shape.dims[i]->value;
  hr_expansion_name_steps (x, HR_SERIES_EXTRA, TRUE);
  if (shape.dims[axis] != length)
    condition = hr_emit_slice_at (x, condition, 0, hr_expansion_number (x, 0), shape.dims[axis]);
  hr_expansion_name_as_usual (x);
  return hr_expansion_set_output (
      x, 0,
      hr_emit_on_axis (x, "Gather", axis, input,
                       hr_emit_select (x, hr_emit (x, "NonZero", condition), 0, 0)));
}

/* The slices of a tensor along an axis: it is outer × count × inner elements. */
typedef struct
{
  const HrArray *array;
  gint64 outer, count, inner;
} Slices;

static int
compare_slices (gconstpointer first, gconstpointer second, gpointer user_data)
{
  const Slices *slices = user_data;
  const HrArray *array = slices->array;

  for (gint64 i = 0; i < slices->outer * slices->inner; i++)
    {
      gint64 base = i / slices->inner * slices->count * slices->inner + i % slices->inner;
      gint64 at[] = { base + *(const gint64 *) first * slices->inner,
                      base + *(const gint64 *) second * slices->inner };
      double a = hr_scalar_get_real (array->dtype, array->data, at[0]);
      double b = hr_scalar_get_real (array->dtype, array->data, at[1]);
      int order = isnan (a) || isnan (b) ? !!isnan (a) - !!isnan (b) : (a > b) - (a < b);

      if (order == 0 && !hr_dtype_is_float (array->dtype))
        {
          /* Large integers differ where their nearest doubles do not. */
          gint64 m = hr_scalar_get_int (array->dtype, array->data, at[0]);
          gint64 n = hr_scalar_get_int (array->dtype, array->data, at[1]);

          order = (m > n) - (m < n);
        }
      if (order != 0)
        return order;
    }
  return 0;
}

/* Numbers each slice by its group of equal ones, and lists each group's first. */
static gint64
group_slices (const Slices *slices, gboolean sorted, gint64 *groups, gint64 *firsts)
{
  g_autofree gint64 *order = g_new (gint64, slices->count + 1);
  gint64 count = 0;

  for (gint64 i = 0; i < slices->count; i++)
    order[i] = i;
  g_qsort_with_data (order, (int) slices->count, sizeof (gint64), compare_slices,
                     (gpointer) slices);
  for (gint64 i = 0; i < slices->count; i++)
    {
      if (i == 0 || compare_slices (&order[i - 1], &order[i], (gpointer) slices) != 0)
        firsts[count++] = order[i];
      groups[order[i]] = sorted ? count - 1 : firsts[count - 1];
    }
  for (gint64 i = 0, next = 0; !sorted && i < slices->count; i++)
    if (groups[i] == i)
      firsts[groups[i] = next++] = i;
    else
      groups[i] = groups[groups[i]];
  return count;
}

/* Every output is worked out here, from the value that decides their size. */
static gboolean
unique_infer (HrInfer *infer, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, 0);
  gboolean flat = hr_node_find_attr (infer->node, "axis", HR_ATTR_INT) == NULL;
  HrShape shape = flat ? *HR_SHAPE (hr_shape_get_count (&input->shape)) : input->shape;
  g_autoptr (HrArray) value = NULL;
  g_autofree gint64 *groups = NULL;
  g_autofree gint64 *firsts = NULL;
  gint64 *counts;
  Slices slices;
  gsize run;
  guint8 *out;
  int axis;

  if (!hr_resolve_axis (hr_node_get_int (infer->node, "axis", 0), shape.rank, &axis, error))
    return FALSE;
  if (hr_dtype_get_bits (input->dtype) < 8 || shape.dims[axis] > G_MAXINT / 8)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("“%s” cannot be of type %s"), input->name,
                    hr_dtype_get_name (input->dtype));
  for (guint i = 0; i < 4; i++)
    hr_infer_assume (infer, i, i == 0 ? input->dtype : HR_I64,
                     i == 0 ? &shape : HR_SHAPE (shape.dims[axis]), HR_SIZE_AT_MOST);
  value = hr_infer_dup_value (infer, 0, input->dtype, error);
  if (value == NULL)
    return FALSE;
  slices = (Slices){ value, hr_shape_get_product (&shape, 0, axis), shape.dims[axis],
                     hr_shape_get_product (&shape, axis + 1, shape.rank) };
  if (value->size == 0)
    slices.count = 0;
  groups = g_new0 (gint64, slices.count + 1);
  firsts = g_new0 (gint64, slices.count + 1);
  shape.dims[axis] =
      group_slices (&slices, hr_node_get_int (infer->node, "sorted", 1) != 0, groups, firsts);
  if ((out = hr_infer_set_constant (infer, 0, input->dtype, &shape, NULL, error)) == NULL ||
      hr_infer_set_constant (infer, 1, HR_I64, HR_SHAPE (shape.dims[axis]), firsts, error) ==
          NULL ||
      hr_infer_set_constant (infer, 2, HR_I64, HR_SHAPE (slices.count), groups, error) == NULL ||
      (counts = hr_infer_set_constant (infer, 3, HR_I64, HR_SHAPE (shape.dims[axis]), NULL,
                                       error)) == NULL)
    return FALSE;
  run = hr_dtype_get_bytes (input->dtype, slices.inner);
  for (gint64 i = 0; i < slices.outer * shape.dims[axis]; i++)
    memcpy (out + i * run,
            (const guint8 *) value->data +
                (i / shape.dims[axis] * slices.count + firsts[i % shape.dims[axis]]) * run,
            run);
  for (gint64 i = 0; i < slices.count; i++)
    counts[groups[i]]++;
  hr_infer_skip_input (infer, 0);
  return TRUE;
}

typedef struct
{
  gint64 most;
  double overlap, least_score;
  gboolean centred;
} Suppression;

static gboolean
overlaps (const Suppression *self, const float *a, const float *b)
{
  float shared = 1;
  float areas[] = { 1, 1 };

  for (int axis = 0; axis < 2; axis++)
    {
      float low[2], high[2];

      for (int i = 0; i < 2; i++)
        {
          const float *box = i == 0 ? a : b;

          low[i] = self->centred ? box[axis] - box[axis + 2] / 2 : MIN (box[axis], box[axis + 2]);
          high[i] = self->centred ? box[axis] + box[axis + 2] / 2 : MAX (box[axis], box[axis + 2]);
          areas[i] *= high[i] - low[i];
        }
      shared *= MAX (MIN (high[0], high[1]) - MAX (low[0], low[1]), 0);
    }
  return shared > 0 && shared / (areas[0] + areas[1] - shared) > (float) self->overlap;
}

static int
compare_scores (gconstpointer a, gconstpointer b, gpointer user_data)
{
  const float *scores = user_data;

  return (scores[*(const gint64 *) a] < scores[*(const gint64 *) b]) -
         (scores[*(const gint64 *) a] > scores[*(const gint64 *) b]);
}

/* The boxes of one class that stay, best first. */
static GArray *
suppress (const Suppression *self, const float *boxes, const float *scores, gint64 count)
{
  GArray *order = g_array_new (FALSE, FALSE, sizeof (gint64));
  guint kept = 0;

  for (gint64 i = 0; i < count; i++)
    if (scores[i] > self->least_score)
      g_array_append_val (order, i);
  g_array_sort_with_data (order, compare_scores, (gpointer) scores);
  for (guint i = 0; i < order->len && kept < self->most; i++)
    {
      gint64 box = g_array_index (order, gint64, i);
      guint k = 0;

      while (k < kept &&
             !overlaps (self, boxes + 4 * box, boxes + 4 * g_array_index (order, gint64, k)))
        k++;
      if (k == kept)
        g_array_index (order, gint64, kept++) = box;
    }
  return g_array_set_size (order, kept);
}

static gboolean
suppression_infer (HrInfer *infer, GError **error)
{
  const HrShape *shape = &hr_infer_input (infer, 1)->shape;
  const gint64 *dims = shape->dims; /* batches, classes and boxes */
  Suppression self = { 0, 0, -INFINITY, hr_node_get_int (infer->node, "center_point_box", 0) != 0 };
  g_autoptr (GArray) rows = g_array_new (FALSE, FALSE, 3 * sizeof (gint64));
  g_autoptr (HrArray) boxes = NULL;
  g_autoptr (HrArray) scores = NULL;

  if (shape->rank != 3 ||
      !hr_shape_equal (&hr_infer_input (infer, 0)->shape, HR_SHAPE (dims[0], dims[2], 4)))
    return hr_fail (error, HR_ERROR_INVALID, _ ("the scores do not match the boxes"));
  hr_infer_assume (infer, 0, HR_I64, HR_SHAPE (hr_shape_get_count (shape), 3), HR_SIZE_AT_MOST);
  if (!hr_infer_get_int (infer, 2, NULL, &self.most, error) ||
      !hr_infer_get_real (infer, 3, NULL, &self.overlap, error) ||
      !hr_infer_get_real (infer, 4, NULL, &self.least_score, error))
    return FALSE;
  hr_infer_assume (infer, 0, HR_I64,
                   HR_SHAPE (dims[0] * dims[1] * CLAMP (self.most, 0, dims[2]), 3),
                   HR_SIZE_AT_MOST);
  /* Both are asked for, so that one run gives them. */
  boxes = hr_infer_dup_value (infer, 0, HR_F32, error);
  scores = hr_infer_dup_value (infer, 1, HR_F32, boxes != NULL ? error : NULL);
  if (boxes == NULL || scores == NULL)
    return FALSE;
  for (gint64 i = 0; dims[2] > 0 && i < dims[0] * dims[1]; i++)
    {
      g_autoptr (GArray) kept =
          suppress (&self, (const float *) boxes->data + i / dims[1] * dims[2] * 4,
                    (const float *) scores->data + i * dims[2], dims[2]);

      for (guint k = 0; k < kept->len; k++)
        g_array_append_vals (
            rows, HR_ARRAY (gint64, i / dims[1], i % dims[1], g_array_index (kept, gint64, k)), 1);
    }
  hr_infer_skip_input (infer, 0);
  hr_infer_skip_input (infer, 1);
  return hr_infer_set_constant (infer, 0, HR_I64, HR_SHAPE (rows->len, 3), rows->data, error) !=
         NULL;
}

const HrOpDef hr_ops_select[] = {
  { .name = "NonZero", .min_inputs = 1, .infer = non_zero_infer, .lower = non_zero_lower },
  { HR_COMPOSITE ("Compress", 2, compress_expand) },
  { .name = "Unique", .min_inputs = 1, .infer = unique_infer },
  { .name = "NonMaxSuppression", .min_inputs = 2, .infer = suppression_infer },
  { NULL },
};
