#include "ui/widgets/hr-magnifier.h"

#include "ui/widgets/hr-theme.h"

#include <math.h>

/* The scale moves in such steps, so that it does not follow every change of a label. */
#define STEP 0.0625

struct _HrMagnifier
{
  AdwBin parent_instance;
  double scale;
};

G_DEFINE_FINAL_TYPE (HrMagnifier, hr_magnifier, ADW_TYPE_BIN)

double
hr_widget_get_magnification (GtkWidget *widget)
{
  double scale = 1;

  while ((widget = gtk_widget_get_parent (widget)) != NULL)
    if (HR_IS_MAGNIFIER (widget))
      scale *= HR_MAGNIFIER (widget)->scale;
  return scale;
}

static GtkSizeRequestMode
hr_magnifier_get_request_mode (GtkWidget *widget)
{
  return gtk_widget_get_request_mode (gtk_widget_get_first_child (widget));
}

static void
hr_magnifier_measure (GtkWidget *widget, GtkOrientation orientation, int for_size, int *minimum,
                      int *natural, int *minimum_baseline, int *natural_baseline)
{
  gtk_widget_measure (gtk_widget_get_first_child (widget), orientation, for_size, minimum, natural,
                      NULL, NULL);
}

static gboolean
fits (GtkWidget *child, int width, int height)
{
  int least;

  gtk_widget_measure (child, GTK_ORIENTATION_HORIZONTAL, -1, &least, NULL, NULL, NULL);
  if (least > width)
    return FALSE;
  gtk_widget_measure (child, GTK_ORIENTATION_VERTICAL, width, &least, NULL, NULL, NULL);
  return least <= height;
}

static void
hr_magnifier_size_allocate (GtkWidget *widget, int width, int height, int baseline)
{
  GtkWidget *child = gtk_widget_get_first_child (widget);
  double scale = hr_theme_get_magnification () / hr_widget_get_magnification (widget);

  while (scale > 1 && !fits (child, (int) (width / scale), (int) (height / scale)))
    scale -= STEP;
  scale = HR_MAGNIFIER (widget)->scale = MAX (scale, 1);
  gtk_widget_allocate (child, (int) ceil (width / scale), (int) ceil (height / scale), -1,
                       scale > 1 ? gsk_transform_scale (NULL, (float) scale, (float) scale) : NULL);
}

static void
hr_magnifier_class_init (HrMagnifierClass *klass)
{
  GTK_WIDGET_CLASS (klass)->get_request_mode = hr_magnifier_get_request_mode;
  GTK_WIDGET_CLASS (klass)->measure = hr_magnifier_measure;
  GTK_WIDGET_CLASS (klass)->size_allocate = hr_magnifier_size_allocate;
}

static void
hr_magnifier_init (HrMagnifier *self)
{
  self->scale = 1;
  gtk_widget_set_layout_manager (GTK_WIDGET (self), NULL);
  hr_theme_watch (GTK_WIDGET (self), gtk_widget_queue_allocate);
}

GtkWidget *
hr_magnifier_new (GtkWidget *child)
{
  return g_object_new (HR_TYPE_MAGNIFIER, "child", child, NULL);
}
