#include "engine/platform/hr-streams.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <glib-unix.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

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

gboolean
hr_open_socket_pair (int ends[2])
{
  return socketpair (AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
}

gboolean
hr_socket_transfer (int socket, gpointer data, gsize size, gboolean sends)
{
  for (gsize done = 0; done < size;)
    {
      gssize moved = sends ? send (socket, (char *) data + done, size - done, MSG_NOSIGNAL)
                           : recv (socket, (char *) data + done, size - done, 0);

      if (moved == 0 || (moved < 0 && errno != EINTR))
        return FALSE;
      done += MAX (moved, 0);
    }
  return TRUE;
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
