/* The positions that several strided operands go through together, on as few axes as possible. */
#pragma once

#include "engine/devices/hr-kernel.h"

/* A map's output, its inputs, and the axes whose positions it reads. */
#define HR_WALK_MAX_OPERANDS (1 + HR_KERNEL_MAX_INPUTS + HR_MAX_RANK)
#define HR_ALL_AXES G_MAXUINT32

typedef struct
{
  int rank; /* at least 1 */
  guint n_operands;
  gint64 count;
  gint64 dims[HR_MAX_RANK];
  gint64 strides[HR_MAX_RANK][HR_WALK_MAX_OPERANDS];
} HrWalk;

typedef enum
{
  HR_WALK_ROW_MAJOR,
  HR_WALK_MEMORY_ORDER, /* as the first operand lies in memory */
} HrWalkOrder;

/* Walks the @axes of @shape. Each operand is an array of strides, or NULL for one that stays put.
 */
void hr_walk_init (HrWalk *self, const HrShape *shape, guint32 axes, const gint64 *const *operands,
                   guint n_operands, HrWalkOrder order);
/* Counts a map's operands: the output, then the inputs, then positions along axes. Sets @strides
 * for each, and @operands[i] for each instruction i that reads one. */
guint hr_map_list_strides (const HrKernel *kernel, const gint64 **strides, guint8 *operands);
/* Walks those. */
void hr_walk_init_map (HrWalk *self, const HrKernel *kernel, guint8 *operands);
/* Takes @axis out of the walk, giving its size and each operand's stride along it. An axis under 0
 * gives a size of 1. */
gint64 hr_walk_take_axis (HrWalk *self, int axis, gint64 *strides);
/* Sets each operand's offset, in elements, at position @index. */
void hr_walk_locate (const HrWalk *self, gint64 index, gint64 *offsets);

static inline const gint64 *
hr_view_get_strides (const HrView *view)
{
  return view != NULL ? view->strides : NULL;
}
