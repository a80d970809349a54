#include "engine/devices/cpu/hr-filters.h"

#define MAX_AXES (2 + HR_MAX_SPATIAL)

typedef struct
{
  gconstpointer memory;
  gint64 offset, groups, panel;
  gint64 dims[MAX_AXES], strides[MAX_AXES];
} Key;

struct _HrFilters
{
  GMutex lock;
  GHashTable *copies; /* the bytes of a Key → floats */
};

HrFilters *
hr_filters_new (void)
{
  HrFilters *self = g_new0 (HrFilters, 1);

  g_mutex_init (&self->lock);
  self->copies =
      g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify) g_bytes_unref, free);
  return self;
}

void
hr_filters_free (HrFilters *self)
{
  g_hash_table_unref (self->copies);
  g_mutex_clear (&self->lock);
  g_free (self);
}

static gboolean
is_in_memory (gpointer bytes, gpointer copy, gpointer memory)
{
  const Key *key = g_bytes_get_data (bytes, NULL);

  return memory == NULL || key->memory == memory;
}

void
hr_filters_forget (HrFilters *self, gconstpointer memory)
{
  g_hash_table_foreach_remove (self->copies, is_in_memory, (gpointer) memory);
}

const float *
hr_filters_get (HrFilters *self, const HrView *weights, gint64 groups, gint64 panel,
                HrPackFunc pack, gconstpointer job)
{
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Key key = { weights->memory, weights->offset, groups, panel };
  g_autoptr (GBytes) bytes = NULL;
  gpointer copy;

  memcpy (key.dims, weights->shape.dims, (gsize) weights->shape.rank * sizeof (gint64));
  memcpy (key.strides, weights->strides, (gsize) weights->shape.rank * sizeof (gint64));
  bytes = g_bytes_new (&key, sizeof key);
  copy = g_hash_table_lookup (self->copies, bytes);
  if (copy != NULL)
    return copy;
  if (posix_memalign (&copy, HR_CPU_ALIGNMENT,
                      hr_dtype_get_bytes (HR_F32, hr_shape_get_count (&weights->shape))) != 0)
    return NULL;
  pack (job, copy);
  g_hash_table_insert (self->copies, g_steal_pointer (&bytes), copy);
  return copy;
}
