/* The curves of a snapshot on one horizontal axis, which counts the shown program's steps or
 * estimated seconds. */
#pragma once

#include "engine/run/hr-profile.h"
#include "engine/run/hr-run.h"
#include "ui/document/hr-snapshot.h"
#include "ui/overview/hr-overview.h"

/* A staircase: value i lasts from edge i to edge i + 1. */
typedef struct
{
  guint count; /* 0 if there is no such curve */
  double *edges;
  guint64 *bytes;
  guint64 weight_bytes; /* with their gradients and optimiser state */
} HrTimelineSeries;

typedef struct
{
  HrSnapshot *snapshot;
  HrProgram *program; /* the shown one, borrowed from the snapshot with its steps and loops */
  const HrStep *steps;
  const HrProgramLoop *loops;
  guint n_loops;
  gboolean by_time;
  double length; /* of the axis; above 0 */
  HrTimelineSeries shown;
  HrTimelineSeries baseline; /* empty if it is the shown one */
  HrTimelineSeries comparison, measured;
  HrTimelineSeries counted,
      pinned; /* by stepping so far, and the shown one with the cost of pins */
  HrTimelineSeries
      host; /* what the CPU holds for a device; empty unless some step falls back to it */
  HrOverview *overview;  /* of the snapshot, for the lane of modules; or NULL */
  GArray **loop_buffers; /* guint: each loop's own buffers, and last those of no loop */
} HrTimeline;

/* @comparison and @measured, which is a run of the shown program, may be NULL. */
HrTimeline *hr_timeline_new (HrSnapshot *snapshot, HrProgram *comparison,
                             const HrRunResult *measured, gboolean by_time);
/* @overview may be NULL. */
void hr_timeline_set_overview (HrTimeline *self, HrOverview *overview);
/* Shows a profile as the measured curve, unless a run is. */
void hr_timeline_set_profile (HrTimeline *self, const HrProfile *profile);
/* Both hold bytes for the first of the shown steps, and may be empty. */
void hr_timeline_set_stepping (HrTimeline *self, const GArray *counted, const GArray *pin_costs);
void hr_timeline_free (HrTimeline *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrTimeline, hr_timeline_free)

/* The value whose stretch holds @position, or HR_NONE. */
guint hr_series_find (const HrTimelineSeries *self, double position);
