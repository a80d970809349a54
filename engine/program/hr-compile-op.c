/* One node: a view, a write in place, or a new buffer. */
#include "engine/program/hr-compiler.h"

#include "engine/program/hr-cost.h"
#include "engine/rules/hr-lowering.h"
#include "engine/rules/hr-node.h"

/* A view that would keep alive a buffer more than this many times its size is copied out instead.
 */
#define MAX_VIEW_WASTE 4
#define MAX_VIEW_CHAIN 8
/* From a solid-state disk, or from the system's cache of it. */
#define FEW_QUERIES_FACTOR 1.25
#define FILE_BYTES_PER_SECOND 2e9

typedef struct
{
  HrCompiler *compiler;
  const HrNode *node;
  const HrHabit *habit; /* NULL for the engine */
  HrInstruction instruction;
  HrView *views; /* inputs, outputs and statistics */
  HrLoweringNeeds needs;
  HrCopyReason copy_reason;
} Op;

static gboolean
add_inputs (Op *op, GError **error)
{
  HrCompiler *self = op->compiler;

  for (guint i = 0; i < op->node->n_inputs; i++)
    {
      HrAccess *access = &op->instruction.inputs[i];
      const HrSlot *slot;

      access->slot =
          hr_node_reads (op->node, i) ? hr_compiler_find_slot (self, op->node->inputs[i]) : HR_NONE;
      if (access->slot == HR_NONE)
        continue;
      hr_compiler_get_part (self, op->node, i, &access->part);
      if (self->program->table->is_dense &&
          !hr_compiler_fetch (self, op->node, access, i < 8 && op->habit->reads_blocks >> i & 1,
                              error))
        return FALSE;
      slot = hr_compiler_get_slot (self, access->slot);
      op->views[i] = hr_compiler_get_slot_state (self, access->slot)->probe;
      if (hr_part_narrow (&slot->part, &access->part, slot->whole, &self->probe, &op->views[i]))
        continue;
      if (!hr_compiler_add_copy (self, op->node, access, HR_COPY_LAYOUT, error))
        return FALSE;
      op->views[i] = hr_compiler_get_slot_state (self, access->slot)->probe;
    }
  return TRUE;
}

/* Whether the backward pass reads @id or a view of it, other than through @except. */
static gboolean
is_saved (const HrGraph *graph, guint id, const HrNode *except, guint depth)
{
  const HrTensor *tensor = hr_graph_get_tensor (graph, id);

  for (guint i = tensor->n_readers; i-- > 0;)
    {
      const HrNode *reader = hr_graph_get_node (graph, tensor->readers[i]);

      if (hr_node_is_backward (reader, graph) ||
          (reader != except && depth < MAX_VIEW_CHAIN && reader->def->view != NULL &&
           reader->outputs[0] != HR_NONE && is_saved (graph, reader->outputs[0], NULL, depth + 1)))
        return TRUE;
    }
  return FALSE;
}

/* Whether the backward pass needs only a part of what a forward view would keep. */
static gboolean
saves_a_part (const Op *op)
{
  const HrGraph *graph = op->compiler->graph;
  const HrNode *node = op->node;
  guint64 bytes = 0;

  if (hr_graph_get_training (graph) == NULL || hr_node_is_backward (node, graph))
    return FALSE;
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE && is_saved (graph, node->outputs[i], NULL, 0))
      bytes += hr_tensor_get_bytes (hr_graph_get_tensor (graph, node->outputs[i]));
  return bytes > 0 &&
         bytes + bytes / 8 < hr_tensor_get_bytes (hr_graph_get_tensor (graph, node->inputs[0])) &&
         !is_saved (graph, node->inputs[0], node, 0);
}

static gboolean
is_wasteful_view (const Op *op)
{
  HrCompiler *self = op->compiler;
  const HrCodeScope *scope = hr_compiler_get_scope (self);
  guint buffer = hr_compiler_get_slot (self, op->instruction.inputs[0].slot)->buffer;
  guint64 bytes = 0, viewed;
  guint last_read = 0;

  if (buffer == HR_NONE || hr_compiler_get_buffer_state (self, buffer)->depth != self->depth)
    return FALSE;
  for (guint i = 0; i < op->node->n_outputs; i++)
    {
      const HrSlot *slot = op->instruction.outputs[i] != HR_NONE
                               ? hr_compiler_get_slot (self, op->instruction.outputs[i])
                               : NULL;

      if (slot == NULL || scope->last_reads[slot->tensor] == 0)
        continue;
      bytes += hr_compiler_count_bytes (self, slot, &slot->part, &self->largest);
      last_read = MAX (last_read, scope->last_reads[slot->tensor]);
    }
  viewed = g_array_index (self->program->buffers, HrBuffer, buffer).bytes;
  if (saves_a_part (op))
    return TRUE;
  return bytes * MAX_VIEW_WASTE < viewed &&
         last_read > MAX (scope->item + 2, hr_compiler_get_buffer_state (self, buffer)->last_read);
}

/* Whether the op would be a view if its input were row-major. */
static gboolean
moves_no_data (const Op *op)
{
  g_autofree HrView *outputs = NULL;
  HrView input = op->views[0];

  if (op->node->def->view == NULL)
    return FALSE;
  outputs = g_memdup2 (op->views + op->node->n_inputs, op->node->n_outputs * sizeof (HrView));
  hr_view_init (&input, NULL, 0, input.dtype, &op->views[0].shape);
  return hr_node_make_views (op->compiler->graph, op->node, &input, outputs);
}

static gboolean
try_views (Op *op)
{
  HrCompiler *self = op->compiler;
  HrView *outputs = op->views + op->node->n_inputs;
  guint input;

  if (op->node->n_inputs == 0)
    return FALSE;
  if (self->program->table->is_dense)
    {
      if (!op->habit->is_view || self->program->habits.is_fleeting[op->node->outputs[0]] ||
          self->program->options.no_views)
        return FALSE;
    }
  else if (op->habit != NULL && op->habit->is_whole)
    return FALSE;
  else if (self->program->options.no_views ||
           !hr_node_make_views (self->graph, op->node, &op->views[0], outputs))
    {
      if (moves_no_data (op))
        op->copy_reason = self->program->options.no_views ? HR_COPY_VIEWS_OFF : HR_COPY_LAYOUT;
      return FALSE;
    }
  if (op->habit == NULL && is_wasteful_view (op))
    {
      op->copy_reason = HR_COPY_SMALL_PART;
      return FALSE;
    }
  input = op->instruction.inputs[0].slot;
  for (guint i = 0; i < op->node->n_outputs; i++)
    {
      guint slot = op->instruction.outputs[i];

      if (slot == HR_NONE)
        continue;
      hr_compiler_get_slot (self, slot)->buffer = hr_compiler_get_slot (self, input)->buffer;
      *hr_compiler_get_slot_state (self, slot) =
          (HrSlotState){ outputs[i], hr_compiler_get_slot_state (self, input)->stay,
                         hr_compiler_get_slot_state (self, input)->is_blocked };
    }
  return TRUE;
}

static gboolean
can_replace (const Op *op, guint input)
{
  const HrCompiler *self = op->compiler;
  const HrAccess *access = &op->instruction.inputs[input];
  const HrSlot *old, *new = hr_compiler_get_slot (self, op->instruction.outputs[0]);

  if (access->slot == HR_NONE)
    return FALSE;
  old = hr_compiler_get_slot (self, access->slot);
  if (hr_dtype_get_bits (new->dtype) < 8 ||
      hr_program_count_bytes (self->program, old->dtype, 8) !=
          hr_program_count_bytes (self->program, new->dtype, 8) ||
      !hr_shape_equal (old->whole, new->whole) || !hr_part_equal (&old->part, &new->part) ||
      !hr_part_equal (&old->part, &access->part) || !hr_compiler_is_spent (self, access->slot))
    return FALSE;

  /* Another view of the same buffer would read elements after they were overwritten. */
  for (guint i = 0; i < op->node->n_inputs; i++)
    {
      const HrAccess *other = &op->instruction.inputs[i];

      if (i == input || other->slot == HR_NONE ||
          hr_compiler_get_slot (self, other->slot)->buffer != old->buffer)
        continue;
      if (other->slot != access->slot || !(op->node->def->flags & HR_OP_IN_PLACE) ||
          !hr_part_equal (&other->part, &access->part))
        return FALSE;
    }
  return TRUE;
}

static gboolean
try_in_place (Op *op)
{
  HrOpFlags flags = op->node->def->flags;
  guint n_candidates = flags & HR_OP_IN_PLACE         ? op->node->n_inputs
                       : flags & HR_OP_IN_PLACE_FIRST ? 1
                                                      : 0;

  for (guint i = 0; i < n_candidates; i++)
    if ((op->habit == NULL || (i < 8 && op->habit->overwrites >> i & 1)) && can_replace (op, i))
      {
        hr_compiler_replace (op->compiler, op->instruction.outputs[0],
                             op->instruction.inputs[i].slot, op->compiler->program->steps->len);
        return TRUE;
      }
  return FALSE;
}

/* A part of a weight's gradient is as large as the whole, so a product adds it straight to that. */
static gboolean
try_adding (Op *op)
{
  HrCompiler *self = op->compiler;
  const HrCodeScope *scope = hr_compiler_get_scope (self);

  if (scope->loop == NULL || !(op->node->def->flags & HR_OP_ONE_PRODUCT) ||
      op->node->n_inputs != 2 || !hr_node_is_backward (op->node, self->graph))
    return FALSE;
  for (guint i = 0; i < scope->loop->n_outputs && !op->instruction.adds; i++)
    if (scope->loop->outputs[i].tensor == op->node->outputs[0] &&
        scope->loop->outputs[i].combiner == HR_COMBINE_SUM)
      {
        hr_compiler_replace (self, op->instruction.outputs[0], scope->first_output + i,
                             self->program->steps->len);
        op->instruction.adds = TRUE;
      }
  return op->instruction.adds;
}

static const HrNode *
get_only_viewer (const HrGraph *graph, guint id)
{
  const HrTensor *tensor = hr_graph_get_tensor (graph, id);
  const HrNode *node =
      tensor->n_readers == 1 ? hr_graph_get_node (graph, tensor->readers[0]) : NULL;

  return node != NULL && node->def->view != NULL && node->rule != NULL && node->n_outputs == 1 &&
                 node->inputs[0] == id
             ? node
             : NULL;
}

void
hr_compiler_look_ahead (const HrCompiler *self, guint tensor, guint8 *order)
{
  const HrNode *transpose = get_only_viewer (self->graph, tensor);
  const HrNode *reshape = transpose != NULL && !transpose->rule->regroups
                              ? get_only_viewer (self->graph, transpose->outputs[0])
                              : NULL;
  int rank = hr_graph_get_tensor (self->graph, tensor)->shape.rank;
  guint8 wanted[HR_MAX_RANK];
  guint used = 0;

  if (reshape == NULL || !reshape->rule->regroups || rank == 0 ||
      hr_graph_get_tensor (self->graph, transpose->outputs[0])->shape.rank != rank)
    return;
  for (int place = 0; place < rank; place++)
    {
      int axis = 0;

      while (axis < rank && (used >> axis & 1 || transpose->rule->inputs[0].factors[axis] !=
                                                     transpose->rule->outputs[0].factors[place]))
        axis++;
      if (axis == rank)
        return;
      used |= 1u << axis;
      wanted[place] = (guint8) axis;
    }
  if (wanted[rank - 1] == order[rank - 1])
    memcpy (order, wanted, rank);
}

static void
choose_order (const Op *op, guint output, guint8 *order)
{
  const HrView *view = &op->views[op->node->n_inputs + output];
  int rank = view->shape.rank;
  gint64 largest = 0;

  for (int axis = 0; axis < rank; axis++)
    order[axis] = (guint8) axis;
  if (hr_dtype_get_bits (view->dtype) < 8 ||
      (op->habit != NULL &&
       (op->compiler->program->table->is_dense || op->node->def->op_class != HR_OP_CLASS_MAP)))
    return;
  switch (op->node->def->layout)
    {
    case HR_LAYOUT_LIKE_INPUT:
      for (guint i = 0; i < op->node->n_inputs; i++)
        {
          const HrView *input = &op->views[i];

          if (!hr_view_is_present (input) || input->shape.rank != rank ||
              hr_shape_get_count (&input->shape) <= largest)
            continue;
          largest = hr_shape_get_count (&input->shape);
          hr_view_get_order (input, order);
        }
      if (rank > 0 && op->habit == NULL)
        hr_compiler_look_ahead (op->compiler, op->node->outputs[output], order);
      break;
    case HR_LAYOUT_ROWS:
      hr_compiler_look_ahead (op->compiler, op->node->outputs[output], order);
      break;
    case HR_LAYOUT_CHANNELS_LAST:
      for (int place = 1; place < rank; place++)
        order[place] = (guint8) (place + 1 < rank ? place + 1 : 1);
      break;
    case HR_LAYOUT_ROW_MAJOR:
      break;
    }
}

/* A running softmax also gives each row's maximum and sum, which the loop's write reads. */
static void
add_statistics (Op *op)
{
  HrCompiler *self = op->compiler;
  HrSlot output = *hr_compiler_get_slot (self, op->instruction.outputs[0]);
  HrShape *shape = hr_pool_dup (self->program->pool, output.whole, 1, sizeof (HrShape));

  shape->dims[output.part.cuts[self->depth - 1].axis] = 1;
  output.part.cuts[self->depth - 1] = HR_CUT_WHOLE;
  hr_compiler_get_scope (self)->statistics = self->slot_states->len;
  op->instruction.has_statistics = TRUE;
  for (guint i = 0; i < 2; i++)
    {
      guint slot = hr_compiler_add_slot (self, output.tensor, shape, &output.part);

      hr_compiler_allocate (self, slot, NULL);
      op->instruction.outputs[op->instruction.n_outputs++] = slot;
    }
}

/* Makes op->views the operands' shapes at a position. */
static void
view_operands (Op *op, const HrPosition *position)
{
  const HrInstruction *instruction = &op->instruction;

  for (guint i = 0; i < instruction->n_inputs + instruction->n_outputs; i++)
    {
      gboolean is_input = i < instruction->n_inputs;
      guint index =
          is_input ? instruction->inputs[i].slot : instruction->outputs[i - instruction->n_inputs];
      const HrSlot *slot = index != HR_NONE ? hr_compiler_get_slot (op->compiler, index) : NULL;

      if (slot != NULL)
        hr_part_init_view (is_input ? &instruction->inputs[i].part : &slot->part, slot->dtype,
                           slot->whole, position, &op->views[i]);
    }
}

static void
measure_kernel (HrLowering *lowering, HrKernel *kernel)
{
  HrLoweringNeeds *needs = lowering->user_data;

  needs->scratch_bytes =
      MAX (needs->scratch_bytes, hr_kernel_get_scratch_bytes (kernel, needs->target));
  if (hr_kernel_is_native (kernel, needs->target))
    return;
  needs->on_host = TRUE;
  for (guint i = 0; i < kernel->n_inputs + kernel->n_outputs; i++)
    {
      const HrView *view =
          i < kernel->n_inputs ? &kernel->in[i] : &kernel->out[i - kernel->n_inputs];

      needs->transfer_bytes += hr_dtype_get_bytes (view->dtype, hr_shape_get_count (&view->shape));
    }
}

HrLoweringNeeds
hr_lowering_measure (HrLowering *lowering, const HrTarget *target)
{
  HrLoweringNeeds needs = { target };

  lowering->emit = measure_kernel;
  lowering->user_data = &needs;
  hr_lowering_run (lowering);
  lowering->user_data = NULL;
  needs.kernel_start =
      (lowering->scratch_used + target->alignment - 1) / target->alignment * target->alignment;
  needs.scratch_bytes += needs.kernel_start;
  needs.target = NULL;
  return needs;
}

static void
add_scratch (Op *op)
{
  HrCompiler *self = op->compiler;
  const HrView *outputs = op->views + op->node->n_inputs;
  HrLowering lowering = { self->graph, op->node, op->views, outputs,
                          op->instruction.has_statistics ? outputs + op->node->n_outputs : NULL };
  HrTarget target = self->program->target;

  target.threads = hr_compiler_get_scope (self)->threads;
  view_operands (op, &self->largest);
  if (hr_op_can_run (op->node->def))
    op->needs = hr_lowering_measure (&lowering, &target);
  op->instruction.kernel_scratch = op->needs.kernel_start;
  if (op->needs.scratch_bytes > 0)
    op->instruction.scratch = hr_compiler_add_buffer (self, op->needs.scratch_bytes, HR_NONE, NULL);
}

/* The share of the node's work that one chunk is, at @position. */
static double
get_share (const Op *op, const HrPosition *position)
{
  double share = 1;

  for (guint depth = 0; depth < op->compiler->depth; depth++)
    {
      const HrCut *cut = hr_member_get_work_cut (
          hr_loop_find_member (op->compiler->scopes[depth + 1].loop, op->node->id), op->node);

      share *= (double) position->ranges[depth][cut->span].size / (double) cut->extent;
    }
  return share;
}

/* As another runtime's table gives it. Returns the bytes. */
static guint64
add_requested_scratch (Op *op)
{
  HrCompiler *self = op->compiler;
  guint64 scratch[HR_MAX_SCRATCH], total = 0;
  double share = get_share (op, &self->largest);

  for (guint i = 0; i < HR_MAX_SCRATCH; i++)
    scratch[i] = (guint64) (op->habit->scratch[i] * share);
  if (self->program->table->find_scratch != NULL && op->node->n_inputs > 0 &&
      !op->habit->is_whole && !(op->node->def->flags & HR_OP_FOREIGN))
    {
      view_operands (op, &self->largest);
      self->program->table->find_scratch (op->node, op->views, scratch);
    }
  for (guint i = 0; i < HR_MAX_SCRATCH; total += scratch[i++])
    if (scratch[i] > 0)
      hr_compiler_add_buffer (self, scratch[i], HR_NONE, NULL);
  return total;
}

static double
estimate_seconds (Op *op)
{
  HrCompiler *self = op->compiler;
  const HrNode *node = op->node;
  HrWork work = { node->def->op_class, node->flops };
  guint output = op->instruction.outputs[0];

  if (op->habit != NULL && op->habit->is_spared)
    return 0;
  work.in_place = output != HR_NONE && hr_compiler_get_slot (self, output)->replaces != HR_NONE;

  if (self->depth > 0)
    view_operands (op, &self->mean);
  for (guint i = 0; i < node->n_inputs + node->n_outputs; i++)
    {
      gint64 count = hr_shape_get_count (&op->views[i].shape);

      if (hr_view_is_present (&op->views[i]))
        hr_work_add_operand (
            &work, &self->program->calibration, (double) count,
            (double) hr_program_count_bytes (self->program, op->views[i].dtype, count),
            i >= node->n_inputs);
    }
  if (output != HR_NONE && hr_program_extends (self->program, hr_compiler_get_slot (self, output)))
    {
      double bytes = (double) (hr_tensor_get_bytes (hr_node_get_output (self->graph, node, 0)) -
                               hr_tensor_get_bytes (hr_node_get_input (self->graph, node, 0)));

      return hr_cost_get_copy_seconds (&self->program->calibration, bytes, bytes,
                                       self->program->target.threads);
    }
  if (node->def->flags & HR_OP_READS_FILE)
    return (double) hr_tensor_get_bytes (hr_node_get_output (self->graph, node, 0)) *
           get_share (op, &self->mean) / FILE_BYTES_PER_SECOND;
  work.flops *= get_share (op, &self->mean);
  if (op->habit != NULL && op->habit->is_whole && node->def->op_class == HR_OP_CLASS_PRODUCT &&
      self->program->target.is_cpu && op->views[0].shape.rank == 4 &&
      op->views[0].shape.dims[2] < MIN (self->program->table->quick_queries,
                                        hr_node_get_input (self->graph, node, 0)->shape.dims[2]))
    work.flops *= FEW_QUERIES_FACTOR;
  if (op->habit != NULL)
    hr_work_adapt (&work, self->program, node);
  return hr_cost_get_seconds (&self->program->calibration, &work,
                              hr_compiler_get_scope (self)->threads);
}

static void
allocate_output (Op *op, guint index)
{
  HrCompiler *self = op->compiler;
  guint slot = op->instruction.outputs[index];
  guint8 order[HR_MAX_RANK] = { 0 };

  if (op->habit != NULL && self->program->habits.is_fleeting[op->node->outputs[index]])
    return;
  choose_order (op, index, order);
  hr_compiler_allocate (self, slot, order);
  if (op->habit != NULL && op->habit->is_blocked)
    hr_compiler_block (self, slot);
}

/* A runtime copies a result out of its blocks if that is an output, and again to crop it. */
static gboolean
add_afterwards (Op *op, GError **error)
{
  HrCompiler *self = op->compiler;
  HrAccess access = { op->instruction.outputs[0] };

  if (op->habit == NULL || access.slot == HR_NONE ||
      !(op->habit->is_cropped ||
        (op->habit->is_blocked &&
         hr_graph_get_tensor (self->graph, op->node->outputs[0])->is_output)))
    return TRUE;
  access.part = hr_compiler_get_slot (self, access.slot)->part;
  if (!hr_compiler_fetch (self, op->node, &access, FALSE, error) ||
      (op->habit->is_cropped &&
       !hr_compiler_add_copy (self, op->node, &access, HR_COPY_DENSE, error)))
    return FALSE;
  hr_compiler_publish (self, access.slot);
  return TRUE;
}

/* Outside loops an export computes a tensor once, however often the plan rebuilds it. */
static gboolean
share_rebuilt (HrCompiler *self, const HrNode *node)
{
  const HrTensor *tensor = self->rebuilt_slots != NULL && self->depth == 0 && node->n_outputs == 1
                               ? hr_node_get_output (self->graph, node, 0)
                               : NULL;
  guint made = tensor != NULL ? self->rebuilt_slots[tensor->original] : HR_NONE, slot;
  HrSlot earlier;

  if (made == HR_NONE || (earlier = *hr_compiler_get_slot (self, made)).buffer == HR_NONE)
    return FALSE;
  slot = hr_compiler_add_slot (self, tensor->id, earlier.whole, &earlier.part);
  hr_compiler_get_slot (self, slot)->buffer = earlier.buffer;
  *hr_compiler_get_slot_state (self, slot) = *hr_compiler_get_slot_state (self, made);
  hr_compiler_publish (self, slot);
  return TRUE;
}

gboolean
hr_compiler_add_node (HrCompiler *self, const HrNode *node, GError **error)
{
  const HrLoop *loop = hr_compiler_get_scope (self)->loop;
  g_autofree HrView *views = g_new0 (HrView, node->n_inputs + node->n_outputs + 2);
  Op op = { self,
            node,
            hr_compiler_get_habit (self, node),
            {
                .kind = HR_STEP_VIEW,
                .node = node,
                .n_inputs = node->n_inputs,
                .n_outputs = node->n_outputs,
                .scratch = HR_NONE,
                .inputs = hr_pool_new0 (self->program->pool, HrAccess, node->n_inputs),
                .outputs = hr_pool_new0 (self->program->pool, guint, node->n_outputs + 2),
            },
            views };
  double seconds = 0;
  guint64 scratch_bytes = 0;
  HrStep *step;

  if (share_rebuilt (self, node))
    return TRUE;
  if (!add_inputs (&op, error))
    return FALSE;
  for (guint i = 0; i < node->n_outputs; i++)
    {
      HrPart part;

      op.instruction.outputs[i] = HR_NONE;
      if (node->outputs[i] == HR_NONE)
        continue;
      hr_compiler_get_part (self, node, node->n_inputs + i, &part);
      op.instruction.outputs[i] =
          hr_compiler_add_slot (self, node->outputs[i],
                                &hr_graph_get_tensor (self->graph, node->outputs[i])->shape, &part);
      views[node->n_inputs + i] =
          hr_compiler_get_slot_state (self, op.instruction.outputs[i])->probe;
    }

  if (!try_views (&op))
    {
      op.instruction.kind = HR_STEP_OP;
      for (guint i = 0; i < node->n_outputs; i++)
        if (node->outputs[i] != HR_NONE && !(i == 0 && (try_adding (&op) || try_in_place (&op))))
          allocate_output (&op, i);
      if (loop != NULL && loop->softmax == node->id)
        add_statistics (&op);
      if (op.habit != NULL)
        scratch_bytes = add_requested_scratch (&op);
      else
        add_scratch (&op);
      seconds = estimate_seconds (&op);
    }
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE)
      hr_compiler_publish (self, op.instruction.outputs[i]);
  step = hr_compiler_emit (self, &op.instruction, seconds);
  step->copy_reason = op.copy_reason;
  step->on_host = op.needs.on_host;
  step->transfer_bytes = op.needs.transfer_bytes;
  step->scratch_bytes += scratch_bytes;
  step->is_fused = op.habit != NULL && op.habit->kernel != node->id;
  return add_afterwards (&op, error) && hr_compiler_carry_rows (self, node, error);
}
