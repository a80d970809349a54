#include "engine/base/hr-error.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/search/hr-devices.h"
#include "engine/shard/hr-exchange.h"
#include "tests/support/hr-test-graph.h"
#include "tests/support/hr-test-mesh.h"
#include "tests/support/hr-test-random.h"
#include "tests/support/hr-test-run.h"
#include "tests/support/hr-test-transformer.h"

/* x, o and y are 256 bytes; h, r and each matrix 1,024. */
#define FEED_FORWARD                                                                               \
  "x: f32[8, 8]; up: weight f32[8, 32]; down: weight f32[32, 8]; b: weight f32[8]; h = MatMul(x, " \
  "up); r = Relu(h); o = Gemm(r, down, b); y = Add(o, x)"

typedef struct
{
  HrGraph *graph;
  HrPlan *plan;
  HrSharding *sharding;
  GError *error;
} Case;

static void
case_clear (Case *self)
{
  g_clear_pointer (&self->sharding, hr_sharding_unref);
  g_clear_error (&self->error);
  hr_plan_free (self->plan);
  hr_graph_unref (self->graph);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Case, case_clear)

static void
resolve (Case *self)
{
  g_clear_pointer (&self->sharding, hr_sharding_unref);
  g_clear_error (&self->error);
  self->sharding = hr_sharding_new (self->graph, &self->plan->sharding, &self->error);
}

static Case
case_new (const char *graph, const char *mesh, const char *pins)
{
  Case self = { hr_test_graph (graph), hr_test_plan ("") };

  self.plan->threads = 1;
  hr_test_shard (self.plan, mesh, pins);
  resolve (&self);
  return self;
}

/* FALSE if the results differ. */
static gboolean
is_exact (const Case *self)
{
  g_autoptr (HrProgram) baseline = hr_program_new (self->graph, NULL, NULL, NULL);
  g_autoptr (GPtrArray) inputs = hr_test_inputs (self->graph, 1);
  g_autoptr (GPtrArray) expected = hr_test_run (baseline, inputs);
  g_autoptr (GPtrArray) actual = hr_test_run_on_mesh (self->sharding, self->plan, inputs);

  return actual == NULL ? self->plan->regions->len > 0 : hr_test_outputs_agree (expected, actual);
}

/* @expected lists a device's exchanges, with the bytes that it sends. */
static void
assert_exchanges (const Case *self, guint device, const char *expected)
{
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (GString) text = g_string_new (NULL);

  g_assert_no_error (self->error);
  graph = hr_sharding_dup_device_graph (self->sharding, device);
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      const HrExchange *exchange = hr_node_get_exchange (node);

      if (exchange != NULL && exchange->kind != HR_EXCHANGE_SLICE)
        g_string_append_printf (
            text, "%s%s %s %u", text->len > 0 ? ", " : "", node->op_type,
            hr_graph_get_tensor (graph, hr_graph_get_share (graph)->whole_tensors[node->outputs[0]])
                ->name,
            (guint) hr_exchange_get_sent_bytes (exchange));
    }
  g_assert_cmpstr (text->str, ==, expected);
  g_assert_true (is_exact (self));
}

static const HrPlacing *
get_placing (const Case *self, const char *tensor)
{
  return hr_sharding_get_tensor (self->sharding, hr_graph_find_tensor (self->graph, tensor)->id);
}

static void
assert_refused (const char *mesh, const char *pins, const char *words)
{
  g_auto (Case) c = case_new (FEED_FORWARD, mesh, pins);

  g_assert_error (c.error, HR_ERROR, HR_ERROR_INVALID);
  if (strstr (c.error->message, words) == NULL)
    g_test_fail_printf ("“%s” lacks “%s”", c.error->message, words);
}

static void
test_split_batch_needs_no_exchange (void)
{
  g_auto (Case) c = case_new (FEED_FORWARD, "3", "x=0:5+1+2,-1");

  assert_exchanges (&c, 0, "");
  g_assert_cmpint (get_placing (&c, "x")->pinned, ==, HR_PINNED_MAPPING | HR_PINNED_SIZES);
  g_assert_cmpint (get_placing (&c, "y")->pinned, ==, 0);
  g_assert_cmpint (hr_spread_get_box (&get_placing (&c, "y")->spread,
                                      &hr_graph_find_tensor (c.graph, "y")->shape, 2)
                       .start[0],
                   ==, 6);
}

static void
test_inference_runs_both_ways (void)
{
  g_auto (Case) c = case_new (FEED_FORWARD, "2", "r=-1,0");

  g_assert_cmpint ((int) get_placing (&c, "up")->spread.axes[0], ==, 1);
  g_assert_cmpint ((int) get_placing (&c, "down")->spread.axes[0], ==, 0);
  assert_exchanges (&c, 1, "AllReduce o 256");

  c.plan->sharding.only_pinned = TRUE;
  resolve (&c);
  g_assert_cmpint ((int) get_placing (&c, "up")->spread.axes[0], ==, -1);
  g_assert_true (is_exact (&c));
}

static void
test_disagreements_become_exchanges (void)
{
  g_auto (Case) scattered = case_new (FEED_FORWARD, "2", "up=-1,0; o=0,-1; x=-1,-1");
  g_auto (Case) gathered = case_new (FEED_FORWARD, "4", "x=0,-1; y=-1,-1");
  g_auto (Case) turned = case_new (FEED_FORWARD, "2", "x=0,-1; h=0,-1; h->r=-1,0");
  g_auto (Case) weights = case_new (FEED_FORWARD, "2", "x=0,-1; x->h=0,-1; up=0,-1");

  assert_exchanges (&scattered, 0, "ReduceScatter o 128");
  assert_exchanges (&gathered, 0, "AllGather y 192");
  assert_exchanges (&turned, 0, "AllToAll h 256, ReduceScatter o 128");
  assert_exchanges (&weights, 0, "AllGather up 512");
  g_assert_cmpint ((int) get_placing (&gathered, "y")->spread.axes[0], ==, -1);
}

static void
test_stages_send_and_hold_their_own_weights (void)
{
  g_auto (Case) c = case_new (FEED_FORWARD, "1", "r->r=@0; r=@1");
  g_autoptr (HrGraph) graph = hr_sharding_dup_device_graph (c.sharding, 0);
  g_autoptr (GPtrArray) programs = hr_devices_build_programs (graph, c.plan, NULL, NULL);

  assert_exchanges (&c, 0, "Send r 1024");
  assert_exchanges (&c, 1, "Receive r 0");
  g_assert_cmpuint (hr_program_get_weight_bytes (programs->pdata[0]), ==, 1024);
  g_assert_cmpuint (hr_program_get_weight_bytes (programs->pdata[1]), ==, 1024 + 32);
}

static void
test_narrow_place_does_not_unbalance_the_stages (void)
{
  g_auto (Case) c = case_new (
      "x: f32[4096, 8]; u: weight f32[8, 8]; v: weight f32[8, 8]; w: weight f32[8, 8]; b: weight "
      "f32[1]; "
      "h = MatMul(x, u); k = MatMul(h, v); o = MatMul(k, w); m = ReduceMean(o); y = Add(m, b)",
      "1", "");
  HrParallel kinds[HR_MAX_RANK] = { HR_PARALLEL_STAGES };
  HrShape mesh = { 1, { 3 } };

  g_assert_true (hr_shard_plan_set_parallel (&c.plan->sharding, c.graph, &mesh, kinds, NULL));
  resolve (&c);
  assert_exchanges (&c, 1, "Receive h 0, Send k 131072");
  g_assert_true (hr_shard_plan_find_parallel (&c.plan->sharding, c.graph, &mesh, kinds));
  g_assert_true (mesh.rank == 1 && mesh.dims[0] == 3 && kinds[0] == HR_PARALLEL_STAGES);
}

static void
test_ops_may_have_different_meshes (void)
{
  g_auto (Case) c = case_new (FEED_FORWARD, "2", "x=0,-1; r->r=/2; r->o=0,1/2x2@1");

  g_assert_cmpuint (hr_sharding_get_n_devices (c.sharding), ==, 5);
  assert_exchanges (&c, 0, "AllGather r 512, Send r 2048, AllGather x 128, Send x 512");
}

static void
test_wrong_pins_name_the_tensor (void)
{
  assert_refused ("2", "x=0", "“x” has rank 2");
  assert_refused ("2", "x=1,-1", "“x” is mapped to mesh axis 1");
  assert_refused ("2x2", "up=1,1", "“up” uses mesh axis 1 twice");
  assert_refused ("2", "x=0:5+4,-1", "sizes of “x” add up to 9");
  assert_refused ("2", "x=0:8,-1", "“x” is split over 2");
  assert_refused ("16", "x=0,-1", "“x” has the length 8");
  assert_refused ("2", "x=0,-1/2; up=-1,0/4", "“x” is on a mesh of 2 and “up” on one of 4");
  assert_refused ("2", "z=0", "no tensor “z”");
  assert_refused ("2", "x->r=0,-1", "“x” is not an operand");
  assert_refused ("2", "x->h=0,-1; up->h=-1,0", "MatMul cannot work on “x”");
}

static void
test_strategies_come_from_the_axis_rule (void)
{
  g_auto (Case) c = case_new (FEED_FORWARD, "2", "");
  guint node = hr_graph_find_tensor (c.graph, "h")->producer;
  g_autoptr (GArray) strategies = hr_sharding_list_strategies (c.sharding, node, 0);
  g_autoptr (GArray) after = NULL;

  g_assert_cmpuint (strategies->len, ==, 3); /* rows, the sum, columns */
  g_assert_true (g_array_index (strategies, HrStrategy, 1).sums);
  hr_sharding_pin_strategy (c.sharding, node, 0, &g_array_index (strategies, HrStrategy, 2),
                            &c.plan->sharding);
  resolve (&c);
  after = hr_sharding_list_strategies (c.sharding, node, 0);
  g_assert_true (g_array_index (after, HrStrategy, 2).chosen);
  assert_exchanges (&c, 0, "AllReduce o 256");
}

static void
test_usual_shardings_are_exact (void)
{
  g_autofree char *text = hr_test_transformer (2, 11, HR_TEST_MASK_CAUSAL);
  g_auto (Case) c = case_new (text, "1", "");

  g_assert_true (hr_shard_plan_set_parallel (&c.plan->sharding, c.graph, &(HrShape){ 1, { 2 } },
                                             (HrParallel[]){ HR_PARALLEL_TENSOR }, NULL));
  resolve (&c);
  g_assert_cmpint ((int) get_placing (&c, "s2")->spread.axes[0], ==, 0);
  g_assert_true (is_exact (&c));
  g_assert_true (hr_shard_plan_set_parallel (&c.plan->sharding, c.graph, &(HrShape){ 2, { 3, 2 } },
                                             (HrParallel[]){ HR_PARALLEL_DATA, HR_PARALLEL_STAGES },
                                             NULL));
  resolve (&c);
  g_assert_cmpuint (hr_sharding_get_n_devices (c.sharding), ==, 6);
  g_assert_true (is_exact (&c));
}

static void
test_smallest_mesh_is_suggested (void)
{
  g_auto (Case) c = case_new ("x: f32[1, 64]; up: weight f32[64, 1024]; down: weight f32[1024, "
                              "64]; h = MatMul(x, up); y = MatMul(h, down)",
                              "1", "");
  HrMeshSuggestion suggestion;

  /* The weights are 512 KiB. */
  g_assert_true (
      hr_devices_suggest (c.graph, c.plan, NULL, (guint64) 140 * 1024, &suggestion, NULL, NULL));
  g_assert_true (suggestion.fits);
  g_assert_cmpint (hr_shape_get_count (&suggestion.mesh), ==, 4);
  g_assert_true (hr_devices_suggest (c.graph, c.plan, NULL, 100, &suggestion, NULL, NULL));
  g_assert_false (suggestion.fits);
}

static void
test_like_devices_share_a_program (void)
{
  g_auto (Case) c = case_new ("x: f32[1000, 64]; w: weight f32[64, 64]; y = MatMul(x, w)", "32x32",
                              "x=0,-1; w=-1,1");
  g_autoptr (HrGraph) graph = hr_sharding_dup_device_graph (c.sharding, 0);
  g_autoptr (GPtrArray) programs = hr_devices_build_programs (graph, c.plan, NULL, NULL);

  /* Eight rows of devices have 32 rows of x, and the rest 31. */
  g_assert_true (programs->pdata[0] == programs->pdata[255] &&
                 programs->pdata[256] == programs->pdata[1023]);
  g_assert_cmpuint (hr_program_get_peak_bytes (programs->pdata[1023]), ==,
                    (guint64) 31 * (64 + 2) * 4);
}

static void
test_plan_file_keeps_the_sharding (void)
{
  g_auto (Case) c = case_new (FEED_FORWARD, "2", "x=0:5+3,-1; r->r=/2; r->o=0,1/2x2@1");
  g_autofree char *text = hr_plan_to_text (c.plan, NULL, "/", NULL);
  g_autoptr (GBytes) bytes = g_bytes_new (text, strlen (text));
  g_autoptr (HrPlanFile) file = hr_plan_file_read_bytes (bytes, "/", NULL);

  g_assert_true (hr_shard_plan_equal (&hr_plan_file_get_plan (file)->sharding, &c.plan->sharding));
  g_assert_cmpuint (c.plan->sharding.pins->len, ==, 3);
}

static void
pin_at_random (Case *self, GRand *rand)
{
  const HrTensor *tensor = hr_graph_get_tensor (
      self->graph, g_rand_int_range (rand, 0, (int) hr_graph_get_n_tensors (self->graph)));
  HrShardPin pin = { (char *) tensor->name,
                     .placement =
                         g_rand_int_range (rand, 0, 4) == 0 ? g_rand_int_range (rand, 0, 3) : -1,
                     .mapping = { tensor->shape.rank } };

  memset (pin.mapping.dims, -1, sizeof pin.mapping.dims);
  for (int m = 0; m < self->plan->sharding.mesh.rank && tensor->shape.rank > 0; m++)
    {
      int axis = g_rand_int_range (rand, 0, tensor->shape.rank);

      if (tensor->shape.dims[axis] >= self->plan->sharding.mesh.dims[m] &&
          hr_dtype_get_bits (tensor->dtype) >= 8 && tensor->size_kind == HR_SIZE_EXACT)
        pin.mapping.dims[axis] = m;
    }
  hr_shard_plan_set_pin (&self->plan->sharding, &pin);
}

/* Counts the exchanges of each kind in @seen. */
static void
check_at_random (const char *text, guint32 seed, guint n_trials, guint *seen)
{
  static const char *const meshes[] = { "2", "3", "2x2" };
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);

  for (guint trial = 0; trial < n_trials && !g_test_failed (); trial++)
    {
      g_auto (Case) c = case_new (text, meshes[trial % G_N_ELEMENTS (meshes)], "");
      g_autoptr (GArray) regions = hr_test_list_regions (c.graph);
      g_autoptr (HrGraph) graph = NULL;

      for (int i = g_rand_int_range (rand, 1, 4); i > 0; i--)
        pin_at_random (&c, rand);
      if (trial % 2 == 1 && regions->len > 0)
        hr_plan_add_region (
            c.plan,
            &g_array_index (regions, HrRegion, g_rand_int_range (rand, 0, (int) regions->len)));
      resolve (&c);
      g_assert_no_error (c.error);
      if (!is_exact (&c))
        g_test_fail_printf ("The plan %s changes the results of: %s",
                            hr_plan_to_text (c.plan, NULL, "/", NULL), text);
      graph = hr_sharding_dup_device_graph (c.sharding, 0);
      for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
        if (hr_node_get_exchange (hr_graph_get_node (graph, id)) != NULL)
          seen[hr_node_get_exchange (hr_graph_get_node (graph, id))->kind]++;
    }
}

static void
test_any_pins_keep_the_results (void)
{
  const char *wanted = g_getenv ("HEADROOM_PROPERTY_GRAPHS");
  guint seen[HR_EXCHANGE_SEND + 1] = { 0 }, n_ops;
  const HrOpDef *const *ops = hr_op_list (&n_ops);

  for (guint32 seed = 1; seed <= (wanted != NULL ? g_ascii_strtoull (wanted, NULL, 10) : 60);
       seed++)
    {
      g_autofree char *text = hr_test_random_graph (seed, 8, 1);

      check_at_random (text, seed, 6, seen);
    }
  for (guint i = 0; i < n_ops; i++)
    for (guint k = 0; ops[i]->examples != NULL && ops[i]->examples[k] != NULL; k++)
      check_at_random (ops[i]->examples[k], i + k, wanted != NULL ? 24 : 3, seen);
  for (guint kind = 0; kind < G_N_ELEMENTS (seen) && !g_test_failed (); kind++)
    g_assert_cmpuint (seen[kind], >, 5);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/sharding/split-batch-needs-no-exchange", test_split_batch_needs_no_exchange);
  g_test_add_func ("/sharding/inference-runs-both-ways", test_inference_runs_both_ways);
  g_test_add_func ("/sharding/disagreements-become-exchanges", test_disagreements_become_exchanges);
  g_test_add_func ("/sharding/stages-send-and-hold-their-own-weights",
                   test_stages_send_and_hold_their_own_weights);
  g_test_add_func ("/sharding/narrow-place-does-not-unbalance-the-stages",
                   test_narrow_place_does_not_unbalance_the_stages);
  g_test_add_func ("/sharding/ops-may-have-different-meshes", test_ops_may_have_different_meshes);
  g_test_add_func ("/sharding/wrong-pins-name-the-tensor", test_wrong_pins_name_the_tensor);
  g_test_add_func ("/sharding/strategies-come-from-the-axis-rule",
                   test_strategies_come_from_the_axis_rule);
  g_test_add_func ("/sharding/usual-shardings-are-exact", test_usual_shardings_are_exact);
  g_test_add_func ("/sharding/smallest-mesh-is-suggested", test_smallest_mesh_is_suggested);
  g_test_add_func ("/sharding/like-devices-share-a-program", test_like_devices_share_a_program);
  g_test_add_func ("/sharding/plan-file-keeps-the-sharding", test_plan_file_keeps_the_sharding);
  g_test_add_func ("/sharding/any-pins-keep-the-results", test_any_pins_keep_the_results);
  return g_test_run ();
}
