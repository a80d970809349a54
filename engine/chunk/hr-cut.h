/* Carrying a cut across one node, by its axis rule. */
#pragma once

#include "engine/chunk/hr-nest.h"

#define HR_CUT_WHOLE ((HrCut){ .axis = -1 })

typedef enum
{
  HR_REFUSAL_NONE,
  HR_REFUSAL_NO_RULE,
  HR_REFUSAL_WHOLE,    /* the rule keeps the factor whole */
  HR_REFUSAL_REGROUP,  /* the axis straddles several on the other side of a reshape */
  HR_REFUSAL_MERGED,   /* the op needs one range, and the axis is merged with another */
  HR_REFUSAL_PACKED,   /* elements share bytes */
  HR_REFUSAL_UNSIZED,  /* a size depends on data */
  HR_REFUSAL_NO_SUM,   /* asked to accumulate along an axis that is not reduced */
  HR_REFUSAL_ROUNDING, /* accumulating in this type would change the result */
} HrRefusalKind;

typedef struct
{
  HrRefusalKind kind;
  guint node;
  int factor;      /* or HR_NO_FACTOR */
  gint64 straddle; /* for a regrouping: the length of the axis's inner part, or 0 if it has none */
} HrRefusal;

/* A sentence for a person. */
char *hr_refusal_dup_text (const HrRefusal *self, const HrGraph *graph);

/* Each of these fills @member's cuts, for the node that it names, or says why it cannot. */

/* From the cut of one output. */
gboolean hr_cut_backward (const HrGraph *graph, HrMember *member, guint output, const HrCut *cut,
                          GArray *spans, HrRefusal *refusal);
/* From the cut of one input, where each output position reads just the same position of that. */
gboolean hr_cut_forward (const HrGraph *graph, HrMember *member, guint input, const HrCut *cut,
                         HrRefusal *refusal);
/* From a cut along a factor that is otherwise kept whole: a reduced one, or a softmax's. */
gboolean hr_cut_factor (const HrGraph *graph, HrMember *member, int factor, const HrCut *cut,
                        HrRefusal *refusal);

/* The same positions of the same axis, whatever the span. */
static inline gboolean
hr_cut_same_factor (const HrCut *a, const HrCut *b)
{
  return a->axis == b->axis && (a->axis < 0 || (a->outer == b->outer && a->extent == b->extent));
}

/* Whether two loops can cut one tensor so: along different axes, or different parts of a merged
 * one. */
gboolean hr_cuts_are_independent (const HrCut *a, const HrCut *b);

/* The cut whose share of its axis is the member's share of the node's work. */
const HrCut *hr_member_get_work_cut (const HrMember *self, const HrNode *node);
/* Whether parts of the node's result can be merged by @combiner without rounding it further. */
gboolean hr_node_can_accumulate (const HrGraph *graph, const HrNode *node, HrCombiner combiner);
