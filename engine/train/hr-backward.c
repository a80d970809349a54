#include "engine/train/hr-backward.h"

#include "engine/base/hr-error.h"
#include "engine/binder/hr-binder.h"
#include "engine/graph/hr-graph-builder.h"
#include "engine/train/hr-formula.h"
#include "engine/train/hr-frozen.h"
#include "engine/train/hr-learning.h"
#include "engine/train/hr-loss.h"
#include "engine/train/hr-rule-cache.h"

#define GRADIENT_SUFFIX "#grad"

/* What is known of a forward tensor. */
typedef struct
{
  gboolean learnt, probed;
  gboolean varies;    /* it depends on a learnt weight or a probe */
  gboolean matters;   /* the loss depends on it in a way that has a slope */
  guint first_reader; /* the node whose backward ops complete its gradient */
  guint gradient;     /* the sum so far, or HR_NONE */
  guint output;       /* the tensor that gives its gradient out, or HR_NONE */
} Flow;

typedef struct
{
  HrBinder binder;
  HrGraph *graph;
  HrTrainingInfo *info;
  GHashTable *cache;
  Flow *flows;
  guint n_forward_tensors;
  HrExpansion x;
  guint first_added; /* the first node of the expansion under way */
} Differentiator;

/* Lets the binder go on from a graph that is bound already. */
static void
resume (HrBinder *binder, HrGraph *forward)
{
  hr_binder_init (binder, hr_graph_get_model (forward), hr_graph_get_source (forward), NULL);
  hr_graph_unref (binder->graph);
  binder->graph = hr_graph_new_derived (forward);
  binder->pool = hr_graph_get_pool (binder->graph);
  binder->depth = 1;
  hr_graph_clear_outputs (binder->graph);
  for (guint id = 0; id < hr_graph_get_n_nodes (forward); id++)
    hr_graph_add_node (binder->graph, hr_graph_get_node (forward, id));
  g_array_set_size (binder->facts, hr_graph_get_n_tensors (forward));
  for (guint id = 0; id < binder->facts->len; id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (forward, id);

      if (tensor->value != NULL)
        hr_binder_get_facts (binder, id)->known =
            hr_tensor_is_transient (tensor) ? HR_KNOWN_GIVEN : HR_KNOWN_STATIC;
    }
}

/* New tensors are named after @name, so that they are the same at every size. */
static void
begin (Differentiator *self, const HrNode *node, const char *name, const char *suffix)
{
  g_autofree char *prefix = g_strconcat (name, suffix, NULL);

  self->binder.source = node->source;
  self->first_added = hr_graph_get_n_nodes (self->graph);
  self->x = (HrExpansion){ self->graph, node, &self->binder,
                           .prefix = hr_pool_strdup (self->binder.pool, prefix) };
}

static gboolean
end (Differentiator *self, GError **error)
{
  const HrNode *forward = self->x.node;

  for (guint id = self->first_added; id < hr_graph_get_n_nodes (self->graph); id++)
    {
      HrNode *node = hr_graph_edit_node (self->graph, id);

      node->source = forward->source;
      node->module = forward->module;
      node->forward = forward->id;
    }
  if (self->x.error == NULL)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&self->x.error));
  return FALSE;
}

static const char *
get_label (const HrGraph *graph, const HrNode *node)
{
  guint output = 0;

  while (node->outputs[output] == HR_NONE)
    output++;
  return hr_graph_get_tensor (graph, node->outputs[output])->name;
}

static gboolean
choose_sources (Differentiator *self, const HrGraph *forward, const HrTraining *training,
                guint loss, GError **error)
{
  g_autofree guint8 *frozen = g_new0 (guint8, self->n_forward_tensors + 1),
                    *spared = g_new0 (guint8, self->n_forward_tensors + 1);

  hr_graph_choose_parameters (self->graph, loss);
  for (guint i = 0; i < training->frozen->len; i++)
    if (!hr_graph_mark_weights (self->graph, training->frozen->pdata[i], frozen))
      return hr_fail (error, HR_ERROR_INVALID,
                      _ ("The model has no weight or module “%s” to freeze"),
                      (const char *) training->frozen->pdata[i]);
  for (guint i = 0; i < training->only->len; i++)
    if (!hr_graph_mark_weights (self->graph, training->only->pdata[i], spared))
      return hr_fail (error, HR_ERROR_INVALID,
                      _ ("The model has no weight or module “%s” to train"),
                      (const char *) training->only->pdata[i]);
  for (guint id = 0; id < self->n_forward_tensors; id++)
    {
      HrTensor *tensor = hr_graph_edit_tensor (self->graph, id);
      gboolean learnt;

      if (frozen[id] ||
          (training->only->len > 0 && !spared[id] && tensor->learning == HR_LEARNING_TRAINED))
        tensor->learning = HR_LEARNING_FROZEN;
      learnt = tensor->learning == HR_LEARNING_TRAINED;
      self->flows[id] = (Flow){ learnt, .varies = learnt, .first_reader = HR_NONE,
                                .gradient = HR_NONE, .output = HR_NONE };
    }
  for (guint i = 0; i < training->probes->len; i++)
    {
      const HrTensor *tensor = hr_graph_find_tensor (forward, training->probes->pdata[i]);

      if (tensor == NULL || !hr_dtype_is_float (tensor->dtype))
        return hr_fail (
            error, HR_ERROR_INVALID,
            tensor == NULL
                ? _ ("The model has no tensor “%s” to probe")
                : _ ("“%s” has no gradient to probe, since it holds no floating-point numbers"),
            (const char *) training->probes->pdata[i]);
      self->flows[tensor->id].probed = self->flows[tensor->id].varies = TRUE;
    }
  return TRUE;
}

/* Whether a gradient flows to input @index. Through an op with no rule, it would. */
static gboolean
passes (const Differentiator *self, const HrNode *node, const HrGradientRule *rule,
        const HrFormula *formula, guint index)
{
  const Flow *flow = node->inputs[index] != HR_NONE ? &self->flows[node->inputs[index]] : NULL;

  if (flow == NULL || !flow->varies ||
      (node->source != NULL && node->source->is_detached && !node->expanded))
    return FALSE;
  if (rule == NULL)
    return hr_node_reads (node, index);
  if (rule->flags & HR_RULE_STATISTICS && index >= 3 && !flow->probed &&
      !hr_graph_get_tensor (self->graph, node->inputs[index])->from_inputs)
    return FALSE;
  return formula->results[index] != HR_NONE;
}

static gboolean
find_wanted (const Differentiator *self, const HrNode *node, guint8 *wanted, gboolean *cached)
{
  const HrGradientRule *rule = hr_gradient_choose (self->graph, node);
  const HrFormula *formula = rule != NULL ? hr_formula_get (rule, node, cached) : NULL;
  gboolean any = FALSE;

  for (guint i = 0; i < node->n_inputs; i++)
    any |= wanted[i] = (guint8) passes (self, node, rule, formula, i);
  return any;
}

static gboolean
reads_varying (const Differentiator *self, const HrNode *node)
{
  for (guint i = 0; node->role != HR_NODE_DEAD && i < node->n_inputs; i++)
    if (node->inputs[i] != HR_NONE && self->flows[node->inputs[i]].varies)
      return TRUE;
  return FALSE;
}

static void
find_varying (Differentiator *self)
{
  for (guint id = 0; id < self->info->first_backward; id++)
    {
      const HrNode *node = hr_graph_get_node (self->graph, id);
      g_autofree guint8 *wanted = g_new (guint8, node->n_inputs + 1);
      gboolean cached = FALSE;

      if (!reads_varying (self, node) || !find_wanted (self, node, wanted, &cached))
        continue;
      if (hr_gradient_find (node->def) != NULL)
        ++*(cached ? &self->info->formula_hits : &self->info->formula_misses);
      for (guint i = 0; i < node->n_outputs; i++)
        if (node->outputs[i] != HR_NONE &&
            hr_dtype_is_float (hr_graph_get_tensor (self->graph, node->outputs[i])->dtype))
          self->flows[node->outputs[i]].varies = TRUE;
    }
}

static gboolean
is_on_path (const Differentiator *self, const HrNode *node)
{
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE && self->flows[node->outputs[i]].matters)
      return reads_varying (self, node);
  return FALSE;
}

static gboolean
find_paths (Differentiator *self, guint loss, GError **error)
{
  self->flows[loss].matters = TRUE;
  for (guint id = self->info->first_backward; id-- > 0;)
    {
      const HrNode *node = hr_graph_get_node (self->graph, id);
      g_autofree guint8 *wanted = g_new (guint8, node->n_inputs + 1);
      const HrGradientRule *rule;

      if (!is_on_path (self, node) || !find_wanted (self, node, wanted, NULL))
        continue;
      rule = hr_gradient_choose (self->graph, node);
      if (rule == NULL)
        return hr_fail (error, HR_ERROR_UNSUPPORTED,
                        _ ("Headroom has no gradient rule for the op %s, which makes “%s”; freeze "
                           "the weights before it to train the rest"),
                        node->op_type, get_label (self->graph, node));
      for (guint i = 1; i < node->n_outputs && !(rule->flags & HR_RULE_MANY_OUTPUTS); i++)
        if (node->outputs[i] != HR_NONE && self->flows[node->outputs[i]].matters)
          return hr_fail (
              error, HR_ERROR_UNSUPPORTED,
              _ ("Headroom has no gradient rule for “%s”, which is output %u of the op %s"),
              hr_graph_get_tensor (self->graph, node->outputs[i])->name, i, node->op_type);
      for (guint i = 0; i < node->n_inputs; i++)
        if (wanted[i])
          {
            self->flows[node->inputs[i]].matters = TRUE;
            self->flows[node->inputs[i]].first_reader = id;
          }
    }
  return TRUE;
}

/* Gives a finished gradient a tensor that owns all of its memory. */
static void
give_out (Differentiator *self, guint id)
{
  Flow *flow = &self->flows[id];
  const HrTensor *of = hr_graph_get_tensor (self->graph, id), *sum;
  HrTensor *output;

  if (flow->output != HR_NONE || !(flow->learnt || flow->probed))
    return;
  flow->output = flow->gradient != HR_NONE ? flow->gradient
                                           : hr_emit_full (&self->x, of->dtype, &of->shape, 0);
  if (self->x.error != NULL)
    return;
  sum = hr_graph_get_tensor (self->graph, flow->output);
  if (sum->gradient_of != NULL || sum->producer < self->first_added ||
      hr_graph_get_node (self->graph, sum->producer)->def->view != NULL)
    flow->output = hr_emit (&self->x, "Sum", flow->output);
  if (self->x.error != NULL)
    return;
  output = hr_graph_edit_tensor (self->graph, flow->output);
  output->gradient_of = of->name;
  output->outside_arena = flow->learnt && flow->matters;
}

static gboolean
add_backward (Differentiator *self, const HrNode *node, GError **error)
{
  const HrGradientRule *rule = hr_gradient_choose (self->graph, node);
  g_autofree guint8 *wanted = g_new (guint8, node->n_inputs + 1);
  g_autofree guint *gradients = g_new (guint, node->n_outputs + node->n_inputs);
  guint *results = gradients + node->n_outputs;
  HrGradient gradient = { &self->x, node, gradients, HR_NONE };

  if (!find_wanted (self, node, wanted, NULL))
    return TRUE;
  begin (self, node, get_label (self->graph, node), GRADIENT_SUFFIX);
  for (guint i = 0; i < node->n_outputs; i++)
    gradients[i] = node->outputs[i] != HR_NONE ? self->flows[node->outputs[i]].gradient : HR_NONE;
  if (rule->flags & HR_RULE_ADDS)
    {
      gradient.so_far = self->flows[node->inputs[0]].gradient;
      self->flows[node->inputs[0]].gradient = HR_NONE;
    }
  if (hr_rule_cache_apply (self->cache, rule, &gradient, wanted, results))
    self->info->specialised_hits++;
  else
    self->info->specialised_misses++;
  /* The names that follow must not depend on whether the rule was cached. */
  self->x.prefix =
      hr_pool_adopt (self->binder.pool, g_strconcat (self->x.prefix, "s", NULL), g_free);
  self->x.n_names[HR_SERIES_MAIN] = self->x.n_constants = 0;
  for (guint i = node->n_inputs; i-- > 0;)
    if (wanted[i])
      {
        guint *sum = &self->flows[node->inputs[i]].gradient;

        *sum = *sum == HR_NONE ? results[i] : hr_emit (&self->x, "Add", *sum, results[i]);
      }
  for (guint i = 0; i < node->n_inputs; i++)
    if (wanted[i] && self->flows[node->inputs[i]].first_reader == node->id)
      give_out (self, node->inputs[i]);
  if (self->x.error != NULL)
    g_prefix_error (&self->x.error, _ ("Cannot differentiate the op %s, which makes “%s”: "),
                    node->op_type, get_label (self->graph, node));
  return end (self, error);
}

static gboolean
add_backward_pass (Differentiator *self, guint loss, GError **error)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, loss);

  begin (self, hr_graph_get_node (self->graph, tensor->producer), tensor->name, "#seed");
  self->flows[loss].gradient = hr_emit_full (&self->x, tensor->dtype, &tensor->shape, 1);
  /* No op adds to these. */
  for (guint id = 0; id < self->n_forward_tensors; id++)
    if (self->flows[id].probed && self->flows[id].first_reader == HR_NONE)
      give_out (self, id);
  if (!end (self, error))
    return FALSE;
  for (guint id = self->info->first_backward; id-- > 0;)
    if (is_on_path (self, hr_graph_get_node (self->graph, id)) &&
        !add_backward (self, hr_graph_get_node (self->graph, id), error))
      return FALSE;
  return TRUE;
}

static void
add_outputs (Differentiator *self, guint loss)
{
  for (guint id = 0; id < self->n_forward_tensors; id++)
    if (self->flows[id].learnt && !self->flows[id].matters)
      hr_graph_edit_tensor (self->graph, id)->learning = HR_LEARNING_NO_SLOPE;
  hr_graph_add_output (self->graph, loss);
  for (gboolean weights = TRUE; weights >= FALSE; weights--)
    for (guint id = 0; id < self->n_forward_tensors; id++)
      {
        guint output = self->flows[id].output;

        if (output == HR_NONE ||
            hr_graph_get_tensor (self->graph, output)->outside_arena != weights)
          continue;
        hr_graph_add_output (self->graph, output);
        self->info->n_gradients += weights;
      }
}

/* Drops the steps that only the model's other outputs needed, and takes out of the program what the
 * new nodes make of weights alone. */
static void
assign_roles (Differentiator *self, guint first_new)
{
  HrGraph *graph = self->graph;
  g_autofree guint8 *needed = g_new0 (guint8, hr_graph_get_n_tensors (graph) + 1);

  for (guint id = hr_graph_get_n_nodes (graph); id-- > 0;)
    {
      HrNode *node = hr_graph_edit_node (graph, id);
      gboolean runs = FALSE;

      for (guint i = 0; i < node->n_outputs; i++)
        runs |=
            node->outputs[i] != HR_NONE &&
            (needed[node->outputs[i]] || hr_graph_get_tensor (graph, node->outputs[i])->is_output);
      if (!runs && node->role != HR_NODE_FOLDED)
        node->role = HR_NODE_DEAD;
      for (guint i = 0; runs && i < node->n_inputs; i++)
        if (hr_node_reads (node, i))
          needed[node->inputs[i]] = TRUE;
    }
  for (guint id = first_new; id < hr_graph_get_n_nodes (graph); id++)
    {
      HrNode *node = hr_graph_edit_node (graph, id);

      if (node->role == HR_NODE_DATA && node->def->view != NULL && node->n_outputs == 1 &&
          hr_graph_get_tensor (graph, node->inputs[0])->kind >= HR_TENSOR_WEIGHT &&
          hr_graph_get_tensor (graph, node->inputs[0])->kind != HR_TENSOR_CONSTANT &&
          (node->n_inputs == 1 || !hr_node_reads (node, 1)))
        {
          node->role = HR_NODE_WEIGHTS;
          hr_graph_edit_tensor (graph, node->outputs[0])->kind = HR_TENSOR_DERIVED;
        }
    }
}

HrGraph *
hr_differentiate (HrGraph *forward, const HrTraining *training, GError **error)
{
  const HrTensor *source = hr_loss_find_source (forward, training->loss, error);
  g_autoptr (GHashTable) cache = hr_rule_cache_new ();
  g_autofree Flow *flows = NULL;
  Differentiator self = { .cache = cache };
  HrGraph *result = NULL;
  guint loss;

  if (source == NULL)
    return NULL;
  resume (&self.binder, forward);
  self.graph = self.binder.graph;
  self.info = hr_graph_begin_training (self.graph);
  begin (&self, hr_graph_get_node (self.graph, source->producer), source->name, "#loss");
  loss = hr_emit_loss (&self.x, training->loss, source->id);
  self.info->first_loss = hr_graph_get_n_nodes (forward);
  self.info->first_backward = hr_graph_get_n_nodes (self.graph);
  self.n_forward_tensors = hr_graph_get_n_tensors (self.graph);
  self.flows = flows = g_new (Flow, self.n_forward_tensors);
  if (end (&self, error) && choose_sources (&self, forward, training, loss, error))
    {
      find_varying (&self);
      if (!flows[loss].varies && training->probes->len == 0)
        hr_fail (error, HR_ERROR_INVALID,
                 _ ("There is nothing to train: the loss on “%s” depends on no parameter that is "
                    "not frozen"),
                 source->name);
      else if (find_paths (&self, loss, error) && add_backward_pass (&self, loss, error))
        {
          add_outputs (&self, loss);
          assign_roles (&self, self.info->first_loss);
          hr_graph_finish (self.graph);
          result = hr_graph_ref (self.graph);
        }
    }
  hr_binder_clear (&self.binder);
  return result;
}

gboolean
hr_graph_lacks_gradient (const HrGraph *graph, const char *name)
{
  const char *suffix = name != NULL ? strstr (name, GRADIENT_SUFFIX) : NULL;
  g_autofree char *forward = suffix != NULL ? g_strndup (name, (gsize) (suffix - name)) : NULL;

  return forward != NULL && hr_graph_get_training (graph) != NULL &&
         hr_graph_find_tensor (graph, forward) != NULL &&
         hr_graph_find_tensor (graph, name) == NULL;
}
