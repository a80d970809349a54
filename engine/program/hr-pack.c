#include "engine/program/hr-pack.h"

#include "engine/base/hr-stop.h"

#include <stdlib.h>
#include <string.h>

/* Past this many pairs of items alive together, speed matters more than the last few percent. */
#define MAX_OVERLAPS ((gsize) 1 << 22)
#define MAX_ROUNDS 48
#define WORK_FOR_ROUNDS ((gsize) 1 << 19)
/* An item that is alive for more than one in so many steps is long-lived. */
#define LONG_LIFE 4
#define TWO_ENDED_ROUNDS 8
#define UNPLACED G_MAXUINT64

typedef struct
{
  guint64 start, end;
} Stretch;

typedef struct
{
  guint64 key;
  guint item;
} Keyed;

typedef struct
{
  HrPackItem *items;
  guint n_items;
  guint64 block;
  guint64 *sizes;   /* aligned */
  guint64 *offsets; /* of the round under way */
  gsize *starts;    /* into neighbours, by item */
  guint *neighbours;
  Stretch *taken;
} Packer;

static int
compare_keyed (const void *pa, const void *pb)
{
  const Keyed *a = pa, *b = pb;

  if (a->key != b->key)
    return a->key < b->key ? -1 : 1;
  return a->item < b->item ? -1 : 1;
}

static int
compare_stretches (const void *pa, const void *pb)
{
  const Stretch *a = pa, *b = pb;

  return (a->start > b->start) - (a->start < b->start);
}

static guint64
skip_boundary (const Packer *self, guint64 offset, guint64 size)
{
  if (self->block == 0 || size > self->block || offset % self->block + size <= self->block)
    return offset;
  return (offset / self->block + 1) * self->block;
}

/* Visits each pair that is alive together, counting or, once there is room, listing. Gives the most
 * bytes alive at once, which no packing can beat. FALSE if there are too many pairs. */
static gboolean
sweep (Packer *self, const Keyed *by_first, guint64 *bound)
{
  g_autofree guint *alive = g_new (guint, self->n_items);
  guint n_alive = 0;
  gsize n_pairs = 0;

  for (guint i = 0; i < self->n_items; i++)
    {
      guint item = by_first[i].item, kept = 0;
      guint64 bytes = self->sizes[item];

      for (guint k = 0; k < n_alive; k++)
        {
          guint other = alive[k];

          if (self->items[other].last < self->items[item].first)
            continue;
          alive[kept++] = other;
          bytes += self->sizes[other];
          if (self->neighbours != NULL)
            {
              self->neighbours[--self->starts[item]] = other;
              self->neighbours[--self->starts[other]] = item;
            }
          else
            {
              self->starts[item]++;
              self->starts[other]++;
            }
        }
      n_pairs += kept;
      if (n_pairs > MAX_OVERLAPS)
        return FALSE;
      alive[kept] = item;
      n_alive = kept + 1;
      *bound = MAX (*bound, bytes);
    }
  return TRUE;
}

/* Puts each item in turn as low as it will go. */
static guint64
place_in_order (Packer *self, const Keyed *order, guint count)
{
  guint64 total = 0;

  memset (self->offsets, 0xff, self->n_items * sizeof (guint64));
  for (guint i = 0; i < count && (i % 256 != 255 || !hr_should_stop (NULL)); i++)
    {
      guint item = order[i].item, n_taken = 0;
      guint64 size = self->sizes[item], offset = 0;

      for (gsize k = self->starts[item]; k < self->starts[item + 1]; k++)
        {
          guint other = self->neighbours[k];

          if (self->offsets[other] != UNPLACED)
            self->taken[n_taken++] =
                (Stretch){ self->offsets[other], self->offsets[other] + self->sizes[other] };
        }
      qsort (self->taken, n_taken, sizeof (Stretch), compare_stretches);
      for (guint k = 0; k < n_taken && offset + size > self->taken[k].start; k++)
        offset = skip_boundary (self, MAX (offset, self->taken[k].end), size);
      self->offsets[item] = offset;
      total = MAX (total, offset + size);
    }
  return total;
}

/* A lower key is placed earlier. */
static guint64
get_first_key (const Packer *self, guint item, guint strategy)
{
  const HrPackItem *own = &self->items[item];
  double length = own->last - own->first + 1.0, size = (double) self->sizes[item];

  if (strategy == 0)
    return G_MAXUINT64 - self->sizes[item];
  if (strategy == 1)
    return G_MAXUINT64 - (guint64) MIN (size * length, 0x1p63);
  return own->first;
}

/* Starts from several orders. After each round, the items that stick out above the bound go first.
 */
static guint64
improve (Packer *self, Keyed *order, guint64 bound)
{
  gsize work = self->starts[self->n_items] + self->n_items;
  guint n_rounds = (guint) CLAMP (WORK_FOR_ROUNDS / work, 3, MAX_ROUNDS);
  guint64 best = G_MAXUINT64;

  for (guint strategy = 0; strategy < 3; strategy++)
    {
      for (guint i = 0; i < self->n_items; i++)
        order[i] = (Keyed){ get_first_key (self, i, strategy), i };
      for (guint round = 0; round < n_rounds / 3; round++)
        {
          guint64 total;

          qsort (order, self->n_items, sizeof (Keyed), compare_keyed);
          total = place_in_order (self, order, self->n_items);
          for (guint i = 0; total < best && i < self->n_items; i++)
            self->items[i].offset = self->offsets[i];
          best = MIN (best, total);
          if (best <= bound + bound / 200 || hr_should_stop (NULL))
            return best;

          for (guint i = 0; i < self->n_items; i++)
            order[i].key = i + (self->offsets[order[i].item] + self->sizes[order[i].item] > bound
                                    ? 0
                                    : (guint64) self->n_items);
        }
    }
  return best;
}

/* The arena that a passing item needs, under those that stay. */
static guint64
get_height (const Packer *self, guint item, const guint64 *kept)
{
  return self->offsets[item] + self->sizes[item] + kept[self->items[item].last];
}

/* What stays to the end, as a cache does, grows down from the top, and the rest up from the bottom
 * with the long-lived first. So an early layer can use the room of later layers' caches. Takes that
 * if it needs less than @best. */
static guint64
try_both_ends (Packer *self, Keyed *order, guint64 bound, guint64 best)
{
  guint end = 0, n_passing = 0, n_long = 0;
  g_autofree guint64 *kept = NULL; /* by step: the bytes that stay, of those made until then */
  g_autofree guint64 *depths = g_new (guint64, self->n_items);

  for (guint i = 0; i < self->n_items; i++)
    end = MAX (end, self->items[i].last);
  kept = g_new0 (guint64, end + 1);
  for (guint i = 0; i < self->n_items; i++)
    {
      gboolean is_long = self->items[i].last - self->items[i].first > end / LONG_LIFE;

      if (self->items[i].last == end)
        depths[i] = kept[self->items[i].first] += self->sizes[i];
      else
        order[n_passing++] = (Keyed){ is_long ? 0 : get_first_key (self, i, 0), i };
      n_long += is_long && self->items[i].last < end;
    }
  for (guint step = 1; step <= end; step++)
    kept[step] += kept[step - 1];
  for (guint round = 0;
       round < TWO_ENDED_ROUNDS && best > bound + bound / 200 && kept[end] * 2 > bound; round++)
    {
      guint64 total = kept[end];

      qsort (order, n_passing, sizeof (Keyed), compare_keyed);
      place_in_order (self, order, n_passing);
      if (hr_should_stop (NULL))
        break;
      for (guint i = 0; i < n_passing; i++)
        {
          total = MAX (total, get_height (self, order[i].item, kept));
          order[i].key = i + (i < n_long || get_height (self, order[i].item, kept) > bound
                                  ? 0
                                  : (guint64) n_passing);
        }
      for (guint i = 0; i < self->n_items && total < best; i++)
        self->items[i].offset =
            self->items[i].last < end
                ? self->offsets[i]
                : total - depths[i] -
                      (self->items[i].first > 0 ? kept[self->items[i].first - 1] : 0);
      best = MIN (best, total);
    }
  return best;
}

/* In time order, each item takes the place of a dead one of its size, or else new room. */
static guint64
place_by_reuse (Packer *self, const Keyed *by_first)
{
  g_autoptr (GHashTable) free_items = g_hash_table_new (g_int64_hash, g_int64_equal);
  g_autofree Keyed *by_last = g_new (Keyed, self->n_items);
  g_autofree guint *next_free = g_new (guint, self->n_items); /* one more than an item, or 0 */
  guint64 total = 0;

  for (guint i = 0; i < self->n_items; i++)
    by_last[i] = (Keyed){ self->items[i].last, i };
  qsort (by_last, self->n_items, sizeof (Keyed), compare_keyed);
  for (guint i = 0, dead = 0; i < self->n_items; i++)
    {
      guint item = by_first[i].item, reused;

      for (; by_last[dead].key < by_first[i].key; dead++)
        {
          guint freed = by_last[dead].item;

          next_free[freed] =
              GPOINTER_TO_UINT (g_hash_table_lookup (free_items, &self->sizes[freed]));
          g_hash_table_insert (free_items, &self->sizes[freed], GUINT_TO_POINTER (freed + 1));
        }
      reused = GPOINTER_TO_UINT (g_hash_table_lookup (free_items, &self->sizes[item]));
      if (reused != 0)
        g_hash_table_insert (free_items, &self->sizes[item],
                             GUINT_TO_POINTER (next_free[reused - 1]));
      self->items[item].offset = reused != 0 ? self->items[reused - 1].offset
                                             : skip_boundary (self, total, self->sizes[item]);
      total = MAX (total, self->items[item].offset + self->sizes[item]);
    }
  return total;
}

guint64
hr_pack (HrPackItem *items, guint n_items, guint64 alignment, guint64 block)
{
  g_autofree guint64 *numbers = g_new (guint64, 2 * (gsize) n_items + 1);
  g_autofree gsize *starts = g_new0 (gsize, n_items + 1);
  g_autofree Keyed *order = g_new (Keyed, n_items + 1);
  g_autofree Stretch *taken = g_new (Stretch, n_items + 1);
  g_autofree guint *neighbours = NULL;
  Packer self = { items, n_items, block, numbers, numbers + n_items, starts, NULL, taken };
  guint64 bound = 0, total;

  if (n_items == 0)
    return 0;
  for (guint i = 0; i < n_items; i++)
    {
      self.sizes[i] = (items[i].bytes + alignment - 1) / alignment * alignment;
      order[i] = (Keyed){ items[i].first, i };
    }
  qsort (order, n_items, sizeof (Keyed), compare_keyed);
  if (!sweep (&self, order, &bound))
    return place_by_reuse (&self, order);

  for (guint i = 1; i <= n_items; i++)
    starts[i] += starts[i - 1];
  self.neighbours = neighbours = g_new (guint, starts[n_items] + 1);
  sweep (&self, order, &bound);
  total = improve (&self, order, bound);
  return block == 0 ? try_both_ends (&self, order, bound, total) : total;
}
