/* Gathers the patches of a tile of output pixels, a block of the sum at a time, and multiplies them
 * by the weights. Unlike oneDNN's convolutions this takes any strides and padding as they come,
 * which differ from chunk to chunk, and keeps no packed copy. A row of the weights is one input
 * channel of one tap, so weights with their channels last are a matrix as they lie. */
#include "engine/devices/cpu/hr-float-conv.h"

#include "engine/devices/cpu/hr-gemm.h"
#include "engine/devices/cpu/hr-winograd.h"
#include "engine/devices/hr-matmul.h"
#include "engine/devices/hr-window.h"

/* A tile of patches fits the second-level cache beside a panel of weights. */
#define TILE_PIXELS 144
#define DEPTH 384
#define PANEL_WIDTH 128
#define TILES_PER_THREAD 4
#define LAST_AXIS (HR_MAX_SPATIAL - 1)

typedef struct
{
  const HrKernel *kernel;
  HrSpatialWindow window;
  gboolean depthwise, is_matrix;
  gint64 groups, channels, m, k; /* input channels, output channels and rows, of one group */
  gint64 line, pixel_stride;     /* so many output pixels in a row are evenly spaced */
  gint64 tile_pixels, tiles_per_line, tile_channels, tiles_across;
} Job;

static float *
get_floats (const HrView *view)
{
  return hr_view_get_data (view);
}

static gint64
get_tap_offset (const Job *job, gint64 tap)
{
  gint64 offset = 0;

  for (int i = LAST_AXIS; i >= 0; tap /= job->window.axes[i--].size)
    offset += tap % job->window.axes[i].size * job->window.axes[i].second_stride;
  return offset;
}

/* From one of a group's rows and output channels on, for as long as the tap is the same. */
static HrMatrix
get_weights (const Job *job, gint64 group, gint64 row, gint64 column)
{
  const HrView *view = &job->kernel->in[1];
  HrMatrix of_tap = { get_floats (view) + get_tap_offset (job, row / job->channels),
                      view->strides[1], view->strides[0] };

  return hr_matrix_move (of_tap, row % job->channels, group * job->m + column);
}

static gboolean
are_weights_a_matrix (const Job *job)
{
  const HrView *view = &job->kernel->in[1];

  for (gint64 tap = 0; tap < job->window.taps; tap++)
    if (get_tap_offset (job, tap) != tap * job->channels)
      return FALSE;
  return view->strides[1] == 1 && view->strides[0] >= job->k;
}

static void
clear_rows (HrMatrix tile, gint64 begin, gint64 end, gint64 columns)
{
  for (gint64 row = begin; row < end; row++)
    memset (hr_matrix_move (tile, row, 0).data, 0, (gsize) columns * sizeof (float));
}

/* Fills a row of @tile for each of @n_pixels with what one tap reads of some input channels. */
static void
gather_tap (const Job *job, gint64 pixel, gint64 n_pixels, gint64 tap, gint64 channel,
            gint64 n_channels, HrMatrix tile)
{
  const HrView *in = &job->kernel->in[0];
  const HrWindowAxis *last = &job->window.axes[LAST_AXIS];

  for (gint64 done = 0, run; done < n_pixels; done += run)
    {
      gint64 rest = (pixel + done) / last->out_size, x = (pixel + done) % last->out_size,
             taps = tap / last->size;
      gint64 start = x * last->stride + tap % last->size * last->dilation - last->pad;
      gint64 offset = channel * in->strides[1], first, end;

      run = MIN (n_pixels - done, last->out_size - x);
      first = CLAMP (hr_divide_up (-start, last->stride), 0, run);
      end = CLAMP (hr_divide_up (last->in_size - start, last->stride), first, run);
      for (int i = LAST_AXIS - 1; i >= 0; i--)
        {
          const HrWindowAxis *axis = &job->window.axes[i];
          gint64 position =
              rest % axis->out_size * axis->stride + taps % axis->size * axis->dilation - axis->pad;

          if (position < 0 || position >= axis->in_size)
            end = first;
          offset += position * axis->in_stride;
          rest /= axis->out_size;
          taps /= axis->size;
        }
      offset += rest * in->strides[0] + (start + first * last->stride) * last->in_stride;
      clear_rows (tile, done, done + first, n_channels);
      if (end > first)
        hr_simd_get ()->copy_block (
            hr_matrix_move (tile, done + first, 0).data, tile.row,
            (HrMatrix){ get_floats (in) + offset, last->stride * last->in_stride, in->strides[1] },
            end - first, n_channels);
      clear_rows (tile, done + end, done + run, n_channels);
    }
}

typedef struct
{
  gint64 group, pixel, n_pixels;
  gint64 left, right; /* output channels of the group */
  HrMatrix out;       /* from the group's first channel */
} Tile;

/* For weights that are no matrix: copies them into one, a panel at a time. */
static void
multiply_by_panels (const Job *job, const Tile *tile, gint64 top, HrGemm gemm)
{
  _Alignas(64) float panel[DEPTH * PANEL_WIDTH];

  for (gint64 left = tile->left; left < tile->right; left += PANEL_WIDTH)
    {
      gemm.n = MIN (PANEL_WIDTH, tile->right - left);
      gemm.b = (HrMatrix){ panel, gemm.n, 1 };
      gemm.c = gemm.addend = hr_matrix_move (tile->out, 0, left);
      for (gint64 done = 0, count; done < gemm.k; done += count)
        {
          count = MIN (gemm.k - done, job->channels - (top + done) % job->channels);
          hr_simd_get ()->copy_block (panel + done * gemm.n, gemm.n,
                                      get_weights (job, tile->group, top + done, left), count,
                                      gemm.n);
        }
      hr_gemm_run (&gemm);
    }
}

static void
multiply_tile (const Job *job, const Tile *tile, float *patches)
{
  HrMatrix out = hr_matrix_move (tile->out, 0, tile->left);

  for (gint64 top = 0; top < job->k; top += DEPTH)
    {
      gint64 depth = MIN (DEPTH, job->k - top);
      HrGemm gemm = { tile->n_pixels,
                      tile->right - tile->left,
                      depth,
                      1,
                      1,
                      { patches, depth, 1 },
                      get_weights (job, tile->group, top, tile->left),
                      out,
                      out };

      for (gint64 done = 0, count; done < depth; done += count)
        {
          gint64 tap = (top + done) / job->channels, channel = (top + done) % job->channels;

          count = MIN (depth - done, job->channels - channel);
          gather_tap (job, tile->pixel, tile->n_pixels, tap, tile->group * job->channels + channel,
                      count, hr_matrix_move (gemm.a, 0, done));
        }
      if (job->is_matrix)
        hr_gemm_run (&gemm);
      else
        multiply_by_panels (job, tile, top, gemm);
    }
}

static void
weigh_tile (const Job *job, const Tile *tile, float *patches)
{
  const HrSimd *simd = hr_simd_get ();
  gint64 width = tile->right - tile->left;
  _Alignas(64) float weights[DEPTH];

  for (gint64 tap = 0; tap < job->window.taps; tap++)
    {
      simd->copy_block (weights, 0, get_weights (job, 0, tap, tile->left), 1, width);
      gather_tap (job, tile->pixel, tile->n_pixels, tap, tile->left, width,
                  (HrMatrix){ patches, width, 1 });
      for (gint64 i = 0; i < tile->n_pixels; i++)
        simd->multiply_add (hr_matrix_move (tile->out, i, tile->left).data, patches + i * width,
                            weights, width);
    }
}

static Tile
find_tile (const Job *job, gint64 index)
{
  const HrView *out = &job->kernel->out[0];
  gint64 down = index / job->tiles_across / job->groups,
         along = down % job->tiles_per_line * job->tile_pixels;
  Tile tile = {
    .group = index / job->tiles_across % job->groups,
    .pixel = down / job->tiles_per_line * job->line + along,
    .n_pixels = MIN (job->tile_pixels, job->line - along),
    .left = index % job->tiles_across * job->tile_channels,
  };
  gint64 rest = tile.pixel, offset = tile.group * job->m * out->strides[1];

  for (int i = LAST_AXIS; i >= 0; rest /= job->window.axes[i--].out_size)
    offset += rest % job->window.axes[i].out_size * job->window.axes[i].out_stride;
  tile.right = MIN (tile.left + job->tile_channels, job->m);
  tile.out = (HrMatrix){ get_floats (out) + offset + rest * out->strides[0], job->pixel_stride,
                         out->strides[1] };
  return tile;
}

static void
run_tiles (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const Job *job = data;
  const HrView *view = hr_kernel_get_input (job->kernel, 2);
  float zero = 0;
  HrMatrix bias = view != NULL ? (HrMatrix){ get_floats (view), 0, view->strides[0] }
                               : (HrMatrix){ &zero, 0, 0 };
  _Alignas(64) float patches[TILE_PIXELS * DEPTH];

  for (gint64 index = begin; index < end; index++)
    {
      Tile tile = find_tile (job, index);

      hr_matrix_copy (hr_matrix_move (tile.out, 0, tile.left),
                      hr_matrix_move (bias, 0, tile.group * job->m + tile.left), tile.n_pixels,
                      tile.right - tile.left);
      (job->depthwise ? weigh_tile : multiply_tile) (job, &tile, patches);
    }
}

static void
find_lines (Job *job)
{
  const HrView *out = &job->kernel->out[0];

  job->line = 1;
  job->pixel_stride = 1;
  for (int axis = out->shape.rank - 1; axis >= 0; axis--)
    {
      if (axis == 1 || out->shape.dims[axis] == 1)
        continue;
      if (job->line == 1)
        job->pixel_stride = out->strides[axis];
      else if (out->strides[axis] != job->line * job->pixel_stride)
        return;
      job->line *= out->shape.dims[axis];
    }
}

/* Returns the number of tiles. */
static gint64
choose_tiles (Job *job, guint threads)
{
  gint64 n_lines = job->kernel->out[0].shape.dims[0] * job->window.out_pixels / job->line;
  gint64 limit = job->depthwise ? TILE_PIXELS / 4 : TILE_PIXELS, down;

  job->tile_pixels = hr_split_evenly (job->line, limit, HR_GEMM_ROW_STEP);
  job->tiles_per_line = hr_divide_up (job->line, job->tile_pixels);
  down = n_lines * job->tiles_per_line * job->groups;
  /* Tiles side by side gather the same patches, so they are only for keeping threads busy. */
  job->tile_channels =
      job->depthwise ? DEPTH
      : down >= TILES_PER_THREAD * (gint64) threads
          ? job->m
          : hr_divide_up (job->m, PANEL_WIDTH / 2 * (gint64) threads) * PANEL_WIDTH / 2;
  job->tiles_across = hr_divide_up (job->m, job->tile_channels);
  return down * job->tiles_across;
}

/* A window of one pixel makes a plain product, whose rows are the pixels. */
static gboolean
run_pointwise (const HrCpu *cpu, const HrKernel *kernel, const HrSpatialWindow *window)
{
  HrKernel product = { HR_KERNEL_MATMUL, kernel->n_inputs, 1, .matmul = { 1, 1 } };
  int rank = kernel->out[0].shape.rank, order[HR_MAX_RANK] = { 0 };
  HrView *pixels = &product.in[0], *filters = &product.in[1];
  HrMatmul matmul;
  HrShape shape;

  for (int i = 1; i < rank; i++)
    order[i] = i + 1 < rank ? i + 1 : 1;
  memcpy (product.in, kernel->in, kernel->n_inputs * sizeof (HrView));
  product.out[0] = kernel->out[0];
  hr_view_permute (&product.out[0], order);
  hr_view_permute (pixels, order);
  for (int i = 1; i < rank - 1; i++)
    {
      const HrWindowAxis *axis = &window->axes[HR_MAX_SPATIAL + 1 - rank + i];

      if (axis->size != 1 || axis->pad != 0 || (axis->out_size - 1) * axis->stride >= axis->in_size)
        return FALSE;
      pixels->shape.dims[i] = axis->out_size;
      pixels->strides[i] *= axis->stride;
    }
  filters->shape.rank = 2;
  hr_view_permute (filters, (const int[]){ 1, 0 });
  shape = product.out[0].shape;
  if (hr_kernel_get_input (&product, 2) != NULL)
    hr_view_broadcast (&product.in[2], &shape);
  shape.dims[rank - 2] = filters->shape.dims[0];
  hr_view_broadcast (filters, &shape);
  hr_matmul_init (&matmul, &product);
  if (!hr_matmul_is_direct (&matmul, HR_F32) || pixels->strides[rank - 1] != 1 ||
      (matmul.batches.count > 1 && matmul.m < TILE_PIXELS))
    return FALSE;
  hr_cpu_matmul (cpu, &product);
  return TRUE;
}

static gboolean
run_forwards (const HrCpu *cpu, const HrKernel *kernel)
{
  const HrView *out = &kernel->out[0];
  gint64 groups = MAX (kernel->conv.groups, 1), n_tiles;
  Job job = { kernel, .channels = kernel->in[0].shape.dims[1] / groups };

  hr_spatial_window_init (&job.window, kernel);
  if (groups == 1 && (run_pointwise (cpu, kernel, &job.window) || hr_winograd_run (cpu, kernel)))
    return TRUE;
  job.depthwise =
      job.channels == 1 && groups == out->shape.dims[1] && groups > 1 && out->strides[1] == 1;
  job.groups = job.depthwise ? 1 : groups;
  job.m = out->shape.dims[1] / job.groups;
  job.k = job.window.taps * job.channels;
  find_lines (&job);
  if (!hr_strides_are_row_major (job.line, job.m, job.pixel_stride, out->strides[1]) &&
      !hr_strides_are_row_major (job.m, job.line, out->strides[1], job.pixel_stride))
    return FALSE;
  job.is_matrix = are_weights_a_matrix (&job);
  n_tiles = choose_tiles (&job, cpu->threads);
  hr_cpu_share (cpu, n_tiles, job.tile_pixels * job.k * (1 + MIN (job.m, job.tile_channels) / 8),
                run_tiles, &job);
  return TRUE;
}

/* Narrows @part to the outputs at @phase, @phase + stride, … along one axis. They are an ordinary
 * convolution by every stride-th tap, backwards. */
static void
take_phase (HrKernel *part, int i, gint64 phase)
{
  HrKernelWindow *window = &part->conv.window;
  HrView *weights = &part->in[1], *out = &part->out[0];
  gint64 stride = window->stride[i], size = weights->shape.dims[2 + i];
  gint64 first = ((phase + window->pad[i]) % stride + stride) % stride;
  gint64 taps = hr_divide_up (size - first, stride), last = first + (taps - 1) * stride;

  hr_view_narrow (weights, 2 + i, last, taps);
  weights->strides[2 + i] *= -stride;
  hr_view_narrow (out, 2 + i, phase, hr_divide_up (out->shape.dims[2 + i] - phase, stride));
  out->strides[2 + i] *= stride;
  window->pad[i] = (last - phase - window->pad[i]) / stride;
  window->stride[i] = 1;
}

static void
run_phases (const HrCpu *cpu, const HrKernel *kernel, int i)
{
  if (2 + i == kernel->out[0].shape.rank)
    {
      hr_cpu_conv (cpu, kernel);
      return;
    }
  for (gint64 phase = 0;
       phase < MIN (kernel->conv.window.stride[i], kernel->out[0].shape.dims[2 + i]); phase++)
    {
      HrKernel part = *kernel;

      take_phase (&part, i, phase);
      run_phases (cpu, &part, i + 1);
    }
}

static gboolean
run_transposed (const HrCpu *cpu, const HrKernel *kernel)
{
  HrKernel forwards = *kernel;

  for (int i = 0; 2 + i < kernel->out[0].shape.rank; i++)
    if (kernel->conv.groups > 1 || kernel->conv.window.dilation[i] != 1 ||
        kernel->in[1].shape.dims[2 + i] < kernel->conv.window.stride[i])
      return FALSE;
  forwards.conv.transposed = FALSE;
  hr_view_permute (&forwards.in[1], (const int[]){ 1, 0, 2, 3, 4 });
  run_phases (cpu, &forwards, 0);
  return TRUE;
}

gboolean
hr_float_conv_run (const HrCpu *cpu, const HrKernel *kernel)
{
  for (guint i = 0; i <= kernel->n_inputs; i++)
    if (hr_view_is_present (hr_kernel_get_operand (kernel, i)) &&
        hr_kernel_get_operand (kernel, i)->dtype != HR_F32)
      return FALSE;
  if (hr_shape_get_count (&kernel->in[1].shape) == 0)
    return FALSE;
  return kernel->conv.transposed ? run_transposed (cpu, kernel) : run_forwards (cpu, kernel);
}
