#include "engine/bind/hr-bind.h"

#include "engine/bind/hr-bind-sizes.h"
#include "engine/bind/hr-rewrite.h"
#include "engine/bind/hr-streaming.h"
#include "engine/bind/hr-weight-inputs.h"
#include "engine/train/hr-backward.h"
#include "engine/train/hr-loss.h"

/* A node of weights alone may make this many elements for each that it reads, and be a weight. */
#define WEIGHT_GROWTH 2

typedef enum
{
  NEED_NOTHING,
  NEED_SHAPE, /* or its value, while binding */
  NEED_DATA,
} Need;

static gboolean
add_output (HrBinder *binder, HrScope *scope, const char *name, gboolean chosen, GError **error)
{
  g_autoptr (GArray) tensors = g_array_new (FALSE, FALSE, sizeof (guint));
  guint value = hr_scope_lookup (scope, name);

  if (value == HR_NONE && chosen)
    {
      const HrTensor *tensor = hr_graph_find_tensor (binder->graph, name);

      if (tensor == NULL)
        return hr_fail (error, HR_ERROR_INVALID, _ ("The model has no tensor called “%s”"), name);
      value = tensor->id;
    }
  if (value == HR_NONE)
    return hr_fail (error, HR_ERROR_INVALID, _ ("Nothing in the model produces its output “%s”"),
                    name);
  hr_binder_flatten (binder, value, tensors);
  for (guint i = 0; i < tensors->len; i++)
    hr_graph_add_output (binder->graph, g_array_index (tensors, guint, i));
  return TRUE;
}

/* The names that @pattern stands for: itself if a tensor has it, or else those of the outputs that
 * it matches, or else of all that the nodes make. */
static void
expand_pattern (const HrBinder *binder, const char *pattern, GPtrArray *names)
{
  const HrSourceGraph *graph = hr_model_get_graph (binder->model);
  gboolean is_pattern =
      strchr (pattern, '*') != NULL && hr_graph_find_tensor (binder->graph, pattern) == NULL;
  guint start = names->len;

  for (guint i = 0; i < graph->n_outputs && is_pattern; i++)
    if (hr_name_matches (pattern, graph->outputs[i].name))
      g_ptr_array_add (names, (gpointer) graph->outputs[i].name);
  is_pattern &= names->len == start;
  for (const HrSourceNode *node = graph->nodes; node < graph->nodes + graph->n_nodes && is_pattern;
       node++)
    for (guint i = 0; i < node->n_outputs; i++)
      if (node->outputs[i][0] != '\0' && hr_name_matches (pattern, node->outputs[i]))
        g_ptr_array_add (names, (gpointer) node->outputs[i]);
  if (names->len == start)
    g_ptr_array_add (names, (gpointer) pattern);
}

static gboolean
add_outputs (HrBinder *binder, HrScope *scope, const HrPlan *plan, GError **error)
{
  const HrSourceGraph *graph = hr_graph_get_source (binder->graph);
  gboolean chosen = plan != NULL && plan->outputs->len > 0;
  g_autoptr (GPtrArray) names = g_ptr_array_new ();
  g_autoptr (GHashTable) passed = g_hash_table_new (g_str_hash, g_str_equal);
  guint n_added = 0;

  for (guint i = 0; i < (chosen ? plan->outputs->len : graph->n_outputs); i++)
    if (chosen)
      expand_pattern (binder, plan->outputs->pdata[i], names);
    else
      g_ptr_array_add (names, (gpointer) graph->outputs[i].name);
  for (guint i = 0; plan != NULL && i < plan->dropped->len; i++)
    {
      const char *pattern = plan->dropped->pdata[i];
      gboolean is_name = hr_names_have (names, pattern), matches = FALSE;

      for (guint k = 0; k < names->len; k++)
        if (is_name ? g_str_equal (pattern, names->pdata[k])
                    : hr_name_matches (pattern, names->pdata[k]))
          {
            g_hash_table_add (passed, names->pdata[k]);
            matches = TRUE;
          }
      if (!matches)
        return hr_fail (error, HR_ERROR_INVALID, _ ("The model has no output “%s” to leave out"),
                        pattern);
    }
  for (guint i = 0; i < names->len; i++)
    {
      if (chosen ? !g_hash_table_add (passed, names->pdata[i])
                 : g_hash_table_contains (passed, names->pdata[i]))
        continue;
      if (!add_output (binder, scope, names->pdata[i], chosen, error))
        return FALSE;
      n_added++;
    }
  return n_added > 0 || names->len == 0 ||
         hr_fail (error, HR_ERROR_INVALID,
                  _ ("Every output is left out, so there is nothing to compute"));
}

static void
raise_need (guint8 *needs, guint tensor, Need need)
{
  needs[tensor] = MAX (needs[tensor], need);
}

/* The values that the needed part of the graph asked for are needed too, and computed by a run
 * unless binding worked them out. */
static void
need_asked (HrBinder *binder, gboolean whole_model, guint8 *needs)
{
  g_autoptr (GHashTable) awaited = g_hash_table_new (g_str_hash, g_str_equal);
  guint n_outputs;
  const guint *outputs = hr_graph_get_outputs (binder->graph, &n_outputs);
  guint end = whole_model ? G_MAXUINT : 0;

  for (guint i = 0; i < n_outputs; i++)
    {
      guint producer = hr_graph_get_tensor (binder->graph, outputs[i])->producer;

      needs[outputs[i]] = NEED_DATA;
      if (producer != HR_NONE)
        end = MAX (end, producer + 1);
    }
  for (guint i = 0; i < binder->asks->len; i++)
    {
      const HrAsk *ask = &g_array_index (binder->asks, HrAsk, i);

      if (ask->position >= end)
        break;
      if (!ask->awaited && (hr_graph_get_tensor (binder->graph, ask->tensor)->value == NULL ||
                            hr_binder_get_facts (binder, ask->tensor)->pending))
        continue;
      raise_need (needs, ask->tensor, ask->awaited ? NEED_DATA : NEED_SHAPE);
      if (ask->awaited && g_hash_table_add (awaited, (gpointer) ask->name))
        hr_graph_add_awaited (binder->graph, ask->name);
    }
}

/* Decides whether a node runs, from what is needed of its outputs, and passes the need on. */
static void
prune_node (HrBinder *binder, HrNode *node, guint8 *needs)
{
  Need need = NEED_NOTHING;
  gboolean evaluated = TRUE;

  for (guint i = 0; i < node->n_outputs; i++)
    {
      const HrTensor *output = hr_node_get_output (binder->graph, node, i);

      if (output == NULL)
        continue;
      need = MAX (need, needs[output->id]);
      evaluated &= output->value != NULL;
      /* Neither a size that was only assumed, nor a value that an earlier run gave, spares a node.
       */
      if (needs[output->id] == NEED_SHAPE &&
          (node->def == &hr_op_opaque || hr_binder_get_facts (binder, output->id)->given))
        need = NEED_DATA;
    }
  if (need == NEED_NOTHING)
    {
      node->role = HR_NODE_DEAD;
      return;
    }
  if (node->role != HR_NODE_FOLDED && need == NEED_SHAPE)
    {
      node->role = evaluated ? HR_NODE_FOLDED : HR_NODE_DEAD;
      for (guint i = 0; evaluated && i < node->n_outputs; i++)
        if (node->outputs[i] != HR_NONE)
          hr_graph_edit_tensor (binder->graph, node->outputs[i])->kind = HR_TENSOR_CONSTANT;
    }
  for (guint i = 0; i < node->n_inputs; i++)
    if (node->inputs[i] != HR_NONE)
      raise_need (needs, node->inputs[i],
                  node->role == HR_NODE_DATA && hr_node_reads (node, i) ? NEED_DATA : NEED_SHAPE);
}

static gboolean
makes_weights (const HrGraph *graph, const HrNode *node)
{
  double read = 0;
  double made = 0;

  for (guint i = 0; i < node->n_inputs; i++)
    if (hr_node_reads (node, i))
      {
        const HrTensor *input = hr_node_get_input (graph, node, i);

        if (hr_tensor_is_transient (input))
          return FALSE;
        read += (double) hr_shape_get_count (&input->shape);
      }
  for (guint i = 0; i < node->n_outputs; i++)
    {
      const HrTensor *output = hr_node_get_output (graph, node, i);

      if (output == NULL)
        continue;
      if (output->from_inputs)
        return FALSE;
      made += (double) hr_shape_get_count (&output->shape);
    }
  /* A foreign op may be random. */
  return !(node->def->flags & HR_OP_FOREIGN) && read > 0 && made <= WEIGHT_GROWTH * read;
}

static gboolean
assign_roles (HrBinder *binder, const HrPlan *plan, GError **error)
{
  HrGraph *graph = binder->graph;
  g_autofree guint8 *needs = g_new0 (guint8, hr_graph_get_n_tensors (graph) + 1);

  need_asked (binder, !hr_plan_changes_outputs (plan), needs);
  for (guint id = hr_graph_get_n_nodes (graph); id-- > 0;)
    prune_node (binder, hr_graph_edit_node (graph, id), needs);
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      HrNode *node = hr_graph_edit_node (graph, id);
      const GError *failure;

      if (node->role != HR_NODE_DATA)
        continue;
      failure = node->def == &hr_op_opaque ? g_hash_table_lookup (binder->failures, node) : NULL;
      if (failure != NULL)
        {
          g_propagate_error (error, g_error_copy (failure));
          return FALSE;
        }
      if (!makes_weights (graph, node))
        continue;
      node->role = HR_NODE_WEIGHTS;
      for (guint i = 0; i < node->n_outputs; i++)
        if (node->outputs[i] != HR_NONE)
          hr_graph_edit_tensor (graph, node->outputs[i])->kind = HR_TENSOR_DERIVED;
    }
  return TRUE;
}

static gboolean
has_input (const HrSourceGraph *graph, const char *name)
{
  for (guint i = 0; i < graph->n_inputs; i++)
    if (g_str_equal (graph->inputs[i].name, name))
      return TRUE;
  return FALSE;
}

/* The graph that gives what @plan asks for. */
static const HrSourceGraph *
find_source (HrModel *model, const HrPlan *plan, GHashTable *values, guint default_set,
             gboolean *guessed, GError **error)
{
  g_autofree char *key = plan != NULL ? hr_plan_dup_rewriting_key (plan) : NULL;
  const HrSourceGraph *source =
      key != NULL ? hr_model_find_variant (model, key) : hr_model_get_graph (model);
  g_auto (HrBinder) binder = { NULL };
  g_autoptr (HrScope) scope = NULL;
  g_autoptr (HrPool) pool = NULL;
  g_autoptr (HrPlan) sizes = NULL;

  if (source != NULL)
    return source;
  sizes = hr_plan_dup_sizes (plan);
  /* Labels that only the loss takes are not there yet. */
  for (guint i = sizes->dims->len; plan->spelt_loss != NULL && i-- > 0;)
    if (g_str_has_prefix (g_array_index (sizes->dims, HrPlanDim, i).name, HR_LABELS_NAME ":") &&
        !has_input (hr_model_get_graph (model), HR_LABELS_NAME))
      g_array_remove_index (sizes->dims, i);
  hr_binder_init (&binder, model, hr_model_get_graph (model), values);
  scope = hr_scope_new (&binder, NULL, hr_model_get_graph (model), "");
  if (!hr_bind_inputs (&binder, scope, sizes, default_set, guessed, error) ||
      !hr_scope_bind_nodes (scope, error) || !add_outputs (&binder, scope, NULL, error) ||
      !assign_roles (&binder, NULL, error))
    return NULL;
  hr_graph_finish (binder.graph);
  source = hr_graph_rewrite (binder.graph, plan, pool = hr_pool_new (), error);
  return source != NULL ? hr_model_keep_variant (model, key, source, g_steal_pointer (&pool))
                        : NULL;
}

static HrGraph *
bind_with_defaults (HrModel *model, const HrPlan *plan, GHashTable *values, GHashTable *elsewhere,
                    guint default_set, gboolean *guessed, GError **error)
{
  g_auto (HrBinder) binder = { NULL };
  g_autoptr (HrScope) scope = NULL;
  const HrSourceGraph *source = find_source (model, plan, values, default_set, guessed, error);

  if (source == NULL)
    return NULL;
  hr_binder_init (&binder, model, source, values);
  binder.trains = plan != NULL && plan->training.enabled;
  binder.trains_in_pytorch = binder.trains && plan->runtime == HR_RUNTIME_PYTORCH;
  binder.elsewhere = elsewhere;
  if (elsewhere != NULL)
    binder.guard = binder.list_guard = hr_size_number (hr_graph_get_algebra (binder.graph), TRUE);
  scope = hr_scope_new (&binder, NULL, source, "");
  if (!hr_bind_inputs (&binder, scope, plan, default_set, guessed, error) ||
      !hr_scope_bind_nodes (scope, error))
    return NULL;
  if (!add_outputs (&binder, scope, plan, error))
    {
      *guessed = FALSE;
      return NULL;
    }
  if (!assign_roles (&binder, plan, error))
    return NULL;
  hr_graph_finish (binder.graph);
  return hr_bind_check_bounds (&binder, error) ? g_steal_pointer (&binder.graph) : NULL;
}

/* A model whose weights are inputs has nothing to train until they are marked. */
static HrGraph *
differentiate (HrGraph *forward, const HrTraining *training, GError **error)
{
  g_autoptr (GError) failure = NULL;
  HrGraph *graph = hr_differentiate (forward, training, &failure);
  g_autoptr (HrWeightHint) hint = graph == NULL ? hr_weight_hint_new (forward) : NULL;
  g_autofree char *advice = hint != NULL ? hr_weight_hint_dup_advice (hint) : NULL;

  if (advice != NULL)
    g_set_error (error, failure->domain, failure->code, "%s. %s", failure->message, advice);
  else if (graph == NULL)
    g_propagate_error (error, g_steal_pointer (&failure));
  return graph;
}

HrGraph *
hr_bind (HrModel *model, const HrPlan *plan, GHashTable *values, GError **error)
{
  g_autoptr (GError) failure = NULL;
  gboolean guessed = FALSE;
  HrGraph *graph = bind_with_defaults (model, plan, values, NULL, 0, &guessed, &failure);

  if (guessed && g_error_matches (failure, HR_ERROR, HR_ERROR_INVALID))
    for (guint set = 1; graph == NULL && set < HR_N_DEFAULT_SETS; set++)
      {
        g_autoptr (GError) ignored = NULL;

        graph = bind_with_defaults (model, plan, values, NULL, set, &guessed, &ignored);
      }
  if (graph == NULL)
    g_propagate_error (error, g_steal_pointer (&failure));
  if (graph != NULL && plan != NULL && plan->training.enabled)
    {
      g_autoptr (HrGraph) forward = graph;

      return differentiate (forward, &plan->training, error);
    }
  if (graph != NULL && plan != NULL && hr_plan_streams (plan))
    {
      g_autoptr (HrGraph) whole = graph;

      return hr_graph_stream (whole);
    }
  return graph;
}

HrGraph *
hr_bind_in_form (const HrGraph *graph, const HrPlan *plan, GError **error)
{
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (plan);
  guint count;
  const HrDim *dims = hr_graph_get_dims (graph, &count);

  for (guint i = 0; i < count; i++)
    if (!dims[i].is_default)
      hr_plan_set_dim (sizes, dims[i].name, dims[i].size);
  return hr_bind (hr_graph_get_model (graph), sizes, NULL, error);
}

HrGraph *
hr_bind_for_export (HrModel *model, const HrPlan *plan, GHashTable *elsewhere, GError **error)
{
  g_autoptr (GHashTable) none = g_hash_table_new (NULL, NULL);
  gboolean guessed;

  return bind_with_defaults (model, plan, NULL, elsewhere != NULL ? elsewhere : none, 0, &guessed,
                             error);
}

GHashTable *
hr_bind_former_names (HrModel *model, const HrPlan *plan)
{
  GHashTable *names = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  g_auto (HrBinder) binder = { NULL };
  g_autoptr (HrScope) scope = NULL;
  gboolean guessed;

  hr_binder_init (&binder, model, hr_model_get_graph (model), NULL);
  binder.trains = plan->training.enabled;
  binder.former_names = names;
  scope = hr_scope_new (&binder, NULL, hr_model_get_graph (model), "");
  /* Whatever fails here is reported when the plan is used. */
  if (hr_bind_inputs (&binder, scope, plan, 0, &guessed, NULL))
    hr_scope_bind_nodes (scope, NULL);
  return names;
}
