#include "engine/base/hr-pool.h"

#include <string.h>

#define BLOCK_BYTES ((gsize) 32 * 1024)
#define ALIGNMENT ((gsize) 16)

typedef struct
{
  gpointer data;
  GDestroyNotify destroy;
} Owned;

struct _HrPool
{
  GArray *owned;
  guint8 *next;
  gsize left;
};

HrPool *
hr_pool_new (void)
{
  HrPool *self = g_new0 (HrPool, 1);

  self->owned = g_array_new (FALSE, FALSE, sizeof (Owned));
  return self;
}

void
hr_pool_free (HrPool *self)
{
  for (guint i = self->owned->len; i-- > 0;)
    {
      const Owned *owned = &g_array_index (self->owned, Owned, i);

      owned->destroy (owned->data);
    }
  g_array_unref (self->owned);
  g_free (self);
}

gpointer
hr_pool_adopt (HrPool *self, gpointer data, GDestroyNotify destroy)
{
  Owned owned = { data, destroy };

  g_array_append_val (self->owned, owned);
  return data;
}

gpointer
hr_pool_alloc (HrPool *self, gsize count, gsize size)
{
  gsize bytes;
  guint8 *result;

  if (!g_size_checked_mul (&bytes, count, size) || bytes > BLOCK_BYTES / 4)
    return hr_pool_adopt (self, g_malloc0_n (count, size), g_free);

  bytes = (MAX (bytes, 1) + ALIGNMENT - 1) & ~(ALIGNMENT - 1);
  if (bytes > self->left)
    {
      self->next = hr_pool_adopt (self, g_malloc0 (BLOCK_BYTES), g_free);
      self->left = BLOCK_BYTES;
    }
  result = self->next;
  self->next += bytes;
  self->left -= bytes;
  return result;
}

gpointer
hr_pool_dup (HrPool *self, gconstpointer data, gsize count, gsize size)
{
  gpointer copy = hr_pool_alloc (self, count, size);

  if (count > 0)
    memcpy (copy, data, count * size);
  return copy;
}

char *
hr_pool_strndup (HrPool *self, const char *text, gsize length)
{
  char *copy = hr_pool_alloc (self, length + 1, 1);

  if (length > 0)
    memcpy (copy, text, length);
  return copy;
}

char *
hr_pool_strdup (HrPool *self, const char *text)
{
  return hr_pool_strndup (self, text, strlen (text));
}

guint *
hr_pool_new_ids (HrPool *self, gsize count)
{
  return memset (hr_pool_new0 (self, guint, count), 0xff, count * sizeof (guint));
}

GArray *
hr_pool_new_array (HrPool *self, guint element_size)
{
  return hr_pool_adopt (self, g_array_new (FALSE, TRUE, element_size),
                        (GDestroyNotify) g_array_unref);
}
