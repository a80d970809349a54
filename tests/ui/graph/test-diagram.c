#include "tests/ui/graph/hr-test-diagram.h"
#include "ui/graph/hr-facts.h"
#include "ui/graph/hr-paint.h"
#include "ui/graph/hr-tally.h"

#include <math.h>

#define KIB G_GUINT64_CONSTANT (1024)

/* Two layers of 256 × 16 tensors, 16 KiB each, whose scores take 256 KiB. The first's attention is
 * split in 4, and the start of that again in 8. */
static HrDiagram *
new_layers (gboolean planned)
{
  g_autofree char *text = hr_test_layers_text (2, TRUE);
  g_autoptr (HrGraph) graph = hr_test_graph_with_modules (text);
  g_autoptr (HrPlan) plan = hr_test_sizes (text);

  hr_plan_add_region (
      plan, &(HrRegion){ "layer0__attn__s", "layer0__attn__o", 0, 64, .disabled = !planned });
  hr_plan_add_region (
      plan, &(HrRegion){ "layer0__attn__s", "layer0__attn__m", 1, 32, .disabled = !planned });
  return hr_test_diagram (graph, plan);
}

static const HrTensor *
find_tensor (const HrDiagram *diagram, const char *name)
{
  return hr_graph_find_tensor (diagram->figures->snapshot->graph, name);
}

static HrRect
get_card (const HrDiagram *diagram, const char *tensor)
{
  return hr_scene_get_box (
             diagram->scene,
             hr_scene_find_node (diagram->scene, find_tensor (diagram, tensor)->producer))
      ->rect;
}

static void
assert_size (const HrDiagram *diagram, const char *tensor, const char *expected)
{
  g_autofree char *text = hr_change_to_string (
      hr_figures_get_tensor_bytes (diagram->figures, find_tensor (diagram, tensor)->id));

  g_assert_cmpstr (text, ==, expected);
}

static void
test_chunked_tensors_show_both_sizes (void)
{
  g_autoptr (HrDiagram) diagram = new_layers (TRUE);

  assert_size (diagram, "layer0__attn__s", "256 → 8 KiB");
  assert_size (diagram, "layer0__attn__p", "256 → 64 KiB");
  assert_size (diagram, "layer0__attn__o", "16 KiB");
  assert_size (diagram, "layer1__attn__s", "256 KiB");
}

static void
test_shared_weight_counts_once (void)
{
  g_autoptr (HrDiagram) diagram = new_layers (FALSE);
  const HrFigures *figures = diagram->figures;

  g_assert_cmpuint (figures->entries[hr_test_find_entry (figures->outline, "mlp")].weights, ==,
                    KIB);
  g_assert_cmpuint (figures->entries[0].weights, ==, KIB);
  g_assert_cmpuint (figures->entries[0].peak.before, ==,
                    hr_program_get_peak_bytes (figures->snapshot->baseline));
  g_assert_cmpfloat (figures->entries[0].flops, ==,
                     hr_program_get_flops (figures->snapshot->baseline));
}

/* Counts the outline's sides that lie left of the card's middle. */
static gboolean
is_framed (const HrDiagram *diagram, guint frame, const char *tensor)
{
  const GArray *array = g_array_index (diagram->frames, HrRegionFrame, frame).corners;
  const HrPoint *corners = (const HrPoint *) array->data;
  HrRect card = get_card (diagram, tensor);
  double y = card.y + card.height / 2 + 0.1;
  gboolean inside = FALSE;

  for (guint i = 0, start = 0; i < array->len; i++)
    if (isnan (corners[i].x))
      start = i + 1;
    else if (corners[i].x < card.x + card.width / 2 &&
             (corners[i].y < y) != (corners[isnan (corners[i + 1].x) ? start : i + 1].y < y))
      inside = !inside;
  return inside;
}

static void
test_nested_frame_lies_inside (void)
{
  g_autoptr (HrDiagram) diagram = new_layers (TRUE);
  const HrRegionFrame *frames = (const HrRegionFrame *) diagram->frames->data;

  g_assert_cmpuint (diagram->frames->len, ==, 2);
  g_assert_cmpuint (frames[1].depth, ==, 1);
  g_assert_cmpfloat (frames[0].bounds.x, <, frames[1].bounds.x);
  g_assert_true (g_str_has_suffix (frames[0].label, "by 64 · 4 chunks"));
  g_assert_true (is_framed (diagram, 0, "layer0__attn__p") &&
                 !is_framed (diagram, 1, "layer0__attn__p"));
  g_assert_true (is_framed (diagram, 1, "layer0__attn__m"));
  g_assert_false (hr_rect_intersects (&frames[0].label_rect, &frames[1].label_rect));
}

/* Exp does not depend on the chunk, so it runs before the loop. */
static void
test_frame_goes_around_what_is_not_in_the_loop (void)
{
  const char *text = "x: f32[64, 64]; z: f32[64]; a = Relu(x); v = Abs(z); u = Exp(v); b = Sin(a); "
                     "c = Neg(b); d = Tanh(c); f = Add(a, u); y = Add(d, f)";
  g_autoptr (HrGraph) graph = hr_test_graph (text);
  g_autoptr (HrPlan) plan = hr_plan_new ();
  g_autoptr (HrDiagram) diagram = NULL;
  HrRect outsider;

  hr_plan_add_region (plan, &(HrRegion){ "a", "y", 0, 8 });
  diagram = hr_test_diagram (graph, plan);
  outsider = get_card (diagram, "u");
  g_assert_true (
      hr_rect_intersects (&g_array_index (diagram->frames, HrRegionFrame, 0).bounds, &outsider));
  for (const char *name = "abcdfyu"; *name != '\0'; name++)
    g_assert_cmpint (is_framed (diagram, 0, (char[]){ *name, '\0' }), ==, *name != 'u');
}

static void
assert_life (const HrDiagram *diagram, const char *tensor, const char *part)
{
  g_autofree char *text =
      hr_facts_explain_life (diagram->figures, find_tensor (diagram, tensor)->id);

  if (strstr (text, part) == NULL)
    g_error ("“%s” does not say “%s”", text, part);
}

static void
test_lifetimes_are_explained (void)
{
  g_autoptr (HrGraph) graph = hr_test_graph (
      "x: f32[8, 8]; a = MatMul(x, x); v = Transpose(a); b = MatMul(v, x); y = MatMul(b, b)");
  g_autoptr (HrDiagram) diagram = hr_test_diagram (graph, NULL);

  assert_life (diagram, "a", "MatMul reads “v”, which is a view of it");
  assert_life (diagram, "v", "a view of “a”");
  assert_life (diagram, "b", "step 3, where MatMul is the last");
  assert_life (diagram, "y", "it is an output");
}

static void
test_facts_of_an_op (void)
{
  g_autoptr (HrGraph) graph =
      hr_test_graph ("x: f32[8, 4]; a = Transpose(x, perm=[1, 0]); y = MatMul(a, x)");
  g_autoptr (HrDiagram) diagram = hr_test_diagram (graph, NULL);
  g_autoptr (GArray) facts =
      hr_facts_list (diagram->figures, &find_tensor (diagram, "a")->producer, 1, HR_NONE);
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; i < facts->len; i++)
    {
      const HrFact *fact = &g_array_index (facts, HrFact, i);

      g_string_append_printf (text, "%s: %s; ", fact->label != NULL ? fact->label : "",
                              fact->value != NULL ? fact->value : "");
    }
  g_assert_nonnull (strstr (text->str, "perm: 1, 0; Inputs: ; x: 8×4 · float32 · 128 bytes; "));
  g_assert_nonnull (strstr (text->str, "Shape: 4×8; "));
  g_assert_nonnull (strstr (text->str, "Read by: ; MatMul: "));
}

static void
test_table_sorts_and_sums (void)
{
  g_autoptr (HrDiagram) diagram = new_layers (FALSE);
  g_autoptr (GArray) types =
      hr_tally_new (diagram->figures, HR_TALLY_OP_TYPES, HR_TALLY_FLOPS, TRUE);
  g_autoptr (GArray) modules =
      hr_tally_new (diagram->figures, HR_TALLY_MODULES, HR_TALLY_LARGEST, FALSE);
  const HrTallyRow *products = &g_array_index (types, HrTallyRow, 0);
  g_autofree char *first = hr_tally_dup_cell (
      diagram->figures, HR_TALLY_MODULES, &g_array_index (modules, HrTallyRow, 0), HR_TALLY_NAME);

  g_assert_cmpuint (products->count, ==, 8);
  g_assert_cmpfloat (products->figures.flops, ==, 4 * 2.0 * 256 * 16 * (16 + 256));
  g_assert_cmpuint (products->figures.largest.before, ==, 256 * KIB);
  g_assert_cmpstr (first, ==, "layer0 › mlp");
}

/* How many pixels in and around a card have @color. */
static guint
count_pixels (const HrDiagram *diagram, HrSelection *selection, const char *tensor, HrColor color)
{
  g_autoptr (HrLettering) lettering = hr_lettering_new ();
  HrRect card = get_card (diagram, tensor), around = hr_rect_grow (&card, 6);
  cairo_surface_t *surface =
      cairo_image_surface_create (CAIRO_FORMAT_ARGB32, (int) around.width, (int) around.height);
  cairo_t *cr = cairo_create (surface);
  const guint32 *pixels = (const guint32 *) cairo_image_surface_get_data (surface);
  guint32 wanted = 0xffu << 24 | (guint32) lround (color.red * 255) << 16 |
                   (guint32) lround (color.green * 255) << 8 | (guint32) lround (color.blue * 255);
  guint count = 0;

  hr_paint_diagram (&(HrPaint){ diagram, hr_palette_get (FALSE), lettering, selection, around, 1 },
                    cr);
  cairo_surface_flush (surface);
  for (int i = 0; i < (int) around.width * (int) around.height; i++)
    count += pixels[i] == wanted;
  cairo_destroy (cr);
  cairo_surface_destroy (surface);
  return count;
}

static void
test_selection_trace_and_blocker_are_lit (void)
{
  g_autoptr (HrDiagram) diagram = new_layers (FALSE);
  g_autoptr (HrSelection) selection = hr_selection_new ();
  g_autoptr (GArray) axes = g_array_new (FALSE, FALSE, sizeof (HrTensorAxis));
  const HrPalette *palette = hr_palette_get (FALSE);
  const HrTensor *lit = find_tensor (diagram, "layer1__mlp__h");

  g_assert_cmpuint (count_pixels (diagram, selection, lit->name, palette->selection), ==, 0);
  g_assert_cmpuint (count_pixels (diagram, selection, lit->name, palette->danger), ==, 0);
  g_assert_cmpuint (count_pixels (diagram, selection, lit->name, palette->trace), ==, 0);
  hr_selection_select (selection, &lit->producer, 1, HR_NONE);
  g_assert_cmpuint (count_pixels (diagram, selection, lit->name, palette->selection), >, 200);
  g_array_append_vals (axes, &(HrTensorAxis){ lit->id, 0 }, 1);
  hr_selection_set_trace (selection, axes, lit->producer);
  g_assert_cmpuint (count_pixels (diagram, selection, lit->name, palette->danger), >, 200);
  g_assert_cmpuint (count_pixels (diagram, selection, lit->name, palette->trace), >, 0);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/diagram/chunked-tensors-show-both-sizes",
                   test_chunked_tensors_show_both_sizes);
  g_test_add_func ("/diagram/shared-weight-counts-once", test_shared_weight_counts_once);
  g_test_add_func ("/diagram/nested-frame-lies-inside", test_nested_frame_lies_inside);
  g_test_add_func ("/diagram/frame-goes-around-what-is-not-in-the-loop",
                   test_frame_goes_around_what_is_not_in_the_loop);
  g_test_add_func ("/diagram/lifetimes-are-explained", test_lifetimes_are_explained);
  g_test_add_func ("/diagram/facts-of-an-op", test_facts_of_an_op);
  g_test_add_func ("/diagram/table-sorts-and-sums", test_table_sorts_and_sums);
  g_test_add_func ("/diagram/selection-trace-and-blocker-are-lit",
                   test_selection_trace_and_blocker_are_lit);
  return g_test_run ();
}
