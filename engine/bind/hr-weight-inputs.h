/* Inputs that hold weights, as in a model that was exported without its parameters. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* By the model's input: whether @plan, which may be NULL, marks it as a weight. Fails if one of its
 * names matches none. */
guint8 *hr_model_mark_inputs (const HrModel *model, const HrPlan *plan, GError **error);

/* What a caller of the model has to give, in the model's order: the graph's inputs and its marked
 * weights, as HrTensor. */
GPtrArray *hr_graph_list_given (const HrGraph *graph);

/* The inputs that look like weights, and are not marked. */
typedef struct
{
  guint count;
  guint64 bytes;
  GPtrArray *patterns; /* a few that match just those */
} HrWeightHint;

/* NULL if there are none. @graph is not a device's. */
HrWeightHint *hr_weight_hint_new (const HrGraph *graph);
void hr_weight_hint_free (HrWeightHint *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrWeightHint, hr_weight_hint_free)

/* A sentence that says how many there are. */
char *hr_weight_hint_dup_finding (const HrWeightHint *self);
/* The options that mark them, quoted for a shell. */
char *hr_weight_hint_dup_options (const HrWeightHint *self);
/* Both, for a terminal. */
char *hr_weight_hint_dup_advice (const HrWeightHint *self);
