/* The input positions and weights behind each output position of a resample kernel. */
#pragma once

#include "engine/devices/hr-kernel.h"

typedef struct
{
  const HrKernel *kernel;
  double centre;       /* in the whole input */
  gint64 first, count; /* no taps if the position is filled instead */
  double total;        /* of the taps' weights */
} HrResampler;

/* The most taps that any position has. */
gint64 hr_resampler_get_max_taps (const HrKernel *kernel);
/* For @position along the output view. */
void hr_resampler_init (HrResampler *self, const HrKernel *kernel, gint64 position);
/* Returns a tap's weight, and sets @position to where it lies along the input view. */
double hr_resampler_get_tap (const HrResampler *self, gint64 tap, gint64 *position);
