#include "ui/step/hr-slice-view.h"

#include "ui/draw/hr-text.h"
#include "ui/widgets/hr-theme.h"

#include <math.h>

#define MAP_HEIGHT 170
#define SCALE_HEIGHT 18
#define MAX_CELL_SIDE 40
#define SCALE_STEPS 64

typedef enum
{
  ROLE_ROWS,
  ROLE_COLUMNS,
  ROLE_FIXED,
} Role;

struct _HrSliceView
{
  HrStepPane base;
  GtkWidget *map, *axes[HR_MAX_RANK], *labels[HR_MAX_RANK], *roles[HR_MAX_RANK],
      *indices[HR_MAX_RANK];
  HrArray *shown;
  HrFindings findings; /* of that */
  double low, high;    /* of its finite cells */
};

G_DEFINE_FINAL_TYPE (HrSliceView, hr_slice_view, HR_TYPE_STEP_PANE)

/* Values of both signs run from one hue, through the card's colour at zero, to another. */
static HrColor
get_color (const HrSliceView *self, const HrPalette *palette, double value)
{
  double reach = fmax (-self->low, self->high);

  if (!isfinite (value))
    return isnan (value) ? (HrColor){ 1, 0, 1 } : hr_color_mix (palette->card, palette->text, 0.5);
  if (self->low < 0 && self->high > 0)
    return hr_color_mix (palette->card, value < 0 ? palette->selection : palette->measured,
                         fabs (value) / reach);
  return hr_palette_get_heat (palette, self->high > self->low ? (value / 2 - self->low / 2) /
                                                                    (self->high / 2 - self->low / 2)
                                                              : 0.5);
}

static graphene_size_t
measure_map (const HrSliceView *self)
{
  return (graphene_size_t){ (float) MIN (gtk_widget_get_width (self->map),
                                         self->shown->shape.dims[1] * MAX_CELL_SIDE),
                            (float) MIN (MAP_HEIGHT, self->shown->shape.dims[0] * MAX_CELL_SIDE) };
}

static void
draw_cells (HrSliceView *self, cairo_t *cr, const HrPalette *palette, graphene_size_t size)
{
  int n_rows = (int) self->shown->shape.dims[0], n_columns = (int) self->shown->shape.dims[1];
  cairo_surface_t *cells = cairo_image_surface_create (CAIRO_FORMAT_RGB24, n_columns, n_rows);
  guint32 *pixels = (guint32 *) cairo_image_surface_get_data (cells);
  int stride = cairo_image_surface_get_stride (cells) / 4;

  for (int cell = 0; cell < n_rows * n_columns; cell++)
    {
      HrColor color = get_color (self, palette, ((const double *) self->shown->data)[cell]);

      pixels[cell / n_columns * stride + cell % n_columns] =
          (guint32) lround (color.red * 255) << 16 | (guint32) lround (color.green * 255) << 8 |
          (guint32) lround (color.blue * 255);
    }
  cairo_surface_mark_dirty (cells);
  cairo_save (cr);
  cairo_scale (cr, (double) size.width / n_columns, (double) size.height / n_rows);
  cairo_set_source_surface (cr, cells, 0, 0);
  cairo_pattern_set_filter (cairo_get_source (cr), (float) n_rows > size.height
                                                       ? CAIRO_FILTER_GOOD
                                                       : CAIRO_FILTER_NEAREST);
  cairo_pattern_set_extend (cairo_get_source (cr), CAIRO_EXTEND_PAD);
  cairo_rectangle (cr, 0, 0, n_columns, n_rows);
  cairo_fill (cr);
  cairo_restore (cr);
  cairo_surface_destroy (cells);
}

static void
draw_map (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  HrSliceView *self = data;
  const HrPalette *palette = hr_theme_get_palette ();
  HrTextStyle style = { 11, palette->dim_text, .yalign = 0.5 };
  g_autofree char *low = g_strdup_printf ("%.3g", self->low),
                  *high = g_strdup_printf ("%.3g", self->high);
  double y = height - SCALE_HEIGHT / 2.0 + 2, left, pitch;

  if (self->shown == NULL || self->shown->size == 0)
    return;
  draw_cells (self, cr, palette, measure_map (self));
  if (self->low > self->high)
    return;
  left = hr_text_draw (cr, 0, y, low, &style) + 6;
  style.xalign = 1;
  pitch = (width - hr_text_draw (cr, width, y, high, &style) - 6 - left) / SCALE_STEPS;
  for (int i = 0; i < SCALE_STEPS; i++)
    {
      double share = (i + 0.5) / SCALE_STEPS;

      cairo_rectangle (cr, floor (left + i * pitch), y - 3, ceil (pitch), 6);
      hr_cairo_set_color (
          cr, get_color (self, palette, self->low * (1 - share) + self->high * share), 1);
      cairo_fill (cr);
    }
}

/* "3", or "0:16" for a cell that stands for several positions. */
static void
append_range (GString *text, gint64 cell, gint64 n_cells, gint64 extent)
{
  long long first = cell * extent / n_cells, end = (cell + 1) * extent / n_cells;

  g_string_append_printf (text, end - first > 1 ? "%lld:%lld" : "%lld", first, end);
}

static gboolean
on_tooltip (HrSliceView *self, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
  g_autoptr (GString) text = g_string_new ("[");
  const HrSlice *slice = &self->findings.slice;
  const HrShape *shape = &self->findings.shape;
  graphene_size_t size;
  gint64 row, column;

  if (self->shown == NULL || self->shown->size == 0)
    return FALSE;
  size = measure_map (self);
  if (x < 0 || y < 0 || (float) x >= size.width || (float) y >= size.height)
    return FALSE;
  row = y * self->shown->shape.dims[0] / (gint64) size.height;
  column = x * self->shown->shape.dims[1] / (gint64) size.width;
  for (int axis = 0; axis < shape->rank; axis++)
    {
      g_string_append (text, axis > 0 ? ", " : "");
      if (axis == slice->rows || axis == slice->columns)
        append_range (text, axis == slice->rows ? row : column,
                      self->shown->shape.dims[axis == slice->columns], shape->dims[axis]);
      else
        g_string_append_printf (text, "%lld", (long long) slice->index[axis]);
    }
  g_string_append_printf (
      text, strchr (text->str, ':') != NULL ? _ ("] has a mean of %.6g") : "] = %.6g",
      ((const double *) self->shown->data)[row * self->shown->shape.dims[1] + column]);
  gtk_tooltip_set_text (tooltip, text->str);
  return TRUE;
}

static Role
get_role (const HrSlice *slice, int axis)
{
  return axis == slice->rows ? ROLE_ROWS : axis == slice->columns ? ROLE_COLUMNS : ROLE_FIXED;
}

static void
show_axes (HrSliceView *self)
{
  const HrShape *shape = &self->findings.shape;

  for (int axis = 0; axis < HR_MAX_RANK; axis++)
    {
      Role role = get_role (&self->findings.slice, axis);

      gtk_widget_set_visible (self->axes[axis], shape->rank > 2 && axis < shape->rank &&
                                                    (shape->dims[axis] > 1 || role != ROLE_FIXED));
      if (axis >= shape->rank)
        continue;
      hr_text_label_take (self->labels[axis], g_strdup_printf (_ ("Axis %d (%lld)"), axis,
                                                               (long long) shape->dims[axis]));
      gtk_drop_down_set_selected (GTK_DROP_DOWN (self->roles[axis]), role);
      gtk_widget_set_visible (self->indices[axis], role == ROLE_FIXED);
      gtk_spin_button_set_range (GTK_SPIN_BUTTON (self->indices[axis]), 0,
                                 (double) MAX (shape->dims[axis] - 1, 0));
      /* An answer that trails a person's clicks must not undo them. */
      if (!hr_stepper_is_busy (self->base.stepper))
        gtk_spin_button_set_value (GTK_SPIN_BUTTON (self->indices[axis]),
                                   (double) self->findings.slice.index[axis]);
    }
}

static void
update (HrPane *pane)
{
  HrSliceView *self = HR_SLICE_VIEW (pane);
  const HrTensorView *view = hr_stepper_get_view (self->base.stepper);

  if (view == NULL || view->heat_map == self->shown)
    return;
  g_clear_pointer (&self->shown, hr_array_unref);
  self->shown = hr_array_ref (view->heat_map);
  self->findings = view->findings;
  self->low = INFINITY;
  self->high = -INFINITY;
  for (gint64 i = 0; i < hr_shape_get_count (&self->shown->shape); i++)
    {
      double value = ((const double *) self->shown->data)[i];

      self->low = isfinite (value) ? fmin (self->low, value) : self->low;
      self->high = isfinite (value) ? fmax (self->high, value) : self->high;
    }
  gtk_drawing_area_set_content_height (GTK_DRAWING_AREA (self->map),
                                       (int) measure_map (self).height + SCALE_HEIGHT);
  gtk_widget_queue_draw (self->map);
  show_axes (self);
}

static HrSlice
read_slice (HrSliceView *self)
{
  HrSlice slice = self->findings.slice;

  for (int axis = 0; axis < self->findings.shape.rank; axis++)
    slice.index[axis] = (gint64) gtk_spin_button_get_value (GTK_SPIN_BUTTON (self->indices[axis]));
  return slice;
}

static void
on_index (HrSliceView *self)
{
  HrSlice slice = read_slice (self);

  if (!self->base.pane.updating)
    hr_stepper_set_slice (self->base.stepper, &slice);
}

/* The axis changes places with one that has the role, the longest if there are several. */
static void
on_role (HrSliceView *self, GParamSpec *property, GtkDropDown *choice)
{
  const HrShape *shape = &self->findings.shape;
  HrSlice slice = read_slice (self);
  int axis = (int) hr_get_index (choice), other = -1;

  for (int i = 0; i < shape->rank; i++)
    if (get_role (&slice, i) == gtk_drop_down_get_selected (choice) &&
        (other < 0 || shape->dims[i] > shape->dims[other]))
      other = i;
  if (self->base.pane.updating || other < 0)
    return;
  slice.rows = slice.rows == axis ? other : slice.rows == other ? axis : slice.rows;
  slice.columns = slice.columns == axis ? other : slice.columns == other ? axis : slice.columns;
  hr_stepper_set_slice (self->base.stepper, &slice);
}

static void
add_axis (HrSliceView *self, guint axis)
{
  g_autofree char *role_name = g_strdup_printf (_ ("Role of axis %u"), axis),
                  *index_name = g_strdup_printf (_ ("Position on axis %u"), axis);
  GtkWidget *row =
      hr_append (self, g_object_new (GTK_TYPE_BOX, "spacing", 4, "visible", FALSE, NULL));

  self->axes[axis] = row;
  self->labels[axis] = hr_append (row, hr_line_label_new ("", "caption"));
  self->indices[axis] = hr_append (row, gtk_spin_button_new_with_range (0, 1, 1));
  gtk_editable_set_width_chars (GTK_EDITABLE (self->indices[axis]), 3);
  self->roles[axis] = hr_append (row, gtk_drop_down_new_from_strings ((const char *const[]){
                                          _ ("Down"), _ ("Across"), _ ("Fixed"), NULL }));
  hr_set_name (self->indices[axis], index_name);
  hr_set_name (self->roles[axis], role_name);
  hr_set_index (self->roles[axis], axis);
  g_signal_connect_swapped (self->indices[axis], "value-changed", G_CALLBACK (on_index), self);
  g_signal_connect_swapped (self->roles[axis], "notify::selected", G_CALLBACK (on_role), self);
}

static void
build (HrPane *pane)
{
  HrSliceView *self = HR_SLICE_VIEW (pane);

  gtk_box_set_spacing (GTK_BOX (self), 4);
  self->map = hr_append (self, g_object_new (GTK_TYPE_DRAWING_AREA, "has-tooltip", TRUE,
                                             "accessible-role", GTK_ACCESSIBLE_ROLE_IMG, NULL));
  hr_set_name (self->map, _ ("Heat map"));
  hr_theme_follow (self->map);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->map), draw_map, self, NULL);
  g_signal_connect_swapped (self->map, "query-tooltip", G_CALLBACK (on_tooltip), self);
  for (guint axis = 0; axis < HR_MAX_RANK; axis++)
    add_axis (self, axis);
}

static void
hr_slice_view_finalize (GObject *object)
{
  g_clear_pointer (&HR_SLICE_VIEW (object)->shown, hr_array_unref);
  G_OBJECT_CLASS (hr_slice_view_parent_class)->finalize (object);
}

static void
hr_slice_view_class_init (HrSliceViewClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_slice_view_finalize;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_slice_view_init (HrSliceView *self)
{
}
