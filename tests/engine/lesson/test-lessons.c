/* The bundled lessons. */
#include "engine/lesson/hr-lesson-check.h"
#include "engine/lesson/hr-shelf.h"
#include "engine/program/hr-calibration.h"
#include "engine/step/hr-serve.h"
#include "tests/support/hr-test-graph.h"

#define MIB (1024.0 * 1024)

/* The numbers that each lesson's explanations state, in MiB. */
static const struct
{
  const char *name;
  double answers[4];
} lessons[] = {
  { "1-lifetimes", { 12, 12, 8 } },
  { "2-views-and-order", { 24, 10 } },
  { "3-attention", { 128, 2064, 136 } },
  { "4-first-region", { 34 } },
  { "5-axes", { 132 } },
  { "6-search", { 280, 32 } },
  { "7-training", { 120, 9.6, 40 } },
  { "8-sharding", { 34, 0.7, 136 } },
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
check_question (const HrQuestion *question, HrModel *model, const double **stated)
{
  double answer;

  g_assert_true (hr_question_work_out (question, model, &answer, NULL, NULL));
  for (guint i = 0; i < question->choices->len; i++)
    g_assert_cmpint (hr_question_accepts (question, answer, i), ==, i == question->right_choice);
  if (question->choices->len > 0)
    return;
  g_assert_cmpfloat_with_epsilon (answer / MIB, **stated, 0.03 * **stated);
  g_assert_true (hr_question_accepts (question, answer, **stated * MIB));
  g_assert_false (hr_question_accepts (question, answer, **stated * MIB * 1.3));
  g_assert_false (hr_question_accepts (question, answer, **stated * MIB * 0.7));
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
        check_question (step->question, model, &stated);
      if (step->goal != NULL)
        g_assert_true (!unsolved->reached && unsolved->objection == NULL);
      if (step->question != NULL || step->goal != NULL)
        g_assert_true (step->hints->len > 0 && step->explanation != NULL);
      n_questions += step->question != NULL;
      n_goals += step->goal != NULL;
    }
  g_assert_cmpfloat (*stated, ==, 0);
  g_assert_true (n_questions > 0 && n_goals > 0);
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
                    "*count floats*");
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
  return g_test_run ();
}
