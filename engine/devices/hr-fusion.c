#include "engine/devices/hr-fusion.h"

#include "engine/devices/hr-device-private.h"

gboolean
hr_views_overlap (const HrKernel *first, const HrView *a, const HrKernel *second, const HrView *b)
{
  gint64 a_start, a_end, b_start, b_end;

  if (!hr_view_is_present (a) || !hr_view_is_present (b) || a->memory != b->memory)
    return FALSE;
  hr_kernel_get_span (first, a, &a_start, &a_end);
  hr_kernel_get_span (second, b, &b_start, &b_end);
  return a_start < b_end && b_start < a_end;
}

gboolean
hr_view_lies_within (const HrView *view, const HrView *output, guint32 inner)
{
  if (view->memory != output->memory || view->offset != output->offset ||
      view->dtype != output->dtype || view->shape.rank != output->shape.rank)
    return FALSE;
  for (int axis = 0; axis < view->shape.rank; axis++)
    {
      gint64 size = view->shape.dims[axis];
      gboolean same = size == output->shape.dims[axis] &&
                      (size == 1 || view->strides[axis] == output->strides[axis]);

      if (!same && !(inner >> axis & 1 && (size == 1 || view->strides[axis] == 0)))
        return FALSE;
    }
  return TRUE;
}

gboolean
hr_kernel_writes_within (const HrKernel *kernel, gconstpointer memory, guint64 offset,
                         guint64 bytes)
{
  gint64 first, end;

  hr_kernel_get_span (kernel, &kernel->out[0], &first, &end);
  return kernel->out[0].memory == memory && first >= (gint64) offset &&
         end <= (gint64) (offset + bytes);
}

gboolean
hr_kernel_goes_by_rows (const HrKernel *kernel)
{
  return kernel->kind == HR_KERNEL_MAP || kernel->kind == HR_KERNEL_REDUCE ||
         kernel->kind == HR_KERNEL_SOFTMAX || kernel->kind == HR_KERNEL_NORMALISE;
}

guint32
hr_kernel_get_whole_axes (const HrKernel *kernel)
{
  switch (kernel->kind)
    {
    case HR_KERNEL_MAP:
      return 0;
    case HR_KERNEL_REDUCE:
      return kernel->reduce.axes;
    case HR_KERNEL_SOFTMAX:
      return kernel->softmax.axes;
    default:
      return kernel->normalise.axes;
    }
}

/* Whether no block of @other touches what a different block of @writer writes. */
static gboolean
keeps_to_blocks (const HrKernel *writer, const HrKernel *other, guint32 inner)
{
  for (const HrView *output = writer->out; output < writer->out + writer->n_outputs; output++)
    for (guint i = 0; i < other->n_inputs + other->n_outputs; i++)
      {
        const HrView *view = hr_kernel_get_operand (other, i);

        if (hr_views_overlap (writer, output, other, view) &&
            !hr_view_lies_within (view, output, inner))
          return FALSE;
      }
  return TRUE;
}

gboolean
hr_kernels_keep_to_blocks (const HrKernel *a, const HrKernel *b, guint32 inner)
{
  return keeps_to_blocks (a, b, inner) && keeps_to_blocks (b, a, inner);
}

static gboolean
is_computed_wider (HrDtype dtype)
{
  return dtype != HR_F32 && dtype != HR_BOOL && hr_dtype_get_bits (dtype) < 64;
}

static guint8
add_input (HrKernel *kernel, const HrView *view)
{
  guint8 i = 0;

  while (i < kernel->n_inputs && !hr_view_lies_within (view, &kernel->in[i], 0))
    i++;
  if (i == kernel->n_inputs)
    kernel->in[kernel->n_inputs++] = *view;
  return i;
}

gboolean
hr_maps_merge (HrKernel *first, const HrKernel *next)
{
  guint8 values[HR_MAP_MAX_INSTRUCTIONS] = { 0 }, stored;
  HrDtype dtype = first->out[0].dtype;

  if (first->kind != HR_KERNEL_MAP || next->kind != HR_KERNEL_MAP || dtype == HR_C64 ||
      dtype == HR_C128 || !hr_shape_equal (&next->out[0].shape, &first->out[0].shape) ||
      !hr_kernels_keep_to_blocks (first, next, 0) ||
      first->map.length + next->map.length + 2 > HR_MAP_MAX_INSTRUCTIONS ||
      first->n_inputs + next->n_inputs > HR_KERNEL_MAX_INPUTS)
    return FALSE;
  stored = (guint8) (first->map.length - 1);
  if (hr_map_get_dtype (&first->map, stored) != dtype || is_computed_wider (dtype))
    stored = hr_map_add (&first->map, (HrMapInstruction){ HR_MAP_CAST, dtype, stored });
  for (guint i = 0; i < next->map.length; i++)
    {
      HrMapInstruction code = next->map.code[i];

      if (code.op == HR_MAP_INPUT && hr_view_lies_within (&next->in[code.a], &first->out[0], 0))
        code = (HrMapInstruction){ HR_MAP_CAST, code.dtype, stored };
      else if (code.op == HR_MAP_INPUT)
        code.a = add_input (first, &next->in[code.a]);
      else if (hr_map_op_get_arity (code.op) > 0)
        code = (HrMapInstruction){ code.op, code.dtype, values[code.a], values[code.b],
                                   values[code.c] };
      values[i] = code.op == HR_MAP_CAST && code.a == stored && code.dtype == dtype &&
                          i + 1 < next->map.length
                      ? stored
                      : hr_map_add (&first->map, code);
    }
  first->out[0] = next->out[0];
  return TRUE;
}

gboolean
hr_maps_merge_in_place (HrKernel *first, const HrKernel *next)
{
  return hr_view_lies_within (&next->out[0], &first->out[0], 0) && hr_maps_merge (first, next);
}
