/* The loops that matter for speed. hr-simd.c is built once for each instruction set. */
#pragma once

#include "engine/devices/hr-kernel.h"

#define HR_SIMD_MIN_ROW 16
/* A bundle is one element of so many matrices. A tile of 3 by 3 fits the registers. */
#define HR_BUNDLE 16
#define HR_BUNDLE_ROWS 3
#define HR_BUNDLE_COLUMNS 3
/* The sums of a strip of so many rows by a tile of so many vectors fit the registers. */
#define HR_STRIP_ROWS 6
#define HR_MIX_TERMS 2
/* Words in a row of A, and in a row of C. */
#define HR_WORD_DEPTH 256
#define HR_WORD_COLUMNS 192

/* What a 32-bit word of A and of B holds. */
typedef enum
{
  HR_WORD_SHORTS,  /* two 16-bit integers */
  HR_WORD_BYTES,   /* four bytes, of which only B's are signed */
  HR_WORD_BFLOATS, /* two, whose sums are float32 */
} HrWordKind;

/* Its elements are @row apart down a column and @column apart along a row. */
typedef struct
{
  float *data;
  gint64 row, column;
} HrMatrix;

static inline HrMatrix
hr_matrix_move (HrMatrix self, gint64 row, gint64 column)
{
  return (HrMatrix){ self.data + row * self.row + column * self.column, self.row, self.column };
}

static inline HrMatrix
hr_matrix_transpose (HrMatrix self)
{
  return (HrMatrix){ self.data, self.column, self.row };
}

/* C (m, n) = alpha × A (m, k) × B (k, n) + beta × the addend, which may have no data. */
typedef struct
{
  gint64 m, n, k;
  float alpha, beta;
  HrMatrix a, b, c, addend;
} HrGemm;

/* Rows to fetch into the cache. They may lie anywhere, and are never read. */
typedef struct
{
  guintptr address, stride; /* in bytes */
  gint64 count;
} HrWanted;

/* (x × factor + terms[0]) + terms[1], along a row. */
typedef struct
{
  const float *x;
  float factor;
  int n_terms;
  const float *terms[HR_MIX_TERMS];
} HrRowMix;

typedef struct
{
  int lanes; /* floats in a vector, */
  int tile;  /* and in a row of a tile */
  /* As hr_values_apply(), on a held type; FALSE if there is no loop for @op. */
  gboolean (*apply) (HrMapOp op, HrDtype held, gpointer to, gconstpointer a, gconstpointer b,
                     gconstpointer c, gint64 n);
  /* Between float32 and float16 or bfloat16, whose elements are @stride apart. */
  void (*widen_halves) (float *to, const guint16 *from, gint64 stride, gboolean bfloat, gint64 n);
  void (*narrow_halves) (guint16 *to, gint64 stride, const float *from, gboolean bfloat, gint64 n);
  /* totals[i] += x[i]. */
  void (*accumulate) (double *totals, const float *x, gint64 n);
  /* to[i] += x[i] × weights[i]. */
  void (*multiply_add) (float *to, const float *x, const float *weights, gint64 n);

  /* These take rows of HR_SIMD_MIN_ROW elements or more, and may write over @x. */
  double (*sum) (const float *x, gint64 n);
  /* The sum of (x − @centre)². */
  double (*sum_squares) (const float *x, float centre, gint64 n);
  gboolean (*is_zero) (const float *x, gint64 n);
  /* Passes over NaN. */
  float (*maximum) (const float *x, gint64 n);
  /* Sets @to to exp (x − @shift), for x up to @shift, and returns the sum. Prefetches as many
   * floats from @wanted, unless that is 0. */
  double (*exp_sum) (float *to, const float *x, float shift, gint64 n, guintptr wanted);
  /* (x − @centre) × @factor × gain + bias, where the last two may be NULL. */
  void (*rescale) (float *to, const float *x, float centre, float factor, const float *gain,
                   const float *bias, gint64 n);

  /* Copies any matrix of 4-byte elements to one whose rows start @to_stride apart. */
  void (*copy_block) (float *to, gint64 to_stride, HrMatrix from, gint64 rows, gint64 columns);
  /* Adds to a tile of bundles in @c the products of rows of @a and of @b, each of @k bundles. */
  void (*multiply_bundles) (float *c, gint64 c_stride, const float *a, const float *b,
                            gint64 stride, gint64 k);

  /* Lays out a matrix of @k rows as multiply_strip() reads it, with @n rounded up to whole tiles.
   */
  void (*pack_panel) (float *to, HrMatrix from, gint64 k, gint64 n);
  /* For up to HR_STRIP_ROWS rows, where B is a packed panel and the other rows run along memory.
   * Meanwhile fetches k floats from each of some @wanted rows, and counts those off. */
  void (*multiply_strip) (const HrGemm *strip, HrWanted *wanted, guint n_wanted);
  /* Returns the largest result, passing over NaN. @to overlaps no operand. */
  float (*mix) (float *to, const HrRowMix *mix, gint64 n);

  gboolean (*has_words) (HrWordKind kind);
  /* Adds to one tile of a strip of @c the product of a strip of @a and a tile of @k rows of @b. */
  void (*multiply_words) (HrWordKind kind, guint32 *c, const guint32 *a, const guint32 *b,
                          gint64 k);

  /* Winograd's transforms, of @n channels in whole vectors. The last adds to four pixels, or to
   * @addend if there is one, and says whether the results are finite. */
  void (*spread_filters) (float *square, gint64 stride, gint64 n);
  void (*spread_inputs) (float *square, gint64 stride, const float *const *pixels, gint64 n);
  gboolean (*gather_outputs) (float *const *pixels, const float *addend, const float *square,
                              gint64 stride, gint64 n);
} HrSimd;

/* The best that this processor runs. The environment's HEADROOM_CPU_ISA, "baseline" or "avx2",
 * sets an upper limit. */
const HrSimd *hr_simd_get (void);

extern const HrSimd hr_simd_baseline, hr_simd_avx2, hr_simd_avx512;
