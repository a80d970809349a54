#include "engine/base/hr-blob.h"

#include "engine/base/hr-error.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct _HrBlob
{
  GBytes *bytes; /* NULL for a file */
  int fd;
  char *display_name;
  guint64 size;
  struct timespec modified;
};

static gboolean
fail_errno (const HrBlob *self, int code, GError **error)
{
  g_set_error (error, G_IO_ERROR, (int) g_io_error_from_errno (code), _ ("Cannot read “%s”: %s"),
               self->display_name, g_strerror (code));
  return FALSE;
}

static gboolean
fail_changed (const HrBlob *self, GError **error)
{
  return hr_fail (error, HR_ERROR_INVALID,
                  _ ("“%s” has changed on disk since it was opened. Open it again."),
                  self->display_name);
}

HrBlob *
hr_blob_open (const char *path, GError **error)
{
  g_autoptr (HrBlob) self = g_atomic_rc_box_new0 (HrBlob);
  struct stat status;

  self->display_name = g_filename_display_name (path);
  /* Without O_NONBLOCK, opening a pipe would wait for its writer. */
  self->fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (self->fd < 0 || fstat (self->fd, &status) < 0)
    {
      fail_errno (self, errno, error);
      return NULL;
    }
  if (!S_ISREG (status.st_mode))
    {
      hr_fail (error, HR_ERROR_INVALID,
               S_ISDIR (status.st_mode) ? _ ("“%s” is a folder, not a file")
                                        : _ ("“%s” is not a regular file"),
               self->display_name);
      return NULL;
    }
  self->size = status.st_size;
  self->modified = status.st_mtim;
  return g_steal_pointer (&self);
}

HrBlob *
hr_blob_new_for_bytes (GBytes *bytes)
{
  HrBlob *self = g_atomic_rc_box_new0 (HrBlob);

  self->bytes = g_bytes_ref (bytes);
  self->fd = -1;
  self->size = g_bytes_get_size (bytes);
  return self;
}

HrBlob *
hr_blob_ref (HrBlob *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
blob_clear (gpointer data)
{
  HrBlob *self = data;

  if (self->fd >= 0)
    close (self->fd);
  g_clear_pointer (&self->bytes, g_bytes_unref);
  g_free (self->display_name);
}

void
hr_blob_unref (HrBlob *self)
{
  g_atomic_rc_box_release_full (self, blob_clear);
}

guint64
hr_blob_get_size (const HrBlob *self)
{
  return self->size;
}

gboolean
hr_blob_read (const HrBlob *self, guint64 offset, gpointer buffer, gsize size, GError **error)
{
  if (offset > self->size || size > self->size - offset)
    return hr_fail (error, HR_ERROR_INVALID, _ ("The file is truncated"));
  if (self->bytes != NULL)
    {
      if (size > 0)
        memcpy (buffer, (const guint8 *) g_bytes_get_data (self->bytes, NULL) + offset, size);
      return TRUE;
    }
  for (gsize done = 0; done < size;)
    {
      gssize count =
          pread (self->fd, (guint8 *) buffer + done, size - done, (off_t) (offset + done));

      if (count == 0)
        return fail_changed (self, error);
      if (count < 0 && errno != EINTR)
        return fail_errno (self, errno, error);
      done += MAX (count, 0);
    }
  return TRUE;
}

gboolean
hr_blob_check_unchanged (const HrBlob *self, GError **error)
{
  struct stat status;

  if (self->bytes != NULL)
    return TRUE;
  if (fstat (self->fd, &status) < 0)
    return fail_errno (self, errno, error);
  if ((guint64) status.st_size != self->size || status.st_mtim.tv_sec != self->modified.tv_sec ||
      status.st_mtim.tv_nsec != self->modified.tv_nsec)
    return fail_changed (self, error);
  return TRUE;
}

void
hr_blob_expect (const HrBlob *self, guint64 offset, guint64 size)
{
  if (self->bytes == NULL)
    posix_fadvise (self->fd, (off_t) offset, (off_t) size, POSIX_FADV_WILLNEED);
}
