#include "engine/base/hr-lru.h"

typedef struct
{
  char *key;
  gpointer value;
} Entry;

struct _HrLru
{
  GQueue entries;    /* the most recent first */
  GHashTable *links; /* key → its link in the queue */
  GDestroyNotify free_value;
  HrLruCounts counts;
};

HrLru *
hr_lru_new (guint capacity, GDestroyNotify free_value)
{
  HrLru *self = g_new0 (HrLru, 1);

  self->links = g_hash_table_new (g_str_hash, g_str_equal);
  self->free_value = free_value;
  self->counts.capacity = MAX (capacity, 1);
  return self;
}

static void
drop (HrLru *self, GList *link)
{
  Entry *entry = link->data;

  g_hash_table_remove (self->links, entry->key);
  g_queue_delete_link (&self->entries, link);
  self->free_value (entry->value);
  g_free (entry->key);
  g_free (entry);
}

void
hr_lru_clear (HrLru *self)
{
  while (self->entries.tail != NULL)
    drop (self, self->entries.tail);
  self->counts = (HrLruCounts){ .capacity = self->counts.capacity };
}

void
hr_lru_free (HrLru *self)
{
  hr_lru_clear (self);
  g_hash_table_unref (self->links);
  g_free (self);
}

gpointer
hr_lru_touch (HrLru *self, const char *key)
{
  GList *link = g_hash_table_lookup (self->links, key);

  if (link == NULL)
    return NULL;
  g_queue_unlink (&self->entries, link);
  g_queue_push_head_link (&self->entries, link);
  return ((Entry *) link->data)->value;
}

gpointer
hr_lru_find (HrLru *self, const char *key)
{
  gpointer value = hr_lru_touch (self, key);

  *(value != NULL ? &self->counts.hits : &self->counts.misses) += 1;
  return value;
}

void
hr_lru_add (HrLru *self, const char *key, gpointer value)
{
  GList *old = g_hash_table_lookup (self->links, key);
  Entry *entry = g_new (Entry, 1);

  *entry = (Entry){ g_strdup (key), value };
  if (old != NULL)
    drop (self, old);
  g_queue_push_head (&self->entries, entry);
  g_hash_table_insert (self->links, entry->key, self->entries.head);
  if (self->entries.length > self->counts.capacity)
    {
      drop (self, self->entries.tail);
      self->counts.evictions++;
    }
}

HrLruCounts
hr_lru_get_counts (const HrLru *self)
{
  HrLruCounts counts = self->counts;

  counts.count = self->entries.length;
  return counts;
}
