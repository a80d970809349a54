#include "ui/train/hr-training-card.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/program/hr-saved.h"
#include "ui/memory/hr-labels.h"
#include "ui/plan/hr-plan-change.h"
#include "ui/train/hr-training-marks.h"

/* Each sum is of the lines above it, back to the sum before. */
static const struct
{
  const char *title;
  gboolean is_sum;
} kinds[] = {
  { N_ ("Saved tensors at the peak") },
  { N_ ("Temporaries at the peak") },
  { N_ ("Peak"), TRUE },
  { N_ ("Gaps and scratch space") },
  { N_ ("Working memory"), TRUE },
  { N_ ("Weights") },
  { N_ ("Gradients") },
  { N_ ("Optimiser state") },
  { N_ ("With the weights"), TRUE },
};

struct _HrTrainingCard
{
  HrPane pane;
  GtkWidget *toggle, *loss, *optimiser, *saved;
  GtkWidget *sizes[G_N_ELEMENTS (kinds)];
};

G_DEFINE_FINAL_TYPE (HrTrainingCard, hr_training_card, HR_TYPE_PANE)

static void
show_sizes (HrTrainingCard *self, const HrProgram *program)
{
  guint step = hr_program_get_peak_step (program);
  guint64 peak = hr_program_get_peak_bytes (program), arena = hr_program_get_arena_bytes (program),
          saved_at_peak =
              step != HR_NONE
                  ? hr_pane_get_snapshot (&self->pane)->mixes[step].bytes[HR_PURPOSE_SAVED]
                  : 0;
  const guint64 bytes[G_N_ELEMENTS (kinds)] = {
    saved_at_peak,
    peak - saved_at_peak,
    peak,
    arena - MIN (peak, arena),
    arena,
    hr_program_get_weight_bytes (program),
    hr_program_get_gradient_bytes (program),
    hr_program_get_optimiser_bytes (program),
    hr_program_get_total_bytes (program),
  };

  hr_text_label_take (self->saved, hr_format_bytes (hr_program_get_saved_bytes (program)));
  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++)
    hr_text_label_take (self->sizes[i], kinds[i].is_sum ? hr_label_bytes (program, bytes[i])
                                                        : hr_format_bytes (bytes[i]));
}

static void
update (HrPane *pane)
{
  HrTrainingCard *self = HR_TRAINING_CARD (pane);
  const HrTraining *training = &hr_document_get_plan (pane->document)->training;

  gtk_toggle_button_set_active (GTK_TOGGLE_BUTTON (self->toggle), training->enabled);
  gtk_widget_set_visible (GTK_WIDGET (self), training->enabled);
  gtk_drop_down_set_selected (GTK_DROP_DOWN (self->loss), training->loss);
  gtk_drop_down_set_selected (GTK_DROP_DOWN (self->optimiser), training->optimiser);
  if (training->enabled)
    show_sizes (self, hr_snapshot_get_program (hr_pane_get_snapshot (pane)));
}

static void
on_chosen (HrTrainingCard *self)
{
  HrPlan *plan;

  if (self->pane.updating)
    return;
  plan = hr_pane_dup_plan (&self->pane);
  plan->training.enabled = gtk_toggle_button_get_active (GTK_TOGGLE_BUTTON (self->toggle));
  plan->training.loss = gtk_drop_down_get_selected (GTK_DROP_DOWN (self->loss));
  plan->training.optimiser = gtk_drop_down_get_selected (GTK_DROP_DOWN (self->optimiser));
  hr_pane_change_plan (&self->pane, plan, 0, NULL);
}

static GtkWidget *
add_line (GtkWidget *card, const char *title, GtkWidget *value)
{
  GtkWidget *line = hr_append (card, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));

  gtk_widget_set_hexpand (hr_append (line, hr_line_label_new (title, "dim-label")), TRUE);
  return hr_append (line, value);
}

static GtkWidget *
add_size (GtkWidget *card, const char *title)
{
  GtkWidget *size = add_line (card, title, gtk_label_new (NULL));

  hr_add_classes (size, "numeric");
  return size;
}

static GtkWidget *
add_choice (HrTrainingCard *self, GtkWidget *card, const char *title, const char *const *choices)
{
  GtkWidget *choice = add_line (card, title, gtk_drop_down_new_from_strings (choices));

  hr_set_name (choice, title);
  g_signal_connect_swapped (choice, "notify::selected", G_CALLBACK (on_chosen), self);
  return choice;
}

static void
build (HrPane *pane)
{
  HrTrainingCard *self = HR_TRAINING_CARD (pane);
  const char *losses[] = { _ ("Automatic"), _ ("Mean Square"), _ ("Cross-Entropy"), NULL };
  const char *optimisers[] = { _ ("None"), _ ("SGD with Momentum"), _ ("Adam"), _ ("Sharded Adam"),
                               NULL };
  GtkWidget *card = hr_append (self, hr_card_new ()), *sum;

  self->toggle = g_object_ref_sink (gtk_toggle_button_new_with_label (_ ("Training")));
  /* Among flat buttons, a raised one would look switched on. */
  gtk_widget_add_css_class (self->toggle, "flat");
  gtk_widget_set_tooltip_text (self->toggle, _ ("Count the backward pass too"));
  g_signal_connect_object (self->toggle, "toggled", G_CALLBACK (on_chosen), self,
                           G_CONNECT_SWAPPED);
  self->loss = add_choice (self, card, _ ("Loss"), losses);
  gtk_widget_set_tooltip_text (
      self->loss,
      _ ("Automatic takes a scalar output, or else the mean square of the first output"));
  self->optimiser = add_choice (self, card, _ ("Optimiser"), optimisers);
  self->saved = add_size (card, _ ("Saved for the backward pass"));
  gtk_widget_set_tooltip_text (gtk_widget_get_parent (self->saved),
                               _ ("When the forward pass ends. The peak may lie elsewhere."));
  hr_append (card, gtk_separator_new (GTK_ORIENTATION_HORIZONTAL));
  sum = hr_append (card, gtk_box_new (GTK_ORIENTATION_VERTICAL, 2));
  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++)
    {
      self->sizes[i] = add_size (sum, _ (kinds[i].title));
      hr_set_class (gtk_widget_get_parent (self->sizes[i]), "heading", kinds[i].is_sum);
    }
  /* First, so that a selection's list of axes does not push them out of sight. */
  gtk_box_prepend (GTK_BOX (card), hr_pane_new (HR_TYPE_TRAINING_MARKS, pane->document));
}

GtkWidget *
hr_training_card_get_switch (HrTrainingCard *self)
{
  return self->toggle;
}

static void
hr_training_card_finalize (GObject *object)
{
  g_clear_object (&HR_TRAINING_CARD (object)->toggle);
  G_OBJECT_CLASS (hr_training_card_parent_class)->finalize (object);
}

static void
hr_training_card_class_init (HrTrainingCardClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_training_card_finalize;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_training_card_init (HrTrainingCard *self)
{
}
