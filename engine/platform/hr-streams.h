/* Pipes, locks and terminals. No descriptor made here passes to a child unasked. */
#pragma once

#include <gio/gio.h>
#include <stdio.h>

/* A file that has no name and lies in memory, so nothing is left behind. -1 with errno set. */
int hr_open_memory_file (const char *label);
/* The end to read from. @write_end gets the other. */
GInputStream *hr_open_pipe (int *write_end, GError **error);
/* These leave @file open. */
GInputStream *hr_stream_from (int file);
GOutputStream *hr_stream_to (int file);

/* Opens @path to read and write, locked until it is closed or the process dies. -1 if another has
 * it. */
int hr_open_locked (const char *path, gboolean create);

/* In columns. 0 if @stream is no terminal. */
guint hr_terminal_get_width (FILE *stream);
