/* What the window's tests share. They use the bundled example, or a model written as text. */
#pragma once

#include "engine/base/hr-units.h"
#include "tests/support/hr-test-graph.h"
#include "tests/ui/window/hr-driver.h"

void hr_add_main_job_tests (void);
void hr_add_lesson_tests (void);
void hr_add_lesson_text_tests (void);
void hr_add_memory_tests (void);
void hr_add_mesh_tests (void);
void hr_add_region_tests (void);
void hr_add_training_tests (void);
void hr_add_file_tests (void);
void hr_add_stepping_tests (void);
void hr_add_graph_tests (void);
void hr_add_keeping_tests (void);
void hr_add_budget_tests (void);

/* At 1,024 tokens. */
/* Takes @request. These three show the ops, and the controls that otherwise wait to be asked for.
 */
HrDocument *hr_open_with_every_control (HrOpenRequest *request);
HrDocument *hr_open_example (void);
/* Writes @text as a model called @name, and opens it at the text's sizes. */
HrDocument *hr_open_text (const char *name, const char *text);
/* Adds a region to the plan, and settles. */
void hr_add_region (HrRegion region);

/* Of the program that is shown. */
guint64 hr_shown_arena (void);
guint64 hr_shown_peak (void);
const HrPlan *hr_shown_plan (void);

/* The chart, and its layout, which lasts until the next input. */
GtkWidget *hr_get_chart (void);
const HrChartLayout *hr_get_layout (void);
/* The middle of a step. */
double hr_get_step_x (guint step);
double hr_get_plot_y (double part_from_top);
void hr_drag_over_steps (guint first, guint last);
/* Waits for a label that is @format with a size in it. */
void hr_see_size (const char *format, guint64 bytes);

/* Attention over 512 tokens and 4 heads, from scores to product. */
#define HR_ATTENTION                                                                               \
  "q: f32[4, n=512, 16]; k: f32[4, 16, n=512]; v: f32[4, n=512, 16]; a = MatMul(q, k);"            \
  "s = Softmax(a, axis=-1); y = MatMul(s, v)"
/* Three ops, whose middle tensor takes 2 MiB. */
#define HR_MLP                                                                                     \
  "x: f32[n=512, 8]; u: weight f32[8, 1024]; v: weight f32[1024, 8]; a = MatMul(x, u);"            \
  "h = Tanh(a); y = MatMul(h, v)"
void hr_add_explaining_tests (void);
void hr_add_walk_tests (void);
