/* What stands in a plan's way, and what would help. */
#pragma once

#include "engine/search/hr-search.h"

/* Fills in the advice, from the program of the result's best plan. If that fits, a blank one will
 * do. */
void hr_search_result_advise (HrSearchResult *result, const HrProgram *program,
                              const HrSearchOptions *options);
