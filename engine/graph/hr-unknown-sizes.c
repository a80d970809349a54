#include "engine/graph/hr-unknown-sizes.h"

#include "engine/base/hr-error.h"

#define MAX_NAMED 3

static gboolean
is_unknown (const HrGraph *graph, guint id)
{
  const HrTensor *tensor = id != HR_NONE ? hr_graph_get_tensor (graph, id) : NULL;

  return tensor != NULL && tensor->size_kind == HR_SIZE_UNKNOWN &&
         (tensor->producer == HR_NONE ||
          hr_graph_get_node (graph, tensor->producer)->role <= HR_NODE_WEIGHTS);
}

/* Whether the doubt starts at this tensor, and is not one that it inherits. */
static gboolean
is_origin (const HrGraph *graph, const HrTensor *tensor)
{
  const HrNode *node =
      tensor->producer != HR_NONE ? hr_graph_get_node (graph, tensor->producer) : NULL;

  for (guint i = 0; node != NULL && i < node->n_inputs; i++)
    if (is_unknown (graph, node->inputs[i]))
      return FALSE;
  return is_unknown (graph, tensor->id);
}

static gboolean
is_tensor_input (const HrGraph *graph, const char *name)
{
  const HrSourceGraph *source = hr_graph_get_source (graph);

  for (guint i = 0; i < source->n_inputs; i++)
    if (g_str_equal (source->inputs[i].name, name))
      return source->inputs[i].dtype != HR_DTYPE_UNKNOWN;
  return TRUE;
}

/* Whether all that is unknown of @tensor is a length, which is one of the graph's dimensions. */
static gboolean
has_open_length (const HrGraph *graph, const HrTensor *tensor)
{
  g_autofree char *name = g_strconcat (tensor->name, ":0", NULL);
  guint count;
  const HrDim *dims = hr_graph_get_dims (graph, &count);

  for (guint i = 0; tensor->producer != HR_NONE && i < count; i++)
    if (g_str_equal (dims[i].name, name))
      return TRUE;
  return FALSE;
}

GArray *
hr_graph_list_unknown_shapes (const HrGraph *graph)
{
  GArray *ids = g_array_new (FALSE, FALSE, sizeof (guint));

  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);

      if (is_origin (graph, tensor) && !has_open_length (graph, tensor) &&
          is_tensor_input (graph, tensor->name))
        g_array_append_val (ids, id);
    }
  return ids;
}

static void
append_origin (GString *text, const HrGraph *graph, const HrTensor *tensor)
{
  gboolean is_length = has_open_length (graph, tensor);
  g_autofree char *setting = g_strconcat (tensor->name, is_length ? ":0=SIZE" : "=SHAPE", NULL);
  g_autofree char *quoted = g_shell_quote (setting);

  g_string_append_c (text, ' ');
  if (is_length)
    g_string_append_printf (text,
                            _ ("The length of “%s” depends on the data: give it with --dim %s."),
                            tensor->name, quoted);
  else if (tensor->producer != HR_NONE)
    g_string_append_printf (text,
                            _ ("The shape of “%s”, which %s makes, cannot be worked out: give the "
                               "largest that it can be with --shape %s."),
                            tensor->name, hr_graph_get_node (graph, tensor->producer)->op_type,
                            quoted);
  else if (is_tensor_input (graph, tensor->name))
    g_string_append_printf (text, _ ("The input “%s” has no shape: give it with --shape %s."),
                            tensor->name, quoted);
  else
    g_string_append_printf (
        text,
        _ ("The input “%s” is a sequence, a map or an optional: export the model "
           "with tensors in its place."),
        tensor->name);
}

char *
hr_graph_explain_unknown_sizes (const HrGraph *graph)
{
  GString *text = g_string_new (
      _ ("Some sizes cannot be known before a run, so these figures are a lower bound."));
  guint count = 0;

  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    if (is_origin (graph, hr_graph_get_tensor (graph, id)) && count++ < MAX_NAMED)
      append_origin (text, graph, hr_graph_get_tensor (graph, id));
  if (count > MAX_NAMED)
    {
      g_string_append_c (text, ' ');
      g_string_append_printf (text,
                              g_dngettext (GETTEXT_PACKAGE, "%u more tensor is unknown.",
                                           "%u more tensors are unknown.", count - MAX_NAMED),
                              count - MAX_NAMED);
    }
  return g_string_free (text, count == 0);
}
