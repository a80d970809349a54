#include "engine/chunk/hr-mirror.h"

#include "engine/base/hr-error.h"
#include "engine/rules/hr-op.h"

typedef struct
{
  const HrGraph *graph;
  const guint *nodes;
  guint n_nodes;
  HrTrace *trace;
  HrCombiner *combiners; /* by node of the run */
  GHashTable *forward;   /* from a node of the bound graph to its HrMember in the forward loop */
} Mirror;

gboolean
hr_mirror_find_range (const HrGraph *graph, guint first, guint last, guint *backward_first,
                      guint *backward_last)
{
  *backward_first = HR_NONE;
  for (guint id = hr_graph_get_training (graph)->first_backward; id < hr_graph_get_n_nodes (graph);
       id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      if (node->role != HR_NODE_DATA || node->forward < first || node->forward > last)
        continue;
      *backward_first = MIN (*backward_first, id);
      *backward_last = id;
    }
  return *backward_first != HR_NONE;
}

const char *
hr_mirror_check (const HrLoop *forward)
{
  if (forward->softmax != HR_NONE)
    return _ ("The backward pass of a softmax needs the whole of its axis.");
  if (forward->n_spans > 1)
    return _ ("Its chunks read overlapping or shifted positions, which the backward pass cannot do "
              "in chunks.");
  return NULL;
}

/* A node's index in the run, or HR_NONE. */
static guint
find_index (const Mirror *self, guint node)
{
  const guint *found = bsearch (&node, self->nodes, self->n_nodes, sizeof (guint), hr_compare_ids);

  return found != NULL ? (guint) (found - self->nodes) : HR_NONE;
}

/* Where an input is ready. If that is inside, @cut gets how it is made. */
static HrPlace
locate (const Mirror *self, const HrNode *node, guint input, const HrCut **cut)
{
  guint index =
      hr_node_reads (node, input)
          ? find_index (self, hr_graph_get_tensor (self->graph, node->inputs[input])->producer)
          : HR_NONE;
  guint output = 0;

  if (index == HR_NONE || self->trace->places[index] == HR_PLACE_BEFORE)
    return HR_PLACE_BEFORE;
  if (self->trace->places[index] == HR_PLACE_AFTER || self->combiners[index] != HR_COMBINE_NONE)
    return HR_PLACE_AFTER;
  while (hr_graph_get_node (self->graph, self->nodes[index])->outputs[output] !=
         node->inputs[input])
    output++;
  *cut = &self->trace->members[index].outputs[output];
  return HR_PLACE_INSIDE;
}

static gboolean
can_accumulate (const HrGraph *graph, const HrNode *node, int factor)
{
  HrCombiner combiner = node->rule->factors[factor].combiner;
  HrDtype dtype = hr_graph_get_tensor (graph, node->outputs[0])->dtype;

  for (guint i = 0; i < MIN (node->n_inputs, 32); i++)
    if (node->rule->addends >> i & 1 && hr_node_reads (node, i))
      return FALSE;
  return (combiner == HR_COMBINE_SUM || combiner == HR_COMBINE_MEAN) && node->n_outputs == 1 &&
         (dtype == HR_F32 || dtype == HR_F64);
}

static gboolean
cut_from (Mirror *self, guint index, guint input, const HrCut *cut)
{
  HrMember *member = &self->trace->members[index];
  const HrNode *node = hr_graph_get_node (self->graph, member->node);
  int factor = node->rule != NULL && !node->rule->regroups
                   ? node->rule->inputs[input].factors[cut->axis]
                   : HR_NO_FACTOR;
  HrRefusal refusal;

  if (factor == HR_NO_FACTOR || node->rule->factors[factor].kind != HR_FACTOR_REDUCED)
    return hr_cut_forward (self->graph, member, input, cut, &refusal);
  if (!can_accumulate (self->graph, node, factor) ||
      !hr_cut_factor (self->graph, member, factor, cut, &refusal))
    return FALSE;
  self->combiners[index] = node->rule->factors[factor].combiner;
  return TRUE;
}

/* How the forward loop cut @tensor, or the output that it is the gradient of. NULL if it did not.
 */
static const HrCut *
suggest_cut (const Mirror *self, const HrMember *forward, const HrTensor *tensor)
{
  const HrNode *node = hr_graph_get_node (self->graph, forward->node);
  const HrNode *producer =
      tensor->producer != HR_NONE ? hr_graph_get_node (self->graph, tensor->producer) : NULL;
  gboolean is_gradient =
      producer != NULL &&
      producer->original >= hr_graph_get_training (self->graph)->first_backward &&
      producer->forward != node->original;

  for (guint i = 0; i < node->n_inputs + node->n_outputs; i++)
    {
      gboolean is_input = i < node->n_inputs;
      guint id = is_input ? node->inputs[i] : node->outputs[i - node->n_inputs];
      const HrCut *cut = is_input ? &forward->inputs[i] : &forward->outputs[i - node->n_inputs];
      const HrTensor *operand =
          id != HR_NONE && cut->axis >= 0 ? hr_graph_get_tensor (self->graph, id) : NULL;

      if (operand != NULL &&
          (operand->original == tensor->original ||
           (is_gradient && !is_input && hr_shape_equal (&operand->shape, &tensor->shape))))
        return cut;
    }
  return NULL;
}

/* For a node that reads nothing that the loop makes. */
static gboolean
cut_as_suggested (Mirror *self, guint index, const HrMember *forward)
{
  const HrNode *node = hr_graph_get_node (self->graph, self->nodes[index]);

  for (guint i = 0; forward != NULL && i < node->n_inputs; i++)
    {
      const HrCut *cut =
          hr_node_reads (node, i)
              ? suggest_cut (self, forward, hr_graph_get_tensor (self->graph, node->inputs[i]))
              : NULL;

      if (cut != NULL && cut_from (self, index, i, cut))
        return TRUE;
    }
  return FALSE;
}

static HrPlace
place_node (Mirror *self, guint index, HrPool *pool)
{
  HrMember *member = &self->trace->members[index];
  const HrNode *node = hr_graph_get_node (self->graph, self->nodes[index]);
  gboolean is_copy = node->original < hr_graph_get_training (self->graph)->first_backward;
  const HrMember *forward = g_hash_table_lookup (
      self->forward, GUINT_TO_POINTER (is_copy ? node->original : node->forward));
  const HrCut *cut = NULL;
  guint made = HR_NONE;

  member->node = node->id;
  member->inputs = hr_pool_new0 (pool, HrCut, node->n_inputs + node->n_outputs);
  member->outputs = member->inputs + node->n_inputs;
  for (guint i = 0; i < node->n_inputs; i++)
    {
      HrPlace place = locate (self, node, i, &cut);

      if (place == HR_PLACE_AFTER)
        return place;
      made = place == HR_PLACE_INSIDE ? i : made;
    }
  if (is_copy && forward != NULL && hr_member_get_work_cut (forward, node) != forward->inputs)
    memcpy (member->inputs, forward->inputs, (node->n_inputs + node->n_outputs) * sizeof (HrCut));
  else if (made == HR_NONE)
    return !is_copy && cut_as_suggested (self, index, forward) ? HR_PLACE_INSIDE : HR_PLACE_BEFORE;
  else if (!cut_from (self, index, made, cut))
    return HR_PLACE_AFTER;
  for (guint i = 0; i < node->n_inputs; i++)
    if (locate (self, node, i, &cut) == HR_PLACE_INSIDE &&
        !hr_cut_same_factor (cut, &member->inputs[i]))
      return HR_PLACE_AFTER;
  return HR_PLACE_INSIDE;
}

static guint
count_readers_inside (const Mirror *self, const HrTensor *tensor)
{
  guint count = 0;

  for (guint i = 0; i < tensor->n_readers; i++)
    {
      guint index = find_index (self, tensor->readers[i]);

      count += index != HR_NONE && self->trace->places[index] == HR_PLACE_INSIDE;
    }
  return count;
}

/* A member that neither takes chunks from another nor gives any would only be slower inside. */
static gboolean
stands_alone (const Mirror *self, const HrNode *node)
{
  const HrCut *cut;

  for (guint i = 0; i < node->n_inputs; i++)
    if (locate (self, node, i, &cut) == HR_PLACE_INSIDE)
      return FALSE;
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE &&
        count_readers_inside (self, hr_graph_get_tensor (self->graph, node->outputs[i])) > 0)
      return FALSE;
  return TRUE;
}

static void
collect_outputs (const Mirror *self, HrPool *pool)
{
  g_autoptr (GArray) outputs = g_array_new (FALSE, FALSE, sizeof (HrLoopOutput));

  for (guint index = 0; index < self->n_nodes; index++)
    {
      const HrNode *node = hr_graph_get_node (self->graph, self->nodes[index]);

      for (guint i = 0; self->trace->places[index] == HR_PLACE_INSIDE && i < node->n_outputs; i++)
        {
          HrLoopOutput output = { node->outputs[i], self->trace->members[index].outputs[i],
                                  self->combiners[index] };
          const HrTensor *tensor =
              output.tensor != HR_NONE ? hr_graph_get_tensor (self->graph, output.tensor) : NULL;

          if (tensor != NULL &&
              (tensor->is_output || count_readers_inside (self, tensor) < tensor->n_readers))
            g_array_append_val (outputs, output);
        }
    }
  self->trace->n_outputs = outputs->len;
  self->trace->outputs = hr_pool_dup (pool, outputs->data, outputs->len, sizeof (HrLoopOutput));
}

gboolean
hr_mirror_trace (const HrGraph *graph, const HrLoop *forward, const guint *nodes, guint n_nodes,
                 HrPool *pool, HrTrace *trace)
{
  g_autoptr (GHashTable) members = g_hash_table_new (NULL, NULL);
  Mirror self = { graph, nodes, n_nodes, trace, hr_pool_new0 (pool, HrCombiner, n_nodes), members };
  guint8 last_exchange = HR_PLACE_BEFORE; /* exchanges keep their order */
  gboolean any = FALSE;

  *trace = (HrTrace){ .places = hr_pool_new0 (pool, guint8, n_nodes),
                      .members = hr_pool_new0 (pool, HrMember, n_nodes),
                      .n_spans = 1,
                      .spans = forward->spans,
                      .accumulator = HR_NONE,
                      .softmax = HR_NONE };
  for (guint i = 0; i < forward->n_members; i++)
    g_hash_table_insert (
        members, GUINT_TO_POINTER (hr_graph_get_node (graph, forward->members[i].node)->original),
        &forward->members[i]);
  for (guint i = 0; i < n_nodes; i++)
    {
      gboolean is_exchange =
          (hr_graph_get_node (graph, nodes[i])->def->flags & HR_OP_EXCHANGE) != 0;

      trace->places[i] = (guint8) place_node (&self, i, pool);
      if (is_exchange)
        trace->places[i] = last_exchange = MAX (trace->places[i], last_exchange);
    }
  for (guint i = n_nodes; i-- > 0;)
    {
      if (trace->places[i] == HR_PLACE_INSIDE &&
          stands_alone (&self, hr_graph_get_node (graph, nodes[i])))
        trace->places[i] = HR_PLACE_AFTER;
      any |= trace->places[i] == HR_PLACE_INSIDE;
    }
  collect_outputs (&self, pool);
  return any;
}
