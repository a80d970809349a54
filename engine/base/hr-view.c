#include "engine/base/hr-view.h"

void
hr_view_init (HrView *self, gpointer memory, gint64 offset, HrDtype dtype, const HrShape *shape)
{
  static const gint64 zeros[HR_MAX_RANK];
  gint64 stride = 1;

  /* Field by field: the compiler makes millions, and clearing a whole one first is slow. */
  self->memory = memory;
  self->offset = offset;
  self->dtype = dtype;
  self->shape = *shape;
  memcpy (self->strides, zeros, sizeof zeros);
  memcpy (self->origin, zeros, sizeof zeros);
  for (int i = shape->rank - 1; i >= 0; i--)
    {
      self->strides[i] = stride;
      stride *= MAX (self->shape.dims[i], 1);
    }
}

void
hr_view_set_order (HrView *self, const guint8 *order)
{
  gint64 stride = 1;

  for (int i = self->shape.rank - 1; i >= 0; i--)
    {
      self->strides[order[i]] = stride;
      stride *= MAX (self->shape.dims[order[i]], 1);
    }
}

void
hr_view_get_order (const HrView *self, guint8 *order)
{
  int places[HR_MAX_RANK];
  int n = 0;

  /* An axis of one element, or a broadcast one, has no telling stride and keeps its place. */
  for (int axis = 0; axis < self->shape.rank; axis++)
    {
      int at = n;

      order[axis] = (guint8) axis;
      if (self->shape.dims[axis] <= 1 || self->strides[axis] == 0)
        continue;
      places[n++] = axis;
      for (; at > 0 && ABS (self->strides[order[places[at - 1]]]) < ABS (self->strides[axis]); at--)
        order[places[at]] = order[places[at - 1]];
      order[places[at]] = (guint8) axis;
    }
}

static gboolean
is_dense_in_order (const HrView *self, const guint8 *order)
{
  gint64 stride = 1;

  for (int i = self->shape.rank - 1; i >= 0; i--)
    {
      int axis = order != NULL ? order[i] : i;

      if (self->shape.dims[axis] > 1 && self->strides[axis] != stride)
        return hr_shape_get_count (&self->shape) == 0;
      stride *= self->shape.dims[axis];
    }
  return TRUE;
}

gboolean
hr_view_is_row_major (const HrView *self)
{
  return is_dense_in_order (self, NULL);
}

gboolean
hr_view_is_dense (const HrView *self)
{
  guint8 order[HR_MAX_RANK] = { 0 };

  hr_view_get_order (self, order);
  return is_dense_in_order (self, order);
}

void
hr_view_narrow (HrView *self, int axis, gint64 start, gint64 size)
{
  self->offset += start * self->strides[axis] * (gint64) hr_dtype_get_bits (self->dtype) / 8;
  self->origin[axis] += start;
  self->shape.dims[axis] = size;
}

void
hr_view_permute (HrView *self, const int *perm)
{
  HrView old = *self;

  for (int i = 0; i < old.shape.rank; i++)
    {
      self->shape.dims[i] = old.shape.dims[perm[i]];
      self->strides[i] = old.strides[perm[i]];
      self->origin[i] = old.origin[perm[i]];
    }
}

void
hr_view_broadcast (HrView *self, const HrShape *shape)
{
  int added = shape->rank - self->shape.rank;

  for (int i = shape->rank - 1; i >= 0; i--)
    {
      gboolean kept = i >= added && self->shape.dims[i - added] == shape->dims[i];

      self->strides[i] = kept ? self->strides[i - added] : 0;
      self->origin[i] = kept ? self->origin[i - added] : 0;
    }
  self->shape = *shape;
}

gboolean
hr_view_reshape (HrView *self, const HrShape *shape)
{
  HrView result;
  int old = self->shape.rank - 1;
  gint64 run = 1; /* elements left in the evenly spaced stretch being handed out */
  gint64 stride = 1;

  hr_view_init (&result, self->memory, self->offset, self->dtype, shape);
  for (int i = hr_shape_get_count (shape) > 0 ? shape->rank - 1 : -1; i >= 0; i--)
    {
      for (; run % shape->dims[i] != 0; old--)
        {
          if (old < 0)
            return FALSE;
          if (self->shape.dims[old] == 1)
            continue;
          if (run == 1)
            stride = self->strides[old];
          else if (self->strides[old] != stride * run)
            return FALSE;
          run *= self->shape.dims[old];
        }
      result.strides[i] = stride;
      stride *= shape->dims[i];
      run /= shape->dims[i];
    }
  *self = result;
  return TRUE;
}
