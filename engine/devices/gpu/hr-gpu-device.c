/* A GPU's memory and its queue. */
#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/devices/gpu/hr-gpu-private.h"

/* A recording holds only kernels, so it ends at anything else. */
static gboolean
meet_host (HrGpu *self, GError **error)
{
  if (self->is_recording)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, "%s", "");
  return hr_gpu_flush (self, error);
}

static void
fail_to_fit (HrGpu *self, guint64 bytes, GError **error)
{
  g_autofree char *wanted = hr_format_bytes (bytes);
  g_autofree char *used = hr_format_bytes (self->parent.usage.bytes);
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

  if (!meet_host (self, error))
    return NULL;
  if (bytes <= self->info.memory_bytes - device->usage.bytes &&
      (self->info.max_allocation == 0 || bytes <= self->info.max_allocation))
    memory = self->driver->alloc (self->connection, MAX (bytes, 1), &failure);
  if (memory != NULL)
    {
      g_hash_table_insert (self->sizes, memory, g_memdup2 (&bytes, sizeof bytes));
      device->usage.bytes += bytes;
      device->usage.peak_bytes = MAX (device->usage.peak_bytes, device->usage.bytes);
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

  hr_gpu_flush (self, NULL);
  device->usage.bytes -= *(const guint64 *) g_hash_table_lookup (self->sizes, memory);
  g_hash_table_remove (self->sizes, memory);
  self->driver->release (self->connection, memory);
}

static gboolean
gpu_write (HrDevice *device, gpointer memory, guint64 offset, gconstpointer data, guint64 bytes,
           GError **error)
{
  HrGpu *self = (HrGpu *) device;

  return meet_host (self, error) &&
         self->driver->write (self->connection, memory, offset, data, bytes, error);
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
  return hr_gpu_push ((HrGpu *) device, kernel, error);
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

  if (!meet_host (self, error) || !self->driver->finish (self->connection, error) ||
      (self->may_fault && !gpu_read (device, self->fault, 0, &fault, sizeof fault, error)))
    return FALSE;
  self->may_fault = FALSE;
  return !fault.failed ||
         (clear_fault (self, error) && hr_fail_index (error, fault.index, fault.size));
}

static gpointer
gpu_record (HrDevice *device, HrWorkFunc func, gpointer user_data)
{
  HrGpu *self = (HrGpu *) device;
  g_autoptr (GError) error = NULL;
  gpointer graph;
  gboolean is_whole;

  if (self->driver->start_graph == NULL || self->n_waiting > 0 ||
      !self->driver->start_graph (self->connection))
    return NULL;
  self->is_recording = TRUE;
  is_whole = func (user_data, &error) && hr_gpu_flush (self, &error);
  self->is_recording = FALSE;
  self->n_waiting = 0;
  graph = self->driver->end_graph (self->connection);
  if (graph != NULL && !is_whole)
    self->driver->release_graph (self->connection, graph);
  return is_whole ? graph : NULL;
}

static gboolean
gpu_replay (HrDevice *device, gpointer recording, GError **error)
{
  HrGpu *self = (HrGpu *) device;

  self->may_fault = TRUE;
  return hr_gpu_flush (self, error) &&
         self->driver->launch_graph (self->connection, recording, error);
}

static void
gpu_forget (HrDevice *device, gpointer recording)
{
  HrGpu *self = (HrGpu *) device;

  self->driver->release_graph (self->connection, recording);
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
  g_hash_table_unref (self->functions);
  g_hash_table_unref (self->tables);
  g_free (self);
}

/* CLBlast fails on some devices that run our own kernels. */
static gboolean
test_with_or_without_blas (HrGpu *self, GError **error)
{
  g_autoptr (GError) failure = NULL;

  if (self->connection->blas_dtypes != 0 && hr_device_test_itself (&self->parent, &failure))
    return TRUE;
  self->connection->blas_dtypes = 0;
  return hr_device_test_itself (&self->parent, error);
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
    .discard = hr_gpu_discard,
    .record = gpu_record,
    .replay = gpu_replay,
    .forget = gpu_forget,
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
    .functions =
        g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, g_free),
    .tables =
        g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, NULL),
  };
  self->fault = gpu_alloc (&self->parent, sizeof (HrGpuFault), error);
  if (self->fault == NULL || !clear_fault (self, error) || !test_with_or_without_blas (self, error))
    {
      g_prefix_error (error, _ ("Cannot use %s: "), info->name);
      gpu_free (&self->parent);
      return NULL;
    }
  hr_device_reset_peak (&self->parent);
  return &self->parent;
}
