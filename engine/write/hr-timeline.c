/* A program's steps as data. Names of columns and keys are for programs, so none is translated. */
#include "engine/base/hr-csv.h"
#include "engine/base/hr-json.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/write/hr-export-private.h"

#include <math.h>

static const char *const kind_names[] = {
  [HR_STEP_OP] = "op", [HR_STEP_VIEW] = "view", [HR_STEP_CUT] = "cut", [HR_STEP_WRITE] = "write"
};

static const char *
get_output_name (const HrGraph *graph, const HrNode *node)
{
  return node->n_outputs > 0 && node->outputs[0] != HR_NONE
             ? hr_graph_get_tensor (graph, node->outputs[0])->name
             : "";
}

/* How many times a step runs. */
static double
count_chunks (const HrProgram *program, const HrStep *step)
{
  guint n_loops;
  const HrProgramLoop *loops = hr_program_get_loops (program, &n_loops);
  double count = 1;

  for (guint loop = step->loop; loop != HR_NONE; loop = loops[loop].parent)
    count *= (double) loops[loop].n_chunks;
  return count;
}

static void
append_text_cell (GString *csv, const char *text)
{
  hr_csv_append_text (g_string_append_c (csv, ','), text);
}

static void
append_real_cell (GString *csv, const char *format, double value)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  g_string_append_printf (csv, ",%s", g_ascii_formatd (text, sizeof text, format, value));
}

char *
hr_timeline_to_csv (const HrProgram *program)
{
  const HrGraph *graph = hr_program_get_graph (program);
  GString *csv = g_string_new ("step,kind,op,node,module,tensor,live_bytes,output_bytes,scratch_"
                               "bytes,chunks,estimated_seconds,region\n");
  guint n_steps, n_loops;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);
  const HrProgramLoop *loops = hr_program_get_loops (program, &n_loops);

  for (guint i = 0; i < n_steps; i++)
    {
      const HrStep *step = &steps[i];
      const HrNode *node = hr_graph_get_node (graph, step->node);

      g_string_append_printf (csv, "%u,%s", i, kind_names[step->kind]);
      append_text_cell (csv, node->op_type);
      append_text_cell (csv, node->name);
      append_text_cell (csv, node->module);
      append_text_cell (csv, get_output_name (graph, node));
      g_string_append_printf (csv,
                              ",%" G_GUINT64_FORMAT ",%" G_GUINT64_FORMAT ",%" G_GUINT64_FORMAT,
                              step->live_bytes, step->output_bytes, step->scratch_bytes);
      append_real_cell (csv, "%.15g", count_chunks (program, step));
      append_real_cell (csv, "%.9f", step->seconds);
      if (step->loop != HR_NONE)
        g_string_append_printf (csv, ",%u\n", loops[step->loop].region);
      else
        g_string_append (csv, ",\n");
    }
  return g_string_free (csv, FALSE);
}

/* Takes @event. */
static void
append_event (GString *trace, json_t *event)
{
  json_object_set_new (event, "pid", json_integer (1));
  json_object_set_new (event, "tid", json_integer (1));
  g_string_append (trace, trace->str[trace->len - 1] == '[' ? "\n" : ",\n");
  hr_json_append (trace, event, JSON_COMPACT);
  json_decref (event);
}

/* Times are whole microseconds, so that slices nest exactly. Takes @arguments. */
static void
append_slice (GString *trace, const char *name, const char *category, gint64 start, gint64 end,
              json_t *arguments)
{
  append_event (trace, json_pack ("{s:s, s:s, s:s, s:I, s:I, s:o}", "name", name, "cat", category,
                                  "ph", "X", "ts", (json_int_t) start, "dur",
                                  (json_int_t) (end - start), "args", arguments));
}

static void
append_counter (GString *trace, gint64 time, guint64 bytes)
{
  append_event (trace, json_pack ("{s:s, s:s, s:I, s:{s:o}}", "name", "memory", "ph", "C", "ts",
                                  (json_int_t) time, "args", "live_bytes", hr_json_count (bytes)));
}

char *
hr_timeline_to_trace (const HrProgram *program, const HrPlan *plan)
{
  HrGraph *graph = hr_program_get_graph (program);
  g_autoptr (GArray) labels = hr_plan_label_regions (plan, graph);
  GString *trace = g_string_new ("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
  guint n_steps, n_loops;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);
  const HrProgramLoop *loops = hr_program_get_loops (program, &n_loops);
  g_autofree gint64 *starts = g_new0 (gint64, n_steps + 1);

  for (guint i = 0; i < n_steps; i++)
    starts[i + 1] = starts[i] + llround (CLAMP (steps[i].seconds * G_USEC_PER_SEC, 1, 1e12));
  append_event (trace, json_pack ("{s:s, s:s, s:{s:s}}", "name", "process_name", "ph", "M", "args",
                                  "name", "Headroom"));
  append_event (trace, json_pack ("{s:s, s:s, s:{s:s}}", "name", "thread_name", "ph", "M", "args",
                                  "name", "steps (estimated time)"));
  for (guint i = 0; i < n_loops; i++)
    {
      const HrRegionLabel *label = &g_array_index (labels, HrRegionLabel, loops[i].region);
      g_autofree char *name =
          g_strdup_printf ("%s ×%" G_GINT64_FORMAT, label->axis_name, loops[i].n_chunks);

      append_slice (trace, name, "loop", starts[loops[i].first_step],
                    starts[loops[i].last_step + 1],
                    hr_region_to_json (hr_plan_get_region (plan, loops[i].region), label));
    }
  for (guint i = 0; i < n_steps; i++)
    {
      const HrNode *node = hr_graph_get_node (graph, steps[i].node);

      append_slice (trace, node->op_type, kind_names[steps[i].kind], starts[i], starts[i + 1],
                    json_pack ("{s:i, s:s, s:s, s:s, s:o, s:f}", "step", (int) i, "node",
                               node->name, "module", node->module, "tensor",
                               get_output_name (graph, node), "output_bytes",
                               hr_json_count (steps[i].output_bytes), "chunks",
                               count_chunks (program, &steps[i])));
      append_counter (trace, starts[i], steps[i].live_bytes);
    }
  append_counter (trace, starts[n_steps], 0);
  return g_string_free (g_string_append (trace, "\n]}\n"), FALSE);
}
