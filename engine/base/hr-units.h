/* Sizes as people read and type them. */
#pragma once

#include <glib.h>

/* "768 MiB", "1.6 GiB". */
char *hr_format_bytes (guint64 bytes);
