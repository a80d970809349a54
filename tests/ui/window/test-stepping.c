#include "engine/read/onnx/hr-tensor-file.h"
#include "tests/ui/window/hr-window-tests.h"
#include "ui/graph/hr-navigator.h"
#include "ui/step/hr-step-page.h"

#include <signal.h>

static HrStepper *
get_stepper (void)
{
  return hr_step_pane_get_stepper (hr_driver_find_type (HR_TYPE_STEP_PAGE));
}

static void
select_tensor (HrDocument *document, const char *name)
{
  const HrTensor *tensor = hr_graph_find_tensor (hr_driver_get_snapshot ()->graph, name);

  hr_selection_select (hr_document_get_selection (document), &tensor->producer,
                       tensor->producer != HR_NONE, tensor->id);
  hr_driver_settle ();
}

static void
test_cursor_moves_through_a_region (void)
{
  HrDocument *document = hr_open_text ("steps.onnx", HR_ATTENTION);
  HrPlan *plan = hr_plan_dup (hr_document_get_plan (document));
  const HrTimeline *timeline;

  hr_plan_add_region (plan, &(HrRegion){ "a", "y", 1, 128 });
  hr_document_edit (document, plan, NULL);
  hr_driver_settle ();
  hr_driver_press ("F7 F7");
  hr_driver_see ("Chunk 1 of 4: n 0:128");
  hr_driver_see ("In place: *");
  hr_driver_see ("The chunk at the cursor");
  g_assert_cmpuint (hr_selection_get_step (hr_document_get_selection (document)), ==, 1);
  hr_driver_click ("More Controls");
  hr_driver_click ("Chunk");
  hr_driver_see ("Write from MatMul");
  hr_driver_press ("ctrl+space");
  hr_driver_see ("Finished");
  hr_driver_settle ();
  timeline = hr_get_layout ()->timeline;
  g_assert_cmpmem (timeline->counted.bytes, timeline->counted.count * 8, timeline->shown.bytes,
                   timeline->shown.count * 8);

  hr_driver_click ("Without the Plan");
  hr_driver_see ("Compared with a run without the plan. The 1 tensor *");
  hr_driver_close ();
}

static void
test_values_are_seen_and_replaced (void)
{
  HrDocument *document = hr_open_text (
      "values.onnx", "x: f32[n=4, 8]; z: f32[8]; a = Neg(x); b = Exp(z); y = Add(a, b)");
  g_autoptr (HrArray) zeroes = hr_array_new (HR_F32, &(HrShape){ 2, { 6, 8 } }, NULL), saved = NULL;
  g_autofree char *input = hr_test_temp_path ("zeroes.npy"), *output = hr_test_temp_path ("a.npy");

  hr_driver_press ("alt+4");
  select_tensor (document, "y");
  hr_driver_click ("Compute");
  hr_driver_see ("That ran 3 ops.");
  select_tensor (document, "x");
  hr_driver_click ("Lowest Seeded Value");
  hr_driver_enter ("1");
  hr_driver_see ("2 tensors are stale");
  select_tensor (document, "a");
  hr_driver_click ("Compute");
  hr_driver_see ("From -1 to -1*");
  hr_driver_click ("Save…");
  hr_driver_choose_file (output);
  hr_driver_see ("Saved as*");
  saved = hr_tensor_file_read (output, NULL, NULL);
  g_assert_cmpfloat (((float *) saved->data)[31], ==, -1);
  hr_driver_click ("Pin");
  g_assert_cmpuint (hr_get_layout ()->timeline->pinned.bytes[2], ==,
                    hr_get_layout ()->timeline->shown.bytes[2] + 128);

  /* A file of another shape sets the sizes. */
  g_assert_true (hr_tensor_file_write_npy (input, zeroes, NULL));
  select_tensor (document, "x");
  hr_driver_click ("Load…");
  hr_driver_choose_file (input);
  hr_driver_see ("6×8 · * · replaced");
  hr_driver_close ();
}

static void
test_failures_leave_the_window_standing (void)
{
  HrDocument *document = hr_open_text (
      "failing.onnx",
      "i: i64[3]; table: weight f32[5, 2]; j = Add(i, 7); g = Gather(table, j); y = Relu(g)");

  hr_driver_press ("alt+4");
  hr_driver_click ("More Controls");
  hr_driver_click ("Run to the End");
  hr_driver_see ("*Gather reads “table” (float32 5×2)*");
  g_assert_true (hr_selection_has_node (
      hr_document_get_selection (document),
      hr_graph_find_tensor (hr_driver_get_snapshot ()->graph, "g")->producer));

  g_assert_cmpint (hr_stepper_get_pid (get_stepper ()), >, 0);
  kill (hr_stepper_get_pid (get_stepper ()), SIGKILL);
  hr_driver_press ("F7");
  hr_driver_see ("The run was killed*");
  hr_driver_press ("F7");
  hr_driver_see ("step 0 of 3");
  hr_driver_close ();
}

static void
test_passes_and_cache (void)
{
  HrDocument *document = hr_open_text ("passes.onnx", HR_ATTENTION);
  g_autoptr (HrProgram) first = hr_program_ref (hr_driver_get_snapshot ()->baseline);

  hr_driver_press ("alt+4");
  hr_driver_click ("More Controls");
  hr_driver_click ("Passes and Cache…");
  hr_see_size ("%s", hr_shown_peak ());
  hr_driver_click ("in-place");
  g_assert_true (hr_document_get_options (document)->no_in_place);
  g_assert_cmpuint (hr_shown_peak (), >, hr_program_get_peak_bytes (first));
  hr_driver_click ("in-place");
  g_assert_true (hr_driver_get_snapshot ()->baseline == first);
  hr_driver_see ("Kept: 2 of * · hits: 1 · misses: 2 *");
  hr_driver_click ("*Clear the Cache");
  hr_driver_see ("Kept: 0 of *");
  hr_driver_close ();
}

static void
step_into_region (void)
{
  hr_add_region ((HrRegion){ "a", "y", 0, 128 });
  hr_driver_press ("F7 F7");
  hr_driver_see ("Chunk 1 of 4: n 0:128");
}

static void
test_program_changes_under_the_cursor (void)
{
  hr_open_text ("under.onnx", HR_MLP);
  step_into_region ();
  hr_driver_press ("ctrl+z");
  hr_driver_see ("At the Start");
  g_assert_null (hr_driver_find ("Chunk 1 of *"));

  step_into_region ();
  hr_driver_click ("Training");
  hr_driver_see ("At the Start");

  /* The cursor and the tensor lie beyond the end of the next program. */
  hr_driver_click ("More Controls");
  hr_driver_click ("Run to the End");
  hr_driver_see ("Finished");
  hr_driver_press ("ctrl+m End F4");
  hr_driver_see ("step * of *");
  hr_driver_click ("Training");
  hr_driver_see ("At the Start");
  hr_driver_press ("F7");
  hr_driver_see ("step 0 of 4");
  hr_driver_close ();
}

static gboolean
is_link (GtkWidget *widget, gconstpointer unused)
{
  return gtk_widget_has_css_class (widget, "fact-link");
}

static void
click_link (gpointer link)
{
  g_signal_emit_by_name (link, "clicked");
}

/* The Details page is filled a frame after the snapshot, and the graph is laid out in between. */
static void
test_link_into_an_earlier_graph (void)
{
  HrDocument *document = hr_open_text ("links.onnx", HR_MLP);
  const HrGraph *graph;
  GtkWidget *link;
  guint count;

  hr_driver_click ("Training");
  graph = hr_driver_get_snapshot ()->graph;
  select_tensor (document,
                 hr_graph_get_tensor (graph, hr_graph_get_outputs (graph, &count)[1])->name);
  hr_driver_press ("alt+2");
  link = hr_driver_visit (is_link, NULL);
  g_assert_nonnull (link);
  g_signal_connect_object (hr_navigator_get (document), "changed", G_CALLBACK (click_link), link,
                           G_CONNECT_SWAPPED);
  hr_driver_click ("Training");
  hr_selection_get_nodes (hr_document_get_selection (document), &count);
  g_assert_cmpuint (count, ==, 0);
  hr_driver_see ("Select an op, an edge or a module to see its details.");
  hr_driver_close ();
}

/* Taking a row from under the pointer changes what is hovered, in the middle of the update. */
static void
test_list_changes_under_the_pointer (void)
{
  hr_open_text ("hovered.onnx", HR_MLP);
  hr_driver_press ("ctrl+m Home alt+3");
  hr_driver_hover ("512×8 float32*");
  hr_driver_press ("ctrl+m End");
  hr_driver_see ("Alive at step 2*");
  hr_driver_close ();
}

void
hr_add_stepping_tests (void)
{
  g_test_add_func ("/stepping/cursor-moves-through-a-region", test_cursor_moves_through_a_region);
  g_test_add_func ("/stepping/values-are-seen-and-replaced", test_values_are_seen_and_replaced);
  g_test_add_func ("/stepping/failures", test_failures_leave_the_window_standing);
  g_test_add_func ("/stepping/passes-and-cache", test_passes_and_cache);
  g_test_add_func ("/stepping/program-changes-under-the-cursor",
                   test_program_changes_under_the_cursor);
  g_test_add_func ("/stepping/link-into-an-earlier-graph", test_link_into_an_earlier_graph);
  g_test_add_func ("/stepping/list-changes-under-the-pointer", test_list_changes_under_the_pointer);
}
