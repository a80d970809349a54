/* A device behind OpenCL or CUDA. */
#pragma once

#include "engine/devices/hr-device-list.h"
#include "engine/devices/hr-device-private.h"

/* Fails unless the device passes its self-test. */
HrDevice *hr_gpu_device_new (const HrTarget *target, const HrDeviceInfo *info, GError **error);

gboolean hr_gpu_has_kernel (const HrKernel *kernel, const HrTarget *target);
guint64 hr_gpu_get_scratch_bytes (const HrKernel *kernel, const HrTarget *target);
