/* A child process, which is this program started again, and how the two talk. Requests come on its
 * standard input, and progress and answers leave by a pipe. A message is its size and a GVariant,
 * and an empty one asks the child to pause. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/graph/hr-model.h"

/* The child's only argument. */
#define HR_CHILD_RUNS "--headroom-child"
#define HR_CHILD_DEBUGS "--headroom-debugger"
#define HR_CHILD_IS_RANK "--headroom-rank" /* it runs, and mpirun is its parent */

#define HR_CHILD_OUTPUTS_FD 4

typedef struct _HrChild HrChild;

/* A child that answers one request after another, until it is freed. It opens @model's file. */
HrChild *hr_child_new_debugger (const HrModel *model, GError **error);
/* A child, or @n_ranks of them if that is not 0, for one @request. */
HrChild *hr_child_new_run (const HrModel *model, GVariant *request, guint n_ranks, GError **error);
void hr_child_free (HrChild *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrChild, hr_child_free)

GSubprocess *hr_child_get_process (const HrChild *self);
/* A run's HR_CHILD_OUTPUTS_FD. It is a file in memory, so nothing is left behind. */
int hr_child_get_outputs (const HrChild *self);
/* Sends a debugger @request, which is NULL for a run, and passes progress on until the answer. A
 * cancel pauses a debugger and ends a run. Without an answer, the child is of no more use. */
GVariant *hr_child_ask (HrChild *self, GVariant *request, const HrProgress *progress,
                        GError **error);

/* In the child. The first takes the person's language, and leaves Ctrl-C to the parent. */
void hr_child_begin (gboolean is_rank);
/* FALSE if the parent has hung up. @request gets NULL for a pause. */
gboolean hr_child_receive (GVariant **request);
/* For an HrProgress. */
void hr_child_report (double fraction, const char *message, gpointer unused);
/* Takes a floating @answer. One from hr_pack_error() makes hr_child_ask() fail. */
void hr_child_answer (GVariant *answer);
