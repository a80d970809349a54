#include "engine/step/hr-heap.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/platform/hr-meter.h"
#include "engine/run/hr-launcher.h"

/* The system lends pages that it does not have, so a request this large is checked first. */
#define CHECKED_BYTES ((guint64) 64 << 20)
/* A driver frees a buffer only once the queued kernels have used it. It may lag by this much. */
#define MAX_LAGGING_BYTES ((guint64) 256 << 20)

typedef struct
{
  HrValue value;
  HrArray *replacement;
} Weight;

struct _HrHeap
{
  HrDevice *device;
  GHashTable *weights; /* HrStored → Weight */
  HrHeapCounts counts;
  guint64 lagging_bytes;
};

static void
weight_free (gpointer data)
{
  Weight *weight = data;

  hr_value_clear (&weight->value);
  g_clear_pointer (&weight->replacement, hr_array_unref);
  g_free (weight);
}

HrHeap *
hr_heap_new (HrDevice *device)
{
  HrHeap *self = g_rc_box_new0 (HrHeap);

  self->device = device;
  self->weights = g_hash_table_new_full (NULL, NULL, NULL, weight_free);
  return self;
}

HrHeap *
hr_heap_ref (HrHeap *self)
{
  return g_rc_box_acquire (self);
}

static void
heap_finalize (gpointer data)
{
  HrHeap *self = data;

  hr_device_finish (self->device, NULL);
  g_hash_table_unref (self->weights);
  hr_device_free (self->device);
}

void
hr_heap_unref (HrHeap *self)
{
  g_rc_box_release_full (self, heap_finalize);
}

HrDevice *
hr_heap_get_device (const HrHeap *self)
{
  return self->device;
}

HrHeapCounts
hr_heap_get_counts (const HrHeap *self)
{
  return self->counts;
}

static gboolean
make_room (HrHeap *self, guint64 bytes, GError **error)
{
  g_autofree char *wanted = NULL, *left = NULL;
  guint64 available;

  if (!hr_device_get_target (self->device)->is_cpu)
    {
      if (self->lagging_bytes < MAX_LAGGING_BYTES)
        return TRUE;
      self->lagging_bytes = 0;
      return hr_device_finish (self->device, error);
    }
  if (bytes < CHECKED_BYTES || bytes <= (available = hr_meter_get_free ("/")))
    return TRUE;
  wanted = hr_format_bytes (bytes);
  left = hr_format_bytes (available);
  return hr_fail (error, HR_ERROR_NO_MEMORY, _ ("It needs %s of memory, but only %s is free"),
                  wanted, left);
}

HrAllocation *
hr_heap_allocate (HrHeap *self, guint64 bytes, GError **error)
{
  gpointer memory =
      make_room (self, bytes, error) ? hr_device_alloc (self->device, bytes, error) : NULL;

  if (memory == NULL)
    return NULL;
  self->counts.bytes += bytes;
  return g_memdup2 (&(HrAllocation){ self, memory, bytes, 1 }, sizeof (HrAllocation));
}

HrAllocation *
hr_allocation_ref (HrAllocation *self)
{
  self->refs++;
  return self;
}

void
hr_allocation_unref (HrAllocation *self)
{
  if (--self->refs > 0)
    return;
  self->heap->counts.bytes -= self->bytes;
  self->heap->lagging_bytes += self->bytes;
  hr_device_release (self->heap->device, self->memory);
  g_free (self);
}

gboolean
hr_heap_make_value (HrHeap *self, HrDtype dtype, const HrShape *shape, HrValue *value,
                    GError **error)
{
  value->allocation =
      hr_heap_allocate (self, hr_dtype_get_bytes (dtype, hr_shape_get_count (shape)), error);
  if (value->allocation != NULL)
    hr_view_init (&value->view, value->allocation->memory, 0, dtype, shape);
  return value->allocation != NULL;
}

gboolean
hr_heap_upload (HrHeap *self, const HrArray *array, HrValue *value, GError **error)
{
  if (hr_heap_make_value (self, array->dtype, &array->shape, value, error) &&
      hr_device_write (self->device, value->view.memory, 0, array->data, array->size, error))
    return TRUE;
  hr_value_clear (value);
  return FALSE;
}

/* It is the model's own, and so the same in every graph. */
static gpointer
get_key (const HrTensor *weight)
{
  return weight->is_marked ? (gpointer) weight->name : (gpointer) weight->stored;
}

gboolean
hr_heap_find_weight (HrHeap *self, const HrTensor *weight, const HrArray *replacement,
                     HrValue *value)
{
  const Weight *kept = g_hash_table_lookup (self->weights, get_key (weight));

  if (kept == NULL || kept->replacement != replacement ||
      !hr_shape_equal (&kept->value.view.shape, &weight->shape))
    return FALSE;
  *value = hr_value_copy (&kept->value);
  return TRUE;
}

gboolean
hr_heap_add_weight (HrHeap *self, const HrTensor *weight, HrArray *array, gboolean is_replacement,
                    HrValue *value, GError **error)
{
  Weight *kept;

  if (!hr_heap_upload (self, array, value, error))
    return FALSE;
  kept = g_new (Weight, 1);
  *kept = (Weight){ hr_value_copy (value), is_replacement ? hr_array_ref (array) : NULL };
  g_hash_table_insert (self->weights, get_key (weight), kept);
  self->counts.weight_uploads++;
  self->counts.weight_bytes += array->size;
  return TRUE;
}

HrValue
hr_value_copy (const HrValue *self)
{
  hr_allocation_ref (self->allocation);
  return *self;
}

void
hr_value_clear (HrValue *self)
{
  g_clear_pointer (&self->allocation, hr_allocation_unref);
}

HrArray *
hr_value_dup_array (const HrValue *self, GError **error)
{
  HrDevice *device = self->allocation->heap->device;
  guint64 size = hr_dtype_get_bytes (self->view.dtype, hr_shape_get_count (&self->view.shape));
  g_autoptr (GBytes) bytes = NULL;

  if (!hr_device_finish (device, error))
    return NULL;
  if (!hr_device_get_target (device)->is_cpu || size == 0 || !hr_view_is_row_major (&self->view))
    return make_room (self->allocation->heap, size, error)
               ? hr_view_dup_array (&self->view, device, error)
               : NULL;
  bytes = g_bytes_new_with_free_func (hr_view_get_data (&self->view), size,
                                      (GDestroyNotify) hr_allocation_unref,
                                      hr_allocation_ref (self->allocation));
  return hr_array_new_for_bytes (self->view.dtype, &self->view.shape, bytes);
}

void
hr_footprint_init (HrFootprint *self)
{
  *self = (HrFootprint){ g_hash_table_new (NULL, NULL) };
}

void
hr_footprint_clear (HrFootprint *self)
{
  g_clear_pointer (&self->counts, g_hash_table_unref);
}

guint
hr_footprint_get_count (const HrFootprint *self, const HrAllocation *allocation)
{
  return GPOINTER_TO_UINT (g_hash_table_lookup (self->counts, allocation));
}

void
hr_footprint_add (HrFootprint *self, HrAllocation *allocation)
{
  guint count = hr_footprint_get_count (self, allocation);

  self->bytes += count == 0 ? allocation->bytes : 0;
  g_hash_table_insert (self->counts, allocation, GUINT_TO_POINTER (count + 1));
}

void
hr_footprint_remove (HrFootprint *self, HrAllocation *allocation)
{
  guint count = hr_footprint_get_count (self, allocation);

  if (count > 1)
    {
      g_hash_table_insert (self->counts, allocation, GUINT_TO_POINTER (count - 1));
      return;
    }
  self->bytes -= allocation->bytes;
  g_hash_table_remove (self->counts, allocation);
}
