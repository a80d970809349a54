/* Styles, measures and loads the icons of a large tree of widgets a slice at a time, so that the
 * frame in which it first shows does not hold the main loop. */
#pragma once

#include <gtk/gtk.h>

/* @widget is in its window, but not mapped. Calls @done at the end, unless the idle source that
 * this returns is removed first. */
guint hr_warm_up (GtkWidget *widget, void (*done) (gpointer data), gpointer data);
