/* Labels that are shaped once and then drawn at any zoom. It belongs to one thread. */
#pragma once

#include "ui/draw/hr-text.h"

typedef struct _HrLettering HrLettering;

HrLettering *hr_lettering_new (void);
void hr_lettering_free (HrLettering *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrLettering, hr_lettering_free)

/* As hr_text_measure() and hr_text_draw(), but @y is the baseline, and text that is too long gets a
 * little smaller before it loses its middle. */
double hr_lettering_measure (HrLettering *self, const char *text, const HrTextStyle *style);
double hr_lettering_draw (HrLettering *self, cairo_t *cr, double x, double y, const char *text,
                          const HrTextStyle *style);
/* Boxes the bytes from @start to @end of the label that the same arguments would draw. */
void hr_lettering_outline (HrLettering *self, cairo_t *cr, double x, double y, const char *text,
                           const HrTextStyle *style, int start, int end);
