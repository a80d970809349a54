#include "tests/ui/window/hr-window-tests.h"

static const HrRegion *
get_region (guint index)
{
  g_assert_cmpuint (index, <, hr_shown_plan ()->regions->len);
  return hr_plan_get_region (hr_shown_plan (), index);
}

static void
test_refused_axis_lights_its_blocker (void)
{
  HrSelection *selection = hr_document_get_selection (hr_open_text (
      "blocked.onnx", "x: f32[n=256, 128]; a = Exp(x); s = Softmax(a, axis=-1); y = Neg(s)"));
  const HrGraph *graph = hr_driver_get_snapshot ()->graph;

  hr_drag_over_steps (0, 2);
  hr_driver_hover ("* (128)");
  hr_driver_see ("*Softmax*this axis*");
  g_assert_cmpuint (hr_selection_get_blocker (selection), ==,
                    hr_graph_find_tensor (graph, "s")->producer);
  hr_driver_click ("* (128)");
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, 0);
  hr_driver_hover ("n (256)");
  g_assert_cmpuint (hr_selection_get_blocker (selection), ==, HR_NONE);
  g_assert_cmpint (hr_selection_get_traced_axis (selection, hr_graph_find_tensor (graph, "a")->id),
                   ==, 0);
  hr_driver_close ();
}

static void
test_keyboard_makes_a_snapped_region (void)
{
  HrSelection *selection =
      hr_document_get_selection (hr_open_text ("snap.onnx", HR_ATTENTION "; z = Relu(y)"));
  guint count;

  hr_driver_press ("ctrl+m Home shift+Right Return");
  hr_driver_see ("3 ops, from MatMul to MatMul. Added 1 op to your selection: MatMul");
  hr_selection_get_nodes (selection, &count);
  g_assert_cmpuint (count, ==, 3);
  hr_driver_press ("Return");
  g_assert_cmpstr (get_region (0)->from, ==, "a");
  g_assert_cmpstr (get_region (0)->to, ==, "y");
  hr_driver_press ("Delete");
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, 0);
  hr_driver_close ();
}

static void
test_editing (void)
{
  GtkWidget *slider;
  guint64 baseline, first, slid;
  double middle;

  hr_open_text ("edit.onnx", HR_ATTENTION);
  baseline = hr_shown_peak ();
  hr_drag_over_steps (0, 2);
  hr_driver_click ("n (512)");
  first = hr_shown_peak ();

  slider = hr_driver_find_type (GTK_TYPE_SCALE);
  middle = gtk_widget_get_height (slider) / 2.0;
  hr_driver_drag (slider, gtk_widget_get_width (slider) * 0.9, middle, 0, middle);
  slid = hr_shown_peak ();
  g_assert_cmpint (get_region (0)->size, ==, 1);
  g_assert_cmpuint (slid, <, first);
  hr_driver_press ("ctrl+z");
  g_assert_cmpuint (hr_shown_peak (), ==, first);

  hr_driver_click ("Add Axis");
  hr_driver_see ("The plan already splits this axis.");
  hr_driver_click ("*, accumulated");
  g_assert_true (get_region (1)->accumulate);
  g_assert_cmpuint (hr_driver_get_snapshot ()->regions[1].parent, ==, 0);
  g_assert_cmpuint (hr_shown_peak (), <, first);
  hr_driver_click ("Remove This Axis");
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, 1);
  hr_driver_press ("ctrl+z");

  hr_driver_click ("Use *");
  g_assert_cmpuint (hr_shown_peak (), ==, baseline);
  hr_driver_click ("Use *");
  hr_driver_click ("Pin");
  slid = get_region (0)->size;
  hr_driver_press ("ctrl+p");
  g_assert_true (get_region (0)->pinned);
  g_assert_cmpint (get_region (0)->size, ==, slid);
  hr_driver_close ();
}

static void
test_repeats (void)
{
  HrSelection *selection = hr_document_get_selection (hr_open_example ());
  guint64 baseline = hr_shown_peak ();
  guint peak = hr_program_get_peak_step (hr_driver_get_snapshot ()->baseline), n_layers;
  const HrChartLayout *layout;
  const HrChartLoop *last;

  hr_drag_over_steps (peak - 1, peak + 1);
  hr_driver_click ("Also in its * repeat*");
  hr_driver_click ("Saves *: * here");
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, 1);
  g_assert_cmpuint (hr_shown_peak (), >, baseline * 3 / 4);
  hr_driver_click ("Apply to * More Repeat*");
  n_layers = hr_shown_plan ()->regions->len;
  g_assert_cmpuint (n_layers, >, 1);
  g_assert_cmpuint (hr_shown_peak (), <, baseline / 2);

  layout = hr_get_layout ();
  last = &g_array_index (layout->loops, HrChartLoop, layout->loops->len - 1);
  hr_driver_click_at (hr_get_chart (), (last->left + last->right) / 2, layout->lane.top + 4);
  g_assert_cmpuint (hr_selection_get_region (selection), ==, n_layers - 1);
  hr_driver_click ("Change its * too");
  hr_driver_click ("Remove Region");
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, n_layers - 1);
  hr_driver_close ();
}

static void
test_rebuilding (void)
{
  guint64 before;

  hr_open_text ("mask.onnx", "r: f32[n=512, 1]; c: f32[1, n=512]; x: f32[n=512, 8]; w: weight "
                             "f32[512, 1024]; u: weight f32[1024, 8];"
                             "m = Add(r, c); a = MatMul(m, x); t = Transpose(a); b = MatMul(t, w); "
                             "d = MatMul(b, u); e = MatMul(x, d); y = MatMul(m, e)");
  before = hr_get_layout ()->timeline->shown.bytes[4];
  hr_driver_click_at (hr_get_chart (), hr_get_step_x (4), hr_get_plot_y (0.5));
  hr_driver_click ("Rebuild Instead of Keeping");
  g_assert_cmpstr (hr_shown_plan ()->rebuilt->pdata[0], ==, "m");
  g_assert_cmpuint (hr_get_layout ()->timeline->shown.bytes[4], <, before / 4);
  hr_driver_press ("alt+1");
  hr_driver_click ("Keep Instead of Rebuilding");
  g_assert_cmpuint (hr_shown_plan ()->rebuilt->len, ==, 0);
  hr_driver_close ();
}

static void
test_illegal_region_is_explained (void)
{
  HrDocument *document = hr_open_text (
      "illegal.onnx", "x: f32[n=256, 128]; a = Exp(x); s = Softmax(a, axis=-1); y = Neg(s)");
  HrPlan *plan = hr_plan_dup (hr_document_get_plan (document));

  hr_plan_add_region (plan, &(HrRegion){ "a", "y", 1, 16 });
  hr_plan_add_region (plan, &(HrRegion){ "gone", "missing", 0, 16 });
  hr_document_edit (document, plan, NULL);
  hr_driver_see ("This Plan Cannot Be Used");
  g_assert_false (gtk_widget_is_sensitive (hr_driver_see ("Confirm")));
  hr_driver_click ("missing");
  hr_driver_click ("Remove Region");
  hr_driver_see ("*Softmax*this axis*");
  hr_driver_click ("Use *");
  g_assert_null (hr_driver_find ("This Plan Cannot Be Used"));
  hr_driver_close ();
}

/* The second peak, of 1 MiB, is what is left once the first, of 2 MiB, is cut down. */
#define TWO_PEAKS                                                                                  \
  HR_MLP "; p: weight f32[8, 512]; q: weight f32[512, 8]; b = MatMul(y, p); g = Relu(b);"          \
         "z = MatMul(g, q)"

static void
test_saving_is_what_the_switch_gives_back (void)
{
  guint64 none, first, both;

  hr_open_text ("peaks.onnx", TWO_PEAKS);
  none = hr_shown_arena ();
  hr_add_region ((HrRegion){ "a", "y", 0, 64 });
  first = hr_shown_arena ();
  g_assert_cmpuint (first, >, 1 << 20);
  hr_driver_see ("n: 64 of * at a time");
  hr_see_size ("%s", none - first);
  hr_add_region ((HrRegion){ "b", "z", 0, 32 });
  both = hr_shown_arena ();
  hr_see_size ("%s", first - both);

  hr_driver_click ("Use *");
  hr_see_size ("%s", hr_shown_arena () - both);
  hr_driver_see ("nothing");
  hr_driver_close ();
}

static void
test_offer_is_what_the_region_saves (void)
{
  g_autofree char *offer = NULL, *saved = NULL, *expected = NULL;
  guint64 none;

  hr_open_text ("offer.onnx", TWO_PEAKS);
  none = hr_shown_arena ();
  hr_drag_over_steps (0, 2);
  offer = g_strdup (gtk_label_get_text (GTK_LABEL (hr_driver_see ("Saves *: * here"))));
  hr_driver_click ("Saves *: * here");
  saved = hr_format_bytes (none - hr_shown_arena ());
  expected = g_strdup_printf ("Saves %s overall: *", saved);
  g_assert_true (g_pattern_match_simple (expected, offer));
  hr_driver_close ();
}

void
hr_add_region_tests (void)
{
  g_test_add_func ("/regions/refused-axis", test_refused_axis_lights_its_blocker);
  g_test_add_func ("/regions/keyboard", test_keyboard_makes_a_snapped_region);
  g_test_add_func ("/regions/editing", test_editing);
  g_test_add_func ("/regions/repeats", test_repeats);
  g_test_add_func ("/regions/rebuilding", test_rebuilding);
  g_test_add_func ("/regions/illegal", test_illegal_region_is_explained);
  g_test_add_func ("/regions/saving", test_saving_is_what_the_switch_gives_back);
  g_test_add_func ("/regions/offer", test_offer_is_what_the_region_saves);
}
