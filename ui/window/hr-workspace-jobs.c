/* Searching and confirming. */
#include "engine/base/hr-stop.h"
#include "engine/write/hr-export.h"
#include "ui/document/hr-budget-check.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/plan/hr-fit-dialog.h"
#include "ui/window/hr-workspace-private.h"

HrJobInput *
hr_job_input_new (HrDocument *document, const char *path, guint mode)
{
  HrJobInput *self = g_new (HrJobInput, 1);

  *self = (HrJobInput){ hr_snapshot_ref (hr_document_get_snapshot (document)),
                        hr_document_dup_plan (document),
                        *hr_document_get_options (document),
                        hr_document_get_budget (document),
                        g_strdup (path),
                        NULL,
                        mode };
  return self;
}

void
hr_job_input_free (gpointer input)
{
  HrJobInput *self = input;

  hr_snapshot_unref (self->snapshot);
  hr_plan_free (self->plan);
  g_free (self->path);
  g_clear_pointer (&self->scene, hr_scene_unref);
  g_clear_pointer (&self->trial, hr_trial_unref);
  g_clear_pointer (&self->strip, hr_strip_unref);
  g_free (self);
}

gboolean
hr_job_input_prepare (HrJobInput *self, const HrProgress *progress, GError **error)
{
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED = hr_stop_scope_new (progress);
  HrSnapshot *fresh = hr_snapshot_new (hr_graph_get_model (self->snapshot->graph), self->plan,
                                       &self->options, self->snapshot, error);

  if (fresh == NULL)
    return FALSE;
  hr_snapshot_unref (self->snapshot);
  self->snapshot = fresh;
  return !hr_should_stop (error);
}

/* What is typed into an entry counts, even if the job was started by a shortcut. */
static void
finish_typing (HrWorkspace *self)
{
  GtkWidget *focus = gtk_root_get_focus (gtk_widget_get_root (GTK_WIDGET (self)));
  GtkWidget *spin = focus != NULL ? gtk_widget_get_ancestor (focus, GTK_TYPE_SPIN_BUTTON) : NULL;

  if (spin != NULL)
    gtk_spin_button_update (GTK_SPIN_BUTTON (spin));
  gtk_menu_button_popdown (GTK_MENU_BUTTON (self->sizes_button));
  hr_summary_card_commit (self->summary);
}

static gpointer
search_work (gpointer data, const HrProgress *progress, GError **error)
{
  HrJobInput *input = data;
  HrSearchOptions options = { input->mode, input->plan->budget, input->options,
                              .want_frontier = TRUE,
                              .holds_inputs =
                                  input->budget.counts_weights && input->budget.bytes > 0 };

  if (!hr_job_input_prepare (input, progress, error))
    return NULL;
  options.total_budget = options.holds_inputs ? input->budget.bytes : 0;
  if (options.goal == HR_GOAL_DEFAULT && options.budget + options.total_budget > 0)
    options.goal = HR_GOAL_BUDGET;
  if (!hr_shard_plan_is_enabled (&input->plan->sharding))
    return hr_search_forms (input->snapshot->graph, input->plan, &options, progress, error);
  if (input->snapshot->devices == NULL)
    {
      hr_fail (error, HR_ERROR_INVALID, "%s", input->snapshot->refusal);
      return NULL;
    }
  options.budget = input->budget.bytes;
  return hr_devices_search (input->snapshot->graph, input->plan, &options,
                            input->budget.counts_weights, progress, error);
}

static void
search_done (gpointer owner, gpointer data, gpointer found, const GError *error)
{
  HrWorkspace *self = owner;
  HrJobInput *input = data;
  HrSearchResult *result = found;
  HrDocument *document = self->pane.document;

  if (result == NULL)
    {
      hr_show_error (GTK_WIDGET (self), _ ("Cannot Find a Plan"), error);
      return;
    }
  hr_document_set_search (document, input->snapshot, result);
  gtk_stack_set_visible_child_name (self->pages, "plan");
  if (!hr_plan_same_problem (input->plan, hr_document_get_plan (document)))
    hr_show_toast (GTK_WIDGET (self), _ ("The sizes changed during the search"),
                   _ ("_Search Again"), "doc.find-plan");
  else if (!hr_plan_same_program (result->best.plan, hr_document_get_plan (document)))
    {
      hr_selection_clear (self->pane.selection);
      hr_document_preview (document, hr_plan_dup (result->best.plan));
      if (result->cancelled)
        hr_show_toast (GTK_WIDGET (self), _ ("Stopped early: this is the best plan found so far"),
                       NULL, NULL);
    }
  else if (!result->cancelled)
    hr_show_toast (GTK_WIDGET (self),
                   input->mode == HR_GOAL_DEFAULT &&
                           hr_document_check_budget (document).outcome == HR_BUDGET_MET
                       ? _ ("It already fits the budget")
                       : _ ("No better plan was found"),
                   NULL, NULL);
}

static void
start_search (HrWorkspace *self, HrGoal goal)
{
  static const HrWorkFuncs work = { search_work, search_done, hr_job_input_free,
                                    (GDestroyNotify) hr_search_result_free };

  finish_typing (self);
  hr_job_bar_start (self->jobs, _ ("Finding a Plan"), &work,
                    hr_job_input_new (self->pane.document, NULL, goal));
}

static void
find_plan (GSimpleAction *action, GVariant *unused, gpointer self)
{
  start_search (self, HR_GOAL_DEFAULT);
}

static void
find_smallest (GSimpleAction *action, GVariant *unused, gpointer self)
{
  start_search (self, HR_GOAL_MINIMUM);
}

static void
fit (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrWorkspace *self = data;

  finish_typing (self);
  hr_fit_dialog_show (GTK_WIDGET (self), self->pane.document);
}

static gpointer
confirm_work (gpointer data, const HrProgress *progress, GError **error)
{
  HrJobInput *input = data;
  HrModel *model = hr_graph_get_model (input->snapshot->graph);
  HrRunOptions options = { .random_weights = !hr_model_check_weights (model, NULL),
                           .want_steps = !input->mode,
                           .program = input->options };
  HrConfirmation *confirmation =
      input->mode ? hr_confirm_export (model, input->plan, input->mode, NULL, &options,
                                       &(HrExportOptions){ 0 }, progress, error)
                  : hr_confirm (model, input->plan, &options, progress, error);
  HrTrial *trial;

  if (confirmation == NULL)
    return NULL;
  trial = g_atomic_rc_box_new0 (HrTrial);
  *trial = (HrTrial){ confirmation, hr_plan_dup (input->plan), input->options, input->mode,
                      options.random_weights };
  return trial;
}

static void
confirm_done (gpointer owner, gpointer data, gpointer trial, const GError *error)
{
  HrWorkspace *self = owner;

  if (trial == NULL)
    {
      hr_show_error (GTK_WIDGET (self), _ ("Cannot Run the Model"), error);
      return;
    }
  gtk_stack_set_visible_child_name (self->pages, "plan");
  hr_document_set_trial (self->pane.document, trial);
  if (hr_document_is_current (self->pane.document) &&
      hr_document_get_trial (self->pane.document) == NULL)
    hr_show_toast (GTK_WIDGET (self), _ ("The plan changed during the run; undo to see the result"),
                   NULL, NULL);
}

static void
start_confirming (HrWorkspace *self, HrRuntime runtime)
{
  static const HrWorkFuncs work = { confirm_work, confirm_done, hr_job_input_free,
                                    (GDestroyNotify) hr_trial_unref };
  HrProgramOptions options = *hr_document_get_options (self->pane.document);

  finish_typing (self);
  if (hr_plan_is_baseline (hr_document_get_plan (self->pane.document)) &&
      (runtime != HR_RUNTIME_ENGINE ||
       !hr_shard_plan_is_enabled (&hr_document_get_plan (self->pane.document)->sharding)))
    {
      hr_show_toast (GTK_WIDGET (self), _ ("There is no plan to confirm yet"), _ ("_Find Plan"),
                     "doc.find-plan");
      return;
    }
  if (options.naive || options.precision != HR_DTYPE_UNKNOWN)
    {
      options.naive = FALSE;
      options.precision = HR_DTYPE_UNKNOWN;
      hr_document_set_options (self->pane.document, &options);
      hr_show_toast (GTK_WIDGET (self),
                     _ ("A model runs as it is stored, so it is now counted that way"), NULL, NULL);
    }
  hr_job_bar_start (self->jobs,
                    runtime == HR_RUNTIME_ONNXRUNTIME ? _ ("Confirming in ONNX Runtime")
                                                      : _ ("Confirming"),
                    &work, hr_job_input_new (self->pane.document, NULL, runtime));
}

static void
confirm (GSimpleAction *action, GVariant *unused, gpointer self)
{
  start_confirming (self, hr_document_get_plan (((HrPane *) self)->document)->runtime);
}

static void
confirm_in_onnxruntime (GSimpleAction *action, GVariant *unused, gpointer self)
{
  start_confirming (self, HR_RUNTIME_ONNXRUNTIME);
}

void
hr_workspace_add_job_actions (HrWorkspace *self)
{
  static const GActionEntry entries[] = { { "find-plan", find_plan },
                                          { "find-smallest", find_smallest },
                                          { "fit", fit },
                                          { "confirm", confirm },
                                          { "confirm-onnxruntime", confirm_in_onnxruntime } };

  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
}
