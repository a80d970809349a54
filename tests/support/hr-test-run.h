/* Running small graphs with and without a plan. */
#pragma once

#include "engine/program/hr-program.h"

/* Regions as text: "a..y:0:4; s..o:sum1:2; a..b:1:3:x2; rebuild m". */
HrPlan *hr_test_plan (const char *text);
/* The program of a graph and a plan, both as text. Aborts the test if the plan is refused. */
HrProgram *hr_test_program (const char *graph, const char *plan);

/* HrArray for each input: floats in [−1, 1], and 0 or 1 for the other types. */
GPtrArray *hr_test_inputs (const HrGraph *graph, guint32 seed);
/* HrArray for each output, from a run on the CPU with freed arena space poisoned. */
GPtrArray *hr_test_run (HrProgram *program, const GPtrArray *inputs);
/* Between a list of @graph's inputs and a table of them by name. Both borrow the arrays. */
GHashTable *hr_test_name_inputs (const HrGraph *graph, const GPtrArray *inputs);
GPtrArray *hr_test_list_inputs (const HrGraph *graph, GHashTable *named);
/* Within 1e-4 of the largest magnitude (a few steps of a narrower type), with NaN in the same
 * places. */
gboolean hr_test_outputs_agree (const GPtrArray *expected, const GPtrArray *actual);
/* Fails the test unless the plan makes a loop and gives the same outputs as no plan. */
void hr_test_assert_plan_is_exact (const char *graph, const char *plan);
