#include "ui/picture/hr-sheet.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "ui/memory/hr-chart.h"

#define THUMBNAIL_SCALE 0.22
#define MIN_CHILDREN 5 /* a smaller module is shown within the one around it */
#define MAX_PEAK_HEIGHT 760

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
} Range;

static HrScene *
lay_out (const Range *self, guint first, guint end)
{
  return hr_scene_new_for_range (self->figures->outline, self->figures->snapshot->graph, self->open,
                                 self->starts[first], self->starts[end]);
}

HrDiagram *
hr_sheet_lay_out_peak (const HrSheet *self, double width)
{
  const HrOutline *outline = self->figures->outline;
  guint peak = hr_outline_find_node (outline, self->figures->first_look), first = 0, end;
  g_autoptr (GArray) starts = list_children (outline, find_peak_module (self->figures));
  g_autofree guint8 *open = hr_figures_dup_first_open (self->figures);
  Range range = { self->figures, open, (guint *) starts->data };
  g_autoptr (HrScene) scene = NULL;

  while (peak != HR_NONE && range.starts[first + 1] <= peak)
    first++;
  scene = lay_out (&range, first, end = MIN (first + 1, starts->len - 1));
  /* It widens each way in turn, until it is full. */
  for (gboolean allowed[2] = { TRUE, TRUE }; allowed[0] || allowed[1];)
    for (guint side = 0; side < 2; side++)
      {
        g_autoptr (HrScene) wider = allowed[side] && (side == 0 ? first > 0 : end + 1 < starts->len)
                                        ? lay_out (&range, first - !side, end + side)
                                        : NULL;

        allowed[side] = wider != NULL && hr_scene_get_box (wider, 0)->rect.width <= width &&
                        hr_scene_get_box (wider, 0)->rect.height <= MAX_PEAK_HEIGHT;
        if (!allowed[side])
          continue;
        hr_scene_unref (scene);
        scene = g_steal_pointer (&wider);
        first -= !side;
        end += side;
      }
  return hr_diagram_new (scene, self->figures);
}

void
hr_sheet_draw_diagram (const HrSheet *self, cairo_t *cr, const HrDiagram *diagram)
{
  hr_paint_diagram (&(HrPaint){ diagram, self->palette, self->lettering, NULL,
                                hr_scene_get_box (diagram->scene, 0)->rect, 1 },
                    cr);
}

void
hr_sheet_draw_overview (const HrSheet *self, cairo_t *cr, const HrRect *area)
{
  g_autoptr (HrOverview) overview = hr_overview_new (self->figures);

  cairo_save (cr);
  cairo_translate (cr, area->x, area->y);
  hr_overview_paint (overview, cr, self->palette, NULL, area->width, area->height, NULL);
  cairo_restore (cr);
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
  g_autoptr (HrDiagram) diagram = hr_sheet_lay_out_peak (self, area->width / scale);
  const HrRect *rect = &hr_scene_get_box (diagram->scene, 0)->rect;
  double height = MAX (rect->height, 1);

  scale = MIN (scale, MIN (area->height / height, area->width / MAX (rect->width, 1)));
  cairo_save (cr);
  cairo_translate (cr, area->x, area->y);
  cairo_scale (cr, scale, scale);
  hr_sheet_draw_diagram (self, cr, diagram);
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
