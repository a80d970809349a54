/* The colours of everything that is drawn. Hues that carry meaning differ in lightness too, and no
 * meaning rests on red against green. */
#pragma once

#include "engine/program/hr-purpose.h"

#include <cairo.h>
#include <glib.h>

typedef struct
{
  double red, green, blue;
} HrColor;

#define HR_N_CATEGORIES 7

typedef struct
{
  gboolean dark;
  HrColor background; /* behind the graph and the charts */
  HrColor card;       /* a node's body */
  HrColor text, dim_text;
  HrColor grid;      /* hairlines */
  HrColor border;    /* outlines of cards */
  HrColor edge;      /* lines between nodes */
  HrColor selection; /* selected and hovered things */
  HrColor baseline;  /* without a plan */
  HrColor planned;   /* with it; also regions */
  HrColor measured;  /* by the system; what stepping counts has the colour of a trace */
  HrColor comparison;
  HrColor weights;
  HrColor trace;  /* an axis followed through the graph */
  HrColor danger; /* the budget, the peak, an op that blocks a split */
  HrColor categories[HR_N_CATEGORIES];
  const HrColor *purposes; /* by HrPurpose */
} HrPalette;

const HrPalette *hr_palette_get (gboolean dark);
/* With more contrast, for a projector. */
const HrPalette *hr_palette_get_strong (gboolean dark);
/* How much memory something takes, from 0 (little) to 1 (the most). It runs one way in lightness.
 */
HrColor hr_palette_get_heat (const HrPalette *self, double fraction);

/* @a for an @amount of 0, @b for 1. */
HrColor hr_color_mix (HrColor a, HrColor b, double amount);
/* Near black or white, whichever reads better on @background. */
HrColor hr_color_get_ink (HrColor background);

static inline void
hr_cairo_set_color (cairo_t *cr, HrColor color, double alpha)
{
  cairo_set_source_rgba (cr, color.red, color.green, color.blue, alpha);
}
