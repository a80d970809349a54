/* Opening, saving, reloading and recovering, and the question before changes are lost. */
#include "engine/lesson/hr-learner.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/platform/hr-folders.h"
#include "engine/write/hr-export.h"
#include "ui/window/hr-main-window-private.h"
#include "ui/window/hr-settings.h"
#include "ui/window/hr-workspace-private.h"

#define EXAMPLE "small-transformer.onnx"

static const char *
get_model_path (HrMainWindow *self)
{
  return self->document != NULL ? hr_model_get_path (hr_document_get_model (self->document)) : NULL;
}

static void
on_model_changed (gpointer data)
{
  HrMainWindow *self = data;

  hr_workspace_note_file_changed (self->workspace, get_model_path (self));
}

static void
on_plan_changed (gpointer data)
{
  HrMainWindow *self = data;

  if (hr_worker_is_busy (self->saver))
    return;
  self->plan_changed = TRUE;
  hr_workspace_note_file_changed (self->workspace, hr_document_get_plan_path (self->document));
}

static void
watch_plan (HrMainWindow *self)
{
  const char *path = hr_document_get_plan_path (self->document);

  g_clear_pointer (&self->plan_watch, hr_file_watch_free);
  self->plan_changed = FALSE;
  if (path != NULL)
    self->plan_watch = hr_file_watch_new (path, on_plan_changed, self);
}

static gpointer
open_work (gpointer request, const HrProgress *progress, GError **error)
{
  return hr_open (request, progress, error);
}

static void
open_done (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrMainWindow *self = owner;
  const HrOpenRequest *request = input;
  g_autoptr (HrOpened) opened = result;
  gboolean recovering = self->orphan != NULL && g_str_equal (self->orphan->path, request->path),
           is_first = self->document == NULL;
  HrDocument *document;

  if (opened == NULL)
    {
      g_clear_pointer (&self->orphan, hr_orphan_free);
      hr_main_window_show_current_page (self);
      hr_show_error (GTK_WIDGET (self), _ ("Cannot Open This File"), error);
      return;
    }
  document = hr_opened_create_document (opened, request);
  if (recovering)
    hr_document_set_saved (document, self->orphan->plan_path, NULL);
  else if (request->reloading && hr_document_get_plan_path (self->document) != NULL)
    hr_document_set_saved (document, hr_document_get_plan_path (self->document),
                           hr_document_is_modified (self->document) ? NULL : request->start);
  else
    hr_settings_add_recent (request->path);
  if (request->reloading)
    hr_document_take_history (document, self->document);
  hr_main_window_set_document (self, document);
  self->model_watch = hr_file_watch_new (get_model_path (self), on_model_changed, self);
  watch_plan (self);
  self->lesson = g_steal_pointer (&opened->lesson);
  if (opened->device_problem != NULL)
    hr_show_message (GTK_WIDGET (self), _ ("The Plan Now Uses the CPU"), opened->device_problem);
  if (recovering)
    hr_orphan_delete (g_steal_pointer (&self->orphan));
  else if (is_first)
    hr_main_window_offer_recovery (self);
}

static void
start_opening (HrMainWindow *self, HrOpenRequest *request)
{
  static const HrWorkFuncs work = { open_work, open_done, (GDestroyNotify) hr_open_request_free,
                                    (GDestroyNotify) hr_opened_free };
  g_autofree char *name = g_filename_display_basename (request->path);
  g_autofree char *title = g_strdup_printf (_ ("Opening “%s”"), name);

  request->spare_model = g_strdup (get_model_path (self));
  hr_job_bar_start (self->opener, title, &work, request);
  gtk_stack_set_visible_child_name (self->pages, "opening");
}

/* Does what was waiting for the plan to be saved or given up. */
static void
carry_on (HrMainWindow *self)
{
  if (self->next_request != NULL)
    start_opening (self, g_steal_pointer (&self->next_request));
  else if (self->closing)
    {
      hr_main_window_set_document (self, NULL);
      gtk_window_close (GTK_WINDOW (self));
    }
}

static void
stay (HrMainWindow *self)
{
  g_clear_pointer (&self->next_request, hr_open_request_free);
  self->closing = FALSE;
}

static gpointer
save_work (gpointer data, const HrProgress *progress, GError **error)
{
  HrJobInput *input = data;

  return hr_job_input_prepare (input, NULL, error) &&
                 hr_export_plan (input->snapshot->graph, input->plan, input->path, error)
             ? input
             : NULL;
}

static void
save_done (gpointer owner, gpointer data, gpointer result, const GError *error)
{
  HrMainWindow *self = owner;
  HrJobInput *input = data;

  if (result == NULL)
    {
      stay (self);
      hr_show_error (GTK_WIDGET (self), _ ("Cannot Save the Plan"), error);
      return;
    }
  hr_document_set_saved (self->document, input->path, input->plan);
  hr_settings_add_recent (input->path);
  watch_plan (self);
  hr_show_toast (GTK_WIDGET (self), _ ("Plan saved"), NULL, NULL);
  carry_on (self);
}

static void
save_to (GtkWidget *widget, const char *path, gconstpointer unused)
{
  static const HrWorkFuncs work = { save_work, save_done, hr_job_input_free };
  HrMainWindow *self = HR_MAIN_WINDOW (widget);

  if (path == NULL)
    {
      stay (self);
      return;
    }
  if (hr_document_has_preview (self->document))
    hr_document_accept_preview (self->document);
  hr_worker_submit (self->saver, &work, hr_job_input_new (self->document, path, 0));
}

static void
save_as (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrMainWindow *self = data;
  const char *plan_path = hr_document_get_plan_path (self->document);
  g_autofree char *stem = hr_path_dup_stem (get_model_path (self));
  g_autofree char *name = plan_path != NULL ? g_filename_display_basename (plan_path)
                                            : g_strconcat (stem, HR_PLAN_SUFFIX, NULL);

  hr_choose_file (data,
                  &(HrFileRequest){ _ ("Save Plan"), name,
                                    plan_path != NULL ? plan_path : get_model_path (self),
                                    _ ("Plans"), "*.json" },
                  save_to, NULL);
}

static void
save (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrMainWindow *self = data;

  /* The chooser asks before replacing a file that someone else has changed. */
  if (hr_document_get_plan_path (self->document) == NULL || self->plan_changed)
    save_as (NULL, NULL, self);
  else
    save_to (data, hr_document_get_plan_path (self->document), NULL);
}

/* Its responses are "cancel", "discard" and "yes". */
static void
ask (HrMainWindow *self, const char *heading, const char *body, const char *cancel, const char *yes,
     GCallback answered)
{
  AdwMessageDialog *dialog =
      ADW_MESSAGE_DIALOG (adw_message_dialog_new (GTK_WINDOW (self), heading, body));

  adw_message_dialog_add_responses (dialog, "cancel", cancel, "discard", _ ("_Discard"), "yes", yes,
                                    NULL);
  adw_message_dialog_set_response_appearance (dialog, "discard", ADW_RESPONSE_DESTRUCTIVE);
  adw_message_dialog_set_response_appearance (dialog, "yes", ADW_RESPONSE_SUGGESTED);
  adw_message_dialog_set_default_response (dialog, "yes");
  adw_message_dialog_set_close_response (dialog, "cancel");
  g_signal_connect_object (dialog, "response", answered, self, G_CONNECT_SWAPPED);
  gtk_window_present (GTK_WINDOW (dialog));
}

static void
on_save_answered (HrMainWindow *self, const char *response)
{
  if (g_str_equal (response, "yes"))
    save (NULL, NULL, self);
  else if (g_str_equal (response, "discard"))
    carry_on (self);
  else
    stay (self);
}

/* Returns whether it asked, or is still waiting for a save. */
static gboolean
ask_to_save (HrMainWindow *self)
{
  if (hr_worker_is_busy (self->saver))
    return TRUE;
  if (self->document == NULL || !hr_document_is_modified (self->document))
    return FALSE;
  ask (self, _ ("Save the Plan?"), _ ("The plan has changes that will be lost unless it is saved."),
       _ ("_Cancel"), _ ("_Save"), G_CALLBACK (on_save_answered));
  return TRUE;
}

gboolean
hr_main_window_ask_before_closing (HrMainWindow *self)
{
  if (self->document != NULL && self->closing)
    return TRUE;
  stay (self);
  self->closing = ask_to_save (self);
  return self->closing;
}

void
hr_main_window_open (HrMainWindow *self, HrOpenRequest *request)
{
  stay (self);
  self->next_request = request;
  if (!ask_to_save (self))
    carry_on (self);
}

static void
open_chosen (GtkWidget *self, const char *path, gconstpointer unused)
{
  if (path != NULL)
    hr_main_window_open (HR_MAIN_WINDOW (self), hr_open_request_new (path));
}

static void
open_by_dialog (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_choose_file (self,
                  &(HrFileRequest){ _ ("Open a Model, a Plan or a Lesson"), NULL,
                                    get_model_path (self), _ ("Models, Plans and Lessons"),
                                    "*.onnx *.pt2 *.json" },
                  open_chosen, NULL);
}

static void
open_path (GSimpleAction *action, GVariant *path, gpointer self)
{
  open_chosen (self, g_variant_get_bytestring (path), NULL);
}

static void
open_own_model (GtkWidget *widget, const char *path, gconstpointer unused)
{
  HrMainWindow *self = HR_MAIN_WINDOW (widget);
  HrOpenRequest *request;

  if (path == NULL || self->lesson == NULL)
    return;
  request = hr_open_request_new (self->lesson->path);
  request->own_model = g_strdup (path);
  hr_main_window_open (self, request);
}

static void
choose_own_model (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_choose_file (self,
                  &(HrFileRequest){ _ ("Open a Model"), NULL, get_model_path (self), _ ("Models"),
                                    "*.onnx *.pt2" },
                  open_own_model, NULL);
}

static void
save_hand_in (GtkWidget *widget, const char *path, gconstpointer unused)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *named = NULL;

  if (path == NULL)
    return;
  named = g_strconcat (path, g_str_has_suffix (path, ".json") ? "" : HR_HAND_IN_SUFFIX, NULL);
  if (!hr_check_not_overwriting (widget, path, named))
    return;
  if (hr_hand_in_save (named, &error))
    hr_show_toast (widget, _ ("Saved. Give that file to your teacher."), NULL, NULL);
  else
    hr_show_error (widget, _ ("Cannot Hand In"), error);
}

static void
hand_in (GSimpleAction *action, GVariant *unused, gpointer self)
{
  g_autofree char *name = g_strconcat (g_get_user_name (), HR_HAND_IN_SUFFIX, NULL);

  hr_choose_file (self,
                  &(HrFileRequest){ _ ("Hand In, Under Your Name"), name, NULL,
                                    _ ("Handed-In Work"), "*" HR_HAND_IN_SUFFIX },
                  save_hand_in, NULL);
}

static void
open_example (GSimpleAction *action, GVariant *unused, gpointer self)
{
  g_autofree char *path = hr_folder_dup_path (HR_FOLDER_DATA, "examples/" EXAMPLE);

  open_chosen (self, path, NULL);
}

static void
reload (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrMainWindow *self = data;
  const HrLesson *lesson = hr_workspace_get_lesson (self->workspace);
  HrOpenRequest *request =
      hr_open_request_new (lesson != NULL       ? lesson->path
                           : self->plan_changed ? hr_document_get_plan_path (self->document)
                                                : get_model_path (self));

  request->options = *hr_document_get_options (self->document);
  if (self->plan_changed || lesson != NULL)
    {
      hr_main_window_open (self, request);
      return;
    }
  /* The plan stays, so there is nothing to ask. */
  hr_plan_free (request->start);
  request->start = hr_document_dup_plan (self->document);
  request->budget = hr_document_get_budget (self->document);
  request->reloading = TRUE;
  start_opening (self, request);
}

static void
on_recovery_answered (HrMainWindow *self, const char *response)
{
  if (g_str_equal (response, "yes"))
    hr_main_window_open (self, hr_open_request_new (self->orphan->path));
  else if (g_str_equal (response, "discard"))
    {
      hr_orphan_delete (g_steal_pointer (&self->orphan));
      hr_main_window_offer_recovery (self);
    }
}

void
hr_main_window_offer_recovery (HrMainWindow *self)
{
  g_autofree char *body = NULL;

  if (self->orphan != NULL)
    return;
  self->orphan = hr_orphan_find ();
  if (self->orphan == NULL)
    return;
  body = g_strdup_printf (_ ("Headroom ended without saving its plan for “%s”."),
                          self->orphan->model_name);
  ask (self, _ ("Recover the Unsaved Plan?"), body, _ ("_Later"), _ ("_Recover"),
       G_CALLBACK (on_recovery_answered));
}

void
hr_main_window_add_file_actions (HrMainWindow *self)
{
  static const GActionEntry entries[] = {
    { "open", open_by_dialog },
    { "open-path", open_path, "ay" },
    { "open-example", open_example },
    { "save", save },
    { "save-as", save_as },
    { "reload", reload },
    { "own-model", choose_own_model },
    { "hand-in", hand_in },
  };

  g_action_map_add_action_entries (G_ACTION_MAP (self), entries, G_N_ELEMENTS (entries), self);
}
