/* What the operating system says of memory, in bytes, and of limits. */
#pragma once

#include <glib.h>

/* Gives the allocator's free pages back to the system, so that they are not counted. */
void hr_meter_trim (void);
/* The process's resident set, counted page by page. */
guint64 hr_meter_get_resident (void);
/* What of that lies in mapped files. */
guint64 hr_meter_get_mapped (void);
/* The resident set from the kernel's counters: quick, but it may lag by some pages for each core.
 */
guint64 hr_meter_get_resident_quickly (void);
/* FALSE where the kernel cannot reset the high-water mark. */
gboolean hr_meter_reset_peak (void);
/* The resident set's high-water mark since the reset. */
guint64 hr_meter_get_peak (void);

/* What the process can take before it swaps, or passes `ulimit -m` or a limit of its control
 * groups; G_MAXUINT64 if that is unknown. @root is "/" but for tests. */
guint64 hr_meter_get_free (const char *root);
/* What a limit on the address space leaves, or G_MAXUINT64. The figure above heeds it too. */
guint64 hr_meter_get_address_room (void);
/* The cores' worth of time that its control groups allow the process, or G_MAXUINT. */
double hr_meter_get_core_quota (const char *root);
