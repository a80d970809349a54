/* A bounded table that drops the least recently used. One thread at a time. */
#pragma once

#include <glib.h>

typedef struct _HrLru HrLru;

typedef struct
{
  guint count, capacity;
  guint64 hits, misses, evictions;
} HrLruCounts;

HrLru *hr_lru_new (guint capacity, GDestroyNotify free_value);
void hr_lru_free (HrLru *self);

/* Counts a hit and makes the value the most recent, or counts a miss and gives NULL. */
gpointer hr_lru_find (HrLru *self, const char *key);
/* The same, without counting. */
gpointer hr_lru_touch (HrLru *self, const char *key);
/* Takes @value, in place of any that has this key. */
void hr_lru_add (HrLru *self, const char *key, gpointer value);
/* Drops every value, and zeroes the counts. */
void hr_lru_clear (HrLru *self);
HrLruCounts hr_lru_get_counts (const HrLru *self);
