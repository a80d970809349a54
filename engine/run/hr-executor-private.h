/* What the parts of the executor share. */
#pragma once

#include "engine/program/hr-code.h"
#include "engine/run/hr-launcher.h"

struct _HrExecutor
{
  HrProgram *program;
  const HrGraph *graph; /* the nest's */
  HrDevice *device;
  HrTensorFunc load;
  gpointer load_data;
  GPtrArray *weights;  /* the device's memory */
  GPtrArray *arena;    /* one block of it, or one for each of the device's largest allocation */
  gpointer *gradients; /* by buffer: the memory of one outside the arena */
  HrView *views;       /* by slot, outside any loop */
  HrTransport *transport;
  gboolean poison;
  HrStepFunc step_func;
  gpointer step_data;
  gboolean keeps_fusing;
  guint64 ops_run;
  gpointer recording;
};

/* hr-executor-weights.c: copies @array to @view, giving it up as it goes. The view is dense, with
 * its first axis outermost, and on any device but the CPU row-major. */
gboolean hr_array_move_to (HrArray *array, HrDevice *device, const HrView *view, GError **error);
/* Sets the view of every slot that lies outside the arena. */
gboolean hr_executor_load_weights (HrExecutor *self, HrTensorFunc load, gpointer user_data,
                                   const HrProgress *progress, GError **error);

/* hr-executor-walk.c */
/* Points @view at a buffer, which may be a gradient's, moved by @shift. */
void hr_executor_locate_buffer (const HrExecutor *self, guint buffer, guint64 shift, HrView *view);
gboolean hr_executor_poison (const HrExecutor *self, HrDevice *device, guint64 offset,
                             guint64 bytes, GError **error);

/* hr-accumulate.c: merges a chunk into what the loop carries. @views are by HrCarryOperand. */
void hr_accumulate (HrLowering *lowering, const HrLoop *loop, HrCombiner combiner,
                    const HrView *views, HrRange chunk);
