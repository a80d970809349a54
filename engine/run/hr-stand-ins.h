/* Seeded values for inputs and for weights that are missing. What suits a tensor is found from the
 * ops that use it: indices stay in range, masks are ones, and weights keep activations near 1. */
#pragma once

#include "engine/graph/hr-graph.h"

typedef struct _HrStandIns HrStandIns;

/* Borrows @graph. */
HrStandIns *hr_stand_ins_new (const HrGraph *graph);
void hr_stand_ins_free (HrStandIns *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrStandIns, hr_stand_ins_free)

/* The same values for the same name and shape, in every process. */
HrArray *hr_stand_ins_make (HrStandIns *self, const HrTensor *tensor, GError **error);
/* Spread evenly from @low to @high; for integers, both are included. */
HrArray *hr_stand_ins_make_in_range (const HrTensor *tensor, double low, double high,
                                     GError **error);
/* A HrTensorFunc: the weight itself, or a stand-in if its file is missing. */
HrArray *hr_stand_ins_load_weight (const HrTensor *tensor, gpointer self, GError **error);
