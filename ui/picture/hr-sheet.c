#include "ui/picture/hr-sheet.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "ui/memory/hr-chart.h"

#define THUMBNAIL_SCALE 0.22
#define MIN_CHILDREN 5    /* a smaller module is shown within the one around it */
#define LINE_OVERLAP 30.0 /* of the margins of one line and the next */

void
hr_sheet_init (HrSheet *self, HrSnapshot *snapshot, HrOutline *outline, const HrPalette *palette)
{
  g_autoptr (HrOutline) used =
      outline != NULL ? hr_outline_ref (outline) : hr_outline_new (snapshot->graph, FALSE);

  *self = (HrSheet){ hr_figures_new (used, snapshot), palette, hr_lettering_new () };
}

void
hr_sheet_clear (HrSheet *self)
{
  hr_figures_unref (self->figures);
  hr_lettering_free (self->lettering);
}

char *
hr_sheet_dup_title (const HrSheet *self)
{
  const char *path = hr_model_get_path (hr_graph_get_model (self->figures->snapshot->graph));

  return path != NULL ? g_filename_display_basename (path) : g_strdup (_ ("Model"));
}

char *
hr_sheet_dup_subtitle (const HrSheet *self)
{
  const HrSnapshot *snapshot = self->figures->snapshot;
  g_autofree char *weights = hr_format_bytes (hr_program_get_weight_bytes (snapshot->baseline));
  guint n_dims, n_ops = hr_outline_get_entry (self->figures->outline, 0)->count;
  const HrDim *dims = hr_graph_get_dims (snapshot->graph, &n_dims);
  GString *text = g_string_new (NULL);

  g_string_printf (
      text, g_dngettext (GETTEXT_PACKAGE, "%u op · %s of weights", "%u ops · %s of weights", n_ops),
      n_ops, weights);
  for (guint i = 0; i < n_dims; i++)
    g_string_append_printf (text, " · %s = %" G_GINT64_FORMAT, dims[i].name, dims[i].size);
  if (snapshot->options.precision != HR_DTYPE_UNKNOWN)
    g_string_append_printf (text, " · %s", hr_dtype_get_name (snapshot->options.precision));
  return g_string_free (text, FALSE);
}

/* Where each child of a group starts, and then the group's end. */
static GArray *
list_children (const HrOutline *outline, guint group)
{
  GArray *starts = g_array_new (FALSE, FALSE, sizeof (guint));
  guint end = hr_outline_get_entry (outline, group)->end;

  for (guint i = group + 1; i < end; i = hr_outline_get_entry (outline, i)->end)
    g_array_append_val (starts, i);
  g_array_append_val (starts, end);
  return starts;
}

static guint
find_peak_module (const HrFigures *figures)
{
  guint entry = hr_outline_find_node (figures->outline, figures->first_look);

  while (entry != HR_NONE && entry != 0)
    {
      g_autoptr (GArray) starts = list_children (
          figures->outline, entry = hr_outline_get_entry (figures->outline, entry)->parent);

      if (starts->len > MIN_CHILDREN)
        return entry;
    }
  return 0;
}

char *
hr_sheet_dup_peak_heading (const HrSheet *self)
{
  g_autofree char *path =
      hr_outline_dup_path (self->figures->outline, find_peak_module (self->figures));

  return path[0] != '\0' ? g_strdup_printf (_ ("The peak is in %s"), path)
                         : g_strdup (_ ("Around the peak"));
}

typedef struct
{
  const HrFigures *figures;
  const guint8 *open;
  const guint *starts;
  guint n_children;
  double width;
} Breaker;

static HrScene *
lay_out (const Breaker *self, guint first, guint end)
{
  return hr_scene_new_for_range (self->figures->outline, self->figures->snapshot->graph, self->open,
                                 self->starts[first], self->starts[end]);
}

/* Widens the children from @first to @end, either way that is allowed, until the line is full. */
static HrScene *
fill_line (const Breaker *self, guint *first, guint *end, gboolean back, gboolean on)
{
  HrScene *line = lay_out (self, *first, *end);

  while (back || on)
    for (int side = 0; side < 2; side++)
      {
        gboolean *allowed = side == 0 ? &back : &on;
        g_autoptr (HrScene) wider = NULL;

        *allowed = *allowed && (side == 0 ? *first > 0 : *end < self->n_children);
        wider = *allowed ? lay_out (self, *first - (side == 0), *end + side) : NULL;
        *allowed = wider != NULL && hr_scene_get_box (wider, 0)->rect.width <= self->width;
        if (!*allowed)
          continue;
        hr_scene_unref (line);
        line = g_steal_pointer (&wider);
        *first -= side == 0;
        *end += side;
      }
  return line;
}

GPtrArray *
hr_sheet_break_peak_module (const HrSheet *self, double width, double height)
{
  const HrOutline *outline = self->figures->outline;
  GPtrArray *lines = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_diagram_unref);
  guint peak = hr_outline_find_node (outline, self->figures->first_look), first = 0, end;
  g_autoptr (GArray) starts = list_children (outline, find_peak_module (self->figures));
  g_autofree guint8 *open = hr_figures_dup_first_open (self->figures);
  Breaker breaker = { self->figures, open, (guint *) starts->data, starts->len - 1, width };

  while (peak != HR_NONE && breaker.starts[first + 1] <= peak)
    first++;
  /* The peak's line first, then those before it, then those after. */
  for (end = first; first > 0 || end < breaker.n_children;)
    {
      gboolean is_first = lines->len == 0, back = !is_first && first > 0;
      guint from = back ? first - 1 : end, to = from + 1;
      g_autoptr (HrScene) line = fill_line (&breaker, &from, &to, is_first || back, !back);

      height -= hr_scene_get_box (line, 0)->rect.height - LINE_OVERLAP;
      if (height < 0 && !is_first)
        break;
      g_ptr_array_insert (lines, back ? 0 : -1, hr_diagram_new (line, self->figures));
      first = MIN (first, from);
      end = MAX (end, to);
    }
  return lines;
}

void
hr_sheet_draw_diagram (const HrSheet *self, cairo_t *cr, const HrDiagram *diagram)
{
  hr_paint_diagram (&(HrPaint){ diagram, self->palette, self->lettering, NULL,
                                hr_scene_get_box (diagram->scene, 0)->rect, 1 },
                    cr);
}

double
hr_sheet_draw_lines (const HrSheet *self, cairo_t *cr, const GPtrArray *lines)
{
  double y = 0;

  for (guint i = 0; i < lines->len; i++)
    {
      const HrDiagram *line = lines->pdata[i];

      if (cr != NULL)
        {
          cairo_save (cr);
          cairo_translate (cr, 0, y - LINE_OVERLAP / 2);
          hr_sheet_draw_diagram (self, cr, line);
          cairo_restore (cr);
        }
      y += hr_scene_get_box (line->scene, 0)->rect.height - LINE_OVERLAP;
    }
  return y;
}

void
hr_sheet_draw_curve (const HrSheet *self, cairo_t *cr, const HrRect *area)
{
  g_autoptr (HrOverview) overview = hr_overview_new (self->figures);

  cairo_save (cr);
  cairo_translate (cr, area->x, area->y);
  hr_chart_draw_curve_picture (cr, overview,
                               self->confirmation != NULL ? self->confirmation->planned : NULL,
                               self->palette, area->width, area->height);
  cairo_restore (cr);
}

double
hr_sheet_draw_peak_module (const HrSheet *self, cairo_t *cr, const HrRect *area, double scale)
{
  g_autoptr (GPtrArray) lines =
      hr_sheet_break_peak_module (self, area->width / scale, area->height / scale);
  double height = hr_sheet_draw_lines (self, NULL, lines);

  scale = MIN (scale, area->height / MAX (height, 1));
  for (guint i = 0; i < lines->len; i++)
    scale =
        MIN (scale,
             area->width /
                 MAX (hr_scene_get_box (((HrDiagram *) lines->pdata[i])->scene, 0)->rect.width, 1));
  cairo_save (cr);
  cairo_translate (cr, area->x, area->y);
  cairo_scale (cr, scale, scale);
  hr_sheet_draw_lines (self, cr, lines);
  cairo_restore (cr);
  return height * scale;
}

void
hr_sheet_draw_thumbnail (const HrSheet *self, cairo_t *cr, double width, double height)
{
  const HrProgram *program = self->figures->snapshot->baseline;
  guint count;
  const HrStep *steps = hr_program_get_steps (program, &count);
  double peak = (double) MAX (hr_program_get_peak_bytes (program), 1), top = 0.6 * height;
  g_autofree char *label = hr_format_bytes (hr_program_get_peak_bytes (program));

  hr_sheet_draw_peak_module (self, cr, &(HrRect){ 0, 4, width, top - 8 }, THUMBNAIL_SCALE);
  cairo_move_to (cr, 0, height);
  for (guint i = 0; i < count; i++)
    {
      double y = height - (height - top - 14) * (double) steps[i].live_bytes / peak;

      cairo_line_to (cr, width * i / count, y);
      cairo_line_to (cr, width * (i + 1) / count, y);
    }
  cairo_line_to (cr, width, height);
  hr_cairo_set_color (cr, self->palette->planned, 0.35);
  cairo_fill_preserve (cr);
  hr_cairo_set_color (cr, self->palette->planned, 1);
  cairo_set_line_width (cr, 1);
  cairo_stroke (cr);
  hr_text_draw (cr, width - 6, top + 13, label,
                &(HrTextStyle){ 10, self->palette->dim_text, TRUE, 1, 1 });
}
