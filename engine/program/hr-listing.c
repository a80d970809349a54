#include "engine/program/hr-listing.h"

#include "engine/base/hr-columns.h"
#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"

/* Of an op's inputs or outputs; the rest become “…”. */
#define MAX_NAMES 8

char *
hr_graph_describe_tensors (const HrGraph *graph, const guint *tensors, guint count)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < MIN (count, MAX_NAMES); i++)
    if (tensors[i] != HR_NONE)
      {
        const HrTensor *tensor = hr_graph_get_tensor (graph, tensors[i]);
        g_autofree char *shape = hr_shape_to_string (&tensor->shape);

        g_string_append_printf (text, "%s“%s” (%s %s)", text->len > 0 ? ", " : "", tensor->name,
                                hr_dtype_get_name (tensor->dtype), shape);
      }
  return g_string_free (g_string_append (text, count > MAX_NAMES ? ", …" : ""), FALSE);
}

char *
hr_program_dup_step_title (const HrProgram *self, guint index)
{
  guint n_steps;
  const HrStep *step = &hr_program_get_steps (self, &n_steps)[index];
  const char *op = hr_graph_get_node (hr_program_get_graph (self), step->node)->op_type;

  if (step->kind == HR_STEP_CUT)
    return g_strdup_printf (_ ("Cut for %s"), op);
  if (step->kind == HR_STEP_WRITE)
    return g_strdup_printf (_ ("Write from %s"), op);
  return step->copy_reason != HR_COPY_NONE ? g_strdup_printf (_ ("Copy for %s"), op)
                                           : g_strdup (op);
}

const char *
hr_step_explain (const HrStep *self)
{
  if (self->kind == HR_STEP_CUT)
    return _ ("The chunk is copied out: its axis is merged with another, so no view can show it.");
  if (self->kind == HR_STEP_WRITE)
    return _ ("The chunk goes into the loop’s output.");
  if (self->kind == HR_STEP_VIEW)
    return _ ("A view: it shares its input’s memory, and moves nothing.");
  if (self->copy_reason == HR_COPY_LAYOUT)
    return _ (
        "A copy: its input is a strided view, and no strides give this shape from that layout.");
  if (self->copy_reason == HR_COPY_SMALL_PART)
    return _ ("A copy: a view of so small a part would keep its whole input alive.");
  if (self->copy_reason == HR_COPY_VIEWS_OFF)
    return _ ("A copy: views are switched off.");
  if (self->copy_reason == HR_COPY_DENSE)
    return _ ("A copy: this runtime has no strided views.");
  if (self->copy_reason == HR_COPY_BLOCKS)
    return _ ("A copy: this runtime’s convolutions keep their channels in blocks.");
  if (self->copy_reason == HR_COPY_JOIN)
    return _ ("A copy: this runtime keeps a loop’s pieces, and joins them at its end.");
  if (self->copy_reason == HR_COPY_CARRY)
    return _ (
        "A copy: the new rows join those that the chunk before left, and the last ones stay.");
  if (self->is_fused)
    return _ ("Fused: this runtime computes it within a later op.");
  if (self->in_place)
    return _ ("In place: it writes over an input that nothing reads again.");
  return self->rebuilt ? _ ("Rebuilt: it is computed again here, instead of being kept.") : NULL;
}

static void
append_names (GString *line, const HrGraph *graph, const guint *tensors, guint count)
{
  for (guint i = 0; i < MIN (count, MAX_NAMES); i++)
    g_string_append_printf (line, "%s%s", i > 0 ? ", " : "",
                            tensors[i] != HR_NONE ? hr_graph_get_tensor (graph, tensors[i])->name
                                                  : "_");
  g_string_append (line, count > MAX_NAMES ? ", …" : "");
}

static const char *
get_remark (const HrStep *step)
{
  if (step->kind == HR_STEP_VIEW)
    return _ ("view");
  if (step->copy_reason == HR_COPY_LAYOUT)
    return _ ("no view has this layout");
  if (step->copy_reason == HR_COPY_SMALL_PART)
    return _ ("a view would keep too much alive");
  if (step->copy_reason == HR_COPY_CARRY)
    return _ ("carried rows");
  if (step->in_place)
    return _ ("in place");
  return step->rebuilt ? _ ("rebuilt") : NULL;
}

static char *
describe_step (const HrProgram *self, guint index, const HrStep *step, int indent)
{
  const HrGraph *graph = hr_program_get_graph (self);
  const HrNode *node = hr_graph_get_node (graph, step->node);
  g_autofree char *title = hr_program_dup_step_title (self, index),
                  *alive = hr_format_bytes (step->live_bytes);
  GString *line = g_string_new (NULL);

  g_string_printf (line, "%5u %*s%s  %*s", index, MAX (10 - (int) hr_columns_count (alive), 0), "",
                   alive, indent, "");
  if (step->kind <= HR_STEP_VIEW)
    {
      append_names (line, graph, node->outputs, node->n_outputs);
      g_string_append (line, " = ");
    }
  g_string_append_printf (line, "%s (", title);
  if (step->kind == HR_STEP_WRITE)
    append_names (line, graph, node->outputs, node->n_outputs);
  else
    append_names (line, graph, node->inputs, node->n_inputs);
  g_string_append_c (line, ')');
  if (get_remark (step) != NULL)
    g_string_append_printf (line, "  [%s]", get_remark (step));
  return g_string_free (line, FALSE);
}

static char *
describe_loop (const HrProgramLoop *loop, int indent)
{
  g_autofree char *chunks = g_strdup_printf (
      g_dngettext (GETTEXT_PACKAGE, "for %lld chunk of %lld, %u at a time:",
                   "for each of %lld chunks of %lld, %u at a time:", (gulong) loop->n_chunks),
      (long long) loop->n_chunks, (long long) loop->size, loop->lanes);

  return g_strdup_printf ("%*s%s", 18 + indent, "", chunks);
}

GStrv
hr_program_dup_listing (const HrProgram *self)
{
  GPtrArray *lines = g_ptr_array_new ();
  guint n_steps, n_loops, next_loop = 0;
  const HrStep *steps = hr_program_get_steps (self, &n_steps);
  const HrProgramLoop *loops = hr_program_get_loops (self, &n_loops);
  g_autofree int *indents = g_new0 (int, n_loops + 1); /* of each loop's body */

  for (guint i = 0; i < n_steps; i++)
    {
      for (; next_loop < n_loops && loops[next_loop].first_step == i; next_loop++)
        {
          int indent = loops[next_loop].parent != HR_NONE ? indents[loops[next_loop].parent] : 0;

          g_ptr_array_add (lines, describe_loop (&loops[next_loop], indent));
          indents[next_loop] = indent + 2;
        }
      g_ptr_array_add (lines,
                       describe_step (self, i, &steps[i],
                                      steps[i].loop != HR_NONE ? indents[steps[i].loop] : 0));
    }
  g_ptr_array_add (lines, NULL);
  return (GStrv) g_ptr_array_free (lines, FALSE);
}
