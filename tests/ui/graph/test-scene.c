#include "engine/bind/hr-bind.h"
#include "engine/read/hr-read.h"
#include "tests/ui/graph/hr-test-diagram.h"

#include <math.h>

static gboolean
encloses (const HrRect *outer, const HrRect *inner)
{
  HrRect both = hr_rect_unite (outer, inner);

  return both.width < outer->width + 0.01 && both.height < outer->height + 0.01;
}

static void
assert_ends_on (HrPoint point, const HrRect *rect, gboolean right)
{
  g_assert_cmpfloat_with_epsilon (point.x, rect->x + (right ? rect->width : 0), 0.01);
  g_assert_cmpfloat (point.y, >, rect->y);
  g_assert_cmpfloat (point.y, <, rect->y + rect->height);
}

static void
assert_link_is_clear (const HrScene *scene, const HrLink *link, const GArray *solids)
{
  assert_ends_on (link->points[0],
                  link->kind == HR_LINK_INCOMING ? &link->label
                                                 : &hr_scene_get_box (scene, link->from)->rect,
                  TRUE);
  assert_ends_on (link->points[link->n_points - 1],
                  link->kind == HR_LINK_OUTGOING ? &link->label
                                                 : &hr_scene_get_box (scene, link->to)->rect,
                  FALSE);
  for (guint i = 1; i < link->n_points; i++)
    {
      HrPoint a = link->points[i - 1], b = link->points[i];
      HrRect swept = { a.x + 0.01, MIN (a.y, b.y), b.x - a.x - 0.02, fabs (a.y - b.y) };

      g_assert_cmpfloat (a.x, <=, b.x + 0.01);
      for (guint k = 0; k < solids->len; k++)
        if (hr_rect_intersects (&swept, &g_array_index (solids, HrRect, k)))
          g_error ("A line passes through a card at %g, %g", a.x, a.y);
    }
}

/* Nothing overlaps, frames hold their children, and lines run rightwards around every card. */
static void
assert_tidy (const HrScene *scene)
{
  guint n_boxes, n_links;
  const HrSceneBox *boxes = hr_scene_get_boxes (scene, &n_boxes);
  const HrLink *links = hr_scene_get_links (scene, &n_links);
  g_autoptr (GArray) solids = g_array_new (FALSE, FALSE, sizeof (HrRect));

  for (guint i = 1; i < n_boxes; i++)
    {
      g_assert_true (encloses (&boxes[boxes[i].parent].rect, &boxes[i].rect));
      for (guint k = boxes[i].end; k < boxes[boxes[i].parent].end; k = boxes[k].end)
        g_assert_false (hr_rect_intersects (&boxes[i].rect, &boxes[k].rect));
      if (!boxes[i].is_open)
        g_array_append_val (solids, boxes[i].rect);
    }
  for (guint i = 0; i < n_links; i++)
    if (links[i].kind != HR_LINK_WIRE)
      {
        for (guint k = 0; k < solids->len; k++)
          g_assert_false (hr_rect_intersects (&links[i].label, &g_array_index (solids, HrRect, k)));
        g_array_append_val (solids, links[i].label);
      }
  for (guint i = 0; i < n_links; i++)
    assert_link_is_clear (scene, &links[i], solids);
}

/* The link that brings @tensor to @box, or NULL. */
static const HrLink *
find_link (const HrScene *scene, guint tensor, guint box)
{
  guint count;
  const HrLink *links = hr_scene_get_links (scene, &count);

  for (guint i = 0; i < count; i++)
    for (guint k = 0;
         links[i].to == box && links[i].kind != HR_LINK_OUTGOING && k < links[i].n_tensors; k++)
      if (links[i].tensors[k] == tensor)
        return &links[i];
  return NULL;
}

static void
assert_complete (const HrScene *scene, const HrGraph *graph)
{
  for (guint i = 0; i < hr_graph_get_n_tensors (graph); i++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, i);

      for (guint k = 0; k < tensor->n_readers && hr_tensor_is_transient (tensor); k++)
        if (hr_scene_find_node (scene, tensor->readers[k]) !=
            hr_scene_find_node (scene, tensor->producer))
          g_assert_nonnull (find_link (scene, i, hr_scene_find_node (scene, tensor->readers[k])));
    }
}

/* With none of the groups open, then some, then all. */
static void
check_graph (const HrGraph *graph, gboolean everything, guint32 seed)
{
  g_autoptr (HrOutline) outline = hr_outline_new (graph, everything);
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  g_autofree guint8 *open = g_malloc (hr_outline_get_n_entries (outline));

  for (int share = 0; share <= 4; share += share == 0 ? 3 : 1)
    {
      g_autoptr (HrScene) scene = NULL;

      for (guint i = 0; i < hr_outline_get_n_entries (outline); i++)
        open[i] = g_rand_int_range (rand, 0, 4) < share;
      scene = hr_scene_new (outline, graph, open);
      assert_tidy (scene);
      assert_complete (scene, graph);
    }
}

static void
test_tangles_are_tidy (void)
{
  for (guint32 seed = 0; seed < 24; seed++)
    {
      g_autofree char *text = hr_test_tangle_text (seed, 10 + 8 * seed);
      g_autoptr (HrGraph) graph = hr_test_graph_with_modules (text);

      check_graph (graph, FALSE, seed);
    }
}

static void
test_samples_are_tidy (void)
{
  g_autofree char *folder = hr_test_shared_path ("models");
  g_autoptr (GDir) dir = folder != NULL ? g_dir_open (folder, 0, NULL) : NULL;

  for (const char *name; dir != NULL && (name = g_dir_read_name (dir)) != NULL;)
    if (g_str_has_suffix (name, ".onnx"))
      {
        g_autofree char *path = g_build_filename (folder, name, NULL);
        g_autoptr (HrModel) model = hr_model_read (path, NULL);
        g_autoptr (HrGraph) graph = hr_bind (model, NULL, NULL, NULL);

        check_graph (graph, FALSE, 1);
        if (hr_graph_get_n_nodes (graph) < 1200)
          check_graph (graph, TRUE, 1);
      }
}

static void
test_odd_graphs_are_tidy (void)
{
  g_autoptr (GString) wide = g_string_new ("x: f32[2]");
  const char *texts[] = { "x: f32[2]; return x", "x: f32[2]; s = Shape(x)",
                          "x: f32[2]; u: f32[2]; y = Add(x, x)", NULL };

  for (int i = 0; i < 100; i++)
    g_string_append_printf (wide, "; i%d: f32[2]; t%d = Add(x, i%d)", i, i, i);
  g_string_append (wide, "; y = Concat(");
  for (int i = 0; i < 100; i++)
    g_string_append_printf (wide, "t%d, ", i);
  texts[3] = g_string_append (wide, "axis=0)")->str;
  for (guint i = 0; i < G_N_ELEMENTS (texts); i++)
    {
      g_autoptr (HrGraph) graph = hr_test_graph (texts[i]);

      check_graph (graph, FALSE, 1);
      check_graph (graph, TRUE, 1);
    }
}

static void
test_chain_runs_straight_through_groups (void)
{
  g_autoptr (HrGraph) graph = hr_test_graph_with_modules (
      "x: f32[2]; a__b__1 = Relu(x); a__b__2 = Exp(a__b__1); a__3 = Neg(a__b__2); y = Abs(a__3)");
  g_autoptr (HrDiagram) diagram = hr_test_diagram (graph, NULL);
  guint count;
  const HrLink *links = hr_scene_get_links (diagram->scene, &count);

  g_assert_cmpuint (count, ==, 5);
  for (guint i = 0; i < count; i++)
    g_assert_cmpfloat (links[i].bounds.height, ==, 0);
}

static void
test_mask_is_a_stub_and_a_residual_a_line (void)
{
  g_autofree char *text = hr_test_layers_text (12, TRUE);
  g_autoptr (HrGraph) graph = hr_test_graph_with_modules (text);
  g_autoptr (HrDiagram) diagram = hr_test_diagram (graph, NULL);
  const HrScene *scene = diagram->scene;
  const HrLink *mask = find_link (
      scene, hr_graph_find_tensor (graph, "mask")->id,
      hr_scene_find_node (scene, hr_graph_find_tensor (graph, "layer7__attn__m")->producer));
  const HrLink *residual =
      find_link (scene, hr_graph_find_tensor (graph, "layer6__y")->id,
                 hr_scene_find_node (scene, hr_graph_find_tensor (graph, "layer7__r")->producer));
  guint count;

  g_assert_cmpint (mask->kind, ==, HR_LINK_INCOMING);
  g_assert_cmpint (residual->kind, ==, HR_LINK_WIRE);
  g_assert_true (&hr_scene_get_links (scene, &count)[hr_scene_pick_link (
                     scene, (HrPoint){ mask->label.x + 9, mask->label.y + 9 }, 1)] == mask);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/scene/tangles-are-tidy", test_tangles_are_tidy);
  g_test_add_func ("/scene/samples-are-tidy", test_samples_are_tidy);
  g_test_add_func ("/scene/odd-graphs-are-tidy", test_odd_graphs_are_tidy);
  g_test_add_func ("/scene/chain-runs-straight-through-groups",
                   test_chain_runs_straight_through_groups);
  g_test_add_func ("/scene/mask-is-a-stub-and-a-residual-a-line",
                   test_mask_is_a_stub_and_a_residual_a_line);
  return g_test_run ();
}
