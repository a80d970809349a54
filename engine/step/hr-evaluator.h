/* Eager evaluation of one program: stepping through it, and computing single tensors on demand.
 * Tensors are those of the program's graph. One thread at a time. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/program/hr-program.h"
#include "engine/step/hr-cursor.h"
#include "engine/step/hr-heap.h"

#define HR_EVALUATOR_DEFAULT_LIMIT ((guint64) 256 << 20)

typedef struct _HrEvaluator HrEvaluator;

/* Loads and computes nothing yet. Inputs are seeded until they are replaced; with
 * @random_weights, so are weights whose file is missing. */
HrEvaluator *hr_evaluator_new (HrProgram *program, HrHeap *heap, gboolean random_weights,
                               GError **error);
void hr_evaluator_free (HrEvaluator *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrEvaluator, hr_evaluator_free)

HrProgram *hr_evaluator_get_program (const HrEvaluator *self);
HrHeap *hr_evaluator_get_heap (const HrEvaluator *self);
/* Ops computed so far, counting each chunk, and counting neither views nor work on weights. */
guint64 hr_evaluator_get_ops_run (const HrEvaluator *self);
/* How often a node has been computed, in whole or for a chunk; a view counts too. */
guint64 hr_evaluator_get_runs (const HrEvaluator *self, guint node);
/* The node at which the last move or flush failed, or HR_NONE. */
guint hr_evaluator_get_failed_node (const HrEvaluator *self);

/* Values. */

typedef enum
{
  HR_VALUE_ABSENT, /* never computed */
  HR_VALUE_HELD,
  HR_VALUE_DROPPED, /* computed, and freed since */
  HR_VALUE_STALE,   /* something that it depends on was replaced since */
} HrValueState;

HrValueState hr_evaluator_get_state (const HrEvaluator *self, guint tensor);
/* It starts at 1, and rises whenever the tensor, or one that it depends on, is replaced. */
guint hr_evaluator_get_version (const HrEvaluator *self, guint tensor);
/* Whether @array can stand in the tensor's place; if it is NULL, whether any can. */
gboolean hr_tensor_check_replacement (const HrTensor *tensor, const HrArray *array, GError **error);
gboolean hr_evaluator_is_replaced (const HrEvaluator *self, guint tensor);
/* Gives an input or a weight another value; NULL gives it its own back. */
gboolean hr_evaluator_replace (HrEvaluator *self, guint tensor, HrArray *array, GError **error);

/* Records that a tensor is wanted, and runs nothing. */
void hr_evaluator_request (HrEvaluator *self, guint tensor);
/* Computes what was requested, running once each op that it depends on and whose result is not
 * held. The results stay until the next flush, and after that as the limit allows. */
gboolean hr_evaluator_flush (HrEvaluator *self, const HrProgress *progress, GError **error);
/* The whole tensor, which is requested and flushed unless it is held. See hr_value_dup_array(). */
HrArray *hr_evaluator_dup_array (HrEvaluator *self, guint tensor, const HrProgress *progress,
                                 GError **error);
/* The bytes of values computed on demand that are kept for later requests; the least recently used
 * are dropped. Weights, constants and pinned tensors always stay. */
void hr_evaluator_set_limit (HrEvaluator *self, guint64 bytes);
guint64 hr_evaluator_get_kept_bytes (const HrEvaluator *self);
/* Goes back to the start, and drops every value but the weights and constants. */
void hr_evaluator_release (HrEvaluator *self);

/* A pinned tensor is kept whole from when it is made, and counted. */
void hr_evaluator_set_pinned (HrEvaluator *self, guint tensor, gboolean pinned);
/* For each step, the bytes that pinning these tensors adds to its live_bytes. */
guint64 *hr_program_dup_pin_costs (const HrProgram *program, const guint *tensors, guint count);

/* Stepping. */

/* @step is for HR_MOVE_TO. The first move loads the weights, and no step does. It queues kernels
 * and does not wait for them. After a failure or a cancel, the cursor is where it got to. */
gboolean hr_evaluator_move (HrEvaluator *self, HrMove move, guint step, const HrProgress *progress,
                            GError **error);
/* Waits for the device, and finds the step that failed there, if one did. */
gboolean hr_evaluator_wait (HrEvaluator *self, const HrProgress *progress, GError **error);
const HrCursor *hr_evaluator_get_cursor (const HrEvaluator *self);
/* The most bytes counted at each step that has been run. */
const guint64 *hr_evaluator_get_curve (const HrEvaluator *self, guint *count);
/* The chunk of a tensor that the first lane holds at the cursor. NULL, with no error, if it holds
 * none. */
HrArray *hr_evaluator_dup_chunk (HrEvaluator *self, guint tensor, GError **error);
