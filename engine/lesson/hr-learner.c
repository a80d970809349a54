#include "engine/lesson/hr-learner.h"

#include "engine/base/hr-csv.h"
#include "engine/base/hr-error.h"
#include "engine/base/hr-file.h"
#include "engine/bind/hr-names.h"
#include "engine/lesson/hr-lesson-check.h"
#include "engine/lesson/hr-lesson-replies.h"
#include "engine/plan/hr-plan-file.h"

#define FORMAT "headroom-hand-in"
#define VERSION 1
#define MAX_NAME 60

HrLearner *
hr_learner_new (const GPtrArray *lessons, const char *name, const char *progress)
{
  HrLearner *self = g_new (HrLearner, 1);
  g_autoptr (GKeyFile) file = g_key_file_new ();
  g_autofree char *valid = g_utf8_make_valid (name, -1), *last = NULL;

  g_key_file_load_from_data (file, progress, -1, G_KEY_FILE_NONE, NULL);
  last = hr_progress_dup_last_lesson (file);
  *self =
      (HrLearner){ g_utf8_substring (valid, 0, MIN (g_utf8_strlen (valid, -1), MAX_NAME)), HR_NONE,
                   g_ptr_array_new_with_free_func ((GDestroyNotify) hr_lesson_progress_free),
                   g_ptr_array_new_with_free_func (g_free) };
  for (guint i = 0; i < lessons->len; i++)
    {
      const HrLesson *lesson = lessons->pdata[i];

      g_ptr_array_add (self->progress, hr_lesson_progress_read (file, lesson));
      g_ptr_array_add (self->checks, g_malloc0 (lesson->steps->len));
      if (g_strcmp0 (lesson->name, last) == 0)
        self->lesson = i;
    }
  return self;
}

void
hr_learner_free (HrLearner *self)
{
  g_free (self->name);
  g_ptr_array_unref (self->progress);
  g_ptr_array_unref (self->checks);
  g_free (self);
}

gboolean
hr_learner_has_begun (const HrLearner *self, guint lesson)
{
  const HrLessonProgress *progress = self->progress->pdata[lesson];

  for (guint i = 0; i < progress->n_steps; i++)
    if (progress->steps[i].state != HR_LESSON_STEP_OPEN || progress->steps[i].n_answers > 0 ||
        progress->steps[i].plan != NULL || hr_learner_get_check (self, lesson, i) != HR_CHECK_NONE)
      return TRUE;
  return self->lesson == lesson;
}

static gboolean
check_answer (const HrLessonRecord *record, const HrLessonStep *step, HrModel *model)
{
  g_autoptr (HrAnswerKey) key = hr_answer_key_new (step, model, NULL, NULL);

  return key != NULL &&
         hr_question_accepts (step->question, key->answer, record->answers[record->n_answers - 1]);
}

/* Gives the record its true figures. A run and an export are taken on trust. */
static gboolean
check_plan (HrLessonRecord *record, const HrLessonStep *step, HrModel *model)
{
  g_autoptr (GBytes) text = g_bytes_new (record->plan, strlen (record->plan));
  g_autoptr (HrPlanFile) file = hr_plan_file_read_bytes (text, ".", NULL);
  g_autoptr (HrPlan) plan = file != NULL ? hr_plan_file_dup_plan (file, model) : NULL;
  g_autoptr (HrVerdict) verdict =
      plan != NULL
          ? hr_lesson_step_judge (step, &(HrAttempt){ model, plan, record->options, TRUE, TRUE })
          : NULL;

  if (verdict == NULL || verdict->objection != NULL)
    {
      g_clear_pointer (&record->plan, g_free);
      return FALSE;
    }
  record->arena_bytes = verdict->arena_bytes;
  record->time_ratio = verdict->time_ratio;
  return verdict->reached;
}

static gboolean
check_lesson (HrLearner *self, guint index, const HrLesson *lesson, const HrProgress *progress,
              GError **error)
{
  HrLessonProgress *work = self->progress->pdata[index];
  g_autoptr (HrModel) model = NULL;

  if (!hr_learner_has_begun (self, index) || work->own_model != NULL)
    return TRUE;
  model = hr_lesson_read_model (lesson, error);
  for (guint i = 0; i < work->n_steps && model != NULL; i++)
    {
      HrLessonRecord *record = &work->steps[i];
      const HrLessonStep *step = hr_lesson_get_step (lesson, i);
      gboolean is_solved = record->state == HR_LESSON_STEP_SOLVED, holds;

      if (hr_progress_is_cancelled (progress, error))
        return FALSE;
      if (record->plan != NULL)
        holds = check_plan (record, step, model);
      else if (record->n_answers > 0 && is_solved)
        holds = check_answer (record, step, model);
      else
        continue;
      if (is_solved)
        ((guint8 *) self->checks->pdata[index])[i] = holds ? HR_CHECK_HOLDS : HR_CHECK_FAILS;
      if (is_solved && !holds)
        record->state = HR_LESSON_STEP_OPEN;
    }
  return model != NULL;
}

static HrLearner *
read_hand_in (const GPtrArray *lessons, const char *path, GError **error)
{
  g_autoptr (GBytes) bytes = hr_json_read_start (path, HR_HAND_IN_MAX_BYTES, error);
  g_autoptr (json_t) root = bytes != NULL ? hr_json_parse (bytes, error) : NULL;
  g_autoptr (GKeyFile) file = g_key_file_new ();
  HrJsonPlace place = { root, "", error };
  const char *name = NULL, *text = NULL;

  if (root == NULL)
    return NULL;
  if (g_strcmp0 (json_string_value (hr_json_look_up (&place, "format")), FORMAT) != 0)
    {
      hr_fail (error, HR_ERROR_INVALID, _ ("This file was not made with Hand In."));
      return NULL;
    }
  return hr_json_check_version (&place, VERSION) &&
                 hr_json_read_text (&place, "name", TRUE, &name) &&
                 hr_json_read_text (&place, "progress", TRUE, &text) &&
                 g_key_file_load_from_data (file, text, -1, G_KEY_FILE_NONE, error)
             ? hr_learner_new (lessons, name, text)
             : NULL;
}

HrLearner *
hr_learner_read_hand_in (const GPtrArray *lessons, const char *path, const HrProgress *progress,
                         GError **error)
{
  g_autoptr (HrLearner) self = read_hand_in (lessons, path, error);
  gboolean is_read = self != NULL;

  for (guint i = 0; is_read && i < lessons->len; i++)
    is_read = check_lesson (self, i, lessons->pdata[i], progress, error);
  return is_read ? g_steal_pointer (&self) : NULL;
}

gboolean
hr_hand_in_save (const char *path, GError **error)
{
  g_autoptr (GRegex) endings = g_regex_new ("(\\.hand-in)?\\.json$", 0, 0, NULL);
  /* Of a model's path, the teacher needs only that there is one. */
  g_autoptr (GRegex) models = g_regex_new ("^model=.*$", G_REGEX_MULTILINE, 0, NULL);
  g_autofree char *file = g_filename_display_basename (path), *whole = hr_progress_dup_text ();
  g_autofree char *name = g_regex_replace_literal (endings, file, -1, 0, "", 0, NULL);
  g_autofree char *progress =
      g_regex_replace_literal (models, whole, -1, 0, "model=file:///own", 0, NULL);
  g_autoptr (json_t) root =
      json_pack ("{s:s, s:i, s:o, s:o}", "format", FORMAT, "version", VERSION, "name",
                 hr_json_text (name), "progress", hr_json_text (progress));
  g_autoptr (GString) text = g_string_new (NULL);

  if (progress == NULL || *progress == '\0')
    return hr_fail (error, HR_ERROR_INVALID, _ ("No lesson has been begun yet."));
  hr_json_append (text, root, JSON_INDENT (2));
  return hr_file_write (path, text->str, text->len, error);
}

static void
append_row (GString *csv, const HrLearner *learner, const HrLesson *lesson, guint index, guint step)
{
  static const char *const states[] = { "open", "shown", "solved" };
  static const char *const checks[] = { "", "holds", "fails" };
  const HrLessonRecord *record = hr_learner_get_record (learner, index, step);
  g_autoptr (GString) wrong = g_string_new (NULL);
  char ratio[G_ASCII_DTOSTR_BUF_SIZE];

  for (guint i = 0; i < hr_lesson_record_count_wrong (record); i++)
    {
      g_autofree char *text =
          hr_question_format (hr_lesson_get_step (lesson, step)->question, record->answers[i]);

      g_string_append_printf (wrong, "%s%s", i > 0 ? " | " : "", text);
    }
  hr_csv_append_text (csv, learner->name);
  hr_csv_append_text (g_string_append_c (csv, ','), lesson->name);
  g_string_append_printf (csv, ",%u,", step + 1);
  hr_csv_append_text (csv, hr_lesson_get_step (lesson, step)->title);
  g_string_append_printf (csv, ",%s,%u,", states[record->state], record->n_hints);
  hr_csv_append_text (csv, wrong->str);
  if (record->plan != NULL)
    g_string_append_printf (csv, ",%.0f,%s", record->arena_bytes,
                            g_ascii_formatd (ratio, sizeof ratio, "%.2f", record->time_ratio));
  else
    g_string_append (csv, ",,");
  g_string_append_printf (csv, ",%s\n", checks[hr_learner_get_check (learner, index, step)]);
}

char *
hr_learners_to_csv (const GPtrArray *learners, const GPtrArray *lessons)
{
  GString *csv = g_string_new (
      "learner,lesson,step,title,state,hints,wrong_answers,arena_bytes,time_ratio,check\n");

  for (guint i = 0; i < learners->len; i++)
    for (guint index = 0; index < lessons->len; index++)
      {
        const HrLesson *lesson = lessons->pdata[index];
        gboolean has_begun = hr_learner_has_begun (learners->pdata[i], index);

        for (guint step = 0; has_begun && step < lesson->steps->len; step++)
          append_row (csv, learners->pdata[i], lesson, index, step);
      }
  return g_string_free (csv, FALSE);
}
