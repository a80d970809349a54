/* What is remembered between runs. The keys are in data/org.headroom.Headroom.gschema.xml. */
#pragma once

#include <gio/gio.h>

/* Call it before any thread starts. */
void hr_settings_choose_backend (void);
/* Lent for good. NULL only if the schema is not installed. */
GSettings *hr_settings_get (void);

/* Newest first. */
GStrv hr_settings_dup_recent (void);
void hr_settings_add_recent (const char *path);
