/* The plans for a stretch of a model that no other beats in both memory and time. */
#pragma once

#include <glib.h>

/* Points that a front tells apart, to each doubling of its bytes: they differ by 1.5%. */
#define HR_FRONT_STEPS 48

/* A region that was chosen, and with it all that were chosen before. NULL is none. Points share
 * what they have in common. */
typedef struct _HrDecision HrDecision;
struct _HrDecision
{
  const HrDecision *earlier;
  gint64 size;
  guint from, to; /* entries of the sequence being solved; nodes once it is solved */
  guint lanes;
  gint8 axis;
  guint8 accumulate, carries;
};

typedef struct
{
  double bytes, seconds;
  const HrDecision *decision;
} HrFrontPoint;

/* By rising bytes, and then seconds. */
int hr_front_point_compare (const void *pa, const void *pb);

/* By rising bytes and falling seconds. */
typedef struct
{
  guint count;
  HrFrontPoint *points;
} HrFront;

/* Makes a front of @points, in place. Of those in one of @steps to a doubling of the bytes above
 * @base only the fastest stays, but the very smallest always does. */
HrFront hr_front_from_points (HrFrontPoint *points, guint count, guint steps, double base);
/* Frees points that are a block of their own, and leaves the front empty. */
void hr_front_clear (HrFront *self);
/* How often to halve the steps of the fronts to come, once those for @n_entries have made
 * @n_decisions. It keeps their memory in proportion to the graph. */
guint hr_front_get_halvings (gsize n_decisions, guint n_entries);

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
