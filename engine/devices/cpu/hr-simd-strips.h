/* The part of hr-simd.c that multiplies a strip of rows by a packed panel. A panel is tiles of
 * TILE columns, one after another, each row-major and the last filled up with zeros. */
#pragma once

#include "engine/devices/cpu/hr-simd-rows.h"

/* A strip's sums take 24 of 32 registers, or 12 of 16. */
#if defined(__AVX512F__) || defined(__aarch64__)
#define TILE_VECTORS 4
#else
#define TILE_VECTORS 2
#endif
#define TILE (TILE_VECTORS * LANES)
/* Steps of the sum between two prefetches. */
#define STEPS 8
/* Rows that are fetched during one tile. */
#define FETCHES 3
/* Rows that are packed together, since the tiles of one row compete for a place in the cache. */
#define PACKED_ROWS 8

#define EACH_ROW _Pragma ("GCC unroll 6") for (gint64 i = 0; i < HR_STRIP_ROWS; i++)
#define EACH_VECTOR _Pragma ("GCC unroll 4") for (gint64 j = 0; j < TILE_VECTORS; j++)
#define EACH_SUM EACH_ROW EACH_VECTOR if (j < vectors)

/* An array of Vector may alias anything, and so would be kept in memory. */
typedef float Register __attribute__ ((vector_size (4 * LANES)));
typedef Register Totals[HR_STRIP_ROWS][TILE_VECTORS];

static inline void
hr_panel_pack (float *to, HrMatrix from, gint64 k, gint64 n)
{
  gint64 whole = n - n % TILE;

  if (whole < n)
    {
      memset (to + whole * k, 0, (gsize) (k * TILE) * sizeof (float));
      hr_block_copy (to + whole * k, TILE, hr_matrix_move (from, 0, whole), k, n - whole);
    }
  for (gint64 left = 0; left < whole && from.column != 1; left += TILE)
    hr_block_copy (to + left * k, TILE, hr_matrix_move (from, 0, left), k, TILE);
  for (gint64 top = 0; top < k && from.column == 1; top += PACKED_ROWS)
    {
      gint64 rows = MIN (PACKED_ROWS, k - top),
             ahead = top + 3 * PACKED_ROWS <= k ? 2 * PACKED_ROWS * from.row : 0;

      for (gint64 left = 0; left < whole; left += TILE)
        for (gint64 row = top; row < top + rows; row++)
          {
            const float *x = from.data + row * from.row + left;

            for (gint64 line = 0; line < TILE; line += LINE)
              __builtin_prefetch (x + ahead + line, 0, 2);
            EACH_VECTOR AT (to + left * k + row * TILE + j * LANES) = AT (x + j * LANES);
          }
    }
}

/* Left to itself, GCC reorders the steps until the sums no longer fit AVX2's registers. */
G_ALWAYS_INLINE static inline Register
add_product (Register total, Register a, Register b)
{
#ifdef __FMA__
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
  return total;
#else
  return total + a * b;
#endif
}

G_ALWAYS_INLINE static inline void
add_step (Totals totals, const float *const *rows, gint64 step, const float *tile, int vectors)
{
  Register b[TILE_VECTORS];

  EACH_VECTOR b[j] = j < vectors ? (Register) AT (tile + j * LANES) : (Register){ 0 };
  EACH_SUM totals[i][j] = add_product (totals[i][j], rows[i][step] - (Register){ 0 }, b[j]);
}

G_ALWAYS_INLINE static inline void
sum_tile (Totals totals, const float *const *rows, const float *tile, gint64 k, HrWanted wanted,
          int vectors)
{
  gint64 step = 0;

  EACH_SUM totals[i][j] = (Register){ 0 };
#pragma GCC unroll 1
  for (; step + STEPS <= k;
       step += STEPS, tile += STEPS * TILE, wanted.address += sizeof (float[STEPS]))
    {
      /* One counter for all the rows, which GCC would turn into a pointer each. */
      __asm__("" : "+r"(step), "+r"(wanted.address));
#pragma GCC unroll 3
      for (guint i = 0; i < FETCHES; i++)
        __builtin_prefetch ((gconstpointer) (wanted.address + i * wanted.stride), 0, 2);
#pragma GCC unroll 8
      for (gint64 i = 0; i < STEPS; i++)
        add_step (totals, rows, step + i, tile + i * TILE, vectors);
    }
#pragma GCC unroll 1
  for (; step < k; step++, tile += TILE)
    add_step (totals, rows, step, tile, vectors);
}

/* For a tile that the strip's last rows or columns do not fill. */
G_GNUC_NO_INLINE static void
store_edge (const HrGemm *gemm, gint64 left, const float *values)
{
  gint64 n = MIN (TILE, gemm->n - left);

  for (gint64 i = 0; i < gemm->m; i++, values += TILE)
    {
      float *to = hr_matrix_move (gemm->c, i, left).data;
      const float *addend =
          gemm->addend.data != NULL ? hr_matrix_move (gemm->addend, i, left).data : NULL;
      gint64 j = 0;

      for (; j + LANES <= n; j += LANES)
        {
          Register x = AT (values + j);

          if (addend != NULL)
            x += gemm->beta * AT (addend + j);
          AT (to + j) = x;
        }
#pragma GCC unroll 1
      for (; j < n; j++)
        to[j] = addend != NULL ? values[j] + gemm->beta * addend[j] : values[j];
    }
}

G_ALWAYS_INLINE static inline void
multiply_vectors (const HrGemm *strip, const float *const *rows, gint64 left,
                  const HrWanted *wanted, int vectors)
{
  gboolean is_whole = strip->m == HR_STRIP_ROWS && left + vectors * LANES <= strip->n;
  float *c, edge[HR_STRIP_ROWS * TILE];
  gint64 stride = strip->c.row;
  Totals totals;

  if (is_whole)
    EACH_ROW __builtin_prefetch (strip->c.data + i * stride + left + vectors * LANES - 1, 1);
  sum_tile (totals, rows, strip->b.data + left * strip->k, strip->k, *wanted, vectors);
  if (strip->alpha != 1)
    EACH_SUM totals[i][j] *= strip->alpha;
  if (is_whole && strip->addend.data != NULL)
    EACH_SUM totals[i][j] +=
        strip->beta * AT (strip->addend.data + i * strip->addend.row + left + j * LANES);
  c = is_whole ? strip->c.data + left : edge;
  stride = is_whole ? strip->c.row : TILE;
  EACH_SUM AT (c + i * stride + j * LANES) = totals[i][j];
  if (!is_whole)
    store_edge (strip, left, edge);
}

G_GNUC_NO_INLINE static void
multiply_tile (const HrGemm *strip, const float *const *rows, gint64 left, const HrWanted *wanted)
{
  if (TILE_VECTORS > 2 && strip->n - left <= 2 * LANES)
    multiply_vectors (strip, rows, left, wanted, 2);
  else
    multiply_vectors (strip, rows, left, wanted, TILE_VECTORS);
}

static inline void
hr_strip_multiply (const HrGemm *strip, HrWanted *wanted, guint n_wanted)
{
  const HrWanted *end = wanted + n_wanted, nothing = { (guintptr) strip->a.data };
  const float *rows[HR_STRIP_ROWS];

  EACH_ROW rows[i] = strip->a.data + MIN (i, strip->m - 1) * strip->a.row;
#pragma GCC unroll 1
  for (gint64 left = 0; left < strip->n; left += TILE)
    {
      while (wanted < end && wanted->count <= 0)
        wanted++;
      multiply_tile (strip, rows, left, wanted < end ? wanted : &nothing);
      if (wanted < end)
        *wanted = (HrWanted){ wanted->address + FETCHES * wanted->stride, wanted->stride,
                              wanted->count - FETCHES };
    }
}

G_ALWAYS_INLINE static inline float
mix_terms (float *restrict to, const HrRowMix *mix, gint64 n, int n_terms)
{
  const HrRowMix row = *mix;
  Register best[WAYS];
  float result = -INFINITY;
  gint64 i = 0;

  EACH_WAY best[way] = (Register){ 0 } - INFINITY;
#pragma GCC unroll 1
  for (; i + (gint64) WAYS * LANES <= n; i += (gint64) WAYS * LANES)
    EACH_WAY
    {
      Register x = AT (row.x + i + way * LANES) * row.factor;

      for (int term = 0; term < n_terms; term++)
        x += AT (row.terms[term] + i + way * LANES);
      AT (to + i + way * LANES) = x;
      best[way] = get_larger (x, best[way]);
    }
#pragma GCC unroll 1
  for (; i + LANES <= n; i += LANES)
    {
      Register x = AT (row.x + i) * row.factor;

      for (int term = 0; term < n_terms; term++)
        x += AT (row.terms[term] + i);
      AT (to + i) = x;
      best[0] = get_larger (x, best[0]);
    }
#pragma GCC unroll 1
  for (; i < n; i++)
    {
      float x = row.x[i] * row.factor;

      for (int term = 0; term < n_terms; term++)
        x += row.terms[term][i];
      to[i] = x;
      result = x > result ? x : result;
    }
  best[0] = get_larger (get_larger (best[0], best[1]), get_larger (best[2], best[3]));
  return get_largest_lane (get_larger (best[0], (Register){ 0 } + result));
}

static inline float
hr_row_mix (float *to, const HrRowMix *mix, gint64 n)
{
  return mix->n_terms == 0   ? mix_terms (to, mix, n, 0)
         : mix->n_terms == 1 ? mix_terms (to, mix, n, 1)
                             : mix_terms (to, mix, n, HR_MIX_TERMS);
}
