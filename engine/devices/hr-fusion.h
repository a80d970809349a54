/* Which kernels a device may run as one: the same rules for all devices. */
#pragma once

#include "engine/devices/hr-kernel.h"

/* Whether the bytes that view @a of @first spans meet those of view @b of @second. */
gboolean hr_views_overlap (const HrKernel *first, const HrView *a, const HrKernel *second,
                           const HrView *b);
/* Whether @view has the very elements of @output, but for @inner axes that it stays put along. */
gboolean hr_view_lies_within (const HrView *view, const HrView *output, guint32 inner);
/* Whether these bytes hold all that @kernel's first output spans. */
gboolean hr_kernel_writes_within (const HrKernel *kernel, gconstpointer memory, guint64 offset,
                                  guint64 bytes);

/* TRUE for a map, a reduction, a softmax and a normalisation. */
gboolean hr_kernel_goes_by_rows (const HrKernel *kernel);
/* The axes that one of those must see all of. */
guint32 hr_kernel_get_whole_axes (const HrKernel *kernel);
/* Whether, cut into blocks that hold all of the @inner axes, neither kernel touches in one block
 * what the other writes in another. */
gboolean hr_kernels_keep_to_blocks (const HrKernel *a, const HrKernel *b, guint32 inner);

/* Appends @next's expression to @first's, whose own result is then never stored. FALSE, with
 * nothing changed, unless both are maps and that gives the same results. */
gboolean hr_maps_merge (HrKernel *first, const HrKernel *next);
/* Only if @next writes over that result. */
gboolean hr_maps_merge_in_place (HrKernel *first, const HrKernel *next);
