#include "ui/lesson/hr-gallery.h"

#include "engine/lesson/hr-shelf.h"
#include "ui/document/hr-loader.h"
#include "ui/document/hr-worker.h"
#include "ui/picture/hr-picture.h"
#include "ui/widgets/hr-theme.h"

/* It belongs to the flow box. */
typedef struct
{
  GPtrArray *examples, *pictures;
  HrWorker *worker;
} Gallery;

typedef struct
{
  HrOpenRequest *request;
  guint index;
  gboolean dark;
} Job;

static void draw_from (Gallery *self, guint index);

static void
job_free (gpointer job)
{
  hr_open_request_free (((Job *) job)->request);
  g_free (job);
}

static gpointer
draw_work (gpointer data, const HrProgress *progress, GError **error)
{
  Job *job = data;
  g_autoptr (HrOpened) opened = hr_open (job->request, progress, error);
  g_autoptr (GBytes) png =
      opened != NULL
          ? hr_picture_render (&(HrPictureSource){ opened->snapshot->baseline, .dark = job->dark },
                               HR_PICTURE_THUMBNAIL, HR_PICTURE_PNG, error)
          : NULL;

  return png != NULL ? gdk_texture_new_from_bytes (png, error) : NULL;
}

/* A model that cannot be drawn says why when it is opened. */
static void
draw_done (gpointer owner, gpointer data, gpointer result, const GError *error)
{
  Gallery *self = owner;
  g_autoptr (GdkTexture) texture = result;
  guint index = ((Job *) data)->index;

  gtk_picture_set_paintable (self->pictures->pdata[index], (GdkPaintable *) texture);
  draw_from (self, index + 1);
}

static void
draw_from (Gallery *self, guint index)
{
  static const HrWorkFuncs work = { draw_work, draw_done, job_free, g_object_unref };
  Job job = { NULL, index, hr_theme_get_palette ()->dark };

  if (index == self->examples->len)
    return;
  job.request = hr_open_request_new (((HrExample *) self->examples->pdata[index])->path);
  hr_worker_submit (self->worker, &work, g_memdup2 (&job, sizeof job));
}

static void
stop (GtkWidget *box)
{
  hr_worker_abandon (((Gallery *) g_object_get_data (G_OBJECT (box), "gallery"))->worker);
}

static void
draw_all (GtkWidget *box)
{
  stop (box);
  if (gtk_widget_get_mapped (box))
    draw_from (g_object_get_data (G_OBJECT (box), "gallery"), 0);
}

static void
gallery_free (gpointer data)
{
  Gallery *self = data;

  hr_worker_free (self->worker);
  g_ptr_array_unref (self->pictures);
  g_ptr_array_unref (self->examples);
  g_free (self);
}

static GtkWidget *
create_card (Gallery *self, const HrExample *example)
{
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_VERTICAL, 2);
  GtkWidget *picture = g_object_new (GTK_TYPE_PICTURE, "content-fit", GTK_CONTENT_FIT_FILL, NULL);
  /* An overlay's size is its main child's, whatever the picture's. */
  GtkWidget *frame =
      hr_append (box, g_object_new (GTK_TYPE_OVERLAY, "width-request", HR_THUMBNAIL_WIDTH,
                                    "height-request", HR_THUMBNAIL_HEIGHT, NULL));
  GtkWidget *card = g_object_new (GTK_TYPE_BUTTON, "child", box, "action-target",
                                  g_variant_new_bytestring (example->path), "action-name",
                                  "win.open-path", "overflow", GTK_OVERFLOW_HIDDEN, NULL);

  gtk_overlay_add_overlay (GTK_OVERLAY (frame), picture);
  g_ptr_array_add (self->pictures, picture);
  g_object_set (hr_append (box, hr_text_label_new (example->title, "heading")), "max-width-chars",
                1, NULL);
  g_object_set (hr_append (box, hr_text_label_new (example->summary, "caption dim-label")),
                "max-width-chars", 1, NULL);
  hr_add_classes (card, "card example");
  hr_set_name (card, example->title);
  return g_object_new (GTK_TYPE_FLOW_BOX_CHILD, "child", card, "focusable", FALSE, NULL);
}

GtkWidget *
hr_gallery_new (void)
{
  GtkWidget *box = g_object_new (GTK_TYPE_FLOW_BOX, "selection-mode", GTK_SELECTION_NONE,
                                 "homogeneous", TRUE, "max-children-per-line", 4, "column-spacing",
                                 4, "row-spacing", 4, "valign", GTK_ALIGN_START, NULL);
  Gallery *self = g_new (Gallery, 1);

  *self = (Gallery){ hr_shelf_list_examples (), g_ptr_array_new (), hr_worker_new (self) };
  g_object_set_data_full (G_OBJECT (box), "gallery", self, gallery_free);
  for (guint i = 0; i < self->examples->len; i++)
    gtk_flow_box_append (GTK_FLOW_BOX (box), create_card (self, self->examples->pdata[i]));
  g_signal_connect_after (box, "map", G_CALLBACK (draw_all), NULL);
  g_signal_connect (box, "unmap", G_CALLBACK (stop), NULL);
  hr_theme_watch (box, draw_all);
  return box;
}
