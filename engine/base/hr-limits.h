/* What Headroom refuses past, with HR_ERROR_LIMIT. Rank and elements are in hr-shape.h. */
#pragma once

/* In a model, with its subgraphs and functions; and again once composites are expanded. */
#define HR_MAX_NODES 1000000
/* Loops are written out until a model has this many nodes, and for this many turns each. The rest
 * of a loop is left unsized, and cannot run. */
#define HR_MAX_UNROLLED_NODES (HR_MAX_NODES / 2)
#define HR_MAX_TURNS 32768
/* Graphs inside graphs, and calls inside functions. */
#define HR_MAX_NESTING 32
/* Of one name or text attribute. */
#define HR_MAX_STRING_BYTES ((guint64) 16 << 20)
/* What is kept of a model file: everything but its tensors' data. */
#define HR_MAX_DESCRIPTION_BYTES ((guint64) 512 << 20)
