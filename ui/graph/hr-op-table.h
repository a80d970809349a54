/* A sortable table of memory, FLOPs and weights, by module and by op. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_OP_TABLE (hr_op_table_get_type ())
G_DECLARE_FINAL_TYPE (HrOpTable, hr_op_table, HR, OP_TABLE, HrPane)

/* Keeps a reference to @document, and follows it and its selection. It scrolls by itself. */
GtkWidget *hr_op_table_new (HrDocument *document);
