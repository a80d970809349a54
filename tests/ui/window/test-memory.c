#include "tests/ui/window/hr-window-tests.h"

#define MIB (1024 * 1024)

static void
test_step_lists_what_is_alive (void)
{
  HrSelection *selection = hr_document_get_selection (hr_open_text ("alive.onnx", HR_ATTENTION));
  const HrGraph *graph = hr_driver_get_snapshot ()->graph;
  const HrTensor *scores = hr_graph_find_tensor (graph, "a");
  double map_middle;

  hr_driver_click ("Curve Options");
  hr_driver_click ("Show Buffers");
  map_middle = (hr_get_layout ()->map.top + hr_get_layout ()->map.bottom) / 2;
  hr_driver_move (hr_get_chart (), hr_get_step_x (0), hr_get_plot_y (0.5));
  g_assert_true (hr_selection_is_hovered (selection, scores->producer));
  hr_driver_click_at (hr_get_chart (), hr_get_step_x (1), hr_get_plot_y (0.5));
  hr_driver_see ("Alive at step 1*Softmax");
  hr_driver_see ("4×512×512 float32\n*");
  hr_driver_press ("Right");
  hr_driver_see ("Alive at step 2*MatMul");
  hr_driver_see ("*\nKept as an output");

  hr_driver_click_at (hr_get_chart (), hr_get_step_x (0), map_middle);
  g_assert_cmpuint (hr_selection_get_tensor (selection), ==, scores->id);
  hr_driver_press ("Escape");
  g_assert_cmpuint (hr_selection_get_tensor (selection), ==, HR_NONE);
  hr_driver_close ();
}

static void
test_budget (void)
{
  HrDocument *document = hr_open_example ();
  guint64 weights = hr_program_get_weight_bytes (hr_driver_get_snapshot ()->baseline),
          half = hr_shown_peak () / 2;
  double x = hr_get_step_x (3);

  hr_driver_drag (hr_get_chart (), x, hr_get_plot_y (0), x,
                  hr_chart_layout_get_y (hr_get_layout (), (double) half));
  g_assert_cmpfloat_with_epsilon ((double) hr_document_get_arena_budget (document) / (double) half,
                                  1, 0.04);
  hr_driver_see ("Does not fit in *");
  hr_driver_press ("ctrl+p");
  hr_driver_see ("Fits in *");
  hr_driver_press ("ctrl+z ctrl+z");
  g_assert_cmpuint (hr_document_get_arena_budget (document), ==, 0);

  hr_driver_press ("ctrl+b");
  hr_driver_enter ("lots");
  hr_driver_see ("*“lots”*");
  hr_driver_enter ("1,5 GB");
  hr_driver_click ("With weights");
  weights += hr_program_get_held_input_bytes (hr_snapshot_get_program (hr_driver_get_snapshot ()));
  g_assert_cmpuint (hr_document_get_arena_budget (document), ==, 1500000000 - weights);
  hr_see_size ("Fits in *: %s with weights", hr_shown_arena () + weights);

  hr_driver_click ("Runtime and Device");
  hr_driver_see ("CPU · *");
  hr_driver_click ("Use as Budget");
  g_assert_cmpuint (hr_document_get_budget (document).bytes, !=, 1500000000);
  g_assert_true (hr_document_get_budget (document).counts_weights);
  hr_driver_close ();
}

static void
test_counting_switches (void)
{
  hr_open_text ("counting.onnx", "x: f32[n=512, 512]; a = Relu(x); y = Exp(a)");
  g_assert_cmpuint (hr_shown_peak (), ==, MIB);
  hr_driver_click ("How Memory Is Counted");
  hr_driver_see ("Saves 1 MiB");
  hr_driver_click ("In-Place Ops");
  g_assert_cmpuint (hr_shown_peak (), ==, 2 * MIB);
  hr_driver_see ("Would save 1 MiB");
  hr_driver_click ("float16");
  g_assert_cmpuint (hr_shown_peak (), ==, MIB);
  hr_driver_press ("Escape");
  hr_driver_close ();
}

static void
test_dimension (void)
{
  HrDocument *document =
      hr_open_text ("sizes.onnx", "x: f32[n=512, 512]; a = Reshape(x, [-1, 1024]); y = Exp(a)");
  GtkWidget *plot;

  hr_driver_press ("ctrl+d");
  hr_driver_see ("Peak against n");
  plot = hr_driver_see ("Peak against size");
  hr_driver_click_at (plot, gtk_widget_get_width (plot) - 8, 10);
  g_assert_cmpuint (hr_shown_peak (), ==, 2 * MIB);
  hr_driver_press ("ctrl+d Up");
  g_assert_cmpuint (hr_shown_peak (), ==, 1280 * 512 * 4);
  hr_driver_enter ("7");
  hr_driver_see ("*Reshape*");
  g_assert_nonnull (hr_document_get_problem (document));
  g_assert_false (gtk_widget_is_sensitive (hr_driver_see ("Find Plan")));
  hr_driver_press ("ctrl+z");
  g_assert_null (hr_document_get_problem (document));
  hr_driver_close ();
}

static gboolean
shows_rounds (void)
{
  const GArray *loops = hr_get_layout ()->loops;

  return loops->len > 0 && g_array_index (loops, HrChartLoop, 0).round >= 0;
}

static void
test_ways_to_look (void)
{
  guint64 kept;

  hr_open_text ("look.onnx", HR_ATTENTION);
  hr_driver_press ("ctrl+p");
  kept = hr_shown_peak ();
  g_assert_false (shows_rounds ());
  hr_driver_move (hr_get_chart (), hr_get_step_x (1), hr_get_plot_y (0.5));
  hr_driver_turn_wheel (14);
  g_assert_true (shows_rounds ());
  hr_driver_press ("ctrl+m 0");
  g_assert_false (shows_rounds ());

  hr_driver_click ("Log");
  hr_driver_click ("Time");
  hr_driver_click ("Curve Options");
  hr_driver_click ("Stack Weights In");
  g_assert_true (hr_get_layout ()->view.log_scale && hr_get_layout ()->view.stack_weights &&
                 hr_get_layout ()->timeline->by_time);

  hr_driver_click ("Curve Options");
  hr_driver_click ("Keep for Comparison");
  hr_driver_click ("Discard");
  g_assert_cmpuint (
      hr_program_get_peak_bytes (hr_document_get_comparison (hr_driver_get_document (), NULL)), ==,
      kept);
  hr_driver_click ("Curve Options");
  hr_driver_click ("Compare With a File…");
  hr_driver_choose_file (HR_EXAMPLE);
  g_assert_cmpuint (hr_get_layout ()->timeline->comparison.count, >, 20);
  hr_driver_close ();
}

void
hr_add_memory_tests (void)
{
  g_test_add_func ("/memory/step-lists-what-is-alive", test_step_lists_what_is_alive);
  g_test_add_func ("/memory/budget", test_budget);
  g_test_add_func ("/memory/counting-switches", test_counting_switches);
  g_test_add_func ("/memory/dimension", test_dimension);
  g_test_add_func ("/memory/ways-to-look", test_ways_to_look);
}
