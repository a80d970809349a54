#include "engine/devices/cpu/hr-gemm.h"
#include "engine/devices/cpu/hr-interleaved.h"
#include "engine/devices/cpu/hr-product.h"
#include "engine/devices/cpu/hr-strips.h"
#include "engine/devices/cpu/hr-words.h"
#include "engine/devices/hr-matmul.h"

/* Multiplications that take about as long as touching an element. */
#define PRODUCTS_PER_TOUCH 8
#define PIECES_PER_THREAD 16
#define MIN_PIECES_PER_THREAD 4

typedef struct
{
  HrProduct product;
  HrMatmul matmul;
  gint64 height, width, down, across; /* the size of a piece, and how many each product has */
} Job;

static gint64
get_offset (const Job *job, guint operand, gint64 batch, gint64 row, gint64 column)
{
  gint64 offsets[HR_MATMUL_N_OPERANDS];

  hr_walk_locate (&job->matmul.batches, batch, offsets);
  return offsets[operand] + row * job->matmul.row_strides[operand] +
         column * job->matmul.column_strides[operand];
}

static void
load_row (const Job *job, guint operand, gint64 batch, gint64 row, gint64 column, gint64 n,
          HrDtype held, gpointer values)
{
  hr_values_load (values, held, job->matmul.views[operand],
                  get_offset (job, operand, batch, row, column),
                  job->matmul.column_strides[operand], n);
}

static void
load_a (const HrProduct *product, gint64 batch, gint64 row, gint64 column, gint64 n,
        gpointer values)
{
  load_row ((const Job *) product, HR_MATMUL_A, batch, row, column, n, product->held, values);
}

static void
load_b (const HrProduct *product, gint64 batch, gint64 row, gint64 column, gint64 n,
        gpointer values)
{
  load_row ((const Job *) product, HR_MATMUL_B, batch, row, column, n, product->held, values);
}

static void
scale (gpointer values, HrDtype held, double factor, gint64 n)
{
  HrDtype real = hr_dtype_get_held_real (held);
  HrValueBlock factors, scaled;

  if (factor == 1)
    return;
  hr_values_fill (&factors, real, factor, 0, n);
  hr_values_cast (&scaled, real, values, held, n);
  hr_values_combine (HR_MAP_MUL, real, &scaled, &factors, n);
  hr_values_cast (values, held, &scaled, real, n);
}

static void
store (const HrProduct *product, gint64 batch, gint64 row, gint64 column, gint64 n, gpointer values)
{
  const Job *job = (const Job *) product;
  HrValueBlock addend;

  scale (values, product->held, product->kernel->matmul.alpha, n);
  if (job->matmul.views[HR_MATMUL_ADDEND] != NULL)
    {
      load_row (job, HR_MATMUL_ADDEND, batch, row, column, n, product->held, &addend);
      scale (&addend, product->held, product->kernel->matmul.beta, n);
      hr_values_combine (HR_MAP_ADD, product->held, values, &addend, n);
    }
  hr_values_store (values, product->held, job->matmul.views[HR_MATMUL_OUT],
                   get_offset (job, HR_MATMUL_OUT, batch, row, column),
                   job->matmul.column_strides[HR_MATMUL_OUT], n);
}

static HrMatrix
get_matrix (const Job *job, guint operand, gint64 batch, gint64 row, gint64 column)
{
  return (HrMatrix){ (float *) hr_view_get_data (job->matmul.views[operand]) +
                         get_offset (job, operand, batch, row, column),
                     job->matmul.row_strides[operand], job->matmul.column_strides[operand] };
}

static void
multiply_pieces (gpointer data, gint64 begin, gint64 end, guint thread)
{
  const Job *job = data;
  const HrMatmul *matmul = &job->matmul;
  const HrKernel *kernel = job->product.kernel;

  for (gint64 index = begin; index < end; index++)
    {
      gint64 batch = index / job->across / job->down;
      gint64 top = index / job->across % job->down * job->height,
             left = index % job->across * job->width;
      gint64 m = MIN (job->height, matmul->m - top), n = MIN (job->width, matmul->n - left);
      HrGemm gemm = {
        m,
        n,
        matmul->k,
        (float) kernel->matmul.alpha,
        (float) kernel->matmul.beta,
        .a = get_matrix (job, HR_MATMUL_A, batch, top, 0),
        .b = get_matrix (job, HR_MATMUL_B, batch, 0, left),
        .c = get_matrix (job, HR_MATMUL_OUT, batch, top, left),
      };

      if (matmul->views[HR_MATMUL_ADDEND] != NULL)
        gemm.addend = get_matrix (job, HR_MATMUL_ADDEND, batch, top, left);
      hr_gemm_run (&gemm);
    }
}

/* Many pieces keep the threads level. Those side by side cost nothing more, but each of those above
 * one another packs B again, so rows are split only as far as it takes to give every thread some.
 */
static void
choose_pieces (Job *job, gint64 threads)
{
  const HrMatmul *matmul = &job->matmul;
  gint64 panel = hr_gemm_get_panel_width (), batches = matmul->batches.count;
  gint64 down = hr_divide_up (matmul->m, HR_GEMM_BLOCK_ROWS);
  gint64 across = threads == 1 ? 1 : hr_divide_up (PIECES_PER_THREAD * threads, batches * down);

  if (batches * down * (matmul->n / HR_PANEL_WIDTH) >= threads)
    panel = MAX (panel, HR_PANEL_WIDTH);

  job->width = hr_divide_up (matmul->n, across * panel) * panel;
  job->across = hr_divide_up (matmul->n, job->width);
  if (batches * down * job->across < MIN_PIECES_PER_THREAD * threads &&
      batches * down * job->across % threads != 0)
    down = hr_divide_up (down, threads) * threads;
  job->height = hr_divide_up (matmul->m, down * HR_GEMM_ROW_STEP) * HR_GEMM_ROW_STEP;
  job->down = hr_divide_up (matmul->m, job->height);
}

void
hr_cpu_matmul (const HrCpu *cpu, const HrKernel *kernel)
{
  Job job;
  const HrMatmul *matmul = &job.matmul;

  hr_matmul_init (&job.matmul, kernel);
  job.product =
      (HrProduct){ kernel, matmul->batches.count, matmul->m, matmul->n, matmul->k, load_a, load_b,
                   store };
  if (!hr_matmul_is_direct (matmul, HR_F32))
    {
      if (!hr_interleaved_run (cpu, kernel, matmul) && !hr_words_run (cpu, &job.product, matmul))
        hr_product_run (&job.product, cpu);
      return;
    }
  choose_pieces (&job, cpu->threads);
  hr_cpu_share (cpu, matmul->batches.count * job.down * job.across,
                MIN (job.height, matmul->m) * MIN (job.width, matmul->n) *
                    (1 + MIN (matmul->k, 1 << 16) / PRODUCTS_PER_TOUCH),
                multiply_pieces, &job);
}
