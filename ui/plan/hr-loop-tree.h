/* A group of regions in words: a line for each loop, and one for all loops that are alike. */
#pragma once

#include "ui/plan/hr-region-groups.h"

typedef struct
{
  guint depth;
  char *text;     /* "for each of 12 heads" */
  GArray *levels; /* guint: those of the group that it stands for */
} HrLoopLine;

/* An array of HrLoopLine that owns them, each after the loop around it. */
GArray *hr_region_group_list_lines (const HrRegionGroup *self);

/* Slow. By how much the arena would grow without the loops of @line, or without the whole group if
 * that is NULL. For a group that is switched off, it is what switching it on would take off. FALSE
 * if the plan is refused either way. */
gboolean hr_region_group_weigh (const HrRegionGroup *self, const HrLoopLine *line, gint64 *growth);
/* "+2 GiB". */
char *hr_format_growth (gint64 bytes);
