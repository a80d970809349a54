/* Takes a person through a lesson: it sets the document up for each step, marks answers, judges the
 * plan after every edit, and keeps the progress. Its long work is done off the main thread.
 *
 * Signals:
 *   changed ()  any of the state below did
 *   staged ()   the document now shows what the step is about
 *   reached ()  the learner has just reached the goal */
#pragma once

#include "engine/lesson/hr-lesson-check.h"
#include "engine/lesson/hr-lesson-progress.h"
#include "ui/document/hr-document.h"

#define HR_TYPE_TUTOR (hr_tutor_get_type ())
G_DECLARE_FINAL_TYPE (HrTutor, hr_tutor, HR, TUTOR, GObject)

/* @document has the lesson's model. It starts where the person left off. */
HrTutor *hr_tutor_new (HrLesson *lesson, HrDocument *document);
/* Gives the document back to this machine's own threads and calibration. */
void hr_tutor_leave (HrTutor *self);

HrLesson *hr_tutor_get_lesson (HrTutor *self);
HrDocument *hr_tutor_get_document (HrTutor *self);
const HrLessonProgress *hr_tutor_get_progress (HrTutor *self);
const HrLessonStep *hr_tutor_get_step (HrTutor *self);
const HrLessonRecord *hr_tutor_get_record (HrTutor *self);
/* The question's answer. NULL until it is worked out. */
const double *hr_tutor_get_answer (HrTutor *self);
/* To the last answer, if it was wrong and given since the step was entered; else NULL. */
const char *hr_tutor_get_reply (HrTutor *self);
const HrSight *hr_tutor_get_sight (HrTutor *self);
/* On the plan, for a goal. NULL until it is judged. */
const HrVerdict *hr_tutor_get_verdict (HrTutor *self);
/* What is wrong with the lesson or with keeping progress, or NULL. */
const char *hr_tutor_get_problem (HrTutor *self);

void hr_tutor_go_to (HrTutor *self, guint step);
/* Notes that a step with nothing to solve has been read. */
void hr_tutor_finish_reading (HrTutor *self);
/* Once there is an answer. @given is a number, or the index of a choice. */
void hr_tutor_predict (HrTutor *self, double given);
void hr_tutor_note_export (HrTutor *self, const HrPlan *plan);
void hr_tutor_take_hint (HrTutor *self);
/* Gives the answer away, or puts the goal's solution in the document. */
void hr_tutor_reveal (HrTutor *self);
/* Sets the document up as at the step's start. */
void hr_tutor_reset_step (HrTutor *self);
/* Forgets all progress in this lesson. */
void hr_tutor_restart (HrTutor *self);
