/* Matrix products of any type and strides, which both matmul and convolution come down to. */
#pragma once

#include "engine/devices/cpu/hr-cpu.h"

/* A batch of products of any type, whose operands are fetched a tile at a time. */
typedef struct _HrProduct HrProduct;

/* Moves @n held values of one @row of an operand, from @column on. */
typedef void (*HrProductRowFunc) (const HrProduct *self, gint64 batch, gint64 row, gint64 column,
                                  gint64 n, gpointer values);

struct _HrProduct
{
  const HrKernel *kernel;
  gint64 batches, m, n, k;
  HrProductRowFunc load_a, load_b, store;
  HrDtype held; /* set by hr_product_run() */
};

void hr_product_run (HrProduct *self, const HrCpu *cpu);
