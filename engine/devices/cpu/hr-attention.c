/* The keys are taken a panel at a time. Each row keeps the largest score so far, and when that
 * rises, what has been summed is scaled down to match. The division comes last. */
#include "engine/devices/cpu/hr-attention.h"

#include "engine/devices/cpu/hr-gemm.h"
#include "engine/devices/cpu/hr-scaling.h"
#include "engine/devices/cpu/hr-strips.h"
#include "engine/devices/hr-fusion.h"

#include <math.h>

#define DEPTH 512
#define MIN_DEPTH 64
/* The rows that share each packed panel. */
#define MAX_ROWS 516
/* A score so far under the largest has a weight of exactly 0. */
#define WEIGHTLESS 88

enum
{
  OUT,
  MAXIMUM,
  SUM,
  VALUES,
  SCORES,
  TERMS,
  N_OPERANDS = TERMS + HR_MIX_TERMS,
};

typedef struct
{
  HrScaling scaling;
  float alpha;
  const HrView *views[N_OPERANDS]; /* NULL for one that is left out, or a constant term */
  HrWalk batches;
  gint64 m, n, k, height, depth;
} Job;

/* Some rows of one product, and the panel of keys that they have come to. */
typedef struct
{
  HrPacked values;
  const Job *job;
  gint64 m, start, k, fetches;
  HrMatrix matrices[N_OPERANDS];
  float maxima[MAX_ROWS];
  double sums[MAX_ROWS];
} Block;

/* A term that repeats one element, spread along a row. */
typedef struct
{
  _Alignas(64) float row[DEPTH];
  const float *element;
} Spread;

G_STATIC_ASSERT (DEPTH <= HR_BLOCK);

static const float *
get_term (const Block *self, int term, gint64 row, Spread *spread)
{
  HrMatrix matrix = hr_matrix_move (self->matrices[TERMS + term], row, self->start);

  if (matrix.column == 1)
    return matrix.data;
  if (spread->element != matrix.data)
    hr_values_fill (spread->row, HR_F32, *matrix.data, 0, self->k);
  spread->element = matrix.data;
  return spread->row;
}

static void
scale_row (float *x, float factor, gint64 n)
{
  if (n >= HR_SIMD_MIN_ROW)
    hr_simd_get ()->rescale (x, x, 0, factor, NULL, NULL, n);
  for (gint64 i = 0; i < n && n < HR_SIMD_MIN_ROW; i++)
    x[i] *= factor;
}

/* Sets @scores to a row's for this panel, with -∞ after them to fill a short row. Returns FALSE if
 * they are all too small to count. */
static gboolean
take_scores (Block *self, gint64 row, Spread *spreads, float *scores)
{
  const HrSimd *simd = hr_simd_get ();
  const Job *job = self->job;
  gint64 start = self->start, k = self->k;
  HrRowMix mix = { hr_matrix_move (self->matrices[SCORES], row, start).data, job->scaling.factor,
                   job->scaling.n_terms };
  float largest, *maximum = &self->maxima[row];

  for (int term = 0; term < mix.n_terms; term++)
    mix.terms[term] = get_term (self, term, row, &spreads[term]);
  largest = simd->mix (scores, &mix, k);
  for (gint64 i = k; i < HR_SIMD_MIN_ROW; i++)
    scores[i] = -INFINITY;
  if (largest > *maximum && start > 0)
    {
      float factor = expf (*maximum - largest);

      scale_row (hr_matrix_move (self->matrices[OUT], row, 0).data, factor, job->n);
      self->sums[row] *= factor;
    }
  *maximum = MAX (*maximum, largest);
  return !(*maximum - largest > WEIGHTLESS) || isnan (simd->sum (scores, MAX (k, HR_SIMD_MIN_ROW)));
}

/* The rows of the scores and the terms that the strip after the one at @top will read. */
static guint
want_next_strip (const Block *self, gint64 top, HrWanted *wanted)
{
  gboolean is_last = top + HR_STRIP_ROWS >= self->m;
  guint count = 0;

  for (int operand = SCORES; operand < TERMS + self->job->scaling.n_terms; operand++)
    if (self->matrices[operand].row != 0 && self->matrices[operand].column == 1)
      wanted[count++] = hr_matrix_want (self->matrices[operand], is_last ? 0 : top + HR_STRIP_ROWS,
                                        self->start + (is_last ? self->k : 0), HR_STRIP_ROWS);
  return count;
}

/* Each row of the block fetches its share of the next panel's values. */
static void
fetch_values (const Block *self, gint64 row)
{
  HrMatrix values = self->matrices[VALUES];
  gint64 first = self->start + self->k + row * self->fetches;

  for (gint64 key = first; key < MIN (first + self->fetches, self->job->k) && values.column == 1;
       key++)
    for (gint64 column = 0; column < self->job->n; column += HR_CPU_ALIGNMENT / sizeof (float))
      __builtin_prefetch (hr_matrix_move (values, key, column).data, 0, 2);
}

static void
add_strips (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const HrSimd *simd = hr_simd_get ();
  Block *self = data;
  _Alignas(64) float weights[HR_STRIP_ROWS][DEPTH];
  Spread spreads[HR_MIX_TERMS];

  for (int term = 0; term < HR_MIX_TERMS; term++)
    spreads[term].element = NULL;
  for (gint64 top = begin * HR_STRIP_ROWS; top < end * HR_STRIP_ROWS; top += HR_STRIP_ROWS)
    {
      HrGemm strip = {
        MIN (HR_STRIP_ROWS, self->m - top),
        self->job->n,
        self->k,
        1,
        1,
        .a = { weights[0], DEPTH, 1 },
        .b = { self->values.data },
        .c = hr_matrix_move (self->matrices[OUT], top, 0),
      };
      HrWanted wanted[1 + HR_MIX_TERMS];
      gboolean counts = FALSE;

      for (gint64 i = 0; i < strip.m; i++)
        counts |= take_scores (self, top + i, spreads, weights[i]);
      if (!counts && hr_packed_is_finite (&self->values))
        continue;
      for (gint64 i = 0; i < strip.m; i++)
        {
          float maximum = self->maxima[top + i];

          fetch_values (self, top + i);
          self->sums[top + i] +=
              simd->exp_sum (weights[i], weights[i], maximum == -INFINITY ? 0 : maximum,
                             MAX (self->k, HR_SIMD_MIN_ROW), 0);
        }
      if (self->start > 0)
        strip.addend = strip.c;
      simd->multiply_strip (&strip, wanted, want_next_strip (self, top, wanted));
    }
}

static void
block_init (Block *self, const Job *job, gint64 batch, gint64 top)
{
  gint64 offsets[N_OPERANDS];

  self->job = job;
  self->m = MIN (job->height, job->m - top);
  self->fetches = hr_divide_up (job->depth, self->m);
  hr_walk_locate (&job->batches, batch, offsets);
  for (int i = 0; i < N_OPERANDS; i++)
    {
      const HrView *view = job->views[i];

      if (view != NULL)
        self->matrices[i] = hr_matrix_move (
            (HrMatrix){ (float *) hr_view_get_data (view) + offsets[i],
                        view->strides[view->shape.rank - 2], view->strides[view->shape.rank - 1] },
            i == VALUES ? 0 : top, 0);
      else if (i >= TERMS)
        self->matrices[i] = (HrMatrix){ (float *) &job->scaling.terms[i - TERMS].constant };
    }
  for (gint64 row = 0; row < self->m; row++)
    {
      self->maxima[row] = -INFINITY;
      self->sums[row] = 0;
    }
}

/* A running softmax divides at its end. */
static void
finish_rows (const Block *self)
{
  const Job *job = self->job;

  for (gint64 row = 0; row < self->m; row++)
    {
      double sum = self->sums[row];

      scale_row (hr_matrix_move (self->matrices[OUT], row, 0).data,
                 job->views[SUM] != NULL ? job->alpha : (float) (job->alpha / sum), job->n);
      if (job->views[MAXIMUM] != NULL)
        *hr_matrix_move (self->matrices[MAXIMUM], row, 0).data = self->maxima[row];
      if (job->views[SUM] != NULL)
        *hr_matrix_move (self->matrices[SUM], row, 0).data = (float) sum;
    }
}

/* The same rows of every head are done in turn, while their mask is in the cache. */
static void
run_blocks (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const Job *job = data;
  Block block;

  for (gint64 index = begin; index < end; index++)
    {
      block_init (&block, job, index % job->batches.count,
                  index / job->batches.count * job->height);
      for (block.start = 0; block.start < job->k; block.start += job->depth)
        {
          block.k = MIN (job->depth, job->k - block.start);
          hr_packed_init (&block.values, hr_matrix_move (block.matrices[VALUES], block.start, 0),
                          block.k, job->n);
          hr_team_offer (hr_divide_up (block.m, HR_STRIP_ROWS), HR_STRIP_ROWS * block.values.count,
                         add_strips, &block);
        }
      finish_rows (&block);
    }
}

static gboolean
touches (const HrKernel *kernel, const HrKernel *writer, const HrView *output)
{
  for (guint i = 0; i < kernel->n_inputs + kernel->n_outputs; i++)
    if (hr_views_overlap (kernel, hr_kernel_get_operand (kernel, i), writer, output))
      return TRUE;
  return FALSE;
}

/* Whether the rows' maxima and sums, where they are wanted, can be written while @other runs. */
static gboolean
spares_figures (const HrKernel *other, const HrKernel *softmax)
{
  for (const HrView *figure = softmax->out + 1; figure < softmax->out + softmax->n_outputs;
       figure++)
    if (hr_view_is_present (figure) &&
        (figure->dtype != HR_F32 || touches (other, softmax, figure)))
      return FALSE;
  return TRUE;
}

gboolean
hr_attention_fits (const HrKernel *softmax, const HrKernel *product)
{
  const HrView *scores = &softmax->in[0], *values = &product->in[1], *out = &product->out[0];
  int last = out->shape.rank - 1;

  if (softmax->kind != HR_KERNEL_SOFTMAX || product->kind != HR_KERNEL_MATMUL ||
      !hr_view_lies_within (scores, &softmax->out[0], 0) ||
      !hr_view_lies_within (&product->in[0], scores, 0))
    return FALSE;
  if (softmax->softmax.log || softmax->softmax.axes != 1U << last ||
      hr_kernel_get_input (product, 2) != NULL)
    return FALSE;
  if (scores->dtype != HR_F32 || values->dtype != HR_F32 || out->dtype != HR_F32 ||
      scores->strides[last] != 1 || out->strides[last] != 1 ||
      out->shape.dims[last - 1] < HR_STRIP_ROWS || out->shape.dims[last] > HR_PANEL / MIN_DEPTH)
    return FALSE;
  return !hr_views_overlap (product, values, softmax, scores) && spares_figures (product, softmax);
}

/* An output may lie where a mask was, since the map had finished with that. */
static gboolean
can_take_map (const HrKernel *map, const HrKernel *softmax, const HrKernel *product)
{
  return hr_view_lies_within (&map->out[0], &softmax->in[0], 0) &&
         !touches (map, product, &product->out[0]) && spares_figures (map, softmax);
}

void
hr_attention_run (const HrCpu *cpu, const HrKernel *map, const HrKernel *softmax,
                  const HrKernel *product)
{
  const HrShape *shape = &product->out[0].shape;
  const gint64 *strides[N_OPERANDS];
  int rows = shape->rank - 2;
  gint64 tile = hr_strips_get_tile_width (), down;
  Job job = {
    .scaling = { 1 },
    .alpha = (float) product->matmul.alpha,
    .views = { &product->out[0], hr_kernel_get_output (softmax, 1),
               hr_kernel_get_output (softmax, 2), &product->in[1], &softmax->in[0] },
    .m = shape->dims[rows],
    .n = shape->dims[rows + 1],
    .k = product->in[0].shape.dims[rows + 1],
  };

  if (map != NULL && !(can_take_map (map, softmax, product) && hr_scaling_init (&job.scaling, map)))
    hr_cpu_map (cpu, map);
  for (int term = 0; term < job.scaling.n_terms; term++)
    job.views[TERMS + term] = job.scaling.terms[term].view;
  for (int i = 0; i < N_OPERANDS; i++)
    strides[i] = hr_view_get_strides (job.views[i]);
  hr_walk_init (&job.batches, shape, (1U << rows) - 1, strides, N_OPERANDS, HR_WALK_ROW_MAJOR);

  down = MAX (hr_divide_up (job.m, MAX_ROWS), hr_divide_up (cpu->threads, job.batches.count));
  job.height = hr_divide_up (job.m, down * HR_STRIP_ROWS) * HR_STRIP_ROWS;
  job.depth = hr_split_evenly (
      job.k, MIN (DEPTH, HR_PANEL / (hr_divide_up (job.n, tile) * tile) / 32 * 32), 32);
  hr_cpu_share (cpu, job.batches.count * hr_divide_up (job.m, job.height),
                job.height * job.k * (1 + job.n / 8), run_blocks, &job);
}
