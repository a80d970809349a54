/* Does one kind of work off the main thread, one piece at a time. While it is busy, only the
 * newest request waits, so a slider can ask as often as it likes. */
#pragma once

#include "engine/base/hr-progress.h"

typedef struct _HrWorker HrWorker;

typedef struct
{
  /* On another thread. Returns a result, or NULL with @error set. */
  gpointer (*work) (gpointer input, const HrProgress *progress, GError **error);
  /* On the main thread; takes @result. It may submit more work, or free the worker. */
  void (*done) (gpointer owner, gpointer input, gpointer result, const GError *error);
  GDestroyNotify free_input;
  GDestroyNotify free_result;
} HrWorkFuncs;

HrWorker *hr_worker_new (gpointer owner);
/* Cancels the work without waiting for it; its owner hears no more. */
void hr_worker_free (HrWorker *self);

/* Takes @input. @work is static. */
void hr_worker_submit (HrWorker *self, const HrWorkFuncs *work, gpointer input);
/* Asks the running work to stop. The owner still hears how it ended. */
void hr_worker_cancel (HrWorker *self);
/* Stops the running work and the waiting one; the owner hears of neither. */
void hr_worker_abandon (HrWorker *self);
gboolean hr_worker_is_busy (HrWorker *self);
/* The running work's last report. NULL if it has no message. */
char *hr_worker_dup_progress (HrWorker *self, double *fraction);

/* Whether any worker's thread is still running, an abandoned one's included. */
gboolean hr_worker_any_running (void);
