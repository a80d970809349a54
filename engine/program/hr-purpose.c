#include "engine/program/hr-purpose.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

/* A tensor that waits for so many costly ops before it joins another is a skip connection. */
#define LEAST_SKIPPED 3

static const struct
{
  const char *key, *name, *amount, *meaning;
} words[HR_N_PURPOSES] = {
  [HR_PURPOSE_OTHER] = { "other", N_ ("other"), N_ ("%s of other tensors"),
                         N_ ("Inputs, indices and whatever is of no other kind.") },
  [HR_PURPOSE_WEIGHTS] = { "streamed_weights", N_ ("streamed weights"),
                           N_ ("%s of streamed weights"),
                           N_ ("Weights that are read from their file just before they are needed, "
                               "and dropped after.") },
  [HR_PURPOSE_CACHE] = { "cache", N_ ("cache"), N_ ("%s of key-value cache"),
                         N_ ("The keys and values of earlier tokens, which a language model hands "
                             "from one call to the next.") },
  [HR_PURPOSE_SAVED] = { "saved_for_backward", N_ ("saved for backward"),
                         N_ ("%s saved for the backward pass"),
                         N_ ("Tensors that training keeps until their gradients are worked out.") },
  [HR_PURPOSE_SKIP] = { "skip_connection", N_ ("skip connection"), N_ ("%s of skip connections"),
                        N_ ("A tensor that waits while other layers run, and then joins their "
                            "result.") },
  [HR_PURPOSE_MASK] = { "mask", N_ ("mask"), N_ ("%s of attention mask"),
                        N_ ("A table that says which positions may attend to which.") },
  [HR_PURPOSE_HIDDEN] = { "hidden_state", N_ ("hidden states"), N_ ("%s of hidden states"),
                          N_ ("The features of each token or position, between one layer and the "
                              "next.") },
  [HR_PURPOSE_FEATURE_MAP] = { "feature_map", N_ ("feature maps"), N_ ("%s of feature maps"),
                               N_ ("Pictures or recordings with many channels, which convolutions "
                                   "make and take.") },
  [HR_PURPOSE_LOGITS] = { "logits", N_ ("logits"), N_ ("%s of logits"),
                          N_ ("A score for every word of the vocabulary, at every position.") },
  [HR_PURPOSE_SCORES] = { "attention_scores", N_ ("attention scores"),
                          N_ ("%s of attention scores"),
                          N_ ("A number for every pair of positions, in every head of "
                              "attention.") },
};

const char *
hr_purpose_get_key (HrPurpose self)
{
  return words[self].key;
}

const char *
hr_purpose_get_name (HrPurpose self)
{
  return _ (words[self].name);
}

const char *
hr_purpose_get_meaning (HrPurpose self)
{
  return _ (words[self].meaning);
}

char *
hr_purpose_dup_amount (HrPurpose self, guint64 bytes)
{
  g_autofree char *size = hr_format_bytes (bytes);

  return g_strdup_printf (_ (words[self].amount), size);
}

gboolean
hr_node_is_costly (const HrNode *self)
{
  return self->role == HR_NODE_DATA && self->def->op_class >= HR_OP_CLASS_SOFTMAX;
}

typedef enum
{
  /* These flow from inputs to outputs. */
  LEARNT = 1 << 0,  /* a product, a convolution or a normalisation lies behind it */
  PAIRED = 1 << 1,  /* it is a product of two activations, perhaps mapped or moved since */
  WIDENED = 1 << 2, /* likewise, by a weight to many times the features */
  AFTER_SOFTMAX = 1 << 3,
  PICTURE = 1 << 4,
  CACHED = 1 << 5, /* a copy of what attention takes, or of a part of it */
  /* These flow back. */
  TO_SOFTMAX = 1 << 6,
  TO_END = 1 << 7, /* it is an output, or goes there or to the loss as wide as it is */
  TO_SCORES = 1 << 8,
  TO_ATTENTION = 1 << 9,
  TO_CACHE = 1 << 10,
  SKIPS = 1 << 11,
  EMBEDDED = 1 << 12, /* it flows on from a look-up in a weight */
} Trait;

typedef struct
{
  const HrGraph *graph;
  guint16 *traits;  /* by tensor */
  guint *n_costly;  /* by node: up to and with it */
  guint first_loss; /* the number of nodes, without training */
} Survey;

/* NULL unless the node reads it, and it is in the arena. */
static const HrTensor *
get_operand (const Survey *self, const HrNode *node, guint index)
{
  const HrTensor *tensor = hr_node_get_input (self->graph, node, index);

  return tensor != NULL && hr_node_reads (node, index) && hr_tensor_is_transient (tensor) &&
                 !tensor->is_streamed
             ? tensor
             : NULL;
}

static guint
count_operands (const Survey *self, const HrNode *node)
{
  guint count = 0;

  for (guint i = 0; i < node->n_inputs; i++)
    count += get_operand (self, node, i) != NULL;
  return count;
}

/* Whether @made is @read again, element for element. */
static gboolean
passes_on (const HrNode *node, const HrTensor *read, const HrTensor *made)
{
  HrOpClass op_class = node->def->op_class;

  return (op_class == HR_OP_CLASS_MOVE || op_class == HR_OP_CLASS_MAP ||
          op_class == HR_OP_CLASS_SOFTMAX) &&
         hr_shape_get_count (&read->shape) == hr_shape_get_count (&made->shape);
}

static gint64
get_features (const HrTensor *tensor)
{
  return tensor->shape.rank > 0 ? tensor->shape.dims[tensor->shape.rank - 1] : 1;
}

static void
flow_on (Survey *self, const HrNode *node, const HrTensor *made)
{
  HrOpClass op_class = node->def->op_class;
  guint traits = op_class == HR_OP_CLASS_CONV ? LEARNT | PICTURE
                 : op_class == HR_OP_CLASS_PRODUCT || op_class == HR_OP_CLASS_NORMALISE ? LEARNT
                 : op_class == HR_OP_CLASS_SOFTMAX ? AFTER_SOFTMAX
                                                   : 0;
  gboolean meets_tokens = op_class == HR_OP_CLASS_PRODUCT, joins_residual = FALSE;

  traits |= node->def->needs[1] == HR_NEED_INDEX && get_operand (self, node, 0) == NULL &&
                    made->shape.rank > 2
                ? EMBEDDED
                : 0;
  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *read = get_operand (self, node, i);
      guint own = read != NULL ? self->traits[read->id] : 0;

      if (read == NULL)
        continue;
      traits |= own & (LEARNT | PICTURE | EMBEDDED);
      traits |= passes_on (node, read, made) ? own & (PAIRED | WIDENED | AFTER_SOFTMAX) : 0;
      joins_residual |= passes_on (node, read, made) && (own & (LEARNT | WIDENED)) == LEARNT;
      meets_tokens |= (own & (LEARNT | PICTURE)) == LEARNT && made->shape.rank < 4;
      if (op_class == HR_OP_CLASS_PRODUCT && count_operands (self, node) > 1)
        traits |= PAIRED;
      else if (op_class == HR_OP_CLASS_PRODUCT && get_features (made) >= 2 * get_features (read))
        traits |= WIDENED;
    }
  self->traits[made->id] = traits & ~(meets_tokens ? PICTURE : 0) & ~(joins_residual ? WIDENED : 0);
}

static gboolean
is_scores (guint traits)
{
  return traits & PAIRED && traits & (TO_SOFTMAX | AFTER_SOFTMAX);
}

/* Whether @node is the last to read @tensor in the forward pass, and joins it to a later one. */
static gboolean
ends_skip (const Survey *self, const HrNode *node, const HrTensor *tensor)
{
  guint last = tensor->n_readers;

  while (last > 1 && tensor->readers[last - 1] >= self->first_loss)
    last--;
  return last > 0 && tensor->readers[last - 1] == node->id && tensor->producer != HR_NONE &&
         !hr_node_is_costly (node) && count_operands (self, node) > 1 &&
         self->n_costly[node->id] - self->n_costly[tensor->producer] >= LEAST_SKIPPED;
}

static void
flow_back (Survey *self, const HrNode *node, const HrTensor *made)
{
  HrOpClass op_class = node->def->op_class;
  guint traits = self->traits[made->id] |= made->is_output ? TO_END : 0;
  gboolean attends = is_scores (traits);

  for (guint i = 0; i < node->n_inputs; i++)
    attends |= get_operand (self, node, i) != NULL && is_scores (self->traits[node->inputs[i]]);
  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *read = get_operand (self, node, i);
      guint own = node->id >= self->first_loss ? TO_END : 0;

      if (read == NULL)
        continue;
      if (passes_on (node, read, made))
        own |= (traits & TO_SOFTMAX) | (traits & WIDENED ? traits & TO_END : 0) |
               (op_class == HR_OP_CLASS_MOVE ? traits & SKIPS : 0);
      own |= op_class == HR_OP_CLASS_SOFTMAX ? TO_SOFTMAX : 0;
      own |= op_class == HR_OP_CLASS_CONV && read->producer == HR_NONE ? PICTURE : 0;
      own |= ends_skip (self, node, read) ? SKIPS : 0;
      if (op_class == HR_OP_CLASS_PRODUCT)
        own |= attends ? TO_ATTENTION : 0;
      else if (op_class != HR_OP_CLASS_CONV)
        own |= is_scores (traits) || traits & TO_SCORES ? TO_SCORES : 0;
      if (op_class == HR_OP_CLASS_MOVE ||
          (op_class == HR_OP_CLASS_MAP && count_operands (self, node) == 1))
        own |= traits & TO_ATTENTION;
      self->traits[read->id] |= own;
    }
}

/* The cache is the outputs that attention takes, with the inputs that they extend. */
static void
spread_cache (Survey *self, const HrNode *node, const HrTensor *made)
{
  for (guint i = 0; i < node->n_inputs && node->def->op_class == HR_OP_CLASS_MOVE; i++)
    if (get_operand (self, node, i) != NULL &&
        self->traits[node->inputs[i]] & (TO_ATTENTION | CACHED))
      self->traits[made->id] |= CACHED;
}

static void
trace_cache (Survey *self, const HrNode *node, const HrTensor *made)
{
  if (made->is_output && self->traits[made->id] & (TO_ATTENTION | CACHED) &&
      !is_scores (self->traits[made->id]))
    self->traits[made->id] |= TO_CACHE;
  for (guint i = 0; i < node->n_inputs && node->def->op_class == HR_OP_CLASS_MOVE; i++)
    if (get_operand (self, node, i) != NULL)
      self->traits[node->inputs[i]] |= self->traits[made->id] & TO_CACHE;
}

static void
sweep (Survey *self, guint end, gboolean back,
       void (*visit) (Survey *, const HrNode *, const HrTensor *))
{
  for (guint k = 0; k < end; k++)
    {
      const HrNode *node = hr_graph_get_node (self->graph, back ? end - 1 - k : k);

      for (guint i = 0; i < node->n_outputs && node->role == HR_NODE_DATA; i++)
        if (node->outputs[i] != HR_NONE)
          visit (self, node, hr_graph_get_tensor (self->graph, node->outputs[i]));
    }
}

static HrPurpose
judge (guint traits)
{
  if (is_scores (traits))
    return HR_PURPOSE_SCORES;
  if (traits & TO_CACHE)
    return HR_PURPOSE_CACHE;
  if (traits & WIDENED && traits & TO_END)
    return HR_PURPOSE_LOGITS;
  if (!(traits & (LEARNT | PICTURE)))
    return traits & TO_SCORES  ? HR_PURPOSE_MASK
           : traits & EMBEDDED ? HR_PURPOSE_HIDDEN
                               : HR_PURPOSE_OTHER;
  return traits & SKIPS     ? HR_PURPOSE_SKIP
         : traits & PICTURE ? HR_PURPOSE_FEATURE_MAP
                            : HR_PURPOSE_HIDDEN;
}

/* A gradient is of the kind of the forward tensor of its size. */
static HrPurpose
judge_gradient (const HrGraph *graph, const HrTensor *tensor, const guint8 *purposes)
{
  guint id = hr_graph_get_node (graph, tensor->producer)->forward;
  const HrNode *forward = id < tensor->producer ? hr_graph_get_node (graph, id) : NULL;

  for (guint i = 0; forward != NULL && i <= forward->n_inputs; i++)
    {
      const HrTensor *like = i == 0 ? hr_node_get_output (graph, forward, 0)
                                    : hr_node_get_input (graph, forward, i - 1);

      if (like != NULL && hr_shape_get_count (&like->shape) == hr_shape_get_count (&tensor->shape))
        return purposes[like->id];
    }
  return HR_PURPOSE_OTHER;
}

guint8 *
hr_graph_dup_purposes (const HrGraph *graph)
{
  const HrTrainingInfo *training = hr_graph_get_training (graph);
  guint n_nodes = hr_graph_get_n_nodes (graph), n_tensors = hr_graph_get_n_tensors (graph),
        end = training != NULL ? training->first_backward : n_nodes;
  g_autofree guint16 *traits = g_new0 (guint16, n_tensors + 1);
  g_autofree guint *n_costly = g_new (guint, n_nodes + 1);
  guint8 *purposes = g_new0 (guint8, n_tensors + 1);
  Survey self = { graph, traits, n_costly, training != NULL ? training->first_loss : n_nodes };

  for (guint id = 0, count = 0; id < n_nodes; id++)
    n_costly[id] = count += hr_node_is_costly (hr_graph_get_node (graph, id));
  sweep (&self, end, FALSE, flow_on);
  sweep (&self, end, TRUE, flow_back);
  sweep (&self, end, FALSE, spread_cache);
  sweep (&self, end, TRUE, trace_cache);
  for (guint id = 0; id < n_tensors; id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);

      purposes[id] = tensor->is_streamed ? HR_PURPOSE_WEIGHTS
                     : tensor->producer != HR_NONE && tensor->producer >= end
                         ? judge_gradient (graph, tensor, purposes)
                         : judge (traits[id]);
    }
  return purposes;
}

HrMix *
hr_program_dup_mixes (const HrProgram *program, const guint8 *purposes)
{
  guint n_steps, n_stays, n_buffers;
  const HrStay *stays = hr_program_get_stays (program, &n_stays);
  g_autofree guint *taken_from = NULL; /* by buffer: the first step of its next stay */
  HrMix *mixes;

  hr_program_get_steps (program, &n_steps);
  hr_program_get_buffers (program, &n_buffers);
  mixes = g_new0 (HrMix, n_steps + 1);
  taken_from = g_new (guint, n_buffers + 1);
  for (guint i = 0; i < n_buffers; i++)
    taken_from[i] = n_steps;
  /* First the changes, which may wrap around, and then their sums. */
  for (guint i = n_stays; i-- > 0;)
    {
      const HrStay *stay = &stays[i];
      guint end = MIN (MIN (stay->last_step, n_steps) + 1, taken_from[stay->buffer]);

      if (stay->first_step >= end)
        continue;
      mixes[stay->first_step].bytes[hr_stay_get_purpose (stay, purposes)] += stay->bytes;
      mixes[end].bytes[hr_stay_get_purpose (stay, purposes)] -= stay->bytes;
      taken_from[stay->buffer] = stay->first_step;
    }
  for (guint step = 1; step < n_steps; step++)
    for (HrPurpose purpose = 0; purpose < HR_N_PURPOSES; purpose++)
      mixes[step].bytes[purpose] += mixes[step - 1].bytes[purpose];
  return mixes;
}

HrPurpose
hr_mix_find_largest (const HrMix *self)
{
  HrPurpose largest = 0;

  for (HrPurpose purpose = 1; purpose < HR_N_PURPOSES; purpose++)
    largest = self->bytes[purpose] > self->bytes[largest] ? purpose : largest;
  return largest;
}
