#include "ui/picture/hr-picture.h"

#include "engine/base/hr-error.h"
#include "engine/write/hr-export.h"
#include "ui/picture/hr-sheet.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <locale.h>
#include <math.h>

#define WIDTH 1400.0
#define MARGIN 20.0
#define TITLE_HEIGHT 66.0
#define HEADING_HEIGHT 26.0
#define CURVE_HEIGHT 340.0
#define MAX_LINE_WIDTH 2100.0
#define OVERVIEW_HEIGHT 300.0
#define PNG_SCALE 2.0
#define MAX_PNG_SIDE 16000.0 /* what most viewers open */
#define MAX_PNG_PIXELS 4e7
#define MIN_PNG_SCALE 0.4
#define MAX_SCENE_WIDTH 4e6 /* cairo's coordinates overflow at twice that */
#define POINTS_PER_PIXEL 0.75
#define MAX_PDF_SIDE 14400.0 /* what readers open, in points */

typedef struct
{
  HrSheet sheet;
  HrPictureKind kind;
  const HrPictureSource *source;
  HrDiagram *whole; /* for a picture of the graph */
  HrDiagram *peak;  /* for an overview */
  double width, height;
} Picture;

static void
picture_clear (Picture *self)
{
  g_clear_pointer (&self->whole, hr_diagram_unref);
  g_clear_pointer (&self->peak, hr_diagram_unref);
  hr_sheet_clear (&self->sheet);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Picture, picture_clear)

gboolean
hr_picture_format_from_path (const char *path, HrPictureFormat *format)
{
  static const char *const endings[] = {
    [HR_PICTURE_SVG] = ".svg", [HR_PICTURE_PDF] = ".pdf", [HR_PICTURE_PNG] = ".png"
  };
  const char *ending = strrchr (path, '.');

  for (guint i = 0; i < G_N_ELEMENTS (endings) && ending != NULL; i++)
    if (g_ascii_strcasecmp (ending, endings[i]) == 0)
      {
        *format = (HrPictureFormat) i;
        return TRUE;
      }
  return FALSE;
}

static HrDiagram *
new_whole_diagram (HrFigures *figures, HrScene *given)
{
  g_autofree guint8 *open = hr_figures_dup_first_open (figures);
  g_autoptr (HrScene) scene = given != NULL
                                  ? hr_scene_ref (given)
                                  : hr_scene_new (figures->outline, figures->snapshot->graph, open);

  return hr_diagram_new (scene, figures);
}

static void
picture_init (Picture *self, const HrPictureSource *source, HrPictureKind kind)
{
  g_autoptr (HrSnapshot) snapshot = hr_snapshot_new_for_programs (source->baseline, source->planned,
                                                                  source->plan, source->options);
  HrOutline *given = kind == HR_PICTURE_GRAPH && source->scene != NULL
                         ? hr_scene_get_outline (source->scene)
                         : NULL;
  gboolean uses_given = given != NULL && hr_outline_matches (given, snapshot->graph,
                                                             hr_outline_has_everything (given));

  *self = (Picture){
    .kind = kind, .source = source, .width = WIDTH, .height = TITLE_HEIGHT + CURVE_HEIGHT + MARGIN
  };
  hr_sheet_init (&self->sheet, snapshot, uses_given ? given : NULL, hr_palette_get (source->dark));
  self->sheet.confirmation = source->confirmation;
  if (kind == HR_PICTURE_GRAPH)
    {
      self->whole = new_whole_diagram (self->sheet.figures, uses_given ? source->scene : NULL);
      self->width = MAX (hr_scene_get_box (self->whole->scene, 0)->rect.width, WIDTH / 2);
      self->height = TITLE_HEIGHT + hr_scene_get_box (self->whole->scene, 0)->rect.height;
    }
  else if (kind == HR_PICTURE_OVERVIEW)
    {
      self->peak = hr_sheet_lay_out_peak (&self->sheet, MAX_LINE_WIDTH);
      self->height +=
          OVERVIEW_HEIGHT + HEADING_HEIGHT + hr_scene_get_box (self->peak->scene, 0)->rect.height;
      self->width = MAX (self->width, hr_scene_get_box (self->peak->scene, 0)->rect.width);
    }
  else if (kind == HR_PICTURE_REPORT)
    {
      self->width = HR_REPORT_WIDTH;
      self->height = HR_REPORT_HEIGHT;
    }
  else if (kind == HR_PICTURE_THUMBNAIL)
    {
      self->width = HR_THUMBNAIL_WIDTH;
      self->height = HR_THUMBNAIL_HEIGHT;
    }
}

/* Takes @text. */
static void
write_line (const Picture *self, cairo_t *cr, double y, char *text, HrTextStyle style)
{
  style.max_width = MIN (self->width, WIDTH) - 2 * MARGIN;
  hr_lettering_draw (self->sheet.lettering, cr, MARGIN, y, text, &style);
  g_free (text);
}

static void
draw (const Picture *self, cairo_t *cr)
{
  const HrSheet *sheet = &self->sheet;

  hr_cairo_set_color (cr, sheet->palette->background, 1);
  cairo_paint (cr);
  if (self->kind == HR_PICTURE_REPORT)
    {
      hr_sheet_draw_report (sheet, cr);
      return;
    }
  if (self->kind == HR_PICTURE_THUMBNAIL)
    {
      hr_sheet_draw_thumbnail (sheet, cr, self->width, self->height);
      return;
    }
  if (self->kind == HR_PICTURE_CHUNKS)
    {
      write_line (self, cr, 34, g_strdup (self->source->strip->title),
                  (HrTextStyle){ 18, sheet->palette->text, TRUE });
      write_line (self, cr, 53, hr_strip_dup_summary (self->source->strip),
                  (HrTextStyle){ 12, sheet->palette->dim_text });
      cairo_translate (cr, 0, TITLE_HEIGHT);
      hr_strip_paint (self->source->strip, cr, sheet->palette, self->source->chunk, self->width,
                      CURVE_HEIGHT);
      return;
    }
  write_line (self, cr, 34, hr_sheet_dup_title (sheet),
              (HrTextStyle){ 18, sheet->palette->text, TRUE });
  write_line (self, cr, 53, hr_sheet_dup_subtitle (sheet),
              (HrTextStyle){ 12, sheet->palette->dim_text });
  if (self->whole == NULL)
    hr_sheet_draw_curve (sheet, cr,
                         &(HrRect){ MARGIN, self->height - MARGIN - CURVE_HEIGHT,
                                    self->width - 2 * MARGIN, CURVE_HEIGHT });
  cairo_translate (cr, 0, TITLE_HEIGHT);
  if (self->whole != NULL)
    hr_sheet_draw_diagram (sheet, cr, self->whole);
  if (self->peak == NULL)
    return;
  hr_sheet_draw_overview (sheet, cr, &(HrRect){ 0, 0, self->width, OVERVIEW_HEIGHT });
  cairo_translate (cr, 0, OVERVIEW_HEIGHT);
  write_line (self, cr, 20, hr_sheet_dup_peak_heading (sheet),
              (HrTextStyle){ 13, sheet->palette->text, TRUE });
  cairo_translate (cr, 0, HEADING_HEIGHT);
  hr_sheet_draw_diagram (sheet, cr, self->peak);
}

static cairo_status_t
append (void *closure, const unsigned char *data, unsigned int length)
{
  g_string_append_len (closure, (const char *) data, length);
  return CAIRO_STATUS_SUCCESS;
}

static double
get_scale (const Picture *self, HrPictureFormat format)
{
  double side = MAX (self->width, self->height);

  if (format == HR_PICTURE_PNG)
    return MIN (MIN (PNG_SCALE, MAX_PNG_SIDE / side),
                sqrt (MAX_PNG_PIXELS / (self->width * self->height)));
  return format == HR_PICTURE_PDF ? MIN (POINTS_PER_PIXEL, MAX_PDF_SIDE / side) : 1;
}

static cairo_surface_t *
create_pdf (const char *title, double width, double height, GString *output)
{
  cairo_surface_t *surface = cairo_pdf_surface_create_for_stream (append, output, width, height);

  cairo_pdf_surface_set_metadata (surface, CAIRO_PDF_METADATA_TITLE, title);
  cairo_pdf_surface_set_metadata (surface, CAIRO_PDF_METADATA_CREATOR, "Headroom " HR_VERSION);
  return surface;
}

static cairo_surface_t *
create_surface (const Picture *self, HrPictureFormat format, GString *output)
{
  double scale = get_scale (self, format), width = self->width * scale,
         height = self->height * scale;
  g_autofree char *title = hr_sheet_dup_title (&self->sheet);
  cairo_surface_t *surface;

  if (format == HR_PICTURE_PNG)
    return cairo_image_surface_create (CAIRO_FORMAT_RGB24, (int) ceil (width), (int) ceil (height));
  if (format == HR_PICTURE_SVG)
    {
      surface = cairo_svg_surface_create_for_stream (append, output, width, height);
      cairo_svg_surface_set_document_unit (surface, CAIRO_SVG_UNIT_PX);
      return surface;
    }
  return create_pdf (title, width, height, output);
}

/* Takes @cr and @surface. */
static GBytes *
finish (cairo_t *cr, cairo_surface_t *surface, HrPictureFormat format, GString *output,
        GError **error)
{
  cairo_status_t status = cairo_status (cr);

  cairo_destroy (cr);
  if (status == CAIRO_STATUS_SUCCESS && format == HR_PICTURE_PNG)
    status = cairo_surface_write_to_png_stream (surface, append, output);
  cairo_surface_finish (surface);
  if (status == CAIRO_STATUS_SUCCESS)
    status = cairo_surface_status (surface);
  cairo_surface_destroy (surface);
  if (status == CAIRO_STATUS_SUCCESS)
    return g_bytes_new (output->str, output->len);
  hr_fail (error, HR_ERROR_FAILED, _ ("Cannot draw the picture: %s"),
           cairo_status_to_string (status));
  return NULL;
}

static GBytes *
render (const HrPictureSource *source, HrPictureKind kind, HrPictureFormat format, GError **error)
{
  g_autoptr (GString) output = g_string_new (NULL);
  g_auto (Picture) self;
  cairo_surface_t *surface;
  cairo_t *cr;

  picture_init (&self, source, kind);
  if (self.width > MAX_SCENE_WIDTH ||
      (format == HR_PICTURE_PNG && get_scale (&self, format) < MIN_PNG_SCALE))
    {
      hr_fail (
          error, HR_ERROR_LIMIT,
          _ ("The graph is too large for one picture of this kind. Close some of its groups."));
      return NULL;
    }
  surface = create_surface (&self, format, output);
  cr = cairo_create (surface);
  cairo_scale (cr, get_scale (&self, format), get_scale (&self, format));
  draw (&self, cr);
  return finish (cr, surface, format, output, error);
}

GBytes *
hr_picture_render (const HrPictureSource *source, HrPictureKind kind, HrPictureFormat format,
                   GError **error)
{
  /* A file's figures have a decimal point in every locale. */
  locale_t plain = newlocale (LC_NUMERIC_MASK, "C", duplocale (LC_GLOBAL_LOCALE));
  locale_t own = uselocale (plain);
  GBytes *bytes = render (source, kind, format, error);

  uselocale (own);
  freelocale (plain);
  return bytes;
}

GBytes *
hr_picture_render_pages (const char *title,
                         gboolean (*draw_pages) (cairo_t *cr, gpointer data, GError **error),
                         gpointer data, GError **error)
{
  g_autoptr (GString) output = g_string_new (NULL);
  cairo_surface_t *surface = create_pdf (title, HR_REPORT_WIDTH * POINTS_PER_PIXEL,
                                         HR_REPORT_HEIGHT * POINTS_PER_PIXEL, output);
  cairo_t *cr = cairo_create (surface);
  g_autoptr (GBytes) bytes = NULL;
  gboolean is_drawn;

  cairo_scale (cr, POINTS_PER_PIXEL, POINTS_PER_PIXEL);
  is_drawn = draw_pages (cr, data, error);
  bytes = finish (cr, surface, HR_PICTURE_PDF, output, is_drawn ? error : NULL);
  return is_drawn ? g_steal_pointer (&bytes) : NULL;
}

gboolean
hr_picture_save (const HrPictureSource *source, HrPictureKind kind, const char *path,
                 GError **error)
{
  g_autofree char *name = g_filename_display_name (path);
  g_autoptr (GBytes) bytes = NULL;
  HrPictureFormat format;

  if (!hr_picture_format_from_path (path, &format))
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("A picture’s name must end in .svg, .pdf or .png, and “%s” does not"), name);
  bytes = hr_picture_render (source, kind, format, error);
  return bytes != NULL &&
         hr_export_write_bytes (hr_graph_get_model (hr_program_get_graph (source->baseline)), path,
                                bytes, error);
}
