/* The files in a zip archive, by their names below its one top folder. */
#pragma once

#include "engine/base/hr-blob.h"

typedef struct _HrArchive HrArchive;

HrArchive *hr_archive_open (HrBlob *blob, GError **error);
void hr_archive_free (HrArchive *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrArchive, hr_archive_free)

/* The first name that matches a pattern with `*`, or NULL. */
const char *hr_archive_find (const HrArchive *self, const char *pattern);
/* Unpacked. 0 if there is no such file. */
guint64 hr_archive_get_size (const HrArchive *self, const char *name);
/* Where the blob holds a file that is not empty. FALSE if that is compressed. */
gboolean hr_archive_locate (HrArchive *self, const char *name, guint64 *offset);
/* Fails with HR_ERROR_LIMIT, before it unpacks anything, if the file is larger than @limit. */
GBytes *hr_archive_read (HrArchive *self, const char *name, guint64 limit, GError **error);
