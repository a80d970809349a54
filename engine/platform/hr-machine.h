/* What the operating system says of the hardware. */
#pragma once

#include <glib.h>

guint64 hr_machine_get_memory_bytes (void);
/* Of the processor's last level; 0 if that is unknown. */
guint64 hr_machine_get_cache_bytes (void);
/* In ASCII, or NULL. */
char *hr_machine_dup_processor_name (void);
