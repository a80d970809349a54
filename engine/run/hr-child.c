#include "engine/run/hr-child.h"

#include "engine/base/hr-error.h"
#include "engine/platform/hr-folders.h"
#include "engine/platform/hr-process.h"
#include "engine/platform/hr-streams.h"
#include "engine/run/hr-message.h"
#include "engine/run/ranks/hr-ranks.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define ANSWERS_FD 3
#define PROGRESS_TYPE "(ds)"
#define PROGRESS_INTERVAL_US 50000

struct _HrChild
{
  GSubprocess *process;
  GInputStream *answers;
  GOutputStream *requests; /* NULL for a run */
  int outputs;             /* -1 for a debugger */
  guint n_ranks;
};

static GInputStream *from_parent;
static GOutputStream *to_parent;

/* Takes a floating @message, or NULL. */
static gboolean
send_message (GOutputStream *stream, GVariant *message)
{
  g_autoptr (GVariant) boxed =
      message != NULL ? g_variant_ref_sink (g_variant_new_variant (message)) : NULL;
  gsize size = boxed != NULL ? g_variant_get_size (boxed) : 0;

  return g_output_stream_write_all (stream, &size, sizeof size, NULL, NULL, NULL) &&
         (size == 0 ||
          g_output_stream_write_all (stream, g_variant_get_data (boxed), size, NULL, NULL, NULL));
}

/* A cancel is heard only between messages, since a pipe delivers the size in one piece. */
static gboolean
receive_message (GInputStream *stream, GVariant **message, GCancellable *cancellable)
{
  g_autoptr (GVariant) boxed = NULL;
  g_autofree gpointer data = NULL;
  gsize size, got;

  *message = NULL;
  if (!g_input_stream_read_all (stream, &size, sizeof size, &got, cancellable, NULL) ||
      got < sizeof size)
    return FALSE;
  if (size == 0)
    return TRUE;
  if ((data = g_try_malloc (size)) == NULL ||
      !g_input_stream_read_all (stream, data, size, &got, NULL, NULL) || got < size)
    return FALSE;
  boxed = g_variant_ref_sink (
      g_variant_new_from_data (G_VARIANT_TYPE_VARIANT, data, size, FALSE, g_free, data));
  data = NULL;
  *message = g_variant_get_variant (boxed);
  return TRUE;
}

static gboolean
spawn (HrChild *self, GSubprocessLauncher *launcher, const HrModel *model, const char *argument,
       GError **error)
{
  g_auto (GStrv) command = NULL;
  int write_end;

  if (hr_model_get_path (model) == NULL)
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("Only a model that is saved in a file can be run"));
  if ((self->answers = hr_open_pipe (&write_end, error)) == NULL)
    return FALSE;
  g_subprocess_launcher_take_fd (launcher, write_end, ANSWERS_FD);
  if (self->n_ranks == 0)
    self->process = hr_process_spawn_self (launcher, argument, error);
  else if ((command = hr_ranks_dup_command (self->n_ranks, HR_CHILD_IS_RANK, error)) != NULL)
    {
      hr_process_tie_children (launcher);
      self->process = g_subprocess_launcher_spawnv (launcher, (const char *const *) command, error);
    }
  return self->process != NULL;
}

HrChild *
hr_child_new_debugger (const HrModel *model, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_SILENCE | G_SUBPROCESS_FLAGS_STDIN_PIPE);
  g_autoptr (HrChild) self = g_new0 (HrChild, 1);

  self->outputs = -1;
  hr_process_survive_broken_pipe ();
  if (!spawn (self, launcher, model, HR_CHILD_DEBUGS, error))
    return NULL;
  self->requests = g_subprocess_get_stdin_pipe (self->process);
  return g_steal_pointer (&self);
}

HrChild *
hr_child_new_run (const HrModel *model, GVariant *request, guint n_ranks, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_SILENCE);
  g_autoptr (HrChild) self = g_new0 (HrChild, 1);
  /* Not a pipe, since every rank reads it. */
  int file = hr_open_memory_file ("headroom-job");
  g_autoptr (GOutputStream) stream = file >= 0 ? hr_stream_to (file) : NULL;

  self->n_ranks = n_ranks;
  self->outputs = hr_open_memory_file ("headroom-outputs");
  g_subprocess_launcher_take_stdin_fd (launcher, file);
  if (file < 0 || self->outputs < 0 || !send_message (stream, request) ||
      lseek (file, 0, SEEK_SET) < 0)
    {
      hr_fail (error, HR_ERROR_FAILED, _ ("Cannot start the run: %s"), g_strerror (errno));
      return NULL;
    }
  g_subprocess_launcher_take_fd (launcher, fcntl (self->outputs, F_DUPFD_CLOEXEC, 0),
                                 HR_CHILD_OUTPUTS_FD);
  return spawn (self, launcher, model, HR_CHILD_RUNS, error) ? g_steal_pointer (&self) : NULL;
}

void
hr_child_free (HrChild *self)
{
  if (self->requests != NULL)
    g_output_stream_close (self->requests, NULL, NULL);
  if (self->outputs >= 0)
    close (self->outputs);
  g_clear_object (&self->answers);
  g_clear_object (&self->process);
  g_free (self);
}

GSubprocess *
hr_child_get_process (const HrChild *self)
{
  return self->process;
}

int
hr_child_get_outputs (const HrChild *self)
{
  return self->outputs;
}

/* NULL if the child has gone, or if a run was cancelled. */
static GVariant *
await_answer (HrChild *self, const HrProgress *progress)
{
  GCancellable *cancellable = progress != NULL ? progress->cancellable : NULL;

  for (;;)
    {
      g_autoptr (GVariant) message = NULL;
      const char *text;
      double fraction;

      if (!receive_message (self->answers, &message, cancellable) && self->requests != NULL &&
          g_cancellable_is_cancelled (cancellable))
        {
          send_message (self->requests, NULL);
          cancellable = NULL;
          continue;
        }
      if (message == NULL || !g_variant_is_of_type (message, G_VARIANT_TYPE (PROGRESS_TYPE)))
        return g_steal_pointer (&message);
      g_variant_get (message, "(d&s)", &fraction, &text);
      hr_progress_report (progress, fraction, text);
    }
}

static void
explain_death (const HrChild *self, GError **error)
{
  if (self->n_ranks > 0)
    hr_fail (error, HR_ERROR_FAILED,
             _ ("A rank failed or was killed, so the run on the mesh was ended"));
  else if (hr_process_was_killed (self->process))
    hr_fail (error, HR_ERROR_FAILED,
             _ ("The run was killed, by another program or by the system for lack of memory"));
  else if (g_subprocess_get_if_signaled (self->process))
    hr_fail (error, HR_ERROR_FAILED, _ ("The run crashed: %s"),
             g_strsignal (g_subprocess_get_term_sig (self->process)));
  else
    hr_fail (error, HR_ERROR_FAILED, _ ("The run ended without a result, with status %d"),
             g_subprocess_get_exit_status (self->process));
}

GVariant *
hr_child_ask (HrChild *self, GVariant *request, const HrProgress *progress, GError **error)
{
  gboolean is_run = self->requests == NULL;
  g_autoptr (GVariant) answer =
      is_run || send_message (self->requests, request) ? await_answer (self, progress) : NULL;
  gboolean cancelled = is_run && hr_progress_is_cancelled (progress, error);

  /* mpirun has its ranks and their shared memory to clear away. */
  if (cancelled && self->n_ranks > 0)
    hr_process_ask_to_end (self->process);
  else if (cancelled)
    g_subprocess_force_exit (self->process);
  else if (answer == NULL && !is_run)
    g_output_stream_close (self->requests, NULL, NULL);
  if (is_run || answer == NULL)
    g_subprocess_wait (self->process, NULL, NULL);
  if (cancelled)
    return NULL;
  if (answer == NULL || (is_run && !g_subprocess_get_successful (self->process)))
    explain_death (self, error);
  else if (g_variant_is_of_type (answer, G_VARIANT_TYPE (HR_PACKED_ERROR)))
    hr_unpack_error (g_steal_pointer (&answer), error);
  else
    return g_steal_pointer (&answer);
  return NULL;
}

void
hr_child_begin (gboolean is_rank)
{
  static const int files[] = { STDIN_FILENO, ANSWERS_FD, HR_CHILD_OUTPUTS_FD };
  gboolean answers = g_strcmp0 (g_getenv ("OMPI_COMM_WORLD_RANK"), "0") == 0;

  hr_process_defer_to_parent ();
  hr_use_translations ();
  /* mpirun passes no file on, so a rank opens mpirun's own. Only rank 0 answers. */
  for (gsize i = 0; is_rank && i < G_N_ELEMENTS (files); i++)
    if (!hr_process_take_parent_file (files[i], i > 0, i > 0 && !answers))
      _exit (1);
  from_parent = hr_stream_from (STDIN_FILENO);
  to_parent = hr_stream_to (ANSWERS_FD);
}

gboolean
hr_child_receive (GVariant **request)
{
  return receive_message (from_parent, request, NULL);
}

void
hr_child_report (double fraction, const char *message, gpointer unused)
{
  static gint64 last_time;
  gint64 now = g_get_monotonic_time ();

  if (now - last_time < PROGRESS_INTERVAL_US)
    return;
  last_time = now;
  hr_child_answer (g_variant_new (PROGRESS_TYPE, fraction, message != NULL ? message : ""));
}

void
hr_child_answer (GVariant *answer)
{
  send_message (to_parent, answer);
}
