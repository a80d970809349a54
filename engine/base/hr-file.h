/* Writing files whole or not at all. */
#pragma once

#include <glib.h>

/* Writes to a temporary file beside the target, which only hr_file_writer_commit() replaces.
 * Nothing is left if the process is killed before. A symbolic link is followed, and the old file's
 * permissions are kept. A pipe or a device is written directly. Errors name the target. */
typedef struct _HrFileWriter HrFileWriter;

HrFileWriter *hr_file_writer_new (const char *path, GError **error);
/* Buffered, so a failure may show only in a later write or in the commit. */
gboolean hr_file_writer_write (HrFileWriter *self, gconstpointer data, gsize size, GError **error);
/* The bytes written so far. */
guint64 hr_file_writer_get_offset (const HrFileWriter *self);
/* Puts what was written on the disk, so that a commit can no longer run out of space. */
gboolean hr_file_writer_flush (HrFileWriter *self, GError **error);
/* Fails if any write did. Call it once. */
gboolean hr_file_writer_commit (HrFileWriter *self, GError **error);
/* Without a commit, leaves the target as it was. */
void hr_file_writer_free (HrFileWriter *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrFileWriter, hr_file_writer_free)

/* All of the above in one call. */
gboolean hr_file_write (const char *path, gconstpointer data, gsize size, GError **error);

/* Whether both paths exist and lead to one file, through links of either kind. */
gboolean hr_file_is_same (const char *a, const char *b);
