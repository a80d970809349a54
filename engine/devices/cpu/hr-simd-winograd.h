/* The part of hr-simd.c that goes to and from Winograd's form of a 3 × 3 convolution. A square of
 * 4 × 4 is sixteen rows of channels, @stride apart. */
#pragma once

#include "engine/devices/cpu/hr-simd-rows.h"

#define FOUR(i) _Pragma ("GCC unroll 4") for (gint64 i = 0; (i) < 4; (i)++)
#define SQUARE_AT(square, i, j) AT ((square) + ((i) *4 + (j)) * stride + c)

/* The taps are at places 0, 1 and 3. */
G_ALWAYS_INLINE static inline void
spread_taps (Vector *x, gint64 step)
{
  Vector ends = x[0] + x[3 * step], middle = x[step];

  x[step] = (ends + middle) * 0.5F;
  x[2 * step] = (ends - middle) * 0.5F;
}

static inline void
hr_winograd_spread_filters (float *square, gint64 stride, gint64 n)
{
  for (gint64 c = 0; c < n; c += LANES)
    {
      Vector x[16];

      FOUR (i) FOUR (j) x[i * 4 + j] = i == 2 || j == 2 ? (Vector){ 0 } : SQUARE_AT (square, i, j);
      FOUR (i) spread_taps (x + 4 * i, 1);
      FOUR (j) spread_taps (x + j, 4);
      FOUR (i) FOUR (j) SQUARE_AT (square, i, j) = x[i * 4 + j];
    }
}

G_ALWAYS_INLINE static inline void
spread_pixels (Vector *x, gint64 step)
{
  Vector a = x[0], b = x[step], c = x[2 * step], d = x[3 * step];

  x[0] = a - c;
  x[step] = b + c;
  x[2 * step] = c - b;
  x[3 * step] = b - d;
}

static inline void
hr_winograd_spread_inputs (float *square, gint64 stride, const float *const *pixels, gint64 n)
{
  for (gint64 c = 0; c < n; c += LANES)
    {
      Vector x[16];

      FOUR (i) FOUR (j) x[i * 4 + j] = AT (pixels[i * 4 + j] + c);
      FOUR (i) spread_pixels (x + 4 * i, 1);
      FOUR (j) spread_pixels (x + j, 4);
      FOUR (i) FOUR (j) SQUARE_AT (square, i, j) = x[i * 4 + j];
    }
}

G_ALWAYS_INLINE static inline void
gather_sums (Vector *x, gint64 step)
{
  x[0] += x[step] + x[2 * step];
  x[step] -= x[2 * step] + x[3 * step];
}

static inline gboolean
hr_winograd_gather (float *const *pixels, const float *addend, const float *square, gint64 stride,
                    gint64 n)
{
  Vector zeros = { 0 };

  for (gint64 c = 0; c < n; c += LANES)
    {
      Vector x[16];

      FOUR (i) FOUR (j) x[i * 4 + j] = SQUARE_AT (square, i, j);
      FOUR (i) gather_sums (x + 4 * i, 1);
      gather_sums (x, 4);
      gather_sums (x + 1, 4);
      FOUR (i)
      {
        Vector y = x[i / 2 * 4 + i % 2] + AT ((addend != NULL ? addend : pixels[i]) + c);

        AT (pixels[i] + c) = y;
        zeros += y * 0;
      }
    }
  return add_lanes (zeros) == 0;
}
