/* A scrollable list with rows of one height. It makes widgets only for the
 * rows in sight, where GtkListView makes 200, so that filling it never holds the main loop. */
#pragma once

#include "engine/graph/hr-graph.h"

#include <gtk/gtk.h>

#define HR_TYPE_ROW_LIST (hr_row_list_get_type ())
G_DECLARE_FINAL_TYPE (HrRowList, hr_row_list, HR, ROW_LIST, GtkWidget)

typedef struct
{
  GtkWidget *(*create) (gpointer owner);
  void (*fill) (gpointer owner, GtkWidget *row, guint position);
  /* The row was clicked, or stepped to with the keys. */
  void (*choose) (gpointer owner, guint position);
  /* The pointer is over the row, or with HR_NONE over none. */
  void (*hover) (gpointer owner, guint position);
  /* Right (1), Left (-1), or Enter or a double click (0). May be NULL. */
  void (*expand) (gpointer owner, guint position, int direction);
} HrRowListSource;

/* @source is static, and @owner outlives the list. */
GtkWidget *hr_row_list_new (const HrRowListSource *source, gpointer owner);
/* A scrolled window around it. */
GtkWidget *hr_row_list_wrap (HrRowList *self);
/* Fills the rows again. */
void hr_row_list_set_count (HrRowList *self, guint count);
/* Positions may be HR_NONE. A newly selected row is scrolled into sight. */
void hr_row_list_set_marks (HrRowList *self, guint selected, guint lit);
guint hr_row_list_get_selected (HrRowList *self);
/* The position that @widget's row shows. */
guint hr_row_list_find_position (HrRowList *self, GtkWidget *widget);
void hr_row_list_scroll_to_top (HrRowList *self);
