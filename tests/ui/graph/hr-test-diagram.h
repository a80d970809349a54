/* Graphs with modules, for the tests of the graph view. */
#pragma once

#include "tests/support/hr-test-graph.h"
#include "ui/graph/hr-diagram.h"

/* As hr_test_graph(), but an op whose output is "encoder__layer0__x" is in encoder/layer0. */
HrGraph *hr_test_graph_with_modules (const char *text);
/* @n_layers of attention and a feed-forward block, which all read one mask. */
char *hr_test_layers_text (guint n_layers, gboolean named);
/* Seeded ops with edges of every length, in modules that interleave. */
char *hr_test_tangle_text (guint32 seed, guint n_ops);

/* The first entry with @label; there must be one. */
guint hr_test_find_entry (const HrOutline *outline, const char *label);
/* The labels of a group's children, parted by commas. */
char *hr_test_list_children (const HrOutline *outline, guint group);
/* With every group open. @plan may be NULL. */
HrDiagram *hr_test_diagram (HrGraph *graph, const HrPlan *plan);
