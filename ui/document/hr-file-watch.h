/* Notices when a file is no longer the one that was read. */
#pragma once

#include <gio/gio.h>

typedef struct _HrFileWatch HrFileWatch;

/* Calls @changed on the main thread each time the file has been written anew or replaced. */
HrFileWatch *hr_file_watch_new (const char *path, void (*changed) (gpointer), gpointer user_data);
void hr_file_watch_free (HrFileWatch *self);
