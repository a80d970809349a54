#include "engine/devices/cpu/hr-product.h"

#include "engine/devices/hr-matmul.h"

#include <dnnl.h>
#include <omp.h>

#define TILE_M 96
#define TILE_N 96
#define TILE_K 128
/* Under this many multiplications, calling the library takes longer than doing them. */
#define TINY_PRODUCT 512

static gboolean
is_row_major (HrMatrix matrix, gint64 rows, gint64 columns)
{
  return hr_strides_are_row_major (rows, columns, matrix.row, matrix.column);
}

static HrMatrix
transpose (HrMatrix matrix)
{
  return (HrMatrix){ matrix.data, matrix.column, matrix.row };
}

static void
multiply_plainly (gint64 m, gint64 n, gint64 k, float alpha, HrMatrix a, HrMatrix b, float beta,
                  HrMatrix c)
{
  for (gint64 i = 0; i < m; i++)
    for (gint64 j = 0; j < n; j++)
      {
        float *result = &c.data[i * c.row + j * c.column];
        float total = 0;

        for (gint64 l = 0; l < k; l++)
          total += a.data[i * a.row + l * a.column] * b.data[l * b.row + j * b.column];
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
hr_matrix_multiply (gint64 m, gint64 n, gint64 k, float alpha, HrMatrix a, HrMatrix b, float beta,
                    HrMatrix c)
{
  gboolean done = FALSE;

  if (m * n * k >= TINY_PRODUCT)
    done = is_row_major (c, m, n)
               ? call_library (m, n, k, alpha, a, b, beta, c)
               : call_library (n, m, k, alpha, transpose (b), transpose (a), beta, transpose (c));
  /* The library fails only for want of memory, before it writes. */
  if (!done)
    multiply_plainly (m, n, k, alpha, a, b, beta, c);
}

typedef union
{
  float f32[TILE_M * TILE_K];
  double f64[TILE_M * TILE_K];
  guint64 u64[TILE_M * TILE_K];
  guint8 bytes[sizeof (double) * TILE_M * TILE_K];
} Tile;

G_STATIC_ASSERT (TILE_N <= TILE_M && TILE_N <= TILE_K && TILE_K <= HR_BLOCK);

#define ADD_PRODUCT(member)                                                                        \
  for (gint64 i = 0; i < m; i++)                                                                   \
    for (gint64 l = 0; l < k; l++)                                                                 \
      for (gint64 j = 0; j < n; j++)                                                               \
  c->member[i * n + j] += a->member[i * k + l] * b->member[l * n + j]

static void
add_product (HrDtype held, gint64 m, gint64 n, gint64 k, Tile *restrict a, Tile *restrict b,
             Tile *restrict c)
{
  if (held == HR_F32)
    hr_matrix_multiply (m, n, k, 1, (HrMatrix){ a->f32, k, 1 }, (HrMatrix){ b->f32, n, 1 }, 1,
                        (HrMatrix){ c->f32, n, 1 });
  else if (held == HR_F64)
    {
      ADD_PRODUCT (f64);
    }
  else
    {
      ADD_PRODUCT (u64);
    }
}

static void
run_tiles (gpointer job, gint64 begin, gint64 end, guint thread)
{
  const HrProduct *self = job;
  gint64 down = hr_divide_up (self->m, TILE_M), across = hr_divide_up (self->n, TILE_N);
  gint64 size = hr_held_get_size (self->held);
  Tile a, b, c;

  for (gint64 index = begin; index < end; index++)
    {
      gint64 batch = index / across / down;
      gint64 top = index / across % down * TILE_M, left = index % across * TILE_N;
      gint64 m = MIN (TILE_M, self->m - top), n = MIN (TILE_N, self->n - left);

      memset (&c, 0, (gsize) (m * n * size));
      for (gint64 depth = 0; depth < self->k; depth += TILE_K)
        {
          gint64 k = MIN (TILE_K, self->k - depth);

          for (gint64 i = 0; i < m; i++)
            self->load_a (self, batch, top + i, depth, k, a.bytes + i * k * size);
          for (gint64 l = 0; l < k; l++)
            self->load_b (self, batch, depth + l, left, n, b.bytes + l * n * size);
          add_product (self->held, m, n, k, &a, &b, &c);
        }
      for (gint64 i = 0; i < m; i++)
        self->store (self, batch, top + i, left, n, c.bytes + i * n * size);
    }
}

void
hr_product_run (HrProduct *self, const HrCpu *cpu)
{
  HrDtype dtype = self->kernel->out[0].dtype;

  self->held = hr_dtype_get_held (dtype == HR_BOOL ? HR_I64 : dtype);
  hr_cpu_share (cpu,
                self->batches * hr_divide_up (self->m, TILE_M) * hr_divide_up (self->n, TILE_N),
                (MIN (self->m, TILE_M) + MIN (self->n, TILE_N)) * (self->k + 1), run_tiles, self);
}
