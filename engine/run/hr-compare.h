/* Whether two runs gave the same outputs. */
#pragma once

#include "engine/base/hr-array.h"

typedef enum
{
  HR_AGREE,
  HR_DIFFER_IN_VALUE,
  HR_DIFFER_BY_NAN, /* a NaN or an infinity that the reference does not have there */
  HR_DIFFER_IN_SHAPE,
} HrAgreement;

typedef struct
{
  HrAgreement agreement;
  double max_abs_error; /* infinite unless they differ in value at most */
  double max_magnitude; /* of the reference's finite values */
  double allowed_error;
  gboolean is_vacuous; /* the reference has elements, and all are NaN */
} HrComparison;

/* Floats may differ by a share of the reference's largest magnitude: 1e-4 for float32 and float64,
 * and a few roundings' worth for narrower types. Integers must be equal. */
HrComparison hr_compare (const HrArray *reference, const HrArray *other);
/* A gradient may differ by 1e-3 of its own largest magnitude and, since some are zero but for
 * rounding, by 1e-6 of @largest, which is that of all the gradients. */
HrComparison hr_compare_gradient (const HrArray *reference, const HrArray *other, double largest);
