#include "engine/run/hr-compare.h"

#include "engine/base/hr-scalar.h"

#include <math.h>

static double
get_tolerance (HrDtype dtype)
{
  if (!hr_dtype_is_float (dtype))
    return 0;
  if (hr_dtype_get_bits (dtype) >= 32)
    return 1e-4;
  return dtype == HR_F16 ? 1e-2 : 5e-2;
}

static inline double
get_element (const HrArray *array, gint64 index)
{
  return array->dtype == HR_F32 ? ((const float *) array->data)[index]
                                : hr_scalar_get_real (array->dtype, array->data, index);
}

HrComparison
hr_compare (const HrArray *reference, const HrArray *other)
{
  gint64 count = hr_shape_get_count (&reference->shape);
  HrComparison result = { HR_AGREE, .is_vacuous = count > 0 };
  gboolean is_float = hr_dtype_is_float (reference->dtype);

  if (reference->dtype != other->dtype || !hr_shape_equal (&reference->shape, &other->shape))
    return (HrComparison){ HR_DIFFER_IN_SHAPE, INFINITY };
  for (gint64 i = 0; i < count; i++)
    {
      double expected = get_element (reference, i), actual = get_element (other, i);
      double difference = expected == actual ? 0 : fabs (expected - actual);

      if (isnan (expected))
        continue;
      /* Large integers that differ can be the same double. */
      if (!is_float && hr_scalar_get_int (reference->dtype, reference->data, i) !=
                           hr_scalar_get_int (other->dtype, other->data, i))
        difference = MAX (difference, 1);
      result.is_vacuous = FALSE;
      result.max_abs_error = MAX (result.max_abs_error, isnan (difference) ? INFINITY : difference);
      if (isfinite (expected))
        result.max_magnitude = MAX (result.max_magnitude, fabs (expected));
    }
  result.allowed_error = get_tolerance (reference->dtype) * result.max_magnitude;
  if (result.max_abs_error > result.allowed_error)
    result.agreement = isinf (result.max_abs_error) ? HR_DIFFER_BY_NAN : HR_DIFFER_IN_VALUE;
  return result;
}

HrComparison
hr_compare_gradient (const HrArray *reference, const HrArray *other, double largest)
{
  HrComparison result = hr_compare (reference, other);

  result.allowed_error = MAX (result.allowed_error, 1e-3 * result.max_magnitude + 1e-6 * largest);
  if (result.agreement == HR_DIFFER_IN_VALUE && result.max_abs_error <= result.allowed_error)
    result.agreement = HR_AGREE;
  return result;
}
