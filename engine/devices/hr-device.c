#include "engine/base/hr-error.h"
#include "engine/devices/cpu/hr-cpu.h"
#include "engine/devices/gpu/hr-gpu.h"
#include "engine/devices/hr-cards.h"

#define MAX_THREADS 1024

gboolean
hr_target_init (HrTarget *self, const char *device, guint threads, GError **error)
{
  HrDeviceInfo info;

  if (threads > MAX_THREADS)
    return hr_fail (error, HR_ERROR_LIMIT, _ ("Headroom can use at most %d threads"), MAX_THREADS);
  *self = (HrTarget){ .name = "cpu",
                      .is_cpu = TRUE,
                      .alignment = HR_CPU_ALIGNMENT,
                      .compute_units = hr_cpu_count_cores () };
  self->threads = threads > 0 ? threads : self->compute_units;
  if (device == NULL || g_str_equal (device, "cpu"))
    return TRUE;
  if (!hr_device_find (device, &info, error))
    return FALSE;
  g_strlcpy (self->name, info.name, sizeof self->name);
  self->is_cpu = FALSE;
  self->is_gpu = info.kind == HR_DEVICE_GPU;
  self->compute_units = info.compute_units;
  self->has_workspace = info.has_workspace;
  self->max_terms = info.max_terms;
  self->alignment = info.alignment;
  self->max_allocation = info.max_allocation;
  return TRUE;
}

guint64
hr_kernel_get_scratch_bytes (const HrKernel *kernel, const HrTarget *target)
{
  return target->is_cpu ? hr_cpu_get_scratch_bytes (kernel, target->threads)
                        : hr_gpu_get_scratch_bytes (kernel, target);
}

gboolean
hr_kernel_is_native (const HrKernel *kernel, const HrTarget *target)
{
  return target->is_cpu || hr_kernel_is_empty (kernel) || hr_gpu_has_kernel (kernel, target);
}

HrDevice *
hr_device_new (const HrTarget *target, GError **error)
{
  HrDeviceInfo info;

  if (target->is_cpu)
    return hr_cpu_device_new (target);
  if (hr_device_is_card (target->name))
    {
      hr_fail (
          error, HR_ERROR_UNSUPPORTED,
          _ ("“%s” is only a card to plan for. Choose one of this machine’s devices to run on."),
          target->name + strlen (HR_CARD_PREFIX));
      return NULL;
    }
  return hr_device_find (target->name, &info, error) ? hr_gpu_device_new (target, &info, error)
                                                     : NULL;
}

void
hr_device_free (HrDevice *self)
{
  if (self != NULL)
    self->funcs->free (self);
}

const HrTarget *
hr_device_get_target (const HrDevice *self)
{
  return &self->target;
}

gpointer
hr_device_alloc (HrDevice *self, guint64 bytes, GError **error)
{
  return self->funcs->alloc (self, bytes, error);
}

void
hr_device_release (HrDevice *self, gpointer memory)
{
  if (memory != NULL)
    self->funcs->release (self, memory);
}

gboolean
hr_device_write (HrDevice *self, gpointer memory, guint64 offset, gconstpointer data, guint64 bytes,
                 GError **error)
{
  return bytes == 0 || self->funcs->write (self, memory, offset, data, bytes, error);
}

gboolean
hr_device_read (HrDevice *self, gpointer memory, guint64 offset, gpointer data, guint64 bytes,
                GError **error)
{
  return hr_device_finish (self, error) &&
         (bytes == 0 || self->funcs->read (self, memory, offset, data, bytes, error));
}

gboolean
hr_device_launch (HrDevice *self, const HrKernel *kernel, GError **error)
{
  return hr_kernel_is_empty (kernel) || self->funcs->launch (self, kernel, error);
}

gboolean
hr_device_finish (HrDevice *self, GError **error)
{
  return self->funcs->finish (self, error);
}

void
hr_device_discard (HrDevice *self, gpointer memory, guint64 offset, guint64 bytes)
{
  if (self->funcs->discard != NULL)
    self->funcs->discard (self, memory, offset, bytes);
}

gpointer
hr_device_record (HrDevice *self, HrWorkFunc func, gpointer user_data)
{
  return self->funcs->record != NULL ? self->funcs->record (self, func, user_data) : NULL;
}

gboolean
hr_device_replay (HrDevice *self, gpointer recording, GError **error)
{
  return self->funcs->replay (self, recording, error);
}

void
hr_device_forget (HrDevice *self, gpointer recording)
{
  if (recording != NULL)
    self->funcs->forget (self, recording);
}

HrDeviceUsage
hr_device_get_usage (HrDevice *self)
{
  return self->usage;
}

void
hr_device_reset_peak (HrDevice *self)
{
  self->usage = (HrDeviceUsage){ .bytes = self->usage.bytes, .peak_bytes = self->usage.bytes };
}

gboolean
hr_device_run_lanes (HrDevice *self, guint n_lanes, HrLaneFunc func, gpointer user_data,
                     GError **error)
{
  if (n_lanes > 1 && self->funcs->run_lanes != NULL)
    return self->funcs->run_lanes (self, n_lanes, func, user_data, error);
  for (guint lane = 0; lane < n_lanes; lane++)
    if (!func (self, lane, user_data, error))
      return FALSE;
  return TRUE;
}
