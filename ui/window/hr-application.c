#include "ui/window/hr-application.h"

#include "ui/document/hr-worker.h"
#include "ui/hr-resources.h"
#include "ui/window/hr-settings.h"

#define SHUTDOWN_WAIT_US (5 * G_USEC_PER_SEC)

static void
on_activate (GtkApplication *self)
{
  hr_main_window_new (self, g_object_steal_data (G_OBJECT (self), "request"));
}

/* Closing cancelled all work. It gets a moment to stop its child process and remove its drafts. */
static void
on_shutdown (GApplication *self)
{
  gint64 deadline = g_get_monotonic_time () + SHUTDOWN_WAIT_US;

  while (hr_worker_any_running () && g_get_monotonic_time () < deadline)
    if (!g_main_context_iteration (NULL, FALSE))
      g_usleep (2000);
}

void
hr_application_prepare (void)
{
  /* The graph and the charts are drawn with cairo, so OpenGL would only copy them. Without a GPU it
   * also makes the start three times as slow, and each frame ten times. */
  g_setenv ("GSK_RENDERER", "cairo", FALSE);
  hr_settings_choose_backend ();
}

AdwApplication *
hr_application_new (HrOpenRequest *request)
{
  AdwApplication *self;

  /* A static library's resources are linked only if something names them. */
  hr_get_resource ();
  self = adw_application_new (HR_APP_ID, G_APPLICATION_NON_UNIQUE);
  g_application_set_resource_base_path (G_APPLICATION (self), "/headroom");
  g_object_set_data_full (G_OBJECT (self), "request", request,
                          (GDestroyNotify) hr_open_request_free);
  g_signal_connect (self, "activate", G_CALLBACK (on_activate), NULL);
  g_signal_connect (self, "shutdown", G_CALLBACK (on_shutdown), NULL);
  return self;
}
