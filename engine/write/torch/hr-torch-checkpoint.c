#include "engine/write/torch/hr-torch-checkpoint.h"

#include "engine/base/hr-error.h"
#include "engine/bind/hr-rewrite.h"
#include "engine/chunk/hr-recompute.h"
#include "engine/rules/hr-node.h"
#include "engine/train/hr-loss.h"

struct _HrCheckpoint
{
  HrTorchWriter *writer;
  gsize start;        /* in the code */
  GHashTable *before; /* the variables that held something then */
  const char *gradients;
  gsize opening; /* the length of what every body starts with */
};

HrCheckpoint *
hr_checkpoint_begin (HrTorchWriter *writer, const char *gradients)
{
  HrCheckpoint *self = g_new (HrCheckpoint, 1);
  GHashTableIter iter;
  gpointer name;

  *self = (HrCheckpoint){ writer, writer->code->len, g_hash_table_new (g_str_hash, g_str_equal),
                          gradients };
  for (g_hash_table_iter_init (&iter, writer->taken); g_hash_table_iter_next (&iter, &name, NULL);)
    if (!g_hash_table_contains (writer->reserved, name))
      g_hash_table_add (self->before, name);
  writer->indent++;
  hr_torch_trim_heap (writer);
  self->opening = writer->code->len - self->start;
  return self;
}

/* Adds the variables of @among that @text names to @found, each once. */
static void
find_variables (const HrTorchWriter *writer, const char *text, GHashTable *among, GPtrArray *found)
{
  g_autoptr (GRegex) words = g_regex_new ("#.*|(?<![.\\w])[A-Za-z_]\\w*(?![\\w=(])", 0, 0, NULL);
  g_autoptr (GMatchInfo) match = NULL;

  for (g_regex_match (words, text, 0, &match); g_match_info_matches (match);
       g_match_info_next (match, NULL))
    {
      g_autofree char *word = g_match_info_fetch (match, 0);

      if (g_hash_table_contains (among, word) && !g_hash_table_contains (writer->reserved, word))
        hr_names_set (found, word, TRUE);
    }
}

static const char *
join (HrTorchWriter *writer, const GPtrArray *names)
{
  const char *list = "";

  for (guint i = 0; i < names->len; i++)
    list =
        hr_torch_format (writer, "%s%s%s", list, i > 0 ? ", " : "", (const char *) names->pdata[i]);
  return list;
}

/* Takes @body, and gives it with a variable in the place of each weight, which @weights gets. */
static char *
pass_weights (HrTorchWriter *writer, char *body, GPtrArray *weights)
{
  g_autoptr (GRegex) uses = g_regex_new ("\\bself\\.(\\w+)", 0, 0, NULL);
  g_autoptr (GMatchInfo) match = NULL;
  g_autofree char *old = body;

  for (g_regex_match (uses, old, 0, &match); g_match_info_matches (match);
       g_match_info_next (match, NULL))
    {
      g_autofree char *name = g_match_info_fetch (match, 1);

      if (g_hash_table_contains (writer->weight_names, name))
        hr_names_set (weights, name, TRUE);
    }
  return g_regex_replace (uses, old, -1, 0, "self_\\1", 0, NULL);
}

/* The function runs again later, when its caller's variables hold other things. So it is given
 * every variable that it reads, and gives back those that it sets and that still hold something. */
void
hr_checkpoint_end (HrCheckpoint *self)
{
  HrTorchWriter *writer = self->writer;
  g_autofree char *body = g_strdup (writer->code->str + self->start);
  g_autoptr (GRegex) values = g_regex_new ("^(.*?) = .*$|^.*$", G_REGEX_MULTILINE, 0, NULL);
  g_autofree char *targets = g_regex_replace (values, body, -1, 0, "\\1", 0, NULL);
  g_autoptr (GPtrArray) read = g_ptr_array_new_with_free_func (g_free),
                        set = g_ptr_array_new_with_free_func (g_free),
                        weights = g_ptr_array_new_with_free_func (g_free);
  const char *arguments, *results;

  find_variables (writer, body, self->before, read);
  if (self->gradients != NULL)
    body = pass_weights (writer, body, weights);
  find_variables (writer, targets, writer->taken, set);
  arguments = join (writer, read);
  results = join (writer, set);
  g_string_truncate (writer->code, self->start);
  writer->indent--;
  if (strlen (body) > self->opening)
    {
      const char *name = hr_torch_take_name (writer, "recomputed", TRUE);

      const char *parameters = arguments;

      for (guint i = 0; i < weights->len; i++)
        {
          parameters =
              hr_torch_format (writer, "%s, self_%s", parameters, (char *) weights->pdata[i]);
          arguments =
              hr_torch_format (writer, "%s, self.%s", arguments, (char *) weights->pdata[i]);
        }
      hr_torch_add_line (writer, "def %s(%s):", name, parameters);
      g_string_append (writer->code, body);
      hr_torch_add_line (writer, "    return %s", set->len > 0 ? results : "None");
      if (self->gradients != NULL)
        hr_torch_add_line (writer, "%s = sum_with_gradients(%s, %s, %s)", results, name,
                           self->gradients, arguments);
      else
        hr_torch_add_line (writer, "%s%scheckpoint(%s, %s%suse_reentrant=False)", results,
                           set->len > 0 ? " = " : "", name, arguments, read->len > 0 ? ", " : "");
    }
  for (guint i = read->len; i-- > 0;)
    if (g_hash_table_contains (writer->taken, read->pdata[i]))
      g_ptr_array_remove_index (read, i);
  if (read->len > 0)
    hr_torch_add_line (writer, "del %s", join (writer, read));
  g_hash_table_unref (self->before);
  g_free (self);
}

/* A node of the script's graph, or the last of all for a tensor of the loss. */
static guint
find_producer (const HrGraph *graph, const char *name)
{
  const HrTensor *tensor = hr_graph_find_tensor (graph, name);

  return tensor != NULL ? tensor->producer : HR_NONE - 1;
}

guint
hr_checkpoint_find_range (const HrTorchWriter *writer, const HrStatement *statement, guint before)
{
  const HrGraph *graph = writer->script->shapes->graph;
  const HrTensor *made = statement->n_outputs > 0 && statement->outputs[0] != NULL
                             ? statement->outputs[0]->tensor
                             : NULL;
  guint node =
      statement->loop != NULL
          ? find_producer (graph,
                           hr_plan_get_region (writer->script->plan, statement->loop->region)->to)
      : made != NULL ? made->producer
      : statement->fork != NULL && statement->node == NULL && statement->fork->results->len > 0
          ? ((const HrOperand *) statement->fork->results->pdata[0])->tensor->producer
      : statement->node != NULL && (statement->fork != NULL || statement->turns != NULL)
          ? statement->node->id
          : HR_NONE;
  guint found = 0;

  /* Weights are prepared where they are first read. */
  if (writer->training == NULL || node == HR_NONE ||
      (made != NULL && !hr_tensor_is_transient (made)))
    return before;
  for (guint i = 0; i < writer->training->recomputed->len && (found == 0 || found != before); i++)
    {
      const HrRecompute *range = hr_plan_get_recompute (writer->training, i);

      if (node >= find_producer (graph, range->from) && node <= find_producer (graph, range->to))
        found = i + 1;
    }
  return found;
}

static const HrNode *
find_loss_node (const HrGraph *graph, const char *name)
{
  guint node = find_producer (graph, name);

  return node < hr_graph_get_n_nodes (graph) && node >= hr_graph_get_training (graph)->first_loss
             ? hr_graph_get_node (graph, node)
             : NULL;
}

HrPlan *
hr_checkpoint_dup_forward_plan (const HrGraph *graph, const HrPlan *plan)
{
  HrPlan *forward = hr_plan_dup (plan);

  forward->training.enabled = FALSE;
  g_array_set_size (forward->recomputed, 0);
  for (guint i = forward->regions->len; i-- > 0;)
    if (find_loss_node (graph, hr_plan_get_region (forward, i)->to) != NULL)
      g_array_remove_index (forward->regions, i);
  return forward;
}

static void
respell (const HrGraph *graph, char **name)
{
  const HrNode *node = find_loss_node (graph, *name);

  if (node == NULL)
    return;
  g_free (*name);
  *name = g_strconcat (HR_SPELT_LOSS_PREFIX, node->op_type, NULL);
}

HrPlan *
hr_checkpoint_dup_loss_plan (const HrGraph *graph, const HrPlan *plan)
{
  const HrTensor *labels = hr_graph_find_tensor (graph, HR_LABELS_NAME);
  guint n_forward =
      hr_graph_get_source (graph)->n_inputs + hr_graph_get_source (graph)->n_initializers;
  HrPlan *loss = hr_plan_dup (plan);

  loss->training.enabled = FALSE;
  loss->spelt_loss =
      hr_node_get_input (graph,
                         hr_graph_get_node (graph, hr_graph_get_training (graph)->first_loss), 0)
          ->name;
  g_array_set_size (loss->recomputed, 0);
  g_ptr_array_set_size (loss->dropped, 0);
  g_ptr_array_set_size (loss->outputs, 0);
  hr_names_set (loss->outputs, HR_SPELT_LOSS_PREFIX "value", TRUE);
  for (int axis = 0; labels != NULL && labels->id >= n_forward && axis < labels->shape.rank; axis++)
    {
      g_autofree char *dim = g_strdup_printf (HR_LABELS_NAME ":%d", axis);

      hr_plan_set_dim (loss, dim, labels->shape.dims[axis]);
    }
  for (guint i = 0; i < loss->regions->len; i++)
    {
      respell (graph, &hr_plan_get_region (loss, i)->from);
      respell (graph, &hr_plan_get_region (loss, i)->to);
    }
  return loss;
}
