/* Our own strips take what they can, but for SSE alone. For the rest, oneDNN can lose half its
 * speed when B's rows are a multiple of 4 KiB apart, so B is packed here, one narrow panel at a
 * time. With SSE it packs for itself, and is only kept from taking large buffers to do so. */
#include "engine/devices/cpu/hr-gemm.h"

#include "engine/devices/cpu/hr-cpu.h"
#include "engine/devices/cpu/hr-strips.h"
#include "engine/devices/hr-matmul.h"

#include <dnnl.h>
#include <omp.h>

/* Under this many multiplications, calling the library takes longer than doing them. */
#define TINY_PRODUCT 512
#define NARROW_PANEL 64
#define WIDE_PANEL 512
/* A narrow panel of this depth fits the second-level cache. */
#define PANEL_DEPTH 768
#define MIN_ROWS_TO_PACK 8

static gboolean
is_row_major (HrMatrix matrix, gint64 rows, gint64 columns)
{
  return hr_strides_are_row_major (rows, columns, matrix.row, matrix.column);
}

void
hr_matrix_copy (HrMatrix to, HrMatrix from, gint64 rows, gint64 columns)
{
  if (is_row_major (to, rows, columns))
    hr_simd_get ()->copy_block (to.data, to.row, from, rows, columns);
  else
    hr_simd_get ()->copy_block (to.data, to.column, hr_matrix_transpose (from), columns, rows);
}

static void
multiply_plainly (gint64 m, gint64 n, gint64 k, float alpha, HrMatrix a, HrMatrix b, float beta,
                  HrMatrix c)
{
  for (gint64 i = 0; i < m; i++)
    for (gint64 j = 0; j < n; j++)
      {
        float *result = hr_matrix_move (c, i, j).data;
        float total = 0;

        for (gint64 l = 0; l < k; l++)
          total += *hr_matrix_move (a, i, l).data * *hr_matrix_move (b, l, j).data;
        *result = alpha * total + (beta != 0 ? beta * *result : 0);
      }
}

static gboolean
call_library (gint64 m, gint64 n, gint64 k, float alpha, HrMatrix a, HrMatrix b, float beta,
              HrMatrix c)
{
  gboolean plain_a = is_row_major (a, m, k), plain_b = is_row_major (b, k, n);
  int threads = omp_get_max_threads ();
  guint64 saved = hr_cpu_flush_denormals ();
  dnnl_status_t status;

  omp_set_num_threads (1);
  status = dnnl_sgemm (plain_a ? 'N' : 'T', plain_b ? 'N' : 'T', m, n, k, alpha, a.data,
                       plain_a ? MAX (a.row, k) : MAX (a.column, m), b.data,
                       plain_b ? MAX (b.row, n) : MAX (b.column, k), beta, c.data, MAX (c.row, n));
  omp_set_num_threads (threads);
  hr_cpu_restore_denormals (saved);
  return status == dnnl_success;
}

void
hr_gemm_block (gint64 m, gint64 n, gint64 k, float alpha, HrMatrix a, HrMatrix b, float beta,
               HrMatrix c)
{
  gboolean done = FALSE;

  if (m * n * k >= TINY_PRODUCT)
    done = is_row_major (c, m, n)
               ? call_library (m, n, k, alpha, a, b, beta, c)
               : call_library (n, m, k, alpha, hr_matrix_transpose (b), hr_matrix_transpose (a),
                               beta, hr_matrix_transpose (c));
  /* The library fails only for want of memory, before it writes. */
  if (!done)
    multiply_plainly (m, n, k, alpha, a, b, beta, c);
}

static gboolean
prefers_strips (void)
{
  return hr_simd_get ()->tile >= 16;
}

gint64
hr_gemm_get_panel_width (void)
{
  return prefers_strips () ? NARROW_PANEL : WIDE_PANEL;
}

/* Fills the part of C that starts at @top and @left. */
static void
fill_block (const HrGemm *self, gint64 top, gint64 left, gint64 m, gint64 n, gint64 depth,
            gboolean packs)
{
  _Alignas(64) float panel[PANEL_DEPTH * NARROW_PANEL];
  HrMatrix c = hr_matrix_move (self->c, top, left);
  float first_beta = self->addend.data != NULL ? self->beta : 0;

  if (self->addend.data != NULL)
    hr_matrix_copy (c, hr_matrix_move (self->addend, top, left), m, n);
  for (gint64 start = 0; start < self->k; start += depth)
    {
      gint64 k = MIN (depth, self->k - start);
      HrMatrix a = hr_matrix_move (self->a, top, start), b = hr_matrix_move (self->b, start, left);

      if (packs)
        {
          hr_simd_get ()->copy_block (panel, n, b, k, n);
          b = (HrMatrix){ panel, n, 1 };
        }
      hr_gemm_block (m, n, k, self->alpha, a, b, start == 0 ? first_beta : 1, c);
    }
}

static void
run_strips (HrGemm gemm)
{
  if (gemm.beta == 0)
    gemm.addend.data = NULL;
  if (gemm.addend.data != NULL && gemm.addend.column != 1)
    {
      hr_matrix_copy (gemm.c, gemm.addend, gemm.m, gemm.n);
      gemm.addend = gemm.c;
    }
  hr_strips_multiply (&gemm);
}

void
hr_gemm_run (const HrGemm *self)
{
  gboolean packs = prefers_strips () && self->m >= MIN_ROWS_TO_PACK;
  gint64 depth = hr_split_evenly (self->k, PANEL_DEPTH, 4),
         height = hr_split_evenly (self->m, HR_GEMM_BLOCK_ROWS, HR_GEMM_ROW_STEP);
  /* A shallow product takes wider panels, or the calls would be too short. */
  gint64 width = packs ? NARROW_PANEL * CLAMP (2 * NARROW_PANEL / depth, 1, 4) : WIDE_PANEL;

  if (!is_row_major (self->c, self->m, self->n))
    {
      hr_gemm_run (&(HrGemm){ self->n, self->m, self->k, self->alpha, self->beta,
                              hr_matrix_transpose (self->b), hr_matrix_transpose (self->a),
                              hr_matrix_transpose (self->c), hr_matrix_transpose (self->addend) });
      return;
    }
  if (packs && self->a.column == 1 && self->c.column == 1)
    {
      run_strips (*self);
      return;
    }
  for (gint64 top = 0; top < self->m; top += height)
    for (gint64 left = 0; left < self->n; left += width)
      fill_block (self, top, left, MIN (height, self->m - top), MIN (width, self->n - left), depth,
                  packs);
}
