#include "engine/step/hr-serve.h"
#include "tests/ui/window/hr-window-tests.h"

HrDocument *
hr_open_with_every_control (HrOpenRequest *request)
{
  GtkWidget *window = GTK_WIDGET (hr_driver_open (request));

  gtk_widget_activate_action (window, "doc.show-training", NULL);
  gtk_widget_activate_action (window, "doc.show-counting", NULL);
  gtk_widget_activate_action (window, "doc.show-mesh", NULL);
  gtk_widget_activate_action (window, "doc.page", "s", "plan");
  gtk_widget_activate_action (window, "doc.focus-graph", NULL);
  hr_driver_settle ();
  return hr_driver_get_document ();
}

HrDocument *
hr_open_example (void)
{
  HrOpenRequest *request = hr_open_request_new (HR_EXAMPLE);

  hr_plan_set_dim (request->start, "tokens", 1024);
  return hr_open_with_every_control (request);
}

HrDocument *
hr_open_text (const char *name, const char *text)
{
  g_autoptr (GBytes) bytes = hr_test_model_bytes (text);
  g_autofree char *path = hr_test_temp_file (name, bytes);
  HrOpenRequest *request = hr_open_request_new (path);

  hr_plan_free (request->start);
  request->start = hr_test_sizes (text);
  return hr_open_with_every_control (request);
}

void
hr_add_region (HrRegion region)
{
  HrPlan *plan = hr_plan_dup (hr_document_get_plan (hr_driver_get_document ()));

  hr_plan_add_region (plan, &region);
  hr_document_edit (hr_driver_get_document (), plan, NULL);
  hr_driver_settle ();
}

guint64
hr_shown_arena (void)
{
  return hr_program_get_arena_bytes (hr_snapshot_get_program (hr_driver_get_snapshot ()));
}

guint64
hr_shown_peak (void)
{
  return hr_program_get_peak_bytes (hr_snapshot_get_program (hr_driver_get_snapshot ()));
}

const HrPlan *
hr_shown_plan (void)
{
  return hr_driver_get_snapshot ()->plan;
}

GtkWidget *
hr_get_chart (void)
{
  return hr_driver_see ("Memory curve");
}

const HrChartLayout *
hr_get_layout (void)
{
  return hr_chart_area_get_layout (HR_CHART_AREA (hr_get_chart ()));
}

double
hr_get_step_x (guint step)
{
  const HrChartLayout *layout = hr_get_layout ();

  return hr_chart_layout_get_x (
      layout, (layout->timeline->shown.edges[step] + layout->timeline->shown.edges[step + 1]) / 2);
}

double
hr_get_plot_y (double part_from_top)
{
  const HrBox *plot = &hr_get_layout ()->plot;

  return plot->top + part_from_top * (plot->bottom - plot->top);
}

void
hr_drag_over_steps (guint first, guint last)
{
  hr_driver_drag (hr_get_chart (), hr_get_step_x (first), hr_get_plot_y (0.5), hr_get_step_x (last),
                  hr_get_plot_y (0.5));
}

void
hr_see_size (const char *format, guint64 bytes)
{
  g_autofree char *size = hr_format_bytes (bytes);
  g_autoptr (GString) text = g_string_new (format);

  g_string_replace (text, "%s", size, 1);
  g_string_replace (text, "\u00a0", " ", 0);
  hr_driver_see (text->str);
}

/* GTK leaks, from frames that only the slow unwinder can name. The walk alone pays for that. */
const char *__asan_default_options (void);

const char *
__asan_default_options (void)
{
  return "detect_leaks=0";
}

int
main (int argc, char **argv)
{
  int status;

  hr_serve_if_child (argc, argv);
  g_setenv ("GSK_RENDERER", "cairo", TRUE);
  /* Mesa leaks when it is probed. */
  if (gtk_get_minor_version () >= 16)
    g_setenv ("GDK_DISABLE", "gl,vulkan", TRUE);
  else
    g_setenv ("GDK_DEBUG", "gl-disable", TRUE);
  hr_driver_start_server ();
  /* It makes every warning fatal. */
  g_test_init (&argc, &argv, NULL);
  hr_driver_start ();
  hr_add_main_job_tests ();
  hr_add_lesson_tests ();
  hr_add_lesson_text_tests ();
  hr_add_memory_tests ();
  hr_add_mesh_tests ();
  hr_add_region_tests ();
  hr_add_training_tests ();
  hr_add_file_tests ();
  hr_add_stepping_tests ();
  hr_add_graph_tests ();
  hr_add_keeping_tests ();
  hr_add_budget_tests ();
  hr_add_explaining_tests ();
  hr_add_walk_tests ();
  status = g_test_run ();
  hr_driver_stop ();
  return status;
}
