#include "engine/rules/hr-expr.h"

#include "engine/base/hr-scalar.h"

HrKernel
hr_expr_start (const HrView *out)
{
  return (HrKernel){ .kind = HR_KERNEL_MAP, .n_outputs = 1, .out = { *out } };
}

HrTerm
hr_expr_input (HrKernel *self, const HrView *view, HrDtype dtype)
{
  guint index = self->n_inputs++;

  g_assert (index < HR_KERNEL_MAX_INPUTS);
  self->in[index] = *view;
  hr_view_broadcast (&self->in[index], &self->out[0].shape);
  return hr_map_add (&self->map, (HrMapInstruction){ HR_MAP_INPUT, dtype, (guint8) index });
}

HrTerm
hr_expr_real (HrKernel *self, HrDtype dtype, double value)
{
  gint64 integer = dtype == HR_BOOL ? value != 0 : hr_scalar_get_int (HR_F64, &value, 0);

  return hr_map_add (
      &self->map, (HrMapInstruction){ HR_MAP_CONSTANT, dtype, .real = value, .integer = integer });
}

HrTerm
hr_expr_integer (HrKernel *self, HrDtype dtype, gint64 value)
{
  return hr_map_add (&self->map, (HrMapInstruction){ HR_MAP_CONSTANT, dtype, .real = (double) value,
                                                     .integer = value });
}

HrTerm
hr_expr_index (HrKernel *self, int axis, gint64 offset)
{
  return hr_map_add (&self->map,
                     (HrMapInstruction){ HR_MAP_INDEX, HR_I64, (guint8) axis, .integer = offset });
}

HrTerm
hr_expr_cast (HrKernel *self, HrTerm a, HrDtype dtype)
{
  if (hr_expr_get_dtype (self, a) == dtype)
    return a;
  return hr_map_add (&self->map, (HrMapInstruction){ HR_MAP_CAST, dtype, a });
}

HrTerm
hr_expr_unary (HrKernel *self, HrMapOp op, HrTerm a)
{
  return hr_map_add (&self->map, (HrMapInstruction){ op, hr_expr_get_dtype (self, a), a });
}

HrTerm
hr_expr_binary (HrKernel *self, HrMapOp op, HrTerm a, HrTerm b)
{
  gboolean compares = op == HR_MAP_EQUAL || op == HR_MAP_LESS || op == HR_MAP_LESS_EQUAL;

  return hr_map_add (
      &self->map, (HrMapInstruction){ op, compares ? HR_BOOL : hr_expr_get_dtype (self, a), a, b });
}

HrTerm
hr_expr_with (HrKernel *self, HrMapOp op, HrTerm a, double b)
{
  return hr_expr_binary (self, op, a, hr_expr_real (self, hr_expr_get_dtype (self, a), b));
}

HrTerm
hr_expr_select (HrKernel *self, HrTerm condition, HrTerm a, HrTerm b)
{
  return hr_map_add (&self->map, (HrMapInstruction){ HR_MAP_SELECT, hr_expr_get_dtype (self, a),
                                                     condition, a, b });
}

void
hr_view_insert_axis (HrView *self, int axis, gint64 size)
{
  g_assert (self->shape.rank < HR_MAX_RANK);
  for (int i = self->shape.rank++; i > axis; i--)
    {
      self->shape.dims[i] = self->shape.dims[i - 1];
      self->strides[i] = self->strides[i - 1];
      self->origin[i] = self->origin[i - 1];
    }
  self->shape.dims[axis] = size;
  self->strides[axis] = self->origin[axis] = 0;
}

HrView
hr_view_part (const HrView *view, int axis, gint64 start, gint64 size)
{
  HrView part = *view;

  hr_view_narrow (&part, axis < 0 ? part.shape.rank + axis : axis, start, size);
  return part;
}

void
hr_view_select (HrView *self, int axis, gint64 position)
{
  hr_view_narrow (self, axis, position, 1);
  self->shape.rank--;
  for (int i = axis; i < self->shape.rank; i++)
    {
      self->shape.dims[i] = self->shape.dims[i + 1];
      self->strides[i] = self->strides[i + 1];
      self->origin[i] = self->origin[i + 1];
    }
}

void
hr_view_transpose (HrView *self)
{
  int rank = self->shape.rank;
  int perm[HR_MAX_RANK] = { 0 };

  for (int i = 0; i < rank; i++)
    perm[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
  hr_view_permute (self, perm);
}

HrView
hr_view_along (const HrView *vector, int axis, int rank)
{
  HrView view = *vector;

  for (int i = axis + 1; i < rank; i++)
    hr_view_insert_axis (&view, view.shape.rank, 1);
  return view;
}
