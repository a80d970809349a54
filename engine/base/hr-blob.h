/* The bytes of a file or of memory, read on demand. A file is never mapped, so one that is cut
 * short gives an error and not a signal. Safe from any thread. */
#pragma once

#include <glib.h>

typedef struct _HrBlob HrBlob;

/* Refuses anything but a regular file. A missing one gives G_IO_ERROR_NOT_FOUND. */
HrBlob *hr_blob_open (const char *path, GError **error);
HrBlob *hr_blob_new_for_bytes (GBytes *bytes);
HrBlob *hr_blob_ref (HrBlob *self);
void hr_blob_unref (HrBlob *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrBlob, hr_blob_unref)

/* As it was when opened. */
guint64 hr_blob_get_size (const HrBlob *self);
/* Reads exactly @size bytes. */
gboolean hr_blob_read (const HrBlob *self, guint64 offset, gpointer buffer, gsize size,
                       GError **error);
/* Says that these bytes will be read soon, and returns at once. */
void hr_blob_expect (const HrBlob *self, guint64 offset, guint64 size);
/* Fails if the file has been written to since it was opened. One that was only renamed, deleted or
 * replaced by another can still be read. */
gboolean hr_blob_check_unchanged (const HrBlob *self, GError **error);
