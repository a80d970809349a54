#include "engine/devices/gpu/hr-cudnn.h"

#include "engine/devices/gpu/hr-cuda-api.h"
#include "engine/devices/hr-device-private.h"
#include "engine/platform/hr-library.h"

#define MAX_RANK (2 + HR_MAX_SPATIAL)

typedef struct
{
  HR_CUDNN_FUNCTIONS (HR_API_MEMBER)
} Api;

struct _HrCudnn
{
  gpointer handle, in, out, filter, conv;
  gboolean is_ready;
};

static Api api;

static gpointer
load (gpointer unused)
{
  static const HrSymbol symbols[] = { HR_CUDNN_FUNCTIONS (HR_API_SYMBOL){ NULL } };

  return hr_library_load_toolkit (HR_TOOLKIT_CUDNN, HR_ANY_VERSION, symbols, &api) ? &api : NULL;
}

HrCudnn *
hr_cudnn_new (gpointer stream)
{
  static GOnce once = G_ONCE_INIT;
  HrCudnn *self = g_new0 (HrCudnn, 1);

  if (g_once (&once, load, NULL) == NULL || api.cudnnCreate (&self->handle) != 0)
    self->handle = NULL;
  self->is_ready = self->handle != NULL && api.cudnnSetStream (self->handle, stream) == 0 &&
                   api.cudnnCreateTensorDescriptor (&self->in) == 0 &&
                   api.cudnnCreateTensorDescriptor (&self->out) == 0 &&
                   api.cudnnCreateFilterDescriptor (&self->filter) == 0 &&
                   api.cudnnCreateConvolutionDescriptor (&self->conv) == 0;
  return self;
}

void
hr_cudnn_free (HrCudnn *self)
{
  g_clear_pointer (&self->conv, api.cudnnDestroyConvolutionDescriptor);
  g_clear_pointer (&self->filter, api.cudnnDestroyFilterDescriptor);
  g_clear_pointer (&self->out, api.cudnnDestroyTensorDescriptor);
  g_clear_pointer (&self->in, api.cudnnDestroyTensorDescriptor);
  g_clear_pointer (&self->handle, api.cudnnDestroy);
  g_free (self);
}

static int
get_type (HrDtype dtype)
{
  return dtype == HR_F32    ? HR_CUDNN_F32
         : dtype == HR_F16  ? HR_CUDNN_F16
         : dtype == HR_BF16 ? HR_CUDNN_BF16
                            : -1;
}

/* cuDNN counts in 32 bits, forwards, and on two spatial axes at least. Returns the rank, or 0. */
static int
describe_view (const HrView *view, int *dims, int *strides)
{
  gint64 span = 1;

  for (int axis = 0; axis < MAX (view->shape.rank, 4); axis++)
    {
      gint64 size = axis < view->shape.rank ? view->shape.dims[axis] : 1;

      if (size == 0 || (size > 1 && view->strides[axis] <= 0) ||
          (span += size > 1 ? (size - 1) * view->strides[axis] : 0) > G_MAXINT32)
        return 0;
      dims[axis] = (int) size;
      strides[axis] = size > 1 ? (int) view->strides[axis] : 0;
    }
  /* An axis of one position takes the stride that makes the tensor look packed. */
  for (int axis = MAX (view->shape.rank, 4) - 1, next = 0; axis >= 0; next = axis--)
    if (dims[axis] == 1)
      strides[axis] = axis == 0         ? (int) span
                      : next != 0       ? (int) MIN ((gint64) dims[next] * strides[next], span)
                      : strides[1] == 1 ? dims[1]
                                        : 1;
  return MAX (view->shape.rank, 4);
}

static gboolean
set_tensor (gpointer descriptor, const HrView *view)
{
  int dims[MAX_RANK], strides[MAX_RANK], rank = describe_view (view, dims, strides);

  return rank > 0 && api.cudnnSetTensorNdDescriptor (descriptor, get_type (view->dtype), rank, dims,
                                                     strides) == 0;
}

static gboolean
set_filter (gpointer descriptor, const HrView *view)
{
  int dims[MAX_RANK], strides[MAX_RANK], rank = describe_view (view, dims, strides),
                                         order[HR_MAX_RANK] = { 0 };
  gboolean is_plain = hr_view_is_row_major (view);
  HrView turned = *view;

  for (int i = 1; i < view->shape.rank; i++)
    order[i] = i + 1 < view->shape.rank ? i + 1 : 1;
  hr_view_permute (&turned, order);
  return rank > 0 && (is_plain || hr_view_is_row_major (&turned)) &&
         api.cudnnSetFilterNdDescriptor (
             descriptor, get_type (view->dtype),
             is_plain ? HR_CUDNN_CHANNELS_FIRST : HR_CUDNN_CHANNELS_LAST, rank, dims) == 0;
}

/* cuDNN pads both ends alike. Narrows @in to what is read, and fails unless that suits it. */
static gboolean
set_window (gpointer descriptor, const HrKernel *kernel, HrView *in)
{
  const HrKernelWindow *window = &kernel->conv.window;
  int pads[HR_MAX_SPATIAL] = { 0 }, strides[] = { 1, 1, 1 }, dilations[] = { 1, 1, 1 };

  for (int i = 0; 2 + i < in->shape.rank; i++)
    {
      gint64 reach = (kernel->in[1].shape.dims[2 + i] - 1) * window->dilation[i] + 1,
             needed = (kernel->out[0].shape.dims[2 + i] - 1) * window->stride[i] + reach,
             pad = MAX (window->pad[i], 0), first = pad - window->pad[i],
             size = MIN (in->shape.dims[2 + i] - first, needed - pad);

      if (size <= 0 || size + 2 * pad < needed || size + 2 * pad >= needed + window->stride[i] ||
          needed + window->stride[i] + window->dilation[i] > G_MAXINT32)
        return FALSE;
      hr_view_narrow (in, 2 + i, first, size);
      pads[i] = (int) pad;
      strides[i] = (int) window->stride[i];
      dilations[i] = (int) window->dilation[i];
    }
  /* Tensor cores would round float32 to ten bits. */
  return api.cudnnSetConvolutionNdDescriptor (descriptor, MAX (in->shape.rank - 2, 2), pads,
                                              strides, dilations, HR_CUDNN_CORRELATION,
                                              HR_CUDNN_F32) == 0 &&
         api.cudnnSetConvolutionGroupCount (descriptor, (int) MAX (kernel->conv.groups, 1)) == 0 &&
         api.cudnnSetConvolutionMathType (descriptor, in->dtype == HR_F32
                                                          ? HR_CUDNN_NO_TENSOR_CORES
                                                          : HR_CUDNN_TENSOR_CORES) == 0;
}

gboolean
hr_cudnn_convolve (HrCudnn *self, const HrKernel *kernel, float beta)
{
  const HrView *weights = &kernel->in[1], *out = &kernel->out[0];
  size_t room = (size_t) kernel->scratch.shape.dims[0], needed;
  HrCudnnChoice choices[2 * HR_CUDNN_N_ALGORITHMS];
  HrView in = kernel->in[0];
  const float one = 1;
  int count = 0;

  if (!self->is_ready || kernel->conv.transposed || get_type (out->dtype) < 0 ||
      in.dtype != out->dtype || weights->dtype != out->dtype ||
      !set_window (self->conv, kernel, &in) || !set_tensor (self->in, &in) ||
      !set_tensor (self->out, out) || !set_filter (self->filter, weights) ||
      api.cudnnGetConvolutionForwardAlgorithm_v7 (self->handle, self->in, self->filter, self->conv,
                                                  self->out, G_N_ELEMENTS (choices), &count,
                                                  choices) != 0)
    return FALSE;
  /* The fastest come first. From the FFT on, they spread a NaN and an error over a whole tile. */
  for (int i = 0; i < count; i++)
    if (choices[i].status == 0 && choices[i].algorithm < HR_CUDNN_FFT &&
        api.cudnnGetConvolutionForwardWorkspaceSize (self->handle, self->in, self->filter,
                                                     self->conv, self->out, choices[i].algorithm,
                                                     &needed) == 0 &&
        needed <= room)
      return api.cudnnConvolutionForward (self->handle, &one, self->in, hr_view_get_data (&in),
                                          self->filter, hr_view_get_data (weights), self->conv,
                                          choices[i].algorithm, hr_view_get_data (&kernel->scratch),
                                          room, &beta, self->out, hr_view_get_data (out)) == 0;
  return FALSE;
}
