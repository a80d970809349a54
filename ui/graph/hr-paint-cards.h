/* What hr-paint.c asks of hr-paint-cards.c. */
#pragma once

#include "ui/graph/hr-paint.h"

/* The zooms under which a card shows only its title, and then only its colour. */
#define HR_ZOOM_FULL 0.56
#define HR_ZOOM_TITLES 0.27

void hr_paint_card (const HrPaint *self, cairo_t *cr, guint box);
void hr_paint_stub_label (const HrPaint *self, cairo_t *cr, const HrLink *link, gboolean is_lit);
/* A triangle centred on a point, as before a group's name. */
void hr_paint_expander (cairo_t *cr, double x, double y, double size, gboolean is_open);
HrColor hr_paint_get_heat (const HrPaint *self, guint box);
/* "peak 868 → 58 MiB". */
char *hr_paint_dup_peak (const HrEntryFigures *figures);

static inline void
hr_cairo_rect (cairo_t *cr, const HrRect *rect, double radius)
{
  hr_cairo_rounded_rectangle (cr, rect->x, rect->y, rect->width, rect->height, radius);
}
