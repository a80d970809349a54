/* What to say to a wrong answer. */
#pragma once

#include "engine/lesson/hr-lesson.h"

/* A question's answer, and the wrong ones that have a reply of their own. */
typedef struct
{
  double answer;
  GArray *replies; /* HrReply: the lesson's own, and then the usual slips */
} HrAnswerKey;

/* @step has a question. Slow: not for the main thread. */
HrAnswerKey *hr_answer_key_new (const HrLessonStep *step, HrModel *model,
                                const HrProgress *progress, GError **error);
void hr_answer_key_free (HrAnswerKey *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrAnswerKey, hr_answer_key_free)

/* NULL if @given is right. The text lasts as long as the lesson. */
const char *hr_answer_key_reply (const HrAnswerKey *self, const HrQuestion *question, double given);
