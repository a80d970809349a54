/* A plan never changes a model's results: every split that the engine calls legal is run, with
 * freed arena space poisoned, beside a program with no views, no in-place writes and no reordering.
 * HEADROOM_PROPERTY_GRAPHS asks for more random graphs. */
#include "engine/base/hr-error.h"
#include "engine/rules/hr-op.h"
#include "tests/support/hr-test-graph.h"
#include "tests/support/hr-test-random.h"
#include "tests/support/hr-test-run.h"

/* How often each kind of split was tried, so that the test cannot pass by trying none. */
typedef struct
{
  guint legal, refused, nested, summed, overwriting, rebuilt, cut, lanes, carried, carried_over;
} Tally;

typedef struct
{
  const char *text;
  HrGraph *graph;
  GPtrArray *inputs, *expected;
  Tally *tally;
} Subject;

static void
count (Tally *tally, const HrProgram *program, const HrPlan *plan)
{
  guint n_loops, n_steps;
  const HrProgramLoop *loops = hr_program_get_loops (program, &n_loops);
  const HrStep *steps = hr_program_get_steps (program, &n_steps);

  tally->legal += n_loops > 0;
  for (guint i = 0; i < n_loops; i++)
    {
      tally->nested += loops[i].parent != HR_NONE;
      tally->summed += hr_plan_get_region (plan, loops[i].region)->accumulate;
      tally->overwriting += loops[i].overwrites;
      tally->carried_over += loops[i].overwrites && loops[i].carries;
      tally->lanes += loops[i].lanes > 1;
    }
  for (guint i = 0; i < n_steps; i++)
    {
      tally->rebuilt += steps[i].rebuilt && steps[i].loop != HR_NONE;
      tally->carried += steps[i].copy_reason == HR_COPY_CARRY;
      tally->cut += steps[i].kind == HR_STEP_CUT && steps[i].copy_reason != HR_COPY_CARRY;
    }
}

static void
report (const Subject *self, const HrPlan *plan)
{
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; i < plan->regions->len; i++)
    {
      const HrRegion *region = hr_plan_get_region (plan, i);

      g_string_append_printf (text, "%s..%s:%s%d:%d:x%u%s; ", region->from, region->to,
                              region->accumulate ? "sum" : "", region->axis, (int) region->size,
                              region->lanes, region->carries ? ":carry" : "");
    }
  for (guint i = 0; i < plan->rebuilt->len; i++)
    g_string_append_printf (text, "rebuild %s; ", (char *) plan->rebuilt->pdata[i]);
  g_test_fail_printf ("The plan “%s” changes the results of: %s", text->str, self->text);
}

/* FALSE if the plan is refused. */
static gboolean
check (const Subject *self, const HrPlan *plan)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (HrProgram) program = hr_program_new (self->graph, plan, NULL, &error);
  g_autoptr (GPtrArray) actual = NULL;

  if (program == NULL)
    {
      g_assert_error (error, HR_ERROR, HR_ERROR_ILLEGAL_REGION);
      self->tally->refused++;
      return FALSE;
    }
  count (self->tally, program, plan);
  actual = hr_test_run (program, self->inputs);
  if (!hr_test_outputs_agree (self->expected, actual) && !g_test_failed ())
    report (self, plan);
  return TRUE;
}

static void
add_region (const Subject *self, HrPlan *plan, HrRegion region, GRand *rand)
{
  gint64 extent = hr_test_get_extent (self->graph, &region);

  region.size = g_rand_int_range (rand, (int) MAX (extent / 8, 1), (int) extent);
  region.lanes = g_rand_int_range (rand, 0, 4) == 0 ? 2 : 1;
  region.carries = !region.accumulate && g_rand_boolean (rand);
  hr_plan_add_region (plan, &region);
}

/* Up to three legal regions at once, which may nest or follow one another, and some rebuilt
 * tensors. */
static void
check_mixture (const Subject *self, const GArray *legal, GRand *rand)
{
  g_autoptr (HrPlan) plan = hr_test_plan ("");

  for (int i = g_rand_int_range (rand, 1, 4); i > 0; i--)
    add_region (self, plan,
                g_array_index (legal, HrRegion, g_rand_int_range (rand, 0, (int) legal->len)),
                rand);
  for (int i = g_rand_int_range (rand, -1, 4); i > 0; i--)
    hr_plan_set_rebuilt (
        plan, g_array_index (legal, HrRegion, g_rand_int_range (rand, 0, (int) legal->len)).from,
        TRUE);
  check (self, plan);
}

static void
check_graph (const char *text, guint32 seed, guint n_mixtures, Tally *tally)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  g_autoptr (HrGraph) graph = hr_test_graph (text);
  g_autoptr (HrPlan) none = hr_test_plan ("");
  g_autoptr (HrProgram) plain = hr_program_new (
      graph, none,
      &(HrProgramOptions){ .no_views = TRUE, .no_in_place = TRUE, .no_reordering = TRUE }, NULL);
  g_autoptr (GPtrArray) inputs = hr_test_inputs (graph, seed);
  g_autoptr (GPtrArray) expected = hr_test_run (plain, inputs);
  g_autoptr (GArray) regions = hr_test_list_regions (graph);
  g_autoptr (GArray) legal = g_array_new (FALSE, FALSE, sizeof (HrRegion));
  Subject self = { text, graph, inputs, expected, tally };
  /* A composite op can have very many pairs of ends. */
  guint stride = 1 + regions->len / 600;

  g_assert_true (check (&self, none));
  for (guint i = 0; i < regions->len; i += stride)
    {
      g_autoptr (HrPlan) plan = hr_test_plan ("");

      add_region (&self, plan, g_array_index (regions, HrRegion, i), rand);
      if (check (&self, plan))
        g_array_append_val (legal, g_array_index (regions, HrRegion, i));
    }
  for (guint i = 0; legal->len > 0 && i < n_mixtures; i++)
    check_mixture (&self, legal, rand);
}

static void
test_random_graphs (void)
{
  const char *wanted = g_getenv ("HEADROOM_PROPERTY_GRAPHS");
  guint n_graphs = wanted != NULL ? (guint) g_ascii_strtoull (wanted, NULL, 10) : 60;
  Tally tally = { 0 };

  for (guint seed = 1; seed <= n_graphs && !g_test_failed (); seed++)
    {
      g_autofree char *text = hr_test_random_graph (seed, 7, 1);

      check_graph (text, seed, 60, &tally);
    }
  g_test_message ("%u plans ran and %u were refused: %u nested, %u summed, %u overwriting, %u "
                  "rebuilt, %u cut, %u with lanes, %u carried, %u carrying over an input",
                  tally.legal, tally.refused, tally.nested, tally.summed, tally.overwriting,
                  tally.rebuilt, tally.cut, tally.lanes, tally.carried, tally.carried_over);
  if (g_test_failed ())
    return;
  g_assert_cmpuint (MIN (tally.legal, tally.refused), >, 1000);
  g_assert_cmpuint (MIN (MIN (tally.nested, tally.summed), MIN (tally.overwriting, tally.lanes)), >,
                    100);
  g_assert_cmpuint (MIN (MIN (tally.rebuilt, tally.cut), tally.carried), >, 10);
}

/* Chains of windows, with skips that lag behind them. */
static void
test_stacks (void)
{
  static const char *const stacks[] = {
    "x: f32[1,2,23]; w: weight f32[2,2,3]; a = Conv(x, w, pads=[1,1]); b = Relu(a); "
    "c = Conv(b, w, pads=[2,2], dilations=[2]); d = Add(c, x); e = Conv(d, w, pads=[2,0]); "
    "y = Add(e, b)",
    "x: f32[1,2,17,5]; w: weight f32[2,2,3,3]; v: weight f32[2,4,3,3]; a = Tanh(x); "
    "b = Conv(a, w, pads=[1,1,1,1]); c = Concat(a, b, axis=1); d = Conv(c, v, pads=[1,1,1,1]); "
    "e = MaxPool(d, kernel_shape=[2,2], strides=[2,2]); f = Conv(e, w, pads=[1,1,1,1]); "
    "y = ConvTranspose(f, w, strides=[2,2])",
    "x: f32[1,1,9,4,6]; w: weight f32[1,1,3,3,3]; a = Conv(x, w, pads=[1,1,1,1,1,1]); "
    "b = Pad(a, [0,0,2,1,1,0,0,0,1,1], mode='reflect'); c = Conv(b, w); "
    "d = Concat(c, a, axis=2); e = Slice(d, [5], [14], [2]); y = Conv(e, w, pads=[1,1,1,1,1,1])",
  };
  Tally tally = { 0 };

  for (guint i = 0; i < G_N_ELEMENTS (stacks); i++)
    for (guint32 seed = 1; seed <= 4; seed++)
      check_graph (stacks[i], seed, 60, &tally);
  g_assert_cmpuint (tally.carried, >, 200);
  g_assert_cmpuint (tally.carried_over, >, 20);
}

static void
test_op_examples (gconstpointer data)
{
  const HrOpDef *def = data;
  Tally tally = { 0 };

  /* Chunk sizes are random, so each example gets a few turns. */
  for (guint i = 0; def->examples[i] != NULL; i++)
    for (guint32 seed = 1; seed <= (def->expand != NULL ? 1 : 3); seed++)
      check_graph (def->examples[i], seed, 4, &tally);
  g_assert_cmpuint (tally.legal, >, 0);
}

int
main (int argc, char **argv)
{
  guint n_ops;
  const HrOpDef *const *ops = hr_op_list (&n_ops);

  g_test_init (&argc, &argv, NULL);
  g_test_set_nonfatal_assertions ();
  g_test_add_func ("/property/random-graphs", test_random_graphs);
  g_test_add_func ("/property/stacks", test_stacks);
  for (guint i = 0; i < n_ops; i++)
    {
      g_autofree char *path = g_strdup_printf (
          "/property/ops/%s%s", ops[i]->domain != NULL ? ops[i]->domain : "", ops[i]->name);

      if (ops[i]->examples != NULL)
        g_test_add_data_func (path, ops[i], test_op_examples);
    }
  return g_test_run ();
}
