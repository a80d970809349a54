/* Any convolution, as a product for each group: a row for each output pixel, a column for each
 * output channel, and a sum over the window's taps and then the input channels. */
#include "engine/devices/cpu/hr-float-conv.h"
#include "engine/devices/cpu/hr-product.h"
#include "engine/devices/hr-window.h"

typedef struct
{
  HrProduct product;
  HrSpatialWindow window;
  gint64 channels; /* of the input, in one group */
} Job;

/* FALSE if the tap falls on padding or, when transposed, between two inputs. */
static gboolean
find_input (const Job *job, gint64 pixel, gint64 tap, gint64 *offset)
{
  const HrKernel *kernel = job->product.kernel;

  *offset = 0;
  for (int i = HR_MAX_SPATIAL - 1; i >= 0; i--)
    {
      const HrWindowAxis *axis = &job->window.axes[i];
      gint64 p = pixel % axis->out_size, reach = tap % axis->size * axis->dilation - axis->pad;
      gint64 position =
          kernel->conv.transposed ? (p - reach) / axis->stride : p * axis->stride + reach;

      if (position < 0 || position >= axis->in_size ||
          (kernel->conv.transposed && position * axis->stride + reach != p))
        return FALSE;
      *offset += position * axis->in_stride;
      pixel /= axis->out_size;
      tap /= axis->size;
    }
  *offset += pixel * kernel->in[0].strides[0];
  return TRUE;
}

static void
load_patch (const HrProduct *product, gint64 group, gint64 pixel, gint64 column, gint64 n,
            gpointer values)
{
  const Job *job = (const Job *) product;
  const HrView *in = &product->kernel->in[0];
  gint64 size = hr_held_get_size (product->held);
  gint64 tap = column / job->channels, channel = column % job->channels;

  for (gint64 done = 0; done < n; tap++, channel = 0)
    {
      gint64 count = MIN (n - done, job->channels - channel), offset;
      guint8 *to = (guint8 *) values + done * size;

      if (find_input (job, pixel, tap, &offset))
        hr_values_load (to, product->held, in,
                        offset + (group * job->channels + channel) * in->strides[1], in->strides[1],
                        count);
      else
        memset (to, 0, (gsize) (count * size));
      done += count;
    }
}

static void
load_weights (const HrProduct *product, gint64 group, gint64 row, gint64 column, gint64 n,
              gpointer values)
{
  const Job *job = (const Job *) product;
  const HrView *weights = &product->kernel->in[1];
  gboolean transposed = product->kernel->conv.transposed;
  gint64 in_stride = weights->strides[!transposed], out_stride = weights->strides[transposed];
  gint64 offset = group * (transposed ? job->channels : product->n) * weights->strides[0] +
                  row % job->channels * in_stride + column * out_stride;
  gint64 tap = row / job->channels;

  for (int i = HR_MAX_SPATIAL - 1; i >= 0; i--)
    {
      offset += tap % job->window.axes[i].size * job->window.axes[i].second_stride;
      tap /= job->window.axes[i].size;
    }
  hr_values_load (values, product->held, weights, offset, out_stride, n);
}

static void
store_pixel (const HrProduct *product, gint64 group, gint64 pixel, gint64 column, gint64 n,
             gpointer values)
{
  const Job *job = (const Job *) product;
  const HrView *out = &product->kernel->out[0], *bias = hr_kernel_get_input (product->kernel, 2);
  gint64 channel = group * product->n + column, offset = channel * out->strides[1];
  HrValueBlock spare;

  if (bias != NULL)
    hr_values_combine (HR_MAP_ADD, product->held, values,
                       hr_values_peek (&spare, product->held, bias, channel * bias->strides[0],
                                       bias->strides[0], n),
                       n);
  for (int i = HR_MAX_SPATIAL - 1; i >= 0; i--)
    {
      offset += pixel % job->window.axes[i].out_size * job->window.axes[i].out_stride;
      pixel /= job->window.axes[i].out_size;
    }
  hr_values_store (values, product->held, out, offset + pixel * out->strides[0], out->strides[1],
                   n);
}

void
hr_cpu_conv (const HrCpu *cpu, const HrKernel *kernel)
{
  const HrShape *out = &kernel->out[0].shape;
  gint64 groups = MAX (kernel->conv.groups, 1);
  Job job = { .channels = kernel->in[0].shape.dims[1] / groups };

  if (hr_float_conv_run (cpu, kernel))
    return;
  hr_spatial_window_init (&job.window, kernel);
  job.product = (HrProduct){ kernel,
                             groups,
                             out->dims[0] * job.window.out_pixels,
                             out->dims[1] / groups,
                             job.window.taps * job.channels,
                             load_patch,
                             load_weights,
                             store_pixel };
  hr_product_run (&job.product, cpu);
}
