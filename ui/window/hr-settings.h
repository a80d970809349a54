/* What is remembered between runs. It is a key file, so it works in a build that is not installed.
 * Each call reads it afresh, since several windows may be running. */
#pragma once

#include <glib.h>

/* Newest first. */
GStrv hr_settings_dup_recent (void);
void hr_settings_add_recent (const char *path);

int hr_settings_get_int (const char *key, int fallback);
void hr_settings_set_int (const char *key, int value);
