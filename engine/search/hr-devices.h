/* Every device's program under a sharding, and the smallest mesh that fits a budget. */
#pragma once

#include "engine/program/hr-saved.h"
#include "engine/search/hr-search.h"
#include "engine/shard/hr-parallel.h"
#include "engine/shard/hr-sharding.h"

/* An HrProgram for each device; devices with the same graph share one. @graph is any device's,
 * or a whole one, which runs on one device. */
GPtrArray *hr_devices_build_programs (HrGraph *graph, const HrPlan *plan,
                                      const HrProgramOptions *options, GError **error);
/* The device whose program needs most, with or without its weights. */
guint hr_devices_find_fullest (const GPtrArray *programs, gboolean counts_weights);
/* In one run. */
guint64 hr_program_get_sent_bytes (const HrProgram *program);

/* hr_search() for a device's graph: each stage gets regions of its own, and the figures are the
 * fullest device's. With @counts_weights, the budget also holds each device's weights. */
HrSearchResult *hr_devices_search (HrGraph *graph, const HrPlan *start,
                                   const HrSearchOptions *options, gboolean counts_weights,
                                   const HrProgress *progress, GError **error);

typedef struct
{
  HrShape mesh;
  HrParallel kinds[HR_MAX_RANK];
  guint64 bytes; /* that the fullest device needs, weights included */
  guint64 sent_bytes;
  gboolean fits; /* if not, it is the one that came nearest */
} HrMeshSuggestion;

/* The fewest devices, up to 1,024, on which some usual sharding of @plan fits @budget bytes each,
 * and of those shardings the one that sends least. @graph is a whole one, or any device's. */
gboolean hr_devices_suggest (HrGraph *graph, const HrPlan *plan, const HrProgramOptions *options,
                             guint64 budget, HrMeshSuggestion *suggestion,
                             const HrProgress *progress, GError **error);
