#include "engine/lesson/hr-lesson-progress.h"

#include "engine/base/hr-file.h"

static char *
dup_path (void)
{
  return g_build_filename (g_get_user_state_dir (), "headroom", "lessons.ini", NULL);
}

static GKeyFile *
read_records (void)
{
  g_autofree char *path = dup_path ();
  GKeyFile *records = g_key_file_new ();

  g_key_file_load_from_file (records, path, G_KEY_FILE_NONE, NULL);
  return records;
}

/* A group's name cannot hold every character of a file's. */
static char *
dup_group (const HrLesson *lesson)
{
  g_autofree char *name = g_uri_escape_string (lesson->name, " ", TRUE);

  return g_strconcat ("lesson ", name, NULL);
}

HrLessonProgress *
hr_lesson_progress_load (const HrLesson *lesson)
{
  g_autoptr (GKeyFile) records = read_records ();
  g_autofree char *group = dup_group (lesson);
  int current = g_key_file_get_integer (records, group, "current", NULL);
  HrLessonProgress *self =
      g_malloc0 (sizeof (HrLessonProgress) + lesson->steps->len * sizeof (HrLessonRecord));

  self->n_steps = lesson->steps->len;
  self->current = CLAMP (current, 0, (int) self->n_steps - 1);
  for (guint i = 0; i < self->n_steps; i++)
    {
      const HrLessonStep *step = hr_lesson_get_step (lesson, i);
      gsize count = 0;
      g_autofree int *numbers =
          g_key_file_get_integer_list (records, group, step->key, &count, NULL);

      if (count == 2)
        self->steps[i] =
            (HrLessonRecord){ CLAMP (numbers[0], HR_LESSON_STEP_OPEN, HR_LESSON_STEP_SOLVED),
                              CLAMP (numbers[1], 0, (int) step->hints->len) };
    }
  return self;
}

gboolean
hr_lesson_progress_save (const HrLessonProgress *self, const HrLesson *lesson, GError **error)
{
  g_autoptr (GKeyFile) records = read_records ();
  g_autofree char *group = dup_group (lesson), *path = dup_path (), *text = NULL;
  g_autofree char *folder = g_path_get_dirname (path);
  gsize size;

  g_key_file_set_integer (records, group, "current", (int) self->current);
  for (guint i = 0; i < self->n_steps; i++)
    g_key_file_set_integer_list (
        records, group, hr_lesson_get_step (lesson, i)->key,
        (int[]){ (int) self->steps[i].state, (int) self->steps[i].n_hints }, 2);
  text = g_key_file_to_data (records, &size, NULL);
  /* If this fails, so does the write, which says why. */
  g_mkdir_with_parents (folder, 0700);
  return hr_file_write (path, text, size, error);
}

guint
hr_lesson_progress_count (const HrLessonProgress *self)
{
  guint count = 0;

  for (guint i = 0; i < self->n_steps; i++)
    count += self->steps[i].state != HR_LESSON_STEP_OPEN;
  return count;
}
