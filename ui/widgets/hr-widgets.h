/* Small things that every part of the window makes. Text is never markup. */
#pragma once

#include "engine/base/hr-error.h"

#include <adwaita.h>

/* A label that starts at the left and wraps. @classes are parted by spaces, and may be NULL. */
GtkWidget *hr_text_label_new (const char *text, const char *classes);
/* Hides the label if @text is NULL. */
void hr_text_label_set (GtkWidget *label, const char *text);
/* One line, which loses its middle when it is too long. */
GtkWidget *hr_line_label_new (const char *text, const char *classes);
/* @action may be NULL. */
GtkWidget *hr_text_button_new (const char *label, const char *action, const char *classes);
GtkWidget *hr_icon_button_new (const char *icon, const char *name, const char *action);
/* A padded card whose children run downwards. */
GtkWidget *hr_card_new (void);
GtkWidget *hr_boxed_list_new (void);
/* An AdwActionRow. @subtitle may be NULL. */
GtkWidget *hr_row_new (const char *title, const char *subtitle);
void hr_row_set_subtitle (GtkWidget *row, const char *subtitle);
/* A spin button that also takes "4k". What is no number leaves it as it was. */
GtkWidget *hr_count_spin_new (double least, double most);
/* Once for each new value: whether it was typed, and not stepped to. */
gboolean hr_count_spin_was_typed (GtkSpinButton *spin);
GtkWidget *hr_scroller_new (GtkWidget *child);

/* Appends @child to @box, and returns it. */
GtkWidget *hr_append (gpointer box, GtkWidget *child);
void hr_list_box_clear (GtkWidget *list);
void hr_add_classes (GtkWidget *widget, const char *classes);
void hr_set_class (GtkWidget *widget, const char *name, gboolean wanted);
/* What a screen reader calls it. */
void hr_set_name (GtkWidget *widget, const char *name);
/* That, and its tooltip. */
void hr_describe (GtkWidget *widget, const char *name);

/* An index kept on a row or a button, for its handlers. */
void hr_set_index (gpointer object, guint index);
guint hr_get_index (gpointer object);

/* Once they are laid out, scrolls as little as shows @top and then as much as fits down to @bottom.
 */
void hr_scroll_to (GtkWidget *top, GtkWidget *bottom);

/* A row of buttons that touch, and share its width. */
GtkWidget *hr_button_row_new (void);
/* Appends a button, which calls @clicked with @data. @tooltip may be NULL. */
GtkWidget *hr_button_row_add (GtkWidget *row, const char *label, const char *tooltip,
                              GCallback clicked, gpointer data);
/* As hr_text_label_set(), but takes @text. */
void hr_text_label_take (GtkWidget *label, char *text);
/* Lets a button lose the end of its label where there is too little room. */
void hr_button_let_shrink (GtkWidget *button);

/* An object of a template, and the field that gets it. */
typedef struct
{
  const char *name;
  gssize offset;
} HrChildName;

#define HR_CHILD_NAME(Type, field)                                                                 \
  {                                                                                                \
#field, G_STRUCT_OFFSET(Type, field)                                                           \
  }

/* @path is under ui/. @children ends with a NULL name. */
void hr_class_set_template (gpointer klass, const char *path, const HrChildName *children);
/* Labels a button "3 More…", and hides it if there are none. */
void hr_more_button_set (GtkWidget *button, guint count);
