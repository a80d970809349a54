/* A sharding as DTensor placements. */
#pragma once

#include "engine/shard/hr-sharding.h"
#include "engine/write/torch/hr-torch-writer.h"

/* To the class's body, once forward() is written: the tables, and the method that applies them. */
void hr_torch_append_placements (GString *text, const HrTorchWriter *writer,
                                 const HrSharding *sharding);
/* The lines that such a @text needs. */
char *hr_torch_dup_placement_imports (const char *text);
