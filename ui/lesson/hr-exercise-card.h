/* The question or the goal of a lesson's step, with how the person is doing at it. */
#pragma once

#include "ui/lesson/hr-tutor.h"
#include "ui/widgets/hr-widgets.h"

#define HR_TYPE_EXERCISE_CARD (hr_exercise_card_get_type ())
G_DECLARE_FINAL_TYPE (HrExerciseCard, hr_exercise_card, HR, EXERCISE_CARD, GtkBox)

/* For @tutor's present step, which has a question or a goal. @tutor outlives it. */
GtkWidget *hr_exercise_card_new (HrTutor *tutor);
void hr_exercise_card_update (HrExerciseCard *self);

/* Shows one of a lesson's texts, or hides the label for NULL. */
void hr_label_set_lesson_text (GtkWidget *label, const char *text);
