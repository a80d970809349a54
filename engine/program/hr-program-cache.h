/* Bound graphs and compiled programs, kept so that going back to earlier sizes or an earlier plan
 * compiles nothing. The least recently used are dropped. Safe from any thread. */
#pragma once

#include "engine/base/hr-lru.h"
#include "engine/program/hr-program.h"

#define HR_PROGRAM_CACHE_CAPACITY 32

typedef struct _HrProgramCache HrProgramCache;

/* Holds @capacity programs, and half as many graphs. */
HrProgramCache *hr_program_cache_new (guint capacity);
HrProgramCache *hr_program_cache_ref (HrProgramCache *self);
void hr_program_cache_unref (HrProgramCache *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrProgramCache, hr_program_cache_unref)

/* As hr_bind() with no values, and as hr_program_new(). Each gives a new reference. */
HrGraph *hr_program_cache_bind (HrProgramCache *self, HrModel *model, const HrPlan *plan,
                                GError **error);
/* As hr_shard(). */
HrGraph *hr_program_cache_shard (HrProgramCache *self, HrGraph *whole, const HrShardPlan *sharding,
                                 GError **error);
HrProgram *hr_program_cache_compile (HrProgramCache *self, HrGraph *graph, const HrPlan *plan,
                                     const HrProgramOptions *options, GError **error);

/* Of the programs. */
HrLruCounts hr_program_cache_get_counts (HrProgramCache *self);
void hr_program_cache_clear (HrProgramCache *self);

/* A text that is the same for plans and options that compile alike. Either may be NULL. */
char *hr_program_dup_key (const HrPlan *plan, const HrProgramOptions *options);
