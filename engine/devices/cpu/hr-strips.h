/* Float32 products by our own loop: a strip of rows at a time, against a panel of B that is packed
 * to stay in the second-level cache. A and C are row-major. */
#pragma once

#include "engine/devices/cpu/hr-simd.h"

/* The columns and the floats of a panel. A shallow one is wider. */
#define HR_PANEL_WIDTH 192
#define HR_PANEL (256 * HR_PANEL_WIDTH)

void hr_strips_multiply (const HrGemm *gemm);

typedef struct
{
  _Alignas(64) float data[HR_PANEL];
  gint64 count;
  _Atomic int finite; /* 0 until someone asks */
} HrPacked;

void hr_packed_init (HrPacked *self, HrMatrix matrix, gint64 k, gint64 n);
/* Whether rows of zeros add nothing by it, as 0 times what is not finite is NaN. */
gboolean hr_packed_is_finite (HrPacked *self);

static inline gint64
hr_strips_get_tile_width (void)
{
  return hr_simd_get ()->tile;
}

/* @count rows of @matrix, from @row and @column on. */
static inline HrWanted
hr_matrix_want (HrMatrix matrix, gint64 row, gint64 column, gint64 count)
{
  return (HrWanted){ (guintptr) matrix.data +
                         (guintptr) (row * matrix.row + column * matrix.column) * sizeof (float),
                     (guintptr) matrix.row * sizeof (float), count };
}
