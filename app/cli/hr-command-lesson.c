#include "app/cli/hr-cli.h"

#include "engine/lesson/hr-lesson-check.h"
#include "engine/lesson/hr-shelf.h"
#include "ui/picture/hr-handout.h"

static void
list_lessons (const HrCli *cli)
{
  g_autoptr (GPtrArray) paths = hr_shelf_list_lessons ();
  g_autoptr (json_t) list = json_array ();
  HrTable *table = cli->json ? NULL : hr_table_new ("rll");

  for (guint i = 0; i < paths->len; i++)
    {
      g_autoptr (GError) error = NULL;
      g_autoptr (HrLesson) lesson = hr_lesson_read (paths->pdata[i], &error);

      if (lesson == NULL)
        hr_print_error (error->message);
      else if (table != NULL)
        hr_table_add (table, hr_text ("%u", i + 1), hr_text ("%s", lesson->name),
                      hr_text ("%s", lesson->title));
      else
        json_array_append_new (
            list, json_pack ("{s:o, s:o, s:o, s:i}", "name", hr_json_text (lesson->name), "path",
                             hr_json_text (lesson->path), "title", hr_json_text (lesson->title),
                             "minutes", (int) lesson->minutes));
    }
  if (table == NULL)
    {
      hr_print_json (json_pack ("{s:O}", "lessons", list));
      return;
    }
  hr_table_print (table, FALSE);
  hr_print_gap ();
  hr_print_line (_ ("Lessons in “%s” are listed too."), hr_text_take (hr_shelf_dup_own_folder ()));
}

static void
print_answers (const HrCli *cli, const HrLesson *lesson, const GPtrArray *answers)
{
  if (cli->json)
    {
      hr_print_json (json_pack ("{s:o, s:o}", "title", hr_json_text (lesson->title), "answers",
                                hr_json_texts (answers)));
      return;
    }
  hr_print_heading ("%s", lesson->title);
  for (guint i = 0; i < answers->len; i++)
    {
      hr_print_line ("%3u  %s", i + 1, hr_lesson_get_step (lesson, i)->title);
      if (*(char *) answers->pdata[i] != '\0')
        hr_print_line ("       %s", (char *) answers->pdata[i]);
    }
  hr_print_gap ();
  hr_print_line (_ ("Every step can be solved."));
}

static gboolean
use_lesson (const HrCli *cli, const char *name, const char *out, gboolean with_answers,
            GError **error)
{
  g_autofree char *path = hr_shelf_find_lesson (name);
  g_autoptr (HrLesson) lesson = hr_lesson_read (path != NULL ? path : name, error);
  g_autoptr (HrModel) model = lesson != NULL ? hr_lesson_read_model (lesson, error) : NULL;
  g_autoptr (GPtrArray) answers = NULL;

  if (model == NULL)
    return FALSE;
  if (out == NULL)
    {
      answers = hr_lesson_solve (lesson, model, hr_console_start_progress (), error);
      if (answers != NULL)
        print_answers (cli, lesson, answers);
      return answers != NULL;
    }
  if (!hr_handout_save (lesson, model, with_answers, out, hr_console_start_progress (), error))
    return FALSE;
  if (cli->json)
    hr_print_json (json_pack ("{s:[o]}", "files", hr_json_text (out)));
  else
    hr_print_line (_ ("Wrote %s."), out);
  return TRUE;
}

static HrExit
lesson (HrCli *cli, GError **error)
{
  g_auto (GStrv) names = NULL;
  g_autofree char *out = NULL;
  gboolean with_answers = FALSE;
  const GOptionEntry entries[] = {
    { "out", 'o', 0, G_OPTION_ARG_FILENAME, &out, N_ ("Write the lesson as a handout, in PDF"),
      N_ ("FILE") },
    { "answers", 0, 0, G_OPTION_ARG_NONE, &with_answers,
      N_ ("Put the answers, hints and explanations in the handout") },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &names, NULL, N_ ("[LESSON]") },
    G_OPTION_ENTRY_NULL,
  };

  if (!hr_cli_parse (cli, entries, error))
    return HR_EXIT_FAILED;
  if (names != NULL && names[1] != NULL)
    hr_option_fail (error, _ ("Unexpected argument “%s”"), names[1]);
  else if (names == NULL && (out != NULL || with_answers))
    hr_option_fail (error, _ ("Name a lesson: its number, its name or its file"));
  else if (out != NULL && hr_export_format_from_path (out) != HR_EXPORT_PDF)
    hr_option_fail (error, _ ("A handout’s name must end in .pdf"));
  else if (names == NULL)
    list_lessons (cli);
  else
    use_lesson (cli, names[0], out, with_answers, error);
  return *error == NULL ? HR_EXIT_DONE : HR_EXIT_FAILED;
}

const HrCommand hr_command_lesson = { "lesson",
                                      N_ ("List the lessons, check one, or write its handout"), 0,
                                      lesson };
