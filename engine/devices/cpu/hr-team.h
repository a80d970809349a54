/* OpenMP's threads. One that runs out of work helps those that have not, so that a slower core or a
 * last chunk keeps nobody waiting for long. */
#pragma once

#include <glib.h>

/* Does items [@begin, @end). @thread is under the number of threads. */
typedef void (*HrRangeFunc) (gpointer job, gint64 begin, gint64 end, guint thread);

/* Cuts @count items into @shares, which @threads take as they come free. Waits for all. */
void hr_team_run (guint threads, gint64 count, gint64 shares, HrRangeFunc func, gpointer job);

/* Does @count items in order on this thread, until others of its team are idle; they then share
 * the rest. Denormals are flushed meanwhile, and @func's thread is always 0. An item's @cost is its
 * number of multiplications. */
void hr_team_offer (gint64 count, gint64 cost, HrRangeFunc func, gpointer job);
