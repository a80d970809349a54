/* A part of an output, in NumPy's notation without steps: "logits[:, -1:]". */
#pragma once

#include "engine/base/hr-shape.h"

typedef struct
{
  int axis;          /* after an ellipsis it counts from the end */
  gint64 start, end; /* as ONNX's Slice takes them */
  gboolean is_index; /* one position, and the axis goes */
} HrSliceRange;

typedef struct
{
  char *tensor;
  guint n_axes;   /* that the text names */
  guint n_ranges; /* of those, the ones that it does not take whole */
  HrSliceRange ranges[HR_MAX_RANK];
} HrOutputSlice;

gboolean hr_slice_parse (HrOutputSlice *self, const char *text, GError **error);
void hr_slice_clear (HrOutputSlice *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (HrOutputSlice, hr_slice_clear)

/* Puts @text in a plan's list of slices, in the place of any other of the same tensor. */
gboolean hr_slices_set (GPtrArray *slices, const char *text, GError **error);
/* The text for the last position of one axis. */
char *hr_slice_dup_last (const char *tensor, int axis);
