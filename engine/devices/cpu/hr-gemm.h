/* Products of float32 matrices on the calling thread. A, B and C are each row-major or
 * column-major. */
#pragma once

#include "engine/devices/cpu/hr-simd.h"
#include "engine/devices/hr-device-private.h"

/* Products are quickest on multiples of this many rows. */
#define HR_GEMM_ROW_STEP 6
/* Rows of C that are finished before the next are begun. */
#define HR_GEMM_BLOCK_ROWS 1026

/* The addend may have any strides. */
void hr_gemm_run (const HrGemm *self);

/* One call to oneDNN, on operands that are laid out for the cache already: C = alpha × A × B + beta
 * × C. */
void hr_gemm_block (gint64 m, gint64 n, gint64 k, float alpha, HrMatrix a, HrMatrix b, float beta,
                    HrMatrix c);
/* The width of the panels to pack B in for oneDNN. */
gint64 hr_gemm_get_panel_width (void);
/* Copies any matrix to one that is row-major or column-major. */
void hr_matrix_copy (HrMatrix to, HrMatrix from, gint64 rows, gint64 columns);

/* The size that splits @extent evenly into pieces of at most @limit. Both are multiples of @step.
 */
static inline gint64
hr_split_evenly (gint64 extent, gint64 limit, gint64 step)
{
  return MIN (hr_divide_up (extent, hr_divide_up (extent, limit) * step) * step, limit);
}
