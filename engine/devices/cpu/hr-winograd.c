/* Winograd's F(2 × 2, 3 × 3). No output depends on a pixel outside its own window, which is not so
 * of the larger forms. The filters are transformed a block at a time, on the stack, so nothing is
 * kept between runs. */
#include "engine/devices/cpu/hr-winograd.h"

#include "engine/devices/cpu/hr-gemm.h"
#include "engine/devices/hr-window.h"

/* Input and output channels of a block of filters. */
#define BLOCK 64
/* Channels come in whole vectors. */
#define CHANNEL_STEP 16
/* Tiles of 2 × 2 outputs that share a block. Their outputs fit the second-level cache beside it. */
#define MAX_TILES 240
#define MIN_TILES 24
#define POINTS 16
/* Tiles of one row whose pixels are copied together, if their channels are not last. */
#define BAND_TILES 32
#define BAND_PIXELS (2 * BAND_TILES + 2)
/* The gap keeps the sixteen from competing for one place in the cache. */
#define FILTER_STRIDE (BLOCK * BLOCK + 16)
#define STRIP_STRIDE (HR_STRIP_ROWS * BLOCK + 16)

typedef struct
{
  const HrKernel *kernel;
  HrWindowAxis y, x;
  gint64 rows, columns, n_tiles; /* tiles of one picture, and of all */
  gint64 height, width, across;  /* tiles and output channels of a piece; pieces side by side */
  _Atomic gboolean is_finite;
} Job;

typedef struct
{
  gint64 left, n, top, k; /* output and input channels */
  _Alignas(64) float bias[BLOCK], spare[BLOCK], filters[POINTS * FILTER_STRIDE];
  _Alignas(64) float inputs[POINTS * STRIP_STRIDE], sums[POINTS * STRIP_STRIDE];
  _Alignas(64) float band[4][BAND_PIXELS][BLOCK];
} Block;

static void
load_filters (const Job *job, Block *block)
{
  const HrSimd *simd = hr_simd_get ();
  const HrView *view = &job->kernel->in[1];

  for (gint64 i = 0; i < 3; i++)
    for (gint64 j = 0; j < 3; j++)
      {
        HrMatrix tap = { (float *) hr_view_get_data (view) + i * job->y.second_stride +
                             j * job->x.second_stride,
                         view->strides[1], view->strides[0] };

        simd->pack_panel (block->filters + ((i + i / 2) * 4 + j + j / 2) * FILTER_STRIDE,
                          hr_matrix_move (tap, block->top, block->left), block->k, block->n);
      }
  simd->spread_filters (block->filters, FILTER_STRIDE,
                        block->k * hr_divide_up (block->n, simd->tile) * simd->tile);
}

/* Points at the @side × @side pixels of @view from @y and @x on, or at @outside. */
static inline void
find_pixels (const HrView *view, gint64 picture, gint64 channel, gint64 y, gint64 x, gint64 side,
             const float *outside, float **pixels)
{
  float *first = (float *) hr_view_get_data (view) + picture * view->strides[0] + channel;

  for (gint64 i = y; i < y + side; i++)
    for (gint64 j = x; j < x + side; j++)
      *pixels++ = i >= 0 && i < view->shape.dims[2] && j >= 0 && j < view->shape.dims[3]
                      ? first + i * view->strides[2] + j * view->strides[3]
                      : (float *) outside;
}

static void
load_band (const Job *job, Block *block, gint64 picture, gint64 y, gint64 x)
{
  const HrView *in = &job->kernel->in[0];
  gint64 count = MIN (BAND_PIXELS, 2 * job->columns + 2 - job->x.pad - x);

  for (gint64 i = 0; i < 4; i++)
    {
      gint64 first = CLAMP (-x, 0, count), end = y + i >= 0 && y + i < in->shape.dims[2]
                                                     ? CLAMP (in->shape.dims[3] - x, first, count)
                                                     : first;

      memset (block->band[i], 0, (gsize) first * sizeof block->band[i][0]);
      memset (block->band[i] + end, 0, (gsize) (count - end) * sizeof block->band[i][0]);
      if (end > first)
        hr_simd_get ()->copy_block (
            block->band[i][first], BLOCK,
            (HrMatrix){ (float *) hr_view_get_data (in) + picture * in->strides[0] +
                            block->top * in->strides[1] + (y + i) * in->strides[2] +
                            (x + first) * in->strides[3],
                        in->strides[3], in->strides[1] },
            end - first, block->k);
    }
}

static gboolean
add_strip (const Job *job, Block *block, gint64 first, gint64 count, gboolean is_first)
{
  static const float zeros[BLOCK];
  const HrSimd *simd = hr_simd_get ();
  const HrView *in = &job->kernel->in[0], *out = &job->kernel->out[0];
  float *inputs[POINTS], *outputs[HR_STRIP_ROWS][4];
  gint64 x = first % job->columns, y = first / job->columns % job->rows,
         picture = first / job->columns / job->rows;
  gboolean is_finite = TRUE;

  for (gint64 i = 0; i < count; i++)
    {
      gint64 place = x % BAND_TILES;

      if (in->strides[1] == 1)
        find_pixels (in, picture, block->top, 2 * y - job->y.pad, 2 * x - job->x.pad, 4, zeros,
                     inputs);
      else
        {
          if (place == 0 || (is_first && i == 0))
            load_band (job, block, picture, 2 * y - job->y.pad, 2 * (x - place) - job->x.pad);
          for (gint64 point = 0; point < POINTS; point++)
            inputs[point] = block->band[point / 4][2 * place + point % 4];
        }
      find_pixels (out, picture, block->left, 2 * y, 2 * x, 2, block->spare, outputs[i]);
      simd->spread_inputs (block->inputs + i * BLOCK, STRIP_STRIDE, (const float **) inputs,
                           block->k);
      x = x + 1 < job->columns ? x + 1 : 0;
      y = x > 0 ? y : y + 1 < job->rows ? y + 1 : 0;
      picture += x == 0 && y == 0;
    }
  for (gint64 point = 0; point < POINTS; point++)
    {
      /* The pixels of the next strip, unless a row ends. */
      HrWanted wanted = { (guintptr) inputs[point / 4 * 4 + 1] +
                              (guintptr) ((3 + point % 4 * 3) * in->strides[3]) * sizeof (float),
                          (guintptr) in->strides[3] * sizeof (float), 3 };

      simd->multiply_strip (&(HrGemm){ count, block->n, block->k, 1, 0,
                                       .a = { block->inputs + point * STRIP_STRIDE, BLOCK, 1 },
                                       .b = { block->filters + point * FILTER_STRIDE },
                                       .c = { block->sums + point * STRIP_STRIDE, BLOCK, 1 } },
                            &wanted, 1);
    }
  for (gint64 i = 0; i < count; i++)
    is_finite &= simd->gather_outputs (outputs[i], block->top == 0 ? block->bias : NULL,
                                       block->sums + i * BLOCK, STRIP_STRIDE, block->n);
  return is_finite;
}

static void
run_pieces (gpointer data, gint64 begin, gint64 end, guint thread)
{
  Job *job = data;
  const HrView *bias = hr_kernel_get_input (job->kernel, 2);
  gint64 channels = job->kernel->in[0].shape.dims[1];
  guint64 saved = hr_cpu_flush_denormals ();
  Block block;

  for (gint64 index = begin; index < end && job->is_finite; index++)
    {
      gint64 first = index / job->across * job->height,
             last = MIN (first + job->height, job->n_tiles);

      block.left = index % job->across * job->width;
      block.n = MIN (job->width, job->kernel->out[0].shape.dims[1] - block.left);
      memset (block.bias, 0, sizeof block.bias);
      memset (block.spare, 0, sizeof block.spare);
      if (bias != NULL)
        hr_values_load (block.bias, HR_F32, bias, block.left * bias->strides[0], bias->strides[0],
                        block.n);
      for (block.top = 0; block.top < channels; block.top += BLOCK)
        {
          block.k = MIN (BLOCK, channels - block.top);
          load_filters (job, &block);
          for (gint64 tile = first; tile < last; tile += HR_STRIP_ROWS)
            if (!add_strip (job, &block, tile, MIN (HR_STRIP_ROWS, last - tile), tile == first))
              job->is_finite = FALSE;
        }
    }
  hr_cpu_restore_denormals (saved);
}

static gboolean
suits_axis (const HrWindowAxis *axis)
{
  return axis->size == 3 && axis->stride == 1 && axis->dilation == 1 && axis->out_size > 1;
}

static gboolean
suits_view (const HrView *view)
{
  return view->shape.rank == 4 && view->shape.dims[1] % CHANNEL_STEP == 0;
}

gboolean
hr_winograd_run (const HrCpu *cpu, const HrKernel *kernel)
{
  const HrShape *out = &kernel->out[0].shape;
  HrSpatialWindow window;
  Job job = { kernel, .is_finite = TRUE };
  gint64 down;

  hr_spatial_window_init (&window, kernel);
  job.y = window.axes[1];
  job.x = window.axes[2];
  job.rows = hr_divide_up (job.y.out_size, 2);
  job.columns = hr_divide_up (job.x.out_size, 2);
  job.n_tiles = out->dims[0] * job.rows * job.columns;
  if (!suits_view (&kernel->in[0]) || !suits_view (&kernel->out[0]) ||
      kernel->out[0].strides[1] != 1 || !suits_axis (&job.y) || !suits_axis (&job.x) ||
      job.n_tiles < MIN_TILES)
    return FALSE;
  job.width = BLOCK;
  job.across = hr_divide_up (out->dims[1], job.width);
  down = hr_divide_up (job.n_tiles, MAX_TILES);
  if (down * job.across % cpu->threads != 0 && job.n_tiles >= MIN_TILES * (gint64) cpu->threads)
    down = hr_divide_up (down, cpu->threads) * cpu->threads;
  job.height = hr_divide_up (job.n_tiles, down * HR_STRIP_ROWS) * HR_STRIP_ROWS;
  hr_cpu_share (cpu, hr_divide_up (job.n_tiles, job.height) * job.across,
                job.height * kernel->in[0].shape.dims[1] * job.width, run_pieces, &job);
  return job.is_finite;
}
