/* What an op's lowering is given: one node, and the chunk of each operand that is wanted now.
 *
 * A lowering is called for every chunk of every run, and once with no memory to size its scratch.
 * It takes sizes from the views, never reads data, and asks for no more scratch for a smaller chunk
 * or for other strides. Along a window, an input is exactly the clipped range that the rule names.
 */
#pragma once

#include "engine/rules/hr-op.h"

struct _HrLowering
{
  const HrGraph *graph;
  const HrNode *node;
  const HrView *in;  /* one for each input; absent if it is left out, or not read */
  const HrView *out; /* likewise */
  /* For HR_COMBINE_SOFTMAX: where each row's maximum and sum go. Otherwise NULL. */
  const HrView *statistics;

  /* Set by the caller. */
  void (*emit) (HrLowering *self, HrKernel *kernel);
  /* Moves an exchange's data between devices, once the kernels before it are done. May be NULL. */
  void (*exchange) (HrLowering *self, const HrView *from, const HrView *to);
  /* Fills the output from a weight's file. May be NULL. */
  void (*read) (HrLowering *self);
  gpointer user_data;
  gpointer scratch_memory;
  gint64 scratch_offset;
  guint64 scratch_used;
};

/* A row-major temporary that lasts until the lowering returns. */
HrView hr_lowering_take_scratch (HrLowering *self, HrDtype dtype, const HrShape *shape);
/* Emits a map that copies @from to @to, broadcasting and converting. */
void hr_lowering_copy (HrLowering *self, const HrView *from, const HrView *to);
/* Lowers the node by its op's rule, or else by copying its views. */
void hr_lowering_run (HrLowering *self);

static inline void
hr_lowering_emit (HrLowering *self, HrKernel *kernel)
{
  self->emit (self, kernel);
}

/* Runs a small node now. With no @inputs, it reads their tensors' values. */
gboolean hr_node_run_on_host (const HrGraph *graph, const HrNode *node, HrArray *const *inputs,
                              HrArray *const *results);
