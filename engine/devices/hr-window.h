/* A convolution's or a pool's window, always on three spatial axes: those that the kernel lacks
 * come first, with a size of 1. */
#pragma once

#include "engine/devices/hr-kernel.h"

typedef struct
{
  gint64 size, stride, dilation, pad, pad_end;
  gint64 in_size, out_size;
  gint64 in_stride, out_stride;
  gint64 second_stride; /* of a convolution's weights, or a pool's positions */
} HrWindowAxis;

typedef struct
{
  HrWindowAxis axes[HR_MAX_SPATIAL];
  gint64 taps, in_pixels, out_pixels; /* the last two for one image */
} HrWindow;

void hr_window_init (HrWindow *self, const HrKernel *kernel);
