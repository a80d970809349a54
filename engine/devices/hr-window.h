/* A convolution's or a pool's window, always on three spatial axes: those that the kernel lacks
 * come first, with a size of 1. */
#pragma once

#include "engine/devices/hr-kernel.h"
#include "engine/devices/hr-window-axis.h"

typedef struct
{
  HrWindowAxis axes[HR_MAX_SPATIAL];
  gint64 taps, in_pixels, out_pixels; /* the last two for one image */
} HrSpatialWindow;

void hr_spatial_window_init (HrSpatialWindow *self, const HrKernel *kernel);
