/* Searching an outline. */
#pragma once

#include "engine/base/hr-progress.h"
#include "ui/graph/hr-outline.h"

/* The entries, as guint, that have @query in a module's name, an op's type or name, or the name of
 * a tensor that the op makes or a weight that it reads. Case does not matter, and @query counts
 * both as it stands and as a regular expression, if it is one. */
GArray *hr_outline_search (const HrOutline *outline, const HrGraph *graph, const char *query,
                           const HrProgress *progress);
