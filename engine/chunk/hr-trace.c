#include "engine/chunk/hr-trace.h"

#include "engine/rules/hr-op.h"

/* Places that a node has only while a trace is under way. */
enum
{
  PLACE_OPEN = HR_PLACE_AFTER + 1, /* the last node does not need it */
  PLACE_APART,                     /* nor does it need the loop */
};

/* What the nodes seen so far want of a tensor. Valid only in the trace that stamped it. */
typedef struct
{
  guint stamp;
  gboolean whole;
  HrCut cut;
  const HrRefusal *stop;
} Demand;

typedef struct
{
  guint stamp;
  guint index;
} Seat;

struct _HrTracer
{
  const HrGraph *graph;
  guint stamp;
  Demand *demands; /* by tensor */
  Seat *seats;     /* by node */
  GArray *spans;
  GArray *outputs;

  /* The trace under way. */
  HrPool *pool;
  HrTrace *trace;
  guint softmax; /* the node that may run as a running softmax */
  int softmax_factor;
  gboolean sums_to_scalar;
};

HrTracer *
hr_tracer_new (const HrGraph *graph)
{
  HrTracer *self = g_new0 (HrTracer, 1);

  self->graph = graph;
  self->demands = g_new0 (Demand, hr_graph_get_n_tensors (graph) + 1);
  self->seats = g_new0 (Seat, hr_graph_get_n_nodes (graph) + 1);
  self->spans = g_array_new (FALSE, FALSE, sizeof (HrSpan));
  self->outputs = g_array_new (FALSE, FALSE, sizeof (HrLoopOutput));
  return self;
}

void
hr_tracer_free (HrTracer *self)
{
  g_array_unref (self->outputs);
  g_array_unref (self->spans);
  g_free (self->seats);
  g_free (self->demands);
  g_free (self);
}

gboolean
hr_seed_init (HrSeed *self, const HrGraph *graph, const HrNode *node, guint output, int axis,
              gboolean accumulate)
{
  const HrShape *shape;

  if (accumulate && (node->n_inputs == 0 || !hr_node_reads (node, 0)))
    return FALSE;
  shape = &hr_graph_get_tensor (graph, accumulate ? node->inputs[0] : node->outputs[output])->shape;
  if (axis < -shape->rank || axis >= shape->rank)
    return FALSE;
  axis += axis < 0 ? shape->rank : 0;
  *self = (HrSeed){ output, accumulate, { axis, 0, 1, shape->dims[axis], 1 } };
  return TRUE;
}

static Demand *
get_demand (HrTracer *self, guint tensor)
{
  Demand *demand = &self->demands[tensor];

  if (demand->stamp != self->stamp)
    *demand = (Demand){ self->stamp, FALSE, HR_CUT_WHOLE, NULL };
  return demand;
}

/* A node outside the run counts as @otherwise. */
static int
get_place (const HrTracer *self, guint node, int otherwise)
{
  if (node == HR_NONE || self->seats[node].stamp != self->stamp)
    return otherwise;
  return self->trace->places[self->seats[node].index];
}

static gboolean
leaves_loop (const HrTracer *self, guint id)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, id);

  for (guint i = tensor->n_readers; i-- > 0;)
    if (get_place (self, tensor->readers[i], HR_PLACE_AFTER) != HR_PLACE_INSIDE)
      return TRUE;
  return tensor->is_output;
}

/* The span that a chunk writes of a tensor that leaves the loop. */
static guint
get_share (HrTracer *self, const HrCut *cut)
{
  HrSpan share = { HR_SPAN_SHARE, cut->extent };

  return cut->extent == g_array_index (self->spans, HrSpan, 0).extent
             ? 0
             : hr_spans_add (self->spans, &share);
}

static void
give_cuts (HrTracer *self, const HrNode *node, HrMember *member)
{
  member->inputs = hr_pool_new0 (self->pool, HrCut, node->n_inputs + node->n_outputs);
  member->outputs = member->inputs + node->n_inputs;
}

static void
place_inside (HrTracer *self, guint index)
{
  const HrMember *member = &self->trace->members[index];
  const HrNode *node = hr_graph_get_node (self->graph, member->node);

  self->trace->places[index] = HR_PLACE_INSIDE;
  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrCut *cut = &member->inputs[i];
      Demand *demand;

      if (!hr_node_reads (node, i))
        continue;
      demand = get_demand (self, node->inputs[i]);
      if (cut->axis < 0 || (demand->cut.axis >= 0 && !hr_cut_same_factor (&demand->cut, cut)))
        demand->whole = TRUE;
      else if (demand->cut.axis < 0)
        demand->cut = *cut;
      else if (get_place (self, hr_graph_get_tensor (self->graph, node->inputs[i])->producer,
                          HR_PLACE_BEFORE) == PLACE_OPEN)
        demand->cut.span = hr_spans_add_hull (self->spans, demand->cut.span, cut->span);
    }
}

static void
place_before (HrTracer *self, guint index, const HrRefusal *stop)
{
  const HrNode *node = hr_graph_get_node (self->graph, self->trace->members[index].node);

  self->trace->places[index] = HR_PLACE_BEFORE;
  self->trace->stops[index] = stop;
  for (guint i = 0; i < node->n_inputs; i++)
    if (hr_node_reads (node, i))
      {
        Demand *demand = get_demand (self, node->inputs[i]);

        demand->whole = TRUE;
        if (demand->stop == NULL)
          demand->stop = stop;
      }
}

/* Ops that only move data do so again, which costs no more than to carry it. */
static void
carry_rows (HrTracer *self, const HrNode *node, HrMember *member, HrCut *cut)
{
  HrSpanKind wanted = g_array_index (self->spans, HrSpan, cut->span).kind;
  HrSpan span = { HR_SPAN_FRESH, cut->extent, cut->span };

  if (!hr_spans_carry ((HrSpan *) self->spans->data) ||
      (wanted != HR_SPAN_WINDOW && wanted != HR_SPAN_HULL) || cut->outer * cut->inner != 1 ||
      node->n_outputs != 1 || node->def->view != NULL || node->def->op_class == HR_OP_CLASS_MOVE ||
      node->def->chunking == HR_CHUNKED_FROM_WHOLE)
    return;
  cut->span = hr_spans_add (self->spans, &span);
  span.kind = HR_SPAN_HELD;
  member->held = hr_spans_add (self->spans, &span);
  span.kind = HR_SPAN_PASSED;
  hr_spans_add (self->spans, &span);
}

/* Labels are small enough to prepare whole. The backward pass could not follow them if they were
 * shifted in the loop, and a loss's loop is best with the loss as its one result. */
static gboolean
prepares_labels (const HrTracer *self, const HrNode *node, guint output, gboolean shifts)
{
  const HrTensor *made = hr_graph_get_tensor (self->graph, node->outputs[output]);
  gint64 limit = 2 * g_array_index (self->spans, HrSpan, 0).extent;

  for (guint i = 0; i < node->n_inputs; i++)
    if (hr_node_reads (node, i) &&
        hr_dtype_is_float (hr_graph_get_tensor (self->graph, node->inputs[i])->dtype))
      return FALSE;
  return !hr_dtype_is_float (made->dtype) &&
         ((shifts && hr_graph_get_training (self->graph) != NULL) ||
          (self->sums_to_scalar && hr_shape_get_count (&made->shape) <= limit));
}

/* Places a node by what later ones want of its outputs. */
static void
step_backward (HrTracer *self, guint index)
{
  HrMember *member = &self->trace->members[index];
  const HrNode *node = hr_graph_get_node (self->graph, member->node);
  HrRefusal refusal;
  HrCut cut = HR_CUT_WHOLE;
  guint output = HR_NONE, n_spans = self->spans->len;
  gboolean leaves = FALSE, passed;

  if (node->def->flags & HR_OP_EXCHANGE)
    {
      place_before (self, index, NULL);
      return;
    }

  for (guint i = 0; i < node->n_outputs; i++)
    {
      const Demand *demand;

      if (node->outputs[i] == HR_NONE)
        continue;
      demand = get_demand (self, node->outputs[i]);
      if (demand->whole ||
          (output != HR_NONE && demand->cut.axis >= 0 && !hr_cut_same_factor (&cut, &demand->cut)))
        {
          place_before (self, index, demand->stop);
          return;
        }
      if (demand->cut.axis >= 0 && output == HR_NONE)
        {
          output = i;
          cut = demand->cut;
        }
      else if (demand->cut.axis >= 0)
        cut.span = hr_spans_add_hull (self->spans, cut.span, demand->cut.span);
    }
  if (output == HR_NONE)
    return;

  /* Its readers' windows may skip positions, which whoever needs it later must still get. */
  for (guint i = 0; cut.span != 0 && i < node->n_outputs; i++)
    leaves |= node->outputs[i] != HR_NONE && leaves_loop (self, node->outputs[i]);
  if (leaves)
    cut.span = hr_spans_add_hull (self->spans, cut.span, get_share (self, &cut));

  carry_rows (self, node, member, &cut);
  give_cuts (self, node, member);
  if (node->id == self->softmax)
    passed = hr_cut_factor (self->graph, member, self->softmax_factor, &cut, &refusal);
  else
    passed = hr_cut_backward (self->graph, member, output, &cut, self->spans, &refusal);

  if (passed && prepares_labels (self, node, output, self->spans->len > n_spans))
    {
      g_array_set_size (self->spans, n_spans);
      place_before (self, index, NULL);
    }
  else if (!passed)
    place_before (self, index, hr_pool_dup (self->pool, &refusal, 1, sizeof refusal));
  else
    place_inside (self, index);
  if (passed && node->id == self->softmax)
    self->trace->softmax = node->id;
}

/* How the loop cuts a tensor that it makes; NULL for any other. */
static const HrCut *
get_made_cut (const HrTracer *self, guint tensor)
{
  guint producer = hr_graph_get_tensor (self->graph, tensor)->producer;
  const HrNode *node;
  guint output = 0;

  if (get_place (self, producer, HR_PLACE_BEFORE) != HR_PLACE_INSIDE)
    return NULL;
  node = hr_graph_get_node (self->graph, producer);
  while (node->outputs[output] != tensor)
    output++;
  return &self->trace->members[self->seats[producer].index].outputs[output];
}

/* A node that the last one does not need joins the loop if it can use the chunks as they come. */
static int
step_forward (HrTracer *self, HrMember *member)
{
  const HrNode *node = hr_graph_get_node (self->graph, member->node);
  guint input = HR_NONE;
  HrRefusal refusal;

  for (guint i = 0; i < node->n_inputs; i++)
    {
      int place =
          hr_node_reads (node, i)
              ? get_place (self, hr_graph_get_tensor (self->graph, node->inputs[i])->producer,
                           HR_PLACE_BEFORE)
              : HR_PLACE_BEFORE;

      if (place == HR_PLACE_AFTER)
        return HR_PLACE_AFTER;
      if (place == HR_PLACE_INSIDE)
        input = i;
    }
  if (input == HR_NONE)
    return PLACE_APART;

  give_cuts (self, node, member);
  if (!hr_cut_forward (self->graph, member, input, get_made_cut (self, node->inputs[input]),
                       &refusal))
    return HR_PLACE_AFTER;
  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrCut *made = hr_node_reads (node, i) ? get_made_cut (self, node->inputs[i]) : NULL;

      if (made != NULL && (made->span != 0 || !hr_cut_same_factor (made, &member->inputs[i])))
        return HR_PLACE_AFTER;
    }
  return HR_PLACE_INSIDE;
}

static gboolean
feeds_loop (const HrTracer *self, const HrNode *node)
{
  for (guint i = 0; i < node->n_outputs; i++)
    {
      const HrTensor *tensor =
          node->outputs[i] != HR_NONE ? hr_graph_get_tensor (self->graph, node->outputs[i]) : NULL;

      for (guint k = 0; tensor != NULL && k < tensor->n_readers; k++)
        if (get_place (self, tensor->readers[k], HR_PLACE_AFTER) <= HR_PLACE_INSIDE)
          return TRUE;
    }
  return FALSE;
}

static gboolean
is_identity (const HrGraph *graph, const HrNode *node)
{
  const HrTensor *in, *out;

  if (node->def->view == NULL || node->rule == NULL || node->n_outputs != 1)
    return FALSE;
  in = hr_graph_get_tensor (graph, node->inputs[0]);
  out = hr_graph_get_tensor (graph, node->outputs[0]);
  if (in->dtype != out->dtype || !hr_shape_equal (&in->shape, &out->shape))
    return FALSE;
  for (int axis = 0; !node->rule->regroups && axis < in->shape.rank; axis++)
    {
      int factor = (int) node->rule->outputs[0].factors[axis];

      if (in->shape.dims[axis] > 1 &&
          (factor == HR_NO_FACTOR || factor != node->rule->inputs[0].factors[axis] ||
           node->rule->factors[factor].kind != HR_FACTOR_FREE))
        return FALSE;
    }
  return TRUE;
}

/* The node that makes @id, past identities, if nothing else sees any tensor on the way. */
static const HrNode *
find_private_producer (const HrGraph *graph, guint id)
{
  for (;;)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);
      const HrNode *node;

      if (tensor->kind != HR_TENSOR_ACTIVATION || tensor->is_output || tensor->n_readers != 1)
        return NULL;
      node = hr_graph_get_node (graph, tensor->producer);
      if (!is_identity (graph, node))
        return node;
      id = node->inputs[0];
    }
}

/* A softmax can be split along its own axis if its rows are weights in the sum and nothing else:
 * then each part is a weighted mean, and means of parts can be merged. */
static gboolean
find_softmax (HrTracer *self, const HrNode *sum, guint input, const HrCut *cut)
{
  const HrNode *node = find_private_producer (self->graph, sum->inputs[input]);
  const HrShape *shape = &hr_graph_get_tensor (self->graph, sum->inputs[input])->shape;
  int out_rank = hr_graph_get_tensor (self->graph, sum->outputs[0])->shape.rank;
  guint n_softmax_factors = 0;
  int factor;

  if (node == NULL || node->rule == NULL || node->rule->regroups || node->n_outputs != 1)
    return FALSE;
  factor = (int) node->rule->outputs[0].factors[cut->axis];
  for (guint i = 0; i < node->rule->n_factors; i++)
    n_softmax_factors += node->rule->factors[i].combiner == HR_COMBINE_SOFTMAX;
  if (factor == HR_NO_FACTOR || node->rule->factors[factor].combiner != HR_COMBINE_SOFTMAX ||
      n_softmax_factors != 1)
    return FALSE;
  for (guint i = 0; i < sum->n_inputs; i++)
    if (i != input && (sum->inputs[i] == sum->inputs[input] ||
                       (i < 32 && sum->rule->addends >> i & 1 && hr_node_reads (sum, i))))
      return FALSE;

  for (int axis = 0; axis < shape->rank; axis++)
    {
      gint8 wanted = sum->rule->inputs[input].factors[axis];
      gint8 *found = &self->trace->softmax_axes[axis];

      *found = -1;
      if (axis == cut->axis)
        continue;
      for (int k = 0; k < out_rank && wanted != HR_NO_FACTOR; k++)
        if (sum->rule->outputs[0].factors[k] == wanted &&
            sum->rule->factors[wanted].kind == HR_FACTOR_FREE)
          *found = (gint8) k;
      if (*found < 0 && shape->dims[axis] != 1)
        return FALSE;
    }
  self->softmax = node->id;
  self->softmax_factor = factor;
  return TRUE;
}

static gboolean
seed_sum (HrTracer *self, HrMember *member, const HrCut *cut, HrCombiner *combiner,
          HrRefusal *refusal)
{
  const HrNode *node = hr_graph_get_node (self->graph, member->node);
  int factor = node->rule != NULL && !node->rule->regroups
                   ? node->rule->inputs[0].factors[cut->axis]
                   : HR_NO_FACTOR;

  *refusal = (HrRefusal){ HR_REFUSAL_NO_SUM, node->id, factor };
  if (factor == HR_NO_FACTOR || node->n_outputs != 1 ||
      node->rule->factors[factor].kind != HR_FACTOR_REDUCED)
    return FALSE;
  *combiner = node->rule->factors[factor].combiner;

  refusal->kind = *combiner == HR_COMBINE_NONE ? HR_REFUSAL_WHOLE : HR_REFUSAL_ROUNDING;
  if (!hr_node_can_accumulate (self->graph, node, *combiner))
    return FALSE;
  if (!hr_cut_factor (self->graph, member, factor, cut, refusal))
    return FALSE;

  self->trace->accumulator = node->id;
  for (guint i = 0; i < node->n_inputs && *combiner == HR_COMBINE_SUM && node->rule->linear; i++)
    if (member->inputs[i].axis >= 0 && find_softmax (self, node, i, &member->inputs[i]))
      break;
  return TRUE;
}

static void
collect_outputs (HrTracer *self, guint n_nodes, HrCombiner combiner)
{
  HrTrace *trace = self->trace;

  g_array_set_size (self->outputs, 0);
  for (guint index = 0; index < n_nodes; index++)
    {
      const HrMember *member = &trace->members[index];
      const HrNode *node = hr_graph_get_node (self->graph, member->node);

      for (guint i = 0; trace->places[index] == HR_PLACE_INSIDE && i < node->n_outputs; i++)
        {
          HrLoopOutput output = { node->outputs[i], member->outputs[i], HR_COMBINE_NONE };

          if (output.tensor == HR_NONE || !leaves_loop (self, output.tensor))
            continue;
          if (node->id == trace->accumulator)
            output.combiner = trace->softmax != HR_NONE ? HR_COMBINE_SOFTMAX : combiner;
          else
            output.cut.span = get_share (self, &output.cut);
          g_array_append_val (self->outputs, output);
        }
    }
  trace->n_outputs = self->outputs->len;
  trace->outputs =
      hr_pool_dup (self->pool, self->outputs->data, self->outputs->len, sizeof (HrLoopOutput));
}

gboolean
hr_tracer_run (HrTracer *self, const guint *nodes, guint n_nodes, const HrSeed *seed, HrPool *pool,
               HrTrace *trace, HrRefusal *refusal)
{
  HrSpan chunk = { seed->carries && seed->cut.extent <= HR_WINDOW_LIMIT ? HR_SPAN_FRONT
                                                                        : HR_SPAN_CHUNK,
                   seed->cut.extent };
  HrCombiner combiner = HR_COMBINE_NONE;
  HrMember *last;

  *trace = (HrTrace){
    .places = hr_pool_new0 (pool, guint8, n_nodes),
    .members = hr_pool_new0 (pool, HrMember, n_nodes),
    .stops = hr_pool_new0 (pool, const HrRefusal *, n_nodes),
    .accumulator = HR_NONE,
    .softmax = HR_NONE,
  };
  self->stamp++;
  self->pool = pool;
  self->trace = trace;
  self->softmax = HR_NONE;
  g_array_set_size (self->spans, 0);
  g_array_append_val (self->spans, chunk);
  for (guint i = 0; i < n_nodes; i++)
    {
      self->seats[nodes[i]] = (Seat){ self->stamp, i };
      trace->members[i].node = nodes[i];
      trace->places[i] = PLACE_OPEN;
    }

  last = &trace->members[n_nodes - 1];
  give_cuts (self, hr_graph_get_node (self->graph, last->node), last);
  if (seed->accumulate
          ? !seed_sum (self, last, &seed->cut, &combiner, refusal)
          : !hr_cut_backward (self->graph, last, seed->output, &seed->cut, self->spans, refusal))
    return FALSE;
  place_inside (self, n_nodes - 1);
  self->sums_to_scalar =
      seed->accumulate &&
      hr_graph_get_tensor (self->graph, hr_graph_get_node (self->graph, last->node)->outputs[0])
              ->shape.rank == 0;

  for (guint i = n_nodes - 1; i-- > 0;)
    step_backward (self, i);
  for (guint i = 0; i < n_nodes; i++)
    if (trace->places[i] == PLACE_OPEN)
      trace->places[i] = (guint8) step_forward (self, &trace->members[i]);
  for (guint i = n_nodes; i-- > 0;)
    if (trace->places[i] == PLACE_APART)
      trace->places[i] = feeds_loop (self, hr_graph_get_node (self->graph, nodes[i]))
                             ? HR_PLACE_BEFORE
                             : HR_PLACE_AFTER;

  collect_outputs (self, n_nodes, combiner);
  trace->n_spans = self->spans->len;
  trace->spans = hr_pool_dup (pool, self->spans->data, self->spans->len, sizeof (HrSpan));
  if (trace->n_spans == 1)
    trace->spans[0].kind = HR_SPAN_CHUNK;
  if (hr_spans_carry (trace->spans))
    hr_spans_find_lead (trace->spans, trace->n_spans);
  return TRUE;
}
