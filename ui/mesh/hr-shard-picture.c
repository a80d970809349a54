#include "ui/mesh/hr-shard-picture.h"

#include "ui/draw/hr-text.h"
#include "ui/mesh/hr-placing-text.h"
#include "ui/widgets/hr-theme.h"

#include <math.h>

#define MAX_NAMED 4

struct _HrShardPicture
{
  GtkDrawingArea parent_instance;
  HrSharding *sharding;
  HrSpread spread;
  HrShape shape;
  guint device;
};

G_DEFINE_FINAL_TYPE (HrShardPicture, hr_shard_picture, GTK_TYPE_DRAWING_AREA)

static guint picked_signal;

/* The last split axis runs across, the one before it down, and so on, each within the one before.
 * A matrix's rows run down. */
static graphene_rect_t
locate (HrShardPicture *self, guint device)
{
  HrShardBox box = hr_spread_get_box (&self->spread, &self->shape, device);
  double start[2] = { 0, 0 }, length[2] = { gtk_widget_get_width (GTK_WIDGET (self)),
                                            gtk_widget_get_height (GTK_WIDGET (self)) };
  int left = 0;

  for (int axis = 0; axis < self->shape.rank; axis++)
    left += hr_spread_get_mesh_axis (&self->spread, axis) >= 0;
  for (int axis = 0; axis < self->shape.rank; axis++)
    {
      int m = hr_spread_get_mesh_axis (&self->spread, axis), way;

      if (m < 0)
        continue;
      way = --left % 2 ||
            (self->shape.rank == 2 && axis == 0 && self->spread.site->mesh.dims[m] <= MAX_NAMED);
      start[way] += length[way] * (double) box.start[axis] / (double) self->shape.dims[axis];
      length[way] *= (double) box.shape.dims[axis] / (double) self->shape.dims[axis];
    }
  return (graphene_rect_t){ { (float) start[0], (float) start[1] },
                            { (float) length[0], (float) length[1] } };
}

static gboolean
hold_the_same (const HrSpread *spread, guint a, guint b)
{
  for (int m = 0; m < spread->site->mesh.rank; m++)
    if (spread->axes[m] >= 0 &&
        hr_site_get_coordinate (spread->site, a, m) != hr_site_get_coordinate (spread->site, b, m))
      return FALSE;
  return hr_site_has (spread->site, b);
}

/* "0, 2", or "0 + 2" for the parts of a sum. */
static char *
list_holders (const HrSpread *spread, guint first)
{
  GString *text = g_string_new (NULL);
  guint count = 0;

  for (guint device = first; hr_site_has (spread->site, device) && count <= MAX_NAMED; device++)
    if (hold_the_same (spread, first, device))
      {
        g_string_append (text, count == 0 ? "" : spread->partial != 0 ? " + " : ", ");
        g_string_append_printf (text, count++ < MAX_NAMED ? "%u" : "…", device);
      }
  return g_string_free (text, FALSE);
}

static void
draw_shard (HrShardPicture *self, cairo_t *cr, guint device, guint index)
{
  const HrPalette *palette = hr_theme_get_palette ();
  graphene_rect_t at = locate (self, device);
  gboolean marked = hr_site_has (self->spread.site, self->device) &&
                    hold_the_same (&self->spread, device, self->device);
  HrColor color = marked ? palette->planned
                         : hr_color_mix (palette->card, palette->planned, index % 2 ? 0.2 : 0.32);
  double gap = MIN (at.size.width, at.size.height) > 5 ? 1 : 0, least = marked ? 2 : 0;
  g_autofree char *holders =
      at.size.width >= 16 && at.size.height >= 14 ? list_holders (&self->spread, device) : NULL;

  hr_cairo_set_color (cr, color, 1);
  cairo_rectangle (cr, at.origin.x + gap, at.origin.y + gap, MAX (at.size.width - 2 * gap, least),
                   MAX (at.size.height - 2 * gap, least));
  cairo_fill (cr);
  if (holders != NULL)
    hr_text_draw (
        cr, at.origin.x + at.size.width / 2, at.origin.y + at.size.height / 2, holders,
        &(HrTextStyle){ 11, hr_color_get_ink (color), marked, 0.5, 0.5, at.size.width - 2 });
}

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer unused)
{
  HrShardPicture *self = HR_SHARD_PICTURE (area);
  const HrSite *site = self->spread.site;
  guint index = 0, marked = HR_NONE;

  for (guint device = site != NULL ? site->first : 0; site != NULL && hr_site_has (site, device);
       device++)
    if (hr_spread_is_first_holder (&self->spread, device))
      {
        if (hr_site_has (site, self->device) && hold_the_same (&self->spread, device, self->device))
          marked = device;
        else
          draw_shard (self, cr, device, index);
        index++;
      }
  if (marked != HR_NONE)
    draw_shard (self, cr, marked, 0);
}

/* The first holder of the shard at a point, or HR_NONE. */
static guint
find_holder (HrShardPicture *self, double x, double y)
{
  const HrSite *site = self->spread.site;

  for (guint device = site != NULL ? site->first : 0; site != NULL && hr_site_has (site, device);
       device++)
    {
      graphene_rect_t at = locate (self, device);

      if (graphene_rect_contains_point (&at, &(graphene_point_t){ (float) x, (float) y }))
        return device;
    }
  return HR_NONE;
}

char *
hr_shard_picture_describe (HrShardPicture *self, guint device)
{
  g_autofree char *part = NULL;
  HrShardBox box;

  if (!hr_site_has (self->spread.site, device))
    return g_strdup_printf (_ ("Device %u holds none of it."), device);
  box = hr_spread_get_box (&self->spread, &self->shape, device);
  part = hr_shard_box_dup_text (&box, &self->shape);
  if (self->spread.partial != 0)
    return g_strdup_printf (_ ("Device %u holds a partial sum of %s."), device, part);
  return hr_shape_equal (&box.shape, &self->shape)
             ? g_strdup_printf (_ ("Device %u holds all of it."), device)
             : g_strdup_printf (_ ("Device %u holds %s."), device, part);
}

static gboolean
hr_shard_picture_query_tooltip (GtkWidget *widget, int x, int y, gboolean by_keyboard,
                                GtkTooltip *tooltip)
{
  guint device = find_holder (HR_SHARD_PICTURE (widget), x, y);
  g_autofree char *text =
      device != HR_NONE ? hr_shard_picture_describe (HR_SHARD_PICTURE (widget), device) : NULL;

  gtk_tooltip_set_text (tooltip, text);
  return text != NULL;
}

static void
on_released (HrShardPicture *self, int n_presses, double x, double y)
{
  guint device = find_holder (self, x, y);

  if (device != HR_NONE)
    g_signal_emit (self, picked_signal, 0, device);
}

void
hr_shard_picture_set (HrShardPicture *self, HrSharding *sharding, const HrSpread *spread,
                      const HrShape *shape, guint device)
{
  g_autoptr (HrSharding) old G_GNUC_UNUSED = self->sharding;

  self->sharding = hr_sharding_ref (sharding);
  self->spread = *spread;
  self->shape = *shape;
  self->device = device;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
hr_shard_picture_finalize (GObject *object)
{
  g_clear_pointer (&HR_SHARD_PICTURE (object)->sharding, hr_sharding_unref);
  G_OBJECT_CLASS (hr_shard_picture_parent_class)->finalize (object);
}

static void
hr_shard_picture_class_init (HrShardPictureClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_shard_picture_finalize;
  GTK_WIDGET_CLASS (klass)->query_tooltip = hr_shard_picture_query_tooltip;
  gtk_widget_class_set_accessible_role (GTK_WIDGET_CLASS (klass), GTK_ACCESSIBLE_ROLE_IMG);
  picked_signal = g_signal_new ("picked", HR_TYPE_SHARD_PICTURE, G_SIGNAL_RUN_LAST, 0, NULL, NULL,
                                NULL, G_TYPE_NONE, 1, G_TYPE_UINT);
}

static void
hr_shard_picture_init (HrShardPicture *self)
{
  GtkGesture *click = gtk_gesture_click_new ();

  g_object_set (self, "content-height", 64, "has-tooltip", TRUE, NULL);
  g_signal_connect_swapped (click, "released", G_CALLBACK (on_released), self);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (click));
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self), draw, NULL, NULL);
  hr_set_name (GTK_WIDGET (self), _ ("Which device holds which part"));
  hr_theme_follow (GTK_WIDGET (self));
}
