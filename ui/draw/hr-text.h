/* Labels and boxes for cairo drawing. Safe from any thread. */
#pragma once

#include "ui/draw/hr-palette.h"

#include <pango/pango.h>

#define HR_TEXT_FAMILY "Cantarell,Sans"

typedef struct
{
  double size; /* pixels */
  HrColor color;
  gboolean bold;
  double xalign, yalign; /* the part of the label that lies left of, and above, its place */
  double max_width;      /* longer text loses its middle; 0 for no limit */
} HrTextStyle;

/* @text is one line, and never markup. Both return its width. */
double hr_text_measure (cairo_t *cr, const char *text, const HrTextStyle *style);
double hr_text_draw (cairo_t *cr, double x, double y, const char *text, const HrTextStyle *style);

/* What those two draw, for text that needs more. */
PangoLayout *hr_text_create_layout (cairo_t *cr, const char *text, const HrTextStyle *style);

void hr_cairo_rounded_rectangle (cairo_t *cr, double x, double y, double width, double height,
                                 double radius);
/* Fills one in the present colour, with its tip at (@x, @y). An @angle of 0 points right. */
void hr_cairo_arrowhead (cairo_t *cr, double x, double y, double angle, double size);
