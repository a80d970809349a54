/* Sizes as people read and type them. */
#pragma once

#include <glib.h>

/* "768 MiB", "1.6 GiB". */
char *hr_format_bytes (guint64 bytes);

/* Reads "200MiB", "2G", "2 GiB", "1,5 GB" or "4096", alike in every locale. K, M, G, T and KiB to
 * TiB are powers of 1024, and kB to TB powers of 1000; case does not matter. "1,500 MB" and
 * "1.500 MB" could each mean two things, and are refused. */
gboolean hr_parse_bytes (const char *text, guint64 *bytes, GError **error);
/* For a file, whose format says that a point marks a fraction. */
gboolean hr_parse_stored_bytes (const char *text, guint64 *bytes);

/* Reads a whole number such as "4096", "4,096", "4k" or "1.5M", where k and M are powers of 1024.
 */
gboolean hr_parse_count (const char *text, gint64 least, gint64 most, gint64 *count);
