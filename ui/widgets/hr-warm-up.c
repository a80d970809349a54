#include "ui/widgets/hr-warm-up.h"

#define SLICE_US 15000
#define ICON_PIXELS 16

typedef struct
{
  GPtrArray *widgets; /* each after its children */
  guint next;
  void (*done) (gpointer data);
  gpointer data;
} WarmUp;

static void
collect (GtkWidget *widget, GPtrArray *widgets)
{
  if (!gtk_widget_get_visible (widget))
    return;
  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != NULL;
       child = gtk_widget_get_next_sibling (child))
    collect (child, widgets);
  g_ptr_array_add (widgets, g_object_ref (widget));
}

/* Drawing an icon leaves it in the theme's cache. */
static void
load_icon (GtkWidget *image, const char *name)
{
  g_autoptr (GtkIconPaintable) icon = gtk_icon_theme_lookup_icon (
      gtk_icon_theme_get_for_display (gtk_widget_get_display (image)), name, NULL, ICON_PIXELS,
      gtk_widget_get_scale_factor (image), gtk_widget_get_direction (image), 0);
  GtkSnapshot *snapshot = gtk_snapshot_new ();
  GskRenderNode *node;

  gdk_paintable_snapshot (GDK_PAINTABLE (icon), snapshot, ICON_PIXELS, ICON_PIXELS);
  node = gtk_snapshot_free_to_node (snapshot);
  g_clear_pointer (&node, gsk_render_node_unref);
}

static gboolean
warm_slice (gpointer data)
{
  WarmUp *self = data;
  gint64 end = g_get_monotonic_time () + SLICE_US;

  if (self->next == self->widgets->len)
    {
      self->done (self->data);
      return G_SOURCE_REMOVE;
    }
  while (self->next < self->widgets->len && g_get_monotonic_time () < end)
    {
      GtkWidget *widget = self->widgets->pdata[self->next++];

      if (gtk_widget_get_root (widget) == NULL)
        continue;
      gtk_widget_measure (widget, GTK_ORIENTATION_HORIZONTAL, -1, NULL, NULL, NULL, NULL);
      if (GTK_IS_IMAGE (widget) && gtk_image_get_icon_name (GTK_IMAGE (widget)) != NULL)
        load_icon (widget, gtk_image_get_icon_name (GTK_IMAGE (widget)));
    }
  return G_SOURCE_CONTINUE;
}

static void
warm_up_free (gpointer data)
{
  g_ptr_array_unref (((WarmUp *) data)->widgets);
  g_free (data);
}

guint
hr_warm_up (GtkWidget *widget, void (*done) (gpointer data), gpointer data)
{
  WarmUp *self = g_new (WarmUp, 1);

  *self = (WarmUp){ g_ptr_array_new_with_free_func (g_object_unref), 0, done, data };
  collect (widget, self->widgets);
  return g_idle_add_full (G_PRIORITY_DEFAULT_IDLE, warm_slice, self, warm_up_free);
}
