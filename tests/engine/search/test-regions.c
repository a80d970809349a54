#include "engine/base/hr-error.h"
#include "engine/search/hr-regions.h"
#include "tests/support/hr-test-graph.h"
#include "tests/support/hr-test-run.h"
#include "tests/support/hr-test-transformer.h"

static HrGraph *
new_graph (void)
{
  g_autofree char *text = hr_test_transformer (3, 512, HR_TEST_MASK_CAUSAL);

  return hr_test_graph (text);
}

static guint
find (const HrGraph *graph, const char *tensor)
{
  return hr_graph_find_tensor (graph, tensor)->producer;
}

static const HrAxisChoice *
find_choice (const GArray *choices, const char *name)
{
  for (guint i = 0; i < choices->len; i++)
    if (g_str_equal (g_array_index (choices, HrAxisChoice, i).name, name))
      return &g_array_index (choices, HrAxisChoice, i);
  g_error ("No axis is called %s", name);
}

static void
test_selection_snaps_to_its_hill (void)
{
  g_autoptr (HrGraph) graph = new_graph ();
  guint softmax = find (graph, "p2"), shape = find (graph, "z"), first, last;
  g_autoptr (GError) error = NULL;

  g_assert_true (hr_region_snap (graph, &softmax, 1, &first, &last, NULL));
  g_assert_cmpuint (first, ==, find (graph, "s2"));
  g_assert_cmpuint (last, ==, find (graph, "o2"));
  g_assert_false (hr_region_snap (graph, &shape, 1, &first, &last, &error));
  g_assert_error (error, HR_ERROR, HR_ERROR_ILLEGAL_REGION);
}

static void
test_axes_have_names_and_savings (void)
{
  g_autoptr (HrGraph) graph = new_graph ();
  g_autoptr (GArray) choices =
      hr_region_list_axes (graph, NULL, NULL, find (graph, "s2"), find (graph, "o2"));
  const HrAxisChoice *rows = find_choice (choices, "seq");

  g_assert_true (rows == &g_array_index (choices, HrAxisChoice, 0));
  g_assert_cmpuint (rows->bytes_after * 2, <, rows->bytes_before);
  g_assert_cmpuint (rows->rebuilt->len, ==, 2); /* mask and seen */
  g_assert_cmpint (find_choice (choices, "heads")->extent, ==, 4);
  g_assert_true (find_choice (choices, "keys")->region.accumulate);
  g_assert_null (find_choice (choices, "keys")->refusal);
  g_assert_cmpint (find_choice (choices, "features")->extent, ==, 8);
}

static void
test_refused_axis_names_its_blocker (void)
{
  g_autoptr (HrGraph) graph = new_graph ();
  g_autoptr (GArray) choices =
      hr_region_list_axes (graph, NULL, NULL, find (graph, "s1"), find (graph, "p1"));
  const HrAxisChoice *keys = find_choice (choices, "keys");

  g_assert_nonnull (strstr (keys->refusal, "Softmax"));
  g_assert_cmpuint (keys->blocker, ==, find (graph, "p1"));
}

static void
test_trace_lists_the_cut_tensors (void)
{
  g_autoptr (HrGraph) graph = new_graph ();
  g_autoptr (GArray) axes = hr_region_trace (graph, &(HrRegion){ "s1", "o1", 1, 64 });
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; i < axes->len; i++)
    g_string_append_printf (
        text, "%s:%d ",
        hr_graph_get_tensor (graph, g_array_index (axes, HrTensorAxis, i).tensor)->name,
        g_array_index (axes, HrTensorAxis, i).axis);
  g_assert_cmpstr (text->str, ==, "o1:1 qt1:1 s1:1 mask:0 m1:1 p1:1 ");
}

static void
test_repeats_are_found (void)
{
  g_autoptr (HrGraph) graph = new_graph ();
  HrRegion region = { "s2", "o2", 1, 64 };
  g_autoptr (GArray) repeats = hr_region_find_repeats (graph, &region);

  g_assert_cmpuint (repeats->len, ==, 2);
  g_assert_cmpstr (g_array_index (repeats, HrRegion, 0).from, ==, "s1");
  g_assert_cmpstr (g_array_index (repeats, HrRegion, 1).to, ==, "o3");
  g_assert_true (hr_region_is_repeat (graph, &region, &g_array_index (repeats, HrRegion, 1)));
  g_assert_false (hr_region_is_repeat (graph, &region, &(HrRegion){ "h2", "g2", 1, 64 }));
}

static void
test_rebuilding_takes_the_chain (void)
{
  g_autoptr (HrGraph) graph = new_graph ();
  g_autoptr (HrPlan) plan = hr_plan_new ();
  g_autoptr (GError) error = NULL;

  g_assert_true (hr_plan_rebuild_chain (plan, graph, "mask", TRUE, NULL));
  g_assert_cmpuint (plan->rebuilt->len, ==, 2);
  g_assert_true (hr_plan_rebuild_chain (plan, graph, "mask", FALSE, NULL));
  g_assert_cmpuint (plan->rebuilt->len, ==, 0);
  g_assert_false (hr_plan_rebuild_chain (plan, graph, "x3", TRUE, &error));
  g_assert_nonnull (strstr (error->message, "is an output"));
}

/* A single region's walk gives up before the input. */
static void
test_regions_share_their_walks_to_the_input (void)
{
  g_autoptr (GString) text = g_string_new ("t0: f32[seq=8, 4]");
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (HrAxisNamer) namer = NULL;

  for (guint i = 0; i < 5000; i++)
    g_string_append_printf (text, "; t%u = Neg(t%u)", i + 1, i);
  graph = hr_test_graph (text->str);
  namer = hr_axis_namer_new (graph);
  for (guint i = 7; i < 5000; i += 77)
    {
      g_autofree char *to = g_strdup_printf ("t%u", i);
      g_autofree char *rows = hr_axis_namer_dup_name (namer, &(HrRegion){ to, to, 0, 1 }, NULL);
      g_autofree char *columns = hr_axis_namer_dup_name (namer, &(HrRegion){ to, to, 1, 1 }, NULL);

      g_assert_cmpstr (rows, ==, "seq");
      g_assert_cmpstr (columns, ==, "features");
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/regions/selection-snaps-to-its-hill", test_selection_snaps_to_its_hill);
  g_test_add_func ("/regions/axes-have-names-and-savings", test_axes_have_names_and_savings);
  g_test_add_func ("/regions/refused-axis-names-its-blocker", test_refused_axis_names_its_blocker);
  g_test_add_func ("/regions/trace-lists-the-cut-tensors", test_trace_lists_the_cut_tensors);
  g_test_add_func ("/regions/repeats-are-found", test_repeats_are_found);
  g_test_add_func ("/regions/rebuilding-takes-the-chain", test_rebuilding_takes_the_chain);
  g_test_add_func ("/regions/regions-share-their-walks-to-the-input",
                   test_regions_share_their_walks_to_the_input);
  return g_test_run ();
}
