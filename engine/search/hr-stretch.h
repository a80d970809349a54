/* The training search's view of a graph: its forward steps, and what each stretch of them costs
 * under a given plan. A stretch is weighed by building the program of just its own forward and
 * backward nodes. */
#pragma once

#include "engine/program/hr-program.h"

typedef struct
{
  const HrProgram *baseline;
  const HrGraph *graph;
  guint n_entries;
  const HrNode **entries; /* the forward steps */
  guint8 *are_views;      /* by entry */
  guint64 *kinds;         /* by entry: hr_node_hash_kind() */
  /* By place, which is before an entry or after the last. */
  double *widths;          /* the forward pass's bytes that cross it */
  double *gradient_widths; /* the backward pass's */
  guint *backward_ends;    /* where the backward nodes of the entries from here on end */
  /* By tensor. */
  guint *roots;  /* whose memory it views; its own id if it is no view */
  guint8 *saved; /* for a root: it is kept whatever the stretches that read it do */
  guint *locals; /* working memory */
} HrCourse;

/* A recomputed range or a region. Its ends count from the start of a stretch. */
typedef struct
{
  guint first, last;
  gint64 size; /* 0 for a range */
  int axis;
  gboolean accumulate;
  guint lanes;
} HrMeasure;

typedef struct
{
  double peak;     /* its own bytes at their highest, the saved ones among them */
  double saved;    /* what stays while later stretches run */
  double incoming; /* the gradients that it is handed */
  double seconds;
} HrStretchCost;

/* @baseline is borrowed, and hr_course_add_measures() does without it. The result lives in @pool.
 */
HrCourse *hr_course_new (const HrProgram *baseline, HrPool *pool);
/* Equal for stretches that cost the same, as the repeats of a block do. */
guint64 hr_course_hash (const HrCourse *self, guint start, guint end);
void hr_course_add_measures (const HrCourse *self, guint start, const HrMeasure *measures,
                             guint count, HrPlan *plan);

/* The entries from @start up to, but without, @end, as a training graph of their own. */
typedef struct _HrStretch HrStretch;

HrStretch *hr_stretch_new (HrCourse *course, guint start, guint end);
void hr_stretch_free (HrStretch *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrStretch, hr_stretch_free)

/* FALSE if the measures are not legal. */
gboolean hr_stretch_weigh (const HrStretch *self, const HrMeasure *measures, guint count,
                           HrStretchCost *cost);
