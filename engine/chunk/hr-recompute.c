#include "engine/chunk/hr-recompute.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/bind/hr-names.h"
#include "engine/graph/hr-graph-builder.h"
#include "engine/rules/hr-op.h"
#include "engine/train/hr-backward.h"

/* Copies allowed for each node of the graph, and for any graph. */
#define COPIES_PER_NODE 8
#define SPARE_COPIES 10000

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
  const guint8 *dropped; /* by tensor */
  guint round;           /* readers of one round share their copies */
  guint *rounds;         /* by node: the round that it was last copied in, or 0 */
  guint *copies;         /* by tensor: its last copy */
  GArray *chain;
} Copier;

gboolean
hr_rebuild_check (const HrGraph *graph, const HrTensor *tensor, GError **error)
{
  const HrNode *node;

  if (tensor->kind != HR_TENSOR_ACTIVATION || tensor->producer == HR_NONE ||
      hr_graph_get_node (graph, tensor->producer)->role != HR_NODE_DATA)
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                    _ ("“%s” cannot be rebuilt, since no step of the program computes it."),
                    tensor->name);
  if (hr_node_is_backward (hr_graph_get_node (graph, tensor->producer), graph))
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                    _ ("“%s” cannot be rebuilt, since it belongs to the backward pass."),
                    tensor->name);
  if (tensor->is_output)
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                    _ ("“%s” cannot be rebuilt, since it is an output."), tensor->name);
  node = hr_graph_get_node (graph, tensor->producer);
  if (node->n_outputs != 1)
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                    _ ("“%s” cannot be rebuilt, since %s makes several tensors at once."),
                    tensor->name, node->op_type);
  if (node->rule == NULL)
    return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                    _ ("“%s” cannot be rebuilt, since %s is never computed in chunks."),
                    tensor->name, node->op_type);
  return TRUE;
}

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
is_dropped (const HrGraph *graph, const Place *places, const HrTensor *tensor, const Place *place)
{
  for (guint i = 0; i < tensor->n_readers; i++)
    {
      const HrNode *reader = hr_graph_get_node (graph, tensor->readers[i]);
      guint group = hr_node_is_backward (reader, graph) ? HR_NONE : places[reader->position].group;

      if (group != HR_NONE &&
          (reader->position >= place->reach || (group != 0 && group != place->group)))
        return FALSE;
    }
  return !tensor->is_output;
}

static void
find_dropped (const HrGraph *graph, Place *places, guint8 *dropped)
{
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      Place *place;

      /* An op with no axis rule may be random. PyTorch draws the same numbers again. */
      if (node->role != HR_NODE_DATA ||
          (node->rule == NULL && !(node->def->flags & HR_OP_FOREIGN)) ||
          hr_node_is_backward (node, graph))
        continue;
      place = &places[node->position];
      /* A view that was kept would keep what it views. */
      if (place->group == 0 && node->def->view != NULL && dropped[node->inputs[0]] &&
          node->position == node->original)
        place->group =
            places[hr_graph_get_node (graph, hr_graph_get_tensor (graph, node->inputs[0])->producer)
                       ->position]
                .group;
      for (guint i = 0; place->group != 0 && i < node->n_outputs; i++)
        if (node->outputs[i] != HR_NONE)
          dropped[node->outputs[i]] = (guint8) is_dropped (
              graph, places, hr_graph_get_tensor (graph, node->outputs[i]), place);
    }
}

/* Lists the nodes that have yet to be copied for @reader, in order. */
static void
find_chain (Copier *self, const HrNode *reader)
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

          if (producer == HR_NONE || self->rounds[producer] == self->round)
            continue;
          self->rounds[producer] = self->round;
          g_array_append_val (self->chain, producer);
        }
    }
  g_array_sort (self->chain, hr_compare_ids);
}

static HrNode *
add_node (Copier *self, const HrNode *model, gboolean reads_copies)
{
  HrNode *node = hr_graph_add_node (self->graph, model);
  guint *inputs;

  node->original = model->original;
  node->position = model->position;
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
add_copy (Copier *self, const HrNode *model, guint position)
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

static gboolean
makes_dropped (const Copier *self, const HrNode *node)
{
  return node->n_outputs == 1 && node->outputs[0] != HR_NONE && self->dropped[node->outputs[0]] &&
         hr_graph_get_tensor (self->base, node->outputs[0])->producer == node->id;
}

/* A graph in which copies of the @dropped tensors are made just before they are read. With
 * @for_each_reader, every reader has its own and the originals go. Otherwise the backward pass
 * shares one, and the forward pass keeps the original. */
static HrGraph *
copy_dropped (HrGraph *graph, const guint8 *dropped, gboolean for_each_reader, GError **error)
{
  guint n_nodes = hr_graph_get_n_nodes (graph);
  g_autoptr (HrGraph) result = hr_graph_new_derived (graph);
  g_autofree guint *rounds = g_new0 (guint, n_nodes + 1);
  g_autofree guint *copies = g_new0 (guint, hr_graph_get_n_tensors (graph) + 1);
  g_autoptr (GArray) chain = g_array_new (FALSE, FALSE, sizeof (guint));
  Copier self = { graph, result, dropped, 1, rounds, copies, chain };

  for (guint id = 0; id < n_nodes; id++, self.round += for_each_reader)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      gboolean reads_copies =
          node->role == HR_NODE_DATA && (for_each_reader || hr_node_is_backward (node, graph));

      if (hr_should_stop (error))
        return NULL;
      if (for_each_reader && makes_dropped (&self, node))
        continue;
      if (reads_copies)
        find_chain (&self, node);
      for (guint i = 0; reads_copies && i < chain->len; i++)
        add_copy (&self, hr_graph_get_node (graph, g_array_index (chain, guint, i)),
                  node->position);
      add_node (&self, node, reads_copies);
      if (hr_graph_get_n_nodes (result) > COPIES_PER_NODE * n_nodes + SPARE_COPIES)
        {
          hr_fail (error, HR_ERROR_LIMIT,
                   _ ("Rebuilding these tensors for each of their readers would repeat too much of "
                      "the model."));
          return NULL;
        }
    }
  hr_graph_finish (result);
  return g_steal_pointer (&result);
}

static HrGraph *
rebuild (HrGraph *graph, const GPtrArray *names, GError **error)
{
  g_autofree guint8 *dropped = g_new0 (guint8, hr_graph_get_n_tensors (graph) + 1);
  gboolean any = FALSE;

  for (guint i = 0; i < names->len; i++)
    {
      const HrTensor *tensor = hr_graph_find_tensor (graph, names->pdata[i]);

      if (hr_graph_lacks_gradient (graph, names->pdata[i]) ||
          hr_graph_skips_tensor (graph, names->pdata[i]))
        continue;
      if (tensor == NULL)
        {
          hr_fail (error, HR_ERROR_ILLEGAL_REGION, _ ("The model has no tensor “%s” to rebuild."),
                   (const char *) names->pdata[i]);
          return NULL;
        }
      if (hr_rebuild_check (graph, tensor, NULL))
        any = dropped[tensor->id] = TRUE;
    }
  return any ? copy_dropped (graph, dropped, TRUE, error) : hr_graph_ref (graph);
}

HrGraph *
hr_recompute (HrGraph *bound, const HrPlan *plan, GError **error)
{
  g_autoptr (HrGraph) graph = rebuild (bound, plan->rebuilt, error);
  g_autofree Place *places = NULL;
  g_autofree guint8 *dropped = NULL;
  guint n_places;

  if (graph == NULL || hr_graph_get_training (graph) == NULL ||
      plan->recomputed->len + plan->regions->len == 0)
    return g_steal_pointer (&graph);
  n_places = hr_graph_get_training (graph)->first_backward;
  places = g_new0 (Place, n_places + 1);
  for (guint i = 0; i < n_places; i++)
    places[i].reach = HR_NONE;
  if (!mark_ranges (places, bound, plan, error))
    return NULL;
  form_groups (places, n_places);
  dropped = g_new0 (guint8, hr_graph_get_n_tensors (graph) + 1);
  find_dropped (graph, places, dropped);
  return copy_dropped (graph, dropped, FALSE, error);
}
