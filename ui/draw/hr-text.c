#include "ui/draw/hr-text.h"

#include <math.h>
#include <pango/pangocairo.h>

PangoLayout *
hr_text_create_layout (cairo_t *cr, const char *text, const HrTextStyle *style)
{
  PangoLayout *layout = pango_cairo_create_layout (cr);
  PangoFontDescription *font = pango_font_description_new ();

  pango_font_description_set_family_static (font, HR_TEXT_FAMILY);
  pango_font_description_set_absolute_size (font, style->size * PANGO_SCALE);
  pango_font_description_set_weight (font, style->bold ? PANGO_WEIGHT_BOLD : PANGO_WEIGHT_NORMAL);
  pango_layout_set_font_description (layout, font);
  pango_font_description_free (font);
  pango_layout_set_single_paragraph_mode (layout, TRUE);
  pango_layout_set_text (layout, text, -1);
  if (style->max_width > 0)
    {
      pango_layout_set_width (layout, pango_units_from_double (style->max_width));
      pango_layout_set_ellipsize (layout, PANGO_ELLIPSIZE_MIDDLE);
    }
  return layout;
}

double
hr_text_measure (cairo_t *cr, const char *text, const HrTextStyle *style)
{
  g_autoptr (PangoLayout) layout = hr_text_create_layout (cr, text, style);
  int width;

  pango_layout_get_pixel_size (layout, &width, NULL);
  return width;
}

double
hr_text_draw (cairo_t *cr, double x, double y, const char *text, const HrTextStyle *style)
{
  g_autoptr (PangoLayout) layout = hr_text_create_layout (cr, text, style);
  PangoRectangle box;

  pango_layout_get_pixel_extents (layout, NULL, &box);
  hr_cairo_set_color (cr, style->color, 1);
  cairo_move_to (cr, round (x - box.x - box.width * style->xalign),
                 round (y - box.height * style->yalign));
  pango_cairo_show_layout (cr, layout);
  cairo_new_path (cr);
  return box.width;
}

void
hr_cairo_rounded_rectangle (cairo_t *cr, double x, double y, double width, double height,
                            double radius)
{
  radius = fmin (radius, fmin (width, height) / 2);
  cairo_new_sub_path (cr);
  cairo_arc (cr, x + width - radius, y + radius, radius, -G_PI_2, 0);
  cairo_arc (cr, x + width - radius, y + height - radius, radius, 0, G_PI_2);
  cairo_arc (cr, x + radius, y + height - radius, radius, G_PI_2, G_PI);
  cairo_arc (cr, x + radius, y + radius, radius, G_PI, 3 * G_PI_2);
  cairo_close_path (cr);
}

void
hr_cairo_arrowhead (cairo_t *cr, double x, double y, double angle, double size)
{
  cairo_move_to (cr, x, y);
  for (int side = -1; side <= 1; side += 2)
    cairo_line_to (cr, x - 1.15 * size * cos (angle + 0.52 * side),
                   y - 1.15 * size * sin (angle + 0.52 * side));
  cairo_fill (cr);
}
