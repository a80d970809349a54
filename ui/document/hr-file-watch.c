#include "ui/document/hr-file-watch.h"

#include <stdlib.h>
#include <sys/stat.h>

struct _HrFileWatch
{
  char *path;
  struct stat seen;
  GFileMonitor
      *monitors[2]; /* of the path, and of what a link there leads to; either may be NULL */
  void (*changed) (gpointer);
  gpointer user_data;
};

static void
on_event (HrFileWatch *self, GFile *file, GFile *other, GFileMonitorEvent event)
{
  struct stat now;

  if (event != G_FILE_MONITOR_EVENT_CHANGES_DONE_HINT || stat (self->path, &now) != 0)
    return;
  if (now.st_ino == self->seen.st_ino && now.st_size == self->seen.st_size &&
      now.st_mtim.tv_sec == self->seen.st_mtim.tv_sec &&
      now.st_mtim.tv_nsec == self->seen.st_mtim.tv_nsec)
    return;
  self->seen = now;
  self->changed (self->user_data);
}

static GFileMonitor *
monitor (HrFileWatch *self, const char *path)
{
  g_autoptr (GFile) file = g_file_new_for_path (path);
  GFileMonitor *result = g_file_monitor_file (file, G_FILE_MONITOR_NONE, NULL, NULL);

  if (result != NULL)
    g_signal_connect_swapped (result, "changed", G_CALLBACK (on_event), self);
  return result;
}

HrFileWatch *
hr_file_watch_new (const char *path, void (*changed) (gpointer), gpointer user_data)
{
  HrFileWatch *self = g_new (HrFileWatch, 1);
  g_autofree char *target = realpath (path, NULL);

  *self = (HrFileWatch){ g_strdup (path), .changed = changed, .user_data = user_data };
  stat (path, &self->seen);
  self->monitors[0] = monitor (self, path);
  if (target != NULL && !g_str_equal (target, path))
    self->monitors[1] = monitor (self, target);
  return self;
}

void
hr_file_watch_free (HrFileWatch *self)
{
  for (guint i = 0; i < G_N_ELEMENTS (self->monitors); i++)
    if (self->monitors[i] != NULL)
      {
        g_signal_handlers_disconnect_by_data (self->monitors[i], self);
        g_object_unref (self->monitors[i]);
      }
  g_free (self->path);
  g_free (self);
}
