#include "tests/ui/window/hr-window-tests.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/widgets/hr-job-bar.h"
#include "ui/widgets/hr-mini-plot.h"

static void
test_from_opening_to_confirming (void)
{
  g_autofree char *plan_path = hr_test_temp_path ("main-job.plan.json");
  const HrConfirmation *result;
  HrDocument *document;
  guint64 baseline, by_hand, found;
  guint peak;

  hr_driver_open (NULL);
  hr_driver_click ("Open a Model…");
  hr_driver_choose_file (HR_EXAMPLE);
  hr_driver_see ("small-transformer.onnx");
  document = hr_driver_get_document ();

  baseline = hr_shown_arena ();
  hr_driver_press ("ctrl+d Tab");
  hr_driver_enter ("1024");
  g_assert_cmpuint (hr_shown_arena (), <, baseline / 8);
  baseline = hr_shown_arena ();
  hr_see_size ("%s", baseline);

  peak = hr_program_get_peak_step (hr_driver_get_snapshot ()->baseline);
  hr_drag_over_steps (peak - 1, peak + 1);
  hr_driver_click ("Saves *: * here");
  by_hand = hr_shown_arena ();
  g_assert_cmpuint (by_hand, <, baseline * 2 / 3);
  g_assert_cmpuint (hr_get_layout ()->timeline->baseline.count, >, 0);

  hr_driver_click ("Find Plan");
  hr_driver_click ("Accept");
  found = hr_shown_arena ();
  g_assert_cmpuint (found, <=, by_hand);
  hr_see_size ("* → %s", found);

  hr_driver_click ("Confirm");
  hr_driver_see ("Confirmed on CPU");
  result = hr_document_get_trial (document)->confirmation;
  g_assert_cmpuint (result->planned->arena_bytes, ==, found);
  g_assert_cmpuint (result->planned->measured_peak_bytes, <, result->baseline->measured_peak_bytes);
  hr_see_size ("%s", result->planned->measured_peak_bytes);
  hr_see_size ("%s", result->baseline->measured_peak_bytes);
  hr_driver_see ("Difference");
  g_assert_cmpuint (hr_get_layout ()->timeline->measured.count, >, 1);

  hr_driver_see ("• small-transformer.onnx");
  hr_driver_press ("ctrl+s");
  hr_driver_choose_file (plan_path);
  hr_driver_see ("* · main-job.plan.json");
  g_assert_false (hr_document_is_modified (document));
  hr_driver_close ();

  hr_driver_open (NULL);
  hr_driver_click ("main-job.plan.json");
  hr_driver_see ("small-transformer.onnx");
  g_assert_cmpuint (hr_shown_arena (), ==, found);
  hr_driver_close ();
}

static void
test_search_is_a_preview (void)
{
  HrDocument *document = hr_open_example ();
  guint64 baseline = hr_shown_arena ();
  const GArray *frontier;
  graphene_point_t point;
  GtkWidget *plot;
  guint n_proposed;

  hr_driver_press ("ctrl+p");
  hr_driver_click ("Discard");
  g_assert_cmpuint (hr_shown_arena (), ==, baseline);
  g_assert_false (hr_document_is_modified (document));

  frontier = hr_document_get_search (document)->frontier;
  plot = hr_driver_see ("Plans by memory and time");
  point = hr_mini_plot_locate (HR_MINI_PLOT (plot), 0);
  hr_driver_click_at (plot, point.x - 2, point.y - 1);
  hr_driver_press ("Left Left Right");
  g_assert_true (hr_document_has_preview (document));
  g_assert_cmpuint (hr_shown_arena (), ==, g_array_index (frontier, HrChoice, 1).arena_bytes);

  n_proposed = hr_shown_plan ()->regions->len;
  hr_driver_click ("Use *");
  hr_driver_press ("ctrl+y");
  g_assert_false (hr_document_has_preview (document));
  g_assert_cmpuint (hr_shown_plan ()->regions->len, <, n_proposed);
  hr_driver_press ("ctrl+z");
  g_assert_cmpuint (hr_shown_arena (), ==, baseline);
  hr_driver_close ();
}

static void
test_impossible_budget_offers_to_drop_the_output (void)
{
  HrDocument *document = hr_open_text (
      "logits.onnx", "x: f32[n=512, 16]; w: weight f32[16, 4096]; h = Tanh(x); y = MatMul(h, w)");

  hr_driver_press ("ctrl+b");
  hr_driver_enter ("1 MiB");
  hr_driver_see ("Does not fit in 1 MiB*");
  hr_driver_press ("ctrl+p");
  hr_driver_see ("The Budget Cannot Be Met");
  hr_driver_click ("Leave the Output Out");
  hr_driver_see ("Computing only h");
  hr_driver_see ("Fits in 1 MiB*");
  hr_driver_click ("Compute Every Output");
  g_assert_cmpuint (hr_document_get_plan (document)->outputs->len, ==, 0);
  hr_driver_see ("Does not fit in 1 MiB*");
  hr_driver_close ();
}

static void
test_fit (void)
{
  hr_open_text ("fit.onnx", HR_ATTENTION);
  gtk_widget_activate_action (hr_get_chart (), "doc.fit", NULL);
  hr_driver_see ("Dimensions to Grow Together");
  hr_driver_enter ("8 MiB");
  hr_driver_click ("Use This Size and Plan");
  hr_driver_see ("Fits in 8 MiB*");
  /* Whole scores of 4 × n × n floats pass 8 MiB at n = 725. */
  g_assert_cmpint (g_array_index (hr_shown_plan ()->dims, HrPlanDim, 0).size, >, 4 * 725);
  hr_driver_close ();
}

static void
test_cancel_stops_a_run (void)
{
  HrDocument *document = hr_open_example ();

  hr_driver_press ("ctrl+p");
  hr_driver_press ("ctrl+d Tab");
  hr_driver_enter ("4096");
  /* Both keys are queued together, so the run cannot end between them. */
  hr_driver_press ("ctrl+Return Escape");
  g_assert_null (hr_driver_find_type (HR_TYPE_JOB_BAR));
  g_assert_null (hr_document_get_trial (document));
  g_assert_null (hr_driver_get_dialog ());
  g_assert_true (gtk_widget_is_sensitive (hr_driver_see ("Confirm")));
  hr_driver_close ();
}

static void
test_op_that_cannot_run_is_named (void)
{
  hr_open_text ("plugin.onnx", HR_ATTENTION "; z = com.example.Mystery(y)");
  g_assert_cmpint (hr_program_get_size_kind (hr_driver_get_snapshot ()->baseline), ==,
                   HR_SIZE_UNKNOWN);
  hr_driver_see ("at least *");
  hr_driver_press ("ctrl+p");
  hr_driver_press ("ctrl+Return");
  hr_driver_see ("Cannot Run the Model");
  hr_driver_see ("*Mystery*");
  hr_driver_close ();
}

void
hr_add_main_job_tests (void)
{
  g_test_add_func ("/main-job/from-opening-to-confirming", test_from_opening_to_confirming);
  g_test_add_func ("/main-job/search-is-a-preview", test_search_is_a_preview);
  g_test_add_func ("/main-job/impossible-budget", test_impossible_budget_offers_to_drop_the_output);
  g_test_add_func ("/main-job/fit", test_fit);
  g_test_add_func ("/main-job/cancel", test_cancel_stops_a_run);
  g_test_add_func ("/main-job/op-that-cannot-run", test_op_that_cannot_run_is_named);
}
