#include "ui/graph/hr-facts.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/shard/hr-exchange.h"
#include "engine/train/hr-learning.h"

#define MAX_LISTED 12
#define MAX_LETTERS 160

typedef struct
{
  const HrFigures *figures;
  const HrGraph *graph;
  const HrProgram *program;
  GArray *facts;
} Lister;

/* Takes @text. A name from a model can be any length. */
static char *
shorten (char *text)
{
  g_autofree char *whole = text;
  g_autofree char *start = NULL;

  if (text == NULL || g_utf8_strlen (text, -1) <= MAX_LETTERS)
    return g_steal_pointer (&whole);
  start = g_utf8_substring (text, 0, MAX_LETTERS);
  return g_strconcat (start, "…", NULL);
}

/* Takes @value. */
static HrFact *
add (Lister *self, HrFactKind kind, const char *label, char *value)
{
  HrFact fact = { kind, shorten (g_strdup (label)),
                  kind == HR_FACT_SENTENCE ? value : shorten (value), HR_NONE, HR_NONE };

  g_array_append_val (self->facts, fact);
  return &g_array_index (self->facts, HrFact, self->facts->len - 1);
}

static void
clear_fact (gpointer data)
{
  g_free (((HrFact *) data)->label);
  g_free (((HrFact *) data)->value);
}

static char *
format_rest (guint count)
{
  return g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "and %u more", "and %u more", count),
                          count);
}

/* "1×12×64 · float32 · 3 KiB". */
static char *
describe_tensor (const HrFigures *figures, guint id)
{
  const HrTensor *tensor = hr_graph_get_tensor (figures->snapshot->graph, id);
  g_autofree char *shape = hr_tensor_dup_shape_text (tensor);
  HrChange change = hr_figures_get_tensor_bytes (figures, id);
  g_autofree char *bytes = hr_change_to_string (change);

  return g_strdup_printf ("%s · %s%s%s", shape, hr_dtype_get_name (tensor->dtype),
                          change.after < change.before ? "\n" : " · ", bytes);
}

static char *
locate_node (const HrFigures *figures, guint node)
{
  guint entry = hr_outline_find_node (figures->outline, node);

  if (entry == HR_NONE)
    return g_strdup (hr_graph_get_node (figures->snapshot->graph, node)->module);
  return hr_outline_dup_place (figures->outline, entry);
}

char *
hr_facts_explain_life (const HrFigures *figures, guint id)
{
  const HrGraph *graph = figures->snapshot->graph;
  const HrStay *stay = hr_program_find_stay (hr_snapshot_get_program (figures->snapshot), id);
  g_autofree char *through = NULL;
  g_autofree char *owner = NULL;
  const char *reader;

  if (hr_figures_is_rebuilt (figures, id))
    return g_strdup (_ ("It is not kept, but computed again wherever it is read."));
  if (stay == NULL)
    return NULL;
  reader =
      stay->last_reader != HR_NONE ? hr_graph_get_node (graph, stay->last_reader)->op_type : NULL;
  if (stay->tensor != id)
    {
      owner = shorten (hr_tensor_dup_short_name (hr_graph_get_tensor (graph, stay->tensor)));
      return g_strdup_printf (_ ("It is a view of “%s”, and takes no memory of its own."), owner);
    }
  if (stay->through != HR_NONE && stay->through != id)
    through = shorten (hr_tensor_dup_short_name (hr_graph_get_tensor (graph, stay->through)));
  if (stay->reason == HR_ALIVE_OUTPUT && through != NULL)
    return g_strdup_printf (_ ("It stays to the end, because the output “%s” is a view of it."),
                            through);
  if (stay->reason == HR_ALIVE_OUTPUT)
    return g_strdup (_ ("It stays to the end, because it is an output of the model."));
  if (stay->reason == HR_ALIVE_INPUT)
    return g_strdup (_ ("It stays to the end, because the caller holds it."));
  if (stay->reason == HR_ALIVE_REUSE)
    return g_strdup_printf (
        _ ("It stays until step %u, because the runtime keeps its buffer for a later tensor."),
        stay->last_step);
  if (stay->reason == HR_ALIVE_LOOP)
    return g_strdup_printf (_ ("It stays until step %u, because every chunk of a region needs it."),
                            stay->last_step);
  if (reader == NULL)
    return g_strdup (_ ("Nothing reads it, so it goes at once."));
  if (through != NULL)
    return g_strdup_printf (
        _ ("It stays until step %u, where %s reads “%s”, which is a view of it."), stay->last_step,
        reader, through);
  return g_strdup_printf (_ ("It stays until step %u, where %s is the last to read it."),
                          stay->last_step, reader);
}

static void
add_node_link (Lister *self, guint node)
{
  add (self, HR_FACT_LINK, hr_graph_get_node (self->graph, node)->op_type,
       locate_node (self->figures, node))
      ->node = node;
}

static void
add_tensor_links (Lister *self, const char *heading, const guint *tensors, guint count)
{
  if (count > 0)
    add (self, HR_FACT_HEADING, heading, NULL);
  for (guint i = 0; i < MIN (count, MAX_LISTED); i++)
    if (tensors[i] != HR_NONE)
      {
        const HrTensor *tensor = hr_graph_get_tensor (self->graph, tensors[i]);
        g_autofree char *name = hr_tensor_dup_short_name (tensor);
        g_autofree char *label =
            g_strdup_printf (hr_tensor_is_transient (tensor)      ? "%s"
                             : tensor->kind == HR_TENSOR_CONSTANT ? _ ("%s (constant)")
                                                                  : _ ("%s (weight)"),
                             name);

        add (self, HR_FACT_LINK, label, describe_tensor (self->figures, tensors[i]))->tensor =
            tensors[i];
      }
  if (count > MAX_LISTED)
    add (self, HR_FACT_SENTENCE, NULL, format_rest (count - MAX_LISTED));
}

/* Its lifetime and its readers. */
static void
add_fate (Lister *self, guint id)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, id);
  const HrStay *stay = hr_program_find_stay (self->program, id);
  char *why = hr_facts_explain_life (self->figures, id);

  if (stay != NULL && !hr_figures_is_rebuilt (self->figures, id))
    add (self, HR_FACT_PAIR, _ ("Lifetime"),
         stay->first_step == stay->last_step
             ? g_strdup_printf (_ ("step %u"), stay->first_step)
             : g_strdup_printf (_ ("steps %u to %u"), stay->first_step, stay->last_step));
  if (why != NULL)
    add (self, HR_FACT_SENTENCE, NULL, why);
  if (tensor->n_readers > 0)
    add (self, HR_FACT_HEADING, _ ("Read by"), NULL);
  for (guint i = 0; i < MIN (tensor->n_readers, MAX_LISTED); i++)
    add_node_link (self, tensor->readers[i]);
  if (tensor->n_readers > MAX_LISTED)
    add (self, HR_FACT_SENTENCE, NULL, format_rest (tensor->n_readers - MAX_LISTED));
}

static void
add_sizes (Lister *self, guint id)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, id);
  const HrStay *stay = hr_program_find_stay (self->program, id);
  HrChange bytes = hr_figures_get_tensor_bytes (self->figures, id);

  add (self, HR_FACT_PAIR, _ ("Shape"), hr_tensor_dup_shape_text (tensor));
  if (stay != NULL && stay->tensor == id && bytes.after < bytes.before)
    add (self, HR_FACT_PAIR, _ ("One chunk"), hr_shape_to_string (&stay->shape));
  add (self, HR_FACT_PAIR, _ ("Type"), g_strdup (hr_dtype_get_name (tensor->dtype)));
  add (self, HR_FACT_PAIR, _ ("Size"), hr_change_to_string (bytes));
}

static void
list_tensor (Lister *self, guint id)
{
  static const char *const kinds[] = {
    [HR_TENSOR_ACTIVATION] = N_ ("Tensor"), [HR_TENSOR_INPUT] = N_ ("Input of the model"),
    [HR_TENSOR_WEIGHT] = N_ ("Weight"),     [HR_TENSOR_DERIVED] = N_ ("Made once from weights"),
    [HR_TENSOR_CONSTANT] = N_ ("Constant"),
  };
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, id);

  add (self, HR_FACT_TITLE, tensor->name,
       g_strdup (tensor->is_output ? _ ("Output of the model") : _ (kinds[tensor->kind])));
  add_sizes (self, id);
  if (tensor->learning != HR_LEARNING_NONE)
    add (self, HR_FACT_SENTENCE, NULL,
         tensor->learning == HR_LEARNING_TRAINED
             ? g_strdup (_ ("It is trained."))
             /* Translators: the reason, such as “it is a mask”. */
             : g_strdup_printf (_ ("It is not trained: %s."),
                                hr_learning_get_reason (tensor->learning)));
  add_fate (self, id);
  if (tensor->producer == HR_NONE)
    return;
  add (self, HR_FACT_HEADING, _ ("Made by"), NULL);
  add_node_link (self, tensor->producer);
}

static char *
format_attribute (const HrAttr *attr)
{
  GString *text;

  if (attr->type == HR_ATTR_TENSOR && attr->tensor != NULL)
    {
      g_autofree char *shape = hr_shape_to_string (&attr->tensor->shape);

      return g_strdup_printf ("%s · %s", shape, hr_dtype_get_name (attr->tensor->dtype));
    }
  if (attr->type == HR_ATTR_GRAPH && attr->graph != NULL)
    return g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "a graph of %u op", "a graph of %u ops",
                                         attr->graph->n_nodes),
                            attr->graph->n_nodes);
  text = g_string_new (NULL);
  for (guint i = 0; i < attr->count && text->len <= MAX_LETTERS; i++)
    {
      g_string_append (text, i > 0 ? ", " : "");
      if (attr->type == HR_ATTR_FLOAT || attr->type == HR_ATTR_FLOATS)
        g_string_append_printf (text, "%g", attr->floats[i]);
      else if (attr->type == HR_ATTR_INT || attr->type == HR_ATTR_INTS)
        g_string_append_printf (text, "%" G_GINT64_FORMAT, attr->ints[i]);
      else if (attr->type == HR_ATTR_STRING || attr->type == HR_ATTR_STRINGS)
        g_string_append (text, attr->strings[i]);
    }
  return g_string_free (text, FALSE);
}

static void
add_attributes (Lister *self, const HrAttr *attrs, guint count)
{
  if (count > 0)
    add (self, HR_FACT_HEADING, _ ("Attributes"), NULL);
  for (guint i = 0; i < MIN (count, 3 * MAX_LISTED); i++)
    add (self, HR_FACT_PAIR, attrs[i].name, format_attribute (&attrs[i]));
}

static void
add_costs (Lister *self, const HrEntryFigures *costs)
{
  add (self, HR_FACT_PAIR, _ ("Peak while it runs"), hr_change_to_string (costs->peak));
  add (self, HR_FACT_PAIR, _ ("FLOPs"), hr_figures_format_flops (costs->flops));
  if (costs->weights > 0)
    add (self, HR_FACT_PAIR, _ ("Weights"), hr_format_bytes (costs->weights));
}

static void
list_op (Lister *self, guint id)
{
  const HrNode *node = hr_graph_get_node (self->graph, id);
  guint entry = hr_outline_find_node (self->figures->outline, id),
        step = hr_program_find_step (self->program, id);
  const HrEntryFigures *costs = entry != HR_NONE ? &self->figures->entries[entry] : NULL;

  add (self, HR_FACT_TITLE, node->op_type, locate_node (self->figures, id));
  if (node->name[0] != '\0')
    add (self, HR_FACT_PAIR, _ ("Name"), g_strdup (node->name));
  if (node->source != NULL && node->source->code != NULL)
    add (self, HR_FACT_PAIR, _ ("Source"), g_strdup (node->source->code));
  if (step != HR_NONE && costs != NULL)
    {
      add (self, HR_FACT_PAIR, C_ ("position in the program", "Step"),
           g_strdup_printf ("%u", step));
      add_costs (self, costs);
    }
  if (hr_node_get_exchange (node) != NULL)
    add (self, HR_FACT_PAIR, _ ("Sent by this device"),
         hr_format_bytes (hr_exchange_get_sent_bytes (hr_node_get_exchange (node))));
  if (hr_node_runs_elsewhere (node, self->graph))
    add (self, HR_FACT_SENTENCE, NULL, g_strdup (_ ("It runs on another device.")));
  else if (node->role != HR_NODE_DATA)
    add (self, HR_FACT_SENTENCE, NULL,
         g_strdup (node->role == HR_NODE_DEAD
                       ? _ ("No output needs it, so it never runs.")
                       : _ ("It is worked out once, before the model runs.")));
  add_attributes (self, node->attrs, node->n_attrs);
  add_tensor_links (self, _ ("Inputs"), node->inputs, node->n_inputs);
  if (node->n_outputs != 1 || node->outputs[0] == HR_NONE)
    {
      add_tensor_links (self, _ ("Outputs"), node->outputs, node->n_outputs);
      return;
    }
  add (self, HR_FACT_HEADING, _ ("Output"), NULL);
  add (self, HR_FACT_PAIR, _ ("Name"),
       g_strdup (hr_graph_get_tensor (self->graph, node->outputs[0])->name));
  add_sizes (self, node->outputs[0]);
  if (costs != NULL && costs->in_place)
    add (self, HR_FACT_SENTENCE, NULL,
         g_strdup (_ ("It is written over an input that nothing needs any more.")));
  add_fate (self, node->outputs[0]);
}

static int
compare_largest (gconstpointer a, gconstpointer b)
{
  guint64 first = (*(const HrEntryFigures *const *) a)->largest.before,
          second = (*(const HrEntryFigures *const *) b)->largest.before;

  return (first < second) - (first > second);
}

static void
list_several (Lister *self, const guint *nodes, guint n_nodes)
{
  const HrOutline *outline = self->figures->outline;
  guint common = hr_outline_find_common (outline, nodes, n_nodes), largest[5], n_largest = 0;
  const HrOutlineEntry *group = hr_outline_get_entry (outline, common != HR_NONE ? common : 0);
  g_autoptr (GPtrArray) ops = g_ptr_array_new ();
  g_autofree char *count = NULL;
  HrEntryFigures sum = { 0 };

  for (guint i = 0; i < n_nodes; i++)
    if (hr_outline_find_node (outline, nodes[i]) != HR_NONE)
      {
        HrEntryFigures *op = &self->figures->entries[hr_outline_find_node (outline, nodes[i])];

        hr_entry_figures_add (&sum, op);
        g_ptr_array_add (ops, op);
      }
  if (common != HR_NONE && common != 0 && ops->len == group->count)
    {
      add (self, HR_FACT_TITLE, group->label, hr_outline_dup_path (outline, group->parent));
      add (self, HR_FACT_PAIR, _ ("Ops"), g_strdup_printf ("%u", ops->len));
      sum = self->figures->entries[common];
    }
  else
    {
      count =
          g_strdup_printf (g_dngettext (GETTEXT_PACKAGE, "%u op", "%u ops", ops->len), ops->len);
      add (self, HR_FACT_TITLE, count,
           hr_outline_dup_path (outline, common != HR_NONE ? common : 0));
    }
  add_costs (self, &sum);
  if (group->kind == HR_ENTRY_COMPOSITE)
    add_attributes (self, hr_graph_get_node (self->graph, nodes[0])->source->attrs,
                    hr_graph_get_node (self->graph, nodes[0])->source->n_attrs);
  g_ptr_array_sort (ops, compare_largest);
  for (; n_largest < MIN (ops->len, G_N_ELEMENTS (largest)); n_largest++)
    largest[n_largest] = ((HrEntryFigures *) ops->pdata[n_largest])->tensor;
  add_tensor_links (self, _ ("Largest tensors"), largest, n_largest);
}

GArray *
hr_facts_list (const HrFigures *figures, const guint *nodes, guint n_nodes, guint tensor)
{
  Lister self = { figures, figures->snapshot->graph, hr_snapshot_get_program (figures->snapshot),
                  g_array_new (FALSE, FALSE, sizeof (HrFact)) };

  g_array_set_clear_func (self.facts, clear_fact);
  if (tensor != HR_NONE)
    list_tensor (&self, tensor);
  else if (n_nodes == 1)
    list_op (&self, nodes[0]);
  else if (n_nodes > 1)
    list_several (&self, nodes, n_nodes);
  return self.facts;
}

char *
hr_facts_summarise_tensors (const HrFigures *figures, const guint *tensors, guint count)
{
  GString *text = g_string_new (NULL);
  g_autofree char *rest = count > 4 ? format_rest (count - 4) : NULL;

  for (guint i = 0; i < MIN (count, 4); i++)
    if (tensors[i] != HR_NONE)
      {
        g_autofree char *name =
            shorten (g_strdup (hr_graph_get_tensor (figures->snapshot->graph, tensors[i])->name));
        g_autofree char *sizes = describe_tensor (figures, tensors[i]);

        g_string_append_printf (text, "%s%s\n%s", text->len > 0 ? "\n" : "", name, sizes);
      }
  if (rest != NULL)
    g_string_append_printf (text, "\n%s", rest);
  return g_string_free (text, FALSE);
}

char *
hr_facts_summarise_entry (const HrFigures *figures, guint index)
{
  const HrOutlineEntry *entry = hr_outline_get_entry (figures->outline, index);
  const HrEntryFigures *costs = &figures->entries[index];
  g_autofree char *title =
      shorten (hr_outline_entry_is_group (entry) ? hr_outline_dup_path (figures->outline, index)
                                                 : g_strdup (entry->label));
  g_autofree char *peak = hr_change_to_string (costs->peak);
  g_autofree char *flops = hr_figures_format_flops (costs->flops);
  g_autofree char *weights = hr_format_bytes (costs->weights);
  g_autofree char *outputs = NULL;
  const HrNode *node;

  if (hr_outline_entry_is_group (entry))
    return g_strdup_printf (_ ("%s\nPeak: %s\nFLOPs: %s\nWeights: %s"), title, peak, flops,
                            weights);
  if (entry->kind != HR_ENTRY_OP)
    return hr_facts_summarise_tensors (figures, &entry->id, 1);
  node = hr_graph_get_node (figures->snapshot->graph, entry->id);
  outputs = hr_facts_summarise_tensors (figures, node->outputs, node->n_outputs);
  return g_strdup_printf ("%s\n%s", title, outputs);
}
