#include "engine/run/ranks/hr-rank-run.h"

#include "engine/base/hr-error.h"
#include "engine/run/hr-executor-private.h"
#include "engine/shard/hr-sharding.h"

static const HrTensor *
get_whole (const HrGraph *graph, guint tensor)
{
  const HrDeviceShare *share = hr_graph_get_share (graph);

  return hr_graph_get_tensor (hr_sharding_get_graph (share->sharding),
                              share->whole_tensors[tensor]);
}

static HrShardBox
get_box (const HrGraph *graph, guint tensor)
{
  const HrDeviceShare *share = hr_graph_get_share (graph);

  return hr_spread_get_box (share->spreads[tensor], &get_whole (graph, tensor)->shape,
                            share->device);
}

static HrView
view_box (const HrArray *whole, const HrShardBox *box)
{
  HrView view = hr_array_get_view (whole);

  return hr_shard_box_narrow_view (&(HrShardBox){ .shape = whole->shape }, box, &view);
}

HrArray *
hr_shard_loader_load (const HrTensor *tensor, gpointer data, GError **error)
{
  const HrShardLoader *self = data;
  const HrTensor *whole = get_whole (self->graph, tensor->id);
  HrShardBox box = get_box (self->graph, tensor->id);
  g_autoptr (GError) problem = NULL;
  g_autoptr (HrArray) array = NULL;

  if (whole->value != NULL)
    array = hr_array_ref (whole->value);
  else if (whole->stored == NULL)
    array = hr_inputs_load (whole, self->inputs, &problem);
  else if (hr_stored_is_raw (whole->stored) && !hr_shape_equal (&box.shape, &whole->shape))
    array = hr_stored_load_part (whole->stored, box.start, &box.shape, &problem);
  else
    array = hr_stored_load (whole->stored, &problem);
  if (self->stand_ins != NULL && g_error_matches (problem, HR_ERROR, HR_ERROR_MISSING_WEIGHTS))
    array = hr_stand_ins_make (self->stand_ins, whole, error);
  else if (array == NULL)
    g_propagate_error (error, g_steal_pointer (&problem));
  return array != NULL ? hr_array_dup_part (array, box.start, &box.shape, error) : NULL;
}

gboolean
hr_executor_gather_output (HrExecutor *executor, guint index, HrArray **output, GError **error)
{
  HrTransport *transport = executor->transport;
  const HrDeviceShare *share = hr_graph_get_share (executor->graph);
  const HrGraph *whole_graph = hr_sharding_get_graph (share->sharding);
  guint n_outputs;
  const HrTensor *whole =
      hr_graph_get_tensor (whole_graph, hr_graph_get_outputs (whole_graph, &n_outputs)[index]);
  const HrSpread *spread = &hr_sharding_get_tensor (share->sharding, whole->id)->spread;

  *output = share->device == 0 ? hr_array_new (whole->dtype, &whole->shape, error) : NULL;
  if (share->device == 0 && *output == NULL)
    return FALSE;
  if (hr_shape_get_count (&whole->shape) == 0)
    return TRUE;

  for (guint device = 0; *output != NULL && device < transport->n_devices; device++)
    if (hr_spread_is_first_holder (spread, device))
      {
        HrShardBox box = hr_spread_get_box (spread, &whole->shape, device);
        HrView view = view_box (*output, &box);

        transport->receive (transport, &view, device);
      }
  if (hr_spread_is_first_holder (spread, share->device))
    transport->send (transport,
                     &executor->views[executor->program->outer_slots[share->outputs[index]]], 0);
  transport->wait (transport);
  return TRUE;
}
