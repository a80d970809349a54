#include "engine/bind/hr-bind.h"
#include "engine/read/hr-read.h"
#include "engine/search/hr-search.h"
#include "tests/ui/graph/hr-test-diagram.h"
#include "ui/chunks/hr-strip.h"
#include "ui/overview/hr-overview.h"

#define ATTENTION                                                                                  \
  "q: f32[4, n=64, 8]; k: f32[4, 8, n=64]; v: f32[4, n=64, 8]; a = MatMul(q, k); s = Softmax(a, "  \
  "axis=-1); y = MatMul(s, v)"

static HrOverview *
overview_of (HrSnapshot *snapshot)
{
  g_autoptr (HrOutline) outline = hr_outline_new (snapshot->graph, FALSE);
  g_autoptr (HrFigures) figures = hr_figures_new (outline, snapshot);

  return hr_overview_new (figures);
}

static HrSnapshot *
snapshot_of (const char *text, const HrRegion *region)
{
  g_autoptr (HrGraph) graph = hr_test_graph_with_modules (text);
  g_autoptr (HrPlan) plan = hr_test_sizes (text);

  if (region != NULL)
    hr_plan_add_region (plan, region);
  return hr_snapshot_new_for_graph (graph, plan, NULL, NULL);
}

static void
assert_mixes_add_up (const HrProgram *program, const HrMix *mixes)
{
  guint count;
  const HrStep *steps = hr_program_get_steps (program, &count);

  for (guint i = 0; i < count; i++)
    {
      guint64 sum = 0;

      for (HrPurpose purpose = 0; purpose < HR_N_PURPOSES; purpose++)
        sum += mixes[i].bytes[purpose];
      g_assert_cmpuint (sum, ==, steps[i].live_bytes);
    }
}

/* Each op is in one block, and the tallest is as tall as the peak. */
static void
assert_is_whole (const HrOverview *overview)
{
  const HrSnapshot *snapshot = overview->figures->snapshot;
  guint n_ops = 0;

  for (guint i = 0; i < overview->blocks->len; i++)
    n_ops += hr_overview_get_block (overview, i)->nodes->len;
  g_assert_cmpuint (n_ops, ==, hr_outline_get_entry (overview->figures->outline, 0)->count);
  for (guint id = 0; id < hr_graph_get_n_nodes (snapshot->graph); id++)
    g_assert_true (overview->block_of[id] > 0 ||
                   hr_graph_get_node (snapshot->graph, id)->role != HR_NODE_DATA);
  g_assert_cmpuint (hr_overview_get_block (overview, overview->peak_block)->peak.before, ==,
                    hr_program_get_peak_bytes (snapshot->baseline));
  g_assert_cmpuint (overview->blocks->len, <=, 25);
  assert_mixes_add_up (snapshot->baseline, snapshot->baseline_mixes);
  assert_mixes_add_up (hr_snapshot_get_program (snapshot), snapshot->mixes);
}

static void
test_repeats_are_one_stack (void)
{
  for (int named = 0; named < 2; named++)
    {
      g_autofree char *text = hr_test_layers_text (12, named);
      g_autoptr (HrSnapshot) snapshot = snapshot_of (text, NULL);
      g_autoptr (HrOverview) overview = overview_of (snapshot);
      const HrOverviewBlock *block = hr_overview_get_block (overview, 2);

      assert_is_whole (overview);
      g_assert_cmpuint (overview->blocks->len, >=, 5);
      g_assert_cmpuint (block->repeats, ==, 12);
      g_assert_cmpstr (block->stack, ==, named ? "layer ×12" : "block ×12");
    }
}

static void
test_tangles_are_whole (void)
{
  for (guint32 seed = 0; seed < 60; seed++)
    {
      g_autofree char *text = hr_test_tangle_text (seed, 3 + 7 * seed);
      g_autoptr (HrSnapshot) snapshot = snapshot_of (text, NULL);
      g_autoptr (HrOverview) overview = overview_of (snapshot);

      assert_is_whole (overview);
    }
}

static void
test_nameless_u_net_is_a_u (void)
{
  g_autoptr (HrSnapshot) snapshot = snapshot_of (
      "x: f32[1, 4, 32, 32]; w: weight f32[4, 4, 1, 1]; a = Conv(x, w); b = Conv(a, w);"
      "p = MaxPool(b, kernel_shape=[2, 2], strides=[2, 2]); c = Conv(p, w); d = Conv(c, w); e = "
      "Conv(d, w);"
      "u = Resize(e, _, f32([1, 1, 2, 2])); f = Conv(u, w); j = Add(f, b); y = Conv(j, w)",
      NULL);
  g_autoptr (HrOverview) overview = overview_of (snapshot);
  const HrOverviewEdge *edge = (const HrOverviewEdge *) overview->edges->data;

  g_assert_cmpuint (overview->n_levels, ==, 2);
  g_assert_cmpuint (overview->edges->len, ==, 1);
  g_assert_cmpuint (edge->purpose, ==, HR_PURPOSE_SKIP);
  g_assert_cmpuint (edge->bytes, ==, 16384);
  g_assert_cmpuint (hr_overview_get_block (overview, edge->from)->level, ==, 0);
  g_assert_cmpuint (hr_overview_get_block (overview, edge->from + 1)->level, ==, 1);
  g_assert_cmpuint (hr_overview_get_block (overview, edge->to)->level, ==, 0);
}

static void
test_samples (void)
{
  static const char *const names[] = { "models/bert-base",     "models/unet-diffusion",
                                       "models/resnet50",      "models/gpt2-dynamo",
                                       "models/evoformer",     "field/smollm2-kv",
                                       "field/sd-vae-decoder", "field/minilm-fused" };

  for (guint i = 0; i < G_N_ELEMENTS (names); i++)
    {
      g_autofree char *name = g_strconcat (names[i], ".onnx", NULL),
                      *path = hr_test_shared_path (name);
      g_autoptr (HrModel) model = path != NULL ? hr_model_read (path, NULL) : NULL;
      g_autoptr (HrGraph) graph = model != NULL ? hr_bind (model, NULL, NULL, NULL) : NULL;
      g_autoptr (HrSearchResult) found = NULL;
      g_autoptr (HrSnapshot) snapshot = NULL;
      g_autoptr (HrOverview) overview = NULL;

      if (path == NULL)
        return;
      found = hr_search (graph, NULL, &(HrSearchOptions){ HR_GOAL_DEFAULT }, NULL, NULL);
      snapshot = hr_snapshot_new_for_graph (graph, found->best.plan, NULL, NULL);
      assert_is_whole (overview = overview_of (snapshot));
      g_assert_cmpuint (overview->blocks->len, >=, 5);
    }
}

static const HrPanel *
get_panel (const HrStrip *strip, guint index)
{
  return &g_array_index (strip->panels, HrPanel, index);
}

static void
test_strip_of_attention (void)
{
  g_autoptr (HrSnapshot) snapshot = snapshot_of (ATTENTION, &(HrRegion){ "a", "y", 1, 16 });
  g_autoptr (HrStrip) strip = hr_strip_new (snapshot, HR_NONE);
  HrRange held, own;

  g_assert_cmpuint (strip->panels->len, ==, 4);
  g_assert_cmpstr (get_panel (strip, 0)->title, ==, "queries");
  g_assert_true (g_str_has_prefix (get_panel (strip, 1)->whole, "keys"));
  g_assert_cmpuint (get_panel (strip, 1)->bytes, ==, 65536);
  g_assert_cmpuint (get_panel (strip, 1)->alive, ==, 16384);
  g_assert_cmpuint (get_panel (strip, 3)->kind, ==, HR_PANEL_WRITTEN);
  g_assert_cmpuint (strip->mistake, ==, HR_MISTAKE_SOFTMAX);
  hr_strip_get_ranges (strip, get_panel (strip, 1), 2, &held, &own);
  g_assert_true (held.start == 32 && held.size == 16 && own.start == 32 && own.size == 16);
}

static void
test_strip_has_halos_and_sums (void)
{
  g_autoptr (HrSnapshot) convolved =
      snapshot_of ("x: f32[1, 2, 32, 8]; w: weight f32[2, 2, 3, 3]; a = Conv(x, w, pads=[1, 1, 1, "
                   "1]); y = Conv(a, w, pads=[1, 1, 1, 1])",
                   &(HrRegion){ "a", "y", 2, 8 });
  g_autoptr (HrSnapshot) summed = snapshot_of (ATTENTION, &(HrRegion){ "a", "y", 2, 16, TRUE });
  g_autoptr (HrStrip) halos = hr_strip_new (convolved, 0), sums = hr_strip_new (summed, 0);
  HrRange held, own;

  hr_strip_get_ranges (halos, get_panel (halos, 0), 1, &held, &own);
  g_assert_true (held.start == 6 && held.size == 12 && own.start == 8 && own.size == 8);
  g_assert_cmpuint (get_panel (sums, sums->panels->len - 1)->kind, ==, HR_PANEL_SUMMED);
}

static void
test_only_the_wrong_split_differs (void)
{
  for (HrMistake mistake = HR_MISTAKE_SUM; mistake <= HR_MISTAKE_SOFTMAX; mistake++)
    {
      HrWrongSplit trial;

      hr_wrong_split_compute (&trial, mistake);
      g_assert_cmpfloat (trial.right_error, <, 1e-12);
      g_assert_cmpfloat (trial.wrong_error, >, 0.1);
      /* Away from the seams, a missing halo does no harm. */
      g_assert_true ((trial.wrong.at[1][5] == trial.whole.at[1][5]) ==
                     (mistake == HR_MISTAKE_HALO));
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/overview/repeats-are-one-stack", test_repeats_are_one_stack);
  g_test_add_func ("/overview/tangles-are-whole", test_tangles_are_whole);
  g_test_add_func ("/overview/nameless-u-net-is-a-u", test_nameless_u_net_is_a_u);
  g_test_add_func ("/overview/samples", test_samples);
  g_test_add_func ("/chunks/attention", test_strip_of_attention);
  g_test_add_func ("/chunks/halos-and-sums", test_strip_has_halos_and_sums);
  g_test_add_func ("/chunks/only-the-wrong-split-differs", test_only_the_wrong_split_differs);
  return g_test_run ();
}
