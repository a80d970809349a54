#include "engine/bind/hr-bind.h"
#include "engine/read/hr-read.h"
#include "engine/search/hr-search.h"
#include "engine/search/hr-solve.h"
#include "engine/train/hr-backward.h"
#include "tests/support/hr-test-graph.h"
#include "tests/support/hr-test-random.h"
#include "tests/support/hr-test-run.h"
#include "tests/support/hr-test-transformer.h"

#include <math.h>

#define KIB ((guint64) 1024)

static HrGraph *
new_transformer (guint n_layers, guint n_tokens, HrTestMask mask)
{
  g_autofree char *text = hr_test_transformer (n_layers, n_tokens, mask);

  return hr_test_graph (text);
}

static HrSearchResult *
search_from (HrGraph *graph, const HrPlan *start, HrGoal goal, guint64 budget,
             const HrProgress *progress)
{
  g_autoptr (GError) error = NULL;
  HrSearchResult *result = hr_search (
      graph, start, &(HrSearchOptions){ goal, budget, .want_frontier = goal == HR_GOAL_DEFAULT },
      progress, &error);
  g_autoptr (HrProgram) program = NULL;

  g_assert_no_error (error);
  program = hr_program_new (graph, result->best.plan, NULL, &error);
  g_assert_no_error (error);
  g_assert_cmpuint (result->best.arena_bytes, ==, hr_program_get_arena_bytes (program));
  return result;
}

static HrSearchResult *
search (HrGraph *graph, HrGoal goal, guint64 budget)
{
  g_autoptr (HrPlan) start = hr_test_plan ("");

  return search_from (graph, start, goal, budget, NULL);
}

static void
assert_same_results (HrGraph *graph, const HrPlan *plan)
{
  g_autoptr (HrPlan) none = hr_test_plan ("");
  g_autoptr (HrProgram) baseline = hr_program_new (graph, none, NULL, NULL);
  g_autoptr (HrProgram) planned = hr_program_new (graph, plan, NULL, NULL);
  g_autoptr (GPtrArray) inputs = hr_test_inputs (graph, 1);
  g_autoptr (GPtrArray) expected = hr_test_run (baseline, inputs);
  g_autoptr (GPtrArray) actual = hr_test_run (planned, inputs);

  g_assert_true (hr_test_outputs_agree (expected, actual));
}

/* The stream, the keys and the values are 128 KiB each; nothing else need be whole. */
static void
test_minimum_is_what_must_stay_whole (void)
{
  g_autoptr (HrGraph) graph = new_transformer (3, 1024, HR_TEST_MASK_CAUSAL);
  g_autoptr (HrSearchResult) result = search (graph, HR_GOAL_MINIMUM, 0);

  g_assert_cmpuint (result->baseline_arena_bytes, >, 20 * KIB * KIB);
  g_assert_cmpuint (result->best.arena_bytes, <, 3 * 128 * KIB + 24 * KIB);
  g_assert_true (
      g_ptr_array_find_with_equal_func (result->best.plan->rebuilt, "mask", g_str_equal, NULL));
  g_assert_true (
      g_ptr_array_find_with_equal_func (result->best.plan->rebuilt, "n2", g_str_equal, NULL));
}

static void
test_found_plans_keep_the_results (void)
{
  g_autoptr (HrGraph) graph = new_transformer (2, 37, HR_TEST_MASK_CAUSAL);
  g_autoptr (HrSearchResult) result = search (graph, HR_GOAL_DEFAULT, 0);

  g_assert_cmpuint (result->frontier->len, >, 3);
  for (guint i = 0; i < result->frontier->len; i++)
    assert_same_results (graph, g_array_index (result->frontier, HrChoice, i).plan);
}

/* AutoChunk stops after a few layers when the mask is a graph input. */
static void
test_mask_input_does_not_stop_the_search (void)
{
  g_autoptr (HrGraph) graph = new_transformer (24, 512, HR_TEST_MASK_INPUT);
  g_autoptr (HrSearchResult) result = search (
      graph, HR_GOAL_BUDGET, 1536 * KIB); /* the mask is 1,024, and each layer's scores 4,096 */

  g_assert_true (result->fits);
}

/* AutoChunk's greedy first choice fails a budget that its own minimum mode meets. */
static void
test_every_budget_above_the_minimum_is_met (void)
{
  for (guint32 seed = 0; seed <= 12; seed++)
    {
      g_autofree char *text = seed == 0 ? hr_test_transformer (2, 300, HR_TEST_MASK_CAUSAL)
                                        : hr_test_random_graph (seed, 16, 8);
      g_autoptr (HrGraph) graph = hr_test_graph (text);
      g_autoptr (HrSearchResult) minimum = search (graph, HR_GOAL_MINIMUM, 0);
      g_autoptr (HrSearchResult) below =
          search (graph, HR_GOAL_BUDGET, minimum->best.arena_bytes - 1);

      /* The minimum leaves only what would double the time for each percent. */
      if (below->fits)
        g_assert_cmpfloat (
            log2 (below->best.time_ratio / minimum->best.time_ratio), >,
            log ((double) minimum->best.arena_bytes / (double) below->best.arena_bytes) /
                log (1.01));
      else
        g_assert_cmpuint (below->best.arena_bytes, ==, minimum->best.arena_bytes);
      for (guint64 budget = minimum->best.arena_bytes; budget < 2 * minimum->baseline_arena_bytes;
           budget += budget / 2)
        {
          g_autoptr (HrSearchResult) result = search (graph, HR_GOAL_BUDGET, budget);

          g_assert_true (result->fits);
          g_assert_cmpuint (result->best.arena_bytes, <=, budget);
          if (budget >= result->baseline_arena_bytes)
            g_assert_cmpuint (result->best.plan->regions->len, ==, 0);
        }
    }
}

/* Every plan of up to two regions, nested or not, with chunks of one position. */
static guint64
enumerate_least_arena (HrGraph *graph)
{
  g_autoptr (GArray) all = hr_test_list_regions (graph);
  g_autoptr (GArray) legal = g_array_new (FALSE, FALSE, sizeof (HrRegion));
  g_autoptr (HrPlan) plan = hr_test_plan ("");
  guint64 least = G_MAXUINT64;

  for (guint i = 0; i <= all->len; i++)
    {
      g_autoptr (HrProgram) program = NULL;

      g_array_set_size (plan->regions, 0);
      if (i < all->len)
        hr_plan_add_region (plan, &g_array_index (all, HrRegion, i));
      program = hr_program_new (graph, plan, NULL, NULL);
      if (program != NULL)
        least = MIN (least, hr_program_get_arena_bytes (program));
      if (program != NULL && i < all->len)
        g_array_append_val (legal, g_array_index (all, HrRegion, i));
    }
  for (guint i = 0; i < legal->len * legal->len; i++)
    {
      g_autoptr (HrProgram) program = NULL;

      g_array_set_size (plan->regions, 0);
      hr_plan_add_region (plan, &g_array_index (legal, HrRegion, i / legal->len));
      hr_plan_add_region (plan, &g_array_index (legal, HrRegion, i % legal->len));
      program = hr_program_new (graph, plan, NULL, NULL);
      if (program != NULL)
        least = MIN (least, hr_program_get_arena_bytes (program));
    }
  return least;
}

static void
test_minimum_is_near_the_true_optimum (void)
{
  const char *wanted = g_getenv ("HEADROOM_PROPERTY_GRAPHS");
  guint n_graphs = wanted != NULL ? (guint) g_ascii_strtoull (wanted, NULL, 10) : 30,
        n_improvable = 0, n_close = 0;
  double worst = 0, sum = 0;

  for (guint32 seed = 1; seed <= n_graphs; seed++)
    {
      g_autofree char *text = hr_test_random_graph (seed, 4, 8);
      g_autoptr (HrGraph) graph = hr_test_graph (text);
      g_autoptr (HrSearchResult) result = NULL;
      double ratio;
      guint64 least;

      if (hr_graph_get_n_nodes (graph) > 7)
        continue;
      result = search (graph, HR_GOAL_BUDGET, 1);
      least = enumerate_least_arena (graph);
      ratio = (double) result->best.arena_bytes / (double) least;
      n_improvable += least < result->baseline_arena_bytes;
      n_close += least < result->baseline_arena_bytes && ratio <= 1.02;
      worst = MAX (worst, ratio);
      sum += least < result->baseline_arena_bytes ? MAX (ratio, 1) : 0;
      if (ratio > 1.02)
        g_test_message ("%.3f times the optimum: %s", ratio, text);
    }
  g_test_message ("%u of %u within 2%%; the mean is %.3f and the worst %.3f", n_close, n_improvable,
                  sum / n_improvable, worst);
  g_assert_cmpuint (n_improvable, >=, 10);
  /* The search does not weigh a region together with another order of the ops, so it misses a few.
   */
  g_assert_cmpfloat (n_close, >=, 0.85 * n_improvable);
  g_assert_cmpfloat (sum / n_improvable, <=, 1.03);
}

static void
test_default_costs_little_time (void)
{
  g_autoptr (HrGraph) graph = new_transformer (2, 2048, HR_TEST_MASK_CAUSAL);
  g_autoptr (HrSearchResult) result = search (graph, HR_GOAL_DEFAULT, 0);
  const HrChoice *points = (const HrChoice *) result->frontier->data;
  guint last = result->frontier->len - 1;

  g_assert_cmpfloat (result->best.time_ratio, <=, 1.05);
  g_assert_cmpuint (result->best.arena_bytes * 10, <, result->baseline_arena_bytes);
  g_assert_cmpuint (points[last].arena_bytes, ==, result->baseline_arena_bytes);
  for (guint i = 0; i < last; i++)
    {
      g_assert_cmpuint (points[i].arena_bytes, <, points[i + 1].arena_bytes);
      if (i + 1 < last)
        g_assert_cmpfloat (points[i].time_ratio, >, points[i + 1].time_ratio);
    }
}

static void
test_pinned_regions_are_kept (void)
{
  g_autoptr (HrGraph) graph = new_transformer (2, 512, HR_TEST_MASK_INPUT);
  g_autoptr (HrPlan) start = hr_test_plan ("s1..o1:1:7; h2..g2:0:3");
  g_autoptr (HrSearchResult) result = NULL;

  hr_plan_get_region (start, 0)->pinned = TRUE;
  result = search_from (graph, start, HR_GOAL_BUDGET, 1536 * KIB, NULL);
  g_assert_true (result->fits);
  g_assert_cmpint (hr_plan_get_region (result->best.plan, 0)->size, ==, 7);
  for (guint i = 1; i < result->best.plan->regions->len; i++)
    g_assert_cmpint (hr_plan_get_region (result->best.plan, i)->size, !=, 3);
}

static void
cancel_past_the_start (double fraction, const char *message, gpointer cancellable)
{
  if (fraction > 0.1)
    g_cancellable_cancel (cancellable);
}

static void
test_cancelling_keeps_the_best_so_far (void)
{
  g_autoptr (HrGraph) graph = new_transformer (2, 1024, HR_TEST_MASK_CAUSAL);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  HrProgress progress = { cancellable, cancel_past_the_start, cancellable };
  g_autoptr (HrSearchResult) partial = search_from (graph, NULL, HR_GOAL_MINIMUM, 0, &progress);
  g_autoptr (HrSearchResult) none = search_from (graph, NULL, HR_GOAL_MINIMUM, 0, &progress);

  g_assert_true (partial->cancelled);
  g_assert_cmpuint (partial->best.arena_bytes * 10, <, partial->baseline_arena_bytes);
  g_assert_true (none->cancelled);
  g_assert_cmpuint (none->best.arena_bytes, <=, none->baseline_arena_bytes);
}

static void
cancel_before_checking (double fraction, const char *message, gpointer cancellable)
{
  if (fraction >= 0.8)
    g_cancellable_cancel (cancellable);
}

/* A program of 32,000 nodes takes too long to build for someone who has asked to stop. */
static void
test_cancelling_builds_no_more_of_a_large_graph (void)
{
  g_autoptr (GString) text = g_string_new (
      "x0: f32[64, 2]; w: weight f32[2, 256]; u: weight f32[256, 2]; a = MatMul(x0, w); t0 = "
      "MatMul(a, u)");
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  HrProgress progress = { cancellable, cancel_before_checking, cancellable };
  HrSearchOptions options = { HR_GOAL_MINIMUM };
  g_autoptr (HrSearchResult) result = NULL;
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (GError) error = NULL;

  for (guint i = 0; i < 32000; i++)
    g_string_append_printf (text, "; t%u = Neg(t%u)", i + 1, i);
  graph = hr_test_graph (text->str);
  result = hr_search (graph, NULL, &options, &progress, &error);
  g_assert_no_error (error);
  g_assert_true (result->cancelled);
  g_assert_cmpuint (result->best.plan->regions->len, ==, 0);
  g_assert_cmpuint (result->best.arena_bytes, ==, result->baseline_arena_bytes);

  g_assert_null (hr_search (graph, NULL, &options, &progress, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

static void
assert_stopped (gconstpointer result, GError **error)
{
  g_assert_null (result);
  g_assert_error (*error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_clear_error (error);
}

static void
test_every_pass_hears_a_cancelled_scope (void)
{
  const char *text = "x: f32[8, 4]; w: weight f32[4, 4]; a = MatMul(x, w); y = Tanh(a)";
  g_autoptr (GBytes) bytes = hr_test_model_bytes (text);
  g_autoptr (HrGraph) graph = hr_test_graph (text);
  g_autoptr (HrPlan) plan = hr_plan_new ();
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;

  hr_plan_add_region (plan, &(HrRegion){ (char *) "a", (char *) "y", 0, 2 });
  g_cancellable_cancel (cancellable);
  g_cancellable_push_current (cancellable);
  assert_stopped (hr_model_read_bytes (bytes, &error), &error);
  assert_stopped (hr_bind (hr_graph_get_model (graph), NULL, NULL, &error), &error);
  assert_stopped (hr_differentiate (graph, &plan->training, &error), &error);
  assert_stopped (hr_nest_new (graph, plan, &error), &error);
  assert_stopped (hr_program_new (graph, NULL, NULL, &error), &error);
  g_cancellable_pop_current (cancellable);
}

/* Each longer region holds a little less, so none rules out another. */
static void
test_dense_block_takes_bounded_work (void)
{
  g_autoptr (GString) text = g_string_new ("c0: f32[8, 64, 56, 56]");
  g_autoptr (HrPool) pool = hr_pool_new ();
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (HrProgram) baseline = NULL;
  g_autoptr (HrTracer) tracer = NULL;
  HrWorld world;
  HrFront front;

  for (guint i = 0; i < 24; i++)
    g_string_append_printf (
        text,
        "; w%u: weight f32[32, %u, 3, 3]; r%u = Relu(c%u); "
        "f%u = Conv(r%u, w%u, pads=[1, 1, 1, 1]); c%u = Concat(c%u, f%u, axis=1)",
        i, 64 + 32 * i, i, i, i, i, i, i + 1, i, i);
  g_string_append (text, "; y = GlobalAveragePool(c24)");
  graph = hr_test_graph (text->str);
  baseline = hr_program_new (graph, NULL, &(HrProgramOptions){ .no_reordering = TRUE }, NULL);
  world = (HrWorld){ baseline, graph, pool, tracer = hr_tracer_new (graph) };
  front = hr_solve (&world, NULL, 0, pool);
  g_assert_cmpuint (world.total_work, <, 80000000);
  /* One picture of the eight at a time, beside the input. */
  g_assert_cmpfloat (front.points[0].bytes, <, (double) hr_program_get_peak_bytes (baseline) / 6);
}

static void
test_impossible_budget_names_what_is_in_the_way (void)
{
  g_autoptr (HrGraph) graph = hr_test_graph (
      "x: f32[64, 8]; w: weight f32[8, 4096]; h = Tanh(x); t = Identity(h); logits = MatMul(t, w)");
  g_autoptr (HrSearchResult) result = search (graph, HR_GOAL_BUDGET, 64 * KIB);

  g_assert_false (result->fits);
  g_assert_cmpuint (g_array_index (result->obstacles, guint, 0), ==,
                    hr_graph_find_tensor (graph, "logits")->id);
  g_assert_cmpstr (result->output_to_drop, ==, "logits");
  g_assert_cmpstr (result->output_instead, ==, "h");
  g_assert_nonnull (strstr (result->advice, "already at its floor"));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/search/minimum-is-what-must-stay-whole", test_minimum_is_what_must_stay_whole);
  g_test_add_func ("/search/found-plans-keep-the-results", test_found_plans_keep_the_results);
  g_test_add_func ("/search/mask-input-does-not-stop-the-search",
                   test_mask_input_does_not_stop_the_search);
  g_test_add_func ("/search/every-budget-above-the-minimum-is-met",
                   test_every_budget_above_the_minimum_is_met);
  g_test_add_func ("/search/minimum-is-near-the-true-optimum",
                   test_minimum_is_near_the_true_optimum);
  g_test_add_func ("/search/default-costs-little-time", test_default_costs_little_time);
  g_test_add_func ("/search/pinned-regions-are-kept", test_pinned_regions_are_kept);
  g_test_add_func ("/search/cancelling-keeps-the-best-so-far",
                   test_cancelling_keeps_the_best_so_far);
  g_test_add_func ("/search/cancelling-builds-no-more-of-a-large-graph",
                   test_cancelling_builds_no_more_of_a_large_graph);
  g_test_add_func ("/search/every-pass-hears-a-cancelled-scope",
                   test_every_pass_hears_a_cancelled_scope);
  g_test_add_func ("/search/dense-block-takes-bounded-work", test_dense_block_takes_bounded_work);
  g_test_add_func ("/search/impossible-budget-names-what-is-in-the-way",
                   test_impossible_budget_names_what_is_in_the_way);
  return g_test_run ();
}
