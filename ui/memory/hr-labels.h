/* Short names for the things on the timeline. */
#pragma once

#include "engine/program/hr-program.h"

/* The last two parts of a module's path: "attention › self". Only the last, if they are long. */
char *hr_label_module (const char *module);
/* "Softmax in attention › self". */
char *hr_label_node (const HrGraph *graph, guint node);
/* An input's or an output's own name; for another tensor, its op's label. */
char *hr_label_tensor (const HrGraph *graph, guint tensor);
/* "7.9 s", "12 ms". */
char *hr_label_seconds (double seconds);
/* "868 MiB", "at most 868 MiB" or "at least 868 MiB", as the program's sizes are known. */
char *hr_label_bytes (const HrProgram *program, guint64 bytes);
/* Likewise, for a figure that is no one program's. */
char *hr_label_bound (HrSizeKind kind, guint64 bytes);
