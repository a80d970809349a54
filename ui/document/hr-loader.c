#include "ui/document/hr-loader.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/bind/hr-names.h"
#include "engine/lesson/hr-lesson-progress.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/plan/hr-slice.h"
#include "engine/read/hr-read.h"

HrOpenRequest *
hr_open_request_new (const char *path)
{
  HrOpenRequest *self = g_new0 (HrOpenRequest, 1);

  self->path = g_canonicalize_filename (path, NULL);
  self->start = hr_plan_new ();
  return self;
}

void
hr_open_request_free (HrOpenRequest *self)
{
  g_free (self->path);
  g_free (self->spare_model);
  g_free (self->own_model);
  g_free (self->profile);
  hr_plan_free (self->start);
  g_free (self);
}

static void
override_sizes (HrPlan *plan, const HrPlan *with)
{
  for (guint i = 0; i < with->dims->len; i++)
    hr_plan_set_dim (plan, g_array_index (with->dims, HrPlanDim, i).name,
                     g_array_index (with->dims, HrPlanDim, i).size);
  for (guint i = 0; i < with->shapes->len; i++)
    hr_plan_set_shape (plan, g_array_index (with->shapes, HrPlanShape, i).input,
                       &g_array_index (with->shapes, HrPlanShape, i).shape);
  if (with->outputs->len > 0)
    g_ptr_array_set_size (plan->outputs, 0);
  for (guint i = 0; i < with->outputs->len; i++)
    g_ptr_array_add (plan->outputs, g_strdup (with->outputs->pdata[i]));
  for (guint i = 0; i < with->dropped->len; i++)
    hr_names_set (plan->dropped, with->dropped->pdata[i], TRUE);
  for (guint i = 0; i < with->slices->len; i++)
    hr_slices_set (plan->slices, with->slices->pdata[i], NULL);
  plan->gathers |= with->gathers;
  plan->streams |= with->streams;
  if (with->device != NULL)
    {
      g_free (plan->device);
      plan->device = g_strdup (with->device);
    }
  if (with->threads > 0)
    plan->threads = with->threads;
}

static HrModel *
read_model_of_plan (const HrPlanFile *file, const char *spare, GError **error)
{
  const char *path = hr_plan_file_get_model_path (file);
  g_autoptr (HrModel) model = NULL;

  if (spare != NULL && (path == NULL || !g_file_test (path, G_FILE_TEST_EXISTS)))
    path = spare;
  if (path == NULL)
    {
      hr_fail (error, HR_ERROR_INVALID,
               _ ("This plan names no model. Open the model first, and then the plan."));
      return NULL;
    }
  if (!g_file_test (path, G_FILE_TEST_EXISTS))
    {
      g_autofree char *name = g_filename_display_name (path);

      hr_fail (error, HR_ERROR_INVALID,
               _ ("This plan’s model, “%s”, is not there. If it has moved, open it first, and then "
                  "the plan."),
               name);
      return NULL;
    }
  model = hr_model_read (path, error);
  return model != NULL && hr_plan_file_check_model (file, model, error) ? g_steal_pointer (&model)
                                                                        : NULL;
}

/* A plan made on another machine still opens. Returns why its device is not here, or NULL. */
static char *
fall_back_to_cpu (HrPlan *plan)
{
  g_autoptr (GError) error = NULL;
  HrTarget target;

  if (plan->device == NULL || hr_target_init (&target, plan->device, plan->threads, &error))
    return NULL;
  g_clear_pointer (&plan->device, g_free);
  return g_strdup (error->message);
}

/* As the step that the person is at starts. If their own model is gone, the lesson's stands in. */
static HrSnapshot *
open_lesson (const HrLesson *lesson, const char *chosen, const HrProgress *progress, GError **error)
{
  g_autoptr (HrLessonProgress) kept = hr_lesson_progress_load (lesson);
  const HrLessonSetup *start = hr_lesson_get_step (lesson, kept->current)->start;
  g_autoptr (HrModel) earlier =
      chosen == NULL && kept->own_model != NULL ? hr_model_read (kept->own_model, NULL) : NULL;
  g_autoptr (HrModel) model = chosen != NULL    ? hr_model_read (chosen, error)
                              : earlier != NULL ? hr_model_ref (earlier)
                                                : hr_lesson_read_model (lesson, error);
  g_autoptr (HrPlan) plan =
      model != NULL ? hr_lesson_setup_resolve (start, model, progress, error) : NULL;

  return plan != NULL ? hr_snapshot_new (model, plan, &start->options, NULL, error) : NULL;
}

HrOpened *
hr_open (const HrOpenRequest *request, const HrProgress *progress, GError **error)
{
  g_autoptr (HrOpened) self = g_new0 (HrOpened, 1);
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED = NULL;
  g_autoptr (HrModel) model = NULL;
  g_autoptr (HrPlan) plan = NULL;
  g_autoptr (HrProfileFit) fit = NULL;

  hr_progress_report (progress, 0, _ ("Reading the file"));
  if (hr_lesson_sniff (request->path))
    {
      self->lesson = hr_lesson_read (request->path, error);
      self->snapshot = self->lesson != NULL
                           ? open_lesson (self->lesson, request->own_model, progress, error)
                           : NULL;
      return self->snapshot != NULL ? g_steal_pointer (&self) : NULL;
    }
  scope = hr_stop_scope_new (progress);
  if (hr_plan_file_sniff (request->path))
    {
      g_autoptr (HrPlanFile) file = hr_plan_file_read (request->path, error);

      model = file != NULL ? read_model_of_plan (file, request->spare_model, error) : NULL;
      if (model == NULL)
        return NULL;
      self->saved = hr_plan_file_dup_plan (file, model);
      plan = hr_plan_dup (self->saved);
      if (request->start->device == NULL)
        self->device_problem = fall_back_to_cpu (plan);
      override_sizes (plan, request->start);
    }
  else
    {
      plan = hr_plan_dup (request->start);
      model = hr_model_read (request->path, error);
    }
  if (model == NULL || hr_progress_is_cancelled (progress, error) ||
      (request->complete != NULL && !request->complete (request->data, model, plan, error)))
    return NULL;
  if (request->profile != NULL &&
      (self->profile = hr_profile_read (request->profile, error)) == NULL)
    return NULL;
  if (!request->keeps_runtime)
    hr_plan_aim_at (plan,
                    self->profile != NULL ? hr_profile_get_runtime (self->profile) : plan->runtime);
  hr_progress_report (progress, 0, _ ("Working out shapes and memory"));
  self->snapshot = hr_snapshot_new (model, plan, &request->options, NULL, error);
  if (self->snapshot == NULL || hr_progress_is_cancelled (progress, error) ||
      (self->profile != NULL &&
       (fit = hr_profile_lay_over (self->profile, hr_snapshot_get_program (self->snapshot),
                                   error)) == NULL))
    return NULL;
  return g_steal_pointer (&self);
}

void
hr_opened_free (HrOpened *self)
{
  g_clear_pointer (&self->snapshot, hr_snapshot_unref);
  g_clear_pointer (&self->saved, hr_plan_free);
  g_clear_pointer (&self->lesson, hr_lesson_unref);
  g_clear_pointer (&self->profile, hr_profile_unref);
  g_free (self->device_problem);
  g_free (self);
}

HrDocument *
hr_opened_create_document (const HrOpened *self, const HrOpenRequest *request)
{
  HrDocument *document = hr_document_new (self->snapshot);
  HrBudgetSetting budget = request->budget;

  if (request->budget_share > 0)
    budget.bytes = MAX (1, (guint64) (request->budget_share * (double) hr_program_get_arena_bytes (
                                                                  self->snapshot->baseline)));
  if (budget.bytes > 0)
    hr_document_set_budget (document, budget, NULL);
  hr_document_set_profile (document, self->profile);
  hr_document_forget_history (document);
  if (self->saved != NULL)
    hr_document_set_saved (document, request->path, self->saved);
  return document;
}
