/* Composite ops that a runtime runs as one kernel, and the loops that leave them so. */
#include "engine/targets/hr-runtime-private.h"

#include "engine/chunk/hr-cut.h"

/* Those that take a chunk along any axis that their parts pass on freely, but for the last; */
static const char by_rows[] =
    " Gelu BiasGelu FastGelu QuickGelu BiasSplitGelu BiasAdd SimplifiedLayerNormalization "
    "SkipLayerNormalization SkipSimplifiedLayerNormalization MatMulNBits MatMulIntegerToFloat "
    "QLinearMatMul QLinearAdd QLinearMul QLinearSigmoid QLinearLeakyRelu ";
/* those that take a chunk of the batch or of the queries; */
static const char attentions[] = " Attention MultiHeadAttention GroupQueryAttention ";
/* and those that take only the first. */
static const char by_batch[] = " EmbedLayerNormalization RotaryEmbedding FusedConv QLinearConv "
                               "GroupNormalization GroupNorm SkipGroupNorm GridSample LRN ";

const HrTensor *
hr_source_find_input (const HrGraph *graph, const HrSourceNode *source, guint index)
{
  return index < source->n_inputs ? hr_graph_find_tensor (graph, source->inputs[index]) : NULL;
}

static gboolean
is_named (const char *const *names, guint count, const HrTensor *tensor)
{
  for (guint i = 0; i < count; i++)
    if (g_str_equal (names[i], tensor->name))
      return TRUE;
  return FALSE;
}

/* Whether the node is a part of @source, or a rebuilt copy that may stand among those. */
static gboolean
is_among_parts (const HrGraph *graph, guint id, const HrSourceNode *source)
{
  return id < hr_graph_get_n_nodes (graph) && (hr_graph_get_node (graph, id)->source == source ||
                                               hr_node_is_rebuilt (hr_graph_get_node (graph, id)));
}

/* Lists the steps of @node's source. Returns the node after its last part. */
static guint
list_steps (const HrGraph *graph, const HrNode *node, GPtrArray *steps)
{
  guint id = node->id, end = id + 1;

  while (is_among_parts (graph, id - 1, node->source))
    id--;
  for (; is_among_parts (graph, id, node->source); id++)
    if (hr_graph_get_node (graph, id)->source == node->source)
      {
        end = id + 1;
        if (hr_graph_get_node (graph, id)->role == HR_NODE_DATA)
          g_ptr_array_add (steps, (gpointer) hr_graph_get_node (graph, id));
      }
  return end;
}

/* A loop's members, among which are some or all of the steps of one composite op. */
typedef struct
{
  const HrGraph *graph;
  const HrSourceNode *source;
  const HrMember *members;
  guint count;
} Parts;

static const HrMember *
find_member (const Parts *self, guint node)
{
  return hr_loop_find_member (
      &(HrLoop){ .n_members = self->count, .members = (HrMember *) self->members }, node);
}

/* How all the steps cut an operand, or NULL if they differ. Those before the loop read it whole.
 * One that none of them reads must be the same for every chunk. */
static const HrCut *
find_cut (const Parts *self, const GPtrArray *steps, const HrTensor *operand)
{
  static const HrCut whole = { .axis = -1 };
  const HrCut *found = NULL;

  for (guint k = 0; operand != NULL && k < steps->len; k++)
    {
      const HrNode *node = steps->pdata[k];
      const HrMember *member = find_member (self, node->id);

      for (guint i = 0; i < node->n_inputs; i++)
        if (hr_node_reads (node, i) &&
            hr_node_get_input (self->graph, node, i)->original == operand->id)
          {
            if (found != NULL &&
                !hr_cut_same_factor (found, member != NULL ? &member->inputs[i] : &whole))
              return NULL;
            found = member != NULL ? &member->inputs[i] : &whole;
          }
    }
  return found == NULL && (operand == NULL || !operand->from_inputs || operand->shape.rank == 0)
             ? &whole
             : found;
}

/* A chunk of the op's operands gives that chunk of its results if each step only passes the cut on,
 * and none reads a list of positions. A step before the loop makes no result, and sees no chunk. */
static gboolean
passes_cut (const Parts *self, const HrNode *node)
{
  const HrSourceNode *source = self->source;
  const HrMember *member = find_member (self, node->id);

  for (guint i = 0; i < node->n_outputs; i++)
    {
      const HrTensor *output = hr_node_get_output (self->graph, node, i);
      const HrCut *cut = member != NULL && output != NULL ? &member->outputs[i] : NULL;

      if (output != NULL && member == NULL && is_named (source->outputs, source->n_outputs, output))
        return FALSE;
      if (cut != NULL &&
          (cut->axis < 0 || cut->span != self->members->outputs->span ||
           hr_node_is_rebuilt (node) ||
           (!node->rule->regroups &&
            node->rule->factors[node->rule->outputs[i].factors[cut->axis]].kind != HR_FACTOR_FREE)))
        return FALSE;
    }
  for (guint i = 0; member != NULL && i < node->n_inputs; i++)
    {
      const HrTensor *input = hr_node_get_input (self->graph, node, i);

      if (input != NULL && member->inputs[i].axis >= 0 &&
          (member->inputs[i].span != member->outputs->span ||
           (is_named (source->inputs, source->n_inputs, input)
                ? member->inputs[i].axis == input->shape.rank - 1 && input->shape.rank > 1
                : find_member (self, input->producer) == NULL)))
        return FALSE;
    }
  return TRUE;
}

gboolean
hr_composite_stays_whole (const HrGraph *graph, const HrMember *members, guint count)
{
  const HrNode *first = hr_graph_get_node (graph, members->node);
  const Parts self = { graph, first->source, members, count };
  const char *op = first->expanded && self.source != NULL ? self.source->op_type : "";
  gboolean takes_rows = hr_is_listed (by_rows, op), takes_queries = hr_is_listed (attentions, op);
  g_autoptr (GPtrArray) steps = NULL;
  const HrTensor *data;
  const HrCut *cut;

  if ((!takes_rows && !takes_queries && !hr_is_listed (by_batch, op)) ||
      hr_model_find_function (hr_graph_get_model (graph), self.source->domain, op) != NULL)
    return FALSE;
  list_steps (graph, first, steps = g_ptr_array_new ());
  for (guint i = 0; i < steps->len; i++)
    if (!passes_cut (&self, steps->pdata[i]))
      return FALSE;
  for (guint i = 1; i < self.source->n_inputs; i++)
    if (find_cut (&self, steps, hr_source_find_input (graph, self.source, i)) == NULL)
      return FALSE;
  data = hr_source_find_input (graph, self.source, 0);
  cut = find_cut (&self, steps, data);
  if (data == NULL || cut == NULL || cut->axis < 0 || cut->axis == data->shape.rank - 1)
    return FALSE;
  return takes_rows || (cut->outer * cut->inner == 1 &&
                        (cut->axis == 0 || (takes_queries && cut->axis == data->shape.rank - 2 &&
                                            data->shape.rank <= 4)));
}

/* Whether the loops around @node, the last step of a composite op, keep that whole. */
static gboolean
stays_whole (const HrStudy *self, const HrNode *node)
{
  const HrNodeSeat *seat = &self->seats[node->id];

  for (guint depth = 0; depth < seat->depth; depth++)
    {
      const HrLoop *loop = seat->loops[depth];
      guint first, count = hr_members_find_parts (
                       self->graph, loop->members, loop->n_members,
                       (guint) (hr_loop_find_member (loop, node->id) - loop->members), &first);

      if (!hr_composite_stays_whole (self->graph, &loop->members[first], count))
        return FALSE;
    }
  return TRUE;
}

/* @parts are the steps of one node of the source. */
static void
study_composite (HrStudy *self, const HrNode *const *parts, guint count)
{
  const HrNode *last = parts[count - 1];
  const HrSourceNode *source = last->source;
  double *scratch = self->habits->nodes[last->id].scratch;

  for (guint i = 0; i < count; i++)
    if (memcmp (self->seats[parts[i]->id].loops, self->seats[last->id].loops,
                self->seats[parts[i]->id].depth * sizeof (HrLoop *)) != 0)
      return;
  if (!stays_whole (self, last))
    return;

  for (guint i = 0; i < count; i++)
    {
      self->habits->nodes[parts[i]->id].kernel = last->id;
      self->habits->nodes[parts[i]->id].is_whole = TRUE;
      self->habits->nodes[parts[i]->id].is_cropped = FALSE;
      self->seats[parts[i]->id].kernel = source->op_type;
      for (guint k = 0; k < parts[i]->n_outputs; k++)
        {
          const HrTensor *tensor = hr_node_get_output (self->graph, parts[i], k);

          if (tensor != NULL)
            self->habits->is_fleeting[tensor->id] =
                !is_named (source->outputs, source->n_outputs, tensor) && !tensor->is_output &&
                (tensor->n_readers == 0 || tensor->readers[tensor->n_readers - 1] <= last->id);
        }
      self->kernels->find_scratch (self, parts[i], scratch);
    }
}

void
hr_study_composites (HrStudy *self, gboolean takes_apart)
{
  g_autoptr (GPtrArray) parts = g_ptr_array_new ();

  for (guint id = 0; id < hr_graph_get_n_nodes (self->graph); id++)
    {
      const HrNode *node = hr_graph_get_node (self->graph, id);
      const HrSourceNode *source = node->source;

      if (!node->expanded || source == NULL || hr_node_is_rebuilt (node))
        continue;
      id = list_steps (self->graph, node, parts) - 1;
      if (parts->len > 0 && self->kernels->has (self, node) &&
          !(takes_apart && hr_is_listed (attentions, source->op_type)))
        study_composite (self, (const HrNode *const *) parts->pdata, parts->len);
      g_ptr_array_set_size (parts, 0);
    }
}
