#include "engine/lesson/hr-lesson-replies.h"

#include "engine/base/hr-error.h"
#include "engine/lesson/hr-lesson-check.h"

static void
add (HrAnswerKey *self, double given, const char *text)
{
  g_array_append_vals (self->replies, &(HrReply){ given, text }, 1);
}

static void
add_slips_in_sizes (HrAnswerKey *self, const HrQuestion *question, const HrReading *reading)
{
  double answer = self->answer,
         size = question->setup->options.precision != HR_DTYPE_UNKNOWN ? 2 : 4;

  if (hr_quantity_counts_inputs (&question->quantity))
    {
      add (self, answer - hr_reading_get_input_bytes (reading),
           _ ("That leaves out the model’s input. Is it still needed at that point?"));
      add (self, answer + hr_reading_get_weight_bytes (reading),
           _ ("That takes in the weights, which are counted apart."));
    }
  add (self, answer / size, _ ("That counts the numbers, and not their bytes."));
  add (self, answer * size, _ ("That takes a count of bytes for a count of numbers."));
  add (self, answer * 1.048576, _ ("That is in MB. A MiB is 1,024 × 1,024 bytes."));
  for (int factor = 1 << 10; factor <= 1 << 20; factor <<= 10)
    {
      const char *text = _ ("The digits are right, but not the unit. You can type it after them.");

      add (self, answer * factor, text);
      add (self, answer / factor, text);
    }
}

HrAnswerKey *
hr_answer_key_new (const HrLessonStep *step, HrModel *model, const HrProgress *progress,
                   GError **error)
{
  const HrQuestion *question = step->question;
  g_autoptr (HrAnswerKey) self = g_new0 (HrAnswerKey, 1);
  g_autoptr (HrReading) before = NULL, after = NULL;
  double now;

  self->replies = g_array_copy (question->replies);
  self->answer = question->right_choice;
  after = hr_lesson_setup_measure (question->setup, model, progress,
                                   question->is_refused ? NULL : error);
  if (question->is_refused && after != NULL)
    hr_fail (error, HR_ERROR_INVALID, _ ("The question’s plan is not refused"));
  if (question->is_refused != (after == NULL))
    return NULL;
  if (question->choices->len > 0)
    return g_steal_pointer (&self);
  if (!hr_quantity_measure (&question->quantity, after, &self->answer, error))
    return NULL;
  before = hr_lesson_setup_measure (step->start, model, progress, NULL);
  if (before != NULL && hr_quantity_measure (&question->quantity, before, &now, NULL))
    add (self, now, _ ("That is the figure as things are now. What does the change do to it?"));
  if (hr_quantity_get_unit (&question->quantity) == HR_UNIT_BYTES)
    add_slips_in_sizes (self, question, after);
  return g_steal_pointer (&self);
}

void
hr_answer_key_free (HrAnswerKey *self)
{
  g_array_unref (self->replies);
  g_free (self);
}

const char *
hr_answer_key_reply (const HrAnswerKey *self, const HrQuestion *question, double given)
{
  if (hr_question_accepts (question, self->answer, given))
    return NULL;
  for (guint i = 0; i < self->replies->len; i++)
    if (hr_question_accepts (question, g_array_index (self->replies, HrReply, i).answer, given))
      return g_array_index (self->replies, HrReply, i).text;
  return question->choices->len > 0 ? _ ("Not that one. Try again, or take a hint.")
         : given > self->answer     ? _ ("It is less than that. Try again, or take a hint.")
                                    : _ ("It is more than that. Try again, or take a hint.");
}
