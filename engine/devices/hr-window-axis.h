/* One spatial axis of a window. The GPU kernels are compiled with this text too. */
#ifndef HR_WINDOW_AXIS_H
#define HR_WINDOW_AXIS_H

#ifndef HR_DEVICE_CODE
#include <glib.h>
#endif

typedef struct
{
  gint64 size, stride, dilation, pad, pad_end;
  gint64 in_size, out_size;
  gint64 in_stride, out_stride;
  gint64 second_stride; /* of a convolution's weights, or a pool's positions */
} HrWindowAxis;

#endif
