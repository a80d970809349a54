/* One model bound at several sizes. A nest is for one set of sizes and an export is for all, so
 * whatever an export takes to be constant, equal or a broadcast has to be so in every probe. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

#define HR_MAX_PROBES 8

typedef struct
{
  guint count;
  /* The first is the reference: the plan's sizes, but with none under 2 where the model allows. */
  HrGraph *graphs[HR_MAX_PROBES];
  guint planned;  /* the probe that has the plan's very sizes */
  GArray *pinned; /* HrDim: open in the file, but the model bound at no other size */
} HrProbes;

/* @plan names every dimension of @graph. A size that the file fixes stays as the file has it. */
HrProbes *hr_probes_new (HrGraph *graph, const HrPlan *plan, const HrProgress *progress,
                         GError **error);
void hr_probes_free (HrProbes *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrProbes, hr_probes_free)

/* A tensor of the reference, or of a graph derived from it, in another probe. NULL if that has none
 * of the same name and rank. */
const HrTensor *hr_probes_find_tensor (const HrProbes *self, guint probe, const HrTensor *tensor);
/* Likewise the node that makes the same tensor with the same op. */
const HrNode *hr_probes_find_node (const HrProbes *self, guint probe, const HrGraph *graph,
                                   const HrNode *node);
