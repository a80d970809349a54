/* One device's part in a run on a mesh. */
#pragma once

#include "engine/run/hr-executor.h"
#include "engine/run/hr-inputs.h"
#include "engine/shard/hr-exchange.h"

/* What a device loads its shards with. */
typedef struct
{
  const HrGraph *graph;  /* the device's */
  HrStandIns *stand_ins; /* of the whole graph, for weights that are missing; or NULL */
  HrInputs *inputs;      /* of the whole graph */
} HrShardLoader;

/* A HrTensorFunc. Of a weight, it reads only the shard from the file. */
HrArray *hr_shard_loader_load (const HrTensor *tensor, gpointer self, GError **error);
/* Every device calls this after a run. Device 0 gets the whole graph's output in @output; the
 * others get NULL. */
gboolean hr_executor_gather_output (HrExecutor *executor, guint index, HrArray **output,
                                    GError **error);
