/* Memory straight from the system. It is not resident until touched, and goes back when released.
 */
#pragma once

#include <glib.h>

typedef struct
{
  gpointer start;
  gsize bytes;
} HrPages;

/* Gives room for @bytes within the new pages, aligned for any vector, or NULL. */
gpointer hr_pages_map (HrPages *self, gsize bytes);
void hr_pages_unmap (HrPages *self);
/* Gives back the whole pages among these bytes. They are zeroes when next touched. */
void hr_pages_drop (guint8 *start, gsize bytes);
