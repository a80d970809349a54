#include "ui/lesson/hr-tutor.h"

#include "engine/base/hr-error.h"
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
  gboolean has_answer, has_missed;
  double answer;
  HrVerdict *verdict;
  char *problem;
};

G_DEFINE_FINAL_TYPE (HrTutor, hr_tutor, G_TYPE_OBJECT)

static guint changed_signal, staged_signal;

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
  job->attempt = (HrAttempt){ hr_model_ref (hr_document_get_model (self->document)), job->plan,
                              *hr_document_get_options (self->document),
                              trial != NULL && hr_document_is_current (self->document) &&
                                  trial->confirmation->confirmed };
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

static void
judge_done (gpointer owner, gpointer job, gpointer verdict, const GError *error)
{
  HrTutor *self = owner;

  g_clear_pointer (&self->verdict, hr_verdict_free);
  self->verdict = verdict;
  if (verdict != NULL && self->verdict->reached)
    settle (self, HR_LESSON_STEP_SOLVED);
  announce (self, NULL);
}

/* From an idle callback, since the document holds back news of the selection while it changes. */
static void
present (gpointer data)
{
  HrTutor *self = data;
  const char *name = hr_tutor_get_step (self)->selected;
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
  hr_document_set_budget (self->document, (HrBudgetSetting){ setup->search_budget }, NULL);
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
  double answer;

  return hr_question_work_out (job->step->question, job->attempt.model, &answer, progress, error)
             ? g_memdup2 (&answer, sizeof answer)
             : NULL;
}

static void
answer_done (gpointer owner, gpointer job, gpointer result, const GError *error)
{
  HrTutor *self = owner;
  g_autofree double *answer = result;

  self->has_answer = answer != NULL;
  self->answer = answer != NULL ? *answer : 0;
  announce (self, error);
}

static void
enter (HrTutor *self, gboolean keeps_plan)
{
  static const HrWorkFuncs work = { answer_work, answer_done, job_free, g_free };
  const HrLessonStep *step = hr_tutor_get_step (self);

  hr_worker_abandon (self->marker);
  g_clear_pointer (&self->verdict, hr_verdict_free);
  g_clear_pointer (&self->problem, g_free);
  self->has_answer = self->has_missed = FALSE;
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

  g_return_if_fail (self->has_answer);
  self->has_missed = !hr_question_accepts (question, self->answer, given);
  if (!self->has_missed)
    {
      settle (self, HR_LESSON_STEP_SOLVED);
      stage (self, question->setup);
    }
  announce (self, NULL);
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
  *get_record (self) = (HrLessonRecord){ 0 };
  enter (self, FALSE);
}

void
hr_tutor_restart (HrTutor *self)
{
  memset (self->progress->steps, 0, self->progress->n_steps * sizeof (HrLessonRecord));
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
  return self->has_answer ? &self->answer : NULL;
}

gboolean
hr_tutor_has_missed (HrTutor *self)
{
  return self->has_missed;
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
  g_free (self->progress);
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

  self->lesson = hr_lesson_ref (lesson);
  self->document = g_object_ref (document);
  self->progress = hr_lesson_progress_load (lesson);
  g_signal_connect_object (document, "changed", G_CALLBACK (follow_document), self,
                           G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  g_signal_connect_object (document, "state-changed", G_CALLBACK (follow_document), self,
                           G_CONNECT_SWAPPED | G_CONNECT_AFTER);
  enter (self, FALSE);
  return self;
}
