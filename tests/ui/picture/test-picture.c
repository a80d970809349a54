#include "engine/bind/hr-bind.h"
#include "engine/read/hr-read.h"
#include "tests/ui/graph/hr-test-diagram.h"
#include "ui/picture/hr-picture.h"

#include <cairo.h>
#include <glib/gstdio.h>

static HrPictureSource
get_source (const HrDiagram *diagram)
{
  const HrSnapshot *snapshot = diagram->figures->snapshot;

  return (HrPictureSource){ snapshot->baseline, snapshot->planned, snapshot->plan };
}

static HrDiagram *
new_planned (void)
{
  g_autofree char *text = hr_test_layers_text (4, TRUE);
  g_autoptr (HrGraph) graph = hr_test_graph_with_modules (text);
  g_autoptr (HrPlan) plan = hr_test_sizes (text);

  hr_plan_add_region (plan, &(HrRegion){ "layer0__attn__s", "layer0__attn__o", 0, 64 });
  return hr_test_diagram (graph, plan);
}

static void
assert_well_formed (GBytes *svg)
{
  g_autoptr (GMarkupParseContext) parser =
      g_markup_parse_context_new (&(GMarkupParser){ 0 }, 0, NULL, NULL);

  g_assert_true (g_markup_parse_context_parse (parser, g_bytes_get_data (svg, NULL),
                                               g_bytes_get_size (svg), NULL));
  g_assert_true (g_markup_parse_context_end_parse (parser, NULL));
}

static void
test_every_kind_in_every_format (void)
{
  static const char *const starts[] = {
    [HR_PICTURE_SVG] = "<?xm", [HR_PICTURE_PDF] = "%PDF", [HR_PICTURE_PNG] = "\x89PNG"
  };
  g_autoptr (HrDiagram) diagram = new_planned ();
  HrPictureSource source = get_source (diagram);

  for (HrPictureKind kind = HR_PICTURE_OVERVIEW; kind <= HR_PICTURE_REPORT; kind++)
    for (HrPictureFormat format = HR_PICTURE_SVG; format <= HR_PICTURE_PNG; format++)
      {
        g_autoptr (GBytes) bytes = hr_picture_render (&source, kind, format, NULL);

        g_assert_cmpuint (g_bytes_get_size (bytes), >, 5000);
        g_assert_cmpmem (g_bytes_get_data (bytes, NULL), 4, starts[format], 4);
        if (format == HR_PICTURE_SVG)
          assert_well_formed (bytes);
      }
}

static cairo_surface_t *
save_and_load (const HrPictureSource *source)
{
  g_autofree char *path = hr_test_temp_path ("graph.PNG");

  g_assert_true (hr_picture_save (source, HR_PICTURE_GRAPH, path, NULL));
  return cairo_image_surface_create_from_png (path);
}

static void
test_follows_the_view_and_the_theme (void)
{
  g_autoptr (HrDiagram) diagram = new_planned ();
  HrPictureSource source = get_source (diagram);
  cairo_surface_t *plain = save_and_load (&source), *opened;

  source.scene = diagram->scene;
  source.dark = TRUE;
  opened = save_and_load (&source);
  g_assert_cmpint (cairo_image_surface_get_width (opened), >,
                   2 * cairo_image_surface_get_width (plain));
  g_assert_cmpuint (cairo_image_surface_get_data (plain)[1], >, 200);
  g_assert_cmpuint (cairo_image_surface_get_data (opened)[1], <, 60);
  cairo_surface_destroy (plain);
  cairo_surface_destroy (opened);
}

static void
test_never_replaces_the_model (void)
{
  g_autoptr (GBytes) bytes = hr_test_model_bytes ("x: f32[4]; y = Relu(x)");
  g_autofree char *path = hr_test_temp_file ("model.png", bytes);
  g_autoptr (HrModel) model = hr_model_read (path, NULL);
  g_autoptr (HrGraph) graph = hr_bind (model, NULL, NULL, NULL);
  g_autoptr (HrProgram) program = hr_program_new (graph, NULL, NULL, NULL);
  g_autoptr (GError) error = NULL;
  GStatBuf status;

  g_assert_false (hr_picture_save (&(HrPictureSource){ program }, HR_PICTURE_CURVE, path, &error));
  g_assert_nonnull (strstr (error->message, "model.png"));
  g_assert_cmpint (g_stat (path, &status), ==, 0);
  g_assert_cmpuint (status.st_size, ==, g_bytes_get_size (bytes));
}

static void
test_unknown_ending_is_refused (void)
{
  g_autoptr (HrDiagram) diagram = new_planned ();
  g_autofree char *path = hr_test_temp_path ("graph.jpg");
  g_autoptr (GError) error = NULL;
  HrPictureSource source = get_source (diagram);

  g_assert_false (hr_picture_save (&source, HR_PICTURE_GRAPH, path, &error));
  g_assert_nonnull (strstr (error->message, ".svg"));
  g_assert_false (g_file_test (path, G_FILE_TEST_EXISTS));
}

static void
test_model_without_ops (void)
{
  g_autoptr (HrGraph) graph = hr_test_graph ("x: f32[4]; return x");
  g_autoptr (HrProgram) program = hr_program_new (graph, NULL, NULL, NULL);

  for (HrPictureKind kind = HR_PICTURE_OVERVIEW; kind <= HR_PICTURE_REPORT; kind++)
    {
      g_autoptr (GBytes) bytes =
          hr_picture_render (&(HrPictureSource){ program }, kind, HR_PICTURE_SVG, NULL);

      assert_well_formed (bytes);
    }
}

static void
test_awkward_files (void)
{
  g_autofree char *folder = hr_test_shared_path ("awkward");
  g_autoptr (GDir) dir = folder != NULL ? g_dir_open (folder, 0, NULL) : NULL;
  guint n_drawn = 0;

  for (const char *name; dir != NULL && (name = g_dir_read_name (dir)) != NULL;)
    {
      g_autofree char *path = g_build_filename (folder, name, "model.onnx", NULL);
      g_autoptr (HrModel) model = hr_model_read (path, NULL);
      g_autoptr (HrGraph) graph = model != NULL ? hr_bind (model, NULL, NULL, NULL) : NULL;
      g_autoptr (HrProgram) program =
          graph != NULL ? hr_program_new (graph, NULL, NULL, NULL) : NULL;
      g_autoptr (GBytes) bytes = NULL;

      if (program == NULL)
        continue;
      bytes = hr_picture_render (&(HrPictureSource){ program }, HR_PICTURE_REPORT, HR_PICTURE_SVG,
                                 NULL);
      assert_well_formed (bytes);
      n_drawn++;
    }
  g_assert_true (dir == NULL || n_drawn >= 20);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/picture/every-kind-in-every-format", test_every_kind_in_every_format);
  g_test_add_func ("/picture/follows-the-view-and-the-theme", test_follows_the_view_and_the_theme);
  g_test_add_func ("/picture/never-replaces-the-model", test_never_replaces_the_model);
  g_test_add_func ("/picture/unknown-ending-is-refused", test_unknown_ending_is_refused);
  g_test_add_func ("/picture/model-without-ops", test_model_without_ops);
  g_test_add_func ("/picture/awkward-files", test_awkward_files);
  return g_test_run ();
}
