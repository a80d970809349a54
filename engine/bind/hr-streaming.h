/* Weights that are read from their files as a run needs them. Each is then a step's result like any
 * other, so the curve, the search and the arena need know nothing of it. */
#pragma once

#include "engine/graph/hr-graph.h"

/* The params of a node whose op has HR_OP_READS_FILE. */
typedef struct
{
  const HrTensor *weight;
  const HrStored *next; /* what the next such node reads whole, or NULL */
} HrFileRead;

/* A graph in which a step reads each large weight just before its first reader, and a look-up reads
 * only its rows. What is derived from those weights is derived in every run. */
HrGraph *hr_graph_stream (HrGraph *whole);
/* Of the weights that such a graph reads as it runs. 0 for any other. */
guint64 hr_graph_count_streamed_bytes (const HrGraph *graph);
