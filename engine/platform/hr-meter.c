#include "engine/platform/hr-meter.h"

#include <fcntl.h>
#include <malloc.h>
#include <math.h>
#include <sys/resource.h>
#include <unistd.h>

#define KIB 1024
/* How far the kernel's counters can be from a count of the pages. */
#define COUNTER_SLACK ((guint64) 1 << 20)

/* The number after @key at the start of a line, or @fallback. It allocates nothing. */
static guint64
read_figure (const char *path, const char *key, guint64 fallback)
{
  char text[8192] = "\n", pattern[64], *end;
  int file = open (path, O_RDONLY | O_CLOEXEC);
  const char *found;
  gssize length;
  guint64 figure;

  if (file < 0)
    return fallback;
  length = read (file, text + 1, sizeof text - 2);
  text[1 + MAX (length, 0)] = '\0';
  close (file);
  g_snprintf (pattern, sizeof pattern, "\n%s", key);
  found = strstr (text, pattern);
  if (found == NULL)
    return fallback;
  found += strlen (pattern);
  figure = g_ascii_strtoull (found, &end, 10);
  return end > found ? figure : fallback;
}

void
hr_meter_trim (void)
{
#ifdef __GLIBC__
  malloc_trim (0);
#endif
}

guint64
hr_meter_get_resident_quickly (void)
{
  return read_figure ("/proc/self/status", "VmRSS:", 0) * KIB;
}

guint64
hr_meter_get_resident (void)
{
  guint64 bytes = read_figure ("/proc/self/smaps_rollup", "Rss:", 0) * KIB;

  return bytes > 0 ? bytes : hr_meter_get_resident_quickly ();
}

guint64
hr_meter_get_mapped (void)
{
  return read_figure ("/proc/self/status", "RssFile:", 0) * KIB;
}

gboolean
hr_meter_reset_peak (void)
{
  int file = open ("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
  gboolean done = file >= 0 && write (file, "5", 1) == 1;

  if (file >= 0)
    close (file);
  return done;
}

guint64
hr_meter_get_peak (void)
{
  guint64 mark = read_figure ("/proc/self/status", "VmHWM:", 0) * KIB;
  guint64 now = hr_meter_get_resident ();

  return mark > now + COUNTER_SLACK ? mark : now;
}

/* Where the two versions of control groups keep their figures. */
typedef struct
{
  const char *limit, *usage, *active_cache, *inactive_cache;
} GroupFiles;

static const GroupFiles version_1 = { "memory.limit_in_bytes", "memory.usage_in_bytes",
                                      "total_active_file ", "total_inactive_file " };
static const GroupFiles version_2 = { "memory.max", "memory.current", "active_file ",
                                      "inactive_file " };

static guint64
read_group_figure (const char *folder, const char *name, const char *key, guint64 fallback)
{
  g_autofree char *path = g_build_filename (folder, name, NULL);

  return read_figure (path, key, fallback);
}

typedef double (*GroupFunc) (const char *folder, gboolean is_version_2);

/* The least of @least and of what @func says of the process's groups, and of those above them. */
static double
find_least (const char *root, const char *controller, GroupFunc func, double least)
{
  g_autofree char *path = g_build_filename (root, "proc/self/cgroup", NULL), *text = NULL;
  g_auto (GStrv) lines =
      g_strsplit (g_file_get_contents (path, &text, NULL, NULL) ? text : "", "\n", -1);

  for (guint i = 0; lines[i] != NULL; i++)
    {
      g_auto (GStrv) fields = g_strsplit (lines[i], ":", 3); /* id, controllers, group */

      if (g_strv_length (fields) != 3 ||
          (*fields[1] != '\0' && strstr (fields[1], controller) == NULL))
        continue;
      for (char *end = fields[2] + strlen (fields[2]); end != NULL; end = strrchr (fields[2], '/'))
        {
          g_autofree char *folder = NULL;
          double figure;

          *end = '\0';
          folder = g_build_filename (root, "sys/fs/cgroup", fields[1], fields[2], NULL);
          figure = func (folder, *fields[1] == '\0');
          least = MIN (least, figure);
        }
    }
  return least;
}

/* Cached files are given up on demand. */
static double
get_room (const char *folder, gboolean is_version_2)
{
  const GroupFiles *files = is_version_2 ? &version_2 : &version_1;
  guint64 limit = read_group_figure (folder, files->limit, "", G_MAXUINT64);
  guint64 usage = read_group_figure (folder, files->usage, "", 0);
  guint64 cache = read_group_figure (folder, "memory.stat", files->active_cache, 0) +
                  read_group_figure (folder, "memory.stat", files->inactive_cache, 0);

  usage -= MIN (usage, cache);
  return limit != G_MAXUINT64 ? (double) (limit - MIN (limit, usage)) : INFINITY;
}

/* No quota is "max" in version 2, and -1 in version 1. */
static double
get_quota (const char *folder, gboolean is_version_2)
{
  const char *name = is_version_2 ? "cpu.max" : "cpu.cfs_quota_us";
  guint64 quota = read_group_figure (folder, name, "", G_MAXUINT64), period;
  g_autofree char *before = g_strdup_printf ("%" G_GUINT64_FORMAT " ", quota);

  period = is_version_2 ? read_group_figure (folder, name, before, 0)
                        : read_group_figure (folder, "cpu.cfs_period_us", "", 0);
  return quota != G_MAXUINT64 && period > 0 ? (double) quota / (double) period : INFINITY;
}

double
hr_meter_get_core_quota (const char *root)
{
  return find_least (root, "cpu", get_quota, G_MAXUINT);
}

guint64
hr_meter_get_address_room (void)
{
  guint64 mapped = read_figure ("/proc/self/status", "VmSize:", 0) * KIB;
  struct rlimit limit;

  return getrlimit (RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY
             ? limit.rlim_cur - MIN (limit.rlim_cur, mapped)
             : G_MAXUINT64;
}

guint64
hr_meter_get_free (const char *root)
{
  guint64 available = read_group_figure (root, "proc/meminfo", "MemAvailable:", G_MAXUINT64);
  double room = find_least (root, "memory", get_room,
                            available != G_MAXUINT64 ? (double) available * KIB : INFINITY);
  guint64 addresses = hr_meter_get_address_room ();
  struct rlimit limit;

  if (getrlimit (RLIMIT_RSS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    room =
        fmin (room, fmax (0, (double) limit.rlim_cur - (double) hr_meter_get_resident_quickly ()));
  return room < (double) addresses ? (guint64) room : addresses;
}
