/* The parent's side of the debugger. */
#include "engine/base/hr-error.h"
#include "engine/eager/hr-channel.h"
#include "engine/platform/hr-process.h"
#include "engine/platform/hr-streams.h"
#include "engine/run/hr-job-protocol.h"
#include "engine/run/hr-job.h"

#include <errno.h>
#include <unistd.h>

struct _HrDebugger
{
  HrModel *model;
  GHashTable *replacements; /* name → the packed order, for a new child */
  int socket;               /* or -1 */
  GMutex lock;              /* of the next two */
  GSubprocess *child;
  gboolean was_stopped;
};

HrDebugger *
hr_debugger_new (HrModel *model)
{
  HrDebugger *self = g_atomic_rc_box_new0 (HrDebugger);

  self->model = hr_model_ref (model);
  self->replacements =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) g_variant_unref);
  self->socket = -1;
  g_mutex_init (&self->lock);
  return self;
}

HrDebugger *
hr_debugger_ref (HrDebugger *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
hr_debugger_stop (HrDebugger *self)
{
  g_mutex_lock (&self->lock);
  self->was_stopped = TRUE;
  if (self->child != NULL)
    g_subprocess_force_exit (self->child);
  g_mutex_unlock (&self->lock);
}

int
hr_debugger_get_pid (HrDebugger *self)
{
  const char *id;
  int pid;

  g_mutex_lock (&self->lock);
  id = self->child != NULL && !self->was_stopped ? g_subprocess_get_identifier (self->child) : NULL;
  pid = id != NULL ? (int) g_ascii_strtoll (id, NULL, 10) : 0;
  g_mutex_unlock (&self->lock);
  return pid;
}

/* The child ends when its socket closes. Returns it, if there was one. */
static GSubprocess *
hang_up (HrDebugger *self)
{
  GSubprocess *child;

  if (self->socket >= 0)
    close (self->socket);
  self->socket = -1;
  g_mutex_lock (&self->lock);
  child = g_steal_pointer (&self->child);
  g_mutex_unlock (&self->lock);
  return child;
}

static void
debugger_finalize (gpointer data)
{
  HrDebugger *self = data;
  GSubprocess *child = hang_up (self);

  g_clear_object (&child);
  g_mutex_clear (&self->lock);
  g_hash_table_unref (self->replacements);
  hr_model_unref (self->model);
}

void
hr_debugger_unref (HrDebugger *self)
{
  g_atomic_rc_box_release_full (self, debugger_finalize);
}

static gboolean
take_stop (HrDebugger *self)
{
  gboolean was_stopped;

  g_mutex_lock (&self->lock);
  was_stopped = self->was_stopped;
  self->was_stopped = FALSE;
  g_mutex_unlock (&self->lock);
  return was_stopped;
}

static gboolean
spawn (HrDebugger *self, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_SILENCE);
  GSubprocess *child;
  int ends[2];

  if (hr_model_get_path (self->model) == NULL)
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("Only a model that is saved in a file can be run"));
  if (!hr_open_socket_pair (ends))
    return hr_fail (error, HR_ERROR_FAILED, _ ("Cannot start the run: %s"), g_strerror (errno));
  g_subprocess_launcher_take_fd (launcher, ends[1], HR_CHILD_MESSAGES_FD);
  child = hr_process_spawn_self (launcher, HR_DEBUGGER_ARGUMENT, error);
  if (child == NULL)
    {
      close (ends[0]);
      return FALSE;
    }
  self->socket = ends[0];
  g_mutex_lock (&self->lock);
  self->child = child;
  g_mutex_unlock (&self->lock);
  return TRUE;
}

/* Passes progress and a cancel on, until the outcome. NULL if the child has gone. */
static HrOutcome *
await_outcome (HrDebugger *self, const HrProgress *progress)
{
  GPollFD waits[2] = { { self->socket, G_IO_IN } };
  gboolean listens =
               progress != NULL && g_cancellable_make_pollfd (progress->cancellable, &waits[1]),
           asked = FALSE;
  HrOutcome *outcome = NULL;

  while (outcome == NULL)
    {
      g_autoptr (GVariant) message = NULL;
      const char *text;
      double fraction;

      if (g_poll (waits, listens && !asked ? 2 : 1, -1) < 0)
        continue;
      if (waits[0].revents == 0)
        {
          asked = TRUE;
          hr_channel_send (self->socket, NULL);
          continue;
        }
      if (!hr_channel_receive (self->socket, &message) || message == NULL)
        break;
      if (!g_variant_is_of_type (message, G_VARIANT_TYPE (HR_CHANNEL_PROGRESS)))
        {
          outcome = hr_outcome_unpack (message);
          continue;
        }
      g_variant_get (message, "(d&s)", &fraction, &text);
      hr_progress_report (progress, fraction, text);
    }
  if (listens)
    g_cancellable_release_fd (progress->cancellable);
  return outcome;
}

static HrOutcome *
exchange (HrDebugger *self, GVariant *order, const HrProgress *progress, GError **error)
{
  HrOutcome *outcome =
      hr_channel_send (self->socket, order) ? await_outcome (self, progress) : NULL;
  g_autoptr (GSubprocess) child = outcome == NULL ? hang_up (self) : NULL;

  if (outcome != NULL)
    return outcome;
  g_subprocess_wait (child, NULL, NULL);
  if (take_stop (self))
    g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, _ ("Cancelled"));
  else
    hr_child_explain_death (child, error);
  return NULL;
}

/* A new child checks the model, and gets the values that an earlier one had. */
static gboolean
start (HrDebugger *self, GError **error)
{
  g_autoptr (HrOrder) greeting = hr_order_new (HR_ACTION_CLEAR_CACHE, NULL);
  g_autoptr (GVariant) packed = NULL;
  g_autoptr (HrOutcome) outcome = NULL;
  GHashTableIter iter;
  gpointer order;

  if (!spawn (self, error))
    return FALSE;
  packed = g_variant_ref_sink (hr_order_pack (greeting, self->model, TRUE));
  if ((outcome = exchange (self, packed, NULL, error)) == NULL)
    return FALSE;
  if (outcome->error != NULL)
    {
      g_propagate_error (error, g_steal_pointer (&outcome->error));
      g_object_unref (hang_up (self));
      return FALSE;
    }
  g_hash_table_iter_init (&iter, self->replacements);
  while (outcome != NULL && g_hash_table_iter_next (&iter, NULL, &order))
    {
      hr_outcome_free (outcome);
      outcome = exchange (self, order, NULL, error);
    }
  return outcome != NULL;
}

HrOutcome *
hr_debugger_send (HrDebugger *self, const HrOrder *order, const HrProgress *progress,
                  GError **error)
{
  g_autoptr (GVariant) packed = NULL;
  HrOutcome *outcome;

  if (take_stop (self) && self->socket >= 0)
    g_object_unref (hang_up (self));
  if (self->socket < 0 && !start (self, error))
    return NULL;
  packed = g_variant_ref_sink (hr_order_pack (order, self->model, FALSE));
  outcome = exchange (self, packed, progress, error);
  if (outcome != NULL && outcome->findings.was_edited && order->terms.action == HR_ACTION_REPLACE)
    g_hash_table_insert (self->replacements, g_strdup (order->tensors[0]),
                         g_steal_pointer (&packed));
  else if (outcome != NULL && outcome->findings.was_edited)
    g_hash_table_remove (self->replacements, order->tensors[0]);
  return outcome;
}
