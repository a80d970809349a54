/* The plans for a stretch of a model that no other beats in both memory and time. */
#pragma once

#include "engine/base/hr-pool.h"

typedef struct _HrCandidate HrCandidate;
typedef struct _HrDecision HrDecision;

/* A tree of the regions chosen. NULL is none. */
struct _HrDecision
{
  /* With no candidate, the regions of both parts[0] and parts[1]. With one, that region, and the
   * decisions before, inside and after its loop. */
  const HrCandidate *candidate;
  const HrDecision *parts[3];
  gint64 size;
  guint lanes;
};

typedef struct
{
  double bytes, seconds;
  const HrDecision *decision;
} HrPoint;

/* By rising bytes and falling seconds. */
typedef struct
{
  guint count;
  HrPoint *points;
} HrFront;

HrFront hr_front_new_point (HrPool *pool, double bytes, double seconds);
/* Of @points, which it reorders. Of several within about 1.5% in bytes only the fastest stays, but
 * the very smallest always does. */
HrFront hr_front_new (HrPool *pool, HrPoint *points, guint count);

/* Steps through the ways to run one stretch after another: the larger peak, and the sum of the
 * times. */
typedef struct
{
  const HrFront *fronts;
  guint n_fronts;
  const double *offsets; /* bytes added to each front's */
  guint at[3];           /* the point taken from each */
  gboolean started;
  double bytes, seconds;
} HrFrontWalk;

gboolean hr_front_walk_next (HrFrontWalk *self);
