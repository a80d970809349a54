/* One loop: its outputs, its body, and the writes that end each chunk. */
#include "engine/program/hr-compiler.h"

#include "engine/chunk/hr-carry.h"
#include "engine/program/hr-cost.h"
#include "engine/rules/hr-node.h"

typedef struct
{
  HrCompiler *compiler;
  const HrLoop *loop;
  HrInstruction instruction; /* its outputs are the loop's, then a running softmax's two or
 the carried rows */
  GArray *reads;             /* Read */
} Loop;

/* A member's use of a tensor from outside the loop that is in the arena. */
typedef struct
{
  guint slot;
  const HrCut *cut;
  const HrNode *node;
} Read;

static gboolean
find_reads (Loop *self, GError **error)
{
  for (guint m = 0; m < self->loop->n_members; m++)
    {
      const HrMember *member = &self->loop->members[m];
      const HrNode *node = hr_graph_get_node (self->compiler->graph, member->node);
      const GArray *fused =
          self->compiler->waiting != NULL ? self->compiler->waiting[node->id] : NULL;

      for (guint i = 0; fused != NULL && i < fused->len; i++)
        if (hr_compiler_get_slot (self->compiler, g_array_index (fused, guint, i))->buffer !=
            HR_NONE)
          g_array_append_vals (self->reads, &(Read){ g_array_index (fused, guint, i), NULL, node },
                               1);
      for (guint i = 0; i < node->n_inputs; i++)
        {
          Read read = { hr_node_reads (node, i)
                            ? hr_compiler_find_slot (self->compiler, node->inputs[i])
                            : HR_NONE,
                        &member->inputs[i], node };

          if (read.slot != HR_NONE && self->compiler->program->table->is_dense)
            {
              HrAccess access = { read.slot };

              hr_compiler_get_part (self->compiler, node, i, &access.part);
              if (!hr_compiler_fetch (self->compiler, node, &access, FALSE, error))
                return FALSE;
              read.slot = access.slot;
            }
          if (read.slot != HR_NONE &&
              hr_compiler_get_slot (self->compiler, read.slot)->buffer != HR_NONE)
            g_array_append_val (self->reads, read);
        }
    }
  return TRUE;
}

/* Elements from one position of the cut to the next, or 0 if an outer loop makes that vary. */
static gint64
get_cut_stride (const HrCompiler *compiler, const Read *read)
{
  for (guint depth = 0; depth < compiler->depth; depth++)
    if (hr_compiler_get_slot (compiler, read->slot)->part.cuts[depth].axis == read->cut->axis)
      return 0;
  return hr_compiler_get_slot_state (compiler, read->slot)->probe.strides[read->cut->axis] *
         read->cut->inner;
}

/* Whether two reads of one buffer find a position in the same bytes. */
static gboolean
reads_agree (const HrCompiler *compiler, const Read *a, const Read *b)
{
  if (a->slot == b->slot)
    return hr_cut_same_factor (a->cut, b->cut);
  return hr_compiler_is_spent (compiler, b->slot) && get_cut_stride (compiler, a) != 0 &&
         get_cut_stride (compiler, a) == get_cut_stride (compiler, b);
}

/* Whether a chunk that is written out may be a view of @buffer, and so still be read from it then.
 */
static gboolean
is_viewed_by_output (const Loop *self, guint buffer)
{
  for (guint i = 0; i < self->loop->n_outputs; i++)
    {
      guint id = self->loop->outputs[i].tensor, slot;

      while ((slot = hr_compiler_find_slot (self->compiler, id)) == HR_NONE)
        {
          const HrNode *node = hr_graph_get_node (
              self->compiler->graph, hr_graph_get_tensor (self->compiler->graph, id)->producer);

          if (node->def->view == NULL)
            break;
          id = node->inputs[0];
        }
      if (slot != HR_NONE && hr_compiler_get_slot (self->compiler, slot)->buffer == buffer)
        return TRUE;
    }
  return FALSE;
}

/* The reads whose buffers nothing needs after the loop has read them. */
static GArray *
list_spent (const Loop *self)
{
  GArray *spent = g_array_new (FALSE, FALSE, sizeof (Read));

  for (guint i = 0; i < self->reads->len && self->compiler->program->table->is_own; i++)
    {
      const Read *read = &g_array_index (self->reads, Read, i);

      if (hr_compiler_is_spent (self->compiler, read->slot) &&
          !is_viewed_by_output (self, hr_compiler_get_slot (self->compiler, read->slot)->buffer))
        g_array_append_vals (spent, read, 1);
    }
  return spent;
}

/* Whether no other chunk reads, by @read, what one has written by @written. */
static gboolean
is_read_in_time (const HrLoop *loop, const HrCut *read, const HrCut *written)
{
  if (read->axis < 0 || read->extent != written->extent)
    return FALSE;
  return (read->span == 0 && written->span == 0) ||
         (hr_spans_carry (loop->spans) &&
          hr_spans_stay_ahead (loop->spans, loop->size, 0, G_MAXINT64, read->span, written->span));
}

/* An output can take a spent input's place if each chunk writes just what no other will read. */
static gboolean
can_overwrite (const Loop *self, const Read *read, guint output, const HrCut *cut)
{
  const HrCompiler *compiler = self->compiler;
  const HrSlot *old = hr_compiler_get_slot (compiler, read->slot);
  const HrSlot *new = hr_compiler_get_slot (compiler, output);

  if (cut->axis < 0 || !hr_cut_same_factor (cut, read->cut) ||
      !hr_shape_equal (old->whole, new->whole) ||
      hr_program_count_bytes (compiler->program, old->dtype, 8) !=
          hr_program_count_bytes (compiler->program, new->dtype, 8) ||
      !hr_part_equal (&old->part, &new->part))
    return FALSE;
  for (guint slot = self->instruction.outputs[0]; slot < output; slot++)
    if (hr_compiler_get_slot (compiler, slot)->buffer == old->buffer)
      return FALSE;
  for (guint i = 0; i < self->reads->len; i++)
    {
      const Read *other = &g_array_index (self->reads, Read, i);

      if (hr_compiler_get_slot (compiler, other->slot)->buffer == old->buffer &&
          !(is_read_in_time (self->loop, other->cut, cut) && reads_agree (compiler, read, other)))
        return FALSE;
    }
  return TRUE;
}

/* A slot, outside the loop, for a tensor that one of its members makes. */
static guint
add_outer_slot (HrCompiler *compiler, guint id, const HrShape *whole)
{
  const HrNode *node =
      hr_graph_get_node (compiler->graph, hr_graph_get_tensor (compiler->graph, id)->producer);
  guint output = 0;
  HrPart part;

  while (node->outputs[output] != id)
    output++;
  hr_compiler_get_part (compiler, node, node->n_inputs + output, &part);
  return hr_compiler_add_slot (compiler, id, whole, &part);
}

static gboolean
add_outputs (Loop *self)
{
  HrCompiler *compiler = self->compiler;
  const HrLoop *loop = self->loop;
  g_autoptr (GArray) spent = list_spent (self);
  gboolean overwrites = FALSE;

  for (guint i = 0; i < loop->n_outputs; i++)
    {
      guint slot =
          add_outer_slot (compiler, loop->outputs[i].tensor,
                          &hr_graph_get_tensor (compiler->graph, loop->outputs[i].tensor)->shape);
      guint r = hr_compiler_extends (compiler, loop->outputs[i].tensor) ? spent->len : 0;

      self->instruction.outputs[self->instruction.n_outputs++] = slot;
      while (r < spent->len &&
             !can_overwrite (self, &g_array_index (spent, Read, r), slot, &loop->outputs[i].cut))
        r++;
      if (r < spent->len)
        hr_compiler_replace (compiler, slot, g_array_index (spent, Read, r).slot,
                             compiler->program->steps->len);
      else
        hr_compiler_allocate (compiler, slot, NULL);
      overwrites |= r < spent->len;
    }

  for (guint i = 0; loop->softmax != HR_NONE && i < 2; i++)
    {
      guint tensor = hr_graph_get_node (compiler->graph, loop->softmax)->outputs[0];
      HrShape *shape =
          hr_pool_dup (compiler->program->pool,
                       &hr_graph_get_tensor (compiler->graph, tensor)->shape, 1, sizeof (HrShape));
      guint slot;

      shape->dims[hr_loop_find_member (loop, loop->softmax)->outputs[0].axis] = 1;
      slot = add_outer_slot (compiler, tensor, shape);
      hr_compiler_allocate (compiler, slot, NULL);
      self->instruction.outputs[self->instruction.n_outputs++] = slot;
    }
  return overwrites;
}

/* Another runtime makes each chunk's last rows beside those of the one before. */
static guint *
add_tails (Loop *self)
{
  HrCompiler *compiler = self->compiler;
  guint *tails = hr_pool_new0 (compiler->pool, guint, self->loop->n_members);

  for (guint m = 0; m < self->loop->n_members; m++)
    {
      const HrMember *member = &self->loop->members[m];
      gint64 count = hr_compiler_count_carried (compiler, self->loop->depth, member);
      const HrTensor *tensor;
      HrShape *shape;

      if (count == 0)
        continue;
      tensor = hr_node_get_output (compiler->graph,
                                   hr_graph_get_node (compiler->graph, member->node), 0);
      shape = hr_pool_dup (compiler->program->pool, &tensor->shape, 1, sizeof (HrShape));
      shape->dims[member->outputs[0].axis] = compiler->program->table->is_own ? count : 2 * count;
      tails[m] = add_outer_slot (compiler, tensor->id, shape);
      hr_compiler_allocate (compiler, tails[m], NULL);
      self->instruction.outputs[self->instruction.n_outputs++] = tails[m];
    }
  return tails;
}

static void
measure_spans (HrCompiler *compiler, const HrLoop *loop)
{
  gint64 n_chunks = hr_loop_get_n_chunks (loop);
  HrRange *largest = hr_pool_new0 (compiler->pool, HrRange, 4 * (gsize) loop->n_spans);
  HrRange *mean = largest + loop->n_spans, *probe = mean + loop->n_spans,
          *ranges = probe + loop->n_spans;

  for (gint64 chunk = 0; loop->n_spans > 1 && chunk < n_chunks; chunk++)
    {
      hr_spans_get_ranges (loop->spans, loop->n_spans, loop->size, chunk, ranges);
      for (guint i = 1; i < loop->n_spans; i++)
        {
          if (ranges[i].size > largest[i].size)
            largest[i] = ranges[i];
          mean[i].size += ranges[i].size;
        }
    }
  largest[0].size = probe[0].size = loop->size;
  mean[0].size = loop->extent;
  for (guint i = 0; i < loop->n_spans; i++)
    {
      mean[i].size = (mean[i].size + n_chunks / 2) / n_chunks;
      if (i > 0)
        probe[i].size = loop->spans[i].extent + 1 + i;
    }
  compiler->largest.ranges[loop->depth] = largest;
  compiler->mean.ranges[loop->depth] = mean;
  compiler->probe.ranges[loop->depth] = probe;
}

static void
enter (Loop *self)
{
  HrCompiler *compiler = self->compiler;
  HrProgram *program = compiler->program;
  const HrLoop *loop = self->loop;
  const HrCodeScope *outer = hr_compiler_get_scope (compiler);
  HrProgramLoop entry = { loop->region,
                          outer->index,
                          program->steps->len,
                          0,
                          loop->extent,
                          loop->size,
                          hr_loop_get_n_chunks (loop),
                          program->table->is_own ? loop->lanes : 1 };
  HrCodeScope *scope;
  guint *tails;

  measure_spans (compiler, loop);
  entry.overwrites = add_outputs (self);
  entry.carries = hr_spans_carry (loop->spans);
  tails = entry.carries ? add_tails (self) : NULL;
  entry.has_halo = loop->n_spans > 1;
  g_array_append_val (program->loops, entry);
  *self->instruction.loop = (HrLoopCode){ .source = loop,
                                          .index = program->loops->len - 1,
                                          .first_slot = program->slots->len,
                                          .first_buffer = program->buffers->len };

  compiler->depth++;
  hr_compiler_open_scope (compiler, loop);
  scope = hr_compiler_get_scope (compiler);
  scope->index = self->instruction.loop->index;
  scope->tails = tails;
  scope->first_output = self->instruction.outputs[0];
  scope->runs = outer->runs * hr_cost_get_rounds (&program->calibration, entry.n_chunks,
                                                  entry.lanes, outer->threads);
  scope->threads = entry.lanes > 1 && program->target.is_cpu ? 1 : outer->threads;
}

static gboolean
add_write (Loop *self, guint index, GError **error)
{
  HrCompiler *compiler = self->compiler;
  const HrLoopOutput *output = &self->loop->outputs[index];
  guint chunk = hr_compiler_find_slot (compiler, output->tensor),
        whole = self->instruction.outputs[index];
  HrSlot *target = hr_compiler_get_slot (compiler, whole);
  HrInstruction write = {
    .kind = HR_STEP_WRITE,
    .combiner = output->combiner,
    .scratch = HR_NONE,
    .node = hr_graph_get_node (compiler->graph,
                               hr_graph_get_tensor (compiler->graph, output->tensor)->producer),
    .n_inputs = output->combiner != HR_COMBINE_NONE
                    ? hr_combiner_get_rule (output->combiner)->n_tensors
                    : 2,
  };
  double bytes, whole_bytes, seconds;

  /* The op has added its part already. */
  if (hr_compiler_get_slot (compiler, chunk)->replaces == whole)
    return TRUE;
  write.inputs = hr_pool_new0 (compiler->program->pool, HrAccess, write.n_inputs);
  write.inputs[0] = (HrAccess){ chunk, target->part };
  write.inputs[0].part.cuts[self->loop->depth] = output->cut;
  write.inputs[1] = (HrAccess){ whole, write.inputs[0].part };
  for (guint i = 2; i < write.n_inputs; i++)
    {
      guint slot = i < HR_CARRY_MAXIMUM
                       ? hr_compiler_get_scope (compiler)->statistics + i - HR_CARRY_OWN_MAXIMUM
                       : self->instruction.outputs[self->loop->n_outputs + i - HR_CARRY_MAXIMUM];

      write.inputs[i] = (HrAccess){ slot, hr_compiler_get_slot (compiler, slot)->part };
    }
  if (!hr_compiler_check_copy (compiler, &write.inputs[1], error))
    return FALSE;

  /* The whole is laid out as its chunks are. */
  if (target->replaces == HR_NONE && compiler->program->table->is_own &&
      !hr_program_extends (compiler->program, target))
    {
      hr_view_get_order (&hr_compiler_get_slot_state (compiler, chunk)->probe, target->order);
      hr_compiler_look_ahead (compiler, output->tensor, target->order);
      hr_view_set_order (&hr_compiler_get_slot_state (compiler, whole)->probe, target->order);
    }
  bytes =
      (double) hr_compiler_count_bytes (compiler, target, &write.inputs[0].part, &compiler->mean);
  whole_bytes = (double) hr_compiler_count_bytes (compiler, target, &target->part, &compiler->mean);
  seconds = hr_cost_get_write_seconds (&compiler->program->calibration, output->combiner, bytes,
                                       whole_bytes, hr_compiler_get_scope (compiler)->threads);
  if (compiler->program->table->is_dense && output->combiner == HR_COMBINE_NONE)
    *hr_program_get_request (compiler->program, target->buffer) =
        (HrRequest){ HR_REQUEST_PIECES, compiler->program->steps->len, .heir = HR_NONE };
  /* Another runtime makes each new total beside the old one. */
  else if (!compiler->program->table->is_own && output->combiner != HR_COMBINE_NONE)
    for (guint i = 0; i < (output->combiner == HR_COMBINE_SOFTMAX ? 3 : 1); i++)
      hr_compiler_add_buffer (
          compiler, g_array_index (compiler->program->buffers, HrBuffer, target->buffer).bytes,
          HR_NONE, NULL);
  hr_compiler_emit (compiler, &write, seconds)->output_bytes =
      hr_compiler_count_bytes (compiler, target, &write.inputs[0].part, &compiler->largest);
  return TRUE;
}

static void
keep_through_loop (Loop *self, guint slot, const HrNode *reader)
{
  HrProgram *program = self->compiler->program;
  guint tensor = hr_compiler_get_slot (self->compiler, slot)->tensor;

  hr_program_extend_stay (program, hr_compiler_get_slot_state (self->compiler, slot)->stay,
                          program->steps->len - 1, HR_ALIVE_LOOP,
                          reader != NULL ? reader->original : HR_NONE,
                          hr_graph_get_tensor (self->compiler->graph, tensor)->original);
}

static void
leave (Loop *self)
{
  HrCompiler *compiler = self->compiler;
  HrProgram *program = compiler->program;
  HrLoopCode *code = self->instruction.loop;
  HrCodeScope *scope = hr_compiler_get_scope (compiler);

  code->end_slot = program->slots->len;
  code->end_buffer = program->buffers->len;
  code->frame_bytes = hr_compiler_close_scope (compiler, &code->body);
  for (guint slot = code->first_slot; slot < code->end_slot; slot++)
    scope->slots[hr_compiler_get_slot (compiler, slot)->tensor] = 0;
  compiler->depth--;
  scope = hr_compiler_get_scope (compiler);

  self->instruction.step = g_array_index (program->loops, HrProgramLoop, code->index).last_step =
      program->steps->len - 1;
  for (guint i = 0; i < self->reads->len; i++)
    keep_through_loop (self, g_array_index (self->reads, Read, i).slot,
                       g_array_index (self->reads, Read, i).node);
  for (guint i = 0; i < self->instruction.n_outputs; i++)
    keep_through_loop (self, self->instruction.outputs[i], NULL);
  for (guint i = 0; i < self->loop->n_outputs; i++)
    hr_compiler_publish (compiler, self->instruction.outputs[i]);
  g_array_append_val (scope->loops, code);
  g_array_append_val (scope->code, self->instruction);
}

/* Pieces are all as long as the longest, and inference cannot tell how many there are. */
static void
pad_stack (Loop *self, guint index, guint output)
{
  HrProgram *program = self->compiler->program;
  HrBuffer *buffer = &g_array_index (program->buffers, HrBuffer, index);
  const HrLoop *loop = self->loop;
  const HrCut *cut = &loop->outputs[output].cut;
  gint64 longest =
      cut->span == 0
          ? loop->size
          : (gint64) ((double) loop->size * (double) cut->extent / (double) loop->extent) + 1;

  hr_program_get_request (program, index)->likeness = 0;
  if (cut->axis >= 0 && cut->extent > 0)
    buffer->bytes =
        buffer->bytes / (guint64) cut->extent * (guint64) (longest * hr_loop_get_n_chunks (loop));
}

/* A runtime without strides copies a loop's results while it still holds the inputs. The copy that
 * follows puts the pieces in order, and is the fork's result. */
static gboolean
join_outputs (Loop *self, GError **error)
{
  HrCompiler *compiler = self->compiler;

  for (guint round = 0; round < (compiler->program->options.unrolls ? 1 : 2); round++)
    {
      for (guint i = 0; i < self->loop->n_outputs; i++)
        {
          guint *slot = &self->instruction.outputs[i];
          HrAccess access = { *slot, hr_compiler_get_slot (compiler, *slot)->part };
          guint producer =
              hr_graph_get_tensor (compiler->graph, self->loop->outputs[i].tensor)->producer;

          if (!hr_compiler_add_copy (compiler, hr_graph_get_node (compiler->graph, producer),
                                     &access, HR_COPY_JOIN, error))
            return FALSE;
          if (round == 0)
            pad_stack (self, hr_compiler_get_slot (compiler, access.slot)->buffer, i);
          hr_compiler_publish (compiler, *slot = access.slot);
        }
      for (guint i = 0; i < self->reads->len && round == 0 && !compiler->program->options.unrolls;
           i++)
        keep_through_loop (self, g_array_index (self->reads, Read, i).slot,
                           g_array_index (self->reads, Read, i).node);
    }
  return TRUE;
}

gboolean
hr_compiler_add_loop (HrCompiler *compiler, const HrLoop *loop, GError **error)
{
  g_autoptr (GArray) reads = g_array_new (FALSE, FALSE, sizeof (Read));
  HrPool *pool = compiler->program->pool;
  Loop self = { compiler,
                loop,
                { .loop = hr_pool_new0 (pool, HrLoopCode, 1),
                  .outputs = hr_pool_new0 (
                      pool, guint,
                      loop->n_outputs + 2 + (hr_spans_carry (loop->spans) ? loop->n_members : 0)) },
                reads };

  if (!find_reads (&self, error))
    return FALSE;
  enter (&self);
  if (!hr_compiler_add_block (compiler, &loop->body, error))
    return FALSE;
  /* Writes come last, so that an input they overwrite has been read by then. */
  for (guint i = 0; i < loop->n_outputs; i++)
    if (!add_write (&self, i, error))
      return FALSE;
  leave (&self);
  return !compiler->program->table->is_dense || join_outputs (&self, error);
}
