/* Concrete tensor shapes. */
#pragma once

#include <glib.h>

#define HR_MAX_RANK 12
/* Small enough that a tensor's bits, and the bytes of every tensor together, fit 64 bits. */
#define HR_MAX_ELEMENTS ((gint64) 1 << 42)

typedef struct
{
  int rank;
  gint64 dims[HR_MAX_RANK];
} HrShape;

/* No negative size, and at most HR_MAX_ELEMENTS, counting empty axes as 1. Every shape in a graph
 * is valid. */
gboolean hr_shape_is_valid (const HrShape *self);
gint64 hr_shape_get_count (const HrShape *self);
/* The product of the sizes from axis @first up to, but without, @end. */
gint64 hr_shape_get_product (const HrShape *self, int first, int end);
gboolean hr_shape_equal (const HrShape *a, const HrShape *b);
/* "1×12×64", or "scalar". */
char *hr_shape_to_string (const HrShape *self);
