/* Runs a program a step at a time. Each step allocates its outputs, and a tensor is freed after its
 * last reader. The lanes of a loop take each step together. Nothing here waits for the device. */
#pragma once

#include "engine/run/hr-inputs.h"
#include "engine/step/hr-cursor.h"
#include "engine/step/hr-flow.h"
#include "engine/step/hr-heap.h"

typedef struct _HrWalker HrWalker;

/* Called with each slot outside any loop once it is whole, before anything can free it. */
typedef void (*HrMadeFunc) (guint slot, const HrValue *value, gpointer user_data);

/* Borrows everything. It starts before the first instruction, with no values. */
HrWalker *hr_walker_new (const HrProgram *program, const HrFlow *flow, HrHeap *heap,
                         HrInputs *inputs, HrMadeFunc made, gpointer made_data);
void hr_walker_free (HrWalker *self);

/* Gives a slot outside any loop a value; NULL takes it away. */
void hr_walker_set (HrWalker *self, guint slot, const HrValue *value);
/* A new reference to a slot's value, which inside a loop is a lane's chunk. FALSE if it has none,
 * or one that is unfinished or overwritten. */
gboolean hr_walker_dup (const HrWalker *self, guint slot, guint lane, HrValue *value);
/* Whether the first lane has memory for it, whatever that holds. */
gboolean hr_walker_holds (const HrWalker *self, guint slot);
guint hr_walker_count_lanes (const HrWalker *self);
const HrPosition *hr_walker_get_position (const HrWalker *self, guint lane);
/* What its slots hold, without weights. A caller may add what it keeps beside them. */
HrFootprint *hr_walker_get_footprint (HrWalker *self);

/* The step that runs next, or HR_NONE. @kept gets how many of the loops that it is in now go on. */
guint hr_walker_peek (const HrWalker *self, guint *kept);
/* Whether @step is still to come, for this chunk or a later one. */
gboolean hr_walker_will_reach (const HrWalker *self, guint step);
guint hr_walker_get_depth (const HrWalker *self);
/* The outermost instruction that it is at, or in. */
guint hr_walker_get_place (const HrWalker *self);
/* Fills @cursor's loops. */
void hr_walker_describe (const HrWalker *self, HrCursor *cursor);

/* Frees what the last step was the last to read, and moves on to the next. */
void hr_walker_settle (HrWalker *self);
/* Runs the next step, after settling, and stays at it. @ops_run grows by the chunks computed.
 * @instruction gets the step's, also on failure, after which it must be moved. */
gboolean hr_walker_step (HrWalker *self, const HrInstruction **instruction, guint64 *ops_run,
                         GError **error);
/* Leaves any loop, and stands before an outermost instruction. The caller sees to the values. */
void hr_walker_move (HrWalker *self, guint place);
