/* A lesson beside the model: one step's text, its exercise, hints, and the way to the next. */
#pragma once

#include "ui/lesson/hr-tutor.h"
#include "ui/widgets/hr-widgets.h"

#define HR_TYPE_LESSON_PANEL (hr_lesson_panel_get_type ())
G_DECLARE_FINAL_TYPE (HrLessonPanel, hr_lesson_panel, HR, LESSON_PANEL, GtkBox)

/* Keeps a reference to @tutor. @menu goes behind the button in its corner. */
GtkWidget *hr_lesson_panel_new (HrTutor *tutor, GMenuModel *menu);
/* To the next step, or from the last one to the list of lessons. */
void hr_lesson_panel_go_on (HrLessonPanel *self);
void hr_lesson_panel_go_back (HrLessonPanel *self);
/* Puts the keyboard on the exercise, or else on Next. */
void hr_lesson_panel_focus (HrLessonPanel *self);
