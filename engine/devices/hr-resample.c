#include "engine/devices/hr-resample.h"

#include <math.h>

static double
get_stretch (const HrKernel *kernel)
{
  return MAX (kernel->resample.stretch, 1);
}

gint64
hr_resampler_get_max_taps (const HrKernel *kernel)
{
  if (kernel->resample.mode == HR_RESAMPLE_NEAREST)
    return 1;
  return 2 * (gint64) ceil ((kernel->resample.mode == HR_RESAMPLE_CUBIC ? 2 : 1) *
                            get_stretch (kernel));
}

static double
round_nearest (HrRounding rounding, double x)
{
  switch (rounding)
    {
    case HR_ROUND_HALF_DOWN:
      return ceil (x - 0.5);
    case HR_ROUND_HALF_UP:
      return floor (x + 0.5);
    case HR_ROUND_FLOOR:
      return floor (x);
    default:
      return ceil (x);
    }
}

static double
weigh (const HrResampler *self, gint64 position)
{
  const HrKernel *kernel = self->kernel;
  double x = fabs ((double) position - self->centre) / get_stretch (kernel),
         a = kernel->resample.cubic_a;

  if (kernel->resample.mode == HR_RESAMPLE_NEAREST)
    return 1;
  if (kernel->resample.exclude_outside && (position < 0 || position >= kernel->resample.extent))
    return 0;
  if (kernel->resample.mode == HR_RESAMPLE_LINEAR)
    return MAX (1 - x, 0);
  if (x <= 1)
    return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

void
hr_resampler_init (HrResampler *self, const HrKernel *kernel, gint64 position)
{
  double centre = ((double) (position + kernel->resample.out_origin) + kernel->resample.before) *
                      kernel->resample.numerator / kernel->resample.denominator +
                  kernel->resample.after;
  gboolean outside = !(centre >= 0 && centre <= (double) (kernel->resample.extent - 1));

  *self = (HrResampler){ .kernel = kernel, .centre = fabs (centre) < 0x1p50 ? centre : 0 };
  if ((kernel->resample.extrapolates && outside) ||
      kernel->in[0].shape.dims[kernel->resample.axis] == 0)
    return;
  self->count = hr_resampler_get_max_taps (kernel);
  if (kernel->resample.mode == HR_RESAMPLE_NEAREST)
    self->first = (gint64) round_nearest (kernel->resample.rounding, self->centre);
  else
    self->first = (gint64) floor (self->centre) + 1 - self->count / 2;
  for (gint64 tap = 0; tap < self->count; tap++)
    self->total += weigh (self, self->first + tap);
}

double
hr_resampler_get_tap (const HrResampler *self, gint64 tap, gint64 *position)
{
  const HrKernel *kernel = self->kernel;

  *position =
      CLAMP (self->first + tap, 0, kernel->resample.extent - 1) - kernel->resample.in_origin;
  /* A chunk of the input may leave out a tap that weighs nothing. */
  *position = CLAMP (*position, 0, kernel->in[0].shape.dims[kernel->resample.axis] - 1);
  return self->total != 0 ? weigh (self, self->first + tap) / self->total : 0;
}
