/* Draws a diagram with cairo alone, so that an exported picture is the one on screen. */
#pragma once

#include "ui/document/hr-selection.h"
#include "ui/graph/hr-diagram.h"
#include "ui/graph/hr-lettering.h"

typedef struct
{
  const HrDiagram *diagram;
  const HrPalette *palette;
  HrLettering *lettering;
  HrSelection *selection; /* may be NULL */
  HrRect viewport;        /* the part of the scene to draw */
  double zoom;            /* decides how much detail there is */
} HrPaint;

/* Draws the viewport's corner at the origin, with no background. */
void hr_paint_diagram (const HrPaint *paint, cairo_t *cr);
/* The whole scene, without text, squeezed into @area. */
void hr_paint_overview (const HrPaint *self, cairo_t *cr, const HrRect *area);
