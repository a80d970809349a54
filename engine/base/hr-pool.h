/* Many small allocations that are freed together. */
#pragma once

#include <glib.h>

typedef struct _HrPool HrPool;

HrPool *hr_pool_new (void);
void hr_pool_free (HrPool *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrPool, hr_pool_free)

/* Zeroed, aligned for any scalar, and never NULL. */
gpointer hr_pool_alloc (HrPool *self, gsize count, gsize size);
gpointer hr_pool_dup (HrPool *self, gconstpointer data, gsize count, gsize size);
char *hr_pool_strndup (HrPool *self, const char *text, gsize length);
char *hr_pool_strdup (HrPool *self, const char *text);
/* @count ids, each of them G_MAXUINT, which stands for none. */
guint *hr_pool_new_ids (HrPool *self, gsize count);
/* An empty array that lasts as long as the pool. */
GArray *hr_pool_new_array (HrPool *self, guint element_size);
/* Calls @destroy on @data when the pool is freed. Returns @data. */
gpointer hr_pool_adopt (HrPool *self, gpointer data, GDestroyNotify destroy);

#define hr_pool_new0(pool, Type, count) ((Type *) hr_pool_alloc ((pool), (count), sizeof (Type)))
