/* What headroom-cli prints. Control characters in a model's names never reach the terminal. */
#pragma once

#include "engine/base/hr-json.h"
#include "engine/base/hr-progress.h"

/* Each prints a line to standard output. A paragraph is wrapped on a terminal. */
void hr_print_line (const char *format, ...) G_GNUC_PRINTF (1, 2);
void hr_print_heading (const char *format, ...) G_GNUC_PRINTF (1, 2);
void hr_print_paragraph (const char *text);
void hr_print_gap (void);
/* Takes @object. */
void hr_print_json (json_t *object);
/* To standard error, after the program's name. */
void hr_print_error (const char *message);

/* A bar chart of @values, each column the largest of those that fall in it. */
void hr_print_chart (const guint64 *values, guint count, const char *top_label);

/* Text that lives until the program ends, so that a report needs no variable for each figure. */
const char *hr_text (const char *format, ...) G_GNUC_PRINTF (1, 2);
const char *hr_text_take (char *text);
const char *hr_text_bytes (guint64 bytes);
const char *hr_text_seconds (double seconds);

typedef struct _HrTable HrTable;

/* @alignments has an 'l' or an 'r' for each column. */
HrTable *hr_table_new (const char *alignments);
/* A text for each column. */
void hr_table_add (HrTable *self, ...);
/* Prints it indented, and frees it. With @has_header, the first row is dimmed. */
void hr_table_print (HrTable *self, gboolean has_header);

/* Draws a bar on standard error if that is a terminal. The first Ctrl-C cancels it. */
const HrProgress *hr_console_start_progress (void);
