/* Products go to BLAS where it takes them. Convolutions go to the driver's library, or else become
 * products where that pays. */
#include "engine/devices/gpu/hr-gpu-private.h"
#include "engine/devices/hr-fusion.h"
#include "engine/devices/hr-matmul.h"
#include "engine/devices/hr-window.h"

/* A group with fewer output channels, as in a depthwise convolution, makes too thin a product. */
#define MIN_UNFOLDED_CHANNELS 8
/* Patches for a few thousand pixels, which fill a large GPU. */
#define UNFOLDED_BYTES ((guint64) 16 << 20)

/* cuBLAS needs the first to run at all, and keeps a few partial results in the rest. */
#define LEAST_WORKSPACE ((guint64) 16 << 10)
#define MOST_WORKSPACE ((guint64) 4 << 20)
#define WORKSPACE_PER_RESULT 16

static gboolean
suits_blas (const HrGpu *self, const HrKernel *kernel, const HrMatmul *matmul)
{
  HrDtype dtype = kernel->out[0].dtype;

  if (!(self->connection->blas_dtypes >> dtype & 1) || !hr_matmul_is_direct (matmul, dtype) ||
      MAX (matmul->m, matmul->n) > G_MAXINT32 || matmul->k > self->connection->max_blas_depth)
    return FALSE;
  for (guint j = 0; j < HR_MATMUL_ADDEND; j++)
    {
      gint64 start, end;

      hr_kernel_get_span (kernel, matmul->views[j], &start, &end);
      if (start < matmul->views[j]->offset ||
          end / (hr_dtype_get_bits (dtype) / 8) > self->connection->max_blas_offset ||
          MAX (matmul->row_strides[j], matmul->column_strides[j]) > G_MAXINT32)
        return FALSE;
    }
  return TRUE;
}

/* With @flip, the operand's transpose. */
static HrBlasMatrix
describe_matrix (const HrMatmul *matmul, guint operand, gint64 rows, gint64 columns, gboolean flip)
{
  gint64 down = matmul->row_strides[operand], across = matmul->column_strides[operand];
  gboolean row_major = hr_strides_are_row_major (rows, columns, down, across);

  return (HrBlasMatrix){
    .memory = matmul->views[operand]->memory,
    .leading = row_major ? MAX (down, columns) : MAX (across, rows),
    .transposed = row_major != flip,
  };
}

/* A library adds only to what its output holds. Float32 gets its addend afterwards instead, by a
 * map that the next ones can join. A narrower type would be rounded twice. */
static gboolean
adds_afterwards (const HrView *addend, const HrView *out)
{
  return addend != NULL && out->dtype == HR_F32 && !hr_view_lies_within (addend, out, 0);
}

/* Before the library's call. Makes *@beta the factor for what the output then holds. */
static gboolean
put_addend (HrGpu *self, const HrView *addend, const HrView *out, float *beta, GError **error)
{
  HrKernel copy;

  if (addend == NULL || adds_afterwards (addend, out))
    *beta = 0;
  if (*beta == 0 || hr_view_lies_within (addend, out, 0))
    return TRUE;
  hr_kernel_init_copy (&copy, addend, out);
  return hr_gpu_run (self, &copy, error);
}

/* After it. */
static gboolean
add_addend (HrGpu *self, const HrView *addend, const HrView *out, double beta, GError **error)
{
  HrKernel sum = { HR_KERNEL_MAP, 2, 1, { *out }, { *out } };
  guint8 term;

  if (!adds_afterwards (addend, out))
    return TRUE;
  sum.in[1] = *addend;
  hr_map_add (&sum.map, (HrMapInstruction){ HR_MAP_INPUT, HR_F32, 0 });
  term = hr_map_add (&sum.map, (HrMapInstruction){ HR_MAP_INPUT, HR_F32, 1 });
  if (beta != 1)
    term = hr_map_add (
        &sum.map,
        (HrMapInstruction){
            HR_MAP_MUL, HR_F32, term,
            hr_map_add (&sum.map, (HrMapInstruction){ HR_MAP_CONSTANT, HR_F32, .real = beta }) });
  hr_map_add (&sum.map, (HrMapInstruction){ HR_MAP_ADD, HR_F32, 0, term });
  return hr_gpu_push (self, &sum, error);
}

static guint64
get_workspace_bytes (const HrKernel *kernel, const HrTarget *target)
{
  guint64 count = (guint64) hr_shape_get_count (&kernel->out[0].shape);

  if (!target->has_workspace || !hr_dtype_is_float (kernel->out[0].dtype))
    return 0;
  return CLAMP (MIN (count, MOST_WORKSPACE) * WORKSPACE_PER_RESULT, LEAST_WORKSPACE,
                MOST_WORKSPACE) /
         target->alignment * target->alignment;
}

/* The first @bytes of a kernel's scratch. */
static HrView
view_scratch (const HrKernel *kernel, guint64 bytes)
{
  HrView view;

  hr_view_init (&view, kernel->scratch.memory, kernel->scratch.offset, HR_U8,
                &(HrShape){ 1, { (gint64) bytes } });
  return view;
}

static gboolean
call_blas (HrGpu *self, const HrKernel *kernel, HrMatmul *matmul, float beta, GError **error)
{
  /* BLAS writes by columns, so a row-major C is found as Cᵀ = Bᵀ × Aᵀ. */
  gboolean flip =
      hr_strides_are_row_major (matmul->m, matmul->n, matmul->row_strides[HR_MATMUL_OUT],
                                matmul->column_strides[HR_MATMUL_OUT]);
  HrBlasProduct product = {
    .dtype = kernel->out[0].dtype,
    .m = flip ? matmul->n : matmul->m,
    .n = flip ? matmul->m : matmul->n,
    .k = matmul->k,
    .alpha = (float) kernel->matmul.alpha,
    .beta = beta,
    .workspace = view_scratch (kernel, get_workspace_bytes (kernel, &self->parent.target)),
  };
  HrBlasMatrix *matrices[] = { &product.c, flip ? &product.b : &product.a,
                               flip ? &product.a : &product.b };
  gint64 strides[HR_MATMUL_N_OPERANDS], offsets[HR_MATMUL_N_OPERANDS], batches;
  gint64 element_bytes = hr_dtype_get_bits (product.dtype) / 8;
  int longest = 0;

  *matrices[HR_MATMUL_OUT] = describe_matrix (matmul, HR_MATMUL_OUT, matmul->m, matmul->n, flip);
  *matrices[HR_MATMUL_A] = describe_matrix (matmul, HR_MATMUL_A, matmul->m, matmul->k, flip);
  *matrices[HR_MATMUL_B] = describe_matrix (matmul, HR_MATMUL_B, matmul->k, matmul->n, flip);
  for (int axis = 1; axis < matmul->batches.rank; axis++)
    if (matmul->batches.dims[axis] > matmul->batches.dims[longest])
      longest = axis;
  batches = hr_walk_take_axis (&matmul->batches, longest, strides);
  for (gint64 call = 0; call < matmul->batches.count; call++)
    for (gint64 first = 0; first < batches; first += HR_MAX_BLAS_BATCHES)
      {
        hr_walk_locate (&matmul->batches, call, offsets);
        product.batches = MIN (batches - first, HR_MAX_BLAS_BATCHES);
        for (guint j = 0; j < G_N_ELEMENTS (matrices); j++)
          {
            matrices[j]->offset =
                matmul->views[j]->offset / element_bytes + offsets[j] + first * strides[j];
            matrices[j]->batch_stride = strides[j];
          }
        if (!self->driver->multiply (self->connection, &product, error))
          return FALSE;
      }
  return TRUE;
}

static gboolean
call_own_product (HrGpu *self, const HrKernel *kernel, const HrMatmul *matmul, GError **error)
{
  gint64 tiles = matmul->batches.count * hr_divide_up (matmul->m, HR_GPU_TILE) *
                 hr_divide_up (matmul->n, HR_GPU_TILE);
  HrGpuArgs args = { .u.product = { .m = matmul->m,
                                    .n = matmul->n,
                                    .k = matmul->k,
                                    .alpha = (float) kernel->matmul.alpha,
                                    .beta = (float) kernel->matmul.beta } };
  const HrGpuBuilt *built =
      hr_gpu_find (self, HR_GPU_PRODUCT, NULL, matmul->views, HR_MATMUL_N_OPERANDS, error);

  hr_gpu_set_walks (&args, &matmul->batches, NULL);
  memcpy (args.u.product.row_strides, matmul->row_strides, sizeof matmul->row_strides);
  memcpy (args.u.product.column_strides, matmul->column_strides, sizeof matmul->column_strides);
  return built != NULL && hr_gpu_launch_groups (self, built, tiles, 1, &args.u.product.first_tile,
                                                matmul->views, HR_MATMUL_N_OPERANDS, &args, error);
}

gboolean
hr_gpu_matmul (HrGpu *self, const HrKernel *kernel, GError **error)
{
  const HrView *addend = hr_kernel_get_input (kernel, 2), *out = &kernel->out[0];
  float beta = (float) kernel->matmul.beta;
  HrMatmul matmul;

  hr_matmul_init (&matmul, kernel);
  if (!suits_blas (self, kernel, &matmul))
    return call_own_product (self, kernel, &matmul, error);
  return put_addend (self, addend, out, &beta, error) &&
         call_blas (self, kernel, &matmul, beta, error) &&
         add_addend (self, addend, out, kernel->matmul.beta, error);
}

static gboolean
call_window (HrGpu *self, HrGpuFunction function, const HrKernel *kernel, GError **error)
{
  gboolean pools = function == HR_GPU_POOL;
  const HrView *views[] = { &kernel->out[0], &kernel->in[0],
                            pools ? hr_kernel_get_output (kernel, 1) : &kernel->in[1],
                            hr_kernel_get_input (kernel, 2) };
  HrGpuWindowArgs args = {
    .count = hr_shape_get_count (&kernel->out[0].shape),
    .channels = kernel->out[0].shape.dims[1],
    .in_channels = kernel->in[0].shape.dims[1],
    .groups = pools ? 1 : MAX (kernel->conv.groups, 1),
    .transposed = !pools && kernel->conv.transposed,
    .op = pools ? kernel->pool.op : 0,
    .count_pad = pools && kernel->pool.count_pad,
    .column_major = pools && kernel->pool.column_major,
  };
  HrSpatialWindow window;

  hr_spatial_window_init (&window, kernel);
  memcpy (args.axes, window.axes, sizeof args.axes);
  args.taps = window.taps;
  args.in_pixels = window.in_pixels;
  for (guint j = 0; j < G_N_ELEMENTS (views); j++)
    if (views[j] != NULL)
      {
        args.batch_strides[j] = views[j]->strides[0];
        args.channel_strides[j] = views[j]->strides[1];
      }
  return hr_gpu_call (self, function, args.count, views, G_N_ELEMENTS (views), &args, sizeof args,
                      error);
}

gboolean
hr_gpu_pool (HrGpu *self, const HrKernel *kernel, GError **error)
{
  return call_window (self, HR_GPU_POOL, kernel, error);
}

static gboolean
is_product (const HrKernel *kernel)
{
  return !kernel->conv.transposed &&
         kernel->out[0].shape.dims[1] / MAX (kernel->conv.groups, 1) >= MIN_UNFOLDED_CHANNELS &&
         hr_shape_get_count (&kernel->in[1].shape) > 0;
}

/* The bytes of the patches for one position on the output's first spatial axis; 0 if each patch is
 * one pixel. */
static guint64
get_strip_bytes (const HrKernel *kernel)
{
  HrSpatialWindow window;

  hr_spatial_window_init (&window, kernel);
  return window.taps == 1 ? 0
                          : hr_dtype_get_bytes (kernel->in[0].dtype,
                                                window.out_pixels / kernel->out[0].shape.dims[2] *
                                                    window.taps * kernel->in[0].shape.dims[1]);
}

static guint64
get_patch_bytes (const HrKernel *kernel)
{
  const HrShape *out = &kernel->out[0].shape;
  guint64 strip = is_product (kernel) ? get_strip_bytes (kernel) : 0;

  return MIN (strip * out->dims[0] * out->dims[2], MAX (strip, UNFOLDED_BYTES));
}

/* The library's workspace, and then a convolution's patches. */
guint64
hr_gpu_get_scratch_bytes (const HrKernel *kernel, const HrTarget *target)
{
  if ((kernel->kind != HR_KERNEL_CONV && kernel->kind != HR_KERNEL_MATMUL) ||
      hr_kernel_is_empty (kernel) || !hr_gpu_has_kernel (kernel, target))
    return 0;
  return get_workspace_bytes (kernel, target) +
         (kernel->kind == HR_KERNEL_CONV ? get_patch_bytes (kernel) : 0);
}

/* From (image, channel, spatial…) to (group, image, spatial…, channel of the group). */
static HrView
put_channels_last (const HrView *view, gint64 groups)
{
  HrView result = *view;
  int last = view->shape.rank;

  result.shape.rank++;
  result.shape.dims[last] = view->shape.dims[1] / groups;
  result.strides[last] = view->strides[1];
  result.shape.dims[1] = view->shape.dims[0];
  result.strides[1] = view->strides[0];
  result.shape.dims[0] = groups;
  result.strides[0] = result.shape.dims[last] * view->strides[1];
  return result;
}

/* @patches has the output's pixels, and @filters is (output channel, element of a patch). */
static gboolean
multiply_patches (HrGpu *self, const HrKernel *conv, const HrView *patches, const HrView *filters,
                  const HrView *out, GError **error)
{
  gint64 groups = MAX (conv->conv.groups, 1);
  int last = out->shape.rank;
  HrKernel product = {
    .kind = HR_KERNEL_MATMUL,
    .n_inputs = hr_kernel_get_input (conv, 2) != NULL ? 3 : 2,
    .n_outputs = 1,
    .in = { put_channels_last (patches, groups), *filters, conv->in[2] },
    .out = { put_channels_last (out, groups) },
    .scratch = conv->scratch,
    .matmul = { 1, 1 },
  };

  for (guint i = 1; i < product.n_inputs; i++)
    {
      HrView *view = &product.in[i];
      gint64 channel_stride = view->strides[0];

      view->shape = product.out[0].shape;
      memset (view->strides, 0, sizeof view->strides);
      view->strides[0] = view->shape.dims[last] * channel_stride;
      view->strides[last] = channel_stride;
    }
  product.in[1].shape.dims[last - 1] = filters->shape.dims[1];
  product.in[1].strides[last - 1] = filters->strides[1];
  return hr_gpu_matmul (self, &product, error);
}

/* Makes @patches the pixels that a window of one tap reads. FALSE if some are padding. */
static gboolean
view_pixels (const HrKernel *kernel, HrView *patches)
{
  const HrKernelWindow *window = &kernel->conv.window;

  *patches = kernel->in[0];
  for (int axis = 2; axis < patches->shape.rank; axis++)
    {
      gint64 first = -window->pad[axis - 2], count = kernel->out[0].shape.dims[axis];

      if (first < 0 || first + (count - 1) * window->stride[axis - 2] >= patches->shape.dims[axis])
        return FALSE;
      hr_view_narrow (patches, axis, first, count);
      patches->strides[axis] *= window->stride[axis - 2];
    }
  return TRUE;
}

/* Convolves @part, which is some of the images or some strips of one. */
static gboolean
unfold_and_multiply (HrGpu *self, HrKernel *part, const HrView *filters, gint64 offset,
                     GError **error)
{
  HrView out = part->out[0];
  HrShape shape = out.shape;
  guint8 order[HR_MAX_RANK] = { 0 };

  shape.dims[1] = filters->shape.dims[1] * MAX (part->conv.groups, 1);
  for (int i = 1; i < shape.rank; i++)
    order[i] = i + 1 < shape.rank ? i + 1 : 1;
  hr_view_init (&part->out[0], part->scratch.memory, offset, part->in[0].dtype, &shape);
  hr_view_set_order (&part->out[0], order);
  return call_window (self, HR_GPU_UNFOLD, part, error) &&
         multiply_patches (self, part, &part->out[0], filters, &out, error);
}

static gboolean
convolve_in_strips (HrGpu *self, const HrKernel *kernel, const HrView *filters, GError **error)
{
  gint64 images = kernel->out[0].shape.dims[0], height = kernel->out[0].shape.dims[2];
  gint64 strips = (gint64) (get_patch_bytes (kernel) / get_strip_bytes (kernel));
  gint64 offset =
      kernel->scratch.offset + (gint64) get_workspace_bytes (kernel, &self->parent.target);
  gint64 together = MAX (strips / height, 1);

  for (gint64 image = 0; image < images; image += together)
    for (gint64 top = 0; top < height; top += strips)
      {
        HrKernel part = *kernel;

        hr_view_narrow (&part.in[0], 0, image, MIN (together, images - image));
        hr_view_narrow (&part.out[0], 0, image, MIN (together, images - image));
        hr_view_narrow (&part.out[0], 2, top, MIN (strips, height - top));
        part.conv.window.pad[0] -= top * part.conv.window.stride[0];
        if (!hr_gpu_flush (self, error) ||
            !unfold_and_multiply (self, &part, filters, offset, error))
          return FALSE;
      }
  return TRUE;
}

/* Sets @done, unless the driver's library declines. */
static gboolean
offer_convolution (HrGpu *self, const HrKernel *kernel, gboolean *done, GError **error)
{
  const HrView *out = &kernel->out[0];
  HrView spread = { kernel->in[2].memory,
                    kernel->in[2].offset,
                    kernel->in[2].dtype,
                    out->shape,
                    { 0, kernel->in[2].strides[0] } };
  const HrView *bias = hr_kernel_get_input (kernel, 2) != NULL ? &spread : NULL;
  HrKernel offered = *kernel;
  float beta = 1;

  offered.scratch = view_scratch (kernel, hr_gpu_get_scratch_bytes (kernel, &self->parent.target));
  if (!put_addend (self, bias, out, &beta, error))
    return FALSE;
  *done = self->driver->convolve (self->connection, &offered, beta);
  return !*done || add_addend (self, bias, out, 1, error);
}

gboolean
hr_gpu_conv (HrGpu *self, const HrKernel *kernel, GError **error)
{
  HrView filters = kernel->in[1], patches;
  gint64 channels = filters.shape.dims[0];
  gboolean done = FALSE;

  if (self->driver->convolve != NULL && !offer_convolution (self, kernel, &done, error))
    return FALSE;
  if (done)
    return TRUE;
  if (is_product (kernel) &&
      hr_view_reshape (
          &filters, &(HrShape){ 2, { channels, hr_shape_get_count (&filters.shape) / channels } }))
    {
      if (get_strip_bytes (kernel) > 0)
        return convolve_in_strips (self, kernel, &filters, error);
      if (view_pixels (kernel, &patches))
        return multiply_patches (self, kernel, &patches, &filters, &kernel->out[0], error);
    }
  return call_window (self, HR_GPU_CONV, kernel, error);
}
