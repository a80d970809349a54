/* Which positions of each tensor a chunk needs, and taking them out of what is held. */
#include "engine/write/script/hr-scripter.h"

static HrOpenRange
join_ranges (HrOpenRange a, HrOpenRange b)
{
  return a.start == NULL ? b
         : b.start == NULL
             ? a
             : (HrOpenRange){ hr_size_min (a.start, b.start), hr_size_max (a.end, b.end) };
}

const HrSize *
hr_size_clip (const HrSize *position, const HrSize *extent)
{
  return hr_size_at_least (hr_size_min (position, extent), 0);
}

/* Runtimes refuse empty tensors in many ops, so a range keeps a position that it does not need. */
static HrOpenRange
keep_filled (const HrSize *start, const HrSize *end, const HrSize *extent)
{
  start = hr_size_clip (start, hr_size_plus (extent, -1));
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

/* Wide enough for its filter, wherever the op takes a position's centre to be. */
static HrOpenRange
stretch (const HrProvenMember *member, HrOpenRange made)
{
  const HrSize *from = member->cuts[0].extent,
               *to = hr_size_multiply (member->cuts[member->node->n_inputs].extent,
                                       member->cuts[member->node->n_inputs].inner);
  const HrSize *start = hr_size_divide (
                   hr_size_multiply (hr_size_at_least (hr_size_plus (made.start, -1), 0), from),
                   to),
               *end = hr_size_divide (hr_size_multiply (made.end, from), to);

  return keep_filled (hr_size_subtract (hr_size_plus (start, -1), member->margin),
                      hr_size_add (hr_size_plus (end, 2), member->margin), from);
}

static HrOpenRange
find_blocks (const HrProvenMember *member, HrOpenRange made)
{
  gint64 block = member->output_period;

  return (HrOpenRange){ hr_size_over (made.start, block),
                        hr_size_over (hr_size_plus (made.end, block - 1), block) };
}

/* Fills in the inputs' ranges from the one that the member makes. */
static void
find_input_ranges (const HrProvenMember *member, HrOpenRange made, HrOpenRange *ranges)
{
  const HrOpenRange own = made;

  if (member->reach != HR_REACH_SAME)
    made = hr_open_range_ungroup (made, &member->cuts[member->node->n_inputs]);
  for (guint i = 0; i < member->node->n_inputs; i++)
    {
      ranges[i] = own;
      if (member->reach == HR_REACH_BLOCKS)
        ranges[i] = find_blocks (member, own);
      else if (member->reach == HR_REACH_SLIDING && i == 0)
        ranges[i] = slide (member, made);
      else if (member->reach == HR_REACH_STRETCH && i == 0)
        ranges[i] = stretch (member, made);
      else if (member->reach == HR_REACH_PAD && i == 0)
        ranges[i] = keep_filled (
            hr_size_subtract (hr_size_subtract (made.start, member->offset), member->margin),
            hr_size_add (hr_size_subtract (made.end, member->offset), member->margin),
            member->cuts[0].extent);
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

  if (cut->extent == extent)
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

HrOpenRange **
hr_scripter_find_ranges (HrScripter *self, HrOpenRange own, HrOpenRange filled, HrOpenRange *fresh)
{
  const HrLevel *level = &self->levels[self->depth - 1];
  const HrLoop *loop = level->loop;
  g_autoptr (GHashTable) wanted = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  HrOpenRange **all = hr_pool_new0 (self->script->pool, HrOpenRange *, loop->n_members);

  for (guint i = 0; i < loop->n_outputs; i++)
    if (loop->outputs[i].combiner == HR_COMBINE_NONE)
      {
        const HrOpenCut *cut = hr_scripter_get_output_cut (
            self, level, hr_graph_get_tensor (self->graph, loop->outputs[i].tensor));
        HrOpenRange share = hr_level_get_share (level, cut, own);

        want (wanted, loop->outputs[i].tensor,
              cut->extent == level->proof->extent
                  ? filled
                  : keep_filled (share.start, share.end, cut->extent));
      }
  for (guint m = loop->n_members; m-- > 0;)
    {
      const HrProvenMember *member = &level->proof->members[m];
      const HrNode *node = member->node;
      HrOpenRange *ranges = all[m] =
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
      if (fresh != NULL && fresh[m].start != NULL)
        {
          HrOpenRange held = { hr_size_min (made.start, fresh[m].start), fresh[m].end };

          made = fresh[m];
          fresh[m] = held;
        }
      find_input_ranges (member, made, ranges);
      if (member->reach == HR_REACH_BLOCKS)
        made = (HrOpenRange){ hr_size_times (ranges[0].start, member->output_period),
                              hr_size_times (ranges[0].end, member->output_period) };
      for (guint i = 0; i < node->n_outputs; i++)
        ranges[node->n_inputs + i] = made;
      for (guint i = 0; i < node->n_inputs; i++)
        if (member->cuts[i].axis >= 0)
          want (wanted, node->inputs[i], ranges[i]);
    }
  return all;
}

static const HrSize *
apply_part (const HrSize *length, const HrOpenPart *part)
{
  return hr_size_multiply (part->cut.outer == 1 && hr_size_is (part->cut.inner, 1)
                               ? part->cut.inner
                               : hr_size_divide (length, part->cut.extent),
                           hr_open_range_get_length (part->range));
}

void
hr_scripter_get_dims (const HrScripter *self, const HrChunk *chunk, const HrSize **dims)
{
  for (int axis = 0; axis < chunk->tensor->shape.rank; axis++)
    dims[axis] = hr_shapes_get_dims (self->shapes, chunk->tensor)[axis];
  for (const HrOpenPart *part = chunk->parts; part < chunk->parts + HR_MAX_DEPTH; part++)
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
  const HrSize *outer = hr_size_divide (hr_shapes_get_dims (self->shapes, chunk->tensor)[cut->axis],
                                        hr_size_multiply (cut->extent, cut->inner));

  hr_scripter_get_dims (self, chunk, dims);
  memmove (dims + cut->axis + 1, dims + cut->axis, (rank - cut->axis) * sizeof *dims);
  dims[cut->axis] = apply_other_parts (chunk, level, cut, FALSE, outer);
  dims[cut->axis + 1] = hr_size_multiply (length, hr_chunk_get_inner (chunk, level, cut));
  return rank + 1;
}

static gboolean
is_same_part (const HrOpenPart *a, const HrOpenPart *b)
{
  return a->cut.axis == b->cut.axis &&
         (a->cut.axis < 0 ||
          (a->cut.outer == b->cut.outer && a->cut.extent->value == b->cut.extent->value &&
           a->range.start == b->range.start && a->range.end == b->range.end));
}

const HrOperand *
hr_scripter_take_range (HrScripter *self, guint depth, const HrChunk *chunk, guint level,
                        const HrOpenPart *part)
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

HrChunk *
hr_scripter_narrow (HrScripter *self, HrChunk *chunk, guint level, const HrOpenPart *part)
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
