/* A measured run in which this process is one device of a mesh. */
#include "engine/base/hr-error.h"
#include "engine/platform/hr-meter.h"
#include "engine/run/hr-job.h"
#include "engine/run/ranks/hr-rank-run.h"
#include "engine/run/ranks/hr-ranks.h"
#include "engine/search/hr-devices.h"

typedef struct
{
  HrGraph *graph;
  HrProgram *program;
  HrDevice *device;
  HrExecutor *executor;
  HrShardLoader loader;
  HrRankFigures figures;
} Rank;

static void
rank_clear (Rank *self)
{
  g_clear_pointer (&self->executor, hr_executor_free);
  g_clear_pointer (&self->device, hr_device_free);
  g_clear_pointer (&self->program, hr_program_unref);
  g_clear_pointer (&self->graph, hr_graph_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Rank, rank_clear)

static gboolean
plan_rank (Rank *self, HrRunner *runner, const HrMpi *mpi, GError **error)
{
  g_autoptr (HrPlan) plan = hr_plan_dup (runner->job->plan);
  g_autoptr (HrSharding) sharding = NULL;
  HrJob job = *runner->job;
  HrRunner own = *runner;

  if (!hr_shard_plan_is_enabled (&plan->sharding))
    plan->sharding.mesh = (HrShape){ 1, { 1 } };
  if ((sharding = hr_sharding_new (runner->graph, &plan->sharding, error)) == NULL)
    return FALSE;
  if (hr_sharding_get_n_devices (sharding) != mpi->transport.n_devices)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("The number of the mesh’s devices is %u, but that of the ranks that mpirun "
                       "started is %u"),
                    hr_sharding_get_n_devices (sharding), mpi->transport.n_devices);
  if (plan->device != NULL || job.options.eager)
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("A run on a mesh uses the CPU of each rank, in an arena"));

  if (plan->threads == 0)
    plan->threads =
        (guint) MAX (MIN (mpi->cores + 1e-6, hr_meter_get_core_quota ("/") / mpi->n_local), 1);
  job.plan = plan;
  own.job = &job;
  own.graph = self->graph = hr_sharding_dup_device_graph (sharding, mpi->transport.device);
  self->program = hr_runner_plan (&own, error);
  return self->program != NULL;
}

static gboolean
load_rank (Rank *self, HrRunner *runner, GError **error)
{
  guint64 before, after;

  self->loader =
      (HrShardLoader){ self->graph,
                       runner->job->options.random_weights ? runner->inputs.stand_ins : NULL,
                       &runner->inputs };
  if ((self->device = hr_device_new (hr_program_get_target (self->program), error)) == NULL)
    return FALSE;
  hr_meter_trim ();
  before = hr_meter_get_resident ();
  self->executor = hr_executor_new (self->program, self->device, hr_shard_loader_load,
                                    &self->loader, NULL, error);
  hr_meter_trim ();
  after = hr_meter_get_resident ();
  self->figures.measured_weight_bytes = after - MIN (after, before);
  return self->executor != NULL;
}

/* Gives rank 0 every rank's figures, and makes the result the fullest and slowest one's. */
static void
gather_figures (const Rank *self, HrTransport *transport, HrRunResult *result)
{
  HrRankFigures own = self->figures;
  HrShape shape = { 1, { sizeof own } };
  HrView view;

  own.arena_bytes = result->arena_bytes;
  own.measured_peak_bytes = result->measured_peak_bytes;
  own.weight_bytes = hr_program_get_weight_bytes (self->program);
  own.seconds = result->seconds;
  g_array_set_size (result->ranks, transport->device == 0 ? transport->n_devices : 0);
  for (guint rank = 0; rank < result->ranks->len; rank++)
    {
      hr_view_init (&view, &g_array_index (result->ranks, HrRankFigures, rank), 0, HR_U8, &shape);
      transport->receive (transport, &view, rank);
    }
  hr_view_init (&view, &own, 0, HR_U8, &shape);
  transport->send (transport, &view, 0);
  transport->wait (transport);

  for (guint rank = 0; rank < result->ranks->len; rank++)
    {
      const HrRankFigures *other = &g_array_index (result->ranks, HrRankFigures, rank);

      result->arena_bytes = MAX (result->arena_bytes, other->arena_bytes);
      result->measured_peak_bytes = MAX (result->measured_peak_bytes, other->measured_peak_bytes);
      result->seconds = MAX (result->seconds, other->seconds);
    }
}

gboolean
hr_runner_run_as_rank (HrRunner *self, GError **error)
{
  HrMpi *mpi = hr_ranks_get ();
  g_auto (Rank) rank = { 0 };
  GError *problem = NULL;

  if (plan_rank (&rank, self, mpi, &problem))
    load_rank (&rank, self, &problem);
  if (!hr_ranks_agree (&problem) || rank.executor == NULL)
    {
      g_propagate_error (error, problem);
      return FALSE;
    }
  hr_executor_set_transport (rank.executor, &mpi->transport);
  if (!hr_runner_measure (self, rank.program, rank.device, rank.executor, hr_shard_loader_load,
                          &rank.loader, &problem))
    hr_ranks_abort (problem);
  gather_figures (&rank, &mpi->transport, self->result);
  return TRUE;
}
