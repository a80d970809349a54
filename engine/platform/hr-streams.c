#include "engine/platform/hr-streams.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <gio/gunixoutputstream.h>
#include <glib-unix.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define USUAL_COLUMNS 80

int
hr_open_memory_file (const char *label)
{
  return memfd_create (label, MFD_CLOEXEC);
}

GInputStream *
hr_open_pipe (int *write_end, GError **error)
{
  int ends[2];

  if (!g_unix_open_pipe (ends, FD_CLOEXEC, error))
    return NULL;
  *write_end = ends[1];
  return g_unix_input_stream_new (ends[0], TRUE);
}

GInputStream *
hr_stream_from (int file)
{
  return g_unix_input_stream_new (file, FALSE);
}

GOutputStream *
hr_stream_to (int file)
{
  return g_unix_output_stream_new (file, FALSE);
}

int
hr_open_locked (const char *path, gboolean create)
{
  int file = open (path, O_RDWR | O_CLOEXEC | (create ? O_CREAT : 0), 0600);

  if (file >= 0 && flock (file, LOCK_EX | LOCK_NB) != 0)
    {
      close (file);
      return -1;
    }
  return file;
}

guint
hr_terminal_get_width (FILE *stream)
{
  struct winsize size;

  if (!isatty (fileno (stream)))
    return 0;
  return ioctl (fileno (stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                            : USUAL_COLUMNS;
}
