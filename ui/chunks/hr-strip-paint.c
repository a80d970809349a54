#include "ui/chunks/hr-strip.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "ui/draw/hr-text.h"

#include <math.h>

#define MARGIN 16.0
#define AXIS_ROOM 18.0
#define HEAD 46.0
#define FOOT 52.0
#define MIN_PANEL 16.0
#define MIN_COLUMN 104.0
#define GAP 52.0
#define MIN_BAND 3.0
#define MIN_HEIGHT 210.0

typedef struct
{
  const HrStrip *strip;
  cairo_t *cr;
  const HrPalette *palette;
  gint64 chunk;
} Painter;

typedef struct
{
  double left, top, width, height;
  double column; /* the room for its captions */
} Frame;

static void
fill (const Painter *self, const Frame *frame, double top, double bottom, HrColor color,
      double alpha)
{
  cairo_rectangle (self->cr, frame->left, top, frame->width, bottom - top);
  hr_cairo_set_color (self->cr, color, alpha);
  cairo_fill (self->cr);
}

/* In the middle of a stretch of the frame, or beside a narrow one; not where it has no room. */
static void
annotate (const Painter *self, const Frame *frame, double top, double bottom, const char *text,
          HrColor color)
{
  HrTextStyle style = { 11, color, FALSE, 0.5, 0.5 };
  gboolean fits = hr_text_measure (self->cr, text, &style) + 6 < frame->width;

  style.xalign = fits ? 0.5 : 0;
  style.color = fits ? color : self->palette->dim_text;
  style.max_width = fits ? 0 : (frame->column - frame->width) / 2 + GAP / 2 + MARGIN;
  if (bottom - top >= 15)
    hr_text_draw (self->cr, fits ? frame->left + frame->width / 2 : frame->left + frame->width + 4,
                  (top + bottom) / 2, text, &style);
}

/* Returns the middle of the chunk. */
static double
paint_chunk (const Painter *self, const HrPanel *panel, const Frame *frame)
{
  const HrPalette *palette = self->palette;
  double scale = frame->height / (double) MAX (panel->extent, 1),
         bottom = frame->top + frame->height, top, end, halo_top, halo_end;
  HrColor color =
      panel->kind == HR_PANEL_PASSING ? palette->purposes[panel->purpose] : palette->planned;
  HrRange held, own;

  hr_strip_get_ranges (self->strip, panel, self->chunk, &held, &own);
  top = fmin (frame->top + scale * (double) own.start, bottom - MIN_BAND);
  end = top + fmax (scale * (double) own.size, MIN_BAND);
  halo_top = own.start > held.start
                 ? fmax (top - fmax (scale * (double) (own.start - held.start), 2), frame->top)
                 : top;
  halo_end =
      fmin (held.start + held.size > own.start + own.size
                ? end + fmax (scale * (double) (held.start + held.size - own.start - own.size), 2)
                : end,
            bottom);
  if (panel->kind == HR_PANEL_SUMMED)
    {
      g_autofree char *text = g_strdup_printf (
          _ ("%lld of %lld added"), (long long) self->chunk + 1, (long long) self->strip->n_chunks);

      fill (self, frame, frame->top, bottom, palette->trace,
            0.1 + 0.6 * (double) (self->chunk + 1) / (double) self->strip->n_chunks);
      annotate (self, frame, frame->top, bottom, text, palette->text);
      return (top + end) / 2;
    }
  if (panel->kind != HR_PANEL_PASSING)
    fill (self, frame, frame->top, bottom, palette->text,
          panel->kind == HR_PANEL_READ ? 0.14 : 0.04);
  if (panel->kind == HR_PANEL_WRITTEN)
    fill (self, frame, frame->top, top, palette->trace, 1);
  if (panel->kind != HR_PANEL_WRITTEN)
    fill (self, frame, halo_top, halo_end, palette->measured, 0.8);
  fill (self, frame, top, end, color, 1);
  if (panel->kind != HR_PANEL_READ)
    annotate (
        self, frame, frame->top, halo_top,
        panel->kind == HR_PANEL_WRITTEN ? _ ("written")
        : own.start > held.start && hr_spans_carry ((HrSpan *) (gpointer) self->strip->spans->data)
            ? _ ("freed, but for carried rows")
            : _ ("already freed"),
        panel->kind == HR_PANEL_WRITTEN ? hr_color_get_ink (palette->trace) : palette->dim_text);
  if (panel->kind == HR_PANEL_PASSING)
    annotate (self, frame, halo_end, bottom, _ ("not made yet"), palette->dim_text);
  else if (panel->kind == HR_PANEL_READ && held.size > own.size)
    annotate (self, frame, halo_end, fmin (halo_end + 18, bottom + 18), _ ("halo"), palette->text);
  return (top + end) / 2;
}

static void
paint_captions (const Painter *self, const HrPanel *panel, const Frame *frame, double floor)
{
  const HrPalette *palette = self->palette;
  g_autofree char *whole = hr_format_bytes (panel->bytes), *alive = hr_format_bytes (panel->alive);
  g_autofree char *size = panel->kind == HR_PANEL_PASSING
                              ? g_strdup_printf (_ ("only %s of %s exists"), alive, whole)
                              : g_strdup (whole);
  double x = frame->left + frame->width / 2, room = frame->column + GAP - 8;
  HrTextStyle style = { 11, palette->dim_text, FALSE, 0.5, 0, room };

  hr_text_draw (self->cr, x, floor + 3, panel->title,
                &(HrTextStyle){ 13, palette->text, TRUE, 0.5, 0, room });
  hr_text_draw (self->cr, x, floor + 20, size, &style);
  hr_text_draw (self->cr, x, floor + 34, panel->shape, &style);
  if (panel->whole == NULL)
    return;
  style = (HrTextStyle){ 11, palette->text, FALSE, 0.5, 0.5, room - 10 };
  room = hr_text_measure (self->cr, panel->whole, &style) + 12;
  hr_cairo_rounded_rectangle (self->cr, x - room / 2, frame->top - HEAD + 4, room, 20, 4);
  hr_cairo_set_color (self->cr, palette->planned, 0.3);
  cairo_fill (self->cr);
  hr_text_draw (self->cr, x, frame->top - HEAD + 14, panel->whole, &style);
  hr_text_draw (self->cr, x - 7, frame->top - 12, _ ("read whole"),
                &(HrTextStyle){ 10, palette->dim_text, FALSE, 1, 0.5 });
  hr_cairo_set_color (self->cr, palette->edge, 1);
  cairo_rectangle (self->cr, x - 0.7, frame->top - HEAD + 24, 1.4, HEAD - 29);
  cairo_fill (self->cr);
  hr_cairo_arrowhead (self->cr, x, frame->top - 1, G_PI_2, 7);
}

static void
paint_axis (const Painter *self, const Frame *frame, gint64 extent)
{
  g_autofree char *text = g_strdup_printf ("%s: %lld", self->strip->axis_name, (long long) extent);

  cairo_save (self->cr);
  cairo_translate (self->cr, frame->left - 4, frame->top + frame->height / 2);
  cairo_rotate (self->cr, -G_PI_2);
  hr_text_draw (self->cr, 0, 0, text, &(HrTextStyle){ 11, self->palette->dim_text, FALSE, 0.5, 1 });
  cairo_restore (self->cr);
}

/* A panel's area stands for its bytes, and its height for its positions. */
static void
place_panels (const HrStrip *strip, double width, double height, Frame *frames)
{
  const HrPanel *panels = (const HrPanel *) strip->panels->data;
  guint count = strip->panels->len;
  double longest = 1, widest = 1, total = G_MAXDOUBLE,
         room = width - 2 * MARGIN - AXIS_ROOM - count * GAP + GAP / 2, x;

  for (guint i = 0; i < count; i++)
    {
      longest = fmax (longest, (double) panels[i].extent);
      widest = fmax (widest, (double) panels[i].bytes / (double) MAX (panels[i].extent, 1));
    }
  for (int most = 300; total > room && most > MIN_PANEL; most -= 4)
    {
      total = 0;
      for (guint i = 0; i < count; i++)
        {
          frames[i].width =
              fmax (most * (double) panels[i].bytes / (double) MAX (panels[i].extent, 1) / widest,
                    MIN_PANEL);
          total += frames[i].column = fmax (frames[i].width, MIN_COLUMN - GAP);
        }
    }
  x = MARGIN + AXIS_ROOM + fmax (room - total, 0) / 2;
  for (guint i = 0; i < count; i++)
    {
      frames[i].left = x + (frames[i].column - frames[i].width) / 2;
      frames[i].top = HEAD + 4;
      frames[i].height =
          (height - HEAD - FOOT - 4) * fmax ((double) panels[i].extent / longest, 0.1);
      x += frames[i].column + GAP;
    }
}

void
hr_strip_paint (const HrStrip *strip, cairo_t *cr, const HrPalette *palette, gint64 chunk,
                double width, double height)
{
  g_autofree Frame *frames = g_new0 (Frame, strip->panels->len);
  Painter self = { strip, cr, palette, CLAMP (chunk, 0, strip->n_chunks - 1) };
  double scale =
      fmin (CLAMP (width / 1100, 1, 1.35),
            fmin (width / (strip->panels->len * (MIN_COLUMN + 40) + 60), height / MIN_HEIGHT));
  double before = 0;

  place_panels (strip, width / scale, height / scale, frames);
  cairo_save (cr);
  cairo_scale (cr, scale, scale);
  for (guint i = 0; i < strip->panels->len; i++)
    {
      const HrPanel *panel = &g_array_index (strip->panels, HrPanel, i);
      const Frame *frame = &frames[i];
      double middle = paint_chunk (&self, panel, frame),
             from = i > 0 ? frame[-1].left + frame[-1].width + 2 : 0;

      hr_cairo_set_color (cr, palette->edge, 1);
      cairo_set_line_width (cr, 1.2);
      cairo_set_dash (cr, (double[]){ 5, 4 }, panel->kind == HR_PANEL_PASSING ? 2 : 0, 0);
      cairo_rectangle (cr, frame->left, frame->top, frame->width, frame->height);
      cairo_stroke (cr);
      cairo_set_dash (cr, NULL, 0, 0);
      if (i > 0)
        {
          cairo_move_to (cr, from, before);
          cairo_line_to (cr, frame->left - 6, middle);
          cairo_stroke (cr);
          hr_cairo_arrowhead (cr, frame->left - 1, middle, 0, 7);
          hr_text_draw (cr, (from + frame->left) / 2 - 2, fmin (before, middle) - 3, panel->op,
                        &(HrTextStyle){ 11, palette->text, FALSE, 0.5, 1, frame->left - from - 2 });
        }
      else
        paint_axis (&self, frame, panel->extent);
      paint_captions (&self, panel, frame, height / scale - FOOT);
      before = middle;
    }
  cairo_restore (cr);
}

/* Blue below zero and orange above. With @less, it shows the difference from that. */
static void
paint_square (cairo_t *cr, const HrPalette *palette, const HrSquare *square, const HrSquare *less,
              double range, double x, double side)
{
  double cell = side / HR_TRIAL_SIDE;

  for (int row = 0; row < HR_TRIAL_SIDE; row++)
    for (int column = 0; column < HR_TRIAL_SIDE; column++)
      {
        double value =
            (square->at[row][column] - (less != NULL ? less->at[row][column] : 0)) / range;
        HrColor color = less != NULL ? palette->danger
                        : value < 0  ? palette->planned
                                     : palette->purposes[HR_PURPOSE_SCORES];

        cairo_rectangle (cr, x + column * cell, MARGIN + row * cell, cell - 1, cell - 1);
        hr_cairo_set_color (cr, hr_color_mix (palette->grid, color, fmin (fabs (value), 1)), 1);
        cairo_fill (cr);
      }
}

void
hr_mistake_paint (HrMistake mistake, cairo_t *cr, const HrPalette *palette, double width,
                  double height)
{
  const char *titles[] = { _ ("whole"), _ ("the right split"), _ ("the wrong split"),
                           _ ("where it is wrong") };
  double pitch = (width - MARGIN) / 4,
         side = fmax (fmin (pitch - MARGIN, height - MARGIN - FOOT), HR_TRIAL_SIDE), range = 1e-9;
  HrWrongSplit trial;

  hr_wrong_split_compute (&trial, mistake);
  for (int i = 0; i < HR_TRIAL_SIDE * HR_TRIAL_SIDE; i++)
    range = fmax (range, fabs (trial.whole.at[i / HR_TRIAL_SIDE][i % HR_TRIAL_SIDE]));
  for (int i = 0; i < 4; i++)
    {
      double middle = MARGIN / 2 + pitch * (i + 0.5);
      g_autofree char *note =
          i == 0   ? g_strdup (_ ("small random data"))
          : i == 3 ? NULL
                   : g_strdup_printf (_ ("differs by up to %.2g"),
                                      i == 1 ? trial.right_error : trial.wrong_error);

      paint_square (cr, palette,
                    i == 0   ? &trial.whole
                    : i == 1 ? &trial.right
                             : &trial.wrong,
                    i == 3 ? &trial.whole : NULL, i == 3 ? trial.wrong_error : range,
                    middle - side / 2, side);
      hr_text_draw (cr, middle, MARGIN + side + 4, titles[i],
                    &(HrTextStyle){ 13, palette->text, TRUE, 0.5, 0, pitch - 4 });
      if (note != NULL)
        hr_text_draw (cr, middle, MARGIN + side + 22, note,
                      &(HrTextStyle){ 12, i == 2 ? palette->danger : palette->dim_text, i == 2, 0.5,
                                      0, pitch - 4 });
    }
}
