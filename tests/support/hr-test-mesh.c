#include "tests/support/hr-test-mesh.h"

#include "engine/run/ranks/hr-rank-run.h"
#include "engine/search/hr-devices.h"
#include "tests/support/hr-test-run.h"

#define PATIENCE_US ((guint64) 60 * G_USEC_PER_SEC)

typedef struct
{
  HrTransport transport;
  GAsyncQueue **queues; /* HrArray, by sender × devices + receiver */
  GArray *awaited;      /* Awaited */
  HrProgram *program;
  const GPtrArray *inputs;
  GPtrArray *outputs;
} Rank;

typedef struct
{
  HrView view;
  guint peer;
} Awaited;

void
hr_test_shard (HrPlan *plan, const char *mesh, const char *pins)
{
  g_auto (GStrv) entries = g_strsplit (pins, ";", -1);

  g_assert_true (hr_mesh_parse (mesh, &plan->sharding.mesh));
  for (char **entry = entries; *entry != NULL; entry++)
    {
      g_auto (GStrv) sides = g_strsplit (g_strstrip (*entry), "=", 2);
      g_auto (GStrv) names = g_strsplit (sides[0], "->", 2);
      g_auto (HrShardPin) pin = HR_SHARD_PIN_INIT;

      g_assert_true (hr_shard_pin_parse (&pin, sides[1]));
      pin.tensor = g_strdup (names[0]);
      pin.op = g_strdup (names[1]);
      hr_shard_plan_set_pin (&plan->sharding, &pin);
    }
}

static void
copy (const HrView *from, const HrView *to, HrMapOp op)
{
  HrKernel kernel = { .kind = HR_KERNEL_MAP,
                      .n_inputs = op == HR_MAP_INPUT ? 1 : 2,
                      .n_outputs = 1,
                      .in = { *from, *to },
                      .out = { *to } };

  g_assert_true (hr_shape_equal (&from->shape, &to->shape));
  for (guint i = 0; i < kernel.n_inputs; i++)
    hr_map_add (&kernel.map, (HrMapInstruction){ HR_MAP_INPUT, to->dtype, (guint8) i });
  if (op != HR_MAP_INPUT)
    hr_map_add (&kernel.map, (HrMapInstruction){ op, to->dtype, 0, 1 });
  g_assert_true (hr_kernel_run_on_host (&kernel, NULL));
}

static void
start_send (HrTransport *transport, const HrView *view, guint peer)
{
  HrArray *array = hr_array_new (view->dtype, &view->shape, NULL);
  HrView packed = hr_array_get_view (array);

  copy (view, &packed, HR_MAP_INPUT);
  g_async_queue_push (((Rank *) transport)->queues[transport->device * transport->n_devices + peer],
                      array);
}

static void
take (HrTransport *transport, const HrView *view, guint peer, HrMapOp op)
{
  g_autoptr (HrArray) array = g_async_queue_timeout_pop (
      ((Rank *) transport)->queues[peer * transport->n_devices + transport->device], PATIENCE_US);
  HrView packed;

  if (array == NULL)
    g_error ("Device %u waits in vain for device %u", transport->device, peer);
  packed = hr_array_get_view (array);
  copy (&packed, view, op);
}

static void
start_receive (HrTransport *transport, const HrView *view, guint peer)
{
  Awaited awaited = { *view, peer };

  g_array_append_val (((Rank *) transport)->awaited, awaited);
}

static void
wait_for_all (HrTransport *transport)
{
  GArray *awaited = ((Rank *) transport)->awaited;

  for (guint i = 0; i < awaited->len; i++)
    take (transport, &g_array_index (awaited, Awaited, i).view,
          g_array_index (awaited, Awaited, i).peer, HR_MAP_INPUT);
  g_array_set_size (awaited, 0);
}

static void
reduce (HrTransport *transport, const HrView *view, HrCombiner combiner, const guint *group,
        guint count, int root)
{
  static const HrMapOp ops[] = { [HR_COMBINE_SUM] = HR_MAP_ADD,
                                 [HR_COMBINE_MAX] = HR_MAP_MAX,
                                 [HR_COMBINE_MIN] = HR_MAP_MIN,
                                 [HR_COMBINE_PRODUCT] = HR_MAP_MUL };

  for (guint i = 0; i < count; i++)
    if (group[i] != transport->device && (root < 0 || root == (int) i))
      start_send (transport, view, group[i]);
  for (guint i = 0; i < count; i++)
    if (group[i] != transport->device && (root < 0 || group[root] == transport->device))
      take (transport, view, group[i], ops[combiner]);
}

static gpointer
run_rank (gpointer data)
{
  Rank *self = data;
  HrGraph *graph = hr_program_get_graph (self->program);
  g_autoptr (GError) error = NULL;
  g_autoptr (HrDevice) device = hr_device_new (hr_program_get_target (self->program), NULL);
  g_autoptr (GHashTable) given = hr_test_name_inputs (hr_graph_get_whole (graph), self->inputs);
  HrShardLoader loader = { graph, NULL, &(HrInputs){ given } };
  g_autoptr (HrExecutor) executor =
      hr_executor_new (self->program, device, hr_shard_loader_load, &loader, NULL, &error);
  guint n_outputs;

  g_assert_no_error (error);
  hr_executor_set_poison (executor, TRUE);
  hr_executor_set_transport (executor, &self->transport);
  if (hr_executor_load_inputs (executor, hr_shard_loader_load, &loader, &error))
    hr_executor_run (executor, NULL, &error);
  g_assert_no_error (error);
  hr_graph_get_outputs (hr_graph_get_whole (graph), &n_outputs);
  for (guint i = 0; i < n_outputs; i++)
    {
      HrArray *output;

      g_assert_true (hr_executor_gather_output (executor, i, &output, NULL));
      if (output != NULL)
        g_ptr_array_add (self->outputs, output);
    }
  return NULL;
}

GPtrArray *
hr_test_run_on_mesh (HrSharding *sharding, const HrPlan *plan, const GPtrArray *inputs)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  g_autoptr (GPtrArray) outputs = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_array_unref);
  guint count = hr_sharding_get_n_devices (sharding);
  Rank *ranks = hr_pool_new0 (pool, Rank, count);
  GThread **threads = hr_pool_new0 (pool, GThread *, count);
  GAsyncQueue **queues = hr_pool_new0 (pool, GAsyncQueue *, (gsize) count * count);

  for (guint i = 0; i < count * count; i++)
    queues[i] = hr_pool_adopt (pool, g_async_queue_new (), (GDestroyNotify) g_async_queue_unref);
  for (guint device = 0; device < count; device++)
    {
      g_autoptr (HrGraph) graph = hr_sharding_dup_device_graph (sharding, device);
      HrProgram *program = hr_program_new (graph, plan, NULL, NULL);

      if (program == NULL)
        return NULL;
      ranks[device] = (Rank){ { device, count, start_send, start_receive, wait_for_all, reduce },
                              queues,
                              hr_pool_adopt (pool, g_array_new (FALSE, FALSE, sizeof (Awaited)),
                                             (GDestroyNotify) g_array_unref),
                              hr_pool_adopt (pool, program, (GDestroyNotify) hr_program_unref),
                              inputs,
                              outputs };
    }
  for (guint device = 0; device < count; device++)
    threads[device] = g_thread_new ("rank", run_rank, &ranks[device]);
  for (guint device = 0; device < count; device++)
    g_thread_join (threads[device]);
  for (guint i = 0; i < count * count; i++)
    g_assert_cmpint (g_async_queue_length (queues[i]), ==, 0);
  return g_steal_pointer (&outputs);
}
