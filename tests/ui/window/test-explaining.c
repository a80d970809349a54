/* What a newcomer sees. */
#include "tests/ui/window/hr-window-tests.h"
#include "ui/chunks/hr-chunk-view.h"
#include "ui/overview/hr-overview-view.h"

static HrDocument *
open_plainly (const char *text)
{
  g_autoptr (GBytes) bytes = hr_test_model_bytes (text);
  g_autofree char *path = hr_test_temp_file ("plain.onnx", bytes);

  return hr_main_window_get_document (hr_driver_open (hr_open_request_new (path)));
}

static void
test_first_view (void)
{
  HrDocument *document = open_plainly ("q: f32[4, n=1, 8]; k: f32[4, 8, n=1]; v: f32[4, n=1, 8]; a "
                                       "= MatMul(q, k); s = Softmax(a, axis=-1); y = MatMul(s, v)");
  GtkWidget *view = hr_driver_see ("Overview of the model");
  HrRect peak = hr_overview_view_locate (HR_OVERVIEW_VIEW (view),
                                         hr_document_get_overview (document)->peak_block);
  guint count;

  hr_driver_see ("The peak is *, at MatMul: 256 KiB of attention scores*");
  hr_driver_see ("* grows with n²; computing it along*");
  g_assert_null (hr_driver_find ("Training"));
  g_assert_null (hr_driver_find ("Mesh"));
  g_assert_null (hr_driver_find ("As Stored"));

  hr_driver_see ("n 128?");
  hr_driver_see ("Which sizes do you run? These are guesses: n 128.");
  hr_driver_click ("Keep");
  g_assert_null (hr_driver_find ("Which sizes*"));
  hr_driver_see ("n 128");

  hr_driver_click_at (view, peak.x + 5, peak.y + peak.height / 2);
  hr_selection_get_nodes (hr_document_get_selection (document), &count);
  g_assert_cmpuint (count, >, 0);
  hr_driver_press ("Return");
  g_assert_null (hr_driver_find ("Overview of the model"));

  hr_driver_click ("Step");
  hr_driver_see ("Run to the Peak");
  g_assert_null (hr_driver_find ("Over"));
  hr_driver_press ("F1");
  hr_driver_click ("Glossary");
  hr_driver_see ("halo");
  hr_driver_close ();
}

static void
test_chunks (void)
{
  g_autofree char *folder = g_dir_make_tmp ("chunks-XXXXXX", NULL),
                  *path = g_build_filename (folder, "chunks.svg", NULL), *svg = NULL;
  HrChunkView *view;
  gint64 chunk;

  hr_open_text ("chunks.onnx", HR_ATTENTION);
  hr_driver_press ("ctrl+3");
  hr_driver_see ("*This split is a suggestion*");
  hr_add_region ((HrRegion){ "a", "y", 1, 64 });
  hr_driver_see ("attention, in chunks along *, 64 at a time");
  hr_driver_click ("Try the Wrong Split: the Keys");
  hr_driver_see ("A softmax needs a whole row*");
  hr_driver_click ("Try the Wrong Split: the Keys");

  view = HR_CHUNK_VIEW (hr_driver_find_type (HR_TYPE_CHUNK_VIEW));
  hr_driver_click ("Play the Chunks");
  hr_wait_until (hr_chunk_view_get_strip (view, &chunk) != NULL && chunk == 4);
  hr_driver_press ("F7");
  hr_wait_until (hr_chunk_view_get_strip (view, &chunk) != NULL && chunk == 0);
  hr_driver_see ("chunk 1 of 8");

  hr_driver_click ("Export");
  hr_driver_click ("Picture of the Chunks…");
  hr_driver_choose_file (path);
  g_assert_true (g_file_get_contents (path, &svg, NULL, NULL));
  g_assert_nonnull (strstr (svg, "stroke-dasharray"));
  g_assert_true (remove (path) == 0 && remove (folder) == 0);
  hr_driver_close ();
}

/* As with the windows of a Swin transformer. */
static void
test_plus_steps_to_a_size_that_works (void)
{
  HrDocument *document =
      hr_open_text ("windows.onnx", "x: f32[n=224, 4]; a = Reshape(x, [-1, 224, 4]); y = Exp(a)");

  hr_driver_press ("ctrl+d Up");
  g_assert_null (hr_document_get_problem (document));
  hr_driver_see ("n 448");
  hr_driver_press ("Down");
  hr_driver_press ("Down");
  hr_driver_see ("n 224");
  g_assert_null (hr_document_get_problem (document));
  hr_driver_close ();
}

static void
test_fits_720_pixels (void)
{
  int least;

  hr_open_example ();
  hr_driver_press ("ctrl+p");
  hr_driver_run ("getwindowfocus windowsize 720 700");
  hr_wait_until (hr_driver_find ("* of weights") == NULL);
  gtk_widget_measure (GTK_WIDGET (gtk_widget_get_root (hr_get_chart ())),
                      GTK_ORIENTATION_HORIZONTAL, -1, &least, NULL, NULL, NULL);
  g_assert_cmpint (least, <=, 720);
  hr_driver_close ();
}

void
hr_add_explaining_tests (void)
{
  g_test_add_func ("/explaining/first-view", test_first_view);
  g_test_add_func ("/explaining/chunks", test_chunks);
  g_test_add_func ("/explaining/plus-steps-to-a-size-that-works",
                   test_plus_steps_to_a_size_that_works);
  g_test_add_func ("/explaining/fits-720-pixels", test_fits_720_pixels);
}
