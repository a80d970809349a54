/* PyTorch, running an exported module eagerly. */
#include "engine/targets/hr-runtime-private.h"

#include "engine/base/hr-error.h"

#define MIB ((guint64) 1 << 20)
#define FIRST_OPSET_WITH_CHANNEL_SCALES 21

/* A product takes matrices with any strides, but a batch of them must be one evenly spaced list. */
static gboolean
is_list_of_matrices (const HrView *view)
{
  gint64 next = -1;

  for (int axis = view->shape.rank - 3; axis >= 0; axis--)
    {
      if (view->shape.dims[axis] == 1)
        continue;
      if (next >= 0 && view->strides[axis] != next)
        return FALSE;
      next = view->strides[axis] * view->shape.dims[axis];
    }
  return TRUE;
}

static guint64
get_bytes (const HrView *view)
{
  return hr_dtype_get_bytes (view->dtype, hr_shape_get_count (&view->shape));
}

static gboolean
is_row_major (const HrView *view)
{
  gint64 next = 1;

  for (int axis = view->shape.rank; axis-- > 0; next *= view->shape.dims[axis])
    if (view->shape.dims[axis] > 1 && view->strides[axis] != next)
      return FALSE;
  return TRUE;
}

static void
find_scratch (const HrNode *node, const HrView *views, guint64 *scratch)
{
  const HrView *output = &views[node->n_inputs];

  switch (node->def->op_class)
    {
    case HR_OP_CLASS_PRODUCT:
      for (guint i = 0; i < MIN (node->n_inputs, 2); i++)
        scratch[i] = is_list_of_matrices (&views[i]) ? 0 : get_bytes (&views[i]);
      break;
    case HR_OP_CLASS_CONV:
      /* oneDNN works on copies with their channels in blocks, of the filter too. */
      scratch[1] = MAX (get_bytes (&views[0]), get_bytes (output));
      scratch[2] = get_bytes (&views[1]);
      G_GNUC_FALLTHROUGH;
    case HR_OP_CLASS_SOFTMAX:
    case HR_OP_CLASS_NORMALISE:
      scratch[0] = is_row_major (&views[0]) ? 0 : get_bytes (&views[0]);
      break;
    default:
      break;
    }
}

gboolean
hr_pytorch_has_kernel (const HrGraph *graph, const HrNode *part)
{
  const HrSourceNode *source = part->source;

  return hr_source_is_plain_attention (source) ||
         (source->domain[0] == '\0' && g_str_equal (source->op_type, "GroupNormalization") &&
          hr_model_get_opset (hr_graph_get_model (graph), "") >= FIRST_OPSET_WITH_CHANNEL_SCALES);
}

static gboolean
has_kernel (const HrStudy *self, const HrNode *part)
{
  return hr_pytorch_has_kernel (self->graph, part);
}

/* Attention turns a mask of truths into one of numbers. */
static void
find_kernel_scratch (const HrStudy *self, const HrNode *part, double *scratch)
{
  const HrTensor *mask = hr_source_find_input (self->graph, part->source, 3);

  /* The export passes on only what a broadcast repeats. */
  if (mask != NULL && mask->producer != HR_NONE &&
      g_str_equal (hr_graph_get_node (self->graph, mask->producer)->op_type, "Expand"))
    mask = hr_node_get_input (self->graph, hr_graph_get_node (self->graph, mask->producer), 0);
  if (mask != NULL && mask->dtype == HR_BOOL)
    scratch[3] =
        (double) hr_dtype_get_bytes (hr_source_find_input (self->graph, part->source, 0)->dtype,
                                     hr_shape_get_count (&mask->shape));
}

const HrNode *
hr_pytorch_find_bias (const HrGraph *graph, const HrNode *product)
{
  const HrTensor *made = g_str_equal (product->op_type, "MatMul") && !product->expanded
                             ? hr_graph_find_tensor (graph, product->source->outputs[0])
                             : NULL,
                 *bias;
  const HrNode *sum;

  if (made == NULL || made->n_readers != 1 || made->is_output || made->shape.rank < 2 ||
      !hr_dtype_is_float (made->dtype) ||
      hr_source_find_input (graph, product->source, 1)->shape.rank != 2)
    return NULL;
  sum = hr_graph_get_node (graph, made->readers[0]);
  bias = g_str_equal (sum->op_type, "Add") && sum->n_attrs == 0
             ? hr_node_get_input (graph, sum, sum->inputs[0] == made->id)
             : NULL;
  return bias != NULL && !bias->from_inputs && bias->shape.rank == 1 && bias->shape.dims[0] > 1 &&
                 !hr_source_find_input (graph, product->source, 1)->from_inputs &&
                 bias->shape.dims[0] == made->shape.dims[made->shape.rank - 1]
             ? sum
             : NULL;
}

static gboolean
has_one_reader (const HrGraph *graph, const HrTensor *tensor)
{
  return !tensor->is_output && tensor->n_readers > 0 &&
         (tensor->n_readers == 1 ||
          hr_node_is_backward (hr_graph_get_node (graph, tensor->readers[1]), graph));
}

const HrNode *
hr_pytorch_find_logits (const HrGraph *graph, const HrNode *softmax)
{
  const HrTensor *tensor = g_str_equal (softmax->op_type, "LogSoftmax") &&
                                   softmax->source != NULL &&
                                   g_str_equal (softmax->source->op_type, "SoftmaxCrossEntropyLoss")
                               ? hr_node_get_output (graph, softmax, 0)
                               : NULL;
  const HrNode *node = softmax;

  if (tensor == NULL || tensor->dtype != HR_F32 || tensor->shape.rank != 2 ||
      tensor->shape.dims[1] == 0 || !has_one_reader (graph, tensor) ||
      hr_graph_get_node (graph, tensor->readers[0])->source != softmax->source)
    return NULL;
  do
    {
      tensor = hr_node_get_input (graph, node, 0);
      if (tensor->producer == HR_NONE || !has_one_reader (graph, tensor))
        return NULL;
      node = hr_graph_get_node (graph, tensor->producer);
    }
  while (g_str_equal (node->op_type, "Reshape"));
  /* These make a new tensor, and their gradients do not read it. */
  return hr_is_listed (" MatMul Gemm Add Mul ", node->op_type) ||
                 (g_str_equal (node->op_type, "Cast") &&
                  hr_node_get_input (graph, node, 0)->dtype != HR_F32)
             ? node
             : NULL;
}

/* The export's cross-entropy turns the logits into their gradient in place. */
static void
work_in_place (const HrGraph *graph, const HrSourceNode *loss, HrHabits *habits)
{
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      if (node->source != loss || node->role != HR_NODE_DATA)
        continue;
      habits->nodes[id].overwrites = G_MAXUINT8;
      habits->is_fleeting[node->outputs[0]] = g_str_equal (node->op_type, "ScatterElements");
    }
}

/* A loop that only adds up one number gives its gradients in the same pass. Its backward loop then
 * stands for the memory that this takes, but computes nothing twice. */
static void
spare_recomputations (const HrGraph *graph, const HrBlock *block, HrHabits *habits)
{
  g_autofree guint8 *is_summed = g_new0 (guint8, hr_graph_get_n_nodes (graph) + 1);

  for (const HrItem *item = block->items; item < block->items + block->n_items; item++)
    {
      const HrLoop *loop = item->loop;

      if (loop == NULL || loop->accumulator == HR_NONE || loop->n_outputs != 1 ||
          loop->body.n_items != loop->n_members ||
          hr_graph_get_tensor (graph, loop->outputs[0].tensor)->shape.rank != 0)
        continue;
      for (guint i = 0; i < loop->n_members; i++)
        {
          const HrNode *node = hr_graph_get_node (graph, loop->members[i].node),
                       *maker = hr_pytorch_find_logits (graph, node);

          is_summed[node->original] = TRUE;
          if (maker != NULL && is_summed[maker->original])
            work_in_place (graph, node->source, habits);
        }
    }
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    habits->nodes[id].is_spared = hr_node_is_rebuilt (hr_graph_get_node (graph, id)) &&
                                  is_summed[hr_graph_get_node (graph, id)->original];
}

static void
study (HrNest *nest, const HrTarget *target, gboolean takes_apart, HrHabits *habits)
{
  static const HrKernels kernels = { has_kernel, find_kernel_scratch };
  const HrGraph *graph = hr_nest_get_graph (nest);
  g_autofree HrNodeSeat *seats = g_new0 (HrNodeSeat, hr_graph_get_n_nodes (graph) + 1);
  HrStudy self = { graph, target, habits, seats, &kernels };

  /* Backward ops count among their forward op's parts. */
  if (hr_graph_get_training (graph) != NULL)
    {
      spare_recomputations (graph, hr_nest_get_block (nest), habits);
      return;
    }
  hr_study_seat (&self, hr_nest_get_block (nest), &(HrNodeSeat){ 0 });
  hr_study_composites (&self, takes_apart);
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      const HrNode *sum =
          seats[id].kernel != NULL && node->source != NULL && !hr_node_is_rebuilt (node)
              ? hr_pytorch_find_bias (graph, node)
              : NULL;

      if (sum != NULL && seats[sum->id].kernel != NULL &&
          hr_study_is_adjacent (&self, sum, sum->inputs[0] != node->outputs[0]))
        hr_study_fuse (&self, node, sum);
    }
}

static guint64
grow_heap (guint64 bytes, guint64 *last)
{
  return (guint64) 1 << 50;
}

/* The caching allocator: segments of 2 MiB for small requests, and of 20 MiB up to 10 MiB. */
static guint64
grow_cache (guint64 bytes, guint64 *last)
{
  return bytes <= MIB       ? 2 * MIB
         : bytes < 10 * MIB ? 20 * MIB
                            : (bytes + 2 * MIB - 1) / (2 * MIB) * (2 * MIB);
}

/* An aligned request asks glibc for more than its size, so it does not fit its own last place. */
static const HrAllocatorRules heap = { 64,           grow_heap, 1, 32 * MIB, .stranded_eighths = 8,
                                       .trims = TRUE };
/* Each recomputation starts by giving the holes back. */
static const HrAllocatorRules trimmed_heap = {
  64, grow_heap, 1, 32 * MIB, .stranded_eighths = 3, .trims = TRUE
};
static const HrAllocatorRules cache = { 512, grow_cache, MIB };

const HrRuntimeTable hr_pytorch_table = {
  N_ ("PyTorch"),
  .code_bytes = 12 * MIB,
  .op_seconds = 8e-6,
  .quick_queries = 768,
  .find_scratch = find_scratch,
  .study = study,
  .keeps_whole = hr_composite_stays_whole,
  .cpu_allocator = &heap,
  .gpu_allocator = &cache,
  .recomputing_allocator = &trimmed_heap,
};
