/* Reading a node's attributes and operands, for the ops' rules. */
#pragma once

#include "engine/graph/hr-graph.h"

/* A list that lives as long as the graph. */
typedef struct
{
  gboolean given;
  guint count;
  const gint64 *values;
} HrInts;

typedef struct
{
  gboolean given;
  guint count;
  const double *values;
} HrReals;

/* An attribute of another type counts as absent. */
const HrAttr *hr_node_find_attr (const HrNode *self, const char *name, HrAttrType type);
gint64 hr_node_get_int (const HrNode *self, const char *name, gint64 fallback);
double hr_node_get_float (const HrNode *self, const char *name, double fallback);
const char *hr_node_get_string (const HrNode *self, const char *name, const char *fallback);
HrInts hr_node_get_ints (const HrNode *self, const char *name);
/* The place of a string attribute in @choices, which ends with NULL and starts with the default. */
gboolean hr_node_get_choice (const HrNode *self, const char *name, const char *const *choices,
                             int *choice, GError **error);
/* An attribute that names a type. */
gboolean hr_node_get_dtype (const HrNode *self, const char *name, HrDtype fallback, HrDtype *dtype,
                            GError **error);

/* Whether it is an Attention that asks for no more than PyTorch's fused one does. */
gboolean hr_source_is_plain_attention (const HrSourceNode *self);

/* NULL for one that is left out, or past the end. */
const HrTensor *hr_node_get_input (const HrGraph *graph, const HrNode *self, guint index);
const HrTensor *hr_node_get_output (const HrGraph *graph, const HrNode *self, guint index);

/* Checks that @value, which may count from the end, is one of @rank axes. */
gboolean hr_resolve_axis (gint64 value, int rank, int *axis, GError **error);
/* The same for a list without repeats. @axes, which may be NULL, gets them in the list's order. */
gboolean hr_resolve_axes (const HrInts *list, int rank, int *axes, guint32 *mask, GError **error);
/* Widens @shape to what it and @other broadcast to. */
gboolean hr_broadcast_shapes (HrShape *shape, const HrShape *other, GError **error);
/* Checks that @shape broadcasts to @target. */
gboolean hr_check_broadcast (const HrShape *shape, const HrShape *target, GError **error);
/* Fails past HR_MAX_RANK. */
gboolean hr_check_rank (gint64 rank, GError **error);

/* The bits of the axes from @first up to, but without, @end. */
static inline guint32
hr_axis_range (int first, int end)
{
  return end > first ? (1U << end) - (1U << first) : 0;
}

#define HR_SHAPE(...)                                                                              \
  (&(HrShape){ sizeof ((gint64[]){ __VA_ARGS__ }) / sizeof (gint64), { __VA_ARGS__ } })
