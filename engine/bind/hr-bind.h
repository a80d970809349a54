/* From a model to a graph: binds sizes, infers shapes, folds shape arithmetic and prunes. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* Reads @plan's dimensions, shapes and outputs; it may be NULL. @values, which may be NULL, maps
 * the names of inputs to their HrArray: they set those inputs' shapes, and are read where they
 * decide a shape. It may also hold the values of tensors that hr_graph_get_awaited() named. A
 * plan for training gives hr_differentiate()'s graph. */
HrGraph *hr_bind (HrModel *model, const HrPlan *plan, GHashTable *values, GError **error);
/* @graph again, for a @plan that differs in whether it gathers or streams. */
HrGraph *hr_bind_in_form (const HrGraph *graph, const HrPlan *plan, GError **error);
/* The forward graph with its composites recorded, and the sizes in them as expressions. @plan names
 * every dimension. @elsewhere, which may be NULL, is as in HrBinder. */
HrGraph *hr_bind_for_export (HrModel *model, const HrPlan *plan, GHashTable *elsewhere,
                             GError **error);
/* Each part's name, by its name in a former plan at @plan's sizes. */
GHashTable *hr_bind_former_names (HrModel *model, const HrPlan *plan);

/* The name of an input's open axis. */
char *hr_dup_dim_name (const HrValueInfo *input, int axis);
