/* The model's modules with their peaks, under a heading and a search for ops and tensors. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_MODULE_LIST (hr_module_list_get_type ())
G_DECLARE_FINAL_TYPE (HrModuleList, hr_module_list, HR, MODULE_LIST, HrPane)

/* Keeps a reference to @document, and follows it and its selection. It scrolls by itself. */
GtkWidget *hr_module_list_new (HrDocument *document);

/* Moves the keyboard to the search entry. */
void hr_module_list_start_search (HrModuleList *self);
