#include "ui/graph/hr-lettering.h"

#include <math.h>
#include <pango/pangocairo.h>

#define MAX_LABELS 4096
#define MAX_SHRINK 1.5  /* pixels of font size */
#define MAX_LETTERS 200 /* a name from a model can be any length */

struct _HrLettering
{
  PangoContext *context;
  GHashTable *labels;
};

typedef struct
{
  char *text;
  double size, max_width;
  gboolean bold;
  PangoLayout *layout;
  double width;
} Label;

static guint
hash_label (gconstpointer data)
{
  return g_str_hash (((const Label *) data)->text);
}

static gboolean
labels_equal (gconstpointer first, gconstpointer second)
{
  const Label *a = first, *b = second;

  return a->size == b->size && a->max_width == b->max_width && a->bold == b->bold &&
         g_str_equal (a->text, b->text);
}

static void
free_label (gpointer data)
{
  Label *label = data;

  g_free (label->text);
  g_object_unref (label->layout);
  g_free (label);
}

HrLettering *
hr_lettering_new (void)
{
  HrLettering *self = g_new0 (HrLettering, 1);
  cairo_font_options_t *options = cairo_font_options_create ();

  /* Unhinted, so that a width holds at every zoom. */
  cairo_font_options_set_hint_metrics (options, CAIRO_HINT_METRICS_OFF);
  cairo_font_options_set_hint_style (options, CAIRO_HINT_STYLE_NONE);
  cairo_font_options_set_antialias (options, CAIRO_ANTIALIAS_GRAY);
  self->context = pango_font_map_create_context (pango_cairo_font_map_get_default ());
  pango_cairo_context_set_font_options (self->context, options);
  pango_context_set_round_glyph_positions (self->context, FALSE);
  cairo_font_options_destroy (options);
  self->labels = g_hash_table_new_full (hash_label, labels_equal, free_label, NULL);
  return self;
}

void
hr_lettering_free (HrLettering *self)
{
  g_hash_table_unref (self->labels);
  g_object_unref (self->context);
  g_free (self);
}

static void
set_size (Label *label, double size)
{
  g_autoptr (PangoFontDescription) font = pango_font_description_new ();
  PangoRectangle extents;

  pango_font_description_set_family_static (font, HR_TEXT_FAMILY);
  pango_font_description_set_absolute_size (font, size * PANGO_SCALE);
  pango_font_description_set_weight (font, label->bold ? PANGO_WEIGHT_BOLD : PANGO_WEIGHT_NORMAL);
  pango_layout_set_font_description (label->layout, font);
  pango_layout_get_extents (label->layout, NULL, &extents);
  label->width = pango_units_to_double (extents.width);
}

static const Label *
find_label (HrLettering *self, const char *text, const HrTextStyle *style)
{
  Label key = { (char *) text, style->size, floor (style->max_width), style->bold };
  Label *label = g_hash_table_lookup (self->labels, &key);
  g_autofree char *shown = NULL;

  if (label != NULL)
    return label;
  if (g_hash_table_size (self->labels) >= MAX_LABELS)
    g_hash_table_remove_all (self->labels);
  label = g_memdup2 (&key, sizeof key);
  label->text = g_strdup (text);
  label->layout = pango_layout_new (self->context);
  shown = g_utf8_substring (text, 0, MIN (g_utf8_strlen (text, -1), MAX_LETTERS));
  pango_layout_set_single_paragraph_mode (label->layout, TRUE);
  pango_layout_set_auto_dir (label->layout, FALSE);
  pango_layout_set_text (label->layout, shown, -1);
  set_size (label, label->size);
  if (label->max_width > 0 && label->width > label->max_width)
    {
      pango_layout_set_width (label->layout, pango_units_from_double (label->max_width));
      pango_layout_set_ellipsize (label->layout, PANGO_ELLIPSIZE_MIDDLE);
      set_size (label, label->size - MAX_SHRINK);
    }
  g_hash_table_add (self->labels, label);
  return label;
}

double
hr_lettering_measure (HrLettering *self, const char *text, const HrTextStyle *style)
{
  return find_label (self, text, style)->width;
}

double
hr_lettering_draw (HrLettering *self, cairo_t *cr, double x, double y, const char *text,
                   const HrTextStyle *style)
{
  const Label *label = find_label (self, text, style);

  hr_cairo_set_color (cr, style->color, 1);
  cairo_move_to (cr, x - label->width * style->xalign, y);
  pango_cairo_show_layout_line (cr, pango_layout_get_line_readonly (label->layout, 0));
  cairo_new_path (cr);
  return label->width;
}

void
hr_lettering_outline (HrLettering *self, cairo_t *cr, double x, double y, const char *text,
                      const HrTextStyle *style, int start, int end)
{
  const Label *label = find_label (self, text, style);
  PangoLayoutLine *line = pango_layout_get_line_readonly (label->layout, 0);
  int left, right;

  pango_layout_line_index_to_x (line, start, FALSE, &left);
  pango_layout_line_index_to_x (line, end, FALSE, &right);
  hr_cairo_rounded_rectangle (
      cr, x - label->width * style->xalign + pango_units_to_double (left) - 1.5, y - style->size,
      pango_units_to_double (right - left) + 3, style->size * 1.3, 3);
}
