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
  GHashTable *sizes; /* handle → its bytes */
  guint64 allocated;
  gpointer functions[HR_GPU_N_FUNCTIONS][HR_GPU_N_VARIANTS];
  GHashTable *maps;   /* key → function */
  GHashTable *tables; /* a resample's taps → handle */
  gpointer fault;     /* a HrGpuFault; also stands in for buffers that are left out */
  gboolean may_fault;
} HrGpu;

/* Builds @source, or finds it in the cache on disk. */
gpointer hr_gpu_build (HrGpu *self, const char *source, GError **error);
char *hr_gpu_dup_cache_path (const HrGpu *self, const char *source);

/* Likewise for one of the fixed kernels, built for the types of @views. @args begins with a
 * HrGpuOperand for each of the first HR_GPU_OPERANDS views, which this fills in. */
gboolean hr_gpu_call (HrGpu *self, HrGpuFunction function, gint64 threads,
                      const HrView *const *views, guint n_views, gpointer args, gsize args_size,
                      GError **error);
void hr_gpu_walk_init (HrGpuWalk *self, const HrWalk *walk);

/* These take kernels that the device has, and that are not empty. */
gboolean hr_gpu_run (HrGpu *self, const HrKernel *kernel, GError **error);
gboolean hr_gpu_matmul (HrGpu *self, const HrKernel *kernel, GError **error);
gboolean hr_gpu_conv (HrGpu *self, const HrKernel *kernel, GError **error);
gboolean hr_gpu_pool (HrGpu *self, const HrKernel *kernel, GError **error);

/* Copies the operands to the host, runs the kernel there, and copies its results back. */
gboolean hr_gpu_run_on_host (HrGpu *self, const HrKernel *kernel, GError **error);
/* Checks a few kernels against the CPU's. */
gboolean hr_device_test_itself (HrDevice *device, GError **error);
