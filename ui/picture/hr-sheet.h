/* The parts that pictures are made of. Lengths are in the screen's pixels. */
#pragma once

#include "engine/run/hr-confirm.h"
#include "ui/graph/hr-paint.h"

typedef struct
{
  HrFigures *figures;
  const HrPalette *palette;
  HrLettering *lettering;
  const HrConfirmation *confirmation; /* borrowed; NULL unless the plan has been run */
} HrSheet;

/* @outline may be NULL. */
void hr_sheet_init (HrSheet *self, HrSnapshot *snapshot, HrOutline *outline,
                    const HrPalette *palette);
void hr_sheet_clear (HrSheet *self);

/* The model's file name. */
char *hr_sheet_dup_title (const HrSheet *self);
/* "412 ops · 428 MiB of weights · batch = 1 · seq = 4096". */
char *hr_sheet_dup_subtitle (const HrSheet *self);

/* The ops of the peak's module, or as many around the peak as fit @width, in one piece. */
HrDiagram *hr_sheet_lay_out_peak (const HrSheet *self, double width);
/* "The peak is in encoder › layer.0 › attention". */
char *hr_sheet_dup_peak_heading (const HrSheet *self);
void hr_sheet_draw_overview (const HrSheet *self, cairo_t *cr, const HrRect *area);
/* As much of the peak's module as fits @area at @scale, or at a smaller one. Returns its height. */
double hr_sheet_draw_peak_module (const HrSheet *self, cairo_t *cr, const HrRect *area,
                                  double scale);
void hr_sheet_draw_diagram (const HrSheet *self, cairo_t *cr, const HrDiagram *diagram);
void hr_sheet_draw_curve (const HrSheet *self, cairo_t *cr, const HrRect *area);

/* The peak's module above the outline of the curve. */
void hr_sheet_draw_thumbnail (const HrSheet *self, cairo_t *cr, double width, double height);

/* An A4 page, in hr-report.c. */
#define HR_REPORT_WIDTH 794.0
#define HR_REPORT_HEIGHT 1123.0
void hr_sheet_draw_report (const HrSheet *sheet, cairo_t *cr);
