/* Temporary files that do not outlast this process, however it ends. */
#pragma once

#include <glib.h>

/* A file to write in @folder that has no name yet. -1 if the file system has no such files. */
int hr_open_unnamed (const char *folder);
/* Gives such a file the name @path, which must be new. FALSE with errno set. */
gboolean hr_name_unnamed (int file, const char *path);

/* A file or a folder of our own, which is removed when this is freed or the process dies. */
typedef struct _HrTemporary HrTemporary;

/* @path need not be there yet. */
HrTemporary *hr_temporary_new (const char *path, GError **error);
void hr_temporary_free (HrTemporary *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrTemporary, hr_temporary_free)

/* A hidden name in @folder that nothing else has. */
char *hr_temporary_dup_name (const char *folder);
