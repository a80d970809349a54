/* A lesson in the left sidebar, and its actions. */
#include "engine/write/hr-export.h"
#include "ui/lesson/hr-lesson-panel.h"
#include "ui/picture/hr-handout.h"
#include "ui/window/hr-header.h"
#include "ui/window/hr-workspace-private.h"

#define LESSON_WIDTH 320
/* So small a graph is shown whole. */
#define FEW_OPS 6

typedef struct
{
  HrLesson *lesson;
  HrModel *model;
  char *path;
  gboolean with_answers;
} Handout;

static void
handout_free (gpointer data)
{
  Handout *self = data;

  hr_lesson_unref (self->lesson);
  hr_model_unref (self->model);
  g_free (self->path);
  g_free (self);
}

static gpointer
handout_work (gpointer data, const HrProgress *progress, GError **error)
{
  Handout *self = data;

  return hr_handout_save (self->lesson, self->model, self->with_answers, self->path, progress,
                          error)
             ? self
             : NULL;
}

static void
handout_done (gpointer self, gpointer data, gpointer result, const GError *error)
{
  g_autofree char *name = g_filename_display_basename (((Handout *) data)->path);
  g_autofree char *text = g_strdup_printf (_ ("Exported “%s”"), name);

  if (result == NULL)
    hr_show_error (self, _ ("Cannot Export"), error);
  else
    hr_show_toast (self, text, NULL, NULL);
}

static void
save_handout (GtkWidget *widget, const char *path, gconstpointer with_answers)
{
  static const HrWorkFuncs work = { handout_work, handout_done, handout_free };
  HrWorkspace *self = HR_WORKSPACE (widget);
  g_autofree char *named = NULL;
  Handout *job;

  if (path == NULL || self->tutor == NULL)
    return;
  named =
      g_strconcat (path, hr_export_format_from_path (path) == HR_EXPORT_PDF ? "" : ".pdf", NULL);
  if (!hr_check_not_overwriting (widget, path, named))
    return;
  job = g_new (Handout, 1);
  *job = (Handout){ hr_lesson_ref (hr_tutor_get_lesson (self->tutor)),
                    hr_model_ref (hr_document_get_model (self->pane.document)),
                    g_steal_pointer (&named), with_answers != NULL };
  hr_job_bar_start (self->jobs, _ ("Exporting"), &work, job);
}

static void
handout (GSimpleAction *action, GVariant *parameter, gpointer self)
{
  gboolean with_answers = g_variant_get_boolean (parameter);
  g_autofree char *name = g_strconcat (hr_workspace_get_lesson (self)->name,
                                       with_answers ? "-answers.pdf" : ".pdf", NULL);

  hr_choose_file (self, &(HrFileRequest){ _ ("Export"), name, NULL, _ ("PDF Documents"), "*.pdf" },
                  save_handout, with_answers ? self : NULL);
}

static HrLessonPanel *
show_panel (HrWorkspace *self)
{
  adw_flap_set_reveal_flap (self->flap, TRUE);
  gtk_stack_set_visible_child_name (self->left_pages, "lesson");
  return HR_LESSON_PANEL (gtk_stack_get_visible_child (self->left_pages));
}

static void
focus_lesson (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_lesson_panel_focus (show_panel (self));
}

static void
go_on (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_lesson_panel_go_on (show_panel (self));
}

static void
go_back (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_lesson_panel_go_back (show_panel (self));
}

static void
reset_step (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_tutor_reset_step (HR_WORKSPACE (self)->tutor);
}

static void
restart (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_tutor_restart (HR_WORKSPACE (self)->tutor);
}

static void hide_figures (HrWorkspace *self);
static void leave (GSimpleAction *action, GVariant *unused, gpointer data);

static const GActionEntry entries[] = {
  { "focus-lesson", focus_lesson }, { "lesson-next", go_on },      { "lesson-back", go_back },
  { "lesson-reset", reset_step },   { "lesson-restart", restart }, { "lesson-leave", leave },
  { "handout", handout, "b" },
};

static void
leave (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrWorkspace *self = data;

  hr_tutor_leave (g_steal_pointer (&self->tutor));
  g_action_group_activate_action (G_ACTION_GROUP (self->actions), "focus-graph", NULL);
  gtk_widget_set_visible (self->left_switcher, FALSE);
  hide_figures (self);
  hr_why_banner_set_quiet (self->banner, FALSE);
  hr_workspace_update_extras (self);
  gtk_stack_remove (self->left_pages, gtk_stack_get_child_by_name (self->left_pages, "lesson"));
  for (guint i = 0; i < G_N_ELEMENTS (entries); i++)
    g_action_map_remove_action (G_ACTION_MAP (self->actions), entries[i].name);
}

static void
show_sight (HrWorkspace *self)
{
  const HrSight *sight = hr_tutor_get_sight (self->tutor);

  if (sight->page != NULL)
    gtk_stack_set_visible_child_name (self->pages, sight->page);
  if (sight->view != NULL)
    gtk_stack_set_visible_child_name (self->views, sight->view);
}

static void
on_staged (HrWorkspace *self)
{
  const HrSight *sight = hr_tutor_get_sight (self->tutor);

  /* What a search finds belongs to the step that it was started in. */
  hr_job_bar_abandon (self->jobs);
  show_sight (self);
  hr_chunk_view_show_right_split (self->chunks);
  if (sight->selected == NULL &&
      hr_graph_get_n_nodes (hr_pane_get_snapshot (&self->pane)->graph) <= FEW_OPS)
    gtk_widget_activate_action (GTK_WIDGET (self->graph), "graph.fit", NULL);
}

static void
hide_figures (HrWorkspace *self)
{
  gboolean hides = self->tutor != NULL && hr_tutor_get_step (self->tutor)->hides_figures &&
                   hr_tutor_get_record (self->tutor)->state == HR_LESSON_STEP_OPEN;

  gtk_widget_set_visible (adw_bin_get_child (self->memory_slot), !hides);
  gtk_widget_set_visible (GTK_WIDGET (self->pages), !hides);
}

HrLesson *
hr_workspace_get_lesson (HrWorkspace *self)
{
  return self->tutor != NULL ? hr_tutor_get_lesson (self->tutor) : NULL;
}

void
hr_workspace_start_lesson (HrWorkspace *self, HrLesson *lesson)
{
  static const HrMenuItem items[] = {
    { N_ ("Start This _Step Again"), "doc.lesson-reset" },
    { N_ ("Start the Lesson _Again"), "doc.lesson-restart" },
    { "" },
    { N_ ("Export a _Handout…"), "doc.handout(false)" },
    { N_ ("Export a Handout _With Answers…"), "doc.handout(true)" },
    { N_ ("Hand _In…"), "win.hand-in" },
    { "" },
    { N_ ("_Other Lessons"), "win.gallery" },
    { N_ ("_Leave the Lesson"), "doc.lesson-leave" },
    { NULL },
  };
  g_autoptr (GMenuModel) menu = hr_menu_new (items);
  g_autoptr (HrTutor) tutor = hr_tutor_new (lesson, self->pane.document);

  self->tutor = tutor;
  g_signal_connect_object (tutor, "staged", G_CALLBACK (on_staged), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (tutor, "changed", G_CALLBACK (hide_figures), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (tutor, "reached", G_CALLBACK (show_sight), self, G_CONNECT_SWAPPED);
  hide_figures (self);
  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
  gtk_stack_add_titled (self->left_pages, hr_lesson_panel_new (tutor, menu), "lesson",
                        _ ("Lesson"));
  gtk_widget_set_visible (self->left_switcher, TRUE);
  gtk_widget_set_size_request (self->sidebar, LESSON_WIDTH, -1);
  gtk_stack_set_visible_child_name (self->views, "graph");
  hr_why_banner_set_quiet (self->banner, TRUE);
  gtk_widget_activate_action (GTK_WIDGET (self->chart), "chart.buffers", NULL);
  hr_workspace_update_extras (self);
  hr_lesson_panel_focus (show_panel (self));
}
