#include "engine/lesson/hr-lesson-progress.h"

#include "engine/base/hr-file.h"

#define LEARNER_GROUP "learner"
#define MAX_FIGURE 0x1p62

static char *
dup_path (void)
{
  return g_build_filename (g_get_user_state_dir (), "headroom", HR_PROGRESS_FILE, NULL);
}

static GKeyFile *
read_records (void)
{
  g_autofree char *path = dup_path ();
  GKeyFile *records = g_key_file_new ();

  g_key_file_load_from_file (records, path, G_KEY_FILE_NONE, NULL);
  return records;
}

char *
hr_progress_dup_text (void)
{
  g_autoptr (GKeyFile) records = read_records ();

  return g_key_file_to_data (records, NULL, NULL);
}

char *
hr_progress_dup_last_lesson (GKeyFile *file)
{
  return g_key_file_get_string (file, LEARNER_GROUP, "lesson", NULL);
}

/* A group's name cannot hold every character of a file's. */
static char *
dup_group (const HrLesson *lesson)
{
  g_autofree char *name = g_uri_escape_string (lesson->name, " ", TRUE);

  return g_strconcat ("lesson ", name, NULL);
}

static gboolean
is_figure (double value)
{
  return value >= 0 && value <= MAX_FIGURE;
}

static void
read_answers (HrLessonRecord *self, GKeyFile *file, const char *group, const HrLessonStep *step)
{
  g_autofree char *key = g_strconcat (step->key, ".answers", NULL);
  guint n_choices = step->question->choices->len;
  gsize count = 0;
  g_autofree double *answers = g_key_file_get_double_list (file, group, key, &count, NULL);

  for (gsize i = 0; i < MIN (count, G_N_ELEMENTS (self->answers)); i++)
    if (is_figure (answers[i]) && (n_choices == 0 || answers[i] < n_choices))
      self->answers[self->n_answers++] = answers[i];
}

static void
read_plan (HrLessonRecord *self, GKeyFile *file, const char *group, const HrLessonStep *step)
{
  g_autofree char *key = g_strconcat (step->key, ".figures", NULL),
                  *plan_key = g_strconcat (step->key, ".plan", NULL);
  gsize count = 0;
  g_autofree double *figures = g_key_file_get_double_list (file, group, key, &count, NULL);

  if (count != 6 || !is_figure (figures[0]) || !is_figure (figures[1]))
    return;
  self->plan = g_key_file_get_string (file, group, plan_key, NULL);
  self->arena_bytes = figures[0];
  self->time_ratio = figures[1];
  self->options = (HrProgramOptions){ .no_views = figures[2] != 0,
                                      .no_in_place = figures[3] != 0,
                                      .no_reordering = figures[4] != 0,
                                      .precision = figures[5] == 1   ? HR_F16
                                                   : figures[5] == 2 ? HR_BF16
                                                                     : HR_DTYPE_UNKNOWN };
}

static void
read_record (HrLessonRecord *self, GKeyFile *file, const char *group, const HrLessonStep *step)
{
  gsize count = 0;
  g_autofree int *numbers = g_key_file_get_integer_list (file, group, step->key, &count, NULL);

  for (guint i = 0; numbers == NULL && i < step->former_keys->len; i++)
    numbers = g_key_file_get_integer_list (file, group, step->former_keys->pdata[i], &count, NULL);
  if (count != 2)
    return;
  self->state = CLAMP (numbers[0], HR_LESSON_STEP_OPEN, HR_LESSON_STEP_SOLVED);
  self->n_hints = CLAMP (numbers[1], 0, (int) step->hints->len);
  if (step->question != NULL)
    read_answers (self, file, group, step);
  if (step->goal != NULL)
    read_plan (self, file, group, step);
}

HrLessonProgress *
hr_lesson_progress_read (GKeyFile *file, const HrLesson *lesson)
{
  g_autofree char *group = dup_group (lesson);
  g_autofree char *model = g_key_file_get_string (file, group, "model", NULL);
  int current = g_key_file_get_integer (file, group, "current", NULL);
  HrLessonProgress *self =
      g_malloc0 (sizeof (HrLessonProgress) + lesson->steps->len * sizeof (HrLessonRecord));

  self->n_steps = lesson->steps->len;
  self->current = CLAMP (current, 0, (int) self->n_steps - 1);
  if (model != NULL && lesson->takes_own_model)
    self->own_model = g_filename_from_uri (model, NULL, NULL);
  for (guint i = 0; i < self->n_steps; i++)
    read_record (&self->steps[i], file, group, hr_lesson_get_step (lesson, i));
  return self;
}

HrLessonProgress *
hr_lesson_progress_load (const HrLesson *lesson)
{
  g_autoptr (GKeyFile) records = read_records ();

  return hr_lesson_progress_read (records, lesson);
}

static void
write_record (const HrLessonRecord *self, GKeyFile *file, const char *group, const char *key)
{
  const HrProgramOptions *options = &self->options;
  g_autofree char *answers = g_strconcat (key, ".answers", NULL),
                  *figures = g_strconcat (key, ".figures", NULL),
                  *plan = g_strconcat (key, ".plan", NULL);

  g_key_file_set_integer_list (file, group, key, (int[]){ (int) self->state, (int) self->n_hints },
                               2);
  g_key_file_remove_key (file, group, answers, NULL);
  g_key_file_remove_key (file, group, figures, NULL);
  g_key_file_remove_key (file, group, plan, NULL);
  if (self->n_answers > 0)
    g_key_file_set_double_list (file, group, answers, (double *) self->answers, self->n_answers);
  if (self->plan == NULL)
    return;
  g_key_file_set_double_list (
      file, group, figures,
      (double[]){ self->arena_bytes, self->time_ratio, options->no_views || options->naive,
                  options->no_in_place || options->naive, options->no_reordering || options->naive,
                  (options->precision == HR_F16) + 2 * (options->precision == HR_BF16) },
      6);
  g_key_file_set_string (file, group, plan, self->plan);
}

gboolean
hr_lesson_progress_save (const HrLessonProgress *self, const HrLesson *lesson, GError **error)
{
  g_autoptr (GKeyFile) records = read_records ();
  g_autofree char *group = dup_group (lesson), *path = dup_path (), *text = NULL;
  g_autofree char *folder = g_path_get_dirname (path);
  /* As a URI, since a path need not be UTF-8. */
  g_autofree char *model =
      self->own_model != NULL ? g_filename_to_uri (self->own_model, NULL, NULL) : NULL;
  gsize size;

  g_key_file_set_string (records, LEARNER_GROUP, "lesson", lesson->name);
  g_key_file_set_integer (records, group, "current", (int) self->current);
  g_key_file_remove_key (records, group, "model", NULL);
  if (model != NULL)
    g_key_file_set_string (records, group, "model", model);
  for (guint i = 0; i < self->n_steps; i++)
    write_record (&self->steps[i], records, group, hr_lesson_get_step (lesson, i)->key);
  text = g_key_file_to_data (records, &size, NULL);
  /* If this fails, so does the write, which says why. */
  g_mkdir_with_parents (folder, 0700);
  return hr_file_write (path, text, size, error);
}

void
hr_lesson_progress_free (HrLessonProgress *self)
{
  for (guint i = 0; i < self->n_steps; i++)
    hr_lesson_record_clear (&self->steps[i]);
  g_free (self->own_model);
  g_free (self);
}

guint
hr_lesson_progress_count (const HrLessonProgress *self)
{
  guint count = 0;

  for (guint i = 0; i < self->n_steps; i++)
    count += self->steps[i].state != HR_LESSON_STEP_OPEN;
  return count;
}

void
hr_lesson_record_clear (HrLessonRecord *self)
{
  g_free (self->plan);
  *self = (HrLessonRecord){ 0 };
}

void
hr_lesson_record_add_answer (HrLessonRecord *self, double given, gboolean is_right)
{
  for (guint i = 0; i < self->n_answers && !is_right; i++)
    if (self->answers[i] == given)
      return;
  if (self->n_answers < HR_MAX_WRONG_ANSWERS + (guint) is_right)
    self->answers[self->n_answers++] = given;
}

guint
hr_lesson_record_count_wrong (const HrLessonRecord *self)
{
  return self->n_answers - (self->n_answers > 0 && self->state == HR_LESSON_STEP_SOLVED);
}
