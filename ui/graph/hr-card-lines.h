/* The small lines at the foot of an op's card: its weights' shapes, and its main attributes. */
#pragma once

#include "engine/graph/hr-graph.h"

#define HR_CARD_LINE 13.0

/* They do not depend on the sizes in number. */
guint hr_node_count_card_lines (const HrGraph *graph, const HrNode *node);
/* "W 64×3×7×7", "strides 2, 2". */
GStrv hr_node_dup_card_lines (const HrGraph *graph, const HrNode *node);
