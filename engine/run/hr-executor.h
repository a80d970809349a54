/* Runs a program on a device, in one arena. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/program/hr-program.h"
#include "engine/shard/hr-exchange.h"

typedef struct _HrExecutor HrExecutor;

/* Gives the data of a weight or an input. An array that nobody else holds is moved, not copied. */
typedef HrArray *(*HrTensorFunc) (const HrTensor *tensor, gpointer user_data, GError **error);

/* Loads the weights and derives what depends on them alone. Allocates no arena. Fails, naming the
 * op, if one cannot run. @device is borrowed. A NULL @load reads the model's own weights. */
HrExecutor *hr_executor_new (HrProgram *program, HrDevice *device, HrTensorFunc load,
                             gpointer user_data, const HrProgress *progress, GError **error);
void hr_executor_free (HrExecutor *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrExecutor, hr_executor_free)

/* For a device's program under a sharding, on the CPU. @transport is borrowed. */
void hr_executor_set_transport (HrExecutor *self, HrTransport *transport);
/* For tests: fills the arena, and each buffer as it dies, with a pattern that spoils any result
 * made from it. */
void hr_executor_set_poison (HrExecutor *self, gboolean poison);
/* Called after each step outside a loop and after each outermost loop, with the last step done. */
typedef void (*HrStepFunc) (guint step, gpointer user_data);
/* With @keeps_fusing the run is not slowed: steps that the device fuses are done with the last. */
void hr_executor_set_step_func (HrExecutor *self, HrStepFunc func, gpointer user_data,
                                gboolean keeps_fusing);

/* Before each run, since a run may overwrite them. Allocates the arena if there is none. */
gboolean hr_executor_load_inputs (HrExecutor *self, HrTensorFunc load, gpointer user_data,
                                  GError **error);
/* Returns when the device is done. */
gboolean hr_executor_run (HrExecutor *self, const HrProgress *progress, GError **error);
/* After a run, which has built its kernels: where the device can, makes later runs in this arena
 * one launch each. */
void hr_executor_record (HrExecutor *self);
/* A row-major copy of an output of the last run. */
HrArray *hr_executor_dup_output (HrExecutor *self, guint index, GError **error);
/* Likewise, but it may lie in the arena, and then lasts only until the next inputs are loaded. */
HrArray *hr_executor_borrow_output (HrExecutor *self, guint index, GError **error);
/* The device's handle for the arena, or for its first block; NULL if there is none. */
gpointer hr_executor_get_arena (const HrExecutor *self);
/* Gives the arena back, and the outputs with it. */
void hr_executor_release_arena (HrExecutor *self);
/* Ops computed by the last run, counting each chunk, and not counting views. */
guint64 hr_executor_get_ops_run (const HrExecutor *self);
