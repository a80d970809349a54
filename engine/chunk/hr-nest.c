#include "engine/chunk/hr-nest.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/bind/hr-names.h"
#include "engine/chunk/hr-mirror.h"
#include "engine/chunk/hr-recompute.h"
#include "engine/chunk/hr-trace.h"

#include <stdlib.h>

/* Sizing a loop with halos looks at every span of every chunk. */
#define MAX_SPAN_VISITS ((gint64) 1 << 25)
#define MAX_LANES 1024
/* Regions inside one another, counting those that end up before or after the loop around them. */
#define MAX_CONTAINMENT 64

struct _HrNest
{
  HrGraph *graph;
  HrPool *pool;
  HrBlock block;
};

/* A region, with its ends as nodes of the bound graph. */
typedef struct
{
  const HrRegion *region;
  guint index;
  guint first, last;
  HrSeed seed;
  gboolean is_mirror; /* it stands for the region's backward pass */
} Placed;

typedef struct
{
  HrNest *nest;
  HrRuntime runtime;
  const HrGraph *graph;
  HrTracer *tracer;
  const HrLoop *enclosing[HR_MAX_DEPTH];
  guint depth;
  guint containment;
  const HrLoop **forward_loops; /* by region */
} Nester;

static gboolean add_items (Nester *self, const guint *nodes, guint n_nodes, const Placed *regions,
                           guint n_regions, GArray *items, GError **error);

static gboolean
refuse (const HrRegion *region, const char *why, GError **error)
{
  return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                  _ ("The region from “%s” to “%s” cannot be split along axis %d. %s"),
                  region->from, region->to, region->axis, why);
}

static gboolean
refuse_for (const Nester *self, const HrRegion *region, const HrRefusal *refusal, GError **error)
{
  g_autofree char *why = hr_refusal_dup_text (refusal, self->graph);

  return refuse (region, why, error);
}

static const HrNode *
find_end (const HrGraph *graph, const char *name, guint *output, GError **error)
{
  const HrTensor *tensor = hr_graph_find_tensor (graph, name);
  const HrNode *node;

  if (tensor == NULL || tensor->producer == HR_NONE)
    {
      hr_fail (error, HR_ERROR_ILLEGAL_REGION,
               tensor == NULL ? _ ("A region names “%s”, but the model has no such tensor.")
                              : _ ("A region names “%s”, which is an input or a weight. Name the "
                                   "tensors that its first and last ops produce."),
               name);
      return NULL;
    }
  node = hr_graph_get_node (graph, tensor->producer);
  for (*output = 0; node->outputs[*output] != tensor->id;)
    ++*output;
  return node;
}

/* Appends the region to @regions, unless it has nothing to do at these sizes. */
static gboolean
place_region (const HrGraph *graph, const HrRegion *region, guint index, GArray *regions,
              GError **error)
{
  Placed placed = { region, index };
  guint output;
  const HrNode *first, *last;

  if (hr_graph_skips_range (graph, region->from, region->to))
    return TRUE;
  first = find_end (graph, region->from, &output, error);
  last = first != NULL ? find_end (graph, region->to, &output, error) : NULL;
  if (last == NULL)
    return FALSE;
  if (first->id > last->id)
    return hr_fail (
        error, HR_ERROR_ILLEGAL_REGION,
        _ ("A region runs from “%s” to “%s”, but the model computes them in the other order."),
        region->from, region->to);
  if (region->size < 1)
    return refuse (region, _ ("A chunk must hold at least one position."), error);
  if (last->role != HR_NODE_DATA)
    return TRUE;
  if (!hr_seed_init (&placed.seed, graph, last, output, region->axis, region->accumulate))
    return refuse (region, _ ("The tensor has no such axis."), error);

  if (region->carries && region->accumulate)
    return refuse (region, _ ("A region that adds up cannot also carry rows."), error);

  placed.seed.carries = region->carries;
  placed.first = first->id;
  placed.last = last->id;
  if (placed.seed.cut.extent <= region->size)
    return TRUE;
  g_array_append_val (regions, placed);
  placed.is_mirror = TRUE;
  if (hr_graph_get_training (graph) != NULL &&
      hr_mirror_find_range (graph, first->id, last->id, &placed.first, &placed.last))
    g_array_append_val (regions, placed);
  return TRUE;
}

/* Outer regions first. */
static int
compare_placed (const void *pa, const void *pb)
{
  const Placed *a = pa, *b = pb;

  if (a->first != b->first)
    return a->first < b->first ? -1 : 1;
  if (a->last != b->last)
    return a->last > b->last ? -1 : 1;
  return a->index < b->index ? -1 : 1;
}

/* Where an axis is two merged ones that part further back, splits just one of them, in chunks no
 * larger than asked where it can. */
static void
choose_part (HrCut *cut, gint64 *size, gint64 inner_part)
{
  gint64 outer_part = cut->extent / inner_part;

  if (*size >= inner_part || (*size < outer_part && inner_part < outer_part))
    {
      *cut = (HrCut){ cut->axis, 0, cut->outer, outer_part, cut->inner * inner_part };
      *size = MAX (*size / inner_part, 1);
    }
  else
    {
      *cut = (HrCut){ cut->axis, 0, cut->outer * outer_part, inner_part, cut->inner };
      *size = MAX (*size / outer_part, 1);
    }
}

/* A region is refused if its axis is stopped on the way back to its first op. */
static gboolean
trace_region (Nester *self, const guint *nodes, guint n_nodes, const Placed *placed, HrTrace *trace,
              gint64 *size, GError **error)
{
  HrSeed seed = placed->seed;
  guint first = 0;

  while (hr_node_is_rebuilt (hr_graph_get_node (self->graph, nodes[first])))
    first++;
  for (*size = placed->region->size;;)
    {
      HrRefusal refusal;
      const HrRefusal *stop = &refusal;

      if (hr_tracer_run (self->tracer, nodes, n_nodes, &seed, self->nest->pool, trace, &refusal))
        stop = hr_graph_get_node (self->graph, nodes[first])->position == placed->first
                   ? trace->stops[first]
                   : NULL;
      if (stop == NULL)
        return TRUE;
      if (stop->straddle == 0)
        return refuse_for (self, placed->region, stop, error);
      choose_part (&seed.cut, size, stop->straddle);
    }
}

static gboolean
check_nesting (const Nester *self, const HrLoop *loop, const HrRegion *region, GError **error)
{
  if (self->depth > 0 && hr_spans_carry (self->enclosing[self->depth - 1]->spans))
    return refuse (region,
                   _ ("The region around it carries rows, so that one has to be the inner region."),
                   error);
  for (guint depth = 0; depth < self->depth; depth++)
    for (guint m = 0; m < loop->n_members; m++)
      {
        const HrMember *inner = &loop->members[m];
        const HrMember *outer = hr_loop_find_member (self->enclosing[depth], inner->node);
        const HrNode *node = hr_graph_get_node (self->graph, inner->node);
        gboolean independent = TRUE;

        for (guint i = 0; i < node->n_inputs; i++)
          independent &= hr_cuts_are_independent (&inner->inputs[i], &outer->inputs[i]);
        for (guint i = 0; i < node->n_outputs; i++)
          independent &= hr_cuts_are_independent (&inner->outputs[i], &outer->outputs[i]);
        if (!independent)
          return refuse (region, _ ("The region around it already splits this axis."), error);
        if (inner->node == self->enclosing[depth]->softmax)
          return refuse (region,
                         _ ("The region around it keeps a running softmax, so that one has to be "
                            "the inner region."),
                         error);
      }
  return TRUE;
}

static HrLoop *
loop_new (Nester *self, const Placed *placed, const HrTrace *trace, guint n_nodes, gint64 size,
          GError **error)
{
  HrLoop *loop = hr_pool_new0 (self->nest->pool, HrLoop, 1);

  *loop = (HrLoop){
    .region = placed->index,
    .depth = self->depth,
    .extent = trace->spans[0].extent,
    .size = size,
    .n_spans = trace->n_spans,
    .spans = trace->spans,
    .n_outputs = trace->n_outputs,
    .outputs = trace->outputs,
    .members = hr_pool_new0 (self->nest->pool, HrMember, n_nodes),
    .accumulator = trace->accumulator,
    .softmax = trace->softmax,
  };
  /* An export has no empty chunks. */
  if (self->runtime != HR_RUNTIME_ENGINE)
    loop->spans[0].lead = 0;
  memcpy (loop->softmax_axes, trace->softmax_axes, sizeof loop->softmax_axes);
  /* Parts of a sum are added in order, so that the result is the same on every run. */
  loop->lanes =
      placed->region->accumulate || hr_spans_carry (loop->spans)
          ? 1
          : (guint) CLAMP (placed->region->lanes, 1, MIN (hr_loop_get_n_chunks (loop), MAX_LANES));
  for (guint i = 0; i < loop->n_outputs; i++)
    if (loop->outputs[i].combiner != HR_COMBINE_NONE)
      loop->lanes = 1;
  for (guint i = 0; i < n_nodes; i++)
    if (trace->places[i] == HR_PLACE_INSIDE)
      loop->members[loop->n_members++] = trace->members[i];

  if (self->depth == HR_MAX_DEPTH)
    refuse (placed->region, _ ("Regions can be nested only four deep."), error);
  else if (loop->n_spans > 1 && hr_loop_get_n_chunks (loop) > MAX_SPAN_VISITS / loop->n_spans)
    refuse (placed->region, _ ("It would have too many overlapping tiles. Choose a larger chunk."),
            error);
  else if (check_nesting (self, loop, placed->region, error))
    return loop;
  return NULL;
}

static HrBlock
block_new (HrPool *pool, const GArray *items)
{
  return (HrBlock){ items->len, hr_pool_dup (pool, items->data, items->len, sizeof (HrItem)) };
}

/* The index of the node at @position that is not a rebuilt copy, or HR_NONE. */
static guint
find_position (const HrGraph *graph, const guint *nodes, guint n_nodes, guint position)
{
  guint low = 0, high = n_nodes;

  while (low < high)
    {
      guint middle = low + (high - low) / 2;

      if (hr_graph_get_node (graph, nodes[middle])->position <= position)
        low = middle + 1;
      else
        high = middle;
    }
  return low > 0 && hr_graph_get_node (graph, nodes[low - 1])->original == position ? low - 1
                                                                                    : HR_NONE;
}

/* The place that has the most of a mirror's work. Its last sums often lie after a loop around it.
 */
static HrPlace
find_busiest_place (const HrGraph *graph, const guint *nodes, guint n_nodes, const HrTrace *trace,
                    const Placed *mirror)
{
  double work[HR_PLACE_AFTER + 1] = { 0 };
  HrPlace busiest = HR_PLACE_INSIDE;

  for (guint i = 0; i < n_nodes; i++)
    {
      const HrNode *node = hr_graph_get_node (graph, nodes[i]);

      if (node->position >= mirror->first && node->position <= mirror->last)
        work[trace->places[i]] += node->flops + 1;
    }
  for (HrPlace place = HR_PLACE_BEFORE; place <= HR_PLACE_AFTER; place++)
    busiest = work[place] > work[busiest] ? place : busiest;
  return busiest;
}

/* Adds the nodes that a trace put in one place, with the inner regions that end there. */
static gboolean
add_place (Nester *self, const guint *nodes, guint n_nodes, const HrTrace *trace, HrPlace place,
           const Placed *inner, guint n_inner, GArray *items, GError **error)
{
  g_autofree guint *own_nodes = g_new (guint, n_nodes);
  g_autofree Placed *own_regions = g_new (Placed, n_inner + 1);
  guint n_own_nodes = 0, n_own_regions = 0;

  for (guint i = 0; i < n_nodes; i++)
    if (trace->places[i] == place)
      own_nodes[n_own_nodes++] = nodes[i];
  for (guint i = 0; i < n_inner; i++)
    if (inner[i].is_mirror
            ? find_busiest_place (self->graph, nodes, n_nodes, trace, &inner[i]) == place
            : find_position (self->graph, own_nodes, n_own_nodes, inner[i].last) != HR_NONE)
      own_regions[n_own_regions++] = inner[i];
  return add_items (self, own_nodes, n_own_nodes, own_regions, n_own_regions, items, error);
}

/* @nodes are those of regions[0], and the other regions lie within it. */
static gboolean
add_region (Nester *self, const guint *nodes, guint n_nodes, const Placed *regions, guint n_regions,
            GArray *items, GError **error)
{
  g_autoptr (GArray) body = g_array_new (FALSE, FALSE, sizeof (HrItem));
  HrItem item = { HR_NONE, NULL };
  const HrLoop *forward = self->forward_loops[regions->index];
  HrTrace trace;
  gint64 size = regions->is_mirror ? forward->size : 0;
  gboolean added;

  if (regions->is_mirror && hr_mirror_check (forward) != NULL)
    return refuse (regions->region, hr_mirror_check (forward), error);
  if (regions->is_mirror &&
      !hr_mirror_trace (self->graph, forward, nodes, n_nodes, self->nest->pool, &trace))
    return add_items (self, nodes, n_nodes, regions + 1, n_regions - 1, items, error);
  if ((!regions->is_mirror &&
       !trace_region (self, nodes, n_nodes, regions, &trace, &size, error)) ||
      !add_place (self, nodes, n_nodes, &trace, HR_PLACE_BEFORE, regions + 1, n_regions - 1, items,
                  error) ||
      (item.loop = loop_new (self, regions, &trace, n_nodes, size, error)) == NULL)
    return FALSE;

  self->forward_loops[regions->index] = item.loop;
  self->enclosing[self->depth++] = item.loop;
  added = add_place (self, nodes, n_nodes, &trace, HR_PLACE_INSIDE, regions + 1, n_regions - 1,
                     body, error);
  self->depth--;
  item.loop->body = block_new (self->nest->pool, body);
  g_array_append_val (items, item);
  return added && add_place (self, nodes, n_nodes, &trace, HR_PLACE_AFTER, regions + 1,
                             n_regions - 1, items, error);
}

static gboolean
add_items (Nester *self, const guint *nodes, guint n_nodes, const Placed *regions, guint n_regions,
           GArray *items, GError **error)
{
  guint at = 0;

  if (n_regions > 0 && self->containment == MAX_CONTAINMENT)
    return refuse (regions->region, _ ("It lies inside too many other regions."), error);
  self->containment++;
  for (guint r = 0, end; r <= n_regions; r = end)
    {
      guint first;

      for (;
           at < n_nodes && (r == n_regions || hr_graph_get_node (self->graph, nodes[at])->position <
                                                  regions[r].first);
           at++)
        {
          HrItem item = { nodes[at], NULL };

          g_array_append_val (items, item);
        }
      if (r == n_regions)
        break;

      for (end = r + 1; end < n_regions && regions[end].first <= regions[r].last; end++)
        if (regions[end].last > regions[r].last)
          return hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                          _ ("The regions from “%s” to “%s” and from “%s” to “%s” overlap. One "
                             "must lie inside the other, or after it."),
                          regions[r].region->from, regions[r].region->to, regions[end].region->from,
                          regions[end].region->to);
      for (first = at;
           at < n_nodes && hr_graph_get_node (self->graph, nodes[at])->position <= regions[r].last;)
        at++;
      if (hr_should_stop (error) ||
          !add_region (self, nodes + first, at - first, regions + r, end - r, items, error))
        return FALSE;
    }
  self->containment--;
  return TRUE;
}

HrNest *
hr_nest_new (HrGraph *graph, const HrPlan *plan, GError **error)
{
  g_autoptr (HrNest) nest = g_new0 (HrNest, 1);
  g_autoptr (GArray) regions = g_array_new (FALSE, FALSE, sizeof (Placed));
  g_autoptr (GArray) nodes = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autoptr (GArray) items = g_array_new (FALSE, FALSE, sizeof (HrItem));
  g_autoptr (HrTracer) tracer = NULL;
  Nester nester = { nest, plan != NULL ? plan->runtime : HR_RUNTIME_ENGINE };

  nest->pool = hr_pool_new ();
  nest->graph = plan != NULL ? hr_recompute (graph, plan, error) : hr_graph_ref (graph);
  if (nest->graph == NULL)
    return NULL;
  nester.graph = nest->graph;
  nester.forward_loops =
      hr_pool_new0 (nest->pool, const HrLoop *, plan != NULL ? plan->regions->len : 0);
  for (guint id = 0; id < hr_graph_get_n_nodes (nest->graph); id++)
    if (hr_graph_get_node (nest->graph, id)->role == HR_NODE_DATA)
      g_array_append_val (nodes, id);

  for (guint i = 0; plan != NULL && i < plan->regions->len; i++)
    if (!hr_plan_get_region (plan, i)->disabled &&
        !place_region (graph, hr_plan_get_region (plan, i), i, regions, error))
      return NULL;
  for (guint i = 0; i < regions->len; i++)
    {
      const Placed *placed = &g_array_index (regions, Placed, i);

      if (find_position (nest->graph, (guint *) nodes->data, nodes->len, placed->last) == HR_NONE)
        {
          refuse (
              placed->region,
              _ ("Its last tensor is rebuilt, so the region has to reach to that tensor's reader."),
              error);
          return NULL;
        }
    }
  g_array_sort (regions, compare_placed);

  if (regions->len > 0)
    nester.tracer = tracer = hr_tracer_new (nest->graph);
  if (!add_items (&nester, (guint *) nodes->data, nodes->len, (Placed *) regions->data,
                  regions->len, items, error))
    return NULL;
  nest->block = block_new (nest->pool, items);
  return g_steal_pointer (&nest);
}

void
hr_nest_free (HrNest *self)
{
  hr_pool_free (self->pool);
  g_clear_pointer (&self->graph, hr_graph_unref);
  g_free (self);
}

HrGraph *
hr_nest_get_graph (const HrNest *self)
{
  return self->graph;
}

HrBlock *
hr_nest_get_block (const HrNest *self)
{
  return (HrBlock *) &self->block;
}

static int
compare_member (const void *node, const void *member)
{
  guint a = *(const guint *) node, b = ((const HrMember *) member)->node;

  return (a > b) - (a < b);
}

const HrMember *
hr_loop_find_member (const HrLoop *self, guint node)
{
  return bsearch (&node, self->members, self->n_members, sizeof (HrMember), compare_member);
}
