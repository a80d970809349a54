#include "engine/devices/hr-matmul.h"

#include "engine/devices/hr-device-private.h"

static gboolean
continues_rows (const HrMatmul *self, int axis)
{
  const gint64 *strides = self->batches.strides[axis];

  for (guint j = 0; j < HR_MATMUL_N_OPERANDS; j++)
    if (j != HR_MATMUL_B && self->m > 1 && strides[j] != self->m * self->row_strides[j])
      return FALSE;
  return strides[HR_MATMUL_B] == 0 && self->batches.dims[axis] > 1;
}

void
hr_matmul_init (HrMatmul *self, const HrKernel *kernel)
{
  const HrShape *shape = &kernel->out[0].shape;
  const gint64 *strides[HR_MATMUL_N_OPERANDS];
  int rows = shape->rank - 2, columns = shape->rank - 1;

  for (guint j = 0; j < HR_MATMUL_N_OPERANDS; j++)
    {
      const HrView *view =
          j == HR_MATMUL_OUT ? &kernel->out[0] : hr_kernel_get_input (kernel, j - 1);

      self->views[j] = view;
      strides[j] = hr_view_get_strides (view);
      self->row_strides[j] = view != NULL ? view->strides[rows] : 0;
      self->column_strides[j] = view != NULL ? view->strides[columns] : 0;
    }
  self->m = shape->dims[rows];
  self->n = shape->dims[columns];
  self->k = kernel->in[0].shape.dims[columns];
  hr_walk_init (&self->batches, shape, (1U << rows) - 1, strides, HR_MATMUL_N_OPERANDS,
                HR_WALK_MEMORY_ORDER);

  for (int axis = self->batches.rank - 1; axis >= 0; axis--)
    if (continues_rows (self, axis))
      {
        gint64 steps[HR_MATMUL_N_OPERANDS];
        gint64 size = hr_walk_take_axis (&self->batches, axis, steps);

        steps[HR_MATMUL_B] = self->row_strides[HR_MATMUL_B];
        if (self->m == 1)
          memcpy (self->row_strides, steps, sizeof steps);
        self->m *= size;
      }
}

static gboolean
is_direct (const HrMatmul *self, guint operand, gint64 rows, gint64 columns)
{
  gint64 down = self->row_strides[operand], across = self->column_strides[operand];

  return hr_strides_are_row_major (rows, columns, down, across) ||
         hr_strides_are_row_major (columns, rows, across, down);
}

gboolean
hr_matmul_is_direct (const HrMatmul *self, HrDtype dtype)
{
  for (guint j = 0; j < HR_MATMUL_N_OPERANDS; j++)
    if (self->views[j] != NULL && self->views[j]->dtype != dtype)
      return FALSE;
  return self->k > 0 && is_direct (self, HR_MATMUL_A, self->m, self->k) &&
         is_direct (self, HR_MATMUL_B, self->k, self->n) &&
         is_direct (self, HR_MATMUL_OUT, self->m, self->n);
}
