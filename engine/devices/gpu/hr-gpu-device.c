/* A GPU's memory and its queue. */
#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/devices/gpu/hr-gpu-private.h"

static void
gpu_update_usage (HrDevice *device)
{
  HrGpu *self = (HrGpu *) device;
  guint64 free_bytes = 0;
  gboolean known = self->driver->get_free_bytes (self->connection, &free_bytes);

  device->usage.source = known ? HR_USAGE_DRIVER : HR_USAGE_COUNTED;
  device->usage.bytes =
      known ? self->info.memory_bytes - MIN (free_bytes, self->info.memory_bytes) : self->allocated;
}

static void
fail_to_fit (HrGpu *self, guint64 bytes, GError **error)
{
  g_autofree char *wanted = hr_format_bytes (bytes);
  g_autofree char *used = hr_format_bytes (hr_device_get_usage (&self->parent).bytes);
  g_autofree char *total = hr_format_bytes (self->info.memory_bytes);
  g_autofree char *largest = hr_format_bytes (self->info.max_allocation);

  if (self->info.max_allocation > 0 && bytes > self->info.max_allocation)
    hr_fail (error, HR_ERROR_NO_MEMORY,
             _ ("A buffer of %s is needed, but the largest that %s gives is %s"), wanted,
             self->info.name, largest);
  else
    hr_fail (error, HR_ERROR_NO_MEMORY,
             _ ("There is no room for %s more on %s, where %s of %s is in use"), wanted,
             self->info.name, used, total);
}

static gpointer
gpu_alloc (HrDevice *device, guint64 bytes, GError **error)
{
  HrGpu *self = (HrGpu *) device;
  g_autoptr (GError) failure = NULL;
  gpointer memory = NULL;

  if (bytes <= self->info.memory_bytes - self->allocated &&
      (self->info.max_allocation == 0 || bytes <= self->info.max_allocation))
    memory = self->driver->alloc (self->connection, MAX (bytes, 1), &failure);
  if (memory != NULL)
    {
      g_hash_table_insert (self->sizes, memory, g_memdup2 (&bytes, sizeof bytes));
      self->allocated += bytes;
      hr_device_get_usage (device);
    }
  else if (failure == NULL || failure->code == HR_ERROR_NO_MEMORY)
    fail_to_fit (self, bytes, error);
  else
    g_propagate_error (error, g_steal_pointer (&failure));
  return memory;
}

static void
gpu_release (HrDevice *device, gpointer memory)
{
  HrGpu *self = (HrGpu *) device;

  self->allocated -= *(const guint64 *) g_hash_table_lookup (self->sizes, memory);
  g_hash_table_remove (self->sizes, memory);
  self->driver->release (self->connection, memory);
}

static gboolean
gpu_write (HrDevice *device, gpointer memory, guint64 offset, gconstpointer data, guint64 bytes,
           GError **error)
{
  HrGpu *self = (HrGpu *) device;

  return self->driver->write (self->connection, memory, offset, data, bytes, error);
}

static gboolean
gpu_read (HrDevice *device, gpointer memory, guint64 offset, gpointer data, guint64 bytes,
          GError **error)
{
  HrGpu *self = (HrGpu *) device;

  return self->driver->read (self->connection, memory, offset, data, bytes, error);
}

static gboolean
gpu_launch (HrDevice *device, const HrKernel *kernel, GError **error)
{
  return (hr_gpu_has_kernel (kernel) ? hr_gpu_run : hr_gpu_run_on_host) ((HrGpu *) device, kernel,
                                                                         error);
}

static gboolean
clear_fault (HrGpu *self, GError **error)
{
  return gpu_write (&self->parent, self->fault, 0, &(HrGpuFault){ 0 }, sizeof (HrGpuFault), error);
}

static gboolean
gpu_finish (HrDevice *device, GError **error)
{
  HrGpu *self = (HrGpu *) device;
  HrGpuFault fault = { 0 };

  if (!self->driver->finish (self->connection, error) ||
      (self->may_fault && !gpu_read (device, self->fault, 0, &fault, sizeof fault, error)))
    return FALSE;
  self->may_fault = FALSE;
  /* What the libraries took for themselves shows in the driver's figure. */
  hr_device_get_usage (device);
  return !fault.failed ||
         (clear_fault (self, error) && hr_fail_index (error, fault.index, fault.size));
}

static void
gpu_free (HrDevice *device)
{
  HrGpu *self = (HrGpu *) device;
  GHashTableIter iter;
  gpointer memory;

  g_hash_table_iter_init (&iter, self->sizes);
  while (g_hash_table_iter_next (&iter, &memory, NULL))
    self->driver->release (self->connection, memory);
  self->driver->close (self->connection);
  g_hash_table_unref (self->sizes);
  g_hash_table_unref (self->maps);
  g_hash_table_unref (self->tables);
  g_free (self);
}

HrDevice *
hr_gpu_device_new (const HrTarget *target, const HrDeviceInfo *info, GError **error)
{
  static const HrDeviceFuncs funcs = {
    .free = gpu_free,
    .alloc = gpu_alloc,
    .release = gpu_release,
    .write = gpu_write,
    .read = gpu_read,
    .launch = gpu_launch,
    .finish = gpu_finish,
    .update_usage = gpu_update_usage,
  };
  const HrDriver *driver =
      g_str_equal (info->driver, hr_driver_cuda.title) ? &hr_driver_cuda : &hr_driver_opencl;
  HrConnection *connection = driver->open (info->index, error);
  HrGpu *self;

  if (connection == NULL)
    {
      g_prefix_error (error, _ ("Cannot use %s: "), info->name);
      return NULL;
    }
  self = g_new (HrGpu, 1);
  *self = (HrGpu){
    .parent = { .funcs = &funcs, .target = *target },
    .info = *info,
    .driver = driver,
    .connection = connection,
    .sizes = g_hash_table_new_full (NULL, NULL, NULL, g_free),
    .maps =
        g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, NULL),
    .tables =
        g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, NULL),
  };
  self->fault = gpu_alloc (&self->parent, sizeof (HrGpuFault), error);
  if (self->fault == NULL || !clear_fault (self, error) ||
      !hr_device_test_itself (&self->parent, error))
    {
      g_prefix_error (error, _ ("Cannot use %s: "), info->name);
      gpu_free (&self->parent);
      return NULL;
    }
  hr_device_reset_peak (&self->parent);
  return &self->parent;
}
