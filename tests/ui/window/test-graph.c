#include "tests/ui/window/hr-window-tests.h"
#include "ui/graph/hr-graph-canvas.h"

#include <math.h>

static GtkWidget *
get_canvas (void)
{
  return hr_driver_find_type (HR_TYPE_GRAPH_CANVAS);
}

static HrPaint
get_paint (void)
{
  return hr_graph_canvas_get_paint (HR_GRAPH_CANVAS (get_canvas ()));
}

static guint
find_maker (const char *tensor)
{
  return hr_graph_find_tensor (hr_driver_get_snapshot ()->graph, tensor)->producer;
}

/* The first card or frame with @label, or NULL. */
static const HrSceneBox *
find_box (const char *label)
{
  guint count;
  const HrSceneBox *boxes = hr_scene_get_boxes (get_paint ().diagram->scene, &count);

  for (guint i = 1; i < count; i++)
    if (g_str_equal (hr_diagram_get_entry (get_paint ().diagram, i)->label, label))
      return &boxes[i];
  return NULL;
}

/* Where a point of a box, measured from its corner, is in the canvas. */
static HrPoint
locate (const char *label, double x, double y)
{
  HrPaint paint = get_paint ();
  const HrSceneBox *box = find_box (label);

  g_assert_nonnull (box);
  return (HrPoint){ (box->rect.x + x - paint.viewport.x) * paint.zoom,
                    (box->rect.y + y - paint.viewport.y) * paint.zoom };
}

static void
click_box (const char *label, double x, double y)
{
  HrPoint at = locate (label, x, y);

  hr_driver_click_at (get_canvas (), at.x, at.y);
}

static gboolean
is_in_sight (const HrRect *rect)
{
  HrRect viewport = get_paint ().viewport, both = hr_rect_unite (&viewport, rect);

  return both.width < viewport.width + 1 && both.height < viewport.height + 1;
}

static void
assert_selected (guint first, guint count)
{
  guint n_nodes;
  const guint *nodes = hr_selection_get_nodes (get_paint ().selection, &n_nodes);

  g_assert_cmpuint (n_nodes, ==, count);
  g_assert_cmpuint (nodes[0], ==, first);
}

static void
test_pans_and_zooms (void)
{
  HrPoint before, after;
  double zoom;

  hr_open_example ();
  zoom = get_paint ().zoom;
  g_assert_cmpfloat (zoom, >=, 0.85);
  g_assert_true (is_in_sight (&find_box ("Softmax")->rect));

  before = locate ("Softmax", 0, 0);
  hr_driver_drag (get_canvas (), 300, 200, 360, 170);
  after = locate ("Softmax", 0, 0);
  g_assert_cmpfloat_with_epsilon (after.x, before.x + 60, 1);
  g_assert_cmpfloat_with_epsilon (after.y, before.y - 30, 1);

  /* What is under the pointer stays there. */
  hr_driver_move (get_canvas (), after.x, after.y);
  hr_driver_turn_wheel (3);
  g_assert_cmpfloat (get_paint ().zoom, >, zoom * 1.3);
  g_assert_cmpfloat_with_epsilon (locate ("Softmax", 0, 0).x, after.x, 2);

  hr_driver_press ("0 minus");
  g_assert_cmpfloat_with_epsilon (get_paint ().zoom, 0.8, 1e-6);
  hr_driver_click_at (hr_driver_see ("Minimap"), 7, 20);
  g_assert_true (is_in_sight (&find_box ("token_ids")->rect));
  hr_driver_press ("f");
  g_assert_true (is_in_sight (&hr_scene_get_box (get_paint ().diagram->scene, 0)->rect));
  g_assert_null (hr_driver_find ("Minimap"));
  hr_driver_press ("p");
  assert_selected (get_paint ().diagram->figures->peak_node, 1);
  g_assert_cmpfloat (get_paint ().zoom, >=, 0.85);
  hr_driver_close ();
}

static void
test_groups_open_and_close (void)
{
  HrPoint at;

  hr_open_example ();
  click_box ("Softmax", 50, 40);
  hr_driver_press ("BackSpace");
  g_assert_null (find_box ("Softmax"));
  g_assert_true (is_in_sight (&find_box ("attention")->rect));
  hr_driver_press ("Return");
  g_assert_nonnull (find_box ("Softmax"));

  hr_driver_press ("Home");
  g_assert_null (find_box ("attention"));
  click_box ("embeddings", 10, 10);
  g_assert_true (find_box ("embeddings")->is_open);
  at = locate ("embeddings", 90, 12);
  hr_driver_move (get_canvas (), at.x, at.y);
  /* On a busy machine, GTK can take a double click for two single ones. */
  for (int tries = 0; find_box ("embeddings")->is_open; tries++)
    {
      g_assert_cmpint (tries, <, 20);
      hr_driver_run ("click --delay 1 --repeat 2 1");
      hr_driver_settle ();
    }

  hr_driver_press ("asterisk");
  g_assert_null (find_box ("Shape"));
  hr_driver_click ("Graph Options");
  hr_driver_click ("Show Shape Arithmetic*");
  g_assert_nonnull (find_box ("Shape"));
  hr_driver_close ();
}

static void
test_keys_step_along_edges (void)
{
  hr_open_text ("steps.onnx", HR_ATTENTION);
  click_box ("Softmax", 50, 40);
  assert_selected (find_maker ("s"), 1);
  hr_driver_see ("axis");
  hr_driver_see ("It stays until step 2, where MatMul is the last to read it.");
  hr_driver_press ("Left");
  assert_selected (find_maker ("a"), 1);
  hr_driver_press ("shift+Right shift+Right");
  assert_selected (find_maker ("a"), 3);
  hr_driver_see ("3 ops");
  hr_driver_press ("Left Left Left");
  g_assert_cmpuint (hr_selection_get_tensor (get_paint ().selection), !=, HR_NONE);
  hr_driver_see ("Input of the model");
  hr_driver_click ("MatMul");
  hr_driver_see ("Peak while it runs");
  hr_driver_close ();
}

static void
test_rubber_band_makes_a_region (void)
{
  HrScene *scene;
  HrPoint from, to;

  hr_open_text ("band.onnx", HR_ATTENTION);
  scene = get_paint ().diagram->scene;
  from = locate ("MatMul", 40, -12);
  to = locate ("Softmax", 220, 40);
  hr_driver_run ("keydown shift");
  hr_driver_drag (get_canvas (), from.x, from.y, to.x, to.y);
  hr_driver_run ("keyup shift");
  assert_selected (find_maker ("a"), 3);

  hr_driver_move (get_canvas (), to.x, to.y);
  hr_driver_run ("click 3");
  hr_driver_click ("Make a Region");
  hr_driver_click ("n (512)");
  g_assert_cmpuint (get_paint ().diagram->frames->len, ==, 1);
  g_assert_true (get_paint ().diagram->scene == scene);
  hr_driver_close ();
}

static void
test_new_size_moves_nothing (void)
{
  HrDocument *document = hr_open_example ();
  g_autoptr (HrScene) scene = hr_scene_ref (get_paint ().diagram->scene);
  HrPlan *plan = hr_plan_dup (hr_document_get_plan (document));
  guint64 largest = get_paint ().diagram->figures->entries[0].largest.before;

  hr_plan_set_dim (plan, "tokens", 2048);
  hr_document_edit (document, plan, NULL);
  hr_driver_settle ();
  g_assert_true (get_paint ().diagram->scene == scene);
  g_assert_cmpuint (get_paint ().diagram->figures->entries[0].largest.before, ==, 4 * largest);
  hr_driver_close ();
}

static void
test_search_and_modules (void)
{
  guint count;

  hr_open_example ();
  hr_driver_press ("F9");
  hr_driver_click ("feed_forward");
  g_assert_true (find_box ("feed_forward")->is_open);
  hr_selection_get_nodes (get_paint ().selection, &count);
  g_assert_cmpuint (count, ==, 7);

  hr_driver_press ("ctrl+f");
  hr_driver_run ("type --delay 1 '^(sin|rang)e?$'");
  hr_driver_see ("2 matches");
  hr_driver_press ("Return Return");
  g_assert_true (is_in_sight (&find_box ("Sin")->rect));
  hr_driver_see ("Peak while it runs");
  hr_driver_press ("z");
  hr_driver_see ("Nothing matches*");
  hr_driver_press ("Escape");
  hr_driver_hover ("feed_forward");
  hr_selection_get_hovered_nodes (get_paint ().selection, &count);
  g_assert_cmpuint (count, ==,
                    hr_outline_get_entry (get_paint ().diagram->figures->outline,
                                          find_box ("feed_forward")->entry)
                        ->count);
  hr_driver_close ();
}

static void
test_table_sorts (void)
{
  HrSelection *selection = hr_document_get_selection (hr_open_example ());
  guint count;

  hr_driver_click ("Table");
  hr_driver_click ("By Op Type");
  hr_driver_click ("FLOPs");
  hr_driver_click_at (hr_driver_see ("Table of costs"), 40, 10);
  g_assert_cmpstr (hr_graph_get_node (hr_driver_get_snapshot ()->graph,
                                      *hr_selection_get_nodes (selection, &count))
                       ->op_type,
                   ==, "MatMul");
  g_assert_cmpuint (count, >, 8);
  hr_driver_click ("FLOPs ▾");
  hr_driver_click ("By Op");
  hr_driver_click_at (hr_driver_see ("Table of costs"), 40, 10);
  hr_driver_press ("End");
  g_assert_cmpstr (hr_graph_get_node (hr_driver_get_snapshot ()->graph,
                                      *hr_selection_get_nodes (selection, &count))
                       ->op_type,
                   ==, "MatMul");
  g_assert_cmpuint (count, ==, 1);
  hr_driver_see ("layer.* › MatMul");
  hr_driver_close ();
}

void
hr_add_graph_tests (void)
{
  g_test_add_func ("/graph/pans-and-zooms", test_pans_and_zooms);
  g_test_add_func ("/graph/groups-open-and-close", test_groups_open_and_close);
  g_test_add_func ("/graph/keys-step-along-edges", test_keys_step_along_edges);
  g_test_add_func ("/graph/rubber-band-makes-a-region", test_rubber_band_makes_a_region);
  g_test_add_func ("/graph/new-size-moves-nothing", test_new_size_moves_nothing);
  g_test_add_func ("/graph/search-and-modules", test_search_and_modules);
  g_test_add_func ("/graph/table-sorts", test_table_sorts);
}
