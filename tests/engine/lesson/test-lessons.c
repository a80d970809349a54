/* The bundled lessons. */
#include "engine/lesson/hr-learner.h"
#include "engine/lesson/hr-lesson-check.h"
#include "engine/lesson/hr-lesson-replies.h"
#include "engine/lesson/hr-shelf.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/program/hr-calibration.h"
#include "engine/step/hr-serve.h"
#include "tests/support/hr-test-graph.h"

#define MIB (1024.0 * 1024)

/* Each lesson's numbers, worked out by hand. Sizes are in MiB. */
static const struct
{
  const char *name;
  double answers[4];
} lessons[] = {
  { "1-lifetimes", { 12, 6, 8 } },
  { "2-views-and-order", { 24, 10 } },
  { "3-attention", { 128, 2064, 136 } },
  { "4-first-region", { 34 } },
  { "5-axes", { 132 } },
  { "6-search", { 280, 32 } },
  { "7-training", { 120, 9.6, 40 } },
  { "8-sharding", { 34, 0.7, 136 } },
  { "9-cache", { 2048, 3072 } },
  { "10-precision", { 304, 96, 80 } },
  { "11-fine-tuning", { 16, 4, 9 } },
  { "12-tiles", { 2 } },
  { "13-streaming" },
  { "14-real-run", { 809 } },
  { "15-your-model" },
};

static HrLesson *
read_lesson (const char *name, HrModel **model)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *path = hr_shelf_find_lesson (name);
  HrLesson *lesson;

  g_assert_nonnull (path);
  lesson = hr_lesson_read (path, &error);
  g_assert_no_error (error);
  *model = hr_lesson_read_model (lesson, &error);
  g_assert_no_error (error);
  return lesson;
}

/* @stated moves on past a number. */
static void
check_question (const HrLessonStep *step, HrModel *model, const double **stated)
{
  const HrQuestion *question = step->question;
  g_autoptr (HrAnswerKey) key = hr_answer_key_new (step, model, NULL, NULL);
  double answer = key->answer, unit;

  for (guint i = 0; i < question->replies->len; i++)
    g_assert_cmpstr (
        hr_answer_key_reply (key, question, g_array_index (question->replies, HrReply, i).answer),
        ==, g_array_index (question->replies, HrReply, i).text);
  for (guint i = 0; i < question->choices->len; i++)
    g_assert_cmpint (hr_question_accepts (question, answer, i), ==, i == question->right_choice);
  if (question->choices->len > 0)
    return;
  unit = hr_quantity_get_unit (&question->quantity) == HR_UNIT_BYTES ? MIB : 1;
  g_assert_cmpfloat_with_epsilon (answer / unit, **stated, 0.03 * **stated);
  g_assert_true (hr_question_accepts (question, answer, **stated * unit));
  g_assert_false (hr_question_accepts (question, answer, **stated * unit * 1.3));
  g_assert_false (hr_question_accepts (question, answer, **stated * unit * 0.7));
  ++*stated;
}

static HrVerdict *
judge (const HrLessonStep *step, const HrLessonSetup *setup, HrModel *model)
{
  g_autoptr (HrPlan) plan = hr_lesson_setup_resolve (setup, model, NULL, NULL);

  return hr_lesson_step_judge (step, &(HrAttempt){ model, plan, setup->options });
}

static void
test_lesson (gconstpointer data)
{
  guint index = GPOINTER_TO_UINT (data), n_goals = 0, n_questions = 0;
  const double *stated = lessons[index].answers;
  g_autoptr (GError) error = NULL;
  g_autoptr (HrModel) model = NULL;
  g_autoptr (HrLesson) lesson = read_lesson (lessons[index].name, &model);
  g_autoptr (GPtrArray) answers = hr_lesson_solve (lesson, model, NULL, &error);

  g_assert_no_error (error);
  for (guint i = 0; i < lesson->steps->len; i++)
    {
      const HrLessonStep *step = hr_lesson_get_step (lesson, i);
      g_autoptr (HrVerdict) unsolved = step->goal != NULL ? judge (step, step->start, model) : NULL;

      if (step->question != NULL)
        check_question (step, model, &stated);
      if (step->goal != NULL)
        g_assert_true (!unsolved->reached && unsolved->objection == NULL);
      if (step->question != NULL || step->goal != NULL)
        g_assert_true (step->hints->len > 0 && step->explanation != NULL);
      n_questions += step->question != NULL;
      n_goals += step->goal != NULL;
    }
  g_assert_cmpfloat (*stated, ==, 0);
  g_assert_true (n_questions + n_goals >= 3 && n_goals > 0);
}

static void
assert_objection (const HrLessonStep *step, const HrAttempt *attempt, const char *pattern)
{
  g_autoptr (HrVerdict) verdict = hr_lesson_step_judge (step, attempt);

  g_assert_false (verdict->reached);
  g_assert_true (g_pattern_match_simple (pattern, verdict->objection));
}

static void
test_a_smaller_model_is_no_solution (void)
{
  g_autoptr (HrModel) model = NULL;
  g_autoptr (HrLesson) lesson = read_lesson ("4-first-region", &model);
  const HrLessonStep *step = hr_lesson_get_step (lesson, 3);
  g_autoptr (HrPlan) fewer = hr_plan_new (), wrong = hr_plan_new (), early = hr_plan_new ();
  g_autoptr (HrVerdict) unconfirmed =
      judge (hr_lesson_get_step (lesson, 5), hr_lesson_get_step (lesson, 5)->goal->solution, model);

  hr_plan_set_dim (fewer, "tokens", 64);
  assert_objection (step, &(HrAttempt){ model, fewer }, "*tokens = 16384*");
  g_ptr_array_add (early->outputs, g_strdup ("block.wide"));
  assert_objection (step, &(HrAttempt){ model, early }, "*same outputs*");
  assert_objection (step,
                    &(HrAttempt){ model, step->goal->solution->plan, { .precision = HR_F16 } },
                    "*precision*");
  hr_plan_add_region (wrong, &(HrRegion){ "block.wide", "nothing", 0, 64 });
  assert_objection (step, &(HrAttempt){ model, wrong }, "*nothing*");
  g_assert_false (unconfirmed->reached);
}

static void
test_goals_are_the_same_on_any_laptop (void)
{
  g_autoptr (HrModel) model = NULL;
  g_autoptr (HrLesson) lesson = read_lesson ("4-first-region", &model);
  const HrLessonStep *step = hr_lesson_get_step (lesson, 4);
  g_autoptr (HrPlan) plan = hr_plan_dup (step->goal->solution->plan);
  g_autoptr (HrVerdict) here = judge (step, step->goal->solution, model), there = NULL;
  HrCalibration slow;
  HrTarget target;

  g_assert_true (hr_target_init (&target, NULL, 0, NULL));
  hr_calibration_init (&slow, &target);
  slow.launch_seconds = 0.01;
  g_assert_true (hr_calibration_save (&slow, &target, NULL));
  plan->threads = 48;
  there = hr_lesson_step_judge (step, &(HrAttempt){ model, plan });
  g_assert_true (there->reached);
  g_assert_cmpmem (here->values->data, here->values->len * sizeof (double), there->values->data,
                   there->values->len * sizeof (double));
}

static void
test_a_slip_gets_its_own_reply (void)
{
  static const struct
  {
    double mib;
    const char *reply;
  } slips[] = { { 5, "*leaves out the model’s input*" },
                { 8, "*takes in the weights*" },
                { 1.5, "*counts the numbers*" },
                { 24, "*count of bytes for a count of numbers*" },
                { 6.29, "*in MB*" },
                { 6144, "*not the unit*" },
                { 10, "One of those is free*" },
                { 7, "It is less*" },
                { 3, "It is more*" } };
  g_autoptr (HrModel) model = NULL;
  g_autoptr (HrLesson) lesson = read_lesson ("1-lifetimes", &model);
  const HrLessonStep *step = hr_lesson_get_step (lesson, 2);
  g_autoptr (HrAnswerKey) key = hr_answer_key_new (step, model, NULL, NULL);

  g_assert_null (hr_answer_key_reply (key, step->question, 6 * MIB));
  for (guint i = 0; i < G_N_ELEMENTS (slips); i++)
    g_assert_true (g_pattern_match_simple (
        slips[i].reply, hr_answer_key_reply (key, step->question, slips[i].mib * MIB)));
}

/* Of the first release, with every step solved. */
static void
test_earlier_progress_is_whole (void)
{
  g_autoptr (GKeyFile) file = g_key_file_new ();

  g_assert_true (g_key_file_load_from_file (
      file, g_test_get_filename (G_TEST_DIST, "engine", "lesson", "progress-1.ini", NULL), 0,
      NULL));
  for (guint i = 0; i < 8; i++)
    {
      g_autofree char *path = hr_shelf_find_lesson (lessons[i].name);
      g_autoptr (HrLesson) lesson = hr_lesson_read (path, NULL);
      g_autoptr (HrLessonProgress) progress = hr_lesson_progress_read (file, lesson);

      g_assert_cmpuint (hr_lesson_progress_count (progress), ==, lesson->steps->len);
      g_assert_cmpuint (progress->current, ==, 2);
    }
}

static void
test_a_hand_in_is_checked_again (void)
{
  g_autoptr (HrModel) model = NULL;
  g_autoptr (HrLesson) lesson = read_lesson ("4-first-region", &model);
  g_autoptr (HrLessonProgress) work = hr_lesson_progress_load (lesson);
  g_autoptr (GPtrArray) course = g_ptr_array_new (), room = g_ptr_array_new ();
  g_autofree char *path = hr_test_temp_path ("=One, Two.hand-in.json"), *csv = NULL;
  g_autoptr (HrLearner) learner = NULL;
  g_autoptr (GError) error = NULL;

  for (guint i = 0; i < 5; i++)
    work->steps[i].state = HR_LESSON_STEP_SOLVED;
  hr_lesson_record_add_answer (&work->steps[1], 80 * MIB, FALSE);
  hr_lesson_record_add_answer (&work->steps[1], 34 * MIB, TRUE);
  hr_lesson_record_add_answer (&work->steps[2], 0, TRUE);
  /* This plan reaches the first of the two goals only, and the figures are made up. */
  for (guint i = 3; i < 5; i++)
    work->steps[i] = (HrLessonRecord){ HR_LESSON_STEP_SOLVED, .arena_bytes = 1, .time_ratio = 1,
                                       .plan = hr_plan_to_text (
                                           hr_lesson_get_step (lesson, 3)->goal->solution->plan,
                                           NULL, NULL, NULL) };
  g_assert_true (hr_lesson_progress_save (work, lesson, NULL) && hr_hand_in_save (path, NULL));
  g_ptr_array_add (course, lesson);
  g_ptr_array_add (room, learner = hr_learner_read_hand_in (course, path, NULL, &error));
  g_assert_no_error (error);
  csv = hr_learners_to_csv (room, course);
  g_assert_true (g_pattern_match_simple (
      "learner,*,check\n\"'=One, Two\",4-first-region,1,*,solved,0,,,,\n"
      "*,2,*,solved,0,80*MiB,,,holds\n*,3,*,open,0,Almost "
      "all*,fails\n*,4,*,solved,0,,26214400,1.0?,holds\n*,5,*,open,0,,26214400,1.0?,fails\n*",
      csv));
  g_assert_null (hr_learner_read_hand_in (course, lesson->path, NULL, &error));
  g_assert_nonnull (strstr (error->message, "not made with Hand In"));
}

int
main (int argc, char **argv)
{
  hr_serve_if_child (argc, argv);
  hr_test_use_empty_home ();
  g_test_init (&argc, &argv, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (lessons); i++)
    {
      g_autofree char *path = g_strconcat ("/lessons/solved/", lessons[i].name, NULL);

      g_test_add_data_func (path, GUINT_TO_POINTER (i), test_lesson);
    }
  g_test_add_func ("/lessons/a-smaller-model-is-no-solution", test_a_smaller_model_is_no_solution);
  g_test_add_func ("/lessons/goals-are-the-same-on-any-laptop",
                   test_goals_are_the_same_on_any_laptop);
  g_test_add_func ("/lessons/a-slip-gets-its-own-reply", test_a_slip_gets_its_own_reply);
  g_test_add_func ("/lessons/earlier-progress-is-whole", test_earlier_progress_is_whole);
  g_test_add_func ("/lessons/a-hand-in-is-checked-again", test_a_hand_in_is_checked_again);
  return g_test_run ();
}
