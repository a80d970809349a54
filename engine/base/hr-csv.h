#pragma once

#include <glib.h>

/* One cell. An apostrophe keeps a spreadsheet from taking it for a formula. */
void hr_csv_append_text (GString *csv, const char *text);
