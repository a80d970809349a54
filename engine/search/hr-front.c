#include "engine/search/hr-front.h"

#include <math.h>
#include <stdlib.h>

#define STEPS_PER_DOUBLING 48

HrFront
hr_front_new_point (HrPool *pool, double bytes, double seconds)
{
  HrPoint point = { bytes, seconds, NULL };

  return (HrFront){ 1, hr_pool_dup (pool, &point, 1, sizeof point) };
}

static int
compare_points (const void *pa, const void *pb)
{
  const HrPoint *a = pa, *b = pb;

  if (a->bytes != b->bytes)
    return a->bytes < b->bytes ? -1 : 1;
  return (a->seconds > b->seconds) - (a->seconds < b->seconds);
}

/* The grid is fixed, so thinning again and again loses no more than thinning once. */
static int
get_step (double bytes)
{
  return (int) (log2 (bytes + 1) * STEPS_PER_DOUBLING);
}

HrFront
hr_front_new (HrPool *pool, HrPoint *points, guint count)
{
  guint kept = 1;

  qsort (points, count, sizeof (HrPoint), compare_points);
  for (guint i = 1; i < count; i++)
    {
      if (points[i].seconds >= points[kept - 1].seconds)
        continue;
      if (kept > 1 && get_step (points[i].bytes) == get_step (points[kept - 1].bytes))
        kept--;
      points[kept++] = points[i];
    }
  return (HrFront){ kept, hr_pool_dup (pool, points, kept, sizeof (HrPoint)) };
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
