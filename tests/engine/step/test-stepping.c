#include "engine/bind/hr-bind.h"
#include "engine/devices/hr-device-private.h"
#include "engine/program/hr-listing.h"
#include "engine/read/hr-read.h"
#include "engine/run/hr-inputs.h"
#include "engine/search/hr-search.h"
#include "engine/step/hr-divergence.h"
#include "tests/engine/step/eager-support.h"
#include "tests/support/hr-test-random.h"

/* Each tensor is 1 KiB. */
static const char residual[] = "x: f32[16, 16]; w: weight f32[16, 16]; a = MatMul(x, w); b = "
                               "Relu(a); c = MatMul(b, w); y = Add(c, x)";
static const char attention[] = "q: f32[8, 4]; k: f32[4, 8]; v: f32[8, 4]; n = Neg(q); s = "
                                "MatMul(n, k); p = Softmax(s); o = MatMul(p, v); y = Tanh(o)";

/* Steps to the end, and gives how far the counted curve is from the predicted one at its worst, as
 * a share of the peak. */
static double
step_through (HrEvaluator *evaluator)
{
  const HrProgram *program = hr_evaluator_get_program (evaluator);
  guint n_steps, n_counted;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);
  const guint64 *curve;
  double worst = 0;

  while (!move (evaluator, HR_MOVE_STEP, 0)->finished)
    continue;
  curve = hr_evaluator_get_curve (evaluator, &n_counted);
  g_assert_cmpuint (n_counted, ==, n_steps);
  for (guint i = 0; i < n_steps; i++)
    {
      g_assert_cmpuint (curve[i], <=, steps[i].live_bytes);
      worst = MAX (worst, (double) (steps[i].live_bytes - curve[i]) /
                              (double) hr_program_get_peak_bytes (program));
    }
  return worst;
}

static void
test_memory_is_taken_and_freed (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (residual, "");
  const guint64 live[] = { 2, 2, 3, 2 }, taken[] = { 1, 0, 1, 0 }, freed[] = { 0, 0, 0, 1 };
  const HrHeap *heap = hr_evaluator_get_heap (evaluator);

  g_assert_cmpuint (move (evaluator, HR_MOVE_START, 0)->live_bytes, ==, KIB);
  for (guint i = 0; i < 4; i++)
    {
      const HrCursor *cursor = move (evaluator, HR_MOVE_STEP, 0);

      g_assert_cmpuint (cursor->step, ==, i);
      g_assert_cmpuint (cursor->live_bytes, ==, live[i] * KIB);
      g_assert_cmpuint (cursor->taken_bytes, ==, taken[i] * KIB);
      g_assert_cmpuint (cursor->freed_bytes, ==, freed[i] * KIB);
      /* The device holds that and the weight, and no more. */
      g_assert_cmpuint (hr_heap_get_counts (heap).bytes, ==, (live[i] + 1) * KIB);
    }
  g_assert_true (move (evaluator, HR_MOVE_STEP, 0)->finished);
  g_assert_cmpuint (hr_heap_get_counts (heap).bytes, ==, 2 * KIB);
  g_assert_cmpuint (hr_evaluator_get_ops_run (evaluator), ==, 4);
}

static void
test_chunks_are_seen (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (attention, "s..o:0:3");
  g_autoptr (HrArray) whole = fetch (evaluator, id_of (evaluator, "p"));
  guint64 runs_before = runs_of (evaluator, "p");

  move (evaluator, HR_MOVE_STEP, 0);
  for (gint64 chunk = 0; chunk < 3; chunk++)
    {
      const HrCursor *cursor = move (evaluator, HR_MOVE_TO, 2);
      g_autoptr (HrArray) part = hr_evaluator_dup_chunk (evaluator, id_of (evaluator, "p"), NULL);

      g_assert_cmpuint (cursor->depth, ==, 1);
      g_assert_cmpint (cursor->loops[0].chunk, ==, chunk);
      g_assert_cmpint (cursor->loops[0].start, ==, 3 * chunk);
      g_assert_cmpint (cursor->loops[0].size, ==, chunk < 2 ? 3 : 2);
      g_assert_cmpint (part->shape.dims[0], ==, cursor->loops[0].size);
      g_assert_cmpfloat_with_epsilon (*(float *) part->data, ((float *) whole->data)[chunk * 3 * 8],
                                      1e-6);
      /* The softmax has written over the scores. */
      g_assert_null (hr_evaluator_dup_chunk (evaluator, id_of (evaluator, "s"), NULL));
    }
  g_assert_cmpuint (runs_of (evaluator, "p") - runs_before, ==, 3);
}

/* The steps are n; s, p, o and a write, three times; y. */
static void
test_moves_in_loops (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (attention, "s..o:0:3");
  const HrProgram *program = hr_evaluator_get_program (evaluator);
  const HrCursor *cursor = move (evaluator, HR_MOVE_OVER, 0);

  g_assert_cmpuint (cursor->step, ==, 0);
  g_assert_cmpuint (move (evaluator, HR_MOVE_OVER, 0)->step, ==, 4);
  g_assert_cmpint (cursor->loops[0].chunk, ==, 2);
  g_assert_cmpuint (move (evaluator, HR_MOVE_OVER, 0)->step, ==, 5);

  g_assert_cmpuint (move (evaluator, HR_MOVE_TO, 1)->step, ==, 1);
  g_assert_cmpint (cursor->loops[0].chunk, ==, 0);
  g_assert_cmpuint (move (evaluator, HR_MOVE_CHUNK, 0)->step, ==, 4);
  g_assert_cmpint (cursor->loops[0].chunk, ==, 0);
  g_assert_cmpint (move (evaluator, HR_MOVE_CHUNK, 0)->loops[0].chunk, ==, 1);
  g_assert_cmpint (move (evaluator, HR_MOVE_OUT, 0)->loops[0].chunk, ==, 2);
  g_assert_cmpuint (cursor->step, ==, 4);

  g_assert_true (move (evaluator, HR_MOVE_END, 0)->finished);
  g_assert_cmpuint (move (evaluator, HR_MOVE_PEAK, 0)->live_bytes, ==,
                    hr_program_get_peak_bytes (program));
}

static HrGraph *
open_twin (const char *name, GHashTable **inputs)
{
  g_autofree char *relative = g_build_filename ("models", "tiny", name, NULL);
  g_autofree char *folder = hr_test_shared_path (relative);
  g_autofree char *path = folder != NULL ? g_build_filename (folder, "model.onnx", NULL) : NULL;
  g_autofree char *data =
      folder != NULL ? g_build_filename (folder, "test_data_set_0", NULL) : NULL;
  g_autoptr (GError) error = NULL;
  g_autoptr (HrModel) model = NULL;

  if (folder == NULL)
    return NULL;
  model = hr_model_read (path, &error);
  g_assert_no_error (error);
  *inputs = hr_inputs_read (model, NULL, data, FALSE, &error);
  g_assert_no_error (error);
  return hr_bind (model, NULL, *inputs, NULL);
}

static const char *
module_at (const HrEvaluator *evaluator, guint step)
{
  guint count;

  return hr_graph_get_node (
             graph_of (evaluator),
             hr_program_get_steps (hr_evaluator_get_program (evaluator), &count)[step].node)
      ->module;
}

static void
test_step_over_module (void)
{
  g_autoptr (GHashTable) inputs = NULL;
  g_autoptr (HrGraph) graph = open_twin ("gpt2", &inputs);
  g_autoptr (HrProgram) program =
      graph != NULL
          ? hr_program_new (graph, NULL, &(HrProgramOptions){ .no_reordering = TRUE }, NULL)
          : NULL;
  g_autoptr (HrEvaluator) evaluator = program != NULL ? evaluator_for (program) : NULL;
  guint first = 0, last;

  if (graph == NULL)
    return;
  while (strstr (module_at (evaluator, first), "h.1") == NULL)
    first++;
  move (evaluator, HR_MOVE_TO, first - 1);
  last = move (evaluator, HR_MOVE_OVER, 0)->step;
  g_assert_cmpuint (last, >, first + 20);
  g_assert_nonnull (strstr (module_at (evaluator, last), "h.1"));
  g_assert_null (strstr (module_at (evaluator, last + 1), "h.1"));
}

static void
check_twin (HrGraph *graph, const HrPlan *plan, const GPtrArray *inputs)
{
  g_autoptr (HrProgram) program = hr_program_new (graph, plan, NULL, NULL);
  g_autoptr (HrEvaluator) evaluator = evaluator_for (program);
  guint64 ops;

  give_inputs (evaluator, inputs);
  g_assert_cmpfloat (step_through (evaluator), <=, 0.02);
  g_assert_cmpfloat ((double) hr_evaluator_get_cursor (evaluator)->peak_bytes, >=,
                     0.98 * (double) hr_program_get_peak_bytes (program));
  ops = hr_evaluator_get_ops_run (evaluator);
  g_assert_true (agrees_with_executor (evaluator, inputs));
  g_assert_cmpuint (hr_evaluator_get_ops_run (evaluator), ==, ops);
}

static void
test_tiny_twins (void)
{
  g_autofree char *folder = hr_test_shared_path ("models/tiny");
  g_autoptr (GDir) twins = folder != NULL ? g_dir_open (folder, 0, NULL) : NULL;
  guint n_planned = 0;

  for (const char *name; twins != NULL && (name = g_dir_read_name (twins)) != NULL;)
    {
      g_autoptr (GHashTable) given = NULL;
      g_autoptr (HrGraph) graph = open_twin (name, &given);
      g_autoptr (GPtrArray) inputs = hr_test_list_inputs (graph, given);
      g_autoptr (HrPlan) none = hr_test_plan ("");
      g_autoptr (HrSearchResult) found =
          hr_search (graph, none, &(HrSearchOptions){ HR_GOAL_MINIMUM }, NULL, NULL);

      g_test_message ("%s", name);
      check_twin (graph, none, inputs);
      check_twin (graph, found->best.plan, inputs);
      n_planned += found->best.plan->regions->len > 0;
    }
  if (twins != NULL)
    g_assert_cmpuint (n_planned, >=, 5);
}

/* Asks for tensors, pins them and replaces inputs between steps; none of it may change a result. */
static void
meddle (HrEvaluator *evaluator, HrEvaluator *plain, GRand *rand)
{
  const HrGraph *graph = graph_of (evaluator);
  g_autoptr (GPtrArray) inputs = hr_test_inputs (graph, 1);
  guint n_inputs;
  const guint *input_ids = hr_graph_get_inputs (graph, &n_inputs);

  hr_evaluator_set_limit (evaluator, g_rand_int_range (rand, 0, 2) * KIB);
  move (evaluator, HR_MOVE_START, 0);
  for (guint turn = 0; turn < 12 && !move (evaluator, HR_MOVE_STEP, 0)->finished; turn++)
    {
      guint tensor = (guint) g_rand_int_range (rand, 0, (int) hr_graph_get_n_tensors (graph));
      guint input = (guint) g_rand_int_range (rand, 0, (int) n_inputs);
      g_autoptr (GPtrArray) expected =
          g_ptr_array_new_with_free_func ((GDestroyNotify) hr_array_unref);
      g_autoptr (GPtrArray) actual =
          g_ptr_array_new_with_free_func ((GDestroyNotify) hr_array_unref);
      g_autoptr (GPtrArray) fresh = hr_test_inputs (graph, 1);

      if (g_rand_int_range (rand, 0, 5) == 0)
        hr_evaluator_set_pinned (evaluator, tensor, TRUE);
      if (g_rand_int_range (rand, 0, 5) == 0)
        g_assert_true (
            hr_evaluator_replace (evaluator, input_ids[input], fresh->pdata[input], NULL));
      g_ptr_array_add (expected, fetch (plain, tensor));
      g_ptr_array_add (actual, fetch (evaluator, tensor));
      g_assert_true (hr_test_outputs_agree (expected, actual));
    }
  move (evaluator, HR_MOVE_END, 0);
  g_assert_true (agrees_with_executor (evaluator, inputs));
}

static HrPlan *
draw_plan (const HrGraph *graph, const GArray *regions, GRand *rand)
{
  HrPlan *plan = hr_test_plan ("");

  for (int i = g_rand_int_range (rand, 1, 3); i > 0; i--)
    {
      HrRegion region =
          g_array_index (regions, HrRegion, g_rand_int_range (rand, 0, (int) regions->len));
      int extent = (int) hr_test_get_extent (graph, &region);

      region.size = g_rand_int_range (rand, MAX (extent / 4, 1), extent);
      region.lanes = (guint) g_rand_int_range (rand, 1, 3);
      hr_plan_add_region (plan, &region);
    }
  if (g_rand_boolean (rand))
    hr_plan_set_rebuilt (
        plan,
        g_array_index (regions, HrRegion, g_rand_int_range (rand, 0, (int) regions->len)).from,
        TRUE);
  return plan;
}

static void
test_random_plans (void)
{
  guint n_run = 0, n_exact = 0, n_nested = 0;

  for (guint32 seed = 1; seed <= 40; seed++)
    {
      g_autofree char *text = hr_test_random_graph (seed, 7, 1);
      g_autoptr (HrGraph) graph = hr_test_graph (text);
      g_autoptr (GArray) regions = hr_test_list_regions (graph);
      g_autoptr (GPtrArray) inputs = hr_test_inputs (graph, 1);
      g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
      g_autoptr (HrProgram) baseline = hr_program_new (graph, NULL, NULL, NULL);
      g_autoptr (HrEvaluator) plain = evaluator_for (baseline);

      for (guint turn = 0; turn < 25 && regions->len > 0; turn++)
        {
          g_autoptr (HrPlan) plan = draw_plan (graph, regions, rand);
          g_autoptr (HrProgram) program = hr_program_new (graph, plan, NULL, NULL);
          g_autoptr (HrEvaluator) evaluator = program != NULL ? evaluator_for (program) : NULL;
          guint n_loops;
          const HrProgramLoop *loops;

          if (program == NULL)
            continue;
          loops = hr_program_get_loops (program, &n_loops);
          n_nested += n_loops > 1 && loops[1].parent != HR_NONE;
          n_exact += step_through (evaluator) == 0;
          n_run++;
          g_assert_true (agrees_with_executor (evaluator, inputs));
          meddle (evaluator, plain, rand);
        }
    }
  g_test_message ("%u plans, %u nested; %u counted exactly as predicted", n_run, n_nested, n_exact);
  g_assert_cmpuint (n_run, >, 200);
  g_assert_cmpuint (n_nested, >, 5);
  /* The prediction gives every lane the largest chunk, which a short last one is not. */
  g_assert_cmpuint (n_exact, >, n_run / 2);
}

static void
test_copy_is_a_step_with_its_reason (void)
{
  g_autoptr (HrProgram) program = hr_test_program (
      "x: f32[4, 6]; t = Transpose(x); r = Reshape(t, [24]); u = Reshape(x, [24]); y = Add(r, u)",
      "");
  const HrGraph *graph = hr_program_get_graph (program);
  guint count, copy = hr_program_find_step (program, hr_graph_find_tensor (graph, "r")->producer);
  const HrStep *steps = hr_program_get_steps (program, &count);
  g_autofree char *title = hr_program_dup_step_title (program, copy);

  for (guint i = 0; i < count; i++)
    g_assert_cmpint (steps[i].copy_reason, ==, i == copy ? HR_COPY_LAYOUT : HR_COPY_NONE);
  g_assert_cmpstr (title, ==, "Copy for Reshape");
  g_assert_nonnull (strstr (hr_step_explain (&steps[copy]), "strided view"));
}

static void
test_error_names_node_and_shapes (void)
{
  g_autoptr (HrEvaluator) evaluator = evaluator_new (
      "i: i64[3]; table: weight f32[5, 2]; j = Abs(i); g = Gather(table, j); y = Relu(g)", "");
  g_autoptr (HrArray) beyond = filled (HR_I64, (HrShape){ 1, { 3 } }, 9),
                      within = filled (HR_I64, (HrShape){ 1, { 3 } }, 4);
  g_autoptr (GError) error = NULL;

  hr_evaluator_replace (evaluator, id_of (evaluator, "i"), beyond, NULL);
  g_assert_false (hr_evaluator_move (evaluator, HR_MOVE_END, 0, NULL, &error));
  g_assert_cmpuint (hr_evaluator_get_failed_node (evaluator), ==,
                    hr_graph_find_tensor (graph_of (evaluator), "g")->producer);
  g_assert_nonnull (strstr (error->message, "“table” (float32 5×2), “j” (int64 3)"));
  g_assert_nonnull (strstr (error->message, "“g” (float32 3×2)"));
  g_assert_cmpuint (hr_evaluator_get_cursor (evaluator)->step, ==, 0);

  hr_evaluator_replace (evaluator, id_of (evaluator, "i"), within, NULL);
  g_assert_true (move (evaluator, HR_MOVE_END, 0)->finished);
}

/* The CPU as a device with a queue: its calls are counted, and a failure shows only in a wait. */
static struct
{
  HrDeviceFuncs funcs;
  const HrDeviceFuncs *real;
  guint waits, writes;
  GError *fault;
  int spoilt_kind; /* the HrKernelKind that gives wrong results, or -1 */
} spy;

static gboolean
spy_launch (HrDevice *device, const HrKernel *kernel, GError **error)
{
  if (spy.real->launch (device, kernel, spy.fault == NULL ? &spy.fault : NULL) &&
      spy.real->finish (device, NULL) && (int) kernel->kind == spy.spoilt_kind &&
      kernel->out[0].origin[0] > 0)
    *(float *) hr_view_get_data (&kernel->out[0]) += 1;
  return TRUE;
}

static gboolean
spy_finish (HrDevice *device, GError **error)
{
  spy.waits++;
  if (spy.fault == NULL)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&spy.fault));
  return FALSE;
}

static gboolean
spy_write (HrDevice *device, gpointer memory, guint64 offset, gconstpointer data, guint64 bytes,
           GError **error)
{
  spy.writes++;
  return spy.real->write (device, memory, offset, data, bytes, error);
}

static HrEvaluator *
spied_evaluator_new (const char *graph, const char *plan, int spoilt_kind)
{
  HrEvaluator *evaluator = evaluator_new (graph, plan);
  HrDevice *device = hr_heap_get_device (hr_evaluator_get_heap (evaluator));

  spy.real = device->funcs;
  spy.funcs = *device->funcs;
  spy.funcs.launch = spy_launch;
  spy.funcs.finish = spy_finish;
  spy.funcs.write = spy_write;
  spy.spoilt_kind = spoilt_kind;
  device->funcs = &spy.funcs;
  return evaluator;
}

static void
test_steps_never_wait_or_upload (void)
{
  g_autoptr (HrEvaluator) evaluator = spied_evaluator_new (residual, "a..c:0:4", -1);

  spy.writes = 0;
  move (evaluator, HR_MOVE_START, 0);
  g_assert_cmpuint (spy.writes, ==, 2);
  spy.waits = spy.writes = 0;
  while (!move (evaluator, HR_MOVE_STEP, 0)->finished)
    continue;
  g_assert_cmpuint (spy.waits + spy.writes, ==, 0);
  ask (evaluator, "y");
  g_assert_cmpuint (spy.waits, >, 0);
}

static void
test_late_error_finds_its_node (void)
{
  g_autoptr (HrEvaluator) evaluator =
      spied_evaluator_new ("i: i64[3]; table: weight f32[5, 2]; j = Add(i, 7); g = Gather(table, "
                           "j); r = Relu(g); y = Exp(r)",
                           "", -1);
  g_autoptr (GError) error = NULL;

  move (evaluator, HR_MOVE_END, 0);
  g_assert_false (hr_evaluator_wait (evaluator, NULL, &error));
  g_assert_cmpuint (hr_evaluator_get_failed_node (evaluator), ==,
                    hr_graph_find_tensor (graph_of (evaluator), "g")->producer);
}

static HrDivergence
diverge (HrEvaluator *subject, HrEvaluator *reference, gboolean exact)
{
  g_autoptr (GError) error = NULL;
  HrDivergence result;

  hr_find_divergence (subject, reference, exact, &result, NULL, &error);
  g_assert_no_error (error);
  return result;
}

static void
test_runs_that_agree (void)
{
  g_autoptr (HrEvaluator) planned = evaluator_new (attention, "s..o:0:3"),
                          plain = evaluator_new (attention, "");
  HrDivergence result = diverge (planned, plain, FALSE);

  g_assert_cmpuint (result.tensor, ==, HR_NONE);
  g_assert_cmpuint (result.n_compared, ==, 3); /* n, o and y */
}

static void
test_first_tensor_that_differs (void)
{
  g_autoptr (HrEvaluator) one = evaluator_new (attention, ""),
                          other = evaluator_new (attention, "");
  g_autoptr (HrArray) values = filled (HR_F32, (HrShape){ 2, { 8, 4 } }, 0.5);

  hr_evaluator_replace (other, id_of (other, "v"), values, NULL);
  g_assert_cmpuint (diverge (one, other, FALSE).tensor, ==, id_of (one, "o"));
  g_assert_cmpuint (hr_evaluator_get_cursor (one)->step, ==, 3);
}

/* The spoilt softmax is wrong from the second chunk on. */
static void
test_first_chunk_that_differs (void)
{
  g_autoptr (HrEvaluator) planned = spied_evaluator_new (attention, "s..o:0:3", HR_KERNEL_SOFTMAX),
                          plain = evaluator_new (attention, "");
  HrDivergence result = diverge (planned, plain, FALSE);

  g_assert_cmpuint (result.tensor, ==, id_of (planned, "p"));
  g_assert_cmpfloat_with_epsilon (result.comparison.max_abs_error, 1, 1e-5);
  g_assert_cmpuint (hr_evaluator_get_cursor (planned)->step, ==, 2);
  g_assert_cmpint (hr_evaluator_get_cursor (planned)->loops[0].chunk, ==, 1);
}

static void
test_split_sum_differs_only_by_rounding (void)
{
  static const char graph[] =
      "x: f32[16, 256]; w: weight f32[256, 16]; a = Relu(x); y = MatMul(a, w)";
  g_autoptr (HrEvaluator) planned = evaluator_new (graph, "a..y:sum1:7"),
                          plain = evaluator_new (graph, "");

  g_assert_cmpuint (diverge (planned, plain, FALSE).tensor, ==, HR_NONE);
  g_assert_cmpuint (diverge (planned, plain, TRUE).tensor, ==, id_of (planned, "y"));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/stepping/memory-is-taken-and-freed", test_memory_is_taken_and_freed);
  g_test_add_func ("/stepping/chunks-are-seen", test_chunks_are_seen);
  g_test_add_func ("/stepping/moves-in-loops", test_moves_in_loops);
  g_test_add_func ("/stepping/over-module", test_step_over_module);
  g_test_add_func ("/stepping/random-plans", test_random_plans);
  g_test_add_func ("/stepping/copy-is-a-step", test_copy_is_a_step_with_its_reason);
  g_test_add_func ("/stepping/error-names-node-and-shapes", test_error_names_node_and_shapes);
  g_test_add_func ("/stepping/never-wait-or-upload", test_steps_never_wait_or_upload);
  g_test_add_func ("/stepping/late-error-finds-its-node", test_late_error_finds_its_node);
  g_test_add_func ("/stepping/compare/agree", test_runs_that_agree);
  g_test_add_func ("/stepping/compare/first-tensor", test_first_tensor_that_differs);
  g_test_add_func ("/stepping/compare/first-chunk", test_first_chunk_that_differs);
  g_test_add_func ("/stepping/compare/split-sum", test_split_sum_differs_only_by_rounding);
  g_test_add_func ("/stepping/tiny-twins", test_tiny_twins);
  return g_test_run ();
}
