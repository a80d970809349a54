#include "engine/search/hr-front.h"

#include <math.h>
#include <stdlib.h>

/* Decisions that are made at full detail: for any graph, and for each entry. */
#define BASE_DECISIONS ((gsize) 1 << 20)
#define ENTRY_DECISIONS 6
#define MAX_HALVINGS 12

int
hr_front_point_compare (const void *pa, const void *pb)
{
  const HrFrontPoint *a = pa, *b = pb;

  if (a->bytes != b->bytes)
    return a->bytes < b->bytes ? -1 : 1;
  return (a->seconds > b->seconds) - (a->seconds < b->seconds);
}

/* The grid is fixed, so thinning again and again loses no more than thinning once. */
static int
get_step (double bytes, guint steps)
{
  return (int) (log2 (MAX (bytes, 0) + 1) * steps);
}

HrFront
hr_front_from_points (HrFrontPoint *points, guint count, guint steps, double base)
{
  guint kept = 1;

  qsort (points, count, sizeof (HrFrontPoint), hr_front_point_compare);
  for (guint i = 1; i < count; i++)
    {
      if (points[i].seconds >= points[kept - 1].seconds)
        continue;
      if (kept > 1 && get_step (points[i].bytes - base, steps) ==
                          get_step (points[kept - 1].bytes - base, steps))
        kept--;
      points[kept++] = points[i];
    }
  return (HrFront){ kept, points };
}

void
hr_front_clear (HrFront *self)
{
  g_free (self->points);
  *self = (HrFront){ 0 };
}

guint
hr_front_get_halvings (gsize n_decisions, guint n_entries)
{
  gsize allowed = BASE_DECISIONS + (gsize) n_entries * ENTRY_DECISIONS;

  /* By twice the allowance, a front has next to nothing but its two ends. */
  return (guint) MIN ((MAX (n_decisions, allowed) - allowed) * MAX_HALVINGS / allowed,
                      MAX_HALVINGS);
}

static double
get_bytes (const HrFrontWalk *self, guint front, guint point)
{
  return self->fronts[front].points[point].bytes + self->offsets[front];
}

gboolean
hr_front_walk_next (HrFrontWalk *self)
{
  self->bytes = self->started ? INFINITY : 0;
  for (guint i = 0; i < self->n_fronts; i++)
    if (!self->started)
      self->bytes = MAX (self->bytes, get_bytes (self, i, 0));
    else if (self->at[i] + 1 < self->fronts[i].count)
      self->bytes = MIN (self->bytes, get_bytes (self, i, self->at[i] + 1));
  if (isinf (self->bytes))
    return FALSE;

  self->started = TRUE;
  self->seconds = 0;
  for (guint i = 0; i < self->n_fronts; i++)
    {
      while (self->at[i] + 1 < self->fronts[i].count &&
             get_bytes (self, i, self->at[i] + 1) <= self->bytes)
        self->at[i]++;
      self->seconds += self->fronts[i].points[self->at[i]].seconds;
    }
  return TRUE;
}
