/* Which memory two kernels' views share. */
#pragma once

#include "engine/devices/hr-kernel.h"

/* Whether the bytes that view @a of @first spans meet those of view @b of @second. */
gboolean hr_views_overlap (const HrKernel *first, const HrView *a, const HrKernel *second,
                           const HrView *b);
/* Whether @view has the very elements of @output, but for @inner axes that it stays put along. */
gboolean hr_view_lies_within (const HrView *view, const HrView *output, guint32 inner);
/* Whether @bytes from @start hold all that @kernel's first output spans. */
gboolean hr_kernel_writes_within (const HrKernel *kernel, gconstpointer start, guint64 bytes);
