/* Marking ops for recomputation by hand. The marks are pinned. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* The first step from @first on that is no exchange, or else @last. A plan must not name an
 * exchange, since that name is one device's own. */
guint hr_graph_skip_exchanges (const HrGraph *graph, guint first, guint last);
/* Marks the nodes from @first to @last, without any exchanges at its ends. */
void hr_plan_add_range (HrPlan *plan, const HrGraph *graph, guint first, guint last,
                        gboolean pinned);
/* Marks the forward steps among @nodes, a range for each unbroken run of them, or takes away every
 * range that holds one. Returns how many ranges that adds or takes away. */
guint hr_plan_set_recomputed (HrPlan *plan, const HrGraph *graph, const guint *nodes, guint n_nodes,
                              gboolean recomputed);
gboolean hr_recompute_holds_any (const HrRecompute *range, const HrGraph *graph, const guint *nodes,
                                 guint n_nodes);
/* Whether a range of the plan holds any of @nodes. */
gboolean hr_plan_recomputes (const HrPlan *plan, const HrGraph *graph, const guint *nodes,
                             guint n_nodes);
/* @name is a tensor, FROM..TO, or a module. In a module, * stands for any part of one name, and
 * each module that matches gets a range of its own. */
gboolean hr_plan_recompute_named (HrPlan *plan, const HrGraph *graph, const char *name,
                                  GError **error);

/* The index of the first that is not left out. */
guint hr_node_get_first_output (const HrNode *self);
/* The name by which a plan knows a node. */
const char *hr_node_get_plan_name (const HrNode *self, const HrGraph *graph);
