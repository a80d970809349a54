/* What the backward pass keeps, and that no plan changes a gradient. */
#include "engine/base/hr-error.h"
#include "engine/bind/hr-bind.h"
#include "engine/program/hr-program-cache.h"
#include "engine/program/hr-saved.h"
#include "engine/search/hr-marks.h"
#include "engine/search/hr-search.h"
#include "tests/support/hr-test-graph.h"
#include "tests/support/hr-test-random.h"
#include "tests/support/hr-test-run.h"

#define MLP                                                                                        \
  "x: f32[64, 4]; u: weight f32[4, 32]; v: weight f32[32, 4]; a = MatMul(x, u); h = Tanh(a); y = " \
  "MatMul(h, v)"
#define ATTENTION                                                                                  \
  "x: f32[2, 12, 8]; u: weight f32[8, 8]; w: weight f32[8, 8]; m: f32[12, 12]; p = MatMul(x, u); " \
  "r = Reshape(p, [2, 12, 2, 4]); q = Transpose(r, perm=[0, 2, 1, 3]); k = Transpose(r, perm=[0, " \
  "2, 3, 1]); s = MatMul(q, k); t = Add(s, m); a = Softmax(t); c = MatMul(a, q); d = "             \
  "Transpose(c, perm=[0, 2, 1, 3]); e = Reshape(d, [2, 12, 8]); y = MatMul(e, w)"

static HrGraph *
bind (const char *text, HrPlan *plan, GError **error)
{
  g_autoptr (HrModel) model = hr_test_model (text);

  plan->training.enabled = TRUE;
  return hr_bind (model, plan, NULL, error);
}

static HrProgram *
train (const char *text, const char *plan_text, const char *frozen, const char *recomputed)
{
  g_autoptr (HrPlan) plan = hr_test_plan (plan_text);
  g_autoptr (HrGraph) graph = NULL;

  if (frozen != NULL)
    hr_names_set (plan->training.frozen, frozen, TRUE);
  graph = bind (text, plan, NULL);
  g_assert_true (recomputed == NULL || hr_plan_recompute_named (plan, graph, recomputed, NULL));
  return hr_program_new (graph, plan, NULL, NULL);
}

/* Takes @program. */
static void
assert_saved (HrProgram *program, const char *expected)
{
  g_autoptr (GArray) saved = hr_program_list_saved (program);
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; i < saved->len; i++)
    {
      const HrSaved *entry = &g_array_index (saved, HrSaved, i);
      g_autofree char *reader = hr_saved_dup_reader (entry, hr_program_get_graph (program));

      g_string_append_printf (
          text, "%s%s: %s", i > 0 ? "; " : "",
          hr_graph_get_tensor (hr_program_get_graph (program), entry->stay->tensor)->name, reader);
    }
  g_assert_cmpstr (text->str, ==, expected);
  hr_program_unref (program);
}

static void
test_keeps_only_what_is_read (void)
{
  assert_saved (train ("x: f32[8, 6]; b: weight f32[6]; a = Add(x, b); r = Reshape(a, [6, 8]); p, "
                       "q = Split(r, [2, 4]); y = ReduceSum(p, keepdims=0); return y",
                       "", NULL, NULL),
                "");
  assert_saved (
      train (MLP, "", NULL, NULL),
      "h: the gradient of MatMul; x: the gradient of MatMul; y: the gradient of ReduceSumSquare");
}

/* The larger part of a Split goes, though the smaller one is a view of the same tensor. */
static void
test_keeps_only_the_used_part_of_a_split (void)
{
  g_autoptr (HrProgram) program =
      train ("x: f32[8, 64]; b: weight f32[64]; a = Add(x, b); p, q = Split(a, [4, 4]); s = "
             "Erf(p); y = ReduceSum(s, keepdims=0); return y",
             "", NULL, NULL);

  g_assert_cmpuint (hr_program_get_saved_bytes (program), ==, 4 * 64 * 4);
}

static void
test_freezing_drops_gradients_and_saved_tensors (void)
{
  HrProgram *program = train (MLP, "", "u", NULL);

  g_assert_cmpuint (hr_program_get_gradient_bytes (program), ==, 32 * 4 * 4);
  assert_saved (program, "h: the gradient of MatMul; y: the gradient of ReduceSumSquare");
}

static void
test_recomputing_keeps_the_inputs (void)
{
  assert_saved (train (MLP, "", NULL, "a..y"),
                "x: recomputing MatMul; y: the gradient of ReduceSumSquare");
  assert_saved (
      train (MLP, "", NULL, "h"),
      "a: recomputing Tanh; x: the gradient of MatMul; y: the gradient of ReduceSumSquare");
}

static void
test_logits_never_exist_whole (void)
{
  g_autoptr (HrPlan) plan = hr_plan_new ();
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (HrSearchResult) result = NULL;

  plan->training.loss = HR_LOSS_CROSS_ENTROPY;
  graph = bind ("x: f32[1, 512, 8]; w: weight f32[8, 1024]; y = MatMul(x, w)", plan, NULL);
  result = hr_search (graph, plan, &(HrSearchOptions){ HR_GOAL_MINIMUM }, NULL, NULL);
  g_assert_cmpuint (result->best.arena_bytes, <, 512 * 1024 * 4 / 8);
}

static void
test_repeats_hit_the_cache (void)
{
  for (guint run = 0; run < 2; run++)
    {
      g_autoptr (HrPlan) plan = hr_plan_new ();
      g_autoptr (HrGraph) graph = NULL;
      const HrTrainingInfo *info;
      guint count;

      hr_names_set (plan->training.probes, "b", TRUE);
      graph = bind ("x: f32[4]; w: weight f32[4]; a = Add(x, w); b = Cosh(a); c = Cosh(b); d = "
                    "Cosh(c); y = ReduceSum(d, keepdims=0)",
                    plan, NULL);
      info = hr_graph_get_training (graph);
      g_assert_cmpuint (info->specialised_hits, ==, 2);
      g_assert_cmpuint (info->specialised_misses, ==, 3);
      g_assert_cmpuint (info->formula_hits, >=, run == 0 ? 2 : 5);
      g_assert_cmpstr (
          hr_graph_get_tensor (graph, hr_graph_get_outputs (graph, &count)[2])->gradient_of, ==,
          "b");
    }
}

static void
test_a_probe_survives_the_caches (void)
{
  g_autoptr (HrProgramCache) cache = hr_program_cache_new (8);
  g_autoptr (HrModel) model = hr_test_model (
      "x: f32[4]; w: weight f32[4]; a = Add(x, w); b = Mul(a, 3.0); y = ReduceSum(b, keepdims=0)");
  g_autoptr (HrPlan) plan = hr_plan_new ();
  g_autoptr (HrGraph) forward = hr_program_cache_bind (cache, model, plan, NULL);

  plan->training.enabled = TRUE;
  for (guint run = 0; run < 3; run++)
    {
      g_autoptr (HrGraph) graph = hr_program_cache_bind (cache, model, plan, NULL);
      g_autoptr (HrProgram) program = hr_program_cache_compile (cache, graph, plan, NULL, NULL);
      g_autoptr (GPtrArray) inputs = hr_test_inputs (graph, 1),
                            outputs = hr_test_run (program, inputs);

      g_assert_true (hr_graph_get_node (graph, 0)->outputs ==
                     hr_graph_get_node (forward, 0)->outputs);
      g_assert_cmpuint (outputs->len, ==, run == 0 ? 2 : 3);
      g_assert_cmpfloat (((const float *) ((HrArray *) outputs->pdata[outputs->len - 1])->data)[3],
                         ==, 3);
      hr_names_set (plan->training.probes, "a", TRUE);
    }
  g_assert_cmpuint (hr_program_cache_get_counts (cache).hits, ==, 1);
}

static void
test_names_an_op_without_a_rule (void)
{
  g_autoptr (HrPlan) plan = hr_plan_new ();
  g_autoptr (GError) error = NULL;

  g_assert_null (
      bind ("x: f32[3, 3]; w: weight f32[3]; a = Add(x, w); y = my.Plugin(a); z = Add(y, a)", plan,
            &error));
  g_assert_error (error, HR_ERROR, HR_ERROR_UNSUPPORTED);
  g_assert_nonnull (strstr (error->message, "Plugin"));
}

typedef struct
{
  guint ran, backward_loops, nested, recomputed;
} Tally;

static void
count (Tally *tally, const HrProgram *program)
{
  guint n_loops, n_steps;
  const HrProgramLoop *loops = hr_program_get_loops (program, &n_loops);
  const HrStep *steps = hr_program_get_steps (program, &n_steps);

  tally->ran++;
  for (guint i = 0; i < n_loops; i++)
    {
      tally->backward_loops += steps[loops[i].first_step].backward;
      tally->nested += steps[loops[i].first_step].backward && loops[i].parent != HR_NONE;
    }
  for (guint i = 0; i < n_steps; i++)
    tally->recomputed += steps[i].backward && steps[i].rebuilt;
}

static HrRegion
pick (const GArray *regions, GRand *rand)
{
  return g_array_index (regions, HrRegion, g_rand_int_range (rand, 0, (int) regions->len));
}

/* A legal region is mixed with later ones, so that they come to nest. */
static void
check_plans (const char *text, guint32 seed, guint n_plans, Tally *tally)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  g_autoptr (HrGraph) forward = hr_test_graph (text), graph = NULL;
  g_autoptr (GArray) regions = hr_test_list_regions (forward);
  g_autoptr (GArray) legal = g_array_new (FALSE, FALSE, sizeof (HrRegion));
  g_autoptr (HrPlan) sizes = hr_test_sizes (text);
  g_autoptr (HrProgram) plain = NULL;
  g_autoptr (GPtrArray) inputs = NULL, expected = NULL;
  guint n_inputs;

  hr_names_set (sizes->training.probes,
                hr_graph_get_tensor (forward, hr_graph_get_inputs (forward, &n_inputs)[0])->name,
                TRUE);
  graph = regions->len > 0 ? bind (text, sizes, NULL) : NULL;
  if (graph == NULL)
    return;
  plain = hr_program_new (graph, NULL, &(HrProgramOptions){ .no_views = TRUE, .no_in_place = TRUE },
                          NULL);
  inputs = hr_test_inputs (graph, seed);
  expected = hr_test_run (plain, inputs);
  for (guint turn = 0; turn < n_plans && !g_test_failed (); turn++)
    {
      g_autoptr (HrPlan) plan = hr_plan_dup (sizes);
      g_autoptr (HrProgram) program = NULL;
      g_autoptr (GPtrArray) actual = NULL;
      HrRegion region = { 0 }, range = pick (regions, rand);

      for (guint i = 0; i < (legal->len > 0 ? 1 + turn % 2 : 1); i++)
        {
          region = pick (legal->len > 0 && turn % 2 == 1 ? legal : regions, rand);
          region.size = g_rand_int_range (rand, 1, (int) hr_test_get_extent (forward, &region));
          region.lanes = 1 + (turn % 5 == 0);
          hr_plan_add_region (plan, &region);
        }
      if (turn % 3 == 0)
        hr_plan_add_recompute (plan, &(HrRecompute){ range.from, range.to });
      if (turn % 7 == 0)
        hr_plan_set_rebuilt (plan, range.from, TRUE);
      program = hr_program_new (graph, plan, NULL, NULL);
      if (program == NULL)
        continue;
      g_array_append_val (legal, region);
      count (tally, program);
      actual = hr_test_run (program, inputs);
      if (!hr_test_outputs_agree (expected, actual))
        g_test_fail_printf ("Plan %u (%s..%s:%d) changes the gradients of: %s", turn, region.from,
                            region.to, region.axis, text);
    }
}

static void
test_no_plan_changes_a_gradient (void)
{
  const char *wanted = g_getenv ("HEADROOM_PROPERTY_GRAPHS");
  guint n_graphs = wanted != NULL ? (guint) g_ascii_strtoull (wanted, NULL, 10) : 40;
  Tally tally = { 0 };

  check_plans (ATTENTION, 1, 500, &tally);
  check_plans (MLP, 1, 50, &tally);
  for (guint seed = 1; seed <= n_graphs; seed++)
    {
      g_autofree char *text = hr_test_random_graph (seed, 7, 1);

      check_plans (text, seed, 40, &tally);
    }
  g_test_message ("%u plans ran, with %u backward loops, %u nested, and %u recomputed steps",
                  tally.ran, tally.backward_loops, tally.nested, tally.recomputed);
  g_assert_cmpuint (MIN (tally.backward_loops, tally.recomputed), >, 200);
  g_assert_cmpuint (tally.nested, >, 20);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_set_nonfatal_assertions ();
  g_test_add_func ("/backward/keeps-only-what-is-read", test_keeps_only_what_is_read);
  g_test_add_func ("/backward/keeps-only-the-used-part-of-a-split",
                   test_keeps_only_the_used_part_of_a_split);
  g_test_add_func ("/backward/freezing", test_freezing_drops_gradients_and_saved_tensors);
  g_test_add_func ("/backward/recomputing-keeps-the-inputs", test_recomputing_keeps_the_inputs);
  g_test_add_func ("/backward/repeats-hit-the-cache", test_repeats_hit_the_cache);
  g_test_add_func ("/backward/a-probe-survives-the-caches", test_a_probe_survives_the_caches);
  g_test_add_func ("/backward/names-an-op-without-a-rule", test_names_an_op_without_a_rule);
  g_test_add_func ("/backward/no-plan-changes-a-gradient", test_no_plan_changes_a_gradient);
  g_test_add_func ("/backward/logits-never-exist-whole", test_logits_never_exist_whole);
  return g_test_run ();
}
