/* What stands in a plan's way, and what would help. */
#pragma once

#include "engine/search/hr-search.h"

/* Fills in the advice, from the program of the result's best plan. If that fits, a blank one will
 * do. */
void hr_search_result_advise (HrSearchResult *result, const HrProgram *program,
                              const HrSearchOptions *options);
static inline gboolean
hr_program_is_far_above_floor (const HrProgram *program, guint64 arena_bytes)
{
  return arena_bytes > 2 * hr_program_get_floor_bytes (program);
}

/* Which op holds the program's peak, and why it cannot be lower. NULL with no steps. */
char *hr_program_dup_holder (const HrProgram *program);
