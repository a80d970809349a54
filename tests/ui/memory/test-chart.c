#include "tests/support/hr-test-graph.h"
#include "ui/memory/hr-chart.h"

#include <math.h>

#define MODEL                                                                                      \
  "x: f32[n=64, 8]; w: weight f32[8, 256]; u: weight f32[256, 8]; e = Exp(x); a = MatMul(e, w); "  \
  "b = Relu(a); c = MatMul(b, u); y = Softmax(c, axis=0)"

static HrSnapshot *
create_snapshot (const char *text, const HrRegion *region)
{
  g_autoptr (HrModel) model = hr_test_model (text);
  g_autoptr (HrPlan) plan = hr_test_sizes (text);

  if (region != NULL)
    hr_plan_add_region (plan, region);
  return hr_snapshot_new (model, plan, NULL, NULL, NULL);
}

static void
test_baseline_lies_under_the_same_ops (void)
{
  g_autoptr (HrSnapshot) snapshot = create_snapshot (MODEL, &(HrRegion){ "a", "c", 0, 8 });
  g_autoptr (HrTimeline) timeline = hr_timeline_new (snapshot, NULL, NULL, FALSE);
  guint count;
  const HrStep *steps = hr_program_get_steps (snapshot->baseline, &count);

  g_assert_cmpuint (timeline->baseline.count, ==, 5);
  for (guint i = 0; i < count; i++)
    g_assert_cmpuint (
        hr_series_find (&timeline->baseline,
                        hr_program_find_step (snapshot->planned, steps[i].node) + 0.5),
        ==, i);
  g_assert_cmpfloat (timeline->baseline.edges[count], ==, timeline->length);
}

static void
test_close_up_shows_every_round (void)
{
  g_autoptr (HrSnapshot) snapshot = create_snapshot (MODEL, &(HrRegion){ "b", "c", 0, 8 });
  g_autoptr (HrTimeline) timeline = hr_timeline_new (snapshot, NULL, NULL, FALSE);
  const HrProgramLoop *loop = &timeline->loops[0];
  HrChartView view = { 900, 300, .start = (loop->first_step + 0.01) / timeline->length,
                       .end = (loop->last_step + 0.99) / timeline->length, .show_curve = TRUE };
  g_autoptr (HrChartLayout) layout = hr_chart_layout_new (timeline, &view);

  g_assert_cmpuint (layout->loops->len, ==, 8);
  g_assert_cmpuint (layout->columns->len, ==, 8 * (loop->last_step + 1 - loop->first_step));
  for (guint i = 1; i < layout->columns->len; i++)
    g_assert_cmpfloat_with_epsilon (g_array_index (layout->columns, HrChartColumn, i).left,
                                    g_array_index (layout->columns, HrChartColumn, i - 1).right,
                                    1e-6);
}

/* With empty tensors and no steps too, and budgets from one byte to far above the curve. */
static void
test_every_view_has_a_usable_scale (void)
{
  const char *models[] = { MODEL, "x: f32[0, 4]; y = Relu(x)", "x: f32[4]; return x",
                           "x: f32[n=8]; y = NonZero(x)" };
  const guint64 budgets[] = { 0, 1, G_MAXUINT64 / 2 };
  cairo_surface_t *surface = cairo_image_surface_create (CAIRO_FORMAT_ARGB32, 400, 240);
  cairo_t *cr = cairo_create (surface);

  for (guint i = 0; i < G_N_ELEMENTS (models); i++)
    {
      g_autoptr (HrSnapshot) snapshot = create_snapshot (models[i], NULL);

      for (guint variant = 0; variant < 8 * G_N_ELEMENTS (budgets); variant++)
        {
          g_autoptr (HrTimeline) timeline =
              hr_timeline_new (snapshot, snapshot->baseline, NULL, (variant & 1) != 0);
          HrChartView view = { 400,
                               240,
                               0,
                               0,
                               1,
                               (variant & 2) != 0,
                               (variant & 4) != 0,
                               TRUE,
                               TRUE,
                               budgets[variant / 8] };
          g_autoptr (HrChartLayout) layout =
              hr_chart_draw (cr, timeline, &view, "<other>", hr_palette_get (FALSE));
          double middle = (layout->plot.top + layout->plot.bottom) / 2;
          double peak = hr_chart_layout_get_base (layout, &timeline->shown) +
                        (double) hr_program_get_peak_bytes (snapshot->baseline);

          g_assert_cmpint (cairo_status (cr), ==, CAIRO_STATUS_SUCCESS);
          g_assert_cmpfloat (hr_chart_layout_get_y (layout, peak), >, layout->plot.top + 20);
          g_assert_cmpfloat_with_epsilon (
              hr_chart_layout_get_y (layout, hr_chart_layout_get_bytes (layout, middle)), middle,
              1e-6);
        }
    }
  cairo_destroy (cr);
  cairo_surface_destroy (surface);
}

/* Linear models of sight with no red, no green, and no blue cones. */
static const double deficiencies[3][3][3] = {
  { { 0.152, 1.053, -0.205 }, { 0.115, 0.786, 0.099 }, { -0.004, -0.048, 1.052 } },
  { { 0.367, 0.861, -0.228 }, { 0.280, 0.673, 0.047 }, { -0.012, 0.043, 0.969 } },
  { { 1.256, -0.077, -0.179 }, { -0.078, 0.931, 0.148 }, { 0.005, 0.691, 0.304 } },
};

static double
see (HrColor color, const double *weights)
{
  double linear = weights[0] * pow (color.red, 2.2) + weights[1] * pow (color.green, 2.2) +
                  weights[2] * pow (color.blue, 2.2);

  return pow (CLAMP (linear, 0, 1), 1 / 2.2);
}

static void
test_curves_differ_for_colour_blind_people (void)
{
  for (int dark = 0; dark < 2; dark++)
    {
      const HrPalette *palette = hr_palette_get (dark);
      const HrColor colors[] = { palette->background, palette->baseline,   palette->planned,
                                 palette->measured,   palette->comparison, palette->danger };

      for (guint kind = 0; kind < 3; kind++)
        for (guint i = 0; i < G_N_ELEMENTS (colors); i++)
          for (guint j = 0; j < i; j++)
            {
              double distance = 0;

              for (guint channel = 0; channel < 3; channel++)
                distance = hypot (distance, see (colors[i], deficiencies[kind][channel]) -
                                                see (colors[j], deficiencies[kind][channel]));
              g_assert_cmpfloat (distance, >, 0.15);
            }
    }
}

/* In training the weights are always stacked in. */
static void
test_labels_leave_the_weights_out (void)
{
  g_autoptr (HrSnapshot) snapshot = create_snapshot (MODEL, &(HrRegion){ "a", "c", 0, 8 });
  g_autoptr (HrTimeline) timeline = hr_timeline_new (snapshot, NULL, NULL, FALSE);
  HrChartView view = {
    900, 300, .end = 1, .stack_weights = TRUE, .show_curve = TRUE, .budget = 32 << 10
  };
  g_autoptr (HrChartLayout) layout = hr_chart_layout_new (timeline, &view);
  g_autofree char *peak = hr_chart_dup_peak_label (layout, snapshot->baseline),
                  *budget = hr_chart_dup_budget_label (layout), *total = NULL;

  /* 64 × (8 + 256) floats. */
  g_assert_cmpstr (peak, ==, "Peak 66 KiB above the weights");
  g_assert_cmpstr (budget, ==, "budget 32 KiB above the weights");
  layout->view.total_budget = 48 << 10;
  total = hr_chart_dup_budget_label (layout);
  g_assert_cmpstr (total, ==, "budget 48 KiB with weights");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/chart/baseline-lies-under-the-same-ops",
                   test_baseline_lies_under_the_same_ops);
  g_test_add_func ("/chart/close-up-shows-every-round", test_close_up_shows_every_round);
  g_test_add_func ("/chart/every-view-has-a-usable-scale", test_every_view_has_a_usable_scale);
  g_test_add_func ("/chart/colour-blind", test_curves_differ_for_colour_blind_people);
  g_test_add_func ("/chart/labels-leave-the-weights-out", test_labels_leave_the_weights_out);
  return g_test_run ();
}
