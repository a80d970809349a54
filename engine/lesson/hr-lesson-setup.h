/* A state of the window that a lesson describes: a plan, and how memory is counted. */
#pragma once

#include "engine/base/hr-json-read.h"
#include "engine/base/hr-progress.h"
#include "engine/lesson/hr-quantity.h"
#include "engine/shard/hr-parallel.h"

/* A lesson plans for this many threads of a typical processor, so that every laptop in a room shows
 * the same figures. */
#define HR_LESSON_THREADS 2

typedef struct
{
  HrPlan *plan;
  HrProgramOptions options;
  HrProfile *profile; /* or NULL */
  gboolean has_kinds; /* the plan's mesh is still to be sharded in these ways */
  HrParallel kinds[HR_MAX_RANK];
  guint64 search_budget;   /* unless 0, the regions are still to be found */
  gboolean counts_weights; /* that budget does */
} HrLessonSetup;

/* Reads the object at @key, which may be absent, as changes to @base, which may be NULL. The
 * result lives in @pool. Paths start from @folder. */
HrLessonSetup *hr_lesson_setup_read (const HrJsonPlace *place, HrPool *pool, const char *folder,
                                     const char *key, json_t *base);

/* The plan, with its sharding and its search done. Slow: not for the main thread. */
HrPlan *hr_lesson_setup_resolve (const HrLessonSetup *self, HrModel *model,
                                 const HrProgress *progress, GError **error);
/* Its figures. Likewise slow. */
HrReading *hr_lesson_setup_measure (const HrLessonSetup *self, HrModel *model,
                                    const HrProgress *progress, GError **error);
