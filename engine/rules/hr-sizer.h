/* What an op's rules for sizes and for elements are given. They hold at every size, or say under
 * what condition, and give NULL for what they cannot express. */
#pragma once

#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"
#include "engine/rules/hr-shapes.h"

struct _HrSizer
{
  const HrShapes *shapes;
  const HrGraph *graph;
  const HrNode *node;
  guint output;
  int axis;            /* of that output, for a rule for sizes */
  const HrSize *guard; /* where all that the rule has been told, or has assumed, is true */
};

const HrSize *hr_sizer_number (const HrSizer *self, gint64 number);
/* The size that the axis has in the graph, for a rule that knows it to be fixed. */
const HrSize *hr_sizer_get_fixed (HrSizer *self);
int hr_sizer_rank (const HrSizer *self, guint input);
const HrSize *hr_sizer_dim (HrSizer *self, guint input, int axis);
/* The product of an input's sizes from axis @first up to, but without, @end. */
const HrSize *hr_sizer_product (HrSizer *self, guint input, int first, int end);
/* As hr_shapes_get_list(). */
HrSizeList hr_sizer_list (HrSizer *self, const char *attr, guint input);
/* One of those; a single value stands for all. */
const HrSize *hr_sizer_item (HrSizer *self, const char *attr, guint input, guint index);
/* The place of the axis in a list of axes, or -1. If there is no list, each axis has its own. */
int hr_sizer_find_axis (HrSizer *self, const char *attr, guint input);

void hr_sizer_assume (HrSizer *self, const HrSize *condition);
/* Assumes that @size keeps its value, and returns that. */
gint64 hr_sizer_fix (HrSizer *self, const HrSize *size);
const HrSize *hr_sizer_broadcast (HrSizer *self, const HrSize *a, const HrSize *b);

/* The rule for an op that has none: an axis is as long as those that share its factor. */
const HrSize *hr_sizer_follow_axes (HrSizer *self);
/* Rules for elements, for ops that only move those of their first input, or of all. */
gboolean hr_sizer_move_first (HrSizer *self, HrSizeList elements);
gboolean hr_sizer_move_all (HrSizer *self, HrSizeList elements);

/* What a Slice takes of one axis, as the file has it. */
typedef struct
{
  const HrSize *start, *end; /* NULL for an axis that it leaves whole */
  gint64 step;
} HrSliceAxis;

/* Of the sizer's axis. FALSE if they are not known. */
gboolean hr_sizer_get_slice (HrSizer *self, HrSliceAxis *slice);
gboolean hr_sizer_get_padding (HrSizer *self, const HrSize **before, const HrSize **after);
/* By how much a Resize stretches an axis; 0 where it is given a size instead. */
double hr_node_get_scale (const HrNode *node, int axis);
/* A start or an end as a position from 0 to @length. */
const HrSize *hr_slice_resolve (const HrSize *bound, const HrSize *length);
/* How many of @start, @start + @step, … lie before @end. */
const HrSize *hr_size_count_steps (const HrSize *start, const HrSize *end, gint64 step);
