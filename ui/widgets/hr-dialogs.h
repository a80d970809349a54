/* Telling and asking. Each belongs to the window that @widget is in. */
#pragma once

#include "ui/widgets/hr-widgets.h"

/* @button and @action may be NULL. */
void hr_show_toast (GtkWidget *widget, const char *text, const char *button, const char *action);
void hr_show_message (GtkWidget *widget, const char *heading, const char *body);
/* Says nothing of a cancelled operation. */
void hr_show_error (GtkWidget *widget, const char *heading, const GError *error);

typedef struct
{
  const char *title;
  const char *name;     /* suggested for saving; NULL to open a file */
  const char *beside;   /* a file in the folder to start from, or NULL */
  const char *kind;     /* what the files are called */
  const char *patterns; /* parted by spaces */
} HrFileRequest;

/* @path is NULL if nothing was chosen. Not called if @widget has left its window by then. */
typedef void (*HrFileFunc) (GtkWidget *widget, const char *path, gconstpointer data);
void hr_choose_file (GtkWidget *widget, const HrFileRequest *request, HrFileFunc chosen,
                     gconstpointer data);

/* The file's name without its folder and its ending, fit for showing. */
char *hr_path_dup_stem (const char *path);
/* The chooser asked about replacing @chosen only. FALSE, after saying so, if @named, which is that
 * with an ending added, is another file that exists. */
gboolean hr_check_not_overwriting (GtkWidget *widget, const char *chosen, const char *named);
