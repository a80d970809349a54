/* The CPU's kernels. They work in small tiles on the stack, so all but the sort need no scratch. */
#pragma once

#include "engine/devices/cpu/hr-team.h"
#include "engine/devices/cpu/hr-values.h"
#include "engine/devices/hr-device-list.h"
#include "engine/devices/hr-device-private.h"
#include "engine/devices/hr-walk.h"

#define HR_CPU_ALIGNMENT 64

/* What a kernel may use. */
typedef struct
{
  guint threads;
  /* Or NULL. While it computes, a softmax fetches the rows after this block's into the cache. */
  const HrView *companion;
} HrCpu;

guint hr_cpu_count_cores (void);
HrDeviceInfo hr_cpu_describe (void);

/* Shares @count items among the threads, if there is enough to do. An item's @cost is about the
 * number of elements that it touches. */
void hr_cpu_share (const HrCpu *cpu, gint64 count, gint64 cost, HrRangeFunc func, gpointer job);

/* Makes this thread take denormal floats as zero, since they can be a hundred times slower. Returns
 * what hr_cpu_restore_denormals() needs. */
guint64 hr_cpu_flush_denormals (void);
void hr_cpu_restore_denormals (guint64 saved);

guint64 hr_cpu_get_scratch_bytes (const HrKernel *kernel, guint threads);
/* Fails for types that cannot be computed with. */
gboolean hr_cpu_check (const HrKernel *kernel, GError **error);
/* Runs any kernel that is not empty, now. */
gboolean hr_cpu_run (const HrCpu *cpu, const HrKernel *kernel, GError **error);

void hr_cpu_map (const HrCpu *cpu, const HrKernel *kernel);
void hr_cpu_reduce (const HrCpu *cpu, const HrKernel *kernel);
void hr_cpu_matmul (const HrCpu *cpu, const HrKernel *kernel);
void hr_cpu_conv (const HrCpu *cpu, const HrKernel *kernel);
void hr_cpu_pool (const HrCpu *cpu, const HrKernel *kernel);
void hr_cpu_softmax (const HrCpu *cpu, const HrKernel *kernel);
void hr_cpu_normalise (const HrCpu *cpu, const HrKernel *kernel);
/* A gather, or on one thread a scatter. */
gboolean hr_cpu_index (const HrCpu *cpu, const HrKernel *kernel, GError **error);
void hr_cpu_resample (const HrCpu *cpu, const HrKernel *kernel);
void hr_cpu_scan (const HrCpu *cpu, const HrKernel *kernel);
void hr_cpu_sort (const HrCpu *cpu, const HrKernel *kernel);
guint64 hr_cpu_sort_get_scratch_bytes (const HrKernel *kernel, guint threads);
