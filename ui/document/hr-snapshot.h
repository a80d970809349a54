/* Everything that the views show of one plan. It never changes once made, so threads share it. */
#pragma once

#include "engine/explain/hr-why.h"
#include "engine/program/hr-program-cache.h"
#include "engine/search/hr-devices.h"

/* A region of the plan, found in the graph. */
typedef struct
{
  guint first, last; /* nodes, in the model's order; HR_NONE if its tensors are not in the graph */
  guint parent;      /* the region that it is nested in, or HR_NONE */
  guint leader;      /* the first region that it is a repeat of, or its own index */
  char *module;      /* the one that holds most of its work, or "" */
  char *axis_name;
  gint64 extent;
  guint64 bytes_before, bytes_after; /* the most alive over its nodes, without and with the plan */
} HrRegionInfo;

typedef struct
{
  /* The same object for as long as the sizes, outputs and sharding stay the same. On a mesh it is
   * the shown device's, and so are the programs. */
  HrGraph *graph;
  HrPlan *plan;
  HrProgramOptions options;
  HrProgram *baseline;
  HrProgram *original; /* savings count from it: the baseline, before any gathering or streaming */
  HrProgram *planned;  /* NULL if the plan changes nothing, or is refused */
  char *refusal;       /* why the plan's regions or sharding do not apply, or NULL */
  char *unknown_sizes; /* why the figures are only a lower bound, or NULL */
  guint8 *purposes;    /* by tensor */
  HrMix *baseline_mixes, *mixes; /* by step: of the baseline, and of the program that is shown */
  HrRegionInfo *regions;         /* one for each of the plan's, disabled ones too */
  HrProgramCache *cache;         /* shared with those made from it; NULL for one made of programs */
  GPtrArray *devices;            /* on a mesh, each device's shown program; else NULL */
  /* The starting point that the sharding is, as hr_shard_plan_find_parallel() gives it. */
  HrShape mesh;
  HrParallel kinds[HR_MAX_RANK];
} HrSnapshot;

/* Slow: not for the main thread. @plan and @options may be NULL. It reuses what it can of
 * @previous, which may be NULL. Fails only if there is no baseline at these sizes. */
HrSnapshot *hr_snapshot_new (HrModel *model, const HrPlan *plan, const HrProgramOptions *options,
                             const HrSnapshot *previous, GError **error);
/* For a graph that is already bound at @plan's sizes. */
HrSnapshot *hr_snapshot_new_for_graph (HrGraph *graph, const HrPlan *plan,
                                       const HrProgramOptions *options, GError **error);
/* For programs that are already built. All but @baseline may be NULL. */
HrSnapshot *hr_snapshot_new_for_programs (HrProgram *baseline, HrProgram *planned,
                                          const HrPlan *plan, const HrProgramOptions *options);
HrSnapshot *hr_snapshot_ref (HrSnapshot *self);
void hr_snapshot_unref (HrSnapshot *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrSnapshot, hr_snapshot_unref)

/* The program whose steps the curve and the selection count. */
static inline HrProgram *
hr_snapshot_get_program (const HrSnapshot *self)
{
  return self->planned != NULL ? self->planned : self->baseline;
}

static inline guint
hr_snapshot_get_n_devices (const HrSnapshot *self)
{
  return self->devices != NULL ? self->devices->len : 1;
}

static inline HrProgram *
hr_snapshot_get_device (const HrSnapshot *self, guint device)
{
  return self->devices != NULL ? self->devices->pdata[device] : hr_snapshot_get_program (self);
}

/* The least certain of every device's. */
HrSizeKind hr_snapshot_get_size_kind (const HrSnapshot *self);

/* Slow. By how many bytes the arena that is shown would grow with @plan, which has the same
 * baseline. FALSE if either plan is refused. */
gboolean hr_snapshot_weigh_plan (const HrSnapshot *self, const HrPlan *plan, gint64 *growth);

/* NULL without a mesh, and if the sharding is refused. */
static inline const HrDeviceShare *
hr_snapshot_get_share (const HrSnapshot *self)
{
  return hr_graph_get_share (self->graph);
}

/* "heads by 1". */
char *hr_snapshot_describe_region (const HrSnapshot *self, guint region);
