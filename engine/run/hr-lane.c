#include "engine/run/hr-lane.h"

static HrView *
give_shape (HrLane *self, guint index)
{
  const HrSlot *slot = hr_program_get_slot (self->program, index);
  HrView *view = hr_lane_get_view (self, index);

  hr_part_init_view (&slot->part, slot->dtype, slot->whole, &self->position, view);
  return view;
}

HrView *
hr_lane_lay_out (HrLane *self, guint index)
{
  const HrSlot *slot = hr_program_get_slot (self->program, index);
  HrView *view = hr_lane_get_view (self, index);

  if (slot->replaces != HR_NONE)
    {
      *view = *hr_lane_get_view (self, slot->replaces);
      view->dtype = slot->dtype;
    }
  else
    hr_view_set_order (give_shape (self, index), slot->order);
  return view;
}

/* Only the first part of a split sum is given its bias. */
static gboolean
is_added_already (const HrLane *self, const HrNode *node, guint input)
{
  for (; self->loop != NULL; self = self->outer)
    if (self->loop->source->accumulator == node->id && self->chunk > 0 && input < 32 &&
        node->rule->addends >> input & 1)
      return TRUE;
  return FALSE;
}

/* The compiler has checked that every access has such a view. */
static void
narrow (const HrLane *self, const HrAccess *access, gboolean unmerged, HrView *view)
{
  const HrSlot *slot = hr_program_get_slot (self->program, access->slot);
  gboolean narrowed;

  *view = *hr_lane_get_view (self, access->slot);
  narrowed = (unmerged ? hr_part_narrow_unmerged : hr_part_narrow) (
      &slot->part, &access->part, slot->whole, &self->position, view);
  g_assert (narrowed);
}

static gboolean
is_empty (const HrView *view)
{
  return !hr_view_is_present (view) || hr_shape_get_count (&view->shape) == 0;
}

static void
run_op (HrLane *self, const HrInstruction *instruction, HrLowering *lowering, HrLauncher *launcher)
{
  HrView *in = (HrView *) lowering->in, *out = in + instruction->n_inputs;
  gboolean wanted = FALSE;

  for (guint i = 0; i < instruction->n_inputs; i++)
    if (instruction->inputs[i].slot != HR_NONE && !is_added_already (self, instruction->node, i))
      narrow (self, &instruction->inputs[i], FALSE, &in[i]);
  for (guint i = 0; i < instruction->n_outputs; i++)
    {
      guint slot = instruction->outputs[i];

      if (slot != HR_NONE)
        out[i] = *(instruction->kind == HR_STEP_VIEW ? give_shape (self, slot)
                                                     : hr_lane_get_view (self, slot));
      wanted |= !is_empty (&out[i]);
    }
  if (!wanted)
    return;

  if (instruction->kind == HR_STEP_VIEW)
    {
      gboolean viewed = hr_node_make_views (lowering->graph, instruction->node, in, out);

      g_assert (viewed);
      for (guint i = 0; i < instruction->n_outputs; i++)
        if (instruction->outputs[i] != HR_NONE)
          *hr_lane_get_view (self, instruction->outputs[i]) = out[i];
      return;
    }

  if (instruction->scratch != HR_NONE)
    {
      const HrBuffer *buffer =
          &g_array_index (self->program->buffers, HrBuffer, instruction->scratch);
      HrShape shape = { 1, { (gint64) (buffer->bytes - instruction->kernel_scratch) } };

      lowering->scratch_memory = launcher->scratch.memory;
      lowering->scratch_offset = launcher->scratch.offset;
      hr_view_init (&launcher->scratch, lowering->scratch_memory,
                    lowering->scratch_offset + (gint64) instruction->kernel_scratch, HR_U8, &shape);
    }
  launcher->adds = instruction->adds && self->chunk > 0;
  lowering->out = out;
  lowering->statistics = instruction->has_statistics ? out + instruction->node->n_outputs : NULL;
  hr_lowering_run (lowering);
  g_assert (lowering->scratch_used <= instruction->kernel_scratch);
  self->ops_run++;
}

static void
run_cut (HrLane *self, const HrInstruction *instruction, HrLowering *lowering)
{
  HrView from, to = *hr_lane_get_view (self, instruction->outputs[0]);

  narrow (self, &instruction->inputs[0], TRUE, &from);
  if (!is_empty (&to) && hr_view_reshape (&to, &from.shape))
    hr_lowering_copy (lowering, &from, &to);
}

static void
copy_rows (HrLowering *lowering, int axis, HrView from, gint64 from_start, HrView to,
           gint64 to_start, gint64 count)
{
  gint64 element_bytes = hr_dtype_get_bits (to.dtype) / 8;

  from.offset += from_start * from.strides[axis] * element_bytes;
  to.offset += to_start * to.strides[axis] * element_bytes;
  from.shape.dims[axis] = to.shape.dims[axis] = count;
  if (!is_empty (&to))
    hr_lowering_copy (lowering, &from, &to);
}

static void
run_carry (HrLane *self, const HrInstruction *instruction, HrLowering *lowering)
{
  guint depth = self->loop->source->depth;
  const HrCut *cut =
      &hr_program_get_slot (self->program, instruction->outputs[0])->part.cuts[depth];
  const HrView *fresh = hr_lane_get_view (self, instruction->inputs[0].slot),
               *tail = hr_lane_get_view (self, instruction->inputs[1].slot),
               *held = hr_lane_get_view (self, instruction->outputs[0]);
  gint64 n_held = self->position.ranges[depth][cut->span].size,
         n_passed = self->position.ranges[depth][cut->span + 1].size,
         n_fresh = self->position.ranges[depth][instruction->inputs[0].part.cuts[depth].span].size;

  copy_rows (lowering, cut->axis, *tail, 0, *held, 0, n_held - n_fresh);
  copy_rows (lowering, cut->axis, *fresh, 0, *held, n_held - n_fresh, n_fresh);
  copy_rows (lowering, cut->axis, *held, n_held - n_passed, *tail, 0, n_passed);
}

static void
run_write (HrLane *self, const HrInstruction *instruction, HrLowering *lowering)
{
  HrView *views = (HrView *) lowering->in;
  const HrLoop *loop = self->loop->source;

  for (guint i = 0; i < instruction->n_inputs; i++)
    narrow (self, &instruction->inputs[i], instruction->combiner == HR_COMBINE_NONE, &views[i]);
  if (is_empty (&views[1]))
    return;
  if (instruction->combiner == HR_COMBINE_NONE)
    hr_lowering_copy (lowering, &views[0], &views[1]);
  else
    hr_accumulate (lowering, loop, instruction->combiner, views,
                   self->position.ranges[loop->depth][0]);
}

gboolean
hr_lane_run (HrLane *self, const HrInstruction *instruction, HrLauncher *launcher, GError **error)
{
  HrLowering lowering = { hr_nest_get_graph (self->program->nest), instruction->node };

  g_array_set_size (self->operands, 0);
  lowering.in =
      (HrView *) g_array_set_size (self->operands, instruction->n_inputs + instruction->n_outputs)
          ->data;
  hr_launcher_attach (launcher, &lowering);
  if (instruction->kind == HR_STEP_CUT)
    (instruction->n_inputs == 2 ? run_carry : run_cut) (self, instruction, &lowering);
  else if (instruction->kind == HR_STEP_WRITE)
    run_write (self, instruction, &lowering);
  else
    run_op (self, instruction, &lowering, launcher);

  if (launcher->error != NULL)
    hr_launcher_propagate (launcher, lowering.graph, instruction->node, error);
  return launcher->error == NULL;
}
