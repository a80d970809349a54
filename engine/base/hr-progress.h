/* How long work tells its caller where it is, and hears that it should stop. */
#pragma once

#include <gio/gio.h>

/* Functions that take one accept NULL. @report is called on the working thread. */
typedef struct
{
  GCancellable *cancellable;
  void (*report) (double fraction, const char *message, gpointer user_data);
  gpointer user_data;
} HrProgress;

static inline void
hr_progress_report (const HrProgress *self, double fraction, const char *message)
{
  if (self != NULL && self->report != NULL)
    self->report (fraction, message, self->user_data);
}

/* TRUE, with @error set, once cancelled. */
static inline gboolean
hr_progress_is_cancelled (const HrProgress *self, GError **error)
{
  return self != NULL && g_cancellable_set_error_if_cancelled (self->cancellable, error);
}
