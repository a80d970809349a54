#include "engine/ops/hr-composite.h"

gboolean
hr_composite_is_single (const HrExpansion *self, guint value)
{
  const HrSize *count = hr_expansion_count (self, value);

  return count->value == 1 && hr_expansion_fix (self, count);
}

gboolean
hr_composite_get_count (const HrExpansion *self, const char *name, gint64 fallback, gint64 *count,
                        GError **error)
{
  *count = hr_node_get_int (self->node, name, fallback);
  if (*count >= 1 && *count <= HR_MAX_COUNT)
    return TRUE;
  *count = 1;
  return hr_fail (error, HR_ERROR_INVALID, _ ("the attribute “%s” must be a number from 1 to %d"),
                  name, (int) HR_MAX_COUNT);
}

gboolean
hr_composite_check_rank (const HrExpansion *self, guint index, int least, int most, GError **error)
{
  guint value = hr_expansion_input (self, index);
  int rank = hr_expansion_rank (self, value);

  if (value == HR_NONE || (rank >= least && rank <= most))
    return TRUE;
  return hr_fail (error, HR_ERROR_INVALID, _ ("input %u cannot have a rank of %d"), index, rank);
}

gboolean
hr_composite_check_divides (gint64 size, gint64 parts, GError **error)
{
  if (parts > 0 && size % parts == 0)
    return TRUE;
  return hr_fail (error, HR_ERROR_INVALID, _ ("the size %lld is not a multiple of %lld"),
                  (long long) size, (long long) parts);
}

gboolean
hr_composite_refuse_input (const HrExpansion *self, guint index, const char *name, GError **error)
{
  return hr_expansion_input (self, index) == HR_NONE ||
         hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("the input “%s” is not supported"), name);
}

gboolean
hr_composite_refuse_attr (const HrExpansion *self, const char *name, GError **error)
{
  return hr_node_get_int (self->node, name, 0) == 0 ||
         hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("the attribute “%s” is not supported"), name);
}

guint
hr_emit_with_own_attrs (HrExpansion *self, const char *op, const guint *inputs, guint n_inputs)
{
  g_autofree HrAttr *attrs = g_new0 (HrAttr, self->node->n_attrs + 1);

  for (guint i = 0; i < self->node->n_attrs; i++)
    attrs[i] = self->node->attrs[i];
  return hr_expansion_add (self, op, attrs, inputs, n_inputs, NULL, 1);
}

gboolean
hr_composite_set_narrowed (HrExpansion *self, guint value)
{
  return hr_expansion_set_output (
      self, 0, hr_emit_cast (self, value, hr_expansion_dtype (self, hr_expansion_input (self, 0))));
}

guint
hr_emit_scaled_product (HrExpansion *self, guint a, guint b, double alpha)
{
  HrDtype dtype = hr_expansion_dtype (self, a);

  if (ABS (alpha) < 1 && hr_dtype_widen (dtype) != dtype)
    {
      a = hr_emit_by (self, "Mul", a, alpha);
      alpha = 1;
      /* The product has the same name in every type. */
      self->n_names[self->series]--;
      self->n_former--;
    }
  a = hr_emit (self, "MatMul", a, b);
  return alpha != 1 ? hr_emit_by (self, "Mul", a, alpha) : a;
}

guint
hr_emit_optional (HrExpansion *self, const char *op, guint a, guint b)
{
  return a == HR_NONE ? b : b == HR_NONE ? a : hr_emit (self, op, a, b);
}

guint
hr_emit_by (HrExpansion *self, const char *op, guint value, double constant)
{
  return hr_emit (self, op, value, hr_emit_like (self, value, constant));
}

guint
hr_emit_by_size (HrExpansion *self, const char *op, guint value, const HrSize *size)
{
  return hr_emit (self, op, value, hr_emit_ratio (self, value, 1, size, NULL));
}

guint
hr_emit_along (HrExpansion *self, guint vector, int axis, int rank)
{
  HrExtents shape = hr_expansion_extents (self, vector);

  if (shape.rank != 1 || rank - axis <= 1)
    return vector;
  while (shape.rank < MIN (rank - axis, HR_MAX_RANK))
    shape.dims[shape.rank++] = hr_expansion_number (self, 1);
  return hr_emit_reshape_to (self, vector, &shape);
}

guint
hr_emit_split_axis (HrExpansion *self, guint value, int axis, gint64 outer, gint64 inner)
{
  HrExtents shape = hr_expansion_extents (self, value), split = { 0 };

  for (int i = 0; i < shape.rank; i++)
    if (i == axis)
      {
        split.dims[split.rank++] =
            outer < 0 ? hr_size_over (shape.dims[i], inner) : hr_expansion_number (self, outer);
        split.dims[split.rank++] =
            inner < 0 ? hr_size_over (shape.dims[i], outer) : hr_expansion_number (self, inner);
      }
    else
      split.dims[split.rank++] = shape.dims[i];
  return hr_emit_reshape_to (self, value, &split);
}

guint
hr_emit_merge_axes (HrExpansion *self, guint value, int first, int end)
{
  HrExtents shape = hr_expansion_extents (self, value), merged = { 0 };

  for (int i = 0; i < shape.rank; i++)
    if (i > first && i < end)
      merged.dims[merged.rank - 1] = hr_size_multiply (merged.dims[merged.rank - 1], shape.dims[i]);
    else
      merged.dims[merged.rank++] = shape.dims[i];
  return merged.rank < shape.rank ? hr_emit_reshape_to (self, value, &merged) : value;
}

guint
hr_emit_move_axes (HrExpansion *self, guint value, int from, int count, int to)
{
  int rank = hr_expansion_rank (self, value);
  gint64 perm[HR_MAX_RANK] = { 0 };

  if (from == to || count == 0)
    return value;
  for (int i = 0; i < rank; i++)
    {
      int among_others = i < to ? i : i - count;

      perm[i] = i >= to && i < to + count ? from + i - to
                                          : among_others + (among_others >= from ? count : 0);
    }
  return hr_emit_with (self, "Transpose", HR_ATTRS (HR_INTS_N ("perm", perm, rank)), value);
}
