#include "engine/platform/hr-machine.h"

#include <sched.h>
#include <unistd.h>

void
hr_machine_mark_own_cores (int marks[HR_MAX_CORES])
{
  cpu_set_t own;

  CPU_ZERO (&own);
  sched_getaffinity (0, sizeof own, &own);
  for (int core = 0; core < HR_MAX_CORES; core++)
    marks[core] = CPU_ISSET (core, &own) != 0;
}

guint64
hr_machine_get_memory_bytes (void)
{
  return (guint64) sysconf (_SC_PHYS_PAGES) * (guint64) sysconf (_SC_PAGESIZE);
}

guint64
hr_machine_get_cache_bytes (void)
{
#ifdef _SC_LEVEL3_CACHE_SIZE
  long bytes = sysconf (_SC_LEVEL3_CACHE_SIZE);

  return (guint64) MAX (bytes, 0);
#else
  return 0;
#endif
}

char *
hr_machine_dup_processor_name (void)
{
  g_autoptr (GRegex) pattern =
      g_regex_new ("^model name\\s*: ([ -~]+)$", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
  g_autofree char *text = NULL;
  g_autoptr (GMatchInfo) match = NULL;

  if (!g_file_get_contents ("/proc/cpuinfo", &text, NULL, NULL) ||
      !g_regex_match (pattern, text, 0, &match))
    return NULL;
  return g_strstrip (g_match_info_fetch (match, 1));
}
