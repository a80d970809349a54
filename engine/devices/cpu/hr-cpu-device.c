/* The built-in device: host memory and OpenMP's threads. */
#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/devices/cpu/hr-queue.h"
#include "engine/platform/hr-pages.h"

/* Smaller blocks come from the heap, where sanitisers watch them. */
#define MAPPED_BYTES ((gsize) 1 << 20)

typedef struct
{
  gpointer heap; /* or else NULL */
  HrPages pages;
} Block;

typedef struct
{
  HrDevice parent;
  HrCpu cpu;
  HrQueue *queue;
  GHashTable *blocks; /* handle → Block; NULL in a lane */
} CpuDevice;

static void
block_free (gpointer data)
{
  Block *block = data;

  if (block->heap != NULL)
    free (block->heap);
  else
    hr_pages_unmap (&block->pages);
  g_free (block);
}

static gpointer
cpu_alloc (HrDevice *device, guint64 bytes, GError **error)
{
  CpuDevice *self = (CpuDevice *) device;
  Block block = { 0 };
  gpointer memory = NULL;

  if (bytes < MAPPED_BYTES)
    memory =
        posix_memalign (&block.heap, HR_CPU_ALIGNMENT, MAX (bytes, 1)) == 0 ? block.heap : NULL;
  else if (bytes < G_MAXSSIZE)
    memory = hr_pages_map (&block.pages, bytes);
  if (memory == NULL)
    {
      g_autofree char *size = hr_format_bytes (bytes);

      hr_fail (error, HR_ERROR_NO_MEMORY, _ ("The system cannot give %s of memory"), size);
      return NULL;
    }
  g_hash_table_insert (self->blocks, memory, g_memdup2 (&block, sizeof block));
  return memory;
}

static gboolean
cpu_finish (HrDevice *device, GError **error)
{
  hr_queue_flush (((CpuDevice *) device)->queue);
  return TRUE;
}

static void
cpu_discard (HrDevice *device, gpointer memory, guint64 offset, guint64 bytes)
{
  hr_queue_discard (((CpuDevice *) device)->queue, memory, offset, bytes);
}

static void
cpu_release (HrDevice *device, gpointer memory)
{
  cpu_finish (device, NULL);
  g_hash_table_remove (((CpuDevice *) device)->blocks, memory);
}

static gboolean
cpu_write (HrDevice *device, gpointer memory, guint64 offset, gconstpointer data, guint64 bytes,
           GError **error)
{
  cpu_finish (device, NULL);
  memcpy ((guint8 *) memory + offset, data, bytes);
  return TRUE;
}

static gboolean
cpu_read (HrDevice *device, gpointer memory, guint64 offset, gpointer data, guint64 bytes,
          GError **error)
{
  memcpy (data, (const guint8 *) memory + offset, bytes);
  return TRUE;
}

static gboolean
cpu_launch (HrDevice *device, const HrKernel *kernel, GError **error)
{
  return hr_queue_push (((CpuDevice *) device)->queue, kernel, error);
}

typedef struct
{
  const CpuDevice *device;
  HrLaneFunc func;
  gpointer user_data;
  GError **errors;
  gint failures;
} Lanes;

static void
run_lane (gpointer data, gint64 index, gint64 end, guint thread)
{
  Lanes *lanes = data;
  CpuDevice lane = { .parent = lanes->device->parent, .cpu = { .threads = 1 } };

  lane.parent.target.threads = 1;
  lane.queue = hr_queue_new (&lane.cpu);
  if (!lanes->func (&lane.parent, (guint) index, lanes->user_data, &lanes->errors[index]))
    g_atomic_int_inc (&lanes->failures);
  hr_queue_flush (lane.queue);
  hr_queue_free (lane.queue);
}

static gboolean
cpu_run_lanes (HrDevice *device, guint n_lanes, HrLaneFunc func, gpointer user_data, GError **error)
{
  CpuDevice *self = (CpuDevice *) device;
  g_autofree GError **errors = g_new0 (GError *, n_lanes);
  Lanes lanes = { self, func, user_data, errors };

  cpu_finish (device, NULL);
  hr_team_run (self->cpu.threads, n_lanes, n_lanes, run_lane, &lanes);
  for (guint i = 0; i < n_lanes; i++)
    if (errors[i] != NULL && error != NULL && *error == NULL)
      *error = errors[i];
    else
      g_clear_error (&errors[i]);
  return lanes.failures == 0;
}

static void
cpu_free (HrDevice *device)
{
  CpuDevice *self = (CpuDevice *) device;

  hr_queue_free (self->queue);
  g_hash_table_unref (self->blocks);
  g_free (self);
}

HrDevice *
hr_cpu_device_new (const HrTarget *target)
{
  static const HrDeviceFuncs funcs = {
    .free = cpu_free,
    .alloc = cpu_alloc,
    .release = cpu_release,
    .write = cpu_write,
    .read = cpu_read,
    .launch = cpu_launch,
    .finish = cpu_finish,
    .run_lanes = cpu_run_lanes,
    .discard = cpu_discard,
  };
  CpuDevice *self = g_new0 (CpuDevice, 1);

  self->parent = (HrDevice){ .funcs = &funcs, .target = *target };
  self->cpu = (HrCpu){ MAX (target->threads, 1) };
  self->queue = hr_queue_new (&self->cpu);
  self->blocks = g_hash_table_new_full (NULL, NULL, NULL, block_free);
  return &self->parent;
}
