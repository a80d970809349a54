/* The tree that an outline is made from. Private to hr-outline.c and its two passes. */
#pragma once

#include "ui/graph/hr-outline.h"

typedef struct
{
  HrEntryKind kind;
  const char *label, *caption;
  guint id;
  guint first, count;  /* its stretch of the order */
  GPtrArray *children; /* NULL for an op */
} HrBranch;

typedef struct
{
  const HrGraph *graph;
  gboolean everything;
  HrPool *pool; /* owns the branches and their labels */
  guint n_nodes;
  guint *order; /* the nodes that are shown */
} HrGrower;

/* A group over @count neighbouring branches. */
HrBranch *hr_branch_new_group (HrGrower *grower, HrEntryKind kind, const char *label,
                               HrBranch *const *children, guint count);
/* The shown node that input @index of @node comes from, or HR_NONE. */
guint hr_grower_get_source (const HrGrower *self, const HrNode *node, guint index);

/* Reorders the nodes, and groups them by module. */
HrBranch *hr_branch_grow_modules (HrGrower *grower);
/* Folds repeats, and divides groups that have too many children. */
void hr_branch_fold (HrGrower *grower, HrBranch *root);

static inline gboolean
hr_grower_shows (const HrGrower *self, const HrNode *node)
{
  return self->everything || node->role == HR_NODE_DATA;
}
