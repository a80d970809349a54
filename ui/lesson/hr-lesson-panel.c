#include "ui/lesson/hr-lesson-panel.h"

#include "ui/lesson/hr-exercise-card.h"
#include "ui/plan/hr-sizes-panel.h"
#include "ui/widgets/hr-magnifier.h"

struct _HrLessonPanel
{
  GtkBox parent_instance;
  HrTutor *tutor;
  const HrLessonStep *shown;
  HrLessonRecord shown_record;
  GtkWidget *place, *marks, *scroller, *page, *title, *text, *hints, *explanation, *problem;
  GtkWidget *exercise, *sizes, *own_model; /* for the steps that have them */
  GtkWidget *back, *help, *next;
};

G_DEFINE_FINAL_TYPE (HrLessonPanel, hr_lesson_panel, GTK_TYPE_BOX)

static guint
get_current (HrLessonPanel *self)
{
  return hr_tutor_get_progress (self->tutor)->current;
}

static gboolean
is_at_end (HrLessonPanel *self)
{
  return get_current (self) + 1 == hr_tutor_get_progress (self->tutor)->n_steps;
}

static gboolean
has_more_hints (HrLessonPanel *self)
{
  return hr_tutor_get_record (self->tutor)->n_hints < self->shown->hints->len;
}

void
hr_lesson_panel_focus (HrLessonPanel *self)
{
  gtk_widget_grab_focus (self->next);
  if (self->exercise != NULL)
    gtk_widget_child_focus (self->exercise, GTK_DIR_TAB_FORWARD);
}

void
hr_lesson_panel_go_on (HrLessonPanel *self)
{
  hr_tutor_finish_reading (self->tutor);
  if (is_at_end (self))
    gtk_widget_activate_action (GTK_WIDGET (self), "win.gallery", NULL);
  else
    hr_tutor_go_to (self->tutor, get_current (self) + 1);
}

void
hr_lesson_panel_go_back (HrLessonPanel *self)
{
  if (get_current (self) > 0)
    hr_tutor_go_to (self->tutor, get_current (self) - 1);
}

static void
help (HrLessonPanel *self)
{
  (has_more_hints (self) ? hr_tutor_take_hint : hr_tutor_reveal) (self->tutor);
}

static void
remove_part (HrLessonPanel *self, GtkWidget **part)
{
  if (*part != NULL)
    gtk_box_remove (GTK_BOX (self->page), g_steal_pointer (part));
}

static void
show_step (HrLessonPanel *self, const HrLessonStep *step)
{
  self->shown = step;
  remove_part (self, &self->exercise);
  remove_part (self, &self->sizes);
  gtk_label_set_label (GTK_LABEL (self->title), step->title);
  hr_label_set_lesson_text (self->text, step->text);
  if (self->own_model != NULL)
    gtk_widget_set_visible (self->own_model, get_current (self) == 0);
  if (step->question != NULL || step->goal != NULL)
    gtk_box_insert_child_after (GTK_BOX (self->page),
                                self->exercise = hr_exercise_card_new (self->tutor), self->text);
  if (step->goal != NULL && hr_task_frees_a_dimension (step->goal))
    {
      self->sizes = hr_pane_new (HR_TYPE_SIZES_PANEL, hr_tutor_get_document (self->tutor));
      gtk_widget_remove_css_class (self->sizes, "sizes");
      gtk_box_insert_child_after (GTK_BOX (self->page), self->sizes, self->exercise);
    }
  gtk_adjustment_set_value (
      gtk_scrolled_window_get_vadjustment (GTK_SCROLLED_WINDOW (self->scroller)), 0);
}

static void
update_place (HrLessonPanel *self)
{
  const HrLessonProgress *progress = hr_tutor_get_progress (self->tutor);
  g_autofree char *text =
      g_strdup_printf (_ ("Step %u of %u"), progress->current + 1, progress->n_steps);
  GtkWidget *mark = gtk_widget_get_first_child (self->marks);

  gtk_label_set_label (GTK_LABEL (self->place), text);
  for (guint i = 0; mark != NULL; i++, mark = gtk_widget_get_next_sibling (mark))
    {
      hr_set_class (mark, "done", progress->steps[i].state != HR_LESSON_STEP_OPEN);
      hr_set_class (mark, "current", i == progress->current);
    }
}

static void
update_help (HrLessonPanel *self, const HrLessonRecord *record, gboolean is_open)
{
  g_autoptr (GString) hints = g_string_new (NULL);

  for (guint i = 0; i < record->n_hints; i++)
    g_string_append_printf (hints, "%s%s", i > 0 ? "\n\n" : "",
                            (char *) self->shown->hints->pdata[i]);
  hr_label_set_lesson_text (self->hints, is_open && hints->len > 0 ? hints->str : NULL);
  hr_label_set_lesson_text (self->explanation, is_open ? NULL : self->shown->explanation);
  gtk_widget_set_visible (self->help, is_open);
  /* Translators: one of three buttons in a narrow row. “Show Me” gives the answer away. */
  gtk_button_set_label (GTK_BUTTON (self->help),
                        has_more_hints (self) ? _ ("Hint") : _ ("Show Me"));
}

static void
update (HrLessonPanel *self)
{
  const HrLessonStep *step = hr_tutor_get_step (self->tutor);
  const HrLessonRecord *record = hr_tutor_get_record (self->tutor);
  GtkWidget *focus = gtk_widget_get_focus_child (GTK_WIDGET (self));
  gboolean is_new = step != self->shown, is_open;
  gboolean has_ended = !is_new && record->state > self->shown_record.state;

  if (is_new)
    show_step (self, step);
  is_open = self->exercise != NULL && record->state == HR_LESSON_STEP_OPEN;
  update_place (self);
  update_help (self, record, is_open);
  hr_text_label_set (self->problem, hr_tutor_get_problem (self->tutor));
  if (self->exercise != NULL)
    hr_exercise_card_update (HR_EXERCISE_CARD (self->exercise));
  gtk_widget_set_sensitive (self->back, get_current (self) > 0);
  gtk_button_set_label (GTK_BUTTON (self->next), is_at_end (self) ? _ ("Finish")
                                                 : is_open        ? _ ("Skip")
                                                                  : _ ("Next"));
  hr_set_class (self->next, "suggested-action", !is_open);
  if (has_ended && gtk_widget_get_visible (self->explanation))
    hr_scroll_to (self->sizes != NULL ? self->sizes : self->exercise, self->explanation);
  else if (!is_new && record->n_hints > self->shown_record.n_hints)
    hr_scroll_to (self->hints, self->hints);
  /* What had the keyboard may be gone. */
  if (focus != NULL && (is_new || (has_ended && step->question != NULL)))
    hr_lesson_panel_focus (self);
  self->shown_record = *record;
}

static void
add_heading (HrLessonPanel *self, GMenuModel *menu)
{
  const HrLesson *lesson = hr_tutor_get_lesson (self->tutor);
  GtkWidget *row = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));
  GtkWidget *names = hr_append (row, gtk_box_new (GTK_ORIENTATION_VERTICAL, 0));
  GtkWidget *button =
      hr_append (row, g_object_new (GTK_TYPE_MENU_BUTTON, "icon-name", "view-more-symbolic",
                                    "menu-model", menu, "has-frame", FALSE, NULL));

  hr_add_classes (row, "lesson-bar");
  hr_describe (button, _ ("Lesson Options"));
  hr_append (names, hr_text_label_new (lesson->title, "heading"));
  self->place = hr_append (names, hr_line_label_new ("", "caption dim-label"));
  self->marks =
      hr_append (self, g_object_new (GTK_TYPE_BOX, "homogeneous", TRUE, "spacing", 2, NULL));
  hr_add_classes (self->marks, "lesson-marks");
  for (guint i = 0; i < lesson->steps->len; i++)
    hr_append (self->marks, adw_bin_new ());
}

static void
add_page (HrLessonPanel *self)
{
  self->page = gtk_box_new (GTK_ORIENTATION_VERTICAL, 12);
  hr_add_classes (self->page, "lesson-page");
  self->title = hr_append (self->page, hr_text_label_new ("", "title-3"));
  self->text = hr_append (self->page, hr_text_label_new ("", NULL));
  if (hr_tutor_get_lesson (self->tutor)->takes_own_model)
    self->own_model =
        hr_append (self->page, hr_text_button_new (_ ("Use My Own Model…"), "win.own-model", NULL));
  self->problem = hr_append (self->page, hr_text_label_new ("", "error"));
  self->hints = hr_append (self->page, hr_text_label_new ("", "hint"));
  self->explanation = hr_append (self->page, hr_text_label_new ("", NULL));
  self->scroller = hr_scroller_new (self->page);
  gtk_widget_set_vexpand (hr_append (self, hr_magnifier_new (self->scroller)), TRUE);
}

static GtkWidget *
add_button (HrLessonPanel *self, GtkWidget *row, const char *label, GCallback clicked)
{
  GtkWidget *button = hr_append (row, hr_text_button_new (label, NULL, NULL));

  gtk_widget_set_hexpand (button, TRUE);
  g_signal_connect_swapped (button, "clicked", clicked, self);
  return button;
}

static void
hr_lesson_panel_dispose (GObject *object)
{
  HrLessonPanel *self = HR_LESSON_PANEL (object);

  if (self->tutor != NULL)
    g_signal_handlers_disconnect_by_data (self->tutor, self);
  G_OBJECT_CLASS (hr_lesson_panel_parent_class)->dispose (object);
  g_clear_object (&self->tutor);
}

static void
hr_lesson_panel_class_init (HrLessonPanelClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_lesson_panel_dispose;
}

static void
hr_lesson_panel_init (HrLessonPanel *self)
{
}

GtkWidget *
hr_lesson_panel_new (HrTutor *tutor, GMenuModel *menu)
{
  HrLessonPanel *self = g_object_new (HR_TYPE_LESSON_PANEL, "orientation", GTK_ORIENTATION_VERTICAL,
                                      "hexpand", FALSE, NULL);
  GtkWidget *row;

  self->tutor = g_object_ref (tutor);
  add_heading (self, menu);
  add_page (self);
  row = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));
  hr_add_classes (row, "lesson-buttons");
  self->back = add_button (self, row, _ ("Back"), G_CALLBACK (hr_lesson_panel_go_back));
  self->help = add_button (self, row, "", G_CALLBACK (help));
  self->next = add_button (self, row, "", G_CALLBACK (hr_lesson_panel_go_on));
  g_signal_connect_swapped (tutor, "changed", G_CALLBACK (update), self);
  update (self);
  return GTK_WIDGET (self);
}
