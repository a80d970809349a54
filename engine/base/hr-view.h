/* A strided window on a device's memory: what every kernel reads and writes. */
#pragma once

#include "engine/base/hr-dtype.h"
#include "engine/base/hr-shape.h"

typedef struct
{
  gpointer memory; /* the device's handle; on the CPU, an address */
  gint64 offset;   /* bytes from there to the first element */
  HrDtype dtype;   /* HR_DTYPE_UNKNOWN for an operand that is left out */
  HrShape shape;
  gint64 strides[HR_MAX_RANK]; /* in elements; may be zero or negative */
  gint64 origin[HR_MAX_RANK];  /* where a chunk starts in its whole tensor; kernels ignore it */
} HrView;

/* Row-major. */
void hr_view_init (HrView *self, gpointer memory, gint64 offset, HrDtype dtype,
                   const HrShape *shape);
/* Makes the strides dense, with @order listing the axes from outermost to innermost. */
void hr_view_set_order (HrView *self, const guint8 *order);
/* The axes by falling stride. */
void hr_view_get_order (const HrView *self, guint8 *order);
gboolean hr_view_is_row_major (const HrView *self);
/* Without gaps or repeats, in any order of axes. */
gboolean hr_view_is_dense (const HrView *self);

/* These change the view and move no data. */
void hr_view_narrow (HrView *self, int axis, gint64 start, gint64 size);
/* Axis i becomes the old axis @perm[i]. */
void hr_view_permute (HrView *self, const int *perm);
/* As NumPy broadcasts, with strides of zero. */
void hr_view_broadcast (HrView *self, const HrShape *shape);
/* FALSE, with the view unchanged, if the strides do not allow it. Clears the origin. */
gboolean hr_view_reshape (HrView *self, const HrShape *shape);

static inline gboolean
hr_view_is_present (const HrView *self)
{
  return self->dtype != HR_DTYPE_UNKNOWN;
}

/* For views of host memory. */
static inline gpointer
hr_view_get_data (const HrView *self)
{
  return (guint8 *) self->memory + self->offset;
}
