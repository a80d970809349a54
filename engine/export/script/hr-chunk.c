/* One node inside its loops: which positions it needs, and how it is changed to take them. */
#include "engine/export/script/hr-scripter.h"

/* A node's place in each open loop. */
typedef struct
{
  const HrNode *node;
  const HrProvenMember *members[HR_MAX_DEPTH];
  const HrOpenRange *ranges[HR_MAX_DEPTH];
  const HrOperand **inputs;
} Member;

static HrOpenRange
join_ranges (HrOpenRange a, HrOpenRange b)
{
  return a.start == NULL ? b
         : b.start == NULL
             ? a
             : (HrOpenRange){ hr_size_min (a.start, b.start), hr_size_max (a.end, b.end) };
}

static const HrSize *
clip (const HrSize *position, const HrSize *extent)
{
  return hr_size_at_least (hr_size_min (position, extent), 0);
}

/* Runtimes refuse empty tensors in many ops, so a range keeps a position that it does not need. */
static HrOpenRange
keep_filled (const HrSize *start, const HrSize *end, const HrSize *extent)
{
  start = clip (start, hr_size_plus (extent, -1));
  return (HrOpenRange){ start, hr_size_min (hr_size_max (end, hr_size_plus (start, 1)), extent) };
}

/* The position that output @position's window has at @reach, or 0 if that is negative. */
static const HrSize *
look_through (const HrWindow *window, const HrSize *position, gint64 reach)
{
  const HrSize *scaled = hr_size_plus (hr_size_times (position, window->step), reach);

  return hr_size_over (reach < 0 ? hr_size_at_least (scaled, 0) : scaled, window->divisor);
}

static HrOpenRange
slide (const HrProvenMember *member, HrOpenRange made)
{
  const HrSize *extent = member->cuts[0].extent;
  gint64 period = member->input_period;
  HrOpenRange read = keep_filled (
      look_through (&member->window, made.start, member->window.first),
      hr_size_plus (
          look_through (&member->window, hr_size_plus (made.end, -1), member->window.last), 1),
      extent);

  read.start = hr_size_times (hr_size_over (read.start, period), period);
  if (member->aligns_end)
    read.end = hr_size_subtract (
        extent, hr_size_times (hr_size_over (hr_size_subtract (extent, read.end), period), period));
  return read;
}

/* Fills in the inputs' ranges from the one that the member makes. */
static void
find_input_ranges (const HrProvenMember *member, HrOpenRange made, HrOpenRange *ranges)
{
  for (guint i = 0; i < member->node->n_inputs; i++)
    {
      ranges[i] = made;
      if (member->reach == HR_REACH_SLIDING && i == 0)
        ranges[i] = slide (member, made);
      else if (member->reach == HR_REACH_SLICE && i == 0)
        ranges[i] = (HrOpenRange){
          hr_size_add (member->offset, hr_size_times (made.start, member->window.step)),
          hr_size_add (member->offset, hr_size_plus (hr_size_times (made.end, member->window.step),
                                                     1 - member->window.step))
        };
      else if (member->reach == HR_REACH_CONCAT)
        {
          ranges[i] = keep_filled (made.start, made.end, member->cuts[i].extent);
          made = (HrOpenRange){ hr_size_subtract (made.start, member->cuts[i].extent),
                                hr_size_subtract (made.end, member->cuts[i].extent) };
        }
    }
}

HrOpenRange
hr_level_get_share (const HrLevel *self, const HrOpenCut *cut, HrOpenRange own)
{
  const HrSize *extent = self->proof->extent;

  if (hr_size_matches (cut->extent, extent))
    return own;
  return (HrOpenRange){ hr_size_divide (hr_size_multiply (own.start, cut->extent), extent),
                        hr_size_divide (hr_size_multiply (own.end, cut->extent), extent) };
}

static void
want (GHashTable *wanted, guint tensor, HrOpenRange range)
{
  HrOpenRange *before = g_hash_table_lookup (wanted, GUINT_TO_POINTER (tensor));

  if (before != NULL)
    *before = join_ranges (*before, range);
  else
    g_hash_table_insert (wanted, GUINT_TO_POINTER (tensor), g_memdup2 (&range, sizeof range));
}

const HrOpenCut *
hr_scripter_get_output_cut (const HrScripter *self, const HrLevel *level, const HrTensor *tensor)
{
  const HrProvenMember *member =
      &level->proof
           ->members[hr_loop_find_member (level->loop, tensor->producer) - level->loop->members];
  guint output = 0;

  while (member->node->outputs[output] != tensor->id)
    output++;
  return &member->cuts[member->node->n_inputs + output];
}

void
hr_scripter_find_ranges (HrScripter *self, HrOpenRange own, HrOpenRange filled)
{
  HrLevel *level = &self->levels[self->depth - 1];
  const HrLoop *loop = level->loop;
  g_autoptr (GHashTable) wanted = g_hash_table_new_full (NULL, NULL, NULL, g_free);

  level->ranges = hr_pool_new0 (self->script->pool, HrOpenRange *, loop->n_members);
  for (guint i = 0; i < loop->n_outputs; i++)
    if (loop->outputs[i].combiner == HR_COMBINE_NONE)
      {
        const HrOpenCut *cut = hr_scripter_get_output_cut (
            self, level, hr_graph_get_tensor (self->graph, loop->outputs[i].tensor));
        HrOpenRange share = hr_level_get_share (level, cut, own);

        want (wanted, loop->outputs[i].tensor,
              hr_size_matches (cut->extent, level->proof->extent)
                  ? filled
                  : keep_filled (share.start, share.end, cut->extent));
      }
  for (guint m = loop->n_members; m-- > 0;)
    {
      const HrProvenMember *member = &level->proof->members[m];
      const HrNode *node = member->node;
      HrOpenRange *ranges = level->ranges[m] =
          hr_pool_new0 (self->script->pool, HrOpenRange, node->n_inputs + node->n_outputs);
      HrOpenRange made = { NULL };

      for (guint i = 0; i < node->n_outputs; i++)
        {
          const HrOpenRange *range =
              g_hash_table_lookup (wanted, GUINT_TO_POINTER (node->outputs[i]));

          made = range != NULL ? join_ranges (made, *range) : made;
        }
      if (made.start == NULL)
        made = filled;
      for (guint i = 0; i < node->n_outputs; i++)
        ranges[node->n_inputs + i] = made;
      find_input_ranges (member, made, ranges);
      for (guint i = 0; i < node->n_inputs; i++)
        if (member->cuts[i].axis >= 0)
          want (wanted, node->inputs[i], ranges[i]);
    }
}

static const HrSize *
apply_part (const HrSize *length, const HrPart *part)
{
  return hr_size_multiply (hr_size_cancel (length, part->cut.extent),
                           hr_open_range_get_length (part->range));
}

void
hr_scripter_get_dims (const HrScripter *self, const HrChunk *chunk, const HrSize **dims)
{
  for (int axis = 0; axis < chunk->tensor->shape.rank; axis++)
    dims[axis] = hr_shapes_get_dims (self->shapes, chunk->tensor)[axis];
  for (const HrPart *part = chunk->parts; part < chunk->parts + HR_MAX_DEPTH; part++)
    if (part->cut.axis >= 0)
      dims[part->cut.axis] = apply_part (dims[part->cut.axis], part);
}

/* @length, with the chunk's other cuts of the axis that lie inside @cut, or outside it. */
static const HrSize *
apply_other_parts (const HrChunk *chunk, guint level, const HrOpenCut *cut, gboolean inside,
                   const HrSize *length)
{
  for (guint other = 0; other < HR_MAX_DEPTH; other++)
    if (other != level && chunk->parts[other].cut.axis == cut->axis &&
        (chunk->parts[other].cut.outer > cut->outer) == inside)
      length = apply_part (length, &chunk->parts[other]);
  return length;
}

const HrSize *
hr_chunk_get_inner (const HrChunk *chunk, guint level, const HrOpenCut *cut)
{
  return apply_other_parts (chunk, level, cut, TRUE, cut->inner);
}

int
hr_chunk_split_dims (const HrScripter *self, const HrChunk *chunk, guint level,
                     const HrOpenCut *cut, const HrSize *length, const HrSize **dims)
{
  int rank = chunk->tensor->shape.rank;
  const HrSize *outer = hr_size_cancel (hr_shapes_get_dims (self->shapes, chunk->tensor)[cut->axis],
                                        hr_size_multiply (cut->extent, cut->inner));

  hr_scripter_get_dims (self, chunk, dims);
  memmove (dims + cut->axis + 1, dims + cut->axis, (rank - cut->axis) * sizeof *dims);
  dims[cut->axis] = apply_other_parts (chunk, level, cut, FALSE, outer);
  dims[cut->axis + 1] = hr_size_multiply (length, hr_chunk_get_inner (chunk, level, cut));
  return rank + 1;
}

static gboolean
is_same_part (const HrPart *a, const HrPart *b)
{
  return a->cut.axis == b->cut.axis &&
         (a->cut.axis < 0 ||
          (a->cut.outer == b->cut.outer && hr_size_matches (a->cut.extent, b->cut.extent) &&
           a->range.start == b->range.start && a->range.end == b->range.end));
}

const HrOperand *
hr_scripter_take_range (HrScripter *self, guint depth, const HrChunk *chunk, guint level,
                        const HrPart *part)
{
  const HrOpenCut *cut = &part->cut;
  HrOpenRange held = chunk->parts[level].cut.axis >= 0
                         ? chunk->parts[level].range
                         : (HrOpenRange){ hr_scripter_number (self, 0), cut->extent };
  const HrSize *inner = hr_chunk_get_inner (chunk, level, cut), *dims[HR_MAX_RANK + 1];
  const HrOperand *operand = chunk->operand;

  if (cut->outer != 1)
    operand = hr_scripter_reshape (
        self, depth, operand, dims,
        hr_chunk_split_dims (self, chunk, level, cut, hr_open_range_get_length (held), dims));
  if (part->range.start == held.start && part->range.end == held.end)
    return operand;
  return hr_scripter_slice_axis (
      self, depth, operand, cut->axis + (cut->outer != 1),
      hr_size_multiply (hr_size_subtract (part->range.start, held.start), inner),
      hr_size_multiply (hr_size_subtract (part->range.end, held.start), inner));
}

/* The slice is taken in the outermost body that can, and once. */
static HrChunk *
narrow (HrScripter *self, HrChunk *chunk, guint level, const HrPart *part)
{
  const HrSize *dims[HR_MAX_RANK];
  HrChunk *narrower;

  if (is_same_part (&chunk->parts[level], part))
    return chunk;
  g_assert (part->cut.axis >= 0);
  for (narrower = chunk->first_narrower; narrower != NULL; narrower = narrower->next_narrower)
    if (is_same_part (&narrower->parts[level], part))
      return narrower;
  narrower = hr_pool_dup (self->script->pool, chunk, 1, sizeof *chunk);
  narrower->depth = MAX (chunk->depth, level + 1);
  narrower->parts[level] = *part;
  narrower->first_narrower = NULL;
  narrower->next_narrower = chunk->first_narrower;
  chunk->first_narrower = narrower;
  narrower->operand = hr_scripter_take_range (self, narrower->depth, chunk, level, part);
  hr_scripter_get_dims (self, narrower, dims);
  if (part->cut.outer != 1)
    narrower->operand = hr_scripter_reshape (self, narrower->depth, narrower->operand, dims,
                                             chunk->tensor->shape.rank);
  return narrower;
}

static HrPart
get_part (const Member *member, guint level, guint operand)
{
  return (HrPart){ member->members[level]->cuts[operand], member->ranges[level][operand] };
}

static const HrOperand *
get_input (HrScripter *self, const Member *member, guint index)
{
  const HrTensor *tensor = hr_node_get_input (self->graph, member->node, index);
  HrChunk *chunk;

  if (tensor == NULL)
    return NULL;
  chunk = self->chunks[tensor->id] != NULL && hr_node_reads (member->node, index)
              ? self->chunks[tensor->id]
              : hr_scripter_need_whole (self, tensor);
  for (guint level = 0; level < self->depth; level++)
    {
      HrPart part = get_part (member, level, index);

      chunk = narrow (self, chunk, level, &part);
    }
  return chunk->operand;
}

/* What the node makes, with no operand yet. */
static HrChunk *
describe_output (HrScripter *self, const Member *member, guint output)
{
  HrChunk *chunk = hr_scripter_new_chunk (
      self, hr_node_get_output (self->graph, member->node, output), NULL, self->depth);

  for (guint level = 0; level < self->depth; level++)
    chunk->parts[level] = get_part (member, level, member->node->n_inputs + output);
  return chunk;
}

static const HrOperand *
add_slice (HrScripter *self, const Member *member)
{
  HrSliceAxis axes[HR_MAX_RANK];

  hr_shapes_get_slice (self->shapes, self->graph, member->node, axes);
  for (guint level = 0; level < self->depth; level++)
    {
      HrSliceAxis *axis = &axes[member->members[level]->cuts[0].axis];

      axis->start = axis->step > 1 ? hr_scripter_number (self, 0) : NULL;
      axis->end = hr_scripter_number (self, G_MAXINT64);
    }
  return hr_scripter_slice (self, self->depth, get_input (self, member, 0), axes);
}

/* Each input of a Concat gives only the positions that fall in the chunk, which may be none. */
static void
trim_joined (HrScripter *self, const Member *member, guint level)
{
  HrOpenRange made = member->ranges[level][member->node->n_inputs];

  for (guint i = 0; i < member->node->n_inputs; i++)
    {
      HrPart part = get_part (member, level, i);

      member->inputs[i] = hr_scripter_slice_axis (
          self, self->depth, member->inputs[i], part.cut.axis,
          hr_size_subtract (clip (made.start, part.cut.extent), part.range.start),
          hr_size_subtract (clip (made.end, part.cut.extent), part.range.start));
      made = (HrOpenRange){ hr_size_subtract (made.start, part.cut.extent),
                            hr_size_subtract (made.end, part.cut.extent) };
    }
}

/* A split sum adds its bias with the first chunk alone. */
static void
weigh_addends (HrScripter *self, const Member *member, guint level)
{
  const HrSize *is_first = hr_size_at_least (
      hr_size_subtract (hr_scripter_number (self, 1), self->levels[level].index), 0);

  for (guint i = 0; i < MIN (member->node->n_inputs, 32); i++)
    if (member->node->rule->addends >> i & 1 && member->inputs[i] != NULL &&
        !hr_size_is (is_first, 1))
      {
        const HrOperand *weight = hr_scripter_cast_size (self, is_first, member->inputs[i]->dtype);

        member->inputs[i] = hr_scripter_op (self, "Mul", NULL, member->inputs[i], weight);
      }
}

/* A chunk's diagonal lies elsewhere than the whole matrix's. */
static const HrOperand *
get_diagonal (HrScripter *self, const Member *member)
{
  const HrOperand *given = get_input (self, member, 1), *moved;
  const HrSize *shift = hr_scripter_number (self, 0);
  int rank = member->inputs[0]->rank;

  for (guint level = 0; level < self->depth; level++)
    {
      HrPart part = get_part (member, level, member->node->n_inputs);

      if (part.cut.axis >= rank - 2)
        shift = hr_size_apply (part.cut.axis == rank - 2 ? HR_SIZE_ADD : HR_SIZE_SUBTRACT, shift,
                               hr_size_multiply (part.range.start, part.cut.inner));
    }
  moved = hr_scripter_cast_size (self, shift, HR_I64);
  return given != NULL ? hr_scripter_op (self, "Add", NULL, given, moved) : moved;
}

/* A sliding op makes more than @output's positions, up to the ends of its aligned input. */
static const HrOperand *
list_target (HrScripter *self, const Member *member, const HrChunk *output)
{
  HrInts listed = hr_node_get_ints (member->node, "axes");
  int rank = output->tensor->shape.rank, axis;
  const HrSize *dims[HR_MAX_RANK], *chosen[HR_MAX_RANK];

  hr_scripter_get_dims (self, output, dims);
  for (guint level = 0; level < self->depth; level++)
    {
      const HrProvenMember *proven = member->members[level];

      if (proven->reach == HR_REACH_SLIDING)
        dims[proven->cuts[0].axis] =
            hr_size_times (hr_size_over (hr_open_range_get_length (member->ranges[level][0]),
                                         proven->input_period),
                           proven->output_period);
    }
  for (guint i = 0; i < listed.count && hr_resolve_axis (listed.values[i], rank, &axis, NULL); i++)
    chosen[i] = dims[axis];
  return listed.given ? hr_scripter_list (self, chosen, listed.count)
                      : hr_scripter_list (self, dims, (guint) rank);
}

/* Along a cut axis, a Tile either repeats nothing or repeats a single position. */
static const HrOperand *
list_repeats (HrScripter *self, const Member *member, const HrChunk *output)
{
  const HrSizeList *given =
      hr_shapes_get_elements (self->shapes, hr_node_get_input (self->graph, member->node, 1));
  const HrSize *dims[HR_MAX_RANK], *repeats[HR_MAX_RANK];

  if (given == NULL)
    {
      hr_scripter_fail (
          self, HR_NONE,
          g_error_new (HR_ERROR, HR_ERROR_UNSUPPORTED,
                       _("%s cannot be exported in chunks along that axis."), "Tile"));
      return member->inputs[0];
    }
  hr_scripter_get_dims (self, output, dims);
  for (guint axis = 0; axis < given->count; axis++)
    repeats[axis] = given->items[axis];
  for (guint level = 0; level < self->depth; level++)
    if (member->members[level]->cuts[0].axis < 0)
      repeats[output->parts[level].cut.axis] = dims[output->parts[level].cut.axis];
  return hr_scripter_list (self, repeats, given->count);
}

static const HrOperand *
crop (HrScripter *self, const Member *member, const HrOperand *operand)
{
  HrSliceAxis axes[HR_MAX_RANK] = { 0 };

  for (guint level = 0; level < self->depth; level++)
    {
      const HrProvenMember *proven = member->members[level];
      HrPart made = get_part (member, level, member->node->n_inputs);
      const HrSize *origin;

      if (proven->reach != HR_REACH_SLIDING)
        continue;
      origin = hr_size_times (hr_size_over (member->ranges[level][0].start, proven->input_period),
                              proven->output_period);
      axes[made.cut.axis] = (HrSliceAxis){ hr_size_subtract (made.range.start, origin),
                                           hr_size_subtract (made.range.end, origin), 1 };
    }
  return hr_scripter_slice (self, self->depth, operand, axes);
}

/* The input that holds the output's shape, or HR_NONE. */
static guint
find_target_input (const HrScripter *self, const HrNode *node)
{
  const HrTensor *sizes = hr_node_get_input (self->graph, node, 3);

  if (g_str_equal (node->op_type, "Resize"))
    return sizes != NULL && hr_shape_get_count (&sizes->shape) > 0 ? 3 : HR_NONE;
  return g_str_equal (node->op_type, "Expand") || g_str_equal (node->op_type, "ConstantOfShape")
             ? node->n_inputs - 1
             : HR_NONE;
}

static void
add_own_op (HrScripter *self, Member *member, HrChunk *first)
{
  const HrNode *node = member->node;
  g_autofree const HrOperand **inputs = g_new0 (const HrOperand *, node->n_inputs + 2);
  guint target = find_target_input (self, node), n_inputs = node->n_inputs;
  HrStatement *statement;

  member->inputs = inputs;
  hr_scripter_check_node (self, self->graph, node);
  for (guint i = 0; i < node->n_inputs; i++)
    if (i == 1 && g_str_equal (node->op_type, "Tile"))
      inputs[i] = list_repeats (self, member, first);
    else
      inputs[i] = i == target ? list_target (self, member, first) : get_input (self, member, i);
  for (guint level = 0; level < self->depth; level++)
    if (member->members[level]->reach == HR_REACH_CONCAT)
      trim_joined (self, member, level);
    else if (self->levels[level].loop->accumulator == node->id)
      weigh_addends (self, member, level);
  if (g_str_equal (node->op_type, "Trilu"))
    {
      inputs[1] = get_diagonal (self, member);
      n_inputs = 2;
    }
  statement = hr_scripter_add (self, self->depth, node, inputs, n_inputs, node->n_outputs);
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE)
      {
        HrChunk *chunk = i == 0 ? first : describe_output (self, member, i);

        chunk->operand = statement->outputs[i] = hr_scripter_new_operand (
            self, chunk->tensor->dtype, chunk->tensor->shape.rank, chunk->tensor, NULL);
        self->chunks[node->outputs[i]] = chunk;
      }
  first->operand = crop (self, member, first->operand);
}

/* For an op that is written as another. NULL for the rest. */
static HrOperand *
add_replacement (HrScripter *self, const Member *member, const HrChunk *output)
{
  const HrNode *node = member->node;
  const HrSize *dims[HR_MAX_RANK];

  if (g_str_equal (node->op_type, "Reshape") || g_str_equal (node->op_type, "Squeeze"))
    {
      hr_scripter_get_dims (self, output, dims);
      return hr_scripter_reshape (self, self->depth, get_input (self, member, 0), dims,
                                  output->tensor->shape.rank);
    }
  if (g_str_equal (node->op_type, "CastLike"))
    {
      const HrOperand *input = get_input (self, member, 0);

      return hr_scripter_op (self, "Cast", HR_ATTRS (HR_INT ("to", output->tensor->dtype)), input);
    }
  return NULL;
}

void
hr_scripter_add_member (HrScripter *self, const HrNode *node)
{
  const HrLevel *innermost = &self->levels[self->depth - 1];
  Member member = { node };
  HrOperand *replacement;
  HrChunk *output;

  if (hr_node_is_hoisted (node))
    return;
  for (guint level = 0; level < self->depth; level++)
    {
      gsize index = hr_loop_find_member (self->levels[level].loop, node->id) -
                    self->levels[level].loop->members;

      member.members[level] = &self->levels[level].proof->members[index];
      member.ranges[level] = self->levels[level].ranges[index];
    }
  self->module = node->module;
  output = describe_output (self, &member, 0);
  if (node->id == innermost->loop->softmax)
    output->operand = hr_scripter_run_softmax (self, get_input (self, &member, 0),
                                               output->parts[self->depth - 1].cut.axis);
  else if (g_str_equal (node->op_type, "Slice"))
    output->operand = add_slice (self, &member);
  else if ((replacement = add_replacement (self, &member, output)) != NULL)
    {
      *replacement = *hr_scripter_new_operand (self, output->tensor->dtype,
                                               output->tensor->shape.rank, output->tensor, NULL);
      output->operand = replacement;
    }
  else
    add_own_op (self, &member, output);
  self->chunks[node->outputs[0]] = output;
}
