/* Opens a model in the real window, works it, and prints what each part took as one JSON object of
 * milliseconds. window.py runs it: bench-window LAUNCH_MICROSECONDS MODEL [DIM=SIZE]... */
#include "engine/rules/hr-op.h"
#include "engine/search/hr-search.h"
#include "ui/document/hr-worker.h"
#include "ui/graph/hr-graph-canvas.h"
#include "ui/overview/hr-overview-view.h"
#include "ui/window/hr-application.h"
#include "ui/window/hr-main-window.h"

#define N_FRAMES 60
#define N_EDITS 4
#define MAX_SEARCHED_NODES 10000

static GtkWidget *window;
static GPollFunc real_poll;
static gint64 woke_at, longest_hold, frame_began, frame_took, frame_ended;

/* The main loop is held from the end of one poll to the start of the next. */
static int
timed_poll (GPollFD *fds, guint count, int timeout)
{
  int result;

  if (woke_at != 0)
    longest_hold = MAX (longest_hold, g_get_monotonic_time () - woke_at);
  result = real_poll (fds, count, timeout);
  woke_at = g_get_monotonic_time ();
  return result;
}

static void
begin_frame (void)
{
  frame_began = g_get_monotonic_time ();
}

static void
end_frame (void)
{
  frame_ended = g_get_monotonic_time ();
  frame_took = frame_ended - frame_began;
}

static void
draw_frame (void)
{
  gint64 last = frame_ended;

  gdk_frame_clock_request_phase (gtk_widget_get_frame_clock (window),
                                 GDK_FRAME_CLOCK_PHASE_AFTER_PAINT);
  while (frame_ended == last)
    g_main_context_iteration (NULL, TRUE);
}

static HrGraphCanvas *
find_canvas (GtkWidget *widget)
{
  HrGraphCanvas *found = HR_IS_GRAPH_CANVAS (widget) ? HR_GRAPH_CANVAS (widget) : NULL;

  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != NULL && found == NULL;
       child = gtk_widget_get_next_sibling (child))
    found = find_canvas (child);
  return found;
}

static HrGraphCanvas *
wait_for_graph (void)
{
  while (find_canvas (window) == NULL || !hr_graph_canvas_get_settled (find_canvas (window)))
    g_main_context_iteration (NULL, TRUE);
  return find_canvas (window);
}

static void
settle (void)
{
  do
    {
      while (hr_worker_any_running ())
        g_main_context_iteration (NULL, TRUE);
      wait_for_graph ();
      draw_frame ();
    }
  while (hr_worker_any_running ());
}

static void
report (const char *name, gint64 microseconds)
{
  g_print ("\"%s\": %.1f, ", name, (double) microseconds / 1000);
}

/* The slowest whole frame, layout and rendering included, at three levels of detail. */
static gint64
pan (HrGraphCanvas *canvas)
{
  static const double zooms[] = { 0.9, 0.6, 0.15 };
  gint64 slowest = 0;

  for (guint i = 0; i < G_N_ELEMENTS (zooms); i++)
    {
      hr_graph_canvas_zoom_at (canvas, zooms[i] / hr_graph_canvas_get_paint (canvas).zoom, 400,
                               200);
      settle ();
      for (int frame = 0; frame < N_FRAMES / 3; frame++)
        {
          hr_graph_canvas_pan (canvas, i % 2 == 0 ? -25 : 25, 0);
          draw_frame ();
          slowest = MAX (slowest, frame_took);
        }
    }
  return slowest;
}

/* From the edit to the end of the first frame that shows it. Takes @plan. */
static gint64
edit (HrDocument *document, HrPlan *plan)
{
  gint64 start = g_get_monotonic_time (), took;

  hr_document_edit (document, plan, NULL);
  while (!hr_document_is_current (document))
    g_main_context_iteration (NULL, TRUE);
  draw_frame ();
  took = frame_ended - start;
  g_assert_null (hr_document_get_problem (document));
  g_assert_null (hr_document_get_snapshot (document)->refusal);
  settle ();
  return took;
}

static gint64
change_dimension (HrDocument *document)
{
  guint count;
  const HrDim *dims = hr_graph_get_dims (hr_document_get_snapshot (document)->graph, &count);
  g_autofree char *name = g_strdup (dims[count - 1].name);
  gint64 size = dims[count - 1].size, slowest = 0;

  for (int i = 1; i <= N_EDITS; i++)
    {
      HrPlan *plan = hr_plan_dup (hr_document_get_plan (document));
      gint64 took;

      hr_plan_set_dim (plan, name, i % 2 == 1 ? size / 2 : size);
      took = edit (document, plan);
      slowest = MAX (slowest, took);
    }
  return slowest;
}

/* Where the output makes the peak, the search finds nothing to do. Splits the first softmax. */
static void
ensure_region (HrPlan *plan, const HrGraph *graph)
{
  for (guint i = 0; i < hr_graph_get_n_nodes (graph) && plan->regions->len == 0; i++)
    if (hr_graph_get_node (graph, i)->def->op_class == HR_OP_CLASS_SOFTMAX)
      {
        char *name =
            (char *) hr_graph_get_tensor (graph, hr_graph_get_node (graph, i)->outputs[0])->name;

        hr_plan_add_region (plan, &(HrRegion){ name, name, -2, 64 });
      }
}

/* Halves the largest chunk of the default plan, and puts it back. */
static gint64
change_chunk (HrDocument *document)
{
  HrSnapshot *snapshot = hr_document_get_snapshot (document);
  g_autoptr (HrSearchResult) found =
      hr_search (snapshot->graph, snapshot->plan, &(HrSearchOptions){ 0 }, NULL, NULL);
  HrPlan *best = found->best.plan;
  guint largest = 0;
  gint64 slowest = 0;

  woke_at = 0; /* the window searches on another thread */
  ensure_region (best, snapshot->graph);
  g_assert_cmpuint (best->regions->len, >, 0);
  for (guint i = 0; i < best->regions->len; i++)
    if (hr_plan_get_region (best, i)->size > hr_plan_get_region (best, largest)->size)
      largest = i;
  edit (document, hr_plan_dup (best));
  for (int i = 1; i <= N_EDITS; i++)
    {
      HrPlan *plan = hr_plan_dup (best);
      gint64 took;

      hr_plan_get_region (plan, largest)->size /= i % 2 + 1;
      took = edit (document, plan);
      slowest = MAX (slowest, took);
    }
  return slowest;
}

static HrOpenRequest *
parse_request (char **arguments)
{
  HrOpenRequest *request = hr_open_request_new (arguments[0]);

  while (*++arguments != NULL)
    {
      g_auto (GStrv) parts = g_strsplit (*arguments, "=", 2);

      hr_plan_set_dim (request->start, parts[0], g_ascii_strtoll (parts[1], NULL, 10));
    }
  return request;
}

int
main (int argc, char **argv)
{
  AdwApplication *application;
  HrGraphCanvas *canvas;
  HrDocument *document;

  g_assert_cmpint (argc, >=, 3);
  hr_application_prepare ();
  application = hr_application_new (parse_request (argv + 2));
  g_application_register (G_APPLICATION (application), NULL, NULL);
  g_application_activate (G_APPLICATION (application));
  window = gtk_application_get_windows (GTK_APPLICATION (application))->data;
  g_signal_connect (gtk_widget_get_frame_clock (window), "before-paint", begin_frame, NULL);
  g_signal_connect (gtk_widget_get_frame_clock (window), "after-paint", end_frame, NULL);
  real_poll = g_main_context_get_poll_func (NULL);
  g_main_context_set_poll_func (NULL, timed_poll);

  while ((document = hr_main_window_get_document (HR_MAIN_WINDOW (window))) == NULL ||
         hr_main_window_is_preparing (HR_MAIN_WINDOW (window)) ||
         hr_document_get_overview (document) == NULL)
    g_main_context_iteration (NULL, TRUE);
  draw_frame ();
  g_print ("{");
  report ("launch", frame_ended - g_ascii_strtoll (argv[1], NULL, 10));
  report ("opening_hold", MAX (longest_hold, g_get_monotonic_time () - woke_at));
  gtk_widget_activate_action (window, "doc.view", "s", "graph");
  canvas = wait_for_graph ();
  settle ();
  longest_hold = 0;
  report ("dimension", change_dimension (document));
  if (hr_graph_get_n_nodes (hr_document_get_snapshot (document)->graph) <= MAX_SEARCHED_NODES)
    report ("chunk", change_chunk (document));
  report ("pan", pan (canvas));
  hr_graph_canvas_set_open (canvas, 0, TRUE, TRUE);
  settle ();
  report ("pan_all_open", pan (canvas));
  gtk_widget_activate_action (window, "doc.view", "s", "table");
  draw_frame ();
  draw_frame ();
  g_print ("\"hold\": %.1f}\n", (double) longest_hold / 1000);
  return 0;
}
