#include "engine/run/hr-compare.h"

#include <math.h>

/* Rounding errors follow the sums behind a value, which may be this much larger than it is. */
#define SLACK 16
/* Binades: values lie in the one of their exponent, and zeroes in the first. */
#define N_BINADES 2048
#define BINADE_OF_ONE 1023
/* Masks are -1e4 or less, and may be most of an output. They show as values from 4,096 up, with so
 * many empty binades between them and the rest. */
#define FIRST_MASK_BINADE (BINADE_OF_ONE + 12)
#define MASK_GAP 6

static double
get_tolerance (HrDtype dtype)
{
  if (!hr_dtype_is_float (dtype))
    return 0;
  if (hr_dtype_get_bits (dtype) >= 32)
    return 1e-4;
  return dtype == HR_F16 ? 1e-2 : 5e-2;
}

/* The first binade that holds masks, or N_BINADES. */
static guint
find_masks (const gint64 *counts)
{
  gint64 below = 0;

  for (guint binade = 0, last = 0; binade < N_BINADES; binade++)
    if (counts[binade] > 0)
      {
        if (binade >= FIRST_MASK_BINADE && binade - last > MASK_GAP && below > 0)
          return binade;
        below += counts[binade];
        last = binade;
      }
  return N_BINADES;
}

HrScale
hr_array_measure_scale (const HrArray *array)
{
  gint64 counts[N_BINADES] = { 0 }, n_ordinary = 0, seen = 0;
  HrScale scale = { 0 };

  for (gint64 i = 0, count = hr_shape_get_count (&array->shape); i < count; i++)
    {
      double magnitude = fabs (hr_array_get_real (array, i));
      guint64 bits;

      if (!isfinite (magnitude))
        continue;
      memcpy (&bits, &magnitude, sizeof bits);
      counts[bits >> 52]++;
      scale.largest = MAX (scale.largest, magnitude);
    }
  for (guint binade = 1, end = find_masks (counts); binade < end; binade++)
    n_ordinary += counts[binade];
  for (int binade = 1; 2 * seen < n_ordinary; seen += counts[binade++])
    scale.typical = ldexp (1.5, binade - BINADE_OF_ONE);
  return scale;
}

gboolean
hr_array_is_doubtful (const HrArray *array)
{
  gint64 count = hr_shape_get_count (&array->shape);
  gboolean has_finite = count == 0;

  for (gint64 i = 0; i < count; i++)
    {
      if (isnan (hr_array_get_real (array, i)))
        return TRUE;
      has_finite |= isfinite (hr_array_get_real (array, i));
    }
  return !has_finite;
}

static inline double
get_scale_of (HrScale scale, double magnitude)
{
  return MIN (scale.largest, SLACK * MAX (magnitude, scale.typical));
}

static HrComparison
compare (const HrArray *reference, const HrArray *other, HrScale scale, double share, double noise)
{
  gint64 count = hr_shape_get_count (&reference->shape);
  HrComparison result = { HR_AGREE, .max_magnitude = scale.largest, .is_vacuous = count > 0,
                          .allowed_error = share * get_scale_of (scale, 0) + noise };
  gboolean is_float = hr_dtype_is_float (reference->dtype);
  double worst = 0; /* of the errors, as a share of what is allowed */

  if (reference->dtype != other->dtype || !hr_shape_equal (&reference->shape, &other->shape))
    return (HrComparison){ HR_DIFFER_IN_SHAPE, INFINITY };
  for (gint64 i = 0; i < count; i++)
    {
      double expected = hr_array_get_real (reference, i), actual = hr_array_get_real (other, i);
      double difference = expected == actual ? 0 : fabs (expected - actual);
      double allowed = share * get_scale_of (scale, fabs (expected)) + noise;

      if (isnan (expected))
        continue;
      /* Large integers that differ can be the same double. */
      if (!is_float && hr_scalar_get_int (reference->dtype, reference->data, i) !=
                           hr_scalar_get_int (other->dtype, other->data, i))
        difference = MAX (difference, 1);
      difference = isnan (difference) ? INFINITY : difference;
      result.is_vacuous &= !isfinite (expected);
      result.max_abs_error = MAX (result.max_abs_error, difference);
      if (difference > 0 && difference / allowed > worst)
        {
          worst = difference / allowed;
          result.worst_error = difference;
          result.allowed_error = allowed;
        }
    }
  if (worst > 1)
    result.agreement = isinf (result.max_abs_error) ? HR_DIFFER_BY_NAN : HR_DIFFER_IN_VALUE;
  return result;
}

HrComparison
hr_compare (const HrArray *reference, const HrArray *other)
{
  return hr_compare_part (reference, other, hr_array_measure_scale (reference));
}

HrComparison
hr_compare_part (const HrArray *reference, const HrArray *other, HrScale whole)
{
  return compare (reference, other, whole, get_tolerance (reference->dtype), 0);
}

HrComparison
hr_compare_gradient (const HrArray *reference, const HrArray *other, HrScale overall)
{
  return compare (reference, other, hr_array_measure_scale (reference),
                  MAX (get_tolerance (reference->dtype), 1e-3),
                  1e-6 * get_scale_of (overall, SLACK * overall.typical));
}
