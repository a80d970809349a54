#include "ui/mesh/hr-device-curves.h"

#include "engine/base/hr-units.h"
#include "ui/draw/hr-text.h"
#include "ui/widgets/hr-theme.h"

#include <math.h>

/* A larger mesh has a map of all its devices, and curves for the page that holds the shown one. */
#define MAX_ROWS 8
#define ROW_HEIGHT 46
#define LABEL_HEIGHT 16
#define MAP_HEIGHT 72
#define MAP_GAP 8

struct _HrDeviceCurves
{
  HrPane pane;
  GtkWidget *area, *summary;
};

G_DEFINE_FINAL_TYPE (HrDeviceCurves, hr_device_curves, HR_TYPE_PANE)

/* Where things are drawn. */
typedef struct
{
  const GPtrArray *programs;
  guint shown, first, n_rows;
  double width, top; /* of the rows */
  guint map_columns, map_rows;
  guint64 most;
} Layout;

static Layout
lay_out (HrDeviceCurves *self)
{
  const HrSnapshot *snapshot = hr_pane_get_snapshot (&self->pane);
  Layout layout = { snapshot->devices, hr_snapshot_get_share (snapshot)->device,
                    .width = gtk_widget_get_width (self->area), .map_rows = 1 };
  guint count = layout.programs->len;

  layout.n_rows = count > MAX_ROWS ? MAX_ROWS / 2 : count;
  layout.first = MIN (layout.shown / layout.n_rows * layout.n_rows, count - layout.n_rows);
  layout.most = MAX (hr_program_get_total_bytes (
                         layout.programs->pdata[hr_devices_find_fullest (layout.programs, TRUE)]),
                     1);
  while (16 * layout.map_rows * layout.map_rows <= count)
    layout.map_rows *= 2;
  layout.map_columns = (count + layout.map_rows - 1) / layout.map_rows;
  layout.top = count > MAX_ROWS ? MIN (MAP_HEIGHT, 24 * layout.map_rows) + MAP_GAP : 0;
  return layout;
}

static char *
describe_device (const GPtrArray *programs, guint device)
{
  const HrProgram *program = programs->pdata[device];
  g_autofree char *arena = hr_format_bytes (hr_program_get_arena_bytes (program)),
                  *weights = hr_format_bytes (hr_program_get_resting_bytes (program)),
                  *sent = hr_format_bytes (hr_program_get_sent_bytes (program));

  return g_strdup_printf (
      hr_graph_get_training (hr_program_get_graph (program)) != NULL
          ? _ ("Device %u needs %s of working memory, and %s for weights, gradients and optimiser "
               "state. It sends %s.")
          : _ ("Device %u needs %s of working memory and %s of weights. It sends %s."),
      device, arena, weights, sent);
}

static void
draw_map (cairo_t *cr, const Layout *layout, const HrPalette *palette)
{
  double width = layout->width / layout->map_columns,
         height = (layout->top - MAP_GAP) / layout->map_rows;
  double gap = width > 3 ? 1 : 0;
  HrColor color = { 0 };

  for (guint device = 0; device < layout->programs->len; device++)
    {
      const HrProgram *program = layout->programs->pdata[device];
      guint row = device / layout->map_columns;

      if (device == 0 || program != layout->programs->pdata[device - 1])
        color = hr_color_mix (palette->card, palette->planned,
                              0.1 + 0.6 * (double) hr_program_get_total_bytes (program) /
                                        (double) layout->most);
      hr_cairo_set_color (cr, device == layout->shown ? palette->text : color, 1);
      cairo_rectangle (cr, device % layout->map_columns * width, row * height, width - gap,
                       height - gap);
      cairo_fill (cr);
    }
}

/* Each column of pixels shows the most that is alive in its steps. */
static void
draw_curve (cairo_t *cr, const HrProgram *program, double width, double base, double scale)
{
  guint n_steps;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);

  cairo_move_to (cr, 0, base);
  for (guint x = 0; n_steps > 0 && x < width; x++)
    {
      guint first = (guint) (x / width * n_steps), end = (guint) ((x + 1) / width * n_steps);
      guint64 most = steps[first].live_bytes;

      for (guint step = first; step < MIN (end, n_steps); step++)
        most = MAX (most, steps[step].live_bytes);
      cairo_line_to (cr, x, base - (double) most * scale);
      cairo_line_to (cr, x + 1, base - (double) most * scale);
    }
  cairo_line_to (cr, width, base);
  cairo_fill (cr);
}

static void
draw_row (cairo_t *cr, const Layout *layout, guint device, const HrPalette *palette,
          HrBudgetSetting budget)
{
  const HrProgram *program = layout->programs->pdata[device];
  double top = layout->top + (device - layout->first) * ROW_HEIGHT, bottom = top + ROW_HEIGHT - 3;
  double scale = (bottom - top - LABEL_HEIGHT) / (double) layout->most,
         weights = (double) hr_program_get_resting_bytes (program) * scale;
  gboolean shown = device == layout->shown;
  gboolean over = budget.bytes > 0 &&
                  (budget.counts_weights ? hr_program_get_total_bytes (program)
                                         : hr_program_get_arena_bytes (program)) > budget.bytes;
  g_autofree char *name = g_strdup_printf (_ ("Device %u"), device),
                  *arena = hr_format_bytes (hr_program_get_arena_bytes (program)),
                  *resting = hr_format_bytes (hr_program_get_resting_bytes (program)),
                  *figures = g_strdup_printf ("%s%s + %s", over ? "⚠ " : "", arena, resting);

  if (shown)
    {
      hr_cairo_rounded_rectangle (cr, 0, top, layout->width, ROW_HEIGHT, 5);
      hr_cairo_set_color (cr, palette->selection, 0.14);
      cairo_fill (cr);
    }
  hr_text_draw (cr, 4, top + 1, name, &(HrTextStyle){ 11, palette->text, shown });
  hr_text_draw (cr, layout->width - 4, top + 1, figures,
                &(HrTextStyle){ 11, over ? palette->danger : palette->text, over, 1 });
  cairo_save (cr);
  cairo_translate (cr, 4, 0);
  hr_cairo_set_color (cr, palette->weights, 0.8);
  cairo_rectangle (cr, 0, bottom - weights, layout->width - 8, weights);
  cairo_fill (cr);
  hr_cairo_set_color (cr, palette->planned, 0.9);
  draw_curve (cr, program, layout->width - 8, bottom - weights, scale);
  cairo_restore (cr);
}

static gboolean
has_devices (HrDeviceCurves *self)
{
  return hr_pane_get_snapshot (&self->pane)->devices != NULL;
}

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  HrDeviceCurves *self = data;
  Layout layout;

  if (!has_devices (self))
    return;
  layout = lay_out (self);
  if (layout.top > 0)
    draw_map (cr, &layout, hr_theme_get_palette ());
  for (guint row = 0; row < layout.n_rows; row++)
    draw_row (cr, &layout, layout.first + row, hr_theme_get_palette (),
              hr_document_get_budget (self->pane.document));
}

static guint
find_device (const Layout *layout, double x, double y)
{
  guint row = (guint) CLAMP (y / MAX (layout->top - MAP_GAP, 1) * layout->map_rows, 0,
                             layout->map_rows - 1);
  guint column =
      (guint) CLAMP (x / MAX (layout->width, 1) * layout->map_columns, 0, layout->map_columns - 1);

  if (layout->top > 0 && y < layout->top)
    return MIN (row * layout->map_columns + column, layout->programs->len - 1);
  return layout->first + (guint) CLAMP ((y - layout->top) / ROW_HEIGHT, 0, layout->n_rows - 1);
}

static void
on_released (HrDeviceCurves *self, int n_presses, double x, double y)
{
  Layout layout;

  if (!has_devices (self))
    return;
  layout = lay_out (self);
  gtk_widget_grab_focus (self->area);
  hr_document_show_device (self->pane.document, find_device (&layout, x, y));
}

static gboolean
on_key (HrDeviceCurves *self, guint key)
{
  Layout layout;
  gint64 device;

  if (!has_devices (self))
    return FALSE;
  layout = lay_out (self);
  if (key == GDK_KEY_Up || key == GDK_KEY_Down)
    device = (gint64) layout.shown + (key == GDK_KEY_Up ? -1 : 1);
  else if (key == GDK_KEY_Page_Up || key == GDK_KEY_Page_Down)
    device = layout.shown + (key == GDK_KEY_Page_Up ? -1 : 1) * (gint64) layout.map_columns;
  else if (key == GDK_KEY_Home || key == GDK_KEY_End)
    device = key == GDK_KEY_Home ? 0 : HR_MAX_DEVICES;
  else
    return FALSE;
  hr_document_show_device (self->pane.document,
                           (guint) CLAMP (device, 0, layout.programs->len - 1));
  return TRUE;
}

static gboolean
on_tooltip (HrDeviceCurves *self, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
  g_autofree char *text = NULL;
  Layout layout;

  if (!has_devices (self))
    return FALSE;
  layout = lay_out (self);
  text =
      describe_device (layout.programs, by_keyboard ? layout.shown : find_device (&layout, x, y));
  gtk_tooltip_set_text (tooltip, text);
  return TRUE;
}

static void
update (HrPane *pane)
{
  HrDeviceCurves *self = HR_DEVICE_CURVES (pane);
  g_autofree char *description = NULL, *most = NULL;
  Layout layout;

  gtk_widget_set_visible (GTK_WIDGET (self), has_devices (self));
  if (!has_devices (self))
    return;
  layout = lay_out (self);
  description = describe_device (layout.programs, layout.shown);
  most = hr_format_bytes (layout.most);
  gtk_drawing_area_set_content_height (GTK_DRAWING_AREA (self->area),
                                       (int) (layout.top + layout.n_rows * ROW_HEIGHT));
  gtk_accessible_update_property (GTK_ACCESSIBLE (self->area), GTK_ACCESSIBLE_PROPERTY_DESCRIPTION,
                                  description, -1);
  hr_text_label_take (
      self->summary,
      g_strdup_printf (_ ("Working memory + weights. The fullest is device %u, with %s."),
                       hr_devices_find_fullest (layout.programs, TRUE), most));
  gtk_widget_queue_draw (self->area);
}

static void
build (HrPane *pane)
{
  HrDeviceCurves *self = HR_DEVICE_CURVES (pane);
  GtkGesture *click = gtk_gesture_click_new ();
  GtkEventController *keys = gtk_event_controller_key_new ();

  hr_add_classes (GTK_WIDGET (self), "card padded");
  self->area =
      hr_append (self, g_object_new (GTK_TYPE_DRAWING_AREA, "focusable", TRUE, "has-tooltip", TRUE,
                                     "accessible-role", GTK_ACCESSIBLE_ROLE_IMG, NULL));
  self->summary = hr_append (self, hr_text_label_new ("", "caption dim-label"));
  hr_set_name (self->area, _ ("Memory of each device"));
  hr_add_classes (self->area, "chart");
  hr_theme_follow (self->area);
  gtk_widget_set_cursor_from_name (self->area, "pointer");
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->area), draw, self, NULL);
  g_signal_connect_swapped (self->area, "query-tooltip", G_CALLBACK (on_tooltip), self);
  g_signal_connect_swapped (click, "released", G_CALLBACK (on_released), self);
  g_signal_connect_swapped (keys, "key-pressed", G_CALLBACK (on_key), self);
  gtk_widget_add_controller (self->area, GTK_EVENT_CONTROLLER (click));
  gtk_widget_add_controller (self->area, keys);
}

static void
hr_device_curves_class_init (HrDeviceCurvesClass *klass)
{
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_device_curves_init (HrDeviceCurves *self)
{
}
