#include "engine/devices/cpu/hr-team.h"

#include "engine/devices/cpu/hr-cpu.h"

#include <omp.h>
#include <stdatomic.h>

/* The multiplications that are worth handing over, and that pass between looks for help. */
#define GRAIN 500000

/* Of the team that this thread works in, if any. */
static _Thread_local atomic_int *idle_threads;

void
hr_team_run (guint threads, gint64 count, gint64 shares, HrRangeFunc func, gpointer job)
{
  atomic_int idle = 0;

#pragma omp parallel num_threads(threads)
  {
    atomic_int *outer = idle_threads;

    idle_threads = &idle;
#pragma omp for schedule(dynamic) nowait
    for (gint64 i = 0; i < shares; i++)
      func (job, count * i / shares, count * (i + 1) / shares, (guint) omp_get_thread_num ());
    idle_threads = outer;
    /* It takes tasks while it waits at the barrier. */
    idle++;
  }
}

/* Apart from its task, since Clang 14 crashes on a call through a pointer that a task captures. */
static void
run_part (gint64 begin, gint64 end, HrRangeFunc func, gpointer job)
{
  guint64 saved = hr_cpu_flush_denormals ();

  func (job, begin, end, 0);
  hr_cpu_restore_denormals (saved);
}

static void
share_with_idle (gint64 begin, gint64 count, gint64 parts, HrRangeFunc func, gpointer job)
{
  for (gint64 i = 0; i < parts; i++)
#pragma omp task
    run_part (begin + count * i / parts, begin + count * (i + 1) / parts, func, job);
#pragma omp taskwait
}

void
hr_team_offer (gint64 count, gint64 cost, HrRangeFunc func, gpointer job)
{
  gint64 step = idle_threads != NULL ? hr_divide_up (GRAIN, cost) : count;
  guint64 saved = hr_cpu_flush_denormals ();

  for (gint64 i = 0; i < count; i += step)
    {
      gint64 parts = MIN ((count - i) / step, idle_threads != NULL ? 1 + *idle_threads : 1);

      if (parts > 1)
        {
          share_with_idle (i, count - i, parts, func, job);
          break;
        }
      func (job, i, MIN (i + step, count), 0);
    }
  hr_cpu_restore_denormals (saved);
}
