#include "engine/platform/hr-temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* The ends of a shell that waits for its input to end, and then removes the path. */
struct _HrTemporary
{
  int input, output;
};

int
hr_open_unnamed (const char *folder)
{
  return open (folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
}

gboolean
hr_name_unnamed (int file, const char *path)
{
  g_autofree char *link = g_strdup_printf ("/proc/self/fd/%d", file);

  return linkat (AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

/* So that a signal for the terminal's processes spares it. */
static void
leave_session (gpointer unused)
{
  setsid ();
}

HrTemporary *
hr_temporary_new (const char *path, GError **error)
{
  const char *command[] = { "/bin/sh", "-c",
                            "trap '' HUP INT TERM; read -r line; command -p rm -rf -- \"$0\"", path,
                            NULL };
  HrTemporary self;

  if (!g_spawn_async_with_pipes (NULL, (char **) command, NULL,
                                 G_SPAWN_CLOEXEC_PIPES | G_SPAWN_STDERR_TO_DEV_NULL, leave_session,
                                 NULL, NULL, &self.input, &self.output, NULL, error))
    return NULL;
  return g_memdup2 (&self, sizeof self);
}

void
hr_temporary_free (HrTemporary *self)
{
  char byte;

  close (self->input);
  /* Its output ends when it is done. */
  while (read (self->output, &byte, 1) < 0 && errno == EINTR)
    ;
  close (self->output);
  g_free (self);
}

char *
hr_temporary_dup_name (const char *folder)
{
  g_autofree char *id = g_uuid_string_random (), *name = g_strconcat (".headroom-", id, NULL);

  return g_build_filename (folder, name, NULL);
}
