/* Something that holds memory and runs kernels. */
#pragma once

#include "engine/devices/hr-kernel.h"

/* What planning must know of a device. It can be had without running anything. */
typedef struct
{
  char name[32];   /* as --device spells it: "cpu", "opencl:0" */
  gboolean is_cpu; /* the built-in device, the only one that runs chunks side by side */
  guint threads;
  guint64 alignment;      /* of every buffer in the arena, a power of two */
  guint64 max_allocation; /* no buffer crosses a multiple of this; 0 for no limit */
  gboolean is_gpu;        /* never a processor behind OpenCL */
  gboolean has_workspace; /* its libraries work in a kernel's scratch */
  gint64 max_terms;       /* of one result of a kernel; 0 for no limit */
  guint compute_units;    /* cores, or a GPU's multiprocessors */
} HrTarget;

/* A NULL @device is the CPU; 0 @threads is every core. Any other device loads its driver. */
gboolean hr_target_init (HrTarget *self, const char *device, guint threads, GError **error);

/* Depends on types and sizes but not on strides, and never grows when a size shrinks. */
guint64 hr_kernel_get_scratch_bytes (const HrKernel *kernel, const HrTarget *target);

/* A map that copies @from to @to, which have one shape, converting. */
void hr_kernel_init_copy (HrKernel *self, const HrView *from, const HrView *to);
/* Runs a kernel on host memory now, on this thread, finding its own scratch: for folding. */
gboolean hr_kernel_run_on_host (const HrKernel *kernel, GError **error);

/* FALSE if the target lacks this kernel, as it may for some types. Its device then runs it on the
 * CPU, with a wait and a transfer each way. Depends on types and sizes alone. */
gboolean hr_kernel_is_native (const HrKernel *kernel, const HrTarget *target);

typedef struct _HrDevice HrDevice;

HrDevice *hr_device_new (const HrTarget *target, GError **error);
void hr_device_free (HrDevice *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrDevice, hr_device_free)

const HrTarget *hr_device_get_target (const HrDevice *self);

/* A handle for HrView.memory. The CPU's pages are not resident until touched. */
gpointer hr_device_alloc (HrDevice *self, guint64 bytes, GError **error);
void hr_device_release (HrDevice *self, gpointer memory);
gboolean hr_device_write (HrDevice *self, gpointer memory, guint64 offset, gconstpointer data,
                          guint64 bytes, GError **error);
/* Waits for the kernels before it. */
gboolean hr_device_read (HrDevice *self, gpointer memory, guint64 offset, gpointer data,
                         guint64 bytes, GError **error);

/* Kernels take effect in order, but maybe not before hr_device_finish(), which may be the one to
 * report a failure. */
gboolean hr_device_launch (HrDevice *self, const HrKernel *kernel, GError **error);
gboolean hr_device_finish (HrDevice *self, GError **error);
/* Says that these bytes will be written before they are read again. A device that holds kernels
 * back can then pass a value from one to the next without storing it. */
void hr_device_discard (HrDevice *self, gpointer memory, guint64 offset, guint64 bytes);

/* Notes, without running them, the kernels that @func launches, so that one launch can replay them
 * all. NULL if the device cannot, or if @func does more than launch. */
typedef gboolean (*HrWorkFunc) (gpointer user_data, GError **error);
gpointer hr_device_record (HrDevice *self, HrWorkFunc func, gpointer user_data);
gboolean hr_device_replay (HrDevice *self, gpointer recording, GError **error);
void hr_device_forget (HrDevice *self, gpointer recording);

/* Of a device with memory of its own. Its bytes are this process's allocations. */
typedef struct
{
  guint64 bytes;          /* of device memory in use now, */
  guint64 peak_bytes;     /* and the most since hr_device_reset_peak() */
  guint64 host_kernels;   /* run on the CPU since then because the device lacks them, */
  guint64 transfer_bytes; /* and what was copied to and fro for them */
} HrDeviceUsage;

HrDeviceUsage hr_device_get_usage (HrDevice *self);
void hr_device_reset_peak (HrDevice *self);

/* Calls @func for each of @n_lanes lanes, side by side where the device can, and waits for all.
 * Each is lent a device of its own, on one thread, that shares this one's memory. */
typedef gboolean (*HrLaneFunc) (HrDevice *device, guint lane, gpointer user_data, GError **error);
gboolean hr_device_run_lanes (HrDevice *self, guint n_lanes, HrLaneFunc func, gpointer user_data,
                              GError **error);
