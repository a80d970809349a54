/* UTF-8 text in a terminal's columns, of which a Chinese character takes two. */
#pragma once

#include <glib.h>

guint hr_columns_count (const char *text);

/* As much of the start of @text as fits in @width columns. */
char *hr_columns_clip (const char *text, guint width);

/* Lines of at most @width columns, broken at spaces and between wide characters. A longer word gets
 * a line of its own. */
GStrv hr_columns_wrap (const char *text, guint width);
