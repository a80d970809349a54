/* What the operating system says of the hardware. */
#pragma once

#include <glib.h>

#define HR_MAX_CORES 1024

/* 1 for each core that this process may run on, and 0 for the rest. */
void hr_machine_mark_own_cores (int marks[HR_MAX_CORES]);
guint64 hr_machine_get_memory_bytes (void);
/* Of the processor's last level; 0 if that is unknown. */
guint64 hr_machine_get_cache_bytes (void);
/* In ASCII, or NULL. */
char *hr_machine_dup_processor_name (void);
