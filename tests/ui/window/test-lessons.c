#include "engine/lesson/hr-learner.h"
#include "engine/lesson/hr-shelf.h"
#include "tests/ui/window/hr-window-tests.h"
#include "ui/widgets/hr-magnifier.h"
#include "ui/widgets/hr-theme.h"

static gboolean
is_blank_picture (GtkWidget *widget, gconstpointer unused)
{
  return GTK_IS_PICTURE (widget) && gtk_picture_get_paintable (GTK_PICTURE (widget)) == NULL;
}

static void
test_from_the_gallery_through_a_lesson (void)
{
  g_autofree char *handout = hr_test_temp_path ("handout.pdf"),
                  *fourth = hr_shelf_find_lesson ("4");
  g_autofree char *hand_in = hr_test_temp_path ("First.hand-in.json");
  g_autoptr (GPtrArray) lessons = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_lesson_unref);
  g_autoptr (HrLearner) learner = NULL;

  hr_driver_open (NULL);
  hr_driver_settle ();
  g_assert_nonnull (hr_driver_find_type (GTK_TYPE_PICTURE));
  g_assert_null (hr_driver_visit (is_blank_picture, NULL));
  hr_driver_click ("A First Region");
  hr_driver_see ("Step 1 of 6");
  hr_driver_click ("Next");

  /* A number: wrong, nonsense, and then right, which shows the plan that it was about. */
  hr_driver_enter ("80");
  hr_driver_see ("That is the figure as things are now*");
  hr_driver_enter ("26");
  hr_driver_see ("That leaves out the model’s input*");
  hr_driver_enter ("many");
  hr_driver_see ("Type a size*");
  g_assert_cmpuint (hr_shown_peak (), ==, 80 << 20);
  hr_driver_click ("Hint");
  hr_driver_see ("4,096 tokens are a quarter*");
  hr_driver_click ("Your prediction");
  hr_driver_enter ("32");
  hr_see_size ("Right: %s", 34 << 20);
  g_assert_cmpuint (hr_shown_peak (), ==, 34 << 20);

  /* A choice. */
  hr_driver_press ("Return");
  hr_driver_click ("About half of it");
  hr_driver_click ("Check");
  hr_driver_see ("Look at the card of Gelu*");
  hr_driver_click ("Nothing");
  hr_driver_click ("Check");
  hr_driver_see ("Right: Nothing");

  /* A goal, reached by hand, and in presentation mode, where the pointer must still hit. */
  hr_driver_press ("alt+Next F11");
  g_assert_cmpfloat (hr_widget_get_magnification (hr_get_chart ()), >, 1.25);
  g_assert_true (hr_theme_get_palette () == hr_palette_get_strong (FALSE));
  hr_see_size ("Working memory: %s", 80 << 20);
  hr_see_size ("at most %s", 32 << 20);
  g_assert_null (hr_driver_find ("Goal reached"));
  hr_drag_over_steps (0, 3);
  hr_driver_click ("tokens (16384)");
  hr_driver_see ("Goal reached");
  hr_driver_press ("F11");
  g_assert_cmpfloat (hr_widget_get_magnification (hr_get_chart ()), ==, 1);

  /* The next one is given away. */
  hr_driver_click ("Next");
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, 0);
  hr_driver_click ("Hint");
  hr_driver_click ("Hint");
  hr_driver_click ("Show Me");
  hr_driver_see ("Goal reached");
  hr_driver_click ("Lesson Options");
  hr_driver_click ("Export a Handout…");
  hr_driver_choose_file (handout);
  hr_driver_see ("Exported “handout.pdf”");
  g_assert_true (g_file_test (handout, G_FILE_TEST_IS_REGULAR));

  hr_driver_click ("Lesson Options");
  hr_driver_click ("Hand In…");
  hr_driver_choose_file (hand_in);
  hr_driver_see ("Saved. Give that file*");
  g_ptr_array_add (lessons, hr_lesson_read (fourth, NULL));
  learner = hr_learner_read_hand_in (lessons, hand_in, NULL, NULL);
  g_assert_cmpstr (learner->name, ==, "First");
  g_assert_cmpuint (hr_lesson_record_count_wrong (hr_learner_get_record (learner, 0, 1)), ==, 2);
  g_assert_cmpint (hr_learner_get_check (learner, 0, 3), ==, HR_CHECK_HOLDS);
  g_assert_null (hr_learner_get_record (learner, 0, 4)->plan);

  /* Leaving asks nothing, and progress is kept. */
  hr_driver_press ("ctrl+shift+o");
  hr_driver_see ("5/6");
  hr_driver_click ("Five Ops");
  hr_driver_see ("five-ops.onnx");
  g_assert_null (hr_driver_find ("Lesson Options"));
  hr_driver_close ();
}

static void
test_a_file_resumes_and_can_be_left (void)
{
  g_autofree char *path = hr_shelf_find_lesson ("1");

  hr_driver_open (hr_open_request_new (path));
  hr_driver_press ("alt+Next alt+Next");
  g_assert_null (hr_driver_find ("Memory over Time"));
  hr_driver_press ("ctrl+j");
  hr_driver_enter ("6");
  hr_driver_see ("Memory over Time");
  hr_driver_see ("Alive at step 2*");
  hr_driver_press ("alt+Next alt+Next");
  hr_driver_close ();

  hr_driver_open (hr_open_request_new (path));
  hr_driver_see ("Step 5 of 5");
  hr_driver_click ("Finish");
  hr_driver_see ("2/5");
  hr_driver_click ("Back to the Open Model");
  hr_driver_press ("ctrl+d");
  hr_driver_enter ("2,260");
  hr_driver_press ("ctrl+j");
  hr_driver_see ("Goal reached");
  hr_driver_click ("Lesson Options");
  hr_driver_click ("Leave the Lesson");
  g_assert_null (hr_driver_find ("Goal reached"));
  g_assert_cmpuint (hr_shown_plan ()->threads, ==, 0);
  hr_driver_close ();
}

static void
test_a_file_is_chosen_or_dropped (void)
{
  g_autofree char *third = hr_shelf_find_lesson ("3"), *fifth = hr_shelf_find_lesson ("5");

  hr_driver_open (NULL);
  hr_driver_press ("ctrl+o");
  hr_driver_choose_file (third);
  hr_driver_see ("Why Attention Grows*");
  hr_driver_see ("Step 1 of *");
  hr_driver_drop_file (fifth);
  hr_driver_see ("Why Some Axes*");
  hr_driver_see ("Step 1 of *");
  hr_driver_close ();
}

static void
test_a_mistake_in_an_own_lesson_is_shown (void)
{
  g_autofree char *folder = hr_shelf_dup_own_folder ();
  g_autofree char *path = g_build_filename (folder, "mine.lesson.json", NULL);

  g_assert_cmpint (g_mkdir_with_parents (folder, 0700), ==, 0);
  g_assert_true (
      g_file_set_contents (path, "{\"format\": \"headroom-lesson\", \"version\": 7}", -1, NULL));
  hr_driver_open (NULL);
  hr_driver_click ("mine.lesson.json");
  hr_driver_see ("*format version 7*");
  g_assert_cmpint (remove (path), ==, 0);
  hr_driver_close ();
}

static void
test_an_own_model_is_fitted_and_exported (void)
{
  g_autofree char *path = hr_shelf_find_lesson ("15-your-model"),
                  *own = hr_example_dup_path ("attention");
  g_autofree char *out = hr_test_temp_path ("own.onnx");
  HrPlan *plan;

  hr_driver_open (hr_open_request_new (path));
  hr_driver_click ("Use My Own Model…");
  hr_driver_choose_file (own);
  hr_driver_see ("attention.onnx");
  hr_driver_see ("Step 1 of 4");
  hr_driver_close ();

  hr_driver_open (hr_open_request_new (path));
  hr_driver_see ("attention.onnx");
  hr_driver_press ("alt+Next");
  plan = hr_plan_dup_for (hr_shown_plan (), HR_RUNTIME_ONNXRUNTIME);
  plan->device = g_strdup ("card:rtx-4060");
  hr_plan_set_dim (plan, "tokens", 32768);
  hr_document_edit (hr_driver_get_document (), plan, NULL);
  hr_driver_see ("Goal reached");
  hr_driver_press ("alt+Next");
  hr_driver_see ("Fits the card: not yet");
  hr_driver_click ("Find Plan");
  hr_driver_see ("Goal reached");
  hr_driver_press ("alt+Next");
  hr_driver_see ("Exported: not yet");
  hr_driver_click ("Export");
  hr_driver_click ("Chunked ONNX Model…");
  hr_driver_choose_file (out);
  hr_driver_click ("Close");
  hr_driver_see ("Goal reached");
  hr_driver_close ();
}

void
hr_add_lesson_tests (void)
{
  g_test_add_func ("/lessons/an-own-model-is-fitted-and-exported",
                   test_an_own_model_is_fitted_and_exported);
  g_test_add_func ("/lessons/from-the-gallery-through-a-lesson",
                   test_from_the_gallery_through_a_lesson);
  g_test_add_func ("/lessons/a-file-resumes-and-can-be-left", test_a_file_resumes_and_can_be_left);
  g_test_add_func ("/lessons/a-file-is-chosen-or-dropped", test_a_file_is_chosen_or_dropped);
  g_test_add_func ("/lessons/a-mistake-in-an-own-lesson-is-shown",
                   test_a_mistake_in_an_own_lesson_is_shown);
}
