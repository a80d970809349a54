#include "engine/passes/hr-recompute.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/graph/hr-graph-builder.h"
#include "engine/ops/hr-op.h"
#include "engine/passes/hr-names.h"

/* How a position of the forward pass is recomputed. */
typedef struct
{
  guint end;   /* one past the last position of the longest range that starts here, or 0 */
  guint group; /* ranges that overlap are one; 0 outside any */
  guint reach; /* what is read at or past this position is kept */
} Place;

typedef struct
{
  const HrGraph *base;
  HrGraph *graph;
  Place *places;
  guint8 *dropped; /* by tensor */
  guint8 *copied;  /* by node */
  guint *copies;   /* by tensor */
  GArray *chain;
} Recomputer;

gboolean
hr_graph_find_range (const HrGraph *graph, const char *from, const char *to, guint *first,
                     guint *last, GError **error)
{
  const char *names[] = { from, to };
  guint *ends[] = { first, last };

  for (guint i = 0; i < 2; i++)
    {
      const HrTensor *tensor = hr_graph_find_tensor (graph, names[i]);

      *ends[i] = tensor != NULL ? tensor->producer : HR_NONE;
      if (*ends[i] == HR_NONE || hr_node_is_backward (hr_graph_get_node (graph, *ends[i]), graph))
        return hr_fail (
            error, HR_ERROR_ILLEGAL_REGION,
            _ ("The plan names “%s”, but no op of the forward pass makes such a tensor."),
            names[i]);
    }
  return *first <= *last ||
         hr_fail (
             error, HR_ERROR_ILLEGAL_REGION,
             _ ("A range runs from “%s” to “%s”, but the model computes them in the other order."),
             from, to);
}

static gboolean
mark_ranges (Place *places, const HrGraph *bound, const HrPlan *plan, GError **error)
{
  for (guint i = 0; i < plan->recomputed->len + plan->regions->len; i++)
    {
      const HrRegion *region =
          i >= plan->recomputed->len ? hr_plan_get_region (plan, i - plan->recomputed->len) : NULL;
      HrRecompute range = region != NULL ? (HrRecompute){ region->from, region->to }
                                         : *hr_plan_get_recompute (plan, i);
      guint first, last;

      if ((region != NULL && region->disabled) ||
          hr_graph_skips_range (bound, range.from, range.to))
        continue;
      if (!hr_graph_find_range (bound, range.from, range.to, &first, &last, error))
        return FALSE;
      places[first].end = MAX (places[first].end, last + 1);
      /* What leaves a loop is kept, or the loop would have to run a third time. */
      for (guint at = first; region != NULL && at <= last; at++)
        places[at].reach = MIN (places[at].reach, last + 1);
    }
  return TRUE;
}

static void
form_groups (Place *places, guint count)
{
  for (guint first = 0, end; first < count; first = MAX (end, first + 1))
    {
      end = places[first].end;
      for (guint at = first; at < end; at++)
        end = MAX (end, places[at].end);
      for (guint at = first; at < end; at++)
        {
          places[at].group = first + 1;
          if (end > first + 1)
            places[at].reach = MIN (places[at].reach, end);
        }
    }
}

static gboolean
is_dropped (const Recomputer *self, const HrTensor *tensor, const Place *place)
{
  for (guint i = 0; i < tensor->n_readers; i++)
    {
      const HrNode *reader = hr_graph_get_node (self->base, tensor->readers[i]);
      guint group =
          hr_node_is_backward (reader, self->base) ? HR_NONE : self->places[reader->position].group;

      if (group != HR_NONE &&
          (reader->position >= place->reach || (group != 0 && group != place->group)))
        return FALSE;
    }
  return !tensor->is_output;
}

static void
find_dropped (Recomputer *self)
{
  for (guint id = 0; id < hr_graph_get_n_nodes (self->base); id++)
    {
      const HrNode *node = hr_graph_get_node (self->base, id);
      Place *place;

      /* An op with no axis rule may be random. */
      if (node->role != HR_NODE_DATA || node->rule == NULL ||
          hr_node_is_backward (node, self->base))
        continue;
      place = &self->places[node->position];
      /* A view that was kept would keep what it views. */
      if (place->group == 0 && node->def->view != NULL && self->dropped[node->inputs[0]] &&
          node->position == node->original)
        place->group = self->places[hr_graph_get_node (
                                        self->base,
                                        hr_graph_get_tensor (self->base, node->inputs[0])->producer)
                                        ->position]
                           .group;
      for (guint i = 0; place->group != 0 && i < node->n_outputs; i++)
        if (node->outputs[i] != HR_NONE)
          self->dropped[node->outputs[i]] =
              (guint8) is_dropped (self, hr_graph_get_tensor (self->base, node->outputs[i]), place);
    }
}

/* Lists the nodes that have yet to be copied for @reader, in order. */
static void
find_chain (Recomputer *self, const HrNode *reader)
{
  g_array_set_size (self->chain, 0);
  for (guint at = 0; at <= self->chain->len; at++)
    {
      const HrNode *node =
          at == 0 ? reader
                  : hr_graph_get_node (self->base, g_array_index (self->chain, guint, at - 1));

      for (guint i = 0; i < node->n_inputs; i++)
        {
          guint producer = hr_node_reads (node, i) && self->dropped[node->inputs[i]]
                               ? hr_graph_get_tensor (self->base, node->inputs[i])->producer
                               : HR_NONE;

          if (producer == HR_NONE || self->copied[producer])
            continue;
          self->copied[producer] = TRUE;
          g_array_append_val (self->chain, producer);
        }
    }
  g_array_sort (self->chain, hr_compare_ids);
}

static HrNode *
add_node (Recomputer *self, const HrNode *model, gboolean reads_copies)
{
  HrNode *node = hr_graph_add_node (self->graph);
  guint id = node->id, *inputs;

  *node = *model;
  node->id = id;
  if (!reads_copies)
    return node;
  node->inputs = inputs =
      hr_pool_dup (hr_graph_get_pool (self->graph), model->inputs, model->n_inputs, sizeof (guint));
  for (guint i = 0; i < model->n_inputs; i++)
    if (hr_node_reads (model, i) && self->dropped[inputs[i]])
      inputs[i] = self->copies[inputs[i]];
  return node;
}

static void
add_copy (Recomputer *self, const HrNode *model, guint position)
{
  HrNode *node = add_node (self, model, TRUE);
  guint *outputs = hr_pool_dup (hr_graph_get_pool (self->graph), model->outputs, model->n_outputs,
                                sizeof (guint));

  node->position = position;
  node->outputs = outputs;
  for (guint i = 0; i < model->n_outputs; i++)
    if (outputs[i] != HR_NONE)
      {
        const HrTensor *output = hr_graph_get_tensor (self->base, outputs[i]);
        HrTensor *tensor = hr_graph_add_tensor (self->graph, output->name);

        outputs[i] = self->copies[output->id] = tensor->id;
        *tensor = *output;
        tensor->id = outputs[i];
        tensor->is_output = FALSE;
      }
}

HrGraph *
hr_recompute (HrGraph *graph, const HrGraph *bound, const HrPlan *plan, GError **error)
{
  g_autoptr (HrPool) pool = NULL;
  g_autoptr (GArray) chain = NULL;
  guint n_nodes = hr_graph_get_n_nodes (graph), n_tensors = hr_graph_get_n_tensors (graph),
        n_places;
  Recomputer self = { graph };

  if (hr_graph_get_training (graph) == NULL || plan->recomputed->len + plan->regions->len == 0)
    return hr_graph_ref (graph);
  pool = hr_pool_new ();
  n_places = hr_graph_get_training (graph)->first_backward;
  self.places = hr_pool_new0 (pool, Place, n_places);
  for (guint i = 0; i < n_places; i++)
    self.places[i].reach = HR_NONE;
  if (!mark_ranges (self.places, bound, plan, error))
    return NULL;
  form_groups (self.places, n_places);
  self.dropped = hr_pool_new0 (pool, guint8, n_tensors);
  self.copied = hr_pool_new0 (pool, guint8, n_nodes);
  self.copies = hr_pool_new0 (pool, guint, n_tensors);
  self.chain = chain = g_array_new (FALSE, FALSE, sizeof (guint));
  find_dropped (&self);
  self.graph = hr_graph_new_derived (graph);
  for (guint id = 0; id < n_nodes; id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      gboolean reads_copies = node->role == HR_NODE_DATA && hr_node_is_backward (node, graph);

      if (hr_should_stop (error))
        {
          hr_graph_unref (self.graph);
          return NULL;
        }
      if (reads_copies)
        find_chain (&self, node);
      for (guint i = 0; reads_copies && i < chain->len; i++)
        add_copy (&self, hr_graph_get_node (graph, g_array_index (chain, guint, i)),
                  node->position);
      add_node (&self, node, reads_copies);
    }
  hr_graph_finish (self.graph);
  return self.graph;
}
