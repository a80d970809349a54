/* Drives the real window on an X server of its own. Pointer and keys come through that server, from
 * xdotool; what the window shows is read from its widgets. Nothing here sleeps for a set time. */
#pragma once

#include "ui/memory/hr-chart-area.h"
#include "ui/window/hr-application.h"

/* Starts the server, and gives the program an empty home. Call it before anything else of GLib's.
 */
void hr_driver_start_server (void);
/* Starts the application, with no window yet. */
void hr_driver_start (void);
void hr_driver_stop (void);

/* Takes @request, which may be NULL. Returns once the window is drawn. */
HrMainWindow *hr_driver_open (HrOpenRequest *request);
/* Destroys every window without asking. */
void hr_driver_close (void);
HrDocument *hr_driver_get_document (void);
HrSnapshot *hr_driver_get_snapshot (void);

/* 90 s from now, or as many as $HEADROOM_TEST_PATIENCE says. */
gint64 hr_driver_get_deadline (void);
/* Runs the main loop for a moment; past @deadline, fails and lists what the window shows. */
void hr_driver_wait_step (gint64 deadline, const char *what);
#define hr_wait_until(condition)                                                                   \
  for (gint64 deadline = hr_driver_get_deadline (); !(condition);)                                 \
  hr_driver_wait_step (deadline, G_STRLOC ": " #condition)
/* Until all input is handled, no work is running, and the result is drawn. */
void hr_driver_settle (void);

/* The widget in sight whose label or accessible name matches a glob, or NULL. Menus and dialogs
 * come first. */
GtkWidget *hr_driver_find (const char *pattern);
GtkWidget *hr_driver_find_type (GType type);
/* The same, but waits for it. */
GtkWidget *hr_driver_see (const char *pattern);
/* Calls @func on every widget in sight, until it returns TRUE for one. */
GtkWidget *hr_driver_visit (gboolean (*func) (GtkWidget *widget, gconstpointer data),
                            gconstpointer data);
/* NULL if there is none. */
GtkWindow *hr_driver_get_dialog (void);

/* Places are in @widget's own coordinates. All of these settle afterwards. */
void hr_driver_move (GtkWidget *widget, double x, double y);
void hr_driver_click_at (GtkWidget *widget, double x, double y);
void hr_driver_drag (GtkWidget *widget, double x, double y, double to_x, double to_y);
/* Away from the person for a positive count. */
void hr_driver_turn_wheel (int notches);
/* These scroll it into sight first. */
void hr_driver_hover (const char *pattern);
void hr_driver_click (const char *pattern);
/* As xdotool names them, parted by spaces: "ctrl+z Return". */
void hr_driver_press (const char *keys);
/* Replaces the focused entry's text, and presses Enter. */
void hr_driver_enter (const char *text);
/* Answers the file chooser that is opening. */
void hr_driver_choose_file (const char *path);
/* A real drag needs a second program; this gives the window what it would get from one. */
void hr_driver_drop_file (const char *path);

/* Runs xdotool and handles what it sends, but does not wait for work to end. */
void hr_driver_run (const char *format, ...) G_GNUC_PRINTF (1, 2);
/* Likewise, for keys. */
void hr_driver_send_keys (const char *keys);
