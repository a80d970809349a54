#include "ui/step/hr-tensor-card.h"

#include "engine/base/hr-units.h"
#include "ui/draw/hr-text.h"
#include "ui/step/hr-slice-view.h"
#include "ui/widgets/hr-dialogs.h"
#include "ui/widgets/hr-theme.h"

#include <math.h>

#define HISTOGRAM_HEIGHT 44

struct _HrTensorCard
{
  HrStepPane base;
  GtkWidget *hint, *card, *name, *type, *state, *values, *range, *oddities, *histogram;
  GtkWidget *compute, *marks[HR_N_MARKS], *replacing, *restore, *low, *high;
};

G_DEFINE_FINAL_TYPE (HrTensorCard, hr_tensor_card, HR_TYPE_STEP_PANE)

static void
draw_histogram (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  const HrTensorView *view = hr_stepper_get_view (hr_step_pane_get_stepper (data));
  const HrPalette *palette = hr_theme_get_palette ();
  double most = 1, pitch = (double) width / HR_SUMMARY_BINS;

  for (guint i = 0; view != NULL && i < HR_SUMMARY_BINS; i++)
    most = fmax (most, (double) view->findings.summary.bins[i]);
  for (guint i = 0; view != NULL && i < HR_SUMMARY_BINS; i++)
    {
      double count = (double) view->findings.summary.bins[i];
      /* A single outlier still shows. */
      double bar = count > 0 ? fmax (round (count / most * (height - 1)), 2) : 0;

      cairo_rectangle (cr, round (i * pitch), height - 1 - bar,
                       round ((i + 1) * pitch) - round (i * pitch) - 1, bar);
    }
  hr_cairo_set_color (cr, palette->selection, 0.9);
  cairo_fill (cr);
  cairo_rectangle (cr, 0, height - 1, width, 1);
  hr_cairo_set_color (cr, palette->border, 1);
  cairo_fill (cr);
}

static char *
describe_state (const HrTensor *tensor, const HrTensorStatus *status, const HrTensorView *view)
{
  const char *const states[] = {
    [HR_VALUE_ABSENT] =
        tensor->kind == HR_TENSOR_ACTIVATION ? _ ("Not computed yet") : _ ("Not loaded yet"),
    [HR_VALUE_HELD] = _ ("In memory"),
    [HR_VALUE_DROPPED] = _ ("Not in memory; it is computed again when asked for"),
    [HR_VALUE_STALE] = _ ("Stale: something that it depends on was replaced"),
  };
  const char *state = view != NULL && view->findings.is_chunk
                          ? _ ("The chunk at the cursor")
                          : states[status != NULL ? status->state : HR_VALUE_ABSENT];

  return status != NULL && status->version > 1
             ? g_strdup_printf (_ ("%s · version %u"), state, status->version)
             : g_strdup (state);
}

static void
show_summary (HrTensorCard *self, const HrSummary *summary)
{
  gboolean has_finite = summary->count > summary->n_nan + summary->n_infinite;

  hr_text_label_take (
      self->range,
      has_finite ? g_strdup_printf (_ ("From %.4g to %.4g\nMean %.4g, deviation %.4g"),
                                    summary->min, summary->max, summary->mean, summary->deviation)
                 : NULL);
  hr_text_label_take (self->oddities,
                      g_strdup_printf (_ ("NaN: %lld · infinite: %lld · zero: %lld"),
                                       (long long) summary->n_nan, (long long) summary->n_infinite,
                                       (long long) summary->n_zero));
  hr_set_class (self->oddities, "error", summary->n_nan > 0);
  gtk_widget_set_visible (self->histogram, has_finite);
  gtk_widget_queue_draw (self->histogram);
}

static void
update (HrPane *pane)
{
  HrTensorCard *self = HR_TENSOR_CARD (pane);
  HrStepper *stepper = self->base.stepper;
  const HrTensor *tensor = hr_stepper_get_tensor (stepper);
  const HrOutcome *outcome = hr_stepper_get_outcome (stepper);
  const HrTensorView *view = hr_stepper_get_view (stepper);
  const HrTensorStatus *status;
  const HrShape *shape;
  g_autofree char *sizes = NULL, *bytes = NULL;

  gtk_widget_set_visible (self->hint, tensor == NULL);
  gtk_widget_set_visible (self->card, tensor != NULL);
  gtk_widget_set_sensitive (self->card, hr_stepper_get_obstacle (stepper) == NULL);
  if (tensor == NULL)
    return;
  status = outcome != NULL ? &g_array_index (outcome->tensors, HrTensorStatus, tensor->id) : NULL;
  shape = view != NULL ? &view->findings.shape : &tensor->shape;
  sizes = hr_shape_to_string (shape);
  bytes = hr_format_bytes (hr_dtype_get_bytes (tensor->dtype, hr_shape_get_count (shape)));
  gtk_label_set_label (GTK_LABEL (self->name), tensor->name);
  gtk_widget_set_tooltip_text (self->name, tensor->name);
  hr_text_label_take (
      self->type, g_strdup_printf ("%s %s · %s", hr_dtype_get_name (tensor->dtype), sizes, bytes));
  hr_text_label_take (self->state, describe_state (tensor, status, view));

  gtk_button_set_label (GTK_BUTTON (self->compute),
                        view != NULL && view->findings.is_chunk ? _ ("Whole") : _ ("Compute"));
  for (HrMark mark = 0; mark < HR_N_MARKS; mark++)
    gtk_toggle_button_set_active (GTK_TOGGLE_BUTTON (self->marks[mark]),
                                  hr_stepper_is_marked (stepper, mark, tensor->name));
  gtk_widget_set_sensitive (self->marks[HR_MARK_PINNED], hr_tensor_is_transient (tensor));
  gtk_widget_set_visible (self->replacing,
                          tensor->kind == HR_TENSOR_INPUT || tensor->kind == HR_TENSOR_WEIGHT);
  gtk_widget_set_sensitive (self->restore, status != NULL && status->is_replaced);

  /* Between one step's values and the next's, the old ones keep the card from jumping. */
  gtk_widget_set_sensitive (self->values, view != NULL);
  if (view != NULL || !hr_stepper_is_busy (stepper))
    gtk_widget_set_visible (self->values, view != NULL);
  if (view != NULL)
    show_summary (self, &view->findings.summary);
}

static void
on_marked (HrTensorCard *self, GtkToggleButton *toggle)
{
  if (!self->base.pane.updating)
    hr_stepper_set_marked (self->base.stepper, hr_get_index (toggle),
                           hr_stepper_get_tensor (self->base.stepper)->name,
                           gtk_toggle_button_get_active (toggle));
}

static void
save_to (GtkWidget *self, const char *path, gconstpointer unused)
{
  g_autofree char *named =
      path == NULL ? NULL
                   : g_strconcat (path, g_str_has_suffix (path, ".npy") ? NULL : ".npy", NULL);

  if (path != NULL && hr_check_not_overwriting (self, path, named))
    hr_stepper_save (hr_step_pane_get_stepper (self), named);
}

static void
on_save (HrTensorCard *self)
{
  g_autofree char *flat = g_strdelimit (
      g_strconcat (hr_stepper_get_tensor (self->base.stepper)->name, ".npy", NULL), "/\\:", '_');

  hr_choose_file (
      GTK_WIDGET (self),
      &(HrFileRequest){ _ ("Save the Tensor"), flat,
                        hr_model_get_path (hr_document_get_model (self->base.pane.document)),
                        _ ("NumPy arrays"), "*.npy" },
      save_to, NULL);
}

static void
load_from (GtkWidget *self, const char *path, gconstpointer unused)
{
  if (path != NULL && hr_stepper_get_tensor (hr_step_pane_get_stepper (self)) != NULL)
    hr_stepper_load (hr_step_pane_get_stepper (self), path);
}

static void
on_load (HrTensorCard *self)
{
  hr_choose_file (GTK_WIDGET (self),
                  &(HrFileRequest){
                      _ ("Load a Value"), NULL,
                      hr_model_get_path (hr_document_get_model (self->base.pane.document)),
                      _ ("Tensors and pictures"),
                      "*.npy *.pb *.png *.jpg *.jpeg *.PNG *.JPG *.JPEG *.bmp *.gif *.tif *.tiff" },
                  load_from, NULL);
}

/* In the person's language or with a point; NaN if it is no number, which the debugger refuses. */
static double
read_number (GtkWidget *entry)
{
  g_autoptr (GString) text = g_string_new (gtk_editable_get_text (GTK_EDITABLE (entry)));
  char *end;
  double number;

  g_string_replace (text, "−", "-", 0);
  number = g_strtod (g_strstrip (text->str), &end);
  return end != text->str && *end == '\0' ? number : NAN;
}

static void
on_seed (HrTensorCard *self)
{
  hr_stepper_seed (self->base.stepper, read_number (self->low), read_number (self->high));
}

static GtkWidget *
add_bound (HrTensorCard *self, GtkWidget *row, const char *text, const char *name)
{
  GtkWidget *entry = hr_append (
      row, g_object_new (GTK_TYPE_ENTRY, "text", text, "width-chars", 4, "max-width-chars", 4,
                         "hexpand", TRUE, "input-purpose", GTK_INPUT_PURPOSE_NUMBER, NULL));

  hr_describe (entry, name);
  g_signal_connect_swapped (entry, "activate", G_CALLBACK (on_seed), self);
  return entry;
}

static GtkWidget *
create_replacing (HrTensorCard *self)
{
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_VERTICAL, 6),
            *row = hr_append (box, hr_button_row_new ());

  hr_button_row_add (row, _ ("Load…"), _ ("Replace it by a .npy file or a picture"),
                     G_CALLBACK (on_load), self);
  self->restore = hr_button_row_add (row, _ ("Restore"), _ ("Give it its own value back"),
                                     G_CALLBACK (hr_stepper_restore), self->base.stepper);
  row = hr_append (box, hr_button_row_new ());
  self->low = add_bound (self, row, "0", _ ("Lowest Seeded Value"));
  self->high = add_bound (self, row, "1", _ ("Highest Seeded Value"));
  hr_button_row_add (row, _ ("Seed in Range"), _ ("Replace it by seeded values between these two"),
                     G_CALLBACK (on_seed), self);
  return box;
}

static void
add_mark (HrTensorCard *self, GtkWidget *row, HrMark mark, const char *label, const char *tooltip)
{
  self->marks[mark] =
      hr_append (row, g_object_new (GTK_TYPE_TOGGLE_BUTTON, "label", label, "tooltip-text", tooltip,
                                    "hexpand", TRUE, NULL));
  hr_add_classes (self->marks[mark], "small");
  hr_set_index (self->marks[mark], mark);
  g_signal_connect_swapped (self->marks[mark], "toggled", G_CALLBACK (on_marked), self);
}

static void
build (HrPane *pane)
{
  HrTensorCard *self = HR_TENSOR_CARD (pane);
  GtkWidget *row;

  hr_add_classes (GTK_WIDGET (self), "tensor-card");
  self->hint = hr_append (
      self, hr_text_label_new (_ ("Select an op or a tensor to see its values."), "dim-label"));
  self->card = hr_append (self, hr_card_new ());
  gtk_box_set_spacing (GTK_BOX (self->card), 6);
  row = hr_append (self->card, gtk_box_new (GTK_ORIENTATION_VERTICAL, 2));
  self->name = hr_append (row, hr_line_label_new ("", "heading"));
  gtk_label_set_ellipsize (GTK_LABEL (self->name), PANGO_ELLIPSIZE_START);
  self->type = hr_append (row, hr_text_label_new ("", "caption numeric"));
  self->state = hr_append (row, hr_text_label_new ("", "caption dim-label"));

  row = hr_append (self->card, hr_button_row_new ());
  self->compute = hr_button_row_add (row, "", _ ("Run only what the whole tensor depends on"),
                                     G_CALLBACK (hr_stepper_compute), self->base.stepper);
  add_mark (self, row, HR_MARK_REQUESTED, _ ("Later"),
            _ ("Request it, to be computed together with others"));
  add_mark (self, row, HR_MARK_PINNED, C_ ("keep a tensor in memory", "Pin"),
            _ ("Keep it in memory; the curve shows the cost"));
  hr_button_row_add (row, _ ("Save…"), _ ("Save the whole tensor as a .npy file"),
                     G_CALLBACK (on_save), self);
  self->replacing = hr_append (self->card, create_replacing (self));

  self->values =
      hr_append (self->card, g_object_new (GTK_TYPE_BOX, "orientation", GTK_ORIENTATION_VERTICAL,
                                           "spacing", 6, "visible", FALSE, NULL));
  self->range = hr_append (self->values, hr_text_label_new ("", "numeric"));
  self->oddities = hr_append (self->values, hr_text_label_new ("", "caption numeric"));
  self->histogram = hr_append (self->values, g_object_new (GTK_TYPE_DRAWING_AREA, "content-height",
                                                           HISTOGRAM_HEIGHT, "accessible-role",
                                                           GTK_ACCESSIBLE_ROLE_IMG, NULL));
  hr_describe (self->histogram, _ ("Histogram, from the lowest value to the highest"));
  hr_theme_follow (self->histogram);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->histogram), draw_histogram, self, NULL);
  hr_append (self->values, hr_step_pane_new (HR_TYPE_SLICE_VIEW, self->base.stepper));
}

static void
hr_tensor_card_class_init (HrTensorCardClass *klass)
{
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_tensor_card_init (HrTensorCard *self)
{
}
