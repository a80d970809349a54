/* One node inside its loops: how it is changed to take chunks. */
#include "engine/write/script/hr-scripter.h"

/* A node's place in each open loop. */
typedef struct
{
  const HrNode *node;
  const HrProvenMember *members[HR_MAX_DEPTH];
  const HrOpenRange *ranges[HR_MAX_DEPTH];
  const HrOperand **inputs;
  guint keeps_edges; /* a bit for each level */
} Member;

static HrOpenPart
get_part (const Member *member, guint level, guint operand)
{
  return (HrOpenPart){ member->members[level]->cuts[operand], member->ranges[level][operand] };
}

/* The positions that it makes. */
static HrOpenRange
get_made (const Member *member, guint level)
{
  HrOpenPart part = get_part (member, level, member->node->n_inputs);

  return hr_open_range_ungroup (part.range, &part.cut);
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
      HrOpenPart part = get_part (member, level, index);

      chunk = hr_scripter_narrow (self, chunk, level, &part);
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
  HrSizer sizer = { self->shapes, self->graph, member->node,
                    .guard = hr_scripter_number (self, TRUE) };
  HrSliceAxis axes[HR_MAX_RANK];

  for (; sizer.axis < hr_sizer_rank (&sizer, 0); sizer.axis++)
    hr_sizer_get_slice (&sizer, &axes[sizer.axis]);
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
  HrOpenRange made = get_made (member, level);

  for (guint i = 0; i < member->node->n_inputs; i++)
    {
      HrOpenPart part = get_part (member, level, i);

      member->inputs[i] = hr_scripter_slice_axis (
          self, self->depth, member->inputs[i], part.cut.axis,
          hr_size_subtract (hr_size_clip (made.start, part.cut.extent), part.range.start),
          hr_size_subtract (hr_size_clip (made.end, part.cut.extent), part.range.start));
      made = (HrOpenRange){ hr_size_subtract (made.start, part.cut.extent),
                            hr_size_subtract (made.end, part.cut.extent) };
    }
}

static gboolean
pads_with_constant (const Member *member, guint level)
{
  return member->members[level]->reach == HR_REACH_PAD &&
         g_str_equal (hr_node_get_string (member->node, "mode", "constant"), "constant");
}

/* Gives a Pad the positions of its input that fall in the chunk, which may be none, and the amounts
 * that fill the rest. Returns whether it had to. */
static gboolean
trim_padded (HrScripter *self, const Member *member)
{
  HrSizer sizer = { self->shapes, self->graph, member->node,
                    .guard = hr_scripter_number (self, TRUE) };
  int rank = hr_sizer_rank (&sizer, 0);
  const HrSize *pads[2 * HR_MAX_RANK];
  gboolean trims = FALSE;

  for (guint level = 0; level < self->depth; level++)
    {
      HrOpenPart read = get_part (member, level, 0);
      HrOpenRange made = get_made (member, level), own;
      const HrSize *before = member->members[level]->offset,
                   *length = hr_open_range_get_length (made);

      if (!pads_with_constant (member, level))
        continue;
      for (trims = TRUE; sizer.axis < rank; sizer.axis++)
        hr_sizer_get_padding (&sizer, &pads[sizer.axis], &pads[rank + sizer.axis]);
      own = (HrOpenRange){ hr_size_clip (hr_size_subtract (made.start, before), read.cut.extent),
                           hr_size_clip (hr_size_subtract (made.end, before), read.cut.extent) };
      member->inputs[0] =
          hr_scripter_slice_axis (self, self->depth, member->inputs[0], read.cut.axis,
                                  hr_size_subtract (own.start, read.range.start),
                                  hr_size_subtract (own.end, read.range.start));
      pads[read.cut.axis] = hr_size_clip (hr_size_subtract (before, made.start), length);
      pads[rank + read.cut.axis] = hr_size_subtract (hr_size_subtract (length, pads[read.cut.axis]),
                                                     hr_open_range_get_length (own));
    }
  if (trims)
    {
      member->inputs[1] = hr_scripter_list (self, pads, 2 * (guint) rank);
      member->inputs[3] = NULL;
    }
  return trims;
}

/* A split sum adds its bias with the first chunk alone. */
static void
weigh_addends (HrScripter *self, const Member *member, guint level)
{
  const HrSize *is_first = hr_size_at_least (
      hr_size_subtract (hr_scripter_number (self, 1), self->levels[level].start), 0);

  for (guint i = 0; i < MIN (member->node->n_inputs, 32); i++)
    if (member->node->rule->addends >> i & 1 && member->inputs[i] != NULL &&
        !hr_size_is (is_first, 1))
      {
        const HrOperand *bias = member->inputs[i],
                        *zero = hr_scripter_scalar (self, bias->dtype, 0);
        HrOperand *chosen =
            is_first->op == HR_SIZE_NUMBER
                ? NULL
                : hr_scripter_op (self, "Where", NULL,
                                  hr_scripter_cast_size (self, is_first, HR_BOOL), bias, zero);

        if (chosen != NULL)
          *chosen = *hr_scripter_new_operand (self, bias->dtype, bias->rank, bias->tensor, NULL);
        /* Before opset 11 a Gemm must have one. */
        member->inputs[i] =
            chosen == NULL && member->node->def->op_class == HR_OP_CLASS_PRODUCT ? zero : chosen;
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
      HrOpenPart part = get_part (member, level, member->node->n_inputs);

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

      if (proven->reach == HR_REACH_STRETCH)
        dims[proven->cuts[0].axis] = hr_open_range_get_length (member->ranges[level][0]);
      else if (proven->reach == HR_REACH_SLIDING)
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
      hr_scripter_fail (self, HR_NONE,
                        g_error_new (HR_ERROR, HR_ERROR_UNSUPPORTED,
                                     _ ("%s cannot be exported in chunks along that axis."),
                                     member->node->op_type));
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
      HrOpenRange made = get_made (member, level);
      const HrSize *origin;

      if (proven->reach != HR_REACH_SLIDING &&
          (proven->reach != HR_REACH_PAD || pads_with_constant (member, level)))
        continue;
      if (member->keeps_edges >> level & 1)
        continue;
      origin = member->ranges[level][0].start;
      if (proven->reach == HR_REACH_SLIDING)
        origin = hr_size_times (hr_size_over (origin, proven->input_period), proven->output_period);
      axes[proven->cuts[0].axis] = (HrSliceAxis){ hr_size_subtract (made.start, origin),
                                                  hr_size_subtract (made.end, origin), 1 };
    }
  return hr_scripter_slice (self, self->depth, operand, axes);
}

/* The scales of a Resize, with 1 for each axis that is stretched afterwards. */
static const HrOperand *
list_scales (HrScripter *self, const Member *member)
{
  int rank = member->inputs[0]->rank;
  double scales[HR_MAX_RANK];

  for (int axis = 0; axis < rank; axis++)
    scales[axis] =
        hr_node_get_scale (member->node, axis) != 0 ? hr_node_get_scale (member->node, axis) : 1;
  for (guint level = 0; level < self->depth; level++)
    if (member->members[level]->reach == HR_REACH_STRETCH)
      scales[member->members[level]->cuts[0].axis] = 1;
  return hr_scripter_floats (self, scales, rank);
}

/* A depthwise convolution has a group for each channel of its chunk. */
static const HrNode *
count_groups (HrScripter *self, const Member *member, const HrChunk *output)
{
  const HrSize *dims[HR_MAX_RANK];

  hr_scripter_get_dims (self, output, dims);
  if (dims[1]->op != HR_SIZE_NUMBER ||
      hr_node_get_int (member->node, "group", 1) != output->tensor->shape.dims[1])
    hr_scripter_fail (self, HR_NONE,
                      g_error_new (HR_ERROR, HR_ERROR_UNSUPPORTED,
                                   _ ("%s cannot be exported in chunks along that axis."),
                                   member->node->op_type));
  return hr_scripter_replace_attr (self, member->node,
                                   (HrAttr){ "group", HR_ATTR_INT, 1, .ints = &dims[1]->number });
}

/* The input that holds the output's shape, or HR_NONE. */
static guint
find_target_input (const HrScripter *self, const HrNode *node)
{
  const HrTensor *sizes = hr_node_get_input (self->graph, node, 3);

  if (node->def->chunking == HR_CHUNKED_BY_RESAMPLING)
    return sizes != NULL && hr_shape_get_count (&sizes->shape) > 0 ? 3 : HR_NONE;
  return node->def->chunking == HR_CHUNKED_BY_SHAPE ? node->n_inputs - 1 : HR_NONE;
}

/* OpenVINO must see the shape of a filter that is cut, which a Slice hides. */
static const HrOperand *
fix_filter (HrScripter *self, const Member *member)
{
  const HrTensor *filter = hr_node_get_input (self->graph, member->node, 1);
  HrChunk *chunk = hr_scripter_new_chunk (self, filter, NULL, self->depth);
  const HrSize *dims[HR_MAX_RANK];
  gboolean is_cut = FALSE;

  for (guint level = 0; level < self->depth; level++)
    is_cut |= (chunk->parts[level] = get_part (member, level, 1)).cut.axis >= 0;
  hr_scripter_get_dims (self, chunk, dims);
  return is_cut
             ? hr_scripter_reshape (self, self->depth, member->inputs[1], dims, filter->shape.rank)
             : member->inputs[1];
}

/* Whether it is a convolution's result, added to a computed tensor that has one channel. */
static gboolean
meets_broadcast (const HrScripter *self, const HrNode *node, guint input)
{
  const HrTensor *made = hr_node_get_input (self->graph, node, input),
                 *other = hr_node_get_input (self->graph, node, 1 - input);
  int channels = other->shape.rank - made->shape.rank + 1;

  return made->producer != HR_NONE &&
         hr_graph_get_node (self->graph, made->producer)->def->op_class == HR_OP_CLASS_CONV &&
         other->producer != HR_NONE && (channels < 0 || other->shape.dims[channels] == 1);
}

static void
add_own_op (HrScripter *self, Member *member, HrChunk *first)
{
  const HrNode *node = member->node;
  g_autofree const HrOperand **inputs = g_new0 (const HrOperand *, node->n_inputs + 4);
  guint target = find_target_input (self, node), n_inputs = node->n_inputs;
  HrStatement *statement;

  member->inputs = inputs;
  hr_scripter_check_node (self, self->graph, node);
  for (guint i = 0; i < node->n_inputs; i++)
    if (i == 1 && node->def->chunking == HR_CHUNKED_BY_REPEATS)
      inputs[i] = list_repeats (self, member, first);
    else
      inputs[i] = i == target ? list_target (self, member, first) : get_input (self, member, i);
  if (node->def->op_class == HR_OP_CLASS_CONV && self->dialect->keeps_source)
    inputs[1] = fix_filter (self, member);
  for (guint i = 0; i < 2 && g_str_equal (node->op_type, "Add"); i++)
    if (meets_broadcast (self, node, i))
      inputs[i] = hr_scripter_veil (self, inputs[i]);
  for (guint level = 0; level < self->depth; level++)
    if (member->members[level]->reach == HR_REACH_CONCAT)
      trim_joined (self, member, level);
    else if (self->levels[level].loop->accumulator == node->id)
      weigh_addends (self, member, level);
  if (node->def->chunking == HR_CHUNKED_BY_DIAGONAL)
    {
      inputs[1] = get_diagonal (self, member);
      n_inputs = 2;
    }
  if (trim_padded (self, member))
    {
      n_inputs = MAX (n_inputs, 2);
      node = hr_scripter_replace_attr (self, node, (HrAttr){ "pads" });
    }
  for (guint level = 0; level < self->depth && target == HR_NONE; level++)
    if (member->members[level]->reach == HR_REACH_STRETCH)
      {
        inputs[2] = list_scales (self, member);
        node = hr_scripter_replace_attr (self, node, (HrAttr){ "axes" });
      }
  for (guint level = 0; level < self->depth; level++)
    if (member->members[level]->pads.given)
      {
        HrInts pads = member->members[level]->pads;

        node = hr_scripter_replace_attr (self, node, (HrAttr){ "output_shape" });
        node = hr_scripter_replace_attr (self, node, (HrAttr){ "auto_pad" });
        node = hr_scripter_replace_attr (self, node,
                                         (HrAttr) HR_INTS_N ("pads", pads.values, pads.count));
      }
  statement = hr_scripter_add (self, self->depth, node, inputs, n_inputs, node->n_outputs);
  for (guint level = 0; level < self->depth; level++)
    if (member->members[level]->cuts_groups)
      statement->node = count_groups (self, member, first);
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE)
      {
        HrChunk *chunk = i == 0 ? first : describe_output (self, member, i);

        chunk->operand = statement->outputs[i] = hr_scripter_new_operand (
            self, chunk->tensor->dtype, chunk->tensor->shape.rank, chunk->tensor, NULL);
        self->chunks[node->outputs[i]] = chunk;
      }
  first->operand = crop (self, member, first->operand);
  for (guint level = 0; level < self->depth; level++)
    if (member->members[level]->reach == HR_REACH_STRETCH)
      first->operand = hr_scripter_stretch (self, member->members[level], member->ranges[level][0],
                                            get_made (member, level), first->operand);
}

static const HrOperand *
add_reshape (HrScripter *self, const Member *member, const HrChunk *output)
{
  const HrTensor *tensor = output->tensor;
  const HrSize *dims[HR_MAX_RANK];
  HrOperand *result;

  hr_scripter_get_dims (self, output, dims);
  result = hr_scripter_reshape (self, self->depth, get_input (self, member, 0), dims,
                                tensor->shape.rank);
  *result = *hr_scripter_new_operand (self, tensor->dtype, tensor->shape.rank, tensor, NULL);
  return result;
}

/* The op itself, on the chunks that its parts would have read. */
static void
add_call (HrScripter *self, const HrNode *call, const HrOperand **operands)
{
  g_autofree const HrOperand **inputs = g_memdup2 (operands, call->n_inputs * sizeof (gpointer));
  HrStatement *statement;

  for (guint i = 0; i < call->n_inputs; i++)
    if (inputs[i] == NULL && call->inputs[i] != HR_NONE)
      inputs[i] =
          hr_scripter_need_whole (self, hr_node_get_input (self->script->reference, call, i))
              ->operand;
  statement = hr_scripter_add (self, self->depth, call, inputs, call->n_inputs, call->n_outputs);
  for (guint i = 0; i < call->n_outputs; i++)
    statement->outputs[i] =
        operands[call->n_inputs + i] != NULL || call->source->outputs[i][0] == '\0'
            ? operands[call->n_inputs + i]
            : hr_scripter_new_operand (self, HR_F32, 0, NULL, "unused");
}

/* Notes which chunks of a composite op's operands one of its parts has. */
static void
pass_over_part (HrScripter *self, const Member *member)
{
  const HrNode *node = member->node, *call = NULL;
  const HrOperand **operands;

  for (const HrComposite *around = node->composite; around != NULL; around = around->parent)
    call = &around->call;
  if ((operands = g_hash_table_lookup (self->calls, call)) == NULL)
    g_hash_table_insert (self->calls, (gpointer) call,
                         operands = hr_pool_new0 (self->script->pool, const HrOperand *,
                                                  call->n_inputs + call->n_outputs));
  for (guint i = 0; i < node->n_inputs; i++)
    for (guint k = 0; k < call->n_inputs && hr_node_reads (node, i); k++)
      if (hr_node_get_input (self->graph, node, i)->original == call->inputs[k])
        operands[k] = get_input (self, member, i);
  for (guint i = 0; i < node->n_outputs; i++)
    for (guint k = 0; k < call->n_outputs && node->outputs[i] != HR_NONE; k++)
      if (hr_node_get_output (self->graph, node, i)->original == call->outputs[k])
        {
          HrChunk *chunk = self->chunks[node->outputs[i]] = describe_output (self, member, i);

          chunk->operand = operands[call->n_inputs + k] = hr_scripter_new_operand (
              self, chunk->tensor->dtype, chunk->tensor->shape.rank, chunk->tensor, NULL);
        }
  if (self->habits.nodes[node->id].kernel == node->id)
    add_call (self, call, operands);
}

/* Gives the member at @level all the positions that its inputs hold, if those are the same, and
 * leaves a sliding op's result uncropped. See hr_nest_keep_edges(). */
static void
keep_edges (HrScripter *self, Member *member, guint level, const HrMember *own)
{
  const HrNode *node = member->node;
  HrOpenRange *ranges = hr_pool_dup (self->script->pool, member->ranges[level], node->n_inputs + 1,
                                     sizeof (HrOpenRange)),
              held = { 0 };

  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrChunk *chunk = own->edges == HR_EDGES_TAKEN && hr_node_reads (node, i)
                                 ? self->chunks[node->inputs[i]]
                                 : NULL;

      if (member->members[level]->cuts[i].axis < 0)
        continue;
      if (member->members[level]->cuts[i].extent !=
          member->members[level]->cuts[node->n_inputs].extent)
        return;
      if (chunk != NULL && chunk->parts[level].cut.axis >= 0)
        ranges[i] = chunk->parts[level].range;
      if (held.start != NULL && (held.start != ranges[i].start || held.end != ranges[i].end))
        return;
      held = ranges[i];
    }
  ranges[node->n_inputs] = held;
  member->ranges[level] = ranges;
  member->keeps_edges |= 1U << level;
}

void
hr_scripter_add_member (HrScripter *self, const HrNode *node)
{
  const HrLevel *innermost = &self->levels[self->depth - 1];
  Member member = { node };
  HrChunk *output;

  if (hr_node_is_hoisted (node))
    return;
  for (guint level = 0; level < self->depth; level++)
    {
      gsize index = hr_loop_find_member (self->levels[level].loop, node->id) -
                    self->levels[level].loop->members;

      member.members[level] = &self->levels[level].proof->members[index];
      member.ranges[level] = self->levels[level].ranges[index];
      if (self->levels[level].loop->members[index].edges != HR_EDGES_CROPPED)
        keep_edges (self, &member, level, &self->levels[level].loop->members[index]);
    }
  self->module = node->module;
  hr_scripter_guard_parts (self, node);
  if (hr_scripter_keeps_whole (self, node))
    {
      pass_over_part (self, &member);
      return;
    }
  output = describe_output (self, &member, 0);
  if (node->id == innermost->loop->softmax)
    output->operand = hr_scripter_run_softmax (self, get_input (self, &member, 0),
                                               output->parts[self->depth - 1].cut.axis);
  else if (node->def->chunking == HR_CHUNKED_BY_SLICE)
    output->operand = add_slice (self, &member);
  else if (node->def->chunking == HR_CHUNKED_BY_RESHAPE)
    output->operand = add_reshape (self, &member, output);
  else
    add_own_op (self, &member, output);
  self->chunks[node->outputs[0]] = output;
}
