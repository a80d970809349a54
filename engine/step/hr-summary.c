#include "engine/step/hr-summary.h"

#include "engine/run/hr-compare.h"

#include <math.h>

static gint64
count_elements (const HrArray *array)
{
  return hr_dtype_get_bits (array->dtype) > 0 ? hr_shape_get_count (&array->shape) : 0;
}

HrSummary
hr_summarise (const HrArray *array)
{
  HrSummary self = { count_elements (array), .min = INFINITY, .max = -INFINITY };
  double sum = 0, squares = 0, half_range, n_finite;

  for (gint64 i = 0; i < self.count; i++)
    {
      double value = hr_array_get_real (array, i);

      if (!isfinite (value))
        {
          *(isnan (value) ? &self.n_nan : &self.n_infinite) += 1;
          continue;
        }
      self.n_zero += value == 0;
      self.min = MIN (self.min, value);
      self.max = MAX (self.max, value);
      sum += value;
    }
  n_finite = (double) (self.count - self.n_nan - self.n_infinite);
  if (n_finite == 0)
    {
      self.min = self.max = 0;
      return self;
    }
  self.mean = sum / n_finite;

  half_range = self.max / 2 - self.min / 2; /* the whole may overflow */
  for (gint64 i = 0; i < self.count; i++)
    {
      double value = hr_array_get_real (array, i), share;

      if (!isfinite (value))
        continue;
      share = half_range > 0 ? (value / 2 - self.min / 2) / half_range : 0.5;
      self.bins[MIN ((int) (share * HR_SUMMARY_BINS), HR_SUMMARY_BINS - 1)]++;
      squares += (value - self.mean) * (value - self.mean);
    }
  self.deviation = sqrt (squares / n_finite);
  return self;
}

void
hr_slice_fit (HrSlice *self, const HrShape *shape)
{
  if (self->rows < 0 || self->rows >= shape->rank || self->columns < 0 ||
      self->columns >= shape->rank || self->rows == self->columns)
    {
      self->rows = MAX (shape->rank - 2, -1);
      self->columns = shape->rank - 1;
    }
  for (int axis = 0; axis < HR_MAX_RANK; axis++)
    self->index[axis] = axis < shape->rank && axis != self->rows && axis != self->columns
                            ? MAX (MIN (self->index[axis], shape->dims[axis] - 1), 0)
                            : 0;
}

HrArray *
hr_slice_dup_map (const HrSlice *self, const HrArray *array, gint64 max_side)
{
  HrView view = hr_array_get_view (array);
  gboolean is_empty = count_elements (array) == 0;
  gint64 height = is_empty ? 0 : self->rows >= 0 ? view.shape.dims[self->rows] : 1;
  gint64 width = is_empty ? 0 : self->columns >= 0 ? view.shape.dims[self->columns] : 1;
  gint64 down = self->rows >= 0 ? view.strides[self->rows] : 0,
         across = self->columns >= 0 ? view.strides[self->columns] : 0;
  gint64 n_rows = MIN (height, max_side), n_columns = MIN (width, max_side), first = 0;
  HrArray *map = hr_array_new (HR_F64, &(HrShape){ 2, { n_rows, n_columns } }, NULL);

  for (int axis = 0; axis < view.shape.rank; axis++)
    first += self->index[axis] * view.strides[axis];
  for (gint64 cell = 0; map != NULL && cell < n_rows * n_columns; cell++)
    {
      gint64 row = cell / n_columns, column = cell % n_columns;
      gint64 top = row * height / n_rows, bottom = (row + 1) * height / n_rows;
      gint64 left = column * width / n_columns, right = (column + 1) * width / n_columns;
      double sum = 0;

      for (gint64 y = top; y < bottom; y++)
        for (gint64 x = left; x < right; x++)
          sum += hr_array_get_real (array, first + y * down + x * across);
      ((double *) map->data)[cell] = sum / (double) ((bottom - top) * (right - left));
    }
  return map;
}
