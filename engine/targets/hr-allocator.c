#include "engine/targets/hr-allocator.h"

/* The start of what went straight to the system. */
#define NO_REGION G_MAXUINT64

struct _HrAllocator
{
  const HrAllocatorRules *rules;
  gboolean is_paged;
  GArray *free, *touched; /* HrGrant, by rising start; none is next to another */
  guint64 bottom, growth;
  guint64 held, peak;
  guint64 largest_given; /* back to a region */
  gboolean is_pinned;
};

HrAllocator *
hr_allocator_new (const HrAllocatorRules *rules, gboolean is_paged)
{
  HrAllocator *self = g_new (HrAllocator, 1);

  *self = (HrAllocator){ rules, is_paged, g_array_new (FALSE, FALSE, sizeof (HrGrant)),
                         g_array_new (FALSE, FALSE, sizeof (HrGrant)), NO_REGION };
  return self;
}

void
hr_allocator_free (HrAllocator *self)
{
  g_array_unref (self->free);
  g_array_unref (self->touched);
  g_free (self);
}

/* Returns how many of its bytes the set lacked. */
static guint64
add_to_set (GArray *set, HrGrant added)
{
  HrGrant *stretches = (HrGrant *) set->data;
  guint64 start = added.start, end = added.start + added.bytes, had = 0;
  guint first = 0, last;

  for (guint high = set->len; first < high;)
    {
      guint middle = first + (high - first) / 2;

      if (stretches[middle].start + stretches[middle].bytes < start)
        first = middle + 1;
      else
        high = middle;
    }
  for (last = first; last < set->len && stretches[last].start <= end; last++)
    {
      start = MIN (start, stretches[last].start);
      end = MAX (end, stretches[last].start + stretches[last].bytes);
      had += stretches[last].bytes;
    }
  added = (HrGrant){ start, end - start };
  if (last == first)
    g_array_insert_val (set, first, added);
  else
    stretches[first] = added;
  if (last > first + 1)
    g_array_remove_range (set, first + 1, last - first - 1);
  return added.bytes - had;
}

static void
hold (HrAllocator *self, guint64 bytes)
{
  self->held += bytes;
  self->peak = MAX (self->peak, self->held);
}

/* The system hands addresses out downwards. A gap keeps each region apart from the one before. */
static void
add_region (HrAllocator *self, guint64 bytes)
{
  HrGrant region = { 0, self->rules->grow (bytes, &self->growth) };

  region.start = self->bottom -= region.bytes + 1;
  g_array_prepend_val (self->free, region);
  hold (self, self->is_paged ? 0 : region.bytes);
}

HrGrant
hr_allocator_reserve (HrAllocator *self, guint64 bytes)
{
  const HrAllocatorRules *rules = self->rules;
  guint best = G_MAXUINT;
  guint64 least = G_MAXUINT64;
  HrGrant *stretch, taken;

  bytes = (bytes + rules->granule - 1) / rules->granule * rules->granule;
  if (bytes == 0 || (rules->least_returned > 0 && bytes >= rules->least_returned))
    {
      hold (self, bytes);
      return (HrGrant){ NO_REGION, bytes };
    }

  for (guint i = 0; i < self->free->len; i++)
    {
      guint64 room = (stretch = &g_array_index (self->free, HrGrant, i))->bytes,
              reached = self->bottom + self->peak;

      if (rules->ends_at_mark && i + 1 == self->free->len && stretch->start + bytes <= reached)
        room = reached - stretch->start;
      if (room >= bytes && room < least)
        {
          best = i;
          least = room;
        }
    }
  if (best == G_MAXUINT)
    {
      add_region (self, bytes);
      best = 0;
    }

  stretch = &g_array_index (self->free, HrGrant, best);
  taken = *stretch;
  if (stretch->bytes - bytes >= MIN (bytes, rules->least_rest))
    {
      taken.bytes = bytes;
      *stretch = (HrGrant){ stretch->start + bytes, stretch->bytes - bytes };
    }
  else
    g_array_remove_index (self->free, best);
  return taken;
}

/* @bytes are whole granules, so this is exact. */
static guint64
with_holes (const HrAllocator *self, guint64 bytes)
{
  return bytes + bytes / 8 * self->rules->stranded_eighths;
}

HrGrant
hr_allocator_take (HrAllocator *self, guint64 bytes)
{
  HrGrant taken = hr_allocator_reserve (self, bytes);

  if (self->is_paged && taken.start != NO_REGION)
    hold (self, with_holes (self, add_to_set (self->touched,
                                              (HrGrant){ taken.start,
                                                         MIN (bytes + -bytes % self->rules->granule,
                                                              taken.bytes) })));
  return taken;
}

/* What was written of the free stretch on top goes back to the system, once that is twice the
 * largest allocation that has come back. */
static void
trim (HrAllocator *self)
{
  guint64 top = g_array_index (self->free, HrGrant, self->free->len - 1).start;
  HrGrant *last = &g_array_index (self->touched, HrGrant, self->touched->len - 1);
  guint64 spare = last->start + last->bytes - CLAMP (top, last->start, last->start + last->bytes);

  if (spare >= 2 * self->largest_given)
    {
      last->bytes -= spare;
      self->held -= with_holes (self, spare);
    }
}

void
hr_allocator_give (HrAllocator *self, HrGrant allocation)
{
  if (allocation.start == NO_REGION)
    {
      self->held -= allocation.bytes;
      return;
    }
  add_to_set (self->free, allocation);
  self->largest_given = MAX (self->largest_given, allocation.bytes);
  if (self->rules->trims && self->is_paged && !self->is_pinned)
    trim (self);
}

void
hr_allocator_pin (HrAllocator *self)
{
  self->is_pinned = TRUE;
}

guint64
hr_allocator_get_peak (const HrAllocator *self)
{
  return self->peak;
}
