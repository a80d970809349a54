/* BLAS would need each matrix pulled out of every cache line. Here a line is one element of a whole
 * bundle of products, which are multiplied together. */
#include "engine/devices/cpu/hr-interleaved.h"

#include "engine/devices/cpu/hr-gemm.h"

/* The three tiles are about the size of the second-level cache. */
#define SIDE 72
#define DEPTH 32

G_STATIC_ASSERT (SIDE % HR_BUNDLE_ROWS == 0 && SIDE % HR_BUNDLE_COLUMNS == 0);

typedef struct
{
  HrMatmul matmul; /* without the bundled axis */
  gint64 extent, strides[HR_MATMUL_N_OPERANDS];
  gint64 height, width, down, across, bundles;
} Job;

/* A line of elements along a row or a column, each a bundle. */
static HrMatrix
get_line (const Job *job, const gint64 *offsets, guint operand, gint64 row, gint64 column,
          gboolean along_row)
{
  gint64 down = job->matmul.row_strides[operand], across = job->matmul.column_strides[operand];
  float *data = hr_view_get_data (job->matmul.views[operand]);

  return (HrMatrix){ data + offsets[operand] + row * down + column * across,
                     along_row ? across : down, job->strides[operand] };
}

/* The lines that the next step will pack: those of A, and then those of B. */
typedef struct
{
  HrMatrix lines[2 * SIDE];
  gint64 n_lines, k;
  gint64 line, position; /* what to fetch next */
} Fetcher;

/* Each bundle is a cache miss of its own, which costs nothing only if there is work meanwhile. */
static void
fetch_ahead (Fetcher *self, gint64 count)
{
  for (; count > 0 && self->line < self->n_lines && self->k > 0; count--)
    {
      __builtin_prefetch (hr_matrix_move (self->lines[self->line], self->position, 0).data, 0, 2);
      if (++self->position < self->k)
        continue;
      self->position = 0;
      self->line++;
    }
}

static void
multiply_tile (const Job *job, const gint64 *offsets, gint64 top, gint64 left, gint64 count)
{
  const HrSimd *simd = hr_simd_get ();
  gint64 m = MIN (job->height, job->matmul.m - top), n = MIN (job->width, job->matmul.n - left);
  gint64 fetches = hr_divide_up ((m + n) * DEPTH * HR_BUNDLE_ROWS * HR_BUNDLE_COLUMNS, m * n);
  Fetcher fetcher = { .n_lines = m + n };
  _Alignas(64) float a[SIDE][DEPTH + 1][HR_BUNDLE], b[SIDE][DEPTH + 1][HR_BUNDLE],
      c[SIDE][SIDE][HR_BUNDLE];

  memset (c, 0, (gsize) job->height * sizeof c[0]);
  if (count < HR_BUNDLE || m < job->height || n < job->width)
    {
      memset (a, 0, sizeof a);
      memset (b, 0, sizeof b);
    }
  for (gint64 i = 0; i < m + n; i++)
    fetcher.lines[i] = i < m ? get_line (job, offsets, HR_MATMUL_A, top + i, 0, TRUE)
                             : get_line (job, offsets, HR_MATMUL_B, 0, left + i - m, FALSE);
  for (gint64 start = 0; start < job->matmul.k; start += DEPTH)
    {
      gint64 k = MIN (DEPTH, job->matmul.k - start);

      for (gint64 i = 0; i < m + n; i++)
        {
          simd->copy_block (i < m ? a[i][0] : b[i - m][0], HR_BUNDLE, fetcher.lines[i], k, count);
          fetcher.lines[i] = hr_matrix_move (fetcher.lines[i], k, 0);
        }
      fetcher.k = MIN (DEPTH, job->matmul.k - start - k);
      fetcher.line = fetcher.position = 0;
      for (gint64 j = 0; j < n; j += HR_BUNDLE_COLUMNS)
        for (gint64 i = 0; i < m; i += HR_BUNDLE_ROWS)
          {
            fetch_ahead (&fetcher, fetches);
            simd->multiply_bundles (c[i][j], sizeof c[0] / sizeof (float), a[i][0], b[j][0],
                                    sizeof a[0] / sizeof (float), k);
          }
    }
  for (gint64 i = 0; i < m; i++)
    hr_matrix_copy (get_line (job, offsets, HR_MATMUL_OUT, top + i, left, TRUE),
                    (HrMatrix){ c[i][0], HR_BUNDLE, 1 }, n, count);
}

static void
multiply_tiles (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const Job *job = data;

  for (gint64 index = begin; index < end; index++)
    {
      gint64 bundle = index / job->across / job->down, first = bundle % job->bundles * HR_BUNDLE;
      gint64 offsets[HR_MATMUL_N_OPERANDS];

      hr_walk_locate (&job->matmul.batches, bundle / job->bundles, offsets);
      for (guint j = 0; j < HR_MATMUL_N_OPERANDS; j++)
        offsets[j] += first * job->strides[j];
      multiply_tile (job, offsets, index / job->across % job->down * job->height,
                     index % job->across * job->width, MIN (HR_BUNDLE, job->extent - first));
    }
}

static int
find_bundled_axis (const HrMatmul *matmul)
{
  for (int axis = 0; axis < matmul->batches.rank; axis++)
    {
      const gint64 *strides = matmul->batches.strides[axis];
      gboolean reads_well = strides[HR_MATMUL_A] == 1 || strides[HR_MATMUL_B] == 1;

      if (matmul->batches.dims[axis] >= HR_BUNDLE / 2 &&
          (strides[HR_MATMUL_OUT] == 1 ||
           (reads_well && matmul->column_strides[HR_MATMUL_OUT] == 1)))
        return axis;
    }
  return -1;
}

gboolean
hr_interleaved_run (const HrCpu *cpu, const HrKernel *kernel, const HrMatmul *matmul)
{
  int axis = find_bundled_axis (matmul);
  Job job = { *matmul };

  for (guint j = 0; j < HR_MATMUL_ADDEND; j++)
    if (matmul->views[j]->dtype != HR_F32)
      return FALSE;
  if (axis < 0 || matmul->views[HR_MATMUL_ADDEND] != NULL || kernel->matmul.alpha != 1)
    return FALSE;
  job.extent = hr_walk_take_axis (&job.matmul.batches, axis, job.strides);
  job.bundles = hr_divide_up (job.extent, HR_BUNDLE);
  job.height = hr_split_evenly (matmul->m, SIDE, HR_BUNDLE_ROWS);
  job.width = hr_split_evenly (matmul->n, SIDE, HR_BUNDLE_COLUMNS);
  job.down = hr_divide_up (matmul->m, job.height);
  job.across = hr_divide_up (matmul->n, job.width);
  hr_cpu_share (cpu, job.matmul.batches.count * job.bundles * job.down * job.across,
                job.height * job.width * (matmul->k + HR_BUNDLE), multiply_tiles, &job);
  return TRUE;
}
