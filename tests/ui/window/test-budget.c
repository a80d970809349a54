/* The window says "fits" only of what is known to. */
#include "tests/ui/window/hr-window-tests.h"

#define MIB ((guint64) 1 << 20)

static void
type_budget (const char *text)
{
  hr_driver_press ("ctrl+b");
  hr_driver_enter (text);
}

/* As if the plan that is shown had been confirmed, with this measurement. */
static void
report_run (guint64 measured, HrRuntime runtime)
{
  HrDocument *document = hr_driver_get_document ();
  HrConfirmation *result = g_new (HrConfirmation, 1);
  HrTrial *trial = g_atomic_rc_box_new0 (HrTrial);

  *result = (HrConfirmation){ .confirmed = TRUE,
                              .outputs_agree = TRUE,
                              .memory_fell = TRUE,
                              .baseline = hr_run_result_new (),
                              .planned = hr_run_result_new (),
                              .summary = g_strdup ("It fell.") };
  result->baseline->measured_peak_bytes = 2 * measured;
  result->planned->measured_peak_bytes = measured;
  result->planned->measured_by = g_strdup ("the test");
  g_strlcpy (result->planned->device, "cpu", sizeof result->planned->device);
  *trial = (HrTrial){ result, hr_plan_dup (hr_shown_plan ()), *hr_document_get_options (document),
                      runtime };
  hr_document_set_trial (document, trial);
  hr_driver_settle ();
}

static void
test_measurement_over_the_budget_is_no_fit (void)
{
  hr_open_text ("measured.onnx", HR_MLP);
  hr_add_region ((HrRegion){ "a", "y", 0, 64 });
  type_budget ("6");
  hr_driver_see ("Add a unit, such as 6 MiB.");
  type_budget ("6 MiB");
  hr_driver_see ("Fits in 6 MiB*");

  report_run (107 * MIB / 10, HR_RUNTIME_ONNXRUNTIME);
  g_assert_null (hr_driver_find ("Fits in *"));
  g_assert_null (hr_driver_find ("Confirmed *"));
  hr_driver_see ("Does not fit in 6 MiB: a run took 10.7 MiB");
  hr_driver_see ("*took 4.7 MiB more than the budget.");
  g_assert_false (
      gtk_widget_has_css_class (hr_driver_see ("Over the Budget in ONNX Runtime"), "success"));
  type_budget ("11 MiB");
  hr_driver_see ("Fits in 11 MiB*");
  hr_driver_see ("Confirmed in ONNX Runtime");

  /* Measuring is good to 128 KiB, so it takes the 64 KiB of weights to tip this over. */
  report_run (11 * MIB + 100 * MIB / 1024, HR_RUNTIME_ENGINE);
  hr_driver_see ("Confirmed on CPU");
  hr_driver_click ("With weights");
  hr_driver_see ("Over the Budget on CPU");
  hr_driver_see ("Does not fit in 11 MiB: a run took 11.2 MiB with weights");
  hr_driver_close ();
}

static void
test_lower_bound_is_no_fit (void)
{
  g_autofree char *path = hr_test_temp_path ("bounded-out.onnx");

  hr_open_text ("bounded.onnx", HR_MLP "; m = com.example.Mystery(y); z = Relu(m)");
  type_budget ("1 GiB");
  hr_driver_press ("ctrl+p");
  g_assert_null (hr_driver_find ("It already fits*"));
  hr_driver_see ("Cannot tell whether 1 GiB is enough: needs at least *");
  hr_driver_see ("*The shape of “m”, which Mystery makes*");
  hr_add_region ((HrRegion){ "a", "y", 0, 64 });
  hr_see_size ("* → at least %s", hr_shown_arena ());

  gtk_widget_activate_action (hr_get_chart (), "doc.fit", NULL);
  hr_driver_click ("Find the Size");
  hr_driver_see ("cannot tell");
  g_assert_false (gtk_widget_is_sensitive (hr_driver_see ("Use This Size and Plan")));
  hr_driver_press ("Escape");

  hr_driver_press ("ctrl+e");
  hr_driver_choose_file (path);
  hr_driver_see ("“bounded-out.onnx” May Be Over the Budget");
  hr_driver_click ("Close");

  hr_driver_click ("Mesh");
  hr_driver_click ("Each device’s memory, weights included");
  hr_driver_enter ("1 GiB");
  hr_driver_see ("*The shape of “m”*");
  g_assert_null (hr_driver_get_snapshot ()->devices);

  /* Its field follows that of “n”. */
  hr_driver_press ("alt+1 ctrl+d Tab");
  hr_driver_enter ("1k x 1k");
  hr_driver_see ("Fits in 1 GiB: needs at most *");
  g_assert_cmpuint (hr_shown_arena (), >=, 4 * MIB);
  hr_driver_close ();
}

static void
test_size_that_the_model_refuses_is_no_fit (void)
{
  hr_open_text ("refusing.onnx", "x: f32[n=8, 4]; y = Reshape(x, [-1, 32])");
  type_budget ("1 MiB");
  hr_driver_press ("ctrl+d");
  hr_driver_enter ("4k");
  g_assert_cmpint (g_array_index (hr_shown_plan ()->dims, HrPlanDim, 0).size, ==, 4096);
  hr_driver_see ("Fits in 1 MiB*");
  hr_driver_enter ("many");
  g_assert_cmpint (g_array_index (hr_shown_plan ()->dims, HrPlanDim, 0).size, ==, 4096);
  hr_driver_enter ("999999");
  g_assert_nonnull (hr_document_get_problem (hr_driver_get_document ()));
  g_assert_null (hr_driver_find ("Fits in *"));
  hr_driver_close ();
}

static void
test_export_of_a_loss_region_names_its_method (void)
{
  g_autofree char *path = hr_test_temp_path ("loss.py");

  hr_open_text ("logits.onnx", "x: f32[n=512, 8]; u: weight f32[8, 1024]; y = MatMul(x, u)");
  hr_driver_click ("Training");
  type_budget ("1 MiB");
  hr_driver_press ("ctrl+p");
  hr_driver_see ("Fits in 1 MiB*");
  gtk_widget_activate_action (hr_get_chart (), "doc.export", "s", "py");
  hr_driver_choose_file (path);
  hr_driver_see ("Exported “loss.py”");
  hr_driver_see ("*call the module’s loss()*");
  hr_driver_close ();
}

/* A module holds all of its weights, where the plan streams them. */
static void
test_export_without_its_savings_is_no_fit (void)
{
  g_autofree char *path = hr_test_temp_path ("resident.py");

  hr_open_text ("deep.onnx", "x: f32[n=4, 512]; u: weight f32[512, 512]; v: weight f32[512, 512]; "
                             "w: weight f32[512, 512]; z: weight f32[512, 512]; a = MatMul(x, u); "
                             "b = MatMul(a, v); c = MatMul(b, w); y = MatMul(c, z)");
  type_budget ("3 MiB");
  hr_driver_click ("With weights");
  hr_driver_press ("ctrl+p");
  hr_driver_see ("Fits in 3 MiB*");
  gtk_widget_activate_action (hr_get_chart (), "doc.export", "s", "py");
  hr_driver_choose_file (path);
  hr_driver_see ("“resident.py” Is Over the Budget");
  hr_driver_see ("*the model needs 4 MiB, and the budget is 3 MiB.*");
  hr_driver_close ();
}

static void
test_runtime_is_chosen (void)
{
  hr_open_text ("runtime.onnx", HR_MLP);
  hr_add_region ((HrRegion){ "a", "y", 0, 64 });
  hr_driver_click ("Runtime and Device");
  hr_driver_click ("ONNX Runtime");
  hr_driver_press ("Escape");
  hr_driver_see ("Predicted for ONNX Runtime");
  g_assert_cmpint (hr_program_get_runtime (hr_driver_get_snapshot ()->baseline), ==,
                   HR_RUNTIME_ONNXRUNTIME);
  g_assert_cmpint (hr_program_get_runtime (hr_driver_get_snapshot ()->planned), ==,
                   HR_RUNTIME_ONNXRUNTIME);
  hr_document_undo (hr_driver_get_document ());
  hr_driver_settle ();
  g_assert_null (hr_driver_find ("Predicted for *"));
  hr_driver_close ();
}

static void
test_last_position_is_offered (void)
{
  hr_open_text ("head.onnx",
                "x: f32[1, 256, 16]; w: weight f32[16, 4096]; h = Tanh(x); logits = MatMul(h, w)");
  type_budget ("1 MiB");
  hr_driver_click ("Find Plan");
  hr_driver_click ("Only the Last Position");
  hr_driver_see ("Not every output is computed whole: logits*");
  hr_driver_see ("Fits in 1 MiB*");
  hr_driver_click ("Compute Every Output");
  g_assert_cmpuint (hr_shown_plan ()->slices->len, ==, 0);
  hr_driver_close ();
}

static void
test_total_budget_streams_until_discarded (void)
{
  HrDocument *document;

  hr_open_text ("heavy.onnx",
                "x: f32[4, 512]; u: weight f32[512, 512]; v: weight f32[512, 512]; "
                "w: weight f32[512, 512]; a = MatMul(x, u); b = MatMul(a, v); y = MatMul(b, w)");
  document = hr_driver_get_document ();
  hr_document_set_budget (document, (HrBudgetSetting){ 2 * MIB, TRUE }, NULL);
  hr_driver_settle ();
  hr_driver_click ("Find Plan");
  g_assert_true (hr_plan_streams (hr_shown_plan ()));
  hr_driver_see ("Fits in 2 MiB*");
  hr_driver_see ("streamed weights");
  hr_document_discard_preview (document);
  hr_driver_settle ();
  g_assert_false (hr_plan_streams (hr_shown_plan ()));
  hr_driver_close ();
}

void
hr_add_budget_tests (void)
{
  g_test_add_func ("/budget/measurement", test_measurement_over_the_budget_is_no_fit);
  g_test_add_func ("/budget/lower-bound", test_lower_bound_is_no_fit);
  g_test_add_func ("/budget/refused-size", test_size_that_the_model_refuses_is_no_fit);
  g_test_add_func ("/budget/runtime", test_runtime_is_chosen);
  g_test_add_func ("/budget/last-position", test_last_position_is_offered);
  g_test_add_func ("/budget/streaming", test_total_budget_streams_until_discarded);
  g_test_add_func ("/budget/export-loss", test_export_of_a_loss_region_names_its_method);
  g_test_add_func ("/budget/export", test_export_without_its_savings_is_no_fit);
}
