/* Functions of one float without branches, so that loops over them vectorise. The polynomials are
 * minimax fits, and each function is within 4 units in the last place. */
#pragma once

#include "engine/base/hr-scalar.h"

#include <math.h>

/* Adding this leaves a float's nearest integer in the low bits. */
#define HR_ROUNDER 0x1.8p23F

/* exp (r), for r within ±ln 2 / 2. Terms are paired, so that fewer wait for each other. */
#define HR_EXP_NEAR_ZERO(r)                                                                        \
  ((((0.00831252505F * (r) + 0.0418901134F) * ((r) * (r)) + (0.166671145F * (r) + 0.499992318F)) * \
        ((r) * (r)) +                                                                              \
    (r)) +                                                                                         \
   1)

/* exp (x) = the result × 2 to the power in the low bits of @rounded. */
static inline float
hr_exp_fraction (float x, guint32 *rounded)
{
  float shifted = x * 1.44269504F + HR_ROUNDER;
  float power = shifted - HR_ROUNDER;
  /* ln 2 in two parts, of which the first multiplies exactly. */
  float r = (x - power * 0x1.62e4p-1F) - power * 0x1.7f7d1cp-20F;

  *rounded = hr_f32_to_bits (shifted);
  return HR_EXP_NEAR_ZERO (r);
}

static inline float
hr_power_of_two (guint32 power)
{
  return hr_f32_from_bits ((power + 127) << 23);
}

/* For x up to 88. What would be denormal is 0. */
static inline float
hr_exp_bounded (float x)
{
  guint32 power;
  float fraction = hr_exp_fraction (x, &power);

  return x < -87.3F ? 0 : fraction * hr_power_of_two (power);
}

static inline float
hr_exp (float x)
{
  guint32 power;
  float fraction = hr_exp_fraction (x, &power);
  /* In two halves, as the whole power may not be a float. */
  float value =
      x < -104 ? 0
               : fraction * hr_power_of_two (power >> 1) * hr_power_of_two (power - (power >> 1));

  return x > 89 ? INFINITY : value;
}

static inline float
hr_sigmoid (float x)
{
  float small = hr_exp_bounded (-fabsf (x));

  return (x < 0 ? small : 1) / (1 + small);
}

static inline float
hr_tanh (float x)
{
  float t = x * x;
  float near =
      ((((-0.00590586795F * t + 0.0208053842F) * t - 0.0537866834F) * t + 0.133319582F) * t -
       0.333332993F) *
          t * x +
      x;
  float small = hr_exp_bounded (-2 * fabsf (x));

  return t < 0.36F ? near : copysignf ((1 - small) / (1 + small), x);
}

static inline float
hr_erf (float x)
{
  float t = x * x, u = t * t, a = fabsf (x), d = (a < 4 ? a : 4) - 1, e = d * d;
  float near =
      ((((7.8891228e-05F * t - 0.000802084226F) * u + (0.00518953545F * t - 0.0268544446F)) * u +
        (0.112836002F * t - 0.376126271F)) *
           t +
       1.12837917F) *
      x;
  /* The eighth root of what is left to 1. */
  float rest =
      (((0.000149838931F * d - 0.00157059721F) * e + (0.00282489729F * d + 0.0186295963F)) * e +
       (-0.0404414241F * d - 0.261780068F)) *
          d +
      0.793580197F;

  rest *= rest;
  rest *= rest;
  return t >= 1 ? copysignf (1 - rest * rest, x) : near;
}
