/* Blocks, slots and buffers. */
#include "engine/program/hr-compiler.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/chunk/hr-recompute.h"
#include "engine/program/hr-pack.h"

/* In last_reads: it is needed after the block. */
#define READ_AFTER G_MAXUINT

void
hr_compiler_get_part (const HrCompiler *self, const HrNode *node, guint operand, HrPart *part)
{
  hr_part_init_whole (part);
  for (guint depth = 0; depth < self->depth; depth++)
    {
      const HrMember *member = hr_loop_find_member (self->scopes[depth + 1].loop, node->id);

      part->cuts[depth] = operand < node->n_inputs ? member->inputs[operand]
                                                   : member->outputs[operand - node->n_inputs];
    }
}

guint
hr_compiler_find_slot (const HrCompiler *self, guint tensor)
{
  for (guint depth = self->depth + 1; depth-- > 0;)
    if (self->scopes[depth].slots[tensor] != 0)
      return self->scopes[depth].slots[tensor] - 1;
  return HR_NONE;
}

guint
hr_compiler_add_slot (HrCompiler *self, guint tensor, const HrShape *whole, const HrPart *part)
{
  HrSlot slot = { tensor, hr_graph_get_tensor (self->graph, tensor)->dtype, whole, *part, HR_NONE,
                  HR_NONE };
  HrSlotState state = { .stay = HR_NONE };

  for (guint8 axis = 0; axis < HR_MAX_RANK; axis++)
    slot.order[axis] = axis;
  hr_part_init_view (part, slot.dtype, whole, &self->probe, &state.probe);
  g_array_append_val (self->program->slots, slot);
  g_array_append_val (self->slot_states, state);
  return self->slot_states->len - 1;
}

guint64
hr_compiler_count_bytes (const HrCompiler *self, const HrSlot *slot, const HrPart *part,
                         const HrPosition *position)
{
  HrShape shape = hr_part_get_shape (part, slot->whole, position);

  return hr_program_count_bytes (self->program, slot->dtype, hr_shape_get_count (&shape));
}

static guint
get_original (const HrCompiler *self, guint tensor)
{
  return hr_graph_get_tensor (self->graph, tensor)->original;
}

guint
hr_compiler_add_buffer (HrCompiler *self, guint64 bytes, guint tensor, const HrShape *shape)
{
  HrBufferState state = { self->depth, 0 };
  guint buffer = hr_program_add_buffer (self->program, bytes, tensor, shape);

  g_array_index (self->program->buffers, HrBuffer, buffer).loop =
      hr_compiler_get_scope (self)->index;
  g_array_append_val (self->buffer_states, state);
  g_array_append_val (hr_compiler_get_scope (self)->buffers, buffer);
  return buffer;
}

/* The output that @input is only the start of, and at least half of; or NULL. */
static const HrTensor *
find_extension (const HrCompiler *self, const HrTensor *input)
{
  const HrNode *node =
      input->n_readers == 1 ? hr_graph_get_node (self->graph, input->readers[0]) : NULL;
  const HrTensor *made = node != NULL && node->def->chunking == HR_CHUNKED_BY_JOINING
                             ? hr_graph_get_tensor (self->graph, node->outputs[0])
                             : NULL;

  return made != NULL && made->is_output && !input->is_output && node->inputs[0] == input->id &&
                 input->kind == HR_TENSOR_INPUT && self->program->table->is_own &&
                 !self->program->options.no_in_place &&
                 hr_graph_get_training (self->graph) == NULL && made->size_kind == HR_SIZE_EXACT &&
                 hr_dtype_get_bits (made->dtype) >= 8 && hr_tensor_get_bytes (made) > 0 &&
                 2 * hr_tensor_get_bytes (input) >= hr_tensor_get_bytes (made)
             ? made
             : NULL;
}

gboolean
hr_compiler_extends (const HrCompiler *self, guint id)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, id);
  const HrNode *node = self->depth == 0 && tensor->is_output && tensor->producer != HR_NONE
                           ? hr_graph_get_node (self->graph, tensor->producer)
                           : NULL;

  return node != NULL && node->def->chunking == HR_CHUNKED_BY_JOINING &&
         find_extension (self, hr_graph_get_tensor (self->graph, node->inputs[0])) == tensor;
}

/* Gives a cache the buffer that its past lies in. */
static gboolean
extend (HrCompiler *self, HrSlot *slot, HrSlotState *state)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->graph, slot->tensor);
  guint past;

  if (!hr_compiler_extends (self, tensor->id) ||
      hr_compiler_find_slot (self, tensor->id) != HR_NONE || slot->whole != &tensor->shape)
    return FALSE;
  past = hr_compiler_find_slot (self, hr_graph_get_node (self->graph, tensor->producer)->inputs[0]);
  slot->buffer = hr_compiler_get_slot (self, past)->buffer;
  state->stay = hr_program_add_stay (self->program, slot->buffer, tensor->original, &tensor->shape,
                                     self->program->steps->len);
  return TRUE;
}

static void
make_room (HrCompiler *self, guint slot, const HrTensor *extension)
{
  HrBuffer *buffer =
      hr_program_get_buffer (self->program, hr_compiler_get_slot (self, slot)->buffer);
  HrView *probe = &hr_compiler_get_slot_state (self, slot)->probe;
  HrShape shape = probe->shape;

  buffer->extended = extension->original;
  buffer->bytes = hr_program_get_tensor_bytes (self->program, extension->original);
  hr_view_init (probe, NULL, 0, extension->dtype, &extension->shape);
  probe->shape = shape;
}

void
hr_compiler_allocate (HrCompiler *self, guint index, const guint8 *order)
{
  HrSlot *slot = hr_compiler_get_slot (self, index);
  HrSlotState *state = hr_compiler_get_slot_state (self, index);
  HrShape largest = hr_part_get_shape (&slot->part, slot->whole, &self->largest);

  if (extend (self, slot, state))
    return;
  if (order != NULL)
    memcpy (slot->order, order, slot->whole->rank);
  hr_part_init_view (&slot->part, slot->dtype, slot->whole, &self->probe, &state->probe);
  hr_view_set_order (&state->probe, slot->order);
  slot->buffer = hr_compiler_add_buffer (
      self, hr_compiler_count_bytes (self, slot, &slot->part, &self->largest),
      get_original (self, slot->tensor), &largest);
  state->stay = self->program->stays->len - 1;
  if (self->depth == 0 && !self->program->table->is_own)
    hr_program_get_request (self->program, slot->buffer)->likeness =
        self->program->habits.likenesses[slot->tensor];
}

void
hr_compiler_replace (HrCompiler *self, guint index, guint old, guint step)
{
  HrSlot *slot = hr_compiler_get_slot (self, index);
  HrSlotState *state = hr_compiler_get_slot_state (self, index);
  HrShape largest = hr_part_get_shape (&slot->part, slot->whole, &self->largest);

  slot->replaces = old;
  slot->buffer = hr_compiler_get_slot (self, old)->buffer;
  state->probe = hr_compiler_get_slot_state (self, old)->probe;
  state->probe.dtype = slot->dtype;
  state->stay = hr_program_add_stay (self->program, slot->buffer, get_original (self, slot->tensor),
                                     &largest, step);
}

void
hr_compiler_publish (HrCompiler *self, guint index)
{
  HrCodeScope *scope = hr_compiler_get_scope (self);
  const HrSlot *slot = hr_compiler_get_slot (self, index);

  scope->slots[slot->tensor] = index + 1;
  if (self->rebuilt_slots != NULL && self->depth == 0)
    self->rebuilt_slots[get_original (self, slot->tensor)] = index;
  self->program->tensor_stays[get_original (self, slot->tensor)] =
      hr_compiler_get_slot_state (self, index)->stay;
  if (self->depth == 0)
    self->program->outer_slots[slot->tensor] = index;
  if (slot->buffer != HR_NONE &&
      hr_compiler_get_buffer_state (self, slot->buffer)->depth == self->depth)
    {
      HrBufferState *buffer = hr_compiler_get_buffer_state (self, slot->buffer);

      buffer->last_read = MAX (buffer->last_read, scope->last_reads[slot->tensor]);
    }
}

/* Notes that the next step uses a slot. */
static void
touch (HrCompiler *self, guint slot, const HrNode *reader)
{
  guint stay = hr_compiler_get_slot_state (self, slot)->stay;

  if (stay == HR_NONE)
    return;
  hr_program_note_read (self->program, stay, reader, reader->def->view != NULL);
  hr_program_extend_stay (self->program, stay, self->program->steps->len, HR_ALIVE_READ,
                          reader->original,
                          get_original (self, hr_compiler_get_slot (self, slot)->tensor));
}

gboolean
hr_compiler_is_spent (const HrCompiler *self, guint index)
{
  const HrSlot *slot = hr_compiler_get_slot (self, index);
  const HrBufferState *state;

  if (slot->buffer == HR_NONE || self->program->options.no_in_place)
    return FALSE;
  state = hr_compiler_get_buffer_state (self, slot->buffer);
  return state->depth == self->depth && state->last_read <= self->scopes[self->depth].item + 1 &&
         hr_view_is_dense (&hr_compiler_get_slot_state (self, index)->probe) &&
         hr_compiler_count_bytes (self, slot, &slot->part, &self->largest) ==
             g_array_index (self->program->buffers, HrBuffer, slot->buffer).bytes;
}

/* A fused kernel reads all its nodes' inputs when the last of them runs. */
static void
touch_fused (HrCompiler *self, const HrInstruction *instruction, guint kernel)
{
  GArray **slots = &self->waiting[kernel];

  if (kernel == instruction->node->id)
    {
      for (guint i = 0; *slots != NULL && i < (*slots)->len; i++)
        touch (self, g_array_index (*slots, guint, i), instruction->node);
      return;
    }
  *slots = *slots != NULL ? *slots : hr_pool_new_array (self->pool, sizeof (guint));
  for (guint i = 0; i < instruction->n_inputs; i++)
    if (instruction->inputs[i].slot != HR_NONE)
      g_array_append_val (*slots, instruction->inputs[i].slot);
}

HrStep *
hr_compiler_emit (HrCompiler *self, HrInstruction *instruction, double seconds)
{
  HrCodeScope *scope = hr_compiler_get_scope (self);
  GArray *steps = self->program->steps;
  HrStep step = {
    .kind = instruction->kind,
    .node = instruction->node->original,
    .loop = scope->index,
    .rebuilt = hr_node_is_rebuilt (instruction->node),
    .backward = hr_node_is_backward (instruction->node, self->graph),
    .seconds = seconds * scope->runs,
  };

  for (guint i = 0; i < instruction->n_inputs; i++)
    if (instruction->inputs[i].slot != HR_NONE)
      touch (self, instruction->inputs[i].slot, instruction->node);
  if (instruction->kind <= HR_STEP_VIEW && self->waiting != NULL)
    touch_fused (self, instruction, hr_compiler_get_habit (self, instruction->node)->kernel);
  for (guint i = 0; i < instruction->n_outputs; i++)
    {
      const HrSlot *slot = instruction->outputs[i] != HR_NONE
                               ? hr_compiler_get_slot (self, instruction->outputs[i])
                               : NULL;

      if (slot == NULL)
        continue;
      step.output_bytes += hr_compiler_count_bytes (self, slot, &slot->part, &self->largest);
      step.in_place |= slot->replaces != HR_NONE || hr_program_extends (self->program, slot);
    }
  if (instruction->scratch != HR_NONE)
    step.scratch_bytes =
        g_array_index (self->program->buffers, HrBuffer, instruction->scratch).bytes;
  instruction->step = steps->len;
  g_array_append_vals (scope->code, instruction, 1);
  g_array_append_val (steps, step);
  return &g_array_index (steps, HrStep, steps->len - 1);
}

gboolean
hr_compiler_check_copy (const HrCompiler *self, const HrAccess *access, GError **error)
{
  const HrSlot *slot = hr_compiler_get_slot (self, access->slot);
  HrView view = hr_compiler_get_slot_state (self, access->slot)->probe;

  return hr_part_narrow_unmerged (&slot->part, &access->part, slot->whole, &self->probe, &view) ||
         hr_fail (error, HR_ERROR_ILLEGAL_REGION,
                  _ ("“%s” has too many axes to be split in so many ways."),
                  hr_graph_get_tensor (self->graph, slot->tensor)->name);
}

void
hr_compiler_open_scope (HrCompiler *self, const HrLoop *loop)
{
  HrCodeScope *scope = hr_compiler_get_scope (self);

  if (scope->slots == NULL)
    {
      scope->slots = hr_pool_new0 (self->pool, guint, hr_graph_get_n_tensors (self->graph));
      scope->last_reads = hr_pool_new0 (self->pool, guint, hr_graph_get_n_tensors (self->graph));
      scope->code = hr_pool_new_array (self->pool, sizeof (HrInstruction));
      scope->buffers = hr_pool_new_array (self->pool, sizeof (guint));
      scope->loops = hr_pool_new_array (self->pool, sizeof (HrLoopCode *));
    }
  scope->loop = loop;
}

static void
note_reads (HrCompiler *self, guint id, guint item)
{
  const HrNode *node = hr_graph_get_node (self->graph, id);

  for (guint i = 0; i < node->n_inputs; i++)
    if (hr_node_reads (node, i))
      hr_compiler_get_scope (self)->last_reads[node->inputs[i]] = item + 1;
}

static void
find_last_reads (HrCompiler *self, const HrBlock *block)
{
  HrCodeScope *scope = hr_compiler_get_scope (self);
  guint n_outputs;
  const guint *outputs = hr_graph_get_outputs (self->graph, &n_outputs);

  for (guint i = 0; i < block->n_items; i++)
    {
      const HrLoop *loop = block->items[i].loop;

      for (guint k = 0; k < (loop != NULL ? loop->n_members : 1); k++)
        note_reads (self, loop != NULL ? loop->members[k].node : block->items[i].node, i);
    }
  for (guint i = 0; i < (scope->loop != NULL ? scope->loop->n_outputs : n_outputs); i++)
    scope->last_reads[scope->loop != NULL ? scope->loop->outputs[i].tensor : outputs[i]] =
        READ_AFTER;
}

static void
add_whole_slots (HrCompiler *self)
{
  guint n_tensors = hr_graph_get_n_tensors (self->graph);
  HrView **views = hr_pool_new0 (self->pool, HrView *, n_tensors);
  HrPart whole;

  hr_part_init_whole (&whole);
  self->program->weight_bytes =
      hr_program_view_weights (self->program, self->graph, views, self->pool);
  for (guint id = 0; id < n_tensors; id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (self->graph, id);
      guint slot;

      if (views[id] == NULL && tensor->kind != HR_TENSOR_INPUT)
        continue;
      slot = hr_compiler_add_slot (self, id, &tensor->shape, &whole);
      if (views[id] != NULL)
        hr_compiler_get_slot_state (self, slot)->probe = *views[id];
      else
        hr_compiler_allocate (self, slot, NULL);
      if (find_extension (self, tensor) != NULL)
        make_room (self, slot, find_extension (self, tensor));
      if (views[id] == NULL && !self->program->table->is_own)
        {
          hr_program_get_request (self->program, hr_compiler_get_slot (self, slot)->buffer)->kind =
              HR_REQUEST_NONE;
          self->scopes[0].last_reads[id] = READ_AFTER;
        }
      hr_compiler_publish (self, slot);
    }
}

gboolean
hr_compiler_add_block (HrCompiler *self, const HrBlock *block, GError **error)
{
  HrCodeScope *scope = hr_compiler_get_scope (self);

  find_last_reads (self, block);
  if (self->depth == 0)
    add_whole_slots (self);
  for (scope->item = 0; scope->item < block->n_items; scope->item++)
    {
      const HrItem *item = &block->items[scope->item];

      if (hr_should_stop (error))
        return FALSE;
      if (item->loop != NULL
              ? !hr_compiler_add_loop (self, item->loop, error)
              : !hr_compiler_add_node (self, hr_graph_get_node (self->graph, item->node), error))
        return FALSE;
    }
  return TRUE;
}

/* Moves a loop's buffers, those of inner loops too, to its frames. */
static void
place_frames (HrProgram *program, const HrLoopCode *loop, guint64 offset)
{
  for (guint i = loop->first_buffer; i < loop->end_buffer; i++)
    {
      HrBuffer *buffer = &g_array_index (program->buffers, HrBuffer, i);

      buffer->offset += offset;
      if (buffer->lanes == 1)
        buffer->lane_stride = loop->frame_bytes;
      buffer->lanes *= g_array_index (program->loops, HrProgramLoop, loop->index).lanes;
    }
}

guint64
hr_compiler_close_scope (HrCompiler *self, HrCode *code)
{
  HrProgram *program = self->program;
  HrCodeScope *scope = hr_compiler_get_scope (self);
  const guint *buffers = (const guint *) scope->buffers->data;
  HrLoopCode **loops = (HrLoopCode **) scope->loops->data;
  guint n_buffers = scope->buffers->len, n_loops = scope->loops->len;
  g_autofree HrPackItem *items = g_new (HrPackItem, n_buffers + n_loops + 1);
  guint64 bytes;

  for (guint i = 0; i < n_buffers; i++)
    {
      const HrBuffer *buffer = &g_array_index (program->buffers, HrBuffer, buffers[i]);

      items[i] = (HrPackItem){ buffer->bytes, buffer->first_step, buffer->last_step };
    }
  for (guint i = 0; i < n_loops; i++)
    {
      const HrProgramLoop *loop = &g_array_index (program->loops, HrProgramLoop, loops[i]->index);

      items[n_buffers + i] =
          (HrPackItem){ loops[i]->frame_bytes * loop->lanes, loop->first_step, loop->last_step };
    }
  bytes = hr_pack (items, self->packs ? n_buffers + n_loops : 0, program->target.alignment,
                   self->depth == 0 ? program->target.max_allocation : 0);
  for (guint i = 0; i < n_buffers; i++)
    g_array_index (program->buffers, HrBuffer, buffers[i]).offset = items[i].offset;
  for (guint i = 0; i < n_loops; i++)
    place_frames (program, loops[i], items[n_buffers + i].offset);

  *code = (HrCode){ scope->code->len, hr_pool_dup (program->pool, scope->code->data,
                                                   scope->code->len, sizeof (HrInstruction)) };
  g_array_set_size (scope->code, 0);
  g_array_set_size (scope->buffers, 0);
  g_array_set_size (scope->loops, 0);
  return bytes;
}

/* The caller holds the inputs to the end, and gets each output in a buffer of its own. */
static void
leave_to_caller (HrProgram *program)
{
  for (guint i = 0; i < program->stays->len; i++)
    {
      const HrStay *stay = &g_array_index (program->stays, HrStay, i);
      HrRequest *request = hr_program_get_request (program, stay->buffer);

      if (request->kind == HR_REQUEST_NONE && stay->reason != HR_ALIVE_OUTPUT)
        hr_program_extend_stay (program, i, MAX (program->steps->len, 1) - 1, HR_ALIVE_INPUT,
                                HR_NONE, HR_NONE);
      else if (request->kind == HR_REQUEST_PLANNED && stay->reason == HR_ALIVE_OUTPUT)
        request->kind = HR_REQUEST_LOOSE;
    }
}

gboolean
hr_program_compile (HrProgram *program, gboolean packs, GError **error)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  g_autoptr (GArray) slot_states =
      g_array_sized_new (FALSE, FALSE, sizeof (HrSlotState),
                         hr_graph_get_n_tensors (hr_nest_get_graph (program->nest)));
  g_autoptr (GArray) buffer_states = g_array_new (FALSE, FALSE, sizeof (HrBufferState));
  HrCompiler self = { program,       hr_nest_get_graph (program->nest),
                      pool,          slot_states,
                      buffer_states, .packs = packs };
  guint n_outputs;
  const guint *outputs = hr_graph_get_outputs (self.graph, &n_outputs);

  self.scopes[0] = (HrCodeScope){ .index = HR_NONE, .runs = 1, .threads = program->target.threads };
  for (guint i = 0; i < hr_nest_get_block (program->nest)->n_items && !program->table->is_own &&
                    hr_graph_get_training (program->graph) == NULL && self.rebuilt_slots == NULL;
       i++)
    if (hr_nest_get_block (program->nest)->items[i].loop != NULL)
      self.rebuilt_slots = hr_pool_new_ids (pool, hr_graph_get_n_tensors (program->graph));
  if (program->table->study != NULL)
    self.waiting = hr_pool_new0 (pool, GArray *, hr_graph_get_n_nodes (self.graph));
  hr_compiler_open_scope (&self, NULL);
  if (!hr_compiler_add_block (&self, hr_nest_get_block (program->nest), error))
    return FALSE;

  for (guint i = 0; i < n_outputs; i++)
    {
      guint stay = hr_compiler_get_slot_state (&self, program->outer_slots[outputs[i]])->stay;

      if (stay != HR_NONE)
        hr_program_extend_stay (program, stay, MAX (program->steps->len, 1) - 1, HR_ALIVE_OUTPUT,
                                HR_NONE, outputs[i]);
    }
  if (!program->table->is_own)
    leave_to_caller (program);
  hr_program_move_gradients_out (program);
  program->arena_bytes = hr_compiler_close_scope (&self, &program->code);
  return !hr_should_stop (error);
}
