/* What a tensor's values look like. */
#pragma once

#include "engine/base/hr-array.h"

#define HR_SUMMARY_BINS 48

typedef struct
{
  gint64 count, n_nan, n_infinite, n_zero;
  double min, max, mean, deviation; /* of the finite values; 0 if there are none */
  gint64 bins[HR_SUMMARY_BINS];     /* of equal width, from @min to @max */
} HrSummary;

HrSummary hr_summarise (const HrArray *array);

/* A plane through a tensor. */
typedef struct
{
  int rows, columns;         /* axes; -1 where the tensor has too few */
  gint64 index[HR_MAX_RANK]; /* along each of the others */
} HrSlice;

/* Makes it valid for @shape. Axes that are out of range, or the same, become the last two. */
void hr_slice_fit (HrSlice *self, const HrShape *shape);
/* The slice, which fits, as a float64 matrix of at most @max_side each way. A cell that stands for
 * several elements has their mean, and so is NaN if any is. */
HrArray *hr_slice_dup_map (const HrSlice *self, const HrArray *array, gint64 max_side);
