/* A tree of processes that has no network, and sees only the system's programs and what it is
 * given. What it writes is not to be trusted, so nothing here follows a link in it. */
#pragma once

#include <gio/gio.h>

typedef struct
{
  const char *outside, *inside;
  gboolean is_writable;
} HrMount;

/* @mounts ends with a NULL one; a read-only one need not exist. @environment is all that there is.
 * The tree ends with the returned process, and with this one. Its output goes to the file @log. */
GSubprocess *hr_sandbox_start (const HrMount *mounts, const char *const *environment,
                               const char *const *command, const char *log, GError **error);

typedef struct
{
  guint64 bytes; /* that no file backs */
  guint tasks;   /* processes and threads */
  int largest;   /* the process with most bytes, or 0 */
  guint64 largest_bytes;
} HrSandboxUse;

HrSandboxUse hr_sandbox_measure (GSubprocess *sandbox);
void hr_sandbox_end_largest (const HrSandboxUse *use);

/* Each takes a name that lies directly in a folder which the tree can write to. */
GInputStream *hr_sandbox_read (const char *path, guint64 *size);
GSocketConnection *hr_sandbox_connect (const char *path);

/* For a secret. */
gboolean hr_random_fill (gpointer bytes, gsize size);
