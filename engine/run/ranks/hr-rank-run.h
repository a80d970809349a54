/* One device's part in a run on a mesh. */
#pragma once

#include "engine/run/hr-executor.h"
#include "engine/run/hr-stand-ins.h"
#include "engine/shard/hr-exchange.h"

/* What a device loads its shards with. */
typedef struct
{
  const HrGraph *graph;  /* the device's */
  HrStandIns *stand_ins; /* of the whole graph, for weights that are missing; or NULL */
} HrShardLoader;

/* A HrWeightFunc. It reads only the shard from the file. */
HrArray *hr_shard_loader_load (const HrTensor *tensor, gpointer self, GError **error);
/* The device's shard of each of its inputs, from an HrArray for each of the whole graph's. */
GPtrArray *hr_device_graph_cut_inputs (const HrGraph *graph, const GPtrArray *whole_inputs,
                                       GError **error);
/* Every device calls this after a run. Device 0 gets the whole graph's output in @output; the
 * others get NULL. */
gboolean hr_executor_gather_output (HrExecutor *executor, guint index, HrArray **output,
                                    GError **error);
