/* Offsets from lifetimes and sizes alone. */
#pragma once

#include <glib.h>

typedef struct
{
  guint64 bytes;
  guint first, last; /* steps, both included */
  guint64 offset;    /* the result */
} HrPackItem;

/* Places the items so that no two that are alive together overlap, and returns the bytes needed.
 * Offsets are multiples of @alignment, and no item that could avoid it crosses a multiple of @block
 * (0 for none). The results mean nothing once hr_should_stop(). */
guint64 hr_pack (HrPackItem *items, guint n_items, guint64 alignment, guint64 block);
