#include "engine/devices/hr-window.h"

#include "engine/devices/hr-device-private.h"

void
hr_spatial_window_init (HrSpatialWindow *self, const HrKernel *kernel)
{
  gboolean pools = kernel->kind == HR_KERNEL_POOL;
  const HrKernelWindow *window = pools ? &kernel->pool.window : &kernel->conv.window;
  const HrView *in = &kernel->in[0], *out = &kernel->out[0];
  const HrView *second = pools ? hr_kernel_get_output (kernel, 1) : &kernel->in[1];
  int missing = HR_MAX_SPATIAL + 2 - in->shape.rank;

  self->taps = self->in_pixels = self->out_pixels = 1;
  for (int i = 0; i < HR_MAX_SPATIAL; i++)
    {
      HrWindowAxis *axis = &self->axes[i];
      int j = i - missing;

      *axis = (HrWindowAxis){ .size = 1, .stride = 1, .dilation = 1, .in_size = 1, .out_size = 1 };
      if (j >= 0)
        *axis = (HrWindowAxis){
          .size = pools ? window->size[j] : second->shape.dims[2 + j],
          .stride = window->stride[j],
          .dilation = window->dilation[j],
          .pad = window->pad[j],
          .pad_end = pools ? kernel->pool.pad_end[j] : 0,
          .in_size = in->shape.dims[2 + j],
          .out_size = out->shape.dims[2 + j],
          .in_stride = in->strides[2 + j],
          .out_stride = out->strides[2 + j],
          .second_stride = second != NULL ? second->strides[2 + j] : 0,
        };
      self->taps *= axis->size;
      self->in_pixels *= axis->in_size;
      self->out_pixels *= axis->out_size;
    }
}
