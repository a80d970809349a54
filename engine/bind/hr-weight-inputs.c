#include "engine/bind/hr-weight-inputs.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

/* Views between a weight and the op that uses it. */
#define MAX_VIEWS 3
/* Each is tried on every input. */
#define MAX_PATTERNS_TRIED 256

guint8 *
hr_model_mark_inputs (const HrModel *model, const HrPlan *plan, GError **error)
{
  const HrSourceGraph *source = hr_model_get_graph (model);
  g_autofree guint8 *marks = g_new0 (guint8, source->n_inputs + 1);

  for (guint p = 0; plan != NULL && p < plan->weight_inputs->len; p++)
    {
      const char *pattern = plan->weight_inputs->pdata[p];
      gboolean found = FALSE;

      for (gboolean exactly = TRUE; exactly >= FALSE && !found; exactly--)
        for (guint i = 0; i < source->n_inputs; i++)
          if (exactly ? g_str_equal (pattern, source->inputs[i].name)
                      : hr_name_matches (pattern, source->inputs[i].name))
            found = marks[i] = TRUE;
      if (!found)
        {
          hr_fail (error, HR_ERROR_INVALID, _ ("The model has no input “%s” to count as a weight"),
                   pattern);
          return NULL;
        }
    }
  return g_steal_pointer (&marks);
}

GPtrArray *
hr_graph_list_given (const HrGraph *graph)
{
  GPtrArray *list = g_ptr_array_new ();

  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);

      if (tensor->kind == HR_TENSOR_INPUT || tensor->is_marked)
        g_ptr_array_add (list, (gpointer) tensor);
    }
  return list;
}

static gboolean
is_weight_operand (const HrGraph *graph, const HrNode *node, guint index)
{
  const HrTensor *operand = hr_node_get_input (graph, node, index), *indices;

  switch (node->def->op_class)
    {
    case HR_OP_CLASS_CONV:
    case HR_OP_CLASS_NORMALISE:
      return index > 0;
    case HR_OP_CLASS_PRODUCT:
      return index > 0 && operand->shape.rank <= 2;
    case HR_OP_CLASS_MOVE:
      /* A table of embeddings. */
      indices = node->n_inputs == 2 && index == 0 && hr_node_reads (node, 1)
                    ? hr_node_get_input (graph, node, 1)
                    : NULL;
      return indices != NULL && indices->from_inputs && !hr_dtype_is_float (indices->dtype) &&
             hr_dtype_is_float (operand->dtype) && operand->shape.rank == 2;
    default:
      return FALSE;
    }
}

/* Whether every op of the forward pass that reads it takes it where weights go. */
static gboolean
is_used_as_weight (const HrGraph *graph, const HrTensor *tensor, guint n_views)
{
  gboolean used = FALSE;

  for (guint r = 0; r < tensor->n_readers; r++)
    {
      const HrNode *node = hr_graph_get_node (graph, tensor->readers[r]);

      for (guint i = 0; i < node->n_inputs && !hr_node_is_backward (node, graph); i++)
        {
          if (node->inputs[i] != tensor->id)
            continue;
          used = is_weight_operand (graph, node, i) ||
                 (i == 0 && node->def->view != NULL && n_views < MAX_VIEWS &&
                  node->outputs[0] != HR_NONE &&
                  is_used_as_weight (graph, hr_node_get_output (graph, node, 0), n_views + 1));
          if (!used)
            return FALSE;
        }
    }
  return used;
}

static gboolean
has_fixed_shape (const HrValueInfo *input)
{
  for (int axis = 0; axis < input->rank; axis++)
    if (input->dims[axis] < 0)
      return FALSE;
  return input->rank >= 0;
}

/* As a bias or a scale is, in whatever shape it broadcasts. */
static gboolean
is_vector (const HrValueInfo *input)
{
  int n_long_axes = 0;

  for (int axis = 0; axis < input->rank; axis++)
    n_long_axes += input->dims[axis] > 1;
  return n_long_axes <= 1;
}

/* Exporters list the weights last, so less will do for an input that @follows one. */
static gboolean
looks_like_weight (const HrGraph *graph, const HrValueInfo *input, const HrTensor *tensor,
                   gboolean follows)
{
  if (input->origin != HR_ORIGIN_UNKNOWN)
    return input->origin != HR_ORIGIN_ARGUMENT;
  if (!has_fixed_shape (input))
    return FALSE;
  return g_str_has_suffix (input->name, ".weight") || g_str_has_suffix (input->name, ".bias") ||
         is_used_as_weight (graph, tensor, 0) ||
         (follows && hr_dtype_is_float (input->dtype) &&
          (is_vector (input) || strpbrk (input->name, ".:") != NULL));
}

/* Patterns that match @name, the broadest first. Free them. */
static void
propose_patterns (const char *name, char *patterns[4])
{
  const char *dot = strrchr (name, '.');
  gsize stem = strcspn (name, ".:/"), letters = strlen (name);

  while (letters > 0 && g_ascii_isdigit (name[letters - 1]))
    letters--;
  patterns[0] = dot != NULL ? g_strdup ("*.*") : NULL;
  patterns[1] = name[stem] != '\0' ? g_strdup_printf ("%.*s*", (int) stem + 1, name) : NULL;
  patterns[2] = dot != NULL ? g_strconcat ("*", dot, NULL) : NULL;
  patterns[3] =
      letters > 0 && name[letters] != '\0' ? g_strdup_printf ("%.*s*", (int) letters, name) : NULL;
}

enum
{
  INPUT_DATA,
  INPUT_SUGGESTED,
  INPUT_COVERED, /* by a pattern, or marked already */
};

/* Takes @pattern if it covers several suggested inputs and no data. */
static gboolean
try_pattern (const HrSourceGraph *source, guint8 *states, const char *pattern)
{
  guint count = 0;

  for (guint i = 0; i < source->n_inputs; i++)
    if (states[i] != INPUT_COVERED && hr_name_matches (pattern, source->inputs[i].name))
      {
        if (states[i] == INPUT_DATA)
          return FALSE;
        count++;
      }
  for (guint i = 0; count > 1 && i < source->n_inputs; i++)
    if (hr_name_matches (pattern, source->inputs[i].name))
      states[i] = INPUT_COVERED;
  return count > 1;
}

static GPtrArray *
cover (const HrSourceGraph *source, guint8 *states)
{
  g_autoptr (GHashTable) tried = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  GPtrArray *chosen = g_ptr_array_new_with_free_func (g_free);

  for (guint i = 0; i < source->n_inputs; i++)
    {
      char *patterns[4];

      propose_patterns (source->inputs[i].name, patterns);
      for (guint k = 0; k < G_N_ELEMENTS (patterns); k++)
        {
          g_autofree char *pattern = patterns[k];

          if (pattern != NULL && states[i] == INPUT_SUGGESTED &&
              g_hash_table_size (tried) < MAX_PATTERNS_TRIED &&
              g_hash_table_add (tried, g_strdup (pattern)) && try_pattern (source, states, pattern))
            g_ptr_array_add (chosen, g_steal_pointer (&pattern));
        }
      if (states[i] == INPUT_SUGGESTED)
        g_ptr_array_add (chosen, g_strdup (source->inputs[i].name));
    }
  return chosen;
}

HrWeightHint *
hr_weight_hint_new (const HrGraph *graph)
{
  const HrSourceGraph *source = hr_graph_get_source (graph);
  g_autoptr (GPtrArray) given = hr_graph_list_given (graph);
  g_autofree guint8 *states = g_new0 (guint8, source->n_inputs + 1);
  gboolean follows = FALSE, has_data = FALSE;
  HrWeightHint hint = { 0 };

  for (guint i = 0; i < MIN (source->n_inputs, given->len); i++)
    {
      const HrTensor *tensor = given->pdata[i];

      if (tensor->is_marked)
        states[i] = INPUT_COVERED;
      else if (looks_like_weight (graph, &source->inputs[i], tensor, follows))
        {
          states[i] = INPUT_SUGGESTED;
          hint.count++;
          hint.bytes += hr_tensor_get_bytes (tensor);
        }
      follows |= states[i] != INPUT_DATA;
      has_data |= states[i] == INPUT_DATA;
    }
  if (hint.count == 0 || !has_data)
    return NULL;
  hint.patterns = cover (source, states);
  return g_memdup2 (&hint, sizeof hint);
}

void
hr_weight_hint_free (HrWeightHint *self)
{
  g_ptr_array_unref (self->patterns);
  g_free (self);
}

char *
hr_weight_hint_dup_finding (const HrWeightHint *self)
{
  g_autofree char *size = hr_format_bytes (self->bytes);

  return g_strdup_printf (
      g_dngettext (
          GETTEXT_PACKAGE, "%u input of %s looks like a weight, but counts as an activation.",
          "%u inputs of %s in all look like weights, but count as activations.", self->count),
      self->count, size);
}

char *
hr_weight_hint_dup_options (const HrWeightHint *self)
{
  GString *options = g_string_new (NULL);

  for (guint i = 0; i < self->patterns->len; i++)
    {
      g_autofree char *quoted = g_shell_quote (self->patterns->pdata[i]);

      g_string_append_printf (options, "%s--as-weights=%s", i > 0 ? " " : "", quoted);
    }
  return g_string_free (options, FALSE);
}

char *
hr_weight_hint_dup_advice (const HrWeightHint *self)
{
  g_autofree char *finding = hr_weight_hint_dup_finding (self),
                  *options = hr_weight_hint_dup_options (self);

  /* Translators: a sentence about inputs that look like weights, and options to type. */
  return g_strdup_printf (_ ("%s To change that, add %s"), finding, options);
}
