/* A plan that slices outputs or gathers statistics is bound from a source graph of its own, whose
 * new nodes are standard ops. So it is planned, run and exported as any model is. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* Names all that hr_graph_rewrite() reads of @plan; NULL if it asks for no change. */
char *hr_plan_dup_rewriting_key (const HrPlan *plan);
/* From @whole's source, in a way that is right at every size. The result lives in @pool. */
const HrSourceGraph *hr_graph_rewrite (const HrGraph *whole, const HrPlan *plan, HrPool *pool,
                                       GError **error);
/* Whether a plan that gathers statistics would change anything. */
gboolean hr_graph_can_gather (const HrGraph *graph);

/* For the two passes. */

typedef struct
{
  const HrGraph *whole;
  const HrPlan *plan;
  HrPool *pool;
  const HrSourceGraph *source;
  GArray *nodes;        /* HrSourceNode: the new graph's */
  GHashTable *added;    /* names */
  GHashTable *narrowed; /* names of the source's tensors that are now only a part */
} HrRewriter;

/* A name that no tensor has. */
const char *hr_rewriter_take_name (HrRewriter *self, const char *stem, const char *ending);
HrAttr hr_rewriter_make_list (HrRewriter *self, const char *name, const gint64 *values,
                              guint count);
/* A node with one output, which is also its name. Copies the lists, but not what they point to. */
HrSourceNode hr_rewriter_make_node (HrRewriter *self, const char *module, const char *op_type,
                                    const char *const *inputs, guint n_inputs, const char *output,
                                    const HrAttr *attrs, guint n_attrs);

/* hr-narrow.c: puts a Slice as far before an output as it can stand. The output keeps its name. */
gboolean hr_rewriter_add_slice (HrRewriter *self, const char *text, GError **error);
/* hr-gathering.c */
void hr_rewriter_gather_statistics (HrRewriter *self);
/* hr-spelt-loss.c. Each tensor has its op's name after this, and the loss itself "value". */
#define HR_SPELT_LOSS_PREFIX "loss:"
gboolean hr_rewriter_add_loss (HrRewriter *self, HrSourceGraph *graph, GError **error);
