/* The slow half of each peak's explanation, worked out when a view first asks for it. */
#include "ui/document/hr-document.h"

#include "ui/document/hr-worker.h"

typedef struct
{
  HrDocument *document;
  HrWorker *worker;
  HrProgram *programs[2]; /* without and with the plan: what each outlook is of */
  HrOutlook *outlooks[2];
} Outlooks;

typedef struct
{
  HrSnapshot *snapshot;
  gboolean with_plan;
} Question;

static void
outlooks_free (gpointer data)
{
  Outlooks *self = data;

  hr_worker_free (self->worker);
  for (guint i = 0; i < 2; i++)
    {
      g_clear_pointer (&self->programs[i], hr_program_unref);
      g_clear_pointer (&self->outlooks[i], hr_outlook_free);
    }
  g_free (self);
}

static void
question_free (gpointer data)
{
  hr_snapshot_unref (((Question *) data)->snapshot);
  g_free (data);
}

static HrProgram *
get_program (const Question *question)
{
  return question->with_plan ? question->snapshot->planned : question->snapshot->baseline;
}

static gpointer
answer (gpointer input, const HrProgress *progress, GError **error)
{
  const Question *question = input;
  const HrSnapshot *snapshot = question->snapshot;
  g_autoptr (HrPlan) plan =
      question->with_plan ? hr_plan_dup (snapshot->plan) : hr_plan_dup_sizes (snapshot->plan);
  g_autoptr (HrGrowth) growth = hr_growth_new (snapshot->graph, plan);

  return hr_outlook_new (get_program (question), plan, &snapshot->options, snapshot->purposes,
                         growth);
}

static void
keep_answer (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  Outlooks *self = owner;
  const Question *question = input;

  g_clear_pointer (&self->programs[question->with_plan], hr_program_unref);
  g_clear_pointer (&self->outlooks[question->with_plan], hr_outlook_free);
  self->programs[question->with_plan] = hr_program_ref (get_program (question));
  self->outlooks[question->with_plan] = result;
  g_signal_emit_by_name (self->document, "explained");
}

const HrOutlook *
hr_document_get_outlook (HrDocument *document, gboolean with_plan)
{
  static const HrWorkFuncs work = { answer, keep_answer, question_free,
                                    (GDestroyNotify) hr_outlook_free };
  Outlooks *self = g_object_get_data (G_OBJECT (document), "outlooks");
  Question question = { hr_document_get_snapshot (document) };

  question.with_plan = with_plan && question.snapshot->planned != NULL;
  if (self == NULL)
    {
      self = g_new0 (Outlooks, 1);
      *self = (Outlooks){ document, hr_worker_new (self) };
      g_object_set_data_full (G_OBJECT (document), "outlooks", self, outlooks_free);
    }
  if (self->programs[question.with_plan] == get_program (&question))
    return self->outlooks[question.with_plan];
  /* Whoever is turned away asks again at the next "explained". */
  if (!hr_worker_is_busy (self->worker))
    {
      hr_snapshot_ref (question.snapshot);
      hr_worker_submit (self->worker, &work, g_memdup2 (&question, sizeof question));
    }
  return NULL;
}
