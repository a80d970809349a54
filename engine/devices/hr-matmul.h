/* A matmul kernel as a batch of strided matrices. */
#pragma once

#include "engine/devices/hr-walk.h"

enum
{
  HR_MATMUL_OUT,
  HR_MATMUL_A,
  HR_MATMUL_B,
  HR_MATMUL_ADDEND,
  HR_MATMUL_N_OPERANDS,
};

typedef struct
{
  const HrView *views[HR_MATMUL_N_OPERANDS]; /* the addend is NULL if it is left out */
  HrWalk batches;
  gint64 m, n, k;
  gint64 row_strides[HR_MATMUL_N_OPERANDS], column_strides[HR_MATMUL_N_OPERANDS];
} HrMatmul;

/* Batches that share one B become more rows of one product, where the strides allow. */
void hr_matmul_init (HrMatmul *self, const HrKernel *kernel);

/* Whether all is of @dtype, and BLAS takes each matrix as it lies, transposed or not. */
gboolean hr_matmul_is_direct (const HrMatmul *self, HrDtype dtype);

/* Whether a matrix with these strides is row-major for BLAS, which allows gaps between rows. */
static inline gboolean
hr_strides_are_row_major (gint64 rows, gint64 columns, gint64 row_stride, gint64 column_stride)
{
  return (column_stride == 1 || columns == 1) && (row_stride >= columns || rows == 1);
}
