#include "engine/platform/hr-process.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define OWN_PROGRAM "/proc/self/exe"

static GCancellable *interruptible;
static int interruption;

char *
hr_process_dup_program (void)
{
  return g_file_read_link (OWN_PROGRAM, NULL);
}

int
hr_process_get_id (void)
{
  return getpid ();
}

int
hr_process_get_parent_id (void)
{
  return getppid ();
}

gboolean
hr_process_is_root (void)
{
  return geteuid () == 0;
}

GSubprocess *
hr_process_spawn_self (GSubprocessLauncher *launcher, const char *argument, GError **error)
{
  return g_subprocess_launcher_spawn (launcher, error, OWN_PROGRAM, argument, NULL);
}

static void
end_with_parent (gpointer unused)
{
  prctl (PR_SET_PDEATHSIG, SIGTERM);
}

void
hr_process_tie_children (GSubprocessLauncher *launcher)
{
  g_subprocess_launcher_set_child_setup (launcher, end_with_parent, NULL, NULL);
}

void
hr_process_ask_to_end (GSubprocess *child)
{
  g_subprocess_send_signal (child, SIGTERM);
}

gboolean
hr_process_was_killed (GSubprocess *child)
{
  return g_subprocess_get_if_signaled (child) && g_subprocess_get_term_sig (child) == SIGKILL;
}

void
hr_process_defer_to_parent (void)
{
  FILE *file = fopen ("/proc/self/oom_score_adj", "we");

  signal (SIGINT, SIG_IGN);
  if (file == NULL)
    return;
  fputs ("1000", file);
  fclose (file);
}

void
hr_process_die_with_parent (void)
{
  prctl (PR_SET_PDEATHSIG, SIGKILL);
}

gboolean
hr_process_take_parent_file (int file, gboolean writes, gboolean discard)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/fd/%d", (int) getppid (), file);
  int opened = open (discard ? "/dev/null" : path, writes ? O_WRONLY : O_RDONLY);

  return opened >= 0 && (opened == file || (dup2 (opened, file) >= 0 && close (opened) == 0));
}

void
hr_process_survive_file_limit (void)
{
  signal (SIGXFSZ, SIG_IGN);
}

void
hr_process_survive_broken_pipe (void)
{
  signal (SIGPIPE, SIG_IGN);
}

static gboolean
interrupt (gpointer signal_number)
{
  g_atomic_int_set (&interruption, GPOINTER_TO_INT (signal_number));
  g_cancellable_cancel (interruptible);
  return G_SOURCE_REMOVE;
}

static gpointer
wait_for_signals (gpointer unused)
{
  for (;;)
    g_main_context_iteration (NULL, TRUE);
  return NULL;
}

void
hr_process_catch_interruption (GCancellable *cancellable)
{
  interruptible = g_object_ref (cancellable);
  g_unix_signal_add (SIGINT, interrupt, GINT_TO_POINTER (SIGINT));
  g_unix_signal_add (SIGTERM, interrupt, GINT_TO_POINTER (SIGTERM));
  g_thread_unref (g_thread_new ("signals", wait_for_signals, NULL));
}

void
hr_process_on_interruption (GSourceFunc func, gpointer data)
{
  g_unix_signal_add (SIGINT, func, data);
  g_unix_signal_add (SIGTERM, func, data);
  g_unix_signal_add (SIGHUP, func, data);
}

void
hr_process_pass_on_interruption (void)
{
  int signal_number = g_atomic_int_get (&interruption);

  if (signal_number == 0)
    return;
  signal (signal_number, SIG_DFL);
  raise (signal_number);
}
