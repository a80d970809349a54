#pragma once

#include "engine/devices/gpu/hr-driver.h"
#include "engine/devices/gpu/hr-gpu-args.h"
#include "engine/devices/gpu/hr-gpu-source.h"
#include "engine/devices/gpu/hr-gpu.h"
#include "engine/devices/hr-walk.h"

/* Every driver takes this many, and a kernel's threads count in 32 bits. */
#define HR_GPU_MAX_GROUPS ((gint64) 1 << 22)

typedef struct
{
  HrDevice parent;
  HrDeviceInfo info;
  const HrDriver *driver;
  HrConnection *connection;
  GHashTable *sizes;     /* handle → its bytes */
  GHashTable *functions; /* a recipe's key → HrGpuBuilt */
  GHashTable *tables;    /* a resample's taps → handle */
  gpointer fault;        /* a HrGpuFault; also stands in for buffers that are left out */
  gboolean may_fault, is_recording;
  guint n_waiting;
  HrKernel waiting[HR_GPU_MAX_STAGES];
} HrGpu;

typedef struct
{
  gpointer function;
  guint group_size;
} HrGpuBuilt;

/* hr-gpu-cache.c: builds @source, or finds it in the cache on disk. */
gpointer hr_gpu_build (HrGpu *self, const char *source, guint *max_group_size, GError **error);
char *hr_gpu_dup_cache_path (const HrGpu *self, const char *source);
/* For the types of @views, which may have NULLs, in the largest groups that the device runs it in.
 */
const HrGpuBuilt *hr_gpu_find (HrGpu *self, HrGpuFunction function, const HrGpuChain *chain,
                               const HrView *const *views, guint n_views, GError **error);

/* hr-gpu-queue.c: runs a kernel, now or by the next flush. */
gboolean hr_gpu_push (HrGpu *self, const HrKernel *kernel, GError **error);
gboolean hr_gpu_flush (HrGpu *self, GError **error);
void hr_gpu_discard (HrDevice *device, gpointer memory, guint64 offset, guint64 bytes);

/* hr-gpu-kernels.c: launches enough groups for @threads, up to HR_GPU_MAX_GROUPS. @args begins with
 * a HrGpuOperands, which this fills in from @views. */
gboolean hr_gpu_launch (HrGpu *self, const HrGpuBuilt *built, gint64 threads,
                        const HrView *const *views, guint n_views, gpointer args, gsize args_size,
                        GError **error);
/* Finds the function first. */
gboolean hr_gpu_call (HrGpu *self, HrGpuFunction function, gint64 threads,
                      const HrView *const *views, guint n_views, gpointer args, gsize args_size,
                      GError **error);
/* Launches a group for every @step of @count items, however many. *@first, in @args, tells each
 * launch its first item. */
gboolean hr_gpu_launch_groups (HrGpu *self, const HrGpuBuilt *built, gint64 count, gint64 step,
                               gint64 *first, const HrView *const *views, guint n_views,
                               HrGpuArgs *args, GError **error);
/* @inner may be NULL. */
void hr_gpu_set_walks (HrGpuArgs *args, const HrWalk *outer, const HrWalk *inner);

/* These take kernels that the device has, and that are not empty. */
gboolean hr_gpu_run (HrGpu *self, const HrKernel *kernel, GError **error);
gboolean hr_gpu_run_chain (HrGpu *self, const HrGpuChain *chain, GError **error);
gboolean hr_gpu_matmul (HrGpu *self, const HrKernel *kernel, GError **error);
gboolean hr_gpu_conv (HrGpu *self, const HrKernel *kernel, GError **error);
gboolean hr_gpu_pool (HrGpu *self, const HrKernel *kernel, GError **error);

/* Copies the operands to the host, runs the kernel there, and copies its results back. */
gboolean hr_gpu_run_on_host (HrGpu *self, const HrKernel *kernel, GError **error);
/* Checks a few kernels against the CPU's. */
gboolean hr_device_test_itself (HrDevice *device, GError **error);
