#include "engine/program/hr-passes.h"
#include "engine/step/hr-session.h"
#include "tests/engine/step/eager-support.h"

static const char layer[] = "x: f32[n=8, 16]; w: weight f32[16, 16]; u = Tanh(w); a = MatMul(x, "
                            "u); b = Relu(a); y = MatMul(b, w)";

static HrSession *
session_new (const char *text, guint capacity)
{
  g_autoptr (HrModel) model = hr_test_model (text);

  return hr_session_new (model, FALSE, capacity);
}

static HrEvaluator *
select_size (HrSession *session, gint64 size, const char *regions)
{
  g_autoptr (HrPlan) plan = hr_test_plan (regions);
  g_autoptr (GError) error = NULL;
  const HrRun *run;

  if (size > 0)
    hr_plan_set_dim (plan, "n", size);
  run = hr_session_select (session, plan, NULL, NULL, &error);
  g_assert_no_error (error);
  return run->evaluator;
}

static HrArray *
run_size (HrSession *session, gint64 size, const char *regions)
{
  HrEvaluator *evaluator = select_size (session, size, regions);

  move (evaluator, HR_MOVE_END, 0);
  return fetch (evaluator, id_of (evaluator, "y"));
}

static void
test_cached_evicted_and_fresh_agree (void)
{
  g_autoptr (HrSession) session = session_new (layer, 2);
  g_autoptr (HrArray) first = run_size (session, 8, "a..y:0:3"), cached = NULL, evicted = NULL,
                      fresh = NULL;
  HrSessionCounts counts;

  hr_array_unref (run_size (session, 12, ""));
  cached = run_size (session, 8, "a..y:0:3");
  counts = hr_session_get_counts (session);
  g_assert_cmpuint (counts.programs.misses, ==, 2);
  g_assert_cmpuint (counts.programs.hits, ==, 1);
  g_assert_cmpuint (counts.evaluators.hits, ==, 1);
  g_assert_cmpuint (runs_of (select_size (session, 8, "a..y:0:3"), "u"), ==, 1);

  for (gint64 size = 20; size < 20 + HR_PROGRAM_CACHE_CAPACITY; size++)
    select_size (session, size, "");
  evicted = run_size (session, 8, "a..y:0:3");
  counts = hr_session_get_counts (session);
  g_assert_cmpuint (counts.programs.hits, ==, 1);
  g_assert_cmpuint (counts.programs.count, ==, HR_PROGRAM_CACHE_CAPACITY);
  g_assert_cmpuint (counts.evaluators.count, ==, 2);
  /* Four runs of three programs shared one upload. */
  g_assert_cmpuint (counts.heap.weight_uploads, ==, 1);

  hr_session_clear (session);
  g_assert_cmpuint (hr_session_get_counts (session).programs.count, ==, 0);
  fresh = run_size (session, 8, "a..y:0:3");
  g_assert_cmpuint (hr_session_get_counts (session).programs.misses, ==, 1);
  g_assert_cmpmem (cached->data, cached->size, first->data, first->size);
  g_assert_cmpmem (evicted->data, evicted->size, first->data, first->size);
  g_assert_cmpmem (fresh->data, fresh->size, first->data, first->size);
}

static gboolean
is_cached (HrProgramCache *cache, HrGraph *graph, const char *regions, guint threads,
           HrProgramOptions options)
{
  g_autoptr (HrPlan) plan = hr_test_plan (regions);
  guint64 hits = hr_program_cache_get_counts (cache).hits;

  plan->threads = threads;
  plan->budget = hits; /* which changes no program */
  hr_program_unref (hr_program_cache_compile (cache, graph, plan, &options, NULL));
  return hr_program_cache_get_counts (cache).hits > hits;
}

static void
test_least_recently_used_goes (void)
{
  g_autoptr (HrProgramCache) cache = hr_program_cache_new (4);
  g_autoptr (HrGraph) graph = hr_test_graph (layer);
  const HrProgramOptions usual = { 0 }, plain = { .no_views = TRUE };

  g_assert_false (is_cached (cache, graph, "", 1, usual));
  g_assert_false (is_cached (cache, graph, "", 2, usual));
  g_assert_false (is_cached (cache, graph, "", 1, plain));
  g_assert_false (is_cached (cache, graph, "a..y:0:3", 1, usual));
  g_assert_true (is_cached (cache, graph, "", 1, usual));
  g_assert_false (is_cached (cache, graph, "a..y:0:4", 1, usual));
  g_assert_true (is_cached (cache, graph, "", 1, usual));
  g_assert_false (is_cached (cache, graph, "", 2, usual));
  g_assert_cmpuint (hr_program_cache_get_counts (cache).evictions, ==, 2);
}

static void
test_replacements_follow_the_session (void)
{
  g_autoptr (HrSession) session = session_new (layer, 4);
  g_autoptr (HrArray) own = run_size (session, 8, ""), zero = NULL, restored = NULL, input = NULL;
  HrEvaluator *evaluator;

  select_size (session, 12, "");
  g_assert_true (hr_session_replace (session, NULL, "w", &(HrReplacement){ NULL, 0, 0 }, NULL));
  zero = run_size (session, 8, "");
  g_assert_cmpfloat (*(float *) zero->data, ==, 0);
  g_assert_true (hr_session_replace (session, NULL, "w", NULL, NULL));
  restored = run_size (session, 8, "");
  g_assert_cmpmem (restored->data, restored->size, own->data, own->size);

  g_assert_false (hr_session_replace (session, NULL, "x", &(HrReplacement){ NULL, 6, 5 }, NULL));
  g_assert_true (hr_session_replace (session, NULL, "x", &(HrReplacement){ NULL, 5, 6 }, NULL));
  evaluator = select_size (session, 3, "");
  input = fetch (evaluator, id_of (evaluator, "x"));
  for (guint i = 0; i < 3 * 16; i++)
    g_assert_cmpfloat_with_epsilon (((float *) input->data)[i], 5.5, 0.5001);
}

static void
test_shape_resolves_from_values (void)
{
  g_autoptr (HrSession) session =
      session_new ("x: f32[6]; r = Relu(x); p = NonZero(r); y = Neg(p)", 2);
  g_autoptr (HrArray) input = filled (HR_F32, (HrShape){ 1, { 6 } }, -1), two = NULL, all = NULL;

  ((float *) input->data)[1] = ((float *) input->data)[4] = 1;
  g_assert_true (hr_session_replace (session, NULL, "x", &(HrReplacement){ input }, NULL));
  two = run_size (session, 0, "");
  g_assert_cmpmem (two->data, two->size, ((gint64[]){ -1, -4 }), 16);
  g_assert_true (hr_session_replace (session, NULL, "x", &(HrReplacement){ NULL, 1, 2 }, NULL));
  all = run_size (session, 0, "");
  g_assert_cmpint (all->shape.dims[1], ==, 6);
}

static void
test_branch_not_taken_never_runs (void)
{
  g_autoptr (HrSession) session =
      session_new ("x: f32[4]; c: bool[]; y = If(c, then_branch={ a = Exp(x); return a }, "
                   "else_branch={ b = Sin(x); d = Cos(b); e = Neg(d); return e })",
                   2);

  for (int taken = 0; taken < 2; taken++)
    {
      g_assert_true (
          hr_session_replace (session, NULL, "c", &(HrReplacement){ NULL, taken, taken }, NULL));
      hr_array_unref (run_size (session, 0, ""));
      g_assert_cmpuint (hr_evaluator_get_ops_run (select_size (session, 0, "")), ==, taken ? 1 : 3);
    }
}

static void
test_peak_after_each_pass (void)
{
  g_autoptr (HrGraph) graph =
      hr_test_graph ("x: f32[16, 16]; wide: weight f32[16, 64]; narrow: weight f32[64, 16]; dead = "
                     "Tile(x, [16, 1]); a = MatMul(x, wide); t = Reshape(a, [16, 64]); b = "
                     "Relu(t); y = MatMul(b, narrow); return y");
  g_autoptr (HrPlan) plan = hr_test_plan ("a..y:0:4");
  /* x and the dead tensor; two wide ones; x, y and two chunks, until those share and y takes x's
   * place. */
  const guint64 peaks[HR_N_PASSES] = { 17 * KIB, 8 * KIB,       8 * KIB,      4 * KIB,
                                       4 * KIB,  2 * KIB + 256, 2 * KIB + 256 };
  HrProgramOptions options = { 0 };

  for (HrPass pass = 0; pass < HR_N_PASSES; pass++)
    {
      g_autoptr (HrProgram) program = hr_pass_build (pass, graph, plan, &options, NULL);

      g_assert_cmpuint (hr_program_get_peak_bytes (program), ==, peaks[pass]);
    }
  hr_pass_set_enabled (HR_PASS_IN_PLACE, &options, FALSE);
  {
    g_autoptr (HrProgram) program = hr_pass_build (HR_N_PASSES - 1, graph, plan, &options, NULL);

    g_assert_cmpuint (hr_program_get_peak_bytes (program), ==, 4 * KIB);
  }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/session/cached-evicted-fresh", test_cached_evicted_and_fresh_agree);
  g_test_add_func ("/session/least-recently-used", test_least_recently_used_goes);
  g_test_add_func ("/session/replacements-follow", test_replacements_follow_the_session);
  g_test_add_func ("/session/shape-resolves", test_shape_resolves_from_values);
  g_test_add_func ("/session/branch-not-taken", test_branch_not_taken_never_runs);
  g_test_add_func ("/session/peak-after-each-pass", test_peak_after_each_pass);
  return g_test_run ();
}
