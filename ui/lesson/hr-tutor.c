#include "ui/lesson/hr-tutor.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-file.h"
#include "engine/lesson/hr-lesson-replies.h"
#include "engine/plan/hr-plan-file.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/document/hr-worker.h"

struct _HrTutor
{
  GObject parent_instance;
  HrLesson *lesson;
  HrDocument *document;
  HrLessonProgress *progress;
  HrWorker *stager, *marker;
  gboolean is_staging;   /* the document is still the last step's */
  gboolean must_present; /* once the snapshot has caught up */
  guint presenter;       /* an idle source, or 0 */
  HrAnswerKey *key;
  const char *reply;
  HrPlan *exported;
  HrVerdict *verdict;
  char *problem;
};

G_DEFINE_FINAL_TYPE (HrTutor, hr_tutor, G_TYPE_OBJECT)

static guint changed_signal, staged_signal, reached_signal;

typedef struct
{
  HrLesson *lesson; /* keeps the next two alive */
  const HrLessonStep *step;
  const HrLessonSetup *setup;
  HrPlan *plan;
  HrAttempt attempt;
} Job;

static Job *
job_new (HrTutor *self, const HrLessonSetup *setup)
{
  const HrTrial *trial = hr_document_get_trial (self->document);
  Job *job = g_new (Job, 1);

  *job = (Job){ hr_lesson_ref (self->lesson), hr_tutor_get_step (self), setup,
                hr_plan_dup (hr_document_get_plan (self->document)) };
  job->attempt =
      (HrAttempt){ hr_model_ref (hr_document_get_model (self->document)), job->plan,
                   *hr_document_get_options (self->document),
                   trial != NULL && hr_document_is_current (self->document) &&
                       trial->confirmation->confirmed,
                   self->exported != NULL && hr_plan_same_program (self->exported, job->plan) };
  return job;
}

static void
job_free (gpointer data)
{
  Job *self = data;

  hr_model_unref (self->attempt.model);
  hr_plan_free (self->plan);
  hr_lesson_unref (self->lesson);
  g_free (self);
}

static HrLessonRecord *
get_record (HrTutor *self)
{
  return &self->progress->steps[self->progress->current];
}

/* @error may be NULL. */
static void
announce (HrTutor *self, const GError *error)
{
  if (error != NULL)
    {
      g_free (self->problem);
      self->problem = g_strdup (error->message);
    }
  g_signal_emit (self, changed_signal, 0);
}

static void
save (HrTutor *self)
{
  g_autoptr (GError) error = NULL;

  if (!hr_lesson_progress_save (self->progress, self->lesson, &error))
    g_prefix_error_literal (&error, _ ("Your progress cannot be kept: "));
  announce (self, error);
}

static void
settle (HrTutor *self, HrLessonStepState state)
{
  if (get_record (self)->state != HR_LESSON_STEP_OPEN)
    return;
  get_record (self)->state = state;
  save (self);
}

static gpointer
judge_work (gpointer data, const HrProgress *progress, GError **error)
{
  Job *job = data;

  return hr_lesson_step_judge (job->step, &job->attempt);
}

/* Returns whether the record changed. A plan that was given away is not the learner's. */
static gboolean
keep_plan (HrTutor *self, const Job *job)
{
  const HrVerdict *verdict = self->verdict;
  HrLessonRecord *record = get_record (self);
  g_autofree char *text = NULL;

  if (verdict->objection != NULL || record->state == HR_LESSON_STEP_SHOWN ||
      (!verdict->reached &&
       (record->state == HR_LESSON_STEP_SOLVED || hr_plan_is_baseline (job->plan))))
    return FALSE;
  text = hr_plan_to_text (job->plan, NULL, NULL, NULL);
  if (g_strcmp0 (text, record->plan) == 0 &&
      hr_program_options_equal (&record->options, &job->attempt.options))
    return FALSE;
  g_free (record->plan);
  record->plan = g_steal_pointer (&text);
  record->options = job->attempt.options;
  record->arena_bytes = verdict->arena_bytes;
  record->time_ratio = verdict->time_ratio;
  return TRUE;
}

static void
judge_done (gpointer owner, gpointer job, gpointer verdict, const GError *error)
{
  HrTutor *self = owner;

  g_clear_pointer (&self->verdict, hr_verdict_free);
  self->verdict = verdict;
  if (verdict != NULL && keep_plan (self, job))
    save (self);
  if (verdict != NULL && self->verdict->reached && get_record (self)->state == HR_LESSON_STEP_OPEN)
    {
      settle (self, HR_LESSON_STEP_SOLVED);
      g_signal_emit (self, reached_signal, 0);
    }
  announce (self, NULL);
}

/* From an idle callback, since the document holds back news of the selection while it changes. */
static void
present (gpointer data)
{
  HrTutor *self = data;
  const char *name = hr_tutor_get_sight (self)->selected;
  const HrTensor *tensor =
      name != NULL ? hr_graph_find_tensor (hr_document_get_snapshot (self->document)->graph, name)
                   : NULL;
  HrSelection *selection = hr_document_get_selection (self->document);

  self->presenter = 0;
  self->must_present = FALSE;
  hr_selection_clear (selection);
  if (tensor != NULL)
    {
      hr_selection_select (selection, &tensor->producer, tensor->producer != HR_NONE, tensor->id);
      if (tensor->producer != HR_NONE && g_strcmp0 (hr_tutor_get_sight (self)->page, "alive") == 0)
        hr_selection_set_step (
            selection, hr_program_find_step (
                           hr_snapshot_get_program (hr_document_get_snapshot (self->document)),
                           tensor->producer));
      hr_selection_reveal (selection);
    }
  g_signal_emit (self, staged_signal, 0);
}

static void
follow_document (HrTutor *self)
{
  static const HrWorkFuncs work = { judge_work, judge_done, job_free,
                                    (GDestroyNotify) hr_verdict_free };

  if (self->is_staging)
    return;
  g_clear_handle_id (&self->presenter, g_source_remove);
  if (self->must_present && hr_document_is_current (self->document))
    self->presenter = g_idle_add_once (present, self);
  if (hr_tutor_get_step (self)->goal != NULL)
    hr_worker_submit (self->marker, &work, job_new (self, NULL));
}

static gpointer
stage_work (gpointer data, const HrProgress *progress, GError **error)
{
  Job *job = data;

  return hr_lesson_setup_resolve (job->setup, job->attempt.model, progress, error);
}

static void
stage_done (gpointer owner, gpointer data, gpointer plan, const GError *error)
{
  HrTutor *self = owner;
  const HrLessonSetup *setup = ((Job *) data)->setup;

  if (plan == NULL)
    {
      announce (self, error);
      return;
    }
  if (hr_document_has_preview (self->document))
    hr_document_discard_preview (self->document);
  hr_document_set_budget (self->document,
                          (HrBudgetSetting){ setup->search_budget, setup->counts_weights }, NULL);
  hr_document_set_profile (self->document, setup->profile);
  hr_document_edit (self->document, plan, NULL);
  hr_document_set_options (self->document, &setup->options);
  /* Undoing must not lead into another step. */
  hr_document_forget_history (self->document);
  self->is_staging = FALSE;
  self->must_present = TRUE;
  follow_document (self);
}

static void
stage (HrTutor *self, const HrLessonSetup *setup)
{
  static const HrWorkFuncs work = { stage_work, stage_done, job_free,
                                    (GDestroyNotify) hr_plan_free };

  self->is_staging = TRUE;
  hr_worker_abandon (self->stager);
  hr_worker_submit (self->stager, &work, job_new (self, setup));
}

static gpointer
answer_work (gpointer data, const HrProgress *progress, GError **error)
{
  Job *job = data;

  return hr_answer_key_new (job->step, job->attempt.model, progress, error);
}

static void
answer_done (gpointer owner, gpointer job, gpointer key, const GError *error)
{
  HrTutor *self = owner;

  g_clear_pointer (&self->key, hr_answer_key_free);
  self->key = key;
  announce (self, error);
}

static void
enter (HrTutor *self, gboolean keeps_plan)
{
  static const HrWorkFuncs work = { answer_work, answer_done, job_free,
                                    (GDestroyNotify) hr_answer_key_free };
  const HrLessonStep *step = hr_tutor_get_step (self);

  hr_worker_abandon (self->marker);
  g_clear_pointer (&self->verdict, hr_verdict_free);
  g_clear_pointer (&self->problem, g_free);
  g_clear_pointer (&self->key, hr_answer_key_free);
  self->reply = NULL;
  if (step->question != NULL)
    hr_worker_submit (self->marker, &work, job_new (self, NULL));
  self->must_present = keeps_plan;
  if (keeps_plan)
    follow_document (self);
  else if (step->question != NULL && get_record (self)->state != HR_LESSON_STEP_OPEN)
    stage (self, step->question->setup);
  else
    stage (self, step->start);
  save (self);
}

void
hr_tutor_go_to (HrTutor *self, guint index)
{
  const HrLessonStep *next = hr_lesson_get_step (self->lesson, index);
  /* A goal builds on the one just before it, unless it has a start of its own. */
  gboolean keeps_plan = index == self->progress->current + 1 && next->started_at != index &&
                        next->goal != NULL && hr_tutor_get_step (self)->goal != NULL &&
                        !self->is_staging;

  hr_tutor_finish_reading (self);
  self->progress->current = index;
  enter (self, keeps_plan);
}

void
hr_tutor_finish_reading (HrTutor *self)
{
  if (hr_tutor_get_step (self)->question == NULL && hr_tutor_get_step (self)->goal == NULL)
    settle (self, HR_LESSON_STEP_SOLVED);
}

void
hr_tutor_predict (HrTutor *self, double given)
{
  const HrQuestion *question = hr_tutor_get_step (self)->question;

  g_return_if_fail (self->key != NULL);
  self->reply = hr_answer_key_reply (self->key, question, given);
  hr_lesson_record_add_answer (get_record (self), given, self->reply == NULL);
  if (self->reply == NULL)
    {
      get_record (self)->state = HR_LESSON_STEP_SOLVED;
      stage (self, question->setup);
    }
  save (self);
}

void
hr_tutor_note_export (HrTutor *self, const HrPlan *plan)
{
  g_clear_pointer (&self->exported, hr_plan_free);
  self->exported = hr_plan_dup (plan);
  follow_document (self);
}

void
hr_tutor_take_hint (HrTutor *self)
{
  get_record (self)->n_hints =
      MIN (get_record (self)->n_hints + 1, hr_tutor_get_step (self)->hints->len);
  save (self);
}

void
hr_tutor_reveal (HrTutor *self)
{
  const HrLessonStep *step = hr_tutor_get_step (self);

  settle (self, HR_LESSON_STEP_SHOWN);
  stage (self, step->goal != NULL ? step->goal->solution : step->question->setup);
}

void
hr_tutor_reset_step (HrTutor *self)
{
  hr_lesson_record_clear (get_record (self));
  enter (self, FALSE);
}

void
hr_tutor_restart (HrTutor *self)
{
  for (guint i = 0; i < self->progress->n_steps; i++)
    hr_lesson_record_clear (&self->progress->steps[i]);
  self->progress->current = 0;
  enter (self, FALSE);
}

void
hr_tutor_leave (HrTutor *self)
{
  HrPlan *plan = hr_plan_dup (hr_document_get_plan (self->document));
  HrProgramOptions options = *hr_document_get_options (self->document);

  self->is_staging = TRUE;
  hr_worker_abandon (self->stager);
  hr_worker_abandon (self->marker);
  plan->threads = 0;
  options.uncalibrated = FALSE;
  hr_document_edit (self->document, plan, NULL);
  hr_document_set_options (self->document, &options);
  hr_document_set_profile (self->document, NULL);
  hr_document_set_exercise (self->document, FALSE);
  hr_document_forget_history (self->document);
}

HrLesson *
hr_tutor_get_lesson (HrTutor *self)
{
  return self->lesson;
}

HrDocument *
hr_tutor_get_document (HrTutor *self)
{
  return self->document;
}

const HrLessonProgress *
hr_tutor_get_progress (HrTutor *self)
{
  return self->progress;
}

const HrLessonStep *
hr_tutor_get_step (HrTutor *self)
{
  return hr_lesson_get_step (self->lesson, self->progress->current);
}

const HrLessonRecord *
hr_tutor_get_record (HrTutor *self)
{
  return get_record (self);
}

const double *
hr_tutor_get_answer (HrTutor *self)
{
  return self->key != NULL ? &self->key->answer : NULL;
}

const char *
hr_tutor_get_reply (HrTutor *self)
{
  return self->reply;
}

const HrSight *
hr_tutor_get_sight (HrTutor *self)
{
  const HrLessonStep *step = hr_tutor_get_step (self);

  return get_record (self)->state != HR_LESSON_STEP_OPEN ? &step->later_sight : &step->sight;
}

const HrVerdict *
hr_tutor_get_verdict (HrTutor *self)
{
  return self->verdict;
}

const char *
hr_tutor_get_problem (HrTutor *self)
{
  return self->problem;
}

static void
hr_tutor_finalize (GObject *object)
{
  HrTutor *self = HR_TUTOR (object);

  g_clear_handle_id (&self->presenter, g_source_remove);
  hr_worker_free (self->stager);
  hr_worker_free (self->marker);
  g_clear_pointer (&self->verdict, hr_verdict_free);
  g_free (self->problem);
  g_clear_pointer (&self->key, hr_answer_key_free);
  g_clear_pointer (&self->exported, hr_plan_free);
  hr_lesson_progress_free (self->progress);
  g_object_unref (self->document);
  hr_lesson_unref (self->lesson);
  G_OBJECT_CLASS (hr_tutor_parent_class)->finalize (object);
}

static void
hr_tutor_class_init (HrTutorClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_tutor_finalize;
  changed_signal = g_signal_new ("changed", HR_TYPE_TUTOR, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                 G_TYPE_NONE, 0);
  reached_signal = g_signal_new ("reached", HR_TYPE_TUTOR, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                 G_TYPE_NONE, 0);
  staged_signal = g_signal_new ("staged", HR_TYPE_TUTOR, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                G_TYPE_NONE, 0);
}

static void
hr_tutor_init (HrTutor *self)
{
  self->stager = hr_worker_new (self);
  self->marker = hr_worker_new (self);
}

HrTutor *
hr_tutor_new (HrLesson *lesson, HrDocument *document)
{
  HrTutor *self = g_object_new (HR_TYPE_TUTOR, NULL);
  const char *model = hr_model_get_path (hr_document_get_model (document));

  self->lesson = hr_lesson_ref (lesson);
  self->document = g_object_ref (document);
  hr_document_set_exercise (document, TRUE);
  self->progress = hr_lesson_progress_load (lesson);
  g_clear_pointer (&self->progress->own_model, g_free);
  if (!hr_file_is_same (model, lesson->model_path))
    self->progress->own_model = g_strdup (model);
  g_signal_connect_object (document, "changed", G_CALLBACK (follow_document), self,
                           G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  g_signal_connect_object (document, "state-changed", G_CALLBACK (follow_document), self,
                           G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  enter (self, FALSE);
  return self;
}
