#include "engine/search/hr-advice.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/chunk/hr-cut.h"
#include "engine/plan/hr-slice.h"
#include "engine/program/hr-purpose.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

#define MAX_OBSTACLES 4
#define MAX_STEPS_BACK 16

static void add_sentence (GString *text, const char *format, ...) G_GNUC_PRINTF (2, 3);

static void
add_sentence (GString *text, const char *format, ...)
{
  va_list args;

  if (text->len > 0)
    g_string_append_c (text, ' ');
  va_start (args, format);
  g_string_append_vprintf (text, format, args);
  va_end (args);
}

static void
add_obstacle (GString *text, const HrProgram *program, const HrStay *stay)
{
  const HrGraph *graph = hr_program_get_graph (program);
  const HrTensor *tensor = hr_graph_get_tensor (graph, stay->tensor);
  g_autofree char *size = hr_format_bytes (stay->bytes);

  if (stay->reason == HR_ALIVE_OUTPUT)
    add_sentence (text, _ ("“%s” (%s) is an output, so it stays whole to the end."), tensor->name,
                  size);
  else if (tensor->is_streamed)
    add_sentence (text, _ ("“%s” (%s) is a weight, which is read whole."), tensor->name, size);
  else if (tensor->kind == HR_TENSOR_INPUT)
    add_sentence (text, _ ("“%s” (%s) is an input, so it arrives whole."), tensor->name, size);
  else if (stay->last_reader != HR_NONE)
    add_sentence (text, _ ("“%s” (%s) is kept whole until %s has read it."), tensor->name, size,
                  hr_graph_get_node (graph, stay->last_reader)->op_type);
  else
    add_sentence (text, _ ("“%s” (%s) is made whole by %s."), tensor->name, size,
                  hr_graph_get_node (graph, tensor->producer)->op_type);
}

static void
add_obstacles (HrSearchResult *result, GString *text, const HrProgram *program)
{
  guint step = hr_program_get_peak_step (program), n_buffers;
  const HrBuffer *buffers = hr_program_get_buffers (program, &n_buffers);
  g_autoptr (GPtrArray) alive = hr_program_list_alive (program, step != HR_NONE ? step : 0);

  for (guint i = 0; i < alive->len && result->obstacles->len < MAX_OBSTACLES; i++)
    {
      const HrStay *stay = alive->pdata[i];

      if (buffers[stay->buffer].loop != HR_NONE ||
          (result->obstacles->len > 0 && stay->bytes * 20 < result->best.peak_bytes))
        continue;
      g_array_append_val (result->obstacles, stay->tensor);
      add_obstacle (text, program, stay);
    }
}

/* Why the node cannot be split along the longest axis that it needs whole; NULL if there is none.
 */
static char *
dup_refusal (const HrGraph *graph, const HrNode *node)
{
  HrRefusal refusal = { node->rule == NULL ? HR_REFUSAL_NO_RULE : HR_REFUSAL_NONE, node->id };
  const HrTensor *input =
      node->n_inputs > 0 && hr_node_reads (node, 0) ? hr_node_get_input (graph, node, 0) : NULL;
  gint64 longest = 1;

  for (int axis = 0;
       input != NULL && node->rule != NULL && !node->rule->regroups && axis < input->shape.rank;
       axis++)
    {
      int factor = (int) node->rule->inputs[0].factors[axis];

      if (factor == HR_NO_FACTOR || node->rule->factors[factor].kind != HR_FACTOR_WHOLE ||
          input->shape.dims[axis] <= longest)
        continue;
      longest = input->shape.dims[axis];
      refusal = (HrRefusal){ HR_REFUSAL_WHOLE, node->id, factor };
    }
  return refusal.kind != HR_REFUSAL_NONE && input != NULL ? hr_refusal_dup_text (&refusal, graph)
                                                          : NULL;
}

static void
add_holder (HrSearchResult *result, GString *text, const HrProgram *program)
{
  const HrGraph *graph = hr_program_get_graph (program);
  guint peak = hr_program_get_peak_step (program), n_steps;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);
  g_autofree char *floor = hr_format_bytes (hr_program_get_floor_bytes (program)), *refusal = NULL;

  if (peak != HR_NONE && hr_program_is_far_above_floor (program, result->best.arena_bytes))
    {
      const HrNode *node = hr_graph_get_node (graph, steps[peak].node);

      add_sentence (text, _ ("%s in %s holds the plan above its floor of %s."), node->op_type,
                    node->module[0] != '\0' ? node->module : _ ("the model"), floor);
      if (steps[peak].loop == HR_NONE && (refusal = dup_refusal (graph, node)) != NULL)
        add_sentence (text, "%s", refusal);
    }
  add_obstacles (result, text, program);
}

static const HrTensor *
get_largest_input (const HrGraph *graph, const HrTensor *tensor)
{
  const HrNode *node = hr_graph_get_node (graph, tensor->producer);
  const HrTensor *largest = NULL;

  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *input =
          hr_node_reads (node, i) ? hr_graph_get_tensor (graph, node->inputs[i]) : NULL;

      if (input != NULL && input->kind == HR_TENSOR_ACTIVATION &&
          (largest == NULL || hr_tensor_get_bytes (input) > hr_tensor_get_bytes (largest)))
        largest = input;
    }
  return largest;
}

/* The nearest tensor before @output that is much smaller, and is more than a view. */
static const HrTensor *
find_smaller_source (const HrGraph *graph, const HrTensor *output)
{
  const HrTensor *tensor = output;

  for (guint i = 0; i < MAX_STEPS_BACK && (tensor = get_largest_input (graph, tensor)) != NULL; i++)
    if (hr_tensor_get_bytes (tensor) * 4 <= hr_tensor_get_bytes (output) &&
        hr_graph_get_node (graph, tensor->producer)->def->view == NULL)
      return tensor;
  return NULL;
}

static void
suggest_dropping (HrSearchResult *result, GString *text, const HrProgram *program)
{
  const HrGraph *graph = hr_program_get_graph (program);
  guint n_outputs;
  const guint *outputs = hr_graph_get_outputs (graph, &n_outputs);

  for (guint i = 0; i < n_outputs && result->output_to_drop == NULL; i++)
    {
      const HrTensor *output = hr_graph_get_tensor (graph, outputs[i]);
      guint64 bytes = hr_program_get_tensor_bytes (program, output->id);
      g_autofree char *size = hr_format_bytes (bytes);
      const HrTensor *source;
      g_autofree guint8 *purposes = NULL;

      if (output->kind != HR_TENSOR_ACTIVATION || output->gradient_of != NULL ||
          bytes * 2 < result->best.arena_bytes)
        continue;
      purposes = hr_graph_dup_purposes (graph);
      if (purposes[output->id] == HR_PURPOSE_LOGITS && output->shape.rank == 3 &&
          output->shape.dims[1] > 1 && hr_graph_get_training (graph) == NULL)
        {
          result->output_to_drop = g_strdup (output->name);
          result->slice_instead = hr_slice_dup_last (output->name, 1);
          add_sentence (text,
                        _ ("The output “%s” alone takes %s. To choose the next token, its last "
                           "position is enough. The other outputs stay."),
                        output->name, size);
          return;
        }
      source = find_smaller_source (graph, output);
      if (source == NULL && n_outputs == 1)
        continue;
      result->output_to_drop = g_strdup (output->name);
      result->output_instead = source != NULL ? g_strdup (source->name) : NULL;
      if (source != NULL)
        add_sentence (text,
                      _ ("The output “%s” alone takes %s. If you can do without it, leave it out "
                         "and compute only up to “%s”."),
                      output->name, size, source->name);
      else
        add_sentence (text,
                      _ ("The output “%s” alone takes %s. If you can do without it, leave it out."),
                      output->name, size);
    }
}

void
hr_search_result_advise (HrSearchResult *result, const HrProgram *program,
                         const HrSearchOptions *options)
{
  g_autoptr (GString) text = g_string_new (NULL);
  guint64 floor_bytes = hr_program_get_floor_bytes (program);
  g_autofree char *floor_size = hr_format_bytes (floor_bytes);
  g_autofree char *size = hr_format_bytes (result->best.arena_bytes);
  g_autofree char *budget = hr_format_bytes (options->budget);
  guint n_dims;

  if (result->baseline_arena_bytes <= floor_bytes + floor_bytes / 20)
    add_sentence (text,
                  _ ("Without a plan the model is already at its floor: its inputs or outputs "
                     "alone take %s, and cannot be chunked away."),
                  floor_size);
  if (!result->fits)
    {
      add_sentence (text,
                    _ ("The smallest plan found needs %s, which is more than the budget of %s."),
                    size, budget);
      add_holder (result, text, program);
    }
  suggest_dropping (result, text, program);

  hr_graph_get_dims (hr_program_get_graph (program), &n_dims);
  if (!result->fits && result->output_to_drop == NULL)
    add_sentence (text, "%s",
                  n_dims > 0 ? _ ("Smaller dimensions or a 16-bit type would help.")
                             : _ ("Smaller inputs or a 16-bit type would help."));
  if (text->len > 0)
    result->advice = g_strdup (text->str);
}

char *
hr_program_dup_holder (const HrProgram *program)
{
  g_autoptr (GArray) obstacles = g_array_new (FALSE, FALSE, sizeof (guint));
  HrSearchResult result = { { NULL, hr_program_get_peak_bytes (program),
                              hr_program_get_arena_bytes (program) },
                            .obstacles = obstacles };
  GString *text = g_string_new (NULL);

  add_holder (&result, text, program);
  return g_string_free (text, text->len == 0);
}
