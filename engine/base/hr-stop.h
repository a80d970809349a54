/* Stopping the passes that take no HrProgress: reading, binding, nesting and compiling. They
 * cannot be cancelled unless their caller opens a scope, and then they fail with
 * G_IO_ERROR_CANCELLED. */
#pragma once

#include "engine/base/hr-progress.h"

/* Lasts until its variable goes out of scope, and holds for this thread. An inner one overrules an
 * outer one. */
typedef GCancellable HrStopScope;

/* With no cancellable, nothing is stopped. */
static inline HrStopScope *
hr_stop_scope_new (const HrProgress *progress)
{
  GCancellable *cancellable = progress != NULL && progress->cancellable != NULL
                                  ? g_object_ref (progress->cancellable)
                                  : g_cancellable_new ();

  g_cancellable_push_current (cancellable);
  return cancellable;
}

static inline void
hr_stop_scope_free (HrStopScope *self)
{
  g_cancellable_pop_current (self);
  g_object_unref (self);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrStopScope, hr_stop_scope_free)

/* TRUE, with @error set, once the scope around is cancelled. */
static inline gboolean
hr_should_stop (GError **error)
{
  return g_cancellable_set_error_if_cancelled (g_cancellable_get_current (), error);
}
