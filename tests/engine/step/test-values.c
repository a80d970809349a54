#include "tests/engine/step/eager-support.h"

/* Each activation is 1 KiB. Nothing needs `dead`, and `u` comes from weights alone. */
static const char two_branches[] =
    "x: f32[16, 16]; z: f32[16, 16]; w: weight f32[16, 16]; v: weight f32[16, 16]; u = Tanh(w); a "
    "= MatMul(x, u); b = Relu(a); c = MatMul(z, v); d = Exp(c); y = Add(b, d); dead = Sin(a); "
    "return y";

/* The tensors whose ops have run since the last call, each as often as it did. */
static char *
list_runs (const HrEvaluator *evaluator, guint64 *before)
{
  static const char *const names[] = { "u", "a", "b", "c", "d", "y", "dead" };
  GString *text = g_string_new (NULL);

  for (gsize i = 0; i < G_N_ELEMENTS (names); i++)
    for (; before[i] < runs_of (evaluator, names[i]); before[i]++)
      g_string_append_printf (text, "%s%s", text->len > 0 ? " " : "", names[i]);
  return g_string_free (text, FALSE);
}

#define assert_ran(evaluator, before, expected)                                                    \
  G_STMT_START                                                                                     \
  {                                                                                                \
    g_autofree char *ran = list_runs (evaluator, before);                                          \
    g_assert_cmpstr (ran, ==, expected);                                                           \
  }                                                                                                \
  G_STMT_END

static HrValueState
state_of (const HrEvaluator *evaluator, const char *name)
{
  return hr_evaluator_get_state (evaluator, id_of (evaluator, name));
}

static void
replace (HrEvaluator *evaluator, const char *name, double value)
{
  g_autoptr (HrArray) array = filled (HR_F32, (HrShape){ 2, { 16, 16 } }, value);

  g_assert_true (hr_evaluator_replace (evaluator, id_of (evaluator, name), array, NULL));
}

static double
first_of (HrEvaluator *evaluator, const char *name)
{
  g_autoptr (HrArray) array = fetch (evaluator, id_of (evaluator, name));

  return *(const float *) array->data;
}

static void
test_only_ancestors_run (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (two_branches, "");
  guint64 runs[7] = { 0 };

  ask (evaluator, "d");
  assert_ran (evaluator, runs, "c d");
  g_assert_cmpuint (hr_heap_get_counts (hr_evaluator_get_heap (evaluator)).weight_uploads, ==, 1);
  ask (evaluator, "y");
  assert_ran (evaluator, runs, "u a b y");
  ask (evaluator, "a");
  assert_ran (evaluator, runs, "");
}

static void
test_dead_branch_runs_only_when_asked_for (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (two_branches, "");
  guint64 runs[7] = { 0 };

  move (evaluator, HR_MOVE_END, 0);
  ask (evaluator, "y");
  assert_ran (evaluator, runs, "u a b c d y");
  g_assert_cmpint (state_of (evaluator, "dead"), ==, HR_VALUE_ABSENT);
  ask (evaluator, "dead");
  assert_ran (evaluator, runs, "a dead");
}

static void
test_requests_share_their_work (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (two_branches, "");
  guint64 runs[7] = { 0 };

  hr_evaluator_set_limit (evaluator, 0);
  hr_evaluator_request (evaluator, id_of (evaluator, "dead"));
  hr_evaluator_request (evaluator, id_of (evaluator, "b"));
  assert_ran (evaluator, runs, "");
  g_assert_true (hr_evaluator_flush (evaluator, NULL, NULL));
  ask (evaluator, "b");
  ask (evaluator, "dead");
  assert_ran (evaluator, runs, "u a b dead");
  g_assert_cmpuint (hr_evaluator_get_kept_bytes (evaluator), ==, 2 * KIB);
}

static void
test_constants_are_computed_once (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (two_branches, "");
  guint64 runs[7] = { 0 };

  hr_evaluator_set_limit (evaluator, 0);
  for (guint i = 0; i < 2; i++)
    {
      hr_evaluator_release (evaluator);
      move (evaluator, HR_MOVE_END, 0);
    }
  assert_ran (evaluator, runs, "u a a b b c c d d y y");
}

static void
test_change_reruns_exactly_its_descendants (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (two_branches, "");
  guint64 runs[7] = { 0 };

  ask (evaluator, "y");
  assert_ran (evaluator, runs, "u a b c d y");

  replace (evaluator, "z", 0);
  g_assert_cmpint (state_of (evaluator, "d"), ==, HR_VALUE_STALE);
  g_assert_cmpint (state_of (evaluator, "b"), ==, HR_VALUE_HELD);
  assert_ran (evaluator, runs, "");
  g_assert_cmpfloat (first_of (evaluator, "y"), ==, (float) (first_of (evaluator, "b") + 1));
  assert_ran (evaluator, runs, "c d y");

  replace (evaluator, "w", 0);
  g_assert_cmpfloat (first_of (evaluator, "y"), ==, 1);
  assert_ran (evaluator, runs, "u a b y");
  /* The test's own inputs were the first replacements. */
  g_assert_cmpuint (hr_evaluator_get_version (evaluator, id_of (evaluator, "u")), ==, 2);
  g_assert_cmpuint (hr_evaluator_get_version (evaluator, id_of (evaluator, "v")), ==, 1);

  g_assert_true (hr_evaluator_replace (evaluator, id_of (evaluator, "w"), NULL, NULL));
  g_assert_cmpfloat (first_of (evaluator, "u"), !=, 0);
}

static void
test_change_while_stepping_keeps_the_cursor (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (two_branches, "");
  guint64 runs[7] = { 0 };

  move (evaluator, HR_MOVE_TO, 3);
  assert_ran (evaluator, runs, "u a b c d");
  replace (evaluator, "x", 0);
  g_assert_cmpuint (move (evaluator, HR_MOVE_STEP, 0)->step, ==, 4);
  assert_ran (evaluator, runs, "a b y");
  g_assert_cmpuint (hr_evaluator_get_cursor (evaluator)->live_bytes, ==, 2 * KIB);
  g_assert_cmpfloat (first_of (evaluator, "y"), ==, first_of (evaluator, "d"));
}

static void
test_dropped_value_is_recomputed (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (two_branches, "");
  guint64 runs[7] = { 0 };
  double before;

  hr_evaluator_set_limit (evaluator, 2 * KIB);
  before = first_of (evaluator, "d");
  ask (evaluator, "b");
  assert_ran (evaluator, runs, "u a b c d");
  g_assert_cmpint (state_of (evaluator, "d"), ==, HR_VALUE_DROPPED);
  g_assert_cmpuint (hr_evaluator_get_kept_bytes (evaluator), ==, 2 * KIB);
  g_assert_cmpfloat (first_of (evaluator, "d"), ==, before);
  assert_ran (evaluator, runs, "c d");
}

static void
check_pin (const char *plan, const char *name, guint64 cost_at_end)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (two_branches, plan),
                          plain = evaluator_new (two_branches, "");
  const HrProgram *program = hr_evaluator_get_program (evaluator);
  guint tensor = id_of (evaluator, name), count;
  g_autofree guint64 *costs = hr_program_dup_pin_costs (program, &tensor, 1);
  const HrStep *steps = hr_program_get_steps (program, &count);
  const guint64 *curve;
  guint64 ops;

  hr_evaluator_set_limit (evaluator, 0);
  hr_evaluator_set_pinned (evaluator, tensor, TRUE);
  move (evaluator, HR_MOVE_END, 0);
  curve = hr_evaluator_get_curve (evaluator, &count);
  for (guint i = 0; i < count; i++)
    g_assert_cmpuint (curve[i], ==, steps[i].live_bytes + costs[i]);
  g_assert_cmpuint (costs[count - 1], ==, cost_at_end);
  ops = hr_evaluator_get_ops_run (evaluator);
  g_assert_cmpfloat_with_epsilon (first_of (evaluator, name), first_of (plain, name), 1e-5);
  g_assert_cmpuint (hr_evaluator_get_ops_run (evaluator), ==, ops);
}

static void
test_pin_keeps_and_costs (void)
{
  check_pin ("", "a", KIB); /* or the Relu would write over it */
  check_pin ("", "x", KIB);
  check_pin ("", "y", 0);
  check_pin ("a..b:0:4", "a", KIB);
  check_pin ("a..b:0:4", "x", KIB);
  check_pin ("c..d:0:4", "c", KIB);
}

static void
test_wrong_replacements (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (two_branches, "");
  g_autoptr (HrArray) small = filled (HR_F32, (HrShape){ 1, { 3 } }, 0);
  g_autoptr (GError) computed = NULL, misshapen = NULL;

  hr_evaluator_replace (evaluator, id_of (evaluator, "a"), small, &computed);
  g_assert_nonnull (strstr (computed->message, "only an input or a weight"));
  hr_evaluator_replace (evaluator, id_of (evaluator, "x"), small, &misshapen);
  g_assert_cmpstr (misshapen->message, ==, "“x” is float32 16×16, but the new value is float32 3.");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/values/only-ancestors-run", test_only_ancestors_run);
  g_test_add_func ("/values/dead-branch", test_dead_branch_runs_only_when_asked_for);
  g_test_add_func ("/values/requests-share-work", test_requests_share_their_work);
  g_test_add_func ("/values/constants-once", test_constants_are_computed_once);
  g_test_add_func ("/values/change-reruns-descendants", test_change_reruns_exactly_its_descendants);
  g_test_add_func ("/values/change-while-stepping", test_change_while_stepping_keeps_the_cursor);
  g_test_add_func ("/values/dropped-is-recomputed", test_dropped_value_is_recomputed);
  g_test_add_func ("/values/pin-keeps-and-costs", test_pin_keeps_and_costs);
  g_test_add_func ("/values/wrong-replacements", test_wrong_replacements);
  return g_test_run ();
}
