#include "engine/base/hr-error.h"
#include "engine/lesson/hr-lesson-check.h"
#include "engine/lesson/hr-lesson-progress.h"
#include "engine/lesson/hr-shelf.h"
#include "tests/support/hr-test-graph.h"

#define MODEL                                                                                      \
  "x: f32[n=8, 8]; u: weight f32[8, 256]; v: weight f32[256, 8]; a = MatMul(x, u); h = Tanh(a);"   \
  "y = MatMul(h, v)"

/* The file of version 1, with every @old replaced, beside its model. */
static char *
write_lesson (const char *name, const char *old, const char *new)
{
  g_autoptr (GBytes) model = hr_test_model_bytes (MODEL), bytes = NULL;
  g_autofree char *contents = NULL;
  GString *text;

  g_assert_true (g_file_get_contents (
      g_test_get_filename (G_TEST_DIST, "engine", "lesson", "version-1.lesson.json", NULL),
      &contents, NULL, NULL));
  text = g_string_new (contents);
  if (old != NULL)
    g_assert_cmpuint (g_string_replace (text, old, new, 0), >, 0);
  bytes = g_string_free_to_bytes (text);
  g_free (hr_test_temp_file ("own model.onnx", model));
  return hr_test_temp_file (name, bytes);
}

static HrLesson *
read_lesson (const char *old, const char *new, GError **error)
{
  g_autofree char *path = write_lesson ("own.lesson.json", old, new);

  return hr_lesson_read (path, error);
}

static GPtrArray *
solve (const char *old, const char *new, GError **error)
{
  g_autoptr (HrLesson) lesson = read_lesson (old, new, error);
  g_autoptr (HrModel) model = lesson != NULL ? hr_lesson_read_model (lesson, error) : NULL;

  return model != NULL ? hr_lesson_solve (lesson, model, NULL, error) : NULL;
}

static void
test_version_1_still_reads (void)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (HrLesson) lesson = read_lesson (NULL, NULL, &error);
  g_autoptr (GPtrArray) answers = solve (NULL, NULL, &error);
  g_autofree char *markup = NULL;

  g_assert_no_error (error);
  g_assert_cmpstr (lesson->name, ==, "own");
  g_assert_cmpuint (lesson->minutes, ==, 5);
  g_assert_cmpstr (hr_lesson_get_step (lesson, 0)->sight.page, ==, "alive");
  g_assert_cmpuint (hr_lesson_get_step (lesson, 1)->hints->len, ==, 2);
  g_assert_true (hr_lesson_get_step (lesson, 2)->start->options.no_views);
  g_assert_false (hr_lesson_get_step (lesson, 3)->start->options.no_views);
  markup = hr_lesson_text_to_markup (hr_lesson_get_step (lesson, 0)->text);
  g_assert_cmpstr (markup, ==,
                   "One <b>bold</b> word.\n\nA &lt;b&gt;tag&lt;/b&gt; &amp; a lone ** mark.");
  g_assert_true (g_pattern_match_simple ("1?MiB", answers->pdata[1])); /* 2048 × 256 × 2 */
  g_assert_cmpstr (answers->pdata[2], ==, "That");
  g_assert_true (g_pattern_match_simple ("8?KiB", answers->pdata[5]));
}

static void
test_windows_text_and_other_names (void)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (HrLesson) crlf = read_lesson ("\n", "\r\n", &error);
  g_autofree char *path =
      write_lesson ("own.lesson (1).json", "{\n  \"format\"", "\xef\xbb\xbf{\n  \"format\"");
  g_autoptr (HrLesson) marked = hr_lesson_read (path, &error);

  g_assert_no_error (error);
  g_assert_cmpstr (crlf->title, ==, marked->title);
  g_assert_true (hr_lesson_sniff (path));
  g_assert_false (hr_lesson_sniff (marked->model_path));
}

static void
test_lower_bound_reaches_no_goal (void)
{
  g_autoptr (GBytes) bytes = hr_test_model_bytes (MODEL "; m = com.example.Mystery(y)");
  g_autofree char *path = hr_test_temp_file ("unknown.onnx", bytes);
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) answers = solve ("own model.onnx", "unknown.onnx", &error);

  g_assert_null (answers);
  g_assert_true (g_pattern_match_simple ("*does not reach the goal*lower bound*", error->message));
}

static void
test_mistakes_have_a_place (void)
{
  static const char *const cases[][3] = {
    { "\"version\": 1", "\"version\": 3, \"new\": 1",
      "*own.lesson.json*format version 3*up to version 2*" },
    { "headroom-lesson", "headroom-plan", "*not a lesson*" },
    { "\"minutes\": 5,", "\"minutes\": 5", "*line 8, column*" },
    { "\"hints\"", "\"hint\"", "*steps[1].hint is not a key*" },
    { "\"Second\"", "2", "*steps[1].hints[1] must be text*" },
    { "\"answer\": 2", "\"answer\": 3", "*steps[2].question.answer is too large*" },
    { "tensor_bytes", "tensor_size", "*steps[1].question.measure cannot be \"tensor_size\"" },
    { "\"of\": \"a\",", "", "*steps[1].question.of is missing" },
    { "\"n\": 2048", "\"n\": \"many\"", "*steps[1].question.with.dims.n must be a whole number*" },
    { "0.5 MiB", "half", "*steps[3].goal.require[0].at_most must be a size*" },
    { "\"size\": 256", "\"size\": 0",
      "*steps[3].goal.solution.regions[0].size must be at least 1*" },
    { "\"dims.n\"", "\"n\"", "*steps[3].goal.may_change cannot be \"n\"" },
    { "[\"tensor\"]", "[\"tensor\", \"data\"]", "*steps[5].start.parallel must have an entry*" },
    { "\"path\": \"own model.onnx\"", "\"example\": \"none\"", "*model.example must be one of*" },
    { "own model.onnx", "gone.onnx", "*gone.onnx*is not there*" },
    /* These show only with the model. */
    { "\"of\": \"a\"", "\"of\": \"b\"", "Step 2, “A Number”: The model has no “b”*" },
    { "\"select\": \"a\"", "\"select\": \"b\"", "Step 1*no “b” to select" },
    { "\"size\": 256", "\"size\": 512", "Step 4*does not reach the goal: Peak: 5*" },
    { "\"from\": \"y\"", "\"from\": \"a\"", "Step 3*is not refused" },
    { "0.5 MiB", "5 MiB", "Step 4*already reached*" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_null (solve (cases[i][0], cases[i][1], &error));
      if (!g_pattern_match_simple (cases[i][2], error->message))
        g_assert_cmpstr (error->message, ==, cases[i][2]);
    }
}

static void
test_typed_answers (void)
{
  g_autoptr (HrLesson) lesson = read_lesson (NULL, NULL, NULL);
  const HrQuestion *question = hr_lesson_get_step (lesson, 1)->question;
  const char *const right[] = { "1", " 1.2 ", "0,8", "1 MiB", "1024K" };
  const char *const wrong[] = { "1.3", "0.7", "1 KiB", "0" };
  const char *const nonsense[] = { "", "many", "-1", "nan", "1e400" };
  double value;

  for (guint i = 0; i < G_N_ELEMENTS (right); i++)
    g_assert_true (hr_question_parse (question, right[i], &value, NULL) &&
                   hr_question_accepts (question, 1 << 20, value));
  for (guint i = 0; i < G_N_ELEMENTS (wrong); i++)
    g_assert_true (hr_question_parse (question, wrong[i], &value, NULL) &&
                   !hr_question_accepts (question, 1 << 20, value));
  for (guint i = 0; i < G_N_ELEMENTS (nonsense); i++)
    g_assert_false (hr_question_parse (question, nonsense[i], &value, NULL));
}

static void
test_progress_follows_unchanged_steps (void)
{
  g_autoptr (HrLesson) lesson = read_lesson (NULL, NULL, NULL);
  g_autoptr (HrLesson) edited = read_lesson ("Which?", "Which one?", NULL);
  g_autoptr (HrLessonProgress) before = hr_lesson_progress_load (lesson), after = NULL, lost = NULL;
  g_autofree char *path =
      g_build_filename (g_get_user_state_dir (), "headroom", "lessons.ini", NULL);

  g_assert_cmpuint (hr_lesson_progress_count (before), ==, 0);
  before->current = 3;
  before->steps[1] = (HrLessonRecord){ HR_LESSON_STEP_SHOWN, 2 };
  before->steps[2].state = HR_LESSON_STEP_SOLVED;
  g_assert_true (hr_lesson_progress_save (before, lesson, NULL));
  after = hr_lesson_progress_load (edited);
  g_assert_cmpuint (after->current, ==, 3);
  g_assert_cmpuint (after->steps[1].n_hints, ==, 2);
  g_assert_cmpint (after->steps[1].state, ==, HR_LESSON_STEP_SHOWN);
  g_assert_cmpint (after->steps[2].state, ==, HR_LESSON_STEP_OPEN);

  g_assert_true (g_file_set_contents (path, "[lesson own]\ncurrent=99\n\xff\xfe", -1, NULL));
  lost = hr_lesson_progress_load (lesson);
  g_assert_cmpuint (hr_lesson_progress_count (lost), ==, 0);
  g_assert_cmpuint (lost->current, <, lost->n_steps);
}

static void
test_own_folder_follows_the_bundled_ones (void)
{
  g_autofree char *folder = hr_shelf_dup_own_folder (), *found = NULL, *named = NULL;
  g_autofree char *path = g_build_filename (folder, "0-mine.lesson.json", NULL);

  g_assert_null (hr_shelf_find_lesson ("16"));
  g_assert_cmpint (g_mkdir_with_parents (folder, 0700), ==, 0);
  g_assert_true (g_file_set_contents (path, "{}", -1, NULL));
  g_assert_cmpstr (found = hr_shelf_find_lesson ("16"), ==, path);
  g_assert_cmpstr (named = hr_shelf_find_lesson ("0-mine"), ==, path);
}

int
main (int argc, char **argv)
{
  hr_test_use_empty_home ();
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/lesson-file/version-1-still-reads", test_version_1_still_reads);
  g_test_add_func ("/lesson-file/windows-text-and-other-names", test_windows_text_and_other_names);
  g_test_add_func ("/lesson-file/mistakes-have-a-place", test_mistakes_have_a_place);
  g_test_add_func ("/lesson-file/typed-answers", test_typed_answers);
  g_test_add_func ("/lesson-file/progress-follows-unchanged-steps",
                   test_progress_follows_unchanged_steps);
  g_test_add_func ("/lesson-file/own-folder-follows-the-bundled-ones",
                   test_own_folder_follows_the_bundled_ones);
  g_test_add_func ("/lesson-file/lower-bound", test_lower_bound_reaches_no_goal);
  return g_test_run ();
}
