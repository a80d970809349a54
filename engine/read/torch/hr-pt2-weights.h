/* The weights of a .pt2 file, which are raw files with an index in JSON. */
#pragma once

#include "engine/read/torch/hr-archive.h"
#include "engine/read/torch/hr-aten.h"

typedef struct
{
  HrArchive *archive;
  const json_t *weights, *constants; /* the indexes; either may be NULL */
  guint64 copied_bytes;
} HrPt2Weights;

/* It has no data if the file has none, or has it only as a pickle. NULL after failing. */
HrAtenValue *hr_pt2_add_weight (HrAten *aten, HrPt2Weights *self, const char *name,
                                const json_t *meta, gboolean is_parameter);
