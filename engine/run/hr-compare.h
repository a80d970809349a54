/* Whether two runs gave the same outputs. */
#pragma once

#include "engine/base/hr-array.h"
#include "engine/base/hr-scalar.h"

typedef enum
{
  HR_AGREE,
  HR_DIFFER_IN_VALUE,
  HR_DIFFER_BY_NAN, /* a NaN or an infinity that the reference does not have there */
  HR_DIFFER_IN_SHAPE,
} HrAgreement;

/* How large an array's finite values are. */
typedef struct
{
  double largest;
  double typical; /* about the median of those that are neither zero nor a mask's */
} HrScale;

typedef struct
{
  HrAgreement agreement;
  double max_abs_error;              /* infinite unless they differ in value at most */
  double max_magnitude;              /* of the reference's finite values */
  double worst_error, allowed_error; /* of the value that is furthest from its allowance */
  gboolean is_vacuous;               /* the reference has elements, and none is finite */
} HrComparison;

HrScale hr_array_measure_scale (const HrArray *array);
/* Whether it has a NaN, or elements of which none is finite. */
gboolean hr_array_is_doubtful (const HrArray *array);

/* Integers must be equal. A float may differ by a share of its scale: 1e-4 for float32 and float64,
 * and a few roundings' worth for narrower types. Its scale is the reference's largest magnitude,
 * but at most 16 times its own or the typical one, so that huge values excuse no others. */
HrComparison hr_compare (const HrArray *reference, const HrArray *other);
/* For a part of a larger array, which has the scale @whole. */
HrComparison hr_compare_part (const HrArray *reference, const HrArray *other, HrScale whole);
/* A gradient may differ by 1e-3 of its scale and, since some are zero but for rounding, by 1e-6 of
 * the scale of the gradient with the largest, which is @overall. */
HrComparison hr_compare_gradient (const HrArray *reference, const HrArray *other, HrScale overall);

static inline double
hr_array_get_real (const HrArray *self, gint64 index)
{
  return self->dtype == HR_F32 ? ((const float *) self->data)[index]
                               : hr_scalar_get_real (self->dtype, self->data, index);
}
