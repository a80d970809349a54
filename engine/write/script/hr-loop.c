/* A loop as a whole: its chunks, its running totals, and how its outputs are put together. */
#include "engine/write/script/hr-scripter.h"

/* One of the loop's outputs, while the chunks are written. */
typedef struct
{
  const HrLoopOutput *spec;
  const HrOpenCut *cut;
  HrChunk *made;                   /* in the last chunk written */
  HrMerger merger;                 /* for an accumulated one */
  GPtrArray *pieces;               /* HrOperand, when unrolling */
  const HrOperand *stacked, *mask; /* the loop's results for a gathered one */
} Output;

typedef struct
{
  HrScripter *scripter;
  HrLevel *level;
  HrScriptLoop *record; /* NULL when unrolling */
  const HrSize *size, *count;
  guint n_outputs;
  Output *outputs;
} Looper;

/* The sizes of a piece with @length positions, in which the cut has an axis to itself: @axis. */
static int
get_piece_dims (const Looper *self, const Output *output, guint level, const HrSize *length,
                const HrSize **dims, int *axis)
{
  const HrOpenCut *cut = output->cut;

  *axis = cut->axis + (cut->outer != 1);
  if (cut->outer != 1)
    return hr_chunk_split_dims (self->scripter, output->made, level, cut, length, dims);
  hr_scripter_get_dims (self->scripter, output->made, dims);
  dims[*axis] = hr_size_multiply (length, hr_chunk_get_inner (output->made, level, cut));
  return output->made->tensor->shape.rank;
}

/* The most positions that a chunk writes of an output. */
static const HrSize *
get_longest_share (const Looper *self, const Output *output)
{
  const HrSize *extent = self->level->proof->extent, *size = hr_size_min (self->size, extent);

  return output->cut->extent == extent
             ? size
             : hr_size_plus (hr_size_divide (hr_size_multiply (size, output->cut->extent), extent),
                             1);
}

const HrOperand *
hr_scripter_veil (HrScripter *self, const HrOperand *operand)
{
  const HrSize *zeros[HR_MAX_RANK + 1];
  const HrOperand *shape;

  if (!self->dialect->keeps_source || self->dialect->unrolls || operand == NULL ||
      operand->rank == 0)
    return operand;
  for (int axis = 0; axis < operand->rank; axis++)
    zeros[axis] = hr_scripter_number (self, 0);
  shape = hr_scripter_list (self, zeros, (guint) operand->rank);
  shape = hr_scripter_op (self, "Mul", NULL, shape,
                          hr_scripter_list (self, &self->levels[self->depth - 1].start, 1));
  return hr_scripter_op (self, "Reshape", NULL, operand, shape);
}

static const HrOperand *
stack (Looper *self, const HrOperand *piece)
{
  HrGather gather = { piece, hr_scripter_new_operand (self->scripter, piece->dtype, piece->rank + 1,
                                                      piece->tensor, NULL) };

  g_array_append_val (self->record->gathers, gather);
  return gather.result;
}

/* 0, 1, 2… up to @end, in steps of @step. */
static HrOperand *
count_up (HrScripter *self, const HrSize *end, const HrSize *step)
{
  const HrOperand *bounds[] = { hr_scripter_scalar (self, HR_I64, 0), NULL, NULL };
  HrOperand *range;

  bounds[1] = hr_scripter_cast_size (self, end, HR_I64);
  bounds[2] = hr_scripter_cast_size (self, step, HR_I64);
  range = hr_scripter_add_op (self, self->depth, "Range", NULL, bounds, 3);
  range->rank = 1;
  return range;
}

static HrOperand *
apply_size (HrScripter *self, const char *op_type, const HrOperand *operand, const HrSize *size)
{
  return hr_scripter_op (self, op_type, NULL, operand, hr_scripter_cast_size (self, size, HR_I64));
}

/* The pieces of a stack are alike, so each is padded to the longest. A mask tells its own positions
 * from the padding, where that is not all at the end. */
static void
stack_padded (Looper *self, Output *output, const HrOperand *piece, const HrSize *length)
{
  HrScripter *scripter = self->scripter;
  guint level = scripter->depth - 1;
  const HrSize *dims[HR_MAX_RANK + 1],
      *longest = get_longest_share (self, output),
      *inner = hr_chunk_get_inner (output->made, level, output->cut);
  int axis,
      rank = get_piece_dims (self, output, level, hr_size_subtract (longest, length), dims, &axis);
  gboolean may_idle = level == 0 && !hr_size_is (scripter->frame->guard, TRUE);
  HrOperand *mask;

  if (may_idle)
    piece = hr_scripter_veil (scripter, piece);
  if (length != longest)
    {
      const HrOperand *shape = hr_scripter_list (scripter, dims, (guint) rank);
      const HrOperand *padding = hr_scripter_op (
          scripter, "Expand", NULL, hr_scripter_scalar (scripter, piece->dtype, 0), shape);

      if (may_idle)
        padding = hr_scripter_veil (scripter, padding);
      piece = hr_scripter_op (scripter, "Concat", HR_ATTRS (HR_INT ("axis", axis)), piece, padding);
    }
  else
    piece = hr_scripter_op (scripter, "Identity", NULL, piece);
  output->stacked = stack (self, piece);
  if (output->cut->extent == self->level->proof->extent)
    return;
  mask = count_up (scripter, hr_size_multiply (longest, inner), hr_scripter_number (scripter, 1));
  mask = apply_size (scripter, "Less", mask, hr_size_multiply (length, inner));
  mask->dtype = HR_BOOL;
  output->mask = stack (self, hr_scripter_veil (scripter, mask));
}

/* Of @padded, whose axis @axis has every piece's positions, those that are not padding. */
static const HrOperand *
drop_padding (Looper *self, const Output *output, const HrOperand *padded, int axis)
{
  HrScripter *scripter = self->scripter;
  const HrSize *inner = hr_chunk_get_inner (output->made, scripter->depth, output->cut);
  const HrSize *length = hr_size_multiply (self->count, get_longest_share (self, output));
  const HrOperand *mask;

  if (length == output->cut->extent)
    return padded;
  if (output->mask == NULL)
    return hr_scripter_slice_axis (scripter, scripter->depth, padded, axis,
                                   hr_scripter_number (scripter, 0),
                                   hr_size_multiply (output->cut->extent, inner));
  length = hr_size_multiply (length, inner);
  mask = hr_scripter_reshape (scripter, scripter->depth, output->mask, &length, 1);
  mask = hr_scripter_op (scripter, "NonZero", NULL, mask);
  ((HrOperand *) mask)->dtype = HR_I64;
  length = hr_size_multiply (output->cut->extent, inner);
  mask = hr_scripter_reshape (scripter, scripter->depth, mask, &length, 1);
  return hr_scripter_op (scripter, "Gather", HR_ATTRS (HR_INT ("axis", axis)), padded, mask);
}

static const HrSize *
multiply_sizes (const HrScripter *self, const HrSize *const *sizes, int count)
{
  const HrSize *product = hr_scripter_number (self, 1);

  for (int i = 0; i < count; i++)
    product = hr_size_multiply (product, sizes[i]);
  return product;
}

/* One look-up turns the stack into the whole, where a transpose and a slice would copy it twice.
 * @dims are a piece's. */
static const HrOperand *
look_up_rows (Looper *self, const Output *output, const HrChunk *whole, const HrSize **dims,
              int rank, int axis)
{
  HrScripter *scripter = self->scripter;
  const HrSize *length = dims[axis], *one = hr_scripter_number (scripter, 1),
               *outer = multiply_sizes (scripter, dims, axis),
               *rows = hr_size_multiply (outer, length), *shape[HR_MAX_RANK];
  const HrOperand *places = drop_padding (
                      self, output,
                      count_up (scripter, hr_size_multiply (self->count, length), one), 0),
                  *starts;

  starts = apply_size (scripter, "Mul", apply_size (scripter, "Div", places, length),
                       hr_size_subtract (rows, length));
  places = hr_scripter_op (scripter, "Add", NULL, places, starts);
  starts = hr_scripter_reshape (scripter, scripter->depth, count_up (scripter, rows, length),
                                (const HrSize *[]){ outer, one }, 2);
  places = hr_scripter_op (scripter, "Add", NULL, starts, places);
  hr_scripter_get_dims (scripter, whole, shape);
  places = hr_scripter_reshape (scripter, scripter->depth, places, shape, output->cut->axis + 1);

  dims[axis] = hr_size_multiply (self->count, rows);
  starts =
      hr_scripter_reshape (scripter, scripter->depth, output->stacked, dims + axis, rank - axis);
  places = hr_scripter_op (scripter, "Gather", NULL, starts, places);
  ((HrOperand *) places)->rank = whole->tensor->shape.rank;
  return places;
}

static const HrOperand *
unstack (Looper *self, const Output *output, const HrChunk *whole)
{
  HrScripter *scripter = self->scripter;
  const HrSize *dims[HR_MAX_RANK + 1];
  const HrOperand *joined = output->stacked;
  int axis, rank = get_piece_dims (self, output, scripter->depth, get_longest_share (self, output),
                                   dims, &axis);
  gboolean leads = hr_size_is (multiply_sizes (scripter, dims, axis), 1);
  gint64 order[HR_MAX_RANK + 2];

  if (!leads &&
      hr_scripter_get_planned (scripter, multiply_sizes (scripter, dims + axis + 1,
                                                         rank - axis - 1)) >= HR_LEAST_JOINED_ROW)
    return look_up_rows (self, output, whole, dims, rank, axis);
  for (int i = 0; i <= rank; i++)
    order[i] = i < axis ? i + 1 : i == axis ? 0 : i;
  if (!leads)
    joined = hr_scripter_op (scripter, "Transpose", HR_ATTRS (HR_INTS_N ("perm", order, rank + 1)),
                             joined);
  dims[axis] = hr_size_multiply (self->count, dims[axis]);
  return drop_padding (self, output,
                       hr_scripter_reshape (scripter, scripter->depth, joined, dims, rank), axis);
}

static void
gather_piece (Looper *self, Output *output, HrOpenRange own)
{
  HrScripter *scripter = self->scripter;
  guint level = scripter->depth - 1;
  HrOpenPart share = { *output->cut, hr_level_get_share (self->level, output->cut, own) };
  const HrSize *dims[HR_MAX_RANK + 1],
      *inner = hr_chunk_get_inner (output->made, level, output->cut);
  HrGather gather = { hr_scripter_take_range (scripter, scripter->depth, output->made, level,
                                              &share) };
  int rank;

  if (self->record == NULL)
    g_ptr_array_add (output->pieces, (gpointer) gather.piece);
  else if (scripter->dialect->keeps_source)
    stack_padded (self, output, gather.piece, hr_open_range_get_length (share.range));
  else
    {
      rank = get_piece_dims (self, output, level, output->cut->extent, dims, &gather.axis);
      gather.dims = hr_scripter_list (scripter, dims, (guint) rank)->sizes;
      gather.start = hr_size_multiply (share.range.start, inner);
      gather.end = hr_size_multiply (share.range.end, inner);
      hr_scripter_need_size (scripter, gather.start);
      hr_scripter_need_size (scripter, gather.end);
      gather.result = output->stacked =
          hr_scripter_new_operand (scripter, gather.piece->dtype, rank, output->made->tensor, NULL);
      g_array_append_val (self->record->gathers, gather);
    }
}

static const HrOperand *
finish_pieces (Looper *self, const Output *output, const HrChunk *whole)
{
  HrScripter *scripter = self->scripter;
  const HrSize *dims[HR_MAX_RANK];
  const HrOperand *joined = output->stacked;

  if (self->record == NULL)
    joined = hr_scripter_add_op (
        scripter, scripter->depth, "Concat",
        HR_ATTRS (HR_INT ("axis", output->cut->axis + (output->cut->outer != 1))),
        (const HrOperand **) output->pieces->pdata, output->pieces->len);
  else if (scripter->dialect->keeps_source)
    joined = unstack (self, output, whole);
  hr_scripter_get_dims (scripter, whole, dims);
  return joined->rank != whole->tensor->shape.rank
             ? hr_scripter_reshape (scripter, scripter->depth, joined, dims,
                                    whole->tensor->shape.rank)
             : joined;
}

/* Forgets the chunks made in the loop's body. */
static void
forget_members (HrScripter *self, const HrLoop *loop)
{
  for (guint m = 0; m < loop->n_members; m++)
    {
      const HrNode *node = hr_graph_get_node (self->graph, loop->members[m].node);

      for (guint i = 0; i < node->n_outputs; i++)
        if (node->outputs[i] != HR_NONE)
          self->chunks[node->outputs[i]] = NULL;
    }
}

static void
add_chunk (Looper *self, const HrSize *start)
{
  HrScripter *scripter = self->scripter;
  const HrSize *extent = self->level->proof->extent;
  HrOpenRange own = { start, hr_size_min (hr_size_add (start, self->size), extent) }, filled = own;

  /* Chunks that divide a fixed axis have a fixed length, which a runtime can make use of. */
  if (self->record != NULL && extent->op == HR_SIZE_NUMBER &&
      extent->number % self->size->number == 0)
    own.end = filled.end = hr_size_add (start, self->size);
  if (self->record != NULL)
    self->record->end = own.end;
  else if (!hr_size_is (start, 0))
    {
      own.start = hr_size_min (start, extent);
      filled.start = hr_size_min (start, hr_size_plus (extent, -1));
    }
  self->level->start = start;
  self->level->weight = hr_open_range_get_length (own);
  self->level->ranges = hr_spans_carry (self->level->loop->spans)
                            ? hr_scripter_find_fresh_ranges (scripter, own, filled)
                            : hr_scripter_find_ranges (scripter, own, filled, NULL);
  for (guint i = 0; i < self->level->loop->body.n_items && scripter->error == NULL; i++)
    {
      const HrItem *item = &self->level->loop->body.items[i];

      if (item->loop != NULL)
        {
          hr_scripter_add_loop (scripter, item->loop);
          continue;
        }
      hr_scripter_add_member (scripter, hr_graph_get_node (scripter->graph, item->node));
      hr_scripter_carry_rows (scripter, self->record,
                              hr_graph_get_node (scripter->graph, item->node));
    }
  for (Output *output = self->outputs;
       output < self->outputs + self->n_outputs && scripter->error == NULL; output++)
    {
      output->made = scripter->chunks[output->spec->tensor];
      if (output->spec->combiner != HR_COMBINE_NONE)
        hr_merger_add_chunk (&output->merger, output->made);
      else
        gather_piece (self, output, own);
    }
  forget_members (scripter, self->level->loop);
}

static void
begin_outputs (Looper *self)
{
  HrScripter *scripter = self->scripter;
  const HrLoop *loop = self->level->loop;

  self->outputs = hr_pool_new0 (scripter->script->pool, Output, loop->n_outputs);
  for (guint i = 0; i < loop->n_outputs; i++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (scripter->graph, loop->outputs[i].tensor);
      Output output = { &loop->outputs[i],
                        hr_scripter_get_output_cut (scripter, self->level, tensor) };

      if (hr_node_is_hoisted (hr_graph_get_node (scripter->graph, tensor->producer)))
        continue;
      if (output.spec->combiner != HR_COMBINE_NONE)
        hr_merger_begin (&output.merger, scripter, self->record, output.spec);
      output.pieces = hr_scripter_new_list (scripter);
      self->outputs[self->n_outputs++] = output;
    }
}

/* Outside every loop, the result takes its tensor's name. */
static void
publish (HrScripter *self, HrChunk *chunk)
{
  HrOperand *named = (HrOperand *) chunk->operand;
  const HrTensor *tensor = hr_graph_get_tensor (self->shapes->graph, chunk->tensor->original);

  if (self->depth > 0)
    {
      self->chunks[chunk->tensor->id] = chunk;
      return;
    }
  /* A rebuilt copy's original may have been made already. */
  if (g_hash_table_contains (hr_scripter_find_frame (self, tensor)->wholes, tensor) ||
      hr_scripter_find_frame (self, tensor) != self->frame)
    return;
  *named = *hr_scripter_new_operand (self, named->dtype, named->rank, chunk->tensor, NULL);
  named->is_whole = TRUE;
  g_hash_table_insert (self->frame->wholes, (gpointer) tensor, chunk);
}

static void
finish_outputs (Looper *self)
{
  HrScripter *scripter = self->scripter;

  for (Output *output = self->outputs; output < self->outputs + self->n_outputs; output++)
    {
      HrChunk *whole =
          hr_scripter_new_chunk (scripter, output->made->tensor, NULL, scripter->depth);

      memcpy (whole->parts, output->made->parts, scripter->depth * sizeof (HrOpenPart));
      whole->operand = output->spec->combiner != HR_COMBINE_NONE
                           ? hr_merger_finish (&output->merger, output->made)
                           : finish_pieces (self, output, whole);
      publish (scripter, whole);
    }
}

static HrScriptLoop *
new_record (const Looper *self)
{
  HrScripter *scripter = self->scripter;
  HrPool *pool = scripter->script->pool;
  HrScriptLoop *record = hr_pool_new0 (pool, HrScriptLoop, 1);

  *record =
      (HrScriptLoop){ self->level->loop->region,
                      self->level->proof->extent,
                      self->size,
                      self->count,
                      hr_size_variable (scripter->shapes->algebra, scripter->depth),
                      .body = hr_scripter_new_list (scripter),
                      .carries = hr_pool_new_array (scripter->script->pool, sizeof (HrCarry)),
                      .gathers = hr_pool_new_array (scripter->script->pool, sizeof (HrGather)) };
  record->has_halo = self->level->loop->n_spans > 1;
  hr_scripter_need_size (scripter, record->extent);
  hr_scripter_need_size (scripter, self->count);
  return record;
}

const HrProof *
hr_scripter_prove (HrScripter *self, const HrLoop *loop)
{
  const HrProof *proof = g_hash_table_lookup (self->proofs, loop);
  GError *error = NULL;

  if (proof == NULL && (proof = hr_prove_loop (self->script->guarded, self->graph, loop,
                                               &self->obstacle, &error)) == NULL)
    hr_scripter_fail (self, loop->region, error);
  g_hash_table_insert (self->proofs, (gpointer) loop, (gpointer) proof);
  return proof;
}

/* Such a loop needs chunks of one length, for OpenVINO. */
static gboolean
cuts_filter (const HrScripter *self, const HrLoop *loop, const HrProof *proof)
{
  for (guint m = 0; m < loop->n_members; m++)
    if (hr_graph_get_node (self->graph, loop->members[m].node)->def->op_class == HR_OP_CLASS_CONV &&
        proof->members[m].cuts[1].axis >= 0)
      return TRUE;
  return FALSE;
}

void
hr_scripter_add_loop (HrScripter *scripter, const HrLoop *loop)
{
  const HrProof *proof = hr_scripter_prove (scripter, loop);
  Looper self = { scripter, &scripter->levels[scripter->depth] };

  if (proof == NULL)
    return;
  scripter->frame->guard = hr_size_and (scripter->frame->guard, proof->guard);
  *self.level = (HrLevel){ loop, proof, hr_scripter_get_body (scripter, scripter->depth) };
  scripter->depth++;
  if (scripter->dialect->unrolls)
    {
      /* As many chunks as the plan has, which grow with the axis. */
      gint64 count = hr_scripter_count_chunks (scripter, loop, proof);

      self.size = hr_size_over (hr_size_plus (proof->extent, count - 1), count);
      begin_outputs (&self);
      for (gint64 i = 0; i < count && scripter->error == NULL; i++)
        add_chunk (&self, hr_size_times (self.size, i));
    }
  else
    {
      gint64 size = hr_scripter_get_planned_size (scripter, loop, proof);

      if (scripter->dialect->keeps_source && cuts_filter (scripter, loop, proof))
        while (proof->extent->op == HR_SIZE_NUMBER && proof->extent->number % size != 0)
          size--;

      self.size = hr_scripter_number (scripter, size);
      self.count = hr_size_over (hr_size_plus (proof->extent, size - 1), size);
      self.record = new_record (&self);
      self.level->body = self.record->body;
      begin_outputs (&self);
      add_chunk (&self, self.record->start);
      hr_scripter_add (scripter, scripter->depth - 1, NULL, NULL, 0, 0)->loop = self.record;
    }
  scripter->depth--;
  if (scripter->error == NULL)
    finish_outputs (&self);
}
