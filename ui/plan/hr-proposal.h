/* The region that a selection would make, and every way to split it. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/search/hr-regions.h"
#include "ui/document/hr-snapshot.h"

typedef struct
{
  guint first, last;
  char *description;  /* what it holds, and what it adds to the selection */
  GArray *choices;    /* HrAxisChoice */
  GPtrArray *traces;  /* for each choice, an array of HrTensorAxis */
  GPtrArray *repeats; /* for each choice, an array of HrRegion */
  /* For each choice, without and with its repeats: the bytes that it takes off the arena. */
  gint64 (*savings)[2];
} HrProposal;

/* Slow. @nodes rise. With a @region other than HR_NONE, it is for another axis of that one. Fails,
 * saying why, if nothing there can be split. */
HrProposal *hr_proposal_new (const HrSnapshot *snapshot, const guint *nodes, guint n_nodes,
                             guint region, const HrProgress *progress, GError **error);
void hr_proposal_free (HrProposal *self);

/* Adds a legal choice to @plan, with the tensors that are worth rebuilding for it. */
void hr_proposal_apply (const HrProposal *self, guint choice, gboolean with_repeats, HrPlan *plan);
