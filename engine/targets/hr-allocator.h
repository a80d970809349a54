/* A runtime's allocator, played through without any memory. Each of them takes regions from the
 * system, serves a request from the smallest free stretch that holds it, and joins free neighbours.
 */
#pragma once

#include <glib.h>

typedef struct
{
  guint64 granule; /* requests are rounded up to this */
  /* The size of a new region for a request. @last starts at 0, and is the rule's own. */
  guint64 (*grow) (guint64 bytes, guint64 *last);
  /* A stretch is given whole unless what is left over is as large as the request, or as this. */
  guint64 least_rest;
  guint64 least_returned; /* a request this large goes to the system and back; 0 if none does */
  guint stranded_eighths; /* its regions hold this much more, in holes that nothing fits */
  gboolean trims;         /* its one region shrinks when enough is free at its top */
  gboolean ends_at_mark;  /* the stretch on top counts only as far as anything has yet reached */
} HrAllocatorRules;

typedef struct
{
  guint64 start, bytes;
} HrGrant;

typedef struct _HrAllocator HrAllocator;

/* With @is_paged, as on a CPU, only the bytes that were ever given out take memory. */
HrAllocator *hr_allocator_new (const HrAllocatorRules *rules, gboolean is_paged);
void hr_allocator_free (HrAllocator *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrAllocator, hr_allocator_free)

HrGrant hr_allocator_take (HrAllocator *self, guint64 bytes);
/* Likewise, for bytes that are never written. */
HrGrant hr_allocator_reserve (HrAllocator *self, guint64 bytes);
void hr_allocator_give (HrAllocator *self, HrGrant allocation);
/* Something small stays on top, as a convolution's cached kernel does, so it trims no more. */
void hr_allocator_pin (HrAllocator *self);
/* The most that it has held of the system's memory. */
guint64 hr_allocator_get_peak (const HrAllocator *self);
