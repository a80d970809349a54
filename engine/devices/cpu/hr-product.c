#include "engine/devices/cpu/hr-product.h"

#include "engine/devices/cpu/hr-gemm.h"

#define TILE_M 96
#define TILE_N 96
#define TILE_K 128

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
  (c->member[i * n + j] += a->member[i * k + l] * b->member[l * n + j])

static void
add_product (HrDtype held, gint64 m, gint64 n, gint64 k, Tile *restrict a, Tile *restrict b,
             Tile *restrict c)
{
  if (held == HR_F32)
    hr_gemm_block (m, n, k, 1, (HrMatrix){ a->f32, k, 1 }, (HrMatrix){ b->f32, n, 1 }, 1,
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
