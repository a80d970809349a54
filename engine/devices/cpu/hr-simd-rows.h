/* The part of hr-simd.c that is written in whole vectors: sums, which a compiler will not reorder,
 * transposes and bundles. A row's last vector overlaps the one before it. */
#pragma once

#include "engine/devices/cpu/hr-simd-math.h"
#include "engine/devices/cpu/hr-simd.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

/* Vectors that are worked on together, so that none waits for the one before. */
#define WAYS 4
#define EACH_WAY _Pragma ("GCC unroll 4") for (gint64 way = 0; way < WAYS; way++)
/* Rows are summed in float32 this many elements at a time, and those sums in float64. */
#define STRETCH (128 * LANES)
#define LINE 16 /* floats in a cache line */
/* Exponentials leave the memory idle, so they fetch the rows that are this far on. */
#define EXP_AHEAD 16384

typedef float Vector __attribute__ ((vector_size (4 * LANES), aligned (4), may_alias));
typedef guint32 Bits __attribute__ ((vector_size (4 * LANES), aligned (4), may_alias));

#define AT(address) (*(Vector *) (address))

/* Where either is NaN, @b. */
static inline Vector
get_larger (Vector a, Vector b)
{
#if defined(__AVX512F__)
  return _mm512_max_ps (a, b);
#elif defined(__AVX2__)
  return _mm256_max_ps (a, b);
#else
  Bits first = (Bits) (a > b);

  return (Vector) (((Bits) a & first) | ((Bits) b & ~first));
#endif
}

/* Clears the lanes of a row's last vector that the whole vectors have covered. */
static inline Vector
keep_rest (Vector last, gint64 n)
{
  static const guint32 masks[32] = { [16] = ~0U, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U,
                                     ~0U,        ~0U, ~0U, ~0U, ~0U, ~0U, ~0U, ~0U };

  return (Vector) ((Bits) last & *(const Bits *) &masks[16 - LANES + (n & (LANES - 1))]);
}

static inline float
add_lanes (Vector x)
{
  typedef float Quarter __attribute__ ((vector_size (16)));
  union
  {
    Vector whole;
    Quarter quarters[LANES / 4];
  } parts = { x };
  Quarter total = parts.quarters[0];

  for (int i = 1; i < LANES / 4; i++)
    total += parts.quarters[i];
  return (total[0] + total[2]) + (total[1] + total[3]);
}

/* None may be NaN. */
static inline float
get_largest_lane (Vector x)
{
#ifdef __AVX2__
#ifdef __AVX512F__
  __m256 half = _mm256_max_ps (_mm512_castps512_ps256 (x), _mm512_extractf32x8_ps (x, 1));
#else
  __m256 half = x;
#endif
  __m128 four = _mm_max_ps (_mm256_castps256_ps128 (half), _mm256_extractf128_ps (half, 1));
  __m128 two = _mm_max_ps (four, _mm_movehl_ps (four, four));

  return _mm_max_ss (two, _mm_movehdup_ps (two))[0];
#else
  return MAX (MAX (x[0], x[1]), MAX (x[2], x[3]));
#endif
}

typedef enum
{
  TERM_PLAIN,
  TERM_SQUARE,
  TERM_EXP,
} Term;

static inline Vector
get_term (Term term, Vector x, float centre)
{
  Vector shifted, r;

  if (term == TERM_PLAIN)
    return x;
  if (term == TERM_SQUARE)
    return (x - centre) * (x - centre);
  /* At −88 the power of two has no bits set, so all below it give 0. */
  x = get_larger ((Vector){ 0 } - 88, x - centre);
  shifted = x * 1.44269504F + (HR_ROUNDER + 127);
  r = x - (shifted - (HR_ROUNDER + 127)) * 0.693147181F;
  return HR_EXP_NEAR_ZERO (r) * (Vector) ((Bits) shifted << 23);
}

/* Stores the terms if they are exponentials. */
G_ALWAYS_INLINE static inline double
add_terms (Term term, float *to, const float *x, float centre, gint64 n, guintptr wanted)
{
  Vector last = get_term (term, AT (x + n - LANES), centre), rest = keep_rest (last, n);
  double total = 0;

  for (gint64 start = 0; start + LANES <= n; start += STRETCH, rest = (Vector){ 0 })
    {
      gint64 end = MIN (start + STRETCH, n), i = start;
      Vector terms[WAYS];

      for (; i + (gint64) WAYS * LANES <= end; i += (gint64) WAYS * LANES)
        {
          EACH_WAY terms[way] = get_term (term, AT (x + i + way * LANES), centre);
          if (term == TERM_EXP)
            EACH_WAY AT (to + i + way * LANES) = terms[way];
          for (gint64 line = 0; line < WAYS * LANES && wanted != 0; line += LINE)
            {
              __builtin_prefetch (x + i + line + EXP_AHEAD, 0, 2);
              __builtin_prefetch ((gconstpointer) (wanted + (guintptr) (i + line) * sizeof (float)),
                                  0, 2);
            }
          rest += (terms[0] + terms[1]) + (terms[2] + terms[3]);
        }
      for (; i + LANES <= end; i += LANES)
        {
          terms[0] = get_term (term, AT (x + i), centre);
          if (term == TERM_EXP)
            AT (to + i) = terms[0];
          rest += terms[0];
        }
      total += add_lanes (rest);
    }
  if (term == TERM_EXP)
    AT (to + n - LANES) = last;
  return total;
}

static inline double
hr_row_sum (const float *x, gint64 n)
{
  return add_terms (TERM_PLAIN, NULL, x, 0, n, 0);
}

static inline double
hr_row_sum_squares (const float *x, float centre, gint64 n)
{
  return add_terms (TERM_SQUARE, NULL, x, centre, n, 0);
}

static inline double
hr_row_exp_sum (float *to, const float *x, float shift, gint64 n, guintptr wanted)
{
  return wanted != 0 ? add_terms (TERM_EXP, to, x, shift, n, wanted)
                     : add_terms (TERM_EXP, to, x, shift, n, 0);
}

static inline float
hr_row_maximum (const float *x, gint64 n)
{
  Vector best[WAYS];
  gint64 i = 0;

  EACH_WAY best[way] = get_larger (AT (x + n - LANES), (Vector){ 0 } - INFINITY);
  for (; i + (gint64) WAYS * LANES <= n; i += (gint64) WAYS * LANES)
    EACH_WAY best[way] = get_larger (AT (x + i + way * LANES), best[way]);
  for (; i + LANES <= n; i += LANES)
    best[0] = get_larger (AT (x + i), best[0]);
  best[0] = get_larger (get_larger (best[0], best[1]), get_larger (best[2], best[3]));
  return get_largest_lane (best[0]);
}

static inline Vector
rescale_at (const float *x, float centre, float factor, const float *gain, const float *bias,
            gint64 i)
{
  Vector y = (AT (x + i) - centre) * factor;

  if (gain != NULL)
    y *= AT (gain + i);
  if (bias != NULL)
    y += AT (bias + i);
  return y;
}

static inline void
hr_row_rescale (float *to, const float *x, float centre, float factor, const float *gain,
                const float *bias, gint64 n)
{
  Vector last = rescale_at (x, centre, factor, gain, bias, n - LANES);

  for (gint64 i = 0; i + LANES < n; i += LANES)
    AT (to + i) = rescale_at (x, centre, factor, gain, bias, i);
  AT (to + n - LANES) = last;
}

#ifdef __AVX2__
#define SQUARE 8

/* Loading halves does the step across a register's halves for nothing. */
static inline void
transpose_square (float *to, gint64 to_stride, const float *from, gint64 from_stride)
{
  for (int half = 0; half < 2; half++, from += 4, to += 4 * to_stride)
    {
      __m256 v[4], t[4];

      EACH_WAY v[way] =
          _mm256_loadu2_m128 (from + (way + 4) * from_stride, from + way * from_stride);
      t[0] = _mm256_unpacklo_ps (v[0], v[1]);
      t[1] = _mm256_unpackhi_ps (v[0], v[1]);
      t[2] = _mm256_unpacklo_ps (v[2], v[3]);
      t[3] = _mm256_unpackhi_ps (v[2], v[3]);
      _mm256_storeu_ps (to, _mm256_shuffle_ps (t[0], t[2], 0x44));
      _mm256_storeu_ps (to + to_stride, _mm256_shuffle_ps (t[0], t[2], 0xee));
      _mm256_storeu_ps (to + 2 * to_stride, _mm256_shuffle_ps (t[1], t[3], 0x44));
      _mm256_storeu_ps (to + 3 * to_stride, _mm256_shuffle_ps (t[1], t[3], 0xee));
    }
}
#else
#define SQUARE 4

static inline void
transpose_square (float *to, gint64 to_stride, const float *from, gint64 from_stride)
{
  EACH_WAY AT (to + way * to_stride) =
      (Vector){ from[way], from[from_stride + way], from[2 * from_stride + way],
                from[3 * from_stride + way] };
}
#endif

/* Short rows far apart are more than the processor's own prefetching follows. */
#define ROWS_AHEAD 16
#define PREFETCHED_COLUMNS 256

static inline void
prefetch_row (const float *row, gint64 columns)
{
  for (gint64 i = 0; i < MIN (columns, PREFETCHED_COLUMNS); i += LINE)
    __builtin_prefetch (row + i);
}

static inline void
copy_rows (float *to, gint64 to_stride, HrMatrix from, gint64 rows, gint64 columns)
{
  for (gint64 row = 0; row < rows; row++, to += to_stride)
    {
      const float *x = from.data + row * from.row;

      if (row + ROWS_AHEAD < rows && from.row > columns)
        prefetch_row (x + ROWS_AHEAD * from.row, columns);
      for (gint64 i = 0; i + LANES < columns; i += LANES)
        AT (to + i) = AT (x + i);
      AT (to + columns - LANES) = AT (x + columns - LANES);
    }
}

static inline void
copy_columns (float *to, gint64 to_stride, HrMatrix from, gint64 rows, gint64 columns)
{
  for (gint64 left = 0; left < columns; left += SQUARE)
    for (gint64 top = 0; top < rows; top += SQUARE)
      {
        gint64 row = MIN (top, rows - SQUARE), column = MIN (left, columns - SQUARE);
        const float *x = from.data + row + column * from.column;

        for (gint64 i = SQUARE; i < 2 * SQUARE && top % LINE == 0 && column + 2 * SQUARE <= columns;
             i++)
          __builtin_prefetch (x + i * from.column);
        transpose_square (to + row * to_stride + column, to_stride, x, from.column);
      }
}

static inline void
hr_block_copy (float *to, gint64 to_stride, HrMatrix from, gint64 rows, gint64 columns)
{
  if (from.column == 1 && columns >= LANES)
    copy_rows (to, to_stride, from, rows, columns);
  else if (from.row == 1 && rows >= SQUARE && columns >= SQUARE && from.column != 0)
    copy_columns (to, to_stride, from, rows, columns);
  else if (from.column == 0)
    for (gint64 row = 0; row < rows; row++)
      for (gint64 column = 0; column < columns; column++)
        to[row * to_stride + column] = from.data[row * from.row];
  else if (columns < SQUARE)
    for (gint64 column = 0; column < columns; column++)
      for (gint64 row = 0; row < rows; row++)
        to[row * to_stride + column] = from.data[row * from.row + column * from.column];
  else
    for (gint64 row = 0; row < rows; row++)
      for (gint64 column = 0; column < columns; column++)
        to[row * to_stride + column] = from.data[row * from.row + column * from.column];
}

/* Over i and j. */
#define EACH_OF_TILE                                                                               \
  _Pragma ("GCC unroll 4") for (gint64 j = 0; j < HR_BUNDLE_COLUMNS; j++)                          \
      _Pragma ("GCC unroll 4") for (gint64 i = 0; i < HR_BUNDLE_ROWS; i++)

static inline void
hr_bundles_multiply (float *c, gint64 c_stride, const float *a, const float *b, gint64 stride,
                     gint64 k)
{
  for (gint64 lane = 0; lane < HR_BUNDLE; lane += LANES)
    {
      Vector totals[HR_BUNDLE_ROWS][HR_BUNDLE_COLUMNS];

      EACH_OF_TILE totals[i][j] = AT (c + i * c_stride + j * HR_BUNDLE + lane);
      for (gint64 l = lane; l < k * HR_BUNDLE; l += HR_BUNDLE)
        EACH_OF_TILE totals[i][j] += AT (a + i * stride + l) * AT (b + j * stride + l);
      EACH_OF_TILE AT (c + i * c_stride + j * HR_BUNDLE + lane) = totals[i][j];
    }
}
