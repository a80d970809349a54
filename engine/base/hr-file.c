#include "engine/base/hr-file.h"

#include "engine/base/hr-error.h"
#include "engine/platform/hr-temporary.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS 40

struct _HrFileWriter
{
  FILE *stream;
  char *display_name;
  char *target;
  char *temporary;    /* its name just before it replaces the target; NULL when writing directly */
  HrTemporary *named; /* on a file system where it needs that name from the start */
  guint64 offset;
  int failure; /* the first errno */
};

static gboolean
fail_errno (HrFileWriter *self, int code, GError **error)
{
  if (self->failure == 0)
    self->failure = code != 0 ? code : EIO;
  g_set_error (error, G_IO_ERROR, (int) g_io_error_from_errno (self->failure),
               _ ("Cannot write “%s”: %s"), self->display_name, g_strerror (self->failure));
  return FALSE;
}

/* Unlike realpath(), also follows a link to a file that does not exist yet. */
static char *
follow_links (const char *path)
{
  char *current = g_strdup (path);

  for (int i = 0; i < MAX_LINKS; i++)
    {
      g_autofree char *next = g_file_read_link (current, NULL);
      g_autofree char *folder = g_path_get_dirname (current);

      if (next == NULL)
        break;
      g_free (current);
      current = g_path_is_absolute (next) ? g_strdup (next) : g_build_filename (folder, next, NULL);
    }
  return current;
}

/* A descriptor, or -1 with errno set. */
static int
open_target (HrFileWriter *self, const char *path)
{
  g_autofree char *folder = NULL;
  struct stat old;
  gboolean exists = stat (path, &old) == 0;
  int fd;

  if (!exists && (errno != ENOENT || *path == '\0'))
    return -1;
  if (exists && !S_ISREG (old.st_mode))
    return open (path, O_WRONLY | O_CLOEXEC);
  if (exists && access (path, W_OK) < 0)
    return -1;

  self->target = follow_links (path);
  folder = g_path_get_dirname (self->target);
  self->temporary = hr_temporary_dup_name (folder);
  fd = hr_open_unnamed (folder);
  if (fd < 0 && (self->named = hr_temporary_new (self->temporary, NULL)) != NULL)
    fd = open (self->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (fd >= 0 && exists)
    fchmod (fd, old.st_mode & 0777); /* some file systems have no permissions to keep */
  return fd;
}

HrFileWriter *
hr_file_writer_new (const char *path, GError **error)
{
  g_autoptr (HrFileWriter) self = g_new0 (HrFileWriter, 1);
  int fd;

  self->display_name = g_filename_display_name (path);
  fd = open_target (self, path);
  self->stream = fd < 0 ? NULL : fdopen (fd, "wb");
  if (self->stream != NULL)
    return g_steal_pointer (&self);
  fail_errno (self, errno, error);
  if (fd >= 0)
    close (fd);
  return NULL;
}

gboolean
hr_file_writer_write (HrFileWriter *self, gconstpointer data, gsize size, GError **error)
{
  if (self->failure != 0 || (size > 0 && fwrite (data, 1, size, self->stream) != size))
    return fail_errno (self, errno, error);
  self->offset += size;
  return TRUE;
}

guint64
hr_file_writer_get_offset (const HrFileWriter *self)
{
  return self->offset;
}

gboolean
hr_file_writer_flush (HrFileWriter *self, GError **error)
{
  if (self->failure != 0 || fflush (self->stream) != 0 ||
      (self->temporary != NULL && fsync (fileno (self->stream)) < 0 && errno != EINVAL))
    return fail_errno (self, errno, error);
  return TRUE;
}

static gboolean
replace_target (HrFileWriter *self)
{
  int file = fileno (self->stream), code;

  if (self->named == NULL && hr_name_unnamed (file, self->target))
    return TRUE;
  if ((self->named != NULL || hr_name_unnamed (file, self->temporary)) &&
      rename (self->temporary, self->target) == 0)
    return TRUE;
  code = errno;
  unlink (self->temporary);
  errno = code;
  return FALSE;
}

gboolean
hr_file_writer_commit (HrFileWriter *self, GError **error)
{
  return hr_file_writer_flush (self, error) &&
         (self->temporary == NULL || replace_target (self) || fail_errno (self, errno, error));
}

void
hr_file_writer_free (HrFileWriter *self)
{
  if (self->stream != NULL)
    fclose (self->stream);
  g_clear_pointer (&self->named, hr_temporary_free);
  g_free (self->temporary);
  g_free (self->target);
  g_free (self->display_name);
  g_free (self);
}

gboolean
hr_file_write (const char *path, gconstpointer data, gsize size, GError **error)
{
  g_autoptr (HrFileWriter) writer = hr_file_writer_new (path, error);

  return writer != NULL && hr_file_writer_write (writer, data, size, error) &&
         hr_file_writer_commit (writer, error);
}

gboolean
hr_file_is_same (const char *a, const char *b)
{
  struct stat first, second;

  return stat (a, &first) == 0 && stat (b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}
