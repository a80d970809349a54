#include "ui/lesson/hr-exercise-card.h"

struct _HrExerciseCard
{
  GtkBox parent_instance;
  HrTutor *tutor;
  const HrLessonStep *step;
  GtkWidget *inputs; /* the choices, the entry, or a line for each requirement */
  GtkWidget *entry, *check, *feedback;
  guint chosen;
};

G_DEFINE_FINAL_TYPE (HrExerciseCard, hr_exercise_card, GTK_TYPE_BOX)

void
hr_label_set_lesson_text (GtkWidget *label, const char *text)
{
  g_autofree char *markup = hr_lesson_text_to_markup (text != NULL ? text : "");

  gtk_label_set_markup (GTK_LABEL (label), markup);
  gtk_widget_set_visible (label, text != NULL);
}

static GtkWidget *
create_text (const char *text)
{
  GtkWidget *label = hr_text_label_new ("", NULL);

  hr_label_set_lesson_text (label, text);
  return label;
}

/* @text may be NULL. */
static void
tell (HrExerciseCard *self, const char *text, const char *style)
{
  hr_text_label_set (self->feedback, text);
  gtk_widget_set_css_classes (self->feedback, (const char *[]){ "heading", style, NULL });
}

static void
check (HrExerciseCard *self)
{
  g_autoptr (GError) error = NULL;
  double given = self->chosen;

  if (hr_tutor_get_answer (self->tutor) == NULL)
    return;
  if (self->entry == NULL && self->chosen == HR_NONE)
    tell (self, _ ("Choose an answer first."), "warning");
  else if (self->entry != NULL &&
           !hr_question_parse (self->step->question,
                               gtk_editable_get_text (GTK_EDITABLE (self->entry)), &given, &error))
    tell (self, error->message, "warning");
  else
    hr_tutor_predict (self->tutor, given);
}

static void
on_toggled (HrExerciseCard *self, GtkCheckButton *choice)
{
  if (gtk_check_button_get_active (choice))
    self->chosen = hr_get_index (choice);
  tell (self, NULL, NULL);
}

static void
on_typed (HrExerciseCard *self)
{
  tell (self, NULL, NULL);
}

static void
add_choices (HrExerciseCard *self)
{
  GPtrArray *choices = self->step->question->choices;

  for (guint i = 0; i < choices->len; i++)
    {
      GtkWidget *choice =
          g_object_new (GTK_TYPE_CHECK_BUTTON, "child", create_text (choices->pdata[i]), "group",
                        gtk_widget_get_first_child (self->inputs), NULL);

      hr_set_index (hr_append (self->inputs, choice), i);
      g_signal_connect_swapped (choice, "toggled", G_CALLBACK (on_toggled), self);
    }
}

static void
add_entry (HrExerciseCard *self)
{
  HrUnit unit = hr_quantity_get_unit (&self->step->question->quantity);

  gtk_orientable_set_orientation (GTK_ORIENTABLE (self->inputs), GTK_ORIENTATION_HORIZONTAL);
  self->entry =
      hr_append (self->inputs, g_object_new (GTK_TYPE_ENTRY, "width-chars", 6, "max-width-chars", 6,
                                             "hexpand", TRUE, NULL));
  hr_set_name (self->entry, _ ("Your prediction"));
  g_signal_connect_swapped (self->entry, "activate", G_CALLBACK (check), self);
  g_signal_connect_swapped (self->entry, "changed", G_CALLBACK (on_typed), self);
  if (unit == HR_UNIT_BYTES || unit == HR_UNIT_RATIO)
    hr_append (self->inputs,
               gtk_label_new (unit == HR_UNIT_BYTES ? self->step->question->unit : "×"));
}

static void
update_question (HrExerciseCard *self, HrLessonStepState state)
{
  const double *answer = hr_tutor_get_answer (self->tutor);
  g_autofree char *shown =
      answer != NULL ? hr_question_format (self->step->question, *answer) : NULL;
  g_autofree char *text = NULL;

  gtk_widget_set_visible (self->inputs, state == HR_LESSON_STEP_OPEN);
  gtk_widget_set_sensitive (self->check, answer != NULL);
  if (state == HR_LESSON_STEP_OPEN || answer == NULL)
    {
      tell (self, hr_tutor_get_reply (self->tutor), "error");
      return;
    }
  /* Translators: the prediction was correct; %s is the answer. */
  text = g_strdup_printf (state == HR_LESSON_STEP_SOLVED ? _ ("Right: %s") : _ ("The answer: %s"),
                          shown);
  tell (self, text, state == HR_LESSON_STEP_SOLVED ? "success" : "accent");
}

/* @value is NULL if it is not known. */
static void
update_requirement (GtkWidget *line, const HrRequirement *requirement, const double *value)
{
  gboolean is_met = value != NULL && hr_requirement_is_met (requirement, *value);
  GtkWidget *icon = gtk_widget_get_first_child (line);
  g_autofree char *name = hr_quantity_dup_name (&requirement->quantity);

  g_autofree char *now =
      value != NULL ? hr_quantity_format (&requirement->quantity, *value) : g_strdup ("…");
  g_autofree char *text = g_strdup_printf ("%s: %s", name, now);

  gtk_image_set_from_icon_name (GTK_IMAGE (icon),
                                is_met ? "object-select-symbolic" : "window-close-symbolic");
  gtk_widget_set_css_classes (icon, (const char *[]){ is_met ? "success" : "dim-label", NULL });
  /* Translators: of one of a goal’s conditions. */
  hr_set_name (icon, is_met ? _ ("Met") : _ ("Not met"));
  gtk_label_set_label (GTK_LABEL (gtk_widget_get_first_child (gtk_widget_get_last_child (line))),
                       text);
}

static void
update_goal (HrExerciseCard *self, HrLessonStepState state)
{
  const HrVerdict *verdict = hr_tutor_get_verdict (self->tutor);
  GtkWidget *line = gtk_widget_get_first_child (self->inputs);

  for (guint i = 0; line != NULL; i++, line = gtk_widget_get_next_sibling (line))
    update_requirement (line, &g_array_index (self->step->goal->requirements, HrRequirement, i),
                        verdict != NULL && i < verdict->values->len
                            ? &g_array_index (verdict->values, double, i)
                            : NULL);
  if (verdict != NULL && verdict->objection != NULL)
    tell (self, verdict->objection, "warning");
  else if (verdict != NULL && verdict->reached)
    tell (self, _ ("Goal reached"), "success");
  else
    tell (self, state == HR_LESSON_STEP_SOLVED ? _ ("You reached this goal earlier.") : NULL,
          "dim-label");
}

void
hr_exercise_card_update (HrExerciseCard *self)
{
  (self->step->goal != NULL ? update_goal
                            : update_question) (self, hr_tutor_get_record (self->tutor)->state);
}

static void
hr_exercise_card_class_init (HrExerciseCardClass *klass)
{
}

static void
hr_exercise_card_init (HrExerciseCard *self)
{
  self->chosen = HR_NONE;
  hr_add_classes (GTK_WIDGET (self), "card padded exercise");
}

static void
add_question (HrExerciseCard *self)
{
  if (self->step->question->choices->len > 0)
    add_choices (self);
  else
    add_entry (self);
  /* Translators: a button that marks the learner’s prediction. */
  self->check =
      hr_append (self->inputs, hr_text_button_new (_ ("Check"), NULL, "suggested-action"));
  g_signal_connect_swapped (self->check, "clicked", G_CALLBACK (check), self);
}

static void
add_requirements (HrExerciseCard *self)
{
  for (guint i = 0; i < self->step->goal->requirements->len; i++)
    {
      GtkWidget *line = hr_append (self->inputs, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));
      GtkWidget *texts = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0);

      gtk_widget_set_valign (hr_append (line, gtk_image_new ()), GTK_ALIGN_START);
      gtk_widget_set_hexpand (hr_append (line, texts), TRUE);
      hr_append (texts, hr_text_label_new ("", "numeric"));
      hr_text_label_take (hr_append (texts, hr_text_label_new ("", "dim-label")),
                          hr_requirement_dup_bounds (
                              &g_array_index (self->step->goal->requirements, HrRequirement, i)));
    }
}

GtkWidget *
hr_exercise_card_new (HrTutor *tutor)
{
  HrExerciseCard *self = g_object_new (HR_TYPE_EXERCISE_CARD, "orientation",
                                       GTK_ORIENTATION_VERTICAL, "spacing", 8, NULL);
  const HrLessonStep *step = hr_tutor_get_step (tutor);

  self->tutor = tutor;
  self->step = step;
  hr_append (self,
             hr_line_label_new (step->goal != NULL ? _ ("Goal") : _ ("Predict"), "heading accent"));
  hr_append (self, create_text (step->goal != NULL ? step->goal->text : step->question->text));
  self->inputs = hr_append (self, gtk_box_new (GTK_ORIENTATION_VERTICAL, 6));
  self->feedback = hr_append (self, hr_text_label_new ("", NULL));
  (step->goal != NULL ? add_requirements : add_question) (self);
  return GTK_WIDGET (self);
}
