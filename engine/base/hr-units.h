/* Sizes as people read and type them. */
#pragma once

#include <glib.h>

/* "768 MiB", "1.6 GiB". */
char *hr_format_bytes (guint64 bytes);

/* Reads "200MiB", "2G", "2 GiB", "1,5 GB" or "4096", alike in every locale. K, M, G, T and KiB to
 * TiB are powers of 1024, and kB to TB powers of 1000; case does not matter. "1,500 MB" could mean
 * two things, and is refused. */
gboolean hr_parse_bytes (const char *text, guint64 *bytes, GError **error);
